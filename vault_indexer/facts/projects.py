"""`vault.projects`: which there are, which folder belongs to which, and where memory is off."""

from __future__ import annotations

import builtins
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from vault_indexer import places
from vault_indexer.config import MEMORY_BY_FOLDER, PROJECT_BY_FOLDER
from vault_indexer.edits.refiling import Refiled, refile, split_by_name
from vault_indexer.errors import Ambiguous, NotFound, UsageError
from vault_indexer.notes.projects import NO_PROJECT, Project
from vault_indexer.projects.checkouts import twins_of
from vault_indexer.projects.locating import Locator
from vault_indexer.projects.origins import plain_name
from vault_indexer.secrets.finding import find_secrets
from vault_indexer.view.filter import Names
from vault_indexer.view.projects import ProjectCount, count_projects, name_projects, project_named, with_hand_overs
from vault_indexer.write.access import Access
from vault_indexer.write.configure import configure

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Located:
    """A folder's project, as a mark, and `why` it has that one or none. It `also_reads` other projects' memory.

    It is `parted_from` the projects that have what was once kept for its remote or first commit.
    """

    folder: str
    project: str | None
    why: str
    is_off: bool
    also_reads: builtins.list[str]
    parted_from: builtins.list[str]


@dataclass(frozen=True)
class Assigned(Located):
    """The outcome of choosing a folder's project. `left` is its former project, if that keeps memory of its own."""

    left: str | None


@dataclass(frozen=True)
class Known:
    """A project with its folders on this device. Memory is off in those that are `off`."""

    project: Project
    folders: builtins.list[str]
    off: builtins.list[str]


class Projects:
    def __init__(self, access: Access, hand_over_days: Callable[[], dict[str, builtins.list[str]]] = dict) -> None:
        self._access, self._library, self._hand_over_days = access, access.library, hand_over_days

    def list(self, *, count_hand_overs: bool = True) -> builtins.list[ProjectCount]:
        """Those that have memory, or a folder that the user has set. Only the owner is told the folders."""
        locator = self._library.locator()
        folders = _folders_by_mark(locator) if self._access.audience.is_owner else {}
        days = self._hand_over_days() if count_hand_overs else {}
        counts = with_hand_overs(count_projects(self._access.open_view()), days)
        by_key = {Project.of_mark(each.mark).key: each for each in counts}
        for mark, paths in folders.items():
            project = Project.of_mark(mark)
            if known := by_key.get(project.key):
                by_key[project.key] = replace(known, name=project.name, mark=mark, folders=known.folders + paths)
            elif any(Path(path) in locator.choices.names.values for path in paths):
                by_key[project.key] = ProjectCount(project.name, mark, 0, 0, None, folders=paths)
        return [*by_key.values()]

    def known(self) -> builtins.list[Known]:
        """By name, all that have an entry or a folder on this device. Unlike `list`, this reads no entries."""
        locator = self._access.as_owner().library.locator()
        marks = {Project.of_mark(each.mark).key: each.mark for each in name_projects(self._access.open_view())}
        folders = defaultdict[str, builtins.list[str]](builtins.list)
        switched_off = ((each.mark, [each.path]) for each in locator.folders_switched_off())
        for mark, paths in (*switched_off, *_folders_by_mark(locator).items()):
            marks[key := Project.of_mark(mark).key] = mark
            folders[key] += [path for path in paths if path not in folders[key]]
        return [
            Known(locator.successions.project_of(mark), folders[key], [*filter(locator.off_at, folders[key])])
            for key, mark in sorted(marks.items(), key=lambda each: each[1])
        ]

    def at(self, folder: Folder = ".") -> Located:
        place = (locator := self._library.locator()).place_of(folder)
        mark, others = (place.project.mark, place.project.neighbours) if place.project else (None, ())
        marks = self._access.open_view().project_marks() if others else []
        read = [each.mark for each in others if any(map(each.owns, marks))]
        ids = locator.parted_from(place)
        parted = [each.mark for each in self.list() if Project.of_mark(each.mark).key in ids] if ids else []
        return Located(places.real_path(folder), mark, place.why, place.is_off, read, parted)

    def find(self, name: str, folder: str = ".") -> Project | None:
        """By name, or by one of its folders, relative to `folder` in the agent's own. `none` is no project."""
        if (wanted := name.strip().casefold()) == NO_PROJECT:
            return None
        own = self._access.audience.project
        if near := [each for each in ((own, *own.neighbours) if own else ()) if each.owns(wanted)]:
            return near[0] if near[0] is own else project_named(near, name)
        if self._access.audience.is_remote:
            if name.startswith((".", "/", "~")):
                raise UsageError("this memory is on another machine, so a folder names no project; give its name")
            return self._named(name)
        path = os.path.join(self._access.audience.folder, folder, os.path.expanduser(name))
        # `shop` may well be a subfolder of another project.
        if not (name.startswith((".", "/", "~")) or os.path.exists(os.path.join(path, ".git"))):
            return self._named(name)
        (locator := self._library.locator()).require_on(_existing(path))
        if not (place := locator.place_of(path)).project:
            raise NotFound(f"{name} has no project, since {place.why}; give a project's folder")
        return place.project

    def move(
        self, targets: Names = None, *, to: Project | None, everything_in: Project | None = None, dry_run: bool = False
    ) -> Refiled:
        """Files facts, notes and entries under another project. A fact and the line that it repeats move together."""
        return refile(self._access, targets, to, everything_in, dry_run)

    def split(self, id: str, *, dry_run: bool = False) -> Refiled:
        """Parts the repositories that release 0.2.0 took for one, by the name that each line carries."""
        return split_by_name(self._access.as_owner(), id, dry_run)

    def set(self, folder: Folder, name: str) -> Assigned:
        """That folder, and all below it, belongs to a new or a known project from now on.

        A project's memory comes along with its last folder on this device.
        """
        path, project = _existing(folder), self.known_or_new(name)
        locator = self._library.locator()
        former, marks = locator.place_of(path).project, self._access.open_view().project_marks()
        along = {
            Project.of_mark(mark).key
            for mark, folders in _folders_by_mark(locator).items()
            if all(_follows(Path(each), path, locator) for each in folders)
            and any(map(locator.successions.project_of(mark).owns, marks))
        }
        locator.successions.add(project.key, along)
        self._choose(PROJECT_BY_FOLDER, path, project.mark)
        return self._assigned(path, former)

    def unset(self, folder: Folder) -> Assigned:
        """What was kept meanwhile stays with the project that was set."""
        path, locator = Path(places.real_path(folder)), self._library.locator()
        chosen = locator.choices.named_at(path)
        if not chosen or chosen.folder not in twins_of(path, self._library.root):
            raise NotFound(f"no project is set for {folder} itself; `vault projects` shows the folders")
        self._choose(PROJECT_BY_FOLDER, chosen.folder, None)
        return self._assigned(path, locator.chosen_project(chosen.value))

    def off(self, folder: Folder) -> Located:
        """In and below that folder, hooks and tools give nothing and keep nothing, whichever vault they use."""
        self._choose(MEMORY_BY_FOLDER, path := _existing(folder), "off")
        return self.at(path)

    def on(self, folder: Folder) -> Located:
        path = Path(places.real_path(folder))
        self._choose(MEMORY_BY_FOLDER, path, None)
        if self.at(path).is_off:  # A folder above it is off.
            self._choose(MEMORY_BY_FOLDER, _existing(path), "on")
        return self.at(path)

    def only(self, *folders: Folder) -> builtins.list[Located]:
        """Switches memory off everywhere but in these folders, and in others that were switched on."""
        paths = [_existing(each) for each in folders]
        self.off("/")
        return [self.on(each) for each in paths]

    def switches(self) -> dict[str, str]:
        """`on` or `off`, by folder."""
        return dict(self._access.as_owner().library.settings.projects.memory)

    def _assigned(self, folder: Path, former: Project | None) -> Assigned:
        now, marks = self._library.locator().place_of(folder).project, self._access.open_view().project_marks()
        is_left = former and any(former.owns(each) and not (now and now.owns(each)) for each in marks)
        return Assigned(**vars(self.at(folder)), left=former.mark if former and is_left else None)

    def _choose(self, table: str, folder: Path, value: str | None) -> None:
        root, choices = self._access.as_owner().library.root, self._library.locator().choices
        for_all_vaults = table == MEMORY_BY_FOLDER
        for path, new in (choices.memory if for_all_vaults else choices.names).choose(folder, value).items():
            for layer in [root, None] if new is None else [None if for_all_vaults else root]:
                configure(layer, f"{table}.{path}", None if new is None else [new], by=self._access.writer.by)
        self._library.reread_settings()

    def known_or_new(self, name: str) -> Project:
        """As `find`, but a plain name that no project has gives a new one. Nothing is saved."""
        if name.strip().casefold() in ("", NO_PROJECT, "all") or find_secrets(name):
            raise UsageError("give the project a plain name, such as storefront")
        try:
            if known := self.find(name) if name.startswith((".", "/", "~")) else self._named(name):
                return known
        except NotFound as error:
            if isinstance(error, Ambiguous) or "@" in name or name.startswith((".", "/", "~")):
                raise
        return self._library.locator().chosen_project(plain_name(name.strip()))

    def _named(self, name: str) -> Project:
        """Of two projects with one name, the one that has a folder on this device is meant."""
        successions, known = self._access.open_view().successions, self.list()
        here = [each for each in known if each.folders and Project(each.name).is_called(name.strip().casefold())]
        projects = [successions.project_of(each.mark) for each in here or known]
        return project_named(projects, name, self._access.audience.is_remote)


def _folders_by_mark(locator: Locator) -> dict[str, list[str]]:
    """Clones with no remote have their folders' names, so one mark stands for all that have its id."""
    names = locator.choices.names
    chosen = [(locator.chosen_project(mark).mark, str(each)) for each in names.values if (mark := names.at(each))]
    marks, folders = dict[str, str](), defaultdict(list)
    for mark, path in [*((each.mark, each.path) for each in locator.known_folders()), *chosen]:
        folders[marks.setdefault(Project.of_mark(mark).key, mark)].append(path)
    return folders


def _follows(folder: Path, chosen: Path, locator: Locator) -> bool:
    """True if a choice for the folder `chosen` decides the project of `folder`."""
    names = locator.choices.names
    if folder == chosen or (folder == names.path_for(chosen) and not folder.is_dir()):
        return True
    return chosen in folder.parents and not names.at(folder)


def _existing(folder: Folder) -> Path:
    if not os.path.isdir(path := places.real_path(folder)):
        raise NotFound(f"{folder} is not a folder; check the path")
    return Path(path)
