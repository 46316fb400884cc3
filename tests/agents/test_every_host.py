"""Each host keeps a turn and is told about a file, from its own events alone."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support.transcripts import jsonl, openclaw
from vault_indexer.agents.hooks import answer_event
from vault_indexer.agents.host_table import EDITING, HOSTS, PROMPT, START, STOP
from vault_indexer.conversations.events import files_edited_by
from vault_indexer.system import working_copy

needs_node = pytest.mark.skipif(not shutil.which("node") and "CI" not in os.environ, reason="needs node")
pytestmark = pytest.mark.usefixtures("no_model")

RULE, REPLY = "Never retry a declined card.", "The gateway timed out, so each retry reuses its key."
PATCH = "*** Begin Patch\n*** Update File: billing.py\n@@\n-1\n+2\n*** End Patch"
# Each host's file of hooks, its call that edits a file, and its field for the last reply.
WIRING = {
    "claude-code": (".claude/settings.json", "Edit", {"file_path": "billing.py"}, "last_assistant_message"),
    "codex": (".codex/hooks.json", "apply_patch", {"command": PATCH}, "last_assistant_message"),
    "gemini": (".gemini/settings.json", "replace", {"file_path": "billing.py"}, "prompt_response"),
    "cursor": (".cursor/hooks.json", "Write", {"file_path": "billing.py"}, "text"),
    "vscode": (".copilot/hooks/vault-memory.json", "replace_string_in_file", {"filePath": "billing.py"}, None),
}


@pytest.fixture
def shop(checkout):
    return checkout("shop")


def event_named(host, kind):
    return next(name for name, each in HOSTS[host].events.items() if each == kind)


def send(repo, shop, host, kind, session="s1", **fields):
    event = {"hook_event_name": event_named(host, kind), "session_id": session, "cwd": str(shop.root), **fields}
    return json.loads(repo.run("hook", host, stdin=json.dumps(event)).stdout or "{}")


def kept(repo, host):
    notes = sorted(Path(working_copy.conversations_folder(str(repo.root)), host).glob("*.md"))
    return [line[2:] for note in notes for line in note.read_text().splitlines() if line.startswith("- ")]


def node(script, *arguments):
    argv = ["node", "--input-type=module", "-e", script, *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, check=True, text=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize("host", WIRING)
def test_a_turn_is_kept_and_given_at_the_next_edit_of_its_file(repo, user, shop, host):
    hooks, tool, arguments, reply_field = WIRING[host]
    repo.run("connect", host)
    (installed,) = json.loads(user.read(hooks))["hooks"][event_named(host, EDITING)]
    assert re.search(installed.get("matcher", ""), tool)
    transcript = user.write("chat.jsonl", jsonl({"type": "assistant.message", "data": {"content": REPLY}}))
    send(repo, shop, host, PROMPT, prompt=RULE)
    time.sleep(0.02)  # A file's clock is coarser than the prompt's.
    shop.write("billing.py", "1\n")
    send(repo, shop, host, STOP, **{reply_field: REPLY} if reply_field else {"transcript_path": str(transcript)})
    assert kept(repo, host) == [f"User: {RULE}", f"Assistant: {REPLY}", "Changed: billing.py"]

    assert not send(repo, shop, host, EDITING, "s2", tool_name="read_file", tool_input={"filePath": "billing.py"})
    reply = send(repo, shop, host, EDITING, "s2", tool_name=tool, tool_input=arguments)
    fields = reply | reply.pop("hookSpecificOutput", {})
    assert RULE in fields.get("additionalContext", fields.get("additional_context"))
    assert fields.keys() <= {"hookSpecificOutput", "hookEventName", "additionalContext", "additional_context"}
    assert not send(repo, shop, host, EDITING, "s2", tool_name=tool, tool_input=arguments)


@pytest.mark.parametrize("host", WIRING)
def test_a_start_tells_the_user_whose_memory_it_has(repo, user, shop, host):
    event = {"hook_event_name": event_named(host, START), "session_id": "s1", "cwd": str(shop.root)}

    def line(**fields):
        with repo.open() as vault:
            return answer_event(vault, host, json.dumps(event | fields), read_only=False).get("systemMessage")

    can_show = host != "cursor"
    assert line() == ("vault: memory of the project shop" if can_show else None)
    assert line(source="compact") is None
    assert line(session_id="s2", cwd=str(user.root)) == ("vault: general memory, in no project" if can_show else None)


def test_the_user_is_told_once_that_a_conversation_has_gone_off_the_record(vault, shop):
    def line(prompt):
        event = {"hook_event_name": PROMPT, "session_id": "s1", "cwd": str(shop.root), "prompt": prompt}
        return (answer_event(vault, "claude-code", json.dumps(event), read_only=False) or {}).get("systemMessage")

    assert line("Fix the checkout.") is None
    assert "nothing more of this conversation is kept" in line("Don't save this.")
    assert line("Off the record: I may quit.") is None


def test_copilot_cli_is_connected_by_its_name_and_gets_the_tools(repo, user):
    assert repo.json("connect", "copilot")["host"] == "vscode"
    assert "mcp" in json.loads(user.read(".copilot/mcp-config.json"))["mcpServers"]["vault-memory"]["args"]


def test_copilots_edit_hook_succeeds_when_our_program_is_gone(repo, user):
    repo.run("connect", "vscode")
    before = user.read(WIRING["vscode"][0])
    repo.run("connect", "vscode")
    assert user.read(WIRING["vscode"][0]) == before
    (handler,) = json.loads(before)["hooks"][EDITING]
    gone = re.sub(r"vault[-_]indexer(?= --vault)", "gone", handler["command"])
    done = subprocess.run(gone, shell=True, capture_output=True, input=b"{}")
    assert b"gone" in done.stderr and (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize(
    ("tool", "arguments", "files"),
    [
        ("editFiles", {"files": ["a.py", "b.py"]}, ["a.py", "b.py"]),
        ("multi_replace_string_in_file", {"replacements": [{"filePath": "a.py"}, {"filePath": "a.py"}]}, ["a.py"]),
        ("apply_patch", PATCH, ["billing.py"]),
        ("Write", {"file_path": "a.patch", "content": PATCH}, ["a.patch"]),
        ("Edit", {"file_path": 3, "files": [None]}, []),
    ],
)
def test_the_files_of_an_edit(tool, arguments, files):
    assert files_edited_by(tool, arguments) == files


def test_geminis_words_for_no_reply_are_no_reply(repo, user, shop):
    repo.run("connect", "gemini")
    send(repo, shop, "gemini", PROMPT, prompt=RULE)
    send(repo, shop, "gemini", STOP, prompt_response="[no response text]")
    assert kept(repo, "gemini") == [f"User: {RULE}"]


@pytest.mark.slow
def test_a_subagents_task_in_vs_code_is_not_kept_as_the_users(repo, user, shop):
    repo.run("connect", "vscode")
    send(repo, shop, "vscode", PROMPT, prompt=RULE)
    send(repo, shop, "vscode", "SubagentStart", agent_id="a1")
    send(repo, shop, "vscode", PROMPT, prompt="List each caller of the gateway.")
    send(repo, shop, "vscode", PROMPT, prompt="And log each attempt.")
    send(repo, shop, "vscode", STOP)
    assert kept(repo, "vscode") == [f"User: {RULE}", "User: And log each attempt."]


@pytest.mark.slow
@pytest.mark.parametrize("host", ["cursor", "vscode"])
def test_a_compaction_lets_a_line_be_given_again(repo, user, shop, host):
    repo.run("store", "Amounts in billing.py are cents.")
    edit = {"tool_name": "Write", "tool_input": {"file_path": "billing.py"}}
    assert send(repo, shop, host, EDITING, **edit) and not send(repo, shop, host, EDITING, **edit)
    send(repo, shop, host, "PreCompact")
    assert "cents" in str(send(repo, shop, host, EDITING, **edit))


def test_connect_promises_the_past_only_where_it_is_read(repo, user):
    said = {host: repo.json("connect", host)["conversations"] for host in ("codex", "gemini", "cursor")}
    assert "past ones too" in said["codex"][0] and "from now on" in said["gemini"][0]
    assert said["cursor"][1].startswith("Codex, Cursor and Gemini CLI will be shown them")


OPENCODE = """
    const [plugin, directory, prompt, reply] = process.argv.slice(1);
    const tui = { showToast: async ({ body }) => console.log(body.message) };
    const client = { tui, session: { get: async () => ({ data: { directory } }) } };
    const hooks = await (await import(plugin)).VaultMemory({ client, directory });
    const sessionID = "s1", parts = [{ id: "p1", type: "text", text: prompt }], result = { output: "Edited." };
    await hooks["chat.message"]({ sessionID }, { message: { id: "m1" }, parts });
    await hooks["tool.execute.after"]({ sessionID, tool: "edit", args: { filePath: "billing.py" } }, result);
    await hooks["experimental.text.complete"]({ sessionID, messageID: "m2" }, { text: reply });
    await hooks.event({ event: { type: "session.idle", properties: { sessionID } } });
    await hooks.dispose();
    const systems = [["You are opencode."], ["You are a title generator. You output ONLY a thread title."]];
    for (const system of systems) await hooks["experimental.chat.system.transform"]({ sessionID }, { system });
    console.log(systems.map((system) => system.length).join());
    console.log(result.output);
"""


@pytest.mark.slow
@needs_node
def test_opencodes_plugin_keeps_a_turn_and_adds_to_an_edits_result(repo, user, shop, tmp_path):
    repo.run("store", "Amounts in billing.py are cents.")
    (installed,) = (each for each in repo.json("connect", "opencode")["changed"] if each.endswith(".js"))
    result = node(OPENCODE, shutil.copy(installed, tmp_path / "plugin.mjs"), shop.root, RULE, REPLY)
    toast, system_parts, result = result.split("\n", 2)
    assert toast == "vault: memory of the project shop"
    assert system_parts == "2,1"
    assert result.startswith("Edited.\n\n")
    assert "cents" in result
    assert kept(repo, "opencode") == [f"User: {RULE}", f"Assistant: {REPLY}"]


OPENCLAW = """
    const { readFileSync } = await import("node:fs");
    const [folder, turns] = process.argv.slice(1);
    const config = JSON.parse(readFileSync(`${folder}/openclaw.json`)), handlers = [], ignore = () => {};
    (await import(`${folder}/extensions/vault-memory/index.js`)).default.register({
        config, pluginConfig: config.plugins.entries["vault-memory"].config, on: (...each) => handlers.push(each),
        registerHook: ignore, registerTool: ignore, registerMemoryCapability: ignore, registerCli: ignore,
    });
    const messages = [];
    for (const { prompt, reply, ...fields } of JSON.parse(turns)) {
        const context = { sessionId: "s1", sessionKey: "agent:main:main", trigger: "user", ...fields };
        const fire = (name, event) => Promise.all(handlers.map(([own, run]) => own === name && run(event, context)));
        await fire("before_model_resolve", {});
        await fire("before_prompt_build", { prompt, messages });
        messages.push({ role: "user", content: prompt });
        if (reply) messages.push({ role: "assistant", content: [{ type: "text", text: reply }] });
        await fire("agent_end", { messages });
    }
"""


@pytest.mark.slow
@needs_node
def test_openclaws_plugin_keeps_the_owners_turns_once(repo, user):
    repo.run("connect", "openclaw")
    turns = [
        {"prompt": RULE, "reply": REPLY},
        {"prompt": "This turn fails."},
        {"prompt": "Read the heartbeat file.", "reply": "All is quiet.", "trigger": "heartbeat"},
        {"prompt": "I am a guest.", "reply": "Hello, guest.", "channel": "telegram", "senderId": "9"},
    ]
    node(OPENCLAW, user.root / ".openclaw", json.dumps(turns))
    expected = [f"User: {RULE}", f"Assistant: {REPLY}", "User: This turn fails."]
    assert kept(repo, "openclaw") == expected

    # OpenClaw dates its own copy of a prompt later than the hook has heard it.
    later = [openclaw("user", RULE), openclaw("assistant", REPLY)]
    for event in later:
        event["message"]["timestamp"] = (time.time() + 5) * 1000
    user.write(".openclaw/agents/main/sessions/s1.jsonl", jsonl(*later))
    repo.run("index")
    assert kept(repo, "openclaw") == expected
