"""The one read path: lock, verify, refresh, and only then answer."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from vault_indexer import faults, places
from vault_indexer.errors import Busy, IndexDamaged, VaultError
from vault_indexer.index.catalog import Catalog
from vault_indexer.index.database import connect, sorted_errors
from vault_indexer.index.keywords import Keywords
from vault_indexer.index.refresh import Refresh
from vault_indexer.index.seal import Seal, State
from vault_indexer.locks import file_lock
from vault_indexer.notes.walk import Tree, is_within
from vault_indexer.progress import Progress, no_progress
from vault_indexer.settings import NotesSettings

# Raise it with any change to parsing, terms or the schemas: older indexes then rebuild themselves.
INDEX_VERSION = 10
LOCK_WAIT_SECONDS = 2.0
EVERYWHERE = ("",)

T = TypeVar("T")


class Snapshot(NamedTuple):
    """Valid while the reader that it was given to runs. `lineage` changes whenever ids start over."""

    catalog: Catalog
    keywords: Keywords
    lineage: str
    unreadable: dict[str, str]


class Index:
    def __init__(self, tree: Tree, settings: NotesSettings, folder: Path) -> None:
        self._tree = tree
        self._settings = settings
        self._folder = folder
        self._files = folder / "current"
        self._seal = Seal(self._files, f"{INDEX_VERSION} {settings.language} {settings.max_bytes} {settings.scopes}")
        self._open: tuple[Catalog, Keywords] | None = None
        self._token = b""
        self.unreadable: dict[str, str] = {}
        self._misnamed: dict[str, str] = {}
        self._stand_in: Index | None = None

    def read(
        self,
        reader: Callable[[Snapshot], T],
        changed: Sequence[str] = EVERYWHERE,
        progress: Progress = no_progress,
    ) -> T:
        """Runs `reader` on an index that agrees with the disk. A caller that knows what `changed` saves the scan."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._lock(0 if self._stand_in else LOCK_WAIT_SECONDS))
            except (Busy, OSError):
                # A frozen process or a read-only cache is no reason to wait, or to answer from stale data.
                self._token = b""
                self._stand_in = self._stand_in or self._private_copy()
                return self._stand_in._read_locked(reader, changed, progress)
            self._drop_stand_in()
            return self._read_locked(reader, changed, progress)

    def update(self, rebuild: bool, progress: Progress) -> None:
        """Refreshes the shared index itself, waiting for whoever is at it."""
        with self._lock(600):
            if rebuild:
                self._discard()
            self._read_locked(lambda _: None, EVERYWHERE, progress)

    def is_damaged(self) -> bool:
        """Whether the next read will throw an existing index away."""
        with suppress(Busy, OSError), self._lock(LOCK_WAIT_SECONDS):
            return self._files.exists() and self._seal.inspect()[0] is State.BROKEN
        return False

    def close(self) -> None:
        self._drop_stand_in()
        if self._open:
            self._open[0].close()
        self._open, self._token = None, b""

    def _lock(self, wait: float) -> ExitStack:
        places.make_private(str(self._folder))
        stack = ExitStack()
        stack.enter_context(file_lock(self._folder / "index.lock", wait))
        return stack

    def _read_locked(self, reader: Callable[[Snapshot], T], changed: Sequence[str], progress: Progress) -> T:
        try:
            try:
                with sorted_errors():
                    return reader(self._refresh(changed, progress))
            except IndexDamaged:
                self._discard()
                with sorted_errors():
                    return reader(self._refresh(EVERYWHERE, progress))
        except (OSError, IndexDamaged) as error:
            raise VaultError(
                f"cannot write the index in {self._folder} ({error}); free some disk space there, "
                "or move it with XDG_CACHE_HOME. Your notes are not affected"
            ) from error

    def _refresh(self, changed: Sequence[str], progress: Progress) -> Snapshot:
        state, token = self._seal.inspect()
        lifted = state is not State.INTACT
        if not token or token != self._token or lifted:
            self.close()
            changed = EVERYWHERE
        if state is State.BROKEN:
            self._discard()
        self._token = b""  # Until this pass ends well, the next one starts from scratch.
        catalog, keywords = self._open = self._open or self._open_files(state)

        def before_writing() -> None:
            nonlocal lifted
            if not lifted:
                self._seal.lift()
                lifted = True
                faults.reach("seal:lifted")

        if changed:
            listing = Refresh(self._tree, catalog, self._settings.max_bytes, before_writing, progress).run(changed)
            self.unreadable = _outside(self.unreadable, changed) | listing.unreadable
            self._misnamed = _outside(self._misnamed, changed) | listing.misnamed
        if keywords.generation != catalog.generation or lifted:
            before_writing()
            progress("Indexing keywords", 0, 0)
            keywords.catch_up(catalog)
            if catalog.generation % 64 == 0:
                catalog.forget_retired(catalog.generation)
            faults.reach("seal:before-press")
            token = self._seal.press()
        self._token = token
        return Snapshot(catalog, keywords, catalog.meta("lineage"), self.unreadable | self._misnamed)

    def _open_files(self, state: State) -> tuple[Catalog, Keywords]:
        catalog = Catalog(self._files / "catalog.db")
        try:
            if state is State.INTERRUPTED:
                catalog.check()
            if not catalog.meta("lineage"):
                catalog.set_meta("lineage", os.urandom(8).hex())
            return catalog, Keywords(self._files, self._settings.language)
        except BaseException:
            catalog.close()
            raise

    def _discard(self) -> None:
        self.close()
        with suppress(FileNotFoundError):
            (self._files / "seal").unlink()  # First, so that a half-deleted index is never taken for a whole one.
        with suppress(FileNotFoundError):
            shutil.rmtree(self._files)
        self._files.mkdir()
        (self._folder / places.ROOT_LABEL).write_bytes(os.fsencode(self._tree.root))
        self._seal.lift()

    def _private_copy(self) -> "Index":
        """An index of our own in a temporary folder, started from the shared one where that can be read."""
        copy = Index(self._tree, self._settings, Path(tempfile.mkdtemp(prefix="vault-index-")))
        if self._seal.inspect()[0] is State.BROKEN:
            return copy
        try:
            # Keywords first: they may trail the catalog, never lead it.
            ignored = shutil.ignore_patterns("catalog.db*", "seal*")
            shutil.copytree(self._files, copy._files, ignore=ignored)
            with (
                sorted_errors(),
                closing(connect(self._files / "catalog.db", wait=0.2)) as source,
                closing(connect(copy._files / "catalog.db")) as target,
            ):
                source.execute("BEGIN")
                source.execute("SELECT count(*) FROM meta").fetchall()  # Fails if locked; backup would wait forever.
                source.backup(target)
                target.execute("DELETE FROM meta WHERE name = 'lineage'")
            copy._seal.lift()
        except (OSError, VaultError):
            pass  # Without a seal, it is built from the notes.
        return copy

    def _drop_stand_in(self) -> None:
        stand_in, self._stand_in = self._stand_in, None
        if stand_in:
            stand_in.close()
            shutil.rmtree(stand_in._folder, ignore_errors=True)


def _outside(problems: dict[str, str], looked_at: Sequence[str]) -> dict[str, str]:
    return {path: why for path, why in problems.items() if not any(is_within(path, place) for place in looked_at)}
