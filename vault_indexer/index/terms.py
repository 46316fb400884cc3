"""Turns text into search terms, the same way for notes and queries.

Tantivy's own tokenizers drop long hashes, break up identifiers and cannot segment CJK, so it only stems these.
"""

import hashlib
import math
import re
import unicodedata
from collections.abc import Set
from itertools import filterfalse

MAX_TERM_CHARS = 128
SHORT_HASH_CHARS = 7

# Scripts written without spaces, and Hangul, whose particles attach to words: indexed by character and by pair.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
# To `re`, the vowel signs of Indic scripts are not letters.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_ASCII_WORD = "[A-Za-z0-9]+"
_ASCII_GAPS = "".join(each if each.isalnum() else " " for each in map(chr, range(128)))
# These three are slow to compile, so that is left until some text needs them.
_WORD = rf"{_LETTER}+|[{_UNSPACED}{_EMOJI}]"
_RUN = rf"[{_UNSPACED}]{{2,}}"
_ACCENTS = "[\u00ad\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u0655\u0670\u200c\u200d\ufe0f]"
_IDENTIFIER = re.compile(
    r"(?<![a-z0-9])[a-z0-9]++(?:(?:(?:[-_./@:]|::|__)[a-z0-9]++)++(?:\+\+|#)?|(?:\+\+|#)(?![a-z0-9]))"
)
_HASH = re.compile(rf"(?<![a-z0-9])(?=[a-f]*+\d)(?=\d*+[a-f])[0-9a-f]{{{SHORT_HASH_CHARS},}}+(?![a-z0-9])")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][A-Za-z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# It finds a text with a hump several times sooner, by looking only at capitals.
_AFTER_A_HUMP = re.compile(r"[A-Z](?:(?<=[a-z][A-Z])[A-Za-z]|(?<=[A-Z][A-Z])[a-z]{2})")
_VERSION_MARK = re.compile(r"^v(?=\d+\.\d)")


def fold(text: str) -> str:
    """The text without letter case, accents or width, and with one spelling for letters that are typed either way."""
    if text.isascii():
        return text.lower()
    # The Russian й is a letter of its own, which its endings depend on.
    apart = unicodedata.normalize("NFKD", text).casefold().replace("и\u0306", "й")
    return composed(re.sub(_ACCENTS, "", apart)).replace("ı", "i").replace("ى", "ي").replace("ة", "ه")


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def words(folded: str) -> list[str]:
    found = folded.translate(_ASCII_GAPS).split() if folded.isascii() else re.findall(_WORD, folded)
    return [word[:MAX_TERM_CHARS] for word in found]


def identifiers(folded: str) -> list[str]:
    """Words joined by punctuation, kept whole: `ops-731`, `web/app.toml`, `4.12.9`, `c++`."""
    return [_VERSION_MARK.sub("", found)[:MAX_TERM_CHARS] for found in _IDENTIFIER.findall(folded)]


def short_hashes(folded: str) -> list[str]:
    """The start of each hash, so that a commit's short hash finds its long one, and the reverse."""
    return ["#" + found[:SHORT_HASH_CHARS] for found in _HASH.findall(folded)]


def pairs(folded: str) -> list[str]:
    """Each two adjacent characters, in the scripts that are written without spaces."""
    if folded.isascii():
        return []
    return [run[n : n + 2] for run in re.findall(_RUN, folded) for n in range(len(run) - 1)]


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where the words stand in text that has not been folded."""
    found = re.finditer(_ASCII_WORD, text) if text.isascii() else re.finditer(_WORD, re.sub(_ACCENTS, "a", text))
    return [match.span() for match in found]


def with_parts_apart(text: str) -> str:
    """`parseHTTPHeader` as `parse HTTP Header`."""
    return _HUMP.sub(" ", text)


def index_terms(text: str) -> str:
    """The words in order, for phrases, and then the other ways to find them."""
    folded = fold(text)
    names = filter(_AFTER_A_HUMP.search, re.findall("[A-Za-z]+", text)) if _AFTER_A_HUMP.search(text) else ()
    parts = [part.lower() for name in names for part in _HUMP.split(name)]
    # Most words have only letters, and so are neither an identifier nor a hash.
    mixed = " ".join(filterfalse(str.isalpha, folded.split()))
    whole = identifiers(mixed)
    # So that `app.toml` and `web/app.toml` both find `src/web/app.toml`.
    tails = [name.split("/", n)[-1] for name in whole for n in range(1, name.count("/") + 1)]
    others = [*whole, *(tail for tail in tails if not tail.isalnum()), *short_hashes(mixed), *pairs(folded), *parts]
    # The full stop keeps a phrase from running on into the others.
    return " ".join([*words(folded), ".", *others] if others else words(folded))


def overlap(one: Set[str], other: Set[str]) -> float:
    """The cosine of two sets of words."""
    return len(one & other) / (math.sqrt(len(one) * len(other)) or 1)


def key_of(meaning: str) -> int:
    """The number by which the index and the vectors know a text."""
    return int.from_bytes(hashlib.blake2b(meaning.encode(), digest_size=8).digest(), signed=True)


def distinct_words(text: str) -> frozenset[str]:
    """A text's folded words, function words included."""
    return frozenset(words(fold(text)))
