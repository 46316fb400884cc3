"""Whole notes as the index knows them, among those that the reader may see."""

import json
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from vault_indexer.errors import NotFound
from vault_indexer.index.catalog import ENTRY_TO_NOTE
from vault_indexer.index.doubles import IS_NO_DOUBLE
from vault_indexer.notes.layout import AREAS, has_a_telling_name
from vault_indexer.notes.links import name_of
from vault_indexer.notes.text import digest, same_name
from vault_indexer.view.reading import Reading
from vault_indexer.view.sql import Sql, among

MIN_ID_PREFIX = 4
STAND_INS = "@unnamed/"


class Listed(NamedTuple):
    """A note's row in the index. `id` is set for a fact, and for any other note in a category folder."""

    path: str
    id: str | None
    is_fact: bool
    scope: str
    category: str | None
    area: str
    date: str | None
    entries: int
    statements: int
    disputed: bool
    digest: str
    project: str
    changed: str | None


class Problem(NamedTuple):
    """A note that could not be read cleanly.

    `skipped` says why the note is not searchable, and `warnings` what is wrong in one that is.
    """

    path: str
    skipped: str | None
    warnings: list[str]


class Notes:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def all(self) -> list[Listed]:
        return self._select(Sql())

    def at(self, path: str) -> Listed | None:
        return next(iter(self._select(Sql("n.path = ?", (path,)))), None)

    def named(self, name: str) -> list[Listed]:
        """The notes whose file has this name, as `name_of` gives it."""
        return self._select(Sql("n.name = ?", (name,)))

    def ending_in(self, end: str) -> list[str]:
        """The note at this path, or else those whose paths end in it, the shortest first. `.md` may be left out."""
        end = same_name(end).removesuffix(".md") + ".md"
        named = Sql("n.name = ?", (name_of(end),)) & self._reading.conversations_in_focus()
        if whole := [note.path for note in self._select(named) if same_name(note.path) == end]:
            return whole
        originals = self._select(named & Sql(IS_NO_DOUBLE), "length(n.path), n.path")
        return [note.path for note in originals if same_name(note.path).endswith(f"/{end}")]

    def titled(self, title: str) -> list[Listed]:
        """The notes that have this title, alias or first heading."""
        return self._select(Sql("n.id IN (SELECT note FROM titles WHERE title = ?)", (same_name(title),)))

    def under(self, folder: str) -> list[Listed]:
        """A folder's notes at any depth, in the projects that are in focus. `folder` ends in a slash, or is empty."""
        inside = Sql("lower(substr(n.path, 1, length(?))) = lower(?)", (folder, folder))
        in_focus = among("n.project", self._reading.projects_in_focus()) & self._reading.conversations_in_focus()
        return self._select(inside & in_focus)

    def in_projects(self, marks: list[str]) -> list[Listed]:
        """The notes that are filed as a whole under one of these marks, the last written first."""
        return self._select(among("n.project", marks) & Sql("n.area != 'transcripts'"), "n.mtime DESC, n.path")

    def conversations(self, marks: Iterable[str] | None, most: int) -> list[Listed]:
        """The latest notes of the conversations in these projects."""
        which = among("n.project", None if marks is None else list(marks)) & Sql("n.area = 'transcripts'")
        return self._select(which, f"n.date DESC, n.mtime DESC LIMIT {most}")

    def of_conversation(self, name: str) -> list[str]:
        """The paths of the notes that are named DATE-NAME, or DATE-NAME.2 and so on, in the order of their writing."""
        is_named = Sql("substr(name, 12) = ?1 OR substr(name, 12, length(?1) + 1) = ?1 || '.'", (name.casefold(),))
        ids = [id for (id,) in self._reading.rows(f"SELECT id FROM notes WHERE {is_named.text}", is_named.values)]
        found = self._select(among("n.id", ids) & Sql("n.area = 'transcripts'"), "n.date, length(n.name), n.name")
        return [note.path for note in found]

    def dated_in_memory(self) -> list[Listed]:
        """The notes of the source `memory` that have a date, without the doubles. The newest come first."""
        areas = [area for area in AREAS if self._reading.layout.source_of(area) == "memory"]
        which = among("n.area", areas) & Sql("n.date NOT NULL") & Sql(IS_NO_DOUBLE)
        return self._select(which, "n.date DESC")

    def at_root(self, file_name: str) -> list[str]:
        """The paths of a root file in any letter case. The reader may see only some of its lines, or none."""
        query = "SELECT path FROM notes WHERE name = ? AND instr(path, '/') = 0 AND skipped IS NULL ORDER BY path"
        return [path for (path,) in self._reading.rows(query, (name_of(file_name),))]

    def stand_ins(self) -> dict[str, str]:
        """For each note that the reader may come across but not know the name of, a path that says nothing."""
        request, audience = self._reading.request, self._reading.audience
        if audience.scopes is None:
            return {}
        if audience.scopes not in request.stand_ins:
            note_seen, line_seen = among("n.scope", sorted(audience.scopes)), self._reading.visible("e.scope")
            query = (
                f"SELECT DISTINCT n.path FROM {ENTRY_TO_NOTE} WHERE e.own_scope NOT NULL AND {line_seen.text} "
                f"AND NOT {note_seen.text} UNION SELECT n.path FROM citations c JOIN notes n ON n.id = c.source "
                f"WHERE NOT {note_seen.text}"
            )
            paths = (path for (path,) in self._reading.rows(query, line_seen.values + 2 * note_seen.values))
            request.stand_ins[audience.scopes] = {path: _stand_in(path) for path in paths if has_a_telling_name(path)}
        return request.stand_ins[audience.scopes]

    def shown_name(self, path: str) -> str:
        return self.stand_ins().get(path, path)

    def with_ids(self) -> list[Listed]:
        return self._select(Sql("n.fact_id NOT NULL"))

    def disputed(self) -> list[Listed]:
        return self._select(Sql("n.disputed"))

    def with_id_starting(self, start: str, at_least: int) -> list[Listed]:
        """A `start` of under `at_least` characters must be a whole id."""
        start = start.casefold()
        end = start + "\U0010ffff" if len(start) >= at_least else start
        return self._select(Sql("n.fact_id BETWEEN ? AND ?", (start, end)), "n.fact_id, n.path LIMIT 6")

    def path_of_id(self, prefix: str) -> str:
        """The one note whose id is, or starts with, `prefix`."""
        found = self.with_id_starting(prefix, MIN_ID_PREFIX)
        found = [note for note in found if note.id == prefix.casefold()] or found
        if not found:
            raise NotFound(
                f"{prefix} is neither a path ending in .md nor {MIN_ID_PREFIX} or more characters of a fact's id"
            )
        if len(found) > 1:
            paths = ", ".join(note.path for note in found)
            raise NotFound(f"{prefix} fits several facts ({paths}); give more of it, or a path")
        return found[0].path

    def logs_of(self, day: date) -> list[str]:
        """The paths of the notes of that date that have no id. The reader may see only some of their lines, or none."""
        query = "SELECT path FROM notes WHERE date = ? AND is_of_a_day AND fact_id IS NULL"
        return [path for (path,) in self._reading.rows(query, (day.isoformat(),))]

    def taken_ids(self) -> set[str]:
        """Every id in use, in any scope, so that a new fact never gets one of them."""
        return set(json.loads(self._reading.rows("SELECT json_group_array(id) FROM facts")[0][0]))

    def tags(self) -> list[str]:
        """An entry inherits its headings' tags, so its tags count only if the reader may see all that stands above."""
        reading, projects = self._reading, self._reading.projects_in_focus()
        visible = reading.visible("n.scope") & reading.conversations_in_focus()
        in_notes = visible & among("n.project", projects)
        in_entries = visible & reading.visible("e.scope") & among("+e.project", projects)
        rows = self._reading.rows(
            f"SELECT n.tags, '' FROM notes n WHERE {in_notes.text} UNION "
            f"SELECT e.tags, e.context_scopes FROM {ENTRY_TO_NOTE} WHERE e.tags != '' AND {in_entries.text}",
            in_notes.values + in_entries.values,
        )
        sees = self._reading.audience.sees
        return sorted({tag for tags, above in rows if all(map(sees, above.splitlines())) for tag in tags.split()})

    def counts(self) -> tuple[int, int]:
        """How many notes could be read, and how many entries they have."""
        visible = self._reading.visible("n.scope")
        query = f"SELECT count(*), total(entries) FROM notes n WHERE skipped IS NULL AND {visible.text}"
        [(files, entries)] = self._reading.rows(query, visible.values)
        return files, int(entries)

    def problems(self) -> list[Problem]:
        """Only the owner is told, since the scope of a note that cannot be read is not known."""
        if not self._reading.audience.is_owner:
            return []
        rows = self._reading.rows(
            "SELECT path, skipped, warnings FROM notes WHERE coalesce(skipped, warnings) NOT NULL"
        )
        found = {path: Problem(path, why, warnings.split("\n") if warnings else []) for path, why, warnings in rows}
        for path, why in self.unreadable().items():
            found[path] = found.get(path, Problem(path, None, []))._replace(skipped=why)
        return sorted(found.values())

    def unreadable(self) -> dict[str, str]:
        """The files and folders that cannot be read just now, with the reason. The index keeps what it had of them."""
        return self._reading.with_snapshot(lambda snapshot: snapshot.unreadable)

    def _select(self, which: Sql, order: str = "n.path") -> list[Listed]:
        where = which & Sql("n.skipped IS NULL") & self._reading.visible("n.scope")
        columns = ", ".join("fact_id" if name == "id" else name for name in Listed._fields)
        rows = self._reading.rows(f"SELECT {columns} FROM notes n WHERE {where.text} ORDER BY {order}", where.values)
        return list(map(Listed._make, rows))


def _stand_in(path: str) -> str:
    return f"{STAND_INS}{digest(path.encode(errors='replace'))[:8]}.md"
