"""Tells maintenance's work from a person's, so that it does not bring back what another device removed."""

from collections.abc import Container

from vault_indexer.errors import BadNote
from vault_indexer.memory import declined
from vault_indexer.notes.splice import Document

_STAMPED = {"confirmed", "auto_tier", "pruned", "supersedes", "superseded_by", "duplicate", "derived_from"}
# Maintenance sets these only where they are missing, so a changed one is a person's.
_FILLED_IN = {"id", "entity", "tags"}
_DERIVING_STEPS = ("extract", "distill", "reflect")


def is_only_stamped(before: bytes, after: bytes) -> bool:
    """Whether a fact differs in nothing but what maintenance notes on it."""
    try:
        old, new = Document.load(before), Document.load(after)
    except BadNote:
        return False
    stamps = _STAMPED | (_FILLED_IN - old.header.values.keys()) | ({"category"} - new.header.values.keys())
    return _without(old, stamps) == _without(new, stamps)


def was_forgotten(data: bytes, markers: Container[str]) -> bool:
    """Whether this is a derived fact in the very words that one of the markers declines."""
    try:
        document = Document.load(data)
    except BadNote:
        return False
    header = document.header
    text = "".join(document.lines[header.stop :])
    return header.text("origin") in _DERIVING_STEPS and declined.marker_for_text(text) in markers


def _without(document: Document, keys: set[str]) -> list[str]:
    """Its lines, but for those keys and the frontmatter's fences. Comments count."""
    header = document.header
    left_out = {n for field in header.fields if field.key in keys for n in range(field.start, field.stop)}
    left_out |= {header.start, header.stop - 1} if header.stop else set()
    return [line for number, line in enumerate(document.lines) if number not in left_out]
