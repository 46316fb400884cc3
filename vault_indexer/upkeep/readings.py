"""The ways to read a statement as a frame and the value that fills it. Two values in one frame are rivals."""

import re
from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import NamedTuple

from vault_indexer.index import languages
from vault_indexer.notes.fact import folded
from vault_indexer.upkeep.claims import Claim, claim_in
from vault_indexer.upkeep.confidence import LIKELY, POSSIBLE, SURE
from vault_indexer.upkeep.wording import is_quantity, plain_form

_NEGATING = {"not": "", "no": "", "never": "", "dislikes": "likes", "hates": "likes", "dislike": "like", "hate": "like"}
_IDLE = {"do", "does", "longer", "anymore", "now", "always", "still", "a", "an", "any"}
_SAME = {"loves": "likes", "love": "like", "has": "have"}
_PAST = re.compile(r"^(?:was|were|did|had|went|ran|paid|bought|sold|met|got|took|made|won|spent|\w{2,}[^e]ed)$")
_LINKING = ("is", "are")
_CHOOSING, _CHOSEN_WITHIN_WORDS = ("prefers", "prefer", "decided", "chose", "agreed", "settled"), 5


class Reading(NamedTuple):
    """`confidence` is how sure it is that the frame takes only one value at a time."""

    frame: Hashable
    value: Hashable
    confidence: float


def readings(text: str, stated: Claim | None = None) -> Iterator[Reading]:
    """`stated` is what its frontmatter says."""
    words = plain_form(text)
    if claim := claim_in(text) or stated:
        value = frozenset(re.findall(r"\d+|(?<!\d)[^\W\d]+", folded(claim.value))) - {"the", "of"}
        yield Reading((folded(claim.entity), folded(claim.key)), value, SURE)
    choice = next((n for n, word in enumerate(words) if word in _CHOOSING), len(words))
    for n in range(choice + 1, min(choice + _CHOSEN_WITHIN_WORDS, len(words))):
        yield Reading((words[:n], words[n + 1 :]), words[n], POSSIBLE)
    if any(
        _PAST.match(word) and before not in (*_LINKING, "not", "be")
        for before, word in zip(("", *words), words, strict=False)
    ):
        return  # What happened once does not end what happened before.
    rest = " ".join(_SAME.get(word, _NEGATING.get(word, word)) for word in words if word not in _IDLE)
    if len(stems := tuple(languages.stems(rest, languages.ENGLISH))) > 1 and ("not", "always") not in pairwise(words):
        yield Reading(stems, sum(word in _NEGATING for word in words) % 2, SURE)
    words = tuple(word for word in words if word != "now")
    verb = next(
        (n for n, word in enumerate(words) if n and (word in _LINKING or re.search("[^'s]s$", word))), len(words)
    )
    head, tail = words[: verb + 1], words[verb + 1 :]
    if any(map(is_quantity, tail)):
        frame = tuple("#" if is_quantity(word) else word.removesuffix("s") for word in tail)
        yield Reading((head, frame), tuple(filter(is_quantity, tail)), LIKELY)
    link = next((n for n, word in enumerate(words) if word in _LINKING), 0)
    if link > 1 and 0 < len(words) - link - 1 <= 3:
        yield Reading(("is", words[:link]), tuple(word for word in words[link + 1 :] if word not in _IDLE), POSSIBLE)
