"""What a step or a verdict wants done."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from vault_indexer.errors import BadNote, Conflict, NotFound, Refused, UsageError
from vault_indexer.notes import declined
from vault_indexer.notes.header import Header
from vault_indexer.notes.inline import meaning_of, without_bookkeeping, without_bullet
from vault_indexer.notes.text import shortened
from vault_indexer.settings import Settings
from vault_indexer.upkeep.kept import kept_facts, only_current
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact
from vault_indexer.view.view import View
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change

# From SURE up, a suggestion is applied. Below, it is proposed. The numbers rank proposals, and are no probabilities.
SURE, LIKELY, POSSIBLE = 1.0, 0.7, 0.5
# The errors that stop one suggestion, and no other.
REFUSALS = (BadNote, Conflict, NotFound, Refused, UsageError)
_GROUPED_FROM, _SHOWN = 4, 20


@dataclass(frozen=True)
class Suggestion:
    """An edit that is applied if it is sure, and is proposed otherwise.

    `key` is equal whenever, and on whichever device, the same thing is suggested. A rejection writes the key's marker
    and the markers in `also_declines`, any of which keeps the suggestion from coming back. The markers in `unless` do
    so too, but a rejection does not write them.

    `sources` name the lines and facts that the edit rests on. `paths` are the notes that it writes, by which an undo of
    it is recognised. `hides` has all the text that it would hide or remove. Many suggestions with the same `group`
    become one proposal, with `group` for its summary.
    """

    key: str
    summary: str
    edit: Callable[[Change], object]
    confidence: float = SURE
    evidence: Sequence[str] = ()
    facts: Sequence[str] = ()
    also_declines: Sequence[str] = ()
    unless: Sequence[str] = ()
    sources: Sequence[str] = ()
    paths: Sequence[str] = ()
    hides: Sequence[str] = ()
    group: str = ""

    @property
    def markers(self) -> list[str]:
        return [declined.marker_for_id(self.key), *self.also_declines]


@dataclass
class StepContext:
    """What steps look at. `notes` are for the user: what a step could not do, and why."""

    access: Access
    view: View
    since: date | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def settings(self) -> Settings:
        return self.access.library.settings

    @cached_property
    def facts(self) -> list[tuple[Fact, Header]]:
        """The facts are read once, and shared by the steps until a step changes something."""
        return kept_facts(self.view)

    @cached_property
    def current(self) -> list[tuple[Fact, Header]]:
        return only_current(self.view, self.facts)


def grouped(suggestions: Sequence[Suggestion]) -> Iterator[Suggestion]:
    """Joins many suggestions of one group into one. Rejecting the group then declines each of its members."""
    groups = defaultdict(list)
    for each in suggestions:
        groups[each.group].append(each)
    for summary, members in groups.items():
        yield from members if not summary or len(members) < _GROUPED_FROM else [as_one(members)]


def as_one(members: Sequence[Suggestion]) -> Suggestion:
    if len(members) == 1:
        return members[0]

    def edit(change: Change) -> None:
        for each in members:
            with suppress(*REFUSALS), change.all_or_nothing():
                each.edit(change)

    more = [f"And {len(members) - _SHOWN:,} more, which the diff shows"] if len(members) > _SHOWN else []
    return Suggestion(
        " ".join(sorted(each.key for each in members)),
        members[0].group.format(f"{len(members):,}"),
        edit,
        min(each.confidence for each in members),
        [*(each.summary for each in members[:_SHOWN]), *more],
        [fact for each in members for fact in each.facts],
        [marker for each in members for marker in each.markers],
        sources=[source for each in members for source in each.sources],
        hides=[text for each in members for text in each.hides],
    )


def brief(text: str, chars: int = 160) -> str:
    return shortened(meaning_of(text[: 4 * chars]), chars)


def in_full(path: str, text: str) -> str:
    return f"{path}: {' '.join(without_bullet(without_bookkeeping(text)).split())}"


def cited(said: Quote | Fact) -> str:
    """A line of evidence."""
    place = f"{said.path}:{said.start_line}" if isinstance(said, Quote) else said.path
    return f"{place}: {brief(said.text)}"
