"""Our converted models against independent runs of the published weights."""

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from support.models import TEXTS, embedder

pytestmark = pytest.mark.slow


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
