"""Gets all of a change's files onto the disk or none, and remembers recent changes for `undo`.

The record is one file in the device's state, whose name says how far the change has come:

    staging    new contents are being written beside their targets: the only step that needs disk space
    applying   they are all there, and are being renamed into place; from here on the change is finished, not dropped
    written    every file is in place, and the commit is owed
"""

import base64
import json
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_indexer import faults, places
from vault_indexer.errors import Conflict, VaultError
from vault_indexer.memory.change import FileEdit, inside, read_or_none
from vault_indexer.notes.safe_write import draft_of, sync_folder, write_draft, write_file
from vault_indexer.progress import Progress, no_progress

UNDO_DEPTH = 20
_FORMAT = 1


class Record(NamedTuple):
    """`undoes` names the record that this change takes back. `uncommitted` is why it must not be committed."""

    message: str
    edits: Sequence[FileEdit]
    uncommitted: str | None = None
    undoes: str | None = None
    is_final: bool = False


class Journal:
    """Use it only under the vault's lock."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._folder = Path(places.journal_folder(root))
        self._done = self._folder.with_name("changes")
        self._staging, self._applying, self._written = (self._folder / n for n in ("staging", "applying", "written"))

    def write(self, record: Record, progress: Progress = no_progress) -> None:
        """Raises Conflict, having changed nothing, if a file is no longer what the change was based on."""
        places.make_private(str(self._folder))
        try:
            write_file(self._staging, _encode(record), 0o600)
            faults.reach("journal:staging")
            for done, (edit, model) in enumerate(zip(record.edits, self._models(record.edits), strict=True), 1):
                if edit.after is not None:
                    write_draft(inside(self._root, edit.path), edit.after, like=model)
                progress("Writing files", done, len(record.edits))
            self._advance(self._staging, self._applying)
        except BaseException:
            with suppress(OSError):
                if self._applying.exists():
                    self._applying.replace(self._staging)
                self._drop(record, self._staging)
            raise
        try:
            self._apply(record)
        except OSError as error:
            raise VaultError(f"writing was interrupted ({error}); the next vault command finishes it") from error

    def recover(self) -> Record | None:
        """Finishes or drops an interrupted change, and gives it if its commit is owed."""
        if record := self._load(self._staging):
            self._drop(record, self._staging)
        if record := self._load(self._applying):
            with suppress(Conflict):
                self._apply(record)
        return self._load(self._written)

    def close(self, record: Record) -> None:
        if record.undoes or record.is_final:
            for path in self._done.glob(record.undoes or "*"):
                path.unlink()
            self._written.unlink()
            return
        earlier = sorted(Path(places.make_private(str(self._done))).glob("[0-9]*"))
        self._written.replace(self._done / f"{int(earlier[-1].name) + 1 if earlier else 1:012}")
        for path in earlier[: 1 - UNDO_DEPTH]:
            path.unlink()

    def last_done(self) -> tuple[str, Record] | None:
        newest = max(self._done.glob("[0-9]*"), default=None)
        record = self._load(newest) if newest else None
        return (newest.name, record) if newest and record else None

    def _apply(self, record: Record) -> None:
        for edit in record.edits:
            path = inside(self._root, edit.path)
            draft, now = draft_of(path), read_or_none(path)
            if now == edit.before and edit.after is None:
                path.unlink()
            elif now == edit.before and edit.after is not None:
                if read_or_none(draft) != edit.after:
                    write_draft(path, edit.after)
                draft.replace(path)
            elif now != edit.after and (edit.after is None or draft.exists()):
                # Someone got there first. With its draft gone, their edit came after ours and stands on it.
                self._roll_back(record)
                raise Conflict(f"{edit.path} was changed by someone else meanwhile; try again")
            else:
                draft.unlink(missing_ok=True)
            faults.reach("journal:file-in-place")
        for folder in {inside(self._root, edit.path).parent for edit in record.edits}:
            sync_folder(folder)
        self._advance(self._applying, self._written)

    def _roll_back(self, record: Record) -> None:
        for edit in reversed(record.edits):
            path = inside(self._root, edit.path)
            if read_or_none(path) == edit.after:
                path.unlink() if edit.before is None else write_file(path, edit.before)
        self._drop(record, self._applying)

    def _drop(self, record: Record, file: Path) -> None:
        for edit in record.edits:
            with suppress(FileNotFoundError, NotADirectoryError):
                draft_of(Path(self._root, edit.path)).unlink()
        file.unlink(missing_ok=True)

    def _advance(self, file: Path, next_name: Path) -> None:
        file.replace(next_name)
        sync_folder(self._folder)
        faults.reach(f"journal:{next_name.name}")

    def _models(self, edits: Sequence[FileEdit]) -> list[Path]:
        """Whose permissions each file gets: its own, or for a note that moves, those of the one that goes.

        Where that could be several, it is the most private.
        """
        going = [path for edit in edits if edit.after is None and (path := Path(self._root, edit.path)).exists()]
        going.sort(key=lambda path: -(path.stat().st_mode & 0o077))
        by_name = {path.name: path for path in going}
        own = [Path(self._root, edit.path) for edit in edits]
        return [
            by_name.get(path.name, going[-1]) if going and edit.before is None else path
            for edit, path in zip(edits, own, strict=True)
        ]

    def _load(self, file: Path) -> Record | None:
        try:
            return _decode(file.read_bytes())
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError, zlib.error):
            # Nothing can be done with it, and it must not block every later command.
            os.replace(file, self._folder.with_name(f"damaged-record-{time.time_ns()}"))
            return None


def _encode(record: Record) -> bytes:
    edits = [
        [path, *(None if data is None else base64.b64encode(data).decode() for data in sides)]
        for path, *sides in record.edits
    ]
    # Compression brings a checksum with it.
    return zlib.compress(json.dumps({**record._asdict(), "format": _FORMAT, "edits": edits}).encode(), 1)


def _decode(data: bytes) -> Record:
    stored = json.loads(zlib.decompress(data))
    if stored["format"] > _FORMAT:
        raise VaultError("a newer release left a change on this device; upgrade vault-indexer")
    edits = [
        FileEdit(path, *(None if side is None else base64.b64decode(side) for side in sides))
        for path, *sides in stored["edits"]
    ]
    return Record(stored["message"], edits, stored["uncommitted"], stored["undoes"], stored.get("is_final", False))
