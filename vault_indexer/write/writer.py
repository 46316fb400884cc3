"""The one write path: lock, plan, check, commit hand edits, journal, write, commit."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from vault_indexer import places
from vault_indexer.errors import Busy, Conflict, GitError, Refused, StoreUnavailable, VaultError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.history.ignoring import add_rules
from vault_indexer.history.objects import files_at
from vault_indexer.system import working_copy
from vault_indexer.system.locks import LOCK_WAIT_SECONDS, file_lock
from vault_indexer.write import leaks
from vault_indexer.write.change import Change, FileEdit, Saved
from vault_indexer.write.files import inside, is_on_device, read_or_none
from vault_indexer.write.journal import Journal, JournalRecord

_READER_WAIT_SECONDS = 2
_ATTEMPTS = 3

T = TypeVar("T")


class Writer:
    """Applies a Change under the vault's lock, and commits it. `by` names the front end or agent in each commit."""

    def __init__(self, root: str, by: str, wait: float = LOCK_WAIT_SECONDS) -> None:
        self.root, self.by, self._wait = root, by, wait

    @property
    def _journal(self) -> Journal:
        """The journal is looked up for each use, since `init` and `clone` make the Writer before the vault's folder."""
        return Journal(self.root)

    @contextmanager
    def locked(self, wait: float | None = None) -> Iterator[None]:
        """Holds the vault's lock, with any interrupted change settled."""
        file = Path(places.make_private(working_copy.state_folder(self.root)), "vault.lock")
        with file_lock(file, self._wait if wait is None else wait):
            if record := self._journal.recover():
                self._commit(Repository(self.root), record)
            yield

    def settle(self) -> None:
        """Settles an interrupted change before a read. The read goes on if a writer is at work or that fails."""
        is_midway = os.path.exists(os.path.join(working_copy.journal_folder(self.root), "applying"))
        with suppress(Busy, OSError, StoreUnavailable), self.locked(_READER_WAIT_SECONDS if is_midway else 0):
            pass

    def apply(
        self,
        plan: Callable[[Change], T],
        dry_run: bool = False,
        allow_secret: bool = False,
        first: Callable[[Change], None] | None = None,
    ) -> tuple[T, Saved]:
        """`plan` fills in the change, and is run again if an editor saves one of the files at the same moment.

        `first` plans another change, which is saved beforehand under the same lock, and whose failure stops nothing.
        """
        with self.locked():
            if first:
                with suppress(VaultError, OSError):
                    self._attempt(first, dry_run, allow_secret=False)
                # If the first change was interrupted, its record must not be written over.
                if record := self._journal.recover():
                    self._commit(Repository(self.root), record)
            for _ in range(_ATTEMPTS - 1):
                with suppress(Conflict):
                    return self._attempt(plan, dry_run, allow_secret)
            return self._attempt(plan, dry_run, allow_secret)

    def _attempt(self, plan: Callable[[Change], T], dry_run: bool, allow_secret: bool) -> tuple[T, Saved]:
        change = Change(self.root)
        outcome = plan(change)
        if not change.restores:
            leaks.vet(change, allow_secret)
        if change.previewed is not None and change.previewed != change.diff():
            raise Conflict(f"this would now be '{change.subject}', and not the change that was shown; look at it again")
        return outcome, self._save(change, dry_run)

    def _save(self, change: Change, dry_run: bool) -> Saved:
        edits = change.edits
        paths = [edit.path for edit in edits]
        if dry_run or not (edits or change.records or change.undoes):
            return Saved(paths, dry_run=dry_run, diff=change.diff() if dry_run else None)
        repository = Repository(self.root)
        if repository.is_rebasing():
            raise Refused(
                "nothing was saved: a git rebase is under way, and its abort would erase this; finish it first"
            )
        in_vault = [edit for edit in edits if not is_on_device(edit.path)]
        uncommitted, unseen = self._commit_hand_edits(repository, in_vault, change.forgets)
        typed = [path for path, is_all in unseen.items() if is_all]
        if uncommitted and change.needs_history:
            raise Refused(f"nothing was changed, because your edits could not be committed first: {uncommitted}")
        uncommitted = uncommitted or leaks.first_leak(repository, ((e.path, e.after) for e in in_vault))
        message = log.message(change.subject, change.action, self.by, change.facts, scope=change.scope)
        appends = [e.path for e in edits if e.path in change.appends and (e.after or b"").startswith(e.before or b"")]
        record = JournalRecord(message, edits, uncommitted, change.undoes, change.is_final, change.is_undoable, appends)
        record = record._replace(unseen=[*unseen, *change.unseen], records=change.records)
        try:
            if change.ignore_rules:
                add_rules(repository, change.ignore_rules)
            self._journal.write(record, change.progress)
        except OSError as error:
            raise VaultError(
                f"nothing was saved: {error}; free some space or check permissions, and try again"
            ) from error
        change.progress("Committing", 0, 0)
        if typed and not uncommitted:
            with suppress(GitError, OSError):
                repository.commit(typed, log.by_hand(len(typed)))
        return Saved(paths, *self._commit(repository, record))

    def _commit_hand_edits(
        self, repository: Repository, edits: Sequence[FileEdit], forgets: bool
    ) -> tuple[str | None, dict[str, bool]]:
        """Commits the user's own edits to these files, ahead of the change.

        Returns why no commit can be made, or None, and the `_unseen_losses` of a change that `forgets`. Those files are
        not committed now, since that would put the forgotten lines into history.
        """
        try:
            repository.check_ready()
            existing = [edit.path for edit in edits if edit.before is not None]
            dirty = repository.uncommitted(existing) if existing else []
            unseen = _unseen_losses(repository, [e for e in edits if e.path in dirty]) if forgets and dirty else {}
            clean = [p for p in dirty if p not in unseen and not self._leak_on_disk(repository, [p])]
            if clean:
                repository.commit(clean, log.by_hand(len(clean)))
        except (GitError, OSError) as error:
            return str(error), {}
        return None, unseen

    def _commit(self, repository: Repository, record: JournalRecord) -> tuple[str | None, str | None]:
        """The commit, or why there is none. The files are saved by now, so nothing here may fail the command."""
        commit, uncommitted = None, record.uncommitted
        try:
            if not uncommitted:
                commit, uncommitted = self._commit_files(repository, record)
        except (GitError, OSError) as error:
            uncommitted = str(error)
        with suppress(OSError):
            self._journal.close(record._replace(uncommitted=uncommitted), commit)
        return commit, uncommitted

    def _commit_files(self, repository: Repository, record: JournalRecord) -> tuple[str | None, str | None]:
        repository.check_ready()
        paths = [edit.path for edit in record.edits if not is_on_device(edit.path)]
        ignored = repository.ignored(paths)
        paths = [path for path in paths if path not in ignored and not (record.undoes and path in record.unseen)]
        # The files are read again, because someone may have typed into them since a crash.
        if leak := self._leak_on_disk(repository, paths):
            return None, leak
        commit = repository.commit(paths, record.message) if paths else None
        return commit, f"git is told to ignore {min(ignored)}" if ignored else None

    def _leak_on_disk(self, repository: Repository, paths: Sequence[str]) -> str | None:
        return leaks.first_leak(repository, ((path, read_or_none(inside(self.root, path))) for path in paths))


def _unseen_losses(repository: Repository, edits: Sequence[FileEdit]) -> dict[str, bool]:
    """The files that lose lines which were never committed, and for each whether it loses only such lines."""

    def lines(data: bytes | None) -> set[bytes]:
        return {line.strip() for line in (data or b"").splitlines()} - {b""}

    committed = files_at(repository, repository.head(), [edit.path for edit in edits])
    losses = {path: (lines(before) - lines(after), lines(committed.get(path))) for path, before, after in edits}
    return {path: lost.isdisjoint(seen) for path, (lost, seen) in losses.items() if not lost <= seen}
