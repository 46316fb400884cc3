"""`connect`."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from vault_indexer.agents.host_table import ALIASES, HOSTS
from vault_indexer.agents.policy import CITATIONS, Policy
from vault_indexer.cli.change_output import print_diff
from vault_indexer.cli.options import scope_option, together, write_options
from vault_indexer.cli.output import print_json, say
from vault_indexer.cli.session import open_vault, vault_root
from vault_indexer.notes.text import count

if TYPE_CHECKING:
    from vault_indexer.agents.connecting import Connected

policy_options = together(
    scope_option(help="The agent sees only this scope and global, and writes to this scope."),
    click.option("--shared", is_flag=True, help="The agent sees and writes only what is shared."),
    click.option("--read-only", is_flag=True, help="The agent cannot write."),
    click.option(
        "--citations",
        type=click.Choice(CITATIONS, case_sensitive=False),
        default="auto",
        help="Whether search results cite their lines; auto is on unless --shared.",
    ),
    click.option(
        "--exchange-folder",
        type=click.Path(exists=True, file_okay=False, resolve_path=True),
        help="Adds memory_export and memory_import, which reach only this folder.",
    ),
    click.option(
        "--tools",
        type=click.Choice(["usual", "all"], case_sensitive=False),
        default="usual",
        help="Which tools are listed. The others can still be called.",
    ),
)
_FIRST_READ_SECONDS = 3


@click.command("connect")
@click.argument("host", required=False, type=click.Choice([*HOSTS, *ALIASES], case_sensitive=False))
@policy_options
@click.option("--remove", is_flag=True, help="Take the tools, hooks and skill away again.")
@click.option(
    "--import-memory/--no-import-memory", default=None, help="Follow Claude Code's own memory.  [default: ask]"
)
@click.option(
    "--conversations/--no-conversations",
    default=None,
    help="Keep the host's conversations.  [default: as before, or yes]",
)
@click.option("--yes", is_flag=True, help="With no HOST, take every one that is installed, without asking.")
@write_options
def connect_command(
    host: str | None,
    remove: bool,
    import_memory: bool | None,
    conversations: bool | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
    **policy: Any,
) -> None:
    """Give an agent host this vault's tools, hooks and skill.

    With no HOST, it finds those that are installed, and asks about each.
    """
    from vault_indexer.agents.connecting import connect

    root, can_ask, results = "" if remove else vault_root(), sys.stdin.isatty() and not as_json, []
    for name in [ALIASES.get(host, host)] if host else _chosen_hosts(remove, can_ask, takes_all=yes or dry_run):
        connected = connect(name, root, Policy(**policy), remove, dry_run, conversations)
        if not as_json:
            _print_connected(connected, remove)
        if name == "claude-code" and not remove:
            imported, notes = _offer_import(import_memory, can_ask and not dry_run, dry_run)
            connected = replace(connected, imported=imported, notes=connected.notes + notes)
            for line in () if as_json else notes:
                say(line)
        results.append(connected)
    past = [] if remove or dry_run else _read_the_past()
    for line in () if as_json else past:
        say(line)
    if as_json:
        print_json(results[0] if host else {"results": results})


def _chosen_hosts(remove: bool, can_ask: bool, takes_all: bool) -> list[str]:
    from vault_indexer.agents.connecting import connections
    from vault_indexer.agents.host_setup import installed_hosts

    found = sorted({each.host for each in connections().values()}) if remove else installed_hosts()
    if not found:
        raise click.UsageError(f"no host is {'connected' if remove else 'installed'}; name one of {', '.join(HOSTS)}")
    if not (takes_all or can_ask):
        raise click.UsageError(f"found {', '.join(found)}; name one, or add --yes for all")
    verb = "Disconnect" if remove else "Connect"
    return [name for name in found if takes_all or click.confirm(f"{verb} {HOSTS[name].title}?", default=True)]


def _print_connected(connected: "Connected", remove: bool) -> None:
    if connected.dry_run:
        print_diff(connected.diff or "")
        for line in connected.notes:
            say(line)
        say("Dry run: nothing was changed.")
        return
    if remove:
        say(f"Disconnected {connected.host}." if connected.changed else f"{connected.host} was not connected.")
    else:
        say(f"{connected.host} is {'now' if connected.changed else 'already'} connected to {connected.root}.")
    for line in [*(f"  {path}" for path in connected.changed), *connected.notes] if connected.changed else ():
        say(line)
    for line in connected.conversations:
        say(line)


def _offer_import(is_wanted: bool | None, can_ask: bool, dry_run: bool) -> tuple[int, list[str]]:
    """How many of Claude Code's own notes were brought in, and what to tell the user."""
    from vault_indexer.agents.claude_memory import STAYS_ON, is_own_memory_on, memory_folders, set_following

    stays_on = [STAYS_ON] if is_own_memory_on() else []
    if is_wanted is None and can_ask:
        is_wanted = click.confirm("Follow Claude Code's own memory, each note under its project?", default=True)
    with open_vault(reading=False) as vault:
        if is_wanted is not None and not dry_run:
            set_following(vault.root, is_wanted)
        if is_wanted is False or not (folders := memory_folders()):
            return 0, stays_on
        brought = vault.import_host_memory("claude-code", folders, dry_run=dry_run or not is_wanted)
    notes, refused = count(brought.notes, "note"), [f"Not copied: {each}" for each in brought.left]
    if not brought.dry_run:
        return brought.notes, [
            f"Copied {notes} into memory/claude-code/, and changes will follow.",
            *refused,
            *stays_on,
        ]
    offer = f"Claude Code has {notes} that the vault lacks. `vault connect claude-code --import-memory` follows them."
    return 0, [*([offer] if brought.notes else []), *refused, *stays_on]


def _read_the_past() -> list[str]:
    """The newest conversations are read at once, and the sidecar goes on with the rest."""
    from vault_indexer.sidecar.control import start_on_demand

    with open_vault(reading=False) as vault:
        taken = vault.read_conversations(_FIRST_READ_SECONDS)
        if not taken or not (taken.conversations or taken.waiting):
            return []
        start_on_demand(vault.root)
    rest = f" {taken.waiting:,} more are read in the background; `vault status` shows how far that is."
    return [
        f"{count(taken.conversations, 'conversation')} kept so far.{rest if taken.waiting else ''}",
        *taken.problems,
    ]
