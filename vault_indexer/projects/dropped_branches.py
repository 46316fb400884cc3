"""The branches that were deleted although git can find none of their work on any other branch."""

import re
import time
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from vault_indexer.errors import GitError
from vault_indexer.projects.drift import DroppedBranch
from vault_indexer.projects.gone_files import Ask

_MOST_MOVES, _MOST_COMMITS, _MOST_DROPPED = 2000, 1000, 100
# A dropped branch is checked again for this long, since a merge on the server arrives with a later fetch. After two
# weeks, git may have pruned the branch's commits.
_OPEN_SECONDS = 14 * 86_400
_LEFT = re.compile(r"\w+ .*@\{(\d+)\} checkout: moving from (?![0-9a-f]{40})(\S+) to ")
_SURVIVORS = ("--branches", "--remotes", "HEAD")


class Branches(NamedTuple):
    """`tips` has the last known commit of each branch that still exists, or whose deletion is yet to be looked into."""

    tips: dict[str, str]
    dropped: dict[str, DroppedBranch]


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
