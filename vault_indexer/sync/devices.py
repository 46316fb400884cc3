"""`vault.sync`: keeping devices in step."""

import os
from collections.abc import Callable
from contextlib import suppress

from vault_indexer import places
from vault_indexer.conversations.committing import commit_conversations
from vault_indexer.errors import GitError, Refused, VaultError
from vault_indexer.forget.forgotten import Trace
from vault_indexer.history.git import Repository
from vault_indexer.settings import Settings
from vault_indexer.sync import hooks
from vault_indexer.sync.conflicts import Disputed, list_conflicts, resolve_conflict, rivals_in
from vault_indexer.sync.remote import RemoteSetting, checked_url, remote_setting, talk
from vault_indexer.sync.syncing import Sync, Synced
from vault_indexer.write.access import Access
from vault_indexer.write.change import Saved
from vault_indexer.write.migration import has_unrecorded_state
from vault_indexer.write.writer import Writer

_CLONE_SECONDS = 3600


class Devices:
    """The commands for syncing.

    `heed` runs after each sync, and forgets on this device what other devices forgot. It returns what was removed, and
    whether it made a commit.
    """

    def __init__(self, access: Access, heed: Callable[[Access], tuple[list[Trace], bool]]) -> None:
        self._access, self._heed = access.as_owner(), heed
        self._git = Repository(access.library.root)

    def run(self, *, allow_empty: bool = False, dry_run: bool = False) -> Synced:
        """Commits hand edits, fetches, merges and pushes. A failure is in the report's `error`, and loses nothing."""
        report = self._exchange(allow_empty, dry_run)
        if report.pulled and not dry_run:
            with suppress(VaultError):  # The sync is done, even if the index cannot be read.
                report.conflicts += rivals_in(self._access.open_view(), report.pulled)
        return report

    def _exchange(self, allow_empty: bool, dry_run: bool) -> Synced:
        library = self._access.library
        if not dry_run and has_unrecorded_state(library.root):
            self._access.catch_up()
        if not dry_run:
            with suppress(VaultError):  # Conversations that cannot be committed now go with the next sync.
                commit_conversations(self._access)
        sync = Sync(self._access.writer, library.settings, allow_empty, self._access.catch_up_copies)
        report = sync.run(dry_run)
        if dry_run:
            return report
        try:
            report.forgot, has_committed = self._heed(self._access)
        except VaultError as error:
            report.error = "\n".join(filter(None, [report.error, f"what other devices forgot is still here: {error}"]))
            return report
        return sync.run() if has_committed and report.pushed else report

    def remote(self, url: str | None = None) -> RemoteSetting:
        """The vault's remote, which is first set to `url` if that is given."""
        return remote_setting(self._git, url)

    def conflicts(self) -> list[Disputed]:
        return list_conflicts(self._access)

    def resolve(self, conflict: str, keep: str, *, dry_run: bool = False) -> Saved:
        """Settles a dispute. `conflict` is an id, a path or `PATH#ID`; `keep` is first, second or both."""
        return resolve_conflict(self._access, conflict, keep, dry_run)

    def install_hooks(self) -> hooks.Hooks:
        return hooks.install_hooks(self._git)

    def uninstall_hooks(self) -> hooks.Hooks:
        return hooks.uninstall_hooks(self._git)


def empty_folder(folder: str | os.PathLike[str]) -> str:
    root = places.real_path(folder)
    if os.path.exists(root) and (not os.path.isdir(root) or os.listdir(root)):
        raise Refused(f"{folder} is not empty; give a new folder")
    os.makedirs(os.path.dirname(root), exist_ok=True)
    return root


def clone(url: str, folder: str | os.PathLike[str], by: str) -> str:
    root = empty_folder(folder)
    talk(Repository(os.path.dirname(root)), _CLONE_SECONDS, "clone", "--quiet", "--", checked_url(url), root)
    # The remote's default branch may not be the one that was pushed to.
    if not Repository(root).head() and (error := Sync(Writer(root, by), Settings(), False).run().error):
        raise GitError(error)
    return root
