"""Runs a step. What is certain is one Change, what is not becomes proposals, and then any judge has its turn."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial

from vault_indexer import faults
from vault_indexer.errors import ModelUnavailable, VaultError
from vault_indexer.notes.text import count
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.upkeep import taken_back
from vault_indexer.upkeep.proposal_store import Pending, Proposal, ProposalStore
from vault_indexer.upkeep.state import UpkeepState
from vault_indexer.upkeep.steps import found_by
from vault_indexer.upkeep.suggestion import REFUSALS, SURE, StepContext, Suggestion, grouped
from vault_indexer.upkeep.unattended import NO_JUDGE, has_a_judge, judge_unattended
from vault_indexer.view.view import View
from vault_indexer.write import inputs
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved

_MOST_PROPOSALS = 10


@dataclass(frozen=True, kw_only=True)
class StepReport(Saved):
    """What one step applied and proposed.

    `waiting` counts the proposals that found no room. With an `error`, part of the work may still be done.
    """

    name: str
    applied: list[str] = field(default_factory=list)
    proposed: list[Proposal] = field(default_factory=list)
    waiting: int = 0
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0


@dataclass
class Run:
    """Runs steps. In a run that `is_whole`, an edit that the user once took back is only proposed."""

    access: Access
    today: date
    dry_run: bool
    is_whole: bool
    since: date | None = None

    def __post_init__(self) -> None:
        self._look_again()

    def step(self, name: str, reads: Sequence[str]) -> StepReport:
        """Runs one step, and then has any judge review what it `reads`: the logs, the conversations or the facts."""
        started, at = time.monotonic(), inputs.now().isoformat()
        try:
            faults.reach(f"step:{name}")
            report = self._with_judge(self._step(name), reads) if reads else self._step(name)
        except Exception as error:  # Even a fault of our own in one step must not cost the others their night.
            cause = str(error) if isinstance(error, VaultError | OSError) else repr(error)
            report = StepReport([], dry_run=self.dry_run, name=name, error=mask_secrets(cause))
            self._look_again()
        if not self.dry_run:
            UpkeepState(self.access.library.root).record(name, at, report.error)
        return replace(report, seconds=round(time.monotonic() - started, 3))

    def _step(self, name: str) -> StepReport:
        """The step looks without a lock, and looks again under the lock if it has found something to change."""
        notes: list[str] = []
        found = self._found(name, notes)
        applied, saved = list[Suggestion](), Saved([], dry_run=self.dry_run, diff="" if self.dry_run else None)
        if any(each.confidence >= SURE for each in found):
            applied, saved = self.access.change(partial(self._apply, name, notes), self.dry_run)
        if saved.changed and not self.dry_run:
            taken_back.remember_applied(self.access.library.root, applied)
            self._look_again()
            found = self._found(name, []) if any(each.confidence < SURE for each in found) else []
        unsure = sorted(grouped([each for each in found if each.confidence < SURE]), key=lambda each: -each.confidence)
        return StepReport(
            **vars(saved),
            name=name,
            applied=[each.summary for each in applied if each.summary and saved.changed],
            proposed=self._propose(name, unsure[:_MOST_PROPOSALS], self._context.view),
            waiting=len(unsure[_MOST_PROPOSALS:]),
            notes=list(dict.fromkeys(notes)),
        )

    def _look_again(self) -> None:
        self._context = StepContext(self.access, self.access.open_view(self.today), self.since)

    def _found(self, name: str, notes: list[str]) -> list[Suggestion]:
        self._context.notes = notes
        found = found_by(name, self._context)
        return taken_back.with_doubts(self.access.library.root, name, found) if self.is_whole else found

    def _apply(self, name: str, notes: list[str], change: Change) -> list[Suggestion]:
        self._look_again()
        applied = []
        for each in (each for each in self._found(name, notes) if each.confidence >= SURE):
            try:
                with change.all_or_nothing():
                    each.edit(change)
                applied.append(each)
            except REFUSALS as error:
                if not each.facts:  # A suggestion that names no facts is the whole of its step, so the step fails.
                    raise
                notes.append(str(error))
        taken_back.clear_markers(change, name)
        changes = sum(bool(each.summary) for each in applied)
        facts = dict.fromkeys(fact for each in applied for fact in each.facts)
        change.describe(name, f"Maintenance: {name}, {count(changes, 'change')}", *facts)
        return applied

    def _propose(self, name: str, suggestions: Sequence[Suggestion], view: View) -> list[Proposal]:
        """Stores a step's proposals in place of its earlier proposals. A proposal that is made again keeps its date."""
        store, made = ProposalStore(self.access.library.root), {}
        earlier = {each.proposal.id: each for each in store.load() if each.proposal.step == name and not each.verdict}
        for suggestion in suggestions:
            with suppress(*REFUSALS):
                new = Pending.of(suggestion, name, view)
                created = earlier.get(new.proposal.id, new).proposal.created
                made[new.proposal.id] = replace(new, proposal=replace(new.proposal, created=created))
        if not self.dry_run:
            store.drop(each for id, each in earlier.items() if id not in made)
            store.save(*(each for id, each in made.items() if each != earlier.get(id)))
        return [each.proposal for each in made.values()]

    def _with_judge(self, report: StepReport, reads: Sequence[str]) -> StepReport:
        """Adds the judge's work to a report. Each batch is its own commit, and the report's `commit` is the last."""
        if not has_a_judge(self.access.library.settings.chat):
            return replace(report, notes=[*report.notes, NO_JUDGE])
        try:
            for each in judge_unattended(self.access, report.name, reads, self.since, self.dry_run, report.notes):
                self._look_again()
                report = replace(
                    report,
                    changed=list(dict.fromkeys(report.changed + each.changed)),
                    commit=each.commit or report.commit,
                    uncommitted=each.uncommitted or report.uncommitted,
                    diff=f"{report.diff or ''}{each.diff or ''}" if self.dry_run else None,
                    applied=report.applied + each.applied,
                    proposed=report.proposed + each.proposed,
                )
        except ModelUnavailable as error:
            return replace(report, error=mask_secrets(str(error)))
        return report
