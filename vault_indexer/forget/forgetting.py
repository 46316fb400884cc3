"""Removes facts, notes and entries, with all that would still give their words away, as one Change."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vault_indexer.conversations.taking_in import BRIEF_SECONDS, take_in
from vault_indexer.edits.entries import lines_with_owned
from vault_indexer.errors import NotFound, UsageError
from vault_indexer.forget.about import select_topic
from vault_indexer.forget.conversations import add_repeats, add_rest_of_conversations
from vault_indexer.forget.forgotten import Forgotten, Removed
from vault_indexer.forget.selection import Selection
from vault_indexer.forget.timelines import close_gaps
from vault_indexer.forget.topics import Topic
from vault_indexer.index import terms
from vault_indexer.index.english import STOP_WORDS
from vault_indexer.notes.fact import DERIVED_FROM, GLOBAL, GONE, ID_PREFIX_CHARS, wording_hash
from vault_indexer.notes.inline import meaning_of, stamp_in, without_bookkeeping, without_tags, words_of
from vault_indexer.notes.model import Entry
from vault_indexer.notes.promoted import CURATED, MEMORY_FILE
from vault_indexer.notes.references import Target, reference_to
from vault_indexer.notes.statements import LABELS
from vault_indexer.notes.text import count
from vault_indexer.view.filter import Filter
from vault_indexer.view.lineage import Citation, Source
from vault_indexer.view.pages import Page
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change

MAX_TARGETS = 10_000
# A label that only says what kind of statement follows, or who typed it.
_LABEL = re.compile(rf"(?i)\A(?:{'|'.join(LABELS)}|user|decision|fact|note|preference|remember|rule): ")
# What `Editor.update` logs when a record reaches one of its `logged` states.
_LOGGED_STATE = re.compile(r"\d\d:\d\d [\w -]+: \[\[[^\[\]]+\]\]")


def forget(
    access: Access,
    targets: Sequence[str],
    about: str | None,
    dry_run: bool,
    last: Callable[[Change, Forgotten], Forgotten],
) -> Forgotten:
    if bool(targets) == (about is not None):
        raise UsageError("say what to forget: give references, ids or paths, or else --about and some words")
    if len(targets) > MAX_TARGETS:
        raise UsageError(f"that is over the limit of {MAX_TARGETS:,} things to forget at once; give fewer")
    wanted, topic = [Target.parse(each) for each in targets], None if about is None else Topic(about)
    take_in(access.library, BRIEF_SECONDS)

    def plan(change: Change) -> Forgotten:
        selection = Selection(change)
        for target in wanted:
            selection.add(target)
        if topic:
            select_topic(selection, topic)
        return _finish(selection)

    try:
        # Catching up first could commit a hand edit that holds the very text.
        outcome, saved = access.change(plan, dry_run, catch_up_first=False, last=last)
    except NotFound:
        if not dry_run:  # All that is left of it may be our copy of a fact that was deleted by hand.
            access.catch_up_copies()
        raise
    return replace(outcome, **vars(saved))


def _finish(selection: Selection) -> Forgotten:
    """Adds what follows from the selection, and plans it all."""
    change, view = selection.change, selection.view
    sources = [each for path in sorted(selection.whole) for each in _add_sources(selection, selection.page(path))]
    _add_curated_lines(selection)
    _add_our_mentions(selection)
    _add_from_other_wordings(selection)
    add_rest_of_conversations(selection)
    derived = _add_derived(selection)
    add_repeats(selection)
    gone = [note for path in sorted(selection.whole) if (note := selection.page(path).note).id]
    superseding = [each for note in gone for each in view.lineage.of(note.path) if each.kind != DERIVED_FROM]
    selection.write()
    uncovers = close_gaps(change, gone)
    selection.follow_words()
    first, *others = removed = list(selection.removed.values())
    change.describe("forget", _subject(first, others), *dict.fromkeys(each.id for each in removed))
    change.forgets = True
    return Forgotten(
        [],
        id=first.id,
        path=first.path,
        start_line=first.start_line,
        end_line=first.end_line,
        text=first.text,
        removed=removed,
        uncovers=uncovers,
        uncovered_lines=_staying(selection, superseding),
        derived=derived,
        sources=_staying(selection, sources),
        copies=_edited_copies(selection, [note.id or "" for note in gone]),
        left=selection.left,
    )


def _add_sources(selection: Selection, page: Page) -> list[Citation]:
    """Takes a fact's source lines that say nothing else, and gives the citations of the others."""
    note, staying = page.note, []
    for citation in selection.view.lineage.of(note.path) if note.id else ():
        if citation.kind != DERIVED_FROM or not (source := citation.source) or not source.text:
            continue
        its_page = selection.page(source.path)
        named = (each for entry in its_page.entries for each in (entry, *entry.split()))
        entry = next((e for e in named if (e.start_line, e.text) == (source.start_line, source.text)), None)
        is_all = entry and _says_nothing_else(entry, note.body) and _owns_nothing(its_page, entry)
        if not (is_all and selection.add_if_allowed(its_page, entry, "source")):
            staying.append(citation)
    return staying


def _add_curated_lines(selection: Selection) -> None:
    """Takes the lines of MEMORY.md and USER.md that have a fact's very words, as a mended line has."""
    notes = (selection.page(path).note for path in selection.whole)
    wordings = {(wording_hash(note.body), note.scope or GLOBAL, note.project) for note in notes if note.is_fact}
    for path in (path for name in CURATED if wordings for path in selection.view.notes.at_root(name)):
        page = selection.page(path)
        for line in (each for entry in page.body_entries for each in entry.split() or [entry]):
            said = wording_hash(line.text), line.scope or page.note.scope or GLOBAL, line.project
            if said in wordings and not selection.goes(path, line) and _owns_nothing(page, line):
                selection.add_if_allowed(page, line, "source")


def _add_our_mentions(selection: Selection) -> None:
    """Takes the lines, such as "Task done", that we logged about a record which goes. Other links are only named."""
    for path in sorted(selection.whole):
        for link in selection.view.links.incoming(path):
            page = selection.page(link.source)
            entries = (e for e in page.entries if e.start_line == link.line and not selection.goes(link.source, e))
            for entry in (each for each in entries if each.kind != "property"):
                if stamp_in(entry.text) and _LOGGED_STATE.fullmatch(words_of(entry.text)):
                    selection.add_if_allowed(page, entry, "logged")
                else:
                    selection.leave(page, entry, f"it links to {path}")


def _add_from_other_wordings(selection: Selection) -> None:
    """For facts that came from an earlier wording of what goes, or from an entry of which only a part goes.

    Such a fact goes if what goes has all of its words. One that shares only some is named.
    """
    lineage, cuts = selection.view.lineage, selection.cuts
    citations = (each for each in lineage.citing(list(cuts)) if each.kind == DERIVED_FROM)
    partly = [(c.fact_path, c.source.path) for c in citations if c.source and _loses_a_part(selection, c.source)]
    for fact_path, path in [*lineage.withdrawn_from(selection.paths), *partly]:
        page = selection.page(fact_path)
        words = terms.distinct_words(meaning_of(page.note.body))
        going = [terms.distinct_words(entry.text) for entry in cuts[path].entries] if path in cuts else []
        if path in selection.whole or any(words <= each for each in going):
            selection.add_if_allowed(page, None, "derived")
        elif fact_path not in selection.whole and any((words & each) - STOP_WORDS for each in going):
            selection.leave(page, None, f"it came from other words in {path}, and no longer holds")


def _add_derived(selection: Selection) -> list[str]:
    """Takes the facts that rest on nothing but what goes, and gives the ids of those that also rest on more."""
    staying: dict[str, str] = {}
    paths = selection.paths
    while paths:
        citing = (each for each in selection.view.lineage.citing(paths) if each.kind == DERIVED_FROM)
        facts = {each.fact_path: each.fact_id for each in citing if _leads_to_what_goes(selection, each)}
        before = set(selection.whole)
        for path in sorted(facts.keys() - selection.whole):
            page = selection.page(path)
            if not (_rests_on_what_goes(selection, page) and selection.add_if_allowed(page, None, "derived")):
                staying[path] = facts[path]
        paths = sorted(selection.whole - before)
    return [fact_id for path, fact_id in staying.items() if path not in selection.whole]


def _rests_on_what_goes(selection: Selection, page: Page) -> bool:
    citations = [each for each in selection.view.lineage.of(page.note.path) if each.kind == DERIVED_FROM]
    others = [each for each in citations if not _leads_to_what_goes(selection, each) and each.status != GONE]
    if any(each.says for each in citations):
        return not any(each.says for each in others)
    return not others and "corrected" not in page.note.values


def _leads_to_what_goes(selection: Selection, citation: Citation) -> bool:
    return bool(citation.source and selection.goes(citation.source.path, citation.source))


def _loses_a_part(selection: Selection, source: Source) -> bool:
    going = selection.cuts[source.path].lines
    return not selection.goes(source.path, source) and not going.isdisjoint(
        range(source.start_line, source.end_line + 1)
    )


def _staying(selection: Selection, citations: Iterable[Citation]) -> list[str]:
    sources = (each.source for each in citations if each.source and not _leads_to_what_goes(selection, each))
    return list(dict.fromkeys(reference_to(source.path, source) for source in sources))


def _edited_copies(selection: Selection, ids: list[str]) -> list[str]:
    """A mere copy is no entry, so an entry that has a fact's mark is one that the user has edited."""
    view, marks = selection.view, [f"<!-- vault:fact {fact_id[:ID_PREFIX_CHARS]} " for fact_id in ids]
    entries = view.entries(Filter(notes=view.notes.at_root(MEMORY_FILE))).all() if marks else []
    marked = (e for e in entries if any(mark in e.text for mark in marks) and not selection.goes(e.path, e))
    return [reference_to(entry.path, entry) for entry in marked]


def _owns_nothing(page: Page, entry: Entry) -> bool:
    return lines_with_owned(page.document, entry) == set(entry.lines)


def _says_nothing_else(entry: Entry, fact: str) -> bool:
    said = _LABEL.sub("", meaning_of(without_tags(without_bookkeeping(entry.text)), entry.table_header))
    is_a_statement = entry.kind not in ("section", "property")
    return is_a_statement and terms.distinct_words(said) <= terms.distinct_words(meaning_of(fact))


def _subject(first: Removed, others: list[Removed]) -> str:
    if others:
        return f"Forget {count(1 + len(others), 'thing')}"
    if first.kind == "entry":
        return f"Forget {count(first.end_line - first.start_line + 1, 'line')}"
    return f"Forget fact {first.id[:8]}" if first.id else "Forget a note"
