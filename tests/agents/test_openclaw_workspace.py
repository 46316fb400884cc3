import json
import os
import shutil
import subprocess

import pytest

from support.samples import REPOSITORY

pytestmark = pytest.mark.skipif(not shutil.which("node") and "CI" not in os.environ, reason="needs node")

# The contexts, and the order of the hooks, are those of OpenClaw 2026.9.6.
HOST = """
    const { guardWorkspace } = await import(process.argv[1]);
    const { vault, config, isLimited, runs } = JSON.parse(process.argv[2]);
    const hooks = {};
    const on = (name, handler) => (hooks[name] = handler);
    const guard = guardWorkspace({ on, registerHook: on }, () => config, vault, isLimited);
    const results = [];
    for (const { senderIsOwner, messages = [], skipsResolve, hasNoTools, ...fields } of runs) {
        const context = { workspaceDir: vault, trigger: "user", ...fields };
        const { sessionKey, workspaceDir, channel: messageChannel, senderId: requesterSenderId } = context;
        if (!skipsResolve) hooks.before_model_resolve({}, context);
        if (!hasNoTools) guard.noteTools({ sessionKey, messageChannel, requesterSenderId, senderIsOwner });
        const relativePaths = ["MEMORY.md", "USER.md"];
        const classes = await guard.classify({ cfg: config, workspaceDir, relativePaths });
        const trusted = classes.filter((each) => each.originClass === "agent").map((each) => each.relativePath);
        const bootstrapFiles = ["SOUL.md", ...trusted].map((name) => ({ name, missing: false }));
        if (config.hooks?.internal?.enabled !== false) {
            hooks["agent:bootstrap"]({ context: { sessionKey, workspaceDir, bootstrapFiles } });
        }
        hooks.before_prompt_build({ messages }, context);
        results.push({
            files: bootstrapFiles.map((file) => file.name),
            host_has: guard.loadedFor(context),
            is_guests: guard.isGuests(context),
            writes: !hooks.before_tool_call({ toolName: "write" }, { sessionKey })?.block,
        });
        hooks.agent_end({ messages }, context);
    }
    console.log(JSON.stringify(results));
"""
BOTH = ["MEMORY.md", "USER.md"]


def telegram(session, sender):
    fields = {"channel": "telegram", "senderId": sender, "senderIsOwner": sender == "111"}
    return {"sessionKey": f"agent:main:{session}"} | fields


def web_chat(is_admin):
    return {"sessionKey": "agent:main:main", "channel": "webchat", "senderId": "webchat-ui", "senderIsOwner": is_admin}


def replies(*times):
    return {"messages": [{"role": "assistant", "timestamp": time, "responseId": "x"} for time in times]}


def flush(*times, agent="main"):
    key = f"agent:{agent}:internal-session-effects:552c0f81"
    return {"sessionKey": key, "trigger": "memory", "senderIsOwner": False} | replies(*times)


COMMAND_LINE = {"sessionKey": "agent:main:main", "senderIsOwner": True}
SECOND_AGENT = web_chat(True) | {"sessionKey": "agent:helper:main"}
OWNERS = [COMMAND_LINE, web_chat(True), telegram("main", "111"), telegram("telegram:direct:111", "111")]
OTHERS = [
    web_chat(False),
    web_chat(None),
    web_chat(True) | {"hasNoTools": True},
    telegram("main", "999"),
    telegram("telegram:direct:999", "999"),
    telegram("telegram:group:-5", "111"),
    {"sessionKey": "agent:main:subagent:e71c975c", "channel": "webchat"},
    SECOND_AGENT,
]


@pytest.fixture
def host(tmp_path):
    vault = tmp_path.resolve() / "workspace"
    vault.mkdir()

    def run(*runs, is_limited=False, **config):
        config |= {"commands": {"ownerAllowFrom": ["tg:111"]}, "agents": {"defaults": {"workspace": str(vault)}}}
        given = json.dumps({"vault": str(vault), "config": config, "isLimited": is_limited, "runs": runs})
        module = (REPOSITORY / "hooks/openclaw/workspace.js").as_uri()
        argv = ["node", "--input-type=module", "-e", HOST, module, given]
        return json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)

    return run


@pytest.mark.parametrize("other", OTHERS)
def test_the_vaults_files_are_loaded_for_the_owner_alone(host, other):
    owners = {"files": ["SOUL.md", *BOTH], "host_has": BOTH, "is_guests": False, "writes": True}
    others = {"files": ["SOUL.md"], "host_has": [], "is_guests": True, "writes": True}
    assert host(*OWNERS, other, *OWNERS) == [owners] * len(OWNERS) + [others] + [owners] * len(OWNERS)


def test_a_turn_does_not_inherit_the_last_speaker(host):
    unannounced = {"skipsResolve": True}
    _, guest, owner = host(web_chat(True), telegram("main", "999") | unannounced, web_chat(True) | unannounced)
    assert guest["files"] == ["SOUL.md"]
    assert not owner["is_guests"]


@pytest.mark.parametrize("setting", [{"is_limited": True}, {"hooks": {"internal": {"enabled": False}}}])
def test_files_that_cannot_be_guarded_are_left_to_our_own_context(host, setting):
    [turn] = host(COMMAND_LINE, **setting)
    assert (turn["files"], turn["host_has"]) == (["SOUL.md"], [])


def test_another_workspace_keeps_its_files_and_its_flush(host, tmp_path):
    elsewhere = {"workspaceDir": str(tmp_path)}
    turn, flushed = host(SECOND_AGENT | elsewhere | replies(1), flush(1, agent="helper") | elsewhere)
    assert (turn["files"], turn["host_has"]) == (["SOUL.md", *BOTH], [])
    assert flushed["writes"]


@pytest.mark.parametrize("owner", OWNERS)
def test_the_owners_flush_writes_whoever_spoke_last_elsewhere(host, owner):
    assert host(owner | replies(1, 2), telegram("telegram:group:-5", "999") | replies(3), flush(1, 2))[-1]["writes"]


@pytest.mark.parametrize("other", OTHERS)
def test_nobody_elses_flush_writes_whoever_spoke_last_elsewhere(host, other):
    flushed = host(other | replies(1), COMMAND_LINE | replies(2), flush(1))[-1]
    assert not flushed["writes"]
    assert flushed["files"] == ["SOUL.md"]


def test_a_session_that_a_guest_shares_is_not_flushed(host):
    turns = [telegram("main", "999") | replies(1), telegram("main", "111") | replies(1, 2)]
    assert not host(*turns, flush(1, 2))[-1]["writes"]


def test_a_conversation_that_was_never_heard_is_not_flushed(host):
    assert not host(COMMAND_LINE | replies(1), flush(2))[-1]["writes"]
