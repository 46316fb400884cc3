"""How likely it is that the notes have what a prompt is after.

A search score only orders entries: the best scores about 1 even where nothing fits. This weighs absolute evidence
instead, with weights that `scripts/fit_ranking.py` prints.
"""

import math
import re

import numpy as np

from vault_indexer.recall import prompts
from vault_indexer.search.measures import Measures
from vault_indexer.search.ranking import Ranking

WITH_MEANING = {
    "closeness": 8.52,
    "on_topic": 4.75,
    "words_in_vault": 2.15,
    "matched_words": 4.08,
    "in_memory": 2.3,
    "own_affairs": 1.52,
    "asks": 0.84,
    "from_the_period": 2.98,
    "bare_command": -3.09,
    "vault_size": -0.89,
    "constant": -8.8,
}
BY_KEYWORD = {
    "words_in_vault": 3.92,
    "matched_words": 6.71,
    "in_memory": 1.79,
    "own_affairs": 1.51,
    "asks": 0.87,
    "from_the_period": 2.61,
    "bare_command": -3.18,
    "vault_size": -0.97,
    "constant": -7.68,
}
_LEADERS, _MOST_WORDS, _COMMAND_WORDS = 5, 4, 2
_HEADING_SHARE = 0.7
_CODE = re.compile(r"[a-z][A-Z]|[A-Za-z][-_]?\d|\w_\w")
_ALL_WORDS, _NAMED_FIT = 0.95, 0.9
_LEAST_READABLE = 0.7
# In a larger vault, words meet by chance more often. These are the sizes, in entries, that the fit covered.
_SMALL, _LARGE = 100, 20_000


def fit_of(evidence: dict[str, float]) -> float:
    if evidence["names_it"]:
        return _NAMED_FIT
    table = WITH_MEANING if "closeness" in evidence else BY_KEYWORD
    return 1 / (1 + math.exp(min(-sum(weight * evidence[name] for name, weight in table.items()), 50)))


def evidence_in(ranking: Ranking, vault_entries: int) -> dict[str, float]:
    """The value of each weighted signal, measured on the leading hits."""
    measures = ranking.measures
    assert measures and measures.words
    places = {entry.id: n for n, entry in enumerate(measures.entries)}
    leaders = [places[each.quote.id] for each in ranking.best[:_LEADERS]]
    words, text, entries = measures.words, measures.query.text, [measures.entries[n] for n in leaders]
    has, period = words.has[:, leaders], measures.query.period
    first, last = (period.first.isoformat(), period.last.isoformat()) if period else ("", "")
    return _closeness(measures, leaders) | {
        "words_in_vault": words.shares.sum(),
        "matched_words": min(has.sum(axis=0).max(), _MOST_WORDS) / _MOST_WORDS,
        # A bare error name or code is a lookup. Too few labelled prompts are like that for a weight to be fitted.
        "names_it": (words.shares @ has).max() > _ALL_WORDS and bool(_CODE.search(text)),
        "in_memory": np.mean([entry.area in ("memory", "transcripts") or "/" not in entry.path for entry in entries]),
        "own_affairs": prompts.is_about_own_affairs(text),
        "asks": prompts.is_a_question(text),
        "from_the_period": bool(period) and any(first <= (entry.date or "") <= last for entry in entries),
        "bare_command": len(measures.query.terms) <= _COMMAND_WORDS
        and not (prompts.is_a_question(text) or _CODE.search(text)),
        "vault_size": math.log10(min(max(vault_entries, _SMALL), _LARGE) / _SMALL),
        "constant": 1,
    }


def _closeness(measures: Measures, leaders: list[int]) -> dict[str, float]:
    """Closeness in meaning, from 0 for unrelated text to 1. Empty if the model cannot read the prompt."""
    cosines = measures.cosines
    if not cosines or cosines.readable < _LEAST_READABLE or not cosines.own[leaders[0]].any():
        return {}
    own, heading = cosines.own[leaders] @ cosines.asked, cosines.heading[leaders] @ cosines.asked
    best = (own + _HEADING_SHARE * (heading - own).clip(0)).max()
    usual, floor = float(cosines.centre @ cosines.asked), cosines.floor
    return {"closeness": (best - floor) / max(1 - floor, 0.01), "on_topic": (usual - floor) / max(1 - floor, 0.01)}
