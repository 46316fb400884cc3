"""Hosts load MEMORY.md and USER.md by themselves, so a superseded line is replaced in the file, and not only hidden."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from vault_indexer.edits.entries import lines_with_owned, remove_entries, reword_entry
from vault_indexer.edits.following import follow_words
from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.fact import GLOBAL, SUPERSEDES, wording_hash
from vault_indexer.notes.links import links_from_root
from vault_indexer.notes.model import Entry
from vault_indexer.notes.projects import filing_of
from vault_indexer.notes.promoted import CURATED, can_be_copied
from vault_indexer.notes.references import Referable, Target, reference_to
from vault_indexer.recall.judged import is_curated
from vault_indexer.upkeep.kept import stamp
from vault_indexer.upkeep.suggestion import LIKELY, Suggestion, in_full
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.filter import Filter
from vault_indexer.view.lineage import Citation
from vault_indexer.view.pages import Page
from vault_indexer.view.view import View
from vault_indexer.write.change import Change

_PROSE = ("item", "paragraph")
_OPEN_BOX = re.compile(r"\s*\S+ \[ \] ")


def mend(change: Change, ended: Sequence[Quote], text: str) -> list[Quote]:
    """Writes `text` in place of the ended lines of MEMORY.md and USER.md. Returns the others, to be superseded."""
    curated = sorted((each for each in ended if is_curated(each.path)), key=lambda each: -each.start_line)
    first = {each.path: each for each in curated}
    mended = []
    for line in curated:  # From the bottom up, so that the lines above keep their numbers.
        try:
            _replace(change, *_located(change.view, line.path, line), text if line is first[line.path] else "")
            mended.append(line)
        except (Refused, UsageError):  # A sentence cannot stand for a table's row, and an item may have sub-items.
            continue
    return [each for each in ended if each not in mended]


def mendings(view: View) -> Iterator[Suggestion]:
    """Proposes new words for curated lines that a fact has superseded, or that have the words of a superseded fact."""
    for path in (path for name in CURATED for path in view.notes.at_root(name)):
        page, holding = view.page(path), view.entries(Filter(notes=[path])).all()
        citations = [each for each in view.lineage.citing([path]) if each.kind == SUPERSEDES]
        lines = [each for entry in page.body_entries for each in entry.split() or [entry] if each.kind in _PROSE]
        alike = view.with_ended.facts.select(FactFilter(wordings=[wording_hash(each.text) for each in lines]))
        by_words = {wording_hash(fact.text): fact for fact in sorted(alike, key=lambda fact: fact.state == "current")}
        for line in reversed(lines):
            # A line in a dispute still holds, although a fact names it as superseded.
            is_ended = not any(each.holds(line) for each in holding)
            naming = [
                each for each in citations if is_ended and each.source and each.source.start_line == line.start_line
            ]
            first = view.facts.at_path(naming[0].fact_path) if naming else by_words.get(wording_hash(line.text))
            if first and (fact := _latest(view, first)):
                yield from _mending(view, page, line, fact, naming)


def with_owned(page: Page, line: Quote) -> list[Entry]:
    """The entries that go if this line is deleted."""
    entry = page.entry(Target.parse(reference_to(line.path, line)))
    numbers = lines_with_owned(page.document, entry).difference(entry.lines)
    return [entry, *(each for whole in page.entries for each in whole.split() or [whole] if each.start_line in numbers)]


def correct(change: Change, line: Quote, text: str) -> None:
    """Rewords an entry of any note. Without a text, the entry goes with all that it owns."""
    page, entry = _located(change.view, line.path, line)
    if text:
        reword_entry(change, page, entry, text)
        follow_words(change, page.note)
    else:
        numbers = lines_with_owned(change.document(change.take(page, entry.lines)), entry)
        change.take(page, numbers)
        remove_entries(change, page, numbers)


def _mending(view: View, page: Page, line: Entry, fact: Fact, citations: list[Citation]) -> Iterator[Suggestion]:
    path, text = page.note.path, " ".join(links_from_root(fact.text, fact.path, view.library.root).split())
    is_for_its_readers = fact.filing == filing_of(line.scope or page.note.scope or GLOBAL, line.project)
    if is_for_its_readers and can_be_copied(text) and (citations or wording_hash(fact.text) != wording_hash(line.text)):
        yield Suggestion(
            f"mend {path} {wording_hash(line.text)} {fact.id}",
            f"Rewrite in {path}: {text}",
            partial(_mend_for, page, line, text, citations),
            LIKELY,
            facts=[fact.id],
            sources=[reference_to(path, line)],
            hides=[in_full(path, line.text)],
            group=f"Replace {{}} superseded lines of {path}",
        )


def _latest(view: View, fact: Fact) -> Fact | None:
    """This fact, or the one that holds in its place."""
    seen = set()
    while fact.superseded_by and fact.id not in seen:
        seen.add(fact.id)
        fact = view.fact(fact.superseded_by)
    return fact if fact.state == "current" else None


def _mend_for(page: Page, entry: Entry, text: str, citations: list[Citation], change: Change) -> None:
    """Rewords a superseded line. The facts stop naming the line, or they would hide its new words too."""
    _replace(change, page, entry, text)
    for each in citations:
        named = change.document(each.fact_path).header.items(SUPERSEDES)
        rest = [item for item in named if item != each.written]
        stamp(change, change.view.fact(each.fact_path), {SUPERSEDES: rest or None})


def _replace(change: Change, page: Page, entry: Entry, text: str) -> None:
    """Rewords a line, or removes it if the note has that sentence already. Nothing that the line owns is removed."""
    document = change.document(change.take(page, entry.lines))
    others = (line for number, line in enumerate(document.lines, 1) if number not in entry.lines and "<!--" not in line)
    if text and wording_hash(text) not in map(wording_hash, others):
        reword_entry(change, page, entry, f"- [x] {text}" if _OPEN_BOX.match(entry.text) else text)
    elif lines_with_owned(document, entry) == set(entry.lines):
        remove_entries(change, page, entry.lines)
    else:
        raise Refused("that line has others under it; edit the note")


def _located(view: View, path: str, line: Referable) -> tuple[Page, Entry]:
    page = view.page(target := Target.parse(reference_to(path, line)))
    return page, page.entry(target)
