"""A model behind an OpenAI-compatible `/embeddings` route."""

from collections.abc import Callable, Sequence

import numpy as np

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.embedder import QueryVector, Vectors, unit_length
from vault_indexer.models.http import Rejected, Route
from vault_indexer.models.spec import ModelSpec
from vault_indexer.notes.secrets import mask_secrets
from vault_indexer.settings import ModelSettings

_QUERY_SECONDS = 10
_BATCH_SECONDS = 120
_DEFAULT_MAX_TOKENS = 512
# The endpoint's tokenizer is out of reach, so windows are cut by bytes, and halved if it still refuses one.
_BYTES_PER_TOKEN = 3
_SHORTEST_WINDOW = 32
_TOO_LONG = ("too large", "too long", "context", "exceed_")


class EndpointEmbedder:
    def __init__(self, spec: ModelSpec, settings: ModelSettings) -> None:
        self._spec = spec
        self._route = Route(settings.endpoint, "/embeddings", settings.api_key_env, "model")

    def embed_documents(self, texts: Sequence[str], give_way: Callable[[], bool] | None = None) -> Vectors:
        return self._embed(texts, self._spec.document_prefix, _BATCH_SECONDS)

    def embed_query(self, text: str) -> QueryVector:
        return QueryVector(self._embed([mask_secrets(text)], self._spec.query_prefix, _QUERY_SECONDS)[0])

    def close(self) -> None:
        self._route.close()

    def _embed(self, texts: Sequence[str], prefix: str, seconds: float) -> Vectors:
        window = (self._spec.max_tokens or _DEFAULT_MAX_TOKENS) * _BYTES_PER_TOKEN
        while True:
            parts = [(owner, part) for owner, text in enumerate(texts) for part in _windows(text or ".", window)]
            try:
                vectors = self._post([prefix + part for _, part in parts], seconds)
                break
            except Rejected as error:
                window = min(window, max(len(part.encode()) for _, part in parts)) // 2
                if window < _SHORTEST_WINDOW or not any(sign in error.said.lower() for sign in _TOO_LONG):
                    raise
        sums = np.zeros((len(texts), vectors.shape[1]), np.float32)
        for (owner, part), vector in zip(parts, vectors, strict=True):
            sums[owner] += len(part) * vector
        return unit_length(sums)

    def _post(self, inputs: list[str], seconds: float) -> Vectors:
        reply = self._route.post({"model": self._spec.location, "input": inputs}, seconds)
        try:
            rows = sorted(reply.json()["data"], key=lambda row: row["index"])
            vectors = np.array([row["embedding"] for row in rows], np.float32)
        except (KeyError, TypeError, ValueError):
            vectors = np.zeros(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(inputs) or not vectors.size:
            raise ModelUnavailable(
                f"{self._route.host} did not answer with one vector for each text; check model.endpoint"
            )
        return unit_length(vectors)


def _windows(text: str, size: int) -> list[str]:
    count = -(-len(text.encode()) // size)
    return [text[n * len(text) // count : (n + 1) * len(text) // count] for n in range(count)]
