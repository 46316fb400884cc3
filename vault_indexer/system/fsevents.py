"""FSEvents' reports as watchdog's events. This module can be imported only on macOS.

Watchdog's own emitter passes over the flag that says that events were dropped. It also works out what happened from
flags that FSEvents has merged, and can come to nothing. We need only to know where to look.
"""

import os
from typing import Any

from watchdog import events
from watchdog.observers.fsevents import FSEventsEmitter

from vault_indexer.system.file_events import MARKER, FolderChanged


class Emitter(FSEventsEmitter):
    def queue_events(self, timeout: float, batch: list[Any]) -> None:  # type: ignore[override]
        # FSEvents merges a file's events, so an earlier write can stand behind a marker in the same batch.
        for each in sorted(batch, key=_is_marker):
            if each.must_scan_subdirs or each.is_root_changed or each.is_mount or each.is_unmount:
                self.queue_event(events.EventsLostEvent(self.watch.path))
            elif _is_marker(each):
                self.queue_event(events.FileClosedEvent(each.path))
            else:
                self.queue_event((FolderChanged if each.is_directory else events.FileModifiedEvent)(each.path))


def _is_marker(event: Any) -> bool:
    return bool(os.path.basename(event.path).startswith(MARKER))
