"""The public API. Each part is imported when it is first used, so that a search pays only for searching."""

from __future__ import annotations

import os
from collections.abc import Callable
from datetime import date
from types import TracebackType
from typing import TYPE_CHECKING, Self

from vault_indexer import places
from vault_indexer.config import Config
from vault_indexer.errors import UsageError
from vault_indexer.index.library import Library
from vault_indexer.progress import Progress, no_progress
from vault_indexer.search.filters import Day, Filters, Names, days_of
from vault_indexer.search.results import Found
from vault_indexer.search.searcher import search

if TYPE_CHECKING:
    from vault_indexer.memory.setup import Initialised
    from vault_indexer.reports import IndexReport, SidecarStatus, Status
    from vault_indexer.search.excerpts import Excerpt

Folder = str | os.PathLike[str]


class Vault:
    """A folder of markdown. Every read sees the files as they are when it begins."""

    def __init__(self, library: Library, sidecar: Callable[[], SidecarStatus] | None = None) -> None:
        self._library = library
        self._sidecar = sidecar

    @classmethod
    def open(cls, folder: Folder | None = None, *, progress: Progress = no_progress) -> Self:
        """Any folder will do. Without one, the vault is found as the command line finds it."""
        return cls(Library(places.find_vault(folder), progress))

    @staticmethod
    def init(folder: Folder) -> Initialised:
        """Adds the starter files that are missing, and commits them."""
        from vault_indexer.memory.setup import initialise

        root = os.path.realpath(os.path.expanduser(folder))
        if os.path.exists(root) and not os.path.isdir(root):
            raise UsageError(f"{folder} is a file; give a folder")
        os.makedirs(root, exist_ok=True)
        return initialise(root)

    @property
    def root(self) -> str:
        return self._library.root

    @property
    def config(self) -> Config:
        """The settings as they were when the vault was opened."""
        return self._library.config

    @property
    def progress(self) -> Progress:
        """Called with a stage's name, units done and units in all, during long work."""
        return self._library.progress

    @progress.setter
    def progress(self, progress: Progress) -> None:
        self._library.progress = progress

    def index(self, *, rebuild: bool = False) -> IndexReport:
        """Returns when keywords and vectors are complete, or says in `degraded` why the vectors cannot be."""
        from vault_indexer.reports import index_fully

        return index_fully(self._library, rebuild)

    def search(
        self,
        query: str,
        limit: int | None = None,
        mode: str = "hybrid",
        today: Day = None,
        *,
        since: Day = None,
        until: Day = None,
        tag: Names = None,
        category: Names = None,
        path: Names = None,
        source: Names = None,
        explain: bool = False,
    ) -> Found:
        """`today` anchors words such as "last week". Filters apply before the list is cut to `limit`."""
        day = days_of(today, date.today()).first if today else date.today()
        filters = Filters.parse(day, since, until, tag, category, path, source)
        return search(self._library, query, filters.condition(self._library.layout()), limit, mode, day, explain)

    def get(self, target: str) -> Excerpt:
        """Lines of a note: `PATH`, `PATH:FIRST-LAST`, or a fact's id or a unique prefix of it."""
        from vault_indexer.search.excerpts import Target, path_of_id, read_excerpt

        library, wanted = self._library, Target.parse(target)
        if wanted.is_path:
            path = library.tree.note_path(wanted.name)
        else:
            path = library.read(lambda snapshot: path_of_id(snapshot.catalog, wanted.name))
        return read_excerpt(library.tree, path, wanted, library.settings.notes.max_bytes)

    def status(self) -> Status:
        from vault_indexer.reports import sidecar_status, status_of

        return status_of(self._library, self._sidecar() if self._sidecar else sidecar_status(self.root))

    def close(self) -> None:
        self._library.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()
