"""Draws the entries worth scoring: the best by each signal, those from a named period, and their neighbours."""

import heapq
from collections import defaultdict
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from vault_indexer.index.catalog import IN_LIST, Condition, Outline, as_list
from vault_indexer.index.index import Snapshot
from vault_indexer.index.vectors import VectorIndex
from vault_indexer.models.embedder import QueryVector
from vault_indexer.search.filters import dated_within
from vault_indexer.search.query import Query
from vault_indexer.settings import SearchSettings

NEIGHBOUR_REACH = 2
_LEADING_SHARE = 0.35
_ENTRIES_UNDER_A_HEADING = 8
_ENTRIES_OF_ONE_TEXT = 20
# A week's events are often written down in the days after it.
_DAYS_AFTER_A_PERIOD = 7


class Meaning(NamedTuple):
    query: QueryVector
    vectors: VectorIndex


class Pool(NamedTuple):
    """`entries` are in id order. `heading_keys` has the text key of the heading above each, by that heading's id."""

    entries: list[Outline]
    heading_keys: dict[int, int]
    typical_cosine: float


def with_phrases(snapshot: Snapshot, query: Query, condition: Condition) -> Condition:
    """Quoted phrases are required, unless nothing has them and the query has other words to go on."""
    if not query.phrases:
        return condition
    ids = snapshot.keywords.entries.containing(query.phrases)
    if not query.only_phrases and not snapshot.catalog.passing(condition, ids):
        return condition
    # The plus keeps SQLite from walking the whole list once for each note.
    return condition & Condition(f"+e.id {IN_LIST}", (as_list(ids),))


def draw_pool(
    snapshot: Snapshot,
    query: Query,
    meaning: Meaning | None,
    by_keyword: bool,
    condition: Condition,
    settings: SearchSettings,
    size: int,
) -> Pool:
    draws = [_Draw(snapshot, condition, size)]
    if query.period:
        last = min(query.period.last, date.max - timedelta(_DAYS_AFTER_A_PERIOD)) + timedelta(_DAYS_AFTER_A_PERIOD)
        draws.append(_Draw(snapshot, condition & dated_within(query.period.first, query.period.last), size))
        draws.append(_Draw(snapshot, condition & dated_within(query.period.last + timedelta(1), last), size // 4))
    rankings = [draw.by_keyword(query, settings.context_weight) for draw in draws if by_keyword]
    rankings += [draw.by_meaning(meaning) for draw in draws if meaning]
    if not query.has_topic:
        rankings.append(sorted(draws[1].allowed)[-size:])

    # A share of a weak match's score would get no neighbour anywhere.
    leaders = {entry_id for ranking in rankings for entry_id in ranking[: int(size * _LEADING_SHARE)]}
    ids = {entry_id + step for entry_id in leaders for step in range(-NEIGHBOUR_REACH, NEIGHBOUR_REACH + 1)}
    catalog = snapshot.catalog
    entries = catalog.outlines(condition, ids := ids.union(*rankings))
    headings = [entry.id for entry in entries if entry.kind == "section" and entry.id in leaders]
    below = {heading + n for heading in headings for n in range(1, _ENTRIES_UNDER_A_HEADING + 1)}
    entries = sorted(entries + catalog.outlines(condition, below - ids))
    sections = {entry.section for entry in entries if entry.section is not None} if meaning else set()
    heading_keys = {heading.id: heading.text_key for heading in catalog.outlines(Condition(), sections)}
    return Pool(entries, heading_keys, draws[0].typical_cosine)


class _Draw:
    """The best `size` entries that meet a condition.

    Most conditions let most entries through, so it first checks the overall best. Only if too few of those pass
    does it list every entry that does, and search among them.
    """

    def __init__(self, snapshot: Snapshot, condition: Condition, size: int) -> None:
        self._snapshot = snapshot
        self._condition = condition
        self._size = size
        self.typical_cosine = 0.0

    @cached_property
    def allowed(self) -> dict[int, int]:
        return dict(self._snapshot.catalog.matching(self._condition))

    def by_keyword(self, query: Query, context_weight: float) -> list[int]:
        entries = self._snapshot.keywords.entries
        best = entries.search(query.clauses, context_weight, 2 * self._size)
        passed = self._snapshot.catalog.passing(self._condition, best)
        if len(passed) >= self._size or len(best) < 2 * self._size:
            return [entry_id for entry_id in best if entry_id in passed][: self._size]
        return list(entries.search(query.clauses, context_weight, self._size, among=self.allowed))

    def by_meaning(self, meaning: Meaning) -> list[int]:
        best = meaning.vectors.nearest(meaning.query.vector, 3 * self._size)
        passed = self._snapshot.catalog.with_text(self._condition, best)
        if len({key for _, key in passed}) < self._size and len(best) == 3 * self._size:
            best = meaning.vectors.nearest(meaning.query.vector, 3 * self._size, among=set(self.allowed.values()))
            passed = [(entry_id, key) for entry_id, key in self.allowed.items() if key in best]
        by_text = defaultdict(list)
        for entry_id, key in passed:
            by_text[key].append(entry_id)
        keys = [key for key in best if key in by_text]
        if len(keys) > self._size:
            self.typical_cosine = best[keys[-1]]
        elif len(keys) > 3:
            self.typical_cosine = best[keys[len(keys) // 2]]
        return [each for key in keys[: self._size] for each in heapq.nlargest(_ENTRIES_OF_ONE_TEXT, by_text[key])]
