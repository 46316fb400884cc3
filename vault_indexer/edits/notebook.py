"""`vault.notes`: any note, fact or not."""

import datetime
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from vault_indexer.conversations.state import States, name_of
from vault_indexer.edits.following import follow_value, follow_words
from vault_indexer.edits.moving import Moved, move
from vault_indexer.errors import Conflict
from vault_indexer.notes.layout import TRANSCRIPTS, date_of
from vault_indexer.notes.links import resolve
from vault_indexer.notes.model import Entry
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.projects import GENERAL
from vault_indexer.notes.references import Target, reference_to
from vault_indexer.notes.text import naming
from vault_indexer.view.entries import Quote
from vault_indexer.view.filter import Day, Filter, Names
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved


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


@dataclass(frozen=True)
class Referenced:
    """An entry with its reference. Only a line of a conversation has a `speaker`, and only a row a `table_header`."""

    ref: str
    text: str
    speaker: str = ""
    table_header: str = ""


def _referenced(path: str, entry: Entry | Quote) -> Referenced:
    return Referenced(reference_to(path, entry), entry.text, entry.speaker, entry.table_header)


class Notebook:
    def __init__(self, access: Access) -> None:
        self._access = access

    def daily_logs(self) -> list[DailyLog]:
        """The vault's own notes that are named by date, the oldest first."""
        notes = self._access.as_owner().open_view().notes.all()
        own = (note for note in notes if not self._access.library.tree.is_extra(note.path))
        logs = [DailyLog(day, note.path, note.statements) for note in own if (day := date_of(note.path))]
        return sorted(logs, key=lambda log: log.date)

    def paths(
        self, *, since: Day = None, until: Day = None, tag: Names = None, category: Names = None, path: Names = None
    ) -> list[str]:
        """Of the notes that have an entry which passes a search's filters."""
        view = self._access.open_view()
        return sorted(view.entries(Filter.parse(view.today, since, until, tag, category, path, None)).paths())

    def passing(
        self, most: int, *, as_of: Day = None, include_superseded: bool = False, **filters: Any
    ) -> tuple[list[Referenced], int]:
        """For a search's filters with no query: the first entry of so many notes, and how many notes pass in all."""
        view = self._access.open_view().at(as_of, include_superseded)
        names = ("since", "until", "tag", "category", "path", "source")
        entries = view.entries(Filter.parse(view.today, *map(filters.get, names)))

        def firsts() -> tuple[list[Referenced], int]:
            paths = entries.paths()
            notes = (entries.narrowed(notes=[path]).all() for path in paths[:most])
            quotes = (min(own, key=lambda each: each.kind == "property") for own in notes if own)
            return [_referenced(each.path, each) for each in quotes], len(paths)

        return view.at_once(firsts)

    def of_conversation(self, target: str) -> list[str]:
        """The paths of a conversation's notes in order, by one of those paths or by the hash of its id."""
        view = self._access.as_owner().open_view()
        if target.startswith(TRANSCRIPTS):
            return view.notes.of_conversation(target.rpartition("/")[2][len("2026-03-02-") :].partition(".")[0])
        id = States(view.library.root, hurried=True).of(target).id
        return view.notes.of_conversation(name_of(id) if id else target[:10])

    def tags(self) -> list[str]:
        return self._access.open_view().notes.tags()

    def project_finder(self) -> Callable[[Iterable[str]], set[str]]:
        """Gives a function from paths to the marks of their notes' projects. The empty mark is the general memory."""
        at = self._access.open_view().notes.at
        return lambda paths: {note.project for note in map(at, paths) if note} or {GENERAL}

    def link_finder(self) -> Callable[[str, str], str | None]:
        """Gives a function from a link and the path of its note to the path that it leads to, all in one View."""
        named = cache(self._access.open_view().links.named)
        return lambda written, source: resolve(written, source, named)

    def entries(self, target: str) -> list[Referenced]:
        """The entries of a note, or of `PATH:FIRST-LAST`, each with its reference."""
        page = self._access.open_view().page(wanted := Target.parse(target))
        return [_referenced(page.note.path, entry) for entry in page.entries_at(wanted)]

    def name_hider(self) -> Callable[[str], str]:
        """It puts a stand-in for the path of each note that this reader sees only some lines of."""
        stand_ins = self._access.open_view().notes.stand_ins()
        paths = "|".join(map(re.escape, sorted(stand_ins, key=len, reverse=True))) or "(?!)"
        return partial(re.compile(rf"(?<![\w-])(?:{paths})").sub, lambda path: stand_ins[path[0]])

    def source(self, target: str) -> Source:
        """For an editor, and so for the owner only."""
        page = self._access.as_owner().open_view().page(target)
        self._access.library.tree.require_own(page.note.path)
        return Source(page.note.path, page.data)

    def replace(self, source: Source, data: bytes, *, dry_run: bool = False, allow_secret: bool = False) -> Edited:
        """Saves what an editor made of `source`, unless the note has changed since."""

        def plan(change: Change) -> tuple[str, list[str]]:
            if (page := change.view.page(source.path)).data != source.data:
                raise Conflict(f"{source.path} was changed by someone else while you edited it")
            with naming(source.path):
                note = parse_note(source.path, data)
            change.take(page)
            change.write(source.path, data)
            change.describe("edit", f"Edit fact {note.id[:8]}" if note.id else "Edit a note", note.id)
            warnings = [*note.warnings, *follow_value(change, page.note)]
            return follow_words(change, page.note), warnings

        (path, warnings), saved = self._access.as_owner().change(plan, dry_run, allow_secret)
        return Edited(**vars(saved), path=path, warnings=warnings)

    def create(self, path: str, data: bytes, *, dry_run: bool = False, allow_secret: bool = False) -> Edited:
        """Saves an editor's text, frontmatter and all, where there is no note."""

        def plan(change: Change) -> tuple[str, list[str]]:
            if change.exists(name := change.new_path(path)):
                raise Conflict(f"{name} was written by someone else while you edited it")
            with naming(name):
                note = parse_note(name, data)
            change.write(name, data)
            change.describe("edit", "Write a note", note.id)
            return name, list(note.warnings)

        (name, warnings), saved = self._access.as_owner().change(plan, dry_run, allow_secret)
        return Edited(**vars(saved), path=name, warnings=warnings)

    def move(self, target: str, destination: str, *, dry_run: bool = False) -> Moved:
        """To a new path or into a folder. Links to it are rewritten, and a fact keeps its id and its scope."""
        return move(self._access.as_owner(), target, destination, dry_run)
