"""Entries that a prompt does not match, but that belong with the entries which it does match."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from vault_indexer.notes.fact import folded
from vault_indexer.notes.inline import ends_in_a_question, meaning_of
from vault_indexer.search.following import following
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.facts import FactFilter
from vault_indexer.view.view import View

_LEANS_BACK = re.compile(
    r"(?:\w+: )?(?:it|its|he|his|she|her|they|their|that|this|these|those|so|but|then|also|because|yes|no)\b", re.I
)
_LONGEST_NAME_WORDS = 4
_RECORD_ENTRIES = 7


@dataclass
class Related:
    """Finds what belongs with a hit, and only `among` the entries that recall may give."""

    view: View
    among: Entries

    def neighbours(self, quote: Quote) -> list[Quote]:
        """The entries beside a hit that it needs: what its "it" refers to, its answer, or its next sentence."""
        before = self._beside(quote, -1) if _LEANS_BACK.match(meaning_of(quote.text)) else []
        if ends_in_a_question(quote.text):
            return before + following(self.among, quote)
        return before + [each for each in self._beside(quote, 1) if _LEANS_BACK.match(meaning_of(each.text))]

    def rest_of_record(self, quote: Quote) -> list[Quote]:
        """A record's status and text. An issue's symptoms are of little use without the fix."""
        entries = self.among.narrowed(notes=[quote.path]).all()
        status = [each for each in entries if each.kind == "property" and each.text.lower().startswith("status:")]
        return (status + self.prose_of(quote.path))[:_RECORD_ENTRIES]

    def prose_of(self, path: str) -> list[Quote]:
        return [each for each in self.among.narrowed(notes=[path]).all() if each.kind != "property"]

    def linked(self, quotes: Iterable[Quote], limit: int) -> list[Quote]:
        """Facts that these entries link to, or that are joined to these facts by a link in either direction."""
        graph = self.view.links
        paths: list[str | None] = []
        for quote in quotes:
            links = graph.outgoing(quote.path) if quote.fact_id or quote.links else []
            paths += [link.target for link in links if quote.fact_id or link.line == quote.start_line]
            paths += [link.source for link in graph.incoming(quote.path)] if quote.fact_id else []
        return self._facts(FactFilter(is_fact=True, paths=list(filter(None, paths))), limit)

    def about_entities(self, questions: Sequence[str], limit: int) -> list[Quote]:
        words = re.findall(r"\w+(?:[.&+-]\w+)*", folded(" ".join(questions)))
        names = {" ".join(words[n : n + size]) for size in range(1, _LONGEST_NAME_WORDS + 1) for n in range(len(words))}
        return self._facts(FactFilter(entities=names), limit)

    def hot(self, limit: int) -> list[Quote]:
        return self._facts(FactFilter(is_fact=True, tiers=["hot"]), limit, whole=True)

    def _beside(self, quote: Quote, step: int) -> list[Quote]:
        return [each for each in self.among.narrowed(ids=[quote.id + step]).all() if each.headings == quote.headings]

    def _facts(self, which: FactFilter, limit: int, whole: bool = False) -> list[Quote]:
        """The first entry of each fact, or the `whole` fact, with the most important fact first."""
        notes = (self.prose_of(fact.path) for fact in self.view.facts.select(which, "importance"))
        return [quote for quotes in islice(filter(None, notes), limit) for quote in quotes[: None if whole else 1]]
