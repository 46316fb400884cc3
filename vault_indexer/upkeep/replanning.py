"""Plans a waiting proposal again, from the notes as they now are."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cache

from vault_indexer.upkeep.planning import Planner
from vault_indexer.upkeep.proposal_store import Pending, wordings_of
from vault_indexer.upkeep.steps import found_by
from vault_indexer.upkeep.suggestion import REFUSALS, StepContext, Suggestion, as_one
from vault_indexer.upkeep.verdicts import Named
from vault_indexer.view.view import View
from vault_indexer.write.access import Access


class Replanner:
    """Plans proposals against one state of the notes. A step runs once, however many of its proposals wait."""

    def __init__(self, access: Access, view: View) -> None:
        self._access, self.view = access, view
        self._planner, self._found = cache(self._planner_for), cache(self._found_by)

    def suggestion(self, pending: Pending) -> Suggestion | None:
        """The proposal's edit as of now, or None if the proposal is stale or would now hide more than it said."""
        if wordings_of(self.view, list(pending.wordings)) != pending.wordings or not (found := self._planned(pending)):
            return None
        # A proposal from an earlier release may not say what it hides.
        return found if set(found.hides) <= set(pending.proposal.hides or found.hides) else None

    def _planned(self, pending: Pending) -> Suggestion | None:
        with suppress(*REFUSALS):
            if pending.verdict:
                return self._planner(pending.scope).suggestion(pending.verdict)
            found, markers = self._found(pending.proposal.step, pending.day), set(pending.markers)
            members = [each for each in found if each.markers[0] in markers]
            # A group's first marker stands for the group itself, and the rest for its members.
            is_whole = markers - {pending.markers[0]} <= {marker for each in members for marker in each.markers}
            return as_one(members) if members and is_whole else None
        return None

    def _planner_for(self, scope: str | None) -> Planner:
        """A planner with the scope of the verdict's judge, whose limits still hold when the owner approves."""
        audience = self._access.audience.narrowed(scope, shared=False)
        return Planner(replace(self._access, audience=audience), Named(self.view.seen_by(audience)))

    def _found_by(self, step: str, day: str) -> list[Suggestion]:
        is_ahead = day > self.view.today.isoformat()
        view = self._access.open_view(date.fromisoformat(day)) if is_ahead else self.view
        return found_by(step, StepContext(self._access, view))
