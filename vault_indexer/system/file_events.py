"""The two sources of file events, and the marker by which each shows that its events are up to date.

A marker is a file that comes and goes in the watched folder. Its FileClosedEvent follows those of all earlier writes.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from watchdog.events import DirModifiedEvent
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from vault_indexer.system import this

MARKER = ".vault-marker-"
_IDLE_SECONDS = 60
_numbers = count()


class FolderChanged(DirModifiedEvent):
    """Anything at or below this folder may have changed, and the watch itself is still whole."""


class Inotify:
    """Linux keeps events in order, and an unnamed file is a marker that leaves no trace."""

    def observer(self) -> BaseObserver:
        return Observer(timeout=_IDLE_SECONDS)

    def set_marker(self, folder: str, is_ours: bool, expect: Callable[[str], None]) -> bool:
        """`expect` gets the marker's path within `folder` before its event can come. False if it has no place."""
        descriptor = os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)  # type: ignore[attr-defined, unused-ignore]
        expect(f"#{os.fstat(descriptor).st_ino}")
        os.close(descriptor)
        return True

    def may_lag(self, *witnesses: str) -> bool:
        return False


class FSEvents:
    """macOS has no unnamed files. The marker goes in `.git`, where it is no note and no change, as Watchman's does."""

    def __init__(self) -> None:
        self._stamps: dict[str, tuple[int, int]] = {}

    def observer(self) -> BaseObserver:
        from vault_indexer.system.fsevents import Emitter

        return BaseObserver(Emitter, timeout=_IDLE_SECONDS, latency=0)

    def set_marker(self, folder: str, is_ours: bool, expect: Callable[[str], None]) -> bool:
        if not is_ours and (os.path.islink(git := os.path.join(folder, ".git")) or not os.path.isdir(git)):
            return False
        name = f"{'' if is_ours else '.git/'}{MARKER}{os.getpid()}-{next(_numbers)}"
        expect(name)
        Path(folder, name).touch(0o600)
        Path(folder, name).unlink()
        return True

    def may_lag(self, *witnesses: str) -> bool:
        """Whether any of these files has changed since the last call.

        Under load, FSEvents has been seen to report a checkout after a later marker. So the caller names the files
        that git and our own writes always touch, and scans when one has changed.
        """
        before, self._stamps = self._stamps, {}
        for witness in witnesses:
            with suppress(OSError):
                status = os.stat(witness)
                self._stamps[witness] = status.st_ino, status.st_mtime_ns
        return before != self._stamps


def event_source() -> Inotify | FSEvents:
    return FSEvents() if this.IS_MACOS else Inotify()
