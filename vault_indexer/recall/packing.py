"""Fits entries into a budget, the best first, and none twice."""

from typing import NamedTuple

from vault_indexer.index import terms
from vault_indexer.index.english import STOP_WORDS
from vault_indexer.notes.fact import wording_hash
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.statements import ASKED
from vault_indexer.recall import blocks
from vault_indexer.recall.later import Later
from vault_indexer.recall.reader import Reader, places_of
from vault_indexer.recall.receipt import Considered, Receipt
from vault_indexer.search.following import following
from vault_indexer.search.said import newest_talk_first
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.lead_ins import is_left_dangling, may_announce
from vault_indexer.view.view import View

# A long entry leaves room for the others.
_LARGEST_SHARE, _ALWAYS_WHOLE_CHARS = 0.5, 600
_SHORT_CHARS, _LIST_CHARS = 60, 600
_NEGATIONS = frozenset(("no", "not", "nor", "t"))


def key_of(quote: Quote) -> str:
    """Equal for entries that say the same. A short entry, such as "Owner: Mira", counts with its heading."""
    if quote.is_asked:  # A fact that repeats the request has the same key.
        return key_of_words(meaning_of(quote.text).removeprefix(f"{ASKED}: "))
    heading = _needed_heading(quote).strip("0123456789-")
    return key_of_words(f"{heading} {meaning_of(quote.text, quote.table_header)}")


def _needed_heading(quote: Quote) -> str:
    return quote.headings[-1] if quote.headings and len(quote.text) < _SHORT_CHARS and not quote.speaker else ""


def key_of_words(words: str) -> str:
    return wording_hash(words)[:16]


class _Line(NamedTuple):
    quote: Quote
    text: str


def _in_order(lines: list[_Line]) -> list[_Line]:
    """One note's lines in order. A conversation's lines keep their order, as each omits labels that came before."""
    if not lines[0].quote.speaker:
        return sorted(lines, key=lambda line: line.quote.id)
    turns = [line.quote.headings for line in lines]
    return sorted(lines, key=lambda line: turns.index(line.quote.headings))


class Packing:
    """Collects the lines of one block, as entries are offered. Each decision is recorded in the receipt."""

    def __init__(self, view: View, among: Entries, receipt: Receipt, room: int, reader: Reader) -> None:
        self._view, self._among, self._size, self._in_passing = view, among, reader.size, reader.in_passing
        self._later, self._trace = Later(view, reader.has_notes), reader.trace
        self.asked: list[str] = []
        self._receipt, self._room, self._given = receipt, room, reader.given
        self._largest = max(int(room * _LARGEST_SHARE), _ALWAYS_WHOLE_CHARS)
        self._seen: set[int] = set()
        self._said: list[frozenset[str]] = []
        self._lines: dict[str, list[_Line]] = {}

    def offer(self, quote: Quote, why: str, fit: float | None = None) -> bool:
        """Adds an entry if it is new and fits, and returns whether it did.

        A heading stands for the text below it, and a lead-in comes with its list or not at all.
        """
        if quote.id in self._seen:
            return False
        listed = following(self._among, quote) if may_announce(quote) else []
        if quote.kind == "section":
            return bool(listed) and self.offer(listed[0], why, fit)
        if is_left_dangling(quote) and not listed:
            return False
        quote, listed = self._view.signed(quote), [self._view.signed(each) for each in listed]
        text = " ".join(meaning_of(each.text, each.table_header) for each in (quote, *listed))
        words = frozenset(terms.words(terms.fold(f"{text} {_needed_heading(quote)}"))) - (STOP_WORDS - _NEGATIONS)
        later = self._later.on(quote) if why in ("match", "file") and quote.is_whole_fact else None
        is_asked = blocks.is_users_own(quote)
        room = self._room
        if is_asked and not self.asked:
            room -= len(blocks.OWN_PREAMBLE) + 1
        above = [each.quote for each in self._lines.get(quote.path, ())]
        line = blocks.with_later(quote, later) if later else blocks.cited(quote, above)
        line, listed = self._with_list(line, listed, min(room, self._largest))
        # Only a match is worth giving in part.
        fitting = line and (blocks.cut_to(line, min(room, self._largest), self._size) if why == "match" else line)
        # The best match is given again, in case a rewind or a compaction has taken it from the agent.
        is_best = why == "match" and not self._seen and key_of(quote) in self._in_passing
        if key_of(quote) in self._given and not is_best:
            why = "given"
        elif any(words <= earlier and words & _NEGATIONS == earlier & _NEGATIONS for earlier in self._said):
            why = "repeat"
        elif not fitting or self._size(fitting) >= room:
            why = "budget"
        else:
            self._room = room - self._size(fitting) - 1
            self._said.append(words)
            whole = quote._replace(end_line=listed[-1].end_line) if listed else quote
            self._trace(why, fitting, *places_of(whole, later))
            if is_asked:
                self.asked.append(fitting)
            else:
                self._lines.setdefault(quote.path, []).append(_Line(quote, fitting))
            self._receipt.chosen.append(self._record(quote, why, fit))
            self._receipt.chosen += [self._record(each, "neighbour", None) for each in listed]
            self._seen.update([later.id] if later else [])
            return True
        self.drop(quote, why, fit)
        return False

    def _with_list(self, line: str, listed: list[Quote], room: int) -> tuple[str, list[Quote]]:
        """The line with as many of its listed items as fit, and those items. If no item fits, the line is empty."""
        new = [each for each in listed if each.id not in self._seen]
        for count in range(len(new), 0, -1):
            items = [blocks.as_an_item(each) for each in new[:count]]
            whole = "\n".join([line, *items, *(["  - …"] if count < len(new) else [])])
            if self._size(whole) < (room if count == 1 else min(room, _LIST_CHARS)):
                return whole, new[:count]
        return "" if listed else line, []

    def offer_whole(self, quote: Quote, line: str, why: str, fit: float) -> None:
        """Adds a note that was made into one line, within a budget of its own."""
        if key_of(quote) in self._given:
            self.drop(quote, "given", fit)
        else:
            self._room -= self._size(line) + 1
            self._lines[quote.path] = [_Line(quote, line)]
            self._trace(why, line, quote.path)
            self._receipt.chosen.append(self._record(quote, why, fit))

    def drop(self, quote: Quote, why: str, fit: float | None) -> None:
        if quote.id not in self._seen:
            self._receipt.dropped.append(self._record(quote, why, fit))

    @property
    def lines(self) -> list[str]:
        """Notes in the order of their best entries, and each note's entries as they stand in it."""
        notes = newest_talk_first(list(self._lines.values()), lambda own: own[0].quote)
        return [line.text for own in notes for line in _in_order(own)]

    def _record(self, quote: Quote, why: str, fit: float | None) -> Considered:
        self._seen.add(quote.id)
        self._receipt.considered += 1
        rounded = None if fit is None else round(fit, 3)
        path = quote.path if blocks.may_be_named(quote) else ""
        return Considered(path, quote.start_line, quote.end_line, quote.fact_id, key_of(quote), rounded, why)
