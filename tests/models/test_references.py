"""Our converted models against independent runs of the published weights."""

from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from support.models import TEXTS, embedder
from vault_indexer.models.convert import read_tensors
from vault_indexer.models.reranker import Reranker
from vault_indexer.progress import no_progress
from vault_indexer.settings import ModelSettings

pytestmark = pytest.mark.slow


def token_ids(repository, texts=TEXTS):
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    encodings = [tokenizer.compile().encode(text) for text in texts]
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


def bert_in_numpy(weights, ids, layers=12, heads=12, first_position=0, segments=0):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": first_position + np.arange(len(ids)), "token_type": segments}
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
    return x


def test_the_multilingual_model_matches_a_numpy_forward_pass():
    repository = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    assert_same_vectors("multilingual", [bert_in_numpy(weights, ids).mean(0) for ids in token_ids(repository)])


def test_granite_matches_a_numpy_forward_pass():
    repository = "ibm-granite/granite-embedding-107m-multilingual"
    weights = read_tensors(Path(hf_hub_download(repository, "model.safetensors")))
    assert_same_vectors(
        "granite", [bert_in_numpy(weights, ids, 6, first_position=2)[0] for ids in token_ids(repository)]
    )


def test_the_cross_encoder_matches_a_numpy_forward_pass():
    repository, question = "cross-encoder/ms-marco-MiniLM-L6-v2", "which medicine did the doctor give?"
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    weights = {name.removeprefix("bert."): tensor for name, tensor in weights.items()}
    (asked, *passages), expected = token_ids(repository, [question, *TEXTS[:3]]), []
    for passage in passages:
        segments = np.repeat([0, 1], [len(asked), len(passage) - 1])
        first = bert_in_numpy(weights, np.append(asked, passage[1:]), 6, segments=segments)[0]
        pooled = np.tanh(first @ weights["pooler.dense.weight"].T + weights["pooler.dense.bias"])
        expected += (pooled @ weights["classifier.weight"].T + weights["classifier.bias"]).tolist()
    with closing(Reranker(ModelSettings())) as reranker:
        assert reranker.scores(question, TEXTS[:3], no_progress) == pytest.approx(expected, abs=0.2)
