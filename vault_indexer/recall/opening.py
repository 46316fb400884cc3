"""The context that a conversation opens with."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.notes.text import tokens_in
from vault_indexer.recall import blocks
from vault_indexer.recall.packing import key_of
from vault_indexer.recall.related import Related
from vault_indexer.recall.working import active_tasks, key_of_block
from vault_indexer.records.kinds import load_kinds
from vault_indexer.view.copies import promoted_ids
from vault_indexer.view.entries import Quote
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

# In the order given. A part that needs less than its share leaves the rest to the others.
SHARES = {"MEMORY.md": 8, "USER.md": 3, "hot facts": 4, "yesterday": 2, "today": 3}
_LOGS = ("yesterday", "today")
_MOST_HOT_FACTS = 200
_MIN_CHARS = 300


@dataclass(frozen=True)
class Part:
    """`left_out` counts the entries that the budget had no room for. Tokens are estimated from length."""

    name: str
    entries: int
    left_out: int
    chars: int
    tokens: int


@dataclass(frozen=True)
class Opening:
    """`keys` stand for the entries in it."""

    context: str
    tokens: int
    max_chars: int
    parts: list[Part]
    keys: list[str]


class _Piece(NamedTuple):
    """An entry's text, and the lines that must stand above it: its note's name, and its heading."""

    quote: Quote
    above: tuple[str, ...]
    text: str


def opening_context(view: View, max_chars: int | None, given: Collection[str] = ()) -> Opening:
    """`given` holds the keys of entries that the reader has already."""
    library = view.library
    max_chars = library.settings.recall.context_chars if max_chars is None else max_chars
    if max_chars < _MIN_CHARS:
        raise UsageError(f"a budget of {max_chars} characters holds no entry; give {_MIN_CHARS} or more")
    seen, wanted = set(given), {}
    for name, pieces in view.at_once(lambda: _pieces(view)).items():
        by_key = {key_of(piece.quote): piece for piece in pieces}
        wanted[name] = [piece for key, piece in by_key.items() if key not in seen]
        seen.update(by_key)

    task_chars = min(library.settings.recall.task_chars, max_chars // 3)
    tasks, shown, left_out = active_tasks(view, load_kinds(library.config), task_chars, given)
    room, shares, kept = blocks.room_in(max_chars) - len(tasks) - bool(tasks), sum(SHARES.values()), {}
    for name in sorted(SHARES, key=lambda name: _size(_lines(wanted[name])) / SHARES[name]):
        kept[name] = _fitting(wanted[name], room * SHARES[name] // shares, from_the_end=name in _LOGS)
        room, shares = room - _size(_lines(kept[name], len(wanted[name]))), shares - SHARES[name]
    lines = {name: _lines(kept[name], len(wanted[name])) for name in SHARES}
    parts = [
        Part(name, len(kept[name]), len(wanted[name]) - len(kept[name]), _size(text), tokens_in(_size(text)))
        for name, text in lines.items()
    ]
    parts.append(Part("active tasks", shown, left_out, len(tasks), tokens_in(len(tasks))))
    context = "\n".join(filter(None, [blocks.context_block([line for text in lines.values() for line in text]), tasks]))
    keys = [key_of(piece.quote) for pieces in kept.values() for piece in pieces] + [key_of_block(tasks)] * bool(tasks)
    return Opening(context, tokens_in(len(context)), max_chars, parts, keys)


def _pieces(view: View) -> dict[str, list[_Piece]]:
    memory = view.entries(Filter(sources=("memory",)))

    def entries(paths: list[str]) -> list[Quote]:
        return [quote for quote in memory.narrowed(notes=paths).all() if quote.kind != "heading"]

    related, curated = Related(view, memory), view.notes.at_root("MEMORY.md")
    parts = {
        "MEMORY.md": entries(curated),
        "USER.md": entries(view.notes.at_root("USER.md")),
        "hot facts": related.hot(_MOST_HOT_FACTS) + related.with_short_ids(promoted_ids(view, curated)),
        "yesterday": entries(view.notes.logs_of(view.today - timedelta(1))),
        "today": entries(view.notes.logs_of(view.today)),
    }
    return {name: [_piece(name, quote) for quote in quotes] for name, quotes in parts.items()}


def _piece(part: str, quote: Quote) -> _Piece:
    if part == "hot facts":
        return _Piece(quote, ("## Hot facts",), blocks.cited(quote))
    headings = [heading for heading in quote.headings if any(map(str.isalpha, heading))]
    above = [f"## {quote.path}", *(f"### {heading}" for heading in headings[-1:])]
    flat = tuple(blocks.inert(" ".join(line.split())) for line in above)
    return _Piece(quote, flat, blocks.inert(f"- {blocks.caveat_of(quote)}{blocks.wording(quote)}"))


def _lines(pieces: list[_Piece], out_of: int = 0) -> list[str]:
    lines: list[str] = []
    above: tuple[str, ...] = ()
    for piece in pieces:
        is_same_note = above[:1] == piece.above[:1]
        lines += [*(() if above == piece.above else piece.above[is_same_note:]), piece.text]
        above = piece.above
    return lines + [_more(out_of - len(pieces))] * (0 < len(pieces) < out_of)


def _more(count: int) -> str:
    return f"({count} more not shown; search finds them)"


def _size(lines: list[str]) -> int:
    return sum(len(line) + 1 for line in lines)


def _fitting(pieces: list[_Piece], room: int, from_the_end: bool) -> list[_Piece]:
    """Whole entries. One that is too long is passed over, and does not keep out those after it."""
    if _size(_lines(pieces)) <= room:
        return pieces
    room -= _size([_more(len(pieces))])
    kept: list[_Piece] = []
    for piece in reversed(pieces) if from_the_end else pieces:
        cost = _size([piece.text, *(() if kept and kept[-1].above == piece.above else piece.above)])
        if cost <= room:
            kept.append(piece)
            room -= cost
    return kept[::-1] if from_the_end else kept
