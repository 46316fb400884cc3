"""Adds each verdict of one batch to a change, as an edit or as a proposal."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from vault_indexer.errors import Refused
from vault_indexer.notes import declined
from vault_indexer.system.store import Stored
from vault_indexer.upkeep.checks import check
from vault_indexer.upkeep.planning import Planner
from vault_indexer.upkeep.proposal_store import PROPOSALS, Pending, Proposal, ProposalStore
from vault_indexer.upkeep.suggestion import REFUSALS, SURE, Suggestion, brief
from vault_indexer.upkeep.verdicts import Named, Verdict
from vault_indexer.view.entries import Quote
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change


class Weighing:
    def __init__(self, access: Access, step: str, change: Change) -> None:
        self._step, self._change, self._named = step, change, Named(change.view)
        self._planner, self._turned_down = Planner(access, self._named), declined.markers_in(change.root)
        waiting = (each for each in ProposalStore(change.root).load() if each.scope == access.audience.home)
        self._waiting = {
            each.proposal.id: each.verdict
            for each in waiting
            if each.verdict and self._turned_down.isdisjoint(each.markers)
        }
        self._relied_on: set[Quote] = set()
        self._replaced: set[Quote] = set()
        self.applied: list[Suggestion] = []
        self.proposed: list[Proposal] = []
        self.endings: list[Verdict] = []

    def weigh(self, verdict: Verdict) -> bool:
        """Applies or proposes a verdict. Returns False if the vault says so already. Raises VaultError."""
        if verdict.kind == "nothing":
            self._withdraw(lambda lines: not lines.isdisjoint(verdict.replaces))
            return True
        given, verdict = verdict, self._with_earlier_lines(verdict)
        check(self._named, verdict)
        if not (suggestion := self._planner.suggestion(verdict)):
            return False
        if not self._turned_down.isdisjoint([*suggestion.markers, *suggestion.unless]):
            raise Refused("the user has turned that down, or has had it forgotten; leave it out")
        sources, replaced = self._named.lines_of(verdict) if verdict.kind != "move" else ([], [])
        for line in (*self._replaced.intersection(sources), *self._relied_on.intersection(replaced)):
            raise Refused(
                f"with an earlier verdict of this call, “{brief(line.text, 60)}” would be both a source and replaced; "
                "have the new text say what still holds of it"
            )
        if suggestion.confidence >= SURE:
            with self._change.all_or_nothing():
                suggestion.edit(self._change)
            self.applied.append(suggestion)
        else:
            self._propose(verdict, suggestion)
            self.endings += [given] if verdict.replaces and verdict.text else []
        self._relied_on.update(sources)
        self._replaced.update(replaced)
        return True

    def _with_earlier_lines(self, verdict: Verdict) -> Verdict:
        """The verdict joined with a waiting verdict of the same text, so that one sentence is always one proposal."""
        for same in (each for each in self._waiting.values() if each.text == verdict.text):
            if verdict.text and verdict.replaces and same.replaces:
                sources, replaces = (
                    list(dict.fromkeys([*earlier, *later]))
                    for earlier, later in ((same.sources, verdict.sources), (same.replaces, verdict.replaces))
                )
                with suppress(*REFUSALS):
                    check(self._named, both := replace(verdict, sources=sources, replaces=replaces))
                    return both
        return verdict

    def _propose(self, verdict: Verdict, suggestion: Suggestion) -> None:
        pending = Pending.of(suggestion, self._step, self._change.view, verdict)
        self._withdraw(lambda lines: lines <= set(verdict.replaces))
        self._change.set_record(PROPOSALS, pending.proposal.id, Stored(pending.dump(), time.time()))
        self._waiting[pending.proposal.id] = verdict
        self.proposed.append(pending.proposal)

    def _withdraw(self, is_overtaken: Callable[[set[str]], bool]) -> None:
        """Takes back each waiting verdict for whose replaced lines `is_overtaken` is true."""
        for id in [id for id, each in self._waiting.items() if each.replaces and is_overtaken(set(each.replaces))]:
            self._change.set_record(PROPOSALS, id, None)
            self.proposed = [each for each in self.proposed if each.id != id]
            del self._waiting[id]
