"""Turns findings into facts. A fact's id and date come from its source, so every device derives the same file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path

from vault_indexer.errors import Conflict
from vault_indexer.memory import declined, inputs
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.notes.fact import GLOBAL, LIFETIMES, folded, is_true
from vault_indexer.notes.inline import as_plain_text, links_in
from vault_indexer.notes.links import links_from_root, target_in_field
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.splice import NewValue, new_note
from vault_indexer.notes.text import entry_hash
from vault_indexer.upkeep.confidence import LIKELY, SURE
from vault_indexer.upkeep.durable import findings_in
from vault_indexer.upkeep.said import Said, cited, id_before_scoping, id_of_statement, runs_in
from vault_indexer.upkeep.suggestion import Suggestion
from vault_indexer.upkeep.survey import Held, Survey, brief, when
from vault_indexer.upkeep.wording import plain_form


def write_fact(access: Access, change: Change, category: str, text: str, values: dict[str, NewValue | None]) -> None:
    """`values` has its id and scope."""
    path = access.new_path(change, inputs.fact_path(category, text, str(values["id"])))
    if change.read(path) is not None or change.read(declined.marker_for_text(text)) is not None:
        raise Conflict(f"{path} is there already, or was forgotten meanwhile")
    scope = access.scope_field(path, str(values["scope"]))
    change.write(path, new_note(values | {"scope": scope}, as_plain_text(text)))


def derive(
    survey: Survey, findings: Iterable[Said], origin: str, new_scopes: Mapping[Held, str]
) -> Iterator[Suggestion]:
    """One fact for each thing said, however often. Saying it again confirms the fact.

    `new_scopes` are those that the same change gives to facts.
    """
    known = _Known(survey, new_scopes)
    for group, after in runs_in(findings):
        twins = known.twins_of(group, after)
        holding = next((each for each in twins if each.fact.state == "current" and known.covers(each, group[0])), None)
        if holding:
            last = max((said.day for said in group if said.finding.confidence >= SURE), default="")
            if holding.last_day < last <= survey.today.isoformat() and not LIFETIMES[holding.fact.decay]:
                confirm = partial(holding.stamp, values={"confirmed": date.fromisoformat(last)})
                summary = f"Confirm, as it was said again: {brief(holding.fact.text)}"
                yield Suggestion(f"said {holding.fact.id} {last}", summary, confirm, facts=[holding.fact.id])
        elif fresh := [said for said in group if not any(known.covers(twin, said) for twin in twins)]:
            yield _new_fact(survey.access, known, fresh, origin)
        elif again := known.returned(group[-1], origin):
            yield _new_fact(survey.access, known, [again], origin)


class _Known:
    def __init__(self, survey: Survey, new_scopes: Mapping[Held, str]) -> None:
        self._root = survey.access.library.root
        self._by_id = {held.fact.id: held for held in survey.every_fact}
        self._by_content: dict[object, list[Held]] = defaultdict(list)
        self._by_slot: dict[object, list[Held]] = defaultdict(list)
        self._scopes = {held.fact.id: new_scopes.get(held, held.fact.scope) for held in survey.every_fact}
        for held in survey.every_fact:
            fact, scope = held.fact, self._scopes[held.fact.id]
            self._by_content[self._wording(fact.text, fact.path), scope].append(held)
            if fact.entity and fact.key and fact.value:
                self._by_content[tuple(map(folded, (fact.entity, fact.key, fact.value))), scope].append(held)
            if fact.entity and fact.key and not fact.multi:
                start = held.start and held.start.seconds
                self._by_slot[folded(fact.entity), folded(fact.key), scope, start].append(held)

    def twins_of(self, group: list[Said], after: float) -> list[Held]:
        """The facts that say the same, but for those from before a rival was said."""
        first = group[0]
        contents = {self._wording(first.finding.text, first.entry.path), tuple(map(folded, first.claim or ()))} - {()}
        scopes = dict.fromkeys((first.entry.scope, GLOBAL))
        alike = (held for each in sorted(contents) for scope in scopes for held in self._by_content[each, scope])
        twins = list(filter(None, map(self._fact_of, group)))
        if (scope := first.entry.scope) != GLOBAL:  # Its fact may be from before it had a scope, and reworded since.
            earlier = (id_before_scoping(said.entry, said.finding.text) for said in group)
            twins += [self._by_id[id] for id in earlier if self._scopes.get(id) == scope]
        return twins + [held for held in alike if not held.start or held.start.seconds > after]

    def covers(self, twin: Held, said: Said) -> bool:
        """Whether it had not ended when this was said."""
        fact = twin.fact
        if fact.state in ("current", "future", "archived") or twin is self._fact_of(said):
            return True
        successor = self._by_id.get(fact.superseded_by or "")
        if successor and successor.start and said.claim and not is_true(twin.header.text("duplicate")):
            # Its `confirmed` may be of this very line, from a night on which the successor had not yet arrived.
            return said.seconds <= max(successor.start.seconds, _written(successor), _written(twin))
        end = successor.start if successor else when(fact.valid_until or fact.expires)
        return said.day <= twin.last_day or not end or said.seconds <= end.seconds

    def unordered_rivals(self, said: Said) -> list[Held]:
        """The facts for its key of which time does not tell that they came first. Even an ended one could end it."""
        if not (claim := said.claim):
            return []
        slot = folded(claim.entity), claim.key, said.entry.scope
        undated = [held for held in self._by_slot[*slot, None] if held.fact.state == "current"]
        return undated + self._by_slot[*slot, said.seconds]

    def returned(self, said: Said, origin: str) -> Said | None:
        """As a new statement, if a rival line of the same time ended its fact, and its own is now the last again."""
        rivals = [held.fact for held in self.unordered_rivals(said) if held.fact.state == "current"]
        again = replace(said, salt=rivals[-1].id) if rivals and all(f.origin == origin for f in rivals) else None
        return again if again and again.id not in self._by_id else None

    def may_be_forgotten(self, said: Said) -> bool:
        """One was that differed only in where its links led."""
        markers = declined.markers_for_linking(said.finding.text, date.fromisoformat(said.day))
        return any(Path(self._root, marker).exists() for marker in markers)

    def _fact_of(self, said: Said) -> Held | None:
        """The one derived from this very statement. Its id is another if a move has since rewritten a link in it."""
        entry, text = said.entry, said.finding.text
        if said.id in self._by_id or not links_in(text):
            return self._by_id.get(said.id)
        citing = self._by_citation.get((entry.path, entry_hash(entry.text), said.seconds), [])
        others = [each.text for each in findings_in(entry.text, entry.headings) if each.text != text] if citing else []
        ids = {id_of(entry, other) for other in others for id_of in (id_of_statement, id_before_scoping)}
        wordings = {self._wording(other, entry.path) for other in others}
        own = (h for h in citing if h.fact.id not in ids and self._wording(h.fact.text, h.fact.path) not in wordings)
        return next(own, None)

    @cached_property
    def _by_citation(self) -> dict[tuple[str, str, float], list[Held]]:
        """Extracted facts by a cited line's path and hash, and by their own time, which is that of their first line."""
        found = defaultdict(list)
        for held in self._by_id.values():
            for cited_line in held.header.items("derived_from") if held.fact.origin == "extract" else ():
                found[target_in_field(cited_line), cited_line.rpartition("@")[2], _written(held)].append(held)
        return found

    def _wording(self, text: str, path: str) -> tuple[str, ...]:
        return plain_form(links_from_root(text, path, self._root))


def _written(held: Held) -> float:
    created = when(held.fact.created)
    return created.seconds if created else float("-inf")


def _new_fact(access: Access, known: _Known, group: list[Said], origin: str) -> Suggestion:
    first = max(group, key=lambda said: said.finding.confidence)
    (kind, text, confidence), last = first.finding, group[-1]
    sources = [said.entry for said in dict.fromkeys((first, last))]
    references = list(dict.fromkeys(reference_to(entry.path, entry) for entry in sources))
    rivals = known.unordered_rivals(first)
    holding = [held for held in rivals if held.fact.state == "current"]
    values: dict[str, NewValue | None] = {"id": first.id, **(first.claim._asdict() if first.claim else {})}
    values |= {"scope": first.entry.scope, "created": first.moment, "origin": origin}
    values["confirmed"] = date.fromisoformat(last.day) if last.day > first.day else None
    values |= {"derived_from": references, "supersedes": [held.fact.id for held in rivals] or None}
    text = links_from_root(text, first.entry.path, access.library.root)
    # A log's later or corrected line wins over its earlier one. Over a fact of the user's own, only on approval.
    doubts = [f"It would supersede {held.quoted}" for held in holding]
    if may_be_forgotten := known.may_be_forgotten(first):
        doubts.append("You forgot a fact of that day which differed only in its links")
    is_clear = all(held.fact.origin == origin for held in holding) and not may_be_forgotten
    return Suggestion(
        key=first.id,
        summary=f"Add a {kind}: {brief(text)}",
        edit=lambda change: write_fact(access, change, kind, text, values),
        confidence=confidence if is_clear else min(confidence, LIKELY),
        evidence=[*map(cited, sources), *doubts],
        facts=[first.id],
        also_declines=[declined.marker_for_text(text)],
        unless=[declined.marker_for_text(each) for each in (first.finding.text, first.entry.text)],
        sources=references if origin == "extract" else (),
    )
