"""Splits a Document in two. Each half is the whole less some lines, so the checked edit vouches for both."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import combinations, islice, pairwise
from typing import NamedTuple

from vault_indexer.edits.entries import comments_beside, spare_blanks
from vault_indexer.errors import Refused
from vault_indexer.notes.document import Document, removing
from vault_indexer.notes.inline import blank_code
from vault_indexer.notes.promoted import START, copied_fact
from vault_indexer.notes.scopes import scopes_in
from vault_indexer.notes.tree import COMMENT, WORD, Part, Tree

_COMMENT_LINE = re.compile(r"\s*+<!--([^<>]*)-->\s*+")
_DEFINED = re.compile(r"(?m)^ {0,3}\[([^\[\]\n]++)\]:")
_BRACKETED = re.compile(r"\[([^\[\]]++)\](?!\()")
# OpenClaw looks for this mark to tell that it has promoted the line below.
_PROMOTED_BY_OPENCLAW = "<!-- openclaw-memory-promotion:"
_MOST_ATTEMPTS = 64


class Half(NamedTuple):
    """`origins` has the number that each of its lines had in the whole, counted from 0."""

    document: Document
    origins: list[int]


def split(whole: Document, named: Collection[Part]) -> tuple[Half, Half]:
    """What stays, and what goes: the named parts with all that they own. Both have what their parts need.

    The frontmatter stays. Raises Refused if a line would not stand as it did.
    """
    tree, marked = whole.tree, marked_lines(whole.tree)
    fixed = {part for part in tree.parts if not marked.isdisjoint(part.lines)}
    going = {*named, *tree.owned_by(named)} - fixed
    staying = _with_needs(tree, [part for part in tree.parts if part not in going and part.has_words])
    taken, leaving = _with_needs(tree, going), going - staying
    if not fixed.isdisjoint([*named, *taken]):
        raise Refused(f"that is in a marked section of {whole.path}, which a tool keeps; leave it out")
    if not any(part.has_words for part in leaving):
        raise Refused(f"the rest of {whole.path} needs those lines; move them with the text that does")
    rest = _without(whole, leaving, marked)
    return rest, _with_only(whole, taken, set(range(len(whole.lines))).difference(rest.origins), marked)


def _without(whole: Document, leaving: set[Part], marked: set[int]) -> Half:
    """A comment at the edge of what leaves may be for either side, so it goes only if the rest can do without it."""
    tree, lines, comments = whole.tree, whole.bare_lines, _scope_comments(whole.tree)
    last = {one for one, other in pairwise(tree.parts) if one in comments and other not in leaving}
    sure = _with_gaps(tree, leaving - last)
    at_edges = (_with_gaps(tree, leaving) | comments_beside(lines, sure)) - sure - marked
    maybe = {number for part in tree.parts if part.kind == COMMENT for number in part.lines} & at_edges
    return _first_half(whole, (each | spare_blanks(lines, each) for each in _with_some(sure, maybe)))


def _with_only(whole: Document, taken: set[Part], removed: set[int], marked: set[int]) -> Half:
    """It has every line that was `removed` from the other half, and the fewest further comments that it needs."""
    tree, lines, comments, start = whole.tree, whole.bare_lines, _scope_comments(whole.tree), whole.header.stop
    sure = _with_gaps(tree, taken - comments) | {number for number in removed if lines[number].strip()}
    covering = {part.start for part in comments if part.owner is None or part.owner in taken}
    maybe = (covering | comments_beside(lines, sure)) - sure - marked
    kept = (_spaced(lines, each) for each in _with_some(sure, maybe, fewest=True))
    document, origins = _first_half(whole, (set(range(start, len(lines))) - each for each in kept))
    return Half(Document(document.lines[start:]), origins[start:])


def marked_lines(tree: Tree) -> set[int]:
    """The lines that tools keep: our copies of facts, and all from a comment to a later one that ends it by name."""
    marked, opened = set[int](), list[tuple[int, set[str]]]()
    for number in (n for part in tree.parts if part.kind != "code" for n in part.lines):
        line = tree.lines[number]
        if copied_fact(line) or line.strip() == START:
            marked.add(number)
        if line.startswith(_PROMOTED_BY_OPENCLAW):
            marked.update((number, number + 1))
        if comment := _COMMENT_LINE.fullmatch(line):
            words = set(WORD.findall(comment[1].casefold()))
            is_an_end = "end" in words or comment[1].lstrip().startswith("/")
            starts = [start for start, its_words in opened if is_an_end and words - {"end"} <= its_words]
            marked.update(range(starts[0], number + 1) if starts else ())
            opened = [each for each in opened if each[0] not in starts] + ([] if starts else [(number, words)])
    return marked


def _with_needs(tree: Tree, parts: Iterable[Part]) -> set[Part]:
    """With their owners, and with the link definitions and footnotes that they use."""
    defined: dict[str, list[Part]] = {}
    for place, part in enumerate(tree.parts):
        for label in _DEFINED.findall(tree.text_of(part)) if part.kind != "code" else ():
            # A footnote's further paragraphs are indented, and so are read as code.
            further = [each for each in tree.parts[place + 1 : place + 2] if tree.lines[each.start][:1].isspace()]
            defined.setdefault(_label(label), []).extend([part, *(further if label.startswith("^") else ())])
    found, waiting = set[Part](), list(parts)
    while waiting:
        if (part := waiting.pop()) not in found:
            found.add(part)
            used = _BRACKETED.findall(blank_code(tree.text_of(part))) if part.kind != "code" else ()
            waiting += [*part.owners(), *(each for label in used for each in defined.get(_label(label), ()))]
    return found


def _label(written: str) -> str:
    return " ".join(written.casefold().split())


def _scope_comments(tree: Tree) -> set[Part]:
    return {part for part in tree.parts if part.kind == COMMENT and scopes_in(tree.text_of(part))}


def _with_gaps(tree: Tree, parts: Collection[Part]) -> set[int]:
    """The lines of these parts, and those between any two of them that are neighbours."""
    gaps = (range(one.stop, other.start) for one, other in pairwise(tree.parts) if one in parts and other in parts)
    return {number for run in (*gaps, *(part.lines for part in parts)) for number in run}


def _spaced(lines: list[str], numbers: set[int]) -> set[int]:
    """With a blank line between two runs of them, if either had one on that side."""
    gaps = ((last + 1, first - 1) for last, first in pairwise(sorted(numbers)) if first > last + 1)
    blanks = ([n for n in gap if not lines[n].strip(" \t>")][:1] for gap in gaps)
    return numbers.union(*blanks)


def _with_some(sure: set[int], maybe: set[int], fewest: bool = False) -> Iterator[set[int]]:
    sizes = sorted(range(len(maybe) + 1), reverse=not fewest)
    choices = (some for size in sizes for some in combinations(sorted(maybe), size))
    return (sure.union(some) for some in [*islice(choices, _MOST_ATTEMPTS), maybe, ()])


def _first_half(whole: Document, removals: Iterable[set[int]]) -> Half:
    """The whole without the first set of lines that it can do without."""
    document = replace(whole)
    splices = document.first_edit_of(map(removing, removals))
    gone = {number for start, stop, _ in splices for number in range(start, stop)}
    return Half(document, [number for number in range(len(whole.lines)) if number not in gone])
