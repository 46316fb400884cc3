"""What an agent must know before it believes an entry."""

from contextlib import suppress

from vault_indexer.errors import BadNote
from vault_indexer.index.catalog import Condition, Quote
from vault_indexer.index.library import Library
from vault_indexer.notes.disputes import find_disputes
from vault_indexer.notes.fact import is_true
from vault_indexer.notes.links import name_of
from vault_indexer.notes.text import decode, entry_hash, read_bytes, split_lines
from vault_indexer.search.fact_table import FactTable

_OUTDATED = "[a fact from this line has since been corrected or superseded]"
_DISPUTED = "[one of two disputed versions]"


class Caveats:
    """A log is never rewritten, so its line outlives the fact that was made of it."""

    def __init__(self, library: Library, table: FactTable) -> None:
        self._library, self._table = library, table._replace(validity=table.validity._replace(everything=True))
        self._by_path: dict[str, tuple[set[str], list[range]]] = {}

    def of(self, quote: Quote) -> str:
        """Empty, or with a space at its end."""
        if quote.path not in self._by_path:
            self._by_path[quote.path] = self._outdated(quote.path), self._disputed(quote.path)
        outdated, disputed = self._by_path[quote.path]
        if any(quote.start_line in lines for lines in disputed):
            return f"{_DISPUTED} "
        return f"{_OUTDATED} " * (entry_hash(quote.text) in outdated)

    def _outdated(self, path: str) -> set[str]:
        """The hashes of such entries."""
        cites = Condition(
            "f.note IN (SELECT note FROM links WHERE type = 'derived_from' AND name = ?)", (name_of(path),)
        )
        return {
            reference.rpartition("@")[2]
            for fact, header in self._table.with_headers(cites)
            if header.text("corrected") or (fact.state == "superseded" and not is_true(header.text("duplicate")))
            for reference in header.items("derived_from")
        }

    def _disputed(self, path: str) -> list[range]:
        if self._table.catalog.db.execute("SELECT 1 FROM notes WHERE path = ? AND disputed", (path,)).fetchone():
            with suppress(OSError, BadNote):
                data = read_bytes(self._library.tree.locate(path), self._library.settings.notes.max_bytes)
                return [range(each.start + 1, each.stop + 1) for each in find_disputes(split_lines(decode(data)))]
        return []
