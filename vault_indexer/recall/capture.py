"""Logs what a user asked to have remembered, once."""

from collections.abc import Sequence

from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, Saved
from vault_indexer.memory.daily import add_line
from vault_indexer.notes import declined
from vault_indexer.notes.fact import GLOBAL, wording_hash
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.notes.text import count
from vault_indexer.recall.ledger import Heard
from vault_indexer.view.facts import FactFilter
from vault_indexer.view.filter import Filter

MAX_LINES = 50


def log_heard(access: Access, heard: Sequence[Heard]) -> Saved:
    """In one change, and without what the vault has already, or was told to forget."""

    def is_known(line: str, said: str, scope: str) -> bool:
        view, scopes = access.view.with_ended, [scope, GLOBAL]
        spellings = [text.rstrip(".") + end for text in (line, said, said[:1].upper() + said[1:]) for end in ("", ".")]
        return view.entries(Filter(sources=("memory",), scopes=scopes)).any_reads(spellings) or bool(
            view.facts.select(FactFilter(wordings=[wording_hash(said)], scopes=scopes), limit=1)
        )

    def plan(change: Change) -> None:
        logged: set[tuple[str, str | None]] = set()
        for _, line, scope in heard:
            line = as_plain_text(line)
            said = line.partition(": ")[2]
            is_declined = any(change.read(declined.marker_for_text(text)) is not None for text in (line, said))
            if is_declined or (wording_hash(said), scope) in logged:
                continue
            if not is_known(line, said, scope or GLOBAL):
                add_line(access, change, line, scope)
                logged.add((wording_hash(said), scope))
        change.describe("capture", f"Log {count(len(logged), 'statement')} from a conversation")

    return access.change(plan, dry_run=False)[1]
