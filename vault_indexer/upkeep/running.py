"""Runs a step. What it is sure of is one Change, and the rest becomes proposals."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import date

from vault_indexer import faults
from vault_indexer.errors import BadNote, Refused, UsageError, VaultError
from vault_indexer.memory import inputs, leaks
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, Saved
from vault_indexer.notes import declined
from vault_indexer.notes.secrets import mask_secrets
from vault_indexer.notes.text import count
from vault_indexer.upkeep import (
    ageing,
    classify,
    contradictions,
    crystallize,
    duplicates,
    extract,
    feedback,
    learn,
    promote,
    reflect,
    triage,
)
from vault_indexer.upkeep.advice import Adviser
from vault_indexer.upkeep.confidence import SURE
from vault_indexer.upkeep.shelf import Pending, Proposal, Shelf
from vault_indexer.upkeep.state import State
from vault_indexer.upkeep.suggestion import Occasion, Suggestion
from vault_indexer.upkeep.survey import Survey
from vault_indexer.upkeep.taken_back import taken_back

MOST_PROPOSALS = 50
_STEPS: dict[str, Callable[[Occasion], Iterable[Suggestion]]] = {
    "feedback": feedback.feedback,
    "prune": ageing.prune,
    "extract": extract.extract,
    "distill": extract.distill,
    "classify": classify.classify,
    "consolidate": duplicates.consolidate,
    "contradictions": contradictions.contradictions,
    "reflect": reflect.reflect,
    "triage": triage.triage,
    "learn": learn.learn,
    "crystallize": crystallize.crystallize,
    "compact": ageing.compact,
    "promote": promote.promote,
}
# These follow from dates and budgets. The others judge, and a judgement that was taken back is not made again unasked.
_ROUTINE = ("prune", "compact", "promote")
_TAKEN_BACK = 0.8


@dataclass(frozen=True, kw_only=True)
class StepReport(Saved):
    """`waiting` counts the proposals that found no room. With an `error`, part of the work may still be done."""

    name: str
    applied: list[str] = field(default_factory=list)
    proposed: list[Proposal] = field(default_factory=list)
    waiting: int = 0
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0


@dataclass
class Run:
    access: Access
    state: State
    today: date
    dry_run: bool
    is_unattended: bool
    _survey: Survey | None = None

    def step(self, name: str, since: date | None = None, only_propose: bool = False) -> StepReport:
        started, at = time.monotonic(), inputs.now().isoformat()
        try:
            faults.reach(f"step:{name}")
            report = self._step(name, since, only_propose)
        except Exception as error:  # Even a fault of our own in one step must not cost the others their night.
            cause = str(error) if isinstance(error, VaultError | OSError) else repr(error)
            report, self._survey = StepReport([], dry_run=self.dry_run, name=name, error=mask_secrets(cause)), None
        if not self.dry_run and not only_propose:
            self.state.record(name, at, report.error)
        return replace(report, seconds=round(time.monotonic() - started, 3))

    def _step(self, name: str, since: date | None, only_propose: bool) -> StepReport:
        if not (self._survey or self.dry_run or only_propose):
            self.access.catch_up()
        survey = self._survey = self._survey or Survey(self.access, self.today)
        notes = survey.notes
        notes.clear()
        with closing(Adviser(self.access.library, self.state, name)) as adviser:
            if only_propose:
                adviser.ask_nothing_new()
            occasion = Occasion(survey, adviser, self.state.read(f"cursor {name}"), since)
            rejected = declined.markers_in(self.access.library.root)
            suggestions = [s for s in _STEPS[name](occasion) if rejected.isdisjoint([*s.markers, *s.unless])]
        if self.is_unattended and name not in _ROUTINE:
            again = taken_back(survey, self.state, name, [each for each in suggestions if each.confidence >= SURE])
            suggestions = [replace(s, confidence=_TAKEN_BACK) if s.key in again else s for s in suggestions]
        sure = [each for each in suggestions if each.confidence >= SURE and not only_propose]
        applied, saved = self._apply(name, sure, notes)
        unsure = sorted((each for each in suggestions if each.confidence < SURE), key=lambda each: -each.confidence)
        proposed = self._propose(name, unsure[:MOST_PROPOSALS])
        waiting = max(len(unsure) - MOST_PROPOSALS, 0)
        if not self.dry_run:
            self._survey = None if saved.changed else survey
            self.state.add("applied", {each.key: 1 for each in applied if name not in _ROUTINE})
            if not waiting and not adviser.is_behind and len(applied) == len(sure) and not only_propose:
                self.state.add(f"cursor {name}", occasion.cursor)
        if adviser.is_behind and not adviser.failure:
            notes.append("The chat model has more to read than chat.max_calls allows, and goes on next time.")
        return StepReport(
            **vars(saved),
            name=name,
            applied=[each.summary for each in applied if each.summary and saved.changed],
            proposed=proposed,
            waiting=waiting,
            notes=list(dict.fromkeys(notes)),
            error=adviser.failure,
        )

    def _apply(self, name: str, suggestions: Sequence[Suggestion], notes: list[str]) -> tuple[list[Suggestion], Saved]:
        def plan(change: Change) -> list[Suggestion]:
            applied = []
            for each in suggestions:
                try:
                    with change.all_or_nothing():
                        each.edit(change)
                    applied.append(each)
                except (Refused, BadNote, UsageError) as error:
                    if not each.facts:  # It is the whole of its step.
                        raise
                    notes.append(str(error))
            changes = sum(bool(each.summary) for each in applied)
            facts = dict.fromkeys(fact for each in applied for fact in each.facts)
            change.describe(name, f"Maintenance: {name}, {count(changes, 'change')}", *facts)
            return applied

        nothing = Saved([], dry_run=self.dry_run, diff="" if self.dry_run else None)
        return self.access.change(plan, self.dry_run, catch_up_first=False) if suggestions else ([], nothing)

    def _propose(self, name: str, suggestions: Sequence[Suggestion]) -> list[Proposal]:
        """They replace the step's earlier ones, which keep their dates."""
        root = self.access.library.root
        shelf, made = Shelf(root), {}
        earlier = {each.proposal.id: each for each in shelf.load() if each.proposal.step == name}
        for each in suggestions:
            change, id = Change(root), each.markers[0].rpartition("/")[2]
            try:
                each.edit(change)
                leaks.vet(change, allow=False)
            except (Refused, BadNote, UsageError):
                continue
            created = earlier[id].proposal.created if id in earlier else inputs.now().isoformat()
            paths = [edit.path for edit in change.edits if edit.path.lower().endswith(".md")]
            proposal = Proposal(id, name, each.summary, each.confidence, created, list(each.evidence), paths)
            made[id] = Pending(
                proposal, list(each.facts), each.markers, change.touched, [*each.unless], [*each.sources]
            )
        if not self.dry_run:
            files = Change(root)
            # `distill` will not come across its earlier ones again.
            is_kept = {id for id, each in earlier.items() if name == "distill" and not each.outdated_path(files)}
            shelf.drop(each for id, each in earlier.items() if id not in made and id not in is_kept)
            for pending in (each for id, each in made.items() if each != earlier.get(id)):
                shelf.save(pending)
        return [each.proposal for each in made.values()]
