"""What holds at a given time. It is worked out on reading, from the files' dates alone."""

from datetime import date, datetime, time
from typing import NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.index.catalog import Condition
from vault_indexer.index.schema import ID_PREFIX_CHARS
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import GLOBAL, SHARED, SUPERSEDED_TAG, When
from vault_indexer.notes.layout import ARCHIVE
from vault_indexer.search.filters import Day, days_of

_ARCHIVED = f"n.path GLOB '{ARCHIVE}*'"
_MARKED_AS_PAST = f"instr(e.tags, ' {SUPERSEDED_TAG} ')"


def names(newer: str, older: str) -> str:
    """SQL: the fact `newer` lists the fact `older` under `supersedes`."""
    return f"EXISTS (SELECT 1 FROM supersessions s WHERE s.note = {newer}.note AND {points_at(older)})"


def points_at(fact: str) -> str:
    """SQL: the supersession `s` names this fact."""
    return f"s.prefix = substr({fact}.id, 1, {ID_PREFIX_CHARS}) AND s.target = substr({fact}.id, 1, length(s.target))"


# The facts `g` that end a fact `f`. One that `f` itself supersedes never does, so a cycle hides nothing.
_NOT_UNDONE = f"g.note != f.note AND NOT {names('f', 'g')}"
_SUCCESSORS = (
    "facts g WHERE g.entity = f.entity AND g.key = f.key AND g.scope = f.scope AND NOT (g.multi OR f.multi) "
    f"AND g.starts >= f.starts AND (g.starts, g.created, g.id) > (f.starts, f.created, f.id) AND {_NOT_UNDONE} "
    # Nor does one that was corrected by a fact from before its start: it never held.
    f"AND NOT EXISTS (SELECT 1 FROM supersessions s CROSS JOIN facts h ON h.note = s.note WHERE {points_at('g')} "
    "AND h.starts < g.starts AND (h.entity, h.key, h.scope) = (g.entity, g.key, g.scope))",
    # One audience's note cannot take a fact away from another.
    f"supersessions s CROSS JOIN facts g ON g.note = s.note WHERE {points_at('f')} "
    f"AND g.scope IN (f.scope, '{GLOBAL}', '{SHARED}') AND {_NOT_UNDONE}",
)


class Validity(NamedTuple):
    """Now, or `as_of` a time; a day stands for its end. With `everything`, ended facts are let through too."""

    now: When
    as_of: When | None = None
    everything: bool = False

    @classmethod
    def parse(cls, as_of: Day = None, everything: bool = False, today: date | None = None) -> "Validity":
        now = datetime.now().astimezone()
        if today and today != now.date():
            now = datetime.combine(today, now.time()).astimezone()
        return cls(When.of(now), _moment(as_of, now.date()) if as_of else None, everything)

    @property
    def moment(self) -> When:
        return self.as_of or self.now

    def started(self, fact: str) -> Condition:
        if not self.as_of:  # Another device's clock may be ahead of ours, so only a stated start can lie ahead.
            return Condition(f"NOT {fact}.scheduled OR {fact}.start_day <= ?", (self.now.day,))
        if self.as_of.has_time:
            return Condition(f"{fact}.starts <= ?", (self.as_of.seconds,))
        return Condition(f"{fact}.start_day <= ?", (self.as_of.day,))

    def successor(self) -> Condition:
        """An SQL value: the id of a fact that has ended `f`, or NULL."""
        started = self.started("g")
        first = [f"(SELECT g.id FROM {source} AND ({started.sql}) LIMIT 1)" for source in _SUCCESSORS]
        return Condition(f"coalesce({', '.join(first)})", started.values * 2)

    def state(self) -> Condition:
        """An SQL value for the fact `f` in the note `n`: current, future, superseded, expired or archived."""
        started, successor, moment = self.started("f"), self.successor(), self.moment
        has_ended = "coalesce(f.until <= ?, f.until_day <= ?)" if moment.has_time else "? AND f.until_day <= ?"
        return Condition(
            f"CASE WHEN NOT ({started.sql}) THEN 'future' WHEN {successor.sql} NOT NULL THEN 'superseded' "
            f"WHEN ({has_ended}) OR f.expires <= ? THEN 'expired' "
            f"WHEN {_ARCHIVED} AND ? THEN 'archived' ELSE 'current' END",
            (*started.values, *successor.values, moment.seconds or 1, moment.day, moment.seconds, not self.as_of),
        )

    def facts(self) -> Condition:
        if self.everything:
            return self.started("f") if self.as_of else Condition()
        state = self.state()
        return Condition(f"{state.sql} = 'current'", state.values)

    def entries(self) -> Condition:
        facts = self.facts()
        other = Condition() if self.everything or self.as_of else Condition(f"NOT ({_ARCHIVED} OR {_MARKED_AS_PAST})")
        if self.as_of:
            other &= Condition("e.date IS NULL OR e.date <= ?", (self.as_of.day,))
        return Condition(
            f"CASE WHEN n.fact_id IS NULL THEN {other.sql} "
            f"ELSE (SELECT {facts.sql} FROM facts f WHERE f.note = n.id) END",
            other.values + facts.values,
        )


def _moment(value: date | str, today: date) -> When:
    try:
        if isinstance(value, datetime) or (isinstance(value, str) and ":" in value):
            return When.of((value if isinstance(value, datetime) else parse_moment(value)).astimezone())
    except ValueError as error:
        raise UsageError(str(error)) from None
    day = days_of(value, today).last
    # Lifetimes are measured to the day's start, so that what held for part of that day is shown.
    return When(day.isoformat(), datetime.combine(day, time()).timestamp(), has_time=False)
