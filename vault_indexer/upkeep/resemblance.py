"""How much a log line resembles, in meaning, the lines that are worth keeping. It finds what no rule has words for."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from vault_indexer import places
from vault_indexer.errors import Busy, ModelUnavailable
from vault_indexer.models.embedder import Embedder, Vectors
from vault_indexer.notes.inline import meaning_of
from vault_indexer.upkeep.survey import Survey

# Chosen by leaving one example out at a time.
DURABLE_FROM, PASSING_BELOW = 0.55, 0.35
_RIDGE = 1.0
_BLOCK = 5000


def resemblances(survey: Survey, entries: Sequence[str]) -> dict[str, float]:
    """From about 0 to about 1, for each entry's text. Without a model there are none."""
    scores: dict[str, float] = {}
    texts = iter(dict.fromkeys(entries))
    while vectors := survey.vectors(list(islice(texts, _BLOCK))):
        try:
            weights = _weights(survey.access.library.embedding.ready()[0])
        except (ModelUnavailable, Busy) as error:
            survey.notes.append(f"Judged by rules only: {error}")
            return {}
        scores |= {text: round(float(vector @ weights[:-1] + weights[-1]), 2) for text, vector in vectors.items()}
    return scores


@lru_cache(maxsize=4)
def _weights(embedder: Embedder) -> Vectors:
    """Ridge regression on model-labelled lines. It is fitted here, so that it suits whichever model is in use."""
    lines = Path(places.bundled("templates"), "log_lines.tsv").read_text(encoding="utf-8").splitlines()
    labels, texts = zip(*(line.split("\t") for line in lines if not line.startswith("#")), strict=True)
    examples = np.pad(embedder.embed_documents(list(map(meaning_of, texts))), ((0, 0), (0, 1)), constant_values=1)
    is_durable = np.array(labels) != "none"
    weights: Vectors = examples.T @ np.linalg.solve(examples @ examples.T + _RIDGE * np.eye(len(texts)), is_durable)
    return weights
