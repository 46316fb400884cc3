"""Hosts load MEMORY.md and USER.md by themselves, so a superseded line is replaced in the file, and not only hidden."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from vault_indexer.edits.entries import lines_with_owned, remove_entries, reword_entry
from vault_indexer.edits.following import follow_words
from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.fact import SUPERSEDES, wording_hash
from vault_indexer.notes.links import links_from_root
from vault_indexer.notes.model import Entry
from vault_indexer.notes.promoted import can_be_copied
from vault_indexer.notes.references import Referable, Target, reference_to
from vault_indexer.recall.judged import CURATED, is_curated
from vault_indexer.upkeep.kept import stamp
from vault_indexer.upkeep.suggestion import LIKELY, Suggestion, brief
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact
from vault_indexer.view.filter import Filter
from vault_indexer.view.lineage import Citation
from vault_indexer.view.pages import Page
from vault_indexer.view.view import View
from vault_indexer.write.change import Change

_OPEN_BOX = re.compile(r"\s*\S+ \[ \] ")


def mend(change: Change, ended: Sequence[Quote], text: str) -> list[Quote]:
    """Puts the text in place of those lines that are curated, and gives the others, which remain to be superseded."""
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
    """For the curated lines that a fact has ended in some other way, such as `store --supersedes`."""
    for path in (path for name in CURATED for path in view.notes.at_root(name)):
        ending: dict[int, list[Citation]] = {}
        for each in view.lineage.citing([path]):
            if each.kind == SUPERSEDES and each.source and each.source.start_line:
                ending.setdefault(each.source.start_line, []).append(each)
        for _, citations in sorted(ending.items(), reverse=True):
            yield from _mending(view, path, citations)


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


def _mending(view: View, path: str, citations: list[Citation]) -> Iterator[Suggestion]:
    line, fact = citations[0].source, _latest(view, citations[0].fact_path)
    if not (line and fact and fact.scope == line.scope and can_be_copied(fact.text)):
        return
    page, entry = _located(view, path, line)
    # A line that is in dispute is named by a fact, and still holds.
    is_ended = not any(each.holds(entry) for each in view.entries(Filter(notes=[path])).all())
    if is_ended and entry.kind in ("item", "paragraph") and entry.project == (fact.project or ""):
        text = " ".join(links_from_root(fact.text, fact.path, view.library.root).split())
        yield Suggestion(
            f"mend {path} {wording_hash(entry.text)} {fact.id}",
            f"In {path}, replace “{brief(entry.text)}” with “{brief(text)}”",
            partial(_mend_for, page, entry, text, citations),
            LIKELY,
            facts=[fact.id],
            sources=[reference_to(path, entry)],
            group=f"Replace {{}} superseded lines of {path}",
        )


def _latest(view: View, path: str) -> Fact | None:
    """The fact at this path, or the one that holds in its place."""
    fact, seen = view.facts.at_path(path), set()
    while fact and fact.superseded_by and fact.id not in seen:
        seen.add(fact.id)
        fact = view.fact(fact.superseded_by)
    return fact if fact and fact.state == "current" else None


def _mend_for(page: Page, entry: Entry, text: str, citations: list[Citation], change: Change) -> None:
    """The facts stop naming the line, or they would hide its new words."""
    is_said = wording_hash(text) in map(wording_hash, change.document(page.note.path).lines)
    _replace(change, page, entry, "" if is_said else text)
    for each in citations:
        named = change.document(each.fact_path).header.items(SUPERSEDES)
        rest = [item for item in named if item != each.written]
        stamp(change, change.view.fact(each.fact_path), {SUPERSEDES: rest or None})


def _replace(change: Change, page: Page, entry: Entry, text: str) -> None:
    """Unlike a correction, it takes nothing along that the line owns."""
    document = change.document(change.take(page, entry.lines))
    if text:
        reword_entry(change, page, entry, f"- [x] {text}" if _OPEN_BOX.match(entry.text) else text)
    elif lines_with_owned(document, entry) == set(entry.lines):
        remove_entries(change, page, entry.lines)
    else:
        raise Refused("that line has others under it; edit the note")


def _located(view: View, path: str, line: Referable) -> tuple[Page, Entry]:
    page = view.page(target := Target.parse(reference_to(path, line)))
    return page, page.entry(target)
