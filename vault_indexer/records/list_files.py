"""What the imports of ACTIVE-TASKS.md and CONTACTS.md have in common."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vault_indexer.errors import NotFound, UsageError
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.text import decode, read_bytes, split_lines
from vault_indexer.secrets.finding import find_secrets
from vault_indexer.write.change import Change, Saved

MAX_BYTES = 4_000_000


@dataclass(frozen=True, kw_only=True)
class Listed(Saved):
    """The outcome of reading or writing a list file. `left` says what was not taken in or not written, and why."""

    added: int
    updated: int
    left: list[str]


class ListCounts(NamedTuple):
    added: int
    updated: int
    left: list[str]


class ListFile:
    """The lines of the file that was given, or else of the first of `names` that the vault has."""

    def __init__(self, change: Change, given: str | os.PathLike[str] | None, *names: str) -> None:
        files = [Path(given).expanduser()] if given else [Path(change.root, change.spelled(name)) for name in names]
        if not (file := next(filter(Path.is_file, files), None)):
            raise NotFound(f"there is no file {files[0]}; give the path of your {names[0]}")
        data = read_bytes(file, MAX_BYTES)
        self.name, self.lines = file.name, split_lines(decode(data))
        self._scopes = parse_note(names[0], data).line_scopes(len(self.lines))

    def check(self, numbers: Iterable[int]) -> None:
        """Raises unless these lines, counted from 0, may become a record that everybody reads."""
        for number in numbers:
            if find_secrets(self.lines[number]):
                raise UsageError("it holds a secret; take that out")
            if self._scopes[number] not in (None, GLOBAL):
                raise UsageError(f"it is for {self._scopes[number]}; add it with a command and --scope")
