"""The GPU is used only when asked for, and the CPU takes over when it fails. A stand-in wraps the real llama.cpp."""

import ctypes
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from support.models import NOTE, QUESTION, TEXTS, default_gguf, embedder
from support.samples import REPOSITORY
from vault_indexer.models.engine import Engine, load_engine, wants_gpu
from vault_indexer.models.local import LocalEmbedder
from vault_indexer.models.spec import PRESETS

NO_DEVICES = ctypes.c_void_p()


def with_a_gpu(fails_to=""):
    """llama.cpp's calls, as on a machine whose GPU `fails_to` load, start or decode. `held` says what is not freed."""
    real, held, used = load_engine("prebuilt").calls, {}, []

    def load(path, params):
        on_gpu = not params.devices
        used.append("gpu" if on_gpu else "cpu")
        if on_gpu and fails_to == "load":
            return None
        params.devices = ctypes.addressof(NO_DEVICES)  # A real GPU would not fail as it is told to.
        held[handle := real.llama_model_load_from_file(path, params)] = on_gpu
        return handle

    def start(model, params):
        if held[model] and fails_to == "start":
            return None
        held[handle := real.llama_init_from_model(model, params)] = held[model]
        return handle

    calls = {
        "llama_supports_gpu_offload": lambda: True,
        "llama_model_load_from_file": load,
        "llama_init_from_model": start,
        "llama_decode": lambda it, batch: -3 if held[it] and fails_to == "decode" else real.llama_decode(it, batch),
        "llama_free": lambda it: (held.pop(it), real.llama_free(it)),
        "llama_model_free": lambda it: (held.pop(it), real.llama_model_free(it)),
    }
    return SimpleNamespace(**vars(real) | calls, held=held, used=used)


def test_only_the_native_engine_takes_the_gpu_unasked():
    wanted = {name: [wants_gpu(name, each) for each in ("auto", "on", "off")] for name in ("prebuilt", "native")}
    assert wanted == {"prebuilt": [False, True, False], "native": [True, True, False]}


@pytest.mark.parametrize(
    ("may_use_gpu", "fails_to", "devices"),
    [
        (False, "", {"cpu"}),
        (True, "", {"gpu"}),
        *((True, step, {"gpu", "cpu"}) for step in ("load", "start", "decode")),
    ],
)
def test_the_vectors_are_right_whatever_the_gpu_does_and_all_is_freed(may_use_gpu, fails_to, devices):
    calls = with_a_gpu(fails_to)
    with closing(LocalEmbedder(Engine("prebuilt", calls, may_use_gpu), default_gguf(), PRESETS["minilm"])) as model:
        vectors = model.embed_documents(TEXTS)
    with embedder("minilm") as plain:
        assert (vectors * plain.embed_documents(TEXTS)).sum(axis=1).min() > 0.999
    assert set(calls.used) == devices
    assert not calls.held


CRASHING_GPU = """
import os
from vault_indexer.models.engine import load_engine
calls = load_engine("prebuilt").calls
globals().update(vars(calls), llama_supports_gpu_offload=lambda: True)
def llama_model_load_from_file(path, params):
    return calls.llama_model_load_from_file(path, params) if params.devices else os.abort()
"""


@pytest.mark.slow
def test_a_gpu_that_crashes_gives_way_to_the_cpu_and_doctor_says_so(notes, tmp_path, monkeypatch):
    (package := tmp_path / "site/llama_cpp").mkdir(parents=True)
    (package / "__init__.py").write_text(CRASHING_GPU)
    model = default_gguf()
    (models := tmp_path / "models").mkdir()
    (models / model.name).symlink_to(model)
    monkeypatch.setenv("VAULT_MODELS_DIR", str(models))
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    notes.write("a.md", NOTE)
    assert notes.json("search", QUESTION, spawn=True)["mode"] == "hybrid"
    doctor = subprocess.run(notes.argv("doctor"), capture_output=True, text=True)
    assert "runs on the CPU: llama.cpp crashes on the GPU" in doctor.stdout


NEVER_CLOSES = """
import atexit, sys, threading
atexit.register(lambda: print("held at exit:", len(calls.held)))
from vault_indexer import Vault
from vault_indexer.models import trial
from vault_indexer.models.engine import Engine
from models.test_gpu import with_a_gpu
calls = with_a_gpu()
trial.load_engine = lambda name, _: Engine(name, calls)
vault = Vault.open(sys.argv[1])
vault.search("doctor")
print("held:", len(calls.held))
model = vault._library.embedding.model.load()[0]
threading.Thread(target=model.embed_documents, args=(["a long backlog " * 30] * 3000,), daemon=True).start()
"""


def test_a_program_that_never_closes_its_vault_exits_with_nothing_loaded(notes, monkeypatch):
    notes.write("a.md", NOTE)
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "tests"))
    done = subprocess.run([sys.executable, "-c", NEVER_CLOSES, notes.root], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "held: 2\nheld at exit: 0\n"), done.stderr
