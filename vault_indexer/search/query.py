"""Reads a query as plain text. Only double quotes mean anything: they ask for a phrase."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.index import terms
from vault_indexer.index.english import IRREGULAR_FORMS
from vault_indexer.index.keywords import Clause
from vault_indexer.index.languages import ENGLISH, function_words, function_words_among, stems, stems_with_accents
from vault_indexer.view.periods import Period, find_period

MAX_QUERY_CHARS = 20_000

# A quote that follows a digit or letter is inches or seconds, and opens nothing.
_QUOTED = re.compile(r'(?<![A-Za-z0-9])["“„]([^"“”„]+)["”“]')
_CHINESE, _KANA = "[\u3400-\u9fff]+", "[\u3041-\u30ff]"
# A question that has only these words beside a period asks what happened in that period.
_DOINGS = frozenset(
    """happen happened work worked working get got going go went finish finished remind tell try tried morning
    afternoon evening night 做 干 发生 忙 完成 晚上 上午 下午""".split()  # noqa: SIM905
)
_THE_PRESENT = re.compile(r"\b(?:(?:right )?now|currently|still|these days|nowadays|any ?more)\b|现在|目前|最新", re.I)
# A word or an identifier weighs 1. A date's own words count a little, for notes that mention the date in their text.
_ADJACENT_WORDS_WEIGHT, _DATE_WORDS_WEIGHT = 0.25, 0.3
_CHARACTER_WEIGHT, _CHARACTER_PAIR_WEIGHT = 0.6, 0.4
_MAX_CLAUSES = 256
_LOOKUP_WORDS = 2

Forms = tuple[tuple[str, ...], ...]


class Query(NamedTuple):
    """A question as it is searched for.

    `topics` has each wording without the words that name the `period`, and `has_topic` says whether any words are left.

    `terms` has the clause for each single word of a topic, by that word. `languages` are those of the notes.
    """

    text: str
    topics: tuple[str, ...]
    has_topic: bool
    clauses: tuple[Clause, ...]
    terms: dict[str, Clause]
    phrases: tuple[Clause, ...]
    only_phrases: bool
    period: Period | None
    languages: tuple[str, ...]

    @property
    def asks_for_the_present(self) -> bool:
        return bool(_THE_PRESENT.search(self.text))

    @property
    def is_lookup(self) -> bool:
        """True for a word or two, which ask for lines that have them. A question may be answered by the next line."""
        return len(self.text.split()) <= _LOOKUP_WORDS and len(self.topics) == 1


class _Part(NamedTuple):
    """One word or phrase of a query. `word` is set if the part stands for one word."""

    forms: Forms
    weight: float
    word: str | None = None


def check_query(text: str) -> None:
    if not text.strip():
        raise UsageError("the query is empty; give some words to search for")
    if len(text) > MAX_QUERY_CHARS:
        raise UsageError(f"the query is over the limit of {MAX_QUERY_CHARS:,} characters; shorten it")


def read_query(text: str, languages: Collection[str], today: date, also: Sequence[str] = ()) -> Query:
    """The query for a text and other wordings. A word weighs more for each wording; only `text` requires phrases."""
    first, *others = wordings = [_read_wording(each, tuple(languages), today) for each in (text, *also)]
    if not others:
        return first
    weights = Counter[Forms]()
    for wording in wordings:
        weights.update({clause.forms: clause.weight for clause in wording.clauses})
    merged = {forms: Clause(forms, weight) for forms, weight in weights.most_common(_MAX_CLAUSES)}
    return first._replace(
        topics=tuple(wording.topics[0] for wording in wordings),
        clauses=tuple(merged.values()),
        terms={word: merged[c.forms] for each in wordings for word, c in each.terms.items() if c.forms in merged},
        period=next(filter(None, (wording.period for wording in wordings)), None),
    )


def _read_wording(text: str, languages: tuple[str, ...], today: date) -> Query:
    text = text.encode(errors="replace").decode()
    unquoted, quoted = _QUOTED.sub(" ", text), _QUOTED.findall(text)
    period, rest = find_period(unquoted, today) or (None, unquoted)
    topic = " ".join([rest, *quoted]) if period else text
    # The line that holds now need not say "now".
    own = list(_parts(_THE_PRESENT.sub(" ", topic), languages)) or list(_parts(topic, languages))
    has_topic = not period or any(part.word and part.word not in _DOINGS for part in own)
    parts = []
    if period:
        parts += [_Part(part.forms, _DATE_WORDS_WEIGHT * part.weight) for part in _parts(text, languages)]
    if has_topic:
        parts += own
    parts = parts or list(_parts(text, languages, keep_function_words=True))
    kept = {part: Clause(part.forms, part.weight) for part in _heaviest(parts)}
    phrases = (terms.words(terms.fold(phrase)) for phrase in quoted)
    return Query(
        text=text,
        topics=(topic if has_topic else text,),
        has_topic=has_topic,
        clauses=tuple(kept.values()),
        terms={part.word: clause for part, clause in kept.items() if part.word},
        phrases=tuple(Clause(forms_of(words, languages)) for words in phrases if words),
        only_phrases=not terms.words(terms.fold(unquoted)),
        period=period,
        languages=languages,
    )


def _heaviest(parts: list[_Part]) -> list[_Part]:
    """Up to _MAX_CLAUSES, the heaviest first. Of parts with the same forms, only the heaviest is kept."""
    by_forms = {part.forms: part for part in sorted(parts, key=lambda part: part.weight)}
    return sorted(by_forms.values(), key=lambda part: -part.weight)[:_MAX_CLAUSES]


def forms_of(words: Sequence[str], languages: Collection[str]) -> Forms:
    """A word or a phrase, as the notes of each language have it in the index."""
    return tuple(dict.fromkeys(tuple(stems(" ".join(words), language)) for language in languages))


def _parts(text: str, languages: tuple[str, ...], keep_function_words: bool = False) -> Iterator[_Part]:
    folded = terms.fold(text)
    if not (folded.isascii() or keep_function_words or re.search(_KANA, folded)):
        yield from (part for run in re.findall(_CHINESE, folded) for part in _chinese_parts(run))
        folded = re.sub(_CHINESE, " ", folded)
    words = terms.words(folded)
    content = set(words) - (set() if keep_function_words else function_words_among(words, languages))
    # Capitals within a sentence make a name of a small word: "US", "IT", "May", "vitamin D".
    content.update(word.lower() for word in re.findall(r"(?<=[a-z,] )(?!I\b)[A-Z][A-Za-z]{0,3}\b", text))
    for first, second in pairwise(words):
        if first in content and second in content and (first.isascii() or len(first) > 1):
            yield _Part(forms_of([first, second], languages), _ADJACENT_WORDS_WEIGHT)
    as_typed = {terms.fold(text[start:stop]): text[start:stop] for start, stop in terms.word_spans(text)}
    for word in filter(content.__contains__, words):
        forms = [*forms_of([word], languages)]
        forms += [(stem,) for stem in stems(" ".join(IRREGULAR_FORMS.get(word, ())), ENGLISH)]
        forms += [(stem,) for language in languages for stem in stems_with_accents(as_typed.get(word, ""), language)]
        yield _Part(tuple(sorted(set(forms))), 1.0, word)
    for identifier in [*terms.identifiers(folded), *terms.short_hashes(folded)]:
        yield _Part(forms_of([identifier], languages), 1.0, identifier)
        if len(pieces := terms.words(identifier)) > 2:
            yield _Part(forms_of(pieces, languages), _ADJACENT_WORDS_WEIGHT)
    for pair in terms.pairs(folded):
        yield _Part(((pair,),), _CHARACTER_PAIR_WEIGHT)


def _chinese_parts(run: str) -> Iterator[_Part]:
    """The parts for a run of Chinese: its characters and pairs, without those that belong to function words."""
    import rjieba

    for word in rjieba.cut(run):
        if word not in function_words("zh"):
            yield from (
                _Part(((character,),), _CHARACTER_WEIGHT, character) for character in word if word not in _DOINGS
            )
            yield from (_Part(((pair,),), _CHARACTER_PAIR_WEIGHT, pair) for pair in terms.pairs(word))
