"""Lets another device's changes into a file that is held back here, and so cannot be committed and merged."""

from collections.abc import Sequence
from pathlib import Path

from vault_indexer.errors import Refused
from vault_indexer.history.git import Repository, literal
from vault_indexer.notes.safe_write import write_file


def make_way(repository: Repository, paths: Sequence[str], ours: str, merged: str) -> None:
    """Merges each file on disk, and stages the incoming version, so that git moves on without touching the file."""
    if not paths:
        return
    from vault_indexer.sync.merge import is_mergeable, merge_file

    notes = list(filter(is_mergeable, paths))
    before, incoming = repository.files_at(ours, notes), repository.files_at(merged, notes)
    for path in paths:
        file, data = Path(repository.root, path), None
        if path in incoming:
            data = merge_file(path, before.get(path, b""), file.read_bytes(), incoming[path])
        if data is None:
            raise Refused(
                f"nothing was pulled: {path} is held back here, and was replaced or removed elsewhere; see to it"
            )
        write_file(file, data)
        repository.run("reset", "--quiet", merged, "--", literal(path))
