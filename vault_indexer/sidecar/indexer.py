"""Keeps one open vault current in the background: keywords at once, vectors whenever no request is waiting."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from vault_indexer.conversations.taking_in import BRIEF_SECONDS, read_on
from vault_indexer.errors import Busy, ModelUnavailable, VaultError
from vault_indexer.index.embedding import BATCH_TEXTS
from vault_indexer.index.library import Library
from vault_indexer.sidecar.watcher import Watcher

log = logging.getLogger(__name__)

# An editor's save is several events, and a checkout is thousands.
_SETTLE_SECONDS = 0.1
_BLIND_SCAN_SECONDS = 15
_RETRY_SECONDS = 30
# Under a flood of requests the backlog still gets a few texts through this often.
_STARVED_SECONDS, _STARVED_TEXTS = 1.0, 4
_REQUEST_GAP_SECONDS = 0.003


class Indexer:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.problem: str | None = None
        # When the notes were last looked at, by the monotonic clock.
        self.refreshed = 0.0
        self._wake = threading.Event()
        self._no_request = threading.Event()
        self._no_request.set()
        self._stopping = False
        self._batch = BATCH_TEXTS
        self.watcher = Watcher(library.tree, self._wake.set)
        library.changes = self.watcher.changes
        library.embeds_in_background = True
        self._thread = threading.Thread(target=self._run, name="indexer", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return (self.library.index.is_incomplete or bool(self.library.embedding.backlog)) and not self.problem

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Stops the model in the middle of its batch, and keeps it stopped, for a request."""
        self._no_request.clear()
        try:
            yield
        finally:
            self._no_request.set()
            if self.problem or self.is_busy:  # The request may have found what no event told of.
                self._wake.set()

    def stop(self, wait: float) -> None:
        """The thread closes the vault itself, as it may be the last to use it."""
        self._stopping = self.library.index.turns.is_abandoned = True
        self._wake.set()
        self._thread.join(wait)

    def _run(self) -> None:
        started_over = time.monotonic()
        self._wake.set()
        while not self._stopping:
            rescan_seconds = self.library.settings.sidecar.rescan_seconds
            if time.monotonic() - started_over >= rescan_seconds:
                self.watcher.start_over()
                started_over = time.monotonic()
            self._round()
            pause = min(
                rescan_seconds - (time.monotonic() - started_over),
                _BLIND_SCAN_SECONDS if self.watcher.is_blind else rescan_seconds,
                _RETRY_SECONDS if self.problem else rescan_seconds,
            )
            if self._wake.wait(max(pause, 0)) and not self._stopping:
                time.sleep(_SETTLE_SECONDS)
        self.watcher.close()
        self.library.close()

    def _round(self) -> None:
        try:
            while read_on(self.library, BRIEF_SECONDS, quietly=True).waiting and not self._stopping:
                self._refresh()
                self._no_request.wait(_STARVED_SECONDS)
            self._refresh()
            if self.library.embedding.model.enabled:
                self.library.embedding.ready()
                self._embed_backlog()
            with self.library.guard:
                self.library.index.renew_keywords(lambda: self._must_give_way() or self._wake.is_set())
            problem = None
        except ModelUnavailable as error:
            problem = f"keywords only: {error}"
        except VaultError as error:
            problem = str(error)
        except Exception as error:  # A fault in one round must not end the watching.
            log.exception("Indexing failed")
            problem = f"indexing failed ({error!r}); see `vault sidecar logs`"
        if problem != self.problem:
            log.log(logging.WARNING if problem else logging.INFO, problem or "Indexing works again")
        self.problem = problem

    def _refresh(self) -> None:
        self._wake.clear()
        before = self.watcher.problem
        self.library.prepare_for_search(quietly=True)
        self.refreshed = time.monotonic()
        if self.watcher.problem and self.watcher.problem != before:
            log.warning("Scanning before each search: %s", self.watcher.problem)

    def _embed_backlog(self) -> None:
        embedding = self.library.embedding
        before = embedding.embedded
        while embedding.texts_left() and not self._stopping:
            self.problem = None
            try:
                self._embed_batch()
            except Busy:
                time.sleep(_SETTLE_SECONDS)
            if self._wake.is_set() and time.monotonic() - self.refreshed > _SETTLE_SECONDS:
                self._refresh()
        if embedding.embedded > before:
            log.info("Embedded %d new texts", embedding.embedded - before)

    def _embed_batch(self) -> None:
        deadline = time.monotonic() + _STARVED_SECONDS
        while self._no_request.wait(deadline - time.monotonic()) and time.monotonic() < deadline:
            time.sleep(_REQUEST_GAP_SECONDS)
            if not self._no_request.is_set():
                continue
            done = self.library.embedding.embed_batch(self._batch, self._must_give_way)
            # Between frequent requests only a small batch gets finished.
            self._batch = min(2 * self._batch, BATCH_TEXTS) if done else 1
            if done or not self.library.embedding.backlog:
                return
        self.library.embedding.embed_batch(_STARVED_TEXTS)

    def _must_give_way(self) -> bool:
        return self._stopping or not self._no_request.is_set()
