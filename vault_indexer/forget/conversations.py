"""What a `forget` does in conversations, which repeat what notes say and are never derived from them."""

import time
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING

from vault_indexer.conversations.note import heading_for
from vault_indexer.conversations.state import STATES, States, key_of
from vault_indexer.conversations.storage import ConversationFiles, name_in, names_of
from vault_indexer.index import terms
from vault_indexer.index.keywords import Clause
from vault_indexer.index.languages import AUTO, content_stems
from vault_indexer.notes.document import Document, Splice
from vault_indexer.notes.inline import stamp_in
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.model import Entry
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.speakers import without_speaker
from vault_indexer.notes.text import shortened
from vault_indexer.notes.walk import is_within
from vault_indexer.search.query import forms_of, read_query
from vault_indexer.search.said import stems_of
from vault_indexer.search.wording import Wording, statements_in
from vault_indexer.system.store import Stored
from vault_indexer.view.filter import Filter
from vault_indexer.view.pages import Page

if TYPE_CHECKING:
    from vault_indexer.forget.selection import Selection

_MOST_ALIKE, _FEWEST_SHARED, _QUOTED_CHARS, _STATEMENTS_COMPARED = 5, 2, 120, 20


def add_rest_of_conversations(selection: "Selection") -> None:
    """A conversation goes whole, with its other days and its hand-over, and nothing more of it is kept."""
    change, storage = selection.change, ConversationFiles(selection.change.root)
    for path in [each for each in selection.whole if is_within(each, TRANSCRIPTS)]:
        # A copy of format 2 has the conversation's id for a name, and no header that tells.
        name = name_in(path.rpartition("/")[2])
        key = selection.page(path).document.header.text("conversation") or key_of(name)
        state = States(change.root).of(key)
        for each in {name, *names_of(state.id or name)}:
            pattern = f"{TRANSCRIPTS}/*{path.split('/')[-2]}/????-??-??-{each}.*"
            for other in selection.view.entries(Filter(paths=(pattern,))).paths():
                selection.add_if_allowed(selection.page(other), None, "conversation")
        closed = replace(state, is_closed=True, is_private=True, folder="")
        change.set_record(STATES, key, Stored(asdict(closed), time.time()))
        for file, _, _ in storage.closings(key):
            change.write(storage.stored_path(file), None)


def add_repeats(selection: "Selection") -> None:
    """Takes the lines of conversations that have the words of what goes in full, and names some that are only alike."""
    view, among = selection.view, selection.view.entries(Filter(sources=("transcripts",)))
    removed = (
        each for each in selection.removed.values() if each.kind == "entry" or not is_within(each.path, TRANSCRIPTS)
    )
    said = list(dict.fromkeys(statement for each in removed for statement in statements_in(each.text)))
    if not said or not view.notes.conversations(None, 1):
        return
    wording, languages = Wording.of(said, None), view.languages()

    def candidates() -> list[str]:
        phrases = (
            Clause(forms_of(words, languages)) for each in said if len(words := terms.words(terms.fold(each))) > 1
        )
        return among.narrowed(ids={id for each in phrases for id in among.keywords.entries.containing([each])}).paths()

    add_with_wording(selection, view.at_once(candidates), wording)
    for statement in map(without_speaker, (f"- {each}" for each in said[:_STATEMENTS_COMPARED])):
        query, words = read_query(statement, languages, view.today), content_stems(statement, AUTO)
        for quote in view.at_once(lambda: among.quotes(among.best_by_keyword(query.clauses, 0, _MOST_ALIKE))):  # noqa: B023
            is_alike = quote.speaker and len(words & stems_of(quote)) >= _FEWEST_SHARED
            if is_alike and len(selection.left) < 2 * _MOST_ALIKE and not selection.goes(quote.path, quote):
                quoted = shortened(" ".join(quote.text.removeprefix("- ").split()), _QUOTED_CHARS)
                selection.name(reference_to(quote.path, quote), f"a conversation says “{quoted}”")


def add_with_wording(selection: "Selection", paths: Iterable[str], wording: Wording, before: float = 0) -> None:
    """With `before`, only what was said before that epoch time."""
    for page in map(selection.page, paths):
        for entry in page.entries:
            if not (wording.is_in(entry.text) and (not before or _said_at(page, entry) < before)):
                continue
            parts = [part for part in entry.split()[1:] if wording.is_in(part.text)]
            is_in_its_start = not parts or wording.is_in(entry.text.partition("\n")[0])
            for each in [entry] if is_in_its_start else parts:
                if each.kind != "section" or wording.topic:
                    selection.add_if_allowed(page, each, "repeats")


def drop_titles_of(document: Document, going: Collection[int]) -> None:
    """A turn's heading repeats the start of its first line, and must not outlast that. Lines count from 1."""
    for heading, first in pairwise(document.note.entries):
        if heading.kind == "section" and first.start_line in going and (stamp := stamp_in(heading.text)):
            bare = heading_for(datetime.fromisoformat(stamp))
            document.splice([Splice(heading.start_line - 1, heading.end_line, [bare])])


def _said_at(page: Page, entry: Entry) -> float:
    heading = page.note.entries[entry.section].text if entry.section is not None else ""
    stamp = stamp_in(entry.text) or stamp_in(heading)
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0
