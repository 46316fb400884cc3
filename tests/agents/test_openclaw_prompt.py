"""OpenClaw's system prompt stays the same within a conversation, so that the provider's cache holds."""

import json
import os
import shutil
import subprocess

import pytest

from vault_indexer.agents.hooks import answer_event

pytestmark = pytest.mark.usefixtures("no_model")
needs_node = pytest.mark.skipif(not shutil.which("node") and "CI" not in os.environ, reason="needs node")

# Answers each line of its stdin with what the plugin adds to that turn.
HOST = """
    const { readFileSync } = await import("node:fs");
    const folder = process.argv[1], handlers = [], ignore = () => {};
    const config = JSON.parse(readFileSync(`${folder}/openclaw.json`));
    (await import(`${folder}/extensions/vault-memory/index.js`)).default.register({
        config, pluginConfig: config.plugins.entries["vault-memory"].config, on: (...each) => handlers.push(each),
        registerHook: ignore, registerTool: ignore, registerMemoryCapability: ignore, registerCli: ignore,
    });
    const [, build] = handlers.findLast(([name]) => name === "before_prompt_build");
    for await (const line of (await import("node:readline")).createInterface({ input: process.stdin })) {
        const context = { sessionId: "s1", sessionKey: "agent:main:main", trigger: "heartbeat", ...JSON.parse(line) };
        const { prependSystemContext = "", prependContext = "" } = await build({}, context);
        console.log(JSON.stringify([prependSystemContext, prependContext]));
    }
"""


@pytest.fixture
def turn(repo, user):
    repo.run("connect", "openclaw")
    argv = ["node", "--input-type=module", "-e", HOST, user.root / ".openclaw"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:

        def take(**context):
            print(json.dumps(context), file=host.stdin, flush=True)
            return json.loads(host.stdout.readline())

        yield take


@pytest.mark.slow
@needs_node
def test_the_plugin_pins_the_owners_text_and_gives_it_to_nobody_else(repo, turn):
    repo.run("store", "Always water the ferns first.", "--category", "rule")
    first, _ = turn()
    assert "ferns" in first
    assert turn(channel="telegram", senderId="9") == ["", ""]
    assert turn(channel="webchat") == ["", ""]

    repo.run("store", "Never prune in frost.", "--category", "rule")
    system, for_the_turn = turn()
    assert system == first
    assert "Never prune in frost" in for_the_turn

    config = repo.read(".vault/config.toml")
    repo.write(".vault/config.toml", "not = = toml")
    assert turn() == ["", ""], "a line may have been forgotten meanwhile"
    repo.write(".vault/config.toml", config)
    assert turn()[0] == first
    assert turn(channel="webchat") == ["", ""]


def start(repo, pinned=None):
    event = {"hook_event_name": "SessionStart", "session_id": "s1", "pinned": pinned}
    with repo.open() as vault:
        reply = answer_event(vault, "openclaw", json.dumps(event), read_only=False)
    return reply["pinned"], reply["hookSpecificOutput"]["additionalContext"]


def test_a_log_and_a_rule_that_crowd_a_full_context_leave_the_pinned_text_as_it_was(repo):
    repo.run("config", "set", "recall.context_chars", "2000")
    pots = "".join(f"- Owns the pot with the number {n}, which is blue.\n" for n in range(60))
    repo.write("USER.md", f"## Pots\n{pots}## Health\n- {'Has a weak back. ' * 70}\n")
    first, _ = start(repo)
    assert "Left out: Health" in first
    repo.run("log", "Booked the vet.")
    repo.run("store", "Never prune in frost, and not in a drought either.", "--category", "rule")
    assert first.count("Owns") > start(repo)[0].count("Owns")

    system, for_the_turn = start(repo, first)
    assert system == first
    assert "Booked the vet" in for_the_turn
    assert "Never prune" in for_the_turn
    assert "Owns" not in for_the_turn

    repo.write("USER.md", f"## Pots\n{pots}")
    assert "Health" not in start(repo, first)[0]


PEOPLE = "## Otto\n- Avoid:\n  - nuts\n## Ines\n- Likes tea\n"


def test_an_addition_comes_under_its_heading(repo):
    repo.write("USER.md", PEOPLE)
    first, _ = start(repo)
    repo.write("USER.md", PEOPLE + "- Rides a bike\n")
    system, for_the_turn = start(repo, first)
    assert system == first
    assert for_the_turn.endswith("### Ines\n- Rides a bike\n</recalled-context>")
    assert "Otto" not in for_the_turn


@pytest.mark.parametrize(
    "now", [PEOPLE.replace("nuts", "eggs"), "## Ines\n- Avoid:\n  - nuts\n## Otto\n- Likes tea\n", ""]
)
def test_a_line_that_is_corrected_moved_or_forgotten_replaces_the_pinned_text(repo, now):
    repo.write("USER.md", PEOPLE)
    first, _ = start(repo)
    repo.write("USER.md", now)
    system, for_the_turn = start(repo, first)
    assert system != first
    assert (system, for_the_turn) == start(repo)
