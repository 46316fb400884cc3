"""A conversation's note as a chat: turns, and in each of them the messages of one speaker after another."""

from datetime import datetime
from typing import NamedTuple

from vault_indexer.edits.notebook import Referenced
from vault_indexer.notes.inline import stamp_in
from vault_indexer.notes.references import Target


class Line(NamedTuple):
    entry: Referenced
    end_line: int
    is_marked: bool


class Message(NamedTuple):
    """Only the first message of a turn has the time `at` which that began."""

    speaker: str
    at: str
    lines: list[Line]


def messages_in(entries: list[Referenced], marked: range) -> list[Message]:
    """A turn's heading only repeats its request. A line that somebody has added by hand has no speaker."""
    messages, at, is_marked = list[Message](), "", False
    for entry in entries:
        place = Target.parse(entry.ref)
        first, last = place.first or 0, place.last or 0
        is_marked |= first < marked.stop and marked.start <= last
        if entry.text.startswith("#") and (at := _time_of(entry)):
            continue
        if at or not messages or messages[-1].speaker != entry.speaker:
            messages.append(Message(entry.speaker, at, []))
        messages[-1].lines.append(Line(entry, last, is_marked))
        at, is_marked = "", False
    return messages


def _time_of(heading: Referenced) -> str:
    try:
        return f"{datetime.fromisoformat(stamp_in(heading.text) or ''):%H:%M}"
    except ValueError:
        return ""
