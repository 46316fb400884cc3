"""The public API."""

import os
from collections.abc import Callable
from datetime import date
from functools import partial
from types import TracebackType
from typing import Self

from vault_indexer import places
from vault_indexer.config import Config
from vault_indexer.errors import ModelUnavailable, UsageError
from vault_indexer.index.index import Snapshot
from vault_indexer.index.library import Library
from vault_indexer.memory.setup import Initialised, initialise
from vault_indexer.progress import Progress, no_progress
from vault_indexer.reports import Contents, IndexReport, ModelStatus, SidecarStatus, Status, contents_of, sidecar_status
from vault_indexer.search.excerpts import Excerpt, Target, path_of_id, read_excerpt
from vault_indexer.search.filters import Day, Filters, Names, days_of
from vault_indexer.search.results import Found
from vault_indexer.search.searcher import search

Folder = str | os.PathLike[str]


class Vault:
    """A folder of markdown. Every read sees the files as they are when it begins."""

    def __init__(self, library: Library, sidecar: Callable[[], SidecarStatus] | None = None) -> None:
        self._library = library
        self._sidecar = sidecar or partial(sidecar_status, library.root)

    @classmethod
    def open(cls, folder: Folder | None = None, *, progress: Progress = no_progress) -> Self:
        """Any folder will do. Without one, the vault is found as the command line finds it."""
        return cls(Library(places.find_vault(folder), progress))

    @staticmethod
    def init(folder: Folder) -> Initialised:
        """Adds the starter files that are missing, and commits them."""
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
        library, embedding = self._library, self._library.embedding
        with library.guard:
            library.index.update(rebuild, library.progress)
        before, degraded = embedding.embedded, None
        try:
            embedding.ready(library.progress, patient=True)
            embedding.embed_backlog(library.progress)
        except ModelUnavailable as error:
            degraded = str(error)
        contents = library.read_again(self._contents)
        return IndexReport(**vars(contents), embedded=embedding.embedded - before, degraded=degraded)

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
        library, wanted = self._library, Target.parse(target)
        if wanted.is_path:
            path = library.tree.note_path(wanted.name)
        else:
            path = library.read(lambda snapshot: path_of_id(snapshot.catalog, wanted.name))
        return read_excerpt(library.tree, path, wanted, library.settings.notes.max_bytes)

    def status(self) -> Status:
        library, model = self._library, self._library.embedding.model
        return Status(
            **vars(library.read(self._contents)),
            root=library.root,
            layout="flat" if library.layout().is_flat else "standard",
            index_folder=str(library.folder),
            model=ModelStatus(model.settings.name, model.settings.endpoint, model.enabled, bool(model.fingerprint())),
            sidecar=self._sidecar(),
        )

    def close(self) -> None:
        self._library.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def _contents(self, snapshot: Snapshot) -> Contents:
        return contents_of(snapshot, self._library.embedding.pending(snapshot))
