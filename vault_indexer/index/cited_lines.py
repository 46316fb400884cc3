"""Recognises a cited line after it has been edited."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from vault_indexer.notes.fact import folded, id_of_statement
from vault_indexer.notes.inline import LIST_MARKER, links_in, meaning_of, without_tags, words_of
from vault_indexer.notes.links import name_of
from vault_indexer.notes.model import EntryPart
from vault_indexer.notes.references import as_cited, with_contexts
from vault_indexer.notes.speakers import saved_speaker_of
from vault_indexer.notes.statements import ASKED
from vault_indexer.notes.text import entry_hash

_STRUCK = re.compile(r"~~[^~]*+~~")
_BULLET = re.compile(rf"\A\s*{LIST_MARKER}\s+")
_CLOCK = re.compile(r"^\d\d?:\d\d ")
_FULL_STOPS = ".!。"


class Line(NamedTuple):
    """An entry, by its id in the catalog. If it `is_part`, the first line, text and owners are those of one part."""

    id: int
    start_line: int
    text: str
    scope: str
    date: str | None
    area: str
    kind: str
    heading_lines: str
    owners: str
    source: str
    veiled: str
    is_part: bool = False

    @property
    def written(self) -> str:
        return self.source or self.text

    def part(self, start_line: int, end_line: int, owners: str) -> "Line":
        texts = EntryPart(start_line, end_line, owners).texts_in(self)
        return self._replace(start_line=start_line, owners=owners, is_part=True, **texts)

    @property
    def headings(self) -> tuple[str, ...]:
        return tuple(self.heading_lines.split("\n")) if self.heading_lines else ()


class NoteLines:
    """One note's entries. What is worked out about them is kept, since many facts may cite one log."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines

    def cited_as_twin(self, cited_hash: str) -> list[Line]:
        """For a citation without owners, of an entry whose note had the same text twice."""
        return self._by_twin_hash.get(cited_hash, [])

    def retouched_from(self, cited_hash: str) -> list[Line]:
        return self._by_earlier_hash.get(cited_hash, [])

    def saying(self, fact: str, fact_id: str) -> list[Line]:
        """A fact's id comes from its line's words, which tells even after the user has added to the fact."""
        words = _fact_words(fact)
        found = [line for said, line in self._said if words in said and says(line.text, fact)]
        return found + self._by_derived_id.get(fact_id, [])

    @cached_property
    def _by_twin_hash(self) -> dict[str, list[Line]]:
        found = defaultdict(list)
        for line, context in with_contexts(self.lines):
            found[entry_hash(context + as_cited(line.written))].append(line)
        return found

    @cached_property
    def _by_earlier_hash(self) -> dict[str, list[Line]]:
        found = defaultdict(list)
        for line in self.lines:
            for earlier in set(_earlier_hashes(line.written)):
                found[earlier].append(line)
        for run in _run_together(self.lines):
            found[entry_hash(as_cited("\n".join(line.written for line in run)))] += run
        return found

    @cached_property
    def _by_derived_id(self) -> dict[str, list[Line]]:
        found = defaultdict(list)
        for line in self.lines:
            words = _CLOCK.sub("", words_of(line.text)).removeprefix(f"{ASKED}: ")
            found[id_of_statement(line.date or "", words)].append(line)
        return found

    @cached_property
    def _said(self) -> list[tuple[str, Line]]:
        return [(_line_words(line.text), line) for line in self.lines]


def says(line: str, fact: str) -> bool:
    """True if the fact is one or more whole sentences of the line, with the same links."""
    words, said = _fact_words(fact), _line_words(line)
    if not words or words not in said or not {*map(name_of, links_in(fact))} <= {*map(name_of, links_in(line))}:
        return False
    return bool(re.search(rf"(?:^|[.!?:;–—-] |[。：]){re.escape(words)}(?:$|[.!;](?: |$)|。)", said))


def _fact_words(fact: str) -> str:
    return folded(meaning_of(without_tags(fact))).rstrip(_FULL_STOPS)


def _line_words(line: str) -> str:
    return folded(meaning_of(without_tags(_STRUCK.sub("", line))))


def _run_together(lines: list[Line]) -> list[list[Line]]:
    """Format 2 cited the turns of a saved chat as one entry, where no blank line stood between them."""
    runs: list[list[Line]] = []
    for before, line in pairwise(each for each in lines if not each.is_part):
        if saved_speaker_of(line.text) and line.start_line == before.start_line + before.written.count("\n") + 1:
            runs += [] if runs and runs[-1][-1] is before else [[before]]
            runs[-1].append(line)
    return runs


def _earlier_hashes(text: str) -> Iterator[str]:
    """The hashes that an entry had before it got a scope, a tag, another bullet, a full stop or further lines."""
    lines = as_cited(text).split("\n")
    for count in range(1, len(lines) + 1):
        start = "\n".join(lines[:count])
        for untagged in {start, without_tags(start)}:
            for earlier in {untagged, _BULLET.sub("- ", " ".join(untagged.split()))}:
                bare = earlier.rstrip(_FULL_STOPS)
                yield from map(entry_hash, {earlier, bare, f"{bare}."})
