"""What recall has to know about the agent that it serves."""

from collections.abc import Collection
from typing import NamedTuple

from vault_indexer.notes.references import place_of
from vault_indexer.recall import blocks
from vault_indexer.view.entries import Quote


class Passage(NamedTuple):
    """Whole lines of a block. Its `sources` are targets for `get`, and a hand-over has its `conversation`'s hash."""

    part: str
    text: str
    sources: tuple[str, ...] = ()
    conversation: str = ""


class Reader(NamedTuple):
    """An agent's context: it was `given` the entries with these keys, and has the notes in `has_notes` whole.

    The entries `in_passing` were given with a prompt, so a rewind or a compaction may have taken them away unnoticed.
    A reader who wants to know where each line comes from brings a list for the `passages`.
    """

    given: Collection[str] = ()
    size: blocks.Ruler = blocks.IN_CHARS
    conversation: str = ""
    has_notes: Collection[str] = ()
    in_passing: Collection[str] = ()
    passages: list[Passage] | None = None

    def trace(self, part: str, text: str, *sources: str, conversation: str = "") -> None:
        if self.passages is not None:
            self.passages.append(Passage(part, text, sources, conversation))


def places_of(*quotes: Quote | None) -> tuple[str, ...]:
    return tuple(place_of(each.path, each.start_line, each.end_line) for each in quotes if each)
