"""The notes with entries that have no vector yet, kept up to date at a cost that follows what changed."""

import heapq
from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vault_indexer.index.catalog import IN_LIST, NOTE_TO_ENTRIES, Catalog, as_list
from vault_indexer.index.columns import columns_of
from vault_indexer.index.index import Snapshot
from vault_indexer.index.key_rows import Integers
from vault_indexer.index.schema import NO_VECTOR, POSITION_BITS
from vault_indexer.index.vectors import VectorIndex
from vault_indexer.notes.inline import meaning_of

_NOTES_AT_ONCE = 500
# A clone gives every file one mtime, so the day that a note is about comes before it.
_DAY = "coalesce(n.date, date(n.mtime, 'unixepoch', 'localtime'))"


class _Waiting(NamedTuple):
    """One note. Its `texts` without a vector include headings, and its `results` do not."""

    day: str
    mtime: int
    project: str
    texts: int
    results: int


class Backlog:
    def __init__(self) -> None:
        self._notes: dict[int, _Waiting] = {}
        self._vectors: VectorIndex | None = None
        self._basis: object = None
        self._generation = self._last_row = self._texts = 0
        self.entries = 0

    def __len__(self) -> int:
        """Texts to embed, headings and repeats included."""
        return self._texts

    def update(self, snapshot: Snapshot, vectors: VectorIndex | None) -> None:
        catalog, basis = snapshot.catalog, (snapshot.epoch, vectors, vectors and vectors.restarts)
        is_anew, self._basis, self._vectors = basis != self._basis, None, vectors  # An error on the way starts over.
        if is_anew:
            self._notes, self._texts, self.entries = {}, 0, 0
            # The index on text keys is much the smaller thing to read.
            ids, keys = columns_of(catalog, "entries", "id", "text_key")
            changed = set(np.unique(ids[self._lack_vectors(keys)] >> POSITION_BITS).tolist())
        else:
            changed = self._changed_notes(catalog)
        notes = sorted(changed)
        for start in range(0, len(notes), _NOTES_AT_ONCE):
            self._count(catalog, notes[start : start + _NOTES_AT_ONCE])
        self._basis, self._generation, self._last_row = basis, catalog.generation, vectors.size if vectors else 0

    def next_texts(self, catalog: Catalog, count: int) -> dict[int, str]:
        """The most urgent texts by key, as the model is to read them.

        The last two days come first. Of the past, the project in which the user last worked does, the newest first.
        """
        latest = (
            "SELECT project FROM notes WHERE date NOT NULL AND project != '' ORDER BY date DESC, mtime DESC LIMIT 1"
        )
        projects, yesterday = {"", *(catalog.db.execute(latest).fetchone() or ())}, str(date.today() - timedelta(1))

        def urgency(note: int) -> tuple[bool, bool, str, int, int]:
            each = self._notes[note]
            return each.day >= yesterday, each.project in projects, each.day, each.mtime, note

        texts: dict[int, str] = {}
        query = f"SELECT e.text_key, e.text, e.table_header FROM {NOTE_TO_ENTRIES} WHERE n.id = ? ORDER BY e.id DESC"
        for note in heapq.nlargest(count, self._notes, key=urgency):
            rows = catalog.db.execute(query, (note,)).fetchall()
            lacking = np.flatnonzero(self._lack_vectors(np.array([row[0] for row in rows], np.int64))).tolist()
            for key, text, header in map(rows.__getitem__, lacking):
                texts[key] = meaning_of(text, header)
                if len(texts) == count:
                    return texts
        return texts

    def _changed_notes(self, catalog: Catalog) -> set[int]:
        """Those that are new or gone, and those with a text that has got its vector."""
        changed: set[int] = set()
        if self._generation != catalog.generation:
            staying = catalog.db.execute(f"SELECT id FROM notes WHERE id {IN_LIST}", (as_list(self._notes),))
            changed = {*catalog.notes_since(self._generation), *self._notes.keys() - {note for (note,) in staying}}
        if self._notes and self._vectors and (keys := self._vectors.keys_from(self._last_row)):
            query = f"SELECT DISTINCT id >> {POSITION_BITS} FROM entries WHERE text_key {IN_LIST}"
            changed.update(note for (note,) in catalog.db.execute(query, (as_list(keys),)))
        return changed

    def _count(self, catalog: Catalog, notes: Collection[int]) -> None:
        for gone in filter(None, (self._notes.pop(note, None) for note in notes)):
            self._texts, self.entries = self._texts - gone.texts, self.entries - gone.results
        source = f"{NOTE_TO_ENTRIES} WHERE n.id IN ({', '.join(map(str, notes))})"
        owners, keys, is_result = columns_of(catalog, source, "n.id", "e.text_key", "e.kind != 'section'")
        lacking = self._lack_vectors(keys)
        waiting, places = np.unique(owners[lacking], return_inverse=True)
        counts = zip(np.bincount(places).tolist(), np.bincount(places, is_result[lacking]).tolist(), strict=True)
        query = f"SELECT n.id, {_DAY}, n.mtime, n.project FROM notes n WHERE n.id {IN_LIST} ORDER BY n.id"
        about = catalog.db.execute(query, (as_list(waiting.tolist()),))
        for (note, day, mtime, project), (texts, results) in zip(about, counts, strict=True):
            self._notes[note] = _Waiting(day, mtime, project, texts, int(results))
            self._texts, self.entries = self._texts + texts, self.entries + int(results)

    def _lack_vectors(self, keys: Integers) -> NDArray[np.bool_]:
        wanted: NDArray[np.bool_] = keys != NO_VECTOR
        return wanted & ~self._vectors.has(keys) if self._vectors else wanted
