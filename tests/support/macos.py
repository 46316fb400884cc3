"""Runs the macOS side of `vault_indexer.system` on Linux. On a Mac, the real thing takes each imitation's place."""

import fcntl
import os
import queue
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from watchdog import events

from support.processes import wait_until
from vault_indexer.system import mounts, this

ON_A_MAC = sys.platform == "darwin"
F_FULLFSYNC = 51
_FLAGS = ("must_scan_subdirs", "is_root_changed", "is_mount", "is_unmount", "is_directory")


def as_on_macos(monkeypatch):
    """Gives a list, to which the inode of each file that gets F_FULLFSYNC is added."""
    flushed, real = [], fcntl.fcntl

    def control(descriptor, command, *rest):
        if command == F_FULLFSYNC:
            flushed.append(os.fstat(descriptor).st_ino)
        return real(descriptor, command, *rest) if ON_A_MAC or command != F_FULLFSYNC else 0

    monkeypatch.setattr(this, "IS_MACOS", True)
    monkeypatch.setattr(fcntl, "fcntl", control)
    if not ON_A_MAC:
        monkeypatch.setattr(mounts, "MACOS_COMMAND", ["echo", "/dev/disk3s1 on / (apfs, local, journaled)"])
        monkeypatch.setitem(sys.modules, "_watchdog_fsevents", SimpleNamespace(Stream=Stream, NativeEvent=native_event))
    return flushed


def native_event(path, inode, flags, event_id):
    return SimpleNamespace(path=path, **{name: name in flags for name in _FLAGS})


class Stream:
    """Watchdog's C extension, fed by inotify. As in FSEvents, a batch has each path once, and in no useful order."""

    def __init__(self, paths, latency):
        [self._folder], self.reports, self.is_late = paths, queue.SimpleQueue(), False

    def dispatch(self, event):
        for path in filter(None, (event.src_path, event.dest_path)):
            if not self.is_late or ".vault-marker" in path:
                self.reports.put((path, ("is_directory",) if event.is_directory else ()))

    def run(self, callback, started):
        from watchdog.observers.inotify import InotifyObserver

        kinds = [events.FileModifiedEvent, events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent]
        kinds += [events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent]
        observer = InotifyObserver(timeout=60)
        observer.schedule(self, self._folder, recursive=True, event_filter=kinds)
        observer.start()
        started()
        reports = []
        while None not in reports:
            reports = [self.reports.get()]
            with suppress(queue.Empty):
                while True:
                    reports.append(self.reports.get(timeout=0.001))
            batch = dict(filter(None, reversed(reports)))
            callback(list(batch), [0] * len(batch), list(batch.values()), [0] * len(batch))
        observer.stop()
        observer.join()

    def stop(self):
        self.reports.put(None)


@contextmanager
def folding_disk(folder):
    """A folder on a disk that ignores letter case and normal form."""
    (mount := folder / "disk").mkdir()
    if (folder / "DISK").exists():
        yield mount
        return
    (backing := folder / "backing").mkdir()
    argv = [sys.executable, "-P", Path(__file__).with_name("folding_disk.py"), backing, mount]
    with open(folder / "log", "w") as log, subprocess.Popen(argv, stderr=log) as server:
        try:
            wait_until(lambda: server.poll() is not None or os.path.ismount(mount))
            if server.poll() is not None:
                pytest.skip(f"FUSE does not work here: {(folder / 'log').read_text()[-200:]}")
            yield mount
        finally:
            server.terminate()


def needs_names_told_apart(folder):
    (probe := folder / "probe").touch()
    folds = (folder / "PROBE").exists()
    probe.unlink()
    if folds:
        pytest.skip("this disk cannot hold two names that differ only in case or normal form")
