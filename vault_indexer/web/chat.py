"""A conversation's note as a chat: turns, and in each of them the messages of one speaker after another."""

from datetime import datetime
from typing import NamedTuple

from vault_indexer.notes.inline import stamp_in
from vault_indexer.notes.model import Entry


class Line(NamedTuple):
    ref: str
    entry: Entry
    is_marked: bool


class Message(NamedTuple):
    """Only the first message of a turn has the time `at` which that began."""

    speaker: str
    at: str
    lines: list[Line]


def messages_in(entries: list[tuple[str, Entry]], marked: range) -> list[Message]:
    """A turn's heading only repeats its request. A line that somebody has added by hand has no speaker."""
    messages, at, is_marked = list[Message](), "", False
    for ref, entry in entries:
        is_marked |= any(number in marked for number in entry.lines)
        if entry.kind in ("section", "heading") and (at := _time_of(entry)):
            continue
        if at or not messages or messages[-1].speaker != entry.speaker:
            messages.append(Message(entry.speaker, at, []))
        messages[-1].lines.append(Line(ref, entry, is_marked))
        at, is_marked = "", False
    return messages


def _time_of(heading: Entry) -> str:
    try:
        return f"{datetime.fromisoformat(stamp_in(heading.written) or ''):%H:%M}"
    except ValueError:
        return ""
