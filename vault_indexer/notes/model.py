"""What a note is once it has been read."""

import datetime
from dataclasses import dataclass, field

from vault_indexer.notes.fact import Life
from vault_indexer.notes.header import Header


@dataclass(frozen=True)
class Entry:
    """What a person would quote. Lines count from 1 and are inclusive; secrets in `text` are masked.

    `kind` is item, paragraph, row, code, property or heading. A heading with text under it has the kind `section`:
    it lends its meaning to the entries that name it in `section`, and is a result only if a query asks for just it.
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


@dataclass(frozen=True)
class Note:
    """`names` are the words that the whole note answers to: its file name, title, aliases, tags and fact fields.

    `field_links` are the line, type and target of each link in the frontmatter. Only a note with an id has a
    `life` and a `body`, which starts at `body_line`.
    """

    path: str
    entries: tuple[Entry, ...] = ()
    id: str | None = None
    date: datetime.date | None = None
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

    def items(self, key: str) -> list[str]:
        return Header(self.values).items(key)

    def line_scopes(self, count: int) -> list[str | None]:
        scopes = [self.scope] * count
        for entry in self.entries:
            if entry.scope:
                scopes[entry.start_line - 1 : entry.end_line] = [entry.scope] * (entry.end_line - entry.start_line + 1)
        return scopes
