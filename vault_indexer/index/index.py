"""The index as a whole: lock, verify, refresh, and only then answer."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from vault_indexer import faults, places
from vault_indexer.errors import Busy, IndexDamaged, ModelUnavailable, VaultError
from vault_indexer.index.building import Building
from vault_indexer.index.catalog import Catalog
from vault_indexer.index.database import connect, sorted_errors
from vault_indexer.index.hurry import Hurry, OutOfTime
from vault_indexer.index.refresh import Refresh
from vault_indexer.index.seal import Seal, State
from vault_indexer.index.turns import Abandoned, Turns
from vault_indexer.notes.walk import Tree, is_within
from vault_indexer.progress import Progress, no_progress
from vault_indexer.settings import NotesSettings

if TYPE_CHECKING:
    from vault_indexer.index.keywords import Keywords

# Raise it with any change to parsing, terms or the schemas: older indexes then rebuild themselves.
INDEX_VERSION = 40
LOCK_WAIT_SECONDS = 2.0
EVERYWHERE = ("",)
_MOST_TRAILING_NOTES = 100
# A catalog of this size takes about a second to copy or to check.
_LARGE_BYTES = 50_000_000

T = TypeVar("T")


class _GaveWay(Exception):
    """A long refresh has stopped for a hook, and is to go on afterwards."""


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
        self._unread: Collection[str] = ()
        self.turns = Turns(folder)

    def read(
        self,
        reader: Callable[[Snapshot], T],
        changed: Sequence[str] | None = EVERYWHERE,
        progress: Progress = no_progress,
        hurry: Hurry | None = None,
    ) -> T:
        """Runs `reader` on an index that agrees with the disk. A caller that knows what `changed` saves the scan.

        `changed` is None for a later step of a request whose first step has refreshed the index. The caller holds
        the guard, which is let go while a long refresh gives way to a hook, or waits for another process.
        """
        if changed is None and self.is_incomplete and not hurry:
            # Only the model's work gets here. It would choose a model, and drop vectors, by a part of the notes.
            raise ModelUnavailable("the index is incomplete")
        while True:
            with ExitStack() as stack, suppress(_GaveWay):
                try:
                    stack.enter_context(self._take_turn(0 if self._stand_in else LOCK_WAIT_SECONDS, hurry))
                except (Busy, OSError):
                    # A frozen process or a read-only cache is no reason to wait, or to answer from stale data.
                    self._distrust()
                    if hurry and not self._may_be_copied_by_a_hook:
                        raise OutOfTime from None
                    self._stand_in = self._stand_in or self._private_copy()
                    return self._stand_in._read_locked(reader, changed, progress, hurry)
                self._drop_stand_in()
                try:
                    return self._read_locked(reader, changed, progress, hurry)
                finally:
                    if hurry and self.is_incomplete:
                        hurry.holds_the_lock = True
                        hurry.at_the_end.push(stack.pop_all())

    def update(self, rebuild: bool, progress: Progress) -> None:
        """Refreshes the shared index itself, waiting for whoever is at it."""
        while True:
            with self._take_turn(600, None), suppress(_GaveWay):
                self._drop_stand_in()
                if rebuild:
                    self._discard()
                    rebuild = False
                self._read_locked(partial(self._renew, lambda: False), EVERYWHERE, progress, None)
                return

    def renew_keywords(self, must_stop: Callable[[], bool]) -> None:
        """Rewrites a worn keyword index that is too large for a request to do that. It stops for a hook too."""
        if self._keywords and self._keywords.is_worn() and not self.is_incomplete:
            self.read(partial(self._renew, must_stop), changed=None)

    @property
    def is_incomplete(self) -> bool:
        """Whether our last refresh has left notes unread."""
        return bool((self._stand_in or self)._unread)

    @property
    def state(self) -> object:
        """A value that stays equal for as long as no read of ours has seen the index change."""
        return self._stand_in._token if self._stand_in else self._token

    def is_damaged(self) -> bool:
        """Whether the next read will throw an existing index away."""
        with suppress(Busy, OSError), self.turns.lock(LOCK_WAIT_SECONDS):
            return self._files.exists() and self._seal.inspect()[0] is State.BROKEN
        return False

    def close(self) -> None:
        self._drop_stand_in()
        if self._catalog:
            self._catalog.close()
        self._catalog, self._keywords, self._token = None, None, b""

    def _take_turn(self, wait: float, hurry: Hurry | None) -> ExitStack:
        if not hurry:
            # The thread that gets the guard meanwhile has not heard what this one knows to have changed.
            return self.turns.lock_patiently(wait, before_letting_go=self._distrust)
        if hurry.holds_the_lock:
            return ExitStack()
        return self.turns.lock_ahead(min(hurry.seconds_to_wait, wait if self._may_be_copied_by_a_hook else inf))

    def _distrust(self) -> None:
        """The next read starts from scratch."""
        self._token = b""

    @property
    def _may_be_copied_by_a_hook(self) -> bool:
        return not (self.turns.is_at_long_work or self._is_large)

    @property
    def _is_large(self) -> bool:
        with suppress(OSError):
            return (self._files / "catalog.db").stat().st_size > _LARGE_BYTES
        return False

    def _read_locked(
        self, reader: Callable[[Snapshot], T], changed: Sequence[str] | None, progress: Progress, hurry: Hurry | None
    ) -> T:
        try:
            try:
                with sorted_errors():
                    return reader(self._refresh(changed, progress, hurry))
            except IndexDamaged:
                self._discard()
                with sorted_errors():
                    return reader(self._refresh(EVERYWHERE, progress, hurry))
        except (OSError, IndexDamaged) as error:
            raise VaultError(
                f"cannot write the index in {self._folder} ({error}); free some disk space there, "
                "or move it with XDG_CACHE_HOME. Your notes are not affected"
            ) from error

    def _refresh(self, changed: Sequence[str] | None, progress: Progress, hurry: Hurry | None) -> Snapshot:
        # The later steps of a request need only know that no other process has written since its first.
        state, token = self._seal.inspect(self._token if changed is None else None)
        if not token or token != self._token or state is not State.INTACT:
            self.close()
            changed = EVERYWHERE
        if self._unread and changed is not None:
            changed = EVERYWHERE
        if state is State.BROKEN:
            self._discard()
        if state is State.INTERRUPTED and self._is_large:
            if hurry:  # The check would take longer than a hook has.
                raise OutOfTime
            self.turns.announce_work()
        self._token = b""
        catalog = self._catalog = self._catalog or self._open_catalog(state)
        refresh = Refresh(self._tree, catalog, self._settings.max_bytes, progress)
        with self._sealing(token if state is State.INTACT else b"") as lift_seal:
            if changed:
                refresh.scan(changed)
                self._unread = refresh.unread
                Building(refresh, self.turns, hurry, lift_seal, self._open_keywords).run()
                self.unreadable = _outside(self.unreadable, changed) | refresh.listing.unreadable
                self._misnamed = _outside(self._misnamed, changed) | refresh.listing.misnamed
            if changed is not None:
                refresh.follow_markers(lift_seal)
        if self._unread:
            self._require_enough(refresh, hurry)

        @contextmanager
        def supposing(files: Mapping[str, bytes | None]) -> Iterator[None]:
            with catalog.supposing():
                refresh.suppose(files)
                yield

        keywords = partial(self._current_keywords, catalog, progress)
        return Snapshot(catalog, keywords, catalog.meta("epoch"), self.unreadable | self._misnamed, supposing)

    def _require_enough(self, refresh: Refresh, hurry: Hurry | None) -> None:
        """Raises unless this reader can do without the unread notes."""
        if not refresh.is_never_stale:
            self._distrust()
        if not hurry:
            raise Abandoned if self.turns.is_abandoned else _GaveWay
        if not (refresh.is_never_stale and hurry.may_lack and all(map(hurry.may_lack, self._unread))):
            raise OutOfTime
        hurry.has_read_a_part = True

    def _renew(self, must_stop: Callable[[], bool], snapshot: Snapshot) -> None:
        def should_stop() -> bool:
            self.turns.announce_work()
            return must_stop() or self.turns.must_give_way

        if (keywords := snapshot.keywords()).is_worn() and not self._stand_in:
            with self._sealing(self._token) as lift_seal, ExitStack() as stack:
                stack.callback(self.turns.end_work)
                lift_seal()
                keywords.rewrite(snapshot.catalog, should_stop)

    def _open_keywords(self) -> "Keywords":
        from vault_indexer.index.keywords import Keywords

        self._keywords = self._keywords or Keywords(self._files, self._settings.language)
        return self._keywords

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
            keywords = self._open_keywords()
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
