"""`mcp` and `tool`."""

import json
from contextlib import suppress
from typing import Any

import click

from vault_indexer.agents.policy import Policy
from vault_indexer.agents.toolset import described, tokens_of
from vault_indexer.cli.connect import policy_options
from vault_indexer.cli.options import json_option
from vault_indexer.cli.output import print_json, say, table
from vault_indexer.cli.session import open_vault, session, vault_root
from vault_indexer.errors import VaultError
from vault_indexer.view.audience import Audience

_agent_option = click.option("--agent", metavar="NAME", help="Whom commits name.")


@click.command("mcp")
@policy_options
@_agent_option
@click.option("--http", metavar="HOST:PORT", help="Serve streamable HTTP at /mcp, to clients that have a token.")
@click.option("--allow-host", metavar="NAME", multiple=True, help="Clients reach --http by this name too.")
@click.option("--behind-tls", is_flag=True, help="A TLS proxy is in front, so --http may listen beyond loopback.")
def mcp_command(
    agent: str | None, http: str | None, allow_host: tuple[str, ...], behind_tls: bool, **options: Any
) -> None:
    """Serve the tools over MCP, on stdin and stdout or over HTTP.

    Over HTTP, a client sends a token from `vault token add`, or the one in $VAULT_MCP_TOKEN. --scope, --shared and
    --read-only then limit every token.
    """
    policy = Policy(**options)
    Audience().narrowed(policy.scope, policy.shared)
    if http is not None:
        from vault_indexer.agents.mcp_http import Address, serve_http

        address = Address.parse(http, behind_tls)
        serve_http(vault_root(), address, allow_host, policy, agent, lambda url: say(f"Serving MCP at {url}"))
    elif allow_host or behind_tls:
        raise click.UsageError("--allow-host and --behind-tls go with --http HOST:PORT")
    else:
        from vault_indexer.agents.mcp_server import serve

        serve(vault_root(), policy, agent)


@click.command("tool")
@click.argument("name", required=False)
@policy_options
@_agent_option
@click.option("--for-model", is_flag=True, help="Add `forModel`, the plain lines of a search or a note.")
@click.option("--remote", hidden=True, help="The HTTP server's caller works in this project, and in no folder.")
@json_option
def tool_command(
    name: str | None, agent: str | None, for_model: bool, remote: str | None, as_json: bool, **options: Any
) -> None:
    """Call one of the agents' tools, or list them.

    The arguments are a JSON object on stdin, and the answer is JSON. Without a NAME, it lists the tools, and what
    each costs in a model's context.
    """
    policy = Policy(**options)
    if not name:
        _list_tools(policy, as_json)
        return
    from vault_indexer.agents.tools import call_tool_in

    try:
        arguments = json.loads(session().read_stdin().removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"give the arguments on stdin, as one JSON object ({error})") from None
    with open_vault() as vault:
        print_json(call_tool_in(vault, session().working_folder, agent, policy, name, arguments, for_model, remote))


def _list_tools(policy: Policy, as_json: bool) -> None:
    root = None
    with suppress(VaultError):
        root = vault_root()
    tools = described(policy, root)
    if as_json:
        print_json({"tools": tools, "tokens": tokens_of(tools)})
        return
    rows = [(tool["name"], f"{tokens_of(tool):5,}  {tool['description'].partition('. ')[0]}") for tool in tools]
    table([*rows, ("In all", f"{tokens_of(tools):5,}  tokens, estimated from length")])
