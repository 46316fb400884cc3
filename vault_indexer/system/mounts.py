"""Finds network and FUSE file systems, on which other machines' edits cause no events."""

import os
import re
import subprocess
from pathlib import Path

from vault_indexer.system import this

LINUX_TABLE = Path("/proc/self/mounts")
MACOS_COMMAND = ["/sbin/mount"]
_REMOTE = re.compile(
    r"nfs|cifs|smb|9p|afs|afp|ceph|lustre|virtiofs|vboxsf|drvfs|davfs|webdav|(mac|osx)?fuse(?!blk)|AppleVirtIOFS"
)


def remote_file_system(folder: str) -> str | None:
    """The type of such a file system that holds `folder` or is mounted inside it."""
    mounts = {place.rstrip("/") + "/": kind for place, kind in (_of_macos() if this.IS_MACOS else _of_linux())}
    holder = max((place for place in mounts if (folder + "/").startswith(place)), key=len, default="")
    kinds = (kind for place, kind in mounts.items() if place == holder or place.startswith(folder + "/"))
    return next(filter(_REMOTE.match, kinds), None)


def _of_linux() -> list[tuple[str, str]]:
    table = os.fsdecode(LINUX_TABLE.read_bytes()) if LINUX_TABLE.exists() else ""
    rows = (line.split(" ") for line in table.splitlines())
    return [(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1]), row[2]) for row in rows]


def _of_macos() -> list[tuple[str, str]]:
    listed = os.fsdecode(subprocess.run(MACOS_COMMAND, capture_output=True).stdout)
    return re.findall(r"(?m)^.*? on (/.*) \(([\w-]+)[^()]*\)$", listed)
