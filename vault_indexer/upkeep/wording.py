"""Reads a sentence closely enough to tell when two say the same, and when they cannot."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from vault_indexer.index.english import STOP_WORDS
from vault_indexer.notes.dates import MONTHS
from vault_indexer.notes.inline import words_of

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_QUANTITIES = frozenset(
    """am pm noon midnight morning afternoon evening night daily weekly monthly yearly hourly quarterly annually once
    twice half double dozen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million first
    second third fourth fifth last next seconds minutes hours days weeks months years today tomorrow yesterday
    spring summer autumn winter""".split()  # noqa: SIM905
).union(WEEKDAYS, (day + "s" for day in WEEKDAYS), MONTHS.keys() - {"may"})
NEGATIONS = frozenset(("not", "no", "never", "none", "nor", "neither", "nobody", "nothing", "without"))
_REVERSING = frozenset(("dislike", "dislikes", "hate", "hates", "avoid", "avoids", "stopped", "quit", "stop"))
_OPENERS = STOP_WORDS | {"always", "never", "every", "user"}
_CONTRACTIONS = (
    (r"\b([Cc]an)(?:'t|not)\b", r"\1 not"),
    (r"\b([Ww])on't\b", r"\1ill not"),
    (r"n't\b", " not"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'ll\b", " will"),
    (r"\bI'm\b", "I am"),
    (r"\b([Tt]here|[Ii]t|[Tt]hat)'s\b", r"\1 is"),
)
_FRONTED = re.compile(
    r"(?i)((?:on|in|at|for|during|before|after|when|whenever|if|since|every|each|until|by) [^,.;]+), ([^.;]+)\.?"
)
# Quotes and emphasis around a word, and the punctuation after it. What stands inside a word stays.
_EDGES = re.compile(r"^[\"“`(]+|(?<![.,;:!\"”`)])[.,;:!\"”`)。]++$")


class Particulars(NamedTuple):
    """What must be equal before two facts may be merged. `quantities` are numbers, dates and times, in order."""

    quantities: tuple[str, ...]
    names: tuple[str, ...]
    is_negated: bool

    def within(self, text: str) -> bool:
        words = {_bare(word) for word in tokens(text)}
        return words.issuperset(self.quantities) and words.issuperset(self.names)


def tokens(text: str) -> list[str]:
    """Its words and symbols, with contractions spelled out. Letter case is kept."""
    text = unicodedata.normalize("NFC", words_of(text)).replace("’", "'").replace("**", "")
    text = text.replace("[[", "").replace("]]", "")
    for short, long in _CONTRACTIONS if "'" in text or "cannot" in text else ():
        text = re.sub(short, long, text)
    return [word for piece in text.split() if (word := _EDGES.sub("", piece))]


@lru_cache(maxsize=100_000)
def plain_form(text: str) -> tuple[str, ...]:
    """Equal for two texts that differ only in capitals, punctuation, "the", contractions, or a phrase put first."""
    if fronted := _FRONTED.fullmatch(text.strip()):
        text = f"{fronted[2]} {fronted[1]}"
    # `-R`, `MB` and `camelCase` keep their letters.
    words = (word.lower() if word[0].isalpha() and word[1:] == word[1:].lower() else word for word in tokens(text))
    is_interjection = ("no,",) * bool(re.search(r"(?i)\bno,", text))
    return tuple(_NUMBERS.get(word, word) for word in words if word != "the") + is_interjection


def is_quantity(word: str) -> bool:
    return word in _QUANTITIES or any(map(str.isdigit, word))


@lru_cache(maxsize=100_000)
def particulars(text: str) -> Particulars:
    """A capital at the start may be only a sentence's, but the cost of taking it for a name is a missed merge."""
    words = [(word, _bare(word)) for word in tokens(text)]
    names = (
        bare
        for position, (word, bare) in enumerate(words)
        if word != word.lower() and word != "I" and not is_quantity(bare) and (position or bare not in _OPENERS)
    )
    negations = sum(bare in NEGATIONS or bare in _REVERSING for _, bare in words)
    return Particulars(tuple(bare for _, bare in words if is_quantity(bare)), tuple(names), bool(negations % 2))


def differ_in_particulars(one: str, other: str) -> bool:
    first, second = particulars(one), particulars(other)
    shared = set(first.names) & set(second.names)
    is_reordered = [name for name in first.names if name in shared] != [name for name in second.names if name in shared]
    return (
        first.is_negated != second.is_negated
        or first.quantities != second.quantities
        or is_reordered
        or not (first.within(other) and second.within(one))
    )


def _bare(word: str) -> str:
    word = word.casefold().removesuffix("'s")
    return _NUMBERS.get(word, word)
