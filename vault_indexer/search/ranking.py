"""One search over a current index: draw candidates, score them, thin out repeats, cite."""

from datetime import date
from typing import NamedTuple

import numpy as np

from vault_indexer.notes.references import reference_to
from vault_indexer.notes.text import entry_hash
from vault_indexer.search.candidates import Meaning, draw_pool, with_phrases
from vault_indexer.search.diversity import diversify
from vault_indexer.search.highlight import Highlighter
from vault_indexer.search.query import Query
from vault_indexer.search.results import Result, Stopwatch
from vault_indexer.search.scoring import Scorer
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.view import View


class Ranked(NamedTuple):
    quote: Quote
    score: float
    signals: dict[str, float]


def rank(
    view: View, among: Entries, query: Query, meaning: Meaning | None, by_keyword: bool, limit: int, watch: Stopwatch
) -> tuple[list[Ranked], int]:
    """The best entries, and how many were scored. Call it inside `view.at_once`."""
    settings, among = view.library.settings.search, with_phrases(among, query)
    pool = draw_pool(among, query, meaning, by_keyword, settings, max(settings.candidates, limit))
    watch.lap("candidates")
    if not (entries := pool.entries):
        return [], 0

    parts, eligible = Scorer(among.keywords, query, meaning, by_keyword, pool, settings, view.today).parts()
    # Rounded, so that ties fall to the path and not to the order in which tantivy added its floats.
    scores = np.sum(list(parts.values()), axis=0).round(5).tolist()
    order = sorted(np.flatnonzero(eligible).tolist(), key=lambda n: (-scores[n], entries[n].path, n))
    watch.lap("score")
    ranked = []
    for pick in diversify(among, [entries[n].id for n in order], [scores[n] for n in order], limit, settings.diversity):
        n = order[pick.place]
        signals = {name: float(part[n]) for name, part in parts.items()} | {"repeat": scores[n] * (pick.kept - 1)}
        ranked.append(Ranked(pick.quote, scores[n] * pick.kept, signals))
    watch.lap("diversify")
    return ranked, len(entries)


def result_of(view: View, ranked: Ranked, highlighter: Highlighter, explain: bool) -> Result:
    quote, score, signals = ranked
    return Result(
        path=quote.path,
        start_line=quote.start_line,
        end_line=quote.end_line,
        text=quote.text,
        score=round(score, 4),
        source=view.layout.source_of(quote.area),
        date=date.fromisoformat(quote.date) if quote.date else None,
        id=quote.fact_id,
        hash=entry_hash(quote.text),
        ref=reference_to(quote.path, quote),
        is_whole_fact=quote.is_whole_fact,
        caveat=quote.caveat,
        headings=quote.headings,
        table_header=quote.table_header or None,
        category=quote.category,
        tags=quote.tags,
        links=quote.links,
        scope=quote.scope,
        matches=highlighter.spans(quote.text),
        signals={name: round(part, 4) for name, part in signals.items() if part} if explain else None,
    )
