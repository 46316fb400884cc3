"""Draws the entries worth scoring: the best by each signal, those from a named period, and their neighbours."""

import heapq
from typing import NamedTuple

from vault_indexer.search.meaning import Meaning
from vault_indexer.search.query import Query
from vault_indexer.settings import SearchSettings
from vault_indexer.view.entries import Entries, Outline

NEIGHBOUR_REACH = 2
FEW_TEXTS = 300
_LEADING_SHARE = 0.35
_ENTRIES_UNDER_A_HEADING = 8
_ENTRIES_OF_ONE_TEXT = 20


class Pool(NamedTuple):
    """The candidates for one search.

    `entries` are in id order. `heading_keys` has the text key of each entry's heading, by the heading's id.
    """

    entries: list[Outline]
    heading_keys: dict[int, int]
    typical_cosine: float


def with_phrases(among: Entries, query: Query) -> Entries:
    """Quoted phrases are required, unless nothing has them and the query has other words to go on."""
    if not query.phrases:
        return among
    ids = among.keywords.entries.containing(query.phrases)
    return among.narrowed(ids=ids) if query.only_phrases or among.passing(ids) else among


def draw_pool(
    among: Entries, query: Query, meaning: Meaning | None, by_keyword: bool, settings: SearchSettings, size: int
) -> Pool:
    draws = [(among, size)]
    if period := query.period:
        draws.append((among.within(period.first, period.last), size))
    rankings: list[list[int]] = []
    typical_cosine = 0.0
    if by_keyword:
        rankings += [source.best_by_keyword(query.clauses, settings.context_weight, count) for source, count in draws]
    if meaning:
        nearest = [_by_meaning(source, meaning, count) for source, count in draws]
        rankings += [ranking for ranking, _ in nearest]
        _, typical_cosine = nearest[0]
    # Only the leaders bring their neighbours, since a share of a weak match's score would lift no neighbour far.
    leaders = {entry_id for ranking in rankings for entry_id in ranking[: int(size * _LEADING_SHARE)]}
    neighbours = {entry_id + step for entry_id in leaders for step in range(-NEIGHBOUR_REACH, NEIGHBOUR_REACH + 1)}
    ids = neighbours.union(*rankings)
    entries = among.outlines(ids)
    headings = [entry.id for entry in entries if entry.kind == "section" and entry.id in leaders]
    below = {heading + n for heading in headings for n in range(1, _ENTRIES_UNDER_A_HEADING + 1)}
    entries = sorted(entries + among.outlines(below - ids))
    return Pool(entries, among.heading_keys(entries) if meaning else {}, typical_cosine)


def _by_meaning(among: Entries, meaning: Meaning, size: int) -> tuple[list[int], float]:
    """The entries of the `size` nearest texts, and the cosine of a typical text."""
    texts = among.best_by_meaning(meaning.vectors, meaning.vector, size)
    ids = [each for _, entries in texts[:size] for each in heapq.nlargest(_ENTRIES_OF_ONE_TEXT, entries)]
    if len(texts) > size or meaning.vectors.size > FEW_TEXTS:
        return ids, texts[-1][0] if texts else 0
    # A handful of texts may all be about the query, so none of them is typical.
    middle = texts[len(texts) // 2][0] if texts else 0
    return ids, meaning.floor + (middle - meaning.floor) * len(texts) / size
