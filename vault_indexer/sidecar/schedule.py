"""Syncs every so often, if the user has asked for that."""

import logging
import threading
import time

from vault_indexer.memory.writer import Writer
from vault_indexer.settings import Settings

log = logging.getLogger(__name__)


class SyncSchedule:
    def __init__(self, root: str) -> None:
        self._root = root
        self._thread: threading.Thread | None = None
        self._last = 0.0

    def tick(self, settings: Settings) -> None:
        # By the wall clock, which goes on while a laptop sleeps.
        is_due = 0 < 60 * settings.sync.every_minutes <= abs(time.time() - self._last)
        if is_due and not (self._thread and self._thread.is_alive()):
            self._last = time.time()
            self._thread = threading.Thread(target=self._sync, args=(settings,), name="sync", daemon=True)
            self._thread.start()

    def finish(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(seconds)

    def _sync(self, settings: Settings) -> None:
        from vault_indexer.sync.syncing import Sync

        report = Sync(Writer(self._root, "sidecar"), settings, allow_empty=False).run()
        if report.error:
            log.warning("Sync failed: %s", report.error)
        elif report.pulled or report.sent_commits:
            log.info("Synced: %d files in, %d commits out", len(report.pulled), report.sent_commits)
