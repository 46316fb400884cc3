"""`vault.proposals`: changes that wait for review. Proposals stay on this device, but a rejection syncs."""

import builtins
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from vault_indexer.errors import NotFound, Refused, UsageError
from vault_indexer.notes import declined
from vault_indexer.notes.text import count
from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.upkeep.proposal_store import PROPOSALS, Pending, Proposal, ProposalStore, tried
from vault_indexer.upkeep.replanning import Replanner
from vault_indexer.upkeep.suggestion import REFUSALS
from vault_indexer.upkeep.taken_back import clear_markers
from vault_indexer.view.filter import Names, as_names
from vault_indexer.write import inputs
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved


@dataclass(frozen=True, kw_only=True)
class Reviewed(Saved):
    proposals: list[Proposal]


class Proposals:
    """A proposal is named by its id, or a unique prefix of that."""

    def __init__(self, access: Access) -> None:
        self._access, self._root = access, access.library.root
        self._store = ProposalStore(self._root)

    def show(self, id: str) -> Proposal:
        return self._as_it_stands([self._named(id, self._waiting())], diffs=True)[0]

    def approve(self, id: str, *, dry_run: bool = False) -> Reviewed:
        pending = self._named(id, self._waiting())
        proposal = pending.proposal

        def plan(change: Change) -> None:
            if not (suggestion := Replanner(self._access, change.view).suggestion(pending)):
                raise Refused("what it rests on has changed since it was proposed; `vault maintain` drops it")
            suggestion.edit(change)
            clear_markers(change, proposal.step)
            change.set_record(PROPOSALS, proposal.id, None)
            change.describe("approve", f"Approve proposal {proposal.id[:8]}, from {proposal.step}", *suggestion.facts)

        saved = self._access.change(plan, dry_run)[1]
        return Reviewed(**vars(saved), proposals=[proposal])

    def reject(
        self,
        ids: Names = None,
        *,
        step: str | None = None,
        older_than: float | None = None,
        below: float | None = None,
        everything: bool = False,
        dry_run: bool = False,
    ) -> Reviewed:
        """Rejects the proposals in `ids`, or all of `step`, `older_than` so many days, and `below` a confidence."""
        names = as_names(ids)
        if not (names or step or everything) and older_than is None and below is None:
            raise UsageError("say which: give ids, or --step, --older-than, --below or --all")
        if not 0 <= (older_than or 0) <= 36_500 or not 0 <= (below or 0) <= 1:
            raise UsageError("an age is a number of days, and a confidence is from 0 to 1")
        waiting = self._waiting(step)
        before = inputs.now() - timedelta(older_than or 0)
        chosen = [
            each
            for each in ([self._named(name, waiting) for name in names] if names else waiting)
            if (below is None or each.proposal.confidence < below)
            and (older_than is None or datetime.fromisoformat(each.proposal.created) <= before)
        ]

        def plan(change: Change) -> None:
            for marker in (marker for each in chosen for marker in each.markers):
                change.write(marker, b"")
            change.describe("reject", f"Reject {count(len(chosen), 'proposal')}")

        # The rejected proposals stay stored until maintenance runs again, so that `undo` brings them back.
        return Reviewed(**vars(self._access.change(plan, dry_run)[1]), proposals=[each.proposal for each in chosen])

    def count(self) -> int:
        return len(self._waiting())

    def drop_settled(self) -> builtins.list[Proposal]:
        """Drops the stale and the rejected proposals from the store, and returns the stale proposals."""
        waiting = self.list()
        live = {each.id for each in waiting if not each.stale}
        self._store.drop(each for each in self._store.load() if each.proposal.id not in live)
        return [each for each in waiting if each.stale]

    def _waiting(self, step: str | None = None) -> builtins.list[Pending]:
        step, rejected = inputs.choice("step", step, MAINTENANCE_STEPS), declined.markers_in(self._root)
        found = (
            each
            for each in self._store.load()
            if step in (None, each.proposal.step) and rejected.isdisjoint([*each.markers, *each.unless])
        )
        return sorted(found, key=lambda each: (-each.proposal.confidence, each.proposal.step, each.proposal.summary))

    def _named(self, prefix: str, waiting: Sequence[Pending]) -> Pending:
        found = [each for each in waiting if prefix and each.proposal.id.startswith(prefix.lower())]
        if len(found) != 1:
            which = "several proposals" if found else "no proposal that is still waiting"
            raise NotFound(f"{prefix} names {which}; give one id from `vault proposals list`")
        return found[0]

    def _as_it_stands(self, waiting: Sequence[Pending], diffs: bool) -> builtins.list[Proposal]:
        replanner, found = Replanner(self._access, self._access.open_view()), []
        for pending in waiting:
            now = replace(pending.proposal, stale=True, diff="" if diffs else None)
            with suppress(*REFUSALS):
                if suggestion := replanner.suggestion(pending):
                    diff = tried(suggestion, replanner.view).diff() if diffs else None
                    now = replace(now, stale=False, diff=diff, hides=[*suggestion.hides])
            found.append(now)
        return found

    def list(self, step: str | None = None, *, diffs: bool = False) -> builtins.list[Proposal]:
        """The waiting proposals, the surest first."""
        return self._as_it_stands(self._waiting(step), diffs)
