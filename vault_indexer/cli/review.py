"""`proposals` and `review`."""

from typing import TYPE_CHECKING, Any

import click

from vault_indexer.cli.change_output import print_diff, report
from vault_indexer.cli.options import json_option, one_of, write_options
from vault_indexer.cli.output import print_json, printable, say, warn
from vault_indexer.cli.session import open_vault
from vault_indexer.errors import NotFound, Refused
from vault_indexer.notes.text import count
from vault_indexer.settings import MAINTENANCE_STEPS

if TYPE_CHECKING:
    from vault_indexer.upkeep.proposal_store import Proposal

_step_option = click.option("--step", **one_of(MAINTENANCE_STEPS, "STEP"), help="Only those of this step.")


@click.group("proposals")
def proposals_command() -> None:
    """List, approve and reject what maintenance proposes."""


@proposals_command.command("list")
@_step_option
@json_option
def list_command(step: str | None, as_json: bool) -> None:
    """List those that wait, the surest first."""
    with open_vault() as vault:
        proposals = vault.proposals.list(step)
    if as_json:
        print_json({"results": proposals})
        return
    for proposal in proposals:
        _print_heading(proposal)
    if not proposals:
        say("No proposals are waiting.")


@proposals_command.command("show")
@click.argument("id")
@json_option
def show_command(id: str, as_json: bool) -> None:
    """Show one with its evidence and its diff."""
    with open_vault() as vault:
        proposal = vault.proposals.show(id)
    print_json(proposal) if as_json else _print_whole(proposal)


@proposals_command.command("approve")
@click.argument("id")
@write_options
def approve_command(id: str, dry_run: bool, as_json: bool) -> None:
    """Apply one, unless what it rests on has changed since."""
    with open_vault(reading=False) as vault:
        approved = vault.proposals.approve(id, dry_run=dry_run)
    report(approved, as_json, f"Approved: {approved.proposals[0].summary}")


@proposals_command.command("reject")
@click.argument("ids", nargs=-1)
@_step_option
@click.option("--older-than", type=float, metavar="DAYS", help="All that have waited so long.")
@click.option("--below", type=float, metavar="CONFIDENCE", help="All that are less sure than this.")
@click.option("--all", "everything", is_flag=True, help="All of them.")
@write_options
def reject_command(as_json: bool, **options: Any) -> None:
    """Turn some down for good, on every device."""
    with open_vault(reading=False) as vault:
        rejected = vault.proposals.reject(**options)
    if rejected.dry_run and not as_json:
        for proposal in rejected.proposals:
            _print_heading(proposal)
        say(f"Dry run: {count(len(rejected.proposals), 'proposal')} would be rejected.")
    else:
        report(rejected, as_json, f"Rejected {count(len(rejected.proposals), 'proposal')}", unchanged="None matches.")


@click.command("review")
@_step_option
def review_command(step: str | None) -> None:
    """Go through the proposals one by one, with their diffs."""
    with open_vault(reading=False) as vault:
        waiting = vault.proposals.list(step)
        for number, listed in enumerate(waiting, 1):
            try:
                proposal = vault.proposals.show(listed.id)
                say(f"\n{number} of {len(waiting)}")
                _print_whole(proposal)
                choices = click.Choice(
                    ["r", "s", "q"] if proposal.stale else ["a", "r", "s", "q"], case_sensitive=False
                )
                question = ("[a]pprove, " if not proposal.stale else "") + "[r]eject, [s]kip or [q]uit"
                answer = click.prompt(question, type=choices, default="s", show_choices=False)
                if answer == "q":
                    break
                if answer == "a":
                    report(vault.proposals.approve(proposal.id), False, "Approved")
                elif answer == "r":
                    report(vault.proposals.reject(proposal.id), False, "Rejected")
            except NotFound:  # An earlier answer has settled it too.
                continue
            except Refused as error:
                warn(str(error))
        say(f"Waiting: {count(len(vault.proposals.list(step)), 'proposal')}.")


def _print_heading(proposal: "Proposal") -> None:
    about = click.style(f"({proposal.step}, {proposal.confidence:.2f}{', stale' if proposal.stale else ''})", dim=True)
    click.echo(f"{click.style(proposal.id[:8], fg='cyan')}  {printable(proposal.summary)}  {about}")


def _print_whole(proposal: "Proposal") -> None:
    _print_heading(proposal)
    for line in (*proposal.evidence, *(f"Hides {each}" for each in proposal.hides)):
        say(f"  {line}")
    print_diff(proposal.diff or "")
    if proposal.stale:
        warn("What it rests on has changed since, so `vault maintain` will drop it.")
