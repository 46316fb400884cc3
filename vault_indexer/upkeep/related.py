"""The lines and facts elsewhere that a batch's lines may clash with. The judge says whether they do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from vault_indexer.errors import Busy, ModelUnavailable
from vault_indexer.index import terms
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.statements import CONFIDENTIAL
from vault_indexer.notes.text import shortened
from vault_indexer.recall.judged import is_curated
from vault_indexer.search.query import read_query
from vault_indexer.upkeep.lines import heading_of, lines_of
from vault_indexer.view.entries import Entries, Outline, Quote
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

if TYPE_CHECKING:
    from vault_indexer.index.vectors import VectorIndex

_QUERY_CHARS, _LONGEST_CHARS, _REMINDER_CHARS, _HEADING_CHARS = 400, 900, 140, 40
_CANDIDATES, _FOR_ONE_LINE, _RELATED_FROM, _EMBED_SECONDS = 10, 3, 0.35, 10
# What agents are given in every conversation matters most when it is out of date.
_KEPT_LIFT, _LATEST_LIFT, _RANK_COST = 0.1, 0.1, 0.1
_FEWEST_WORDS = 3


@dataclass
class ClashFinder:
    """Finds related lines for a batch.

    The entries in `later` are left out, since they get their own turn. A line that the judge has `already_read` is
    given only as a short reminder.
    """

    view: View
    vectors: "VectorIndex | None"
    later: Collection[int]
    already_read: Collection[str]

    def to(self, sections: Sequence[Sequence[Quote]], room: float) -> list[dict[str, str]]:
        """For each section, texts by their references. The likeliest clashes get the `room`."""
        shown = {quote.id for quotes in sections for quote in quotes}
        found = [
            (likeness - rank * _RANK_COST, number, other)
            for number, quotes in enumerate(sections)
            for quote in quotes
            for rank, (likeness, other) in enumerate(self._alike(quote, shown)[:_FOR_ONE_LINE])
            if _may_clash(quote, other)
        ]
        return self._fitting(found, len(sections), room)

    def echoes(self, sources: Sequence[Quote], replaced: Sequence[Quote], room: float) -> dict[str, str]:
        """Unread lines like those that a verdict replaces. Facts are left out, since they get their own turn."""
        shown, newest = {each.id for each in (*sources, *replaced)}, max(each.date or "9999" for each in sources)
        found = [
            (likeness, 0, other)
            for quote in replaced[:_FOR_ONE_LINE]
            for likeness, other in self._alike(quote, shown)
            if not other.fact_id and (other.date or "") <= newest
            if next(iter(lines_of(self.view, [other]))) not in self.already_read
        ]
        return self._fitting(found, 1, min(room, _LONGEST_CHARS))[0]

    def _fitting(self, found: Sequence[tuple[float, int, Quote]], sections: int, room: float) -> list[dict[str, str]]:
        related: list[dict[str, str]] = [{} for _ in range(sections)]
        given = set()
        for _, number, other in sorted(found, key=lambda each: -each[0]):
            if other.id not in given and room > _REMINDER_CHARS:
                lines = self._lines_for(other)
                if (cost := sum(len(text) + 8 for text in lines.values())) <= min(room, _LONGEST_CHARS):
                    related[number] |= lines
                    given.add(other.id)
                    room -= cost
        return related

    def _lines_for(self, other: Quote) -> dict[str, str]:
        """The lines to show for a related entry. A new entry is shown whole, since all of it goes if it is replaced."""
        lines = lines_of(self.view, [other])
        first = next(iter(lines))
        if all(each in self.already_read for each in lines):
            return {first: f"({other.date or 'undated'}, read before) {shortened(lines[first], _REMINDER_CHARS)}"}
        place = "fact" if other.is_whole_fact else "" if other.date else self.view.notes.shown_name(other.path)
        heading = heading_of(other).rpartition(" > ")[2]
        about = ", ".join(filter(None, [other.date, place, shortened(heading, _HEADING_CHARS)]))
        return lines | {first: f"({about}) {lines[first]}"}

    def _alike(self, quote: Quote, shown: Collection[int]) -> list[tuple[float, Quote]]:
        """The entries that are like this quote, each with its likeness, the most alike first."""
        alike = self._likenesses(quote, shown) if _says_something(quote) else {}
        best = sorted((each for each in alike if alike[each] >= _RELATED_FROM), key=lambda each: -alike[each])
        marks = ("", *self.view.marks_of(quote.project))
        return [
            (alike[other.id], other)
            for other in self._among.quotes(best)
            if other.project in marks and _says_something(other)
            if not (other.caveat or CONFIDENTIAL.search(other.text))
        ]

    def _likenesses(self, quote: Quote, shown: Collection[int]) -> dict[int, float]:
        """Each candidate's likeness by id: the mean of its share of the best keyword score and its closeness."""
        among, vectors, is_fact_or_curated = self._among, self.vectors, bool(quote.fact_id) or is_curated(quote.path)
        text = meaning_of(quote.text, quote.table_header)[:_QUERY_CHARS].replace('"', " ")
        clauses = read_query(text, self._languages, self.view.today).clauses
        ids = set(among.best_by_keyword(clauses, 0, _CANDIDATES))
        [own] = self.view.entries().outlines([quote.id])
        vector = vectors.lookup([own.text_key])[0] if vectors and vectors.present_among([own.text_key]) else None
        if vectors and vector is not None:
            nearest = among.best_by_meaning(vectors, vector, _CANDIDATES)[:_CANDIDATES]
            ids.update(each for _, same in nearest for each in same[-2:])
        others = [
            each
            for each in among.outlines(ids.difference(shown))
            if each.scope == quote.scope_to_hand_down and (is_fact_or_curated or each.id not in self.later)
            if (each.note, each.section) != (own.note, own.section)
        ]
        if not others:
            return {}
        scores = among.keywords.entries.search(clauses, 0, len(ids) + 1, among=[own.id, *(each.id for each in others)])
        top, alike = max(scores.values(), default=0) or 1, {}
        cosines = {}
        if vectors and vector is not None and (keys := vectors.present_among({each.text_key for each in others})):
            cosines = dict(zip(keys, (vectors.lookup(keys) @ vector).tolist(), strict=True))
        for other in others:
            likeness = scores.get(other.id, 0) / top
            if vectors and vector is not None and other.text_key in cosines:
                usual = min(float(vectors.centre() @ vector), 0.9)
                likeness = (likeness + (cosines[other.text_key] - usual) / (1 - usual)) / 2
            alike[other.id] = likeness + _KEPT_LIFT * _is_in_every_conversation(other)
        # The newest related line tells best whether a curated line or a fact still holds.
        if is_fact_or_curated and (dated := [each for each in others if each.date and alike[each.id] >= _RELATED_FROM]):
            alike[max(dated, key=lambda each: (each.date, alike[each.id])).id] += _LATEST_LIFT
        return alike

    @cached_property
    def _among(self) -> Entries:
        return self.view.entries(Filter(sources=("memory", "docs"), kinds=("item", "paragraph", "row")))

    @cached_property
    def _languages(self) -> list[str]:
        return self.view.languages()


def vectors_for(view: View) -> "VectorIndex | None":
    """The vector index, or None without a model, in which case words alone find what is related."""
    library = view.library
    view.refresh()
    try:
        _, vectors = library.embedding.ready(library.progress)
        if library.embedding.texts_left() and not library.embeds_in_background:
            library.embedding.embed_backlog(library.progress, _EMBED_SECONDS)
    except (ModelUnavailable, Busy):
        return None
    return vectors


def _says_something(quote: Quote) -> bool:
    """False for a bare label or time, which is like many lines and clashes with none."""
    words = terms.distinct_words(meaning_of(quote.text))
    return bool(quote.fact_id) or sum(word[0].isalpha() for word in words) >= _FEWEST_WORDS


def _may_clash(line: Quote, other: Quote) -> bool:
    """True if each line has words that the other lacks, or if `other` is a fact, of which a judge must always know."""
    words, theirs = (terms.distinct_words(meaning_of(each.text)) for each in (line, other))
    return bool(other.fact_id) or not (words <= theirs or theirs <= words)


def _is_in_every_conversation(entry: Outline) -> bool:
    return entry.is_fact or "/" not in entry.path
