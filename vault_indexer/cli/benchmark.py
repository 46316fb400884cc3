"""`benchmark`."""

import click

from vault_indexer.benchmark.subject import Plan
from vault_indexer.benchmark.suite import run_benchmark
from vault_indexer.cli.options import json_option
from vault_indexer.cli.output import ProgressLine, print_json, say


@click.command("benchmark", context_settings={"show_default": True})
@click.option(
    "--files", type=click.IntRange(10), default=Plan.files, help="In the small vault; the large has ten times more."
)
@click.option("--rounds", type=click.IntRange(1), default=Plan.rounds, help="Repeats of each timing.")
@click.option(
    "--edits", type=click.IntRange(1), default=Plan.edits, help="Edits over which to watch the sidecar's memory."
)
@click.option("--seed", type=int, default=Plan.seed, help="For the generated notes.")
@click.option(
    "--year",
    "year_notes",
    type=click.IntRange(0),
    is_flag=False,
    flag_value=10_000,
    default=0,
    show_default=False,
    metavar="[NOTES]",
    help="Measure a million entries against ten thousand instead, or else so many notes of 100 entries.",
)
@json_option
def benchmark_command(as_json: bool, **plan: int) -> None:
    """Measure speed on generated vaults, in a temporary folder.

    It takes several minutes, and prints markdown.
    """
    progress = ProgressLine()
    try:
        report = run_benchmark(Plan(**plan), progress)
    finally:
        progress.clear()
    if as_json:
        print_json(report)
    else:
        say(report.as_markdown())
