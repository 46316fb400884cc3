"""SQLite as the index uses it: explicit transactions, and errors sorted into damage, contention and the rest."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vault_indexer.errors import Busy, IndexDamaged

_ENVIRONMENT = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def connect(path: Path, wait: float = 1) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)


@contextmanager
def transaction(db: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {kind}")
    with db:
        yield


@contextmanager
def sorted_errors() -> Iterator[None]:
    """Raises Busy, OSError for a disk that is full or failing, or IndexDamaged."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise Busy("another vault process is writing the index; try again") from error
        if code in _ENVIRONMENT:
            raise OSError(str(error)) from error
        raise IndexDamaged(str(error)) from error
    except UnicodeDecodeError as error:  # SQLite quotes a garbled schema in its message.
        raise IndexDamaged(str(error)) from error
