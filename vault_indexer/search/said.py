"""Which lines of conversations may be hits. A conversation is never corrected, so each read checks its lines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from vault_indexer.index.languages import AUTO, content_stems
from vault_indexer.notes.inline import ends_in_a_question, meaning_of
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.speakers import CHANGED, FROM_MEMORY, REPLIERS, without_speaker
from vault_indexer.search.query import Query
from vault_indexer.search.results import Result
from vault_indexer.view.entries import Mention, Quote
from vault_indexer.view.view import View

T = TypeVar("T")
_LATEST_REPLACEMENTS = 200


@dataclass
class Said:
    view: View
    query: Query | None = None

    def as_a_hit(self, quote: Quote) -> Quote | None:
        """The quote with any caveat, or None if it would tell its reader nothing that holds."""
        if quote.area != "transcripts" or quote.speaker == CHANGED:
            return quote
        words = stems_of(quote)
        if heads_a_turn(quote) or self._only_asks_the_same(quote, words):
            return None
        if not quote.caveat and (self._is_overtaken(words) or self._is_overtaken(self._found_by(quote, words))):
            is_echo = quote.speaker == FROM_MEMORY and not self.view.validity.everything
            return None if is_echo else quote._replace(caveat="overtaken")
        return quote

    def _is_overtaken(self, words: set[str]) -> bool:
        return any(_says(words, old) and words.isdisjoint(new - old) for old, new in self._replacements)

    def _found_by(self, quote: Quote, words: set[str]) -> set[str]:
        """The stems of a reply's request, if the reply has none of the query's words and was found by that request."""
        request = "".join(quote.headings[-1:]).partition(" ")[2]
        return content_stems(request, AUTO) if words.isdisjoint(self._asked) else set()

    @cached_property
    def _asked(self) -> set[str]:
        return content_stems(" ".join([self.query.text, *self.query.topics]), AUTO) if self.query else set()

    def _only_asks_the_same(self, quote: Quote, words: set[str]) -> bool:
        if not self.query or quote.speaker in REPLIERS or not ends_in_a_question(quote.text):
            return False
        return words <= self._asked

    @cached_property
    def _replacements(self) -> list[tuple[set[str], set[str]]]:
        pairs = self.view.facts.replacements(_LATEST_REPLACEMENTS)
        return [(content_stems(old, AUTO), content_stems(new, AUTO)) for old, new in pairs]


def heads_a_turn(entry: Quote | Mention) -> bool:
    """True for the heading of a conversation's turn, which only repeats the request below it."""
    return entry.area == "transcripts" and entry.kind == "section"


def newest_talk_first(hits: list[T], line_of: Callable[[T], Quote | Result]) -> list[T]:
    """The hits, with conversations' lines reordered among their own places. The latest is first, as it may overrule."""

    def moment(hit: T) -> tuple[str, str, int]:
        line = line_of(hit)
        return str(line.date), "".join(line.headings)[:5], line.start_line  # A turn's heading starts with its time.

    places = [n for n, hit in enumerate(hits) if line_of(hit).path.startswith(f"{TRANSCRIPTS}/")]
    said = dict(zip(places, sorted((hits[n] for n in places), key=moment, reverse=True), strict=True))
    return [said.get(n, hit) for n, hit in enumerate(hits)]


def stems_of(quote: Quote) -> set[str]:
    return content_stems(meaning_of(without_speaker(quote.text)), AUTO)


def _says(line: set[str], fact: set[str]) -> bool:
    """True if the line has all the fact's words, or the fact has all the line's."""
    return min(len(line), len(fact)) > 1 and (fact <= line or line <= fact)
