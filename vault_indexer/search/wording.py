"""Tells whether a text has a forgotten statement's words in full, or a forgotten topic, without keeping those words."""

import hashlib
import re
import secrets
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from vault_indexer.errors import BadNote
from vault_indexer.index import terms
from vault_indexer.notes.inline import LIST_MARKER, meaning_of, without_bookkeeping, without_tags
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.statements import LABELS

# A line that only introduces others does what a heading does.
_LEAD_IN = re.compile(rf"[ \t>]*(?:{LIST_MARKER}\s+)?(?:\*\*[^*\n]+\*\*|[^\n]*[:：](?:\*\*)?)\s*")
_OUR_LABEL = re.compile(rf"\A(?:{'|'.join(LABELS)}): ")
_FEWEST_WORDS = 2


@dataclass(frozen=True)
class Wording:
    """Forgotten words, as salted hashes. Each phrase is stored as its number of words and its hash.

    `statements` are filed under the hash of their first words. The fields are stored data, in the vault too, so what a
    given salt and phrase hash to must never change.
    """

    salt: str = ""
    statements: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    topic: list[tuple[int, str]] = field(default_factory=list)

    @classmethod
    def of(cls, statements: Iterable[str], about: str | None) -> "Wording":
        wording = cls(secrets.token_hex(16))
        for words in {tuple(_words(each)) for each in statements}:
            if len(words) >= _FEWEST_WORDS:
                opening = wording._hash(words[:_FEWEST_WORDS])
                wording.statements.setdefault(opening, []).append((len(words), wording._hash(words)))
        phrases = filter(None, map(_words, (about or "").split()))
        wording.topic.extend((len(words), wording._hash(words)) for words in phrases)
        return wording

    def is_in(self, text: str) -> bool:
        return self._has_topic(text) or self._has_a_statement(text)

    def _has_topic(self, text: str) -> bool:
        """True if the text has every phrase of the topic, in any order, which is how `forget --about` matches notes."""
        words = _words(without_bookkeeping(text)) if self.topic else []
        return bool(words) and all(
            any(self._hash(run) == hashed for run in {tuple(words[n : n + length]) for n in range(len(words))})
            for length, hashed in self.topic
        )

    def _has_a_statement(self, text: str) -> bool:
        words = _words(meaning_of(text)) if self.statements else []
        return any(
            self._hash(words[start : start + length]) == hashed
            for start in range(len(words))
            for length, hashed in self.statements.get(self._hash(words[start : start + _FEWEST_WORDS]), ())
        )

    def _hash(self, words: Sequence[str]) -> str:
        return hashlib.sha256(" ".join([self.salt, *words]).encode(errors="replace")).hexdigest()[:16]


def statements_in(text: str) -> Iterator[str]:
    """What the lines of a note say, without their headings, their markup and our own labels."""
    with suppress(BadNote):
        for entry in parse_note("forgotten.md", textwrap.dedent(text).encode(errors="replace")).statements:
            for part in (entry.split() or [entry]) if entry.kind != "heading" else ():
                if not _LEAD_IN.fullmatch(said := without_tags(without_bookkeeping(part.text))):
                    yield _OUR_LABEL.sub("", meaning_of(said))


def _words(text: str) -> list[str]:
    return terms.words(terms.fold(text))
