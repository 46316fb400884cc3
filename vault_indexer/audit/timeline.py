"""What was learned and corrected, by day and in its own words, a page at a time."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import NamedTuple

from vault_indexer.audit.commits import standing_entries
from vault_indexer.audit.provenance import Origin, succession
from vault_indexer.conversations.taking_in import BRIEF_SECONDS, read_on
from vault_indexer.errors import GitError, UsageError
from vault_indexer.history.git import Repository
from vault_indexer.history.log import Commit, read_log
from vault_indexer.notes.layout import is_a_report
from vault_indexer.notes.projects import GENERAL
from vault_indexer.notes.references import Target
from vault_indexer.notes.speakers import ASSISTANT, USER
from vault_indexer.view import days
from vault_indexer.view.days import CONVERSATION, FACT, LOG, Dated
from vault_indexer.view.entries import Quote
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View
from vault_indexer.write.access import Access
from vault_indexer.write.undo import recent_changes

CHANGE = "change"
KINDS = (CONVERSATION, FACT, LOG, CHANGE)
_PAGE, _LINES, _REPLY_LINES, _PATHS = 30, 3, 40, 4
# What these commits add is on the timeline as a fact, a log or a conversation.
_ADDING = ("store", "log", "capture", "conversation")
_HOUSEKEEPING = ("catch-up", "render", "hand-over", "init", "migrate")
_NAMED_BY_ID = re.compile(r"\b([a-z]+) [0-9a-f]{8}\b")


class Position(NamedTuple):
    """Where a page starts: at this day, without the `skip` newest of its events."""

    day: date
    skip: int = 0


@dataclass
class Event:
    """A conversation, a fact, a day's log or a change, with `lines` that the notes still have.

    A change has a `subject`, and the `paths` that are still there. `undo` is the id by which it can be taken back.
    """

    kind: str
    day: date
    clock: str
    paths: list[str]
    lines: list[Quote]
    entries: int = 0
    subject: str = ""
    by: str = ""
    undo: str | None = None
    replaced: list[Origin] = field(default_factory=list)


class Timeline(NamedTuple):
    """One page. It may be short or empty although there is an `earlier` one, since other projects' changes count."""

    events: list[Event]
    earlier: Position | None


def timeline(access: Access, start: Position, kinds: tuple[str, ...]) -> Timeline:
    if not set(kinds) <= set(KINDS) or not 0 <= start.skip < 10**9:
        raise UsageError(f"a timeline has the kinds {', '.join(KINDS)}, and skips 0 or more events")
    if start == Position(date.today()):
        read_on(access.library, BRIEF_SECONDS, quietly=True)
    view, most = access.open_view().with_ended, start.skip + _PAGE + 1
    notes = days.newest_first(view, kinds, date.min, start.day, most)
    since = date.fromisoformat(notes[-1].day) if len(notes) == most else date.min
    commits = _changes(access, since, start.day, most) if CHANGE in kinds else []
    both: list[Commit | Dated] = [*commits, *notes]
    listed = sorted(both, key=_moment_of, reverse=True)[:most]
    page, earlier = listed[start.skip : most - 1], None
    if len(listed) == most:
        day = _moment_of(listed[-1])[0]
        earlier = Position(date.fromisoformat(day), sum(_moment_of(each)[0] == day for each in listed[:-1]))
    written: dict[str, str] = {}
    with suppress(GitError):
        found = standing_entries(access, [each for each in page if isinstance(each, Commit)])
        written = {commit: entry.ref for commit, entry in found.items()}

    def events() -> list[Event | None]:
        return [
            _note(view, each) if isinstance(each, Dated) else _change(view, each, written.get(each.commit))
            for each in page
        ]

    return Timeline(_with_undo(access, list(zip(page, view.at_once(events), strict=True))), earlier)


def _moment_of(each: Commit | Dated) -> tuple[str, str]:
    if isinstance(each, Dated):
        return each.day, each.clock
    local = each.time.astimezone()
    return local.date().isoformat(), f"{local:%H:%M:%S}"


def _changes(access: Access, since: date, until: date, most: int) -> list[Commit]:
    """Git selects by the time at which a commit was made, so one that was rebased stands on the day of that."""
    unlisted = [f"--grep=^Vault-Action: {action}$" for action in (*_ADDING, *_HOUSEKEEPING)]
    # Git reads only the years from 1970 to 2099.
    first, last = max(since, date(1970, 1, 2)), min(until, date(2099, 1, 1))
    span = [f"--since={first} 00:00:00", f"--until={last} 23:59:59"]
    with suppress(GitError):
        options = ["--no-merges", "--invert-grep", *unlisted, *span, f"--max-count={most}"]
        commits = read_log(Repository(access.library.root), *options, is_by_commit_time=True)
        return sorted((each for each in commits if _moment_of(each)[0] <= str(until)), key=_moment_of, reverse=True)
    return []


def _note(view: View, note: Dated) -> Event:
    event = Event(note.kind, date.fromisoformat(note.day), note.clock[:5], [note.path], [], note.entries)
    if note.kind == CONVERSATION:
        request = days.lines_of(view, note.path, 1, speaker=USER) or days.lines_of(view, note.path, 1)
        replies = days.lines_of(view, note.path, _REPLY_LINES, speaker=ASSISTANT, last=True)
        closing = [each for each in replies if each.headings == replies[-1].headings][:1]
        event.lines = list(dict.fromkeys(request + closing))
    else:
        # A log grows at its end, whereas a report says at its start what it is about.
        event.lines = days.lines_of(view, note.path, _LINES, last=note.kind == LOG and not is_a_report(note.path))
    if note.kind == FACT and event.lines:
        event.replaced = succession(view, note.path, event.lines[0].start_line).replaced
    return event


def _change(view: View, commit: Commit, written: str | None) -> Event | None:
    """None for another project's. A forgotten fact's path is made of its words, so no deleted note is named."""
    notes = list(islice(filter(None, map(view.notes.at, islice(commit.paths, 100))), _PATHS))
    lines = []
    if written:
        place = Target.parse(written)
        own = view.in_every_project.entries(Filter(notes=[place.name])).all()
        lines = [each for each in own if each.start_line == place.first][:1]
    elif notes and notes[0].id and commit.action != "forget":
        lines = days.lines_of(view.in_every_project, notes[0].path, 1)
    projects, in_focus = {each.project for each in lines or notes} or {GENERAL}, view.projects_in_focus()
    is_outside_the_vault = not (commit.paths or commit.checkpoint)
    if is_outside_the_vault or _adds_a_record(commit) or (in_focus is not None and in_focus.isdisjoint(projects)):
        return None
    day, clock = _moment_of(commit)
    subject = _NAMED_BY_ID.sub(lambda named: f"{'an' if named[1][0] in 'aeiou' else 'a'} {named[1]}", commit.subject)
    paths = [each.path for each in notes]
    return Event(CHANGE, date.fromisoformat(day), clock[:5], paths, lines, 0, subject, commit.by)


def _adds_a_record(commit: Commit) -> bool:
    """The record is on the timeline itself."""
    return commit.action == "record" and set(commit.paths.values()) == {"added"}


def _with_undo(access: Access, events: list[tuple[Commit | Dated, Event | None]]) -> list[Event]:
    """A fact or a log can take back the latest change that added to it."""
    recent = recent_changes(access.library.root)
    records = {listed.commit[:7] for listed, _ in events if isinstance(listed, Commit) and _adds_a_record(listed)}
    adding = (each for each in reversed(recent) if each.action in _ADDING or each.id in records)
    added = {path: each.id for each in adding for path in each.paths}
    for listed, event in events:
        if event and isinstance(listed, Commit):
            event.undo = next((each.id for each in recent if each.id == listed.commit[:7]), None)
        elif event:
            event.undo = added.get(event.paths[0])
    return [event for _, event in events if event]
