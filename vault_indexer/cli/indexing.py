"""`index` and `status`."""

import click

from vault_indexer.cli.output import Report, count, json_option, print_json, say, table, warn
from vault_indexer.cli.session import call


@click.command("index")
@click.option("--rebuild", is_flag=True, help="Read every note again. Vectors of unchanged text are kept.")
@json_option
def index_command(rebuild: bool, as_json: bool) -> None:
    """Bring keywords and vectors fully up to date.

    Searching does this by itself, but gives embedding only a few seconds.
    """
    report = call("index", rebuild=rebuild)
    if as_json:
        print_json(report)
        return
    say(f"{_size(report)}; embedded {count(report['embedded'], 'new text')}.")
    _print_problems(report)
    if report["degraded"]:
        warn(f"Keywords only: {report['degraded']}")


@click.command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Show the state of the vault and its index."""
    status = call("status")
    if as_json:
        print_json(status)
        return
    model, pending = status["model"], status["pending_vectors"]
    where = f" at {model['endpoint']}" if model["endpoint"] else "" if model["available"] else " (not on this device)"
    vectors = f"{count(pending, 'entry', 'entries')} to embed; `vault index` does it now" if pending else "complete"
    table(
        [
            ("Vault", f"{status['root']} ({status['layout']} layout)"),
            ("Notes", _size(status)),
            ("Model", model["name"] + where if model["enabled"] else "none: keyword search only"),
            ("Vectors", vectors if model["enabled"] else "off"),
            ("Index", status["index_folder"]),
        ]
    )
    _print_problems(status)


def _size(report: Report) -> str:
    return f"{count(report['files'], 'file')}, {count(report['entries'], 'entry', 'entries')}"


def _print_problems(report: Report) -> None:
    for problem in report["skipped"]:
        warn(f"Skipped {problem['path']}: {problem['reason']}")
    for problem in report["warnings"]:
        warn(f"{problem['path']}: {problem['reason']}")
