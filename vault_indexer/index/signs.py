"""Two files beside the index, by which long work on it and a hook that cannot wait tell each other of themselves.

They only decide who waits. The index's lock alone decides who writes. The launcher imports this, so it imports little.
"""

import os
import time

# Longer than any step between two batches, of which the longest is a merge of tantivy's largest segments.
_STALLED_SECONDS = 30
_HOOK_SECONDS = 5


class Sign:
    """It stands for some seconds after it was last put up, so a killed or frozen process holds nobody up for long."""

    def __init__(self, file: str, seconds: float) -> None:
        self._file, self._seconds = file, seconds

    @property
    def is_up(self) -> bool:
        try:
            return abs(time.time() - os.stat(self._file).st_mtime) < self._seconds
        except OSError:
            return False

    def put_up(self) -> None:
        try:
            os.close(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600))
            os.utime(self._file)
        except OSError:
            return

    def take_down(self) -> None:
        try:
            os.unlink(self._file)
        except OSError:
            return


def building_sign(index_folder: str) -> Sign:
    """Some process is reading many notes, and is getting on with it."""
    return Sign(os.path.join(index_folder, "building"), _STALLED_SECONDS)


def hook_sign(index_folder: str) -> Sign:
    """A hook wants the index."""
    return Sign(os.path.join(index_folder, "wanted"), _HOOK_SECONDS)
