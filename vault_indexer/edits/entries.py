"""Rewords and removes the entries of any note, or their parts, through the Document's checked edit."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from vault_indexer.edits.keeping_unseen import Unseen, unseen_kept
from vault_indexer.errors import Misplaced, Refused, UsageError
from vault_indexer.notes.document import Document, Splice, removing
from vault_indexer.notes.fact import folded
from vault_indexer.notes.inline import as_plain_text, words_of
from vault_indexer.notes.model import Entry
from vault_indexer.notes.noise import with_picture_data
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.rewording import (
    is_part_of_a_line,
    marks_in,
    places_of,
    reworded_code,
    reworded_prose,
    reworded_row,
    with_part_replaced,
)
from vault_indexer.notes.scopes import is_only_a_scope, scopes_in
from vault_indexer.notes.text import shortened
from vault_indexer.notes.tree import any_label_in, with_label_of
from vault_indexer.view.pages import Page
from vault_indexer.write.change import Change

# OpenClaw's mark is for the entry below it, and a task's mark for the task above it.
_MARK_FOR_ONE_ENTRY = re.compile(r"(?i)[ \t>]*<!-- *(?:observed *:|vault:task )[^<>]*-->\s*")
_SHOWN_CHARS = 100


def reword_entry(change: Change, page: Page, entry: Entry, text: str) -> list[str]:
    """Gives warnings that name what was replaced, where that may be more than the caller had in mind.

    One line with the label of one of the entry's parts is meant for that part alone.
    """
    if entry.kind == "property":
        raise Refused("that line is frontmatter; give the fact's id and a field, such as --value, or edit the note")
    entry = labelled_part(entry, text) or entry
    document = change.document(change.take(page, entry.lines))
    start, stop = entry.start_line - 1, entry.end_line
    with explained(page, "give plain words, or edit the note"), unseen_kept(document):
        [splice] = document.first_edit_of([Splice(start, stop, new)] for new in _rewordings(document, entry, text))
    replaced = _replaced_parts(page, entry, document, range(start, start + len(splice.lines)))
    change.write(page.note.path, document.dump())
    return [f"This replaced: {shortened(words_of(part.text), _SHOWN_CHARS)}" for part in replaced if len(replaced) > 1]


def labelled_part(entry: Entry, text: str) -> Entry | None:
    label = "\n" not in text and any_label_in(text)
    alike = [part for part in entry.split() if label and _label_of(part.text) == folded(label)]
    return alike[0] if len(alike) == 1 else None


def replace_words(change: Change, page: Page, entries: Sequence[Entry], old: str, new: str) -> Entry:
    """Replaces words that stand once in all of these entries, and gives the entry that has them."""
    found = [entry for entry in entries for _ in places_of(old, entry.text)]
    if len(found) != 1:
        how = f"{len(found)} times; give more of them" if found else "nowhere; give them exactly as they are written"
        raise UsageError(f"the old words stand there {how}{page.listing(dict.fromkeys(found) or entries)}")
    [entry] = found
    if entry.kind == "property":
        raise Refused("that line is frontmatter; give the fact's id and a field, such as --value, or edit the note")
    document = change.document(change.take(page, entry.lines))
    start, stop = entry.start_line - 1, entry.end_line
    written = "\n".join(lines := document.bare_lines[start:stop])
    offset = max(written.find(entry.written), 0) if is_part_of_a_line(entry, lines) else 0
    # The entry's text has its secrets masked, so the words are looked for again in the lines as they are.
    places = [at for at in places_of(old, Unseen(document, range(start, stop)).veiled) if at >= offset]
    if len(places) != 1 and not (places and is_part_of_a_line(entry, lines)):
        raise Refused(
            "those words are in or beside a secret, a picture or a comment, which is not shown; edit the note"
        )
    text = (
        written[: places[0]] + (new if entry.kind == "code" else as_plain_text(new)) + written[places[0] + len(old) :]
    )
    if marks_in(text) != marks_in(written) and entry.kind != "code":
        raise Refused("that would make or break a comment; give plain words")
    if not words_of(entry.text.replace(old, as_plain_text(new))):
        raise UsageError("that would leave no words; to remove the entry, forget it")
    with explained(page, "give plain words, or edit the note"), unseen_kept(document):
        document.edit([Splice(start, stop, text.split("\n"))])
    change.write(page.note.path, document.dump())
    return entry


def reference_at(change: Change, path: str, line: int, is_part: bool) -> str | None:
    """The reference of what starts at this line, once the change is made."""
    entries = change.document(path).note.entries
    named = (each for entry in entries for each in ((entry.split() if is_part else []) or [entry]))
    return next((reference_to(path, each) for each in named if each.start_line == line), None)


def lines_with_owned(document: Document, entry: Entry) -> set[int]:
    """The entry's lines and those of all that it owns, counted from 1."""
    start, stop = entry.start_line - 1, entry.end_line
    whole = [part for part in document.tree.within(start, stop) if start <= part.start and part.stop <= stop]
    return {*entry.lines, *(number + 1 for number in document.with_owned(whole))}


def without_entries(document: Document, numbers: Collection[int], pieces: Sequence[Entry] = ()) -> None:
    """Removes lines and pieces of overlong lines, with the comments and blank lines that only they needed."""
    lines, going = document.bare_lines, {number - 1 for number in numbers}
    cut = {piece.start_line - 1: lines[piece.start_line - 1] for piece in pieces if piece.start_line not in numbers}
    for piece in (piece for piece in pieces if piece.start_line - 1 in cut):
        cut[piece.start_line - 1] = with_part_replaced(piece, cut[piece.start_line - 1], "")
    for fence in document.tree.root.fences():
        if not going.issuperset(range(fence.start, fence.stop)):  # Only a piece of a long code block goes.
            going.difference_update(fence.marks)
    comments = comments_beside(lines, going)
    choices = [going | comments, going | {n for n in comments if n + 1 in going}, going]
    attempts = (removing(each | spare_blanks(lines, each)) for each in choices)
    document.first_edit_of([[*each, *(Splice(n, n + 1, [line]) for n, line in cut.items())] for each in attempts])


def remove_entries(change: Change, page: Page, numbers: Collection[int], pieces: Sequence[Entry] = ()) -> None:
    with _removing_from(change, page, numbers) as document:
        without_entries(document, numbers, pieces)


def remove_lines(change: Change, page: Page, numbers: Collection[int]) -> None:
    """Removes just these lines."""
    with _removing_from(change, page, numbers) as document:
        document.edit(removing([number - 1 for number in numbers]))


@contextmanager
def explained(page: Page, advice: str) -> Iterator[None]:
    """Ends a refusal with the references of the lines that it is about, as far as the reader may see those."""
    try:
        yield
    except Misplaced as refusal:
        named = (each for entry in page.entries for each in entry.split() or [entry])
        about = [each for each in named if any(number + 1 in each.lines for number in refusal.lines)]
        raise Misplaced(f"nothing was done, since {refusal}; {advice}{page.listing(about)}", refusal.lines) from None


@contextmanager
def _removing_from(change: Change, page: Page, numbers: Collection[int]) -> Iterator[Document]:
    path, last_of_header = page.note.path, page.note.body_line - 1
    if any(number <= last_of_header for number in numbers):
        raise Refused(f"lines 1-{last_of_header} of {path} are frontmatter; forget the whole note, or update it")
    document = change.document(path)
    with explained(page, "edit the note, or forget one of these too"):
        yield document
    change.write(path, document.dump())


def _rewordings(document: Document, entry: Entry, text: str) -> Iterator[list[str]]:
    """The lines to put in the entry's place, the most literal first."""
    lines, tree, block = document.bare_lines, document.tree, range(entry.start_line - 1, entry.end_line)
    old, first = lines[block.start : block.stop], tree.within(block.start, block.stop)[0]
    text = with_picture_data(text, "\n".join(old))
    if is_part_of_a_line(entry, old):
        yield [with_part_replaced(entry, old[0], as_plain_text(" ".join(text.split())))]
        return
    unseen = Unseen(document, block)
    old, text = unseen.marked, unseen.taken_from(text)
    if first.kind == "code":
        fence = next((each for each in tree.root.fences() if each.start == first.start), None)
        yield unseen.in_code(reworded_code(lines, block, fence, text))
    elif first.kind in ("row", "header") and len(old) <= 2 and not entry.parts:
        header = first.owner if first.kind == "row" and first.owner else first
        yield unseen.restored([reworded_row(old[0], lines[header.start], text), *old[1:]])
    else:
        kind = first.kind if first.kind in ("item", "heading") else "paragraph"
        # A lead-in hands its scope on by its colon, and a line in a paragraph stands apart by its label.
        texts = [text, *([f"{text.rstrip('.')}:"] if words_of(entry.text).endswith(":") else [])]
        if not entry.parts:
            is_listed = entry not in document.note.entries and kind == "paragraph" and not with_label_of(text, "")
            texts.insert(0 if is_listed else len(texts), with_label_of(old[0], text))
        for each in texts:
            yield unseen.restored(reworded_prose(kind, old, each))
            if not entry.parts:
                yield unseen.restored(reworded_prose(kind, old, each, escape=True))


def _replaced_parts(page: Page, entry: Entry, document: Document, lines: range) -> list[Entry]:
    """The entry's parts that the edited document no longer has. Raises Refused if the new text leaves one out."""
    tree, old = document.tree, entry.split()
    new = [tree.text_of(part) for part in tree.within(lines.start, lines.stop)]
    replaced = [part for part in old if part.written.strip() not in map(str.strip, new)]
    labels = {_label_of(part.text) for part in replaced} - {"", *map(_label_of, new)}
    if len(new) < len(old) or (labels and len(replaced) > 1):
        raise Refused(
            f"that entry of {page.note.path} has {len(old)} parts, and the new text would drop some; give all of its "
            f"lines, or the old words to replace, or the reference of one part{page.listing_parts(entry)}"
        )
    return replaced


def _label_of(text: str) -> str:
    return folded(any_label_in(text.partition("\n")[0]) or "")


def comments_beside(lines: Sequence[str], numbers: set[int]) -> set[int]:
    beside = {n + step for n in numbers for step in (-1, 1)} | {n - 2 for n in numbers if not lines[n - 1].strip()}
    found = (n for n in beside - numbers if 0 <= n < len(lines))
    return {
        n for n in found if (scopes_in(lines[n]) and is_only_a_scope(lines[n])) or _is_marking(lines[n], n, numbers)
    }


def _is_marking(line: str, number: int, numbers: set[int]) -> bool:
    """True for a mark on a line of its own that is about one of these lines."""
    return bool(_MARK_FOR_ONE_ENTRY.fullmatch(line)) and (number - 1 if "vault:task" in line else number + 1) in numbers


def spare_blanks(lines: Sequence[str], numbers: set[int]) -> set[int]:
    """One of the two blank lines that a removed paragraph stood between, or the one above it at the note's end."""
    spare = set()
    for start, stop, _ in removing(numbers):
        is_blank_above = start > 0 and not lines[start - 1].strip(" \t>")
        if stop < len(lines) and not lines[stop].strip(" \t>") and (is_blank_above or not start):
            spare.add(stop)
        elif stop == len(lines) and is_blank_above:
            spare.add(start - 1)
    return spare
