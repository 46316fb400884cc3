"""What a step did and the user took back is only proposed from then on, on every device."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.history.log import read_log
from vault_indexer.notes import declined
from vault_indexer.upkeep.state import UpkeepState
from vault_indexer.upkeep.suggestion import SURE, Suggestion
from vault_indexer.write.change import Change
from vault_indexer.write.files import Files

_APPLIED, _TAKEN_BACK = "applied", 0.8


def with_doubts(root: str, step: str, suggestions: Sequence[Suggestion]) -> list[Suggestion]:
    """The suggestions, with those that the user took back lowered to proposals.

    `undo` leaves markers. An edit by hand leaves none, but an edit that was applied before and is due again must have
    been taken back.
    """
    sure = [each for each in suggestions if each.paths and each.confidence >= SURE]
    if not sure:
        return list(suggestions)
    markers, applied = declined.markers_in(root), UpkeepState(root).read(_APPLIED)
    deleted = _once_deleted(root, {path for each in sure for path in each.paths if not Files(root).exists(path)})
    again = {
        each.key
        for each in sure
        if each.key in applied
        or all(path in deleted or declined.marker_for_undo(step, path) in markers for path in each.paths)
    }
    doubt = {"confidence": _TAKEN_BACK, "group": "Do {} things again that you took back"}
    return [replace(each, **doubt) if each.key in again else each for each in suggestions]  # type: ignore[arg-type]


def clear_markers(change: Change, step: str) -> None:
    """Removes the undo markers of the files that the change edits, since the user now wants what they took back."""
    for path in list(change.files) if step in declined.STEPS_THAT_STAY_UNDONE else ():
        change.write(declined.marker_for_undo(step, path), None)


def remember_applied(root: str, suggestions: Sequence[Suggestion]) -> None:
    UpkeepState(root).add(_APPLIED, {each.key: 1 for each in suggestions if each.paths})


def _once_deleted(root: str, paths: set[str]) -> set[str]:
    with suppress(GitError):  # A folder without git has no other device.
        commits = read_log(Repository(root), "--diff-filter=D") if paths else []
        return paths.intersection(path for commit in commits for path in commit.paths)
    return set()
