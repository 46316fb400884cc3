"""`connect`, `mcp` and `tool`."""

import json
from typing import Any

import click

from vault_indexer import places
from vault_indexer.agents.policy import CITATIONS, Policy, agent_name
from vault_indexer.agents.toolset import described, tokens_of
from vault_indexer.cli.change_output import print_diff
from vault_indexer.cli.options import json_option, together, write_options
from vault_indexer.cli.output import print_json, say, table
from vault_indexer.cli.session import open_vault, session, vault_root
from vault_indexer.view.audience import Audience

_policy_options = together(
    click.option("--scope", help="The agent sees only this scope and global, and writes to this scope."),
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
)
_agent_option = click.option("--agent", metavar="NAME", help="Whom commits name.")


@click.command("connect")
@click.argument("host", type=click.Choice(list(places.HOST_FOLDERS), case_sensitive=False))
@_policy_options
@click.option("--remove", is_flag=True, help="Take the tools, hooks and skill away again.")
@write_options
def connect_command(host: str, remove: bool, dry_run: bool, as_json: bool, **policy: Any) -> None:
    """Give an agent host this vault's tools, hooks and skill."""
    from vault_indexer.agents.connecting import connect

    connected = connect(host, "" if remove else vault_root(), Policy(**policy), remove, dry_run)
    if as_json:
        print_json(connected)
        return
    if dry_run:
        print_diff(connected.diff or "")
        say("Dry run: nothing was changed.")
        return
    if remove:
        say(f"Disconnected {host}." if connected.changed else f"{host} was not connected.")
    else:
        say(f"{host} is {'now' if connected.changed else 'already'} connected to {connected.root}.")
    for line in [f"  {path}" for path in connected.changed] + connected.notes * bool(connected.changed):
        say(line)


@click.command("mcp")
@_policy_options
@_agent_option
def mcp_command(agent: str | None, **options: Any) -> None:
    """Serve the tools over MCP, on stdin and stdout."""
    from vault_indexer.agents.mcp_server import serve

    policy = Policy(**options)
    Audience().narrowed(policy.scope, policy.shared)
    serve(vault_root(), policy, agent)


@click.command("tool")
@click.argument("name", required=False)
@_policy_options
@_agent_option
@json_option
def tool_command(name: str | None, agent: str | None, as_json: bool, **options: Any) -> None:
    """Call one of the agents' tools, or list them.

    The arguments are a JSON object on stdin, and the answer is JSON. Without a NAME, it lists the tools, and what
    each costs in a model's context.
    """
    policy = Policy(**options)
    if not name:
        _list_tools(policy, as_json)
        return
    from vault_indexer.agents.tools import call_tool

    try:
        arguments = json.loads(session().read_stdin().removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"give the arguments on stdin, as one JSON object ({error})") from None
    with open_vault() as vault:
        print_json(call_tool(vault.acting_as(agent_name(agent)), policy, name, arguments))


def _list_tools(policy: Policy, as_json: bool) -> None:
    tools = described(policy)
    if as_json:
        print_json({"tools": tools, "tokens": tokens_of(tools)})
        return
    rows = [(tool["name"], f"{tokens_of(tool):5,}  {tool['description'].partition('. ')[0]}") for tool in tools]
    table([*rows, ("In all", f"{tokens_of(tools):5,}  tokens, estimated from length")])
