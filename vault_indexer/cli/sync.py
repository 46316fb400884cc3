"""`sync`, `clone`, `remote`, `conflicts` and `git-hooks`."""

import os
import re
import textwrap
from pathlib import Path

import click

from vault_indexer.cli.change_output import report
from vault_indexer.cli.options import json_option, wants_json, write_options
from vault_indexer.cli.output import print_json, say, table, warn
from vault_indexer.cli.session import BY, open_vault
from vault_indexer.history.git import Repository
from vault_indexer.notes.text import count
from vault_indexer.sync import hooks
from vault_indexer.sync.conflicts import Disputed
from vault_indexer.sync.hooks import check_staged, merge_for_git
from vault_indexer.sync.settling import CHOICES
from vault_indexer.vault import Vault


@click.command("sync")
@click.option("--allow-empty", is_flag=True, help="Go on although one side has lost all its notes.")
@write_options
def sync_command(allow_empty: bool, dry_run: bool, as_json: bool) -> int:
    """Commit hand edits, then fetch, merge and push."""
    with open_vault(reading=False) as vault:
        synced = vault.sync.run(allow_empty=allow_empty, dry_run=dry_run)
    if as_json:
        print_json(synced)
    elif dry_run:
        rows = [*(("Would send", path) for path in synced.sent), *(("Would pull", path) for path in synced.pulled)]
        table(rows or [("Nothing would be sent or pulled.", "")])
    else:
        sent = count(synced.sent_commits, "commit") if synced.sent_commits else "nothing new"
        table(
            [
                ("Committed", count(len(synced.saved), "hand-edited file") if synced.committed else "nothing"),
                ("Pulled", count(len(synced.pulled), "file") if synced.pulled else "nothing"),
                ("Pushed", sent if synced.pushed else "no; your notes are saved on this device"),
            ]
        )
    for what in dict.fromkeys(each.what for each in synced.forgot if not as_json):
        say(f"Forgot {what}, as another device forgot its topic.")
    for conflict in synced.conflicts:
        warn(f"{_what_happened(conflict)}, and both are kept; see `vault conflicts`")
    if synced.error:
        warn(f"Error: {synced.error}")
    if synced.held_back and synced.pushed:
        warn(f"Your other devices lack {count(len(synced.held_back), 'file')}, named above. All else is in step.")
    return int(bool(synced.error))


def _what_happened(conflict: Disputed) -> str:
    if conflict.facts:
        return f"{' and '.join(conflict.facts)} supersede each other"
    return f"{conflict.path}:{conflict.line} was changed both ways"


@click.command("clone")
@click.argument("url")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path())
@json_option
def clone_command(url: str, folder: str | None, as_json: bool) -> None:
    """Set up this device from a vault's remote."""
    root = Vault.clone(url, folder or re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git"), by=BY)
    if as_json:
        print_json({"root": root})
    else:
        say(f"Cloned into {root}. Run `vault sync` there to keep it in step.")


@click.command("remote")
@click.argument("url", required=False)
@json_option
def remote_command(url: str | None, as_json: bool) -> None:
    """Show or set the git remote, which should be private."""
    with open_vault(reading=not url) as vault:
        remote = vault.sync.remote(url)
    if as_json:
        print_json(remote)
    else:
        say(
            f"{remote.name}: {remote.url}\n{remote.notice}"
            if remote.url
            else "No remote; set one with `vault remote URL`."
        )


@click.group("conflicts", invoke_without_command=True)
@json_option
@click.pass_context
def conflicts_command(ctx: click.Context, as_json: bool) -> None:
    """List what was changed both ways, or resolve it."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_conflicts, as_json=as_json)


@conflicts_command.command("list")
@json_option
def list_conflicts(as_json: bool) -> None:
    """List them, with both versions."""
    with open_vault() as vault:
        conflicts = vault.sync.conflicts()
    if wants_json(as_json):
        print_json({"results": conflicts})
        return
    for conflict in conflicts:
        place = _what_happened(conflict) if conflict.facts else f"{conflict.path}:{conflict.line}"
        say(f"{conflict.id}  {place}")
        for name, text, author in zip(CHOICES, conflict.options, conflict.authors, strict=False):
            say(f"  {name} ({author}):" if author else f"  {name}:")
            say(textwrap.indent(text, "    "))
    say(
        "Settle one with `vault conflicts resolve ID --keep first|second|both`, or by hand."
        if conflicts
        else "No disputes."
    )


@conflicts_command.command()
@click.argument("conflict", metavar="ID|PATH|PATH#ID")
@click.option("--keep", type=click.Choice(CHOICES), required=True)
@write_options
def resolve(conflict: str, keep: str, dry_run: bool, as_json: bool) -> None:
    """Keep one version, or both."""
    with open_vault(reading=False) as vault:
        report(vault.sync.resolve(conflict, keep, dry_run=dry_run), wants_json(as_json), "Resolved")


@click.group("git-hooks")
def git_hooks_command() -> None:
    """Have plain git merge notes and check for secrets as sync does."""


@git_hooks_command.command()
@json_option
def install(as_json: bool) -> None:
    """Install the pre-commit check and the merge driver. Your own hook keeps running."""
    with open_vault(reading=False) as vault:
        _print_hooks(vault.sync.install_hooks(), as_json)


@git_hooks_command.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Remove them, and put your own hook back."""
    with open_vault(reading=False) as vault:
        _print_hooks(vault.sync.uninstall_hooks(), as_json)


@git_hooks_command.command()
def check() -> None:
    """For git: fail if what is staged holds a secret."""
    check_staged(Repository(os.getcwd(), for_hook=True))


@git_hooks_command.command()
@click.argument("files", nargs=3, type=click.Path(exists=True, path_type=Path), metavar="BASE OURS THEIRS")
def merge(files: tuple[Path, Path, Path]) -> int:
    """For git: merge two versions of a note into OURS."""
    return int(not merge_for_git(*files))


def _print_hooks(done: hooks.Hooks, as_json: bool) -> None:
    if as_json:
        print_json(done)
    else:
        say(
            f"{'Installed in' if done.installed else 'Removed from'} {' and '.join(done.files)}"
            if done.files
            else "Not installed."
        )
