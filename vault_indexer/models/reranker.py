"""A cross-encoder that llama.cpp runs in this process. It reads a question and a passage together, in English only."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from vault_indexer.models import fetch
from vault_indexer.models.lifetime import open_models
from vault_indexer.models.llama import FLASH_ATTENTION, Context, Weights, default_threads
from vault_indexer.models.spec import RERANKER
from vault_indexer.models.trial import engine_for
from vault_indexer.progress import Progress
from vault_indexer.settings import ModelSettings

_MAX_TOKENS, _MAX_QUESTION_TOKENS = 160, 48
_RANK_POOLING = 4


class Reranker:
    """The cross-encoder is loaded on first use, and fetched if need be."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._weights: Weights | None = None
        self._contexts: list[Context] = []

    def scores(self, question: str, passages: Sequence[str], progress: Progress) -> list[float]:
        """The log odds that each passage answers the question. Raises ModelUnavailable."""
        with self._lock:
            weights = self._weights = self._weights or self._load(progress)
            *asked, separator = weights.tokenize(question, framed=True)
            asked = [*asked[:_MAX_QUESTION_TOKENS], separator]
            # The second half of the vocabulary has each token as the second segment sees it.
            shift, room = weights.calls.llama_vocab_n_tokens(weights.vocabulary) // 2, _MAX_TOKENS - len(asked) - 1
            pairs = [
                asked + [shift + each for each in (*weights.tokenize(text)[:room], separator)] for text in passages
            ]
            count = len(self._contexts)
            with ThreadPoolExecutor(count, "rerank") as pool:
                shares = list(pool.map(_scores, self._contexts, (pairs[n::count] for n in range(count))))
            return [shares[n % count][n // count] for n in range(len(pairs))]

    def close(self) -> None:
        with self._lock:
            self._resources.close()
            self._weights, self._contexts = None, []
            open_models.discard(self)

    def _load(self, progress: Progress) -> Weights:
        path = fetch.fetch(RERANKER, progress, patient=False)
        with ExitStack() as stack:
            weights = Weights(engine_for(self._settings, path, False), path, "delete it, and it is fetched again")
            stack.callback(weights.close)
            settings = {"embeddings": True, "pooling_type": _RANK_POOLING, "flash_attn_type": FLASH_ATTENTION}
            contexts = []
            for _ in range(min(self._settings.threads or default_threads(), 4)):
                contexts.append(Context(weights, _MAX_TOKENS, threads=1, n_ctx=_MAX_TOKENS, **settings))
                stack.callback(contexts[-1].close)
            self._contexts, self._resources = contexts, stack.pop_all()
        open_models.add(self)
        return weights


def _scores(context: Context, pairs: list[list[int]]) -> list[float]:
    scores = []
    for tokens in pairs:
        context.decode([tokens])
        scores.append(float(context.pooled(0, 1)[0]))
    return scores
