"""The one write path: lock, plan, check, commit hand edits, journal, write, commit."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from vault_indexer import places
from vault_indexer.errors import Busy, Conflict, GitError, NotFound, Refused, VaultError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.locks import LOCK_WAIT_SECONDS, file_lock
from vault_indexer.memory import leaks
from vault_indexer.memory.change import Change, FileEdit, Saved, inside, read_or_none
from vault_indexer.memory.journal import Journal, Record

_READER_WAIT_SECONDS = 2
_ATTEMPTS = 3

T = TypeVar("T")


class Writer:
    """`by` names the front end or agent in each commit."""

    def __init__(self, root: str, by: str, wait: float = LOCK_WAIT_SECONDS) -> None:
        self.root, self.by, self._wait = root, by, wait
        self._journal = Journal(root)

    @contextmanager
    def locked(self, wait: float | None = None) -> Iterator[None]:
        """Holds the vault's lock, with any interrupted change settled."""
        file = Path(places.make_private(places.state_folder(self.root)), "vault.lock")
        with file_lock(file, self._wait if wait is None else wait):
            if record := self._journal.recover():
                self._commit(Repository(self.root), record)
            yield

    def settle(self) -> None:
        """For readers, who go on without it if the journal is a live writer's or cannot be written."""
        is_midway = os.path.exists(os.path.join(places.journal_folder(self.root), "applying"))
        with suppress(Busy, OSError), self.locked(_READER_WAIT_SECONDS * is_midway):
            pass

    def apply(self, plan: Callable[[Change], T], dry_run: bool = False, allow_secret: bool = False) -> tuple[T, Saved]:
        """`plan` fills in the change, and is run again if an editor saves one of its files at the same moment."""
        with self.locked():
            for _ in range(_ATTEMPTS - 1):
                with suppress(Conflict):
                    return self._attempt(plan, dry_run, allow_secret)
            return self._attempt(plan, dry_run, allow_secret)

    def undo(self, dry_run: bool = False, diff: str | None = None) -> tuple[str, Saved]:
        """Takes back this device's last change that still stands, and gives its subject."""
        with self.locked():
            if not (last := self._journal.last_done()):
                raise NotFound("there is no change of this device's to undo; see `vault history` and `git revert`")
            name, record = last
            subject = record.message.partition("\n")[0]
            change = Change(self.root, "undo", f"Undo: {subject}", log.facts_in(record.message), restores=True)
            for edit in record.edits:
                if change.read(edit.path) not in (edit.after, edit.before):
                    raise Refused(
                        f"{edit.path} was edited after '{subject}', and undo would lose that; edit it by hand"
                    )
                change.write(edit.path, edit.before)
            if diff is not None and diff != change.diff():
                raise Conflict(f"the last change is now '{subject}', not the one shown; look at it again")
            return subject, self._save(change, dry_run, undoes=name)

    def _attempt(self, plan: Callable[[Change], T], dry_run: bool, allow_secret: bool) -> tuple[T, Saved]:
        change = Change(self.root)
        outcome = plan(change)
        if not change.restores:
            leaks.vet(change, allow_secret)
        return outcome, self._save(change, dry_run)

    def _save(self, change: Change, dry_run: bool, undoes: str | None = None) -> Saved:
        edits = change.edits
        paths = [edit.path for edit in edits]
        if dry_run or not (edits or undoes):
            return Saved(paths, dry_run=dry_run, diff=change.diff() if dry_run else None)
        repository = Repository(self.root)
        uncommitted = self._commit_hand_edits(repository, edits)
        if uncommitted and change.needs_history:
            raise Refused(f"nothing was changed, because your edits could not be committed first: {uncommitted}")
        uncommitted = uncommitted or leaks.first_leak((e.path, e.after) for e in edits)
        message = log.message(change.subject, change.action, self.by, change.facts, scope=change.scope)
        record = Record(message, edits, uncommitted, undoes, change.is_final)
        try:
            self._journal.write(record, change.progress)
        except OSError as error:
            raise VaultError(
                f"nothing was saved: {error}; free some space or check permissions, and try again"
            ) from error
        change.progress("Committing", 0, 0)
        return Saved(paths, *self._commit(repository, record))

    def _commit_hand_edits(self, repository: Repository, edits: Sequence[FileEdit]) -> str | None:
        """Says why the change cannot be committed, if it cannot."""
        try:
            repository.check_ready()
            existing = [edit.path for edit in edits if edit.before is not None]
            dirty = repository.uncommitted(existing) if existing else []
            clean = [path for path in dirty if not leaks.secrets_in(read_or_none(inside(self.root, path)))]
            if clean:
                repository.commit(clean, log.by_hand(len(clean)))
        except (GitError, OSError) as error:
            return str(error)
        return None

    def _commit(self, repository: Repository, record: Record) -> tuple[str | None, str | None]:
        """The commit, or why there is none. The files are saved by now, so nothing here may fail the command."""
        commit, uncommitted = None, record.uncommitted
        try:
            if not uncommitted:
                commit, uncommitted = self._commit_files(repository, record)
        except (GitError, OSError) as error:
            uncommitted = str(error)
        with suppress(OSError):
            self._journal.close(record)
        return commit, uncommitted

    def _commit_files(self, repository: Repository, record: Record) -> tuple[str | None, str | None]:
        repository.check_ready()
        ignored = repository.ignored(edit.path for edit in record.edits)
        paths = [edit.path for edit in record.edits if edit.path not in ignored]
        # Read again: after a crash, someone may have typed into them since.
        if leak := leaks.first_leak((path, read_or_none(inside(self.root, path))) for path in paths):
            return None, leak
        commit = repository.commit(paths, record.message) if paths else None
        return commit, f"git is told to ignore {min(ignored)}" if ignored else None
