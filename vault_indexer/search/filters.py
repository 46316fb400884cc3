"""Which entries a read may see. It is one SQL condition, applied before any list is cut."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from vault_indexer.errors import UsageError
from vault_indexer.index.catalog import Condition
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.layout import SOURCES, TRANSCRIPTS, Layout
from vault_indexer.search.periods import Period, whole_period

Day = date | str | None
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Filters:
    """An entry must have every tag, and one of the categories, paths and sources. Undated ones fail a date filter."""

    since: date | None = None
    until: date | None = None
    tags: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls, today: date, since: Day, until: Day, tag: Names, category: Names, path: Names, source: Names
    ) -> "Filters":
        filters = cls(
            since=days_of(since, today).first if since else None,
            until=days_of(until, today).last if until else None,
            tags=tuple(name.lstrip("#").casefold() for name in as_names(tag)),
            categories=tuple(name.casefold() for name in as_names(category)),
            paths=as_names(path),
            sources=tuple(name.lower() for name in as_names(source)),
        )
        if filters.since and filters.until and filters.since > filters.until:
            raise UsageError(f"since ({filters.since}) is after until ({filters.until}); swap them")
        if unknown := set(filters.sources) - set(SOURCES):
            raise UsageError(f"there is no source {min(unknown)!r}; choose from {', '.join(SOURCES)}")
        return filters

    def condition(self, layout: Layout) -> Condition:
        condition = dated_within(self.since, self.until)
        for tag in self.tags:
            condition &= tagged(tag)
        if self.categories:
            condition &= _any([Condition("n.category = ?", (name,)) for name in self.categories])
        if self.paths:
            condition &= _any([_at_path(pattern) for pattern in self.paths])
        if self.sources:
            condition &= _any([in_source(source, layout) for source in set(self.sources)])
        return condition


def days_of(value: date | str, today: date) -> Period:
    """A day, month or year as typed in an option: 2026-03-02, 2026-03, 2026, "yesterday", "last week"."""
    if isinstance(value, date):
        day = value.date() if isinstance(value, datetime) else value
        return Period(day, day)
    try:
        return days_of(parse_moment(value), today)
    except ValueError as error:
        if period := whole_period(value, today):
            return period
        raise UsageError(str(error)) from None


def dated_within(first: date | None, last: date | None) -> Condition:
    if not first and not last:
        return Condition()
    return Condition("e.date BETWEEN ? AND ?", ((first or date.min).isoformat(), (last or date.max).isoformat()))


def tagged(tag: str, column: str = "n.tags || e.tags") -> Condition:
    """A parent tag matches its children."""
    return Condition(f"instr({column}, ?) OR instr({column}, ?)", (f" {tag} ", f" {tag}/"))


def as_names(value: Names) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value or ()
    return tuple(name.encode(errors="replace").decode().strip() for name in names)


def _any(conditions: Sequence[Condition]) -> Condition:
    sql = " OR ".join(f"({each.sql})" for each in conditions)
    return Condition(sql, tuple(value for each in conditions for value in each.values))


def _at_path(pattern: str) -> Condition:
    """A note, a folder, or a pattern in which `*` matches anything and `?` one character."""
    glob = re.sub(r"^\.(/|$)", "", pattern).strip("/").replace("[", "[[]").replace("**/", "*") or "*"
    return Condition("lower(n.path) GLOB lower(?) OR lower(n.path) GLOB lower(?)", (glob, glob + "/*"))


def in_source(source: str, layout: Layout) -> Condition:
    if source == "transcripts":
        return _at_path(TRANSCRIPTS) if TRANSCRIPTS in layout.extras else Condition("0")
    if source == "docs":
        return ~_any([in_source("memory", layout), in_source("transcripts", layout)])
    if layout.is_flat:
        return ~_any([Condition("0"), *map(_at_path, layout.extras)])
    return _any([_at_path(path) for path in layout.MEMORY_PATHS])


def first_day(day: Day) -> date:
    """Today if none is given."""
    return days_of(day, date.today()).first if day else date.today()
