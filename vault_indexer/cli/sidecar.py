"""`watch` and `sidecar`."""

import click

from vault_indexer.cli import run
from vault_indexer.cli.index import sidecar_rows
from vault_indexer.cli.options import json_option
from vault_indexer.cli.output import print_json, say, table, warn
from vault_indexer.cli.session import vault_root
from vault_indexer.reports import sidecar_status
from vault_indexer.sidecar import control, service


@click.command("watch")
@click.option("--on-demand", is_flag=True, hidden=True)
def watch_command(on_demand: bool) -> None:
    """Run the sidecar in the foreground, until interrupted.

    It indexes notes as they are saved, and keeps the model warm for searches.
    """
    from vault_indexer.sidecar.daemon import run_sidecar

    run_sidecar(vault_root(), run, on_demand)


@click.group("sidecar")
def sidecar_command() -> None:
    """Start, stop or install the background process."""


@sidecar_command.command()
@json_option
def start(as_json: bool) -> None:
    """Start it in the background. It leaves when it has been idle."""
    control.start(vault_root())
    _print_status(as_json)


@sidecar_command.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop it, even if it is frozen."""
    stopped = control.stop(vault_root())
    if as_json:
        print_json({"stopped": stopped})
    else:
        say("Stopped." if stopped else "It was not running.")


@sidecar_command.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether it runs, and how it watches."""
    _print_status(as_json)


@sidecar_command.command()
@click.option("-n", "--lines", type=click.IntRange(1), default=50, show_default=True, help="How many lines.")
@json_option
def logs(lines: int, as_json: bool) -> None:
    """Print the end of its log."""
    root = vault_root()
    tail = control.log_tail(root, lines)
    if as_json:
        print_json({"path": str(control.log_file(root)), "lines": tail})
    else:
        say("\n".join(tail) or "Nothing is logged yet.")


@sidecar_command.command()
@json_option
def install(as_json: bool) -> None:
    """Run it at each login, as a systemd user unit or a launchd agent."""
    _print_service(service.install(vault_root()), "Wrote", as_json)


@sidecar_command.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop and remove that unit or agent."""
    _print_service(service.uninstall(vault_root()), "Removed", as_json)


def _print_status(as_json: bool) -> None:
    state = sidecar_status(vault_root())
    if as_json:
        print_json(state)
    else:
        table(sidecar_rows(state))


def _print_service(outcome: service.Outcome, verb: str, as_json: bool) -> None:
    if as_json:
        print_json(outcome)
        return
    say(f"{verb} {outcome.path}" if outcome.changed else "It was not installed.")
    if outcome.problem:
        warn(outcome.problem)
