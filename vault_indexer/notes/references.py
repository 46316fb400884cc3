"""References to lines, such as `memory/2026-03-02.md#L4@9f2c41d7e0b3`, which are found again when lines shift.

The first eight digits are a hash of the text, and the last four a hash of its owners. References that releases up to
0.2.0 wrote into facts have only eight digits. Those hash the text alone, or, where a note had the same text twice, the
text with its headings and lead-in.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from vault_indexer.errors import UsageError
from vault_indexer.notes.model import Entry
from vault_indexer.notes.projects import without_project
from vault_indexer.notes.scopes import without_scopes
from vault_indexer.notes.text import entry_hash, is_unicode

_REFERENCE = re.compile(
    r"(?s)(?P<name>.+?)(?:(?::|#L)(?P<first>\d{1,9})(?P<dash>-L?(?P<last>\d{1,9})?)?"
    r"(?:@(?P<hash>[0-9a-f]{8})(?P<owners>[0-9a-f]{4})?)?)?"
)


class Lines(Protocol):
    @property
    def start_line(self) -> int: ...
    @property
    def end_line(self) -> int: ...
    @property
    def text(self) -> str: ...


class Referable(Lines, Protocol):
    @property
    def written(self) -> str: ...
    @property
    def owners(self) -> str: ...


class InContext(Protocol):
    @property
    def written(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def headings(self) -> tuple[str, ...]: ...


class Target(NamedTuple):
    """An id, or `PATH`, `PATH:LINE`, `PATH:FIRST-LAST`, `PATH:FIRST-` or `PATH#LFIRST-LLAST`, perhaps with `@HASH`."""

    name: str
    first: int | None = None
    last: int | None = None
    hash: str | None = None
    owners: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Target":
        if not is_unicode(text) or not (match := _REFERENCE.fullmatch(text)):
            raise UsageError("give a note's path, such as MEMORY.md:3-9, or a fact's id")
        if not match["first"]:
            return cls(text)
        first = int(match["first"])
        last = int(match["last"]) if match["last"] else None if match["dash"] else first
        if first < 1 or (last is not None and last < first):
            raise UsageError(f"{text} names no lines; they count from 1, and the first comes before the last")
        return cls(match["name"], first, last, match["hash"], match["owners"])

    @property
    def is_path(self) -> bool:
        return self.name.lower().endswith(".md")

    def find_again(self, entries: Sequence[Entry]) -> list[Entry]:
        """The entries, or parts of entries, with this text and these owners. A match at the named line wins alone."""
        named = (each for entry in entries for each in (entry, *entry.split()))
        same = [each for each in named if self.owners in (None, each.owners) and entry_hash(each.written) == self.hash]
        if not same and not self.owners:
            same = [
                entry for entry, context in with_contexts(entries) if entry_hash(context + entry.written) == self.hash
            ]
        return [entry for entry in same if entry.start_line == self.first][:1] or same


def is_reference(text: str) -> bool:
    """True if `text` names lines, and not a whole note."""
    match = _REFERENCE.fullmatch(text.strip())
    return bool(match and match["first"] and match["name"].lower().endswith(".md"))


C = TypeVar("C", bound=InContext)


def with_contexts(entries: Iterable[C]) -> Iterator[tuple[C, str]]:
    """Each entry with its headings and lead-in, as an eight-digit reference hashed them to tell equal texts apart."""
    headings, lead_in = None, ""
    for entry in entries:
        if entry.headings != headings or entry.kind == "paragraph":
            headings, lead_in = entry.headings, ""
        yield entry, "\n".join(["under", *entry.headings, lead_in, ""])
        if entry.kind == "paragraph":
            lead_in = as_cited(entry.written)


def reference_to(path: str, entry: Referable) -> str:
    return f"{place_of(path, entry.start_line, entry.end_line)}@{entry_hash(entry.written)}{entry.owners}"


def citation_of(path: str, entry: Referable) -> str:
    """The reference that a fact keeps to its source line. Unlike `reference_to`, it hashes the text `as_cited`."""
    return f"{place_of(path, entry.start_line, entry.end_line)}@{entry_hash(as_cited(entry.written))}{entry.owners}"


def as_cited(text: str) -> str:
    """A citation leaves out the comments for scope and project, so that it outlasts a change of either."""
    return without_project(without_scopes(text))


def place_of(path: str, first: int, last: int) -> str:
    return f"{path}#L{first}" + (f"-L{last}" if last > first else "")
