"""The index as a whole: lock, verify, refresh, and only then answer."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from vault_indexer import faults, places
from vault_indexer.errors import Busy, IndexDamaged, VaultError
from vault_indexer.index.catalog import Catalog
from vault_indexer.index.database import connect, sorted_errors
from vault_indexer.index.refresh import Refresh
from vault_indexer.index.seal import Seal, State
from vault_indexer.notes.walk import Tree, is_within
from vault_indexer.progress import Progress, no_progress
from vault_indexer.settings import NotesSettings
from vault_indexer.system.locks import file_lock

if TYPE_CHECKING:
    from vault_indexer.index.keywords import Keywords

# Raise it with any change to parsing, terms or the schemas: older indexes then rebuild themselves.
INDEX_VERSION = 38
LOCK_WAIT_SECONDS = 2.0
EVERYWHERE = ("",)
_MOST_TRAILING_NOTES = 100

T = TypeVar("T")


class KeywordSource(Protocol):
    def __call__(self, may_trail: bool = False) -> "Keywords": ...


class Snapshot(NamedTuple):
    """The index while its lock is held. `epoch` changes whenever ids start over.

    `keywords` brings the keyword index up to date and gives it, so a write that searches nothing never pays for that.
    With `may_trail`, it may still lack the last few notes. `supposing` has the catalog hold other files for a moment.
    """

    catalog: Catalog
    keywords: KeywordSource
    epoch: str
    unreadable: dict[str, str]
    supposing: Callable[[Mapping[str, bytes | None]], AbstractContextManager[None]]


class Index:
    def __init__(self, tree: Tree, settings: NotesSettings, folder: Path) -> None:
        self._tree = tree
        self._settings = settings
        self._folder = folder
        self._files = folder / "current"
        self._seal = Seal(self._files, f"{INDEX_VERSION} {settings.language} {settings.max_bytes} {settings.scopes}")
        self._catalog: Catalog | None = None
        self._keywords: Keywords | None = None
        self._token = b""
        self.unreadable: dict[str, str] = {}
        self._misnamed: dict[str, str] = {}
        self._stand_in: Index | None = None

    def read(
        self,
        reader: Callable[[Snapshot], T],
        changed: Sequence[str] | None = EVERYWHERE,
        progress: Progress = no_progress,
    ) -> T:
        """Runs `reader` on an index that agrees with the disk. A caller that knows what `changed` saves the scan.

        `changed` is None for a later step of a request whose first step has refreshed the index.
        """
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
            self._read_locked(lambda snapshot: snapshot.keywords(), EVERYWHERE, progress)

    @property
    def state(self) -> object:
        """A value that stays equal for as long as no read of ours has seen the index change."""
        return self._stand_in._token if self._stand_in else self._token

    def is_damaged(self) -> bool:
        """Whether the next read will throw an existing index away."""
        with suppress(Busy, OSError), self._lock(LOCK_WAIT_SECONDS):
            return self._files.exists() and self._seal.inspect()[0] is State.BROKEN
        return False

    def close(self) -> None:
        self._drop_stand_in()
        if self._catalog:
            self._catalog.close()
        self._catalog, self._keywords, self._token = None, None, b""

    def _lock(self, wait: float) -> ExitStack:
        places.make_private(str(self._folder))
        stack = ExitStack()
        stack.enter_context(file_lock(self._folder / "index.lock", wait))
        return stack

    def _read_locked(self, reader: Callable[[Snapshot], T], changed: Sequence[str] | None, progress: Progress) -> T:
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

    def _refresh(self, changed: Sequence[str] | None, progress: Progress) -> Snapshot:
        # The later steps of a request need only know that no other process has written since its first.
        state, token = self._seal.inspect(self._token if changed is None else None)
        if not token or token != self._token or state is not State.INTACT:
            self.close()
            changed = EVERYWHERE
        if state is State.BROKEN:
            self._discard()
        self._token = b""
        catalog = self._catalog = self._catalog or self._open_catalog(state)
        with self._sealing(token if state is State.INTACT else b"") as lift_seal:
            refresh = Refresh(self._tree, catalog, self._settings.max_bytes, lift_seal, progress)
            if changed:
                listing = refresh.run(changed)
                self.unreadable = _outside(self.unreadable, changed) | listing.unreadable
                self._misnamed = _outside(self._misnamed, changed) | listing.misnamed
            if changed is not None:
                refresh.follow_markers()

        @contextmanager
        def supposing(files: Mapping[str, bytes | None]) -> Iterator[None]:
            with catalog.supposing():
                refresh.suppose(files)
                yield

        keywords = partial(self._current_keywords, catalog, progress)
        return Snapshot(catalog, keywords, catalog.meta("epoch"), self.unreadable | self._misnamed, supposing)

    @contextmanager
    def _sealing(self, token: bytes) -> Iterator[Callable[[], None]]:
        """Gives the call that lifts the seal ahead of a write, and presses it again. No `token` means it is lifted."""
        self._token = b""  # Until this ends well, the next read starts from scratch.

        def lift() -> None:
            nonlocal token
            if token:
                self._seal.lift()
                token = b""
                faults.reach("seal:lifted")

        yield lift
        if not token:
            faults.reach("seal:before-press")
            token = self._seal.press()
        self._token = token

    def _current_keywords(self, catalog: Catalog, progress: Progress, may_trail: bool = False) -> "Keywords":
        if self._keywords and self._keywords.generation == catalog.generation:
            return self._keywords
        from vault_indexer.index.keywords import Keywords

        with self._sealing(self._token) as lift_seal:
            if not self._keywords and not Keywords.exist_in(self._files):
                lift_seal()
            keywords = self._keywords = self._keywords or Keywords(self._files, self._settings.language)
            may_trail = may_trail and len(catalog.notes_since(keywords.generation)) <= _MOST_TRAILING_NOTES
            if keywords.generation != catalog.generation and not may_trail:
                lift_seal()
                progress("Indexing keywords", 0, 0)
                keywords.catch_up(catalog)
                if catalog.generation % 64 == 0:
                    catalog.forget_retired(catalog.generation)
        return keywords

    def _open_catalog(self, state: State) -> Catalog:
        catalog = Catalog(self._files / "catalog.db")
        try:
            if state is State.INTERRUPTED:
                catalog.check()
            if not catalog.meta("epoch"):
                catalog.set_meta("epoch", os.urandom(8).hex())
            return catalog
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
                target.execute("DELETE FROM meta WHERE name = 'epoch'")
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
