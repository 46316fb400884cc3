"""Answers a host's hook events. Our plugins for OpenClaw and OpenCode speak Claude Code's format."""

import json
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from vault_indexer.agents import claude_memory
from vault_indexer.agents.host_table import COMPACTED, COMPACTING, EDITING, END, HOSTS, PROMPT, START, STOP, SUBAGENT
from vault_indexer.agents.replies import GIVING_CONTEXT, LATE_WARNING, reply_to
from vault_indexer.conversations.events import files_edited_by
from vault_indexer.conversations.state import DELEGATED, States, Unwritten, key_of
from vault_indexer.errors import Busy, SwitchedOff, UsageError, VaultError
from vault_indexer.index.hurry import OutOfTime, answering_within
from vault_indexer.recall.conversation import Conversation, Limit
from vault_indexer.recall.ledger import Ledger
from vault_indexer.vault import Vault

HOOK_HOSTS = tuple(name for name, host in HOSTS.items() if host.events)
# Gemini CLI tells a headless run from a person only by putting the opening context before the prompt.
_GEMINI_OPENING, _GEMINI_HEADLESS = "Long-term memory is connected.", "<hook_context>"
_GEMINI_SILENCE = "[no response text]"
_FIRST_LINE_BYTES = 1_000_000
_DELEGATING_SECONDS = 10
_MOST_SECONDS, _CAPTURE_SECONDS = 4.8, 3


def answer_event(vault: Vault, host: str, text: str, read_only: bool) -> dict[str, Any] | None:
    """The host's JSON reply, if there is anything to say."""
    with answering_within(_seconds_left()):
        return _answer(vault, _Event(host, _parsed(text)), read_only)


def _seconds_left() -> float:
    """Until the launcher's alarm, which in the sidecar is another process's."""
    return min(signal.getitimer(signal.ITIMER_REAL)[0] or _MOST_SECONDS, _MOST_SECONDS)


def _answer(vault: Vault, event: "_Event", read_only: bool) -> dict[str, Any] | None:
    host = event.host
    if not event.kind or event.is_another_hosts or (event.kind == EDITING and not event.files):
        return None
    if host == "vscode":
        _name_the_subagent(States(vault.root, hurried=True), event)
    try:
        conversation = vault.conversation(event.conversation or None, event.folder)
    except SwitchedOff:
        return None
    conversation.limit = Limit(HOSTS[host].limit, HOSTS[host].encoding)
    # In VS Code it is only inferred that a prompt is a person's, which is too little to make a standing rule of it.
    if host == "vscode":
        conversation.captures = False
    conversation.is_scripted = event.is_scripted
    conversation.is_read_only = read_only or bool(event.text("agent_id"))
    conversation.transcript = Path(path).expanduser() if (path := event.text("transcript_path")) else None
    if read_only:
        conversation.keep_nothing()
    if host == "claude-code":
        _share_its_own_memory(vault, conversation, event)
    if event.kind == COMPACTING:  # Not every host starts the conversation anew afterwards.
        Ledger(vault.root).start_over(event.conversation)
    try:
        if event.kind == START and "pinned" in event.fields:
            return _start_pinned(conversation, event)
        context = _handle(conversation, event)
    except OutOfTime:  # A request that was not logged waits in the device store.
        context = conversation.without_the_index(LATE_WARNING) if event.kind in GIVING_CONTEXT else ""
        if context == LATE_WARNING:
            from vault_indexer.agents.failures import TIMED_OUT, record_failure

            record_failure(vault.root, host, event.name, TIMED_OUT)
        return reply_to(host, event.name, context) if context else None
    if HOSTS[host].shows_a_line and (line := _line_for_the_user(conversation, event, bool(context))):
        return reply_to(host, event.name, context) | {"systemMessage": line}
    return reply_to(host, event.name, context) if context else None


def _line_for_the_user(conversation: Conversation, event: "_Event", has_context: bool) -> str:
    """Which memory a new conversation has, or that it is no longer kept, since a phrase may have been misread."""
    if conversation.is_scripted:
        return ""
    if conversation.has_just_turned_private:
        return "vault: off the record, so nothing more of this conversation is kept"
    if not (event.kind == START and event.text("source") != "compact" and has_context):
        return ""
    project = conversation.access.audience.project
    return f"vault: memory of the project {project.name}" if project else "vault: general memory, in no project"


def _name_the_subagent(states: States, event: "_Event") -> None:
    """VS Code sends a subagent's task as it does a person's prompt, right after that subagent's start."""
    key, subagent, now = key_of(event.session), event.text("agent_id"), time.time()
    if event.kind == SUBAGENT:
        states.add([Unwritten(key, DELEGATED, subagent, now)])
    elif event.kind == PROMPT:
        for started in [each for each in states.unwritten(DELEGATED, key) if each.at > now - _DELEGATING_SECONDS][:1]:
            event.fields["agent_id"] = started.mark
            states.drop([started])


def _share_its_own_memory(vault: Vault, conversation: Conversation, event: "_Event") -> None:
    if event.kind in (START, STOP, END) and not conversation.is_read_only:
        claude_memory.follow(vault, None if event.kind == START else event.folder)
    if event.kind in (START, PROMPT, EDITING):
        conversation.host_has = claude_memory.followed_notes(vault, event.folder)


def _handle(conversation: Conversation, event: "_Event") -> str:
    if event.kind == SUBAGENT:
        return conversation.start_subagent()
    if event.kind == START:
        return _start(conversation, event)
    if event.kind == PROMPT:
        # Gemini CLI throws away what it is given right after /clear.
        is_late = event.host == "gemini" and not conversation.has_had_a_prompt
        opening = conversation.start() if is_late else ""
        return "\n".join(filter(None, [opening, conversation.prompt(event.text("prompt"))]))
    if event.kind == EDITING:
        return conversation.before_edit(event.files)
    if event.kind == COMPACTED:
        conversation.compacted(re.sub(r"(?s)\A.*?<summary>|</summary>\s*\Z", "", event.text("compact_summary")))
        return ""
    words = event.text("last_assistant_message", "prompt_response", "text") if event.kind == STOP else ""
    conversation.hand_over("" if words == _GEMINI_SILENCE else words, is_final=event.kind == END)
    if event.kind == COMPACTING:
        conversation.compacted()
    if event.kind in (COMPACTING, END):
        _capture(conversation)
    return ""


def _capture(conversation: Conversation) -> None:
    """In the sidecar, other hooks queue behind this one. Requests that are not logged now wait in the device store."""
    # During a long refresh, a writer keeps the vault's lock and waits for the index, which this hook may hold.
    wait = 0 if conversation.access.library.index.turns.is_at_long_work else _CAPTURE_SECONDS
    with suppress(Busy):
        conversation.capture(wait=wait)


def _start(conversation: Conversation, event: "_Event") -> str:
    source = event.text("source")
    with suppress(VaultError):
        conversation.capture(wait=0, only_abandoned=True)
    if event.host == "gemini" and source == "clear":
        return ""
    # A fork still has the opening context of the conversation that it left.
    if source == "fork":
        return ""
    context = conversation.start(has_lost_context=source in ("compact", "clear"), without=event.host_has)
    return _GEMINI_OPENING if event.host == "gemini" and not context else context


def _start_pinned(conversation: Conversation, event: "_Event") -> dict[str, Any]:
    from vault_indexer.agents.pinning import pinned_start

    with suppress(VaultError):
        conversation.capture(wait=0, only_abandoned=True)
    so_far = None if event.fields["pinned"] is None else event.text("pinned")
    pinned, context = pinned_start(conversation, so_far, event.host_has)
    return reply_to(event.host, event.name, context) | {"pinned": pinned}


class _Event:
    def __init__(self, host: str, fields: dict[str, Any]) -> None:
        self.host, self.fields = host, fields
        self.name = self.text("hook_event_name", "hookEventName")
        self.kind = HOSTS[host].events.get(self.name)

    def text(self, *names: str) -> str:
        value = next((self.fields[name] for name in names if self.fields.get(name)), None)
        return value.encode(errors="replace").decode() if isinstance(value, str) else ""

    @property
    def session(self) -> str:
        return self.text("conversation_id", "session_id", "sessionId")

    @property
    def conversation(self) -> str:
        """What a subagent is given never reaches its parent, so it counts as a conversation of its own."""
        subagent = self.text("agent_id")
        return f"{self.session}/{subagent}" if self.session and subagent else self.session

    @property
    def host_has(self) -> list[str]:
        """The parts of the opening context that the host gives by itself."""
        names = self.fields.get("host_has")
        return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []

    @property
    def files(self) -> list[str]:
        return files_edited_by(self.text("tool_name"), self.fields.get("tool_input"))

    @property
    def folder(self) -> str | None:
        roots = self.fields.get("workspace_roots")
        first_root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else None
        return self.text("cwd") or first_root

    @property
    def is_another_hosts(self) -> bool:
        """Cursor and VS Code can run the hooks in Claude Code's settings. Each sends a field of its own."""
        is_foreign = not self.fields.keys().isdisjoint(("cursor_version", "timestamp", "hookEventName"))
        return self.host == "claude-code" and is_foreign and not self._is_claude_codes_own

    @property
    def is_scripted(self) -> bool:
        if self.host == "claude-code":
            return self._is_claude_codes_own and os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
        if self.host == "gemini":
            return self.text("prompt").startswith(_GEMINI_HEADLESS)
        if self.host == "codex":
            with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
                if (file := Path(self.text("transcript_path"))).is_file():
                    with file.open("rb") as lines:
                        return bool(json.loads(lines.readline(_FIRST_LINE_BYTES))["payload"]["source"] == "exec")
        return self.fields.get("scripted") is True

    @property
    def _is_claude_codes_own(self) -> bool:
        """A program that Claude Code has started inherits its variables, but has another session."""
        return os.environ.get("CLAUDE_CODE_SESSION_ID") == self.text("session_id")


def _parsed(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(text.removeprefix("\ufeff")), dict):
            return event
    raise UsageError("a hook reads the host's event on stdin, as one JSON object")
