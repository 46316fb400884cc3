"""The catalog's tables, and the rows that a note becomes."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.index.terms import key_of
from vault_indexer.notes.fact import DERIVED_FROM, GLOBAL, ID_PREFIX_CHARS, PLAIN_LINK, SUPERSEDES, wording_hash
from vault_indexer.notes.inline import OWN_WORDS, ends_in_a_question, meaning_of
from vault_indexer.notes.layout import date_of
from vault_indexer.notes.links import name_of, target_in_field
from vault_indexer.notes.model import Entry, Note
from vault_indexer.notes.projects import Project
from vault_indexer.notes.references import Target, as_cited, is_reference
from vault_indexer.notes.statements import ASKED
from vault_indexer.notes.text import entry_hash, same_name

POSITION_BITS = 24
NO_VECTOR = 0
# The values of `is_asked`: a line that is labelled as the user's request, and one that capture has marked as such too.
LABELLED_REQUEST, OWN_REQUEST = 1, 2

# `scope` is the one in force, and `own_scope` the one that is written. They differ where a fact follows its source.
# `standing`, `is_behind` and the last six columns of `citations` are filled in by `lineage.py`.
# `original` is filled in by `doubles.py`.
# `ring_claims` is filled in by `rings.py`. The fact `note` contests `rival` by superseding `fact`, or else `entry`.
# `text` and `body` are what a person sees. `source`, `veiled` and `written_body` are set where more is written.
# `parts` has the sub-items and labelled lines of entries that have several. A citation's `part` is a first line.
SCHEMA = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, generation INTEGER, path TEXT UNIQUE, stamp TEXT, digest TEXT,
    trusted INTEGER, mtime INTEGER, bytes INTEGER, entries INTEGER, statements INTEGER, skipped TEXT, warnings TEXT,
    fact_id TEXT, is_fact INTEGER, area TEXT, date TEXT, category TEXT, scope TEXT, own_scope TEXT, disputed INTEGER,
    standing TEXT, is_behind INTEGER, name TEXT, tags TEXT, names TEXT, written TEXT,
    is_of_a_day INTEGER, project TEXT, changed TEXT, branch TEXT, original INTEGER);
CREATE INDEX notes_with_stamps ON notes (trusted, stamp, path);
CREATE INDEX notes_by_generation ON notes (generation);
CREATE INDEX notes_by_fact ON notes (fact_id) WHERE fact_id IS NOT NULL;
CREATE INDEX notes_by_name ON notes (name, digest);
CREATE INDEX notes_by_date ON notes (date);
CREATE INDEX notes_by_standing ON notes (standing) WHERE standing IS NOT NULL;
CREATE INDEX notes_by_project ON notes (project, area, date, mtime);
CREATE INDEX notes_disputed ON notes (path) WHERE disputed;
CREATE INDEX notes_behind ON notes (id) WHERE is_behind;
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, kind TEXT, section INTEGER, date TEXT, text_key INTEGER, size INTEGER, scope TEXT,
    tags TEXT, own_scope TEXT, context_scopes TEXT, disputed INTEGER, hash INTEGER, unscoped_hash INTEGER,
    start_line INTEGER, end_line INTEGER, checksum INTEGER, headings TEXT, table_header TEXT,
    text TEXT, owners TEXT, project TEXT, is_asked INTEGER, parts INTEGER, source TEXT, veiled TEXT, speaker TEXT,
    is_a_question INTEGER);
CREATE INDEX entries_by_project ON entries (project) WHERE project != '';
CREATE INDEX entries_with_own_scope ON entries (own_scope) WHERE own_scope NOT NULL;
CREATE INDEX entries_tagged ON entries (tags) WHERE tags != '';
CREATE INDEX entries_asked ON entries (id) WHERE is_asked;
CREATE INDEX entries_by_text ON entries (text_key);
CREATE INDEX entries_by_date ON entries (date) WHERE date IS NOT NULL;
CREATE INDEX entries_by_hash ON entries (hash);
CREATE INDEX entries_by_unscoped_hash ON entries (unscoped_hash) WHERE unscoped_hash IS NOT NULL;
CREATE TABLE parts (
    note INTEGER, entry INTEGER, start_line INTEGER, end_line INTEGER, owners TEXT, hash INTEGER,
    PRIMARY KEY (note, entry, start_line)) WITHOUT ROWID;
CREATE INDEX parts_by_hash ON parts (hash);
CREATE TABLE facts (
    note INTEGER PRIMARY KEY, id TEXT, scope TEXT, entity TEXT, key TEXT, multi INTEGER, starts REAL, start_day TEXT,
    scheduled INTEGER, created REAL, until REAL, until_day TEXT, renewed REAL, expires REAL, wording TEXT,
    body_line INTEGER, fields TEXT, body TEXT, written_body TEXT, project_key TEXT);
CREATE INDEX facts_by_slot ON facts (entity, key, scope, starts);
CREATE INDEX facts_by_creation ON facts (created);
CREATE INDEX facts_by_wording ON facts (wording);
CREATE TABLE supersessions (note INTEGER, prefix TEXT, target TEXT, PRIMARY KEY (note, target)) WITHOUT ROWID;
CREATE INDEX supersessions_by_prefix ON supersessions (prefix);
CREATE TABLE citations (
    note INTEGER, kind TEXT, written TEXT, target TEXT, name TEXT, day TEXT, line INTEGER, hash INTEGER, owners TEXT,
    status TEXT, source INTEGER, entry INTEGER, part INTEGER, says INTEGER, is_repeat INTEGER);
CREATE INDEX citations_by_note ON citations (note);
CREATE INDEX citations_by_source ON citations (source);
CREATE INDEX citations_by_entry ON citations (entry);
CREATE TABLE ring_claims (ring INTEGER, note INTEGER, rival INTEGER, written TEXT, fact INTEGER, entry INTEGER);
CREATE INDEX ring_claims_by_note ON ring_claims (note);
CREATE TABLE links (note INTEGER, entry INTEGER, line INTEGER, type TEXT, target TEXT, name TEXT);
CREATE INDEX links_by_note ON links (note, entry);
CREATE INDEX links_by_name ON links (name);
CREATE TABLE titles (note INTEGER, title TEXT, PRIMARY KEY (note, title)) WITHOUT ROWID;
CREATE INDEX titles_by_title ON titles (title);
CREATE TABLE retired (note INTEGER PRIMARY KEY, generation INTEGER);
"""
TABLES_BY_NOTE = ("parts", "facts", "supersessions", "citations", "links", "titles")


def note_of(entry_id: int) -> int:
    return entry_id >> POSITION_BITS


def first_entry(note_id: int) -> int:
    return note_id << POSITION_BITS


def checksum(path: str, start: int, end: int, text: str) -> int:
    return zlib.crc32(f"{path} {start} {end} {text}".encode())


class NoteRows(NamedTuple):
    """A note's rows before it has an id: they lack the column `note`, and name an entry by its position."""

    note: dict[str, Any]
    entries: list[tuple[Any, ...]]
    parts: list[tuple[Any, ...]]
    titles: list[str]
    links: list[tuple[Any, ...]]
    fact: dict[str, object] | None
    supersessions: list[tuple[str, str]]
    citations: list[tuple[object, ...]]


def rows_of(note: Note) -> NoteRows:
    scope = note.scope or GLOBAL
    entries = list(enumerate(note.entries))
    links: list[tuple[int | None, int, str, str]] = [(None, *link) for link in note.field_links]
    links += [(position, entry.start_line, PLAIN_LINK, target) for position, entry in entries for target in entry.links]
    return NoteRows(
        note=_note_row(note, scope),
        entries=[_entry_row(note, scope, entry) for entry in note.entries],
        parts=[
            (position, *span, int(entry_hash(as_cited(part.written)), 16))
            for position, entry in entries
            if entry.parts
            for span, part in zip(entry.parts, entry.split(), strict=True)
        ],
        titles=list(map(same_name, note.titles)),
        links=[(*link, name_of(link[-1])) for link in links],
        fact=_fact_row(note, scope) | note.life._asdict() if note.life else None,
        supersessions=[(target[:ID_PREFIX_CHARS], target) for target in note.supersedes],
        citations=[(str(date_of(each[2]) or ""), *each) for each in _citations(note)],
    )


def insert_note(db: sqlite3.Connection, rows: NoteRows, about_file: Mapping[str, object]) -> None:
    note_id = _insert(db, "notes", {**about_file, **rows.note})
    first = first_entry(note_id)

    def id_at(position: int | None) -> int | None:
        return None if position is None else first + position

    db.executemany(
        f"INSERT INTO entries VALUES ({', '.join('?' * 27)})",
        [(entry_id, row[0], id_at(row[1]), *row[2:]) for entry_id, row in enumerate(rows.entries, first)],
    )
    for table, placed in (("parts", rows.parts), ("links", rows.links)):
        values = ((note_id, id_at(position), *rest) for position, *rest in placed)
        db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", values)
    db.executemany("INSERT OR IGNORE INTO titles VALUES (?, ?)", ((note_id, each) for each in rows.titles))
    if rows.fact:
        _insert(db, "facts", {"note": note_id, **rows.fact})
        db.executemany(
            "INSERT OR IGNORE INTO supersessions VALUES (?, ?, ?)", ((note_id, *each) for each in rows.supersessions)
        )
        columns = "note, day, kind, written, target, name, line, hash, owners"
        db.executemany(
            f"INSERT INTO citations ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((note_id, *each) for each in rows.citations),
        )


def _note_row(note: Note, scope: str) -> dict[str, object]:
    return {
        "path": note.path,
        "entries": sum(entry.kind != "section" for entry in note.entries),
        "warnings": "\n".join(note.warnings) or None,
        "statements": len(note.statements),
        "fact_id": note.id,
        "is_fact": note.is_fact,
        "date": note.date and note.date.isoformat(),
        "written": note.written and note.written.isoformat(),
        "is_of_a_day": note.is_of_a_day,
        "category": note.category,
        "scope": scope,
        "own_scope": scope,
        "disputed": note.disputed,
        "name": name_of(note.path),
        "tags": _tag_text(note.tags),
        "names": note.names,
        "project": note.project,
        "changed": note.changed and note.changed.isoformat(),
        "branch": "".join(note.items("branch")[:1]),
    }


def _fact_row(note: Note, scope: str) -> dict[str, object]:
    return {
        "id": note.id,
        "scope": scope,
        "fields": json.dumps(note.values),
        "project_key": Project.of_mark(note.project).key,
        "wording": wording_hash(note.body),
        "body_line": note.body_line,
        "body": note.body,
        "written_body": None if note.written_body == note.body else note.written_body,
    }


def _citations(note: Note) -> Iterator[tuple[str, str, str, str, int | None, int | None, str | None]]:
    """Each citation's kind and text, the path or id that it names, the name to watch for, and its line and hashes."""
    for kind in (DERIVED_FROM, SUPERSEDES):
        for written in note.items(kind):
            if is_reference(written):
                with suppress(UsageError):
                    path, line, _, cited_hash, owners = Target.parse(written.strip())
                    yield kind, written, path, name_of(path), line, int(cited_hash, 16) if cited_hash else None, owners
            elif kind == DERIVED_FROM:
                target = target_in_field(written)
                is_id = not written.startswith("[[") and not target.lower().endswith(".md")
                yield kind, written, target, name_of(target)[: ID_PREFIX_CHARS if is_id else None], None, None, None


def _insert(db: sqlite3.Connection, table: str, row: Mapping[str, object]) -> int:
    return db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row).lastrowid or 0


def _entry_row(note: Note, scope: str, entry: Entry) -> tuple[object, ...]:
    unscoped = as_cited(entry.written) if entry.scope or "<!--" in entry.written else entry.written
    return (
        entry.kind,
        entry.section,
        entry.date and entry.date.isoformat(),
        _text_key(entry),
        len(entry.text),
        entry.scope or scope,
        _tag_text(entry.tags),
        entry.scope,
        "\n".join(sorted(entry.context_scopes)),
        entry.disputed,
        int(entry_hash(entry.written), 16),
        None if unscoped == entry.written else int(entry_hash(unscoped), 16),
        entry.start_line,
        entry.end_line,
        checksum(note.path, entry.start_line, entry.end_line, entry.text),
        "\n".join(heading.replace("\n", " ") for heading in entry.headings),
        entry.table_header,
        entry.text,
        entry.owners,
        entry.project,
        _asking(entry),
        len(entry.parts),
        entry.source,
        entry.veiled,
        entry.speaker,
        ends_in_a_question(entry.text),
    )


def _asking(entry: Entry) -> int:
    if ASKED not in entry.text or entry.kind != "item" or not meaning_of(entry.text).startswith(f"{ASKED}: "):
        return 0
    return OWN_REQUEST if OWN_WORDS in entry.written.partition("\n")[0] else LABELLED_REQUEST


def _text_key(entry: Entry) -> int:
    meaning = meaning_of(entry.text, entry.table_header)
    # A heading that is only a date or a time is no result, and says nothing to a model.
    return NO_VECTOR if entry.kind == "section" and not any(map(str.isalpha, meaning)) else key_of(meaning)


def _tag_text(tags: Sequence[str]) -> str:
    """Each tag between spaces, so that SQL can test for one with `instr`."""
    return f" {' '.join(tags)} " if tags else ""
