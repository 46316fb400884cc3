"""The conversations, facts and logs of each day, the newest first. Only those that are asked for are read."""

from datetime import date, datetime, time
from typing import Any, NamedTuple

from vault_indexer.index.doubles import IS_NO_DOUBLE
from vault_indexer.index.schema import POSITION_BITS
from vault_indexer.view.entries import Quote
from vault_indexer.view.filter import Filter
from vault_indexer.view.sql import Sql, among
from vault_indexer.view.view import View

CONVERSATION, FACT, LOG = "conversation", "fact", "log"
_IN_THE_NOTE = f"e.id >= n.id << {POSITION_BITS} AND e.id < (n.id + 1) << {POSITION_BITS}"
# A conversation's first heading starts with its time, as in `## 14:03`.
_FIRST_HEADING = f"(SELECT text FROM entries WHERE id = n.id << {POSITION_BITS} AND text GLOB '## [0-9][0-9]:*')"
_IS_A_STORED_FACT = "f.created > 0 AND (n.is_fact OR n.category NOT NULL)"
_LAST_YEAR = 9000


class Dated(NamedTuple):
    """One note on its day. `clock` is empty for a log, which spans the day. `entries` counts those in focus."""

    day: str
    clock: str
    kind: str
    path: str
    entries: int


def newest_first(view: View, kinds: tuple[str, ...], since: date, until: date, most: int) -> list[Dated]:
    """A fact stands on the day when it was stored, whenever it began to hold. What has ended is listed too.

    If `most` is negative, there is no limit.
    """
    listed = _of_a_day(view, kinds, since, until, most) + (_facts(view, since, until, most) if FACT in kinds else [])
    return sorted(listed, key=lambda each: each[:2], reverse=True)[: None if most < 0 else most]


def lines_of(view: View, path: str, most: int, *, speaker: str | None = None, last: bool = False) -> list[Quote]:
    """The first or the `last` statements of a note, in their order. It belongs inside `view.at_once`."""
    where = _in_focus(view) & among("e.speaker", speaker and [speaker]) & Sql("n.path = ?", (path,))
    order = "DESC" if last else "ASC"
    query = f"SELECT e.id FROM notes n CROSS JOIN entries e ON {_IN_THE_NOTE} WHERE {where.text} ORDER BY 1 {order}"
    ids = sorted(id for (id,) in view.rows(f"{query} LIMIT {most}", where.values))
    return view.with_ended.entries(Filter(notes=[path])).quotes(ids)


def _of_a_day(view: View, kinds: tuple[str, ...], since: date, until: date, most: int) -> list[Dated]:
    kind = f"CASE WHEN n.area = 'transcripts' THEN '{CONVERSATION}' WHEN n.is_fact THEN '{FACT}' ELSE '{LOG}' END"
    clock = f"iif(n.area = 'transcripts', coalesce(substr({_FIRST_HEADING}, 4, 5), ''), '')"
    which = Sql("n.date BETWEEN ? AND ? AND n.is_of_a_day", (since.isoformat(), until.isoformat()))
    which &= among(kind, kinds) & Sql(f"NOT EXISTS (SELECT 1 FROM facts f WHERE f.note = n.id AND {_IS_A_STORED_FACT})")
    tables = "notes n INDEXED BY notes_by_date"
    return list(map(Dated._make, _select(view, f"n.date, {clock}, {kind}", tables, which, "1 DESC, 2 DESC", most)))


def _facts(view: View, since: date, until: date, most: int) -> list[Dated]:
    span = _seconds(since, time.min), _seconds(until, time.max)
    which = Sql(f"f.created BETWEEN ? AND ? AND {_IS_A_STORED_FACT}", span)
    rows = _select(view, "f.created", "facts f CROSS JOIN notes n ON n.id = f.note", which, "1 DESC", most)
    stored = ((datetime.fromtimestamp(seconds), path, entries) for seconds, path, entries in rows)
    return [Dated(at.date().isoformat(), f"{at:%H:%M:%S}", FACT, path, entries) for at, path, entries in stored]


def _select(view: View, columns: str, tables: str, which: Sql, order: str, most: int) -> list[Any]:
    """Each row also has the note's path, and how many of its entries are in focus."""
    lines = _in_focus(view)
    own = f"FROM entries e NOT INDEXED WHERE {_IN_THE_NOTE} AND ({lines.text})"
    where = which & Sql("n.area != 'extra' AND n.skipped IS NULL") & Sql(IS_NO_DOUBLE) & view.visible("n.scope")
    where &= view.conversations_in_focus() & Sql(f"EXISTS (SELECT 1 {own})", lines.values)
    query = f"SELECT {columns}, n.path, (SELECT count(*) {own}) FROM {tables} WHERE {where.text}"
    return view.rows(f"{query} ORDER BY {order}, n.path LIMIT {most}", (*lines.values, *where.values))


def _in_focus(view: View) -> Sql:
    is_a_statement = Sql("e.kind NOT IN ('section', 'property')")
    return is_a_statement & among("+e.project", view.projects_in_focus()) & view.visible("e.scope")


def _seconds(day: date, clock: time) -> float:
    """Local time has no epoch seconds in the very first and last years."""
    return datetime.combine(min(max(day, date(1970, 1, 2)), date(_LAST_YEAR, 1, 1)), clock).timestamp()
