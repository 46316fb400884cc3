"""What a verdict says, as a new fact, as an amendment of a stored fact, or as new words for a curated line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from vault_indexer.notes import declined
from vault_indexer.notes.fact import wording_hash
from vault_indexer.notes.text import count
from vault_indexer.recall.judged import is_curated
from vault_indexer.upkeep.deriving import Fields, name_for, write_fact
from vault_indexer.upkeep.kept import add_to, stamp
from vault_indexer.upkeep.meant import IMPORTANT, JUDGE, ON_PURPOSE, REVIEW, importance_of
from vault_indexer.upkeep.mending import mend
from vault_indexer.upkeep.suggestion import SURE, Suggestion, in_full
from vault_indexer.upkeep.trust import STANDING
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact
from vault_indexer.write.change import Change
from vault_indexer.write.landmarks import add_landmarks

# The confidences by which proposals are sorted.
_RULE, _STANDS, _ENDS = 0.8, 0.7, 0.6


@dataclass(frozen=True)
class Statement:
    """A verdict's sentence, which takes the place of the `ended` lines and facts.

    The statement `is_meant` if somebody meant to keep any of those. If it `mends`, an ended line of MEMORY.md or
    USER.md is replaced in its file.
    """

    text: str
    category: str
    is_important: bool
    is_the_users: bool
    is_meant: bool
    ended: Sequence[Quote]
    mends: bool

    def as_new_fact(self, values: Fields, judges_scope: str) -> Suggestion:
        fact_id, words = str(values["id"]), [declined.marker_for_text(self.text)]
        confidence = self._confidence(stands=self.is_important or self.category in STANDING)
        values = values | {"origin": self._origin(confidence), "importance": IMPORTANT if self.is_important else None}
        what = f"Add {'an important' if self.is_important else 'a'} {self.category}{self._in_place_of}"
        return Suggestion(
            fact_id + judges_scope + "".join(f" {wording_hash(each.text)} {each.path}" for each in self.ended),
            f"{'Rewrite' if self._is_all_mended else what}{self._rewritten}: {self.text}",
            partial(self._add, values),
            confidence,
            facts=[fact_id],
            # Rejecting a replacement does not reject the sentence itself.
            also_declines=[] if self.ended else words,
            unless=[*words, declined.marker_for_id(fact_id)],
            hides=self._hidden,
        )

    def amending(self, fact: Fact) -> Suggestion | None:
        """The suggestion to amend a stored fact of the same words, or None if that fact says it all already."""
        news: Fields = {"category": self.category} if self.category not in ("fact", fact.category) else {}
        news |= {"importance": IMPORTANT} if self.is_important and importance_of(fact) < IMPORTANT else {}
        if not (self.ended or news):
            return None
        what = " and ".join(f"a {value}" if key == "category" else "important" for key, value in news.items())
        confidence = self._confidence(stands=bool(news))
        if fact.origin in (JUDGE, REVIEW) and (origin := self._origin(confidence)) != JUDGE:
            news["origin"] = origin
        return Suggestion(
            f"amend {fact.id} {list(map(name_for, self.ended))} {self.category}",
            f"{f'Make {what}' if what else 'Keep'}{self._in_place_of}{self._rewritten}: {self.text}",
            partial(self._amend, fact, news),
            confidence,
            facts=[fact.id],
            hides=self._hidden,
        )

    def _confidence(self, stands: bool) -> float:
        if stands and not self.is_the_users:
            return _RULE if self.category == "rule" else _STANDS
        return _ENDS if self.ended else SURE

    def _origin(self, confidence: float) -> str:
        """The new fact's origin. A statement that is not sure is written only once the user has approved it."""
        return ON_PURPOSE if self.is_meant else REVIEW if self.is_the_users or confidence < SURE else JUDGE

    @property
    def _hidden(self) -> list[str]:
        return list(dict.fromkeys(in_full(each.path, each.text) for each in self.ended))

    @property
    def _is_all_mended(self) -> bool:
        return self.mends and bool(self.ended) and all(is_curated(each.path) for each in self.ended)

    @property
    def _in_place_of(self) -> str:
        return f", in place of {count(len(self.ended), 'older entry', 'older entries')}" if self.ended else ""

    @property
    def _rewritten(self) -> str:
        files = " and ".join(sorted({each.path for each in self.ended if self.mends and is_curated(each.path)}))
        return files and (f" in {files}" if self._is_all_mended else f", also in {files} itself")

    def _add(self, values: Fields, change: Change) -> None:
        """Writes the fact, unless the sentence only replaces curated lines, and so stands in their place."""
        left = mend(change, self.ended, self.text) if self.mends else self.ended
        if left or not self.ended:
            write_fact(change, self.category, self.text, values | {"supersedes": list(map(name_for, left)) or None})

    def _amend(self, fact: Fact, news: Fields, change: Change) -> None:
        ends = list(map(name_for, mend(change, self.ended, self.text) if self.mends else self.ended))
        add_to(change, fact, "supersedes", ends)
        add_landmarks(change, fact.path, ends)
        stamp(change, fact, news)
