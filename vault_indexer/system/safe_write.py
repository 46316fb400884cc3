"""Writes that leave either the old bytes or the new, also after a crash."""

import errno
import fcntl
import hashlib
import os
import stat
from pathlib import Path

from vault_indexer import faults
from vault_indexer.system import this

DRAFT_SUFFIX = ".vault-tmp"
_F_FULLFSYNC = 51


def draft_of(path: Path) -> Path:
    return path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}{DRAFT_SUFFIX}")


def write_draft(path: Path, data: bytes, mode: int = 0o666, like: Path | None = None, flushes: bool = True) -> Path:
    """Puts the new content on disk beside `path`, with the permissions of that file or of `like`, if it exists.

    A caller with many drafts can leave `flushes` off, and call `flush_drive` once before it renames them.
    """
    _make_folders(path)
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        if (model := like or path).exists():
            os.fchmod(file.fileno(), stat.S_IMODE(model.stat().st_mode))
        file.write(data)
        file.flush()
        faults.reach("write:before-sync")
        (sync_file if flushes else os.fsync)(file.fileno())
    return draft


def write_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    try:
        write_draft(path, data, mode).replace(path)
    finally:
        draft_of(path).unlink(missing_ok=True)
    sync_folder(path.parent)


def append_once(path: Path, known_size: int, data: bytes) -> None:
    """Adds whole lines to the end, in place, so that a program that appends too, or has the file open, loses nothing.

    The file had `known_size` bytes before. If `data` is behind those already, a crash came after the write.
    """
    _make_folders(path)
    with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b", buffering=0) as file:
        file.seek(known_size)
        since = file.read()
        if data not in since:
            data = data if not since or since.endswith(b"\n") else b"\n" + data.lstrip(b"\r\n")
            if (written := file.write(data)) < len(data):  # A full disk must not leave half a line.
                file.truncate(file.tell() - written)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        faults.reach("write:before-sync")
        sync_file(file.fileno())


def _make_folders(path: Path) -> None:
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)


def sync_file(descriptor: int) -> None:
    """On macOS, `fsync` only hands the data to the drive, which may lose or reorder it when the power fails."""
    if this.IS_MACOS:
        try:
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
            return
        except OSError as error:  # Network disks and some others lack the call. Any other error is a failed write.
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def flush_drive(folder: Path) -> None:
    """Makes all that has had a plain `fsync` on this folder's drive outlast a power cut. On Linux it does already."""
    if this.IS_MACOS:
        sync_folder(folder)
