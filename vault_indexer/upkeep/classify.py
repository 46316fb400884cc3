"""`classify`: files uncategorised facts, fills in entities and tags, and proposes new categories."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from vault_indexer.errors import Refused, UsageError
from vault_indexer.index.english import STOP_WORDS
from vault_indexer.memory import inputs
from vault_indexer.memory.change import Change
from vault_indexer.memory.moving import move_notes
from vault_indexer.notes.fact import GLOBAL, folded
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.splice import NewValue
from vault_indexer.upkeep.claims import claim_in, subject_of
from vault_indexer.upkeep.confidence import ADVISED, SURE
from vault_indexer.upkeep.durable import findings_in
from vault_indexer.upkeep.subjects import UNFILED, USUAL_CATEGORIES
from vault_indexer.upkeep.suggestion import Occasion, Suggestion
from vault_indexer.upkeep.survey import Held, Survey, brief

_MOST_TAGS, _NEW_CATEGORY_FROM = 3, 5
_NEIGHBOURS, _NEAR_FROM, _COMPARED = 3, 0.45, 2000


def classify(occasion: Occasion) -> Iterator[Suggestion]:
    survey = occasion.survey
    yield from _fill_in(survey)
    unfiled, left = [held for held in survey.current if held.fact.category in UNFILED], []
    for held in unfiled:
        if category := _by_rule(held.fact.text):
            yield _filing(survey, [held], category, 1)
        else:
            left.append(held)
    filed = [held for held in survey.current if held.fact.category not in UNFILED]
    categories = {held.fact.category or "" for held in filed}.union(USUAL_CATEGORIES)
    by_neighbours = _by_neighbours(survey, left[-_COMPARED:], filed[-_COMPARED:])
    for held in reversed(left):
        if category := by_neighbours.get(held):
            yield _filing(survey, [held], category, 0.7)
        elif category := occasion.adviser.category_of(held.fact.text, sorted(categories)):
            yield _filing(survey, [held], category, ADVISED)
    yield from _new_categories(survey, left, categories)


def _fill_in(survey: Survey) -> Iterator[Suggestion]:
    """Only names and tags that the vault uses already, and that stand in the fact's own text."""
    entities = {folded(held.fact.entity or "") for held in survey.current}
    entities |= {folded(claim.entity) for held in survey.current if (claim := claim_in(held.fact.text))}
    tags = Counter((tag, held.fact.scope) for held in survey.current for tag in held.fact.tags)
    for held in survey.current:
        fact = held.fact
        values: dict[str, NewValue | None] = {}
        # With an entity, a key would put the fact into a timeline.
        if not fact.entity and not fact.key and (name := subject_of(fact.text)) and folded(name) in entities:
            values["entity"] = name
        words = {form for word in _words(fact.text) for form in (word, word.removesuffix("s"), word + "s")}
        known = (word for word in words if max(tags[word, fact.scope], tags[word, GLOBAL]) > 1)
        if not fact.tags and (fitting := sorted(known)[:_MOST_TAGS]):
            values["tags"] = fitting
        for key, value in values.items():
            summary = f"Set {key} to {value if isinstance(value, str) else ', '.join(fitting)}: {brief(fact.text)}"
            yield Suggestion(
                f"fill {key} {fact.id}", summary, partial(held.stamp, values={key: value}), facts=[fact.id]
            )


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_][\w-]{2,}", folded(meaning_of(text[:2000])))) - STOP_WORDS


def _by_rule(text: str) -> str | None:
    found = next((each.kind for each in findings_in(text[:2000]) if each.confidence >= SURE), None)
    return found or (chosen if (chosen := inputs.choose_category(text)) != "fact" else None)


def _by_neighbours(survey: Survey, unfiled: Sequence[Held], filed: Sequence[Held]) -> dict[Held, str]:
    """Where the nearest filed facts agree."""
    vectors = survey.vectors([held.fact.text for held in (*unfiled, *filed)] if unfiled else [])
    filed = [held for held in filed if held.fact.text in vectors]
    if len(filed) < _NEIGHBOURS:
        return {}
    import numpy as np

    matrix = np.stack([vectors[held.fact.text] for held in filed])
    chosen: dict[Held, str] = {}
    for held in (held for held in unfiled if held.fact.text in vectors):
        cosines = matrix @ vectors[held.fact.text]
        near = Counter(
            filed[n].fact.category or "" for n in np.argsort(-cosines)[:_NEIGHBOURS] if cosines[n] >= _NEAR_FROM
        )
        if near and max(near.values()) > 1:
            chosen[held] = near.most_common(1)[0][0]
    return chosen


def _new_categories(survey: Survey, unfiled: list[Held], categories: set[str]) -> Iterator[Suggestion]:
    """By a tag that plain facts share, or a word that unfiled ones do."""
    members: dict[str, dict[Held, None]] = defaultdict(dict)
    plain = [held for held in survey.current if held.fact.category == "fact"]
    for held in (*plain, *unfiled):
        words = (
            _words(held.fact.text) - {"user", folded(subject_of(held.fact.text) or "")}
            if held.fact.category != "fact"
            else ()
        )
        for name in (*held.fact.tags, *sorted(words)):
            members[name][held] = None
    taken: set[Held] = set()
    tags = {tag for held in survey.current for tag in held.fact.tags}
    for name, group in sorted(members.items(), key=lambda item: (item[0] not in tags, -len(item[1]), item[0])):
        free = [held for held in group if held not in taken]
        if len(free) >= _NEW_CATEGORY_FROM and name not in (*categories, *UNFILED, *survey.record_kinds):
            with suppress(UsageError):
                yield _filing(survey, free, inputs.checked_category(name), 0.5, f"category {name}")
                taken.update(free)


def _filing(survey: Survey, facts: list[Held], category: str, confidence: float, key: str = "") -> Suggestion:
    def edit(change: Change) -> None:
        moves: dict[str, str] = {}
        for held in facts:
            held.stamp(change, {"category": None})
            folder = f"memory/{inputs.checked_category(category)}"
            path = survey.access.new_path(change, f"{folder}/{posixpath.basename(held.fact.path)}")
            if path != held.fact.path and (change.read(path) is not None or path in moves.values()):
                raise Refused(f"{path} exists, so {held.fact.path} stays where it is; rename one with `vault mv`")
            moves |= {held.fact.path: path} if path != held.fact.path else {}
        move_notes(survey.access, change, moves)

    first = facts[0].fact
    summary = (
        f"Start the category {category} with {len(facts)} facts"
        if key
        else f"File under {category}: {brief(first.text)}"
    )
    evidence, ids = [held.quoted for held in facts[:10]], [held.fact.id for held in facts]
    return Suggestion(key or f"file {first.id}", summary, edit, confidence, evidence, ids)
