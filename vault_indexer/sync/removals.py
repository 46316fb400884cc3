"""Tells maintenance's edits from a person's, so that a merge does not bring back what another device removed."""

from collections.abc import Container

from vault_indexer.errors import BadNote
from vault_indexer.notes import declined
from vault_indexer.notes.document import Document
from vault_indexer.notes.fact import (
    BESIDE,
    DERIVED_FROM,
    DERIVED_ORIGINS,
    LINK_TYPES,
    RECALLED,
    SOURCE_SCOPE,
    SUPERSEDES,
    WITHDRAWN,
)
from vault_indexer.notes.inline import links_in, without_link_targets
from vault_indexer.notes.links import name_of, target_in_field
from vault_indexer.notes.parse import parse_note
from vault_indexer.sync.body import have_followed
from vault_indexer.sync.merge import merge_file

_STAMPED = {
    "confirmed",
    RECALLED,
    "auto_tier",
    "pruned",
    "superseded_by",
    "duplicate",
    SUPERSEDES,
    BESIDE,
    DERIVED_FROM,
    WITHDRAWN,
}
# Maintenance sets these keys only where they are missing, so a changed value is a person's edit.
_FILLED_IN = {"id", "entity", "tags"}
_DERIVING_STEPS = (*DERIVED_ORIGINS, "reflect")


def is_only_stamped(before: bytes, after: bytes, departed: Container[str]) -> bool:
    """True if a fact changed only in keys that maintenance writes, and in links that followed their notes.

    `departed` are the names of the notes that were moved or merged away meanwhile.
    """
    try:
        old, new = Document.load(before), Document.load(after)
    except BadNote:
        return False
    stamps = _STAMPED | (_FILLED_IN - old.header.values.keys()) | ({"category"} - new.header.values.keys())
    if old.header.items(SOURCE_SCOPE) != new.header.items(SOURCE_SCOPE):  # The fact's scope has followed its source's.
        stamps |= {"scope", SOURCE_SCOPE}
    (old_words, old_links), (new_words, new_links) = _words_and_links(old, stamps), _words_and_links(new, stamps)
    return old_words == new_words and have_followed(old_links, new_links, departed)


def was_forgotten(path: str, data: bytes, markers: Container[str]) -> bool:
    """True for a derived fact if `markers` has tombstones for all its source lines, or for its words."""
    try:
        if Document.load(data).header.text("origin") not in _DERIVING_STEPS:
            return False
        note = parse_note(path, data)
    except BadNote:
        return False
    sources = note.items(DERIVED_FROM)
    if sources and all(declined.marker_for_citation(each) in markers for each in sources):
        return True
    return any(marker in markers for marker in declined.markers_for_statement(note.body, note.date))


def without_forgotten(
    path: str, before: bytes, after: bytes, markers: Container[str], departed: Container[str]
) -> bytes:
    """What stays of a note that one device changed while another device removed it.

    The whole note stays, unless it was forgotten. Of a forgotten note only the added lines stay, and each reworded line
    as a dispute. With neither, the result is empty.
    """
    try:
        note, old, new = parse_note(path, before), Document.load(before), Document.load(after)
    except BadNote:
        return after
    is_fact_marked = note.id and (
        declined.marker_for_text(note.body) in markers or declined.marker_for_id(note.id) in markers
    )
    marked = [declined.marker_for_text(entry.text) in markers for entry in note.statements]
    if not (is_fact_marked or (marked and all(marked))):
        return after
    emptied = Document(old.lines[: old.header.stop], old.mark).dump()
    if (merged := merge_file(path, before, emptied, after, is_forgotten=lambda text: True, departed=departed)) is None:
        return after
    left = Document.load(merged)
    if "".join(left.lines[left.header.stop :]).strip():
        return merged
    header = Document(new.lines[: new.header.stop], new.mark).dump()
    return b"" if is_only_stamped(emptied, header, ()) else after


def _words_and_links(document: Document, stamps: set[str]) -> tuple[list[str], list[str]]:
    """A note's lines without the keys in `stamps` and without link targets, and the names in those targets."""
    lines, header = _without(document, stamps.union(LINK_TYPES)), document.header
    typed = [
        (key, item) for key in header.values if key in LINK_TYPES and key not in stamps for item in header.items(key)
    ]
    targets = [target for line in lines for target in links_in(line)] + [target_in_field(item) for _, item in typed]
    return [*map(without_link_targets, lines), *(key for key, _ in typed)], list(map(name_of, targets))


def _without(document: Document, keys: set[str]) -> list[str]:
    """A note's lines without these frontmatter keys and without the `---` lines. YAML comments stay."""
    header = document.header
    left_out = {n for field in header.fields if field.key in keys for n in range(field.start, field.stop)}
    left_out |= {header.start, header.stop - 1} if header.stop else set()
    return [line for number, line in enumerate(document.lines) if number not in left_out]
