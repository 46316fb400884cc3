"""An embedding model that llama.cpp runs in this process.

Each thread embeds whole batches in a context of its own. llama.cpp's own threads share one batch and wait for each
other at every step, so one of them losing its core to another program stalls them all.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.embedder import QueryVector, Vectors, unit_length
from vault_indexer.models.engine import Engine
from vault_indexer.models.lifetime import open_models
from vault_indexer.models.llama import FLASH_ATTENTION, Context, Weights, default_threads
from vault_indexer.models.spec import ModelSpec

# Attention costs the square of a batch's length, so short batches are faster than full ones.
_BATCH_TOKENS = 128
_BATCH_TEXTS = 32
_DEFAULT_MAX_TOKENS = 512
# The values of llama_pooling_type. With -1, the GGUF's own applies.
_POOLING = {"mean": 1, "cls": 2, "last": 3}
# llama.cpp sets aside a score for every word of the vocabulary at every token, which limits the further contexts.
_SPARE_BYTES = 512 * 2**20

# A window's tokens, after the number of the text that it is from.
_Window = tuple[int, list[int]]


class LocalEmbedder:
    def __init__(self, engine: Engine, path: Path, spec: ModelSpec, threads: int = 0) -> None:
        self._spec, self._calls = spec, engine.calls
        self._lock = threading.Lock()
        self._is_closed = False
        with ExitStack() as stack:
            self._weights = weights = Weights(engine, path, "set model.name to a GGUF embedding model")
            stack.callback(weights.close)
            self._max_tokens = min(spec.max_tokens or _DEFAULT_MAX_TOKENS, weights.trained_tokens)
            self._context = self._new_context(stack)
            if self._calls.llama_pooling_type(self._context.handle) not in _POOLING.values():
                raise ModelUnavailable(
                    f"{path} gives no vector for a whole text; use an embedding model, or set model.pooling"
                )
            self._resources = stack.pop_all()
        open_models.add(self)
        self._threads = threads or (1 if weights.is_on_gpu else default_threads())
        self._width = weights.width
        self._unknown = int(weights.metadata("tokenizer.ggml.unknown_token_id") or -1)
        # The special tokens around any text, which each window of a long text needs too.
        bare, framed = weights.tokenize("a"), weights.tokenize("a", framed=True)
        opening = framed.index(bare[0])
        self._opening, self._closing = framed[:opening], framed[opening + len(bare) :]

    def embed_documents(
        self, texts: Sequence[str], give_way: Callable[[], bool] | None = None, patience: float = 0
    ) -> Vectors:
        with self._in_use():
            return self._embed([self._weights.tokenize(text) for text in texts], self._spec.document_prefix, give_way)

    def embed_query(self, text: str) -> QueryVector:
        with self._in_use():
            tokens = self._weights.tokenize(text)
            vector = self._embed([tokens], self._spec.query_prefix, None)[0]
        return QueryVector(vector, 1 - tokens.count(self._unknown) / len(tokens) if tokens else 0)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._resources.close()
            open_models.discard(self)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """A thread that missed its deadline may come after `close`, when the memory is freed."""
        with self._lock:
            if self._is_closed:
                raise ModelUnavailable("the model was closed; try again")
            yield

    def _new_context(self, owner: ExitStack) -> Context:
        capacity = max(self._max_tokens, _BATCH_TOKENS)
        context = Context(
            self._weights,
            capacity,
            threads=1,
            n_ctx=capacity,
            n_seq_max=_BATCH_TEXTS,
            embeddings=True,
            kv_unified=True,
            pooling_type=_POOLING.get(self._spec.pooling, -1),
            flash_attn_type=FLASH_ATTENTION,
        )
        owner.callback(context.close)
        return context

    def _embed(self, texts: list[list[int]], prefix: str, give_way: Callable[[], bool] | None) -> Vectors:
        """A text past the model's limit is the mean of its windows, so none of it is cut off."""
        sums = np.zeros((len(texts), self._width), np.float32)
        batches = list(_batches(self._windows(texts, prefix)))
        with self._decoding(batches, give_way) as results:
            for batch, vectors in zip(batches, results, strict=True):
                if vectors is None:
                    return unit_length(sums[: batch[0][0]])
                for (owner, tokens), vector in zip(batch, unit_length(vectors), strict=True):
                    sums[owner] += len(tokens) * vector
        return unit_length(sums)

    @contextmanager
    def _decoding(
        self, batches: list[list[_Window]], give_way: Callable[[], bool] | None
    ) -> Iterator[Iterator[Vectors | None]]:
        """Each batch's vectors in order, or None for a batch that gave way."""
        longest = max((len(tokens) for batch in batches for _, tokens in batch), default=0)
        context_bytes = 4 * self._calls.llama_vocab_n_tokens(self._weights.vocabulary) * max(longest, _BATCH_TOKENS)
        threads = min(self._threads, len(batches), 1 + _SPARE_BYTES // context_bytes)
        if threads < 2:
            yield (self._decode(self._context, batch, give_way) for batch in batches)
            return
        idle: SimpleQueue[Context] = SimpleQueue()

        def decode(batch: list[_Window]) -> Vectors | None:
            context = idle.get()
            try:
                return self._decode(context, batch, give_way)
            finally:
                idle.put(context)

        # The further contexts are freed again, so that an idle sidecar holds only one.
        with ExitStack() as stack:
            for context in (self._context, *(self._new_context(stack) for _ in range(threads - 1))):
                idle.put(context)
            pool = ThreadPoolExecutor(threads, "embed")
            stack.callback(pool.shutdown, cancel_futures=True)
            yield pool.map(decode, batches)

    def _decode(self, context: Context, batch: list[_Window], give_way: Callable[[], bool] | None) -> Vectors | None:
        context.forget_from(0)
        if not context.decode([tokens for _, tokens in batch], give_way):
            return None
        return np.array([context.pooled(n, self._width) for n in range(len(batch))], np.float32)

    def _windows(self, texts: list[list[int]], prefix: str) -> Iterator[_Window]:
        # A prefix's last space belongs to the word after it, in the tokenizers that keep spaces.
        opening = self._opening + self._weights.tokenize(prefix.rstrip(" "))
        room = self._max_tokens - len(opening) - len(self._closing)
        if room < 1:
            raise ModelUnavailable("the model's prefix leaves no room for text; raise model.max_tokens")
        for owner, tokens in enumerate(texts):
            count = max(1, math.ceil(len(tokens) / room))
            for n in range(count):
                part = tokens[n * len(tokens) // count : (n + 1) * len(tokens) // count]
                yield owner, (opening + part + self._closing) or self._weights.tokenize(".")


def _batches(windows: Iterator[_Window]) -> Iterator[list[_Window]]:
    batch: list[_Window] = []
    size = 0
    for window in windows:
        if batch and (size + len(window[1]) > _BATCH_TOKENS or len(batch) == _BATCH_TEXTS):
            yield batch
            batch, size = [], 0
        batch.append(window)
        size += len(window[1])
    if batch:
        yield batch
