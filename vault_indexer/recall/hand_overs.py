"""Where a project's last conversations stopped, as read from their notes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vault_indexer.conversations.closing import WORDS_CHARS, closing_turns
from vault_indexer.conversations.items import Item
from vault_indexer.conversations.note import About, Turn, read_note
from vault_indexer.conversations.state import States
from vault_indexer.conversations.storage import UNREADABLE, ConversationFiles
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.projects import Project
from vault_indexer.notes.text import abridged, shortened
from vault_indexer.recall import blocks
from vault_indexer.recall.reader import Reader
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

HAND_OVER = "hand-over"
TITLE = "## Where the last conversations in this project stopped, in the agent's words"
_SHOWN, _LISTED, _NOTES_READ = 3, 5, 60
_OLDER_CHARS, _REQUEST_CHARS, _COMPARED_CHARS = 300, 150, 100


class HandOver(NamedTuple):
    """Where one conversation stopped.

    `conversation` is a hash of its id. The `words` are the agent's last replies, or its summary at a compaction.
    """

    conversation: str
    at: datetime
    host: str
    branch: str
    files: list[str]
    words: str
    scope: str
    request: str = ""
    folder: str = ""
    drift: str = ""

    @classmethod
    def of(cls, about: About, turns: list[Turn]) -> "HandOver":
        """The hand-over of a conversation, at least one of whose `turns` must have a reply."""
        ending = closing_turns(turns)
        later = (
            text
            for turn in ending[1:]
            for text in (turn.request and f"Then asked: {shortened(turn.request, _REQUEST_CHARS)}", turn.reply)
        )
        words = mask_secrets("\n".join([ending[0].reply, *filter(None, later)]))
        files = list(dict.fromkeys(name for turn in reversed(turns) for name in turn.files))
        return cls(
            about.conversation, turns[-1].at, about.host, about.branch, files, abridged(words, WORDS_CHARS),
            about.agent_scope or GLOBAL, ending[0].request, about.folder,
        )  # fmt: skip

    def line(self, chars: int) -> str:
        """The hand-over as an entry of a block, with its words cut to `chars`."""
        where = [f"{self.at:%Y-%m-%d %H:%M}", self.host, self.branch and f"branch {self.branch}"]
        files = f"Changed: {abridged(', '.join(self.files), chars // 3)}" if self.files else ""
        drift = self.drift and f"[{self.drift}]"
        head = " ".join(f"- ({', '.join(filter(None, where))}) {drift} {files}".split())
        request = [f"  Asked: {shortened(self.request, _REQUEST_CHARS)}"] if self.request else []
        words = (f"  {line}" for line in abridged(self.words, chars).splitlines() if line.strip())
        return blocks.inert("\n".join([head, *request, *words]))


class _Talk(NamedTuple):
    """One conversation's answered turns, in order, under its latest header. They are from the notes at `paths`."""

    about: About
    turns: list[Turn]
    paths: set[str]


def _talks_in(view: View, project: Project) -> list[_Talk]:
    """A project's conversations, the newest first. A limited agent is given only those of its own scope."""
    audience, talks = view.audience, []
    notes: dict[str, list[tuple[About, Turn]]] = defaultdict(list)
    paths = defaultdict[str, set[str]](set)
    for path, about, turns in _notes_of(view, project):
        if audience.is_owner or about.agent_scope == audience.home:
            paths[about.conversation].add(path)
            notes[about.conversation] += [(about, turn) for turn in turns if turn.reply]
    for own in filter(None, notes.values()):
        single = own if all(turn.request for _, turn in own) else _without_copies(own)
        ordered = sorted(single, key=lambda each: each[1].at)
        about = ordered[-1][0]
        talks.append(_Talk(about, [turn for _, turn in ordered], paths[about.conversation]))
    return sorted(talks, key=lambda each: each.turns[-1].at, reverse=True)


def _first_hand_overs(view: View, talks: Iterable[_Talk], most: int) -> list[HandOver]:
    """The hand-overs of the first few conversations, of which a private conversation leaves none."""
    states = States(view.library.root, hurried=True)
    shared = (each for each in talks if not states.of(each.about.conversation).is_private)
    return [HandOver.of(each.about, _with_caveats(view, each)) for each in islice(shared, most)]


def _with_caveats(view: View, talk: _Talk) -> list[Turn]:
    """The turns, with a warning before each line that a fact has superseded."""
    cited = [each.source.text for each in view.lineage.citing(talk.paths) if each.source]
    if not cited:
        return talk.turns
    lines = view.at(None, True).entries(Filter(notes=talk.paths)).reading(cited)
    ended = (line for line in lines if line.caveat == "superseded")
    caveats = {line.text.split("\n")[0]: blocks.caveat_of(line) for line in ended}

    def marked(speaker: str, item: Item) -> tuple[str, Item]:
        return speaker, [caveats.get(f"- {speaker}: {item[0]}", "") + item[0], *item[1:]]

    return [replace(turn, items=[marked(*each) for each in turn.items]) for turn in talk.turns]


def _without_copies(turns: list[tuple[About, Turn]]) -> Iterator[tuple[About, Turn]]:
    """Each turn once. A reply may be in a conversation's note and its closing, and only the note has the request."""
    seen = set()
    for about, turn in sorted(turns, key=lambda each: not each[1].request):
        start = "".join(filter(str.isalnum, turn.reply))[:_COMPARED_CHARS]
        if turn.request or start not in seen:
            yield about, turn
        seen.add(start)


def hand_overs_by_project(view: View) -> dict[str, list[HandOver]]:
    """The last few hand-overs of each project, by the project's mark."""
    marks = {*view.project_marks(), *(about.project for _, about, _ in ConversationFiles(view.library.root).closings())}
    projects = {
        heir: view.successions.project_of(f"{each.name}@{heir}")
        for each in map(Project.of_mark, sorted(marks))
        for heir in (view.successions.heirs_of(each.key) if each.ids else ())
    }
    found = {each.mark: _first_hand_overs(view, _talks_in(view, each), _LISTED) for each in projects.values()}
    return {mark: own for mark, own in found.items() if own}


def hand_overs_for(view: View, but: str = "") -> list[HandOver]:
    """The hand-overs for the reader's project: this branch's or worktree's first, and work before mere questions."""
    project, checkout = view.audience.project, view.audience.checkout
    if not project or view.library.settings.recall.hand_over == "off":
        return []
    talks = [each for each in _talks_in(view, project) if each.about.conversation != but]
    folder, branch = (str(checkout.top), checkout.branch()) if checkout else ("", "")

    def nearness(talk: _Talk) -> tuple[bool, bool, bool]:
        about, has_changed_files = talk.about, any(turn.files for turn in talk.turns)
        return bool(branch) and about.branch == branch, about.folder in (folder, ""), has_changed_files

    wanted = _first_hand_overs(view, sorted(talks, key=nearness, reverse=True), _SHOWN)
    # The latest conversation is always given, even if it changed nothing, since "where we left off" means that one.
    latest = [each for each in _first_hand_overs(view, talks, 1) if each not in wanted]
    return [_with_drift(view, project, each) for each in (*wanted[: _SHOWN - len(latest)], *latest)]


def _with_drift(view: View, project: Project, hand_over: HandOver) -> HandOver:
    text, day = " ".join([hand_over.words, *hand_over.files]), hand_over.at.date().isoformat()
    return hand_over._replace(drift=view.drift_in(project.mark, text, hand_over.branch, day))


def hand_over_lines(hand_overs: Iterable[HandOver], room: int, reader: Reader) -> list[str]:
    """The first hand-over at as much length as fits, and the others briefly."""
    lines: list[str] = []
    size = reader.size
    for number, each in enumerate(hand_overs):
        lengths = [_OLDER_CHARS] if number else range(WORDS_CHARS, 0, -_OLDER_CHARS // 3)
        if line := next((line for line in map(each.line, lengths) if size(line) < room), None):
            lines.append(line)
            reader.trace(HAND_OVER, line, conversation=each.conversation)
            room -= size(line) + 1
    return lines


def _notes_of(view: View, project: Project) -> Iterator[tuple[str, About, list[Turn]]]:
    """The notes and closings of a project's conversations, without those of a shared vault's other users."""
    library, storage = view.library, ConversationFiles(view.library.root)
    everything = view.seen_by(view.audience._replace(scopes=None))
    for note in everything.notes.conversations(filter(project.owns, view.project_marks()), _NOTES_READ):
        with suppress(*UNREADABLE):
            if not everything.author_of(note.path, 1):
                yield note.path, *read_note(Path(library.tree.locate(note.path)))
    for file, about, turns in storage.closings(in_project=project.owns):
        if project.owns(about.project) and not view.others.author_of(path := storage.stored_path(file), 1):
            yield path, about, turns
