"""Removes what this device keeps for a vault. Notes and their history are never touched."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from vault_indexer import places
from vault_indexer.config import device_tables
from vault_indexer.conversations.state import FORGETTINGS, UNWRITTEN
from vault_indexer.edits.drafts import DRAFTS
from vault_indexer.errors import ConfigError, GitError, StoreUnavailable
from vault_indexer.history.git import Repository
from vault_indexer.recall import ledger
from vault_indexer.records.keys import ACCEPTED_DEVICES
from vault_indexer.sidecar import control, service
from vault_indexer.sync.hooks import installed_files, uninstall_hooks
from vault_indexer.system import labels, store_file, working_copy
from vault_indexer.system.store import DeviceStore
from vault_indexer.tokens import TOKENS
from vault_indexer.upkeep.proposal_store import PROPOSALS
from vault_indexer.write.writer import Writer

# What the notes cannot rebuild, by its name in the state's folder or in the index's.
_IN_THE_STATE = {
    "conversations": "conversations",
    "conversations/.hand-overs": "hand-overs",
    "hand-overs": "hand-overs",
    "changes": "`undo` records",
    "damaged-record-*": "records of interrupted changes",
}
_IN_THE_STORE = {
    DRAFTS: "the dashboard's drafts",
    PROPOSALS: "proposals",
    TOKENS: "the tokens of `mcp --http`",
    ledger.USES: "recall's counts",
    UNWRITTEN: "waiting requests",
    FORGETTINGS: "the record that keeps forgotten words out of conversations",
    ACCEPTED_DEVICES: "the list of devices that are trusted with credentials",
}
_PATHS = f"*/{places.ROOT_LABEL}"
_IN_THE_INDEX = {"transcripts/": "copies of transcripts"}


@dataclass(frozen=True)
class Cleaned:
    """`irreplaceable` names what was found that the notes cannot rebuild, and `kept` has its paths if it stays."""

    vaults: list[str]
    removed: list[str]
    kept: list[str]
    irreplaceable: list[str]
    dry_run: bool


def gone_vaults() -> list[str]:
    """A vault on a disk that is not mounted looks gone too, and so does one that was not used since it was moved."""
    homes = (places.index_folders(), labels.state_folders())
    paths = {file.parent.name: os.fsdecode(file.read_bytes()) for home in homes for file in Path(home).glob(_PATHS)}
    unlabelled = (path for key, path in paths.items() if key == places.vault_key(path) and not labels.read_label(key))
    names = {*unlabelled, *(label.name for label in labels.all_labels())}
    return sorted(name for name in names if not os.path.exists(name))


def clean(roots: list[str], everything: bool, dry_run: bool) -> Cleaned:
    """What the notes cannot rebuild goes only with `everything`."""
    removed: list[str] = []
    found: dict[Path, list[str]] = {}
    for root in roots:
        found |= (irreplaceable := _irreplaceable(root))
        kept = () if everything else irreplaceable
        removed += map(str, _removable(root, kept))
        removed += filter(os.path.exists, [str(service.service_for(root).path)])
        with suppress(GitError):
            removed += installed_files(Repository(root)) if os.path.isdir(root) else []
        if not dry_run:
            _remove(root, kept)
    staying = [] if everything else list(map(str, found))
    return Cleaned(roots, removed, staying, list(dict.fromkeys(chain(*found.values()))), dry_run)


def _irreplaceable(root: str) -> dict[Path, list[str]]:
    found: dict[Path, list[str]] = {}
    for folder, names in (
        (working_copy.state_folder(root), _IN_THE_STATE),
        (working_copy.index_folder(root), _IN_THE_INDEX),
    ):
        for pattern, what in names.items():
            found |= {path: [what] for path in Path(folder).glob(pattern) if path.is_file() or any(path.glob("[!.]*"))}
    state = Path(working_copy.state_folder(root))
    if in_the_store := _in_the_store(root, state):
        found[state / store_file.FILE] = in_the_store
    with suppress(ConfigError):
        if os.path.isdir(root) and device_tables(places.read_toml(places.user_config_file()), root):
            found[state / labels.FILE] = ["the label by which this device's settings follow the folder"]
    return found


def _in_the_store(root: str, state: Path) -> list[str]:
    if not any((state / name).exists() for name in (store_file.FILE, *store_file.EARLIER_STORES)):
        return []
    try:
        return [_IN_THE_STORE[kind] for kind in DeviceStore(root).kinds() if kind in _IN_THE_STORE]
    except StoreUnavailable:
        return ["a device store that this release cannot read"]


def _removable(root: str, kept: Collection[Path]) -> list[Path]:
    """The state's folder stays whole if anything is kept, since it is small and has the vault's label."""
    index, state = Path(working_copy.index_folder(root)), Path(working_copy.state_folder(root))
    paths = sorted(set(index.iterdir()) - set(kept)) if any(path.parent == index for path in kept) else [index]
    return [path for path in (paths if kept else [*paths, state]) if path.exists()]


def _remove(root: str, kept: Collection[Path]) -> None:
    service.uninstall(root)
    control.stop(root)
    if os.path.isdir(root):
        with Writer(root, "clean").locked(), suppress(GitError):  # Taking the lock settles the journal.
            uninstall_hooks(Repository(root))
    for path in _removable(root, kept):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
