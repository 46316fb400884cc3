"""A Change: the file edits that one command makes, each with the bytes that it was based on."""

import difflib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from vault_indexer.errors import Refused
from vault_indexer.notes.document import Document
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.fields import NewValue
from vault_indexer.notes.text import digest
from vault_indexer.progress import Progress, no_progress
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.system.store import DeviceStore, RecordEdit, Stored
from vault_indexer.view.facts import Fact
from vault_indexer.view.pages import Page
from vault_indexer.view.view import View
from vault_indexer.write.files import Files, inside


class FileEdit(NamedTuple):
    """None is a file that is not there."""

    path: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class Saved:
    """What a change has written.

    `uncommitted` says why files were written but not committed. `diff` is given only for a dry run.
    """

    changed: list[str]
    commit: str | None = None
    uncommitted: str | None = None
    dry_run: bool = False
    diff: str | None = None


@dataclass
class Change(Files):
    """A command fills this in under the vault's lock. Nothing reaches the disk until the Writer applies it.

    `subject` becomes the commit's, so it must not quote a note.
    """

    # The one View that its plan reads through. Only `init` and `config`, which need no index, go without.
    view: View = field(init=False, repr=False)
    action: str = ""
    subject: str = ""
    facts: list[str] = field(default_factory=list)
    scope: str | None = None
    # The files that only get new lines at their end, where another program may be appending too.
    appends: set[str] = field(default_factory=set)
    # Its bytes were in the vault before, and are put back whatever they hold.
    restores: bool = False
    # The journal's name for the change that this one takes back.
    undoes: str | None = None
    # The diff that the user was shown. If it now comes to another, nothing is done.
    previewed: str | None = None
    # It is refused unless git has what it replaces.
    needs_history: bool = False
    # What it removes must not be committed on the way.
    forgets: bool = False
    # The files from which it forgets text that git has never seen, or to which an undo gives such text back.
    unseen: list[str] = field(default_factory=list)
    # It takes secrets out, so no record for `undo` is kept, of it or of earlier changes.
    is_final: bool = False
    is_undoable: bool = True
    # The new path of each note that it moves, or moves lines out of, by the old path.
    moves: dict[str, str] = field(default_factory=dict)
    # Git is given these rules first, so that it ignores some of the new files.
    ignore_rules: list[str] = field(default_factory=list)
    progress: Progress = no_progress
    _edits: dict[str, FileEdit] = field(default_factory=dict)
    _records: dict[tuple[str, str], RecordEdit] = field(default_factory=dict)
    _earlier: dict[str, FileEdit] | None = None

    @classmethod
    def on(cls, view: View) -> Self:
        """A change that is only tried out, as a proposal's is."""
        change = cls(view.library.root)
        change.view = view
        return change

    @property
    def edits(self) -> list[FileEdit]:
        """Removals come late, so that a note that moves is never missing from both places.

        Appends come last, since they cannot be rolled back.
        """
        edits = (edit for edit in self._edits.values() if edit.before != edit.after)
        return sorted(edits, key=lambda edit: (edit.path in self.appends, edit.after is None))

    @property
    def files(self) -> dict[str, bytes | None]:
        """The new content of each file that it changes."""
        return {edit.path: edit.after for edit in self.edits}

    @property
    def touched(self) -> list[FileEdit]:
        """The files that it read, too."""
        return list(self._edits.values())

    @property
    def records(self) -> list[RecordEdit]:
        """What it changes in the device store. That is saved with its files, and `undo` takes it back with them."""
        return [edit for edit in self._records.values() if edit.before != edit.after]

    def set_record(self, kind: str, key: str, after: Stored | None) -> None:
        # As it will be read back, which is what `undo` compares.
        after = after and Stored(json.loads(json.dumps(after.value)), after.at)
        self._records[kind, key] = RecordEdit(kind, key, DeviceStore(self.root).stored(kind, key), after)

    def describe(self, action: str, subject: str, *facts: str | None) -> None:
        self.action, self.subject, self.facts = action, subject, list(filter(None, facts))

    def read(self, path: str) -> bytes | None:
        """As this change would leave it."""
        if path not in self._edits:
            data = super().read(path)
            self._edits[path] = FileEdit(path, data, data)
        return self._edits[path].after

    def base(self, path: str, data: bytes | None) -> None:
        """Says which bytes the command looked at, so that an edit made since is noticed and not overwritten."""
        inside(self.root, path)
        self._edits.setdefault(path, FileEdit(path, data, data))

    def write(self, path: str, data: bytes | None) -> None:
        self.read(path)
        if self._earlier is not None:
            self._earlier.setdefault(path, self._edits[path])
        self._edits[path] = self._edits[path]._replace(after=data)

    def append(self, path: str, data: bytes) -> None:
        """As `write`, for content that starts with what the file has now."""
        if self.read(path) == self.original(path) or path in self.appends:
            self.appends.add(path)
        self.write(path, data)

    def original(self, path: str) -> bytes | None:
        """As it was before this change."""
        self.read(path)
        return self._edits[path].before

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """For one of many parts: if it fails, what it wrote is taken out again, and the others stand."""
        self._earlier = {}
        try:
            yield
        except BaseException:
            self._edits.update(self._earlier)
            raise
        finally:
            self._earlier = None

    def take(self, page: Page, lines: Iterable[int] = ()) -> str:
        """Bases the change to a page, or to only some `lines` of it, on the page as it was read, and gives its path."""
        path = page.note.path
        self.view.library.tree.require_own(path)
        if (lines := list(lines)) and not any(map(str.strip, page.lines)):
            raise Refused(f"{path} is empty, and was found by its name; edit it, or forget it by its path")
        scopes = [page.line_scopes[n - 1] for n in lines if page.lines[n - 1].strip()] or [page.note.scope]
        if not all(map(self.view.audience.owns, scopes)):
            raise Refused(f"that text in {path} belongs to another scope; change it as the owner")
        self.base(path, page.data)
        return path

    def set_fields(self, fact: Fact, values: dict[str, NewValue | None]) -> None:
        """A fact whose id comes from its path gets that id written in, so that it can move."""
        path = self.take(self.view.page(fact.path))
        document = self.document(path)
        document.set_fields(({} if document.header.text("id") else {"id": fact.id}) | values)
        self.write(path, document.dump())

    def scope_field(self, path: str, scope: str) -> str | None:
        """Global goes without saying, unless a path rule would say otherwise."""
        return None if scope == GLOBAL == (self.view.library.tree.scope_of(path) or GLOBAL) else scope

    def new_path(self, path: str) -> str:
        """As it is spelled on disk. A note that the index would never see is refused."""
        path, tree = self.spelled(path), self.view.library.tree
        if tree.is_extra(path) or not tree.admits(path, is_folder=False):
            raise Refused(f"{path} would not be indexed: it is hidden, excluded or not .md; see notes.exclude")
        return path

    def diff(self) -> str:
        return "".join(line for edit in self.edits for line in _diff(edit))


def _diff(edit: FileEdit) -> Iterator[str]:
    before, after = (
        Document.load(mask_secrets((data or b"").decode(errors="replace")).encode()).lines for data in edit[1:]
    )
    yield f"--- {'/dev/null' if edit.before is None else 'a/' + edit.path}\n"
    yield f"+++ {'/dev/null' if edit.after is None else 'b/' + edit.path}\n"
    if edit.path.endswith(".age"):
        before, after = (
            ["(encrypted)"] if before else [],
            ["(encrypted anew)" if before else "(encrypted)"] if after else [],
        )
    elif any(b"\0" in data for data in edit[1:] if data):
        before, after = ([f"(not text: {len(data):,} bytes, {digest(data)[:8]})"] if data else [] for data in edit[1:])
    # No lines of context, which might belong to another audience.
    for line in list(difflib.unified_diff(before, after, n=0))[2:]:
        yield line.rstrip("\r\n") + "\n"
