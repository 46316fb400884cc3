"""`vault.facts`: storing, correcting and looking up facts."""

from __future__ import annotations

import builtins
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from vault_indexer.errors import UsageError
from vault_indexer.index.catalog import Condition
from vault_indexer.memory import inputs
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, Saved
from vault_indexer.memory.storing import Stored, Storing
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import TIERS, When, folded, wording_hash
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.notes.splice import Document, NewValue
from vault_indexer.search.census import Stats, take_stats
from vault_indexer.search.fact_table import NEWEST_FIRST, Fact, in_slot, listed
from vault_indexer.search.filters import Day, Names, as_names, tagged
from vault_indexer.search.validity import Validity

_UNSETTABLE = "entity key value multi tags importance confidence decay tier category valid_from valid_until supersedes"


@dataclass(frozen=True, kw_only=True)
class Updated(Saved):
    id: str
    path: str
    warnings: list[str] = field(default_factory=list)


class Facts:
    """A `target` is a fact's id, a unique prefix of it, or its path."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def store(
        self,
        text: str | None = None,
        *,
        category: str | None = None,
        tags: Names = None,
        scope: str | None = None,
        supersedes: Names = None,
        derived_from: Names = None,
        dry_run: bool = False,
        allow_secret: bool = False,
        **fields: Any,
    ) -> Stored:
        """`fields` are entity, key, value, multi, importance, confidence, decay, tier, source_date and valid_until."""
        given = inputs.Fields(**fields)
        values = given.as_frontmatter()
        if text is None and given.value:
            text = inputs.sentence_for(given.entity, given.key, given.value)
        if names := inputs.checked_tags(tags):
            values["tags"] = names
        folder = None if category is None else inputs.checked_category(category)
        storing = Storing(
            self._access,
            inputs.checked_text(text or ""),
            values,
            folder,
            scope,
            as_names(supersedes),
            as_names(derived_from),
        )
        return storing.run(dry_run, allow_secret)

    def update(
        self,
        target: str,
        text: str | None = None,
        *,
        category: str | None = None,
        tags: Names = None,
        remove_tags: Names = None,
        scope: str | None = None,
        unset: Names = None,
        dry_run: bool = False,
        allow_secret: bool = False,
        **fields: Any,
    ) -> Updated:
        """Corrects a fact in place, and adds `tags`. For something that has changed, store the new value instead."""
        values: dict[str, NewValue | None] = dict.fromkeys(
            inputs.choice("field to unset", key, _UNSETTABLE.split()) or "" for key in as_names(unset)
        )
        values |= inputs.Fields(**fields).as_frontmatter()
        if category is not None:
            values["category"] = inputs.checked_category(category)
        if scope is not None:
            values["scope"] = self._access.as_owner().scope_to_write(scope)
        added, removed = inputs.checked_tags(tags), {tag.casefold() for tag in inputs.checked_tags(remove_tags)}
        body = None if text is None else as_plain_text(inputs.checked_text(text))
        if not (values or added or removed or body):
            raise UsageError("nothing to update; give new text or a field, such as --importance 0.8")

        def plan(change: Change) -> Fact:
            fact = self._access.fact(target)
            page = self._access.page(fact.path)
            if body is not None and any(entry.scope for entry in page.note.entries):
                raise UsageError(
                    f"{fact.path} has lines with their own scope, which new text would lose; use `vault edit`"
                )
            if body is not None and re.search(r"(?m)^## ", fact.text) and not re.search(r"(?m)^## ", body):
                raise UsageError(
                    f"{fact.path} has sections, which that text would lose; update it as a record, or edit it"
                )
            document = change.document(self._access.take(change, page))
            if added or removed:
                kept = [tag for tag in document.header.tags if tag.casefold() not in removed]
                values["tags"] = kept + [tag for tag in added if tag.casefold() not in map(str.casefold, kept)] or None
            document.set_fields(values)
            if any(values.get(key) for key in ("key", "value")):
                inputs.check_claim([key for key in document.header.values if document.header.text(key)])
            if values.get("valid_from") or values.get("valid_until"):
                with suppress(ValueError):  # A date that cannot be read is for `doctor`.
                    written = (document.header.text(key) for key in ("valid_from", "valid_until"))
                    inputs.check_span(*(parse_moment(each) if each else None for each in written))
            claim = [document.header.text(key) for key in ("entity", "key", "value")]
            if body is not None:
                document.set_body(body)
            elif all(claim) and fact.text == inputs.sentence_for(fact.entity, fact.key, fact.value):
                document.set_body(as_plain_text(inputs.sentence_for(*claim)))
            is_reworded = body is not None and wording_hash(body) != wording_hash(fact.text)
            if document.header.items("derived_from") and (is_reworded or claim[2] != fact.value):
                document.set_fields({"corrected": inputs.now()})  # So that recall marks the lines that it came from.
            if not values.keys().isdisjoint(("entity", "key", "valid_from", "multi")):
                self._leave_timeline(change, fact, document)
            change.write(fact.path, document.dump())
            change.describe(
                "update", f"Update fact {fact.id[:8]}: {', '.join([*values, *['text'] * bool(body)])}", fact.id
            )
            return fact

        fact, saved = self._access.change(plan, dry_run, allow_secret)
        old = folded(fact.value or "")
        is_left_behind = body and "value" not in values and old in folded(fact.text) and old not in folded(body)
        warning = f"Its value is still {fact.value!r}, which the text no longer says; update that too, with --value."
        return Updated(**vars(saved), id=fact.id, path=fact.path, warnings=[warning] if is_left_behind else [])

    def _leave_timeline(self, change: Change, fact: Fact, document: Document) -> None:
        """What it superseded by its place in a timeline is for its new place to decide."""
        slot = in_slot(fact.entity or "", fact.key, fact.scope) & Condition("NOT f.multi AND f.key NOT NULL")
        timeline = self._access.facts(lambda table: table.select(slot), Validity.parse(everything=True))
        released = [each for each in timeline if each.id in fact.supersedes and not fact.multi]
        document.set_fields(
            {"supersedes": [name for name in fact.supersedes if name not in {each.id for each in released}] or None}
            if released
            else {}
        )
        for each in released:
            self._access.set_fields(change, each, {"superseded_by": None})

    def confirm(self, target: str, *, dry_run: bool = False) -> Updated:
        """Says that it is still true, which starts its lifetime anew and restores its confidence."""

        def plan(change: Change) -> Fact:
            fact = self._access.fact(target)
            if fact.state == "superseded":
                raise UsageError(f"{fact.id[:8]} is superseded; to make it hold again, store it anew")
            if fact.state == "expired" and fact.valid_until and not _lies_ahead(fact.valid_until):
                raise UsageError(f"{fact.id[:8]} was to end on {fact.valid_until}; update it with --unset valid_until")
            self._access.set_fields(change, fact, {"confirmed": inputs.now()})
            if (document := change.document(fact.path)).header.text("confidence"):
                document.set_fields({"confidence": 1})
                change.write(fact.path, document.dump())
            change.describe("confirm", f"Confirm fact {fact.id[:8]}", fact.id)
            return fact

        fact, saved = self._access.change(plan, dry_run)
        return Updated(**vars(saved), id=fact.id, path=fact.path)

    def show(self, target: str) -> Fact:
        """In whatever state."""
        return self._access.fact(target)

    def lookup(
        self, entity: str, key: str | None = None, *, as_of: Day = None, include_superseded: bool = False
    ) -> builtins.list[Fact]:
        """What holds about an entity, by key, the newest first."""
        [entity] = as_names(entity)
        slot, validity = in_slot(entity, *as_names(key)), Validity.parse(as_of, include_superseded)
        return self._access.facts(lambda table: table.select(slot, f"f.key, {NEWEST_FIRST}"), validity)

    def list(
        self,
        *,
        category: str | None = None,
        entity: str | None = None,
        key: str | None = None,
        tag: Names = None,
        origin: str | None = None,
        tier: str | None = None,
        scope: str | None = None,
        as_of: Day = None,
        include_superseded: bool = False,
        limit: int | None = None,
    ) -> builtins.list[Fact]:
        """The newest first. `scope` keeps the facts of exactly that scope."""
        if limit is not None and limit < 1:
            raise UsageError(f"the number of facts must be 1 or more, not {limit}")
        tier = inputs.choice("tier", tier, TIERS)
        condition = listed(category=category, entity=entity, key=key, scope=scope, origin=origin, tier=tier)
        for name in as_names(tag):
            condition &= tagged(name.lstrip("#").casefold(), "n.tags")
        validity = Validity.parse(as_of, include_superseded)
        return self._access.facts(lambda table: table.select(condition, limit=limit or -1), validity)

    def entities(self) -> dict[str, int]:
        """How many facts each has, past ones too. The most first."""
        seen = self._access.audience.condition("scope")
        query = (
            "SELECT min(json_extract(fields, '$.entity')), count(*) FROM facts "
            f"WHERE entity NOT NULL AND {seen.sql} GROUP BY entity ORDER BY 2 DESC, entity"
        )
        return dict(self._access.facts(lambda table: table.catalog.db.execute(query, seen.values).fetchall()))

    def categories(self) -> dict[str, int]:
        """How many facts hold in each."""
        return self.stats().categories

    def stats(self) -> Stats:
        return self._access.facts(take_stats)


def _lies_ahead(written: str) -> bool:
    with suppress(ValueError):
        return When.parse(written).day > inputs.now().date().isoformat()
    return False
