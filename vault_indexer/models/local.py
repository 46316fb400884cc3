"""A GGUF model run by llama.cpp in this process.

It uses the low-level calls, because `Llama.embed` cuts long input silently and `Llama()` points the whole
process's stdout and stderr at the null device while it loads.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import llama_cpp as llama
import numpy as np

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.embedder import QueryVector, Vectors, unit_length
from vault_indexer.models.spec import ModelSpec

# Attention costs the square of a batch's length, so short batches are faster than full ones.
_BATCH_TOKENS = 256
_BATCH_TEXTS = 32
_DEFAULT_MAX_TOKENS = 512
_POOLING = {
    "": llama.LLAMA_POOLING_TYPE_UNSPECIFIED,
    "mean": llama.LLAMA_POOLING_TYPE_MEAN,
    "cls": llama.LLAMA_POOLING_TYPE_CLS,
    "last": llama.LLAMA_POOLING_TYPE_LAST,
}
_ABORTED = 2
# A C function that does nothing. A logger in Python would make each line of the log wait for Python's lock.
_SILENCE = ctypes.cast(ctypes.CDLL(None).getpid, llama.llama_log_callback)


def _load(path: Path) -> llama.llama_model_p:
    errors = []

    def keep_errors(level: int, text: bytes, _: object) -> None:
        if b"error" in text or b"failed" in text:
            errors.append(text.decode(errors="replace").strip())

    # If it fails, once more to hear why.
    for logger in (_SILENCE, llama.llama_log_callback(keep_errors)):
        llama.llama_log_set(logger, ctypes.c_void_p(0))
        llama.llama_backend_init()
        model: llama.llama_model_p | None
        model = llama.llama_model_load_from_file(os.fsencode(path), llama.llama_model_default_params())
        llama.llama_log_set(_SILENCE, ctypes.c_void_p(0))
        if model:
            return model
    cause = errors[0] if errors else "unknown cause"
    raise ModelUnavailable(f"llama.cpp cannot load {path} ({cause}); set model.name to a GGUF embedding model")


class LocalEmbedder:
    def __init__(self, path: Path, spec: ModelSpec, threads: int = 0) -> None:
        self._spec = spec
        self._lock = threading.Lock()
        self._is_closed = False
        self._model = model = _load(path)
        vocabulary = llama.llama_model_get_vocab(model)
        assert vocabulary
        self._vocabulary = vocabulary
        self._width = llama.llama_model_n_embd_out(model)
        self._max_tokens = min(spec.max_tokens or _DEFAULT_MAX_TOKENS, llama.llama_model_n_ctx_train(model))
        capacity = max(self._max_tokens, _BATCH_TOKENS)
        self._context = self._new_context(path, capacity, threads or _default_threads())
        self._batch = llama.llama_batch_init(capacity, 0, 1)
        self._unknown = self._unknown_token()
        # The special tokens around any text, which each window of a long text needs too.
        bare, framed = self._tokenize("a"), self._tokenize("a", special=True)
        opening = framed.index(bare[0])
        self._opening, self._closing = framed[:opening], framed[opening + len(bare) :]

    def _new_context(self, path: Path, capacity: int, threads: int) -> llama.llama_context_p:
        params = llama.llama_context_default_params()
        # An encoder aborts the process unless these three are equal.
        params.n_ctx = params.n_batch = params.n_ubatch = capacity
        params.n_seq_max = _BATCH_TEXTS
        params.n_threads = params.n_threads_batch = threads
        params.embeddings = params.kv_unified = True
        params.pooling_type = _POOLING[self._spec.pooling]
        params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        context: llama.llama_context_p | None = llama.llama_init_from_model(self._model, params)
        if context and llama.llama_pooling_type(context) in list(_POOLING.values())[1:]:
            return context
        if context:
            llama.llama_free(context)
        llama.llama_model_free(self._model)
        raise ModelUnavailable(f"{path} gives no vector for a whole text; use an embedding model, or set model.pooling")

    def embed_documents(self, texts: Sequence[str], give_way: Callable[[], bool] | None = None) -> Vectors:
        with self._in_use():
            return self._embed([self._tokenize(text) for text in texts], self._spec.document_prefix, give_way)

    def embed_query(self, text: str) -> QueryVector:
        with self._in_use():
            tokens = self._tokenize(text)
            vector = self._embed([tokens], self._spec.query_prefix, None)[0]
        return QueryVector(vector, 1 - tokens.count(self._unknown) / len(tokens) if tokens else 0)

    def close(self) -> None:
        with self._in_use():
            self._is_closed = True
            llama.llama_batch_free(self._batch)
            llama.llama_free(self._context)
            llama.llama_model_free(self._model)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """A thread that missed its deadline may come after `close`, when the memory is freed."""
        with self._lock:
            if self._is_closed:
                raise ModelUnavailable("the model was closed; try again")
            yield

    def _tokenize(self, text: str, special: bool = False) -> list[int]:
        data = text.encode(errors="replace")
        size = len(data) + 8
        while True:
            buffer = (llama.llama_token * size)()
            count = llama.llama_tokenize(self._vocabulary, data, len(data), buffer, size, special, False)
            if count >= 0:
                return list(buffer[:count])
            size = -count

    def _unknown_token(self) -> int:
        value = ctypes.create_string_buffer(16)
        found = llama.llama_model_meta_val_str(self._model, b"tokenizer.ggml.unknown_token_id", value, 16)
        return int(value.value) if found > 0 else -1

    def _embed(self, texts: list[list[int]], prefix: str, give_way: Callable[[], bool] | None) -> Vectors:
        """A text past the model's limit is the mean of its windows, so none of it is cut off."""
        sums = np.zeros((len(texts), self._width), np.float32)
        abort = llama.ggml_abort_callback(lambda _: give_way()) if give_way else llama.ggml_abort_callback()
        llama.llama_set_abort_callback(self._context, abort, ctypes.c_void_p(0))
        for batch in _batches(self._windows(texts, prefix)):
            vectors = self._decode([tokens for _, tokens in batch])
            if vectors is None:
                return unit_length(sums[: batch[0][0]])
            for (owner, tokens), vector in zip(batch, unit_length(vectors), strict=True):
                sums[owner] += len(tokens) * vector
        return unit_length(sums)

    def _windows(self, texts: list[list[int]], prefix: str) -> Iterator[tuple[int, list[int]]]:
        # A prefix's last space belongs to the word after it, in the tokenizers that keep spaces.
        opening = self._opening + self._tokenize(prefix.rstrip(" "))
        room = self._max_tokens - len(opening) - len(self._closing)
        if room < 1:
            raise ModelUnavailable("the model's prefix leaves no room for text; raise model.max_tokens")
        for owner, tokens in enumerate(texts):
            count = max(1, -(-len(tokens) // room))
            for n in range(count):
                part = tokens[n * len(tokens) // count : (n + 1) * len(tokens) // count]
                yield owner, opening + part + self._closing or self._tokenize(".")

    def _decode(self, sequences: list[list[int]]) -> Vectors | None:
        batch, slot = self._batch, 0
        ids, positions, counts, owners, wanted = batch.token, batch.pos, batch.n_seq_id, batch.seq_id, batch.logits
        for sequence, tokens in enumerate(sequences):
            for position, token in enumerate(tokens):
                ids[slot], positions[slot], counts[slot], wanted[slot] = token, position, 1, True
                owners[slot][0] = sequence
                slot += 1
        batch.n_tokens = slot
        if memory := llama.llama_get_memory(self._context):
            llama.llama_memory_clear(memory, False)
        status = llama.llama_decode(self._context, batch)
        if status == _ABORTED:
            return None
        if status:
            raise ModelUnavailable(f"llama.cpp failed to embed (status {status}); try another model.name")
        rows = (llama.llama_get_embeddings_seq(self._context, n) for n in range(len(sequences)))
        return np.array([np.ctypeslib.as_array(row, (self._width,)) for row in rows], np.float32)


def _batches(windows: Iterator[tuple[int, list[int]]]) -> Iterator[list[tuple[int, list[int]]]]:
    batch: list[tuple[int, list[int]]] = []
    size = 0
    for window in windows:
        if batch and (size + len(window[1]) > _BATCH_TOKENS or len(batch) == _BATCH_TEXTS):
            yield batch
            batch, size = [], 0
        batch.append(window)
        size += len(window[1])
    if batch:
        yield batch


def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Half of a large machine stays free for its user, and hyperthreads add nothing here.
    return min(cores, max(2, min(cores // 2, 8)))
