"""Files and folders whose content iCloud, Dropbox or OneDrive has taken off a Mac.

Each keeps its name, size and mtime. Reading one waits for a download, which without a network may never end.
"""

import os

from vault_indexer.system import this

OFFLOADED = "is in the cloud and not on this device; open it once, or keep its folder downloaded"
_SF_DATALESS = 0x40000000


def flags_of(status: os.stat_result) -> int:
    return int(getattr(status, "st_flags", 0))


def is_dataless(status: os.stat_result) -> bool:
    return this.IS_MACOS and bool(flags_of(status) & _SF_DATALESS)


def is_offloaded(path: str | os.PathLike[str]) -> bool:
    """This look starts no download, as opening the file would."""
    try:
        return this.IS_MACOS and is_dataless(os.lstat(path))
    except OSError:
        return False
