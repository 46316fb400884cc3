"""Which facts cite which lines, as `index/lineage.py` has worked it out, and as far as the reader may see both."""

from collections.abc import Collection
from typing import NamedTuple

from vault_indexer.index.schema import POSITION_BITS
from vault_indexer.notes.fact import DERIVED_FROM, WITHDRAWN
from vault_indexer.view.reading import Reading
from vault_indexer.view.sql import Sql, among


class Source(NamedTuple):
    """The lines that a citation leads to now. For a citation of a whole note, `text` is empty and the lines are 0."""

    path: str
    start_line: int
    end_line: int
    text: str
    scope: str
    twin_hash: str | None


class Citation(NamedTuple):
    """One item under a fact's `derived_from` or `supersedes`, which is its `kind`.

    `source` is None unless its `status` is intact, moved or retouched, and the reader may see it. The source `says`
    the fact if it has the fact's very words. Without a source, only the owner is told what is `written`.
    """

    fact_id: str
    fact_path: str
    kind: str
    written: str
    status: str
    says: bool
    source: Source | None


class Behind(NamedTuple):
    """A fact whose file does not yet show what is in force. `repeat` is an uncited line on which it now rests."""

    path: str
    scope: str
    is_withdrawn: bool
    repeat: Source | None


class Lineage:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def of(self, fact_path: str) -> list[Citation]:
        return self._citations(Sql("n.path = ?", (fact_path,)))

    def citing(self, paths: Collection[str] | None = None) -> list[Citation]:
        """The citations that lead into these notes, or into any."""
        notes = among("path", paths)
        found = self._citations(Sql(f"c.source IN (SELECT id FROM notes WHERE {notes.text})", notes.values))
        return [citation for citation in found if citation.source]

    def involves(self, paths: Collection[str]) -> bool:
        """True if one of these notes cites or is cited, in whatever status."""
        notes = among("path", paths)
        query = f"SELECT 1 FROM notes n JOIN citations c ON c.source = n.id OR c.note = n.id WHERE {notes.text} LIMIT 1"
        return bool(self._reading.rows(query, notes.values))

    def withdrawn_from(self, paths: Collection[str]) -> list[tuple[str, str]]:
        """The path of each withdrawn fact whose line was in one of these notes, and the path of that note."""
        where = among("m.path", paths) & self._reading.visible("n.scope")
        return self._reading.rows(
            "SELECT DISTINCT n.path, m.path FROM notes n JOIN citations c ON c.note = n.id "
            "JOIN notes m ON m.id = c.source "
            f"WHERE n.standing = '{WITHDRAWN}' AND c.kind = '{DERIVED_FROM}' AND {where.text} ORDER BY 1, 2",
            where.values,
        )

    def source_scopes(self, fact_path: str) -> list[str]:
        sources = (each.source for each in self.of(fact_path) if each.kind == DERIVED_FROM)
        return sorted({source.scope for source in sources if source})

    def behind(self) -> list[Behind]:
        visible = self._reading.visible("n.scope")
        rows = self._reading.rows(
            f"SELECT n.path, n.scope, n.standing IS '{WITHDRAWN}', m.path, e.start_line, e.end_line, e.text, e.scope, "
            "e.twin_hash FROM notes n "
            f"LEFT JOIN entries e ON e.id = n.repeated_at LEFT JOIN notes m ON m.id = e.id >> {POSITION_BITS} "
            f"WHERE n.is_behind AND n.area IN ('memory', 'other') AND {visible.text}",
            visible.values,
        )
        return sorted(Behind(*row[:3], Source(*row[3:]) if row[3] else None) for row in rows)  # type: ignore[call-arg]

    def _citations(self, which: Sql) -> list[Citation]:
        where = which & self._reading.visible("n.scope")
        rows = self._reading.rows(
            "SELECT n.fact_id, n.path, c.kind, c.written, c.status, c.says, m.path, coalesce(e.start_line, 0), "
            "coalesce(e.end_line, 0), coalesce(e.text, ''), coalesce(e.scope, m.scope), e.twin_hash "
            "FROM citations c JOIN notes n ON n.id = c.note LEFT JOIN entries e ON e.id = c.entry "
            f"LEFT JOIN notes m ON m.id = c.source AND c.status NOT IN ('gone', 'unreadable') "
            f"WHERE {where.text} ORDER BY n.path, c.rowid",
            where.values,
        )
        return [self._citation(*row[:6], Source(*row[6:])) for row in rows]  # type: ignore[call-arg]

    def _citation(
        self, fact_id: str, path: str, kind: str, written: str, status: str, says: int, to: Source
    ) -> Citation:
        audience = self._reading.audience
        source = to if to.path and audience.sees(to.scope) else None
        return Citation(fact_id, path, kind, written if source or audience.is_owner else "", status, bool(says), source)
