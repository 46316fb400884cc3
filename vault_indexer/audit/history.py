"""`vault.history`: what happened, who did it, and taking it back."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from vault_indexer.audit import checkpoints
from vault_indexer.audit.checkpoints import Checkpointed
from vault_indexer.audit.commits import audit_log, standing_entries
from vault_indexer.audit.provenance import Provenance, Succession, succession, trace
from vault_indexer.audit.timeline import KINDS, Position, Timeline, timeline
from vault_indexer.edits.notebook import Referenced
from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.history.log import Commit, renamed_to
from vault_indexer.view.days import Dated, newest_first
from vault_indexer.view.filter import Day, Names, as_names, days_of
from vault_indexer.write.access import Access
from vault_indexer.write.undo import Recent, Undone, recent_changes, undo


class History:
    def __init__(self, access: Access) -> None:
        self._access = access

    def list(
        self,
        target: str | None = None,
        *,
        since: Day = None,
        until: Day = None,
        author: str | None = None,
        limit: int = 20,
    ) -> builtins.list[Commit]:
        """Commits, newest first. `author` is part of a git name or address, or who acted: cli, hand, agent:NAME."""
        return audit_log(self._access, target, since, until, author, limit)

    def timeline(self, day: Day = None, skip: int = 0, kinds: Names = None) -> Timeline:
        """A page of conversations, facts, logs and changes, from the end of `day` back. Each names the next page."""
        start = Position(days_of(day or date.today(), date.today()).last, skip)
        return timeline(self._access.as_owner(), start, as_names(kinds) or KINDS)

    def days(self, since: date, until: date, most: int = -1) -> builtins.list[Dated]:
        """The conversations, facts and logs of these days, without their words."""
        return newest_first(self._access.as_owner().open_view(), KINDS, since, until, most)

    def provenance(self, target: str) -> Provenance:
        """Who wrote a fact, a note or `PATH:FIRST-LAST`, and from what."""
        return trace(self._access, target)

    def successions(self, places: Sequence[tuple[str, int]]) -> builtins.list[Succession]:
        """What superseded, or was superseded by, the entry at each path and line. Git is not asked."""
        view = self._access.open_view()
        return view.at_once(lambda: [succession(view, path, line) for path, line in places])

    def standing_entries(self, commits: Sequence[Commit]) -> dict[str, Referenced]:
        """For each commit, the first entry that it wrote and that still stands. Forgotten text is never given."""
        return standing_entries(self._access.as_owner(), commits)

    def renamed_to(self, path: str) -> str | None:
        """Where a note that was at `path` is now, if recent commits have moved it."""
        with suppress(GitError):
            return renamed_to(Repository(self._access.as_owner().library.root), path)
        return None

    def undo(self, change: str | None = None, *, dry_run: bool = False, diff: str | None = None) -> Undone:
        """Takes back one of the `recent` changes, by default the last, as a new commit.

        Given the `diff` of a dry run, it makes exactly that change or none.
        """
        return undo(self._access.as_owner(), change, dry_run, diff)

    def recent(self) -> builtins.list[Recent]:
        """This device's changes that `undo` can take back, the newest first."""
        return recent_changes(self._access.as_owner().library.root)

    def checkpoint(self, name: str, *, dry_run: bool = False) -> Checkpointed:
        """Commits every hand edit in the vault under a name."""
        return checkpoints.save_checkpoint(self._access.as_owner(), name, dry_run)

    def checkpoints(self) -> builtins.list[Commit]:
        return checkpoints.list_checkpoints(self._access.as_owner())

    def restore(self, name: str, *, dry_run: bool = False) -> Checkpointed:
        """Puts the notes back as they were at the latest checkpoint of that name, as a new commit."""
        return checkpoints.restore_checkpoint(self._access.as_owner(), name, dry_run)
