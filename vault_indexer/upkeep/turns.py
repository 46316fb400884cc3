"""What the user typed, read back from the notes of conversations."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from vault_indexer.notes.inline import stamp_in, without_bookkeeping
from vault_indexer.notes.speakers import USER, without_speaker
from vault_indexer.notes.statements import LONGEST_MESSAGE_CHARS, own_part
from vault_indexer.view.entries import Quote


class Typed(NamedTuple):
    """One paragraph of a message, which was sent `at` that local minute."""

    entry: Quote
    text: str
    at: str


def typed_by_user(entries: Iterable[Quote]) -> list[Typed]:
    """The user's paragraphs, without code, and without any message so long that it is mostly something pasted."""
    paragraphs = [
        Typed(entry, without_speaker(without_bookkeeping(entry.text)).strip(), _minute_of(entry))
        for entry in entries
        if entry.speaker == USER
    ]
    messages = (
        list(message)
        for _, message in groupby(paragraphs, lambda each: (each.entry.path, each.entry.headings, each.at))
    )
    return [
        each
        for message in messages
        if sum(len(each.text) for each in message) <= LONGEST_MESSAGE_CHARS
        for each in _own(message)
        if not (each.text.startswith("`") and each.text.endswith("`") and each.text.count("`") == 2)
    ]


def _minute_of(entry: Quote) -> str:
    """The minute of a message, from its turn's heading, or from the line's own time comment in a note of format 2."""
    return (stamp_in(entry.text) or f"{entry.date}T{''.join(entry.headings[-1:])}")[:16]


def _own(message: list[Typed]) -> Iterator[Typed]:
    """A message's paragraphs up to "Translate this:" or "she wrote:", after which the words are someone else's."""
    for each in message:
        yield each
        if not own_part(f"{each.text}\nmore").endswith("more"):
            return
