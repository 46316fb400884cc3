"""`export` and `import`."""

from typing import Any

import click

from vault_indexer.cli.options import json_option, one_of, scope_option, write_options
from vault_indexer.cli.output import print_json, say, warn
from vault_indexer.cli.session import open_vault
from vault_indexer.notes.text import count

_SHOWN = 20


@click.command("export")
@click.option("--out", required=True, type=click.Path(), help="The file, or for markdown the folder.")
@click.option("--format", **one_of(("jsonl", "json", "markdown")), help="Default: json for a .json file, else jsonl.")
@click.option("--redact/--no-redact", default=True, help="Mask secrets, as is the default.")
@scope_option(multiple=True, help="Only facts of exactly this scope.")
@click.option("--category", multiple=True, help="Only this category.")
@click.option("--origin", multiple=True, help="Only this origin, such as cli, agent or import.")
@json_option
def export_command(as_json: bool, **options: Any) -> None:
    """Write the facts out, past ones too."""
    with open_vault() as vault:
        exported = vault.export(**options)
    if as_json:
        print_json(exported)
    else:
        masked = f" Secrets are masked in {exported.redacted:,}." if exported.redacted else ""
        say(f"Exported {count(exported.exported, 'fact')} to {exported.out}.{masked}")
    if exported.flattened:
        facts = count(len(exported.flattened), "fact")
        warn(f"A nested value is left out of {facts}, such as {exported.flattened[0]}; make its frontmatter valid YAML")
    if exported.unreadable:
        facts = count(len(exported.unreadable), "fact")
        warn(f"Left out: {facts} that cannot be read, such as {exported.unreadable[0]}; `vault doctor` says why")
    if exported.left_over:
        files, first = count(len(exported.left_over), "file"), exported.left_over[0]
        warn(f"Still there, as edited or from another export: {files}, such as {first}; remove what you do not want")


@click.command("import")
@click.argument("source", metavar="FILE", type=click.Path())
@click.option(
    "--dedupe", default="id_text", **one_of(("none", "id", "id_text")), help="Skip a known id, or also a known text."
)
@scope_option(help="Give every fact this scope.")
@write_options
def import_command(as_json: bool, **options: Any) -> int:
    """Add facts from an export, ours or another tool's.

    FILE is JSONL or JSON (also mem0's export, or the graph of MCP's memory server), hybrid-memory's facts.db, or the
    folder of a markdown export. It exits 1 if any row failed.
    """
    with open_vault(reading=False) as vault:
        receipt = vault.import_facts(**options)
    if as_json:
        print_json(receipt)
        return int(bool(receipt.failed))
    for failure in receipt.failures[:_SHOWN]:
        name = f" ({failure.name})" if failure.name else ""
        warn(f"Row {failure.row}{name}: {failure.reason}")
    if receipt.failed > _SHOWN:
        warn(f"And {receipt.failed - _SHOWN:,} more; --json lists them.")
    verb = "Would import" if receipt.dry_run else "Imported"
    commit = f" (commit {receipt.commit[:7]})" if receipt.commit else ""
    say(
        f"{verb} {receipt.imported:,} of {count(receipt.rows, 'row')} from {receipt.format}: "
        f"{receipt.skipped:,} skipped as known, {receipt.failed:,} failed{commit}"
    )
    if receipt.expired:
        say(f"{receipt.expired:,} arrived already expired; `vault list --include-superseded` shows them.")
    if receipt.superseded:
        say(f"It supersedes {count(len(receipt.superseded), 'fact')} that held here; `vault undo` takes it back.")
    if receipt.differing:
        warn(
            f"Skipped for a known id, though their text differs: {receipt.differing:,}; take their ids out to add them"
        )
    if receipt.ignored:
        warn(f"These keys were left out: {', '.join(receipt.ignored)}")
    if receipt.unread_tables:
        tables = ", ".join(f"{name} ({count(rows, 'row')})" for name, rows in receipt.unread_tables.items())
        warn(f"These tables have no counterpart here, and were left out: {tables}")
    if receipt.uncommitted:
        warn(f"Saved, but not committed: {receipt.uncommitted}")
    return int(bool(receipt.failed))
