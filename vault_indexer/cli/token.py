"""`token`."""

from typing import Any

import click

from vault_indexer.cli.options import json_option, scope_option, wants_json
from vault_indexer.cli.output import print_json, say, table
from vault_indexer.cli.session import open_vault
from vault_indexer.tokens import Grant


@click.group("token", invoke_without_command=True)
@json_option
@click.pass_context
def token_command(ctx: click.Context, as_json: bool) -> None:
    """Make, list or revoke the tokens for `mcp --http`."""
    if not ctx.invoked_subcommand:
        ctx.invoke(_list, as_json=as_json)


@token_command.command("add")
@click.argument("name")
@scope_option(help="It sees only this scope and global, and writes to this scope.")
@click.option("--shared", is_flag=True, help="It sees and writes only what is shared.")
@click.option("--owner", is_flag=True, help="It sees and writes every scope, and sees your conversations.")
@click.option("--read-only", is_flag=True, help="It cannot write.")
@click.option("--project", metavar="NAME|DIR", help="It works in this project, new or known. This hides nothing.")
@json_option
def _add(name: str, as_json: bool, **reader: Any) -> None:
    """Make a token and print it, this once. Give one of --scope, --shared and --owner."""
    with open_vault(reading=False) as vault:
        issued = vault.tokens.add(name, **reader)
    if wants_json(as_json):
        print_json(issued)
        return
    say(issued.token)
    click.echo(f"{issued.name} {_described(issued)}. The token is not shown again.", err=True)


@token_command.command("list")
@json_option
def _list(as_json: bool) -> None:
    """List the tokens' names, and what each may do."""
    with open_vault() as vault:
        grants = vault.tokens.list()
    if wants_json(as_json):
        print_json({"results": grants})
    elif grants:
        table([(each.name, f"{each.made}  {_described(each)}") for each in grants])
    else:
        say("There is no token; `vault token add` makes one.")


@token_command.command("revoke")
@click.argument("name")
@json_option
def _revoke(name: str, as_json: bool) -> None:
    """End a token at once, also in a running server. What it wrote stays."""
    with open_vault(reading=False) as vault:
        grant = vault.tokens.revoke(name)
    print_json(grant) if wants_json(as_json) else say(f"Revoked {grant.name}.")


def _described(grant: Grant) -> str:
    if grant.shared:
        reads, writes = "what is shared", "there"
    elif grant.scope:
        reads, writes = f"{grant.scope} and every note without a scope", grant.scope
    else:
        reads, writes = "every scope and your conversations", "anywhere"
    project = f", in the project {grant.project}" if grant.project else ""
    return f"reads {reads}, and writes {'nothing' if grant.read_only else writes}{project}"
