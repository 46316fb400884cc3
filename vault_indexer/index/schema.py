"""The catalog's tables, and the rows that a note becomes."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Mapping, Sequence

from vault_indexer.notes.fact import GLOBAL, PLAIN_LINK, wording_hash
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.links import name_of
from vault_indexer.notes.model import Entry, Note

POSITION_BITS = 24
NO_VECTOR = 0
# A shorter prefix in a note's frontmatter could come to mean another fact.
ID_PREFIX_CHARS = 8

SCHEMA = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, generation INTEGER, path TEXT UNIQUE, stamp TEXT, digest TEXT,
    trusted INTEGER, mtime INTEGER, bytes INTEGER, entries INTEGER, skipped TEXT, warnings TEXT, fact_id TEXT,
    date TEXT, category TEXT, scope TEXT, disputed INTEGER, name TEXT, tags TEXT, names TEXT);
CREATE INDEX notes_by_generation ON notes (generation);
CREATE INDEX notes_by_fact ON notes (fact_id) WHERE fact_id IS NOT NULL;
CREATE INDEX notes_by_name ON notes (name);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, kind TEXT, section INTEGER, date TEXT, text_key INTEGER, size INTEGER, scope TEXT,
    tags TEXT, start_line INTEGER, end_line INTEGER, checksum INTEGER, headings TEXT, table_header TEXT, text TEXT);
CREATE INDEX entries_by_text ON entries (text_key);
CREATE TABLE facts (
    note INTEGER PRIMARY KEY, id TEXT, scope TEXT, entity TEXT, key TEXT, multi INTEGER, starts REAL, start_day TEXT,
    scheduled INTEGER, created REAL, until REAL, until_day TEXT, renewed REAL, expires REAL, wording TEXT,
    body_line INTEGER, fields TEXT, body TEXT);
CREATE INDEX facts_by_slot ON facts (entity, key, scope, starts);
CREATE INDEX facts_by_wording ON facts (wording);
CREATE TABLE supersessions (note INTEGER, prefix TEXT, target TEXT, PRIMARY KEY (note, target)) WITHOUT ROWID;
CREATE INDEX supersessions_by_prefix ON supersessions (prefix);
CREATE TABLE links (note INTEGER, entry INTEGER, line INTEGER, type TEXT, target TEXT, name TEXT, scope TEXT);
CREATE INDEX links_by_note ON links (note, entry);
CREATE INDEX links_by_name ON links (name);
CREATE TABLE retired (note INTEGER PRIMARY KEY, generation INTEGER);
"""
TABLES_BY_NOTE = ("facts", "supersessions", "links")


def note_of(entry_id: int) -> int:
    return entry_id >> POSITION_BITS


def first_entry(note_id: int) -> int:
    return note_id << POSITION_BITS


def checksum(path: str, start: int, end: int, text: str) -> int:
    return zlib.crc32(f"{path} {start} {end} {text}".encode())


def insert_note(db: sqlite3.Connection, note: Note, about_file: Mapping[str, object]) -> None:
    scope = note.scope or GLOBAL
    row = {
        **about_file,
        "path": note.path,
        "entries": sum(entry.kind != "section" for entry in note.entries),
        "warnings": "\n".join(note.warnings) or None,
        "fact_id": note.id,
        "date": note.date and note.date.isoformat(),
        "category": note.category,
        "scope": scope,
        "disputed": note.disputed,
        "name": name_of(note.path),
        "tags": _tag_text(note.tags),
        "names": note.names,
    }
    note_id = _insert(db, "notes", row)
    first = first_entry(note_id)
    db.executemany(
        "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (_entry_row(note.path, scope, first, position, entry) for position, entry in enumerate(note.entries)),
    )
    links: list[tuple[int | None, int, str, str, str]] = [(None, *link, scope) for link in note.field_links]
    links += [
        (first + position, entry.start_line, PLAIN_LINK, target, entry.scope or scope)
        for position, entry in enumerate(note.entries)
        for target in entry.links
    ]
    db.executemany(
        "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)",
        ((note_id, entry, line, kind, target, name_of(target), who) for entry, line, kind, target, who in links),
    )
    if note.life:
        about_text = {"wording": wording_hash(note.body), "body_line": note.body_line, "body": note.body}
        about_fact = {"note": note_id, "id": note.id, "scope": scope, "fields": json.dumps(note.values)}
        _insert(db, "facts", about_fact | about_text | note.life._asdict())
        db.executemany(
            "INSERT OR IGNORE INTO supersessions VALUES (?, ?, ?)",
            ((note_id, target[:ID_PREFIX_CHARS], target) for target in note.supersedes),
        )


def _insert(db: sqlite3.Connection, table: str, row: Mapping[str, object]) -> int:
    return db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row).lastrowid or 0


def _entry_row(path: str, scope: str, first: int, position: int, entry: Entry) -> tuple[object, ...]:
    return (
        first + position,
        entry.kind,
        None if entry.section is None else first + entry.section,
        entry.date and entry.date.isoformat(),
        _text_key(entry),
        len(entry.text),
        entry.scope or scope,
        _tag_text(entry.tags),
        entry.start_line,
        entry.end_line,
        checksum(path, entry.start_line, entry.end_line, entry.text),
        "\n".join(heading.replace("\n", " ") for heading in entry.headings),
        entry.table_header,
        entry.text,
    )


def _text_key(entry: Entry) -> int:
    meaning = meaning_of(entry.text, entry.table_header)
    # A heading that is only a date or a time is no result, and says nothing to a model.
    return NO_VECTOR if entry.kind == "section" and not any(map(str.isalpha, meaning)) else key_of(meaning)


def key_of(meaning: str) -> int:
    return int.from_bytes(hashlib.blake2b(meaning.encode(), digest_size=8).digest(), signed=True)


def _tag_text(tags: Sequence[str]) -> str:
    """Each tag between spaces, so that SQL can test for one with `instr`."""
    return f" {' '.join(tags)} " if tags else ""
