"""Writes that leave either the old bytes or the new, also after a crash."""

import os
import stat
from pathlib import Path

from vault_indexer import faults

DRAFT_SUFFIX = ".vault-tmp"


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}{DRAFT_SUFFIX}")


def write_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    """An existing file keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if path.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
            file.write(data)
            file.flush()
            faults.reach("write:before-sync")
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
