"""Moves some entries of a note into a new one, and leaves a line that links to it."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from vault_indexer.edits.entries import explained
from vault_indexer.edits.relinking import follow_lines
from vault_indexer.edits.splitting import Half, marked_lines, split
from vault_indexer.errors import Misplaced, Refused
from vault_indexer.notes.document import Document, Splice, read_note
from vault_indexer.notes.fact import GLOBAL, SUPERSEDES
from vault_indexer.notes.links import name_of
from vault_indexer.notes.model import Entry, Note
from vault_indexer.notes.projects import project_comment
from vault_indexer.notes.references import Target, citation_of, place_of
from vault_indexer.notes.scopes import narrowest
from vault_indexer.notes.text import shortened
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.view.pages import Page
from vault_indexer.write import inputs
from vault_indexer.write.catch_up import replace_citations
from vault_indexer.write.change import Change

_TITLE_CHARS = 80
_MARKUP = re.compile(r"[\\`*\[\]<>|~^$]|%{2,}|(?<!\w)#+")


def move_out(change: Change, page: Page, entries: Sequence[Entry], title: str) -> str:
    """Moves the entries with all that they own, and gives the new note's path. What they stand under is copied.

    The change must not have edited the page yet. Raises Refused if a line would change its meaning or its readers.
    """
    note, path = page.note, change.take(page)
    if not change.view.audience.is_owner:
        raise Refused("facts and links of any scope may lead to those lines, so only the owner may move them")
    if note.is_fact or (note.id and "status" in note.values):
        raise Refused(f"{path} is a fact or a record, which stays in one piece; move the whole note")
    if not entries or any(entry.kind == "property" for entry in entries):
        raise Refused(f"name entries of {path} that are below its frontmatter")
    whole = change.document(path)
    named = {part for entry in entries for part in whole.tree.within(entry.start_line - 1, entry.end_line)}
    with explained(page, "move the whole section, or edit the note"):
        rest, taken = split(whole, named)
    gone = set(taken.origins).difference(rest.origins)
    if change.view.authors_of(path, [number + 1 for number in gone]):
        raise Refused(
            f"someone else wrote some of those lines of {path}, and they would pass for yours; leave them out"
        )

    # The title may tell what any of the lines says, so it is only for those who may read them all.
    readers = narrowest(page.line_scopes[n] or GLOBAL for n in taken.origins if page.lines[n].strip())
    is_open = readers == (note.scope or GLOBAL)
    new = _free_path(change, words := _as_words(title), is_open)
    projects = {entry.project for entry in note.entries if entry.start_line - 1 in gone}
    marks = "" if is_open else f" <!-- scope: {readers} -->"
    marks += project_comment(projects.pop()) if len(projects) == 1 and note.project not in projects else ""
    link = f"See [{words or 'the rest'}]({posixpath.relpath(new, posixpath.dirname(path) or '.')}).{marks}"

    halves = {new: _with_fields(change, note, taken, new), path: _with_link(whole, rest, gone, link, readers)}
    for home, half in halves.items():
        _require_same_meaning(
            note, read_note(home, half.document.dump(), change.view.library.tree.scope_of(home)), half
        )
    for home, half in halves.items():
        change.write(home, half.document.dump())
    change.moves[path] = new  # If git ignores the page, it is to ignore the new note too.
    follow_lines(change, page, gone, new)
    _follow_citations(change, path, halves)
    return new


def _as_words(title: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in mask_secrets(title))
    return shortened(" ".join(_MARKUP.sub(" ", printable).split()), _TITLE_CHARS)


def _free_path(change: Change, words: str, may_tell: bool) -> str:
    """A folder would make the note a fact, and a year would date it. The prefix avoids names that hosts load."""
    stem = re.sub(r"-?\d{4}(?:-?\d)*", "", inputs.slug(f"notes on {words}")) if may_tell and words else "notes"
    paths = (change.new_path(f"memory/{stem}{f'-{number}' if number > 1 else ''}.md") for number in count(1))
    return next(path for path in paths if not change.exists(path) and not change.view.links.named(name_of(path)))


def _with_fields(change: Change, note: Note, half: Half, path: str) -> Half:
    """With frontmatter for all that the lines had from their note."""
    document = replace(half.document)
    document.set_fields(
        {
            "scope": change.scope_field(path, note.scope or GLOBAL),
            "project": note.project or None,
            "date" if note.is_of_a_day else "updated": note.date,
            "tags": list(note.tags) or None,
        }
    )
    return Half(document, [-1] * (len(document.lines) - len(half.origins)) + half.origins)


def _with_link(whole: Document, rest: Half, gone: set[int], link: str, readers: str) -> Half:
    """The link goes directly under the nearest heading that stood above all that has gone, as far down as it can."""
    tree, lines = rest.document.tree, rest.document.bare_lines
    above = [
        {each.start for each in part.owners()} for part in whole.tree.parts if part.start in gone and part.has_words
    ]
    shared, headings = set.intersection(*above), [part for part in tree.parts if part.kind == "heading"]
    heading = next((each for each in reversed(headings) if rest.origins[each.start] in shared), None)
    first = heading.stop if heading else rest.document.header.stop
    last = next((each.start for each in headings if each.start >= first), len(lines))
    marked = marked_lines(tree)
    places = [first, *(part.stop for part in tree.parts if first < part.stop <= last)]
    for at in (at for at in reversed(places) if not {at - 1, at} <= marked):
        added = [*([""] if at else []), link, *([""] if "".join(lines[at : at + 1]).strip() else [])]
        with suppress(Misplaced):
            (document := replace(rest.document)).edit([Splice(at, at, added)])
            part = document.tree.by_line[at + added.index(link)]
            is_alone = document.tree.text_of(part) == link and not document.tree.owned_by([part])
            is_for_readers = document.standings().of(part.start).scope in (None, readers)
            if is_alone and is_for_readers and (part.owner and part.owner.start) == (heading and heading.start):
                return Half(document, [*rest.origins[:at], *[-1] * len(added), *rest.origins[at:]])
    raise Refused(f"{whole.path} has no place for a link that would leave its other lines as they are; edit the note")


def _require_same_meaning(before: Note, after: Note, half: Half) -> None:
    """The checked edit lets a lead-in lose its list, and knows nothing of dates, tags or a path's scope."""
    was = _meanings(before)
    for number, meaning in _meanings(after).items():
        if was.get(old := half.origins[number], meaning) != meaning:
            raise Refused(
                f"line {old + 1} of {before.path} would change its date, its tags, its readers or what it stands "
                "under; move the whole section, or edit the note"
            )


def _meanings(note: Note) -> dict[int, tuple[object, ...]]:
    scope, tags = note.scope or GLOBAL, set(note.tags)
    return {
        number - 1: (part.scope or scope, part.project, part.date, part.owners, part.headings, tags)
        for entry in note.entries
        for part in entry.split() or [entry]
        for number in part.lines
    }


def _follow_citations(change: Change, path: str, halves: Mapping[str, Half]) -> None:
    """A line that is in both halves is still cited in the last, which is the page."""
    view = change.view
    places = {old + 1: (home, n) for home, half in halves.items() for n, old in enumerate(half.origins, 1) if old >= 0}
    copied = set.intersection(*(set(half.origins) for half in halves.values()))
    entries = {
        (home, each.start_line, len(each.lines)): each
        for home in halves
        for entry in change.document(home).note.entries
        for each in (*entry.split(), entry)
    }
    citations = view.lineage.citing([path])
    for citation in citations:
        source, fact = citation.source, citation.fact_path
        if not source or not citation.written or view.library.tree.is_extra(fact):
            continue
        if citation.kind == SUPERSEDES and source.start_line - 1 in copied:
            raise Refused(f"line {source.start_line} of {path} is superseded, and a copy would hold; move it too")
        home, line = places.get(source.start_line or Target.parse(citation.written).first or 0, (path, 0))
        entry = entries.get((home, line, source.end_line - source.start_line + 1)) if source.text else None
        if entry and (home, entry.written, entry.owners) != (path, source.written, source.owners):
            now = citation_of(home, entry)
        elif line and not source.text:
            now = place_of(home, line, line)
        else:
            continue
        replace_citations(document := change.document(fact), {citation.written: now})
        change.write(fact, document.dump())
    after = view.supposing(change.files, lambda: view.lineage.citing(list(halves)))
    cited = [Counter((each.fact_path, each.kind) for each in side if each.written) for side in (citations, after)]
    if lost := cited[0] - cited[1]:
        raise Refused(f"{min(lost)[0]} would lose the line that it cites; move all of that entry, or leave it out")
