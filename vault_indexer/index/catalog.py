"""The catalog: every note and entry as last read. It is the index's single commit point.

Each version of a note gets a new id, and an entry's id is its note's id and its position. Neighbours are
therefore consecutive, and anything derived catches up by reading the ids above the last that it saw.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer import faults
from vault_indexer.errors import IndexDamaged
from vault_indexer.index.database import connect, transaction
from vault_indexer.index.schema import POSITION_BITS, SCHEMA, TABLES_BY_NOTE, NoteRows, first_entry, insert_note
from vault_indexer.notes.fact import When, has_expired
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


class Searchable(NamedTuple):
    """An entry as the keyword index takes it. `context_scopes` are those of its note, headings and table's header."""

    note: int
    names: str
    is_fact: bool
    area: str
    entry: int
    kind: str
    scope: str
    project: str
    date: str | None
    text_key: int
    headings: str
    table_header: str
    text: str
    context_scopes: str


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
            # Forgotten text must not linger in free pages, and a supposition must never reach the file.
            self.db.execute("PRAGMA secure_delete = ON")
            self.db.execute("PRAGMA cache_spill = OFF")
            # In kilobytes. A search reads rows from all over the catalog, which the default of 2,000 keeps evicting.
            self.db.execute("PRAGMA cache_size = -8000")
            self.db.create_function("has_expired", 6, _has_expired, deterministic=True)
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

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """What is written inside is taken back at the end."""
        self.db.execute("BEGIN")
        try:
            yield
        finally:
            self.db.rollback()

    def next_generation(self) -> int:
        self.set_meta("generation", generation := self.generation + 1)
        return generation

    def differing(self, stamps: Mapping[str, Stamp]) -> list[str]:
        """Of a whole listing, the paths that are new, gone, or not trusted to be unchanged."""
        indexed = dict(self.db.execute("SELECT path, iif(trusted, stamp, NULL) FROM notes"))
        changed = [path for path, stamp in stamps.items() if indexed.pop(path, None) != stamp_text(stamp)]
        return changed + list(indexed)

    def known(self, under: Iterable[str]) -> dict[str, Known]:
        """The notes at or below these paths. The empty path stands for the whole vault."""
        found: dict[str, Known] = {}
        for path in under:
            query = "SELECT path, id, stamp, digest, trusted FROM notes"
            # "0" follows "/", so the range is all that lies inside the folder.
            inside = "WHERE path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0')"
            rows = self.db.execute(f"{query} {inside}", (path,)) if path else self.db.execute(query)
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
        self.db.execute("INSERT OR REPLACE INTO retired VALUES (?, ?)", (note_id, generation))

    def add(
        self, rows: NoteRows, area: str, stamp: Stamp, digest: str, trusted: bool, skipped: str | None, generation: int
    ) -> None:
        about_file = {"stamp": stamp_text(stamp), "bytes": stamp[0], "mtime": stamp[1] // 10**9, "digest": digest}
        about_reading = {"area": area, "trusted": trusted, "skipped": skipped, "generation": generation}
        insert_note(self.db, rows, about_file | about_reading)

    def project_marks(self) -> list[str]:
        """This query steps from one project to the next in the index, and so reads one entry of each."""
        following = "SELECT min(project) FROM entries WHERE project != '' AND project > mark"
        steps = f"SELECT '' UNION ALL SELECT ({following}) FROM marks WHERE mark NOT NULL"
        query = f"WITH RECURSIVE marks(mark) AS ({steps}) SELECT mark FROM marks WHERE mark != ''"
        return [mark for (mark,) in self.db.execute(query)]

    def has_a_fact_among(self, notes: Iterable[int]) -> bool:
        return bool(self.db.execute(f"SELECT 1 FROM facts WHERE note {IN_LIST}", (as_list(notes),)).fetchone())

    def cited_names(self) -> set[str]:
        return {name for (name,) in self.db.execute("SELECT DISTINCT name FROM citations")}

    def notes_since(self, generation: int) -> list[int]:
        return [row[0] for row in self.db.execute("SELECT id FROM notes WHERE generation > ?", (generation,))]

    def retired_since(self, generation: int) -> list[int]:
        return [row[0] for row in self.db.execute("SELECT note FROM retired WHERE generation > ?", (generation,))]

    def forget_retired(self, up_to: int) -> None:
        self.db.execute("DELETE FROM retired WHERE generation <= ?", (up_to,))

    def searchable_since(self, generation: int) -> Iterator[Searchable]:
        """The entries of the notes that are new since then. A note's entries are consecutive."""
        rows = self.db.execute(
            "SELECT n.id, n.names, n.is_fact, n.area, e.id, e.kind, e.scope, e.project, e.date, e.text_key, "
            "e.headings, e.table_header, e.text, n.scope || char(10) || e.context_scopes "
            f"FROM {NOTE_TO_ENTRIES} WHERE n.generation > ?",
            (generation,),
        )
        return map(Searchable._make, rows)


def _has_expired(until: float | None, until_day: str | None, expires: float | None, *moment: Any) -> bool:
    return has_expired(until, until_day, expires, When(*moment))
