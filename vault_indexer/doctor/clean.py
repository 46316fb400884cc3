"""Removes what this device keeps for a vault. Notes and their history are never touched."""

import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vault_indexer import places
from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.memory.writer import Writer
from vault_indexer.sidecar import control, service
from vault_indexer.sync.hooks import uninstall_hooks


@dataclass(frozen=True)
class Cleaned:
    vaults: list[str]
    removed: list[str]
    dry_run: bool


def gone_vaults() -> list[str]:
    """A vault on a disk that is not mounted looks gone too."""
    labels = Path(places.index_folder("/")).parent.glob(f"*/{places.ROOT_LABEL}")
    roots = {label.parent.name: os.fsdecode(label.read_bytes()) for label in labels}
    return sorted(root for key, root in roots.items() if key == places.vault_key(root) and not os.path.exists(root))


def clean(roots: list[str], dry_run: bool) -> Cleaned:
    removed: list[str] = []
    for root in roots:
        folders = [places.index_folder(root), places.state_folder(root)]
        removed += filter(os.path.exists, [*folders, str(service.service_for(root, sys.platform).path)])
        if dry_run:
            continue
        service.uninstall(root)
        control.stop(root)
        if os.path.isdir(root):
            with Writer(root, "clean").locked(), suppress(GitError):  # Taking the lock settles the journal.
                removed += uninstall_hooks(Repository(root)).files
        for folder in filter(os.path.exists, folders):
            shutil.rmtree(folder)
    return Cleaned(roots, removed, dry_run)
