"""Asks a project's checkout which files and branches are gone, and keeps the answer in the device store."""

import os
import posixpath
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from vault_indexer.errors import GitError
from vault_indexer.notes.projects import Project
from vault_indexer.notes.text import digest
from vault_indexer.projects.checkouts import Checkout
from vault_indexer.projects.drift import BRANCHES, FILES, WRITTEN_ON, DroppedBranch, GoneFile, key_for
from vault_indexer.projects.dropped_branches import Branches, follow_branches
from vault_indexer.projects.gone_files import Ask, gone_files
from vault_indexer.projects.locating import Locator
from vault_indexer.system.store import DeviceStore

_HURRIED_SECONDS, _THOROUGH_SECONDS = 0.6, 60
_MOST_MEMORIES = 20_000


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
