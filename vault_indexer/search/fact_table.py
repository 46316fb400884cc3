"""Facts read from the catalog, with their state worked out, for one audience."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vault_indexer.index.catalog import IN_LIST, Catalog, Condition, as_list
from vault_indexer.index.schema import POSITION_BITS
from vault_indexer.notes import fact
from vault_indexer.notes.header import Header
from vault_indexer.search.audience import Audience
from vault_indexer.search.filters import as_names
from vault_indexer.search.validity import Validity

FACTS = "facts f CROSS JOIN notes n ON n.id = f.note"
# A documentation page with an `id` can be fetched by it, but is not listed as a fact.
LISTED = Condition("n.category NOT NULL OR f.entity NOT NULL")
NEWEST_FIRST = "f.starts DESC, f.created DESC, f.id DESC"
_WRITTEN_TIER = "lower(coalesce(json_extract(f.fields, '$.tier'), json_extract(f.fields, '$.auto_tier')))"
TIER = f"iif({_WRITTEN_TIER} IN {fact.TIERS}, {_WRITTEN_TIER}, 'warm')"
IMPORTANCE = "coalesce(cast(json_extract(f.fields, '$.importance') AS REAL), 0.5)"
_COLUMNS = {
    "category": "n.category",
    "entity": "f.entity",
    "key": "f.key",
    "scope": "f.scope",
    "origin": "lower(json_extract(f.fields, '$.origin'))",
    "tier": TIER,
}


@dataclass(frozen=True)
class Fact:
    """`state` is current, future, superseded, expired or archived. Dates are as the file has them."""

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


class FactTable(NamedTuple):
    catalog: Catalog
    audience: Audience
    validity: Validity

    def select(self, condition: Condition, order: str = NEWEST_FIRST, limit: int = -1) -> list[Fact]:
        """`condition` is over `f` (facts) and `n` (notes)."""
        where = condition & self.audience.condition("f.scope") & self.validity.facts()
        state, successor, seen = self.validity.state(), self.validity.successor(), self.audience.condition("e.scope")
        hidden = (
            "(SELECT json_group_array(json_array(e.start_line, e.end_line)) FROM entries e "
            f"WHERE e.id >= n.id << {POSITION_BITS} AND e.id < (n.id + 1) << {POSITION_BITS} AND NOT ({seen.sql}))"
        )
        rows = self.catalog.db.execute(
            f"SELECT {state.sql}, {successor.sql}, {hidden}, f.id, n.path, n.category, n.tags, f.scope, f.multi, "
            f"f.renewed, f.expires, f.body_line, f.body, f.fields FROM {FACTS} WHERE {where.sql} "
            f"ORDER BY {order} LIMIT ?",
            (*state.values, *successor.values, *seen.values, *where.values, limit),
        )
        return [self._fact(*row) for row in rows]

    def with_headers(self, condition: Condition) -> list[tuple[Fact, Header]]:
        """Each with all of its frontmatter."""
        query = f"SELECT n.path, f.fields FROM {FACTS} WHERE {condition.sql}"
        fields = dict(self.catalog.db.execute(query, condition.values))
        return [(each, Header(json.loads(fields[each.path]))) for each in self.select(condition)]

    def at_path(self, path: str) -> Fact | None:
        """In whatever state."""
        table = self._replace(validity=self.validity._replace(everything=True))
        return next(iter(table.select(Condition("n.path = ?", (path,)))), None)

    def _fact(
        self,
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
        fields: str,
    ) -> Fact:
        header, spans = Header(json.loads(fields)), json.loads(hidden)
        lines = enumerate(body.split("\n"), body_line)
        text = "\n".join(line for number, line in lines if not any(first <= number <= last for first, last in spans))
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
                self.validity.moment.seconds, 1.0 if written is None else written, renewed, expires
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
        )


def listed(**wanted: str | Sequence[str] | None) -> Condition:
    """The facts with one of the values given for each of category, entity, key, scope, origin and tier."""
    condition = LISTED
    for name, values in wanted.items():
        if names := as_names(values):
            condition &= Condition(f"{_COLUMNS[name]} {IN_LIST}", (as_list(map(fact.folded, names)),))
    return condition


def in_slot(entity: str, key: str | None = None, scope: str | None = None) -> Condition:
    condition = Condition("f.entity = ?", (fact.folded(entity),))
    condition &= Condition("f.key = ?", (fact.folded(key),)) if key else Condition()
    return condition & (Condition("f.scope = ?", (scope,)) if scope else Condition())


def _number(written: str | None) -> float | None:
    try:
        number = float((written or "").replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number <= 100 else None
