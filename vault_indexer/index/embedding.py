"""Keeps the vectors in step with the catalog and the model."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Lock, RLock

import numpy as np

from vault_indexer.errors import Busy, IndexDamaged, ModelUnavailable
from vault_indexer.index.backlog import Backlog
from vault_indexer.index.columns import columns_of
from vault_indexer.index.facets import FacetMasks
from vault_indexer.index.index import Index, Snapshot
from vault_indexer.index.keywords import NOT_ENGLISH
from vault_indexer.index.vector_store import VectorStore, remove_older_stores
from vault_indexer.index.vectors import VectorIndex, encode
from vault_indexer.models.embedder import BRIEF_SECONDS, Embedder
from vault_indexer.models.model import Model
from vault_indexer.models.spec import FOR_ANY_LANGUAGE, FOR_ENGLISH
from vault_indexer.progress import Progress, no_progress
from vault_indexer.system.locks import file_lock
from vault_indexer.system.priority import lower_this_thread

BATCH_TEXTS = 64

# A server can be given another model under the same name. Its vector for this text tells.
_PROBE = "The quick brown fox keeps 3 notes about Tuesday."
_SAME_MODEL_COSINE = 0.99
_PROBE_EVERY_SECONDS = 60
_STALLED_SECONDS = 2
_LARGE_STORE_BYTES, _LONG_PAST = 40_000_000, 10_000
# The share of entries that are not in English.
_MULTILINGUAL_FROM, _KEEP_MULTILINGUAL_FROM = 0.1, 0.03


class Embedding:
    """A vault's model, its vectors, and the entries that still lack one.

    `guard` is the vault's lock between threads. It is not held while the model works.
    """

    def __init__(self, model: Model, index: Index, folder: Path, guard: RLock) -> None:
        self.model = model
        self.backlog = Backlog()
        self.facet_masks = FacetMasks()
        self.embedded = 0
        self.vectors: VectorIndex | None = None
        self._index = index
        self._folder = folder
        self._guard = guard
        self._loading = Lock()
        self._at_low_priority = ThreadPoolExecutor(1, "embedding", lower_this_thread)
        self._chosen_at: object = ()
        self._waiting: tuple[int, float] | None = None
        self._probed: tuple[object, float] = (None, 0)

    def pending(self, snapshot: Snapshot) -> int:
        """How many entries have no vector. This loads no model."""
        if not self.model.enabled:
            return 0
        self._follow_language(snapshot)
        self._use(self.model.fingerprint())
        if self.vectors:
            with suppress(ModelUnavailable, Busy), _store_errors():
                self.vectors.catch_up(searchable=False)
        self.backlog.update(snapshot, self.vectors)
        return self.backlog.entries

    def is_on_device(self) -> bool:
        """Whether the model that these notes need is there, so that using it starts no download."""
        self._choose_model()
        return bool(self.model.fingerprint())

    def _choose_model(self) -> None:
        if self.model.is_auto and self._index.state != self._chosen_at:
            with self._guard:
                self._index.read(self._follow_language, changed=None)

    def _follow_language(self, snapshot: Snapshot) -> None:
        """Chooses the model by the share of entries that are not in English.

        A smaller share keeps the multilingual model than gets it, so the choice does not flutter.
        """
        if not self.model.is_auto or self._index.state == self._chosen_at:
            return
        entries, marker = snapshot.keywords().entries, self._folder / "multilingual"
        share = entries.languages().get(NOT_ENGLISH, 0) / max(len(entries), 1)
        is_needed = share >= (_KEEP_MULTILINGUAL_FROM if marker.exists() else _MULTILINGUAL_FROM)
        with suppress(OSError):
            if is_needed:
                marker.touch()
            else:
                marker.unlink(missing_ok=True)
        self.model.choose(FOR_ANY_LANGUAGE if is_needed else FOR_ENGLISH)
        self._chosen_at = self._index.state

    def ready(self, progress: Progress = no_progress, patient: bool = False) -> tuple[Embedder, VectorIndex]:
        """Loads the model and its vectors. Raises ModelUnavailable."""
        self._choose_model()
        if not self.model.is_loaded:
            self.model.start_loading()
            self._load_vectors(self.model.fingerprint())  # Meanwhile: each takes about as long as the other.
        embedder, fingerprint = self.model.load(progress, patient)
        vectors = self._load_vectors(fingerprint)
        assert vectors
        if self.model.settings.endpoint:
            self._check_model(embedder, vectors, math.inf if patient else BRIEF_SECONDS)
        return embedder, vectors

    def _load_vectors(self, fingerprint: str | None) -> VectorIndex | None:
        """The first load of a large store takes seconds, during which keyword search must go on."""
        with self._guard, _store_errors():
            self._use(fingerprint)
            if not (before := self.vectors) or before.is_searchable or before.store.file_bytes() < _LARGE_STORE_BYTES:
                if before:
                    before.catch_up(searchable=True)
                return before
        with self._loading, _store_errors():
            if self.vectors is before:
                if before.store.has_large_blocks():
                    before.store.compact(0, ())
                (loaded := VectorIndex(before.store)).catch_up(searchable=True)
                loaded.save_sketches()
                with self._guard:
                    self.vectors = loaded if self.vectors is before else self.vectors
        return self._load_vectors(fingerprint)

    def embed_batch(
        self, count: int = BATCH_TEXTS, give_way: Callable[[], bool] | None = None, patience: float = BRIEF_SECONDS
    ) -> int:
        """Embeds the most urgent texts, and says how many. Raises Busy while someone else is getting on with it."""
        embedder, vectors = self.ready(patient=patience == math.inf)
        with _store_errors(), self._turn(vectors):
            with self._guard:
                texts = self._index.read(lambda snapshot: self.next_texts(snapshot, count), changed=None)
            if not texts:
                return 0
            embed = partial(embedder.embed_documents, list(texts.values()), give_way, patience)
            done = (
                self._at_low_priority.submit(embed).result() if give_way and len(self.backlog) > _LONG_PAST else embed()
            )
            if not len(done):
                return 0
            vectors.store.append(list(texts)[: len(done)], encode(done))
            self.embedded += len(done)
            if not vectors.size:
                remove_older_stores(vectors.store.path)
            with self._guard:
                vectors.catch_up(searchable=True)
                vectors.save_sketches()
            if vectors.store.has_outgrown(vectors.size):
                self._compact(vectors)
            return len(done)

    def _compact(self, vectors: VectorIndex) -> None:
        with self._guard:
            [live] = self._index.read(lambda now: columns_of(now.catalog, "entries", "text_key"), changed=None)
            stored = np.array(vectors.keys_from(0), np.int64)
        if vectors.store.compact(len(stored), stored[~np.isin(stored, live)].tolist()):
            with self._guard:  # Its rows are void, and the next search loads a new one.
                self.vectors = VectorIndex(vectors.store) if self.vectors is vectors else self.vectors

    def embed_backlog(self, progress: Progress, seconds: float = math.inf) -> None:
        """Works until nothing is pending or the time is up. Each batch is saved, so stopping loses only one."""
        deadline = time.monotonic() + seconds
        total = 0
        while left := self.texts_left():
            total = max(total, left)
            progress("Embedding", total - left, total)
            if time.monotonic() >= deadline:
                return
            try:
                self.embed_batch(patience=deadline - time.monotonic())
            except Busy:
                time.sleep(0.01)
        if total:
            progress("Embedding", total, total)

    def pending_texts(self) -> dict[int, str]:
        """Every text that has no vector yet, by its key."""
        with self._guard:
            return self._index.read(lambda snapshot: self.next_texts(snapshot, sys.maxsize))

    def texts_left(self) -> int:
        with self._guard:
            self._index.read(self.pending, changed=None)
            return len(self.backlog)

    @contextmanager
    def _turn(self, vectors: VectorIndex) -> Iterator[None]:
        """The lock only saves doing work twice, so it is ignored once its holder has stopped getting anything done."""
        with ExitStack() as stack:
            try:
                stack.enter_context(file_lock(self._folder / "embed.lock", wait=0))
                self._waiting = None
            except Busy:
                by_others = vectors.size - self.embedded
                if not self._waiting or self._waiting[0] != by_others:
                    self._waiting = by_others, time.monotonic()
                if time.monotonic() - self._waiting[1] < _STALLED_SECONDS:
                    raise
            yield

    def next_texts(self, snapshot: Snapshot, count: int) -> dict[int, str]:
        self.pending(snapshot)
        return self.backlog.next_texts(snapshot.catalog, count)

    def _use(self, fingerprint: str | None) -> None:
        path = self._folder / f"vectors-{fingerprint}.db"
        if not fingerprint:
            self.vectors = None
        elif not self.vectors or self.vectors.store.path != path:
            self.vectors = VectorIndex(VectorStore(path))

    def _check_model(self, embedder: Embedder, vectors: VectorIndex, patience: float) -> None:
        """Drops the stored vectors if the server now runs another model under the same name."""
        checked, when = self._probed
        if checked == (embedder, vectors, vectors.restarts) and time.monotonic() - when < _PROBE_EVERY_SECONDS:
            return
        now = embedder.embed_documents([_PROBE], patience=patience)[0]
        with self._guard, _store_errors():
            before = vectors.store.probe()
            if len(before) != now.nbytes or not np.frombuffer(before, np.float32) @ now > _SAME_MODEL_COSINE:
                vectors.store.start_over(now.tobytes())
                vectors.catch_up(searchable=True)
            self._probed = (embedder, vectors, vectors.restarts), time.monotonic()


@contextmanager
def _store_errors() -> Iterator[None]:
    """Trouble with the vectors' file must not take keyword search down with it."""
    try:
        yield
    except IndexDamaged as error:
        raise ModelUnavailable("the stored vectors were damaged; run `vault index` to make them again") from error
    except OSError as error:
        raise ModelUnavailable(f"cannot store vectors ({error}); free some disk space") from error
