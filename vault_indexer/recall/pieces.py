"""Fits the entries of one part of the opening context into its room, each under the lines that it needs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vault_indexer.notes.text import shortened
from vault_indexer.recall.blocks import Ruler

_HEADING_CHARS = 60
# The list of headings that were left out may take this share of a part's room.
_LISTING_SHARE = 0.3


class Piece(NamedTuple):
    """An entry's text, and the lines that must stand above it: its note's name, its heading and its lead-ins.

    Pieces are listed with the most wanted first, and are shown in the order of their `place`. A step is shown only if
    the piece with the key in `after` is. If a piece is left out, one of its `headings` is listed instead.
    `sources` has where each of the lines above it comes from, and last where its text does.
    """

    key: str
    place: tuple[str, str, int]
    above: tuple[str, ...]
    text: str
    lead_in: str = ""
    after: str = ""
    headings: tuple[str, ...] = ()
    sources: tuple[tuple[str, ...], ...] = ()


class Fitted(NamedTuple):
    kept: list[Piece]
    lines: list[str]


def each_once(pieces: Iterable[Piece]) -> list[Piece]:
    """The pieces without repeats. The same words under another lead-in are no repeat."""
    firsts: dict[tuple[str, str], Piece] = {}
    for piece in pieces:
        firsts.setdefault((piece.key, piece.lead_in), piece)
    return list(firsts.values())


def fitted(pieces: list[Piece], room: int, size: Ruler) -> Fitted:
    """The whole entries that fit. An entry that is too long is passed over, and does not keep out later ones."""
    if size_of(lines := lines_of(pieces), size) <= room:
        return Fitted(pieces, lines)
    listing_room = int(room * _LISTING_SHARE)
    # The closing list of what was left out shrinks once more is kept, which leaves room for a second try.
    kept: list[Piece] = []
    for _ in range(2):
        kept = _first_that_fit(pieces, room - size_of([_more(pieces, kept, listing_room, size)], size), size)
    while kept and size_of(lines := [*lines_of(kept), _more(pieces, kept, listing_room, size)], size) > room:
        kept.pop()  # A heading that comes twice is shown twice, which the sum left out.
    if not kept and any(piece.headings for piece in pieces):
        lines = [*pieces[0].above[:1], _more(pieces, kept, listing_room, size)]
        return Fitted([], lines if size_of(lines, size) <= room else [])
    return Fitted(kept, lines if kept else [])


def lines_of(pieces: list[Piece]) -> list[str]:
    return [line for line, _ in lines_with_sources(pieces)]


def lines_with_sources(pieces: list[Piece]) -> Iterator[tuple[str, tuple[str, ...]]]:
    above: tuple[str, ...] = ()
    for piece in sorted(pieces, key=lambda piece: piece.place):
        for n, line in enumerate((*piece.above, piece.text), 1):
            if n > len(piece.above) or piece.above[:n] != above[:n]:
                yield line, piece.sources[n - 1] if piece.sources else ()
        above = piece.above


def size_of(lines: Sequence[str], size: Ruler) -> int:
    return sum(size(line) + 1 for line in lines)


def _first_that_fit(pieces: list[Piece], room: int, size: Ruler) -> list[Piece]:
    kept: list[Piece] = []
    above: set[tuple[str, ...]] = set()
    waiting = {piece.key for piece in pieces}
    for piece in pieces:
        new = [piece.above[:n] for n in range(1, len(piece.above) + 1) if piece.above[:n] not in above]
        cost = size_of([piece.text, *(each[-1] for each in new)], size)
        if cost <= room and piece.after not in waiting:
            kept.append(piece)
            above.update(new)
            waiting.discard(piece.key)
            room -= cost
    return kept


def _more(pieces: list[Piece], kept: list[Piece], room: int, size: Ruler) -> str:
    """The last line of a part that was cut short. A heading that is left out whole stands for the headings below it."""
    shown = set(kept)
    begun = {piece.headings[:n] for piece in kept for n in range(1, len(piece.headings) + 1)}
    names: dict[str, bool] = {}
    for trail in (piece.headings for piece in pieces if piece.headings and piece not in shown):
        unseen = next((heading for n, heading in enumerate(trail, 1) if trail[:n] not in begun), None)
        names.setdefault(shortened(unseen or trail[-1], _HEADING_CHARS), not unseen)
    listed: list[str] = []
    for name in sorted(names, key=names.__getitem__):  # The agent has already seen the headings that were begun.
        text = f"the rest of {name}" if names[name] else name
        if (room := room - size(text) - 2) < 0:
            listed += ["others"] if listed else []
            break
        listed.append(text)
    count = f"{len(pieces) - len(kept)} more not shown; search finds them"
    return f"({count}. Left out: {'; '.join(listed)})" if listed else f"({count})"
