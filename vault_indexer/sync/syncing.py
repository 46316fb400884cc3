"""One sync: commit hand edits, fetch, merge, push. The work tree only ever moves forward, to a finished commit."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from vault_indexer import faults, places
from vault_indexer.errors import GitError, Refused, VaultError
from vault_indexer.forget.forgotten import Trace
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.settings import Settings
from vault_indexer.sync.conflicts import Disputed, conflicts_in
from vault_indexer.sync.held_back import make_way
from vault_indexer.sync.outgoing import refuse_what_must_stay
from vault_indexer.sync.remote import Upstream, talk, upstream_of
from vault_indexer.sync.state import record_outcome
from vault_indexer.system import working_copy
from vault_indexer.system.locks import file_lock
from vault_indexer.write.hand_edits import HandEdits, hand_edits
from vault_indexer.write.writer import Writer

_ATTEMPTS = 6
_OVERTAKEN = ("fetch first", "non-fast-forward", "cannot lock ref", "failed to update ref", "incorrect old value")
_ALLOW = "if that is meant, run `vault sync --allow-empty`"


@dataclass
class Synced:
    """The report of a sync, stage by stage. `pushed` means that the remote now has every commit.

    `error` says why the sync stopped, and also names the files that were `held_back`, which stop nothing else. After a
    `dry_run`, the lists say what would be done, and `sent` has the files that would go.
    """

    saved: list[str] = field(default_factory=list)
    committed: str | None = None
    pulled: list[str] = field(default_factory=list)
    pushed: bool = False
    sent_commits: int = 0
    conflicts: list[Disputed] = field(default_factory=list)
    error: str | None = None
    held_back: list[str] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)
    dry_run: bool = False
    # The records of this device that went, because another device forgot their topic.
    forgot: list[Trace] = field(default_factory=list)


class Sync:
    """One run of commit, fetch, merge and push.

    `after_merge` runs before the push and may commit, because one device may have copied a fact into MEMORY.md while
    another changed that fact.
    """

    def __init__(
        self, writer: Writer, settings: Settings, allow_empty: bool, after_merge: Callable[[], None] = lambda: None
    ) -> None:
        self._after_merge = after_merge
        self._writer, self._settings, self._allow_empty = writer, settings, allow_empty
        self._repository = Repository(writer.root)
        self._report, self._edits = Synced(), HandEdits([], {})

    def run(self, dry_run: bool = False) -> Synced:
        root, report = self._writer.root, self._report
        try:
            with file_lock(Path(places.make_private(working_copy.state_folder(root)), "sync.lock"), wait=60):
                self._repository.require_own()
                self._preview() if dry_run else self._run()
        except (VaultError, OSError) as error:
            report.error = str(error)
        report.error = "\n".join(filter(None, [self._edits.complaint, report.error])) or None
        report.held_back, report.dry_run = list(map(mask_secrets, self._edits.held_back)), dry_run
        if not dry_run:
            report.conflicts = conflicts_in(root, report.pulled, self._settings.notes.max_bytes)
            record_outcome(root, report.error, report.pushed)
        return report

    def _preview(self) -> None:
        """Fills in the report of a dry run. It does fetch, which changes no note, no local branch and no remote."""
        report = self._report
        self._edits = hand_edits(self._repository)
        report.saved = self._edits.paths
        upstream, theirs = self._fetch(self._upstream())
        ours = self._repository.head()
        base = self._base_of(ours, theirs)
        report.pulled, report.sent = self._changed(base, theirs), sorted({*self._changed(base, ours), *report.saved})
        report.sent_commits = (self._check_outgoing(upstream, ours, theirs) if ours else 0) + bool(report.saved)

    def _upstream(self) -> Upstream:
        if not (upstream := upstream_of(self._repository)):
            raise GitError("there is no remote; set one with `vault remote URL`")
        return upstream

    def _run(self) -> None:
        with self._writer.locked():
            self._commit_hand_edits()
        upstream = self._upstream()
        for attempt in range(1, _ATTEMPTS + 1):
            upstream, theirs = self._fetch(upstream)
            faults.reach("sync:fetched")
            # The lock is not held while the network is in use, so that no write waits for the network.
            with self._writer.locked():
                head = self._take_in(theirs)
            faults.reach("sync:merged")
            if head != theirs:
                self._after_merge()
                head = self._repository.head()
            try:
                self._push(upstream, head, theirs)
                return
            except GitError as error:
                if attempt == _ATTEMPTS or not any(sign in str(error) for sign in _OVERTAKEN):
                    raise
                time.sleep(random.uniform(0, 0.1 * attempt))

    def _commit_hand_edits(self) -> None:
        self._edits = hand_edits(self._repository)
        if not (paths := self._edits.paths):
            return
        root = Path(self._writer.root)
        if (
            not self._allow_empty
            and (head := self._repository.head())
            and not any((root / path).exists() for path in paths if _is_note(path))
        ):
            notes = self._notes_at(head) if any(map(_is_note, paths)) else set()
            if len(notes) > 1 and notes <= set(paths):
                raise Refused(
                    f"all {len(notes)} notes are gone from this device; `git restore .` brings them back, or {_ALLOW}"
                )
        self._report.committed = self._repository.commit(paths, log.by_hand(len(paths))) or self._report.committed
        self._report.saved = sorted({*self._report.saved, *paths})
        faults.reach("sync:committed")

    def _fetch(self, upstream: Upstream) -> tuple[Upstream, str | None]:
        self._talk("fetch", "--quiet", "--no-tags", "--prune", "--", upstream.remote)
        branches = self._branches(upstream)
        # One device says main and another master, and they mean the same memory.
        if upstream.branch not in branches and len(branches) == 1 and self._is_default(upstream):
            upstream = upstream._replace(branch=next(iter(branches)), is_recorded=False)
        return upstream, branches.get(upstream.branch)

    def _talk(self, *args: str) -> None:
        talk(self._repository, self._settings.sync.timeout_seconds, *args)

    def _is_default(self, upstream: Upstream) -> bool:
        return upstream.branch in ("main", "master", "trunk") or not self._repository.head()

    def _branches(self, upstream: Upstream) -> dict[str, str]:
        prefix = upstream._replace(branch="").tracking
        rows = self._repository.git.for_each_ref(prefix, format="%(refname) %(objectname)").splitlines()
        return {name: commit for name, commit in (row[len(prefix) :].split() for row in rows) if name != "HEAD"}

    def _take_in(self, theirs: str | None, retries: int = 2) -> str | None:
        repository, ours = self._repository, self._repository.head()
        base = self._base_of(ours, theirs)
        self._refuse_emptied(base, ours, theirs)
        if not theirs or base == theirs:
            return ours
        merged = theirs
        if ours and base != ours:
            from vault_indexer.sync.trees import merge_commits

            merged = merge_commits(repository, base or None, ours, theirs, log.message("Sync", "sync", self._writer.by))
        faults.reach("sync:merge-made")
        arriving = self._changed(ours, merged)
        if ours:
            make_way(repository, sorted(self._edits.held_back.keys() & arriving), ours, merged)
        try:
            options = ["--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", "--no-autostash", "--no-stat"]
            repository.run("merge", *options, merged)
        except GitError:
            if not retries or not repository.uncommitted():
                raise
            self._commit_hand_edits()  # Someone saved one of those files a moment ago.
            return self._take_in(theirs, retries - 1)
        self._report.pulled = sorted({*self._report.pulled, *arriving})
        return merged

    def _base_of(self, ours: str | None, theirs: str | None) -> str:
        """The merge base of two commits, or an empty string if they have no commit in common."""
        if not (ours and theirs):
            return ""
        base = self._repository.run_bytes("merge-base", ours, theirs, accept=(0, 1)).decode().strip()
        if not base and self._repository.is_shallow():
            raise Refused(
                "this clone lacks the history that a merge needs; run `git fetch --unshallow`, and sync again"
            )
        return base

    def _changed(self, base: str | None, commit: str | None) -> list[str]:
        git, options = self._repository.git, ["--name-only", "-r", "-z"]
        listed: str = (git.diff_tree(options, base, commit) if base else git.ls_tree(options, commit)) if commit else ""
        return listed.split("\0")[:-1]

    def _check_outgoing(self, upstream: Upstream, head: str, theirs: str | None) -> int:
        """Refuses a push with a secret or an oversized file, and returns the number of commits to send."""
        refuse_what_must_stay(self._repository, head, theirs, upstream.tracking.removeprefix("refs/remotes/"))
        return int(self._repository.git.rev_list("--count", head, ["--not", theirs] if theirs else []))

    def _refuse_emptied(self, base: str, ours: str | None, theirs: str | None) -> None:
        for side, commit in (("the remote", theirs), ("this device", ours)):
            if (
                base
                and commit
                and commit != base
                and not self._allow_empty
                and not self._has_notes(commit)
                and len(self._notes_at(base)) > 1
            ):
                raise Refused(f"{side} suddenly has no notes; `git revert` the commit that removed them, or {_ALLOW}")

    def _has_notes(self, commit: str) -> bool:
        at_top = self._repository.git.ls_tree(commit, z=True, name_only=True).split("\0")
        return any(map(_is_note, at_top)) or bool(self._notes_at(commit))

    def _notes_at(self, commit: str) -> set[str]:
        return set(filter(_is_note, self._changed(None, commit)))

    def _push(self, upstream: Upstream, head: str | None, theirs: str | None) -> None:
        if head and head != theirs:
            count = self._check_outgoing(upstream, head, theirs)
            faults.reach("sync:before-push")
            # The commit is pushed by its id, since a commit made meanwhile has not been checked.
            self._talk(
                "push", "--quiet", "--no-follow-tags", "--", upstream.remote, f"{head}:refs/heads/{upstream.branch}"
            )
            self._report.sent_commits = count
            faults.reach("sync:pushed")
        if head and not upstream.is_recorded:  # Plain git then knows the upstream too.
            self._repository.run_bytes("branch", "--quiet", f"--set-upstream-to={upstream.tracking}", accept=range(256))
        self._report.pushed = True


def _is_note(path: str) -> bool:
    return path.lower().endswith(".md")
