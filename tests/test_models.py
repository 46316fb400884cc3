import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnxruntime
import pytest
import requests
from conftest import FILLER
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from vault_indexer.models import fetch
from vault_indexer.models.model import Model
from vault_indexer.models.spec import PRESETS
from vault_indexer.settings import ModelSettings

TEXTS = [
    "The physician prescribed antibiotics.",
    "Crème brûlée costs €4.50 at Zoë's (really!)",
    "retry_limit=8 in config/worker.toml",
    "周五把备份迁到新服务器",
    "Die Katze schläft in der Küche.",
]
NOTE = f"{FILLER}- The physician prescribed antibiotics.\n"
QUESTION = "which medicine did my doctor give me"


@contextmanager
def embedder(name, **settings):
    model = Model(ModelSettings(name=name, **settings))
    try:
        yield model.load(patient=True)[0]
    finally:
        model.close()


def token_ids(repository):
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    encodings = [tokenizer.compile().encode(text) for text in TEXTS]
    return [np.array(e.ids)[np.array(e.attention_mask) == 1] for e in encodings]


def assert_same_vectors(name, references):
    with embedder(name) as model:
        ours = model.embed_documents(TEXTS)
    cosines = [
        vector @ reference / np.linalg.norm(reference) for vector, reference in zip(ours, references, strict=True)
    ]
    assert min(cosines) > 0.999, cosines


def test_the_default_model_matches_its_onnx_export():
    repository = "Xenova/all-MiniLM-L6-v2"
    session = onnxruntime.InferenceSession(hf_hub_download(repository, "onnx/model.onnx"))
    references = []
    for ids in token_ids(repository):
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        references.append(session.run(None, {k: v[None].astype(np.int64) for k, v in inputs.items()})[0][0].mean(0))
    assert_same_vectors("minilm", references)


def bert_in_numpy(weights, ids, layers=12, heads=12):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": np.arange(len(ids)), "token_type": 0}
    x = norm(sum(weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in rows.items()), "embeddings")
    for layer in (f"encoder.layer.{n}" for n in range(layers)):
        q, k, v = (
            dense(x, f"{layer}.attention.self.{part}").reshape(len(ids), heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attention = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1]), dtype=np.float64)
        mixed = (attention / attention.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(len(ids), -1)
        x = norm(x + dense(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        h = dense(x, f"{layer}.intermediate.dense")
        h = 0.5 * h * (1 + np.tanh(0.7978845608 * (h + 0.044715 * h**3)))
        x = norm(x + dense(h, f"{layer}.output.dense"), f"{layer}.output")
    return x.mean(0)


def test_the_multilingual_model_matches_a_numpy_forward_pass():
    repository = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    assert_same_vectors("multilingual", [bert_in_numpy(weights, ids) for ids in token_ids(repository)])


def test_a_changed_model_embeds_again_and_going_back_is_free(notes):
    notes.write("a.md", NOTE)
    assert notes.index().embedded == 7
    config = notes.write(".vault/config.toml", '[model]\nname = "multilingual"\n')
    assert notes.index().embedded == 7
    assert "antibiotics" in notes.texts("医生给我开了什么药", mode="hybrid")[0]
    config.unlink()
    assert notes.index().embedded == 0


def test_text_past_the_token_limit_still_counts():
    with embedder("minilm", max_tokens=32) as model:
        padding = "Watered the roses and swept the yard. " * 4
        with_tail, without = model.embed_documents([padding + "The physician prescribed antibiotics. " * 4, padding])
        query = model.embed_query(QUESTION).vector
    assert with_tail @ query > without @ query + 0.15


def test_prefixes_are_put_before_the_text():
    with embedder("minilm") as plain, embedder("minilm", query_prefix="query: ", document_prefix="passage: ") as model:
        expected = plain.embed_documents(["query: kiln", "passage: kiln"])
        assert model.embed_query("kiln").vector @ expected[0] > 0.9999
        assert model.embed_documents(["kiln"])[0] @ expected[1] > 0.9999


def default_gguf():
    return fetch.fetch(PRESETS["minilm"].location, lambda *_: None, patient=True)


def test_first_use_fetches_with_progress_and_a_damaged_copy_is_fetched_again(notes, monkeypatch, tmp_path):
    monkeypatch.setenv("VAULT_MODELS_DIR", str(tmp_path / "models"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    stages = []
    model = Model(ModelSettings())
    model.load(lambda *report: stages.append(report))
    model.close()
    assert any(stage.startswith("Downloading") and 0 < done < total for stage, done, total in stages), stages
    [gguf] = (path for path in (tmp_path / "models").rglob("*") if path.stat().st_size)
    os.truncate(gguf, 1000)
    notes.write("a.md", NOTE)
    assert "vault index" in notes.search(QUESTION, mode="hybrid").degraded
    assert notes.index().embedded == 7


def test_a_local_file_is_a_model(notes, user_config):
    notes.write("a.md", NOTE)
    user_config(f'[model]\nname = "{default_gguf()}"\n')
    assert "antibiotics" in notes.texts(QUESTION, mode="vector")[0]


@pytest.mark.parametrize(
    "name,cause", [("none", "none"), ("/no/such.gguf", "no model at"), (__file__, "cannot load"), ("hf:x", "form")]
)
def test_without_a_model_keywords_answer_and_say_why(notes, user_config, name, cause):
    notes.write("a.md", NOTE)
    user_config(f'[model]\nname = "{name}"\n')
    found = notes.search("antibiotics", mode="hybrid")
    assert found.mode == "keyword" and cause in found.degraded and found.results
    assert cause in notes.index().degraded


def test_offline_on_first_use_keywords_answer(notes, monkeypatch, tmp_path):
    monkeypatch.setenv("VAULT_MODELS_DIR", str(tmp_path / "models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    notes.write("a.md", NOTE)
    found = notes.json("search", "antibiotics")
    assert (found["mode"], found["pending_vectors"]) == ("keyword", 7) and "cannot download" in found["degraded"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def llama_server(port, *options, chat_model=None):
    program = shutil.which("llama-server")
    if not program:
        assert not os.environ.get("CI"), "CI must provide llama-server"
        pytest.skip("llama-server is not on PATH")
    model = ["-m", chat_model] if chat_model else ["-m", default_gguf(), "--embeddings"]
    argv = [program, *model, "--host", "127.0.0.1", "--port", str(port), *options]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                try:
                    if requests.get(f"http://127.0.0.1:{port}/health", timeout=1).ok:
                        break
                except requests.RequestException:
                    pass
                time.sleep(0.1)
            yield
        finally:
            server.kill()


def test_a_real_llama_server(notes, user_config, monkeypatch):
    port = free_port()
    notes.write("a.md", NOTE + "- " + "q7 z9 " * 300)
    user_config(f'[model]\nname = "any"\nendpoint = "http://127.0.0.1:{port}/v1"\napi_key_env = "MY_KEY"\n')
    with llama_server(port, "--api-key", "open-sesame"):
        assert "MY_KEY is not set" in notes.index().degraded
        monkeypatch.setenv("MY_KEY", "wrong")
        assert "401" in notes.index().degraded
        monkeypatch.setenv("MY_KEY", "open-sesame")
        report = notes.index()
        assert (report.embedded, report.degraded) == (8, None)
        assert "antibiotics" in notes.texts(QUESTION, mode="vector")[0]
    found = notes.search("antibiotics", mode="hybrid")
    assert found.mode == "keyword" and "no answer" in found.degraded
    with llama_server(port, "--pooling", "cls"):  # Other vectors under the same name.
        assert notes.index().embedded == 8


@pytest.mark.parametrize(
    "body", [b"<html>", b'{"data": []}', json.dumps({"data": [{"index": 0, "embedding": ["x"]}]}).encode()]
)
def test_an_endpoint_that_talks_nonsense_degrades(notes, user_config, body):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            notes.write("a.md", NOTE)
            user_config(f'[model]\nendpoint = "http://127.0.0.1:{server.server_port}/v1"\n')
            found = notes.search("antibiotics", mode="hybrid")
        finally:
            server.shutdown()
    assert found.results and "one vector for each text" in found.degraded
