"""What differs from host to host: its files, its events and its limits. Hooks import this, so it imports little."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

START, PROMPT, STOP, END = "SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"
COMPACTING, COMPACTED, SUBAGENT = "PreCompact", "PostCompact", "SubagentStart"
# Its text reaches the model with the edit's result, so where only the event after a tool can add text, that one serves.
EDITING = "PreToolUse"
_ALL_EVENTS = {name: name for name in (START, PROMPT, COMPACTING, END, STOP, COMPACTED, SUBAGENT, EDITING)}
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Host(NamedTuple):
    """One host. File names are relative to the host's folder, and `events` has our name for each of its events.
    `editing_tools` is the pattern for the tools that change a file, and `editing_suffix` ends that hook's command.

    `key_field` is the field of a server's entry that passes a variable on, and `key_value` is how that field names the
    variable. A host with neither hands its whole environment over. A hook's text may have `limit` units of `encoding`,
    and its timeout is counted in `units_a_second`. A host that `shows_a_line` shows the user a hook's `systemMessage`.
    """

    title: str
    program: str
    config: str
    advice: str
    servers: str = "mcpServers"
    server_fields: Mapping[str, Any] = _NOTHING
    key_field: str = ""
    key_value: str = "{}"
    allows_comments: bool = True
    hooks: str = ""
    hooks_fields: Mapping[str, Any] = _NOTHING
    handler_fields: Mapping[str, Any] = _NOTHING
    events: Mapping[str, str] = _NOTHING
    editing_tools: str = ""
    editing_suffix: str = ""
    groups_hooks: bool = True
    units_a_second: int = 1
    limit: int = 10_000
    encoding: str = "utf-16-le"
    shows_a_line: bool = False
    has_skills: bool = True
    has_working_folder: bool = True


# Other names that `connect` takes for a host.
ALIASES = {"copilot": "vscode"}
HOSTS = {
    "claude-code": Host(
        "Claude Code",
        "claude",
        ".claude.json",
        "Start a new Claude Code session; /mcp lists the tools.",
        server_fields={"type": "stdio", "alwaysLoad": True},
        allows_comments=False,
        hooks="settings.json",
        events=_ALL_EVENTS,
        editing_tools="Edit|MultiEdit|Write|NotebookEdit",
        shows_a_line=True,
    ),
    "codex": Host(
        "Codex",
        "codex",
        "config.toml",
        "Codex skips new or changed hooks until you trust them: start it, and open /hooks.",
        servers="mcp_servers",
        server_fields={"omit_tools_from": ["deferred"]},
        key_field="env_vars",
        allows_comments=False,
        hooks="hooks.json",
        events=_ALL_EVENTS,
        editing_tools="apply_patch|Edit|Write",
        encoding="utf-8",
        shows_a_line=True,
    ),
    "gemini": Host(
        "Gemini CLI",
        "gemini",
        "settings.json",
        "Start a new Gemini CLI session. It runs hooks and tools only in folders that you trust. "
        "A headless run may use the tools that only read.",
        key_field="env",
        key_value="${}",
        hooks="settings.json",
        handler_fields={"name": "vault-memory"},
        # Its PreCompress comes before every request, and so tells nothing.
        events={START: START, "BeforeAgent": PROMPT, "AfterTool": EDITING, "AfterAgent": STOP, END: END},
        editing_tools="^(replace|write_file)$",
        units_a_second=1000,
        shows_a_line=True,
        limit=100_000,
    ),
    "opencode": Host(
        "OpenCode",
        "opencode",
        "opencode.json",
        "Start a new OpenCode session.",
        servers="mcp",
        shows_a_line=True,
        events=_ALL_EVENTS,
        limit=100_000,
    ),
    "cursor": Host(
        "Cursor",
        "cursor",
        "mcp.json",
        "Restart Cursor.",
        server_fields={"type": "stdio"},
        key_field="env",
        key_value="${{env:{}}}",
        hooks="hooks.json",
        hooks_fields={"version": 1},
        events={
            "sessionStart": START,
            "beforeSubmitPrompt": PROMPT,
            "postToolUse": EDITING,
            "afterAgentResponse": STOP,
            "preCompact": COMPACTING,
            "sessionEnd": END,
        },
        editing_tools="Write",
        groups_hooks=False,
    ),
    "vscode": Host(
        "Copilot",
        "code",
        "mcp.json",
        "Restart VS Code or Copilot CLI. They read the same hooks, so this connects both.",
        servers="servers",
        server_fields={"type": "stdio"},
        hooks="hooks/vault-memory.json",
        events={name: name for name in (START, PROMPT, EDITING, STOP, COMPACTING, SUBAGENT)},
        # VS Code ignores a pattern. Copilot CLI denies the tool if this hook fails, as after an uninstall.
        editing_suffix=" || true",
        shows_a_line=True,
        groups_hooks=False,
    ),
    "claude-desktop": Host(
        "Claude Desktop",
        "claude-desktop",
        "claude_desktop_config.json",
        "Restart Claude Desktop. It has no hooks, so it gets the tools alone.",
        allows_comments=False,
        has_skills=False,
        has_working_folder=False,
    ),
    "openclaw": Host(
        "OpenClaw",
        "openclaw",
        "openclaw.json",
        "Restart the gateway: `openclaw gateway restart`.",
        events=_ALL_EVENTS,
        limit=100_000,
        has_working_folder=False,
    ),
}
