import json
import os
import shutil
import subprocess

import pytest

from support.samples import REPOSITORY

pytestmark = pytest.mark.skipif(not shutil.which("node") and "CI" not in os.environ, reason="needs node")

NAMED = {"commands": {"ownerAllowFrom": ["telegram:1"]}}
TWO_AGENTS = {"agents": {"entries": {"work": {"default": True}, "family": {}}}}


def telegram(sender):
    return {"channel": "telegram", "senderId": sender}


def allowing(*senders):
    return {"channels": {"telegram": {"allowFrom": senders}}}


OWNER = [
    ({}, "agent:main:main", {}),
    ({}, "agent:main:dashboard:abc", {"channel": "webchat", "senderId": "openclaw-control-ui", "isAdmin": True}),
    ({}, "agent:main:cron:7:run:1", {"senderIsOwner": False}),
    (NAMED, "agent:main:main", telegram("1")),
    (NAMED, "agent:main:telegram:direct:1", {}),
    ({}, "agent:main:slack:default:direct:u1:thread:17", {"senderIsOwner": True, "requesterSenderId": "U1"}),
    ({}, "agent:main:incident-42", {}),
    ({"commands": {"ownerAllowFrom": ["tg:1"]}}, "agent:main:main", telegram("1")),
    (allowing(1), "agent:main:main", telegram("1")),
    (TWO_AGENTS, "agent:work:main", {}),
]
OTHERS = [
    ({}, None, {}),
    (NAMED, "agent:main:main", telegram("9")),
    (NAMED, "agent:main:main", {"channel": "discord", "senderId": "1"}),
    (NAMED, "agent:main:main", {"messageChannel": "telegram", "requesterSenderId": "9", "senderIsOwner": False}),
    (NAMED, "agent:main:telegram:direct:9", {"senderIsOwner": True}),
    (NAMED, "agent:main:telegram:group:5", telegram("1") | {"senderIsOwner": True}),
    (allowing("*"), "agent:main:main", telegram("*")),
    (allowing(1, 9), "agent:main:main", telegram("9")),
    ({}, "agent:main:main", {"messageChannel": "webchat", "senderIsOwner": False}),
    ({}, "agent:main:main", {"channel": "webchat"}),
    ({}, "agent:main:voice:15550100", {}),
    ({}, "agent:main:hook:gmail:18c", {}),
    ({}, "agent:main:subagent:1", {}),
    (TWO_AGENTS, "agent:family:main", {}),
]


def ask(function, arguments):
    module = (REPOSITORY / "hooks/openclaw/speaker.js").as_uri()
    script = f"""
        const {{ {function} }} = await import(process.argv[1]);
        console.log(JSON.stringify(JSON.parse(process.argv[2]).map((each) => {function}(...each))));
    """
    argv = ["node", "--input-type=module", "-e", script, module, json.dumps(arguments)]
    return json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)


def test_only_the_owner_is_the_owner():
    answers = ask("isOwner", [[config, context | {"sessionKey": key}] for config, key, context in OWNER + OTHERS])
    assert [case for case, answer in zip(OWNER + OTHERS, answers, strict=True) if answer] == OWNER


def test_another_sessions_message_is_not_a_persons():
    contexts = [{}, {"trigger": "cron"}, {"trigger": "user", "inputProvenance": {"kind": "inter_session"}}]
    assert ask("isTypedByAPerson", [[each] for each in contexts]) == [True, False, False]
