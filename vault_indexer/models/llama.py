"""A GGUF in llama.cpp's memory, and the contexts that run it. Embedding and chat both build on these.

Only the C calls are used. llama-cpp-python's `Llama` cuts long input silently, and points the whole process's stdout
and stderr at the null device while it loads.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models import lifetime
from vault_indexer.models.embedder import Vectors
from vault_indexer.models.engine import Engine
from vault_indexer.models.lexicon import SIZES_KEY, Lexicon
from vault_indexer.system import metal
from vault_indexer.system.c_library import libc
from vault_indexer.system.processes import usable_cores

FLASH_ATTENTION = 1
_ABORTED = 2
# A list of devices ends with a null pointer, so this one is empty. Without any list, llama.cpp takes every GPU.
_NO_DEVICES = ctypes.c_void_p()


class Weights:
    """A loaded model. `fix` is the advice for a file that llama.cpp cannot load.

    Once the GPU has failed to load or run it, the model is loaded for the CPU, and `is_on_gpu` is false.
    """

    def __init__(self, engine: Engine, path: Path, fix: str) -> None:
        self.calls, self.path = engine.calls, path
        self._fix, self._lock = fix, threading.Lock()
        self._handles: list[Any] = []
        # A C function that does nothing. A logger in Python would make each line of the log wait for Python's lock.
        self._silence = ctypes.cast(libc.getpid, self.calls.llama_log_callback)
        self.calls.llama_log_set(self._silence, None)
        with nullcontext() if engine.may_use_gpu else metal.hidden():
            self.calls.llama_backend_init()
            self.is_on_gpu = bool(self.calls.llama_supports_gpu_offload()) and engine.may_use_gpu
        with suppress(ModelUnavailable) if self.is_on_gpu else nullcontext():
            self._load(self.is_on_gpu)
        if not self._handles:
            self.leave_gpu()
        self.vocabulary = self.calls.llama_model_get_vocab(self.handle)
        self.trained_tokens: int = self.calls.llama_model_n_ctx_train(self.handle)
        self.width: int = self.calls.llama_model_n_embd_out(self.handle)
        try:
            self.lexicon = Lexicon(path, sizes, self.width) if (sizes := self.metadata(SIZES_KEY)) else None
        except BaseException:
            self.calls.llama_model_free(self.handle)
            raise

    @property
    def handle(self) -> Any:
        return self._handles[-1]

    def leave_gpu(self) -> None:
        """The GPU's copy stays until `close`, since other threads may be using it."""
        with self._lock:
            if self.is_on_gpu:
                self._load(on_gpu=False)
                self.is_on_gpu = False

    def _load(self, on_gpu: bool) -> None:
        calls, errors = self.calls, []
        params = calls.llama_model_default_params()
        if not on_gpu:
            params.devices, params.n_gpu_layers = ctypes.addressof(_NO_DEVICES), 0

        def keep_errors(level: int, text: bytes, _: object) -> None:
            if b"error" in text or b"failed" in text:
                errors.append(text.decode(errors="replace").strip())

        # A load that fails is repeated, to hear the reason.
        for logger in (self._silence, calls.llama_log_callback(keep_errors)):
            calls.llama_log_set(logger, None)
            handle = calls.llama_model_load_from_file(os.fsencode(self.path), params)
            calls.llama_log_set(self._silence, None)
            if handle:
                self._handles.append(handle)
                return
        cause = errors[0] if errors else "unknown cause"
        raise ModelUnavailable(f"llama.cpp cannot load {self.path} ({cause}); {self._fix}")

    def metadata(self, key: str) -> str | None:
        size = self.calls.llama_model_meta_val_str(self.handle, key.encode(), None, 0)
        if size < 0:
            return None
        value = ctypes.create_string_buffer(size + 1)
        self.calls.llama_model_meta_val_str(self.handle, key.encode(), value, size + 1)
        return value.value.decode(errors="replace")

    def tokenize(self, text: str, *, framed: bool = False, markup: bool = False) -> list[int]:
        """`framed` adds the model's opening and closing tokens. `markup` reads `<|im_end|>` and its like as tokens."""
        if self.lexicon:
            return self.lexicon.tokenize(text, framed=framed)
        data = text.encode(errors="replace")
        size = len(data) + 8
        while True:
            buffer = (ctypes.c_int32 * size)()
            count = self.calls.llama_tokenize(self.vocabulary, data, len(data), buffer, size, framed, markup)
            if count >= 0:
                return list(buffer[:count])
            size = -count

    def piece(self, token: int) -> bytes:
        """A token's text, which may be part of a character."""
        size = 64
        while True:
            buffer = ctypes.create_string_buffer(size)
            count = self.calls.llama_token_to_piece(self.vocabulary, token, buffer, size, 0, True)
            if count >= 0:
                return buffer.raw[:count]
            size = -count

    def close(self) -> None:
        if self.lexicon:
            self.lexicon.close()
        while self._handles:
            self.calls.llama_model_free(self._handles.pop())


class Context:
    """The working memory of one computation at a time. `settings` are fields of `llama_context_params`."""

    def __init__(self, weights: Weights, batch_tokens: int, threads: int, **settings: int) -> None:
        self._calls = calls = weights.calls
        self._weights = weights
        self._params = params = calls.llama_context_default_params()
        # An encoder aborts the process unless its batch and its micro-batch are equal.
        params.n_batch = params.n_ubatch = batch_tokens
        params.n_threads = params.n_threads_batch = threads
        for name, value in settings.items():
            setattr(params, name, value)
        self._is_on_gpu = weights.is_on_gpu
        self.handle = calls.llama_init_from_model(weights.handle, params) if self._is_on_gpu else None
        if not self.handle:
            self._move_to_cpu()
        self._lexicon = weights.lexicon
        self._batch = calls.llama_batch_init(batch_tokens, weights.width if weights.lexicon else 0, 1)

    def _move_to_cpu(self) -> None:
        weights = self._weights
        weights.leave_gpu()
        if not (handle := self._calls.llama_init_from_model(weights.handle, self._params)):
            raise ModelUnavailable(f"llama.cpp cannot run {weights.path}; free some memory, or choose another model")
        if self.handle:
            self._calls.llama_free(self.handle)
        self.handle, self._is_on_gpu = handle, False

    def forget_from(self, position: int) -> int:
        """Drops the tokens from `position` on, and says how many are kept. A recurrent model can only drop all."""
        memory = self._calls.llama_get_memory(self.handle)
        if memory and not (position and self._calls.llama_memory_seq_rm(memory, 0, position, -1)):
            self._calls.llama_memory_clear(memory, False)
            return 0
        return position

    def decode(
        self,
        sequences: Sequence[Sequence[int]],
        must_stop: Callable[[], bool] | None = None,
        *,
        start: int = 0,
        every_output: bool = True,
    ) -> bool:
        """Runs the model on one batch. False if `must_stop`, which is asked between its steps, ended the work."""
        calls, batch, slot = self._calls, self._batch, 0
        if lifetime.exiting.is_set():
            raise ModelUnavailable("the program is exiting")
        # A GPU never asks the callback, so it stops only between batches.
        if must_stop and must_stop():
            return False
        every_token = [token for tokens in sequences for token in tokens]
        given = self._lexicon.vectors(every_token) if self._lexicon else np.array(every_token, np.int32)
        ctypes.memmove(batch.embd if self._lexicon else batch.token, given.ctypes.data, given.nbytes)
        positions, counts, owners, wanted = batch.pos, batch.n_seq_id, batch.seq_id, batch.logits
        for sequence, tokens in enumerate(sequences):
            for position in range(start, start + len(tokens)):
                positions[slot], counts[slot], wanted[slot] = position, 1, every_output
                owners[slot][0] = sequence
                slot += 1
        batch.n_tokens, wanted[slot - 1] = slot, True
        abort = calls.ggml_abort_callback(lambda _: must_stop()) if must_stop else calls.ggml_abort_callback()
        calls.llama_set_abort_callback(self.handle, abort, None)
        status = calls.llama_decode(self.handle, batch)
        if status not in (0, _ABORTED) and self._is_on_gpu:
            self._move_to_cpu()
            if not start:  # The tokens before `start` are lost with the GPU's memory.
                return self.decode(sequences, must_stop, every_output=every_output)
        if status not in (0, _ABORTED):
            raise ModelUnavailable(f"llama.cpp failed to run the model (status {status}); try another model")
        return not status

    def pooled(self, sequence: int, width: int) -> Vectors:
        """What the last batch gave for one of its sequences. It holds until the next batch."""
        return np.ctypeslib.as_array(self._calls.llama_get_embeddings_seq(self.handle, sequence), (width,))

    def close(self) -> None:
        self._calls.llama_batch_free(self._batch)
        self._calls.llama_free(self.handle)


def default_threads() -> int:
    cores = usable_cores()
    # Half of a large machine stays free for its user, and hyperthreads add nothing here.
    return min(cores, max(2, min(cores // 2, 8)))
