"""`contradictions`: facts that cannot both hold. The newer supersedes the older, at once or on approval."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from itertools import pairwise

from vault_indexer.index.keywords import stemmer
from vault_indexer.memory.change import Change
from vault_indexer.notes.fact import LIFETIMES, folded
from vault_indexer.notes.statements import PASSING, UNSURE
from vault_indexer.upkeep.claims import claim_in
from vault_indexer.upkeep.confidence import LIKELY, POSSIBLE, SURE
from vault_indexer.upkeep.pairs import MAX_CHARS, related_pairs
from vault_indexer.upkeep.suggestion import Occasion, Suggestion
from vault_indexer.upkeep.survey import Held, Survey, brief
from vault_indexer.upkeep.wording import is_quantity, plain_form

_RELATED_FROM = 0.6
_NEGATING = {"not": "", "no": "", "never": "", "dislikes": "likes", "hates": "likes", "dislike": "like", "hate": "like"}
_IDLE = {"do", "does", "longer", "anymore", "now", "always", "still", "a", "an", "any"}
_SAME = {"loves": "likes", "love": "like", "has": "have"}
_PAST = re.compile(r"^(?:was|were|did|had|went|ran|paid|bought|sold|met|got|took|made|won|spent|\w{2,}[^e]ed)$")
_LINKING = ("is", "are")
_CHOOSING, _CHOSEN_WITHIN_WORDS = ("prefers", "prefer", "decided", "chose", "agreed", "settled"), 5
_CHANGE = re.compile(
    r"(?i)\b(?:now|no longer|any ?more|instead|moved|switched|changed|migrated|replaced|renamed|left|quit|stopped"
    r"|cancell?ed|sold|gave up|given up|paid off|dropped)\b"
)


def contradictions(occasion: Occasion) -> Iterator[Suggestion]:
    survey = occasion.survey
    found: dict[tuple[Held, Held], float] = {}
    for older, newer, confidence in [*_by_frame(survey), *_by_link(survey), *_by_change(survey)]:
        found[older, newer] = max(
            confidence if _is_clear(older, newer) else min(confidence, LIKELY), found.get((older, newer), 0)
        )
    settled = {older for (older, _), confidence in found.items() if confidence >= SURE}
    for (older, newer), confidence in found.items():
        if confidence >= SURE or settled.isdisjoint((older, newer)):
            yield Suggestion(
                key=f"supersede {older.fact.id} {newer.fact.id}",
                summary=f"Let “{brief(newer.fact.text, 80)}” supersede “{brief(older.fact.text, 80)}”",
                edit=partial(_supersede, older, newer),
                confidence=confidence,
                evidence=[f"{held.quoted} ({held.start.day if held.start else 'undated'})" for held in (older, newer)],
                facts=[newer.fact.id, older.fact.id],
            )


def _by_frame(survey: Survey) -> Iterator[tuple[Held, Held, float]]:
    """Facts that fill one frame with different values. Each is ended by the next that differs."""
    frames: dict[tuple[Hashable, str, str, float], list[tuple[Held, Hashable]]] = defaultdict(list)
    for held in survey.current:
        fact = held.fact
        if len(fact.text) <= MAX_CHARS and not fact.multi:
            # "Drinks tea" says nothing about another entity's "Does not drink tea".
            subject = (
                ""
                if folded(fact.entity or "") in folded(fact.text) or claim_in(fact.text)
                else folded(fact.entity or "")
            )
            for frame, value, confidence in _readings(held):
                frames[frame, fact.scope, subject, confidence].append((held, value))
    for (*_, confidence), filled in frames.items():
        successor = later = None
        for (older, value), (newer, next_value) in reversed(list(pairwise(filled))):
            successor, later = (newer, next_value) if value != next_value else (successor, later)
            # "Oslo" and "Oslo Norway", or "2 July" and "2.7.", may be one value.
            is_respelled = isinstance(value, frozenset) and isinstance(later, frozenset) and value & later
            if successor:
                yield older, successor, min(confidence, LIKELY) if is_respelled else confidence


def _readings(held: Held) -> Iterator[tuple[Hashable, Hashable, float]]:
    """Each way to read a fact as a frame and a value, with how sure it is that the frame takes only one."""
    fact, words = held.fact, plain_form(held.fact.text)
    stated = (fact.entity, fact.key, fact.value) if fact.entity and fact.key and fact.value else None
    if claim := claim_in(fact.text) or stated:
        value = frozenset(re.findall(r"\d+|(?<!\d)[^\W\d]+", folded(claim[2]))) - {"the", "of"}
        yield (folded(claim[0]), folded(claim[1])), value, SURE
    choice = next((n for n, word in enumerate(words) if word in _CHOOSING), len(words))
    for n in range(choice + 1, min(choice + _CHOSEN_WITHIN_WORDS, len(words))):
        yield (words[:n], words[n + 1 :]), words[n], POSSIBLE
    if any(
        _PAST.match(word) and before not in (*_LINKING, "not", "be")
        for before, word in zip(("", *words), words, strict=False)
    ):
        return  # What happened once does not end what happened before.
    rest = " ".join(_SAME.get(word, _NEGATING.get(word, word)) for word in words if word not in _IDLE)
    if len(stems := tuple(stemmer("english").analyze(rest))) > 1 and ("not", "always") not in pairwise(words):
        yield stems, sum(word in _NEGATING for word in words) % 2, SURE
    words = tuple(word for word in words if word != "now")
    verb = next(
        (n for n, word in enumerate(words) if n and (word in _LINKING or re.search("[^'s]s$", word))), len(words)
    )
    head, tail = words[: verb + 1], words[verb + 1 :]
    if any(map(is_quantity, tail)):
        frame = tuple("#" if is_quantity(word) else word.removesuffix("s") for word in tail)
        yield (head, frame), tuple(filter(is_quantity, tail)), LIKELY
    link = next((n for n, word in enumerate(words) if word in _LINKING), 0)
    if link > 1 and 0 < len(words) - link - 1 <= 3:
        yield ("is", words[:link]), tuple(word for word in words[link + 1 :] if word not in _IDLE), POSSIBLE


def _by_link(survey: Survey) -> Iterator[tuple[Held, Held, float]]:
    by_id = {name: held for held in survey.current for name in (held.fact.id, held.fact.id[:8])}
    for held in survey.current:
        for other in filter(None, (by_id.get(name.casefold()) for name in held.header.items("contradicts"))):
            if other is not held and other.fact.scope == held.fact.scope:
                older, newer = sorted((held, other), key=lambda each: each.order)
                yield older, newer, LIKELY


def _by_change(survey: Survey) -> Iterator[tuple[Held, Held, float]]:
    """The newer speaks of a change, and is about the same thing."""

    def is_wanted(older: Held, newer: Held) -> bool:
        return (
            bool(_CHANGE.search(newer.fact.text)) and plain_form(older.fact.text)[:1] == plain_form(newer.fact.text)[:1]
        )

    for pair in related_pairs(survey, is_wanted):
        if pair.similarity >= _RELATED_FROM and pair.only_older and not _CHANGE.search(pair.older.fact.text):
            yield pair.older, pair.newer, POSSIBLE


def _is_clear(older: Held, newer: Held) -> bool:
    """By days, and only if the newer is meant to last and the older has not been confirmed since."""
    if not older.start or not newer.start or older.start.day == newer.start.day:
        return False
    is_passing = LIFETIMES[newer.fact.decay] or newer.fact.valid_until or PASSING.search(newer.fact.text)
    is_doubtful = UNSURE.search(newer.fact.text) or newer.fact.confidence < older.fact.confidence
    return older.confirmed_day <= max(newer.start.day, newer.confirmed_day) and not (is_passing or is_doubtful)


def _supersede(older: Held, newer: Held, change: Change) -> None:
    newer.add_to(change, "supersedes", [older.fact.id])
    older.stamp(change, {"superseded_by": newer.fact.id})
