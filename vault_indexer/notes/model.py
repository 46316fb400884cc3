"""What a note is once it has been read."""

import datetime
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from vault_indexer.notes.fact import Life
from vault_indexer.notes.header import Header
from vault_indexer.notes.unseen import seen


class _WholeEntry(Protocol):
    """An entry as the parser or the index gives it."""

    @property
    def start_line(self) -> int: ...
    @property
    def text(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def veiled(self) -> str: ...


class EntryPart(NamedTuple):
    """A part of an entry, which a reference can name alone."""

    start_line: int
    end_line: int
    owners: str

    def texts_in(self, entry: _WholeEntry) -> dict[str, Any]:
        """The part's own `text`, `source` and `veiled`."""
        lines = slice(self.start_line - entry.start_line, self.end_line - entry.start_line + 1)
        source, veiled = ("\n".join(text.split("\n")[lines]) for text in (entry.source, entry.veiled or entry.text))
        return {"text": seen(veiled), "source": source, "veiled": veiled if source else ""}


@dataclass(frozen=True)
class Entry:
    """A piece of a note that a person would quote. Lines count from 1 and are inclusive. Secrets are masked.

    `kind` is item, paragraph, row, code, property or heading. A heading with text under it has the kind `section`. The
    entries below refer to that heading by its position in `section`, and the heading itself is a search result only if
    a query asks for just its words. In a saved chat, a reply's `section` is the request that it answers.

    An entry's owners are the headings, lead-ins and items that it stands under. `owners` is the hash of their names,
    and `context_scopes` are their scopes, which a reader of the entry may not have. `parts` are the entry's sub-items
    and labelled lines, if there are several.

    `text` is what a person sees. If the entry also has hidden text, `source` is all that is written, and `veiled` is
    `source` with the hidden characters blanked out. Only an entry of a conversation has a `speaker`.
    """

    kind: str
    start_line: int
    end_line: int
    text: str
    headings: tuple[str, ...] = ()
    section: int | None = None
    table_header: str = ""
    date: datetime.date | None = None
    tags: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    scope: str | None = None
    context_scopes: frozenset[str] = frozenset()
    disputed: bool = False
    owners: str = ""
    project: str = ""
    parts: tuple[EntryPart, ...] = ()
    source: str = ""
    veiled: str = ""
    speaker: str = ""

    @property
    def written(self) -> str:
        return self.source or self.text

    @property
    def lines(self) -> range:
        return range(self.start_line, self.end_line + 1)

    def split(self) -> list["Entry"]:
        """Each of its `parts`, as an entry of its own."""
        return [replace(self, parts=(), **part.texts_in(self), **part._asdict()) for part in self.parts]


@dataclass(frozen=True)
class Note:
    """A parsed note. Search also finds it by its `names`: its folders, file name, title, aliases, tags and fact fields.

    Every note in a category folder has an id, by which records and `get` find the note. A note with an id also has a
    `life` and a `body`, which starts at `body_line`. Such a note is still no fact if it has several entries and none of
    a fact's keys.

    A note `is_of_a_day` if its date means one day, and not a week, a month or an update. `written` is the day of its
    last update, by its frontmatter or else by git, and is used only for ranking. `changed` is the day that is shown for
    a note without a date, and falls back on the file's time.

    `field_links` are the line, type and target of each link in the frontmatter. `scoped_lines` has the scopes of lines
    that belong to no entry, by number. `titles` are the note's title, aliases and first heading.

    `veiled` has the lines with hidden text, by their numbers from 0. `written_body` includes the hidden text, and
    `body` leaves it out.
    """

    path: str
    entries: tuple[Entry, ...] = ()
    id: str | None = None
    date: datetime.date | None = None
    is_of_a_day: bool = False
    written: datetime.date | None = None
    category: str | None = None
    tags: tuple[str, ...] = ()
    names: str = ""
    scope: str | None = None
    values: dict[str, str | list[str]] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    field_links: tuple[tuple[int, str, str], ...] = ()
    supersedes: tuple[str, ...] = ()
    life: Life | None = None
    body: str = ""
    body_line: int = 1
    disputed: bool = False
    is_fact: bool = False
    scoped_lines: dict[int, str] = field(default_factory=dict)
    project: str = ""
    titles: tuple[str, ...] = ()
    changed: datetime.date | None = None
    veiled: dict[int, str] = field(default_factory=dict)
    written_body: str = ""

    @property
    def statements(self) -> list[Entry]:
        """The entries of its body, without the headings above them."""
        return [entry for entry in self.entries if entry.kind not in ("section", "property")]

    @property
    def says_one_thing(self) -> bool:
        """True for a fact that may be replaced or removed whole: it has one entry, or was stored as one text."""
        return self.is_fact and (len(self.statements) < 2 or "origin" in self.values)

    def items(self, key: str) -> list[str]:
        return Header(self.values).items(key)

    def line_scopes(self, count: int) -> list[str | None]:
        scopes = [self.scoped_lines.get(number, self.scope) for number in range(1, count + 1)]
        for entry in self.entries:
            if entry.scope:
                scopes[entry.start_line - 1 : entry.end_line] = [entry.scope] * (entry.end_line - entry.start_line + 1)
        return scopes
