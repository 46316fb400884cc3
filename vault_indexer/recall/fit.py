"""How likely it is that an entry is what a prompt is after.

A search score only orders entries: the best scores about 1 even where nothing fits. This weighs absolute evidence
instead, with weights that were fitted as docs/benchmarks.md describes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from vault_indexer.models.embedder import Embedder, Vectors
from vault_indexer.recall import prompts
from vault_indexer.search.candidates import Meaning
from vault_indexer.search.query import Query, is_identifier
from vault_indexer.search.ranking import Ranked
from vault_indexer.search.scoring import terms_present
from vault_indexer.view.entries import Entries

# Each model has its own cosine for texts that have nothing to do with each other. These find it.
_UNRELATED = (
    "Basalt forms when lava cools.",
    "The choir rehearses upstairs.",
    "Oil the hinge twice.",
    "Herons wade in shallow water.",
    "A sonnet has fourteen lines.",
    "The parcel weighed too much.",
)
_unrelated_vectors: WeakKeyDictionary[Embedder, Vectors] = WeakKeyDictionary()
_MOST_WORDS = 4
_HEADING_SHARE = 0.7
_LEAST_READABLE = 0.7
# In a larger vault, words meet by chance more often. These are the sizes, in entries, that the fit covered.
_SMALL, _LARGE = 100, 1000


class Evidence(NamedTuple):
    """`closeness` is 0 for unrelated text and 1 for the same. Shares of the prompt's words are weighted by rarity."""

    closeness: float
    words_in_entry: float
    words_in_vault: float
    matched_words: float
    identifier: float
    own_affairs: float
    rank_score: float
    vault_size: float
    constant: float = 1.0


# The weight of an identifier is set and not fitted: too few labelled prompts name one.
_WITH_MEANING = Evidence(8.5, 0.9, 2.1, 1.3, 1.5, 0.8, 2.1, -2.1, -7.6)
_BY_KEYWORD = Evidence(0, 1.6, 4.1, 1.8, 1.5, 0.7, 1.1, -2.3, -6.5)


class Sense(NamedTuple):
    """A question's meaning, and its cosine with unrelated text."""

    meaning: Meaning
    floor: float


def floor_for(embedder: Embedder, vector: Vectors) -> float:
    if embedder not in _unrelated_vectors:
        _unrelated_vectors[embedder] = embedder.embed_documents(_UNRELATED)
    return float(np.median(_unrelated_vectors[embedder] @ vector))


def fit_of(evidence: Evidence) -> float:
    if math.isnan(evidence.closeness):
        return _logistic(float(np.dot(_BY_KEYWORD[1:], evidence[1:])))
    return _logistic(float(np.dot(_WITH_MEANING, evidence)))


def weigh(among: Entries, query: Query, sense: Sense | None, ranked: Sequence[Ranked]) -> list[Evidence]:
    """`closeness` is NaN where the model has nothing to say."""
    if not ranked:
        return []
    index, ids = among.keywords.entries, [each.quote.id for each in ranked]
    terms, shares, has = terms_present(index, query, ids)
    identifiers = np.array([is_identifier(term) for term in terms], int) @ has
    closeness = _closeness(among, sense, ids)
    own_affairs = prompts.is_about_own_affairs(query.text)
    return [
        Evidence(
            closeness=closeness.get(each.quote.id, math.nan),
            words_in_entry=float(shares @ has[:, n]),
            words_in_vault=float(shares.sum()),
            matched_words=min(int(has[:, n].sum()), _MOST_WORDS),
            identifier=bool(identifiers[n]),
            own_affairs=own_affairs,
            rank_score=each.score / (ranked[0].score or 1),
            vault_size=math.log10(min(max(len(index), _SMALL), _LARGE) / _SMALL),
        )
        for n, each in enumerate(ranked)
    ]


def _closeness(among: Entries, sense: Sense | None, ids: list[int]) -> dict[int, float]:
    if not sense or sense.meaning.query.readable < _LEAST_READABLE:
        return {}
    query, vectors = sense.meaning

    def of(text_keys: dict[int, int]) -> dict[int, float]:
        known = {entry_id: key for entry_id, key in text_keys.items() if key in vectors.rows}
        cosines = vectors.lookup(list(known.values())) @ query.vector if known else np.zeros(0)
        return dict(zip(known, ((cosines - sense.floor) / max(1 - sense.floor, 0.01)).tolist(), strict=True))

    entries = among.outlines(ids)
    own, above = of({entry.id: entry.text_key for entry in entries}), of(among.heading_keys(entries))
    return {
        entry.id: value + _HEADING_SHARE * max(above.get(entry.section or 0, value) - value, 0)
        for entry in entries
        if (value := own.get(entry.id)) is not None
    }


def _logistic(value: float) -> float:
    return 1 / (1 + math.exp(min(-value, 50)))
