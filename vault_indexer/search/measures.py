"""Asks the indexes all that scoring needs to know about each candidate."""

from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vault_indexer.index.keywords import MAX_PRESENCE, Clause, Documents
from vault_indexer.models.embedder import Vectors
from vault_indexer.search.candidates import Pool
from vault_indexer.search.meaning import Meaning
from vault_indexer.search.query import Query
from vault_indexer.view.entries import Entries, Outline

Scores = NDArray[np.float64]


class Words(NamedTuple):
    """BM25 of each entry and of its note. `has` tells for each term which entries have it.

    `shares` has each term's share of the query, by rarity. The shares add up to less than 1 if a term is in no note.
    """

    entry: Scores
    note: Scores
    shares: Scores
    has: NDArray[np.int64]


class Cosines(NamedTuple):
    """The vectors of each entry (`own`), of its `heading` and of the query (`asked`). A missing vector is zero.

    `centre` is the mean of the vault's vectors, and `typical` the query's cosine with an ordinary text of the vault.
    `floor` and `readable` are as in `Meaning`.
    """

    own: Vectors
    heading: Vectors
    asked: Vectors
    centre: Vectors
    typical: float
    floor: float
    readable: float


class Measures(NamedTuple):
    """What was measured of each candidate, before any weight is applied.

    `entries` are in id order. `words` is None in vector mode, and `cosines` in keyword mode.
    """

    query: Query
    today: date
    entries: list[Outline]
    words: Words | None
    cosines: Cosines | None


def measure(
    among: Entries,
    query: Query,
    meaning: Meaning | None,
    by_keyword: bool,
    pool: Pool,
    context_weight: float,
    today: date,
) -> Measures:
    words = _words(among, query, pool.entries, context_weight) if by_keyword else None
    return Measures(query, today, pool.entries, words, _cosines(meaning, pool) if meaning else None)


def _words(among: Entries, query: Query, entries: list[Outline], context_weight: float) -> Words:
    keywords, ids, notes = among.keywords, [entry.id for entry in entries], [entry.note for entry in entries]
    by_entry = keywords.entries.search(query.clauses, context_weight, len(ids), among=ids)
    by_note = keywords.notes.search(query.clauses, 0, len(ids), among=set(notes))
    terms, shares = _rarest_terms(keywords.entries, query)
    presence = keywords.entries.presence(terms, ids)
    bits = np.array([presence.get(entry_id, 0) for entry_id in ids])
    return Words(
        entry=np.array([by_entry.get(entry_id, 0.0) for entry_id in ids]),
        note=np.array([by_note.get(note, 0.0) for note in notes]),
        shares=shares,
        has=(bits >> np.arange(len(terms))[:, None]) & 1,
    )


def _rarest_terms(index: Documents, query: Query) -> tuple[list[Clause], Scores]:
    """The query's rarest terms that some entry has, and each one's share of the query."""
    counts = {clause: index.frequency(clause) for clause in query.terms.values()}
    worth = {clause: clause.weight * index.rarity(count or 1) for clause, count in counts.items()}
    terms = sorted((clause for clause in counts if counts[clause]), key=lambda clause: -worth[clause])[:MAX_PRESENCE]
    total = sum(worth[clause] for clause, count in counts.items() if not count or clause in terms)
    return terms, np.array([worth[clause] / total for clause in terms])


def _cosines(meaning: Meaning, pool: Pool) -> Cosines | None:
    own = [entry.text_key for entry in pool.entries]
    above = [pool.heading_keys.get(entry.section or 0, 0) for entry in pool.entries]
    keys = meaning.vectors.present_among({*own, *above})
    if set(keys).isdisjoint(own):
        return None
    rows = {key: row for row, key in enumerate(keys)}
    # The last row stays zero, and stands for every text that has no vector.
    vectors = np.vstack([meaning.vectors.lookup(keys), np.zeros_like(meaning.vector)])
    return Cosines(
        own=vectors[[rows.get(key, -1) for key in own]],
        heading=vectors[[rows.get(key, -1) for key in above]],
        asked=meaning.vector,
        centre=meaning.vectors.centre(),
        typical=pool.typical_cosine,
        floor=meaning.floor,
        readable=meaning.readable,
    )
