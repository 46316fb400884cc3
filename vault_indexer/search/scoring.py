"""Scores every candidate on every signal. A score is the sum of its named parts.

The constants were tuned on the sets in docs/benchmarks.md.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from vault_indexer.index.keywords import MAX_PRESENCE, Clause, Documents, Keywords
from vault_indexer.notes.periods import Period
from vault_indexer.search.candidates import Meaning, Pool
from vault_indexer.search.query import Query, is_identifier
from vault_indexer.settings import SearchSettings

Scores = NDArray[np.float64]

# What an entry gets of the score of the one so many places before it. An answer tends to follow its topic.
_NEIGHBOUR_SHARES = {1: 0.55, 2: 0.35, -1: 0.5, -2: 0.4}
_HEADING_SHARE = 0.7
_WHOLE_QUERY = 0.9
_COVERAGE_POWER, _LEAST_COVERAGE = 0.5, 0.05
_REPEATED_MENTION_LOSS = 0.4
_BEST_COVERAGE_POWER = 0.5
_VOCABULARY_POWER = 2
_UNREADABLE_POWER = 3
_BLANDNESS_WEIGHT, _MAX_BLANDNESS = 0.7, 0.3
_MIN_COSINE_SPREAD = 0.15
_LENGTH_POWER, _SHORT, _USUAL, _LONG = 0.2, 20, 150, 600
_IN_PERIOD_LIFT, _FULL_MATCH_POWER = 0.5, 2
_AFTER_PERIOD, _BEFORE_PERIOD, _PERIOD_FADE_DAYS = 0.7, 0.3, 7
_RECENCY_DAYS = 90


@dataclass
class Scorer:
    keywords: Keywords
    query: Query
    meaning: Meaning | None
    by_keyword: bool
    pool: Pool
    settings: SearchSettings
    today: date

    def parts(self) -> tuple[dict[str, Scores], NDArray[np.bool_]]:
        """Each signal's part, and which candidates may be results. A perfect match on its own scores about 1."""
        settings, entries = self.settings, self.pool.entries
        parts, coverage = self._keyword_parts() if self.by_keyword else ({}, np.zeros(len(entries)))
        if self.meaning:
            parts["vector"] = settings.vector_weight * self._vector(self.meaning, parts.get("keyword"))
        own = parts.get("keyword", 0) + parts.get("vector", np.zeros(len(entries)))
        is_section = np.array([entry.kind == "section" for entry in entries])
        # In vector mode the caller wants the nearest entries, whatever stands around them.
        borrowed = self._from_neighbours(own * ~is_section) * settings.neighbour_weight * self.by_keyword * ~is_section
        parts["neighbours"] = borrowed
        eligible = own > 0 if self.query.is_lookup else own + borrowed > 0
        if self.meaning and not self.by_keyword:
            eligible = np.array([entry.text_key in self.meaning.vectors.rows for entry in entries])

        # Both BM25 and cosines favour a few words that say little.
        lengths = np.clip([entry.size for entry in entries], _SHORT, _LONG) / _USUAL
        parts["length"] = _total(parts) * (lengths**_LENGTH_POWER - 1)
        days = np.array([date.fromisoformat(entry.date).toordinal() if entry.date else np.nan for entry in entries])
        if self.query.period and settings.date_weight:
            nearness = _nearness(days, self.query.period)
            # Lifted in proportion to its match. One that has all the query's words leads, whatever other days hold.
            total = _total(parts)
            lift = total.max() * coverage**_FULL_MATCH_POWER * (nearness == 1)
            parts["date"] = settings.date_weight * nearness * (total + np.maximum(lift, _IN_PERIOD_LIFT))
            eligible |= (nearness == 1) & (not self.query.has_topic)
        ages = np.maximum(self.today.toordinal() - days, 0)
        parts["recency"] = settings.recency_weight * np.nan_to_num(1 / (1 + ages / _RECENCY_DAYS), nan=0.5)
        if settings.half_life_days:
            parts["decay"] = _total(parts) * (np.nan_to_num(0.5 ** (ages / settings.half_life_days), nan=1) - 1)
        scale = self.by_keyword * (settings.keyword_weight + settings.file_weight)
        scale += settings.vector_weight if self.meaning else 0
        eligible &= ~is_section | (coverage > _WHOLE_QUERY)
        return {name: part / (scale or 1) for name, part in parts.items()}, eligible

    def _keyword_parts(self) -> tuple[dict[str, Scores], Scores]:
        """Also how much of the query each entry covers, from 0 to 1."""
        keywords, clauses = self.keywords, self.query.clauses
        ids = [entry.id for entry in self.pool.entries]
        notes = [entry.note for entry in self.pool.entries]
        own = _relative(keywords.entries.search(clauses, self.settings.context_weight, len(ids), among=ids), ids)
        whole = _relative(keywords.notes.search(clauses, 0, len(ids), among=set(notes)), notes)

        terms, shares, has = terms_present(keywords.entries, self.query, ids)
        coverage = shares @ has
        own *= np.maximum(coverage / (coverage.max() or 1), _LEAST_COVERAGE) ** _COVERAGE_POWER
        # The entry that brings a word up in a note tells more than the tenth that goes on about it.
        mentions = np.cumsum(has, axis=1)
        mentions -= (mentions - has)[:, np.searchsorted(notes, notes)]
        novelty = shares @ (has / np.maximum(mentions, 1)) / np.maximum(coverage, 1e-9)
        own *= 1 - _REPEATED_MENTION_LOSS * (1 - novelty)

        # The best keyword match may still be a poor one. When it covers little of the query, or the query's words
        # are nowhere in the notes, the user is paraphrasing and meaning should decide. Nobody paraphrases an id.
        trust = 1.0
        if self.meaning and not any(is_identifier(term) and row.any() for term, row in zip(terms, has, strict=True)):
            trust = coverage.max() ** _BEST_COVERAGE_POWER * shares.sum() ** _VOCABULARY_POWER
            trust = 1 - (1 - trust) * self.meaning.query.readable**_UNREADABLE_POWER
        settings = self.settings
        return {
            "keyword": settings.keyword_weight * trust * own,
            "file": settings.file_weight * trust * whole,
        }, coverage

    def _vector(self, meaning: Meaning, keyword: Scores | None) -> Scores:
        """1 for the closest entry and 0 for a typical one, since each model has its own range of cosines."""
        entries, vectors = self.pool.entries, meaning.vectors
        keys = [
            key for key in {*(e.text_key for e in entries), *self.pool.heading_keys.values()} if key in vectors.rows
        ]
        if not keys:
            return np.zeros(len(entries))
        found = vectors.lookup(keys)
        # Text that is close to everything ("Sounds good, thanks!") is close to this query for no reason.
        blandness = np.minimum(found @ vectors.centre(), _MAX_BLANDNESS)
        cosines = found @ meaning.query.vector - _BLANDNESS_WEIGHT * (blandness - blandness.mean())
        floor = self.pool.typical_cosine
        closeness = np.maximum(cosines - floor, 0) / max(cosines.max() - floor, _MIN_COSINE_SPREAD)
        by_key = dict(zip(keys, closeness.tolist(), strict=True))

        own = np.array([by_key.get(entry.text_key, np.nan) for entry in entries])
        # An entry that is not embedded yet must not lose to older ones for that: its words stand in.
        own = np.where(np.isnan(own), 0 if keyword is None else np.minimum(keyword, 1), own)
        above = np.array([by_key.get(self.pool.heading_keys.get(entry.section or 0, 0), 0) for entry in entries])
        scores: Scores = own + _HEADING_SHARE * np.maximum(above - own, 0)
        return scores * (meaning.query.readable**_UNREADABLE_POWER if self.by_keyword else 1)

    def _from_neighbours(self, own: Scores) -> Scores:
        ids = np.array([entry.id for entry in self.pool.entries])
        sections = np.array([entry.section or -(entry.kind == "property") for entry in self.pool.entries])
        borrowed = np.zeros(len(ids))
        for step, share in _NEIGHBOUR_SHARES.items():
            other = np.minimum(np.searchsorted(ids, ids - step), len(ids) - 1)
            is_neighbour = (ids[other] == ids - step) & (sections[other] == sections)
            # The best neighbour, not their sum: a long list about the topic would otherwise lift all its items.
            borrowed = np.maximum(borrowed, share * own[other] * is_neighbour)
        return borrowed


def terms_present(index: Documents, query: Query, ids: list[int]) -> tuple[list[Clause], Scores, NDArray[np.int64]]:
    """The query's terms that some note has, each one's share of the query by rarity, and who has it."""
    counts = {clause: index.frequency(clause) for clause in query.topic_terms}
    worth = {clause: clause.weight * index.rarity(count or 1) for clause, count in counts.items()}
    terms = sorted(filter(counts.get, counts), key=lambda clause: -worth[clause])[:MAX_PRESENCE]
    total = sum(worth[clause] for clause, count in counts.items() if not count or clause in terms)
    bits = index.presence(terms, ids)
    has = np.array([bits.get(entry_id, 0) for entry_id in ids]) >> np.arange(len(terms))[:, None] & 1
    return terms, np.array([worth[clause] / total for clause in terms]), has


def _total(parts: dict[str, Scores]) -> Scores:
    total: Scores = np.sum(list(parts.values()), axis=0)
    return total


def _relative(scores: dict[int, float], ids: list[int]) -> Scores:
    best = max(scores.values(), default=0) or 1
    return np.array([scores.get(each, 0.0) / best for each in ids])


def _nearness(days: Scores, period: Period) -> Scores:
    """1 inside the period, fading outside it, and 0 for undated entries."""
    before, after = period.first.toordinal() - days, days - period.last.toordinal()
    fade = np.exp(-np.maximum(np.maximum(before, after), 0) / _PERIOD_FADE_DAYS)
    nearness: Scores = fade * np.where(after > 0, _AFTER_PERIOD, np.where(before > 0, _BEFORE_PERIOD, 1))
    return np.nan_to_num(nearness)
