"""Answers a host's hook events. Claude Code and Codex share one format, and our OpenClaw plugin speaks it too."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from vault_indexer.errors import UsageError, VaultError
from vault_indexer.vault import Vault

HOSTS = ("claude-code", "codex", "openclaw")


def answer_event(vault: Vault, host: str, text: str, read_only: bool) -> dict[str, Any] | None:
    """The host's JSON reply, if there is anything to say."""
    event = _parsed(text)
    name, conversation = _field(event, "hook_event_name"), vault.conversation(_field(event, "session_id") or None)
    # A subagent's prompt is its parent's words, and what it is given never reaches that parent.
    if subagent := _field(event, "agent_id"):
        conversation.id = conversation.id and f"{conversation.id}/{subagent}"
    conversation.captures &= not (read_only or subagent)
    context = ""
    if name == "SessionStart":
        with suppress(VaultError):
            conversation.capture(wait=0)
        context = conversation.start(has_lost_context=_field(event, "source") in ("compact", "clear"))
    elif name == "UserPromptSubmit":
        context = conversation.prompt(_field(event, "prompt"))
    elif name in ("PreCompact", "SessionEnd") and conversation.captures:
        conversation.capture(_user_messages(host, _field(event, "transcript_path")))
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}} if context else None


def _parsed(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(text.removeprefix("\ufeff")), dict):
            return event
    raise UsageError("a hook reads the host's event on stdin, as one JSON object")


def _field(event: dict[str, Any], name: str) -> str:
    value = event.get(name)
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _user_messages(host: str, transcript: str) -> list[str]:
    from vault_indexer.transcripts.sources import read_file

    with suppress(OSError, ValueError):
        return [turn.text for turn in read_file(host, Path(transcript).expanduser()).turns if turn.role == "user"]
    return []
