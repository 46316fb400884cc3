"""The entries that pass a filter, for one reader at one moment."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from vault_indexer.errors import IndexDamaged
from vault_indexer.index.catalog import ENTRY_TO_NOTE, IN_LIST, NOTE_TO_ENTRIES, as_list
from vault_indexer.index.doubles import IS_NO_DOUBLE
from vault_indexer.index.facets import Facets
from vault_indexer.index.schema import OWN_REQUEST, POSITION_BITS, checksum
from vault_indexer.index.terms import key_of
from vault_indexer.notes.fact import DERIVED_FROM, GLOBAL, SUPERSEDED_TAG
from vault_indexer.notes.inline import links_in, meaning_of
from vault_indexer.notes.layout import AREAS
from vault_indexer.notes.model import Entry
from vault_indexer.notes.projects import filing_of
from vault_indexer.notes.unseen import seen
from vault_indexer.view.filter import Filter
from vault_indexer.view.notes import Notes
from vault_indexer.view.reading import Reading
from vault_indexer.view.sql import Sql, among, any_of, tagged

if TYPE_CHECKING:
    from vault_indexer.index.keywords import Clause, Keywords
    from vault_indexer.index.vectors import VectorIndex
    from vault_indexer.models.embedder import Vectors

_WIDENING = 4
_FEW_NOTES = 500
# Each caveat, as a reader is told it.
CAVEATS = {
    "disputed": "one of two disputed versions",
    "superseded": "superseded",
    "partly_superseded": "some of these lines are superseded",
    "expired": "expired",
    "withdrawn": "the line that this came from has since been corrected or deleted",
    "outdated": "a fact from this line has since been corrected or superseded",
    "overtaken": "a fact with these words has since been superseded",
}


class Outline(NamedTuple):
    """As much of an entry as ranking needs."""

    id: int
    kind: str
    section: int | None
    date: str | None
    text_key: int
    size: int
    path: str
    note: int
    area: str
    written: str | None
    note_entries: int
    is_fact: bool
    scope: str
    speaker: str
    is_a_question: bool


class Mention(NamedTuple):
    """As much of an entry as the exact mode needs to count it and put it in order.

    Where a fact cites one of its parts, `text` may hold more than a quote of it would.
    """

    day: str
    path: str
    id: int
    start_line: int
    text: str
    kind: str
    area: str
    speaker: str
    has_cited_parts: bool


class Quote(NamedTuple):
    """An entry with all that a result shows.

    It `is_alone`, without its headings and tags, for a reader who may not see those. `fact_id` is set in a fact, and
    the entry `is_whole_fact` if that fact has no other. `caveat` is a key of CAVEATS. `text` is what a person sees of
    what is `written`, without any sub-item or labelled line that has been superseded. `View.signed` fills in the
    `author`. A line of a conversation, or of a saved chat, has a `speaker`.
    `changed` is set in a note without a date, and `branch` in a conversation. `View.signed` also fills in `drift`.
    """

    id: int
    path: str
    start_line: int
    end_line: int
    text: str
    kind: str
    date: str | None
    scope: str
    area: str
    written: str
    links: tuple[str, ...]
    caveat: str | None
    project: str = ""
    is_asked: bool = False
    headings: tuple[str, ...] = ()
    table_header: str = ""
    tags: tuple[str, ...] = ()
    category: str | None = None
    fact_id: str | None = None
    is_whole_fact: bool = False
    is_alone: bool = True
    owners: str = ""
    has_parts: bool = False
    author: str = ""
    speaker: str = ""
    changed: str | None = None
    branch: str = ""
    drift: str = ""

    @property
    def filing(self) -> str:
        return filing_of(self.scope, self.project)

    @property
    def scope_to_hand_down(self) -> str:
        """A fact that is drawn from a conversation is an ordinary fact."""
        return GLOBAL if self.area == "transcripts" else self.scope

    def holds(self, entry: Entry) -> bool:
        """True for this entry, and for a part of it that has not been superseded."""
        is_within = self.start_line <= entry.start_line and entry.end_line <= self.end_line
        return is_within and (entry.written == self.written or (self.has_parts and entry.text in self.text))

    def narrowed(self, part: Entry) -> "Quote":
        if part.written == self.written:
            return self
        place = {"start_line": part.start_line, "end_line": part.end_line, "owners": part.owners}
        return self._replace(text=part.text, written=part.written, has_parts=False, **place)  # type: ignore[arg-type]


class Entries:
    """The entries that pass one filter.

    Ids are those of one state of the index, so calls that pass them on belong inside one `View.at_once`.
    """

    def __init__(self, reading: Reading, which: Filter) -> None:
        self._reading, self.filter = reading, which

    def narrowed(self, **changes: Any) -> "Entries":
        return Entries(self._reading, replace(self.filter, **changes))

    def within(self, first: date, last: date) -> "Entries":
        which = self.filter
        return self.narrowed(since=max(which.since or first, first), until=min(which.until or last, last))

    @property
    def keywords(self) -> "Keywords":
        """For scores and word counts. It holds no text, and knows the reader but nothing of this filter."""
        return self._reading.with_snapshot(lambda snapshot: snapshot.keywords().seen_by(self._reading.audience.scopes))

    def all(self) -> list[Quote]:
        """The entries by path and line, without the headings that only stand above others."""
        where = self._condition & Sql("e.kind != 'section'")
        query = f"SELECT e.id FROM {self._tables} WHERE {where.text} ORDER BY n.path, e.id"
        return self._reading.with_snapshot(
            lambda _: self.quotes([entry_id for (entry_id,) in self._reading.rows(query, where.values)])
        )

    def paths(self) -> list[str]:
        query = f"SELECT DISTINCT n.path FROM {self._tables} WHERE {self._condition.text} ORDER BY 1"
        return [path for (path,) in self._reading.rows(query, self._condition.values)]

    @cached_property
    def text_keys(self) -> dict[int, int]:
        """The text key of every entry, by its id. Without a narrow filter, this reads the whole catalog."""
        query = f"SELECT e.id, e.text_key FROM {self._tables} WHERE {self._condition.text}"
        return dict(self._reading.rows(query, self._condition.values))

    def reading(self, texts: Iterable[str]) -> list[Quote]:
        """The entries that have one of these texts, apart from markers and marks."""
        return self.quotes([entry_id for entry_id, _ in self._with_text([key_of(meaning_of(text)) for text in texts])])

    def passing(self, ids: Iterable[int]) -> set[int]:
        return {entry_id for (entry_id,) in self._select("e.id", "e.id", ids)}

    def outlines(self, ids: Iterable[int]) -> list[Outline]:
        columns = (
            "e.id, e.kind, e.section, e.date, e.text_key, e.size, n.path, n.id, n.area, n.written, n.entries, "
            "n.is_fact, e.scope, e.speaker, e.is_a_question"
        )
        return list(map(Outline._make, self._select(columns, "e.id", ids)))

    def mentions(self, ids: Iterable[int]) -> list[Mention]:
        columns = (
            "coalesce(e.date, n.written, ''), n.path, e.id, e.start_line, e.text, e.kind, n.area, e.speaker, "
            "e.parts AND EXISTS (SELECT 1 FROM citations WHERE entry = e.id)"
        )
        return list(map(Mention._make, self._select(columns, "e.id", sorted(ids))))

    def last_indexed(self, most: int) -> list[int]:
        """The highest ids, for a filter with days. Only their index is read in full."""
        assert self.filter.days
        dated = Sql("e.id IN (SELECT id FROM entries WHERE date BETWEEN ? AND ?)", tuple(map(str, self.filter.days)))
        where, tables = dated & self._condition, ENTRY_TO_NOTE.replace("entries e", "entries e NOT INDEXED")
        query = f"SELECT e.id FROM {tables} WHERE {where.text} ORDER BY e.id DESC LIMIT {most}"
        return [entry_id for (entry_id,) in self._reading.rows(query, where.values)]

    def heading_keys(self, entries: Iterable[Outline]) -> dict[int, int]:
        """The text key of the heading above each of these, by that heading's id."""
        headings = {entry.section for entry in entries if entry.section is not None}
        where = Sql(f"e.id {IN_LIST}", (as_list(headings),)) & self._reading.visible("e.scope")
        return dict(
            self._reading.rows(f"SELECT e.id, e.text_key FROM {ENTRY_TO_NOTE} WHERE {where.text}", where.values)
        )

    def best_by_keyword(self, clauses: "Sequence[Clause]", context_weight: float, size: int) -> list[int]:
        """The ids of the `size` best matches.

        Tantivy applies the facets, and the catalog the rest of the filter. While that leaves too few, tantivy is asked
        for more, and only from the notes that can pass.
        """
        search = partial(self.keywords.entries.search, clauses, context_weight, facets=self._facets)
        best = search(limit := 2 * size)
        while len(passed := self.passing(best)) < size and len(best) == limit:
            limit *= _WIDENING
            best = search(limit, among=self.filter.ids, notes=self._note_ids)
        return [entry_id for entry_id in best if entry_id in passed][:size]

    def perhaps_starting(self, words: "Sequence[Clause]") -> list[int]:
        """As `Documents.perhaps_starting`. The ids have yet to pass the filter."""
        return self.keywords.entries.perhaps_starting(words, self._facets)

    def best_by_meaning(self, vectors: "VectorIndex", query: "Vectors", size: int) -> list[tuple[float, list[int]]]:
        """The cosine and the entries of each of the nearest texts, up to three times `size`, the nearest first."""
        masks = self._reading.library.embedding.facet_masks
        allowed = self._reading.with_snapshot(lambda now: masks.rows(self._facets, now.catalog, now.epoch, vectors))
        for limit in (3 * size, 3 * size * _WIDENING):
            passed = self._with_text(best := vectors.nearest(query, limit, allowed))
            is_enough = len({key for _, key in passed}) >= size or len(best) < limit
            # Reading all that passes is the quicker way if that is few notes, and the only way if it is all far off.
            if is_enough or len(self._note_ids) <= _FEW_NOTES:
                break
        if not is_enough:
            best = vectors.nearest(query, 3 * size, vectors.rows_of(set(self.text_keys.values())))
            passed = [(entry_id, key) for entry_id, key in self.text_keys.items() if key in best]
        by_text: dict[int, list[int]] = {}
        for entry_id, key in passed:
            by_text.setdefault(key, []).append(entry_id)
        return [(cosine, by_text[key]) for key, cosine in best.items() if key in by_text][: 3 * size]

    def quotes(self, ids: Sequence[int]) -> list[Quote]:
        """The entries in full, for ids that have passed this filter."""
        caveat, visible = self._caveat(), self._reading.visible("e.scope")
        ended = self._reading.validity.ended_parts()
        rows = self._reading.rows(
            "SELECT e.id, n.path, e.start_line, e.end_line, e.text, e.kind, e.date, e.scope, n.area, e.owners, "
            f"e.project, e.is_asked, e.checksum, e.parts, iif(e.parts, {ended.text}, '[]'), "
            f"(SELECT json_group_array(target) FROM links WHERE note = n.id AND entry = e.id), {caveat.text}, "
            "n.scope, e.context_scopes, e.headings, e.table_header, n.tags || e.tags, n.category, "
            f"iif(n.is_fact, n.fact_id, NULL), n.statements, e.source, e.veiled, e.speaker, n.changed, n.branch "
            f"FROM {ENTRY_TO_NOTE} "
            f"WHERE e.id {IN_LIST} AND {visible.text}",
            (*ended.values, *caveat.values, as_list(ids), *visible.values),
        )
        quotes = {row[0]: self._quote(row) for row in rows}
        if not quotes.keys() >= set(ids):
            raise IndexDamaged("an entry is missing from the catalog")
        return [quotes[entry_id] for entry_id in ids]

    def _quote(self, row: Sequence[Any]) -> Quote:
        entry_id, path, start, end, text, kind, day, scope, area, owners, project, asking, stored, parts, ended = row[
            :15
        ]
        links, caveat, note_scope, context_scopes, headings, header, tags, category, fact_id, statements = row[15:-5]
        source, veiled, speaker, changed, branch = row[-5:]
        if stored != checksum(path, start, end, text):
            raise IndexDamaged("an entry does not match its checksum")
        context: dict[str, Any] = {}
        audience = self._reading.audience
        if audience.is_owner or all(map(audience.sees, [note_scope, *filter(None, context_scopes.split("\n"))])):
            context = {
                "headings": tuple(headings.split("\n")) if headings else (),
                "table_header": header,
                "tags": tuple(dict.fromkeys(tags.split())),
                "category": category,
                "fact_id": fact_id,
                "is_whole_fact": bool(
                    fact_id and statements == 1 and not parts and kind not in ("property", "section")
                ),
                "is_alone": False,
                "branch": branch if area == "transcripts" else "",
                "owners": owners,  # With the hash, a reader could confirm a guess at a heading that is hidden.
            }
        targets = () if links == "[]" else tuple(json.loads(links))
        quote = Quote(
            entry_id, path, start, end, text, kind, day, scope, area, source or text, targets, caveat, project,
            is_asked=asking == OWN_REQUEST, has_parts=bool(parts), speaker=speaker, changed=changed, **context,
        )  # fmt: skip
        quote = self._without_ended(quote, veiled or text, json.loads(ended)) if parts else quote
        if quote.text == quote.written:
            return quote
        return quote._replace(links=tuple(filter(set(links_in(quote.text)).__contains__, quote.links)))

    def _without_ended(self, quote: Quote, veiled: str, spans: list[list[int]]) -> Quote:
        if not spans:
            return quote
        if self._reading.validity.everything:
            return quote._replace(caveat=quote.caveat or "partly_superseded")
        ended = {number for first, last in spans for number in range(first, last + 1)}
        lines = enumerate(veiled.split("\n"), quote.start_line)
        return quote._replace(text=seen("\n".join(line for number, line in lines if number not in ended)))

    def _caveat(self) -> Sql:
        """What a reader must know before believing the entry `e`. A log is never rewritten when a fact from it is."""
        validity, visible = self._reading.validity, self._reading.visible("n.scope")
        state, successor, line_successor = validity.state(), validity.successor(), validity.line_successor()
        part_holds = validity.part_holds("x.part")
        has_moved_on = (
            "json_extract(f.fields, '$.corrected') NOT NULL "
            f"OR ({successor.text} NOT NULL AND json_extract(f.fields, '$.duplicate') IS NULL)"
        )
        caveats = [
            Sql("iif(e.disputed, 'disputed', NULL)"),
            Sql(
                "(SELECT 'disputed' FROM ring_claims r CROSS JOIN notes n ON n.id = r.note "
                f"WHERE (r.entry = e.id OR e.id >> {POSITION_BITS} IN (r.rival, r.fact)) AND {visible.text})",
                visible.values,
            ),
            Sql(
                "(SELECT 'outdated' FROM citations x CROSS JOIN facts f ON f.note = x.note CROSS JOIN notes n "
                f"ON n.id = f.note WHERE x.entry = e.id AND x.kind = '{DERIVED_FROM}' AND ({has_moved_on}) "
                f"AND {part_holds.text} AND {visible.text})",
                successor.values + part_holds.values + visible.values,
            ),
        ]
        if validity.everything:
            has_ended = f"{line_successor.text} NOT NULL OR instr(e.tags, ' {SUPERSEDED_TAG} ')"
            ended_states = "'superseded', 'expired', 'withdrawn'"
            of_fact = f"SELECT {state.text} AS state FROM facts f WHERE f.note = n.id AND state IN ({ended_states})"
            caveats[1:1] = [
                Sql(f"iif({has_ended}, 'superseded', NULL)", line_successor.values),
                Sql(f"({of_fact})", state.values),
            ]
        values = tuple(value for each in caveats for value in each.values)
        return Sql(f"coalesce({', '.join(each.text for each in caveats)})", values)

    def _with_text(self, keys: Collection[int]) -> list[tuple[int, int]]:
        return self._select("e.id, e.text_key", "e.text_key", keys)

    def _select(self, columns: str, key: str, wanted: Iterable[int]) -> list[Any]:
        # The list drives the query. Left to itself, SQLite may prefer the index of a wide range of days.
        tables = f"json_each(?) w CROSS JOIN {ENTRY_TO_NOTE}"
        query = f"SELECT {columns} FROM {tables} WHERE {key} = w.value AND {self._condition.text}"
        return self._reading.rows(query, (as_list(wanted), *self._condition.values))

    @property
    def _tables(self) -> str:
        which = self.filter
        is_by_entry = which.days or which.ids is not None or which.is_request
        return ENTRY_TO_NOTE if which.notes is None and is_by_entry else NOTE_TO_ENTRIES

    @cached_property
    def _facets(self) -> Facets:
        which, scopes = self.filter, self._reading.audience.scopes
        if which.scopes is not None:
            scopes = frozenset(filter(self._reading.audience.sees, which.scopes))
        areas = None
        if which.sources:
            layout = self._reading.layout
            areas = frozenset(area for area in AREAS if layout.source_of(area) in which.sources)
        projects = self._reading.projects_in_focus() if which.projects is None else frozenset(which.projects)
        return Facets(scopes, areas, which.days, projects)

    @cached_property
    def _note_ids(self) -> list[int]:
        """The notes that may have an entry that passes."""
        where = self._on_notes
        return [note for (note,) in self._reading.rows(f"SELECT n.id FROM notes n WHERE {where.text}", where.values)]

    @cached_property
    def _condition(self) -> Sql:
        which = self.filter
        # Beside notes, the plus keeps SQLite from walking the whole list once for each note.
        condition = self._on_notes & among("e.id" if which.notes is None else "+e.id", which.ids)
        for text, values in self._facets._replace(scopes=None).conditions():
            condition &= Sql(text, values)
        if which.is_request:
            condition &= Sql("e.is_asked")
        condition &= among("e.kind", which.kinds) & self._by_label()
        condition &= among("e.scope", which.scopes) & self._reading.visible("e.scope")
        return condition & self._reading.validity.entries()

    @cached_property
    def _on_notes(self) -> Sql:
        """The part of the condition that needs only the note `n`."""
        which = self.filter
        condition = among("n.path", which.notes) & any_of(map(_at_path, which.paths))
        if which.paths and (unnamed := Notes(self._reading).stand_ins()):
            condition &= Sql(f"n.path NOT {IN_LIST}", (as_list(unnamed),))
        if which.without_notes:
            condition &= Sql(f"n.path NOT {IN_LIST}", (as_list(which.without_notes),))
        if which.projects is None and which.notes is None:
            condition &= self._reading.conversations_in_focus(are_asked_for=which.sources == ("transcripts",))
        if which.notes is None and not which.paths and not self._reading.validity.everything:
            condition &= Sql(IS_NO_DOUBLE)
        for tag in which.tags:
            condition &= _has_a_tag_anywhere(tag)
        return condition & among("n.category", which.categories or None)

    def _by_label(self) -> Sql:
        """A filter by tags or categories must not tell a reader what `quotes` would leave out."""
        which, scopes = self.filter, self._reading.audience.scopes
        has_context, condition = _has_context_in(scopes), Sql()
        for tag in which.tags:
            is_own = Sql("instr(lower(e.text), ?)", (f"#{tag}",))
            condition &= tagged(tag, "n.tags || e.tags") & (Sql() if scopes is None else any_of([has_context, is_own]))
        return condition & has_context if which.categories else condition


def _has_a_tag_anywhere(tag: str) -> Sql:
    """The condition that the note `n` has the tag, or that one of its entries does."""
    own = tagged(tag, "tags")
    notes = f"SELECT id >> {POSITION_BITS} FROM entries WHERE tags != '' AND ({own.text})"
    return any_of([tagged(tag, "n.tags"), Sql(f"n.id IN ({notes})", own.values)])


def _has_context_in(scopes: frozenset[str] | None) -> Sql:
    """The condition that the entry's note, headings and table's header are all in these scopes. None is every scope."""
    if scopes is None:
        return Sql()
    # Each scope that is seen is taken out of the lines, and nothing may be left.
    left = "char(10) || e.context_scopes || char(10)"
    for _ in scopes:
        left = f"replace({left}, char(10) || ? || char(10), char(10))"
    return among("n.scope", sorted(scopes)) & Sql(f"trim({left}, char(10)) = ''", tuple(sorted(scopes)))


def _at_path(pattern: str) -> Sql:
    """A note, a folder, or a pattern in which `*` matches anything and `?` one character."""
    glob = re.sub(r"^\.(/|$)", "", pattern).strip("/").replace("[", "[[]").replace("**/", "*") or "*"
    return Sql("lower(n.path) GLOB lower(?) OR lower(n.path) GLOB lower(?)", (glob, glob + "/*"))
