"""What the parts of a View share: who reads, at what moment, and one refresh of the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from vault_indexer.history.others import Others
from vault_indexer.index.index import Snapshot
from vault_indexer.index.library import Library
from vault_indexer.index.lineage import KEPT
from vault_indexer.notes.layout import Layout
from vault_indexer.notes.projects import GENERAL, Project
from vault_indexer.projects.successions import Successions
from vault_indexer.view.audience import Audience
from vault_indexer.view.sql import Sql, among, any_of
from vault_indexer.view.validity import Validity

if TYPE_CHECKING:
    from vault_indexer.projects.drift import Drift

T = TypeVar("T")


@dataclass
class Request:
    """The state that the views of one request share. `snapshot` is set while the index's lock is held."""

    successions: Successions
    others: Others | None = None
    drift: "Drift | None" = None
    is_refreshed: bool = False
    snapshot: Snapshot | None = None
    layout: Layout | None = None
    project_marks: list[str] | None = None
    read_marks: dict[Project, list[str]] = field(default_factory=dict)
    stand_ins: dict[frozenset[str], dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    """One request's access to the index, on one thread. Only its first look at the index refreshes that."""

    library: Library
    audience: Audience
    validity: Validity
    request: Request = field(repr=False)

    @property
    def layout(self) -> Layout:
        self.request.layout = self.request.layout or self.library.layout()
        return self.request.layout

    def with_snapshot(self, reader: Callable[[Snapshot], T]) -> T:
        """`reader` runs under the index's lock, and runs again if the index turns out to be damaged."""
        request = self.request
        if request.snapshot:
            return reader(request.snapshot)

        def read(snapshot: Snapshot) -> T:
            request.is_refreshed, request.snapshot = True, snapshot
            try:
                return reader(snapshot)
            finally:
                request.snapshot = None

        return self.library.read_again(read) if request.is_refreshed else self.library.read(read)

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        return self.with_snapshot(lambda snapshot: snapshot.catalog.db.execute(query, values).fetchall())

    def visible(self, scope: str) -> Sql:
        """The condition that the reader may see what has this `scope` column, in the note `n`."""
        if self.audience.scopes is None:
            return Sql()
        # Where a fact's line is gone or cannot be read, nothing tells whether that line was hidden as well.
        return among(scope, sorted(self.audience.scopes)) & Sql(f"n.standing IS NULL OR n.standing = '{KEPT}'")

    def project_marks(self) -> list[str]:
        """The mark of every project that has an entry."""
        if self.request.project_marks is None:
            self.request.project_marks = self.with_snapshot(lambda snapshot: snapshot.catalog.project_marks())
        return self.request.project_marks

    @property
    def successions(self) -> Successions:
        return self.request.successions

    def marks_of(self, mark: str) -> list[str]:
        """The ways in which notes name the project that has this mark."""
        if not mark or mark == self.audience.project_mark:
            return self.own_marks() if mark else [GENERAL]
        return list(filter(self.successions.project_of(mark).owns, self.project_marks()))

    def read_marks(self) -> list[str]:
        """The ways in which notes name the reader's project and its neighbours."""
        if not (project := self.audience.project):
            return []
        if project not in (known := self.request.read_marks):
            known[project] = [project.mark, *filter(project.reads, self.project_marks())]
        return known[project]

    def own_marks(self) -> list[str]:
        """The ways in which notes name the reader's project."""
        project = self.audience.project
        return [project.mark, *filter(project.owns, self.project_marks())] if project else []

    def conversations_in_focus(self, are_asked_for: bool = False) -> Sql:
        """The condition on the note `n`. A conversation of no project is not for every project, as a note is."""
        if are_asked_for or not (self.audience.is_focused or self.audience.is_outside_projects):
            return Sql()
        marks = self.read_marks() or [GENERAL]
        return any_of([Sql("n.area != 'transcripts'"), among("n.project", marks)])

    def projects_in_focus(self) -> frozenset[str] | None:
        """The marks of the projects whose memory the reader is given, or None where nothing has to be left out."""
        if not self.audience.is_focused:
            return None
        wanted = frozenset([GENERAL, *self.read_marks()])
        return None if wanted.issuperset(self.project_marks()) else wanted
