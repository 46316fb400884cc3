"""llama-cpp-python with nothing around it: the benchmark's yardstick for embedding."""

import itertools
import os
import time
from pathlib import Path

from llama_cpp import Llama

_TRIAL_TEXTS = 200


def best_bare_seconds(model: Path, texts: list[str]) -> float:
    """The time to load the model and embed `texts`, at the settings that were fastest on a sample of them."""
    cores = os.cpu_count() or 1
    settings = itertools.product((64, 128, 256), (True, False), {cores, max(cores // 2, 1)})
    sample = texts[:: max(len(texts) // _TRIAL_TEXTS, 1)]
    return _seconds(model, texts, *min(settings, key=lambda each: _seconds(model, sample, *each)))


def _seconds(model: Path, texts: list[str], batch: int, flash_attention: bool, threads: int) -> float:
    start = time.perf_counter()
    llama = Llama(
        str(model),
        embedding=True,
        n_ctx=batch,
        n_batch=batch,
        n_ubatch=batch,
        flash_attn=flash_attention,
        n_threads=threads,
        n_threads_batch=threads,
        verbose=False,
    )
    llama.embed(texts)
    llama.close()
    return time.perf_counter() - start
