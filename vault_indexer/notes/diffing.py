"""How one sequence differs from another."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher


def shared_start(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
    """How many items the two sequences have in common at their start."""
    shortest = min(len(one), len(other))
    return next((n for n in range(shortest) if one[n] != other[n]), shortest)


def opcodes(one: Sequence[Hashable], other: Sequence[Hashable]) -> list[tuple[str, int, int, int, int]]:
    """The opcodes of difflib, which is spared the common start and end: most changes are at a long file's end."""
    head = shared_start(one, other)
    tail = shared_start(one[head:][::-1], other[head:][::-1])
    middles = one[head : len(one) - tail], other[head : len(other) - tail]
    matcher = SequenceMatcher(None, *middles, autojunk=len(middles[1]) > 1000)
    return [
        ("equal", 0, head, 0, head),
        *((kind, a + head, b + head, c + head, d + head) for kind, a, b, c, d in matcher.get_opcodes()),
        ("equal", len(one) - tail, len(one), len(other) - tail, len(other)),
    ]
