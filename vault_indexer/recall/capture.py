"""Logs what a user asked to have remembered, once."""

from collections.abc import Sequence

from vault_indexer.index.catalog import Condition
from vault_indexer.index.index import Snapshot
from vault_indexer.index.schema import key_of
from vault_indexer.memory import declined
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, Saved
from vault_indexer.memory.daily import add_line
from vault_indexer.notes.fact import GLOBAL, wording_hash
from vault_indexer.notes.inline import as_plain_text, meaning_of
from vault_indexer.notes.text import count
from vault_indexer.recall.ledger import Heard
from vault_indexer.search.fact_table import FACTS
from vault_indexer.search.filters import in_source

MAX_LINES = 50


def log_heard(access: Access, heard: Sequence[Heard]) -> Saved:
    """In one change, and without what the vault has already, or was told to forget."""

    def is_known(snapshot: Snapshot, line: str, said: str, scope: str) -> bool:
        catalog, layout = snapshot.catalog, access.library.layout()
        in_memory = Condition("e.scope IN (?, ?)", (scope, GLOBAL)) & in_source("memory", layout)
        is_fact = f"SELECT 1 FROM {FACTS} WHERE f.wording = ? AND f.scope IN (?, ?)"
        spellings = [text.rstrip(".") + end for text in (line, said, said[:1].upper() + said[1:]) for end in ("", ".")]
        return bool(
            catalog.with_text(in_memory, [key_of(meaning_of(text)) for text in spellings])
            or catalog.db.execute(is_fact, (wording_hash(said), scope, GLOBAL)).fetchone()
        )

    def plan(change: Change) -> None:
        logged: set[tuple[str, str | None]] = set()
        for _, line, scope in heard:
            line = as_plain_text(line)
            said = line.partition(": ")[2]
            is_declined = any(change.read(declined.marker_for_text(text)) is not None for text in (line, said))
            if is_declined or (wording_hash(said), scope) in logged:
                continue
            if not access.library.read(lambda snapshot: is_known(snapshot, line, said, scope or GLOBAL)):  # noqa: B023
                add_line(access, change, line, scope)
                logged.add((wording_hash(said), scope))
        change.describe("capture", f"Log {count(len(logged), 'statement')} from a conversation")

    return access.change(plan, dry_run=False)[1]
