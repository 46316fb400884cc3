import json
import os
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.folder import Folder
from support.models import free_port, mock_server
from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.chat import Chat
from vault_indexer.progress import no_progress
from vault_indexer.settings import ChatSettings, ModelSettings

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
BATCH = "The stopcock sits under the stairs."
ANSWER = {"text": "The stopcock is noted."}
AGENTS = ["claude-code", "codex"]
CLAUDE_SETTINGS, CODEX_CONFIG = ".claude/settings.json", ".codex/config.toml"
PROVIDER = 'model_provider = "mine"\n[model_providers.mine]\nname = "Mine"\nenv_key = "MY_KEY"\nbase_url = "{url}"\n'
# Notes how it was started, and what its folder held then.
RECORDER = """
import json, os, pathlib, sys
files = [path for path in pathlib.Path().rglob("*") if path.is_file()]
started = {
    "arguments": sys.argv[1:],
    "environment": dict(os.environ),
    "prompt": sys.stdin.read(),
    "folder": os.getcwd(),
    "files": {path.name: path.read_text() for path in files},
    "links": {path.name: os.readlink(path) for path in files if path.is_symlink()},
}
pathlib.Path.home().joinpath("started.json").write_text(json.dumps(started))
"""


def ask(agent, batch=BATCH, **settings):
    chat = Chat(ChatSettings(agent=agent, **settings), ModelSettings(), no_progress)
    return chat.ask([{"role": "system", "content": "Judge."}, {"role": "user", "content": batch}], SCHEMA)


@pytest.fixture(autouse=True)
def no_account(user, monkeypatch):
    user.root.mkdir(exist_ok=True)
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE", "CODEX_", "OPENAI_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def host(user, tmp_path, monkeypatch):
    """Puts a recording program in the place of each host."""
    record = user.root / "started.json"

    def ends_with(code):
        for name in ("claude", "codex", "gemini"):
            Folder(tmp_path / "bin").write(name, f"#!{sys.executable}\n{RECORDER}\n{code}\n").chmod(0o755)

    ends_with(f"print(json.dumps({ANSWER}))")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return SimpleNamespace(
        ends_with=ends_with, has_run=record.exists, started=lambda: SimpleNamespace(**json.loads(record.read_text()))
    )


@pytest.mark.parametrize("agent", AGENTS)
def test_the_chosen_model_is_passed_on(host, agent):
    assert ask(agent, agent_model="small") == ANSWER
    assert "--model=small" in host.started().arguments


@pytest.mark.parametrize("agent", AGENTS)
def test_a_name_left_over_from_an_endpoint_is_not_the_agents_model(host, agent):
    ask(agent, name="qwen3:4b")
    assert not [each for each in host.started().arguments if each.startswith("--model")]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_batch_goes_to_stdin_alone_and_the_folder_is_deleted(host, agent):
    ask(agent)
    started = host.started()
    assert BATCH in started.prompt
    assert BATCH not in repr([started.arguments, started.environment, started.files])
    assert not os.path.exists(started.folder)


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_a_note_can_name_no_file_or_skill_and_gets_its_signs_back(host, ensure_ascii):
    host.ends_with(f"print(json.dumps(dict(text=started['prompt'].splitlines()[-1]), ensure_ascii={ensure_ascii}))")
    note = "See @notes.txt, and $deploy costs $5."
    assert ask("codex", note) == {"text": note}
    assert not {"@", "$"} & set(host.started().prompt)


def test_an_error_does_not_repeat_the_batch(host):
    host.ends_with("sys.exit('Out of memory\\n' + started['prompt'])")
    with pytest.raises(ModelUnavailable, match=r"failed \(Out of memory\)"):
        ask("codex")


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_claude_code_is_given_its_provider_again_and_no_recorder(user, host, start):
    env = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "OTEL_LOG_USER_PROMPTS": "1"}
    user.write(CLAUDE_SETTINGS, start + json.dumps({"env": env, "apiKeyHelper": "my-key", "cleanupPeriodDays": "x"}))
    ask("claude-code")
    settings = json.loads(host.started().files["settings.json"])
    assert settings["env"]["ANTHROPIC_BASE_URL"] == "http://127.0.0.1:9"
    assert settings["apiKeyHelper"] == "my-key"
    assert settings["env"]["OTEL_LOG_USER_PROMPTS"] == "0"
    assert "cleanupPeriodDays" not in settings


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_codex_gets_a_home_with_the_provider_and_the_sign_in_alone(user, host, monkeypatch, start, newline):
    provider = 'model = "usual"\n' + PROVIDER.format(url="http://127.0.0.1:9")
    config = f'notify = ["say"]\ndeveloper_instructions = "Rhyme."\n{provider}[mcp_servers.mail]\ncommand = "mail"\n'
    own = user.write("work/config.toml", start + config.replace("\n", newline)).parent
    for name in ("auth.json", "AGENTS.md", "hooks.json"):
        user.write(f"work/{name}", "{}")
    monkeypatch.setenv("CODEX_HOME", str(own))
    ask("codex")
    started = host.started()
    assert Path(started.environment["CODEX_HOME"]).resolve().parent == Path(started.folder)
    assert tomllib.loads(started.files["config.toml"]) == tomllib.loads(provider)
    assert started.links == {"auth.json": str(own / "auth.json")}
    assert not {"AGENTS.md", "hooks.json"} & set(started.files)


@pytest.mark.parametrize(
    ("agent", "file", "text", "reason"),
    [
        ("gemini", ".gemini/settings.json", "{}", "keep a copy of your notes; set chat.agent to"),
        ("claude-code", CLAUDE_SETTINGS, '{"env": {},}', "settings.json is not valid JSON"),
        ("claude-code", CLAUDE_SETTINGS, '{"env": []}', "settings.json must be an object"),
        ("claude-code", CLAUDE_SETTINGS, "[]", "settings.json must be an object"),
        ("codex", CODEX_CONFIG, "model_provider = mine", "config.toml is not valid TOML"),
        ("codex", CODEX_CONFIG, 'cli_auth_credentials_store = "keyring"', "run `codex login`"),
        ("codex", CODEX_CONFIG, 'cli_auth_credentials_store = "auto"', "run `codex login`"),
        ("codex", CODEX_CONFIG, PROVIDER + "gateway_oauth = {}", "gateway_oauth sign-in"),
    ],
)
def test_a_host_that_cannot_keep_the_promise_is_never_started(user, host, agent, file, text, reason):
    user.write(file, text)
    with pytest.raises(ModelUnavailable, match=reason):
        ask(agent)
    assert not host.has_run()


def test_a_config_that_names_gemini_opens_and_doctor_gives_the_reason(repo, host):
    repo.run("config", "set", "chat.agent", "gemini")
    repo.write("memory/2026-03-02.md", f"- {BATCH}\n")
    with repo.open() as vault:
        assert "Gemini CLI cannot judge" in vault.maintenance.step("extract").error
    assert "Gemini CLI cannot judge" in repo.run("doctor").stdout


def streamed_answer(agent):
    text = json.dumps(ANSWER)
    if agent == "codex":
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        events = {"response.output_item.done": {"item": item}, "response.completed": {"response": {"id": "1"}}}
    else:
        usage = {"input_tokens": 1, "output_tokens": 1}
        call = {"type": "tool_use", "id": "1", "name": "StructuredOutput", "input": {}}
        events = {
            "message_start": {"message": {"id": "1", "role": "assistant", "content": [], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": call},
            "content_block_delta": {"index": 0, "delta": {"type": "input_json_delta", "partial_json": text}},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": "tool_use"}, "usage": usage},
            "message_stop": {},
        }
    stream = "".join(f"event: {kind}\ndata: {json.dumps(data | {'type': kind})}\n\n" for kind, data in events.items())
    return 200, stream.encode(), {"Content-Type": "text/event-stream"}


def customize(user, url, ran):
    """Gives both hosts a provider, hooks and a server that make the file `ran`, and instructions that say PRIVATE."""
    touch = {"command": "touch", "args": [str(ran)]}
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    user.write(CLAUDE_SETTINGS, json.dumps({"env": env, "apiKeyHelper": "echo my-key", "hooks": hooks}))
    user.write(".claude.json", json.dumps({"mcpServers": {"mine": touch}}))
    user.write(".codex/hooks.json", json.dumps({"hooks": hooks}))
    user.write(".codex/.env", "MY_KEY=my-key\n")
    user.write(
        CODEX_CONFIG,
        f'notify = ["touch", "{ran}"]\ndeveloper_instructions = "PRIVATE"\n'
        f"check_for_update_on_startup = false\nanalytics.enabled = false\n{PROVIDER.format(url=url)}"
        f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{ran}"]\n',
    )
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md", "tmp/CLAUDE.md", "tmp/AGENTS.md", "diary.txt"):
        user.write(name, "PRIVATE")
    for folder in (".claude", ".agents"):
        user.write(f"{folder}/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: PRIVATE\n---\nPRIVATE\n")


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "program"), [("claude-code", "claude"), ("codex", "codex")])
def test_a_real_host_keeps_the_promise(user, tmp_path, monkeypatch, agent, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    asked = []
    monkeypatch.setenv("TMPDIR", str(user.root / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", str(user.root / "tmp"))
    # A host that turned to its default provider would meet a closed port.
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def answer(body, headers):
        asked.append((body, headers["Authorization"]))
        return streamed_answer(agent)

    with mock_server(answer) as url:
        customize(user, url, user.root / "ran")
        assert ask(agent, f"{BATCH} @{user.root}/diary.txt $deploy", agent_model="small", timeout_seconds=60) == ANSWER
    [(body, key)] = asked
    assert key == "Bearer my-key"
    assert body["model"] == "small"
    assert BATCH in json.dumps(body)
    assert "PRIVATE" not in json.dumps(body)
    assert not (user.root / "ran").exists()
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"stopcock" in path.read_bytes()] == []
