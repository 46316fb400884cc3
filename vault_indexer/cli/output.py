"""Printing for people and for programs."""

import json
import sys
import time

import click

from vault_indexer.plain import to_plain

# A note must not be able to move the cursor or retitle the terminal.
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\ufffd")
_QUIET_SECONDS = 0.5
_LOG_EVERY_SECONDS = 10


def printable(text: str) -> str:
    return text.encode(errors="replace").decode().translate(_CONTROLS)


def print_json(report: object) -> None:
    click.echo(json.dumps(to_plain(report)))


def say(text: str) -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    click.secho(printable(text), fg="yellow", err=True)


def table(rows: list[tuple[str, str]]) -> None:
    width = max((len(label) for label, _ in rows), default=0)
    for label, value in rows:
        click.echo(f"{click.style(printable(label).ljust(width), bold=True)}  {printable(value)}")


class ProgressLine:
    """On stderr: one line that is redrawn on a terminal, and an occasional one elsewhere. Quick work shows none."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._next = time.monotonic() + _QUIET_SECONDS
        self._stage = ("", 0.0, 0)
        self._drawn = False

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        is_new = stage != self._stage[0]
        if is_new:
            self._stage = stage, now, done
        # A download may not report again for a long time, so it is announced at once.
        if now < self._next and not (is_new and ((self._drawn and self._live) or stage.startswith("Fetching"))):
            return
        self._next, self._drawn = now + (0.1 if self._live else _LOG_EVERY_SECONDS), True
        line = f"{stage}: {done:,} of {total:,}" if total else f"{stage}..."
        _, started, first = self._stage
        if total > done > first and now - started > 2:
            left = (now - started) * (total - done) / (done - first)
            line += f", about {left / 60:.0f} min left" if left > 90 else f", about {left:.0f} s left"
        click.echo(f"\r\x1b[K{line}" if self._live else line, nl=not self._live, err=True)

    def clear(self) -> None:
        if self._live and self._drawn:
            click.echo("\r\x1b[K", nl=False, err=True)
