"""`hook`. It runs before each prompt, so it imports as little as it can."""

import click

from vault_indexer.agents.hooks import HOOK_HOSTS, answer_event
from vault_indexer.agents.policy import agent_name
from vault_indexer.agents.replies import host_and_event
from vault_indexer.cli.options import audience_options
from vault_indexer.cli.output import print_json, printable
from vault_indexer.cli.session import open_vault, session
from vault_indexer.errors import VaultError


@click.command("hook")
@click.argument("host", type=click.Choice(HOOK_HOSTS, case_sensitive=False))
@audience_options
@click.option("--read-only", is_flag=True, help="Keep nothing of the conversation.")
def hook_command(host: str, read_only: bool) -> None:
    """Answer a host's hook event, given on stdin.

    `vault connect` sets this up. It always exits 0, and on any trouble prints nothing but a message on stderr.
    `vault doctor` then reports it.
    """
    event = session().read_stdin()
    try:
        with open_vault() as vault:
            reply = answer_event(vault.acting_as(agent_name(host)), host, event, read_only)
    except (VaultError, OSError) as error:
        from vault_indexer.agents.failures import cause_of, record_failure

        warm = session().warm
        record_failure(warm.root if warm else session().folder, *host_and_event([host], event), cause_of(error))
        click.echo(f"Error: {printable(str(error))}", err=True)
        return
    if reply:
        print_json(reply)
