"""Which entries a review has judged. That is recorded in the vault, so that no device judges them again.

Each batch has a file of its own, named for its content, so two devices never edit the same file. The keys are stored
data: what `key_of_entry` gives for a line must not change, or that line is judged once more.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, groupby, zip_longest
from math import inf
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from vault_indexer.notes.layout import date_of, date_within, folder_category
from vault_indexer.notes.projects import GENERAL
from vault_indexer.notes.promoted import CURATED
from vault_indexer.notes.speakers import ASSISTANT, CHANGED, USER
from vault_indexer.notes.statements import LONGEST_MESSAGE_CHARS
from vault_indexer.notes.text import digest
from vault_indexer.view.entries import Outline
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View
from vault_indexer.write.change import Change

FOLDER = ".vault/reviewed"
LOGS, FACTS, TRANSCRIPTS = "logs", "facts", "transcripts"
_KINDS = ("item", "paragraph", "row")
# The review reads this much of the end of a piece of work, and of each end of a message that is mostly pasted.
_END_CHARS = 800


class UnjudgedDays(NamedTuple):
    """How many `days` have logs with something that nobody has judged. Unless the count `is_whole`, more may have."""

    days: int
    is_whole: bool


def key_of_entry(day: str | None, text_key: int, scope: str | None) -> str:
    """The key that records an entry as judged. What a judge with a limited `scope` has seen counts for nobody else."""
    return digest(f"{day or ''} {text_key} {scope or ''}".encode())[:12]


def record(change: Change, keys: Iterable[str]) -> None:
    if text := "".join(f"{key}\n" for key in sorted(set(keys))).encode():
        change.write(f"{FOLDER}/{digest(text)[:16]}.txt", text)


def recorded(view: View) -> set[str]:
    keys: set[str] = set()
    for file in Path(view.library.root, FOLDER).glob("*.txt"):
        with suppress(OSError):
            keys.update(file.read_text("utf-8-sig", "replace").split())
    return keys


def reviewable(view: View, what: str, since: str = "", paths: Collection[str] | None = None) -> list[Outline]:
    """The entries to review, in their notes' order. `what` is LOGS (with MEMORY.md and USER.md), FACTS or TRANSCRIPTS.

    An agent gets every project's notes, but only the conversations of the project that it works in.
    """
    is_placed = view.audience.is_focused or view.audience.is_outside_projects
    projects = (view.read_marks() or [GENERAL]) if is_placed and what == TRANSCRIPTS else None
    source = "transcripts" if what == TRANSCRIPTS else "memory"
    among = view.in_every_project.entries(Filter(sources=(source,), kinds=_KINDS, projects=projects, notes=paths))
    entries = view.at_once(lambda: sorted(among.outlines(among.text_keys)))
    logs = {
        path for path in {each.path for each in entries} if what != FACTS and (is_of_a_day(path) or is_curated(path))
    }
    wanted = (each for each in entries if (each.is_fact if what == FACTS else each.path in logs))
    notes = groupby((each for each in wanted if (each.date or "") >= since), attrgetter("note"))
    return [each for _, note in notes for each in _worth_reading(list(note))]


def unjudged(view: View, entries: Iterable[Outline], also_judged: Collection[str] = ()) -> set[int]:
    """The ids of the entries that nobody has judged in their present words."""
    judged, scopes = recorded(view).union(also_judged), {None, view.audience.home}
    return {e.id for e in entries if judged.isdisjoint(key_of_entry(e.date, e.text_key, each) for each in scopes)}


def backlog_of(view: View, most_entries: float = inf) -> UnjudgedDays:
    """Counts the unjudged days, the newest first, and reads `most_entries` at most.

    One log of each day is read first, and the other logs only for the days that then seem done.
    """
    logs = [each for each in view.notes.dated_in_memory() if is_of_a_day(each.path)]
    one_a_day = {each.date: each.path for each in logs}
    days: set[str | None] = set()
    is_whole = True
    for is_first_round in (True, False):
        due = [each for each in logs if (one_a_day[each.date] == each.path) == is_first_round and each.date not in days]
        totals = accumulate(each.entries for each in due)
        read = [each for each, total in zip(due, totals, strict=True) if total <= most_entries]
        entries = reviewable(view, LOGS, paths=[each.path for each in read])
        waiting = unjudged(view, entries)
        days |= {each.date for each in entries if each.id in waiting}
        most_entries -= sum(each.entries for each in read)
        is_whole &= len(read) == len(due)
    return UnjudgedDays(len(days), is_whole)


def is_curated(path: str) -> bool:
    return path.lower() in map(str.lower, CURATED)


def _worth_reading(note: list[Outline]) -> Iterator[Outline]:
    """A note's entries for a judge. Of a conversation, those are the user's words and how each piece of work ended.

    A piece of work ends where files were changed, and at the end of the note. Of any other reply only the last entry is
    read, which tells what the user then answered.
    """
    messages = [list(message) for _, message in groupby(note, attrgetter("section", "speaker"))]
    for message, following in zip_longest(messages, messages[1:]):
        speaker, ends_work = message[0].speaker, not following or following[0].speaker == CHANGED
        if not speaker or (speaker == USER and sum(each.size for each in message) <= LONGEST_MESSAGE_CHARS):
            yield from message
        elif speaker == USER:
            yield from sorted({*_first_chars(message), *_first_chars(message[::-1])})
        elif speaker == ASSISTANT:
            yield from sorted(_first_chars(message[::-1])) if ends_work else message[-1:]


def _first_chars(entries: list[Outline]) -> list[Outline]:
    starts = accumulate((each.size for each in entries), initial=0)
    return [each for each, start in zip(entries, starts, strict=False) if start < _END_CHARS]


def is_of_a_day(path: str) -> bool:
    return bool(date_of(path) or (not folder_category(path) and (date_within(path) or (None, False))[1]))
