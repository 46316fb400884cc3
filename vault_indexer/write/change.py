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
    """One file's bytes before and after a change. None means that the file does not exist."""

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
    """The edits of one command, planned under the vault's lock. Nothing reaches the disk until the Writer applies them.

    `subject` becomes the commit's subject, so it must not quote a note.
    """

    # The one View that the plan reads through. Only `init` and `config`, which need no index, go without.
    view: View = field(init=False, repr=False)
    action: str = ""
    subject: str = ""
    facts: list[str] = field(default_factory=list)
    scope: str | None = None
    # The files that only get new lines at their end, where another program may be appending too.
    appends: set[str] = field(default_factory=set)
    # The change puts back bytes that were in the vault before, so they are not checked for secrets or bad names.
    restores: bool = False
    # The journal's name for the change that this one takes back.
    undoes: str | None = None
    # The diff that the user was shown. If the plan now gives another diff, nothing is done.
    previewed: str | None = None
    # The change is refused unless git has the text that the change replaces.
    needs_history: bool = False
    # The text that the change removes must not be committed first as a hand edit.
    forgets: bool = False
    # The files from which the change forgets text that was never committed, or to which an undo gives such text back.
    unseen: list[str] = field(default_factory=list)
    # The change takes secrets out, so no record for `undo` is kept, of this change or of earlier changes.
    is_final: bool = False
    is_undoable: bool = True
    # The new path of each note that is moved, or out of which lines are moved, by the old path.
    moves: dict[str, str] = field(default_factory=dict)
    # Git is given these rules first, so that it ignores some of the new files.
    ignore_rules: list[str] = field(default_factory=list)
    progress: Progress = no_progress
    _edits: dict[str, FileEdit] = field(default_factory=dict)
    _records: dict[tuple[str, str], RecordEdit] = field(default_factory=dict)
    _earlier: dict[str, FileEdit] | None = None

    @classmethod
    def on(cls, view: View) -> Self:
        """A change that is only tried out and never saved, such as a proposal's."""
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
        """The new content of each changed file."""
        return {edit.path: edit.after for edit in self.edits}

    @property
    def touched(self) -> list[FileEdit]:
        """The changed files, and also the files that were only read."""
        return list(self._edits.values())

    @property
    def records(self) -> list[RecordEdit]:
        """The edits to the device store. They are saved with the files, and `undo` takes them back with the files."""
        return [edit for edit in self._records.values() if edit.before != edit.after]

    def set_record(self, kind: str, key: str, after: Stored | None) -> None:
        # Sets a record of the device store. The value goes through JSON now, so that `undo` finds it equal later.
        after = after and Stored(json.loads(json.dumps(after.value)), after.at)
        self._records[kind, key] = RecordEdit(kind, key, DeviceStore(self.root).stored(kind, key), after)

    def describe(self, action: str, subject: str, *facts: str | None) -> None:
        self.action, self.subject, self.facts = action, subject, list(filter(None, facts))

    def read(self, path: str) -> bytes | None:
        """A file's bytes as this change would leave them."""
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
        """A file's bytes before this change."""
        self.read(path)
        return self._edits[path].before

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Wraps one of a plan's many steps. If the step fails, its writes are dropped, and the other steps stand."""
        self._earlier = {}
        try:
            yield
        except BaseException:
            self._edits.update(self._earlier)
            raise
        finally:
            self._earlier = None

    def take(self, page: Page, lines: Iterable[int] = ()) -> str:
        """Checks that the writer may change a page, or some `lines` of it, and returns the page's path.

        The change is then based on the page as it was read.
        """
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
        """Sets a fact's frontmatter. An id that comes from the fact's path is written in, so that the fact can move."""
        path = self.take(self.view.page(fact.path))
        document = self.document(path)
        document.set_fields(({} if document.header.text("id") else {"id": fact.id}) | values)
        self.write(path, document.dump())

    def scope_field(self, path: str, scope: str) -> str | None:
        """The value for a note's `scope` key. Global is left out, unless a path rule would then give another scope."""
        return None if scope == GLOBAL == (self.view.library.tree.scope_of(path) or GLOBAL) else scope

    def new_path(self, path: str) -> str:
        """A new note's path in the letter case of existing folders. A note that the index would miss is refused."""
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
