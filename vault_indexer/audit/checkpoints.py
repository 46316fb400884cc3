"""Checkpoints: named commits of the hand edits, and going back to a checkpoint as a new commit."""

import os
from dataclasses import dataclass

from vault_indexer.errors import NotFound, Refused, UsageError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.history.objects import files_at
from vault_indexer.notes import declined
from vault_indexer.secrets.finding import find_secrets
from vault_indexer.system.dataless import is_offloaded
from vault_indexer.write import leaks
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.hand_edits import hand_edits

MAX_NAME_CHARS = 100


@dataclass(frozen=True, kw_only=True)
class Checkpointed(Saved):
    name: str


def save_checkpoint(access: Access, name: str, dry_run: bool) -> Checkpointed:
    name = " ".join(name.split())
    if not name.isprintable() or not 0 < len(name) <= MAX_NAME_CHARS or find_secrets(name):
        raise UsageError(f"a checkpoint's name is 1 to {MAX_NAME_CHARS} plain characters, and no secret")
    writer, repository = access.writer, Repository(access.library.root)
    with writer.locked():
        edits = hand_edits(repository)
        paths, left = edits.paths, edits.complaint
        if dry_run:
            return Checkpointed(
                paths, None, left, dry_run=True, diff="".join(f"would commit {path}\n" for path in paths), name=name
            )
        message = log.message(f"Checkpoint: {name}", "checkpoint", log.BY_HAND, checkpoint=name)
        return Checkpointed(paths, repository.commit(paths, message, allow_empty=True), left, name=name)


def list_checkpoints(access: Access) -> list[log.Commit]:
    return log.read_log(Repository(access.library.root), "--grep=^Vault-Checkpoint: ")


def restore_checkpoint(access: Access, name: str, dry_run: bool) -> Checkpointed:
    """Restores the notes only. Settings and attachments stay as they are now."""
    repository, tree = Repository(access.library.root), access.library.tree

    def plan(change: Change) -> None:
        repository.check_ready()
        if not (found := next((c for c in list_checkpoints(access) if c.checkpoint == " ".join(name.split())), None)):
            raise NotFound(f"there is no checkpoint {name!r}; see `vault checkpoint list`")
        differing = repository.run("diff", "--name-only", "-z", "--no-renames", "--relative", found.commit, "--", ".")
        paths = [
            path
            for path in sorted({*repository.on_disk(differing.split("\0")), *repository.uncommitted()})
            if (tree.admits(path, is_folder=False) or path.startswith(declined.FOLDER + "/"))
            and not os.path.islink(os.path.join(tree.root, path))
            and not is_offloaded(os.path.join(tree.root, path))
        ]
        paths = sorted(set(paths) - repository.ignored(paths))
        # Whatever is replaced must go into history first, and a secret cannot.
        if leak := leaks.first_leak(repository, ((path, change.read(path)) for path in paths)):
            raise Refused(f"nothing was restored: {leak}")
        then = files_at(repository, found.commit, paths)
        for path in paths:
            change.write(path, then.get(path))
        change.describe("restore", f"Restore checkpoint: {found.checkpoint}")
        change.restores = change.needs_history = True

    return Checkpointed(**vars(access.change(plan, dry_run, catch_up_first=False)[1]), name=name)
