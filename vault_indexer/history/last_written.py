"""When each note was last written, for the notes that name no date themselves."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository

# A commit of more notes adopted, moved or reformatted them, and tells only that they are no newer than it.
_MOST_NOTES = 30
_MOST_COMMITS = 5000


@dataclass
class LastWritten:
    """By path, `days` has the day of the newest commit that tells, and `at_latest` that of any other commit."""

    days: dict[str, date] = field(default_factory=dict)
    at_latest: dict[str, date] = field(default_factory=dict)
    uncommitted: set[str] = field(default_factory=set)

    def changed(self, path: str, saved: date) -> date:
        """`saved` is the file's own day. A clone sets that anew, so git's goes first if the file is as git has it."""
        if path in self.uncommitted:
            return saved
        return self.days.get(path) or min(saved, self.at_latest.get(path, saved))


def last_written(root: str) -> LastWritten:
    """Asks git about all notes at once. A search waits for this, so it does without GitPython."""
    options = ["--format=%x00%x00%as %p", "-z", "--name-only", "--relative", "--no-renames", "--no-show-signature"]
    repository, found = Repository(root), LastWritten()
    with suppress(GitError, ValueError):
        listed = os.fsdecode(repository.run_bytes("log", f"-{_MOST_COMMITS}", *options, "--no-merges"))
        day = parent = ""
        for commit in filter(None, listed.split("\0\0")):
            about, *files = commit.strip("\0").split("\0")
            day, _, parent = about.partition(" ")
            notes = [file.removeprefix("\n") for file in files if file.lower().endswith(".md")]
            days = found.days if parent and len(notes) <= _MOST_NOTES else found.at_latest
            days.update((note, date.fromisoformat(day)) for note in notes if note not in days)
        if parent:  # The history goes back further than was read.
            older = repository.run("ls-tree", "-r", "-z", "--name-only", parent).split("\0")
            found.at_latest = dict.fromkeys(older, date.fromisoformat(day)) | found.at_latest
        status = repository.run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        found.uncommitted = set(repository.on_disk(row[3:] for row in status.split("\0")))
        found.days, found.at_latest = (
            dict(zip(repository.on_disk(each), each.values(), strict=True)) for each in (found.days, found.at_latest)
        )
    return found
