"""Adds a fact: as a new file, as the successor of another, or not at all if it is a repeat."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from vault_indexer.errors import Refused, UsageError
from vault_indexer.index.catalog import IN_LIST, Condition, as_list
from vault_indexer.index.index import Snapshot
from vault_indexer.index.keywords import Clause
from vault_indexer.index.terms import overlap
from vault_indexer.memory import declined, inputs
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, Saved
from vault_indexer.notes.fact import GLOBAL, When, folded, wording_hash
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.notes.references import Target, reference_to
from vault_indexer.notes.secrets import mask_secrets
from vault_indexer.notes.splice import NewValue, new_note
from vault_indexer.search.fact_table import FACTS, LISTED, Fact, FactTable, in_slot
from vault_indexer.search.query import content_stems
from vault_indexer.search.validity import Validity

_MOST_SOURCE_ENTRIES = 50
_SIMILAR_FROM = 0.65
_SIMILAR_SHOWN, _SIMILAR_CANDIDATES, _SIMILAR_TERMS = 3, 20, 24


@dataclass(frozen=True)
class Similar:
    id: str
    path: str
    text: str
    similarity: float


@dataclass(frozen=True, kw_only=True)
class Stored(Saved):
    """`action` is added, superseded or duplicate. `holds` is false for a fact dated before a newer one, or ahead."""

    id: str
    path: str
    action: str
    holds: bool
    supersedes: list[str]
    similar: list[Similar]


@dataclass
class Storing:
    access: Access
    text: str
    values: dict[str, NewValue]
    category: str | None
    scope: str | None
    supersedes: Sequence[str]
    derived_from: Sequence[str]

    def run(self, dry_run: bool, allow_secret: bool) -> Stored:
        inputs.check_claim(self.values)
        self.text = as_plain_text(self.text)
        outcome, saved = self.access.change(self._plan, dry_run, allow_secret)
        return Stored(**vars(outcome) | vars(saved))

    def _plan(self, change: Change) -> Stored:
        access, now = self.access, inputs.now()
        named = [access.fact(target) for target in self.supersedes]
        references, source_scopes = self._sources()
        fact_id = str(uuid.uuid4())
        inherited = next((fact.category for fact in named[:1] if inputs.is_category(fact.category or "")), None)
        category = self.category or inherited or inputs.choose_category(self.text)
        path = access.new_path(change, inputs.fact_path(category, self.text, fact_id))
        by_rule = access.library.tree.scope_of(path)
        scope = self._scope(named, source_scopes, by_rule)
        start = self.values.get("valid_from")
        begins = When.parse(start.isoformat()) if start else None  # type: ignore[union-attr]
        is_today = not begins or (begins.day == now.date().isoformat() and not begins.has_time)

        def look(snapshot: Snapshot) -> tuple[list[Fact], list[Fact], list[Fact], float, list[Similar]]:
            current = FactTable(snapshot.catalog, access.audience, Validity.parse())
            then = current if is_today else current._replace(validity=current.validity._replace(as_of=begins))
            same_words = Condition(f"f.wording {IN_LIST} AND f.scope = ?", (as_list(self._wordings), scope))
            slot = self._slot(scope)
            latest = snapshot.catalog.db.execute(f"SELECT max(f.created) FROM {FACTS} WHERE {slot.sql}", slot.values)
            return (
                then.select(slot),
                current.select(slot),
                current.select(same_words),
                latest.fetchone()[0] or 0,
                self._similar(snapshot, current, scope),
            )

        before, holding, same_words, latest, similar = access.library.read(look)
        if repeat := next(
            (fact for fact in before + same_words if self._repeats(fact, before) and fact not in named), None
        ):
            return self._confirm(change, repeat, named, references, now)

        multi = bool(self.values.get("multi"))
        is_ahead = bool(begins and begins.day > now.date().isoformat())
        is_overtaken = not multi and any(not fact.multi and fact.id not in _ids(before + named) for fact in holding)
        holds = not is_ahead and not is_overtaken
        ended = {
            fact.id: fact for fact in named + [f for f in before if not multi and not f.multi and not is_overtaken]
        }
        # Times are written to the second, and within one second the order would fall to the ids.
        if 0 <= latest - now.timestamp() < 60:
            now += timedelta(seconds=math.floor(latest - now.timestamp()) + 1)

        values = (
            {"id": fact_id, **self.values, "scope": access.scope_field(path, scope), "created": now}
            | {"origin": access.writer.by.partition(":")[0], "derived_from": references or None}
            | {"supersedes": next(iter(ended)) if len(ended) == 1 else list(ended) or None}
        )
        change.write(path, new_note(values, self.text))
        change.write(declined.marker_for_text(self.text), None)  # Asked for by name, it is wanted again.
        for fact in () if is_ahead else ended.values():  # Until then it holds, and keeps its copy in MEMORY.md.
            access.set_fields(change, fact, {"superseded_by": fact_id})
        change.describe(
            "store",
            f"Store fact {fact_id[:8]}" + "".join(f", superseding {each[:8]}" for each in list(ended)[:3]),
            fact_id,
            *ended,
        )
        similar = [each for each in similar if each.id not in ended and each.id not in _ids(holding)]
        action = "superseded" if ended else "added"
        return Stored([], id=fact_id, path=path, action=action, holds=holds, supersedes=list(ended), similar=similar)

    def _confirm(self, change: Change, repeat: Fact, named: list[Fact], references: list[str], now: datetime) -> Stored:
        ended: dict[str, NewValue | None] = {}
        if named:
            ended["supersedes"] = list(dict.fromkeys([*repeat.supersedes, *_ids(named)]))
        # A repeat may still bring something new, and none of that is dropped.
        news = {
            key: value
            for key, value in self.values.items()
            if key not in ("entity", "key", "value", "valid_from", "tags")
        }
        if self.category and self.category != repeat.category:
            news["category"] = self.category
        self.access.set_fields(change, repeat, {"confirmed": now, **news} | ended)
        document, language = change.document(repeat.path), self.access.library.settings.notes.language
        if tags := [tag for tag in self.values.get("tags", ()) if tag.casefold() not in repeat.tags]:  # type: ignore[union-attr]
            document.set_fields({"tags": [*document.header.tags, *tags]})
        known = document.header.items("derived_from")
        if sources := [each for each in references if each not in (*known, repeat.id)]:
            document.set_fields({"derived_from": [*known, *sources]})
        if content_stems(self.text, language) - content_stems(
            f"{repeat.text} {repeat.entity} {repeat.key} {repeat.value}", language
        ):
            document.append(f"\n{self.text}")
        change.write(repeat.path, document.dump())
        for fact in named:
            self.access.set_fields(change, fact, {"superseded_by": repeat.id})
        change.describe("confirm", f"Confirm fact {repeat.id[:8]}", repeat.id, *_ids(named))
        holds = self.access.fact(repeat.path).state == "current" if "valid_from" in self.values else True
        return Stored(
            [], id=repeat.id, path=repeat.path, action="duplicate", holds=holds, supersedes=_ids(named), similar=[]
        )

    @cached_property
    def _wordings(self) -> list[str]:
        """The index holds a secret masked, and a false alarm as it is."""
        return [wording_hash(mask_secrets(self.text)), wording_hash(self.text)]

    def _slot(self, scope: str) -> Condition:
        return (
            in_slot(str(self.values["entity"]), str(self.values["key"]), scope)
            if "key" in self.values
            else Condition("0")
        )

    def _repeats(self, fact: Fact, in_same_slot: list[Fact]) -> bool:
        if "value" in self.values:
            return fact in in_same_slot and folded(fact.value or "") == folded(str(self.values["value"]))
        same_subject = all(
            folded(getattr(fact, key) or "") == folded(str(self.values[key]))
            for key in ("entity", "key")
            if key in self.values
        )
        return same_subject and wording_hash(fact.text) in self._wordings

    def _sources(self) -> tuple[list[str], set[str]]:
        references, scopes = [], set()
        for target in self.derived_from:
            page = self.access.page(target)
            first, last = page.span(Target.parse(target))
            entries = [
                e
                for e in page.note.entries
                if e.start_line <= last and e.end_line >= first and e.start_line not in page.hidden
            ]
            if not 0 < len(entries) <= _MOST_SOURCE_ENTRIES:
                raise UsageError(f"{target} holds {len(entries)} entries; name the lines that the fact comes from")
            # A fact's file name is made of its words, which may be for fewer readers than this one.
            references += [page.note.id] if page.note.id else [reference_to(page.note.path, e) for e in entries]
            scopes |= {entry.scope or page.note.scope or GLOBAL for entry in entries}
        return references, scopes

    def _scope(self, named: list[Fact], source_scopes: set[str], by_rule: str | None) -> str:
        """A fact keeps the audience of what it replaces or comes from, or of its folder, unless told otherwise."""
        inherited = {fact.scope for fact in named} | source_scopes
        inherited = inherited - {GLOBAL} or ({by_rule} if by_rule else inherited)
        if len(inherited) > 1 and not self.scope:
            raise Refused(f"its sources have different scopes ({', '.join(sorted(inherited))}); say which with --scope")
        scope = self.access.scope_to_write(self.scope, next(iter(inherited), None))
        for fact in named:
            if scope not in (fact.scope, GLOBAL):
                raise Refused(f"a fact for {scope} cannot end {fact.id[:8]}, which is for {fact.scope}; leave one out")
        return scope

    def _similar(self, snapshot: Snapshot, current: FactTable, scope: str) -> list[Similar]:
        """By shared words, so that storing never waits for a model."""
        language = self.access.library.settings.notes.language
        ours = content_stems(self.text, language)
        seen = Condition(f"f.scope {IN_LIST}", (as_list([scope, GLOBAL]),)) & LISTED
        facts = [note for (note,) in snapshot.catalog.db.execute("SELECT note FROM facts")]
        clauses = [Clause(((stem,),)) for stem in sorted(ours, key=lambda stem: (-len(stem), stem))[:_SIMILAR_TERMS]]
        notes = snapshot.keywords.notes.search(clauses, 0, _SIMILAR_CANDIDATES, among=facts)
        found = []
        for fact in current.select(Condition(f"f.note {IN_LIST}", (as_list(notes),)) & seen):
            theirs = content_stems(fact.text, language)
            similarity = overlap(ours, theirs)
            if similarity >= _SIMILAR_FROM:
                found.append(Similar(fact.id, fact.path, fact.text, round(similarity, 2)))
        return sorted(found, key=lambda each: -each.similarity)[:_SIMILAR_SHOWN]


def _ids(facts: Sequence[Fact]) -> list[str]:
    return [fact.id for fact in facts]
