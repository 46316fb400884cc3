"""Entries that a prompt does not match, but that belong with those it does."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from vault_indexer.index.catalog import IN_LIST, Catalog, Condition, Quote, as_list
from vault_indexer.index.schema import ID_PREFIX_CHARS
from vault_indexer.notes.fact import folded
from vault_indexer.notes.inline import meaning_of
from vault_indexer.search.audience import Audience
from vault_indexer.search.fact_table import FACTS, IMPORTANCE, NEWEST_FIRST, TIER
from vault_indexer.search.graph import Graph

_LEANS_BACK = re.compile(
    r"(?:\w+: )?(?:it|its|he|his|she|her|they|their|that|this|these|those|so|but|then|also|because|yes|no)\b", re.I
)
_LONGEST_NAME_WORDS = 4
_RECORD_ENTRIES = 7


@dataclass
class Related:
    """`condition` is what any entry must meet."""

    catalog: Catalog
    audience: Audience
    condition: Condition

    def neighbours(self, quote: Quote) -> list[Quote]:
        """What "it" refers to, the answer to a question, what a colon announces, or the sentence that goes on."""
        text = meaning_of(quote.text)
        before, after = (self._beside(quote, step) for step in (-1, 1))
        goes_on = text.endswith(("?", ":")) or any(_LEANS_BACK.match(meaning_of(each.text)) for each in after)
        return before * bool(_LEANS_BACK.match(text)) + after * goes_on

    def rest_of_record(self, quote: Quote) -> list[Quote]:
        """Its title and status, and what else it says: an issue's symptoms are of little use without the fix."""
        entries = self.of_note(quote.path)
        wanted = [e for e in entries if e.text.lower().startswith("status:")] + self.of_note(quote.path, prose=True)
        return wanted[:_RECORD_ENTRIES]

    def of_note(self, path: str, prose: bool = False) -> list[Quote]:
        own = Condition("n.id = (SELECT id FROM notes WHERE path = ?)", (path,))
        which = Condition("e.kind NOT IN ('property', 'section')" if prose else "e.kind = 'property'")
        return [self.audience.trimmed(each) for each in self.catalog.quotes_where(own & which & self.condition)]

    def linked(self, quotes: Iterable[Quote], limit: int) -> list[Quote]:
        """Facts that these entries link to, or that are joined to these facts by a link in either direction."""
        graph = Graph(self.catalog, self.audience)
        paths: list[str | None] = []
        for quote in quotes:
            links = graph.outgoing(quote.path) if quote.fact_id or quote.links else []
            paths += [link.target for link in links if quote.fact_id or link.line == quote.start_line]
            paths += [link.source for link in graph.incoming(quote.path)] if quote.fact_id else []
        return self._facts(Condition(f"n.path {IN_LIST}", (as_list(filter(None, paths)),)), limit)

    def about_entities(self, questions: Sequence[str], limit: int) -> list[Quote]:
        words = re.findall(r"\w+(?:[.&+-]\w+)*", folded(" ".join(questions)))
        names = {" ".join(words[n : n + size]) for size in range(1, _LONGEST_NAME_WORDS + 1) for n in range(len(words))}
        return self._facts(Condition(f"f.entity {IN_LIST}", (as_list(names),)), limit)

    def hot(self, limit: int) -> list[Quote]:
        return self._facts(Condition(f"{TIER} = 'hot'"), limit, whole=True)

    def with_ids(self, prefixes: Iterable[str], limit: int) -> list[Quote]:
        which = Condition(f"substr(f.id, 1, {ID_PREFIX_CHARS}) {IN_LIST}", (as_list(prefixes),))
        return self._facts(which, limit, whole=True)

    def _beside(self, quote: Quote, step: int) -> list[Quote]:
        found = self.catalog.outlines(self.condition & Condition("e.kind != 'section'"), [quote.id + step])
        quotes = map(self.audience.trimmed, self.catalog.quotes([each.id for each in found]))
        return [each for each in quotes if each.headings == quote.headings]

    def _facts(self, which: Condition, limit: int, whole: bool = False) -> list[Quote]:
        """The most important first; of each, the first entry unless it is wanted `whole`."""
        query = f"SELECT n.id FROM {FACTS} WHERE {which.sql} ORDER BY {IMPORTANCE} DESC, {NEWEST_FIRST}"
        found: list[list[Quote]] = []
        for (note,) in self.catalog.db.execute(query, which.values).fetchall():
            if len(found) == limit:
                break
            own = Condition("n.id = ? AND e.kind != 'property'", (note,))
            found += filter(None, [self.catalog.quotes_where(own & self.condition)[: None if whole else 1]])
        return [self.audience.trimmed(quote) for quotes in found for quote in quotes]
