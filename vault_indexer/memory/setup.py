"""Makes a folder a vault, adding only what is missing."""

import os
from dataclasses import dataclass
from pathlib import Path

from vault_indexer import places
from vault_indexer.config import with_value
from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.notes.layout import resolve_layout
from vault_indexer.notes.safe_write import write_file
from vault_indexer.notes.walk import Tree

# Templates are stored without their dots, which packaging tools would act on.
_STARTERS = {places.VAULT_CONFIG: "config.toml", ".gitignore": "gitignore", "MEMORY.md": "MEMORY.md"}


@dataclass(frozen=True)
class Initialised:
    """`uncommitted` says why there is no `commit`, if there should have been one."""

    root: str
    added: list[str]
    kept: list[str]
    commit: str | None
    uncommitted: str | None


def template(name: str) -> str:
    return Path(places.bundled("templates"), name).read_text(encoding="utf-8")


def starter_config(root: str) -> str:
    """It records the layout as it is now, so that creating `memory/` later demotes nobody's notes."""
    layout = resolve_layout(root, "auto") if Tree(root).scan().notes else "standard"
    return with_value(template("config.toml"), ["notes", "layout"], layout)


def initialise(root: str) -> Initialised:
    present = {name.lower() for name in os.listdir(root)}
    kept = [path for path in _STARTERS if path.lower() in present or os.path.lexists(os.path.join(root, path))]
    added = [path for path in _STARTERS if path not in kept]
    for path in added:
        text = starter_config(root) if path == places.VAULT_CONFIG else template(_STARTERS[path])
        write_file(Path(root, path), text.encode())
    repository = Repository(root)
    try:
        repository.create()
        return Initialised(root, added, kept, repository.commit(added, "Set up the vault") if added else None, None)
    except GitError as error:
        return Initialised(root, added, kept, None, str(error))
