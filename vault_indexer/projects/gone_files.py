"""The files that a checkout's history has deleted or renamed."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from vault_indexer.errors import GitError
from vault_indexer.projects.drift import GoneFile

# A function that runs git in the checkout, and raises GitError.
Ask = Callable[..., str]
_MOST_COMMITS, _MOST_FILES = 1000, 1000


def gone_files(ask: Ask, top: Path, head: str, since: str, known: list[GoneFile]) -> list[GoneFile]:
    """The gone files, the newest first. Commits up to `since` are not read again, since they gave what is `known`."""
    commits = [head, *(["--not", since] if since else [])]
    try:
        events = list(_events(ask, commits, "-M"))
    except GitError:  # A partial clone lacks the contents by which git finds a file that was also edited.
        events = list(_events(ask, commits, "-M100%"))
    living = set(ask("ls-tree", "-r", "-z", "--name-only", "--full-tree", head).split("\0"))
    latest: dict[str, GoneFile] = {}
    for each in sorted([*events, *known], key=lambda each: each.day, reverse=True):
        if each.path not in living:
            latest.setdefault(each.path, each)
    # A file that git was only told to stop tracking is still there.
    gone = [each for each in list(latest.values())[:_MOST_FILES] if not os.path.lexists(top / each.path)]
    names = {each.path.rpartition("/")[2] for each in gone}
    taken = {ending for path in living if path.rpartition("/")[2] in names for ending in _endings(path)}
    return [
        _followed(each, latest, living)._replace(parts=1 + sum(ending in taken for ending in _endings(each.path)))
        for each in gone
    ]


def _events(ask: Ask, commits: list[str], renames: str) -> Iterator[GoneFile]:
    options = [f"-{_MOST_COMMITS}", "--no-merges", "--ignore-missing", "--name-status", "--no-relative", renames]
    words, day = iter(ask("log", "-z", "--format=%cs", *options, *commits, "--").split("\0")), ""
    for word in filter(None, map(str.strip, words)):
        if word[0].isdigit():
            day = word
        elif word[0] == "R":
            yield GoneFile(next(words), day, next(words))
        elif (path := next(words)) and word == "D":
            yield GoneFile(path, day, "")


def _followed(file: GoneFile, latest: dict[str, GoneFile], living: set[str]) -> GoneFile:
    """The file with its last fate, since it may have been renamed again, or deleted under its new name."""
    last, passed = file, {file.path}
    while last.now_at in latest and last.now_at not in passed:
        passed.add(last.now_at)
        last = latest[last.now_at]
    return file._replace(day=last.day, now_at=last.now_at if last.now_at in living else "")


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[number:]) for number in range(len(parts))]
