"""The part of an entry that is worth showing where there is no room for all of it."""

import re
from collections.abc import Iterable
from itertools import pairwise

from vault_indexer.notes.inline import without_bookkeeping, without_bullet

_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\d\.)(?<![ei]\.[ge]\.)\s|(?<=[。！？；])|\n")
_STEM_CHARS = 5
_CUT = "…"


def flat(text: str) -> str:
    """An entry on one line, without its bullet, bold type and comments."""
    return " ".join(_bare(text).split())


def matched_words(text: str, spans: Iterable[tuple[int, int]]) -> set[str]:
    return {text[start:stop].casefold() for start, stop in spans}


def snippet(text: str, words: Iterable[str], chars: int) -> str:
    """The sentence with most of these words, and as much around it as fits."""
    if len(whole := flat(text)) <= chars:
        return whole
    sentences = [" ".join(each.split()) for each in _SENTENCE_END.split(_bare(text)) if each.strip()]
    starts = {word[:_STEM_CHARS] for word in words}
    best = max(range(len(sentences)), key=lambda n: (_worth(sentences[n], starts), -n))
    before, own, after = " ".join(sentences[:best]), sentences[best], " ".join(sentences[best + 1 :])
    if len(own) > chars:
        return _CUT * bool(before) + _window(own, starts, chars).removeprefix(_CUT * bool(before))
    # What follows a match more often completes it than what goes before.
    shown = _start_of(f"{own} {after}".strip(), chars)
    room = chars - len(shown)
    lead = before if len(before) <= room else _CUT + " ".join(before[len(before) - room :].split(" ")[1:])
    return f"{lead} {shown}".strip().replace(f"{_CUT} ", _CUT, 1 if lead == _CUT else 0)


def _bare(text: str) -> str:
    return without_bullet(without_bookkeeping(text)).replace("**", "")


def _worth(text: str, starts: Iterable[str]) -> int:
    """How much of the wanted words a text has. Longer words count for more, since they are seldom common words."""
    folded = text.casefold()
    return sum(len(start.encode()) for start in starts if start in folded)


def _window(sentence: str, starts: set[str], chars: int) -> str:
    """Of a sentence that is too long, the stretch with most of the words."""
    edges = [0, *(found.end() for found in re.finditer(r"[ ，、]", sentence[: len(sentence) - chars + 20]))]
    edges += [n for first, second in pairwise([*edges, len(sentence)]) for n in range(first + 20, second - 20, 20)]
    worths = {edge: _worth(sentence[edge : edge + chars], starts) for edge in sorted(edges)}
    best = [edge for edge, worth in worths.items() if worth == max(worths.values())]
    start = 0 if best[0] == 0 else best[len(best) // 2]
    return _CUT * bool(start) + _start_of(sentence[start:], chars)


def _start_of(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    space = text.rfind(" ", chars - 20, chars + 1)
    return text[: space if space > 0 else chars] + _CUT
