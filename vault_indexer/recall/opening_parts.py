"""The entries that a conversation may open with, part by part. Each list has the most wanted first."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby, zip_longest
from typing import NamedTuple

from vault_indexer.notes.dates import leading_date, names_a_time
from vault_indexer.notes.inline import meaning_of, stamp_in
from vault_indexer.notes.layout import is_a_report
from vault_indexer.recall.blocks import is_users_own
from vault_indexer.records.kinds import Kinds
from vault_indexer.view.copies import promoted_ids
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import FactFilter
from vault_indexer.view.filter import Filter
from vault_indexer.view.lead_ins import with_lead_ins
from vault_indexer.view.view import View

_MOST_FACTS, _EARLIER_DAYS, _DAYS_BACK = 200, 3, 14
# A fact of these origins only repeats a request that is shown anyway, or was never seen by the user.
_UNSEEN_ORIGINS = ("extract", "distill", "judge")
_TO_DO_NOTES = ("now", "active-tasks", "todo", "todos", "to-do", "tasks")
_BOX = re.compile(r"\s*[-*+] \[(.)\] ")
_STEP = re.compile(r"\s*\d+[.)] ")
_DECORATION = re.compile(r"\A[\W_]+")
_SAYS_LITTLE_CHARS = 25
# The sections of a long note take turns of this size. A list that has begun may run on to the larger size.
_TURN_CHARS, _LIST_CHARS = 350, 700


class Line(NamedTuple):
    """An entry, which is no use without its `lead_ins`. A numbered step also needs the step that it comes `after`."""

    quote: Quote
    lead_ins: tuple[Quote, ...] = ()
    after: Quote | None = None


class OpeningParts:
    """Has a method for each part of the opening context. Use it inside `view.at_once`."""

    def __init__(self, view: View, kinds: Kinds) -> None:
        self._view, self._kinds = view, kinds
        self._memory = view.entries(Filter(sources=("memory",)))

    def asked(self) -> list[Line]:
        """What somebody asked to have remembered, and still holds. The newest first."""
        quotes = (quote for quote in self._memory.narrowed(is_request=True).all() if is_users_own(quote))
        return list(map(Line, sorted(quotes, key=lambda quote: (quote.date or "", quote.id), reverse=True)))

    def root_file(self, name: str) -> list[Line]:
        return _lasting_first(self._of_notes(self._view.notes.at_root(name)))

    def hot_facts(self) -> list[Line]:
        return self._facts(FactFilter(is_fact=True, tiers=["hot"]))

    def promoted_facts(self) -> list[Line]:
        ids = promoted_ids(self._view, self._view.notes.at_root("MEMORY.md"))
        return self._facts(FactFilter(is_fact=True, short_ids=ids)) if ids else []

    def rules(self) -> list[Line]:
        """The rules and preferences that somebody stored on purpose."""
        wanted = FactFilter(is_fact=True, categories=["rule", "preference"], tiers=["hot", "warm"])
        return self._facts(replace(wanted, other_origins_than=_UNSEEN_ORIGINS))

    def of_the_project(self) -> list[Line]:
        """The project's facts, which MEMORY.md never has, and the start of each of its other notes."""
        if not (marks := self._view.read_marks()):
            return []
        facts = self._facts(FactFilter(is_fact=True, projects=marks, other_origins_than=_UNSEEN_ORIGINS))
        notes = [each.path for each in self._view.notes.in_projects(marks) if not each.is_fact][:_MOST_FACTS]
        starts = [pair for lines in _by_note(self._of_notes(notes)) for pair in _with_offsets(_start_of(lines))]
        starts.sort(key=lambda pair: pair[0] >= _LIST_CHARS)
        lines = facts + [line for _, line in starts]
        return [line for line in lines if line.quote.category not in self._kinds.by_name]

    def to_dos(self) -> list[Line]:
        """The open boxes of the user's own lists and of the last days' logs. A list without boxes is all open."""
        named = (each for name in _TO_DO_NOTES for each in self._view.notes.named(name))
        paths = [each.path for each in named if "/" not in each.path.removeprefix("memory/")]
        found: list[Line] = []
        for lines in _by_note(filter(_is_prose, self._of_notes(paths))):
            found += list(filter(_is_open, lines)) if any(map(_box_of, lines)) else lines
        return found + [line for day in self._days[:2] for line in day if _is_open(line)]

    def day(self, days_ago: int) -> list[Line]:
        return _gist_first(self._days[days_ago])

    def earlier_days(self) -> list[Line]:
        days = [_gist_first(day) for day in self._days[2:] if day]
        return [line for one_of_each in zip_longest(*days) for line in one_of_each if line]

    @cached_property
    def _days(self) -> list[list[Line]]:
        """The logs of today and of each day before it, until a few earlier days have had one."""
        days: list[list[Line]] = []
        while len(days) < _DAYS_BACK and sum(map(bool, days[2:])) < _EARLIER_DAYS:
            paths = self._view.notes.logs_of(self._view.today - timedelta(len(days)))
            notes = _by_note(filter(_is_prose, _lines_of(self._memory.narrowed(notes=paths).all())))
            days.append([line for note in notes if not _is_a_chat(note) for line in note])
        return days

    def _facts(self, which: FactFilter) -> list[Line]:
        return self._of_notes([fact.path for fact in self._view.facts.select(which, "importance", _MOST_FACTS)])

    def _of_notes(self, paths: list[str]) -> list[Line]:
        """The text of these notes, in the order of `paths`."""
        quotes = self._view.entries(Filter(notes=paths, sources=("memory", "docs"))).all() if paths else []
        order = {path: number for number, path in enumerate(paths)}
        return sorted(_lines_of(quotes), key=lambda line: order[line.quote.path])


def _lines_of(quotes: Iterable[Quote]) -> Iterator[Line]:
    before, list_before = None, None
    for quote, lead_ins in with_lead_ins(each for each in quotes if each.kind not in ("heading", "property")):
        step = next((each for each in (*lead_ins, quote) if _STEP.match(each.text)), None)
        its_list = step and (step.path, step.headings, step.owners)
        yield Line(quote, lead_ins, before if its_list and its_list == list_before else None)
        before, list_before = quote, its_list


def _by_note(lines: Iterable[Line]) -> Iterator[list[Line]]:
    return (list(group) for _, group in groupby(lines, lambda line: line.quote.path))


def _is_prose(line: Line) -> bool:
    return line.quote.kind in ("item", "paragraph")


def _box_of(line: Line) -> str:
    """What stands in a line's task box, or in that of the nearest item above it. Empty if there is no box."""
    return next((box[1] for each in (line.quote, *line.lead_ins[::-1]) if (box := _BOX.match(each.text))), "")


def _is_open(line: Line) -> bool:
    return _box_of(line) == " "


def _is_a_chat(note: Iterable[Line]) -> bool:
    """True for a chat that a host saved among the logs. Search finds such a chat, but it is no account of a day."""
    return any(line.quote.speaker for line in note)


def _belongs_with(line: Line, before: Line) -> bool:
    """True for two neighbours in a list that has a lead-in or numbers."""
    return line.after == before.quote or (bool(line.lead_ins) and line.lead_ins[:1] == before.lead_ins[:1])


def _start_of(note: list[Line]) -> list[Line]:
    """A note's first entry, with the rest of that entry's list."""
    return note[: next((n for n in range(1, len(note)) if not _belongs_with(note[n], note[n - 1])), len(note))]


def _with_offsets(lines: Iterable[Line]) -> Iterator[tuple[int, Line]]:
    """Each line with the size of all the lines before it."""
    offset = 0
    for line in lines:
        yield offset, line
        offset += len(line.quote.text)


def _lasting_first(lines: list[Line]) -> list[Line]:
    """Orders a root file's lines. The sections take turns, so that each comes whole or with its start.

    What stands under a date waits a turn, and so does code. Ticked boxes and the account of a day come last.
    """
    ranked: list[tuple[tuple[int, int], Line]] = []
    for _, section in groupby(lines, lambda line: (line.quote.path, line.quote.headings)):
        list_start, before = 0, None
        for offset, line in _with_offsets(section):
            quote = line.quote
            list_start, before = list_start if before and _belongs_with(line, before) else offset, line
            turn = max(list_start, offset - _LIST_CHARS) // _TURN_CHARS
            turn += any(map(names_a_time, quote.headings)) + (quote.kind == "code")
            day, is_done = _day_told_of(line), _box_of(line) in ("x", "X")
            ranked.append(((1, -day.toordinal()) if day else (2, 0) if is_done else (0, turn), line))
    return [line for _, line in sorted(ranked, key=lambda each: each[0])]


def _day_told_of(line: Line) -> date | None:
    """The date in a line's time comment or at its start, or else that of its nearest lead-in or heading."""
    quote, lead_ins, _ = line
    texts = [stamp_in(quote.text) or quote.text, *(each.text for each in lead_ins[::-1]), *quote.headings[::-1]]
    return next(filter(None, (leading_date(_DECORATION.sub("", text)) for text in texts)), None)


def _gist_first(lines: list[Line]) -> list[Line]:
    """Orders a day's lines: the start of every section, the latest first, and then what follows.

    A log without headings is read from its end. Of a report with the day in its name, only the start is given, after
    the starts of the log's own sections.
    """
    seen, rounds = Counter[tuple[str, tuple[str, ...]]](), dict[int, float]()
    for quote in (line.quote for line in lines):
        is_report = is_a_report(quote.path)
        section = quote.path, () if is_report else quote.headings
        is_titled = any(map(str.isalpha, "".join(quote.headings)))
        says_little = is_titled and len(meaning_of(quote.text)) < _SAYS_LITTLE_CHARS
        if not is_report:
            delay = 2 if says_little else 0
            rounds[quote.id] = seen[section] + delay if is_titled else 0
        elif not seen[section] and not says_little:
            rounds[quote.id] = 0.5
        if not says_little:
            seen[section] += 1
    gist = (line._replace(after=None) for line in lines if line.quote.id in rounds)
    return sorted(gist, key=lambda line: (rounds[line.quote.id], -line.quote.id))
