"""The templates' filters."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from flask import url_for
from markupsafe import Markup

from vault_indexer.notes import declined
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.inline import bookkeeping_spans, meaning_of, without_bookkeeping
from vault_indexer.notes.text import digest
from vault_indexer.search.results import Result


def note_url(path: str, first: int | None = None, last: int | None = None) -> str:
    return url_for("pages.note", path=path, first=first, last=last, _anchor="hit" if first else None)


def highlighted(result: Result) -> Markup:
    """Without our comments, in which a word may have matched too."""
    text, pieces, position = result.text.replace("\0", " ").replace("\1", " "), [], 0
    hidden = bookkeeping_spans(text)
    for start, stop in result.matches:
        if any(first <= start < last for first, last in hidden):
            continue
        pieces += [text[position:start], "\0", text[start:stop], "\1"]
        position = stop
    marked = "".join([*pieces, text[position:]])
    shown = Markup.escape(without_bookkeeping(marked).strip().removeprefix("- "))
    return shown.replace("\0", Markup("<mark>")).replace("\1", Markup("</mark>"))


def moment(value: object, chars: int = 16) -> str:
    """In local time, to the minute or the day. What is no date stays as it is written."""
    with suppress(ValueError):
        parsed = parse_moment(str(value or ""))
        return f"{parsed.astimezone():%Y-%m-%d %H:%M}"[: chars if ":" in str(value) else 10]
    return str(value or "")


def diff_lines(diff: str | None) -> Iterator[tuple[str, str]]:
    """Each with its tag: a file's name, or a line that comes or goes."""
    lines = (diff or "").split("\n")
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if line.startswith("--- ") and after.startswith("+++ "):
            path = (line if after == "+++ /dev/null" else after)[len("--- a/") :]
            yield from [("b", path)] * (not path.startswith(declined.FOLDER))
        elif line[:1] in ("+", "-") and not (line.startswith("+++ ") and before.startswith("--- ")):
            yield "ins" if line[0] == "+" else "del", f"{line[0]} {line[1:]}"


def fingerprint(diff: str | None) -> str:
    """Sent back with a form, so that only what was shown is done."""
    return digest((diff or "").encode())


def short_name(path: str) -> str:
    return path.rpartition("/")[2][:-3]


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (note_url, diff_lines, fingerprint, highlighted, moment, short_name, meaning_of)
}
