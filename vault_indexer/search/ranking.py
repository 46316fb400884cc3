"""One search over a current index: draw candidates, score them, thin out repeats, cite."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from vault_indexer.index.catalog import Condition, Quote
from vault_indexer.index.index import Snapshot
from vault_indexer.notes.layout import Layout
from vault_indexer.notes.text import entry_hash
from vault_indexer.search.audience import Audience
from vault_indexer.search.candidates import Meaning, draw_pool, with_phrases
from vault_indexer.search.diversity import diversify
from vault_indexer.search.highlight import Highlighter
from vault_indexer.search.query import Query
from vault_indexer.search.results import Explanation, Result, Stopwatch
from vault_indexer.search.scoring import Scorer
from vault_indexer.settings import Settings


class Ranked(NamedTuple):
    quote: Quote
    score: float
    signals: dict[str, float]


@dataclass
class Ranking:
    query: Query
    meaning: Meaning | None
    by_keyword: bool
    condition: Condition
    audience: Audience
    limit: int
    today: date
    explain: bool
    layout: Layout
    settings: Settings
    watch: Stopwatch

    def run(self, snapshot: Snapshot) -> tuple[list[Result], Explanation]:
        ranked, explanation = self.rank(snapshot)
        highlighter = Highlighter(self.query, self.settings.notes.language)
        return [self._result(*each, highlighter) for each in ranked], explanation

    def rank(self, snapshot: Snapshot) -> tuple[list[Ranked], Explanation]:
        query, settings, watch = self.query, self.settings.search, self.watch
        condition = with_phrases(snapshot, query, self.condition)
        size = max(settings.candidates, self.limit)
        pool = draw_pool(snapshot, query, self.meaning, self.by_keyword, condition, settings, size)
        watch.lap("candidates")
        entries = pool.entries
        terms = ["/".join(" ".join(form) for form in clause.forms) for clause in query.clauses]
        explanation = Explanation(terms, query.period, len(entries), watch.milliseconds)
        if not entries:
            return [], explanation

        parts, eligible = Scorer(snapshot, query, self.meaning, self.by_keyword, pool, settings, self.today).parts()
        # Rounded, so that ties fall to the path and not to the order in which tantivy added its floats.
        scores = np.sum(list(parts.values()), axis=0).round(5).tolist()
        order = sorted(np.flatnonzero(eligible).tolist(), key=lambda n: (-scores[n], entries[n].path, n))
        watch.lap("score")
        ids = [entries[n].id for n in order]
        picks = diversify(snapshot.catalog, ids, [scores[n] for n in order], self.limit, settings.diversity)
        ranked = []
        for pick in picks:
            n = order[pick.place]
            signals = {name: float(part[n]) for name, part in parts.items()} | {"repeat": scores[n] * (pick.kept - 1)}
            ranked.append(Ranked(self.audience.trimmed(pick.quote), scores[n] * pick.kept, signals))
        watch.lap("diversify")
        return ranked, explanation

    def _result(self, quote: Quote, score: float, signals: dict[str, float], highlighter: Highlighter) -> Result:
        return Result(
            path=quote.path,
            start_line=quote.start_line,
            end_line=quote.end_line,
            text=quote.text,
            score=round(score, 4),
            source=self.layout.source_of(quote.path),
            date=date.fromisoformat(quote.date) if quote.date else None,
            id=quote.fact_id,
            hash=entry_hash(quote.text),
            headings=quote.headings,
            table_header=quote.table_header or None,
            category=quote.category,
            tags=quote.tags,
            links=quote.links,
            scope=quote.scope,
            matches=highlighter.spans(quote.text),
            signals={name: round(part, 4) for name, part in signals.items() if part} if self.explain else None,
        )
