"""Asks a project's checkout which files and branches are gone, and keeps the answer in the device store.

A file is *gone* if the checkout's history has deleted or renamed it. A branch is *dropped* if it was deleted although
git can find none of its work on any other branch.
"""

import os
import posixpath
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer.errors import GitError
from vault_indexer.notes.projects import Project
from vault_indexer.notes.text import digest
from vault_indexer.projects.checkouts import Checkout
from vault_indexer.projects.drift import BRANCHES, FILES, WRITTEN_ON, DroppedBranch, GoneFile, key_for
from vault_indexer.projects.locating import Locator
from vault_indexer.system.store import DeviceStore

_HURRIED_SECONDS, _THOROUGH_SECONDS = 0.6, 60
_MOST_MEMORIES = 20_000

# A function that runs git in the checkout, and raises GitError.
Ask = Callable[..., str]
_MOST_COMMITS, _MOST_FILES = 1000, 1000
_MOST_MOVES, _MOST_DROPPED = 2000, 100
# A dropped branch is checked again for this long, since a merge on the server arrives with a later fetch. After two
# weeks, git may have pruned the branch's commits.
_OPEN_SECONDS = 14 * 86_400
_LEFT = re.compile(r"\w+ .*@\{(\d+)\} checkout: moving from (?![0-9a-f]{40})(\S+) to ")
_SURVIVORS = ("--branches", "--remotes", "HEAD")


class Branches(NamedTuple):
    """`tips` has the last known commit of each branch that still exists, or whose deletion is yet to be looked into."""

    tips: dict[str, str]
    dropped: dict[str, DroppedBranch]


def survey(root: str, project: Project | None, checkout: Checkout | None, *, is_thorough: bool = False) -> None:
    """Surveys one checkout. Unless it `is_thorough`, it reads only new commits, and quickly enough for a hook."""
    if not (project and checkout):
        return
    store, seconds = DeviceStore(root, hurried=True), _THOROUGH_SECONDS if is_thorough else _HURRIED_SECONDS
    key, refs = key_for(project.key, checkout), ""
    before = store.get(FILES, key) or {}
    with suppress(GitError):
        refs = _within(checkout, seconds)("show-ref", "--head")
    stamp = digest(refs.encode())
    if not refs or (stamp == before.get("stamp") and not is_thorough):
        return
    tips = {name: commit for commit, _, name in (line.partition(" ") for line in refs.splitlines())}
    _survey_branches(store, project, checkout, tips, _within(checkout, seconds))
    head, since = tips.get("HEAD", ""), "" if is_thorough else before.get("head", "")
    files = before.get("files", {})
    if head and head != since:
        known = [GoneFile(*each) for same_name in files.values() for each in same_name]
        with suppress(GitError):  # The next survey still starts from this head, and maintenance reads what was missed.
            files = _by_name(gone_files(_within(checkout, seconds), checkout.top, head, since, known))
    store.put(FILES, {key: {"top": str(checkout.top), "stamp": stamp, "head": head, "files": files}})
    _tidy(store)


def survey_all(root: str, locator: Locator) -> None:
    """Surveys every checkout that this device knows, unless memory is off there."""
    surveyed = (key.split(" ", 2)[2] for key in DeviceStore(root, hurried=True).keys(FILES))
    folders = {*surveyed, *(each.path for each in locator.known_folders()), *map(str, locator.choices.names.values)}
    for place in map(locator.place_of, sorted(filter(os.path.isdir, folders))):
        survey(root, place.project, place.checkout, is_thorough=True)


def _survey_branches(store: DeviceStore, project: Project, checkout: Checkout, tips: dict[str, str], ask: Ask) -> None:
    """Updates the record of dropped branches, which all the worktrees of a repository share."""
    key = key_for(project.key, checkout._replace(top=checkout.main_folder, head=checkout.git_folder / "HEAD"))
    value, looked_at = store.stored(BRANCHES, key) or ({"tips": {}, "dropped": {}}, 0)
    with suppress(GitError):
        before = Branches(value["tips"], {name: DroppedBranch(*each) for name, each in value["dropped"].items()})
        store.put(BRANCHES, {key: follow_branches(ask, tips, before, looked_at)._asdict()})


def _within(checkout: Checkout, seconds: float) -> Ask:
    """A function that runs git until these seconds are used up, and then raises GitError."""
    deadline = time.monotonic() + seconds

    def ask(*arguments: str) -> str:
        if (left := deadline - time.monotonic()) <= 0:
            raise GitError(f"git took too long in {checkout.top}")
        return checkout.read(*arguments, seconds=left)

    return ask


def _by_name(files: list[GoneFile]) -> dict[str, Any]:
    by_name = defaultdict(list)
    for file in files:
        by_name[posixpath.basename(file.path)].append(file)
    return by_name


def _tidy(store: DeviceStore) -> None:
    """Removes the records of checkouts that are gone, and the branches of the oldest memories."""
    store.delete(FILES, [key for key in store.keys(FILES) if not os.path.isdir(key.split(" ", 2)[2])])
    store.keep_newest(WRITTEN_ON, _MOST_MEMORIES)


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


def follow_branches(ask: Ask, refs: dict[str, str], before: Branches, looked_at: float) -> Branches:
    """Updates `before`, given the commit of each ref in `refs`. A branch that there is no time for stays as it was."""
    local = {name.removeprefix("refs/heads/"): tip for name, tip in refs.items() if name.startswith("refs/heads/")}
    alive = {*local, *(name.split("/", 3)[-1] for name in refs if name.startswith("refs/remotes/"))}
    tips = before.tips | _left_since(ask, looked_at) | local
    dropped, now = {name: each for name, each in before.dropped.items() if name not in alive}, time.time()
    with suppress(GitError):
        still_open = {name: each for name, each in dropped.items() if now - each.found_at < _OPEN_SECONDS}
        deleted = {name: DroppedBranch(tip, "", now) for name, tip in tips.items() if name not in alive}
        for name, branch in reversed((still_open | deleted).items()):
            since = _unmerged_since(ask, branch.tip)
            tips.pop(name, None)
            dropped.pop(name, None)
            dropped |= {name: branch._replace(since=since)} if since else {}
    return Branches(tips, dict(sorted(dropped.items(), key=lambda each: each[1].found_at)[-_MOST_DROPPED:]))


def _left_since(ask: Ask, moment: float) -> dict[str, str]:
    """The tip of each branch that was left since then, from HEAD's reflog: a branch's own reflog is deleted with it."""
    moves = ask("log", "--walk-reflogs", f"-{_MOST_MOVES}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
    pairs = ((_LEFT.match(move), earlier) for earlier, move in pairwise(reversed(moves.splitlines())))
    return {left[2]: earlier.split()[0] for left, earlier in pairs if left and int(left[1]) >= int(moment)}


def _unmerged_since(ask: Ask, tip: str) -> str:
    """The day on which a branch forked, or an empty string if any file version that it wrote is on a surviving branch.

    File versions are compared because a squash or a rebase makes new commits, but mostly of the same files.
    """
    own = _versions(ask, tip, "--not", *_SURVIVORS)
    if not own or not own.isdisjoint(_versions(ask, *_SURVIVORS, "--not", tip)):
        return ""
    return min(ask("log", "--boundary", "--format=%as", tip, "--not", *_SURVIVORS, "--").split())


def _versions(ask: Ask, *commits: str) -> set[str]:
    """The content's hash and the path of each file that these commits wrote."""
    options = [f"-{_MOST_COMMITS}", "--ignore-missing", "--format=", "--raw", "--no-abbrev", "--no-renames"]
    rows = (line.split(None, 5) for line in ask("log", *options, *commits, "--").split("\n") if line.startswith(":"))
    return {f"{row[3]} {row[5]}" for row in rows}
