"""Finds the secrets in a vault's notes, and replaces each with a link to its credential."""

import itertools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from vault_indexer.errors import BadNote, GitError
from vault_indexer.history.git import Repository, literal
from vault_indexer.index.library import Library
from vault_indexer.notes.document import Document
from vault_indexer.notes.links import name_of
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.text import count
from vault_indexer.secrets.finding import MASK, find_secrets, mask_secrets
from vault_indexer.write import inputs
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.leaks import secrets_in

_DISTINCTIVE_CHARS = 8


@dataclass(frozen=True)
class MovedSecret:
    """A secret that has moved from a note into a credential.

    `credential` is the path of its note. A secret that git's history holds is `committed`, and must be rotated.
    """

    path: str
    line: int
    kind: str
    credential: str
    committed: bool


@dataclass(frozen=True, kw_only=True)
class Migrated(Saved):
    """The outcome of moving secrets out of the notes. `left` names the notes that still hold a secret, and why."""

    moved: list[MovedSecret]
    left: list[str]


class PlannedMoves(NamedTuple):
    moved: list[MovedSecret]
    left: list[str]


class Migration:
    """Plans the move of secrets into credentials. A secret's value is also replaced where it recurs without a label."""

    def __init__(self, library: Library) -> None:
        self._tree, notes = library.tree, library.tree.read_own_notes(library.settings.notes.max_bytes)
        found = {path: secrets_in(data) for path, data in notes.items()}
        # "postgres" may be a password in one place, and is a word in all others.
        self._kinds = {
            value: secret.kind
            for secrets in found.values()
            for secret, value in secrets
            if len(value) >= _DISTINCTIVE_CHARS and re.search(r"\d", value)
        }
        values = "|".join(map(re.escape, sorted(self._kinds, key=len, reverse=True))) or "(?!)"
        self._repeats = re.compile(rf"(?<![\w-])(?:{values})(?![\w-])")
        self._paths = [
            path for path in notes if found[path] or self._repeats.search(notes[path].decode(errors="replace"))
        ]
        self.has_work = bool(self._paths)

    def plan(
        self, change: Change, path_by_value: dict[str, str], names: set[str], store: Callable[[str, str], str]
    ) -> PlannedMoves:
        """Plans the moves. `path_by_value` has each stored value's credential, and `names` the names in use."""
        moved, left = [], []
        for path in self._paths:
            try:
                document = change.document(path)
                # A credential is named after its note only if everybody may read that note.
                stem = "" if parse_note(path, document.dump(), self._tree.scope_of(path)).scope else name_of(path)
            except BadNote as error:
                left.append(str(error))
                continue
            text, history, pieces, position = "".join(document.lines), _history(change.root, path), [], 0
            if find_secrets(path) or not (found := self._secrets_in(text)):
                left.append(f"{mask_secrets(path)} has a secret in its name, or is not UTF-8; correct that by hand")
                continue
            for start, stop, kind in found:
                if (value := text[start:stop]) not in path_by_value:
                    choices = (f"{inputs.slug(f'{kind} {stem}')}-{n}".removesuffix("-1") for n in itertools.count(1))
                    names.add(name := next(each for each in choices if each not in names))
                    path_by_value[value] = store(name, value)
                pieces += [text[position:start], f"[[{path_by_value[value][:-3]}]]"]
                position, was_committed = stop, max(value.split(), key=len).encode() in history
                moved.append(
                    MovedSecret(path, text.count("\n", 0, start) + 1, kind, path_by_value[value], was_committed)
                )
            change.write(path, Document([*pieces, text[position:]], document.mark).dump())
        change.describe("credential", f"Move {count(len(moved), 'secret')} into the credential store")
        change.is_final = True
        return PlannedMoves(moved, left)

    def masked(self, diff: str | None) -> str | None:
        return diff and self._repeats.sub(MASK, diff)

    def _secrets_in(self, text: str) -> list[tuple[int, int, str]]:
        """Each secret's start, stop and kind, in order."""
        found = [(secret.start, secret.stop, secret.kind) for secret in find_secrets(text)]
        repeats = ((*match.span(), self._kinds[match[0]]) for match in self._repeats.finditer(text))
        return sorted(found + [each for each in repeats if not any(a < each[1] and each[0] < b for a, b, _ in found)])


def _history(root: str, path: str) -> bytes:
    """Every patch to a note. The caller searches them, since a secret on git's command line would show in `ps`."""
    with suppress(GitError):
        options = ["--all", "--follow", "--patch", "--text", "--no-ext-diff", "--no-textconv", "--format="]
        return bytes(Repository(root).git.log(options, "--", literal(path), stdout_as_string=False))
    return b""
