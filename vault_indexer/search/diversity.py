"""Maximal marginal relevance: picks results one by one, marking down what repeats an earlier pick."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vault_indexer.index import terms
from vault_indexer.index.terms import overlap
from vault_indexer.notes.inline import words_of
from vault_indexer.view.entries import Entries, Outline, Quote

# Entries that share less of their words than this are about one topic, not copies of each other.
_UNRELATED_BELOW = 0.6
# Each hit of one section past the first few counts as this much of a copy.
_FREE_IN_A_SECTION, _SECTION_LIKENESS = 3, 0.35


@dataclass
class Pick:
    """An entry that was chosen for the results.

    `place` is the entry's position in the ranking. `loss` is what its score has lost for being like the first
    `compared` picks. A pick that `fills_its_section` marks down the later hits of that section.
    """

    place: int
    quote: Quote
    words: frozenset[str]
    section: int | None
    loss: float = 0.0
    compared: int = 0
    fills_its_section: bool = False


def diversify(
    among: Entries,
    entries: Sequence[Outline],
    scores: Sequence[float],
    limit: int,
    diversity: float,
    as_a_hit: Callable[[Quote], Quote | None],
) -> list[Pick]:
    """Picks up to `limit` of the `entries`, which come best first.

    Marking down only lowers a score, so an entry is compared with the picks only when it reaches the top.
    """
    queue = [(-score, place) for place, score in enumerate(scores)]
    loaded: list[Pick] = []
    picks: list[Pick] = []
    lines: set[tuple[str, int]] = set()
    in_section = Counter[int | None]()
    while queue and len(picks) < limit:
        _, place = heapq.heappop(queue)
        if place == len(loaded):
            quotes = among.quotes([entry.id for entry in entries[place : place + limit]])
            loaded += [
                Pick(n, quote, _words(quote.text), _subject_of(entries[n], quote))
                for n, quote in enumerate(quotes, place)
            ]
        pick, before = loaded[place], loaded[place].loss
        if (line := (pick.quote.path, pick.quote.start_line)) in lines:  # Another piece of one overlong line.
            continue
        for earlier in _perhaps_alike(pick, picks[pick.compared :]) if diversity else ():
            pick.loss += abs(scores[place] - pick.loss) * diversity * _likeness(pick, earlier)
        pick.compared = len(picks)
        if pick.loss > before:
            heapq.heappush(queue, (pick.loss - scores[place], place))
        elif hit := as_a_hit(pick.quote):
            pick.quote = hit
            picks.append(pick)
            lines.add(line)
            in_section[pick.section] += 1
            pick.fills_its_section = pick.section is not None and in_section[pick.section] >= _FREE_IN_A_SECTION
    return picks


def _subject_of(entry: Outline, quote: Quote) -> int | None:
    """The entry's section, or None under a bare date or time, which heads a whole day or conversation."""
    return entry.section if quote.headings and any(map(str.isalpha, quote.headings[-1])) else None


def _words(text: str) -> frozenset[str]:
    # A text's words without numbers, so that lines made from one template count as alike.
    return frozenset(word for word in terms.words(terms.fold(words_of(text))) if not word.isdigit())


def _perhaps_alike(pick: Pick, earlier: list[Pick]) -> list[Pick]:
    """The earlier picks worth comparing. Most have nothing in common, and this is a search's innermost loop."""
    words, least = pick.words, _UNRELATED_BELOW**2 * len(pick.words)
    return [
        each
        for each in earlier
        if len(words & each.words) ** 2 > least * len(each.words)
        or (each.fills_its_section and each.section == pick.section)
    ]


def _likeness(pick: Pick, earlier: Pick) -> float:
    """From 0 for entries that say different things, to 1 for copies."""
    by_words = (overlap(pick.words, earlier.words) - _UNRELATED_BELOW) / (1 - _UNRELATED_BELOW)
    by_section = _SECTION_LIKENESS if earlier.fills_its_section and earlier.section == pick.section else 0
    return max(by_words, by_section)
