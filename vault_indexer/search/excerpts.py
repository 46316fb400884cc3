"""Reads lines of one note, named by its path or its fact's id."""

import re
from dataclasses import dataclass

from vault_indexer.errors import BadNote, NotFound, UsageError
from vault_indexer.index.catalog import Catalog
from vault_indexer.notes.secrets import mask_secrets
from vault_indexer.notes.text import decode, is_unicode, read_bytes, split_lines
from vault_indexer.notes.walk import Tree

MIN_ID_PREFIX = 4

_RANGE = re.compile(r"(?s)(?P<name>.+?)(?:(?::|#L)(?P<first>\d{1,9})(?P<dash>-L?(?P<last>\d{1,9})?)?)?")


@dataclass(frozen=True)
class Excerpt:
    """An empty note has the lines 1 to 0."""

    path: str
    start_line: int
    end_line: int
    text: str
    total_lines: int


@dataclass(frozen=True)
class Target:
    """`PATH`, `PATH:LINE`, `PATH:FIRST-LAST`, `PATH:FIRST-`, the citation `PATH#LFIRST-LLAST`, or an id."""

    name: str
    first: int | None = None
    last: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Target":
        if not is_unicode(text) or not (match := _RANGE.fullmatch(text)):
            raise UsageError("give a note's path, such as MEMORY.md:3-9, or a fact's id")
        if not match["first"]:
            return cls(text)
        first = int(match["first"])
        last = int(match["last"]) if match["last"] else None if match["dash"] else first
        if first < 1 or (last is not None and last < first):
            raise UsageError(f"{text} names no lines; they count from 1, and the first comes before the last")
        return cls(match["name"], first, last)

    @property
    def is_path(self) -> bool:
        return self.name.lower().endswith(".md")


def path_of_id(catalog: Catalog, prefix: str) -> str:
    """The one note whose id is, or starts with, `prefix`."""
    prefix = prefix.casefold()
    end = prefix + "\U0010ffff" if len(prefix) >= MIN_ID_PREFIX else prefix
    query = "SELECT fact_id, path FROM notes WHERE fact_id BETWEEN ? AND ? ORDER BY 1, 2 LIMIT 6"
    found = catalog.db.execute(query, (prefix, end)).fetchall()
    found = [row for row in found if row[0] == prefix] or found
    if not found:
        raise NotFound(f"{prefix} is neither a note (.md) nor {MIN_ID_PREFIX} or more characters of a fact's id")
    if len(found) > 1:
        raise NotFound(
            f"{prefix} fits several facts ({', '.join(row[1] for row in found)}); give more of it, or a path"
        )
    return str(found[0][1])


def read_excerpt(tree: Tree, path: str, target: Target, max_bytes: int) -> Excerpt:
    try:
        lines = split_lines(mask_secrets(decode(read_bytes(tree.locate(path), max_bytes))))
    except BadNote as error:
        raise BadNote(f"{path}: {error}") from None
    except OSError as error:
        raise NotFound(f"{path} cannot be read: {error.strerror}") from None
    if target.first and target.first > len(lines):
        raise NotFound(f"{path} ends at line {len(lines)}; ask for lines up to there")
    first, last = target.first or 1, min(target.last or len(lines), len(lines))
    return Excerpt(path, first, last, "\n".join(lines[first - 1 : last]), len(lines))
