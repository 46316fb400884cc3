"""Cuts a chat that a host has saved among the notes into its turns, which markdown would run together."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from vault_indexer.notes.blocks import Block, split_range
from vault_indexer.notes.speakers import ASSISTANT, USER, saved_speaker_of

# Empty messages, and the replies by which an agent tells its host that a timer's turn needs no answer.
_SAYS_NOTHING = re.compile(r"assistant: *(?:NO_REPLY|HEARTBEAT_OK)?\s*|user:\s*")
_HEADER_LINES = 10


def by_speaker(blocks: Iterable[Block], lines: Sequence[str], first: int) -> Iterator[Block]:
    """The blocks with their speakers, if the body from line `first` on is a chat. Otherwise they stay as they are."""
    starts = [n for n in range(first, len(lines)) if saved_speaker_of(lines[n])] if _is_a_chat(lines[first:]) else []
    for block in blocks:
        pieces = [block]
        if cuts := starts[bisect_right(starts, block.start) : bisect_left(starts, block.stop)]:
            ranges = (
                each for edges in pairwise([block.start, *cuts, block.stop]) for each in split_range(lines, *edges)
            )
            pieces = [replace(block, start=start, stop=stop, text=text) for start, stop, text in ranges]
        for piece in pieces:
            if not (turn := bisect_right(starts, piece.start)):
                yield piece
            elif not _SAYS_NOTHING.fullmatch(piece.text):
                kind = piece.kind if piece.start == block.start else "paragraph"
                yield replace(piece, kind=kind, speaker=saved_speaker_of(lines[starts[turn - 1]]), turn=turn)


def _is_a_chat(body: Sequence[str]) -> bool:
    """True for a note that is a saved chat from its first words on, and not a log that only quotes a chat."""
    if any(line.startswith("- **Session Key**") for line in body[:_HEADER_LINES]):
        return True
    opening = next((line for line in body if line.strip() and not line.startswith("#")), "")
    return bool(saved_speaker_of(opening)) and {USER, ASSISTANT} <= set(map(saved_speaker_of, body))
