"""Brings the catalog in line with the disk."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING

from vault_indexer.errors import BadNote, VaultUnavailable
from vault_indexer.index.catalog import Catalog, Known, stamp_text
from vault_indexer.index.doubles import mark_doubles
from vault_indexer.index.lineage import markers_have_changed, update_lineage
from vault_indexer.index.schema import NoteRows, rows_of
from vault_indexer.index.unread import by_urgency, is_a_conversation, may_bear_on_others
from vault_indexer.index.workers import Workers, cores
from vault_indexer.notes.layout import area_of
from vault_indexer.notes.links import name_of
from vault_indexer.notes.model import Note
from vault_indexer.notes.text import digest, read_bytes
from vault_indexer.notes.walk import CLOCK_TICK_NS, Listing, Stamp, Tree, is_within
from vault_indexer.progress import Progress

if TYPE_CHECKING:
    from vault_indexer.history.last_written import LastWritten

# Work is weighed in bytes of text, and a note costs this much more than its own.
_NOTE_WEIGHT = 500
# A core indexes this in about a third of a second, which is how long a hook waits for a batch to end.
_BATCH_WEIGHT_PER_CORE = 128_000
# Up to here, nobody waits long enough for it to matter which notes come first.
_MOST_WEIGHT_BY_PATH = 8_000_000
_RECENT_EDITS = 20


@dataclass
class Reading:
    """One file as a refresh has read it. It has no `rows` if the content is as the catalog has it.

    `data` is the content while that waits to be parsed.
    """

    path: str
    before: Known | None
    stamp: Stamp
    trusted: bool
    scope: str | None = None
    digest: str = ""
    data: bytes | None = None
    rows: NoteRows | None = None
    skipped: str | None = None

    @property
    def weight(self) -> int:
        return 0 if self.data is None and not self.rows else _weight_of(self.stamp)


@dataclass
class Refresh:
    """One pass: a scan, and then batches of readings to enter. `unread` has the files that are still to be read."""

    tree: Tree
    catalog: Catalog
    max_bytes: int
    progress: Progress
    listing: Listing = field(default_factory=Listing)
    unread: dict[str, Stamp] = field(default_factory=dict)
    _known: dict[str, Known] = field(default_factory=dict)
    _gone: list[int] = field(default_factory=list)
    _has_only_spare_notes: bool = False
    _history: "LastWritten | None" = None
    _is_first_look: bool = False
    _started: int = 0

    def scan(self, under: Sequence[str]) -> None:
        self._started = time.time_ns()
        self._is_first_look = not self.catalog.generation or bool(self.catalog.meta("is_incomplete"))
        listing = self.listing = self.tree.scan(under)
        if "" in under:
            under = self.catalog.differing(listing.notes)
            found = {path: listing.notes[path] for path in under if path in listing.notes}
        else:
            found = listing.notes
        known = self._known = self.catalog.known(under)
        self._gone = [
            known[path].id
            for path in known.keys() - listing.notes.keys()
            if not any(is_within(path, folder) for folder in listing.unreadable)
        ]
        if self._gone and not listing.notes:
            self._refuse_an_empty_stand_in()
        # In path order, so that ids, and with them the order of ties, do not depend on the file system.
        self.unread = {
            path: stamp
            for path, stamp in sorted(found.items())
            if not (before := known.get(path)) or not before.trusted or before.stamp != stamp_text(stamp)
        }

    @property
    def is_long(self) -> bool:
        """Whether what is left may take more than one batch."""
        return len(self.unread) > 1 and self._unread_weight() > _batch_weight()

    @property
    def is_never_stale(self) -> bool:
        """True once all that the catalog has is right: the unread notes are new, and would only add to it."""
        return not self._gone and (self._has_only_spare_notes or not self.unread)

    def batches(self, workers: Workers, is_hurried: bool) -> Iterator[list[Reading]]:
        """Each is to be entered before the next is asked for. An empty one is a chance to stop."""
        total = len(self.unread)
        for paths in self._rounds(is_hurried):
            batch, weight, most = [], 0, _batch_weight()
            for reading in workers.map(_parsed, self._readings(paths), lambda each: each.weight):
                batch.append(reading)
                del self.unread[reading.path]
                self.progress("Reading notes", total - len(self.unread), total)
                if (weight := weight + reading.weight) >= most:
                    yield batch
                    batch, weight = [], 0
            if batch or self._gone or not paths:
                yield batch

    def _rounds(self, is_hurried: bool) -> Iterator[list[str]]:
        if not (self.is_long and (is_hurried or self._unread_weight() > _MOST_WEIGHT_BY_PATH)):
            yield list(self.unread)
            return
        tree = self.tree
        yield [path for path in self.unread if path in self._known or may_bear_on_others(tree, path, self.max_bytes)]
        # A fact holds only for as long as its line does, and for the same readers.
        cited = self.catalog.cited_names()
        yield [path for path in self.unread if name_of(path) in cited and not is_a_conversation(path)]
        self._has_only_spare_notes = True
        yield []
        yield by_urgency(tree, self.unread)

    def _unread_weight(self) -> int:
        return sum(map(_weight_of, self.unread.values()))

    def has_anything_in(self, batch: list[Reading]) -> bool:
        return bool(batch or self._gone)

    def enter(self, readings: list[Reading]) -> None:
        """Within the caller's transaction."""
        catalog, gone, self._gone = self.catalog, self._gone, []
        new = [(each, each.rows) for each in readings if each.rows]
        self._date_by_history([(each, rows) for each, rows in new if not (rows.note["date"] or each.skipped)])
        generation = catalog.next_generation() if gone or new else 0
        has_kept_all = not (gone or catalog.has_a_fact_among(each.before.id for each, _ in new if each.before))
        for note_id in gone:
            catalog.remove(note_id, generation)
        for each in readings:
            if each.before and each.rows:
                catalog.remove(each.before.id, generation)
            if each.rows:
                area = self._area(each.path)
                catalog.add(each.rows, area, each.stamp, each.digest, each.trusted, each.skipped, generation)
            elif each.before:
                catalog.restamp(each.before.id, each.stamp, each.trusted)
        if generation:
            mark_doubles(catalog.db, self.tree.root, generation)
            update_lineage(catalog.db, generation, self._has_marker, has_kept_all)
        catalog.set_meta("root", self._root_identity())
        catalog.set_meta("is_incomplete", bool(self.unread))

    def follow_markers(self, before_writing: Callable[[], None]) -> None:
        """Tombstones are no notes, so no scan or event tells when one comes or goes."""
        if markers_have_changed(self.catalog.db, self._has_marker):
            before_writing()
            with self.catalog.writing():
                update_lineage(self.catalog.db, self.catalog.next_generation(), self._has_marker)

    def suppose(self, files: Mapping[str, bytes | None]) -> None:
        """Enters these contents as if they were on disk. The caller takes them back."""
        from vault_indexer.notes.parse import parse_note

        catalog, tree = self.catalog, self.tree
        notes = sorted(path for path in files if tree.admits(path, is_folder=False))
        generation = catalog.next_generation()
        for known in catalog.known(notes).values():
            catalog.remove(known.id, generation)
        for path in notes:
            if (data := files[path]) is not None:
                with suppress(BadNote):
                    rows = rows_of(parse_note(path, data, tree.scope_of(path)))
                    catalog.add(rows, self._area(path), (len(data), 0, 0, 0), digest(data), False, None, generation)
        update_lineage(
            catalog.db, generation, lambda name: files[name] is not None if name in files else self._has_marker(name)
        )

    def _has_marker(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.tree.root, name))

    def _area(self, path: str) -> str:
        return area_of(path, self.tree.is_extra(path))

    def _readings(self, paths: Sequence[str]) -> Iterator[Reading]:
        """Of the files that have something to enter."""
        for path in paths:
            try:
                if reading := self._read(path):
                    yield reading
                    continue
            except FileNotFoundError:  # Caught in the middle of a save by rename; the next pass settles it.
                pass
            except OSError as error:
                self.listing.unreadable[path] = f"cannot be read: {error.strerror}"
            del self.unread[path]

    def _read(self, path: str) -> Reading | None:
        stamp, before = self.unread[path], self._known.get(path)
        trusted = all(abs(self._started - moment) > CLOCK_TICK_NS for moment in stamp[1:3])
        reading = Reading(path, before, stamp, trusted)
        try:
            data = read_bytes(self.tree.locate(path), self.max_bytes)
            reading.digest = digest(data)
            if not before or before.digest != reading.digest:
                reading.data, reading.scope = data, self.tree.scope_of(path)
        except BadNote as error:
            reading.rows, reading.skipped = rows_of(Note(path)), str(error)
        unchanged = before and before[1:] == (stamp_text(stamp), reading.digest, trusted)
        return None if unchanged else reading

    def _date_by_history(self, undated: list[tuple[Reading, NoteRows]]) -> None:
        """A few notes that have changed since the last look were written just now. For any others, git is asked."""
        has_git = bool(undated) and os.path.exists(os.path.join(self.tree.root, ".git"))
        if has_git and not self._history and (self._is_first_look or len(undated) + len(self.unread) > _RECENT_EDITS):
            from vault_indexer.history.last_written import last_written

            self._history = last_written(self.tree.root)
        for each, rows in undated:
            saved = date.fromtimestamp(each.stamp[1] / 1e9)
            if history := self._history:
                written, changed = history.days.get(each.path), history.changed(each.path, saved)
            else:
                written, changed = saved if has_git else None, saved
            rows.note.update(written=written and written.isoformat(), changed=changed and changed.isoformat())

    def _root_identity(self) -> str:
        status = os.stat(self.tree.root)
        return f"{status.st_dev} {status.st_ino}"

    def _refuse_an_empty_stand_in(self) -> None:
        """An unmounted disk leaves an empty folder at the same path."""
        if not os.listdir(self.tree.root) and self.catalog.meta("root") != self._root_identity():
            raise VaultUnavailable(
                f"{self.tree.root} is empty and is not the folder that was indexed; mount its disk, "
                "or run `vault index --rebuild` if the notes are really gone"
            )


def _weight_of(stamp: Stamp) -> int:
    return stamp[0] + _NOTE_WEIGHT


def _batch_weight() -> int:
    return _BATCH_WEIGHT_PER_CORE * cores()


def _parsed(reading: Reading) -> Reading:
    """This may run in a worker."""
    data, reading.data = reading.data, None
    if data is not None:
        # The parsers load only now: most refreshes find nothing to parse.
        from vault_indexer.notes.document import read_note

        try:
            reading.rows = rows_of(read_note(reading.path, data, reading.scope))
        except BadNote as error:
            reading.rows, reading.skipped = rows_of(Note(reading.path)), str(error)
    return reading
