"""Reads a query as plain text. Only double quotes mean anything: they ask for a phrase."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.index import terms
from vault_indexer.index.keywords import Clause, stemmer, without_stop_words
from vault_indexer.notes.periods import Period, find_period
from vault_indexer.search.english import IRREGULAR_FORMS, STOP_WORDS

MAX_QUERY_CHARS = 20_000

# A quote that follows a digit or letter is inches or seconds, and opens nothing.
_QUOTED = re.compile(r'(?<![A-Za-z0-9])["“„]([^"“”„]+)["”“]')
_IDENTIFIER = re.compile(r"(?=.*\d)(?=.*\D)(?!\d+[a-z]{1,2}$).{4,}|(?=.*[_./@+#])(?!\w\.\w$).{2,}")
# Against 1 for a word or an identifier. A date's own words count a little, for notes that mention it in their text.
_ADJACENT_WORDS_WEIGHT = 0.25
_CHARACTER_PAIR_WEIGHT = 0.5
_DATE_WORDS_WEIGHT = 0.3
_MAX_CLAUSES = 256
_LOOKUP_WORDS = 2


class Query(NamedTuple):
    """`topic` is the text without the words that name the `period`, and `has_topic` says whether any is left."""

    text: str
    topic: str
    has_topic: bool
    clauses: tuple[Clause, ...]
    topic_terms: tuple[Clause, ...]
    phrases: tuple[tuple[str, ...], ...]
    only_phrases: bool
    period: Period | None

    @property
    def is_lookup(self) -> bool:
        """A word or two ask for the lines that have them; a question may be answered by the line after."""
        return len(self.text.split()) <= _LOOKUP_WORDS


def check_query(text: str) -> None:
    if not text.strip():
        raise UsageError("the query is empty; give some words to search for")
    if len(text) > MAX_QUERY_CHARS:
        raise UsageError(f"the query is over the limit of {MAX_QUERY_CHARS:,} characters; shorten it")


def read_query(text: str, language: str, today: date) -> Query:
    text = text.encode(errors="replace").decode()
    unquoted = _QUOTED.sub(" ", text)
    quoted = _QUOTED.findall(text)
    period, rest = find_period(unquoted, today) or (None, unquoted)
    topic = " ".join([rest, *quoted]) if period else text
    clauses = dict(_clauses(topic, language))
    has_topic = bool(clauses)
    topic_forms = set(clauses)
    if period:
        clauses = {forms: _DATE_WORDS_WEIGHT * weight for forms, weight in _clauses(text, language)} | clauses
    if not clauses:
        clauses = dict(_clauses(text, language, keep_stop_words=True))
    phrases = [stems_of(terms.words(terms.fold(phrase)), language) for phrase in quoted]
    heaviest = sorted(clauses.items(), key=lambda item: -item[1])
    kept = tuple(Clause(forms, weight) for forms, weight in heaviest[:_MAX_CLAUSES])
    return Query(
        text=text,
        topic=topic,
        has_topic=has_topic or not period,
        clauses=kept,
        topic_terms=tuple(c for c in kept if len(c.forms[0]) == 1 and (c.forms in topic_forms or not has_topic)),
        phrases=tuple(filter(None, phrases)),
        only_phrases=not terms.words(terms.fold(unquoted)),
        period=period,
    )


def is_identifier(clause: Clause) -> bool:
    """A code, hash, version or path, as opposed to a word, a number or a hyphenated word."""
    return bool(_IDENTIFIER.fullmatch(clause.forms[0][0]))


def stems_of(words: list[str], language: str) -> tuple[str, ...]:
    return tuple(stemmer(language).analyze(" ".join(words)))


def _clauses(
    text: str, language: str, keep_stop_words: bool = False
) -> Iterator[tuple[tuple[tuple[str, ...], ...], float]]:
    folded = terms.fold(text)
    words = terms.words(folded)
    is_english = language == "english"
    if keep_stop_words:
        content = set(words)
    else:
        content = set(words) - STOP_WORDS if is_english else set(without_stop_words(words, language))
        # Capitals within a sentence make a name of a small word: "US", "IT", "May", "vitamin D".
        content.update(word.lower() for word in re.findall(r"(?<=[a-z,] )(?!I\b)[A-Z][A-Za-z]{0,3}\b", text))
    for first, second in pairwise(words):
        if first in content and second in content and (first.isascii() or len(first) > 1):
            yield (stems_of([first, second], language),), _ADJACENT_WORDS_WEIGHT
    for word in filter(content.__contains__, words):
        forms = IRREGULAR_FORMS.get(word, [word]) if is_english else [word]
        yield tuple((stem,) for stem in dict.fromkeys(stems_of(forms, language))), 1.0
    for identifier in [*terms.identifiers(folded), *terms.short_hashes(folded)]:
        yield (stems_of([identifier], language),), 1.0
        if len(parts := terms.words(identifier)) > 2:
            yield (stems_of(parts, language),), _ADJACENT_WORDS_WEIGHT
    for pair in terms.pairs(folded):
        yield ((pair,),), _CHARACTER_PAIR_WEIGHT


def content_stems(text: str, language: str) -> set[str]:
    """What a text is about, without its word order, endings and function words."""
    return set(stemmer(language).analyze(" ".join(set(terms.words(terms.fold(text))) - STOP_WORDS)))
