"""`link` and `graph`."""

import click

from vault_indexer.cli.change_output import report
from vault_indexer.cli.options import audience_options, json_option, together, write_options
from vault_indexer.cli.output import print_json, say, warn
from vault_indexer.cli.session import open_vault
from vault_indexer.notes.fact import LINK_TYPES
from vault_indexer.view.links import MAX_NODES, Link, Subgraph

_two_notes = together(click.argument("source"), click.argument("target"))
_types_option = click.option(
    "--type", "kinds", multiple=True, help="Follow only these; links_to is a link in the text."
)


def _arrow(link: Link) -> str:
    return f"{link.source}:{link.line} --{link.type}--> {link.target or link.written + ' (not found)'}"


@click.group("link")
def link_command() -> None:
    """Add, list or remove links between notes, named by id or path."""


@link_command.command()
@_two_notes
@click.option("--type", "kind", default="related_to", show_default=True, help=", ".join(LINK_TYPES))
@write_options
def add(source: str, target: str, kind: str, dry_run: bool, as_json: bool) -> None:
    """Add a typed link to SOURCE's frontmatter."""
    with open_vault(reading=False) as vault:
        linked = vault.links.add(source, target, kind, dry_run=dry_run)
    report(linked, as_json, f"Linked {linked.source} --{linked.types[0]}--> {linked.target}")


@link_command.command()
@_two_notes
@click.option("--type", "kind", help="Default: any.")
@write_options
def remove(source: str, target: str, kind: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove a typed link."""
    with open_vault(reading=False) as vault:
        linked = vault.links.remove(source, target, kind, dry_run=dry_run)
    report(linked, as_json, f"Removed the {' and '.join(linked.types)} link from {linked.source}")


@link_command.command("list")
@click.argument("target", metavar="ID|PATH")
@audience_options
@json_option
def list_(target: str, as_json: bool) -> None:
    """List the links from and to a note."""
    with open_vault() as vault:
        links = vault.links.list(target)
    if as_json:
        print_json(links)
    else:
        say("\n".join(map(_arrow, links.outgoing + links.incoming)) or "No links.")


@click.group("graph")
def graph_command() -> None:
    """Follow links, in either direction."""


@graph_command.command()
@click.argument("target", metavar="ID|PATH")
@click.option("--depth", default=2, show_default=True, help="How many links away.")
@_types_option
@audience_options
@json_option
def get(target: str, depth: int, kinds: tuple[str, ...], as_json: bool) -> None:
    """Show the notes around one."""
    with open_vault() as vault:
        _print_graph(vault.links.graph(target, depth, kinds), as_json, "No links.")


@graph_command.command()
@_two_notes
@click.option("--depth", default=6, show_default=True, help="The most links to go through.")
@_types_option
@audience_options
@json_option
def path(source: str, target: str, depth: int, kinds: tuple[str, ...], as_json: bool) -> None:
    """Show a shortest way between two notes."""
    with open_vault() as vault:
        _print_graph(vault.links.path(source, target, depth, kinds), as_json, f"No way within {depth} links.")


def _print_graph(graph: Subgraph, as_json: bool, if_empty: str) -> None:
    if as_json:
        print_json(graph)
        return
    say("\n".join(map(_arrow, graph.links)) or if_empty)
    if graph.truncated:
        warn(f"Only the nearest {MAX_NODES:,} notes are shown; lower --depth.")
