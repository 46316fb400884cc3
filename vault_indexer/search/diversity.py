"""Maximal marginal relevance: picks results one by one, marking down what repeats an earlier pick."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from vault_indexer.index import terms
from vault_indexer.index.terms import overlap
from vault_indexer.notes.inline import words_of
from vault_indexer.view.entries import Entries, Quote

# Entries that share less of their words than this are about one topic, not copies of each other.
_UNRELATED_BELOW = 0.6


@dataclass
class Pick:
    """`place` is the entry's position among the ranked ids, and `kept` the share of its score that it keeps."""

    place: int
    quote: Quote
    words: frozenset[str]
    kept: float = 1.0
    compared: int = 0


def diversify(among: Entries, ids: Sequence[int], scores: Sequence[float], limit: int, diversity: float) -> list[Pick]:
    """`ids` come best first. Marking down only lowers a score, so each is compared only when it reaches the top."""
    queue = [(-score, place) for place, score in enumerate(scores)]
    loaded: list[Pick] = []
    picks: list[Pick] = []
    lines: set[tuple[str, int]] = set()
    while queue and len(picks) < limit:
        _, place = heapq.heappop(queue)
        if place == len(loaded):
            quotes = among.quotes(ids[place : place + limit])
            loaded += [Pick(n, quote, _words(quote.text)) for n, quote in enumerate(quotes, place)]
        pick, before = loaded[place], loaded[place].kept
        if (line := (pick.quote.path, pick.quote.start_line)) in lines:  # Another piece of one overlong line.
            continue
        for earlier in picks[pick.compared :] if diversity else ():
            pick.kept *= 1 - diversity * _likeness(pick.words, earlier.words)
        pick.compared = len(picks)
        if pick.kept < before:
            heapq.heappush(queue, (-scores[place] * pick.kept, place))
        else:
            picks.append(pick)
            lines.add(line)
    return picks


def _words(text: str) -> frozenset[str]:
    # Without numbers, so that the lines of one template count as alike.
    return frozenset(word for word in terms.words(terms.fold(words_of(text))) if not word.isdigit())


def _likeness(one: frozenset[str], other: frozenset[str]) -> float:
    shared = overlap(one, other)
    return max(shared - _UNRELATED_BELOW, 0) / (1 - _UNRELATED_BELOW)
