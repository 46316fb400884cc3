"""Tries an engine on a model in a child process, once for each machine, before this process loads either.

A build for a newer CPU dies of an illegal instruction, and a damaged GGUF can abort. No handler can catch those.
"""

import hashlib
import platform
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from vault_indexer import places
from vault_indexer.errors import EngineUnavailable, ModelUnavailable
from vault_indexer.models.engine import Engine, engine_names, load_engine, package_folder
from vault_indexer.models.fetch import RETRY_SECONDS

# The outcome of a trial is this word, or else the reason why it failed.
_PASSED = "passed"
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGTRAP)
_MODEL_CRASHED = "llama.cpp crashes on "
_WRONG_CPU = {
    "prebuilt": "this CPU is too old for the prebuilt llama.cpp; reinstall vault-indexer with its extra `native`",
    "native": "llama-cpp-python was built for another CPU; reinstall it without pip's cache, or uninstall it",
}


def engine_for(setting: str, model: Path, patient: bool) -> Engine:
    """The first engine that can run `model` here. Unless `patient`, a recent failure is repeated from memory."""
    for name in engine_names(setting):
        if (outcome := _outcome(name, model, patient)) == _PASSED:
            return load_engine(name)
    raise (ModelUnavailable if outcome.startswith(_MODEL_CRASHED) else EngineUnavailable)(outcome)


def expected_engine(setting: str, model: Path) -> tuple[str, str | None]:
    """The engine that `engine_for` would give and its problem, by the trials so far. This runs nothing."""
    for name in engine_names(setting):
        if (outcome := _recorded(_record(name, model))) in ("", _PASSED):
            return name, None
    return name, outcome


def _outcome(name: str, model: Path, patient: bool) -> str:
    record = _record(name, model)
    outcome = _recorded(record)
    if outcome == _PASSED or (outcome and not patient and time.time() - record.stat().st_mtime < RETRY_SECONDS):
        return outcome
    outcome = _try_in_a_child(name, model)
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(outcome, encoding="utf-8", errors="replace")
    return outcome


def _recorded(record: Path) -> str:
    with suppress(OSError):
        return record.read_text(encoding="utf-8", errors="replace")
    return ""


def _record(name: str, model: Path) -> Path:
    """The file that keeps a trial's outcome. Another install, model file or CPU has another."""
    files = [(path, path.stat().st_mtime_ns) for path in (package_folder(name), model) if path and path.exists()]
    cpu = platform.machine(), np.show_config(mode="dicts").get("SIMD Extensions")
    return Path(places.models_folder(), "trials", hashlib.sha256(ascii((name, files, cpu)).encode()).hexdigest()[:16])


def _try_in_a_child(name: str, model: Path) -> str:
    import subprocess

    argv = [sys.executable, "-P", "-m", __name__, name, str(model)]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if -done.returncode == signal.SIGILL:
        return _WRONG_CPU[name]
    if -done.returncode in _CRASHES:
        return f"{_MODEL_CRASHED}{model} ({signal.Signals(-done.returncode).name}); replace that file"
    if done.returncode < 0:
        raise EngineUnavailable("llama.cpp was stopped while it loaded the model; free some memory, and try again")
    if done.returncode:
        return done.stderr.strip().rpartition("\n")[2] or "llama.cpp does not start; reinstall vault-indexer"
    return _PASSED


def _run_once(name: str, model: Path) -> None:
    import resource

    from vault_indexer.models.llama import Context, Weights

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        engine = load_engine(name)
    except EngineUnavailable as error:
        sys.exit(str(error))
    # A model that is refused in good order is no danger, and the caller will hear the reason for itself.
    with suppress(ModelUnavailable):
        weights = Weights(engine, model, "")
        context = Context(weights, 64, threads=1, n_ctx=64, embeddings=True)
        context.decode([weights.tokenize("The quick brown fox keeps three notes about Tuesday.", framed=True)])
        context.close()
        weights.close()


if __name__ == "__main__":
    _run_once(sys.argv[1], Path(sys.argv[2]))
