"""Turns ranked entries into results."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date

from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.speakers import from_another
from vault_indexer.notes.text import entry_hash, shortened
from vault_indexer.search.following import following
from vault_indexer.search.ranking import Ranked
from vault_indexer.search.results import Result
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.view import View

_SHORT_CHARS, _CONTEXT_CHARS = 60, 200
_LEAD_IN_REACH = 8
WHOLE_HITS, _FOLLOWING_CHARS = 3, 600

Matcher = Callable[[str], list[tuple[int, int]]]


def results_of(view: View, among: Entries, ranked: list[Ranked], matches_in: Matcher, explain: bool) -> list[Result]:
    contexts = _contexts(view, among, [each.quote for each in ranked])
    results = [_result(view, each, contexts.get(each.quote.id), matches_in, explain) for each in ranked]
    for n, (quote, _, _) in enumerate(ranked[:WHOLE_HITS]):
        if lines := [_signed_words(view, each) for each in following(among, quote) if not each.caveat]:
            results[n] = replace(results[n], following=shortened("\n".join(lines), _FOLLOWING_CHARS))
    return results


def _signed_words(view: View, beside: Quote) -> str:
    """The words of a line that is shown beside a hit, with the line's own author, who may not be the hit's."""
    words, author = meaning_of(beside.text, beside.table_header), view.author_of(beside.path, beside.start_line)
    return f"[{from_another(author)}] {words}" if author else words


def _contexts(view: View, among: Entries, quotes: list[Quote]) -> dict[int, str]:
    """The context by hit: what a closing colon announces, or for a short item the lead-in of its list."""
    announcing = {quote.id: quote.id + 1 for quote in quotes if meaning_of(quote.text).endswith((":", "："))}
    short = [quote.id for quote in quotes if quote.kind == "item" and len(meaning_of(quote.text)) < _SHORT_CHARS]
    above = {hit: range(hit - 1, hit - _LEAD_IN_REACH - 1, -1) for hit in short}
    nearby = set(announcing.values()).union(*above.values())
    if not nearby:
        return {}
    kinds = {entry.id: entry.kind for entry in among.outlines(nearby)}
    chosen = {}
    for hit, earlier in above.items():
        before_the_list = next((each for each in earlier if kinds.get(each) != "item"), 0)
        if kinds.get(before_the_list) == "paragraph":
            chosen[hit] = before_the_list
    for hit, announced in announcing.items():
        if kinds.get(announced) not in (None, "section", "heading"):
            chosen[hit] = announced
    return {
        hit: shortened(_signed_words(view, quote), _CONTEXT_CHARS)
        for hit, quote in zip(chosen, among.quotes(list(chosen.values())), strict=True)
    }


def _result(view: View, ranked: Ranked, context: str | None, matches_in: Matcher, explain: bool) -> Result:
    quote, score, signals = ranked
    text = quote.text
    path = view.notes.shown_name(quote.path)
    return Result(
        path=path,
        start_line=quote.start_line,
        end_line=quote.end_line,
        text=text,
        context=context,
        score=round(score, 4),
        source=view.layout.source_of(quote.area),
        date=date.fromisoformat(quote.date) if quote.date else None,
        id=quote.fact_id,
        hash=entry_hash(quote.written),
        ref=reference_to(path, quote),
        is_whole_fact=quote.is_whole_fact,
        caveat=quote.caveat,
        headings=quote.headings,
        table_header=quote.table_header or None,
        category=quote.category,
        tags=quote.tags,
        links=quote.links,
        scope=quote.scope,
        project=quote.project or None,
        author=view.author_of(quote.path, quote.start_line) or None,
        matches=matches_in(text),
        signals={name: round(part, 4) for name, part in signals.items() if part} if explain else None,
        speaker=quote.speaker or None,
        changed=date.fromisoformat(quote.changed) if quote.changed else None,
        drift=view.drift_of(quote) or None,
    )
