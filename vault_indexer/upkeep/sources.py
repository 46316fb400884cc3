"""Keeps an extracted fact true to its log line, when that line is later scoped, reworded or deleted."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from vault_indexer.errors import UsageError
from vault_indexer.index.catalog import Quote
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.memory.forgetting import uncover
from vault_indexer.notes.fact import GLOBAL, folded, is_true
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.references import Target
from vault_indexer.upkeep.confidence import LIKELY
from vault_indexer.upkeep.durable import is_worth_judging
from vault_indexer.upkeep.said import cited, id_of_statement
from vault_indexer.upkeep.suggestion import Suggestion
from vault_indexer.upkeep.survey import Held, Survey, brief


class Sources:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def lines_of(self, held: Held) -> list[Quote] | None:
        """The log lines that still say it. None if there is no telling: people clear out logs and keep the facts."""
        if held.fact.origin != "extract" or held.fact.id in self._merged_into:
            return None
        words, found = folded(meaning_of(held.fact.text)).rstrip("."), []
        with suppress(UsageError, KeyError):
            for source in map(Target.parse, held.header.items("derived_from")):
                log = self._survey.logs[source.name]
                same = source.find_again(log)
                found += [same] if same else [entry for entry in log if _says(entry, words)]
            return found if held.header.items("derived_from") else None
        return None

    def is_gone(self, held: Held) -> bool:
        return self.lines_of(held) == []

    @cached_property
    def _merged_into(self) -> set[str | None]:
        """These stand for other facts too, which may be hand-written."""
        return {held.fact.superseded_by for held in self._survey.every_fact if is_true(held.header.text("duplicate"))}


def follow_sources(survey: Survey) -> Iterator[Suggestion]:
    sources = Sources(survey)
    for held in survey.every_fact:
        fact, lines = held.fact, sources.lines_of(held)
        if lines == [] and fact.state == "current":
            summary = f"Remove, as its log no longer says so: {brief(fact.text)}"
            evidence = [held.quoted, *(f"Was at {each}" for each in held.header.items("derived_from"))]
            remove = partial(_remove, survey.access, held)
            yield Suggestion(f"withdraw {fact.id}", summary, remove, LIKELY, evidence, [fact.id])
        elif lines and fact.scope == GLOBAL and all(line.scope != GLOBAL for line in lines):
            scope = " & ".join(sorted({part for line in lines for part in line.scope.split(" & ")}))
            # One that was derived in that scope has been made global on purpose.
            if all(id_of_statement(line, fact.text) != fact.id for line in lines):
                summary = f"Give it the scope of its log line, {scope}: {brief(fact.text)}"
                narrow = partial(held.stamp, values={"scope": scope})
                evidence = list(dict.fromkeys(map(cited, lines)))
                yield Suggestion(f"scope {fact.id} {scope}", summary, narrow, evidence=evidence, facts=[fact.id])


def _says(entry: Quote, words: str) -> bool:
    return words in folded(meaning_of(entry.text)) and is_worth_judging(entry.text, entry.headings)


def _remove(access: Access, held: Held, change: Change) -> None:
    path = held.take(change)
    change.write(path, None)
    uncover(access, change, access.page(path).note)
