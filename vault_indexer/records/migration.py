"""Finds the secrets in a vault's notes, and replaces each with a link to its credential."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from vault_indexer.errors import BadNote, GitError
from vault_indexer.history.git import Repository, literal
from vault_indexer.index.library import Library
from vault_indexer.memory import inputs
from vault_indexer.memory.change import Change, Saved
from vault_indexer.memory.leaks import secrets_in
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.secrets import find_secrets, mask_secrets
from vault_indexer.notes.splice import Document
from vault_indexer.notes.text import read_bytes

_DISTINCTIVE_CHARS = 12


@dataclass(frozen=True)
class Moved:
    """`credential` is the path of its note. One that git's history holds is `committed`, and must be rotated."""

    path: str
    line: int
    kind: str
    credential: str
    committed: bool


@dataclass(frozen=True, kw_only=True)
class Migrated(Saved):
    """`left` names the notes that still hold a secret, and why."""

    moved: list[Moved]
    left: list[str]


class Outcome(NamedTuple):
    moved: list[Moved]
    left: list[str]


def notes_with_secrets(library: Library) -> dict[str, bool]:
    """With whether each is for all readers, so that its name may be part of a credential's."""
    tree, found = library.tree, {}
    for path in sorted(path for path in tree.scan().notes if not tree.is_extra(path)):
        with suppress(OSError, BadNote):
            if secrets_in(data := read_bytes(tree.locate(path), library.settings.notes.max_bytes)):
                found[path] = False
                found[path] = not parse_note(path, data, tree.scope_of(path)).scope
    return found


def move_secrets(
    change: Change, found_in: dict[str, bool], held: dict[str, str], names: set[str], store: Callable[[str, str], str]
) -> Outcome:
    """`held` has the note of each value that is stored already, and `names` the names that are taken."""
    moved, left = [], []
    for path in found_in:
        try:
            document = change.document(path)
        except BadNote as error:
            left.append(str(error))
            continue
        text, history = "".join(document.lines), _history(change.root, path)
        if find_secrets(path) or not (found := find_secrets(text)):
            left.append(f"{mask_secrets(path)} has a secret in its name, or is not UTF-8; correct that by hand")
            continue
        pieces, position = [], 0
        for secret in found:
            value = text[secret.start : secret.stop]
            if value not in held:
                stem = inputs.slug(f"{secret.kind} {path.rpartition('/')[2][:-3] * found_in[path]}")
                names.add(
                    name := next(n for n in (f"{stem}-{i}".removesuffix("-1") for i in count(1)) if n not in names)
                )
                held[value] = store(name, value)
            pieces += [text[position : secret.start], f"[[{held[value][:-3]}]]"]
            position = secret.stop
            was_committed = max(re.split(r"\s+", value), key=len).encode() in history
            moved.append(Moved(path, secret.line, secret.kind, held[value], was_committed))
        change.write(path, Document(["".join(pieces), text[position:]], document.mark).dump())
    # The same value may stand elsewhere in these notes, where nothing around it says what it is.
    for path in dict.fromkeys(each.path for each in moved):
        data = change.read(path) or b""
        for value in sorted(held, key=len, reverse=True):
            if len(value) >= _DISTINCTIVE_CHARS:
                data = data.replace(value.encode(), f"[[{held[value][:-3]}]]".encode())
        change.write(path, data)
    change.describe("credential", f"Move {len(moved)} secret{'s' * (len(moved) != 1)} into the credential store")
    change.is_final = True
    return Outcome(moved, left)


def _history(root: str, path: str) -> bytes:
    """Searched here, since a secret on git's command line would show in the list of processes."""
    with suppress(GitError):
        options = ["--all", "--follow", "--patch", "--text", "--no-ext-diff", "--no-textconv", "--format="]
        return Repository(root).run_bytes("log", *options, "--", literal(path))
    return b""
