"""Three-way merging of sequences, whatever their items are."""

from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from typing import Generic, NamedTuple, TypeVar

from vault_indexer.index.terms import fold, words

T = TypeVar("T")

# Past this many comparisons, changed items are taken as removed and added, which loses no text.
_MAX_PAIRINGS = 10_000


class Edits(NamedTuple, Generic[T]):
    """What one side did. `became` has what is left of each base item, and `added` what came before each position."""

    became: dict[int, T]
    added: dict[int, list[T]]


def pick(base: T, one: T, other: T) -> T:
    """The side that changed; the first if both did."""
    return other if one == base else one


def opcodes(one: Sequence[Hashable], other: Sequence[Hashable]) -> list[tuple[str, int, int, int, int]]:
    """As difflib's, which is only shown the middle: most changes are at the end of a long file."""
    shortest = min(len(one), len(other))
    head = next((n for n in range(shortest) if one[n] != other[n]), shortest)
    tail = next((n for n in range(shortest - head) if one[-1 - n] != other[-1 - n]), shortest - head)
    middles = one[head : len(one) - tail], other[head : len(other) - tail]
    matcher = SequenceMatcher(None, *middles, autojunk=len(middles[1]) > 1000)
    return [
        ("equal", 0, head, 0, head),
        *((kind, a + head, b + head, c + head, d + head) for kind, a, b, c, d in matcher.get_opcodes()),
        ("equal", len(one) - tail, len(one), len(other) - tail, len(other)),
    ]


def edits_of(
    base: Sequence[T], side: Sequence[T], key: Callable[[T], Hashable], likeness: Callable[[T, T, bool], float]
) -> Edits[T]:
    """`likeness` is above 0 if the second item is an edit of the first. It is told if they are the only two."""
    edits: Edits[T] = Edits({}, {})
    base_keys, side_keys = [key(item) for item in base], [key(item) for item in side]
    in_base, in_side = set(base_keys), set(side_keys)
    for kind, first, last, start, stop in opcodes(base_keys, side_keys):
        if kind == "equal":
            edits.became.update(zip(range(first, last), side[start:stop], strict=True))
            continue
        alone = last - first == stop - start == 1
        for old in range(first, last) if (last - first) * (stop - start) <= _MAX_PAIRINGS else ():
            # What still stands elsewhere was moved, not edited.
            candidates = [
                n for n in range(start, stop) if side_keys[n] not in in_base and base_keys[old] not in in_side
            ]
            score, new = max(((likeness(base[old], side[n], alone), -n) for n in candidates), default=(0, 0))
            if score > 0:
                edits.added.setdefault(old, []).extend(side[start:-new])
                edits.became[old], start = side[-new], 1 - new
        edits.added.setdefault(last, []).extend(side[start:stop])
    return edits


def text_likeness(old: str, new: str) -> float:
    """The share of words in common, or 0 if that is under half and neither has all the other's."""
    one, other = (set(words(fold(text))) for text in (old, new))
    share = 2 * len(one & other) / (len(one) + len(other) or 1)
    return share if share >= 0.5 or one <= other or other <= one else 0


def merge_lines(base: list[str], one: list[str], other: list[str], keep_both_additions: bool) -> list[str] | None:
    """None if a line was changed both ways, or both added at one place and that is not allowed."""

    def likeness(old: str, new: str, alone: bool) -> float:
        return text_likeness(old, new) or 0.01

    first, second = (edits_of(base, side, str, likeness) for side in (one, other))
    merged: list[str] = []
    for position in range(len(base) + 1):
        ours, theirs = first.added.get(position, []), second.added.get(position, [])
        if ours and theirs and ours != theirs and not keep_both_additions:
            return None
        merged += ours + [line for line in theirs if line not in ours]
        if position < len(base):
            versions = {side.became.get(position) for side in (first, second)} - {base[position]}
            if len(versions - {None}) > 1:
                return None
            merged += [line for line in versions or [base[position]] if line is not None]
    return merged
