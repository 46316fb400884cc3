"""Proposes to remove the facts whose source lines were corrected or deleted. No read shows them meanwhile."""

from collections.abc import Container, Iterator
from functools import partial

from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.memory.timelines import close_gaps
from vault_indexer.notes import declined
from vault_indexer.notes.fact import DERIVED_FROM
from vault_indexer.upkeep.confidence import LIKELY
from vault_indexer.upkeep.suggestion import Suggestion
from vault_indexer.upkeep.survey import Held, Survey, brief


def removals(survey: Survey, spared: Container[str]) -> Iterator[Suggestion]:
    """Rejecting one has its fact stand by itself."""
    for held in survey.every_fact:
        if held.fact.state == "withdrawn" and held.fact.id not in spared:
            summary = f"Remove, as its log no longer says so: {brief(held.fact.text)}"
            evidence = [held.quoted, *(f"Was at {each}" for each in held.header.items(DERIVED_FROM))]
            remove = partial(_remove, survey.access, held)
            yield Suggestion(declined.withdrawal_key(held.fact.id), summary, remove, LIKELY, evidence, [held.fact.id])


def _remove(access: Access, held: Held, change: Change) -> None:
    path = held.take(change)
    change.write(path, None)
    close_gaps(access, change, [access.view.page(path).note])
