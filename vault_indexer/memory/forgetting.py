"""Removes a fact, a note or some lines, and records that maintenance must not bring them back."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from vault_indexer.errors import BadNote, NotFound, Refused, UsageError
from vault_indexer.index.catalog import Condition, as_list
from vault_indexer.index.schema import ID_PREFIX_CHARS
from vault_indexer.memory import declined
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, Saved
from vault_indexer.notes.fact import is_true
from vault_indexer.notes.header import read_header
from vault_indexer.notes.links import name_of
from vault_indexer.notes.model import Note
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.promoted import MEMORY_FILE, copies_in
from vault_indexer.notes.references import Target, reference_to
from vault_indexer.notes.text import count, entry_hash
from vault_indexer.search.excerpts import Page
from vault_indexer.search.validity import Validity, points_at

STILL_IN_HISTORY = "Git history still holds the text; the manual's page on facts says how to purge it."


@dataclass(frozen=True, kw_only=True)
class Forgotten(Saved):
    """`uncovers` lists the facts that this one had superseded, which hold again unless something else ended them.

    `derived` lists the facts that were derived from what is forgotten, and `sources` the lines that it was derived
    from. Both stay, and so do `copies`: its lines in MEMORY.md that the user has made their own.
    """

    id: str | None
    path: str
    start_line: int
    end_line: int
    text: str
    uncovers: list[str]
    derived: list[str]
    sources: list[str]
    copies: list[str] = field(default_factory=list)
    notice: str = STILL_IN_HISTORY


def forget(access: Access, target: str, dry_run: bool) -> Forgotten:
    wanted = Target.parse(target)

    def plan(change: Change) -> Forgotten:
        page = access.page(target)
        note, excerpt, uncovers = page.note, page.excerpt(wanted), []
        lines = range(excerpt.start_line, excerpt.end_line + 1)
        path = access.take(change, page, lines)
        if page.hidden.intersection(lines):
            raise Refused(f"some of those lines of {path} belong to another scope; name only the ones to forget")
        if wanted.first:
            remove_lines(access, change, page, lines)
            change.describe("forget", f"Forget {count(len(lines), 'line')}", note.id)
        else:
            change.write(path, None)
            change.describe("forget", f"Forget fact {note.id[:8]}" if note.id else "Forget a note", note.id)
            uncovers = uncover(access, change, note) if note.id else []
        if note.id and not wanted.first:
            markers = [declined.marker_for_text(note.body)]
            if "derived_from" in note.values:
                markers += [declined.marker_for_id(note.id), *declined.markers_for_linking(note.body, note.date)]
        else:
            quoted = [entry for entry in note.entries if entry.start_line in lines and entry.kind != "section"]
            markers = [declined.marker_for_text(entry.text) for entry in quoted]
        for marker in markers:
            change.write(marker, b"")
        text = note.body.strip("\n") if note.id and not wanted.first else excerpt.text
        place = {"path": path, "start_line": excerpt.start_line, "end_line": excerpt.end_line}
        derived = _derived_from(access, page, lines)
        sources = [] if wanted.first else _sources(access, page)
        return Forgotten([], id=note.id, text=text, uncovers=uncovers, derived=derived, sources=sources, **place)  # type: ignore[arg-type]

    outcome, saved = access.change(plan, dry_run)
    copies = _edited_copies(access, outcome.id) if outcome.id and not wanted.first else []
    return replace(outcome, **vars(saved), copies=copies)


def remove_lines(access: Access, change: Change, page: Page, numbers: Collection[int]) -> None:
    """Refuses to change what the lines that stay mean, or who may read them."""
    path = page.note.path
    document = change.document(path)
    if not numbers:
        raise NotFound(f"{path} has no such lines")
    if min(numbers) <= document.header.stop:
        raise Refused(f"lines 1-{document.header.stop} of {path} are frontmatter; forget the whole note, or update it")
    before = page.note.line_scopes(len(document.lines))
    staying = [scope for number, scope in enumerate(before, 1) if number not in numbers]
    document.remove_lines(numbers)
    after = parse_note(path, document.dump(), access.library.tree.scope_of(path)).line_scopes(len(document.lines))
    if any(line.strip() and old != new for line, old, new in zip(document.lines, staying, after, strict=True)):
        raise Refused(f"that would change the scope of lines that stay in {path}; forget those too, or edit it")
    change.write(path, document.dump())


def _derived_from(access: Access, page: Page, lines: range) -> list[str]:
    names = [f"@{entry_hash(entry.text)}" for entry in page.note.entries if entry.start_line in lines]
    cites = Condition(
        "f.note IN (SELECT note FROM links WHERE type = 'derived_from' AND name IN (?, ?)) AND EXISTS "
        "(SELECT 1 FROM json_each(?) WHERE instr(json_extract(f.fields, '$.derived_from'), value))",
        (name_of(page.note.path), page.note.id, as_list(filter(None, [*names, page.note.id]))),
    )
    return [fact.id for fact in access.facts(lambda table: table.select(cites))]


def _sources(access: Access, page: Page) -> list[str]:
    found = []
    for reference in read_header(page.lines).items("derived_from"):
        with suppress(NotFound, UsageError, BadNote):
            wanted, source = Target.parse(reference), access.page(reference)
            entry = wanted.find_again(source.note.entries)
            if entry and entry.start_line not in source.hidden and not access.library.tree.is_extra(source.note.path):
                found.append(reference_to(source.note.path, entry))
    return found


def _edited_copies(access: Access, fact_id: str) -> list[str]:
    mark = f"<!-- vault:fact {fact_id[:ID_PREFIX_CHARS]} "
    with suppress(NotFound, BadNote):
        page = access.page(MEMORY_FILE)
        mere = {number + 1 for number in copies_in(page.lines)}
        marked = (entry for entry in page.note.entries if mark in entry.text)
        return [reference_to(page.note.path, e) for e in marked if e.start_line not in page.hidden | mere]
    return []


def uncover(access: Access, change: Change, note: Note) -> list[str]:
    """Mends the chain that a fact leaves: what it superseded passes to its successor, or else holds again."""
    everything, ended_by = Validity.parse(everything=True), Validity.parse().successor()
    is_earlier = Condition(f"{ended_by.sql} = ?", (*ended_by.values, note.id))
    naming_it = f"SELECT s.note FROM facts g CROSS JOIN supersessions s WHERE g.id = ? AND {points_at('g')}"
    is_later = Condition(f"f.note IN ({naming_it})", (note.id,))
    earlier, later = access.facts(lambda table: (table.select(is_earlier), table.select(is_later)), everything)
    is_outside = access.library.tree.is_extra
    for fact in [fact for fact in earlier if not is_outside(fact.path)]:
        if is_true(change.document(fact.path).header.text("duplicate")):  # Or the same words would hold again.
            change.write(access.take(change, access.page(fact.path)), None)
            change.write(declined.marker_for_text(fact.text), b"")
            earlier.remove(fact)
    for fact in (fact for fact in later if not is_outside(fact.path)):
        kept = [name for name in fact.supersedes if not (note.id or "").startswith(name.casefold())]
        access.set_fields(change, fact, {"supersedes": [*kept, *note.supersedes] or None})
    for fact in (fact for fact in earlier if not is_outside(fact.path)):
        if change.document(fact.path).header.text("superseded_by") == note.id:
            access.set_fields(change, fact, {"superseded_by": later[0].id if later else None})
    if later:
        return []
    return [fact.id for fact in earlier[:1] if fact.key] + [fact.id for fact in earlier if not fact.key]
