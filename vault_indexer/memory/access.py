"""What every command works through: one vault, seen by one audience, written in one name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from vault_indexer.errors import NotFound, Refused, UsageError
from vault_indexer.index.index import Snapshot
from vault_indexer.index.library import Library
from vault_indexer.memory.change import Change, Saved
from vault_indexer.memory.setup import record_layout
from vault_indexer.memory.withdrawal import withdraw_copies
from vault_indexer.memory.writer import Writer
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.references import Target
from vault_indexer.notes.splice import NewValue
from vault_indexer.search.audience import Audience, checked_scope
from vault_indexer.search.excerpts import Page, open_page
from vault_indexer.search.fact_table import Fact, FactTable
from vault_indexer.search.graph import Graph
from vault_indexer.search.validity import Validity

T = TypeVar("T")

_SLOW_EDITS = 200


@dataclass(frozen=True)
class Access:
    library: Library
    audience: Audience
    writer: Writer = field(repr=False)

    def facts(self, reader: Callable[[FactTable], T], validity: Validity | None = None) -> T:
        def read(snapshot: Snapshot) -> T:
            return reader(FactTable(snapshot.catalog, self.audience, validity or Validity.parse()))

        return self.library.read(read)

    def graph(self, reader: Callable[[Graph], T]) -> T:
        return self.library.read(lambda snapshot: reader(Graph(snapshot.catalog, self.audience)))

    def as_owner(self) -> "Access":
        if not self.audience.is_owner:
            raise Refused("that acts on every scope, so only the owner may; leave out --scope and --shared")
        return self

    def page(self, target: str) -> Page:
        return open_page(self.library, self.audience, Target.parse(target))

    def whole_page(self, target: str) -> Page:
        """For commands that act on a note, and must not take `PATH:3` for all of it."""
        if Target.parse(target).first:
            raise UsageError(f"{target} names lines, and this acts on a whole note; give its id or path")
        return self.page(target)

    def fact(self, target: str) -> Fact:
        path = self.whole_page(target).note.path
        if not (fact := self.facts(lambda table: table.at_path(path))):
            raise NotFound(f"{path} is a note but not a fact; use `vault get` or `vault edit`")
        return fact

    def take(self, change: Change, page: Page, lines: Iterable[int] = ()) -> str:
        """Bases a change to a page, or to only some `lines` of it, on the page as it was read, and gives its path."""
        path = page.note.path
        if self.library.tree.is_extra(path):
            raise Refused(f"{path} is in an extra path, which is only read; edit it where it lives")
        of_lines = page.note.line_scopes(len(page.lines))
        scopes = [of_lines[n - 1] for n in lines if page.lines[n - 1].strip()] or [page.note.scope]
        if not all(map(self.audience.owns, scopes)):
            raise Refused(f"{path} belongs to another scope; change it as the owner")
        change.base(path, page.data)
        return path

    def set_fields(self, change: Change, fact: Fact, values: dict[str, NewValue | None]) -> None:
        """A fact whose id comes from its path gets that id written in, so that it can move."""
        path = self.take(change, self.page(fact.path))
        document = change.document(path)
        document.set_fields(({} if document.header.text("id") else {"id": fact.id}) | values)
        change.write(path, document.dump())

    def scope_field(self, path: str, scope: str) -> str | None:
        """Global goes without saying, unless a path rule would say otherwise."""
        return None if scope == GLOBAL == (self.library.tree.scope_of(path) or GLOBAL) else scope

    def new_path(self, change: Change, path: str) -> str:
        """As it is spelled on disk. A note that the index would never see is refused."""
        path, tree = change.spelled(path), self.library.tree
        if tree.is_extra(path) or not tree.admits(path, is_folder=False):
            raise Refused(f"{path} would not be indexed: it is hidden, excluded or not .md; see notes.exclude")
        return path

    def scope_to_write(self, scope: str | None, inherited: str | None = None) -> str:
        scope = checked_scope(scope) if scope else self.audience.home or inherited or GLOBAL
        if not self.audience.owns(scope):
            raise Refused(f"the scope {scope} is not open to this reader; leave the scope out")
        return scope

    def change(self, plan: Callable[[Change], T], dry_run: bool, allow_secret: bool = False) -> tuple[T, Saved]:
        def complete(change: Change) -> T:
            outcome = plan(change)
            withdraw_copies(change)
            if len(change.edits) >= _SLOW_EDITS:
                change.progress = self.library.progress
            limit = self.library.settings.notes.max_bytes
            for path, before, after in change.edits:
                if len(after or b"") > max(limit, len(before or b"")):
                    raise Refused(
                        f"{path} would be over the limit of {limit:,} bytes; split it, or raise notes.max_bytes"
                    )
            if change.edits and not change.restores and self.library.settings.notes.layout == "auto":
                record_layout(change)
            return outcome

        return self.writer.apply(complete, dry_run, allow_secret)
