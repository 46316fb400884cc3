"""Weighs the signals. A score is the sum of its named parts, and a very good match has about 1."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from vault_indexer.search import weights
from vault_indexer.search.measures import Measures, Scores
from vault_indexer.search.signals import Signals
from vault_indexer.settings import SearchSettings

LOG_ODDS_A_POINT = 14
_WHOLE_QUERY = 0.9
# Each part's signals, and the setting that scales it.
_PARTS = {
    "keyword": (("bm25", "first_mention"), "keyword_weight"),
    "file": (("note_bm25", "words_in_section"), "file_weight"),
    "vector": (("paraphrase", "under_heading", "closer_heading", "blandness", "bland_talk"), "vector_weight"),
    "neighbours": (("before", "words_nearby"), "neighbour_weight"),
    "length": (("length", "note_length"), None),
    "place": (("is_memory", "far_into_section", "is_a_question"), None),
    "date": (("in_period",), "date_weight"),
    "recency": (("age",), "recency_weight"),
    "newer": (("newer",), "recency_weight"),
}
_BY_MEANING_ALONE = {"paraphrase": 9.0, "closer_heading": 5.0, "in_period": 4.0}
_DEFAULTS = SearchSettings()


def parts_of(measures: Measures, signals: Signals, settings: SearchSettings) -> dict[str, Scores]:
    table = _weights_for(measures)
    parts: dict[str, Scores] = defaultdict(lambda: np.zeros(len(measures.entries)))
    values = dict(signals.values)
    for part, (names, setting) in _PARTS.items():
        if part == "newer":
            values["newer"] = signals.newer(LOG_ODDS_A_POINT * total_of(parts))
        scale = getattr(settings, setting) / getattr(_DEFAULTS, setting) if setting else 1
        parts[part] += sum(scale * table.get(name, 0) * values.get(name, 0) for name in names) / LOG_ODDS_A_POINT
    if settings.date_weight and "in_period" in values and "words" in values:
        parts["date"] += _lead_for(values["in_period"] * values["words"] > _WHOLE_QUERY, total_of(parts))
    if settings.half_life_days:
        kept = np.nan_to_num(0.5 ** (signals.ages / settings.half_life_days), nan=1)
        parts["decay"] = np.abs(total_of(parts)) * (kept - 1)
    return parts


def _weights_for(measures: Measures) -> dict[str, float]:
    if not measures.words:
        return _BY_MEANING_ALONE
    return weights.WITH_MEANING if measures.cosines else weights.BY_KEYWORD


def _lead_for(chosen: NDArray[np.bool_], scores: Scores) -> Scores:
    """A bonus that puts first the best entry of the named period that has all the query's words."""
    return np.where(chosen, scores.max() - scores[chosen].max() + 0.001 if chosen.any() else 0, 0)


def total_of(parts: dict[str, Scores]) -> Scores:
    total: Scores = np.sum(list(parts.values()), axis=0)
    return total


def eligible(measures: Measures, signals: Signals) -> NDArray[np.bool_]:
    """Which candidates may be results. A heading with text below it may only if it has all of the query's words."""
    values = signals.values
    if not measures.words:
        is_embedded = measures.cosines.own.any(axis=1) if measures.cosines else np.zeros(len(measures.entries), bool)
        return np.where(signals.is_section, False, is_embedded)
    match = values["bm25"] + values.get("cosine", 0)
    if not measures.query.is_lookup:
        match = match + values["before"] + values["after"]
    return np.where(signals.is_section, values["words"] > _WHOLE_QUERY, match > 0)
