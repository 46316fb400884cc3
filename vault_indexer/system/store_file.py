"""The device store's file: how it is opened, brought up from earlier releases, and made anew if it is damaged.

A process keeps its connection open. Closing one syncs the write-ahead log, and a hook must not wait for the disk.
"""

import atexit
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer import faults, places
from vault_indexer.errors import Busy, StoreUnavailable
from vault_indexer.system.locks import file_lock

FILE = "device.db"
SET_ASIDE = "damaged-device.db"
# The kind of the record that says that a damaged file was replaced.
DAMAGE = "damage"
EARLIER_STORES = (
    *("recall.db", "upkeep.db", "proposals", "drafts", "hand-overs"),
    *("sync.json", "accepted-devices", "device", "backlog-counted"),
)
_VERSION = 1
_SCHEMA = "CREATE TABLE records (kind TEXT, key TEXT, value TEXT, at REAL, PRIMARY KEY (kind, key))"
_ADD = "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?)"
# Each new process reads the whole log, so that is kept short.
_PRAGMAS = ("journal_mode = WAL", "secure_delete = ON", "wal_autocheckpoint = 200", "journal_size_limit = 0")
# Wherever SQLite syncs, it then uses F_FULLFSYNC on macOS. Linux ignores this.
_FULL_SYNC = "fullfsync = ON"

Statement = tuple[str, Sequence[object]]


class _Open(NamedTuple):
    """`stamp` tells whether the connection is still this process's own, and still to the file that has the name."""

    stamp: tuple[object, ...]
    db: sqlite3.Connection


_guard = threading.Lock()
_open: _Open | None = None


def run(folder: str, statements: Sequence[Statement], wait: float, *, writes: bool, syncs: bool) -> list[Any]:
    """Runs the statements in one transaction, and gives the rows of the last."""
    file = Path(folder, FILE)
    if not _guard.acquire(timeout=wait):
        raise TimeoutError("another thread is using it")
    try:
        stamp = _stamp_of(file)
        try:
            return _execute(_connection(file, wait), statements, wait, writes, syncs)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            _make_anew(file, stamp, wait)
            return _execute(_connection(file, wait), statements, wait, writes, syncs)
    except Busy as error:
        raise StoreUnavailable(str(error)) from None
    finally:
        _guard.release()


def row_of(kind: str, key: str, value: object, at: float) -> tuple[str, str, str, float]:
    return kind, key, json.dumps(value), at


@atexit.register
def close() -> None:
    global _open
    if _open:
        _open.db.close()
    _open = None


def _execute(
    db: sqlite3.Connection, statements: Sequence[Statement], wait: float, writes: bool, syncs: bool
) -> list[Any]:
    db.execute(f"PRAGMA busy_timeout = {int(1000 * wait)}")
    db.execute(f"PRAGMA synchronous = {'FULL' if syncs else 'NORMAL'}")
    with _transaction(db, writes):
        _version_of(db)
        rows = [db.execute(*statement).fetchall() for statement in statements][-1]
    if syncs:
        _empty_the_log(db, wait)
    return rows


def _empty_the_log(db: sqlite3.Connection, wait: float) -> None:
    """Until the log is emptied, it and the file still have the pages as they were."""
    deadline = time.monotonic() + wait
    # SQLite waits for readers and writers, but gives up at once if another process is emptying the log too.
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() >= deadline:
            raise TimeoutError("another process keeps it open for reading")
        time.sleep(0.01)


@contextmanager
def _transaction(db: sqlite3.Connection, writes: bool = True) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
    with db:
        yield


def _connection(file: Path, wait: float) -> sqlite3.Connection:
    global _open
    # A process of an earlier release may still be writing its own files.
    has_earlier = file.parent.is_dir() and not set(os.listdir(file.parent)).isdisjoint(EARLIER_STORES)
    if _open and _open.stamp == _stamp_of(file) and not has_earlier:
        return _open.db
    close()
    with _alone(file, wait):
        db = _connect(file, wait)
        try:
            if has_earlier:
                _take_in_earlier_stores(db, file.parent)
        except BaseException:
            db.close()
            raise
        _open = _Open(_stamp_of(file), db)
    return db


@contextmanager
def _alone(file: Path, wait: float) -> Iterator[None]:
    """No two processes create, migrate or replace the file at once."""
    with file_lock(Path(places.make_private(str(file.parent)), "device.lock"), wait):
        yield


def _stamp_of(file: Path) -> tuple[object, ...]:
    try:
        return os.getpid(), file, file.stat().st_ino
    except FileNotFoundError:
        return ()


def _connect(file: Path, wait: float) -> sqlite3.Connection:
    if not file.exists():
        for suffix in ("-wal", "-shm"):  # A log that has lost its file must not be read into a new one.
            Path(f"{file}{suffix}").unlink(missing_ok=True)
        file.touch(0o600)  # SQLite gives its other files the same mode.
    db = sqlite3.connect(file, timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        is_new = not _version_of(db)
        for pragma in (_FULL_SYNC, *_PRAGMAS):
            db.execute(f"PRAGMA {pragma}")
        if is_new:
            with _transaction(db):
                db.execute(_SCHEMA)
                db.execute(f"PRAGMA user_version = {_VERSION}")
    except BaseException:
        db.close()
        raise
    return db


def _version_of(db: sqlite3.Connection) -> int:
    if (version := int(db.execute("PRAGMA user_version").fetchone()[0])) > _VERSION:
        raise StoreUnavailable("a newer release has written this device's store; upgrade vault-indexer")
    return version


def _take_in_earlier_stores(db: sqlite3.Connection, folder: Path) -> None:
    """The files go only once their records are on the disk. After a crash, the next process does it all again."""
    from vault_indexer.system.earlier_stores import records_in, remove_from

    db.execute("PRAGMA synchronous = FULL")
    with _transaction(db):
        db.executemany(_ADD, starmap(row_of, records_in(folder)))
        faults.reach("store:migrating")
    faults.reach("store:migrated")
    remove_from(folder, EARLIER_STORES)


def _make_anew(file: Path, stamp: tuple[object, ...], wait: float) -> None:
    """Does nothing if another process has replaced the file since it had that `stamp`."""
    close()
    with _alone(file, wait):
        if _stamp_of(file) == stamp:
            file.replace(file.with_name(SET_ASIDE))
            with closing(_connect(file, wait)) as db:
                db.execute(_ADD, row_of(DAMAGE, "", True, time.time()))
