"""Writes what `host_table.py` says into a host's files: our server, hooks and skill. It also takes them out again."""

import json
import os
import re
import shlex
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import json5

from vault_indexer import places
from vault_indexer.agents.connection import Connection
from vault_indexer.agents.host_files import NAME, HostFiles
from vault_indexer.agents.host_table import ALIASES, EDITING, END, HOSTS
from vault_indexer.agents.json_edit import JsonText, Key
from vault_indexer.agents.openclaw_setup import set_up_openclaw
from vault_indexer.config import load_config
from vault_indexer.config_edits import flat_values, with_value
from vault_indexer.notes.text import digest

# Codex allows a conversation's end three seconds at most.
_HOOK_SECONDS, _END_SECONDS = 10, 3
_GRACE, _GRACE_MILLISECONDS = "mcp_optional_startup_grace_ms", 5000
_COPILOT_CLI_SERVERS = "mcp-config.json"
_HOOK = rf" hook (?:{'|'.join(HOSTS)})"
_OUR_HOOK = re.compile(rf"vault[-_]indexer'? --vault .*{_HOOK}(?: |$)", re.DOTALL)
_ADDED_TO_HOOK = re.compile(rf"{_HOOK}[^;&|>]*?( *(?:2?>|[;&|]).*)", re.DOTALL)


def config_file(host: str) -> str:
    """The file that names a host's servers or plugins."""
    folder = places.host_folder(host)
    if host == "claude-code" and not os.environ.get("CLAUDE_CONFIG_DIR"):
        folder = os.path.dirname(folder)
    elif host == "vscode":
        folder = os.path.join(places.app_folder("Code"), "User")
    elif host == "openclaw" and (given := os.environ.get("OPENCLAW_CONFIG_PATH")):
        return os.path.abspath(os.path.expanduser(given))
    return os.path.join(folder, HOSTS[host].config)


def installed_hosts() -> list[str]:
    """The hosts whose program is on the PATH, or that have been run before."""
    folders = {name: places.host_folder(name) for name in HOSTS} | {"vscode": os.path.dirname(config_file("vscode"))}
    found = {name for name, host in HOSTS.items() if shutil.which(host.program) or os.path.isdir(folders[name])}
    found |= {name for program, name in ALIASES.items() if shutil.which(program)}
    return [name for name in HOSTS if name in found]


def plan(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    """Adds our entries if they are `wanted`, or else removes them. Gives what the user still has to know or do."""
    host, notes = HOSTS[connection.host], []
    if connection.host == "openclaw":
        notes = set_up_openclaw(files, connection, wanted)
    elif host.config.endswith(".toml"):
        _toml_server(files, connection, wanted)
    else:
        _json_server(files, connection, wanted)
    if connection.host == "opencode":
        _opencode_plugin(files, connection, wanted)
    if connection.host == "vscode":
        _json_server(files, connection, wanted, _COPILOT_CLI_SERVERS)
    if connection.host == "gemini":
        policy = Path(places.bundled("hooks"), "gemini", f"{NAME}.toml")
        files.write(Path(connection.folder, "policies", policy.name), policy.read_bytes() if wanted else None)
    if host.hooks:
        _hooks(files, connection, wanted)
    about_the_skill = _skill(files, connection, wanted) if host.has_skills else []
    return [host.advice, *notes, *about_the_skill] if wanted else about_the_skill


def _server_entry(connection: Connection) -> dict[tuple[str, ...], Any]:
    """Our server's settings, by the path of each value, so that what the user has added to our entry stays."""
    host, (program, *arguments) = HOSTS[connection.host], connection.server
    entry: dict[str, Any] = {"command": program, "args": arguments, "env": dict(connection.environment)}
    if connection.host == "opencode":
        entry = {"type": "local", "command": connection.server, "environment": connection.environment}
    if host.key_field and (key := load_config(connection.root).settings.model.api_key_env):
        named = host.key_value.format(key)
        entry[host.key_field] = entry["env"] | {key: named} if host.key_field == "env" else [named]
    return {path: value for path, value in flat_values({**host.server_fields, **entry}).items() if value}


def _json_server(files: HostFiles, connection: Connection, wanted: bool, other_file: str = "") -> None:
    """`other_file` is in the host's folder, and is that of a second program which runs the same hooks."""
    host = HOSTS[connection.host]
    file, servers = (
        (Path(connection.folder, other_file), "mcpServers") if other_file else (Path(connection.config), host.servers)
    )
    with files.json(file, json5.loads if host.allows_comments else json.loads) as config:
        if not wanted:
            config.remove(servers, NAME)
        for path, value in _server_entry(connection).items() if wanted else ():
            if path[0] not in host.server_fields or config.get(servers, NAME, *path) is None:
                config.set((servers, NAME, *path), value)


def _toml_server(files: HostFiles, connection: Connection, wanted: bool) -> None:
    def edit(text: str) -> str:
        text = _with_time_to_start(text, connection, wanted)
        servers, newline = tomllib.loads(text).get("mcp_servers", {}), "\r\n" if "\r\n" in text else "\n"
        if not wanted:
            return _without_our_table(text) if NAME in servers else text
        if re.search(r"(?m)^\s*mcp_servers\s*=", text):
            raise ValueError("mcp_servers is an inline table; write each server as [mcp_servers.NAME]")
        if NAME not in servers:
            if text:
                text += newline if text.endswith("\n") else 2 * newline
            text += f"[mcp_servers.{NAME}]{newline}"
        present, host = flat_values(servers.get(NAME, {})), HOSTS[connection.host]
        for path, value in _server_entry(connection).items():
            if path == (host.key_field,):
                value = list(dict.fromkeys([*present.get(path, []), *value]))
            if present.get(path) != value and not (path[0] in host.server_fields and path in present):
                text = with_value(text, ["mcp_servers", NAME, *path], value)
        return text

    files.edit_text(Path(connection.config), edit)


def _with_time_to_start(text: str, connection: Connection, wanted: bool) -> str:
    """Codex gives a server about a second, and then runs the first turn without its tools."""
    line = f"{_GRACE} = {_GRACE_MILLISECONDS}" + ("\r\n" if "\r\n" in text else "\n")
    if wanted and _GRACE not in tomllib.loads(text):
        connection.our_settings = [_GRACE]
        return line + text
    return text.replace(line, "", 1) if connection.our_settings and not wanted else text


def _without_our_table(text: str) -> str:
    """tomlkit takes the comments above the next table for part of ours, so those are put back."""
    ours = re.compile(rf'(?m)(?:^\r?\n)?^\[mcp_servers\."?{NAME}"?[.\]].*\n?(?:(?:\s*#.*\n)*[ \t]*[^\s#\[].*\n?)*')
    expected, edited = with_value(text, ["mcp_servers", NAME], None), ours.sub("", text)
    with suppress(tomllib.TOMLDecodeError):
        if flat_values(tomllib.loads(edited)) == flat_values(tomllib.loads(expected)):
            return edited
    return expected


def _opencode_plugin(files: HostFiles, connection: Connection, wanted: bool) -> None:
    shipped = Path(places.bundled("hooks"), "opencode", f"{NAME}.js").read_text("utf-8")
    ours = json.dumps({"command": connection.hook, "env": connection.environment})
    text = re.sub(r"(?m)(?<= = )\{ command.*(?=; // connection$)", lambda _: ours, shipped)
    files.write(Path(connection.folder, "plugins", f"{NAME}.js"), text.encode() if wanted else None)


def _hooks(files: HostFiles, connection: Connection, wanted: bool) -> None:
    host, variables = HOSTS[connection.host], [f"{name}={value}" for name, value in connection.environment.items()]
    command = shlex.join((["env"] if variables else []) + variables + connection.hook)
    path = Path(connection.folder, host.hooks)
    with files.json(path, json5.loads if host.allows_comments else json.loads) as settings:
        for key, value in host.hooks_fields.items():
            if wanted and settings.get(key) is None:
                settings.set((key,), value)
        for event, kind in host.events.items():
            ours = _our_handlers(settings, event, host.groups_hooks)
            for place in reversed(ours[1:] if wanted else ours):
                is_alone = host.groups_hooks and len(settings.get(*place[:-1])) == 1
                settings.remove(*(place[:-2] if is_alone else place))
            if wanted and ours:
                added = _ADDED_TO_HOOK.search(settings.get(*ours[0], "command"))
                settings.set((*ours[0], "command"), command + (added[1] if added else ""))
            elif wanted:
                timeout = host.units_a_second * (_END_SECONDS if kind == END else _HOOK_SECONDS)
                suffix = host.editing_suffix if kind == EDITING else ""
                handler = {"type": "command", "command": command + suffix, "timeout": timeout, **host.handler_fields}
                matcher = {"matcher": host.editing_tools} if kind == EDITING and host.editing_tools else {}
                new = matcher | ({"hooks": [handler]} if host.groups_hooks else handler)
                settings.set(("hooks", event, len(settings.get("hooks", event) or [])), new)
        if not wanted and str(path) in connection.created and not settings.get("hooks"):
            for key in host.hooks_fields:
                settings.remove(key)


def _our_handlers(settings: JsonText, event: str, is_grouped: bool) -> list[tuple[Key, ...]]:
    found: list[tuple[Key, ...]] = [("hooks", event, n) for n, _ in enumerate(settings.get("hooks", event) or [])]
    if is_grouped:
        found = [(*group, "hooks", n) for group in found for n, _ in enumerate(settings.get(*group, "hooks") or [])]
    return [place for place in found if _OUR_HOOK.search(str(settings.get(*place, "command")))]


def _skill(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    path, ours = Path(connection.folder, "skills", NAME, "SKILL.md"), Path(places.bundled("templates"), "SKILL.md")
    text, installed = ours.read_bytes(), files.read(path)
    if installed not in (None, text) and digest(installed or b"") != connection.skill:
        return [f"{path} has your own edits, and was left as it is."]
    files.write(path, text if wanted else None)
    connection.skill = digest(text)
    return []
