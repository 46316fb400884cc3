"""What speaks for or against each candidate. A signal is about 1 at its strongest, and `weights.py` has its weight."""

import re
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vault_indexer.models.embedder import Vectors, unit_length
from vault_indexer.search.measures import Cosines, Measures, Scores, Words

_SHORT, _USUAL, _LONG = 20, 150, 600
_AGE_DAYS, _FAR_INTO_A_SECTION = 30, 20
_MIN_COSINE_SPREAD, _UNREADABLE_POWER = 0.02, 3
_CONTEXT_SHARE = 0.5
_CONTENDERS, _CONTENTION_FADE = 40, 2
_ABOUT_THE_PAST = re.compile(r"\b(?:did|was|were|had|used to|originally|first)\b|当时|当初|曾经", re.IGNORECASE)


class Signals:
    def __init__(self, measures: Measures) -> None:
        self._measures, entries = measures, measures.entries
        self._ids = np.array([entry.id for entry in entries])
        self._notes = np.array([entry.note for entry in entries])
        # Without a heading, the frontmatter and the body are a section each.
        self._sections = np.array([e.section or -2 * e.note - (e.kind == "property") for e in entries])
        self.is_section = np.array([entry.kind == "section" for entry in entries])
        self._zeros = np.zeros(len(entries))

    @cached_property
    def values(self) -> dict[str, Scores]:
        """Every signal by name but `newer`, which depends on the others' weights."""
        words, cosines = self._measures.words, self._measures.cosines
        values = self._by_words(words) if words else {}
        if cosines:
            values |= self._by_meaning(cosines, values)
        if words:
            match = (values["bm25"] + values["cosine"]) / 2 if cosines else values["bm25"]
            values["before"] = self._beside(match, 1) + self._beside(match, 2)
            values["after"] = self._beside(match, -1) + self._beside(match, -2)
        return values | self._by_place() | self._by_time()

    def newer(self, scores: Scores) -> Scores:
        """For each leading entry, above 0 if it was written after the leaders that are like it, and below 0 if before.

        An old entry loses nothing by this signal unless a similar leader came after it.
        """
        query, cosines, found = self._measures.query, self._measures.cosines, self._zeros.copy()
        if query.period or (_ABOUT_THE_PAST.search(query.text) and not query.asks_for_the_present):
            return found
        top = np.argsort(-np.where(self.is_section, -np.inf, scores), kind="stable")[:_CONTENDERS]
        days, ids, notes = self._written_days[top], self._ids[top], self._notes[top]
        # For each two contenders: 1 if the first is of a later day, a half if further down one note, and the reverse.
        later = np.nan_to_num(np.sign(days[:, None] - days))
        later += 0.5 * np.sign(ids[:, None] - ids) * (days[:, None] == days) * (notes[:, None] == notes)
        likeness = [self._shared_terms(top, words)] if (words := self._measures.words) else []
        if cosines:
            vectors = unit_length(cosines.own[top] + _CONTEXT_SHARE * cosines.heading[top])
            likeness.append(((vectors @ vectors.T - cosines.typical) / (1.001 - cosines.typical)).clip(0))
        later *= sum(likeness) / (len(likeness) or 1)
        contention = np.exp((scores[top] - scores[top[0]]).clip(max=0) / _CONTENTION_FADE) * ~self.is_section[top]
        found[top] = contention * (later @ contention) / (np.abs(later) @ contention + 0.5)
        return found

    @cached_property
    def ages(self) -> Scores:
        """Each entry's age in days, or NaN for an entry with no date."""
        return np.maximum(self._measures.today.toordinal() - self._written_days, 0)

    def _by_words(self, words: Words) -> dict[str, Scores]:
        has, shares = words.has, words.shares
        nearby = np.maximum.reduce([has, *(self._beside(has.T, step).T for step in (-2, -1, 1, 2))])
        section = np.searchsorted(np.sort(self._sections), self._sections)
        in_section = np.array([np.bincount(section, row)[section] > 0 for row in has]).reshape(has.shape)
        # The entry that first brings up a word in a note tells more than the tenth entry that goes on about the word.
        mentions = np.cumsum(has, axis=1)
        mentions -= (mentions - has)[:, np.searchsorted(self._notes, self._notes)]
        # To be the best match by keyword says little where that match has one word of many, and meaning can decide.
        worth = np.sqrt((shares @ has).max()) if self._measures.cosines else 1
        return {
            "bm25": worth * words.entry / (words.entry.max() or 1),
            "note_bm25": worth * words.note / (words.note.max() or 1),
            "words": shares @ has,
            "words_nearby": shares @ nearby,
            "words_in_section": shares @ in_section,
            "first_mention": shares @ (has / np.maximum(mentions, 1)),
        }

    def _by_meaning(self, cosines: Cosines, by_words: dict[str, Scores]) -> dict[str, Scores]:
        """The signals from cosines. Models differ in range, so 1 is the closest candidate and 0 a typical text."""
        own, heading = cosines.own, cosines.heading
        spread = max((own @ cosines.asked).max() - cosines.typical, _MIN_COSINE_SPREAD)
        trust = cosines.readable**_UNREADABLE_POWER if by_words else 1
        is_embedded = own.any(axis=1)

        def closeness(vectors: Vectors, lengths: Scores | float = 1) -> Scores:
            found = vectors @ cosines.asked / lengths
            # An entry that is not embedded yet must not lose for that reason, so its keyword score stands in.
            return trust * np.where(is_embedded, (1 + (found - found.max()) / spread).clip(-1), by_words.get("bm25", 0))

        cosine, together = closeness(own), own + _CONTEXT_SHARE * heading
        above = trust * ((heading @ cosines.asked - cosines.typical) / spread).clip(max=1.5) * heading.any(axis=1)
        # Text that is close to everything ("Sounds good, thanks!") is close to this query for no reason.
        to_centre = own @ cosines.centre
        usual, deviation = to_centre[is_embedded].mean(), to_centre[is_embedded].std()
        blandness = trust * is_embedded * ((to_centre - usual) / (3 * deviation + 1e-6)).clip(-1, 1)
        return {
            "cosine": cosine.clip(0),
            # Where no entry has the query's words, the user is paraphrasing, and meaning should decide.
            "paraphrase": cosine * (1 - by_words["words"].max() if by_words else 1),
            "under_heading": closeness(together, np.linalg.norm(together, axis=1).clip(1e-9)),
            "closer_heading": (above - cosine).clip(0) * heading.any(axis=1),
            "blandness": blandness,
            # Conversations have much more of such text than notes do.
            "bland_talk": blandness * np.array([bool(entry.speaker) for entry in self._measures.entries]),
        }

    def _by_place(self) -> dict[str, Scores]:
        """The signals from an entry's size and place. Memory and root files are first-hand, unlike most notes."""
        entries = self._measures.entries
        depths = [entry.id - entry.section - 1 if entry.section else 0 for entry in entries]
        return {
            # Both BM25 and cosines favour a few words that say little.
            "length": np.log(np.clip([entry.size for entry in entries], _SHORT, _LONG) / _USUAL),
            "note_length": np.log(np.clip([entry.note_entries for entry in entries], 5, None) / 50) / 3,
            "is_memory": np.array(
                [entry.area in ("memory", "transcripts") or "/" not in entry.path for entry in entries], float
            ),
            # A section or a turn starts with what it is about, and a question matches a question without answering it.
            "far_into_section": np.log1p(np.clip(depths, 0, _FAR_INTO_A_SECTION)) / 3,
            "is_a_question": np.array([entry.is_a_question for entry in entries], float),
        }

    def _by_time(self) -> dict[str, Scores]:
        # The signals from dates. A fact holds until it is superseded, so facts, like undated entries, do not age.
        is_fact = np.array([entry.is_fact for entry in self._measures.entries], bool)
        wear = np.where(is_fact, np.nan, self.ages / (self.ages + _AGE_DAYS))
        known = np.sort(wear[~np.isnan(wear)])
        # NumPy's own median imports its masked arrays, which a search without a sidecar would wait for.
        usual = (known[len(known) // 2] + known[(len(known) - 1) // 2]) / 2 if len(known) else 0
        # A note that was saved lately may have old lines, so only an entry with a date of its own gains for being new.
        least = np.array([-1 if entry.date else 0 for entry in self._measures.entries])
        values = {"age": np.nan_to_num(wear - usual).clip(least)}
        if period := self._measures.query.period:
            days = _ordinals([entry.date for entry in self._measures.entries])
            values["in_period"] = 1.0 * ((days >= period.first.toordinal()) & (days <= period.last.toordinal()))
        return values

    @cached_property
    def _written_days(self) -> Scores:
        entries = self._measures.entries
        return _ordinals([entry.written or entry.date for entry in entries])

    def _shared_terms(self, top: NDArray[np.intp], words: Words) -> Scores:
        """For each two entries, the share of the query's words that both have."""
        shared: Scores = words.has[:, top].T * words.shares @ words.has[:, top] / (words.shares.sum() or 1)
        return shared

    def _beside(self, values: NDArray[Any], step: int) -> NDArray[Any]:
        """For each entry, the row of the entry `step` places before it, or 0 if that is no candidate in its section."""
        other = np.minimum(np.searchsorted(self._ids, self._ids - step), len(self._ids) - 1)
        is_beside = (self._ids[other] == self._ids - step) & (self._sections[other] == self._sections)
        rows: NDArray[Any] = values[other]
        rows[~is_beside | self.is_section[other] | self.is_section] = 0
        return rows


def _ordinals(days: list[str | None]) -> Scores:
    return np.array([date.fromisoformat(day).toordinal() if day else np.nan for day in days], float)
