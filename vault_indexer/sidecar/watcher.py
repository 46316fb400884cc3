"""File events, boiled down to where a refresh must look. Whenever they may be incomplete, that is everywhere."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from watchdog import events
from watchdog.observers.api import BaseObserver

from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.text import is_unicode
from vault_indexer.notes.walk import Tree, is_other_markdown
from vault_indexer.system import watch_limit, working_copy
from vault_indexer.system.file_events import FolderChanged, event_source
from vault_indexer.system.mounts import remote_file_system
from vault_indexer.system.names import Spellings, same_name

# Past this many, one scan is cheaper than looking at each.
_MAX_PATHS = 500
# An unpaired move holds up watchdog's queue for half a second; a scan is quicker than waiting that out.
_MARKER_SECONDS = 0.05
# Without opens and reads, so that reading notes causes nothing.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
    FolderChanged,
]


class Watcher:
    """The vault's folder and each extra path."""

    def __init__(self, tree: Tree, wake: Callable[[], None]) -> None:
        self._tree = tree
        self._watches = [FolderWatch(tree, top, wake) for top in ("", *tree.extras)]

    def changes(self) -> Sequence[str]:
        """The paths that hold every write which has finished since the last call. Call from one thread at a time."""
        paths = [path for watch in self._watches for path in watch.changes()]
        linked, spellings = self._tree.linked, Spellings()
        if "" in paths or len(linked) > _MAX_PATHS:
            return [""]
        # An event may name a file as its writer spelled it.
        return list({*paths, *(self._tree.spelled(path, spellings) for path in paths), *linked})

    @property
    def problem(self) -> str | None:
        """Why searches scan, if they do."""
        return next((watch.problem for watch in self._watches if watch.problem), None)

    @property
    def is_blind(self) -> bool:
        """Whether some edits cause no event at all."""
        return any(watch.is_blind for watch in self._watches)

    def start_over(self) -> None:
        for watch in self._watches:
            watch.start_over()

    def close(self) -> None:
        for watch in self._watches:
            watch.close()


class FolderWatch(events.FileSystemEventHandler):
    def __init__(self, tree: Tree, top: str, wake: Callable[[], None]) -> None:
        self._tree, self._top, self._wake = tree, top, wake
        self._folder = tree.extras[top] if top else tree.root
        self._source = event_source()
        # Git and our own writes touch these whenever they change a note.
        self._witnesses = os.path.join(self._folder, ".git/index"), working_copy.journal_folder(tree.root)
        self._observer: BaseObserver | None = None
        self._identity: tuple[int, int] | None = None
        self._lock = threading.Lock()
        self._dirty: set[str] = set()
        self._in_doubt, self._was_missing = True, False
        self._blind_because: str | None = None
        self._unmarked_because: str | None = None
        self._marker = ""
        self._marker_seen = threading.Event()
        # For a folder made after the start, watchdog reports the watch limit only in its log.
        self._log_handler = _OnWarning(self._on_warning)
        logging.getLogger("watchdog").addHandler(self._log_handler)

    @property
    def problem(self) -> str | None:
        return self._blind_because or self._unmarked_because

    @property
    def is_blind(self) -> bool:
        return bool(self._blind_because)

    def changes(self) -> set[str]:
        if self._top and not os.path.isdir(self._folder):  # A single file, or missing: one stat tells all.
            self._in_doubt = self._was_missing = True
            return {self._top}
        if self._was_missing:  # No event told of its first notes, and a search may be the one to find them.
            self._was_missing = False
            self._wake()
        may_lag = self._source.may_lag(*self._witnesses)
        is_complete = not (self._in_doubt or self.problem or may_lag) and self._is_alive() and self._has_caught_up()
        if self._in_doubt or self._identity != _identity(self._folder) or not self._is_alive():
            self._restart()
            is_complete = False
        with self._lock:
            dirty, self._dirty = self._dirty, set()
        return dirty if is_complete and not self.problem else {self._top}

    def start_over(self) -> None:
        self._in_doubt = True

    def close(self) -> None:
        logging.getLogger("watchdog").removeHandler(self._log_handler)
        self._stop()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        """Runs in watchdog's thread, and only takes note."""
        if isinstance(event, events.EventsLostEvent):
            self._doubt()
            return
        for place in filter(None, map(os.fsdecode, (event.src_path, event.dest_path))):
            name = self._within_folder(place)
            path = f"{self._top}/{name}".strip("/")
            if name and name == self._marker:
                if isinstance(event, events.FileClosedEvent):
                    self._marker_seen.set()
            elif not name or self._tree.admits(path + (".md" if is_other_markdown(path) else ""), event.is_directory):
                self._note(path, event)

    def _within_folder(self, place: str) -> str:
        """An event may spell the folder in another case or normal form. One from elsewhere stands for all of it."""
        depth, names = self._folder.rstrip("/").count("/") + 1, place.split("/")
        return "/".join(names[depth:]) if same_name("/".join(names[:depth]) or "/") == same_name(self._folder) else ""

    def _note(self, path: str, event: events.FileSystemEvent) -> None:
        if event.is_directory and not isinstance(event, FolderChanged):
            self._doubt()  # When folders come and go quickly, watchdog can lose track of which it watches.
            return
        with self._lock:
            is_too_much = len(self._dirty) >= _MAX_PATHS or not is_unicode(path)
            self._dirty.add(self._top if is_too_much else path)
        self._wake()

    def _doubt(self) -> None:
        self._in_doubt = True
        self._wake()

    def _on_warning(self, message: str) -> None:
        if message.startswith("Unable to"):
            self._blind_because = f"a folder could not be watched; {watch_limit.ADVICE}"
            self._wake()

    def _has_caught_up(self) -> bool:
        """Sets a marker, and waits for its event to come through. Every earlier write has then been noted."""
        if not self._marker_seen.is_set():  # Inodes are reused, so a late marker would pass for a new one.
            return False
        try:
            if self._source.set_marker(self._folder, self._top == TRANSCRIPTS, self._expect):
                return self._marker_seen.wait(_MARKER_SECONDS)
            if not self._top:  # An extra path need not be in git, and is then scanned by itself.
                self._unmarked_because = "events can be confirmed only in a vault that has its own .git folder"
        except OSError:
            self._unmarked_because = "this system or folder cannot confirm that events are up to date"
        return False

    def _expect(self, marker: str) -> None:
        self._marker_seen.clear()
        self._marker = marker

    def _is_alive(self) -> bool:
        observer = self._observer
        return not observer or (observer.is_alive() and all(emitter.is_alive() for emitter in observer.emitters))

    def _restart(self) -> None:
        self._stop()
        self._in_doubt, self._identity, self._unmarked_because = False, _identity(self._folder), None
        self._marker = ""
        self._marker_seen.set()
        kind = remote_file_system(self._folder)
        self._blind_because = (
            f"{self._folder} is on {kind}, where other machines' edits cause no events" if kind else None
        )
        observer = self._source.observer()
        try:
            observer.schedule(self, self._folder, recursive=True, event_filter=_EVENTS)
            observer.start()
            self._observer = observer
        except OSError as error:
            advice = f"; {watch_limit.ADVICE}" if watch_limit.is_the_cause(error) else ""
            self._blind_because = f"cannot watch {self._folder} ({error.strerror}){advice}"

    def _stop(self) -> None:
        observer, self._observer = self._observer, None
        if observer:
            observer.stop()
            observer.join()


class _OnWarning(logging.Handler):
    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self._tell(record.getMessage())


def _identity(folder: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(folder)
        return status.st_dev, status.st_ino
    return None
