"""What each host needs in its own files, to have our tools, hooks and skill, and to be rid of them again."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import json5

from vault_indexer import places
from vault_indexer.agents.host_files import NAME, HostFiles
from vault_indexer.agents.json_edit import JsonText
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.toolset import described
from vault_indexer.config_edits import flat_values, with_value
from vault_indexer.notes.text import digest

# Codex allows the last three seconds at most.
_HOOK_SECONDS = {"SessionStart": 10, "UserPromptSubmit": 10, "PreCompact": 10, "SessionEnd": 3}
_OUR_HOOK = re.compile(r"vault[-_]indexer'? --vault .* hook (?:claude-code|codex)(?: |$)", re.DOTALL)
_ADDED_TO_HOOK = re.compile(r" hook (?:claude-code|codex)[^;&|>]*?( *(?:2?>|[;&|]).*)", re.DOTALL)
_PLUGIN_FILES = ("index.js", "package.json", "openclaw.plugin.json", "tools.json", "speaker.js")


@dataclass
class Connection:
    """All that a host was told, kept so that `doctor` can check it and `--remove` can take it back.

    `skill` is the hash of the skill as installed, and `slot` the memory plugin that OpenClaw had before.
    """

    host: str
    root: str
    folder: str
    config: str
    program: list[str]
    environment: dict[str, str]
    policy: Policy
    created: list[str] = field(default_factory=list)
    skill: str = ""
    slot: str | None = None

    def command(self, *arguments: str) -> list[str]:
        return [*self.program, "--vault", self.root, *arguments]

    @property
    def server(self) -> dict[str, Any]:
        command, *arguments = self.command("mcp", f"--agent={self.host}", *self.policy.flags)
        return {"command": command, "args": arguments, "env": self.environment or None}


def config_file(host: str) -> str:
    """The one that names its servers or plugins."""
    folder = places.host_folder(host)
    if host == "claude-code":
        return os.path.join(folder if os.environ.get("CLAUDE_CONFIG_DIR") else os.path.dirname(folder), ".claude.json")
    if host == "openclaw" and (given := os.environ.get("OPENCLAW_CONFIG_PATH")):
        return os.path.abspath(os.path.expanduser(given))
    return os.path.join(folder, {"codex": "config.toml", "cursor": "mcp.json", "openclaw": "openclaw.json"}[host])


def plan(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    """Adds or removes, and gives what the user still has to know or do."""
    notes = _HOSTS[connection.host](files, connection, wanted)
    return notes * wanted + _skill(files, connection, wanted)


def _claude_code(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    _json_server(files, connection, wanted, json.loads)
    _hooks(files, Path(connection.folder, "settings.json"), connection, wanted)
    return ["Start a new Claude Code session; /mcp lists the tools."]


def _codex(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    def edit(text: str) -> str:
        servers, newline = tomllib.loads(text).get("mcp_servers", {}), "\r\n" if "\r\n" in text else "\n"
        if not wanted:
            return _without_our_table(text) if NAME in servers else text
        if re.search(r"(?m)^\s*mcp_servers\s*=", text):
            raise ValueError("mcp_servers is an inline table; write each server as [mcp_servers.NAME]")
        if NAME not in servers:
            text += newline * (bool(text) + (text[-1:] not in "\n")) + f"[mcp_servers.{NAME}]{newline}"
        present = flat_values(servers.get(NAME, {}))
        for key, value in flat_values(connection.server).items():
            if value and present.get(key) != value:
                text = with_value(text, ["mcp_servers", NAME, *key], value)
        return text

    files.edit_text(Path(connection.config), edit)
    _hooks(files, Path(connection.folder, "hooks.json"), connection, wanted)
    return ["Codex skips new or changed hooks until you trust them: start it, and open /hooks."]


def _without_our_table(text: str) -> str:
    """tomlkit takes the comments above the next table for part of ours, so those are put back."""
    ours = re.compile(rf'(?m)(?:^\r?\n)?^\[mcp_servers\."?{NAME}"?[.\]].*\n?(?:(?:\s*#.*\n)*[ \t]*[^\s#\[].*\n?)*')
    expected, edited = with_value(text, ["mcp_servers", NAME], None), ours.sub("", text)
    with suppress(tomllib.TOMLDecodeError):
        if flat_values(tomllib.loads(edited)) == flat_values(tomllib.loads(expected)):
            return edited
    return expected


def _cursor(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    _json_server(files, connection, wanted, json5.loads)
    return ["Restart Cursor. It gets the tools and the skill, but no recall with each prompt."]


def _openclaw(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    """A plugin, and no MCP server: that could not tell a group chat from a private one."""
    _plugin_files(files, connection, wanted)
    with files.json(Path(connection.config), json5.loads) as config:
        if config.get("plugins", "$include"):
            raise ValueError("its plugins are in an included file; move them into this one")
        if wanted and (config.get("plugins", "enabled") is False or NAME in (config.get("plugins", "deny") or [])):
            raise ValueError("plugins.enabled or plugins.deny keeps our plugin from loading")
        slot, entry = ("plugins", "slots", "memory"), ("plugins", "entries", NAME)
        allowed = config.get("plugins", "allow") or []
        if wanted:
            if config.get(*slot) != NAME:
                connection.slot = config.get(*slot)
            config.set(slot, NAME)
            config.set((*entry, "enabled"), True)
            config.set((*entry, "hooks", "allowConversationAccess"), True)
            settings = {"command": connection.program, "vault": connection.root, "env": connection.environment}
            # Dreaming would load OpenClaw's own memory beside ours, which then keeps the `memory` command.
            config.set(
                (*entry, "config"), settings | {"flags": connection.policy.flags, "dreaming": {"enabled": False}}
            )
            if allowed and NAME not in allowed:
                config.set(("plugins", "allow", len(allowed)), NAME)
        else:
            if NAME in allowed and len(allowed) > 1:  # An empty list would allow every plugin.
                config.remove("plugins", "allow", allowed.index(NAME))
            config.remove(*entry)
            if config.get(*slot) == NAME:
                config.set(slot, connection.slot) if connection.slot else config.remove(*slot)
        workspace = config.get("agents", "defaults", "workspace") or os.path.join(connection.folder, "workspace")
        is_elsewhere = places.real_path(workspace) != connection.root
    elsewhere = f"The vault is not OpenClaw's workspace ({workspace}), so memory files there are no longer searched."
    return [
        "Restart the gateway: `openclaw gateway restart`. Its nightly dreaming is off while connected.",
        "In chats, commands.ownerAllowFrom must name you. If others can write to your agent, set session.dmScope to "
        "per-channel-peer, or they share your session and all that was recalled in it.",
        *[elsewhere] * is_elsewhere,
    ]


def _plugin_files(files: HostFiles, connection: Connection, wanted: bool) -> None:
    shipped, tools = Path(places.bundled("hooks"), "openclaw"), described(connection.policy)
    names = [tool["name"] for tool in tools]
    manifest = json.loads((shipped / "openclaw.plugin.json").read_bytes())
    profiles = {name: {"profiles": ["coding"]} for name in names}
    generated = {
        "openclaw.plugin.json": manifest | {"contracts": {"tools": names}, "toolMetadata": profiles},
        "tools.json": tools,
    }
    for name in _PLUGIN_FILES:
        data = json.dumps(generated[name], indent=2).encode() if name in generated else (shipped / name).read_bytes()
        files.write(Path(connection.folder, "extensions", NAME, name), data if wanted else None)


def _json_server(files: HostFiles, connection: Connection, wanted: bool, loads: Callable[[str], Any]) -> None:
    """Key by key, so that what the user has added to our entry stays."""
    with files.json(Path(connection.config), loads) as config:
        entry = ("mcpServers", NAME)
        if not wanted:
            config.remove(*entry)
            return
        server = connection.server
        for key, value in (("type", "stdio"), ("command", server["command"]), ("args", server["args"])):
            config.set((*entry, key), value)
        for name, value in connection.environment.items():
            config.set((*entry, "env", name), value)


def _hooks(files: HostFiles, path: Path, connection: Connection, wanted: bool) -> None:
    variables = [f"{name}={value}" for name, value in connection.environment.items()]
    flags = connection.policy._replace(citations="auto", exchange_folder=None).flags
    command = shlex.join(["env"] * bool(variables) + variables + connection.command("hook", connection.host, *flags))
    with files.json(path) as settings:
        for event, seconds in _HOOK_SECONDS.items():
            ours = _our_handlers(settings, event)
            for group, handler in reversed(ours[wanted:]):
                is_alone = len(settings.get("hooks", event, group, "hooks")) == 1
                settings.remove("hooks", event, group, *(() if is_alone else ("hooks", handler)))
            if wanted and ours:
                place = ("hooks", event, ours[0][0], "hooks", ours[0][1], "command")
                added = _ADDED_TO_HOOK.search(settings.get(*place))
                settings.set(place, command + (added[1] if added else ""))
            elif wanted:
                new = {"hooks": [{"type": "command", "command": command, "timeout": seconds}]}
                settings.set(("hooks", event, len(settings.get("hooks", event) or [])), new)


def _our_handlers(settings: JsonText, event: str) -> list[tuple[int, int]]:
    return [
        (n, m)
        for n, _ in enumerate(settings.get("hooks", event) or [])
        for m, _ in enumerate(settings.get("hooks", event, n, "hooks") or [])
        if _OUR_HOOK.search(str(settings.get("hooks", event, n, "hooks", m, "command")))
    ]


def _skill(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    path, ours = Path(connection.folder, "skills", NAME, "SKILL.md"), Path(places.bundled("templates"), "SKILL.md")
    text, installed = ours.read_bytes(), files.read(path)
    if installed not in (None, text) and digest(installed or b"") != connection.skill:
        return [f"{path} has your own edits, and was left as it is."]
    files.write(path, text if wanted else None)
    connection.skill = digest(text)
    return []


_HOSTS = {"claude-code": _claude_code, "codex": _codex, "cursor": _cursor, "openclaw": _openclaw}
