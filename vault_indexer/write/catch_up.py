"""Brings files in line with their sources: a fact's scope and citations, and copies in MEMORY.md and ACTIVE-TASKS.md.

No read waits for this, since the View follows lineage by itself. Hosts, editors and git see only the files.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from vault_indexer.errors import BadNote, Refused
from vault_indexer.notes.document import Document, Splice
from vault_indexer.notes.fact import DERIVED_FROM, GLOBAL, MOVED, SOURCE_SCOPE, SUPERSEDES, WITHDRAWN, is_true
from vault_indexer.notes.fields import NewValue
from vault_indexer.notes.promoted import placed_marker
from vault_indexer.notes.references import citation_of
from vault_indexer.view.audience import Audience
from vault_indexer.view.copies import COPY_FILES, Mend, holds_copies, mends_for
from vault_indexer.view.lineage import Behind
from vault_indexer.view.view import View
from vault_indexer.write.change import Change
from vault_indexer.write.files import Files

# Every agent is given the files that hold copies, so they may hold only what every agent may see.
_EVERY_AGENT = Audience(frozenset([GLOBAL]))

_Read = Callable[[str], bytes | None]


class _Needs(NamedTuple):
    """New frontmatter for facts, and mends for the files of copies, by path."""

    fields: dict[str, dict[str, NewValue | None]]
    mends: dict[str, list[Mend]]


def has_copies(files: Files) -> bool:
    return any(_copy_files(files, files.read))


def has_trailing_copies(view: View) -> bool:
    disk = Files(view.library.root)
    files = _copy_files(disk, disk.read)
    return any(mends_for(view.seen_by(_EVERY_AGENT), path, lines, to_save=True) for path, lines in files)


def catch_up(view: View, change: Change) -> None:
    """Plans all that earlier edits, merges and the passing of time have left to do."""
    _write(change, _needs(view, change, change.read, ()))
    change.describe("catch-up", "Bring derived facts and copies in line with their sources")
    change.is_undoable = False


def follow_change(view: View, change: Change, is_caught_up: bool) -> None:
    """Adds to a change the mending that the change itself causes, and none that was already due."""
    files = {path: data for path, data in change.files.items() if path not in change.appends}
    altered = [path for path in files if change.original(path) is not None]
    if not files or not (has_copies(change) or (altered and view.lineage.involves(altered))):
        return
    needs = view.supposing(files, lambda: _needs(view, change, change.read, files))
    if not is_caught_up:
        before = _needs(view, change, change.original, ())
        # An outdated copy may hold the very words that are to be forgotten, so a `forget` mends it too.
        before = before._replace(mends={}) if change.forgets else before
        known = {(mend.fact, *mend.lines.values()) for mends in before.mends.values() for mend in mends}
        needs = _Needs(
            {path: values for path, values in needs.fields.items() if values != before.fields.get(path)},
            {
                path: [m for m in mends if (m.fact, *m.lines.values()) not in known]
                for path, mends in needs.mends.items()
            },
        )
    _write(change, needs)


def source_scope_field(scopes: list[str]) -> NewValue | None:
    """The value of SOURCE_SCOPE for a fact whose sources have these scopes."""
    return None if scopes in ([], [GLOBAL]) else scopes[0] if len(scopes) == 1 else scopes


def replace_citations(document: Document, new: Mapping[str, str]) -> None:
    document.set_fields(_with_citations(document, new))


def _needs(view: View, change: Change, read: _Read, arriving: Container[str]) -> _Needs:
    needs = _Needs({}, {})
    for behind in view.lineage.behind():
        with suppress(BadNote, Refused, OSError):
            needs.fields[behind.path] = _fields_for(view, behind, Document.load(read(behind.path) or b""))
    for path, lines in _copy_files(change, read):
        needs.mends[path] = mends_for(view.seen_by(_EVERY_AGENT), path, lines, to_save=True, arriving=arriving)
    return needs


def _copy_files(files: Files, read: _Read) -> Iterator[tuple[str, list[str]]]:
    for path in map(files.spelled, COPY_FILES):
        with suppress(BadNote, Refused, OSError):
            if holds_copies(path, data := read(path) or b""):
                yield path, Document.load(data).lines


def _fields_for(view: View, behind: Behind, document: Document) -> dict[str, NewValue | None]:
    """The frontmatter to update in a fact: where its source line now is, whether it still holds, and its scope."""
    header = document.header
    moved = (each for each in view.lineage.of(behind.path) if each.status == MOVED)
    values = _with_citations(
        document, {each.written: citation_of(to.path, to) for each in moved if (to := each.source) and to.text}
    )
    if behind.is_withdrawn != is_true(header.text(WITHDRAWN)):
        values[WITHDRAWN] = True if behind.is_withdrawn else None
    by_rule = view.library.tree.scope_of(behind.path) or GLOBAL
    if behind.scope != (header.text("scope") or by_rule).casefold():
        values["scope"] = None if behind.scope == GLOBAL == by_rule else behind.scope
        values[SOURCE_SCOPE] = source_scope_field(view.lineage.source_scopes(behind.path))
    return values


def _with_citations(document: Document, new: Mapping[str, str]) -> dict[str, NewValue | None]:
    header, values = document.header, dict[str, NewValue | None]()
    for key in (DERIVED_FROM, SUPERSEDES):
        items = list(dict.fromkeys(new.get(item, item) for item in header.items(key)))
        if items != header.items(key):
            values[key] = items[0] if isinstance(header.values[key], str) else items
    return values


def _write(change: Change, needs: _Needs) -> None:
    for path, values in needs.fields.items():
        with suppress(BadNote):  # Reads still follow lineage where the frontmatter cannot be edited.
            if change.exists(path):
                (document := change.document(path)).set_fields(values)
                change.write(path, document.dump())
    for path, mends in needs.mends.items():
        document = change.document(path)
        lines = {number: line for mend in mends for number, line in mend.lines.items()}
        # A copy's words must go or follow their fact, whatever has been typed around the copy.
        document.splice([Splice(n, n + 1, [] if line is None else [line]) for n, line in lines.items()])
        for mend in (each for each in mends if None in each.lines.values()):
            change.write(placed_marker(mend.fact), None)
        change.write(path, document.dump())
