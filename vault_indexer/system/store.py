"""The device store: one SQLite file for what this device knows about a vault, and the notes do not.

It holds records. Each has a kind, a key within that kind, a JSON value and the time at which it was written.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from vault_indexer.errors import StoreUnavailable
from vault_indexer.system.store_file import Statement, row_of, run
from vault_indexer.system.working_copy import state_folder

_WAIT_SECONDS, _HURRIED_WAIT_SECONDS = 10.0, 0.2
_LAST_CHARACTER = "\U0010ffff"


class Stored(NamedTuple):
    """A record's value, and the epoch time at which it was written."""

    value: Any
    at: float


class RecordEdit(NamedTuple):
    """None is a record that is not there."""

    kind: str
    key: str
    before: Stored | None
    after: Stored | None


class DeviceStore:
    """Each call is one transaction, and raises StoreUnavailable if the file cannot be used.

    A write is on the disk when it returns, and what it replaced is gone from the disk. A store that is `hurried`
    serves hooks instead: it hardly waits, leaves syncing to a later write, and takes any failure for an empty answer.
    """

    def __init__(self, root: str, *, hurried: bool = False) -> None:
        self._root, self._is_hurried, self._folder = root, hurried, ""

    def get(self, kind: str, key: str) -> Any:
        """The value, or None."""
        found = self.stored(kind, key)
        return found and found.value

    def stored(self, kind: str, key: str) -> Stored | None:
        return self._select("key = ?", kind, key).get(key)

    def records(self, kind: str, prefix: str = "", since: float = 0) -> dict[str, Stored]:
        """Those whose keys start with `prefix`, the oldest first."""
        return self._select("key >= ? AND key < ? AND at >= ?", kind, prefix, prefix + _LAST_CHARACTER, since)

    def having(self, kind: str, words: str, since: float = 0) -> dict[str, Stored]:
        """Those whose keys have these words anywhere, the oldest first."""
        return self._select("instr(key, ?) AND at >= ?", kind, words, since)

    def values(self, kind: str, prefix: str = "") -> dict[str, Any]:
        return {key: each.value for key, each in self.records(kind, prefix).items()}

    def keys(self, kind: str) -> list[str]:
        return [key for (key,) in self._run([("SELECT key FROM records WHERE kind = ?", (kind,))], writes=False)]

    def kinds(self) -> list[str]:
        """Those that have a record."""
        return [kind for (kind,) in self._run([("SELECT DISTINCT kind FROM records ORDER BY kind", ())], writes=False)]

    def put(self, kind: str, values: Mapping[str, object]) -> None:
        now = time.time()
        self.apply(RecordEdit(kind, key, None, Stored(value, now)) for key, value in values.items())

    def delete(self, kind: str, keys: Iterable[str]) -> None:
        self.apply(RecordEdit(kind, key, None, None) for key in keys)

    def apply(self, edits: Iterable[RecordEdit]) -> None:
        """Leaves each record as it is `after` its edit, whatever it was."""
        self._run([_statement_for(edit) for edit in edits], writes=True)

    def keep_newest(self, kind: str, count: int) -> None:
        newest = "SELECT rowid FROM records WHERE kind = ?1 ORDER BY at DESC, rowid DESC LIMIT ?2"
        self._run([(f"DELETE FROM records WHERE kind = ?1 AND rowid NOT IN ({newest})", (kind, count))], writes=True)

    def expire(self, kind: str, seconds: float) -> None:
        """Deletes the records that are older than that."""
        self._run([("DELETE FROM records WHERE kind = ? AND at < ?", (kind, time.time() - seconds))], writes=True)

    def _select(self, condition: str, *values: str | float) -> dict[str, Stored]:
        query = f"SELECT key, value, at FROM records WHERE kind = ? AND {condition} ORDER BY at, rowid"
        found = {}
        for key, value, at in self._run([(query, values)], writes=False):
            with suppress(ValueError):  # SQLite does not notice a changed byte in a value.
                found[key] = Stored(json.loads(value), at)
        return found

    def _run(self, statements: Sequence[Statement], writes: bool) -> list[Any]:
        if not statements:
            return []
        if not (self._is_hurried and self._folder):  # A hurried store lasts for one request, and looks once.
            self._folder = state_folder(self._root)
        folder, wait = self._folder, _HURRIED_WAIT_SECONDS if self._is_hurried else _WAIT_SECONDS
        try:
            return run(folder, statements, wait, writes=writes, syncs=writes and not self._is_hurried)
        except (OSError, UnicodeError, sqlite3.Error, StoreUnavailable) as error:
            if self._is_hurried:
                return []
            if isinstance(error, StoreUnavailable):
                raise
            raise StoreUnavailable(
                f"cannot use the device store in {folder} ({error}); free some space or check permissions"
            ) from error


def _statement_for(edit: RecordEdit) -> Statement:
    if edit.after is None:
        return "DELETE FROM records WHERE kind = ? AND key = ?", (edit.kind, edit.key)
    return "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", row_of(edit.kind, edit.key, *edit.after)
