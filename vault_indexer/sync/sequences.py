"""Three-way merging of sequences, whatever their items are."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import TypeVar

from vault_indexer.index.terms import fold, words
from vault_indexer.notes.diffing import opcodes, shared_start

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

# Past this many comparisons, an item is compared only with the item at the same position.
_MAX_PAIRINGS = 2_500


def pick(base: T, one: T, other: T) -> T:
    """The value of the side that changed, or of the first side if both did."""
    return other if one == base else one


def unmoved(base: Iterable[H], side: Iterable[H]) -> list[H]:
    """The longest run of items that are in the same order in both sequences. No item may stand twice in either."""
    ranks = {item: rank for rank, item in enumerate(base)}
    ends: list[H] = []  # The last item of the best chain of each length.
    previous: dict[H, list[H]] = {}
    for item in filter(ranks.__contains__, side):
        length = bisect_left(ends, ranks[item], key=ranks.__getitem__)
        previous[item], ends[length : length + 1] = ends[length - 1 : length] if length else [], [item]
    chain = ends[-1:]
    for item in chain:
        chain += previous[item]
    return chain[::-1]


def woven(
    shared: list[H], one: list[H], other: list[H], together: Callable[[list[H], list[H]], Iterable[H]]
) -> list[H]:
    """`shared`, with each side's further items placed after the shared item that they follow on that side."""
    runs: dict[H | None, tuple[list[H], list[H]]] = {anchor: ([], []) for anchor in (None, *shared)}
    for side, items in enumerate((one, other)):
        anchor = None
        for item in items:
            if item in runs:
                anchor = item
            else:
                runs[anchor][side].append(item)
    merged = list(together(*runs[None]))
    for anchor in shared:
        merged += [anchor, *together(*runs[anchor])]
    return merged


def in_one_order(base: list[H], one: list[H], other: list[H]) -> list[H]:
    """The items that both sides have, each where the side that moved it put it; the first side if both did."""
    both = set(one).intersection(other)
    one, other = ([item for item in side if item in both] for side in (one, other))
    left_alone = set(unmoved(base, one))
    return woven([item for item in other if item in left_alone], one, [], list.__add__)


def likeliest_pairs(olds: Sequence[T], news: Sequence[T], likeness: Callable[[T, T], float]) -> list[tuple[int, int]]:
    """The positions of items that may be edits of each other: the likeliest first, and never across one another."""
    places = range(len(olds)), range(len(news))
    if len(olds) * len(news) > _MAX_PAIRINGS:
        return [(n, n) for n in min(places, key=len) if likeness(olds[n], news[n])]
    pairs: list[tuple[int, int]] = []
    for score, old, new in sorted((-likeness(olds[o], news[n]), o, n) for o, n in product(*places)):
        if score and all((old - o) * (new - n) > 0 for o, n in pairs):
            pairs.append((old, new))
    return sorted(pairs)


def words_in(text: str) -> frozenset[str]:
    return frozenset(words(fold(text)))


def shared_part(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def merge_lines(base: list[str], one: list[str], other: list[str], keep_both_additions: bool) -> list[str] | None:
    """The merged lines. None if both sides changed one line, or both added at one place when that is not allowed."""
    (our_lines, our_additions), (their_lines, their_additions) = _edits(base, one), _edits(base, other)
    merged: list[str] = []
    for position in range(len(base) + 1):
        ours, theirs = our_additions.get(position, []), their_additions.get(position, [])
        if ours and theirs and ours != theirs and not keep_both_additions:
            return None
        # Only a common start is kept once. Further on, an equal line may belong to something else: "paid" under another
        # name.
        merged += ours + theirs[shared_start(ours, theirs) :]
        if position < len(base):
            versions = {our_lines.get(position), their_lines.get(position)} - {base[position]}
            if len(versions - {None}) > 1:
                return None
            merged += [line for line in versions or [base[position]] if line is not None]
    return merged


def _edits(base: list[str], side: list[str]) -> tuple[dict[int, str], dict[int, list[str]]]:
    """What became of each line of the base that is left, and what was added before each position."""
    became: dict[int, str] = {}
    added: dict[int, list[str]] = {}
    for kind, first, last, start, stop in opcodes(base, side):
        if kind == "equal":
            became.update(zip(range(first, last), side[start:stop], strict=True))
            continue
        olds, news, taken = base[first:last], side[start:stop], 0
        for old, new in likeliest_pairs(
            [*map(words_in, olds)], [*map(words_in, news)], lambda *two: 1 + shared_part(*two)
        ):
            added.setdefault(first + old, []).extend(news[taken:new])
            became[first + old], taken = news[new], new + 1
        added.setdefault(last, []).extend(news[taken:])
    return became, added


def without_doubled_lines(merged: list[str], one: list[str], other: list[str]) -> list[str]:
    """`merged`, with no line more often than either side has it. Only for files whose lines are independent."""
    left, kept = Counter(one) | Counter(other), []
    for line in merged:
        left[line] -= 1
        kept += [line] if left[line] >= 0 else []
    return kept
