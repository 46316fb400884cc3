"""Conversations as the hosts record them."""

import json
from datetime import UTC, datetime, timedelta

NOW = datetime.now(UTC)
CLAUDE = ".claude/projects/-w/s1.jsonl"


def jsonl(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def claude(role, content, days_ago=0, **more):
    at = (NOW - timedelta(days_ago)).isoformat().replace("+00:00", "Z")
    return {"type": role, "timestamp": at, "message": {"role": role, "content": content}, **more}


def openclaw(role, text):
    message = {"role": role, "content": [{"type": "text", "text": text}], "timestamp": NOW.timestamp() * 1000}
    return {"type": "message", "message": message}
