import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.folder import Folder
from support.samples import FILLER, TOKEN
from vault_indexer import Vault, places
from vault_indexer.agents.json_edit import JsonText
from vault_indexer.cli.connect import _chosen_hosts

THEIR_HOOKS = '{"hooks": {"SessionStart": [{"matcher": "startup", "hooks": [{"type": "command", "command": "hi"}]}]}}'
THEIRS = {
    "claude-code": {
        ".claude.json": '\ufeff{\r\n\t"big": 1.0e400,\r\n\t"name": "\\u00e9é",\r\n\t"mcpServers": {"a": {}}\r\n}',
        ".claude/settings.json": THEIR_HOOKS,
    },
    "codex": {
        ".codex/config.toml": '# mine\r\nmodel = "x"\r\n\r\n[mcp_servers.a]  # theirs\r\ncommand = "a"\r\n',
        ".codex/hooks.json": json.dumps(json.loads(THEIR_HOOKS), indent=4),
    },
    "cursor": {
        ".cursor/mcp.json": '{\n  // servers\n  "mcpServers": {\n    "a": {} // mine\n  }\n}\n',
        ".cursor/hooks.json": '{"version": 1, "hooks": {"sessionStart": [{"command": "hi"}]}}',
    },
    "gemini": {".gemini/settings.json": "// mine\n" + THEIR_HOOKS},
    "opencode": {".config/opencode/opencode.json": '{"mcp": {"a": {}}, /* mine */ "theme": "x"}'},
    "vscode": {".config/Code/User/mcp.json": '{"servers": {"a": {}}, "inputs": []}'},
    "claude-desktop": {".config/Claude/claude_desktop_config.json": '{"preferences": {}}'},
    "openclaw": {
        ".openclaw/openclaw.json": "// top\n{\n  plugins: {\n    allow: ['a'],\n"
        '    slots: { memory: "lance" }, /* } */\n  },\n}\n'
    },
}


def host_findings(repo):
    return [check for check in repo.json("doctor")["checks"] if check["name"] == "hosts" and check["status"] != "ok"]


@pytest.mark.parametrize("host", THEIRS)
@pytest.mark.parametrize("is_new", [True, False])
def test_connecting_twice_changes_nothing_more_and_removing_restores_every_byte(repo, user, host, is_new, monkeypatch):
    monkeypatch.setattr(places, "app_folder", lambda name: str(user.root / ".config" / name))
    if host == "opencode":
        monkeypatch.setenv("XDG_CONFIG_HOME", str(user.root / ".config"))
    for name, text in {} if is_new else THEIRS[host].items():
        user.write(name, text)
    before = user.files()
    assert repo.json("connect", host, "--dry-run")["diff"] and user.files() == before
    assert repo.json("connect", host)["changed"]
    connected = user.files()
    assert all(b"vault" in connected[name] for name in THEIRS[host])
    assert any(name.endswith("skills/vault-memory/SKILL.md") for name in connected) == (host != "claude-desktop")
    assert repo.json("connect", host)["changed"] == [] and user.files() == connected and not host_findings(repo)
    repo.run("connect", host, "--remove")
    assert {
        name: data for name, data in user.files().items() if not name.startswith(".config/vault-indexer/")
    } == before
    assert "was not connected" in repo.run("connect", host, "--remove").stdout


@pytest.mark.slow
def test_the_registered_commands_run_with_a_bare_environment_and_among_a_projects_modules(user, tmp_path):
    repo = Folder(tmp_path / "it's my $(vault) ü")
    Vault.init(repo.root)
    repo.write("MEMORY.md", "- Lives in Ghent.\n")
    repo.run("config", "set", "sidecar.autostart", "off")
    for _ in range(2):
        repo.run("connect", "codex", "--scope", "pots")
    [group] = json.loads(user.read(".codex/hooks.json"))["hooks"]["SessionStart"]
    project = Folder(tmp_path / "project")
    for module in ("json", "click", "sitecustomize", "vault_indexer"):
        project.write(f"{module}.py", "raise SystemExit('this module is the project\\'s')")
    bare = {"PATH": os.defpath, "HOME": str(user.root), "PYTHONPATH": str(project.root), "PYTHONHOME": "/nowhere"}
    options = {"capture_output": True, "text": True, "cwd": project.root}
    event = '{"hook_event_name": "SessionStart"}'
    assert "Ghent" in subprocess.run(group["hooks"][0]["command"], shell=True, input=event, env=bare, **options).stdout
    server = tomllib.loads(user.read(".codex/config.toml"))["mcp_servers"]["vault-memory"]
    assert "--scope=pots" in server["args"] and server["env"]["XDG_CACHE_HOME"] == os.environ["XDG_CACHE_HOME"]
    assert not subprocess.run(
        [server["command"], *server["args"]], input="", env=bare | server["env"], **options
    ).stderr


def test_a_projects_pythonpath_reaches_neither_the_sidecar_nor_what_it_starts(repo, tmp_path, monkeypatch):
    repo.write("kiln.md", "- The kiln is new.\n")
    hook = repo.write(".git/hooks/pre-commit", f'#!/bin/sh\necho "[$PYTHONPATH]" > "{tmp_path}/seen"\n')
    hook.chmod(0o755)
    Folder(tmp_path / "project").write("json.py", "raise SystemExit(9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "project"))
    monkeypatch.setenv("VAULT_SIDECAR", "on")
    repo.run("config", "set", "--user", "model.name", "none")
    try:
        repo.run("sidecar", "start")
        repo.run("log", "Fired it.")
    finally:
        repo.run("sidecar", "stop")
    assert (tmp_path / "seen").read_text() == "[]\n"


def test_doctor_finds_a_connection_whose_program_no_longer_starts(repo, user, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(places, "AS_MODULE", (sys.executable, "-m", "gone.vault_indexer"))
        repo.run("connect", "codex")
    assert "no longer works" in host_findings(repo)[0]["message"]
    repo.run("connect", "codex")
    assert not host_findings(repo)
    assert "gone" not in user.read(".codex/hooks.json").replace(str(user.root.parent), "")


def test_connecting_openclaw_names_what_is_given_up_even_in_a_dry_run(repo, user):
    said = repo.run("connect", "openclaw", "--dry-run").stdout
    for loss in ("standing intents", "dreaming", "memory forget"):
        assert loss in said
    user.write(".openclaw/openclaw.json", THEIRS["openclaw"][".openclaw/openclaw.json"])
    assert "you give up the memory plugin lance" in repo.run("connect", "openclaw").stdout


def test_a_config_that_does_not_parse_is_named_and_nothing_is_written(repo, user):
    for text in ("{oops", "[]", '{"hooks": []}', '{"hooks": {"SessionStart": 3}}', b"\xff\xfe{\0}\0"):
        user.write(".claude/settings.json", text)
        before = user.files()
        assert "settings.json cannot be edited" in repo.run("connect", "claude-code", code=1).stderr
        assert user.files() == before


def test_links_modes_and_the_users_own_changes_are_kept(repo, user):
    real = user.write("dotfiles/settings.json", "{}")
    real.chmod(0o640)
    (user.root / ".claude").mkdir()
    (user.root / ".claude/settings.json").symlink_to(real)
    repo.run("connect", "claude-code")
    assert "hook claude-code" in real.read_text() and real.stat().st_mode & 0o777 == 0o640
    real.write_text(real.read_text().replace('"timeout": 10', '"timeout": 20'))
    skill = user.write(".claude/skills/vault-memory/SKILL.md", "mine")
    assert repo.json("connect", "claude-code")["changed"] == []
    assert "your own edits" in repo.run("connect", "claude-code", "--remove").stdout and skill.read_text() == "mine"


def test_doctor_finds_a_connection_that_has_come_apart(repo, user):
    repo.run("connect", "claude-code", "--read-only")
    user.write(".claude/settings.json", "{}")
    [finding] = host_findings(repo)
    assert finding["path"].endswith("settings.json") and finding["fix"] == "vault connect claude-code --read-only"


def test_a_hosts_own_variable_moves_its_files(repo, user, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(user.root / "work"))
    repo.run("connect", "claude-code")
    assert {"work/.claude.json", "work/settings.json"} < user.files().keys()


VALUES = st.recursive(
    st.integers() | st.text('a"\\/,}* \né', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.slow
@given(st.dictionaries(st.sampled_from("abc"), VALUES), VALUES, st.sampled_from([None, 1, "\t"]), st.booleans())
def test_an_edit_to_json_changes_one_value_and_can_be_taken_back(data, value, indent, is_json5):
    text = json5.dumps(data, indent=indent) if is_json5 else json.dumps(data, indent=indent)
    document = JsonText(text, json5.loads if is_json5 else json.loads)
    document.set(("x", "y", 0), value)
    assert json5.loads(document.text) == data | {"x": {"y": [value]}}
    document.remove("x", "y", 0)
    assert document.text == text
    for key in data:
        document.remove(key)
        assert key not in json5.loads(document.text)


PLUGIN_DRIVER = """
const [folder, pluginConfig] = [process.argv[1], JSON.parse(process.argv[2])];
const tools = {}, hooks = {};
let memory;
(await import(folder + "/index.js")).default.register({
  pluginConfig,
  registerTool: (make, { names }) => (tools[names[0]] = make),
  registerMemoryCapability: (capability) => (memory = capability),
  registerCli() {},
  registerHook: (name, handler) => (hooks[name] = handler),
  on: (name, handler) => (hooks[name] = handler),
});
const answers = {};
for (const sessionKey of ["agent:main:main", "agent:main:telegram:group:5", "agent:main:telegram:direct:9"]) {
  const context = { sessionKey, sessionId: sessionKey };
  const turn = await hooks.before_prompt_build({ prompt: "Remember: tabs. Where is the spare key?" }, context);
  const found = await tools.memory_search(context).execute("1", { query: "spare key", mode: "keyword" });
  await hooks.before_compaction({}, context);
  answers[sessionKey] = [turn.prependSystemContext ?? "", turn.prependContext ?? "", found.details.results.length];
}
const incognito = { sessionKey: "agent:main:dashboard:incognito-1", sessionId: "i" };
await hooks.before_prompt_build({ prompt: "Remember that I am leaving in March." }, incognito);
await hooks.session_end({}, incognito);
await tools.memory_log(incognito).execute("2", { text: "Leaving in March." }).catch(() => {});
const plan = (workspace) => memory.flushPlanResolver({ cfg: { agents: { defaults: { workspace } } }, nowMs: 1.8e12 });
console.log(JSON.stringify([answers, plan(pluginConfig.vault).relativePath, plan("/")]));
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node") and "CI" not in os.environ, reason="needs node")
def test_the_openclaw_plugin_gives_others_the_shared_view_and_keeps_nothing_of_an_incognito_thread(repo, user):
    repo.write("MEMORY.md", "- Lives in Ghent.\n")
    repo.write("memory/2025-03-02.md", FILLER + "- The spare key is under the fern.\n")
    repo.index()
    repo.run("connect", "openclaw")
    config = json5.loads(user.read(".openclaw/openclaw.json"))["plugins"]["entries"]["vault-memory"]["config"]
    folder = Path(places.host_folder("openclaw"), "extensions/vault-memory")
    argv = ["node", "--input-type=module", "-e", PLUGIN_DRIVER, str(folder), json.dumps(config)]
    answers, flushed, elsewhere = json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)
    opening, recalled, hits = answers.pop("agent:main:main")
    assert "Ghent" in opening and "fern" in recalled and hits and list(answers.values()) == [["", "", 0]] * 2
    assert flushed.startswith("memory/2027-01-1") and elsewhere is None
    assert repo.git("log", "--format=%s").count("Log 1 request") == 1 and b"March" not in b"".join(
        repo.files().values()
    )


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("codex", ".codex/config.toml", 'mcp_servers.a.command="x"\nmodel="y"\nsandbox_mode="read-only"\n'),
        ("cursor", ".cursor/mcp.json", '{"mcpServers":{\n // "old":{"command":"x"}\n}}'),
    ],
)
def test_dotted_keys_and_comments_alone_survive(repo, user, host, name, text):
    user.write(name, text)
    repo.run("connect", host)
    assert host != "codex" or tomllib.loads(user.read(name))["sandbox_mode"] == "read-only"
    repo.run("connect", host, "--remove")
    assert user.read(name) == text


def test_what_the_user_adds_to_our_entries_survives_and_so_do_its_limits(repo, user):
    user.write(".codex/hooks.json", '{"hooks": null}')
    repo.run("connect", "codex", "--read-only")
    config = user.read(".codex/config.toml")
    user.write(".codex/config.toml", config + 'MY_KEY = "1"\n\n# my note\n[profiles.p]\nmodel = "y"\n')
    user.write(".codex/hooks.json", user.read(".codex/hooks.json").replace("--read-only", "--read-only && sync"))
    assert "It keeps --read-only" in repo.json("connect", "codex")["notes"][0]
    assert "--read-only" in user.read(".codex/config.toml")
    assert "It had --read-only" in repo.run("connect", "codex", "--shared").stdout
    assert "MY_KEY" in user.read(".codex/config.toml") and '--shared && sync"' in user.read(".codex/hooks.json")
    repo.run("connect", "codex", "--remove")
    assert user.read(".codex/config.toml") == '\n# my note\n[profiles.p]\nmodel = "y"\n'


def test_a_config_that_disables_plugins_is_named(repo, user):
    user.write(".openclaw/openclaw.json", "{plugins: {enabled: false}}")
    assert "plugins.enabled" in repo.run("connect", "openclaw", code=1).stderr


def test_with_no_name_it_finds_the_installed_hosts_and_asks(repo, user, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda program: program == "gemini")
    user.write(".codex/config.toml", "")
    assert "found codex, gemini; name one" in repo.run("connect", code=2).stderr
    monkeypatch.setattr("click.confirm", lambda question, default: "Gemini" in question)
    assert _chosen_hosts(remove=False, can_ask=True, takes_all=False) == ["gemini"]
    assert [each["host"] for each in repo.json("connect", "--yes")["results"]] == ["codex", "gemini"]
    repo.run("connect", "--remove", "--yes")
    assert user.files() == {".codex/config.toml": b""}


def test_an_endpoints_key_is_passed_on_by_its_name(repo, user, monkeypatch):
    monkeypatch.setenv("MY_KEY", "never-written")
    repo.run("connect", "codex")
    repo.run("config", "set", "model.api_key_env", "MY_KEY")
    assert [finding["fix"] for finding in host_findings(repo)] == ["vault connect codex"]
    for host in ("codex", "gemini"):
        repo.run("connect", host)
    assert tomllib.loads(user.read(".codex/config.toml"))["mcp_servers"]["vault-memory"]["env_vars"] == ["MY_KEY"]
    assert json.loads(user.read(".gemini/settings.json"))["mcpServers"]["vault-memory"]["env"]["MY_KEY"] == "$MY_KEY"
    assert b"never-written" not in b"".join(user.files().values())


def test_claude_codes_own_notes_come_in_once_each_under_its_project(repo, user, checkout):
    shop, birds = checkout("my_shop.v2"), checkout("birds")
    folder = f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(shop.root))}/memory"
    user.write(f"{folder}/MEMORY.md", "# Memory\n- [Deploy](deploy.md) - how\n")
    user.write(f"{folder}/deploy.md", "\ufeff---\r\nname: deploy\r\ntype: project\r\n---\r\nDeploy with make ship.\r\n")
    user.write(
        f"{folder}/me.md",
        "---\nmetadata:\n  type: user\n  originSessionId: 9a8f3c1e-52b7-4d06-a1c9-7e0b64d2f835\n"
        "---\nIs colour-blind.\n",
    )
    user.write(f"{folder}/key.md", f"The token is {TOKEN}\n")
    user.write(".claude/projects/-gone-repo/memory/MEMORY.md", "Deploy by carrier pigeon.\n")
    offered = repo.run("connect", "claude-code").stdout
    assert "3 notes" in offered and "own memory stays on" in offered and not repo.texts("deploy")
    assert "key.md: it holds a secret" in repo.run("connect", "claude-code", "--import-memory").stdout
    with repo.open() as vault:
        assert "make ship" in vault.working_in(shop.root).context().context
        elsewhere = vault.working_in(birds.root)
        assert not elsewhere.search("deploy", mode="keyword").results
        assert elsewhere.search("colour-blind", mode="keyword").results
        vault.forget(vault.search("make ship", mode="keyword").results[0].path)
    assert repo.json("connect", "claude-code", "--import-memory")["imported"] == 0 and repo.is_clean


def test_where_others_can_write_to_openclaw_each_gets_a_session_of_their_own(repo, user):
    config = {"channels": {"telegram": {"allowFrom": [1, 9]}}, "agents": {"defaults": {"workspace": str(repo.root)}}}
    theirs = user.write(".openclaw/openclaw.json", text := json5.dumps(config))
    for _ in range(2):
        repo.run("connect", "openclaw")
    assert json5.loads(theirs.read_text())["session"] == {"dmScope": "per-channel-peer"}
    assert json5.loads(theirs.read_text())["agents"]["defaults"]["startupContext"] == {"enabled": False}
    repo.run("connect", "openclaw", "--remove")
    assert theirs.read_text() == text
