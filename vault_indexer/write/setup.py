"""Makes a folder a vault, adding only what is missing."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vault_indexer import places
from vault_indexer.config import load_config
from vault_indexer.config_edits import with_value
from vault_indexer.errors import ConfigError, GitError
from vault_indexer.history.git import Repository
from vault_indexer.notes.layout import resolve_layout
from vault_indexer.notes.walk import Tree
from vault_indexer.settings import FORMAT_VERSION
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.writer import Writer

# Templates are stored without their dots, which packaging tools would act on.
_STARTERS = {".gitignore": "gitignore", "MEMORY.md": "MEMORY.md"}


@dataclass(frozen=True, kw_only=True)
class Initialised(Saved):
    root: str
    added: list[str]
    kept: list[str]


def record_layout(change: Change) -> None:
    """Writes the present layout into the config, so that a new `memory/` does not turn the other notes into docs."""
    document = change.document(places.VAULT_CONFIG)
    text = "".join(document.lines)
    if re.search(r"(?im)^[^#\n]*\blayout\s*=", text):
        return
    layout = "auto"
    with suppress(ConfigError):  # A bad value must not stop `config set`, which corrects it.
        layout = load_config(None).settings.notes.layout
    if layout == "auto":
        has_notes = os.path.isdir(change.root) and Tree(change.root).scan().notes
        layout = resolve_layout(change.root, "auto") if has_notes else "standard"
    text = text or _template("config.toml").decode()
    if not re.search(r"(?m)^format\s*=", text):
        text = with_value(text, ["format"], FORMAT_VERSION)
    change.write(places.VAULT_CONFIG, document.mark + with_value(text, ["notes", "layout"], layout).encode())


def initialise(writer: Writer, dry_run: bool) -> Initialised:
    def plan(change: Change) -> list[str]:
        change.describe("init", "Set up the vault")
        paths = [places.VAULT_CONFIG, *_STARTERS]
        kept = [path for path in paths if os.path.lexists(os.path.join(change.root, change.spelled(path)))]
        if places.VAULT_CONFIG not in kept:
            record_layout(change)
        for path in _STARTERS.keys() - kept:
            change.write(path, _template(_STARTERS[path]))
        return kept

    if not dry_run:
        os.makedirs(writer.root, exist_ok=True)
        with suppress(GitError):  # The result says why nothing was committed.
            Repository(writer.root).create()
    kept, saved = writer.apply(plan, dry_run)
    return Initialised(**vars(saved), root=writer.root, added=sorted(saved.changed), kept=kept)


def _template(name: str) -> bytes:
    return Path(places.bundled("templates"), name).read_bytes()
