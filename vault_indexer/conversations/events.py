"""Turns one host's transcript events into what the user and the assistant said, and the tools that were called."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

Event = dict[str, Any]

SAID, ANSWERED, CALLED, EDITED, NOTICE = "user", "assistant", "tool", "edit", "notice"
_NOT_SAID = ("isMeta", "isCompactSummary", "isSidechain", "isApiErrorMessage")
_EDITS = re.compile(r"(?i)edit|write|replace|patch|create")
_NAMES_A_FILE = ("file_path", "filePath", "notebook_path", "path", "files")
_PATCHED = re.compile(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)$")
_FORGETS = re.compile(r"\bvault(?:-indexer)?\b[^\n;|&]* forget ")


class Message(NamedTuple):
    """One thing that happened in a conversation.

    For a tool call, `text` is the tool's name, with the program if the tool is a shell. For an edit, `text` is the
    file. A notice is a prompt that came from a timer or the host.
    """

    role: str
    text: str
    at: datetime | None


@dataclass
class Transcript:
    """A stretch of one conversation, as read from a host's file. Reading goes on at `position`, unless it `has_ended`.

    `skipped` counts the lines that were damaged or of an unknown kind. `summary` comes from the host's last compaction.
    """

    messages: list[Message] = field(default_factory=list)
    position: int = 0
    has_ended: bool = True
    skipped: int = 0
    is_group: bool = False
    is_scripted: bool = False
    is_subagent: bool = False
    summary: str = ""
    folders: list[str] = field(default_factory=list)
    branch: str = ""

    def note_folder(self, folder: object) -> None:
        self.folders += [folder] if folder and isinstance(folder, str) and folder not in self.folders else []


def read_events(host: str, lines: Iterable[bytes | str], transcript: Transcript) -> Transcript:
    reader, known = _READERS[host]
    for line in lines:
        if not line.strip():
            continue
        try:
            event = json.loads(line)
            transcript.skipped += bool(known) and event["type"] not in known
            messages = [Message(role, text, _time(event)) for role, text in reader(event, transcript)]
            transcript.messages += [each for each in messages if each.text.strip()]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError, OSError):
            transcript.skipped += 1
    return transcript


def files_edited_by(tool: str, arguments: object) -> list[str]:
    """The files that a tool call edits, from its arguments as a transcript or a hook gives them."""
    if not _EDITS.search(tool) or "memory_" in tool:
        return []
    texts = list(_texts_in(arguments))
    named = [text for key, text in texts if key in _NAMES_A_FILE]
    return list(dict.fromkeys(named or (path.strip() for _, text in texts for path in _PATCHED.findall(text))))


def _texts_in(value: object, key: str = "", depth: int = 3) -> Iterator[tuple[str, str]]:
    """Each string, with the name of its field. A tool that edits several files has a list of names, or of edits."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list) and depth:
        for name, each in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _texts_in(each, name, depth - 1)


def _claude_code(event: Event, transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Reads an event of Claude Code. A fork starts with a copy of its parent conversation, which is skipped."""
    transcript.note_folder(event.get("cwd"))
    transcript.branch = str(event.get("gitBranch") or transcript.branch)
    transcript.is_scripted |= str(event.get("entrypoint")).startswith("sdk")
    if event.get("forkedFrom"):
        return
    if event["type"] == "attachment" and (queued := event.get("attachment") or {}).get("type") == "queued_command":
        is_typed = (queued.get("origin") or {"kind": "human"})["kind"] == "human" and not event.get("isSidechain")
        yield from _content(SAID if is_typed else NOTICE, queued["prompt"])
    elif event["type"] in (SAID, ANSWERED):
        said = _content(event["type"], event["message"]["content"])
        if any(map(event.get, _NOT_SAID)) or event.get("promptSource") == "system":
            yield from ((NOTICE, text) for role, text in said if role == SAID)
        else:
            yield from (each for each in said if not each[1].startswith("[Request interrupted"))


def _vscode(event: Event, _: Transcript) -> Iterator[tuple[str, str]]:
    if event["type"] == "assistant.message":
        yield ANSWERED, event["data"]["content"]


def _codex(event: Event, transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Reads a Codex event. `response_item` repeats messages with instructions mixed in, so only its calls count."""
    payload = event["payload"]
    kind = payload.get("type")
    if event["type"] == "session_meta":
        transcript.note_folder(payload.get("cwd"))
        transcript.branch = str((payload.get("git") or {}).get("branch") or "")
        transcript.is_scripted = payload.get("source") == "exec"
        transcript.is_subagent = isinstance(payload.get("source"), dict) and "subagent" in payload["source"]
    elif event["type"] == "compacted":  # The message's first line only introduces the summary.
        transcript.summary = str(payload.get("message") or "").partition("\n")[2]
    elif event["type"] == "response_item" and kind in ("function_call", "custom_tool_call"):
        yield from _call(
            payload["name"], json.loads(payload.get("arguments") or "{}") or {"input": payload.get("input")}
        )
    elif event["type"] == "event_msg" and kind in ("user_message", "agent_message"):
        yield from _content(SAID if kind == "user_message" else ANSWERED, payload["message"])
    elif kind == "item_completed" and (item := payload["item"])["type"] in ("UserMessage", "AgentMessage"):
        yield from _content(SAID if item["type"] == "UserMessage" else ANSWERED, item["content"])


def _openclaw(event: Event, _: Transcript) -> Iterator[tuple[str, str]]:
    message = event["message"] if event["type"] == "message" else {}
    # `provenance` marks a message that another session or the system sent in the user's place.
    origin = (message.get("provenance") or {}).get("kind", "external_user")
    if message.get("role") in (SAID, ANSWERED) and origin == "external_user":
        yield from _content(message["role"], message["content"])


def _content(role: str, content: str | list[Event]) -> Iterator[tuple[str, str]]:
    blocks: list[Event] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    texts = (block["text"].strip() for block in blocks if block["type"].lower() == "text")
    yield role, "\n\n".join(texts).encode(errors="replace").decode()
    for block in blocks:
        if block["type"] in ("tool_use", "toolCall"):
            yield from _call(block["name"], block.get("input") or block.get("arguments") or {})


def _call(name: str, arguments: Event) -> Iterator[tuple[str, str]]:
    """A tool's name, and the leading plain words of its command. The rest of a command may be private."""
    command = arguments.get("command") or arguments.get("cmd") or ""
    command = command[-1] if isinstance(command, list) else command
    words = re.match(r"(?:[a-z][a-z.-]{0,30}(?: |$)){0,2}", command)
    yield CALLED, "memory_forget" if _FORGETS.search(command) else f"{name} {words[0] if words else ''}".strip()
    yield from ((EDITED, path) for path in files_edited_by(name, arguments))


def _time(event: Event) -> datetime | None:
    written = event.get("timestamp") or event.get("message", {}).get("timestamp")
    if isinstance(written, int | float):
        return datetime.fromtimestamp(written / 1000, UTC).astimezone()
    return datetime.fromisoformat(written).astimezone() if written else None


def can_read(host: str) -> bool:
    return host in _READERS


_Reader = Callable[[Event, Transcript], Iterator[tuple[str, str]]]
# Each host's reader, and the kinds of line that the host is known to write, if we have a list of them.
_READERS: dict[str, tuple[_Reader, list[str]]] = {
    "claude-code": (
        _claude_code,
        "user assistant system summary attachment progress queue-operation file-history-snapshot last-prompt "  # noqa: SIM905
        "file-history-delta custom-title ai-title permission-mode mode api-request api-request-route "
        "api-request-blob api-request-shape atis-latch call-started tools-used cost-state".split(),
    ),
    "codex": (
        _codex,
        [
            "session_meta",
            "response_item",
            "event_msg",
            "turn_context",
            "compacted",
            "world_state",
            "token_usage_record",
        ],
    ),
    "vscode": (_vscode, []),
    "openclaw": (
        _openclaw,
        "session message custom_message custom compaction reset branch_summary model_change "  # noqa: SIM905
        "thinking_level_change label session_info".split(),
    ),
}
