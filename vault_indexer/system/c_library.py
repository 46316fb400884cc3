"""The C library of this process. Which functions it has depends on the system."""

import ctypes

libc = ctypes.CDLL(None)
