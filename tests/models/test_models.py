import os

import pytest

from support.models import NOTE, QUESTION, default_gguf
from vault_indexer.models.model import Model
from vault_indexer.settings import ModelSettings


@pytest.mark.slow
def test_a_changed_model_embeds_again_and_going_back_is_free(notes):
    notes.write("a.md", NOTE)
    assert notes.index().embedded == 7
    config = notes.write(".vault/config.toml", '[model]\nname = "multilingual"\n')
    assert notes.index().embedded == 7
    assert "antibiotics" in notes.texts("医生给我开了什么药", mode="hybrid")[0]
    config.unlink()
    assert notes.index().embedded == 0


@pytest.mark.slow
def test_first_use_fetches_with_progress_and_a_damaged_copy_is_fetched_again(notes, monkeypatch, tmp_path):
    monkeypatch.setenv("VAULT_MODELS_DIR", str(tmp_path / "models"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    stages = []
    model = Model(ModelSettings())
    model.load(lambda *report: stages.append(report))
    model.close()
    assert any(stage.startswith("Downloading") and 0 < done < total for stage, done, total in stages), stages
    [gguf] = (path for path in (tmp_path / "models").rglob("*") if path.is_file() and path.stat().st_size > 100)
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
    found = notes.json("search", "antibiotics", spawn=True)
    assert (found["mode"], found["pending_vectors"]) == ("keyword", 7) and "cannot download" in found["degraded"]
