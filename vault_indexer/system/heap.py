"""Keeps a long-lived process from hoarding freed memory. Only glibc needs telling."""

from vault_indexer.system.c_library import libc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_small() -> None:
    """Each commit runs in new threads of tantivy's, and each thread would otherwise keep an arena of its own."""
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
        # Otherwise each search would hand its arrays back to the system, and the next would fault them in again.
        libc.mallopt(_M_TRIM_THRESHOLD, 16 * 2**20)


def release() -> None:
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)
