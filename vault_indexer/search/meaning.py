"""What a query means to the model."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from vault_indexer.index.vectors import VectorIndex
from vault_indexer.models.embedder import Embedder, Vectors, unit_length

# Each model has its own cosine for texts that have nothing to do with each other. These sentences measure it.
_UNRELATED = (
    "Basalt forms when lava cools.",
    "The choir rehearses upstairs.",
    "Oil the hinge twice.",
    "Herons wade in shallow water.",
    "A sonnet has fourteen lines.",
    "The parcel weighed too much.",
)
_unrelated_vectors: WeakKeyDictionary[Embedder, Vectors] = WeakKeyDictionary()


class Meaning(NamedTuple):
    """A query's vector, and how far it can be trusted.

    `readable` is the share of the query that the model knows, and `floor` its cosine with unrelated text.
    """

    vector: Vectors
    readable: float
    floor: float
    vectors: VectorIndex


def meaning_for(wordings: Sequence[str], embedder: Embedder, vectors: VectorIndex, needs_floor: bool) -> Meaning:
    """One vector for all the wordings. The floor costs a few more texts, once for each process."""
    asked = [embedder.embed_query(wording) for wording in wordings]
    vector = unit_length(np.sum([each.vector * (each.readable + 1e-6) for each in asked], axis=0))
    floor = _floor(embedder, vector) if needs_floor else 0
    return Meaning(vector, max(each.readable for each in asked), floor, vectors)


def _floor(embedder: Embedder, vector: Vectors) -> float:
    from statistics import median

    if embedder not in _unrelated_vectors:
        _unrelated_vectors[embedder] = embedder.embed_documents(_UNRELATED)
    return float(median((_unrelated_vectors[embedder] @ vector).tolist()))
