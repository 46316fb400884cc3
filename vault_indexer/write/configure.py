"""Changes a setting in the file where it belongs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vault_indexer import places
from vault_indexer.config_edits import Edit, plan_set, plan_unset
from vault_indexer.system.safe_write import write_file
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.setup import record_layout
from vault_indexer.write.writer import Writer


@dataclass(frozen=True, kw_only=True)
class Configured(Saved):
    """The outcome of changing a setting.

    `files` includes the user's own config, which is outside the vault and has no history.
    """

    key: str
    files: list[str]


def configure(
    root: str | None, key: str, words: Sequence[str] | None, dry_run: bool = False, by: str = "api"
) -> Configured:
    """Sets `key` from the words typed, or unsets it if None. With no `root`, for all of the user's vaults."""

    def edits() -> list[Edit]:
        planned = plan_unset(root, key) if words is None else plan_set(root, key, words)
        return [edit for edit in planned if edit.text != places.read_config_text(edit.file)]

    def plan(change: Change) -> list[Edit]:
        change.describe("config", f"Change the setting {'.'.join(key.split('.')[:2])}")
        for edit in (planned := edits()):
            if edit.origin == "vault":
                change.write(places.VAULT_CONFIG, change.document(places.VAULT_CONFIG).mark + edit.text.encode())
                # A later `init` leaves an existing config alone, so the layout is recorded now.
                if not os.path.exists(edit.file):
                    record_layout(change)
        return planned

    done, saved = Writer(root, by).apply(plan, dry_run) if root else (edits(), Saved([], dry_run=dry_run))
    for edit in done:
        if edit.origin != "vault" and not dry_run:
            write_file(Path(os.path.realpath(edit.file)), edit.text.encode())
    return Configured(**vars(saved), key=key, files=[edit.file for edit in done])
