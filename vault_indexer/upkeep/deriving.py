"""Turns findings into facts. A fact's id and date come from its source, so every device derives the same file."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, partial

from vault_indexer.errors import Conflict
from vault_indexer.index.catalog import Quote
from vault_indexer.memory import declined, inputs
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import GLOBAL, LIFETIMES, When, folded, wording_hash
from vault_indexer.notes.inline import as_plain_text, stamp_in
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.splice import NewValue, new_note
from vault_indexer.upkeep.claims import Claim, claim_in
from vault_indexer.upkeep.confidence import SURE
from vault_indexer.upkeep.durable import Finding
from vault_indexer.upkeep.suggestion import Suggestion
from vault_indexer.upkeep.survey import Held, Survey, brief, when
from vault_indexer.upkeep.wording import plain_form

_NAMESPACE = uuid.UUID("c4a7d1e8-3b52-5f09-9e6a-71d20f8b4c35")


def derived_id(*source: str) -> str:
    return str(uuid.uuid5(_NAMESPACE, "\n".join(source)))


def cited(entry: Quote) -> str:
    return f"{entry.path}:{entry.start_line}: {brief(entry.text)}"


def write_fact(access: Access, change: Change, category: str, text: str, values: dict[str, NewValue | None]) -> None:
    """`values` has its id and scope."""
    path = access.new_path(change, inputs.fact_path(category, text, str(values["id"])))
    if change.read(path) is not None or change.read(declined.marker_for_text(text)) is not None:
        raise Conflict(f"{path} is there already, or was forgotten meanwhile")
    scope = access.scope_field(path, str(values["scope"]))
    change.write(path, new_note(values | {"scope": scope}, as_plain_text(text)))


@dataclass(frozen=True)
class Said:
    """A finding, and the entry that it is in."""

    finding: Finding
    entry: Quote

    @property
    def day(self) -> str:
        return self.entry.date or ""

    @cached_property
    def id(self) -> str:
        return derived_id(self.day, self.entry.scope, wording_hash(self.finding.text))

    @cached_property
    def moment(self) -> date:
        clock = re.match(r"\W*([01]?\d|2[0-3]):([0-5]\d) ", self.entry.text)
        if when(stamp := stamp_in(self.entry.text)):
            return parse_moment(stamp or "")
        day = date.fromisoformat(self.day)
        return datetime(day.year, day.month, day.day, int(clock[1]), int(clock[2])) if clock else day

    @cached_property
    def seconds(self) -> float:
        return When.parse(self.moment.isoformat()).seconds

    @property
    def claim(self) -> Claim | None:
        return claim_in(self.finding.text) if self.finding.confidence >= SURE else None


def derive(survey: Survey, findings: Iterable[Said], origin: str) -> Iterator[Suggestion]:
    """One fact for each thing said, however often. Saying it again confirms the fact."""
    known = _Known(survey)
    groups: dict[object, list[Said]] = defaultdict(list)
    slots: dict[object, list[Said]] = defaultdict(list)
    for said in sorted(findings, key=lambda said: said.seconds):
        if claim := said.claim:
            slots[folded(claim.entity), claim.key, said.entry.scope].append(said)
        else:
            groups[plain_form(said.finding.text), said.entry.scope].append(said)
    for group in [*groups.values(), *(run for slot in slots.values() for run in _runs_of_one_value(slot))]:
        twins = known.twins_of(group)
        holding = next((each for each in twins if each.fact.state == "current" and known.covers(each, group[0])), None)
        if holding:
            last = max((said.day for said in group if said.finding.confidence >= SURE), default="")
            if holding.last_day < last <= survey.today.isoformat() and not LIFETIMES[holding.fact.decay]:
                confirm = partial(holding.stamp, values={"confirmed": date.fromisoformat(last)})
                summary = f"Confirm, as it was said again: {brief(holding.fact.text)}"
                yield Suggestion(f"said {holding.fact.id} {last}", summary, confirm, facts=[holding.fact.id])
        elif fresh := [said for said in group if not any(known.covers(twin, said) for twin in twins)]:
            yield _new_fact(survey.access, fresh, origin)


def _runs_of_one_value(slot: list[Said]) -> list[list[Said]]:
    """A to B to A is three facts. Of two values with one time, only the later line counts."""
    runs: list[list[Said]] = []
    for said in {said.seconds: said for said in slot}.values():
        if runs and _value(runs[-1][0]) == _value(said):
            runs[-1].append(said)
        else:
            runs.append([said])
    return runs


def _value(said: Said) -> str:
    return folded(said.claim.value) if said.claim else ""


class _Known:
    def __init__(self, survey: Survey) -> None:
        self._by_id = {held.fact.id: held for held in survey.every_fact}
        self._by_content: dict[object, list[Held]] = defaultdict(list)
        for held in survey.every_fact:
            fact = held.fact
            self._by_content[plain_form(fact.text), fact.scope].append(held)
            if fact.entity and fact.key and fact.value:
                self._by_content[tuple(map(folded, (fact.entity, fact.key, fact.value))), fact.scope].append(held)

    def twins_of(self, group: list[Said]) -> list[Held]:
        first = group[0]
        contents = {plain_form(first.finding.text), tuple(map(folded, first.claim or ()))} - {()}
        twins = [self._by_id[said.id] for said in group if said.id in self._by_id]
        scopes = dict.fromkeys((first.entry.scope, GLOBAL))
        return twins + [held for each in sorted(contents) for scope in scopes for held in self._by_content[each, scope]]

    def covers(self, twin: Held, said: Said) -> bool:
        """Whether it had not ended when this was said."""
        fact = twin.fact
        if fact.state in ("current", "future", "archived") or fact.id == said.id or said.day <= twin.last_day:
            return True
        successor = self._by_id.get(fact.superseded_by or "")
        end = successor.start if successor else when(fact.valid_until or fact.expires)
        return not end or said.seconds <= end.seconds


def _new_fact(access: Access, group: list[Said], origin: str) -> Suggestion:
    first = max(group, key=lambda said: said.finding.confidence)
    (kind, text, confidence), last = first.finding, group[-1]
    sources = [said.entry for said in dict.fromkeys((first, last))]
    values: dict[str, NewValue | None] = {"id": first.id, **(first.claim._asdict() if first.claim else {})}
    values |= {"scope": first.entry.scope, "created": first.moment, "origin": origin}
    values["confirmed"] = date.fromisoformat(last.day) if last.day > first.day else None
    values["derived_from"] = list(dict.fromkeys(reference_to(entry.path, entry) for entry in sources))
    markers = [declined.marker_for_text(each) for each in (text, first.entry.text)]
    return Suggestion(
        key=first.id,
        summary=f"Add a {kind}: {brief(text)}",
        edit=lambda change: write_fact(access, change, kind, text, values),
        confidence=confidence,
        evidence=[cited(entry) for entry in sources],
        facts=[first.id],
        also_declines=list(dict.fromkeys(markers)),
    )
