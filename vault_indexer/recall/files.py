"""What is known about a file, for the moment before an agent changes it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from vault_indexer.index import terms
from vault_indexer.index.keywords import Clause
from vault_indexer.notes.speakers import ASSISTANT, CHANGED, USER
from vault_indexer.recall import blocks
from vault_indexer.recall.packing import Packing
from vault_indexer.recall.reader import Reader
from vault_indexer.recall.receipt import Receipt
from vault_indexer.search.query import forms_of
from vault_indexer.search.said import Said, stems_of
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

CHARS = 1500
_MOST_FILES, _MOST_NAMING, _LATEST_TURNS, _AGENTS_LINES = 5, 300, 6, 1
# "Go on" and "fix it" say nothing about the file.
_FEWEST_WORDS = 3


def about_files(view: View, paths: Sequence[str], max_chars: int, reader: Reader) -> tuple[str, list[str]]:
    """A block of what is known about these files, and the keys of its entries. Paths are relative to the project."""
    view = view.focused
    among, notice = view.entries(Filter(without_notes=reader.has_notes)), "It bears on the file that you are changing."

    def pack() -> tuple[str, list[str]]:
        packing = Packing(view, among, receipt := Receipt("", []), blocks.room_in(max_chars, notice), reader)
        for quote in (each for path in paths[:_MOST_FILES] for each in _lines_about(view, among, path)):
            if (hit := Said(view).as_a_hit(quote)) and not hit.caveat:
                packing.offer(hit, "file")
        return blocks.context_block(packing.lines, notice, packing.asked), [each.key for each in receipt.chosen]

    return view.at_once(pack)


def _lines_about(view: View, among: Entries, path: str) -> Iterator[Quote]:
    """The lines about a file: memory and the user's words that name it, then their words in turns that changed it."""
    if not (words := terms.words(terms.fold(posixpath.basename(path)))):
        return
    ids = among.passing(among.keywords.entries.containing([Clause(forms_of(words, view.languages()))]))
    outlines = sorted(among.outlines(ids), key=lambda each: (each.area != "transcripts", each.date or "", each.id))
    quotes = among.quotes([each.id for each in reversed(outlines[-_MOST_NAMING:]) if each.kind != "section"])
    naming = [each for each in quotes if _names(each.text, path)]
    yield from (each for each in naming if view.layout.source_of(each.area) == "memory")
    yield from (each for each in naming if each.speaker == USER)
    for changed in islice((each for each in naming if each.speaker == CHANGED), _LATEST_TURNS):
        turn = (each for each in among.narrowed(notes=[changed.path]).all() if each.headings == changed.headings)
        yield from islice((e for e in turn if e.speaker == USER and len(stems_of(e)) >= _FEWEST_WORDS), 2)
    yield from islice((each for each in naming if each.speaker == ASSISTANT), _AGENTS_LINES)


def _names(text: str, path: str) -> bool:
    """True if the text names this path. `api/index.ts` does not name `web/index.ts`."""
    name = re.escape(posixpath.basename(path))
    mentions = re.findall(rf"(?i)(?<![\w.-])((?:[\w.@-]{{1,80}}/){{0,12}}{name})(?![\w-]|\.\w)", text)
    ours = f"/{path}".casefold()
    return any(
        ours.endswith(each) or each.endswith(ours) for each in (f"/{m.removeprefix('./')}".casefold() for m in mentions)
    )
