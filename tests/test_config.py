import pytest

from vault_indexer import UsageError
from vault_indexer.config import load_config
from vault_indexer.errors import ConfigError
from vault_indexer.write.configure import configure

CONFIG = ".vault/config.toml"


def settings(notes):
    return load_config(str(notes.root)).settings


def test_an_edit_keeps_comments_line_endings_and_the_bom(notes):
    text = "\ufeff# Mine\r\nformat = 1\r\n\r\n[Search]\r\n# Why\r\nLimit = {}  # short\r\n"
    notes.write(CONFIG, text.format(3))
    configure(str(notes.root), "search.limit", ["7"])
    assert notes.read(CONFIG) == text.format(7) and settings(notes).search.limit == 7


def test_the_more_specific_layer_wins(notes, user_config):
    user_config("[search]\nlimit = 1\ncandidates = 11\n")
    notes.write(CONFIG, "[search]\nlimit = 2\n")
    assert (settings(notes).search.limit, settings(notes).search.candidates) == (2, 11)
    user_config(f'[vaults."{notes.root}".search]\nlimit = 3\n')
    assert settings(notes).search.limit == 3
    configure(str(notes.root), "search.limit", ["4"])
    assert settings(notes).search.limit == 4
    configure(str(notes.root), "search.limit", None)
    assert settings(notes).search.limit == 10


def test_a_cloned_config_cannot_name_hosts_keys_paths_or_downloads(notes):
    notes.write(
        CONFIG,
        '[model]\nendpoint = "http://[::1]"\napi_key_env = "K"\nname = "hf:a/b"\n[notes.extra_paths]\nhome = "~"\n',
    )
    config = load_config(str(notes.root))
    assert config.settings == load_config(None).settings and len(config.warnings) == 4


def test_personal_settings_go_to_the_users_config_for_this_vault_only(notes, tmp_path):
    configure(str(notes.root), "notes.extra_paths.Wiki", [str(tmp_path)])
    configure(str(notes.root), "model.endpoint", ["http://localhost:11434/v1"])
    configure(str(notes.root), "model.name", ["embeddinggemma"])
    assert notes.files() == {} and load_config(None).settings.model.endpoint == ""
    assert settings(notes).notes.extra_paths == {"Wiki": str(tmp_path.resolve())}
    assert settings(notes).model.name == "embeddinggemma"


@pytest.mark.parametrize("words", [["a/", 'b"c'], ["['a/', 'b\"c']"]])
def test_a_list_is_several_values_or_toml(notes, words):
    configure(str(notes.root), "notes.exclude", words)
    assert settings(notes).notes.exclude == ("a/", 'b"c')


@pytest.mark.parametrize(
    "key,value,message",
    [
        ("search.limit", "many", "whole number"),
        ("search.diversity", "nan", "0 to 1"),
        ("limit", "1", "search.limit"),
        ("notes.layout", "x", "one of"),
        ("model.endpoint", "localhost", "URL"),
        ("notes.extra_paths", "/x", "NAME"),
    ],
)
def test_a_bad_value_is_refused_and_writes_nothing(notes, key, value, message):
    with pytest.raises(UsageError, match=message):
        configure(str(notes.root), key, [value])
    assert notes.files() == {}


@pytest.mark.parametrize(
    "text,message", [("[search\n", "line 1"), ("format = 99", "upgrade"), ("[search]\nlimit = true", "whole number")]
)
def test_a_bad_file_is_named(notes, text, message):
    notes.write(CONFIG, text)
    with pytest.raises(ConfigError, match=f"config.toml.*{message}"):
        settings(notes)


def test_doctor_does_not_offer_to_edit_a_newer_format(notes):
    notes.write(CONFIG, "format = 99")
    assert notes.run("doctor", code=1).stdout.splitlines()[1].strip() == "uv tool upgrade vault-indexer"


def test_set_corrects_a_bad_value_and_an_unknown_key_only_warns(notes):
    notes.write(CONFIG, "[search]\nlimit = -1\nlimmit = 3\n")
    configure(str(notes.root), "search.limit", ["5"])
    assert "did you mean search.limit" in load_config(str(notes.root)).warnings[0]


def test_a_devices_table_is_edited_however_its_folder_is_written(notes, user_config, monkeypatch):
    monkeypatch.setenv("HOME", str(notes.root.parent))
    user_config('[vaults."~/notes".search]\nlimit = 5\n')
    configure(str(notes.root), "search.limit", ["7"])
    assert settings(notes).search.limit == 7


def test_a_first_setting_keeps_the_users_layout(notes, user_config):
    user_config('[notes]\nlayout = "flat"\n')
    notes.write("memory/a.md", "A note.")
    configure(str(notes.root), "search.limit", ["7"])
    assert settings(notes).notes.layout == "flat"
