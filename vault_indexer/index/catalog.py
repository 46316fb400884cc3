"""The catalog: every note and entry as last read. It is the index's single commit point.

Each version of a note gets a new id, and an entry's id is its note's id and its position. Neighbours are
therefore consecutive, and anything derived catches up by reading the ids above the last that it saw.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer import faults
from vault_indexer.errors import IndexDamaged
from vault_indexer.index.database import connect, transaction
from vault_indexer.index.schema import POSITION_BITS, SCHEMA, TABLES_BY_NOTE, checksum, first_entry, insert_note
from vault_indexer.notes.model import Note
from vault_indexer.notes.walk import Stamp

ENTRY_TO_NOTE = f"entries e CROSS JOIN notes n ON n.id = e.id >> {POSITION_BITS}"
NOTE_TO_ENTRIES = (
    f"notes n CROSS JOIN entries e ON e.id >= n.id << {POSITION_BITS} AND e.id < (n.id + 1) << {POSITION_BITS}"
)
IN_LIST = "IN (SELECT value FROM json_each(?))"


class Known(NamedTuple):
    """What a refresh compares with the disk. A stamp is not `trusted` if it was taken right after a write."""

    id: int
    stamp: str
    digest: str
    trusted: bool


class Outline(NamedTuple):
    """As much of an entry as ranking needs."""

    id: int
    kind: str
    section: int | None
    date: str | None
    text_key: int
    size: int
    path: str


@dataclass(frozen=True)
class Condition:
    """SQL over `e` (entries) and `n` (notes), with its parameters."""

    sql: str = "1"
    values: tuple[Any, ...] = ()

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(f"({self.sql}) AND ({other.sql})", self.values + other.values)

    def __invert__(self) -> "Condition":
        return Condition(f"NOT ({self.sql})", self.values)


class Quote(NamedTuple):
    """An entry with all that a result shows. It `is_alone` for a reader who may not see the rest of its note."""

    id: int
    path: str
    start_line: int
    end_line: int
    text: str
    headings: tuple[str, ...]
    table_header: str
    date: str | None
    tags: tuple[str, ...]
    links: tuple[str, ...]
    scope: str
    note_scope: str
    fact_id: str | None
    category: str | None
    is_alone: bool = False


def as_list(values: Iterable[object]) -> str:
    """The parameter for IN_LIST."""
    return json.dumps(list(values))


def stamp_text(stamp: Stamp) -> str:
    return f"{stamp[0]} {stamp[1]} {stamp[2]} {stamp[3]}"


class Catalog:
    def __init__(self, path: Path) -> None:
        self.db = connect(path)
        try:
            # Truncating the journal spares a directory sync on each commit.
            self.db.execute("PRAGMA journal_mode = TRUNCATE")
            if not self.db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self.db.executescript(f"BEGIN; {SCHEMA} COMMIT;")
        except BaseException:
            self.db.close()
            raise

    def close(self) -> None:
        self.db.close()

    def check(self) -> None:
        if (verdict := self.db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise IndexDamaged(verdict)

    def meta(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_meta(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))

    @property
    def generation(self) -> int:
        return int(self.meta("generation") or 0)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with transaction(self.db):
            yield
            faults.reach("catalog:before-commit")
        faults.reach("catalog:committed")

    def next_generation(self) -> int:
        self.set_meta("generation", generation := self.generation + 1)
        return generation

    def known(self, under: Iterable[str]) -> dict[str, Known]:
        found: dict[str, Known] = {}
        for path in under:
            # "0" follows "/", so the range is all that lies inside the folder.
            where, values = ("path = ? OR (path > ? AND path < ?)", (path, path + "/", path + "0")) if path else (1, ())
            rows = self.db.execute(f"SELECT path, id, stamp, digest, trusted FROM notes WHERE {where}", values)
            found.update((row[0], Known(*row[1:])) for row in rows)
        return found

    def restamp(self, note_id: int, stamp: Stamp, trusted: bool) -> None:
        self.db.execute("UPDATE notes SET stamp = ?, trusted = ? WHERE id = ?", (stamp_text(stamp), trusted, note_id))

    def remove(self, note_id: int, generation: int) -> None:
        span = first_entry(note_id), first_entry(note_id + 1)
        self.db.execute("DELETE FROM entries WHERE id >= ? AND id < ?", span)
        for table in TABLES_BY_NOTE:
            self.db.execute(f"DELETE FROM {table} WHERE note = ?", (note_id,))
        self.db.execute("DELETE FROM notes WHERE id = ?", (note_id,))
        self.db.execute("INSERT INTO retired VALUES (?, ?)", (note_id, generation))

    def add(self, note: Note, stamp: Stamp, digest: str, trusted: bool, skipped: str | None, generation: int) -> None:
        about_file = {"stamp": stamp_text(stamp), "bytes": stamp[0], "mtime": stamp[1] // 10**9, "digest": digest}
        insert_note(self.db, note, about_file | {"trusted": trusted, "skipped": skipped, "generation": generation})

    def retired_since(self, generation: int) -> list[int]:
        return [row[0] for row in self.db.execute("SELECT note FROM retired WHERE generation > ?", (generation,))]

    def forget_retired(self, up_to: int) -> None:
        self.db.execute("DELETE FROM retired WHERE generation <= ?", (up_to,))

    def searchable_since(self, generation: int) -> Iterator[tuple[int, str, int, int, str, str, str]]:
        """Note id and names; entry id, text key, headings, table header and text. A note's rows are consecutive."""
        return self.db.execute(
            f"SELECT n.id, n.names, e.id, e.text_key, e.headings, e.table_header, e.text FROM {NOTE_TO_ENTRIES} "
            "WHERE n.generation > ?",
            (generation,),
        )

    def counts(self) -> tuple[int, int]:
        """Notes that could be read, and their entries."""
        files, entries = self.db.execute("SELECT count(*), total(entries) FROM notes WHERE skipped IS NULL").fetchone()
        return files, int(entries)

    def problems(self) -> list[tuple[str, str | None, str | None]]:
        """Path, why it was skipped, and its warnings, one a line."""
        return self.db.execute(
            "SELECT path, skipped, warnings FROM notes WHERE skipped NOT NULL OR warnings NOT NULL ORDER BY path"
        ).fetchall()

    def outlines(self, condition: Condition, ids: Iterable[int]) -> list[Outline]:
        rows = self.db.execute(
            f"SELECT e.id, e.kind, e.section, e.date, e.text_key, e.size, n.path FROM {ENTRY_TO_NOTE} "
            f"WHERE e.id {IN_LIST} AND {condition.sql}",
            (as_list(ids), *condition.values),
        )
        return list(map(Outline._make, rows))

    def passing(self, condition: Condition, ids: Iterable[int]) -> set[int]:
        query = f"SELECT e.id FROM {ENTRY_TO_NOTE} WHERE e.id {IN_LIST} AND {condition.sql}"
        return {row[0] for row in self.db.execute(query, (as_list(ids), *condition.values))}

    def matching(self, condition: Condition) -> list[tuple[int, int]]:
        """Id and text key of every entry that meets the condition."""
        query = f"SELECT e.id, e.text_key FROM {NOTE_TO_ENTRIES} WHERE {condition.sql}"
        return self.db.execute(query, condition.values).fetchall()

    def with_text(self, condition: Condition, keys: Iterable[int]) -> list[tuple[int, int]]:
        """The same, among the entries with one of these texts."""
        return self.db.execute(
            f"SELECT e.id, e.text_key FROM {ENTRY_TO_NOTE} WHERE e.text_key {IN_LIST} AND {condition.sql}",
            (as_list(keys), *condition.values),
        ).fetchall()

    def quotes_where(self, condition: Condition) -> list[Quote]:
        """In the order of their notes' paths and their lines."""
        query = f"SELECT e.id FROM {NOTE_TO_ENTRIES} WHERE e.kind != 'section' AND {condition.sql} ORDER BY n.path, 1"
        return self.quotes([entry_id for (entry_id,) in self.db.execute(query, condition.values)])

    def quotes(self, ids: Sequence[int]) -> list[Quote]:
        rows = self.db.execute(
            "SELECT e.id, n.path, e.start_line, e.end_line, e.text, e.headings, e.table_header, e.date, "
            "n.tags || e.tags, (SELECT json_group_array(target) FROM links WHERE note = n.id AND entry = e.id), "
            "e.scope, n.scope, "
            f"n.fact_id, n.category, e.checksum FROM {ENTRY_TO_NOTE} WHERE e.id {IN_LIST}",
            (as_list(ids),),
        )
        quotes = {row[0]: _quote(row) for row in rows}
        if not quotes.keys() >= set(ids):
            raise IndexDamaged("an entry is missing from the catalog")
        return [quotes[entry_id] for entry_id in ids]


def _quote(row: sqlite3.Row) -> Quote:
    entry_id, path, start, end, text, headings, table_header, day, tags, links, *about_note, stored = row
    if stored != checksum(path, start, end, text):
        raise IndexDamaged("an entry does not match its checksum")
    trail = tuple(headings.split("\n")) if headings else ()
    tags, links = tuple(dict.fromkeys(tags.split())), tuple(json.loads(links))
    return Quote(entry_id, path, start, end, text, trail, table_header, day, tags, links, *about_note)
