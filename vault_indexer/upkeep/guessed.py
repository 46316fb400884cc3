"""Retires the facts that release 0.1.0 picked from logs and transcripts by rules of English."""

from dataclasses import dataclass

from vault_indexer.edits.moving import move_notes
from vault_indexer.notes.layout import ARCHIVE
from vault_indexer.notes.text import count
from vault_indexer.upkeep.kept import archive_path, kept_facts, stamp
from vault_indexer.upkeep.meant import GUESSING_STEPS, Meant
from vault_indexer.upkeep.proposal_store import ProposalStore
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.view import View
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved


@dataclass(frozen=True, kw_only=True)
class Retired(Saved):
    """`proposals` counts the guessed proposals that were dropped from this device."""

    facts: list[str]
    proposals: int


def guessed_facts(view: View) -> list[Fact]:
    """The guessed facts, except those that the user asked for, approved, corrected or marked as important."""
    meant = Meant(view)
    return [
        fact
        for fact, header in kept_facts(view, FactFilter(origins=GUESSING_STEPS))
        if not (meant.includes(fact, header) or fact.path.startswith(ARCHIVE) or fact.state == "withdrawn")
    ]


def retire(access: Access, dry_run: bool) -> Retired:
    """Archives the guessed facts. Whatever they superseded holds again, and their source lines stay in the logs."""

    def plan(change: Change) -> list[Fact]:
        facts = guessed_facts(change.view)
        for fact in facts:
            stamp(change, fact, dict.fromkeys(("supersedes", "key", "value", "auto_tier")))
        move_notes(change, {fact.path: archive_path(change, fact) for fact in facts})
        change.describe("retire", f"Retire {count(len(facts), 'guessed fact')}", *(fact.id for fact in facts))
        return facts

    facts, saved = access.change(plan, dry_run)
    store = ProposalStore(access.library.root)
    proposals = [each for each in store.load() if each.is_guessed]
    if not dry_run:
        store.drop(proposals)
    return Retired(**vars(saved), facts=[fact.id for fact in facts], proposals=len(proposals))
