"""Checks that a judge's sentence keeps to the lines that it cites. That does not show whether the sentence is right."""

import calendar
import re
from collections.abc import Sequence

from vault_indexer.errors import Refused
from vault_indexer.index import terms
from vault_indexer.index.english import STOP_WORDS
from vault_indexer.index.languages import AUTO, ENGLISH, content_stems, language_of
from vault_indexer.notes.inline import words_of
from vault_indexer.notes.projects import Project
from vault_indexer.search.query import read_query
from vault_indexer.view.entries import Quote
from vault_indexer.view.view import View

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_DAY = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)")
_WORD = re.compile(r"[^\W\d_]+")
# An address, a path, an option or an identifier.
_CODE = re.compile(
    r"(?<![\w-])--?[A-Za-z][\w-]*|[A-Za-z0-9]+(?:[_.@][A-Za-z0-9-]{2,}|:?/+[A-Za-z0-9-]*[_./][\w./-]*\w)+"
)
_SENTENCE_START = re.compile(r"(?:\A|[.!?:;]\s|\n)\W*\Z")
_ENGLISH_ENDING = re.compile(r"(?:s|ed|ing)\Z")
_OPENERS = STOP_WORDS | {"always", "never", "every", "user", "done", "use", "since"}
_OWN_WORDS_SHARE, _ENDING_LETTERS, _ENTRIES_READ = 1 / 3, 2, 30


def require_grounded(view: View, text: str, quotes: Sequence[Quote]) -> None:
    """Raises Refused if the text has more than the quotes, counting their headings, dates and projects as theirs."""
    if missing := _particulars_missing(view, text, quotes):
        listed = ", ".join(missing[:8])
        raise Refused(f"the cited lines do not have {listed}; cite a line that does, or keep to their words")
    stems = content_stems(text, AUTO)
    if not stems or len(stems & content_stems(_said_in(quotes), AUTO)) < _OWN_WORDS_SHARE * len(stems):
        raise Refused("too few of its words are in the cited lines; keep to their words and their language")


def _particulars_missing(view: View, text: str, quotes: Sequence[Quote]) -> list[str]:
    """The text's names, numbers and addresses that the lines do not have."""
    source = _said_in(quotes)
    folded, numbers = terms.fold(source), set(map(_plain_number, _NUMBER.findall(_DAY.sub(" ", source))))
    days = _DAY.findall(source)
    undated, years = _without_days(text, days), {year for year, _, _ in days}
    missing = [each for each in _NUMBER.findall(undated) if each not in years and _plain_number(each) not in numbers]
    missing += [each for each in _chinese_names(text) if each not in source]
    missing += [each for each in _CODE.findall(undated) if _WORD.search(each) and terms.fold(each) not in folded]
    words, is_english = set(_WORD.findall(folded)), language_of(f"{text}\n{source}") == ENGLISH
    for word in _WORD.finditer(_CODE.sub(" x ", text)):
        for name in _names_in(word[0]):
            is_opener = _SENTENCE_START.search(word.string[: word.start()][-20:]) and name.istitle()
            is_cited = _is_among(terms.fold(name), words, folded, is_english)
            if not (is_cited or (is_opener and _is_a_plain_word(view, name.lower()))):
                missing.append(name)
    return list(dict.fromkeys(missing))


def _said_in(quotes: Sequence[Quote]) -> str:
    return "\n".join(each for quote in quotes for each in _sayings(quote))


def _sayings(quote: Quote) -> list[str]:
    month = calendar.month_name[int(quote.date[5:7])] if quote.date else ""
    project = Project.of_mark(quote.project).name if quote.project else ""
    return [words_of(quote.text), quote.table_header, *quote.headings, project, quote.date or "", month, month[:3]]


def _without_days(text: str, days: Sequence[tuple[str, str, str]]) -> str:
    """`text` without these days in any spelling, so that the digits of a date are not compared as plain numbers."""
    for year, mm, dd in set(days):
        month, day = f"0?{int(mm)}", f"0?{int(dd)}"
        name = rf"{calendar.month_abbr[int(mm)]}\w*\.?"
        spellings = rf"{year}\D{month}\D{day}|{day}\D{month}\D{year}|{month}/{day}/{year}|{month}月{day}|{name} {day}"
        text = re.sub(rf"(?i)(?<!\d)(?:{spellings}|{day}\w{{0,2}}\.? {name}|{day}\.? \w+ {year})(?!\d)", " ", text)
    return text


def _chinese_names(text: str) -> list[str]:
    """The Chinese names of people and places in a text, which no capital letter marks."""
    if not re.search(r"[\u4e00-\u9fff]", text) or re.search(r"[\u3040-\u30ff]", text):
        return []
    import rjieba

    return [word for word, kind in rjieba.tag(text) if kind in ("nr", "ns")]


def _plain_number(written: str) -> str:
    """1,200 is 1200, and 07 is 7, but 1.5 is not 15."""
    return re.sub(r"[.,](?=\d{3}(?!\d))", "", written).replace(",", ".").lstrip("0")


def _names_in(word: str) -> list[str]:
    """The word if it has a capital. In scripts without spaces, each run of Latin letters counts as a word."""
    parts = [word] if all(each.isupper() or each.islower() for each in word) else re.findall(r"[A-Za-z]+", word)
    return [each for each in parts if each != each.lower() and len(each) > 1]


def _is_among(name: str, words: set[str], source: str, is_english: bool) -> bool:
    """True if the source has the name, perhaps inflected.

    In Polish, Daniela is a case of Daniel. In English she is somebody else, but Move and Moved are one word.
    """
    if name in words or name.removesuffix("s") in words or re.search(rf"(?<![a-z]){name}(?![a-z])", source):
        return True
    stem, longest = name[: max(len(name) - _ENDING_LETTERS, 5)], len(name) + _ENDING_LETTERS
    alike = [each for each in words if len(name) > 3 and each.startswith(stem) and len(each) <= longest]
    if is_english and name.isascii():
        return any(_ENGLISH_ENDING.search(max(name, each, key=len)) for each in alike)
    return bool(alike)


def _is_a_plain_word(view: View, word: str) -> bool:
    """True if the notes also have this word in lower case, so that its capital at a sentence's start marks no name."""
    if word in _OPENERS:
        return True
    among, is_plain = view.entries(), re.compile(rf"(?<![\w/.@-]){re.escape(word)}(?![\w/@-]|\.\w)")
    clauses = read_query(word, view.languages(), view.today).clauses
    quotes = view.at_once(lambda: among.quotes(among.best_by_keyword(clauses, 0, _ENTRIES_READ)))
    return any(is_plain.search(quote.text) for quote in quotes)
