"""Has a cross-encoder reorder the best hits."""

from dataclasses import replace

from vault_indexer.errors import ModelUnavailable
from vault_indexer.index.languages import ENGLISH, is_in_another_script, language_of
from vault_indexer.index.library import Library
from vault_indexer.notes.inline import meaning_of
from vault_indexer.search.results import Result
from vault_indexer.search.scoring import LOG_ODDS_A_POINT

RERANKED = 20
# The weight of the cross-encoder's log odds, where those of the first ranking weigh 1.
_WEIGHT = 0.17


def reranked(library: Library, question: str, results: list[Result]) -> list[Result]:
    """The results in the cross-encoder's order. A hit that it cannot read gets the mean. Raises ModelUnavailable."""
    if not _is_readable(question):
        raise ModelUnavailable("the cross-encoder reads only English")
    best = results[:RERANKED]
    passages = {n: text for n, each in enumerate(best) if _is_readable(text := _passage(each))}
    if len(passages) < 2:
        return results
    log_odds = library.reranker.scores(question, list(passages.values()), library.progress)
    scores = dict(zip(passages, log_odds, strict=True))
    mean, least = sum(log_odds) / len(log_odds), min(log_odds)
    for n, each in enumerate(best):
        # No part is below 0, so these hits stay ahead of those that were not read.
        part = round(_WEIGHT * (scores.get(n, mean) - least) / LOG_ODDS_A_POINT, 4)
        signals = None if each.signals is None else each.signals | {"rerank": part}
        best[n] = replace(each, score=round(each.score + part, 4), signals=signals)
    return sorted(best, key=lambda each: -each.score) + results[RERANKED:]


def _is_readable(text: str) -> bool:
    return not is_in_another_script(text) and language_of(text) == ENGLISH


def _passage(result: Result) -> str:
    headings = [heading for heading in result.headings if any(map(str.isalpha, heading))]
    return ": ".join([*headings[-1:], meaning_of(result.text, result.table_header or "")])
