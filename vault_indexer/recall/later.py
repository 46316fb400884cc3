"""Finds what a later conversation has said on a fact's matter. The agent judges whether the fact still holds."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from vault_indexer.notes.fact import DERIVED_FROM
from vault_indexer.notes.inline import stamp_in
from vault_indexer.notes.speakers import ASSISTANT, USER
from vault_indexer.search.query import read_query
from vault_indexer.search.said import stems_of
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

_CANDIDATES, _FEWEST_SHARED = 12, 2
# A line must have this share of the fact's words, where a rare word counts for more.
_LEAST_SHARE = 0.5


@dataclass
class Later:
    view: View
    without_notes: Collection[str]

    def on(self, quote: Quote) -> Quote | None:
        """The latest line that has most of the fact's words and some others. The user's lines win over the agent's."""
        if not (quote.fact_id and self._conversations and (fact := self.view.facts.at_path(quote.path))):
            return None
        written = fact.confirmed or fact.created or quote.date
        if not written or not (since := _moment(written)):
            return None
        # A fact that was drawn from a conversation has only that day as its date, so its turn gives the time.
        since = max([since, *(at + timedelta.resolution for at in self._times_of_sources(quote.path))])
        among = self._conversations.narrowed(since=since.date())
        query, own = read_query(fact.text, self.view.languages(), self.view.today), stems_of(quote)
        ids = among.best_by_keyword(query.clauses, 0, _CANDIDATES)
        index = among.keywords.entries
        worth = {clause: index.rarity(index.frequency(clause) or 1) for clause in query.terms.values()}
        clauses = sorted(worth, key=lambda clause: -worth[clause])[:16]
        presence, times = index.presence(clauses, ids), self._times(among, ids)
        found = []
        for line in among.quotes(ids):
            shared = [worth[clause] for n, clause in enumerate(clauses) if presence.get(line.id, 0) >> n & 1]
            bears = len(shared) >= _FEWEST_SHARED and sum(shared) >= _LEAST_SHARE * sum(worth[each] for each in clauses)
            is_later = times[line.id] >= since if line.id in times else (line.date or "") > since.date().isoformat()
            found += [line] if bears and is_later and line.speaker in (USER, ASSISTANT) and stems_of(line) - own else []
        return max(found, key=lambda line: (line.speaker == USER, times.get(line.id, since)), default=None)

    def _times_of_sources(self, fact_path: str) -> Collection[datetime]:
        sources = [each.source for each in self.view.lineage.of(fact_path) if each.source and each.kind == DERIVED_FROM]
        if not sources:
            return ()
        among = self.view.entries(Filter(sources=("transcripts",)))
        places = {(each.path, each.start_line) for each in sources}
        lines = among.reading(each.text for each in sources)
        return self._times(among, [line.id for line in lines if (line.path, line.start_line) in places]).values()

    def _times(self, among: Entries, ids: list[int]) -> dict[int, datetime]:
        """When the turn of each line began."""
        sections = {each.id: each.section for each in among.outlines(ids) if each.section is not None}
        headings = {each.id: _moment(stamp_in(each.text) or "") for each in among.quotes(list(set(sections.values())))}
        return {id: at for id, section in sections.items() if (at := headings[section])}

    @cached_property
    def _conversations(self) -> Entries | None:
        marks = self.view.own_marks() or [""]
        if not self.view.notes.conversations(marks, 1):
            return None
        return self.view.entries(Filter(sources=("transcripts",), projects=marks, without_notes=self.without_notes))


def _moment(written: str) -> datetime | None:
    try:
        return datetime.fromisoformat(written).astimezone()
    except ValueError:
        return None
