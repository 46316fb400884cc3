"""Puts our plugin into OpenClaw's memory slot, and takes it out again."""

import json
import os
from pathlib import Path

import json5

from vault_indexer import places
from vault_indexer.agents.connection import Connection
from vault_indexer.agents.host_files import NAME, HostFiles
from vault_indexer.agents.json_edit import JsonText
from vault_indexer.agents.toolset import described

_PLUGIN_FILES = ("index.js", "package.json", "openclaw.plugin.json", "tools.json", "speaker.js", "workspace.js")
_SLOT, _ENTRY = ("plugins", "slots", "memory"), ("plugins", "entries", NAME)
_DM_SCOPE, _SEPARATE = "session.dmScope", "per-channel-peer"
# After a reset, OpenClaw puts the day's whole log into the prompt, in a group too. Our context has the gist of it.
_STARTUP_CONTEXT = "agents.defaults.startupContext.enabled"
_SAFE_VALUES = {_DM_SCOPE: _SEPARATE, _STARTUP_CONTEXT: False}
# What OpenClaw 2026.9.6 has only while its own plugin, memory-core, is in the slot.
_GIVEN_UP = (
    "standing intents: the `intent` tool goes, and the reminders that it has set no longer fire",
    "nightly dreaming, with its diary and its promotions into MEMORY.md; `vault maintain` tidies in its place",
    "`openclaw memory forget`, with its forgetting by session or participant; use `vault forget`",
    "the other `openclaw memory` commands, apart from search, status and index",
    "its own index and the memory.search settings, with the search of images and audio, and trigger phrases",
    "Active Memory's recall from transcripts, and the Memory Wiki's bridge mode and search through memory_search",
)


def set_up_openclaw(files: HostFiles, connection: Connection, wanted: bool) -> list[str]:
    """OpenClaw gets a plugin, since an MCP server could not tell a group chat from a private chat."""
    _plugin_files(files, connection, wanted)
    with files.json(Path(connection.config), json5.loads) as config:
        if config.get("plugins", "$include"):
            raise ValueError("its plugins are in an included file; move them into this one")
        if not wanted:
            _remove_entries(config, connection)
            return []
        _add_entries(config, connection)
        senders, workspace = _separate_senders(config, connection), _guard_workspace(config, connection)
    return [
        "In chats, commands.ownerAllowFrom must name you.",
        "In the web chat you are known only if the tool policy allows the memory tools, which `messaging` does not.",
        *senders,
        *workspace,
        *_what_is_given_up(connection),
    ]


def _what_is_given_up(connection: Connection) -> list[str]:
    until = "Until `vault connect openclaw --remove`, you give up"
    if connection.slot == "none":
        return []
    if connection.slot not in (None, "memory-core"):
        return [f"{until} the memory plugin {connection.slot}, with its tools and commands. Its data stays."]
    return [f"{until} these parts of OpenClaw's own memory, whose data stays:", *(f"  - {each}" for each in _GIVEN_UP)]


def _add_entries(config: JsonText, connection: Connection) -> None:
    if config.get("plugins", "enabled") is False or NAME in (config.get("plugins", "deny") or []):
        raise ValueError("plugins.enabled or plugins.deny keeps our plugin from loading")
    if config.get(*_SLOT) != NAME:
        connection.slot = config.get(*_SLOT)
    config.set(_SLOT, NAME)
    config.set((*_ENTRY, "enabled"), True)
    config.set((*_ENTRY, "hooks", "allowConversationAccess"), True)
    settings = {"command": connection.program, "vault": connection.root, "env": connection.environment}
    # Dreaming would load OpenClaw's own memory beside ours, which then keeps the `memory` command.
    config.set((*_ENTRY, "config"), settings | {"flags": connection.policy.flags, "dreaming": {"enabled": False}})
    if (allowed := config.get("plugins", "allow")) and NAME not in allowed:
        config.set(("plugins", "allow", len(allowed)), NAME)


def _remove_entries(config: JsonText, connection: Connection) -> None:
    allowed = config.get("plugins", "allow") or []
    if NAME in allowed and len(allowed) > 1:  # An empty list would allow every plugin.
        config.remove("plugins", "allow", allowed.index(NAME))
    config.remove(*_ENTRY)
    if config.get(*_SLOT) == NAME and connection.slot:
        config.set(_SLOT, connection.slot)
    elif config.get(*_SLOT) == NAME:
        config.remove(*_SLOT)
    for name in connection.our_settings:
        if config.get(*name.split(".")) == _SAFE_VALUES[name]:
            config.remove(*name.split("."))


def _guard_workspace(config: JsonText, connection: Connection) -> list[str]:
    named = config.get("agents", "entries", "main", "workspace") or config.get("agents", "defaults", "workspace")
    workspace = named or os.environ.get("OPENCLAW_WORKSPACE_DIR") or os.path.join(connection.folder, "workspace")
    if places.real_path(workspace) == connection.root:
        _set_if_unset(config, connection, _STARTUP_CONTEXT)
        is_off = _STARTUP_CONTEXT in connection.our_settings
        return [
            "Only you get MEMORY.md and any USER.md, and only your conversations are flushed to the day's log.",
            *(["startupContext is off, since it would give a group the day's log."] if is_off else []),
        ]
    return [
        f"The vault is not OpenClaw's workspace ({workspace}). OpenClaw still loads MEMORY.md and USER.md from there, "
        "but the files there are no longer searched, and nothing is flushed there before a compaction. "
        "To search them, add that folder to notes.extra_paths."
    ]


def _set_if_unset(config: JsonText, connection: Connection, name: str) -> bool:
    if config.get(*name.split(".")) is not None:
        return False
    config.set(name.split("."), _SAFE_VALUES[name])
    connection.our_settings = sorted({*connection.our_settings, name})
    return True


def _separate_senders(config: JsonText, connection: Connection) -> list[str]:
    """By default all who write to the agent share one session, and with it all that was recalled for the owner."""
    channels = [each for each in (config.get("channels") or {}).values() if isinstance(each, dict)]
    allowed = [each.get("allowFrom") or [] for each in channels]
    has_guests = any(len(each) > 1 or "*" in each for each in allowed)
    has_guests = has_guests or any(each.get("dmPolicy") == "open" for each in channels)
    if has_guests and _set_if_unset(config, connection, _DM_SCOPE):
        return [f"Others can write to your agent, so session.dmScope is now {_SEPARATE}: each has their own session."]
    advice = (
        f"Before you let others write to your agent, set session.dmScope to {_SEPARATE}, or they share your session."
    )
    return [advice] if config.get(*_DM_SCOPE.split(".")) in (None, "main") else []


def _plugin_files(files: HostFiles, connection: Connection, wanted: bool) -> None:
    shipped, tools = Path(places.bundled("hooks"), "openclaw"), described(connection.policy, connection.root)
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
