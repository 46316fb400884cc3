"""Connects a host to a vault, disconnects it, and keeps the record of which is connected to which."""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from vault_indexer import places
from vault_indexer.agents import host_setup
from vault_indexer.agents.claude_memory import set_following
from vault_indexer.agents.connection import Connection
from vault_indexer.agents.host_files import HostFiles
from vault_indexer.agents.host_table import HOSTS
from vault_indexer.agents.policy import Policy
from vault_indexer.config import load_config
from vault_indexer.conversations.sources import can_find_the_past
from vault_indexer.errors import ConfigError, UsageError
from vault_indexer.notes.text import is_unicode
from vault_indexer.system import working_copy
from vault_indexer.system.safe_write import write_file
from vault_indexer.view.audience import Audience
from vault_indexer.write.configure import configure

# Hosts put variables and files in place of these, wherever they stand in a config.
_SUBSTITUTED = re.compile(r"\$\{|\{(?:env|file):")


@dataclass(frozen=True)
class Connected:
    """What connecting a host, or removing it, has changed.

    `notes` say what is left for the user to do, and `conversations` what is kept of those.
    """

    host: str
    root: str | None
    changed: list[str]
    notes: list[str]
    dry_run: bool
    diff: str | None
    imported: int = 0
    conversations: list[str] = field(default_factory=list)


def connect(
    host: str, root: str, policy: Policy, remove: bool = False, dry_run: bool = False, conversations: bool | None = None
) -> Connected:
    """A host has one vault: connecting another replaces the first."""
    Audience().narrowed(policy.scope, policy.shared)  # This raises for a scope that is mistyped.
    environment = {name: os.environ[name] for name in places.FOLDER_VARIABLES if os.environ.get(name)}
    folder, config = places.host_folder(host), host_setup.config_file(host)
    known = connections()
    # Connecting again, as after an upgrade, must not lift an agent's limits.
    if (before := known.get(config)) and policy == Policy():
        policy = before.policy
    connection = Connection(host, root, folder, config, list(places.AS_MODULE), environment, policy)
    for word in () if remove else connection.command():
        if _SUBSTITUTED.search(word) or not is_unicode(word):
            raise UsageError(f"a host would misread the path {word!r}; rename that folder")
    if before:
        connection.created, connection.skill, connection.slot = before.created, before.skill, before.slot
        connection.our_settings = before.our_settings
    connection.wants_conversations = (
        (not before or before.wants_conversations) if conversations is None else conversations
    )
    files = HostFiles()
    notes = host_setup.plan(files, connection, wanted=not remove)
    if before and not remove:
        notes = _what_is_replaced(before, connection) + notes
    for path in map(Path, connection.created if remove else ()):
        if (files.read(path) or b"").strip() in (b"", b"{}"):
            files.write(path, None)
    connection.created = sorted({*connection.created, *map(str, files.created)})
    if not dry_run:
        files.save()
        known = {key: each for key, each in known.items() if key != config} | ({} if remove else {config: connection})
        places.make_private(str(_record().parent))
        write_file(_record(), json.dumps({key: asdict(each) for key, each in known.items()}).encode(), 0o600)
        if before and (remove or before.root != root) and os.path.isdir(before.root):
            _part_from(before)
        if not remove:
            _set_keeping(root, host, connection.keeps_conversations)
    changed, diff = list(map(str, files.changed)), files.diff() if dry_run else None
    kept = [] if remove else _what_is_kept(connection, known)
    return Connected(host, root or None, changed, notes, dry_run, diff, conversations=kept)


def _part_from(connection: Connection) -> None:
    with suppress(ConfigError):  # A vault that no longer opens must not keep a host connected.
        _set_keeping(connection.root, connection.host, is_wanted=False)
        if connection.host == "claude-code":
            set_following(connection.root, False)


def _set_keeping(root: str, host: str, is_wanted: bool) -> None:
    hosts = load_config(root).settings.transcripts.hosts
    if is_wanted != (host in hosts):
        configure(root, "transcripts.hosts", [*hosts, host] if is_wanted else [each for each in hosts if each != host])


def _what_is_kept(connection: Connection, known: dict[str, Connection]) -> list[str]:
    host, root = connection.host, connection.root
    if not connection.keeps_conversations:
        offer = f"Its conversations are not kept; `vault connect {host} --conversations` keeps them."
        return [] if connection.wants_conversations else [offer]
    is_committed = load_config(root).settings.transcripts.keep_in == "vault"
    where = (
        "committed to the vault" if is_committed else f"on this device, in {working_copy.conversations_folder(root)}"
    )
    connected = (known | {connection.config: connection}).values()
    owners = (each for each in connected if each.root == root and each.policy.scope is None)
    titles = sorted({HOSTS[each.host].title for each in owners if not each.policy.shared}) or ["No host"]
    shown = " and ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))
    since = ", past ones too" if can_find_the_past(host) else " from now on"
    return [
        f"Its conversations are kept{since}: what you typed and its replies, with secrets masked, {where}.",
        f"{shown} will be shown them in the same project. "
        f"To stop, run `vault connect {host} --no-conversations`, or `vault projects off FOLDER`.",
    ]


def _what_is_replaced(before: Connection, now: Connection) -> list[str]:
    notes, had, has = [], " ".join(before.policy.flags), " ".join(now.policy.flags)
    if before.policy != now.policy:
        notes.append(f"It had {had or 'no options'}, and now has {has or 'none'}.")
    elif has:
        notes.append(f"It keeps {has}. To lift that, connect with --remove first.")
    if before.root != now.root:
        notes.append(f"It was connected to {before.root}, which this replaces.")
    return notes


def connections() -> dict[str, Connection]:
    """Every recorded connection, by the path of its host's config file."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        stored = json.loads(_record().read_bytes())
        return {key: Connection(**each | {"policy": Policy(*each["policy"])}) for key, each in stored.items()}
    return {}


def out_of_date(connection: Connection) -> list[Path]:
    """The host's files that connecting again would change. Raises ConfigError."""
    files = HostFiles()
    host_setup.plan(files, connection, wanted=True)
    return files.changed


def _record() -> Path:
    return Path(places.user_state_folder(), "connections.json")
