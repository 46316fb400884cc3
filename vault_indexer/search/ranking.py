"""One search over a current index: draw candidates, score them, thin out repeats, cite."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from vault_indexer.index.catalog import Condition
from vault_indexer.index.index import Snapshot
from vault_indexer.notes.layout import Layout
from vault_indexer.notes.text import entry_hash
from vault_indexer.search.audience import Audience
from vault_indexer.search.candidates import Meaning, draw_pool, with_phrases
from vault_indexer.search.diversity import Pick, diversify
from vault_indexer.search.highlight import Highlighter
from vault_indexer.search.query import Query
from vault_indexer.search.results import Explanation, Result, Stopwatch
from vault_indexer.search.scoring import Scorer
from vault_indexer.settings import Settings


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
        highlighter = Highlighter(query, self.settings.notes.language)
        results = []
        for pick in picks:
            n = order[pick.place]
            signals = {name: float(part[n]) for name, part in parts.items()} | {"repeat": scores[n] * (pick.kept - 1)}
            results.append(self._result(pick, scores[n] * pick.kept, signals, highlighter))
        watch.lap("diversify")
        return results, explanation

    def _result(self, pick: Pick, score: float, signals: dict[str, float], highlighter: Highlighter) -> Result:
        quote = pick.quote
        if not self.audience.sees(quote.note_scope):  # Only this line is for them, not what stands around it.
            quote = quote._replace(headings=(), table_header="", tags=(), category=None, fact_id=None)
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
