"""Knows a folder again under another name."""

import os
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from vault_indexer import places
from vault_indexer.system.birth import birth_of

_MOST_FOLDERS_LISTED = 1000


def identity_of(folder: Path) -> str:
    """A key that survives a rename, and differs for a new folder at the same path, where the file system can tell."""
    with suppress(OSError):
        return f"{folder.stat().st_ino} {birth_of(str(folder)) or folder}"
    return str(folder)


def moved_from(path: Path, identities: Collection[str]) -> list[Path]:
    """Where the folders that once had this path are now, if that is nearby. Hidden folders may be the trash.

    Only finding the old folder tells a new folder from a restored or remounted folder, whose identity also changes.
    """
    home, inodes = Path(places.real_path("~")), {each.partition(" ")[0] for each in identities}
    starts = [each for each in path.parents[:2] if each not in home.parents or each == path.parent]
    waiting, found = deque(starts), list[Path]()
    for _ in range(_MOST_FOLDERS_LISTED):
        if not waiting or len(found) == len(identities):
            break
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in (each for each in entries if each.is_dir(follow_symlinks=False)):
                if str(entry.inode()) in inodes and identity_of(Path(entry)) in identities:
                    found.append(Path(entry))
                elif not entry.name.startswith(".") and Path(entry) not in (path, *starts):
                    waiting.append(Path(entry))
    return found
