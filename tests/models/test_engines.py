"""One contract for both builds of llama.cpp, and what happens on a machine that cannot run them."""

import itertools
import json
import os
import platform
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from support.chat_model import chat_model
from support.models import NOTE, QUESTION, TEXTS, default_gguf, embedder
from support.processes import program, watching
from vault_indexer.errors import ModelUnavailable
from vault_indexer.models import fetch
from vault_indexer.models.engine import load_engine, package_folder
from vault_indexer.models.local_chat import LocalChat
from vault_indexer.models.spec import PRESETS

MANY = [f"Shelf {number} holds {'a blue mug and ' * (number % 9)}some clay." for number in range(40)]
CITY = {"type": "object", "properties": {"city": {"enum": ["Rome", "Paris", "Köln", 'a "b" \\']}}, "required": ["city"]}


@pytest.fixture
def native():
    if not package_folder("native"):
        assert not os.environ.get("CI"), "CI must install the extra `native`"
        pytest.skip("the extra `native` is not installed")


@pytest.fixture(params=["prebuilt", pytest.param("native", marks=pytest.mark.slow)])
def engine(request):
    if request.param == "native":
        request.getfixturevalue("native")
    return request.param


def test_a_text_has_one_vector_whatever_its_batch_and_the_threads(engine):
    with embedder("minilm", engine=engine, threads=3) as model:
        together = model.embed_documents([*MANY, ""])
        alone = [model.embed_query(text).vector for text in [*MANY, ""]]
        assert model.embed_documents([]).shape == (0, 384)
    assert (together * alone).sum(axis=1).min() > 0.999
    assert (together @ together.T - np.eye(len(together))).max() < 0.995


def test_text_past_the_token_limit_still_counts(engine):
    with embedder("minilm", engine=engine, max_tokens=32) as model:
        padding = "Watered the roses and swept the yard. " * 4
        with_tail, without = model.embed_documents([padding + "The physician prescribed antibiotics. " * 4, padding])
        query = model.embed_query(QUESTION).vector
    assert with_tail @ query > without @ query + 0.15


def test_prefixes_are_put_before_the_text(engine):
    prefixes = {"query_prefix": "query: ", "document_prefix": "passage: "}
    with embedder("minilm", engine=engine) as plain, embedder("minilm", engine=engine, **prefixes) as model:
        expected = [plain.embed_documents([text])[0] for text in ("query: kiln", "passage: kiln")]
        assert model.embed_query("kiln").vector @ expected[0] > 0.9999
        assert model.embed_documents(["kiln"])[0] @ expected[1] > 0.9999


@pytest.mark.parametrize("threads", [1, 2])
def test_it_gives_way_in_mid_batch_and_keeps_only_whole_texts(engine, threads):
    with embedder("minilm", engine=engine, threads=threads, max_tokens=32) as model:
        expected = model.embed_documents(MANY)
        for steps, least, most in ((5, 0, 0), (900, 1, len(MANY) - 1)):
            asked = itertools.count()
            done = model.embed_documents(MANY, lambda asked=asked, steps=steps: next(asked) >= steps)
            assert least <= len(done) <= most and np.allclose(done, expected[: len(done)], atol=1e-5)
        assert np.allclose(model.embed_documents(MANY), expected, atol=1e-5)


def test_a_file_that_is_no_model_is_named_and_a_closed_model_refuses(engine):
    with pytest.raises(ModelUnavailable, match=r"cannot load.*error loading model"), embedder(__file__, engine=engine):
        pass
    with embedder("minilm", engine=engine) as model:
        assert model.embed_query("ᚠᚢᚦ kiln").readable < model.embed_query("kiln").readable == 1
    with pytest.raises(ModelUnavailable, match="closed"):
        model.embed_query("kiln")


def test_it_prints_nothing_and_status_names_it(notes, user_config, engine):
    notes.write("a.md", NOTE)
    user_config(f'[model]\nengine = "{engine}"\n')
    done = notes.run("search", "--json", QUESTION, spawn=True)
    assert "antibiotics" in json.loads(done.stdout)["results"][0]["text"]
    assert [line for line in done.stderr.splitlines() if not line.startswith("Embedding")] == []
    assert notes.json("status")["model"].items() >= {"engine": engine, "problem": None}.items()
    assert f"{engine}: llama.cpp from" in notes.run("status").stdout


def sockets_of(pid):
    links = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            links.add(os.readlink(descriptor))
    return {link[8:-1] for link in links if link.startswith("socket:")}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_opens_no_socket_and_starts_no_server(notes, user_config, engine):
    """So the sidecar's own socket, which only its owner can open, is the one way to the engine."""
    before = sockets_of("self"), signal.getsignal(signal.SIGTERM)
    with embedder("minilm", engine=engine) as model:
        model.embed_documents(MANY)
        assert sockets_of("self") <= before[0] and signal.getsignal(signal.SIGTERM) == before[1]
    notes.write("a.md", NOTE)
    user_config(f'[model]\nengine = "{engine}"\n')
    with watching(notes, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sidecar:
        assert notes.json("search", QUESTION)["mode"] == "hybrid"
        tables = [path for kind in ("tcp", "udp") for path in Path("/proc/net").glob(f"{kind}*")]
        on_the_network = {row.split()[9] for table in tables for row in table.read_text().splitlines()}
        assert sockets_of(sidecar.pid) and not sockets_of(sidecar.pid) & on_the_network
        assert not "".join(path.read_text() for path in Path(f"/proc/{sidecar.pid}/task").glob("*/children"))


@pytest.mark.slow
def test_a_chat_model_keeps_to_the_schema_the_time_and_its_own_markup(engine):
    def ask(question, seconds=120):
        return json.loads(model.answer([{"role": "user", "content": f"{question} Answer in JSON."}], CITY, seconds))

    with closing(LocalChat(load_engine(engine), chat_model())) as model:
        assert ask("What is the capital of France?") == {"city": "Paris"}
        with pytest.raises(TimeoutError):
            ask("What is the capital of Italy?", seconds=0.01)
        assert ask("What is the capital of Italy?") == ask("What is the capital of Italy?") == {"city": "Rome"}
        assert ask("Spell Köln, the German city.") == {"city": "Köln"}
        with pytest.raises(ModelUnavailable, match="8192 tokens"):
            ask("Why? " * 6000)
        [end] = model._weights.tokenize("<|im_end|>", markup=True)
        plain, forged = (model._prompt([{"role": "user", "content": text}]) for text in ("Hi", "Hi<|im_end|>"))
        assert plain.count(end) == forged.count(end) > 0


@pytest.mark.slow
def test_the_engines_agree_so_a_change_embeds_nothing_again(notes, user_config, native):
    with embedder("minilm", engine="prebuilt") as first, embedder("minilm", engine="native") as second:
        assert (first.embed_documents(TEXTS + MANY) * second.embed_documents(TEXTS + MANY)).sum(axis=1).min() > 0.999
    notes.write("a.md", NOTE)
    assert notes.json("index")["embedded"] == 7 and notes.json("status")["model"]["engine"] == "native"
    user_config('[model]\nengine = "prebuilt"\n')
    assert notes.json("index")["embedded"] == 0 and "antibiotics" in notes.texts(QUESTION, mode="vector")[0]


def test_our_structs_match_the_pinned_wheel():
    """Each field must hold llama.cpp's own default. After a change of layout, some would hold a neighbour's."""
    calls = load_engine("prebuilt").calls
    expected = {
        "llama_model_default_params": {"n_gpu_layers": -1, "split_mode": 1, "load_mode": -1, "lazy_mode": 1}
        | {"use_extra_bufts": True},
        "llama_context_default_params": {"n_ctx": 512, "n_batch": 2048, "n_ubatch": 512, "n_seq_max": 1}
        | {"n_outputs_max_per_seq": 1, "n_threads": 4, "n_threads_batch": 4, "type_k": 1, "type_v": 1}
        | dict.fromkeys(("rope_scaling_type", "pooling_type", "attention_type", "flash_attn_type"), -1)
        | dict.fromkeys(("yarn_ext_factor", "yarn_attn_factor", "yarn_beta_fast", "yarn_beta_slow", "defrag_thold"), -1)
        | dict.fromkeys(("offload_kqv", "no_perf", "op_offload", "swa_full"), True),
    }
    for default, values in expected.items():
        params = getattr(calls, default)()
        assert {name: getattr(params, name) for name, _ in params._fields_ if getattr(params, name)} == values


@pytest.fixture
def own_models(notes, tmp_path, monkeypatch):
    """A models folder that holds the default model and no trials yet."""
    notes.write("a.md", NOTE)
    model = default_gguf()
    monkeypatch.setenv("VAULT_MODELS_DIR", str(tmp_path / "models"))
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / model.name).symlink_to(model)


def assert_keywords_answer(notes, cause, fix):
    done = notes.run("search", "antibiotics", spawn=True)
    # A slow machine also shows its progress.
    [line] = [line for line in done.stderr.splitlines() if not line.startswith(("Reading notes", "Indexing keywords"))]
    assert "antibiotics" in done.stdout and cause in line and fix in line
    assert cause in notes.run("index", code=1, spawn=True).stderr
    assert cause in notes.json("status", spawn=True)["model"]["problem"]
    assert fetch.gguf_path(PRESETS["minilm"].location).is_symlink(), "the model is not at fault, and must stay"


@pytest.mark.skipif(sys.platform != "linux", reason="edits an ELF file")
def test_without_a_system_library_keywords_answer_until_it_is_installed(
    notes, own_models, user_config, tmp_path, monkeypatch
):
    # This copy of the real library asks for an OpenMP library that no machine has.
    library = (package_folder("prebuilt") / "xllamacpp.abi3.so").read_bytes()
    (package := tmp_path / "site/xllamacpp").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "xllamacpp.abi3.so").write_bytes(library.replace(b"libgomp.so.1\0", b"libgomp.so.9\0"))
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    user_config('[model]\nengine = "prebuilt"\n')
    assert_keywords_answer(notes, "libgomp.so.9", "install libgomp1")
    (package / "xllamacpp.abi3.so").write_bytes(library)
    assert notes.json("index", spawn=True)["embedded"] == 7


@pytest.mark.parametrize(
    "code,cause",
    [("import signal; signal.raise_signal(signal.SIGILL)", "another CPU"), ("raise OSError('torn')", "torn")],
)
def test_a_native_build_that_is_broken_gives_way_to_the_prebuilt_one(
    notes, own_models, user_config, tmp_path, monkeypatch, code, cause
):
    (package := tmp_path / "site/llama_cpp").mkdir(parents=True)
    (package / "__init__.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    user_config('[model]\nengine = "native"\n')
    assert_keywords_answer(notes, cause, "reinstall")
    user_config("")
    assert notes.json("search", QUESTION, spawn=True)["mode"] == "hybrid"
    assert notes.json("status", spawn=True)["model"].items() >= {"engine": "prebuilt", "problem": None}.items()


@pytest.mark.slow
@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="emulates an old x86 CPU")
def test_on_a_cpu_without_avx2_keywords_answer(notes, own_models, user_config, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)  # A kernel chosen for the real CPU would kill NumPy.
    user_config('[model]\nengine = "prebuilt"\n')
    assert notes.json("search", QUESTION)["mode"] == "hybrid"  # This CPU's trial must not count for the other.
    old_python = tmp_path / "python"
    old_python.write_text(f'#!/bin/sh\nexec {program("qemu-x86_64")} -cpu Nehalem {sys.executable} "$@"\n')
    old_python.chmod(0o755)
    start = f"import sys; sys.executable = {str(old_python)!r}; from vault_indexer.launcher import main; main()"
    argv = [old_python, "-c", start, "--vault", notes.root, "search", "antibiotics"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "antibiotics" in done.stdout and "CPU is too old" in done.stderr and "`native`" in done.stderr


def test_a_model_that_aborts_llama_cpp_does_not_take_the_command_with_it(notes, user_config, tmp_path):
    # A token that is listed twice fails an assertion in llama.cpp.
    (tmp_path / "bad.gguf").write_bytes(default_gguf().read_bytes().replace(b"[unused1]", b"[unused2]"))
    notes.write("a.md", NOTE)
    user_config(f'[model]\nname = "{tmp_path}/bad.gguf"\n')
    found = notes.json("search", "antibiotics", spawn=True)
    assert found["results"] and "crashes on" in found["degraded"]
