"""A model behind an OpenAI-compatible `/embeddings` route: Ollama, llama-server, OpenAI."""

import os
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

import numpy as np
import requests

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.embedder import QueryVector, Vectors, unit_length
from vault_indexer.models.spec import ModelSpec
from vault_indexer.notes.secrets import mask_secrets
from vault_indexer.settings import ModelSettings

_CONNECT_SECONDS = 3
_QUERY_SECONDS = 10
_BATCH_SECONDS = 120
_DEFAULT_MAX_TOKENS = 512
# The endpoint's tokenizer is out of reach, so windows are cut by bytes, and halved if it still refuses one.
_BYTES_PER_TOKEN = 3
_SHORTEST_WINDOW = 32


class _TooLong(ModelUnavailable):
    pass


class EndpointEmbedder:
    def __init__(self, spec: ModelSpec, settings: ModelSettings) -> None:
        self._spec = spec
        self._url = settings.endpoint.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._host = urlsplit(self._url).netloc.rpartition("@")[2]
        self._key = os.environ.get(settings.api_key_env, "").strip() if settings.api_key_env else ""
        if settings.api_key_env and not self._key:
            raise ModelUnavailable(f"${settings.api_key_env} is not set; export it, or clear model.api_key_env")
        self._session = requests.Session()
        # A proxy named in the environment must not see what is meant for this machine.
        self._session.trust_env = urlsplit(self._url).hostname not in ("localhost", "127.0.0.1", "::1")

    def embed_documents(self, texts: Sequence[str], give_way: Callable[[], bool] | None = None) -> Vectors:
        return self._embed(texts, self._spec.document_prefix, _BATCH_SECONDS)

    def embed_query(self, text: str) -> QueryVector:
        return QueryVector(self._embed([mask_secrets(text)], self._spec.query_prefix, _QUERY_SECONDS)[0])

    def close(self) -> None:
        self._session.close()

    def _embed(self, texts: Sequence[str], prefix: str, seconds: float) -> Vectors:
        window = (self._spec.max_tokens or _DEFAULT_MAX_TOKENS) * _BYTES_PER_TOKEN
        while True:
            parts = [(owner, part) for owner, text in enumerate(texts) for part in _windows(text or ".", window)]
            try:
                vectors = self._post([prefix + part for _, part in parts], seconds)
                break
            except _TooLong:
                window = min(window, max(len(part.encode()) for _, part in parts)) // 2
                if window < _SHORTEST_WINDOW:
                    raise
        sums = np.zeros((len(texts), vectors.shape[1]), np.float32)
        for (owner, part), vector in zip(parts, vectors, strict=True):
            sums[owner] += len(part) * vector
        return unit_length(sums)

    def _post(self, inputs: list[str], seconds: float) -> Vectors:
        try:
            reply = self._session.post(
                self._url,
                json={"model": self._spec.location, "input": inputs},
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=(_CONNECT_SECONDS, seconds),
                allow_redirects=False,  # Notes go to the configured host and no other.
            )
        except requests.RequestException as error:
            raise ModelUnavailable(
                f"no answer from {self._host} ({type(error).__name__}); start it, or check model.endpoint"
            ) from None
        if reply.status_code != 200:
            said = " ".join((reply.text.replace(self._key, "[key]") if self._key else reply.text).split())[:200]
            too_long = any(sign in said.lower() for sign in ("too large", "too long", "context", "exceed_"))
            raise (_TooLong if too_long else ModelUnavailable)(
                f"{self._host} answered {reply.status_code}: {said}; check model.endpoint, model.name and the key"
            )
        try:
            rows = sorted(reply.json()["data"], key=lambda row: row["index"])
            vectors = np.array([row["embedding"] for row in rows], np.float32)
        except (KeyError, TypeError, ValueError):
            vectors = np.zeros(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(inputs) or not vectors.size:
            raise ModelUnavailable(f"{self._host} did not answer with one vector for each text; check model.endpoint")
        return unit_length(vectors)


def _windows(text: str, size: int) -> list[str]:
    count = -(-len(text.encode()) // size)
    return [text[n * len(text) // count : (n + 1) * len(text) // count] for n in range(count)]
