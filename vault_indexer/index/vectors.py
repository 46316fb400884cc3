"""Nearest-neighbour search over a mirror of the vector store.

A small store is held whole, and its search is exact. Of a large one, only a sketch of each vector is held. The best by
their sketches are then read from the store and scored exactly.
"""

from array import array
from collections.abc import Collection, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vault_indexer.errors import IndexDamaged
from vault_indexer.index.key_rows import MISSING, Integers, KeyRows
from vault_indexer.index.sketch_file import Sketches, read_sketches, write_sketches
from vault_indexer.index.vector_store import VectorStore
from vault_indexer.models.embedder import Vectors

MOST_HELD_WHOLE = 50_000
# The best by their sketches are rescored: so many for each that is wanted, and no fewer than the least.
_RESCORED_FOR_EACH, LEAST_RESCORED = 3, 1000
_CENTRE_SAMPLE, _ADDED_AT_ONCE = 512, 4096
# The file of sketches is written again once a process would have to read this share of the store after it.
_MOST_UNSAVED_SHARE = 0.05


def encode(vectors: Vectors) -> bytes:
    """Half precision halves memory and scan time, and moves a cosine by less than 0.001."""
    return vectors.astype(np.float16).tobytes()


class VectorIndex:
    """Each vector has a row, and `restarts` counts how often the rows were void.

    Until it is asked to be searchable, it holds only the keys and leaves FAISS unloaded.
    """

    def __init__(self, store: VectorStore) -> None:
        self.store = store
        self.restarts = 0
        self.is_searchable = False
        self._position = (b"", 0)
        self._stamp: object = None
        self._clear()

    def _clear(self) -> None:
        self._rows, self._blocks, self._taken = KeyRows(), array("q"), list[bytes]()
        self._faiss: Any = None
        self._centre: Vectors | None = None
        self._is_sketched, self._saved = False, 0

    def catch_up(self, searchable: bool) -> None:
        if searchable and not self.is_searchable:
            self.is_searchable, self._position = True, (b"", 0)
        stamp = self.store.stamp()
        if stamp and self._position[0] and stamp == self._stamp:
            return
        self._stamp = stamp
        position, self._position = self._position, (b"", 0)  # An error part of the way starts over.
        try:
            position = self.store.follow(position, self.is_searchable, self._restart, self._take)
            self._add_taken()
            self._position = position
        except IndexDamaged:  # The store has deleted itself, and all that it held is pending again.
            self._restart(b"")

    def save_sketches(self) -> None:
        """Only if enough is new. The index must not catch up meanwhile."""
        if self._is_sketched and self._position[0] and self.size - self._saved > _MOST_UNSAVED_SHARE * self.size:
            from vault_indexer.index import nearest

            sketches = Sketches(np.array(self._rows.keys), np.array(self._blocks), nearest.packed(self._faiss))
            write_sketches(self.store.sketches_path, self._position[0], sketches)
            self._saved = self.size

    @property
    def size(self) -> int:
        return len(self._rows)

    def keys_from(self, row: int) -> list[int]:
        return self._rows.keys[row:].tolist()

    def has(self, keys: "Sequence[int] | Integers") -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self._rows.rows_of(keys) != MISSING
        return found

    def present_among(self, keys: Collection[int]) -> list[int]:
        return list(compress(keys, self.has(list(keys)).tolist()))

    def rows_for(self, keys: "Sequence[int] | Integers") -> Integers:
        """Those of the keys that have one."""
        rows = self._rows.rows_of(keys)
        found: Integers = rows[rows != MISSING]
        return found

    def rows_of(self, keys: Collection[int]) -> NDArray[np.bool_]:
        allowed = np.zeros(self.size, bool)
        allowed[self.rows_for(list(keys))] = True
        return allowed

    def nearest(self, query: Vectors, limit: int, allowed: NDArray[np.bool_] | None = None) -> dict[int, float]:
        """Cosines by text key, best first. `allowed` has a flag for each row."""
        if self._faiss is None:
            return {}
        from vault_indexer.index import nearest

        if self._is_sketched:
            rows = list(nearest.search(self._faiss, query, max(_RESCORED_FOR_EACH * limit, LEAST_RESCORED), allowed))
            cosines = self._at(rows) @ query
            best = {rows[n]: float(cosines[n]) for n in np.argsort(-cosines, kind="stable")[:limit].tolist()}
        else:
            best = nearest.search(self._faiss, query, limit, allowed)
        return {self._rows.keys[row]: cosine for row, cosine in best.items()}

    def centre(self) -> Vectors:
        """The mean of an even sample of the vectors. A large store's stays the same as lines are added."""
        if self._centre is None:
            self._centre = self._at(range(0, self.size, self.size // _CENTRE_SAMPLE + 1)).mean(axis=0)
        return self._centre

    def lookup(self, keys: Sequence[int]) -> Vectors:
        """The vectors of keys that are all held."""
        return self._at(self._rows.rows_of(keys).tolist())

    def _at(self, rows: Sequence[int]) -> Vectors:
        """A vector that the store has lost is zero, until the next catching up finds it pending."""
        from vault_indexer.index import nearest

        if not self._is_sketched:
            return nearest.decoded(nearest.codes_in(self._faiss)[rows])
        size = 2 * self._faiss.d
        codes = self.store.codes_at([(self._blocks[row], self._rows.keys[row]) for row in rows], size)
        return nearest.decoded(np.frombuffer(codes, np.uint8).reshape(-1, size))

    def _restart(self, epoch: bytes) -> int:
        """Gives the last block that the file of sketches has for this epoch of the store."""
        self._clear()
        self.restarts += 1
        if not (saved := read_sketches(self.store.sketches_path, epoch, self.is_searchable)):
            return 0
        if saved.packed is not None:
            from vault_indexer.index import nearest

            try:
                self._faiss, self._is_sketched = nearest.unpacked(saved.packed), True
            except RuntimeError:  # Another version of FAISS wrote it.
                return 0
        self._rows.keys.frombytes(saved.keys.tobytes())
        self._blocks.frombytes(saved.blocks.tobytes())
        self._saved = self.size
        return self._blocks[-1]

    def _take(self, block: int, keys: "array[int]", codes: bytes | None) -> None:
        self._rows.keys.extend(keys)
        self._blocks.extend(repeat(block, len(keys)))
        if codes:
            self._taken.append(codes)
            if self.size - (self._faiss.ntotal if self._faiss else 0) >= _ADDED_AT_ONCE:
                self._add_taken()

    def _add_taken(self) -> None:
        if not self._taken:
            return
        from vault_indexer.index import nearest

        data, count = b"".join(self._taken), self.size - (self._faiss.ntotal if self._faiss else 0)
        if self._faiss is None:
            width = len(data) // count // 2
            self._faiss = nearest.whole_index(width, min(self.store.file_bytes(), 2 * width * MOST_HELD_WHOLE))
        if len(data) != 2 * self._faiss.d * count:
            raise IndexDamaged("vectors of two widths")
        codes, self._taken = np.frombuffer(data, np.uint8).reshape(count, -1), []
        if not self._is_sketched and self.size > MOST_HELD_WHOLE:
            codes = np.vstack([nearest.codes_in(self._faiss), codes]) if self._faiss.ntotal else codes
            sample = nearest.decoded(np.ascontiguousarray(codes[:: len(codes) // _ADDED_AT_ONCE + 1]))
            self._faiss, self._is_sketched = nearest.sketch_index(sample), True
        if self._is_sketched:
            for start in range(0, len(codes), _ADDED_AT_ONCE):
                self._faiss.add(nearest.decoded(codes[start : start + _ADDED_AT_ONCE]))
        else:
            self._faiss.add_sa_codes(codes)
            self._centre = None
