"""A hook's reply in each host's form. The launcher needs it when time is up, so it imports little."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from vault_indexer.agents.host_table import EDITING, HOSTS, PROMPT, START, SUBAGENT

GIVING_CONTEXT = (START, SUBAGENT, PROMPT, EDITING)
TOO_LATE = "Memory did not answer in time, so nothing was recalled. Use memory_search, or run `vault doctor`."
LATE_WARNING = f"<memory-warning>\n{TOO_LATE}\n</memory-warning>"


def reply_to(host: str, event_name: str, context: str) -> dict[str, Any]:
    if host == "cursor":
        is_editing = HOSTS[host].events.get(event_name) == EDITING
        return ({} if is_editing else {"continue": True}) | {"additional_context": context}
    # Copilot CLI runs VS Code's hooks, and reads only this field.
    for_copilot = {"additionalContext": context} if host == "vscode" else {}
    return for_copilot | {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": context}}


def late_reply(host: str, event_name: str) -> str:
    """The line to print for a hook that has run out of time. It is empty where a host takes no text."""
    takes_text = host in HOSTS and HOSTS[host].events.get(event_name) in GIVING_CONTEXT
    return json.dumps(reply_to(host, event_name, LATE_WARNING)) + "\n" if takes_text else ""


def host_and_event(arguments: Sequence[str], event: str) -> tuple[str, str]:
    """Their names, from a hook's command line and its stdin. A name that we do not know is empty."""
    host = next((each for each in map(str.lower, arguments) if each in HOSTS), "")
    with suppress(ValueError, RecursionError, AttributeError, TypeError, KeyError):
        fields = json.loads(event.removeprefix("\ufeff"))
        if (name := fields.get("hook_event_name") or fields.get("hookEventName")) in HOSTS[host].events:
            return host, name
    return host, ""
