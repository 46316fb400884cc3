"""Reads lines of one note, as far as the audience may see them."""

from dataclasses import dataclass
from typing import NamedTuple

from vault_indexer.errors import BadNote, NotFound
from vault_indexer.index.catalog import Catalog
from vault_indexer.index.library import Library
from vault_indexer.notes.model import Note
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.references import Target
from vault_indexer.notes.secrets import mask_secrets
from vault_indexer.notes.text import decode, read_bytes, split_lines
from vault_indexer.notes.walk import no_such_note
from vault_indexer.search.audience import Audience

MIN_ID_PREFIX = 4


@dataclass(frozen=True)
class Excerpt:
    """An empty note has the lines 1 to 0."""

    path: str
    start_line: int
    end_line: int
    text: str
    total_lines: int


class Page(NamedTuple):
    """A note as it is on disk now. In `lines`, secrets are masked and what the audience may not see is blank."""

    data: bytes
    note: Note
    lines: list[str]
    hidden: frozenset[int]

    def span(self, target: Target) -> tuple[int, int]:
        path, count = self.note.path, len(self.lines)
        if target.hash:
            entry = target.find_again([each for each in self.note.entries if each.start_line not in self.hidden])
            if not entry:
                raise NotFound(f"{path} no longer has the entry @{target.hash}; search for it again")
            return entry.start_line, entry.end_line
        if target.first and target.first > count:
            raise NotFound(f"{path} ends at line {count}; ask for lines up to there")
        return target.first or 1, min(target.last or count, count)

    def excerpt(self, target: Target) -> Excerpt:
        first, last = self.span(target)
        return Excerpt(self.note.path, first, last, "\n".join(self.lines[first - 1 : last]), len(self.lines))


def path_of_id(catalog: Catalog, audience: Audience, prefix: str) -> str:
    """The one note whose id is, or starts with, `prefix`."""
    given, prefix = prefix, prefix.casefold()
    end = prefix + "\U0010ffff" if len(prefix) >= MIN_ID_PREFIX else prefix
    seen = audience.condition("scope")
    query = f"SELECT fact_id, path FROM notes WHERE fact_id BETWEEN ? AND ? AND {seen.sql} ORDER BY 1, 2 LIMIT 6"
    found = catalog.db.execute(query, (prefix, end, *seen.values)).fetchall()
    found = [row for row in found if row[0] == prefix] or found
    if not found:
        raise NotFound(f"{given} is neither a path ending in .md nor {MIN_ID_PREFIX} or more characters of a fact's id")
    if len(found) > 1:
        paths = ", ".join(row[1] for row in found)
        raise NotFound(f"{prefix} fits several facts ({paths}); give more of it, or a path")
    return str(found[0][1])


def open_page(library: Library, audience: Audience, target: Target) -> Page:
    """A note that the audience may not see is reported just as one that is not there."""
    if target.is_path:
        path = library.tree.note_path(target.name)
    else:
        path = library.read(lambda snapshot: path_of_id(snapshot.catalog, audience, target.name))
    try:
        data = read_bytes(library.tree.locate(path), library.settings.notes.max_bytes)
        note = parse_note(path, data, library.tree.scope_of(path))
    except (BadNote, OSError) as error:
        if not audience.is_owner:
            raise no_such_note(target.name) from None
        raise BadNote(f"{path}: {error.strerror if isinstance(error, OSError) else error}") from None
    lines = split_lines(mask_secrets(decode(data)))
    hidden = frozenset(n for n, scope in enumerate(note.line_scopes(len(lines)), 1) if not audience.sees(scope))
    if not audience.sees(note.scope) and len(hidden) == len(lines):
        raise no_such_note(target.name)
    return Page(data, note, ["" if n in hidden else line for n, line in enumerate(lines, 1)], hidden)
