"""What the user has said about folders: where memory is off, and which project a folder belongs to."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from vault_indexer import places
from vault_indexer.errors import Busy
from vault_indexer.projects.checkouts import twins_of
from vault_indexer.projects.renames import identity_of, moved_from
from vault_indexer.settings import ProjectSettings
from vault_indexer.system.locks import file_lock
from vault_indexer.system.safe_write import write_file
from vault_indexer.system.working_copy import state_folder

_FILE, _WAIT_SECONDS = "chosen-folders.json", 0.5


class Choice(NamedTuple):
    folder: Path
    value: str


class _Followed(NamedTuple):
    """What is known of a folder by its identity: it follows the setting for `path`, whatever it is called now.

    If another folder has since taken that path's setting, `path` is empty and `value` keeps the earlier choice.
    """

    path: str = ""
    value: str | None = None


class FolderSetting:
    """A setting that goes by path, with a file in `home` that records which folder each path meant.

    Only a setting that `stays_with_paths` also holds for a new folder that takes the path of a renamed folder.
    """

    def __init__(self, values: Mapping[str, str], home: str, stays_with_paths: bool) -> None:
        self.values = {Path(places.real_path(folder)): value for folder, value in values.items()}
        self._file, self._stays_with_paths = Path(home, _FILE), stays_with_paths

    def __bool__(self) -> bool:
        return bool(self.values or any(each.value for each in self._followed.values()))

    def at(self, folder: Path) -> str | None:
        """The choice for this very folder."""
        path = self.path_for(folder)
        return self.values.get(path) if path else self._followed[identity_of(folder)].value

    def path_for(self, folder: Path) -> Path | None:
        """The path under which the settings have this folder's choice, or would have it."""
        identity = identity_of(folder)
        if identity not in self._followed and folder in self.values and folder.is_dir():
            is_anothers = not self._stays_with_paths and moved_from(folder, self._followers(folder))
            with suppress(OSError, Busy):
                self._save({identity: _Followed("" if is_anothers else str(folder))})
        path = self._followed.get(identity, _Followed(str(folder))).path
        return None if not path else Path(path) if Path(path) in self.values else folder

    def choose(self, folder: Path, value: str | None) -> dict[Path, str | None]:
        """Records a folder's choice, and returns the edits for the settings. No other folder's choice changes."""
        edits, former = {folder: value}, self.path_for(folder)
        if former and former != folder and not (former.is_dir() and self.at(former)):
            edits[former] = None
        taken = (path for path in edits if folder.is_dir())
        others = {each: _Followed("", self.values.get(path)) for path in taken for each in self._followers(path)}
        self._save(others | {identity_of(folder): _Followed(str(folder)) if value else None})
        return edits

    def _followers(self, path: Path) -> list[str]:
        return [identity for identity, each in self._followed.items() if each.path == str(path)]

    def _save(self, edits: Mapping[str, _Followed | None]) -> None:
        self._followed = _without_none({**self._followed, **edits})
        with file_lock(Path(places.make_private(str(self._file.parent)), "chosen-folders.lock"), _WAIT_SECONDS):
            write_file(self._file, json.dumps(_without_none({**self._read(), **edits})).encode(), 0o600)

    @cached_property
    def _followed(self) -> dict[str, _Followed]:
        return self._read()

    def _read(self) -> dict[str, _Followed]:
        with suppress(OSError, ValueError, TypeError):
            return {key: _Followed(*each) for key, each in dict(json.loads(self._file.read_bytes())).items()}
        return {}


class Choices:
    """The user's choices for folders. Each holds in and below its folder, and the nearest wins.

    A choice also holds in the folder's worktrees, and follows the folder when it is renamed.
    """

    def __init__(self, root: str, settings: ProjectSettings) -> None:
        self._root, self.off_at = root, cache(self._off_at)
        # Memory is off for all of the user's vaults, and stays off for a fresh clone in the same place.
        self.memory = FolderSetting(settings.memory, places.user_state_folder(), stays_with_paths=True)
        self.names = FolderSetting(settings.names, state_folder(root), stays_with_paths=False)

    def _off_at(self, folder: Path) -> Path | None:
        """The folder whose choice switches memory off here, if any. Only an `on` inside that folder overrides it."""
        ons: list[Path] = []
        for choice in self._nearest_first(self.memory, folder):
            if choice.value == "on":
                ons += twins_of(choice.folder, self._root)
            elif not any(each.is_relative_to(choice.folder) for each in ons):
                return choice.folder
        return None

    def named_at(self, folder: Path) -> Choice | None:
        return next(iter(self._nearest_first(self.names, folder)), None)

    def _nearest_first(self, setting: FolderSetting, folder: Path) -> list[Choice]:
        """The choices above a folder and its twins. A folder above two twins counts by its greater distance."""
        twins = twins_of(folder, self._root) if setting else []
        distances: dict[Path, int] = {}
        for twin in twins:
            for distance, each in enumerate((twin, *twin.parents)):
                distances[each] = max(distance, distances.get(each, 0))
        nearest = sorted(distances, key=distances.__getitem__)
        return [Choice(each, value) for each in nearest if (value := setting.at(each))]


def _without_none(records: Mapping[str, _Followed | None]) -> dict[str, _Followed]:
    return {key: each for key, each in records.items() if each}
