"""What can be told of notes that the catalog does not have yet, without parsing them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from vault_indexer.errors import BadNote
from vault_indexer.notes.fact import DERIVED_FROM, SUPERSEDES
from vault_indexer.notes.layout import AREAS, TRANSCRIPTS, area_of, date_of, folder_category
from vault_indexer.notes.projects import project_in, project_in_field
from vault_indexer.notes.text import read_bytes
from vault_indexer.notes.walk import Tree, is_within

_HEADER = re.compile(r"(?s)\A\s*+---(.*?)[\r\n](?:---|\.\.\.)[ \t]*+(?![^\r\n])")
_TYING_KEY = re.compile(f"(?i){SUPERSEDES}|{DERIVED_FROM}|entity".replace("_", "."))
_PROJECT_FIELD = re.compile(r"(?im)^project *:[ \"']*([^\r\n\"']*)")
_PROJECT_COMMENT = re.compile(r"(?i)<!-- *project[^<>\n]*>")


def is_a_conversation(path: str) -> bool:
    return is_within(path, TRANSCRIPTS)


def by_urgency(tree: Tree, paths: Iterable[str]) -> list[str]:
    """MEMORY.md and facts, logs, other notes, and last conversations. Of each, the undated and then the newest."""

    def rank(path: str) -> tuple[int, bool, int, bool, str]:
        area = area_of(path, tree.is_extra(path))
        is_a_log = area == "memory" and "/" in path and not folder_category(path)
        return AREAS.index(area), is_a_log, -(date_of(path) or date.max).toordinal(), "/" in path, path

    return sorted(paths, key=rank)


def may_bear_on_others(tree: Tree, path: str, max_bytes: int) -> bool:
    """False only for a note that cannot end another note's text, or pass such an ending on."""
    header = None if is_a_conversation(path) else _HEADER.match(_text_of(tree, path, max_bytes))
    return bool(header and _TYING_KEY.search(header[1]))


def project_marks_in(tree: Tree, max_bytes: int) -> list[str]:
    """As the catalog would give them, and also any that a note only quotes."""
    marks: set[str | None] = set()
    for path in tree.scan().notes:
        text = _text_of(tree, path, max_bytes)
        if header := _HEADER.match(text):
            marks.update(map(project_in_field, _PROJECT_FIELD.findall(header[1])))
        marks.update(map(project_in, _PROJECT_COMMENT.findall(text)))
    return sorted(filter(None, marks))


def _text_of(tree: Tree, path: str, max_bytes: int) -> str:
    with suppress(OSError, BadNote):
        return read_bytes(tree.locate(path), max_bytes).decode("utf-8-sig", "replace")
    return ""
