"""Measures a million entries against ten thousand: a heavy user's year of conversations against their first week."""

import itertools
import json
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from vault_indexer.benchmark.report import Report
from vault_indexer.benchmark.subject import Plan, Subject, medians, resident_megabytes, run, seconds
from vault_indexer.conversations.note import About, Turn
from vault_indexer.errors import VaultError
from vault_indexer.index.keywords import index_bare
from vault_indexer.index.library import Library
from vault_indexer.notes.speakers import ASSISTANT, USER
from vault_indexer.system import working_copy

# No transcript of this host is ever read, so the user's own stay out of the measurements.
_HOST = "opencode"
_PROJECTS, _NOTES_A_DAY, _TURNS, _REPLY_ITEMS = 30, 20, 20, 3
_WEEK_SHARE, _MOST_MEGABYTES = 100, 450


class DatedNotes(Subject):
    """Notes of a hundred entries, twenty a day up to yesterday: conversations in 30 projects, or else plain logs."""

    def __init__(self, root: Path, notes: int, seed: int, as_conversations: bool) -> None:
        super().__init__(root, 0, seed)
        self.folder, self._as_conversations, self._notes = (
            root.with_name(f"{root.name}-project"),
            as_conversations,
            notes,
        )
        self._latest = root
        self._marks = (f"marker{number}x" for number in itertools.count())

    def write(self) -> None:
        (self.root / "memory").mkdir(parents=True)
        run(["git", "init", "-q", str(self.folder)])
        run(["git", "-C", str(self.folder), "commit", "-q", "--allow-empty", "-m", "Start"])
        self.command("config", "set", "transcripts.hosts", _HOST)
        with closing(Library(str(self.root))) as library:
            own = library.locator().place_of(str(self.folder)).project
        projects = [own.mark if own else "", *(f"project{n}@{n:012x}" for n in range(1, _PROJECTS))]
        for number in reversed(range(self._notes)):
            day = date.today() - timedelta(1 + number // _NOTES_A_DAY)
            make = partial(self._conversation, projects[number % _PROJECTS]) if self._as_conversations else self._log
            self._latest, text = make(number, day)
            self._latest.parent.mkdir(parents=True, exist_ok=True)
            self._latest.write_text(text, encoding="utf-8")

    def hook(self, name: str, session: str = "", **fields: str) -> str:
        """Without a `session`, it is a new conversation, so nothing is held back as given."""
        event = {"hook_event_name": name, "session_id": session or uuid.uuid4().hex, "cwd": str(self.folder)}
        return run(self.argv("hook", _HOST), json.dumps(event | fields))

    def prompt(self) -> None:
        self.hook("UserPromptSubmit", prompt=self.corpus.question())

    def append_and_prompt(self) -> None:
        mark = next(self._marks)
        with self._latest.open("a", encoding="utf-8") as file:
            file.write(f"- {f'{ASSISTANT}: ' * self._as_conversations}{(said := self.corpus.sentence())} {mark}\n")
        if mark not in self.hook("UserPromptSubmit", prompt=f"What about {mark}? {said}"):
            raise VaultError("a line that was just saved was not recalled")

    def search(self) -> None:
        self.query(self.ask)

    def search_exactly(self) -> None:
        self.ask("search", "--mode", "exact", self.corpus.mention())

    def turn(self, session: str) -> None:
        self.hook("UserPromptSubmit", session, prompt=self.corpus.question())
        self.hook("Stop", session, last_assistant_message=self.corpus.sentence())

    def _conversation(self, project: str, number: int, day: date) -> tuple[Path, str]:
        name, start = f"{number:010x}", datetime.combine(day, time(8, number % _NOTES_A_DAY)).astimezone()
        text = About(name, _HOST, project, "main").header().decode()
        for turn in range(_TURNS):
            said = [(speaker, [self.corpus.sentence()]) for speaker in (USER, *[ASSISTANT] * _REPLY_ITEMS)]
            text += Turn(start + timedelta(minutes=20 * turn), said).text()
        return Path(working_copy.conversations_folder(str(self.root)), _HOST, f"{day}-{name}.md"), text

    def _log(self, number: int, day: date) -> tuple[Path, str]:
        sections = (
            f"## {self.corpus.mention()}\n\n"
            + "".join(f"- {self.corpus.sentence()}\n" for _ in range(1 + _REPLY_ITEMS))
            for _ in range(_TURNS)
        )
        return self.root / f"memory/{day}-{number % _NOTES_A_DAY}.md", "\n".join(sections)


@dataclass
class Year:
    plan: Plan
    report: Report
    home: Path
    as_conversations: bool

    def __post_init__(self) -> None:
        self._kind = "conversations" if self.as_conversations else "plain notes"
        sizes = {"week": max(self.plan.year_notes // _WEEK_SHARE, 1), "year": self.plan.year_notes}
        self.week, self.year = (
            DatedNotes(self.home / f"{name}-of-{self._kind.split()[-1]}", notes, self.plan.seed, self.as_conversations)
            for name, notes in sizes.items()
        )

    def first_index(self) -> None:
        for each in (self.week, self.year):
            each.write()
        ours = seconds(self.year.command, "search", "--mode", "keyword", "kiln")
        with closing(Library(str(self.year.root))) as library, TemporaryDirectory() as folder:
            texts = library.read(lambda now: [each.text for each in now.catalog.searchable_since(0)])
            alone = seconds(index_bare, Path(folder), texts)
        self.report.compare(
            f"first keyword index, {len(texts):,} entries of {self._kind}", "tantivy alone", ours, alone, 5
        )
        for each in (self.week, self.year):
            each.add_stand_in_vectors()

    def daily_use(self) -> None:
        with self.week.sidecar(), self.year.sidecar() as pid:
            self._compare("the prompt hook", DatedNotes.prompt, 1.5)
            self._compare("appending a line, and then the hook", DatedNotes.append_and_prompt, 2)
            self._compare("warm hybrid query", DatedNotes.search, 2.5)
            self._compare("warm exact query", DatedNotes.search_exactly, 5)
            self._compare("a conversation's start", lambda each: each.hook("SessionStart", source="startup"), 2)
            self._weigh("sidecar memory", pid)
            for turn in range(self.plan.edits if self.as_conversations else 0):
                self.year.turn(f"long-{turn // _TURNS}")
            if self.as_conversations:
                self._weigh(f"sidecar memory after {self.plan.edits:,} turns", pid)

    def _compare(self, work: str, do: Callable[[DatedNotes], object], target: float) -> None:
        slow, fast = medians(self.plan.rounds, partial(do, self.year), partial(do, self.week), pause=0.15)
        self.report.compare(f"{work}, a year of {self._kind}", "a week", slow, fast, target)

    def _weigh(self, name: str, pid: int) -> None:
        self.report.compare(
            f"{name}, a year of {self._kind}", "its limit", resident_megabytes(pid), _MOST_MEGABYTES, 1, "MB"
        )
