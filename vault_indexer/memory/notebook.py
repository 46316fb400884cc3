"""`vault.notes`: any note, fact or not."""

import datetime
from dataclasses import dataclass

from vault_indexer.errors import Conflict
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, Saved
from vault_indexer.memory.moving import Moved, move
from vault_indexer.notes.layout import date_of
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.text import naming


@dataclass(frozen=True)
class Source:
    """A note's bytes as they are, secrets included."""

    path: str
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Edited(Saved):
    path: str
    warnings: list[str]


@dataclass(frozen=True)
class DailyLog:
    date: datetime.date
    path: str
    entries: int


class Notebook:
    def __init__(self, access: Access) -> None:
        self._access = access

    def daily_logs(self) -> list[DailyLog]:
        """The vault's own notes that are named by date, the oldest first."""
        library = self._access.as_owner().library
        query = "SELECT path, entries FROM notes WHERE date NOT NULL AND fact_id IS NULL ORDER BY date, path"
        rows = library.read(lambda snapshot: snapshot.catalog.db.execute(query).fetchall())
        return [
            DailyLog(day, path, n) for path, n in rows if not library.tree.is_extra(path) and (day := date_of(path))
        ]

    def source(self, target: str) -> Source:
        """For an editor, and so for the owner only."""
        page = self._access.as_owner().page(target)
        return Source(self._access.take(Change(self._access.library.root), page), page.data)

    def replace(self, source: Source, data: bytes, *, dry_run: bool = False, allow_secret: bool = False) -> Edited:
        """Saves what an editor made of `source`, unless the note has changed since."""

        def plan(change: Change) -> list[str]:
            if self.source(source.path) != source:
                raise Conflict(f"{source.path} was changed by someone else while you edited it")
            with naming(source.path):
                note = parse_note(source.path, data)
            change.base(source.path, source.data)
            change.write(source.path, data)
            change.describe("edit", f"Edit fact {note.id[:8]}" if note.id else "Edit a note", note.id)
            return list(note.warnings)

        warnings, saved = self._access.change(plan, dry_run, allow_secret)
        return Edited(**vars(saved), path=source.path, warnings=warnings)

    def move(self, target: str, destination: str, *, dry_run: bool = False) -> Moved:
        """To a new path or into a folder. Links to it are rewritten, and a fact keeps its id and its scope."""
        return move(self._access.as_owner(), target, destination, dry_run)
