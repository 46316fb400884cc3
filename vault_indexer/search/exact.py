"""The exact mode: every entry that has all the words of one wording, the newest first."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from vault_indexer.errors import UsageError
from vault_indexer.index import terms
from vault_indexer.index.keywords import Clause
from vault_indexer.notes.inline import words_of
from vault_indexer.notes.speakers import FROM_MEMORY
from vault_indexer.search.query import forms_of
from vault_indexer.search.said import Said, heads_a_turn
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.view import View

MAX_WORDS = 32
_BATCH = 2000
_PHRASE_OR_WORD = re.compile(r'["“„]([^"“”„]+)["”“]|(\S+)')


class Mentions:
    """Finds the entries with all the words. Words in quotes, or joined as in `4.12`, must stand together."""

    def __init__(self, wordings: Sequence[str]) -> None:
        self._wordings = [list(_runs_in(wording)) for wording in wordings]
        if not all(0 < sum(map(len, runs)) <= MAX_WORDS for runs in self._wordings):
            raise UsageError(f"the exact mode takes 1 to {MAX_WORDS} words in each wording, and ignores punctuation")
        # Most matches are this plain, and one pattern finds them several times as fast as cutting the text into words.
        self._in_plain_text = re.compile("|".join("".join(map(_lookahead_for, runs)) for runs in self._wordings), re.S)

    def find(self, view: View, among: Entries, limit: int) -> tuple[list[Quote], int]:
        """The newest matches, and how many matches there are in all."""
        languages, said = view.languages(), Said(view)
        candidates: set[int] = set()
        for runs in self._wordings:
            clauses = [Clause(((word,), *forms_of([word], languages))) for run in runs for word in run]
            candidates.update(among.perhaps_starting(clauses))
        ids = sorted(candidates)
        batches = (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))
        found = sorted(place for batch in batches for place in self._places_of_hits(among, said, batch))
        # An overlong line is several entries, and counts once.
        lines: dict[tuple[str, int], int] = {}
        for _, path, entry_id, line in reversed(found):
            lines.setdefault((path, line), entry_id)
        newest = among.quotes(list(islice(lines.values(), limit)))
        return list(filter(None, map(said.as_a_hit, newest))), len(lines)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the matching words stand in a text."""
        starts = [word for runs in self._wordings for run in runs for word in run]
        words = ((span, _spaced(text[slice(*span)])) for span in terms.word_spans(text))
        return [span for span, spaced in words if any(f" {start}" in spaced for start in starts)]

    def _places_of_hits(self, among: Entries, said: Said, ids: list[int]) -> list[tuple[str, str, int, int]]:
        """The day, path, id and line of each hit. Quotes are slow to load, so that is done only where needed."""
        entries = [each for each in among.mentions(ids) if not heads_a_turn(each)]
        unsure = [each.id for each in entries if each.has_cited_parts or each.speaker == FROM_MEMORY]
        texts = {each.id: each.text if said.as_a_hit(each) else "" for each in among.quotes(unsure)} if unsure else {}
        return [each[:4] for each in entries if self._are_in(texts.get(each.id, each.text))]

    def _are_in(self, text: str) -> bool:
        text = words_of(text)
        if text.isascii() and self._in_plain_text.match(text.lower()):
            return True
        spaced = _spaced(text)
        return any(all(f" {' '.join(run)}" in spaced for run in runs) for runs in self._wordings)


def _runs_in(wording: str) -> Iterator[list[str]]:
    found = _PHRASE_OR_WORD.findall(wording.encode(errors="replace").decode())
    return filter(None, (terms.words(terms.fold(phrase or word)) for phrase, word in found))


def _lookahead_for(run: list[str]) -> str:
    """The pattern for these words in a row, anywhere in lower-case ASCII."""
    first, *rest = map(re.escape, run)
    return f"(?=.*?{'[^a-z0-9]+'.join([f'{first}(?<![a-z0-9]{first})', *rest])})"


def _spaced(text: str) -> str:
    """A text's words with a space before each, and then once more with the parts of identifiers as words."""
    spellings = dict.fromkeys([text, terms.with_parts_apart(text)])
    return "\n".join(" " + " ".join(terms.words(terms.fold(each))) for each in spellings)
