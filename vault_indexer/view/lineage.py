"""Which facts cite which lines, as `index/lineage.py` has worked it out, and as far as the reader may see both."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from vault_indexer.index.catalog import ENTRY_TO_NOTE
from vault_indexer.notes.fact import DERIVED_FROM, WITHDRAWN
from vault_indexer.notes.model import EntryPart
from vault_indexer.view.reading import Reading
from vault_indexer.view.sql import Sql, among


class Source(NamedTuple):
    """The lines that a citation leads to now. For a citation of a whole note, `text` is empty and the lines are 0."""

    path: str
    start_line: int
    end_line: int
    text: str
    scope: str
    owners: str
    source: str
    veiled: str

    @property
    def written(self) -> str:
        return self.source or self.text


class Citation(NamedTuple):
    """One item under a fact's `derived_from` or `supersedes`, which is its `kind`.

    `source` is None unless its `status` is intact, moved or retouched, and the reader may see it. The source `says`
    the fact if it has the fact's very words. Without a source, only the owner is told what is `written`. A line that
    repeats a fact whose own line is gone counts as its source too, and nothing is `written` for that.
    """

    fact_id: str
    fact_path: str
    kind: str
    written: str
    status: str
    says: bool
    source: Source | None


class Behind(NamedTuple):
    """A fact whose file does not yet show what is in force."""

    path: str
    scope: str
    is_withdrawn: bool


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

    def stands_once(self, text_hash: str) -> bool:
        """True if the reader sees just one entry or part with this text."""
        visible, number = self._reading.visible("e.scope"), int(text_hash, 16)
        rows = self._reading.rows(
            "SELECT 1 FROM (SELECT id FROM entries WHERE hash = ? OR unscoped_hash = ? "
            "UNION ALL SELECT entry FROM parts WHERE hash = ?) found "
            f"CROSS JOIN {ENTRY_TO_NOTE} WHERE e.id = found.id AND ({visible.text}) LIMIT 2",
            (number, number, number, *visible.values),
        )
        return len(rows) == 1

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
            f"SELECT n.path, n.scope, n.standing IS '{WITHDRAWN}' FROM notes n "
            f"WHERE n.is_behind AND n.area IN ('memory', 'other') AND {visible.text}",
            visible.values,
        )
        return sorted(map(Behind._make, rows))

    def _citations(self, which: Sql) -> list[Citation]:
        where = which & self._reading.visible("n.scope")
        rows = self._reading.rows(
            "SELECT n.fact_id, n.path, c.kind, c.written, c.status, c.says, p.start_line, p.end_line, p.owners, "
            "m.path, coalesce(e.start_line, 0), coalesce(e.end_line, 0), coalesce(e.text, ''), "
            "coalesce(e.scope, m.scope), coalesce(e.owners, ''), coalesce(e.source, ''), coalesce(e.veiled, '') "
            "FROM citations c JOIN notes n ON n.id = c.note LEFT JOIN entries e ON e.id = c.entry "
            "LEFT JOIN parts p ON (p.note, p.entry, p.start_line) = (c.source, c.entry, c.part) "
            "LEFT JOIN notes m ON m.id = c.source AND c.status NOT IN ('gone', 'unreadable') "
            f"WHERE {where.text} ORDER BY n.path, c.rowid",
            where.values,
        )
        return [self._citation(row[:6], EntryPart(*row[6:9]), Source(*row[9:])) for row in rows]

    def _citation(self, columns: Sequence[Any], part: EntryPart, to: Source) -> Citation:
        audience, (fact_id, path, kind, written, status, says) = self._reading.audience, columns
        to = to._replace(**part.texts_in(to), **part._asdict()) if part.start_line else to
        source = to if to.path and audience.sees(to.scope) else None
        return Citation(fact_id, path, kind, written if source or audience.is_owner else "", status, bool(says), source)
