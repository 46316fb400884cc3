"""The templates' filters."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from flask import url_for

from vault_indexer.notes import declined
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.references import is_reference, reference_to
from vault_indexer.notes.text import digest
from vault_indexer.view.entries import Quote
from vault_indexer.web.rendering import render_entry, render_hit, render_text
from vault_indexer.web.switch import from_home


def note_url(path: str, first: int | None = None, last: int | None = None) -> str:
    """`path` may be a reference, which finds its entry although lines have shifted."""
    has_hit = first or is_reference(path)
    return url_for("pages.note", path=path, first=first, last=last, _anchor="hit" if has_hit else None)


def entry_url(quote: Quote) -> str:
    return note_url(reference_to(quote.path, quote))


def day_name(day: date) -> str:
    today = date.today()
    name = f"{day:%A}, {day.day} {day:%B}" + (f" {day.year}" if day.year != today.year else "")
    return {0: "Today", 1: "Yesterday"}.get((today - day).days, name)


def moment(value: object, chars: int = 16) -> str:
    """A moment in local time, to the minute or the day. What is no date stays as it is written."""
    with suppress(ValueError):
        parsed = parse_moment(str(value or ""))
        return f"{parsed.astimezone():%Y-%m-%d %H:%M}"[: chars if ":" in str(value) else 10]
    return str(value or "")


def diff_lines(diff: str | None) -> Iterator[tuple[str, str]]:
    """A diff's file names and changed lines, each with its HTML tag."""
    lines = (diff or "").split("\n")
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if line.startswith("--- ") and after.startswith("+++ "):
            path = (line if after == "+++ /dev/null" else after)[len("--- a/") :]
            if not path.startswith(declined.FOLDER):
                yield "b", path
        elif line[:1] in ("+", "-") and not (line.startswith("+++ ") and before.startswith("--- ")):
            yield "ins" if line[0] == "+" else "del", f"{line[0]} {line[1:]}"


def fingerprint(shown: str | None) -> str:
    """A hash that a form sends back, so that only what was shown is done."""
    return digest((shown or "").encode())


def short_name(path: str) -> str:
    return path.rpartition("/")[2][:-3]


FILTERS: tuple[Callable[..., Any], ...] = (
    diff_lines,
    fingerprint,
    meaning_of,
    moment,
    note_url,
    render_entry,
    render_hit,
    entry_url,
    reference_to,
    from_home,
    day_name,
    render_text,
    short_name,
)
