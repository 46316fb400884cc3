"""Every vector that one model has made for this vault, by text key, in checksummed blocks that are only appended.

It outlives rebuilds of the catalog, so no text is embedded twice.
"""

import json
import os
import sqlite3
import sys
import time
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from vault_indexer import faults, places
from vault_indexer.errors import Busy, IndexDamaged
from vault_indexer.index.database import connect, sorted_errors, transaction
from vault_indexer.notes.walk import CLOCK_TICK_NS, stamp_of

# Vectors of deleted text are kept this long, because cut text is often pasted and a checkout often undone.
_SPARE_VECTORS = 1000
# A block fits one page of the file, so that rescoring a vector reads no more than that.
_BLOCK_BYTES = 3900
_MOST_UNUSED_SHARE = 0.1

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (one INTEGER PRIMARY KEY, epoch BLOB, settled INTEGER, probe BLOB);
INSERT OR IGNORE INTO state VALUES (1, randomblob(8), 0, NULL);
CREATE TABLE IF NOT EXISTS blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, keys_sum INTEGER, codes_sum INTEGER, keys BLOB, codes BLOB);
COMMIT;
"""


class VectorStore:
    """The file of vectors. Readers follow it by block id, and start over when removing blocks changes its epoch."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sketches_path = path.with_suffix(".sketches")

    @contextmanager
    def _open(self, kind: str) -> Iterator[sqlite3.Connection]:
        # Opened for each use, so that a file deleted or replaced meanwhile is noticed.
        places.make_private(str(self.path.parent))
        try:
            with sorted_errors(), closing(connect(self.path)) as db:
                if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                    db.executescript(_SCHEMA)
                with transaction(db, kind):
                    yield db
        except IndexDamaged:
            self.delete()
            raise

    def stamp(self) -> object:
        """The file's stamp, or None while the last write is so recent that another could leave the stamp as it is."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        is_settled = time.time_ns() - status.st_ctime_ns > CLOCK_TICK_NS
        return stamp_of(status) if is_settled else None

    def file_bytes(self) -> int:
        with suppress(OSError):
            return self.path.stat().st_size
        return 0

    def delete(self) -> None:
        self.path.with_name(self.path.name + "-journal").unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        self.sketches_path.unlink(missing_ok=True)

    def follow(
        self,
        position: tuple[bytes, int],
        with_codes: bool,
        restart: Callable[[bytes], int],
        take: Callable[[int, "array[int]", bytes | None], None],
    ) -> tuple[bytes, int]:
        """Hands over the blocks after `position`, and gives the new position.

        If the position is void, `restart` is first given the epoch, and says after which block to go on.
        """
        damaged = []
        with self._open("DEFERRED") as db:
            epoch, last = _state(db, "epoch"), position[1]
            if epoch != position[0]:
                last = restart(epoch)
            codes_column = "codes" if with_codes else "NULL"
            query = f"SELECT id, keys_sum, codes_sum, keys, {codes_column} FROM blocks WHERE id > ? ORDER BY id"
            for last, keys_sum, codes_sum, keys, codes in db.execute(query, (last,)):  # noqa: B020
                if _matches(keys, keys_sum) and (not with_codes or _matches(codes, codes_sum)):
                    take(last, array("q", keys), codes)
                else:
                    damaged.append(last)
        self._drop(damaged)
        return epoch, last

    def codes_at(self, places: Sequence[tuple[int, int]], size: int) -> bytes:
        """The vectors of these blocks and keys, each of `size` bytes. One that cannot be read now is zero."""
        blocks: dict[int, tuple[bytes, bytes]] = {}
        with suppress(IndexDamaged, Busy, OSError):
            with self._open("DEFERRED") as db:
                query = "SELECT b.id, codes_sum, keys, codes FROM json_each(?) w CROSS JOIN blocks b ON b.id = w.value"
                rows = db.execute(query, (json.dumps(sorted({block for block, _ in places})),)).fetchall()
            blocks = {block: (keys, codes) for block, total, keys, codes in rows if _matches(codes, total)}
            self._drop([row[0] for row in rows if row[0] not in blocks])
        found = []
        for block, key in places:
            keys, codes = blocks.get(block, (b"", b""))
            start = keys.find(key.to_bytes(8, sys.byteorder, signed=True)) // 8 * size
            found.append(codes[start : start + size] if 0 <= start <= len(codes) - size else bytes(size))
        return b"".join(found)

    def _drop(self, damaged: Sequence[int]) -> None:
        if damaged:
            with self._open("IMMEDIATE") as db:
                db.executemany("DELETE FROM blocks WHERE id = ?", ((block,) for block in damaged))
                db.execute("UPDATE state SET epoch = randomblob(8)")

    def append(self, keys: Sequence[int], codes: bytes) -> None:
        with self._open("IMMEDIATE") as db:
            _insert(db, keys, codes)
            faults.reach("vectors:before-commit")
        faults.reach("vectors:committed")

    def probe(self) -> bytes:
        """The vector that a server gave for a fixed text when it made these, by which its model is recognised."""
        with self._open("DEFERRED") as db:
            return _state(db, "coalesce(probe, x'')")

    def start_over(self, probe: bytes) -> None:
        with self._open("IMMEDIATE") as db:
            db.execute("DELETE FROM blocks")
            db.execute("UPDATE state SET epoch = randomblob(8), settled = 0, probe = ?", (probe,))
        self.sketches_path.unlink(missing_ok=True)

    def has_outgrown(self, count: int) -> bool:
        """Compacting only after real growth keeps its cost in proportion to the embedding done."""
        with self._open("DEFERRED") as db:
            return bool(db.execute("SELECT ? > 1.1 * settled + ? FROM state", (count, _SPARE_VECTORS)).fetchone()[0])

    def has_large_blocks(self) -> bool:
        """Releases up to 0.2.0 wrote such, and they make rescoring slow."""
        with self._open("DEFERRED") as db:
            first = db.execute("SELECT length(keys) > 8 AND length(codes) > ? FROM blocks LIMIT 1", (_BLOCK_BYTES,))
            return any(is_large for (is_large,) in first)

    def compact(self, count: int, unused: Sequence[int]) -> bool:
        """Of `count` vectors, drops the oldest `unused` ones, if they are enough to be worth every reader's restart.

        True if any block was rewritten.
        """
        going = set(unused[:-_SPARE_VECTORS] if len(unused) > _MOST_UNUSED_SHARE * count else ())
        rewrites = bool(going) or self.has_large_blocks()
        with self._open("IMMEDIATE") as db:
            sizes = db.execute("SELECT id, keys, length(codes) FROM blocks ORDER BY id").fetchall() if rewrites else []
            for block, packed, length in sizes:
                keys = array("q", packed)
                if going.isdisjoint(keys) and (length <= _BLOCK_BYTES or len(keys) == 1):
                    continue
                codes, total = db.execute("SELECT codes, codes_sum FROM blocks WHERE id = ?", (block,)).fetchone()
                db.execute("DELETE FROM blocks WHERE id = ?", (block,))
                size = len(codes) // len(keys)
                if _matches(codes, total) and (kept := [row for row, key in enumerate(keys) if key not in going]):
                    _insert(db, [keys[n] for n in kept], b"".join(codes[n * size : (n + 1) * size] for n in kept))
            db.execute(
                "UPDATE state SET settled = ?, epoch = iif(?, randomblob(8), epoch)", (count - len(going), rewrites)
            )
            faults.reach("vectors:before-compacted")
        if rewrites:
            self.sketches_path.unlink(missing_ok=True)
        return rewrites


def remove_older_stores(current: Path) -> None:
    """The previous model's vectors stay, so that trying another model and going back costs nothing."""
    others = sorted((path for path in current.parent.glob("vectors-*.db") if path != current), key=os.path.getmtime)
    for path in others[:-1]:
        VectorStore(path).delete()


def _state(db: sqlite3.Connection, column: str) -> bytes:
    row = db.execute(f"SELECT {column} FROM state").fetchone()
    if not row or not isinstance(row[0], bytes):
        raise IndexDamaged("the vector store has no state")
    return row[0]


def _matches(data: object, checksum: object) -> bool:
    return isinstance(data, bytes) and bool(data) and zlib.crc32(data) == checksum


def _insert(db: sqlite3.Connection, keys: Sequence[int], codes: bytes) -> None:
    size = len(codes) // len(keys)
    count = max(_BLOCK_BYTES // size, 1)
    for start in range(0, len(keys), count):
        packed, part = array("q", keys[start : start + count]).tobytes(), codes[start * size : (start + count) * size]
        db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?)", (zlib.crc32(packed), zlib.crc32(part), packed, part))
