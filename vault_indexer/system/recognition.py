"""Tells whether a folder is a working copy that this device knows, or a new one. It writes nothing in the folder."""

import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from vault_indexer import faults, places
from vault_indexer.errors import Busy
from vault_indexer.system.birth import birth_of
from vault_indexer.system.labels import FILE, Label, all_labels, read_label, state_folders
from vault_indexer.system.locks import file_lock
from vault_indexer.system.safe_write import write_file

_WAIT_SECONDS = 2
_WITNESSES = 8
# Git writes this file once, so it outlasts any edit of the notes.
_STEADY_WITNESS = ".git/description"


def recognise(root: str, status: os.stat_result) -> Label:
    """The folder's label, brought up to date. Where the state cannot be written, the answer is still the same."""
    with ExitStack() as stack:
        may_write = False
        with suppress(OSError, Busy):
            stack.enter_context(file_lock(f"{places.make_private(state_folders())}.lock", _WAIT_SECONDS))
            may_write = True
        labels, seen = list(all_labels()), _look_at(root, status)
        at_its_path = [each for each in labels if each.name == root]
        known = next((each for each in (*at_its_path, *labels) if _is_its_own(each, seen)), None)
        # A folder that replaces a vault carries it on, as a restored one or one on a disk with new inodes must.
        known = known or next((each for each in at_its_path if not _is_still_there(each)), None)
        if known and known.name == root and not seen.witnesses:  # An empty folder may be a disk that is not mounted.
            return known
        seen.key, seen.table = (known.key, known.table) if known else (_unused_key(root), root)
        if known and not known.is_displaced and _is_another_spelling(known.path, root):
            seen.path = known.path
        if may_write:
            with suppress(OSError):
                for other in (each for each in at_its_path if each is not known):
                    other.is_displaced = True
                    _save(other)
                _save(seen)
        return seen


def _look_at(root: str, status: os.stat_result) -> Label:
    witnesses = {}
    with suppress(OSError):
        for name in [_STEADY_WITNESS, *sorted(os.listdir(root))[:_WITNESSES]]:
            with suppress(OSError):
                witnesses[name] = os.lstat(os.path.join(root, name)).st_mtime_ns
    stamp = {"device": status.st_dev, "inode": status.st_ino, "birth": birth_of(root), "ctime": status.st_ctime_ns}
    return Label(key="", path=root, is_displaced=False, table=root, **stamp, witnesses=witnesses)


def _is_its_own(label: Label, seen: Label) -> bool:
    if _is_same_folder(label, seen):  # So is a snapshot, which shows by its original.
        return not _is_at(label, label.path) or os.path.samefile(label.path, seen.path)
    # A move to another disk is a copy whose original is gone.
    return label.device != seen.device and _shares_a_witness(label, seen) and _has_left_its_disk(label)


def _is_same_folder(label: Label, seen: Label) -> bool:
    """Inodes are used again, so one alone proves nothing. A disk may get a new number at each boot."""
    return (label.inode, label.birth) == (seen.inode, seen.birth) and bool(
        label.birth or _shares_a_witness(label, seen)
    )


def _shares_a_witness(label: Label, seen: Label) -> bool:
    """An archive's times are whole seconds, and are the same wherever it is unpacked."""
    return any(mtime % 10**9 for _, mtime in label.witnesses.items() & seen.witnesses.items())


def _has_left_its_disk(label: Label) -> bool:
    """False if that disk is not mounted, since the folder may then be on it still."""
    above = next(folder for folder in Path(label.path).parents if os.path.exists(folder))
    return above.stat().st_dev == label.device and not _is_still_there(label)


def _is_still_there(label: Label) -> bool:
    """Whether it is at its path, or renamed beside that."""
    with suppress(OSError):
        return any(_is_at(label, str(each)) for each in Path(label.path).parent.iterdir())
    return False


def _is_at(label: Label, path: str) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    return status.st_ino == label.inode and _is_same_folder(label, _look_at(path, status))


def _is_another_spelling(known: str, root: str) -> bool:
    """As by a bind mount. A symlink that was left at the old path is a move, and so is a change of letter case."""
    return os.path.isdir(known) and places.real_path(known) == known and os.path.samefile(known, root)


def _unused_key(root: str) -> str:
    """The path's own key if that is free, since releases without labels kept the state there."""
    key = places.vault_key(root)
    while read_label(key):
        key = places.vault_key(key)
    return key


def _save(label: Label) -> None:
    """The settings go first. After a crash between the two, the next command finds nothing left to rename."""
    if label.table != label.name:
        from vault_indexer.system.device_tables import rename_table

        if rename_table(label.table, label.name):
            label.table = label.name
            faults.reach("label:table-renamed")
    file = Path(places.make_private(os.path.join(state_folders(), label.key)), FILE)
    content = json.dumps(vars(label), sort_keys=True).encode()
    if not file.exists() or file.read_bytes() != content:
        write_file(file, content, 0o600)
