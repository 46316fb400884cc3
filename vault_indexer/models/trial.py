"""Tries an engine on a model in a child process, once for each machine, before this process loads either.

A build for a newer CPU dies of an illegal instruction, and a damaged GGUF can abort. No handler can catch those.
"""

import hashlib
import platform
import signal
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from vault_indexer import places
from vault_indexer.errors import EngineUnavailable, ModelUnavailable
from vault_indexer.models.engine import Engine, engine_names, load_engine, package_folder, wants_gpu
from vault_indexer.models.fetch import RETRY_SECONDS
from vault_indexer.settings import ModelSettings

# The outcome of a trial is this word, or else the reason why it failed.
_PASSED = "passed"
_CPU, _GPU = "cpu", "gpu"
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGTRAP)
_MODEL_CRASHED = "llama.cpp crashes on "
_WRONG_CPU = {
    "prebuilt": "this CPU is too old for the prebuilt llama.cpp; reinstall vault-indexer with its extra `native`",
    "native": "llama-cpp-python was built for another CPU; reinstall it without pip's cache, or uninstall it",
}


def engine_for(settings: ModelSettings, model: Path, patient: bool) -> Engine:
    """The first engine that can run `model` here. Unless `patient`, a recent failure is repeated from memory.

    The GPU has a trial of its own, after the CPU's, so that its failure is never blamed on the engine or the file.
    """
    for name in engine_names(settings.engine):
        if (outcome := _outcome(name, _CPU, model, patient)) == _PASSED:
            return load_engine(name, wants_gpu(name, settings.gpu) and _outcome(name, _GPU, model, patient) == _PASSED)
    raise (ModelUnavailable if outcome.startswith(_MODEL_CRASHED) else EngineUnavailable)(outcome)


def expected_engine(setting: str, model: Path) -> tuple[str, str | None]:
    """The engine that `engine_for` would give and its problem, by the trials so far. This runs nothing."""
    for name in engine_names(setting):
        if (outcome := _recorded(_record(name, _CPU, model))) in ("", _PASSED):
            return name, None
    return name, outcome


def gpu_problem(name: str, setting: str, model: Path) -> str | None:
    outcome = _recorded(_record(name, _GPU, model)) if wants_gpu(name, setting) else ""
    return outcome if outcome not in ("", _PASSED) else None


def _outcome(name: str, device: str, model: Path, patient: bool) -> str:
    record = _record(name, device, model)
    outcome = _recorded(record)
    if outcome == _PASSED or (outcome and not patient and time.time() - record.stat().st_mtime < RETRY_SECONDS):
        return outcome
    outcome = _try_in_a_child(name, device, model)
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(outcome, encoding="utf-8", errors="replace")
    return outcome


def _recorded(record: Path) -> str:
    with suppress(OSError):
        return record.read_text(encoding="utf-8", errors="replace")
    return ""


def _record(name: str, device: str, model: Path) -> Path:
    """The file that keeps a trial's outcome. Another install, model file or CPU has another."""
    files = [(path, path.stat().st_mtime_ns) for path in (package_folder(name), model) if path and path.exists()]
    cpu = platform.machine(), np.show_config(mode="dicts").get("SIMD Extensions")
    key = hashlib.sha256(ascii((name, files, cpu)).encode()).hexdigest()[:16]
    return Path(places.models_folder(), "trials", key if device == _CPU else f"{key}-{device}")


def _try_in_a_child(name: str, device: str, model: Path) -> str:
    import subprocess

    argv = [sys.executable, "-P", "-m", __name__, name, device, str(model)]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if device == _GPU and done.returncode < 0:
        return f"llama.cpp crashes on the GPU ({signal.Signals(-done.returncode).name})"
    if -done.returncode == signal.SIGILL:
        return _WRONG_CPU[name]
    if -done.returncode in _CRASHES:
        return f"{_MODEL_CRASHED}{model} ({signal.Signals(-done.returncode).name}); replace that file"
    if done.returncode < 0:
        raise EngineUnavailable("llama.cpp was stopped while it loaded the model; free some memory, and try again")
    if done.returncode:
        return done.stderr.strip().rpartition("\n")[2] or "llama.cpp does not start; reinstall vault-indexer"
    return _PASSED


def _run_once(name: str, device: str, model: Path) -> None:
    import resource

    from vault_indexer.models.llama import Context, Weights

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        engine = load_engine(name, device == _GPU)
    except EngineUnavailable as error:
        sys.exit(str(error))
    # A model that is refused in good order is no danger, and the caller will hear the reason for itself.
    with (
        suppress(ModelUnavailable),
        closing(Weights(engine, model, "")) as weights,
        closing(Context(weights, 64, threads=1, n_ctx=64, embeddings=True)) as context,
    ):
        context.decode([weights.tokenize("The quick brown fox keeps three notes about Tuesday.", framed=True)])
        if device == _GPU and not weights.is_on_gpu and engine.calls.llama_supports_gpu_offload():
            sys.exit("llama.cpp cannot use the GPU")


if __name__ == "__main__":
    _run_once(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
