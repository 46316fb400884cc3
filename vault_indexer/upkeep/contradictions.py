"""The part of `contradictions` that needs no judge. Every read follows timelines by entity and key by itself."""

from collections.abc import Iterator
from functools import partial

from vault_indexer.upkeep.kept import add_to, last_said
from vault_indexer.upkeep.suggestion import LIKELY, StepContext, Suggestion, brief, cited, in_full


def contradictions(context: StepContext) -> Iterator[Suggestion]:
    """Where two facts are linked as contradicting, proposes that the fact which was said last supersede the other."""
    facts = context.current
    by_id = {name: fact for fact, _ in facts for name in (fact.id, fact.id[:8])}
    said = {fact.id: (last_said(header), place) for place, (fact, header) in enumerate(facts)}
    for fact, header in facts:
        for other in filter(None, (by_id.get(name.casefold()) for name in header.items("contradicts"))):
            if other is not fact and other.filing == fact.filing:
                older, newer = sorted((fact, other), key=lambda each: said[each.id])
                yield Suggestion(
                    f"supersede {older.id} {newer.id}",
                    f"Let “{brief(newer.text, 80)}” supersede “{brief(older.text, 80)}”",
                    partial(add_to, fact=newer, key="supersedes", items=[older.id]),
                    LIKELY,
                    [f"{cited(each)} ({said[each.id][0] or 'undated'})" for each in (older, newer)],
                    [newer.id, older.id],
                    hides=[in_full(older.path, older.text)],
                    group="Settle {} pairs of facts that are linked as contradicting",
                )
