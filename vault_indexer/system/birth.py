"""When a file was made. A rename keeps that time, and a new file that is given an old inode does not."""

import ctypes
import os
import struct
from collections.abc import Callable
from functools import cache

from vault_indexer.system import this
from vault_indexer.system.c_library import libc

_AT_FDCWD, _STATX_BTIME, _STATX_BYTES, _BTIME_OFFSET = -100, 0x800, 256, 80


@cache
def _statx() -> Callable[..., int] | None:
    """On Linux only this gives the time. Python does not wrap it, and an old C library lacks it."""
    return getattr(libc, "statx", None)


def birth_of(path: str) -> int:
    """In nanoseconds, or 0 where the file system keeps no such time."""
    if this.IS_MACOS:
        return int(getattr(os.stat(path), "st_birthtime", 0) * 10**9)
    statx, answer = _statx(), ctypes.create_string_buffer(_STATX_BYTES)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer):
        return 0
    (given,), (seconds, nanoseconds) = struct.unpack_from("I", answer), struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds) if given & _STATX_BTIME else 0
