"""Keeps an extracted fact true to its log line, when that line is later scoped, reworded or deleted."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from vault_indexer.errors import UsageError
from vault_indexer.index.catalog import Quote
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.memory.forgetting import uncover
from vault_indexer.notes.fact import GLOBAL, folded, is_true
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.references import Target
from vault_indexer.notes.text import entry_hash
from vault_indexer.upkeep.confidence import LIKELY
from vault_indexer.upkeep.durable import findings_in, is_worth_judging
from vault_indexer.upkeep.said import cited, id_before_scoping, id_of_statement
from vault_indexer.upkeep.suggestion import Suggestion
from vault_indexer.upkeep.survey import Held, Survey, brief
from vault_indexer.upkeep.wording import plain_form

# A line with this share of a fact's words is taken for its line, reworded.
_REWORDED_FROM = 0.7


def _ids_from(line: Quote) -> list[str]:
    return [id_of_statement(line, finding.text) for finding in findings_in(line.text, line.headings)]


class _Log:
    def __init__(self, entries: list[Quote]) -> None:
        self.entries = entries

    @cached_property
    def by_hash(self) -> dict[str | None, list[Quote]]:
        found: dict[str | None, list[Quote]] = defaultdict(list)
        for entry in self.entries:
            found[entry_hash(entry.text)].append(entry)
        return found

    @cached_property
    def _meanings(self) -> list[tuple[str, Quote]]:
        return [(folded(meaning_of(entry.text)), entry) for entry in self.entries]

    @cached_property
    def by_derived_id(self) -> dict[str, list[Quote]]:
        """An id tells a fact's first words after the user changed them. Its line may have got a scope since."""
        return {
            derive(entry, finding.text): [entry]
            for entry in self.entries
            for finding in findings_in(entry.text, entry.headings)
            for derive in (id_before_scoping, id_of_statement)
        }

    def saying(self, text: str) -> list[Quote]:
        words = folded(meaning_of(text)).rstrip(".")
        return [e for meaning, e in self._meanings if words in meaning and is_worth_judging(e.text, e.headings)]

    def scoped_and_like(self, text: str) -> list[Quote]:
        words, scoped = set(plain_form(text)), (entry for entry in self.entries if entry.scope != GLOBAL)
        return [e for e in scoped if len(words.intersection(plain_form(e.text))) >= _REWORDED_FROM * len(words)]


class Sources:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def is_gone(self, held: Held) -> bool:
        """Its logs are there, and no longer say it. People also clear out whole logs, and keep the facts."""
        return bool(self._cited(held)) and not self._lines_of(held)

    def scoping_lines(self, held: Held) -> list[Quote]:
        """Its lines, if since it was derived they have all been given another audience than its own."""
        fact = held.fact
        lines = self._lines_of(held) or [e for log, _ in self._cited(held) for e in log.scoped_and_like(fact.text)]
        if any(line.scope in (GLOBAL, fact.scope) for line in lines) or scope_of(lines) == fact.scope:
            return []
        # One that was derived in the scope that its line has now was given another on purpose.
        ids = (id for line in lines for id in (id_of_statement(line, fact.text), *_ids_from(line)))
        return [] if fact.id in ids else lines

    def _lines_of(self, held: Held) -> list[Quote]:
        """Those that it cites, and those of the day on which it was last said again."""
        text, sources = held.fact.text, self._cited(held)
        lines = [line for log, source in sources for line in log.by_hash.get(source.hash) or log.saying(text)]
        lines = lines or [line for log, _ in sources for line in log.by_derived_id.get(held.fact.id, [])]
        again = self._by_day.get(held.confirmed_day) if sources else None
        return lines + (again.saying(text) if again else [])

    def _cited(self, held: Held) -> list[tuple[_Log, Target]]:
        """Nothing, unless it rests on logs alone and all of them can be read."""
        if held.fact.origin != "extract" or held.fact.id in self._standing_for_others:
            return []
        try:
            return [(self._by_path[each.name], each) for each in map(Target.parse, held.header.items("derived_from"))]
        except (UsageError, KeyError):
            return []

    @cached_property
    def _by_path(self) -> dict[str, _Log]:
        return {path: _Log(entries) for path, entries in self._survey.logs.items()}

    @cached_property
    def _by_day(self) -> dict[str | None, _Log]:
        days: dict[str | None, _Log] = defaultdict(lambda: _Log([]))
        for entry in (entry for entries in self._survey.logs.values() for entry in entries):
            days[entry.date].entries.append(entry)
        return days

    @cached_property
    def _standing_for_others(self) -> set[str | None]:
        """The facts into which one was merged that came from no log."""
        merged = (held.fact for held in self._survey.every_fact if is_true(held.header.text("duplicate")))
        return {fact.superseded_by for fact in merged if fact.origin != "extract"}


def scope_of(lines: list[Quote]) -> str:
    return " & ".join(sorted({part for line in lines for part in line.scope.split(" & ")}))


def follow_sources(survey: Survey) -> tuple[list[Suggestion], dict[Held, str]]:
    """What to do, and the scope that it gives to each fact that gets a new one."""
    sources = Sources(survey)
    rescoped = {held: lines for held in survey.every_fact if (lines := sources.scoping_lines(held))}
    suggestions = [_rescoping(held, lines) for held, lines in rescoped.items()]
    suggestions += _removals(survey, sources)
    return suggestions, {held: scope_of(lines) for held, lines in rescoped.items()}


def _rescoping(held: Held, lines: list[Quote]) -> Suggestion:
    fact, scope = held.fact, scope_of(lines)
    summary = f"Give it the scope of its log line, {scope}: {brief(fact.text)}"
    edit, evidence = partial(held.stamp, values={"scope": scope}), list(dict.fromkeys(map(cited, lines)))
    return Suggestion(f"scope {fact.id} {scope}", summary, edit, evidence=evidence, facts=[fact.id])


def _removals(survey: Survey, sources: Sources) -> Iterator[Suggestion]:
    for held in survey.every_fact:
        if held.fact.state == "current" and sources.is_gone(held):
            summary = f"Remove, as its log no longer says so: {brief(held.fact.text)}"
            evidence = [held.quoted, *(f"Was at {each}" for each in held.header.items("derived_from"))]
            remove = partial(_remove, survey.access, held)
            yield Suggestion(f"withdraw {held.fact.id}", summary, remove, LIKELY, evidence, [held.fact.id])


def _remove(access: Access, held: Held, change: Change) -> None:
    path = held.take(change)
    change.write(path, None)
    uncover(access, change, access.page(path).note)
