"""What still holds at a given time. This is its one definition, worked out on reading from the files alone."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.index.endings import REPLACES_ITS_SOURCE, follows_in_timeline, may_end, points_at
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import DERIVED_FROM, SUPERSEDED_TAG, SUPERSEDES, WITHDRAWN, When
from vault_indexer.notes.layout import ARCHIVE
from vault_indexer.view.filter import Day, days_of
from vault_indexer.view.sql import Sql

_ARCHIVED = f"n.path GLOB '{ARCHIVE}*'"
_MARKED_AS_PAST = f"instr(e.tags, ' {SUPERSEDED_TAG} ')"

# Claims that form a ring would hide every side, so they end nothing until the dispute is settled.
NAME_IS_UNDISPUTED = "NOT EXISTS (SELECT 1 FROM ring_claims r WHERE r.note = g.note AND r.fact = f.note)"
_CITATION_IS_UNDISPUTED = "NOT EXISTS (SELECT 1 FROM ring_claims r WHERE r.note = c.note AND r.written = c.written)"
_ARE_IN_NO_RING = (
    "NOT EXISTS (SELECT 1 FROM ring_claims r JOIN ring_claims q USING (ring) WHERE r.note = g.note AND q.note = f.note)"
)

# Besides its timeline, the facts `g` that end a fact `f`: by naming it, or by naming a line that it is derived from.
_NAMING_IT = f"supersessions s CROSS JOIN facts g ON g.note = s.note WHERE {points_at('f')} AND {NAME_IS_UNDISPUTED}"
_NAMING_ITS_LINE = (
    "citations d CROSS JOIN citations c ON c.entry = d.entry CROSS JOIN facts g ON g.note = c.note "
    f"WHERE d.note = f.note AND d.kind = '{DERIVED_FROM}' AND c.kind = '{SUPERSEDES}' "
    f"AND (c.part IS NULL OR c.part = d.part) AND NOT {REPLACES_ITS_SOURCE} AND {_CITATION_IS_UNDISPUTED}"
)
_COUNTS = f"g.note != f.note AND {may_end('f.scope')}"


class Validity(NamedTuple):
    """Now, or `as_of` a time; a day stands for its end. With `everything`, what has ended is let through too.

    A timeline goes on through a project's `successions`, which are pairs of ids.
    """

    now: When
    as_of: When | None = None
    everything: bool = False
    successions: Sequence[tuple[str, str]] = ()

    @classmethod
    def parse(cls, as_of: Day = None, everything: bool = False, today: date | None = None) -> "Validity":
        now = datetime.now().astimezone()
        if today and today != now.date():
            now = datetime.combine(today, now.time()).astimezone()
        return cls(When.of(now), _moment(as_of, now.date()) if as_of else None, everything)

    @property
    def moment(self) -> When:
        return self.as_of or self.now

    def successor(self) -> Sql:
        """The id of a fact that has ended `f`, or NULL."""
        started = self._started("g")
        later = f"facts g WHERE {follows_in_timeline(self.successions)} AND {_ARE_IN_NO_RING}"
        sources = (later, _NAMING_IT, _NAMING_ITS_LINE)
        first = [f"(SELECT g.id FROM {each} AND {_COUNTS} AND ({started.text}) LIMIT 1)" for each in sources]
        return Sql(f"coalesce({', '.join(first)})", started.values * len(first))

    def state(self) -> Sql:
        """For the fact `f` in the note `n`: current, withdrawn, future, superseded, expired or archived."""
        started, successor = self._started("f"), self.successor()
        return Sql(
            f"CASE WHEN n.standing = '{WITHDRAWN}' THEN 'withdrawn' WHEN NOT ({started.text}) THEN 'future' "
            f"WHEN {successor.text} NOT NULL THEN 'superseded' "
            "WHEN coalesce(f.until_day, f.expires) NOT NULL AND has_expired(f.until, f.until_day, f.expires, ?, ?, ?) "
            f"THEN 'expired' WHEN {_ARCHIVED} AND ? THEN 'archived' ELSE 'current' END",
            (*started.values, *successor.values, *self.moment, not self.as_of),
        )

    def line_successor(self) -> Sql:
        """The id of a fact that has ended the entry `e`, or the last of its parts. Otherwise, NULL."""
        ending = self._ending_citations()
        is_whole = "count(c.part) < count(*) OR count(DISTINCT c.part) = e.parts"
        return Sql(f"(SELECT iif({is_whole}, max(g.id), NULL) {ending.text})", ending.values)

    def ended_parts(self) -> Sql:
        """A JSON list with the first and last line of each part of the entry `e` that a fact has ended."""
        ending = self._ending_citations()
        last = "(SELECT end_line FROM parts p WHERE (p.note, p.entry, p.start_line) = (c.source, c.entry, c.part))"
        query = f"(SELECT json_group_array(json_array(c.part, {last})) {ending.text} AND c.part NOT NULL)"
        return Sql(query, ending.values)

    def part_holds(self, part: str) -> Sql:
        """The condition that no fact has ended the part of the entry `e` that starts at this line."""
        ending = self._ending_citations()
        return Sql(f"NOT EXISTS (SELECT 1 {ending.text} AND c.part = {part})", ending.values)

    def _ending_citations(self) -> Sql:
        started = self._started("g")
        return Sql(
            "FROM citations c CROSS JOIN facts g ON g.note = c.note WHERE c.entry = e.id "
            f"AND c.kind = '{SUPERSEDES}' AND {may_end('e.scope')} AND {_CITATION_IS_UNDISPUTED} AND ({started.text})",
            started.values,
        )

    def facts(self) -> Sql:
        """The condition that the fact `f` holds."""
        if self.everything:
            return self._started("f") if self.as_of else Sql()
        state = self.state()
        return Sql(f"{state.text} = 'current'", state.values)

    def entries(self) -> Sql:
        """The condition that the entry `e` holds."""
        facts, successor = self.facts(), self.line_successor()
        other = Sql() if self.everything or self.as_of else Sql(f"NOT ({_ARCHIVED} OR {_MARKED_AS_PAST})")
        if self.as_of:
            other &= Sql("e.date IS NULL OR e.date <= ?", (self.as_of.day,))
        by_note = Sql(
            f"CASE WHEN n.fact_id IS NULL THEN {other.text} "
            f"ELSE (SELECT {facts.text} FROM facts f WHERE f.note = n.id) END",
            other.values + facts.values,
        )
        # Few entries are cited, and this test takes a fraction of the time that looking for a successor does.
        is_uncited = "NOT EXISTS (SELECT 1 FROM citations WHERE entry = e.id)"
        is_not_ended = Sql(f"{is_uncited} OR {successor.text} IS NULL", successor.values)
        return by_note if self.everything else by_note & is_not_ended

    def _started(self, fact: str) -> Sql:
        if not self.as_of:  # Another device's clock may be ahead of ours, so only a stated start can lie ahead.
            return Sql(f"NOT {fact}.scheduled OR {fact}.start_day <= ?", (self.now.day,))
        if self.as_of.has_time:
            return Sql(f"{fact}.starts <= ?", (self.as_of.seconds,))
        return Sql(f"{fact}.start_day <= ?", (self.as_of.day,))


def _moment(value: date | str, today: date) -> When:
    try:
        if isinstance(value, datetime) or (isinstance(value, str) and ":" in value):
            return When.of((value if isinstance(value, datetime) else parse_moment(value)).astimezone())
    except ValueError as error:
        raise UsageError(str(error)) from None
    day = days_of(value, today).last
    # Lifetimes are measured to the day's start, so that what held for part of that day is shown.
    return When(day.isoformat(), datetime.combine(day, time()).timestamp(), has_time=False)
