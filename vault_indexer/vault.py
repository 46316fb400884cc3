"""The public API. Each part is imported when it is first used, so that a search pays only for searching."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from vault_indexer import places
from vault_indexer.config import Config
from vault_indexer.conversations.taking_in import BRIEF_SECONDS, TakenIn, read_on, take_in
from vault_indexer.errors import UsageError
from vault_indexer.index.library import Library
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.projects import NO_PROJECT, Project
from vault_indexer.progress import Progress, no_progress
from vault_indexer.system import working_copy
from vault_indexer.system.locks import LOCK_WAIT_SECONDS
from vault_indexer.view.audience import Audience
from vault_indexer.view.filter import Day, Filter, Names, as_names, first_day
from vault_indexer.view.view import View

if TYPE_CHECKING:
    from pathlib import Path

    from vault_indexer.audit.history import History
    from vault_indexer.edits.adding import Written
    from vault_indexer.edits.daily import Logged
    from vault_indexer.edits.notebook import Notebook
    from vault_indexer.exchange.backup import BackedUp, Restored
    from vault_indexer.exchange.exporting import Exported
    from vault_indexer.exchange.host_notes import BroughtIn
    from vault_indexer.exchange.importing import Imported
    from vault_indexer.facts.facts import Facts
    from vault_indexer.facts.linking import Links
    from vault_indexer.facts.projects import Projects
    from vault_indexer.facts.scoping import Scopes
    from vault_indexer.forget.forgotten import Forgotten
    from vault_indexer.recall.chat import AgentChat
    from vault_indexer.recall.conversation import Conversation
    from vault_indexer.recall.hand_overs import HandOver
    from vault_indexer.recall.opening import Opening
    from vault_indexer.recall.receipt import Recalled
    from vault_indexer.records.contacts import Contacts
    from vault_indexer.records.credentials import Credentials
    from vault_indexer.records.kinds import Kind
    from vault_indexer.records.procedures import Procedures
    from vault_indexer.records.register import Register
    from vault_indexer.records.skills import Skills
    from vault_indexer.records.tasks import Tasks
    from vault_indexer.reports import IndexReport, SidecarStatus, Status
    from vault_indexer.search.results import Found
    from vault_indexer.sync.devices import Devices
    from vault_indexer.tokens import Tokens
    from vault_indexer.upkeep.maintenance import Maintenance
    from vault_indexer.upkeep.proposals import Proposals
    from vault_indexer.upkeep.review import Review
    from vault_indexer.view.browsing import Browsed
    from vault_indexer.view.pages import Excerpt
    from vault_indexer.write.access import Access
    from vault_indexer.write.change import Saved
    from vault_indexer.write.setup import Initialised

Folder = str | os.PathLike[str]


class Vault:
    """A folder of markdown. Every read sees the files as they are when it begins, and every write is one commit.

    Each method that changes notes takes `dry_run`, and then says what it would do and touches nothing.
    """

    def __init__(
        self,
        library: Library,
        by: str = "api",
        audience: Audience | None = None,
        sidecar: Callable[[], SidecarStatus] | None = None,
        wait: float = LOCK_WAIT_SECONDS,
    ) -> None:
        self._wait = wait
        self._library, self._by, self._audience, self._sidecar = library, by, audience or Audience(), sidecar

    @classmethod
    def open(cls, folder: Folder | None = None, *, by: str = "api", progress: Progress = no_progress) -> Self:
        """Any folder will do; without one, it is found as the command line finds it. Commits name `by`."""
        return cls(Library(places.find_vault(folder), progress), by)

    @staticmethod
    def init(folder: Folder, *, by: str = "api", dry_run: bool = False) -> Initialised:
        """Adds the starter files that are missing, and commits them."""
        from vault_indexer.write.setup import initialise
        from vault_indexer.write.writer import Writer

        root = places.real_path(folder)
        if os.path.exists(root) and not os.path.isdir(root):
            raise UsageError(f"{folder} is a file; give a folder")
        return initialise(Writer(root, by), dry_run)

    @staticmethod
    def clone(url: str, folder: Folder, *, by: str = "api") -> str:
        """Sets up another device in an empty folder, and gives its path."""
        from vault_indexer.sync.devices import clone

        return clone(url, folder, by)

    @staticmethod
    def restore(
        file: Folder, folder: Folder, *, identity: Folder | None = None, passphrase: str | None = None
    ) -> Restored:
        """Brings a backup back into an empty folder."""
        from vault_indexer.exchange.backup import restore
        from vault_indexer.sync.devices import empty_folder

        return restore(file, empty_folder(folder), identity, passphrase)

    def backup(self, file: Folder, *, recipients: Names = None, passphrase: str | None = None) -> BackedUp:
        """Commits hand edits, and writes the whole history to a new file, encrypted with age if asked."""
        from vault_indexer.exchange.backup import back_up

        return back_up(self._access.as_owner(), file, as_names(recipients), passphrase)

    def export(
        self,
        out: Folder,
        *,
        format: str | None = None,
        redact: bool = True,
        scope: Names = None,
        category: Names = None,
        origin: Names = None,
    ) -> Exported:
        """Writes facts, past ones too, as jsonl, json or markdown. `scope` keeps exactly those scopes."""
        from vault_indexer.exchange.exporting import export
        from vault_indexer.view.facts import FactFilter

        which = FactFilter(is_filed=True).narrowed(scopes=scope, categories=category, origins=origin)
        return export(self._access, os.fspath(out), format, redact, as_names(scope), which)

    def import_facts(
        self, source: Folder, *, dedupe: str = "id_text", scope: str | None = None, dry_run: bool = False
    ) -> Imported:
        """Adds the facts of an export, ours or another tool's, as one commit. `scope` replaces their own."""
        from vault_indexer.exchange.importing import import_facts

        return import_facts(self._access, os.fspath(source), dedupe, scope, dry_run)

    def import_host_memory(
        self,
        host: str,
        folders: Iterable[tuple[list[Path], str, str | None]],
        *,
        dry_run: bool = False,
        wait: bool = True,
    ) -> BroughtIn:
        """Brings the copies of a host's own notes up to date. A folder comes with its notes, name and repository.

        Without `wait`, it raises Busy if another process is writing.
        """
        from vault_indexer.exchange.host_notes import bring_in

        vault = self if wait else type(self)(self._library, self._by, self._audience, self._sidecar, 0)
        return bring_in(vault._access.as_owner(), host, folders, dry_run)

    def seen_by(self, scope: str | None = None, *, shared: bool = False) -> Self:
        """The same open vault, limited to `scope` and global, or to what is shared. Nothing widens it again."""
        return type(self)(self._library, self._by, self._audience.narrowed(scope, shared), self._sidecar, self._wait)

    def in_project(self, project: Project | str | None, folder: Folder = ".") -> Self:
        """The same open vault, which reads that project's memory and the general one, and writes to that project.

        Give a name, or one of its folders relative to `folder`. With `all` it reads every project's memory,
        and with `none` only the general one. Both write what holds everywhere.
        """
        is_focused = not isinstance(project, str) or project.strip().casefold() != "all"
        if isinstance(project, str):
            project = self.projects.find(project, os.fspath(folder)) if is_focused else None
        audience = self._audience._replace(project=project, is_focused=is_focused, is_outside_projects=False)
        return type(self)(self._library, self._by, audience, self._sidecar, self._wait)

    def working_in(self, folder: Folder | None) -> Self:
        """In the project that `folder` belongs to. Raises SwitchedOff.

        Outside any project, it reads every project's notes, but not their conversations unless it asks for those.
        """
        start = places.real_path(folder) if folder else "/"
        audience = self._audience._replace(is_outside_projects=True, folder=start)
        if folder:
            (locator := self._settled().locator()).require_on(folder)
            if (place := locator.place_of(folder)).project:
                audience = self._audience._replace(
                    project=place.project, is_focused=True, checkout=place.checkout, folder=start
                )
        return type(self)(self._library, self._by, audience, self._sidecar, self._wait)

    def working_remotely(self, mark: str = NO_PROJECT) -> Self:
        """For a reader on another machine, in the project with that mark. It cannot name a project by a folder here."""
        project = None if mark == NO_PROJECT else self._settled().locator().chosen_project(mark)
        audience = self._audience._replace(
            project=project, is_focused=bool(project), is_outside_projects=not project, checkout=None, is_remote=True
        )
        return type(self)(self._library, self._by, audience, self._sidecar, self._wait)

    def acting_as(self, by: str) -> Self:
        """The same open vault, whose commits name `by`, such as `agent:codex`."""
        return type(self)(self._library, by, self._audience, self._sidecar, self._wait)

    @property
    def root(self) -> str:
        return self._library.root

    @property
    def model_name(self) -> str:
        """`model.name`, or for `auto` the preset that the last search took."""
        return self._library.embedding.model.name

    @property
    def config(self) -> Config:
        """The settings as they were when the vault was opened."""
        return self._library.config

    @property
    def progress(self) -> Progress:
        """Called with a stage's name, units done and units in all, during long work."""
        return self._library.progress

    @progress.setter
    def progress(self, progress: Progress) -> None:
        self._library.progress = progress

    def index(self, *, rebuild: bool = False) -> IndexReport:
        """Returns when keywords and vectors are complete, or says in `degraded` why the vectors cannot be."""
        from vault_indexer.reports import index_fully

        return index_fully(self._settled(), rebuild)

    def read_conversations(self, seconds: float = BRIEF_SECONDS) -> TakenIn | None:
        """Reads on in the hosts' transcripts, for about that long. None if no host's conversations are kept."""
        return take_in(self._library, seconds)

    def search(
        self,
        query: str,
        limit: int | None = None,
        mode: str = "hybrid",
        today: Day = None,
        *,
        also: Names = None,
        rerank: bool | None = None,
        since: Day = None,
        until: Day = None,
        as_of: Day = None,
        include_superseded: bool = False,
        scope: str | None = None,
        shared: bool = False,
        tag: Names = None,
        category: Names = None,
        path: Names = None,
        source: Names = None,
        explain: bool = False,
    ) -> Found:
        """`also` has other wordings of the question, and `today` anchors words such as "last week".

        Filters apply before the list is cut to `limit`.
        """
        from vault_indexer.search.searcher import search

        read_on(self._library, BRIEF_SECONDS)
        view = self.seen_by(scope, shared=shared)._view(today).at(as_of, include_superseded)
        paths = [view.library.tree.relative(each) for each in as_names(path)]
        which = Filter.parse(view.today, since, until, tag, category, paths, source)
        return search(view, query, as_names(also), which, limit, mode, rerank, explain)

    def get(self, target: str, *, as_written: bool = False) -> Excerpt:
        """Lines of a note, by `PATH`, `PATH:FIRST-LAST`, reference, id, title, `[[link]]` or `NOTE#Heading`.

        Comments and other text that a person does not see are left out, unless the lines are wanted `as_written`.
        """
        from vault_indexer.view.naming import excerpt_named

        if target.startswith(TRANSCRIPTS):
            read_on(self._library, BRIEF_SECONDS)
        return excerpt_named(self._view(), target, as_written)

    def browse(self, target: str = "", *, skip: int = 0, max_chars: int = 4000, today: Day = None) -> Browsed:
        """A folder's notes, or the headings of a note, a day or a period."""
        from vault_indexer.view.browsing import browse

        return browse(self._view(today), target, skip, max_chars)

    def write(
        self, path: str, text: str, *, heading: str | None = None, dry_run: bool = False, allow_secret: bool = False
    ) -> Written:
        """Creates a note, or adds to its end or to a section's. It never replaces text."""
        from vault_indexer.edits.adding import add_to_note

        return add_to_note(self._access, path, text, heading, dry_run, allow_secret)

    def recall(
        self, prompt: str, max_chars: int | None = None, today: Day = None, *, keep_prompt: bool = True
    ) -> Recalled:
        """The entries that fit a prompt, as one block, which is empty if none does. Its receipt may `keep_prompt`."""
        from vault_indexer.recall.recalling import Recalling

        return Recalling(self._view(today), keeps_prompt=keep_prompt).run(prompt, max_chars)

    def receipts(self) -> list[dict[str, Any]]:
        """Of this device's latest recalls, the newest first."""
        from vault_indexer.recall.ledger import Ledger

        return Ledger(self._access.as_owner().library.root).receipts()

    def hand_overs(self) -> dict[str, list[HandOver]]:
        """Where the last conversations stopped, the newest first, by the mark of their project."""
        from vault_indexer.recall.hand_overs import hand_overs_by_project

        return hand_overs_by_project(self._access.as_owner().open_view())

    def remove_hand_over(self, project: str, conversation: str) -> Saved:
        """Takes one of `hand_overs()` away for good. Its conversation stays, until you forget that."""
        from vault_indexer.conversations.committing import withhold_hand_over

        return withhold_hand_over(self._access.as_owner(), conversation)

    def context(self, max_chars: int | None = None, today: Day = None) -> Opening:
        """What a conversation opens with: standing rules, curated memory, the hand-over, open tasks and recent days."""
        from vault_indexer.recall.opening import opening_context
        from vault_indexer.recall.reader import Reader

        return opening_context(self._view(today), max_chars, Reader())

    def conversation(self, id: str | None = None, folder: Folder | None = None) -> Conversation:
        """Context, recall, capture and hand-over for a conversation that works in `folder`. Raises SwitchedOff."""
        from vault_indexer.recall.conversation import open_conversation

        return open_conversation(self._access, id, os.fspath(folder) if folder else None)

    def chat(self, id: str, folder: Folder | None = None) -> AgentChat:
        """A conversation of your own program, which is given context and is kept. Raises SwitchedOff.

        Its project is that of `folder`, or else of `in_project`. With neither, it gets no project's conversations.
        """
        from vault_indexer.recall.chat import AgentChat

        placed = self if self._audience.is_focused else self.working_in(None)
        return AgentChat(placed._access, id, os.fspath(folder) if folder else None)

    def status(self, folder: Folder | None = None) -> Status:
        """With a `folder`, it also says which project that is."""
        from vault_indexer.reports import sidecar_status, status_of

        here = self.projects.at(folder) if folder else None
        return status_of(self._settled(), self._sidecar() if self._sidecar else sidecar_status(self.root), here)

    def log(self, text: str, *, scope: str | None = None, dry_run: bool = False, allow_secret: bool = False) -> Logged:
        """Appends to the log of the local day."""
        from vault_indexer.edits.daily import append_to_log

        return append_to_log(self._access, text, scope, dry_run, allow_secret)

    def forget(self, target: Names = None, *more: str, about: str | None = None, dry_run: bool = False) -> Forgotten:
        """Removes facts, notes and entries, or all that has the words in `about`, as one change.

        Git history still holds what was committed.
        """
        from vault_indexer.upkeep.forgetting_everywhere import forget

        return forget(self._access, [*([target] if isinstance(target, str) else target or ()), *more], about, dry_run)

    @property
    def facts(self) -> Facts:
        from vault_indexer.facts.facts import Facts

        return Facts(self._access)

    def records(self, kind: str) -> Register:
        """Those of any kind, built in or declared in the config."""
        from vault_indexer.records.kinds import load_kinds
        from vault_indexer.records.register import Register

        match name := load_kinds(self.config).named(kind).name:
            case "task":
                return self.tasks
            case "contact":
                return self.contacts
            case "procedure":
                return self.procedures
            case "credential":
                return self.credentials
        return Register(self._access, name)

    @property
    def kinds(self) -> dict[str, Kind]:
        from vault_indexer.records.kinds import load_kinds

        return load_kinds(self.config).by_name

    @property
    def goals(self) -> Register:
        return self.records("goal")

    @property
    def issues(self) -> Register:
        return self.records("issue")

    @property
    def tasks(self) -> Tasks:
        from vault_indexer.records.tasks import Tasks

        return Tasks(self._access, "task")

    @property
    def contacts(self) -> Contacts:
        from vault_indexer.records.contacts import Contacts

        return Contacts(self._access, "contact")

    @property
    def procedures(self) -> Procedures:
        from vault_indexer.records.procedures import Procedures

        return Procedures(self._access, "procedure")

    @property
    def credentials(self) -> Credentials:
        from vault_indexer.records.credentials import Credentials

        return Credentials(self._access, "credential")

    @property
    def skills(self) -> Skills:
        from vault_indexer.records.skills import Skills

        return Skills(self._access.as_owner(), self.in_project("all").procedures)

    @property
    def notes(self) -> Notebook:
        from vault_indexer.edits.notebook import Notebook

        return Notebook(self._access)

    @property
    def links(self) -> Links:
        from vault_indexer.facts.linking import Links

        return Links(self._access)

    @property
    def scopes(self) -> Scopes:
        from vault_indexer.facts.scoping import Scopes

        return Scopes(self._access)

    @property
    def projects(self) -> Projects:
        from vault_indexer.facts.projects import Projects
        from vault_indexer.recall.hand_overs import hand_overs_by_project

        def days() -> dict[str, list[str]]:
            found = hand_overs_by_project(self._view())
            return {mark: [each.at.date().isoformat() for each in own] for mark, own in found.items()}

        return Projects(self._access, days)

    @property
    def history(self) -> History:
        from vault_indexer.audit.history import History

        return History(self._access)

    @property
    def sync(self) -> Devices:
        from vault_indexer.sync.devices import Devices
        from vault_indexer.upkeep.forgetting_everywhere import heed_other_devices

        return Devices(self._access, heed_other_devices)

    @property
    def maintenance(self) -> Maintenance:
        from vault_indexer.upkeep.maintenance import Maintenance

        return Maintenance(self.in_project("all")._access.as_owner())

    @property
    def review(self) -> Review:
        from vault_indexer.upkeep.review import Review

        return Review(self._access)

    @property
    def proposals(self) -> Proposals:
        from vault_indexer.upkeep.proposals import Proposals

        return Proposals(self.in_project("all")._access.as_owner())

    @property
    def tokens(self) -> Tokens:
        from vault_indexer.tokens import Tokens

        return Tokens(self._access.as_owner())

    def close(self) -> None:
        self._library.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    @property
    def _access(self) -> Access:
        from vault_indexer.write.access import Access
        from vault_indexer.write.writer import Writer

        return Access(self._settled(), self._audience, Writer(self.root, self._by, self._wait))

    def _view(self, today: Day = None) -> View:
        return View.open(self._settled(), self._audience, first_day(today))

    def _settled(self) -> Library:
        """With any change that a crash interrupted finished or dropped, so that no read sees half of one."""
        journal = working_copy.journal_folder(self.root)
        if os.path.isdir(journal) and os.listdir(journal):
            from vault_indexer.write.writer import Writer

            Writer(self.root, self._by).settle()
        return self._library
