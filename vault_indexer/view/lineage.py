"""Which facts cite which lines, as `index/lineage.py` has worked it out, and as far as the reader may see both."""

from collections.abc import Collection
from typing import NamedTuple

from vault_indexer.index.schema import POSITION_BITS
from vault_indexer.notes.fact import DERIVED_FROM
from vault_indexer.view.reading import Reading
from vault_indexer.view.sql import Sql, among


class Source(NamedTuple):
    """The lines that a citation leads to now. For a citation of a whole note, `text` is empty and the lines are 0."""

    path: str
    start_line: int
    end_line: int
    text: str
    scope: str


class Citation(NamedTuple):
    """One item under a fact's `derived_from` or `supersedes`, which is its `kind`.

    `source` is None unless its `status` is intact, moved or retouched, and the reader may see it. The source `says`
    the fact if it has the fact's very words.
    """

    fact_id: str
    fact_path: str
    kind: str
    written: str
    status: str
    says: bool
    source: Source | None


class Behind(NamedTuple):
    """A fact whose file does not yet show the `scope` in force. `repeat` is an uncited line on which it now rests."""

    path: str
    scope: str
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

    def source_scopes(self, fact_path: str) -> list[str]:
        sources = (each.source for each in self.of(fact_path) if each.kind == DERIVED_FROM)
        return sorted({source.scope for source in sources if source})

    def behind(self) -> list[Behind]:
        visible = self._reading.visible("n.scope")
        rows = self._reading.rows(
            "SELECT n.path, n.scope, m.path, e.start_line, e.end_line, e.text, e.scope FROM notes n "
            f"LEFT JOIN entries e ON e.id = n.repeated_at LEFT JOIN notes m ON m.id = e.id >> {POSITION_BITS} "
            f"WHERE n.is_behind AND n.area IN ('memory', 'other') AND {visible.text}",
            visible.values,
        )
        return sorted(Behind(path, scope, Source(*line) if line[0] else None) for path, scope, *line in rows)

    def _citations(self, which: Sql) -> list[Citation]:
        where = which & self._reading.visible("n.scope")
        rows = self._reading.rows(
            "SELECT n.fact_id, n.path, c.kind, c.written, c.status, c.says, m.path, coalesce(e.start_line, 0), "
            "coalesce(e.end_line, 0), coalesce(e.text, ''), coalesce(e.scope, m.scope) "
            "FROM citations c JOIN notes n ON n.id = c.note LEFT JOIN entries e ON e.id = c.entry "
            f"LEFT JOIN notes m ON m.id = c.source AND c.status != 'gone' WHERE {where.text} ORDER BY n.path, c.rowid",
            where.values,
        )
        sees = self._reading.audience.sees
        return [
            Citation(*row[:5], bool(row[5]), Source(*row[6:]) if row[6] and sees(row[-1]) else None)  # type: ignore[call-arg]
            for row in rows
        ]
