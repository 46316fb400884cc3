"""The entries that have no vector yet, kept up to date at a cost that follows what changed."""

import json
from itertools import filterfalse, islice

from vault_indexer.index.catalog import ENTRY_TO_NOTE, IN_LIST, Catalog, as_list
from vault_indexer.index.index import Snapshot
from vault_indexer.index.schema import NO_VECTOR
from vault_indexer.index.vectors import VectorIndex
from vault_indexer.notes.inline import meaning_of


class Backlog:
    def __init__(self) -> None:
        # Text key to the number of results that wait for it, the most urgent last.
        self._waiting: dict[int, int] = {}
        self._basis: object = None
        self._generation = self._last_entry = self._last_row = 0

    def __len__(self) -> int:
        """Texts to embed, headings included."""
        return len(self._waiting)

    @property
    def entries(self) -> int:
        return sum(self._waiting.values())

    def update(self, snapshot: Snapshot, vectors: VectorIndex | None) -> None:
        held = vectors.rows if vectors else {}
        basis = snapshot.epoch, vectors, vectors and vectors.restarts
        if basis != self._basis:
            self._waiting, self._basis = {}, basis
            self._generation = self._last_entry = 0
        elif vectors:
            for key in vectors.keys_from(self._last_row):
                self._waiting.pop(key, None)
        self._last_row = vectors.size if vectors else 0
        catalog = snapshot.catalog
        if self._generation == catalog.generation:
            return
        # From the start, the index on text keys is much the smaller thing to read.
        where = f"WHERE id > {self._last_entry}" if self._last_entry else ""
        keys = catalog.db.execute(f"SELECT json_group_array(text_key) FROM entries {where}").fetchone()[0]
        new = set(filterfalse(held.__contains__, json.loads(keys)))
        self._waiting = _newest_last(catalog, (new | self._waiting.keys()) - {NO_VECTOR})
        self._generation = catalog.generation
        self._last_entry = catalog.db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()[0]

    def next_texts(self, catalog: Catalog, count: int) -> dict[int, str]:
        """The most urgent texts by key, as the model is to read them."""
        keys = list(islice(reversed(self._waiting), count))
        query = f"SELECT text_key, text, table_header FROM entries WHERE text_key {IN_LIST} GROUP BY text_key"
        texts = {key: meaning_of(text, header) for key, text, header in catalog.db.execute(query, (as_list(keys),))}
        return {key: texts[key] for key in keys}


def _newest_last(catalog: Catalog, keys: set[int]) -> dict[int, int]:
    # A clone gives every file one mtime, so the day that a note is about comes before it.
    return dict(
        catalog.db.execute(
            f"SELECT e.text_key, sum(e.kind != 'section') FROM {ENTRY_TO_NOTE} WHERE e.text_key {IN_LIST} "
            "GROUP BY e.text_key ORDER BY max(coalesce(n.date, date(n.mtime, 'unixepoch', 'localtime'))), "
            "max(n.mtime), max(e.id)",
            (as_list(keys),),
        )
    )
