"""Lets another device's changes into a file that is held back here, and so cannot be committed and merged."""

from collections.abc import Sequence
from pathlib import Path

from vault_indexer.errors import Conflict, Refused
from vault_indexer.history.git import Repository, literal
from vault_indexer.history.objects import files_at
from vault_indexer.system.safe_write import sync_folder, write_draft


def make_way(repository: Repository, paths: Sequence[str], ours: str, merged: str) -> None:
    """Merges each file on disk, and stages the incoming version, so that git moves on without touching the file."""
    if not paths:
        return
    from vault_indexer.sync.merge import is_mergeable, merge_file

    notes = list(filter(is_mergeable, paths))
    before, incoming = files_at(repository, ours, notes), files_at(repository, merged, notes)
    for path in paths:
        file = Path(repository.root, path)
        typed = file.read_bytes() if path in incoming else b""
        data = merge_file(path, before.get(path, b""), typed, incoming[path]) if path in incoming else None
        if data is None:
            raise Refused(
                f"nothing was pulled: {path} is held back here, and was replaced or removed elsewhere; see to it"
            )
        draft = write_draft(file, data)
        if file.read_bytes() != typed:
            draft.unlink()
            raise Conflict(f"nothing was pulled: {path} was saved just now; sync again")
        draft.replace(file)
        sync_folder(file.parent)
        repository.run("reset", "--quiet", merged, "--", literal(repository.name_in_git(path)))
