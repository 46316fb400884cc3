"""What the installed hooks do when plain git calls them."""

from pathlib import Path

from vault_indexer.errors import Refused
from vault_indexer.history.git import Repository
from vault_indexer.history.objects import each_blob
from vault_indexer.write.leaks import first_leak


def check_staged(repository: Repository) -> None:
    listed = repository.run("diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d")
    rows = listed.split("\0")
    staged = {
        path: about.split()[3]
        for about, path in zip(rows[::2], rows[1::2], strict=False)
        if about.split()[1] != "160000"
    }
    if leak := first_leak(repository, zip(staged, each_blob(repository, list(staged.values())), strict=True)):
        raise Refused(f"nothing was committed: {leak}")


def merge_for_git(base: Path, ours: Path, theirs: Path) -> bool:
    """Acts as git's merge driver: writes the result to `ours`, and returns whether the files could be merged."""
    from vault_indexer.sync.merge import merge_file

    merged = merge_file("note.md", base.read_bytes(), ours.read_bytes(), theirs.read_bytes())
    if merged is not None:
        ours.write_bytes(merged)
    return merged is not None
