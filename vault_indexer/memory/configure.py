"""Changes a setting in the file where it belongs."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vault_indexer import places
from vault_indexer.config import plan_set, plan_unset
from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.notes.safe_write import write_file


@dataclass(frozen=True)
class Configured:
    key: str
    files: list[str]
    commit: str | None = None
    uncommitted: str | None = None


def configure(root: str | None, key: str, words: Sequence[str] | None) -> Configured:
    """Sets `key` from the words typed, or unsets it if None. With no `root`, for all of the user's vaults."""
    edits = plan_unset(root, key) if words is None else plan_set(root, key, words)
    edits = [edit for edit in edits if edit.text != places.read_config_text(edit.file)]
    commit = uncommitted = None
    for edit in edits:
        path = Path(edit.file if edit.origin == "vault" else os.path.realpath(edit.file))
        had_mark = path.exists() and path.read_bytes().startswith(codecs.BOM_UTF8)
        write_file(path, codecs.BOM_UTF8 * had_mark + edit.text.encode())
        if root and edit.origin == "vault":
            try:
                commit = Repository(root).commit([places.VAULT_CONFIG], f"Set {edit.key}")
            except GitError as error:
                uncommitted = str(error)
    return Configured(key, [edit.file for edit in edits], commit, uncommitted)
