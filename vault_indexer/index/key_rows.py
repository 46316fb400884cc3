"""The row of each text key among the vectors. A dictionary of a million keys would take a hundred megabytes."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MISSING = -1
_MOST_UNSORTED = 30_000

Integers = NDArray[np.int64]


class KeyRows:
    """Keys are only appended. Most are found in a sorted array, and the latest in a dictionary."""

    def __init__(self) -> None:
        self.keys = array("q")
        self._sorted_keys = np.zeros(0, np.int64)
        self._sorted_rows = np.zeros(0, np.int32)
        self._latest: dict[int, int] = {}
        self._known = 0

    def __len__(self) -> int:
        return len(self.keys)

    def rows_of(self, keys: "Sequence[int] | Integers") -> Integers:
        """MISSING for a key that has no row."""
        self._catch_up()
        wanted, rows = np.asarray(keys, np.int64), np.full(len(keys), MISSING, np.int64)
        if len(self._sorted_keys):
            places = np.searchsorted(self._sorted_keys, wanted).clip(max=len(self._sorted_keys) - 1)
            rows = np.where(self._sorted_keys[places] == wanted, self._sorted_rows[places], rows)
        if self._latest:
            unfound, latest = np.flatnonzero(rows == MISSING), self._latest
            rows[unfound] = [latest.get(key, MISSING) for key in wanted[unfound].tolist()]
        return rows

    def _catch_up(self) -> None:
        if len(self.keys) - len(self._sorted_keys) > _MOST_UNSORTED:
            keys = np.array(self.keys, np.int64)
            self._sorted_rows = np.argsort(keys).astype(np.int32)
            self._sorted_keys, self._latest = keys[self._sorted_rows], {}
        else:
            self._latest.update(zip(self.keys[self._known :], range(self._known, len(self.keys)), strict=True))
        self._known = len(self.keys)
