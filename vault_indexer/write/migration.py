"""Raises a vault of an earlier format to the present format. No note changes.

An earlier release would misread what this release writes: 0.1.0 would show scoped and superseded lines, and 0.2.0 would
not know a reference with owners. The new number makes such a release stop and ask to be upgraded.
"""

import os

from vault_indexer import places
from vault_indexer.config_edits import with_value
from vault_indexer.projects.successions import Successions
from vault_indexer.settings import FORMAT_VERSION
from vault_indexer.write.change import Change


def _is_of_an_earlier_format(root: str) -> bool:
    """True for a config with an earlier format, or with none, since release 0.1.0 would open that too."""
    file = os.path.join(root, places.VAULT_CONFIG)
    return os.path.exists(file) and places.read_toml(file).get("format", 1) in range(1, FORMAT_VERSION)


def has_unrecorded_state(root: str) -> bool:
    return _is_of_an_earlier_format(root) or bool(Successions(root).unrecorded())


def bring_up_to_date(change: Change) -> None:
    """Plans what other devices must learn before they read this device's next write: project ids and the format."""
    for path in Successions(change.root).unrecorded():
        change.write(path, b"")
        change.describe("project", "Record which project goes on from which")
        change.is_undoable = False
    _raise_format(change)


def _raise_format(change: Change) -> None:
    if _is_of_an_earlier_format(change.root):
        document = change.document(places.VAULT_CONFIG)
        change.write(
            places.VAULT_CONFIG,
            document.mark + with_value("".join(document.lines), ["format"], FORMAT_VERSION).encode(),
        )
        change.describe("migrate", f"Raise the vault's format to {FORMAT_VERSION}")
        change.is_undoable = False
