"""Facts with their state worked out, for one reader at one moment."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace

from vault_indexer.index.endings import names, points_at
from vault_indexer.index.index import Snapshot
from vault_indexer.index.schema import POSITION_BITS
from vault_indexer.notes import fact
from vault_indexer.notes.header import Header
from vault_indexer.notes.projects import filing_of, project_in_field
from vault_indexer.notes.references import is_reference
from vault_indexer.notes.scopes import scopes_in
from vault_indexer.view.filter import Names, as_names
from vault_indexer.view.reading import Reading
from vault_indexer.view.sql import Sql, among, any_of, tagged
from vault_indexer.view.validity import NAME_IS_UNDISPUTED

_FACTS = "facts f CROSS JOIN notes n ON n.id = f.note"
_NEWEST_FIRST = "f.starts DESC, f.created DESC, f.id DESC"
_WRITTEN_TIER = "lower(coalesce(json_extract(f.fields, '$.tier'), json_extract(f.fields, '$.auto_tier')))"
_TIER = f"iif({_WRITTEN_TIER} IN {fact.TIERS}, {_WRITTEN_TIER}, 'warm')"
_IMPORTANCE = "coalesce(cast(json_extract(f.fields, '$.importance') AS REAL), 0.5)"
_ORDERS = {
    "newest": _NEWEST_FIRST,
    "key": f"f.key, {_NEWEST_FIRST}",
    "importance": f"{_IMPORTANCE} DESC, {_NEWEST_FIRST}",
}


@dataclass(frozen=True, kw_only=True)
class FactFilter:
    """A fact must have every tag, and one value of each other list that is given. Names are folded.

    Without `is_fact`, it also lets through the other notes that have an id, such as hand-written records. A note
    `is_filed` if it has a category or an entity, and `is_sound` if it has neither a dispute nor a warning.
    """

    is_fact: bool | None = None
    is_filed: bool = False
    is_sound: bool = False
    multi: bool | None = None
    ids: Collection[str] | None = None
    short_ids: Collection[str] | None = None
    paths: Collection[str] | None = None
    categories: Collection[str] | None = None
    entities: Collection[str] | None = None
    keys: Collection[str] | None = None
    scopes: Collection[str] | None = None
    projects: Collection[str] | None = None
    origins: Collection[str] | None = None
    tiers: Collection[str] | None = None
    wordings: Collection[str] | None = None
    tags: Collection[str] = ()
    other_statuses_than: Collection[str] = ()
    other_origins_than: Collection[str] = ()

    def narrowed(self, **wanted: Names) -> "FactFilter":
        """This filter with these lists, as a user gave them. An empty list allows everything."""
        given = {name: [fact.folded(each) for each in as_names(values)] for name, values in wanted.items() if values}
        return replace(self, **given)  # type: ignore[arg-type]


# A documentation page with an `id` can be fetched by it, but is not listed.
LISTED = FactFilter(is_fact=True, is_filed=True)


def in_slot(entity: str, key: str | None = None, scope: str | None = None) -> FactFilter:
    return FactFilter(entities=[fact.folded(entity)], scopes=[scope] if scope else None).narrowed(keys=key)


@dataclass(frozen=True)
class Fact:
    """A fact with all its fields.

    `state` is current, future, superseded, withdrawn, expired or archived. Dates are as the file has them.
    In a list for a reader, `author` is set if somebody else than this device's user wrote the fact.
    `line_scopes` are the scopes that comments in its text name.
    """

    id: str
    path: str
    text: str
    state: str
    entity: str | None
    key: str | None
    value: str | None
    multi: bool
    category: str | None
    tags: list[str]
    scope: str
    importance: float | None
    confidence: float
    decay: str
    tier: str
    origin: str | None
    created: str | None
    confirmed: str | None
    valid_from: str | None
    valid_until: str | None
    expires: str | None
    supersedes: list[str]
    superseded_by: str | None
    line_scopes: list[str]
    project: str | None = None
    author: str | None = None

    @property
    def filing(self) -> str:
        return filing_of(self.scope, self.project)


class FactTable:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def select(self, which: FactFilter, order: str = "newest", limit: int = -1) -> list[Fact]:
        """`order` is newest, key or importance."""
        return [each for each, _ in self._select(self._in_focus(which), order, limit)]

    def with_headers(self, which: FactFilter, as_written: bool = False) -> list[tuple[Fact, Header]]:
        """Each fact with all of its frontmatter. Only `as_written` has its text what a person does not see."""
        return self._select(self._in_focus(which), as_written=as_written)

    def at_path(self, path: str) -> Fact | None:
        """The fact in that file, in whatever state."""
        return next(iter(self._with_ended.select(FactFilter(paths=[path]))), None)

    def replacements(self, most: int) -> list[tuple[str, str]]:
        """The text of each fact that was lately superseded by name, with that of its successor."""
        where = among("n.project", self._reading.projects_in_focus()) & self._reading.visible("n.scope")
        tables = "supersessions s CROSS JOIN facts g ON g.note = s.note CROSS JOIN facts f CROSS JOIN notes n"
        condition = f"{points_at('f')} AND {NAME_IS_UNDISPUTED} AND n.id = f.note AND {where.text}"
        query = f"SELECT f.body, g.body FROM {tables} WHERE {condition} ORDER BY g.created DESC LIMIT ?"
        return self._reading.rows(query, (*where.values, most))

    def superseded_by(self, fact_id: str) -> list[Fact]:
        """The facts that this fact has ended, in whichever way."""
        successor = self._reading.validity.successor()
        return [
            each for each, _ in self._with_ended._select(Sql(f"{successor.text} = ?", (*successor.values, fact_id)))
        ]

    def naming(self, fact_id: str) -> list[Fact]:
        """The facts that list this fact under `supersedes`, in whatever state."""
        notes = f"SELECT s.note FROM facts g CROSS JOIN supersessions s WHERE g.id = ? AND {points_at('g')}"
        return [each for each, _ in self._with_ended._select(Sql(f"f.note IN ({notes})", (fact_id,)))]

    def named_by(self, path: str) -> list[Fact]:
        """The facts that the fact at `path` lists under `supersedes`, in whatever state."""
        is_named = (
            f"EXISTS (SELECT 1 FROM notes m JOIN facts g ON g.note = m.id WHERE m.path = ? AND {names('g', 'f')})"
        )
        return [each for each, _ in self._with_ended._select(Sql(is_named, (path,)))]

    def last_written(self, which: FactFilter) -> float:
        """When the latest of these facts was created, in whatever state, in epoch seconds."""
        where = _condition(which) & self._reading.visible("f.scope")
        return self._reading.rows(f"SELECT max(f.created) FROM {_FACTS} WHERE {where.text}", where.values)[0][0] or 0

    def entities(self) -> dict[str, int]:
        """How many facts each entity has, in whatever state, the most first."""
        visible = self._reading.visible("f.scope") & self._in_focus(FactFilter())
        query = f"SELECT min(json_extract(fields, '$.entity')), count(*) FROM {_FACTS} WHERE entity NOT NULL"
        return dict(
            self._reading.rows(f"{query} AND {visible.text} GROUP BY entity ORDER BY 2 DESC, entity", visible.values)
        )

    def sharing_words(self, stems: Collection[str], which: FactFilter, limit: int) -> list[Fact]:
        """The best matches by keyword, and all that are newer than the keyword index, which is left as it is."""
        from vault_indexer.index.keywords import Clause

        def candidates(snapshot: Snapshot) -> list[int]:
            keywords = snapshot.keywords(may_trail=True)
            best = keywords.notes.facts_with([Clause(((stem,),)) for stem in stems], limit)
            return best + snapshot.catalog.notes_since(keywords.generation)

        notes = among("f.note", self._reading.with_snapshot(candidates))
        return [each for each, _ in self._select(notes & self._in_focus(which))]

    def _in_focus(self, which: FactFilter) -> Sql:
        """A fact that is asked for by name is given, whichever project it is in."""
        is_named = any(each is not None for each in (which.ids, which.short_ids, which.paths, which.projects))
        return _condition(which) & (Sql() if is_named else among("n.project", self._reading.projects_in_focus()))

    @property
    def _with_ended(self) -> "FactTable":
        return FactTable(replace(self._reading, validity=self._reading.validity._replace(everything=True)))

    def _select(
        self, which: Sql, order: str = "newest", limit: int = -1, as_written: bool = False
    ) -> list[tuple[Fact, Header]]:
        reading, validity = self._reading, self._reading.validity
        where = which & reading.visible("f.scope") & validity.facts()
        state, successor, seen = validity.state(), validity.successor(), reading.visible("e.scope")
        shown = seen
        if not validity.everything:
            ended_by = validity.line_successor()
            shown &= Sql(f"{ended_by.text} IS NULL", ended_by.values)
        left_out = (
            "(SELECT json_group_array(json_array(e.start_line, e.end_line)) FROM entries e "
            f"WHERE e.id >= n.id << {POSITION_BITS} AND e.id < (n.id + 1) << {POSITION_BITS} AND NOT ({shown.text}))"
        )
        written = "coalesce(f.written_body, f.body)"
        rows = reading.rows(
            f"SELECT f.fields, {state.text}, {successor.text}, {left_out}, f.id, n.path, n.category, n.tags, f.scope, "
            f"f.multi, f.renewed, f.expires, f.body_line, {written if as_written else 'f.body'}, {written} "
            f"FROM {_FACTS} WHERE {where.text} ORDER BY {_ORDERS[order]} LIMIT ?",
            (*state.values, *successor.values, *shown.values, *where.values, limit),
        )
        headers = (self._header(row[0], scope=row[8]) for row in rows)
        return [(self._fact(header, *row[1:]), header) for header, row in zip(headers, rows, strict=True)]

    def _header(self, fields: str, scope: str) -> Header:
        """A citation may name a hidden note, so a reader who cannot change the fact learns its sources from lineage."""
        header = Header(json.loads(fields))
        if self._reading.audience.owns(scope):
            return header
        ids = [item for item in header.items(fact.SUPERSEDES) if not is_reference(item)]
        values = {key: value for key, value in header.values.items() if key not in fact.LINEAGE_KEYS}
        return Header(values | ({fact.SUPERSEDES: ids} if ids else {}))

    def _fact(
        self,
        header: Header,
        state: str,
        successor: str | None,
        hidden: str,
        fact_id: str,
        path: str,
        category: str | None,
        tags: str,
        scope: str,
        multi: int,
        renewed: float | None,
        expires: float | None,
        body_line: int,
        body: str,
        written_body: str,
    ) -> Fact:
        spans = json.loads(hidden)
        text, written_text = (_without_lines(each, body_line, spans) for each in (body, written_body))
        decay = (header.text("decay") or "").lower()
        tier = (header.text("tier") or header.text("auto_tier") or "").lower()
        written = _number(header.text("confidence"))
        return Fact(
            id=fact_id,
            path=path,
            text=text.strip("\n"),
            state=state,
            entity=header.text("entity"),
            key=header.text("key"),
            value=header.text("value"),
            multi=bool(multi),
            category=category,
            tags=tags.split(),
            scope=scope,
            importance=_number(header.text("importance")),
            confidence=fact.confidence_at(
                self._reading.validity.moment.seconds, 1.0 if written is None else written, renewed, expires
            ),
            decay=decay if decay in fact.LIFETIMES else "permanent",
            tier=tier if tier in fact.TIERS else "warm",
            origin=header.text("origin"),
            created=header.text("created"),
            confirmed=header.text("confirmed"),
            valid_from=header.text("valid_from"),
            valid_until=header.text("valid_until"),
            expires=None if expires is None else fact.local_time(expires),
            supersedes=header.items("supersedes"),
            superseded_by=successor,
            project=project_in_field(header.text("project")) or None,
            line_scopes=sorted(scopes_in(written_text)),
        )


def _without_lines(body: str, first_line: int, spans: list[list[int]]) -> str:
    lines = enumerate(body.split("\n"), first_line)
    return "\n".join(line for number, line in lines if not any(first <= number <= last for first, last in spans))


def _condition(which: FactFilter) -> Sql:
    condition = among("f.id", which.ids) & among("n.path", which.paths) & among("n.category", which.categories)
    condition &= among("f.entity", which.entities) & among("f.key", which.keys) & among("f.scope", which.scopes)
    condition &= among("n.project", which.projects)
    condition &= among("f.wording", which.wordings) & among(_TIER, which.tiers)
    condition &= among("lower(json_extract(f.fields, '$.origin'))", which.origins)
    if which.short_ids is not None:
        # A task's mark has its id without hyphens.
        spellings = (f"substr({each}, 1, {fact.ID_PREFIX_CHARS})" for each in ("f.id", "replace(f.id, '-', '')"))
        condition &= any_of(among(spelling, which.short_ids) for spelling in spellings)
    for column, wanted in (("n.is_fact", which.is_fact), ("f.multi", which.multi)):
        if wanted is not None:
            condition &= Sql(f"{column} = ?", (wanted,))
    if which.is_filed:
        condition &= Sql("n.category NOT NULL OR f.entity NOT NULL")
    if which.is_sound:
        condition &= Sql("NOT n.disputed AND n.warnings IS NULL AND n.id NOT IN (SELECT note FROM ring_claims)")
    for key, unwanted in (("status", which.other_statuses_than), ("origin", which.other_origins_than)):
        if unwanted:
            listed = among(f"coalesce(json_extract(f.fields, '$.{key}'), '')", unwanted)
            condition &= Sql(f"NOT {listed.text}", listed.values)
    for tag in which.tags:
        condition &= tagged(tag.lstrip("#"), "n.tags")
    return condition


def _number(written: str | None) -> float | None:
    try:
        number = float((written or "").replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number <= 100 else None
