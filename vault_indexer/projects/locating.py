"""Says which project a folder belongs to, and keeps a checkout with its memory when its origin changes."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vault_indexer import places
from vault_indexer.errors import GitError, SwitchedOff
from vault_indexer.notes.projects import Project, id_for
from vault_indexer.projects.checkouts import Checkout, checkout_at, checkout_in
from vault_indexer.projects.choices import Choices
from vault_indexer.projects.format_2 import earlier_name, without_ids_of_others
from vault_indexer.projects.origins import FolderOrigin, origin_of, passing_places
from vault_indexer.projects.renames import identity_of, moved_from
from vault_indexer.projects.successions import Successions
from vault_indexer.settings import ProjectSettings
from vault_indexer.system.store import DeviceStore

_KIND = "folders"
_MOST_NEIGHBOURS, _MOST_CHILDREN = 30, 1000


class Place(NamedTuple):
    """A folder as memory sees it. `why` explains why it has that project, or none. `origin` is a FolderOrigin's key."""

    project: Project | None
    why: str
    checkout: Checkout | None = None
    is_off: bool = False
    origin: str = ""


class KnownFolder(NamedTuple):
    """A project's top folder as this device last saw it.

    `mark` is the project mark that is written from there. If the folder's origin now points to another project that has
    memory, `apart_from` is the mark of that project.
    """

    path: str
    stamp: list[int] | None
    origin: FolderOrigin
    mark: str
    apart_from: str = ""


class Locator:
    """Locates folders for one request. `marks` gives the mark of each project that has memory, and is seldom called."""

    def __init__(self, root: str, settings: ProjectSettings, marks: Callable[[], list[str]]) -> None:
        self._root, self._read_marks, self._store = root, marks, DeviceStore(root, hurried=True)
        self.choices, self.successions = Choices(root, settings), Successions(root)

    def place_of(self, folder: str | os.PathLike[str]) -> Place:
        """A folder's place. The neighbours are its superprojects, or the projects above and in a plain folder."""
        path = _real(folder)
        place = self._alone(path)
        if not place.project:
            return place
        # A folder that the user has assigned to a project does not read the folders above it.
        above = (each for each in path.parents if place.origin and each not in self._passing_places)
        folders = self._superprojects(place.checkout) if place.checkout else [*above, *self._projects_in(path)]
        others = {other.key: other for each in folders if (other := self._alone(each).project)}
        others.pop(place.project.key, None)
        return place._replace(project=place.project._replace(neighbours=tuple(others.values())))

    def off_at(self, folder: str | os.PathLike[str]) -> Path | None:
        return self.choices.off_at(_real(folder))

    def require_on(self, folder: str | os.PathLike[str]) -> None:
        if off := self.off_at(folder):
            raise SwitchedOff(f"the user has switched memory off in {off}, so nothing is given or kept here")

    def known_folders(self) -> list[KnownFolder]:
        """The known folders that still exist, brought up to date, without those that the user has made a choice for."""
        return self._looked_at(Path(each.path) for key, each in self._known.items() if _is_in_place(key, each))

    def folders_switched_off(self) -> list[KnownFolder]:
        """Those that are still there, as they were last seen."""
        return [each for key, each in self._known.items() if _is_in_place(key, each) and self.off_at(each.path)]

    def parted_from(self, place: Place) -> list[str]:
        """The ids of the projects that left this checkout's origin and took its memory, and are not read from here."""
        if not (place.project and place.checkout):
            return []
        gone = (each for each in self.successions.closed_ids(place.origin) if each not in place.project.ids)
        return sorted({heir for each in gone for heir in self.successions.heirs_of(each)})

    def chosen_project(self, mark: str) -> Project:
        """The project that the user named. A bare name means the same on every device, and an id follows renames."""
        chosen = Project.of_mark(mark)
        id = chosen.key if chosen.ids else id_for(f"named {chosen.name}")
        heir, *others = self.successions.heirs_of(id)
        return self.successions.project_of(f"{chosen.name}@{id if others else heir}")

    def project_of(self, known: KnownFolder) -> Project:
        project = self.successions.project_of(known.mark)
        unclaimed = (each for each in known.origin.earlier_ids if not self.successions.is_closed(each))
        return project._replace(ids=(*project.ids, *unclaimed))

    def known(self, top: Path, checkout: Checkout | None) -> KnownFolder:
        """A top folder's record. Git is asked again only if its config changed, or it had no commit or remote."""
        key, stamp = identity_of(top), checkout.stamp() if checkout else []
        was = self._known.get(key)
        try:
            origin = was.origin if was and (was.path, was.stamp) == (str(top), stamp) else self._origin(top, checkout)
        except GitError as error:
            if was:
                return was
            origin = origin_of(top, None)._replace(why=str(error))
        if not was:
            self._look_at_others_of(origin, top)
        is_unborn = checkout and origin.key.startswith(("~", "/"))
        mark = f"{origin.name}@{self.successions.open_id(origin.key)}"
        now = KnownFolder(str(top), None if is_unborn else stamp, origin, mark)
        if was and Project.of_mark(was.mark).key != Project.of_mark(mark).key:
            now = self._carried_on(was, now)
        if now != was:
            self.successions.add(Project.of_mark(now.mark).key, self._earlier_ids_in_use(now))
            self._store.put(_KIND, {key: now})
            self._known[key] = now
        return now

    def _alone(self, folder: Path) -> Place:
        if off := self.choices.off_at(folder):
            return Place(None, f"memory is switched off in {off}", is_off=True)
        checkout = checkout_at(folder, self._root)
        if named := self.choices.named_at(folder):
            return Place(self.chosen_project(named.value), f"you set that for {named.folder}", checkout)
        if not checkout and (folder in self._passing_places or folder.is_relative_to(self._root)):
            return Place(None, "this is the vault, or a folder where people just happen to be")
        known = self.known(checkout.main_folder if checkout else folder, checkout)
        why = f"it had that project before, though now {known.origin.why}" if known.apart_from else known.origin.why
        return Place(self.project_of(known), why, checkout, origin=known.origin.key)

    def _origin(self, top: Path, checkout: Checkout | None) -> FolderOrigin:
        origin = origin_of(top, checkout)
        if not checkout:
            return origin
        ids = without_ids_of_others(checkout, origin.name, origin.earlier_ids, self._of_format_2())
        return origin._replace(earlier_ids=ids)

    def _look_at_others_of(self, origin: FolderOrigin, top: Path) -> None:
        """Updates the other known folders of an origin before a new folder is filed under that origin.

        The new folder must not take the memory of a folder that has left the origin unnoticed, nor miss that of a
        folder which stays.
        """
        others = {key: each for key, each in self._known.items() if each.origin.key == origin.key}
        folders = [Path(each.path) for key, each in others.items() if _is_in_place(key, each)]
        folders += moved_from(top, [key for key, each in others.items() if each.path == str(top)])
        # Each is looked at twice, since a folder that stays can succeed the old id only after another has left.
        self._looked_at(folders * 2)

    def _looked_at(self, folders: Iterable[Path]) -> list[KnownFolder]:
        pairs = [(each, checkout_at(each, self._root)) for each in folders]
        return [
            self.known(folder, checkout)
            for folder, checkout in pairs
            if not (self.choices.off_at(folder) or self.choices.named_at(folder))
            and (not checkout or checkout.main_folder == folder)
        ]

    def _carried_on(self, was: KnownFolder, now: KnownFolder) -> KnownFolder:
        """Lets a folder's new id succeed its old id. Two projects that each have memory of their own stay apart."""
        old, new = self.project_of(was), self.successions.project_of(now.mark)
        ours, theirs = ({mark for mark in self._marks if each.owns(mark) and "@" in mark} for each in (old, new))
        if ours and theirs and ours.isdisjoint(theirs):
            return now._replace(mark=was.mark, apart_from=now.mark)
        self.successions.add(new.key, [old.key] if ours else [])
        return now

    def _earlier_ids_in_use(self, known: KnownFolder) -> set[str]:
        """The folder's ids of format 2 that have memory. A clone of a starter gets no lines that name another clone."""
        name = earlier_name(known.origin.name)
        project, ids = self.project_of(known), known.origin.earlier_ids
        filed = self._of_format_2() if ids else ()
        return {each.key for each in filed if project.owns(each.mark) or (each.key in ids and each.name == name)}

    def _of_format_2(self) -> Iterator[Project]:
        yield from (each for each in map(Project.of_mark, self._marks) if each.is_of_format_2)

    def _superprojects(self, checkout: Checkout | None) -> Iterator[Path]:
        while checkout and (above := checkout_at(checkout.top.parent, self._root)):
            if not above.has_submodule_at(checkout.top):
                return
            yield checkout.top.parent
            checkout = above

    def _projects_in(self, folder: Path) -> list[Path]:
        """The known projects at any depth of a folder, and a limited number of new repositories directly in it."""
        paths = (Path(each.path) for each in self._known.values() if each.path.startswith(f"{folder}/"))
        known = {each for each in paths if each.is_dir()}
        with suppress(OSError):
            new = (each for each in islice(folder.iterdir(), _MOST_CHILDREN) if each not in known and checkout_in(each))
            known.update(each.resolve() for each in list(islice(new, _MOST_NEIGHBOURS)))
        return sorted(known)

    @cached_property
    def _passing_places(self) -> set[Path]:
        return passing_places()

    @cached_property
    def _marks(self) -> list[str]:
        return self._read_marks()

    @cached_property
    def _known(self) -> dict[str, KnownFolder]:
        known = {}
        for key, value in self._store.values(_KIND).items():
            with suppress(TypeError):
                known[key] = KnownFolder._make(value)._replace(origin=FolderOrigin._make(value[2]))
        return known


def _is_in_place(identity: str, known: KnownFolder) -> bool:
    return identity_of(Path(known.path)) == identity and os.path.isdir(known.path)


def _real(folder: str | os.PathLike[str]) -> Path:
    return Path(places.real_path(os.fspath(folder).partition("\0")[0]))
