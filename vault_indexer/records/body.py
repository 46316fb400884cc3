"""A record's body: its title on the first line, free notes, and then a section for each of its long fields."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from vault_indexer.edits.keeping_unseen import Unseen
from vault_indexer.notes.document import Document, Splice
from vault_indexer.notes.inline import GAP, LIST_MARKER, as_markdown, as_plain_text, title_in, without_bookkeeping
from vault_indexer.notes.markdown import MarkdownNode, missing_fence, read_nodes
from vault_indexer.notes.unseen import seen_lines
from vault_indexer.records.kinds import Field, Kind, matching

_VERBATIM = re.compile(r"(?s)(`{3,})text\n(.*)\n\1")
_ITEM = re.compile(rf"^{LIST_MARKER}{GAP}+(?:\[[ xX]\]{GAP})?")
# A comment, or Obsidian's name for a block.
_TRAILER = re.compile(r" ?<!--[^<>]*-->| \^[\w-]+$")
# What would open a block of another kind, at the start of a line that is meant as prose.
_OPENER = re.compile(r"(?=[#>`~<|=_*+-])|\d{1,9}(?=[.)] )")


class _Section(NamedTuple):
    """The lines from a heading up to but not including `stop`. `name` is the field that they hold, if any."""

    name: str | None
    start: int
    stop: int


class Body(NamedTuple):
    title: str | None
    notes: str
    sections: dict[str, str]
    is_ticked: bool


def read_body(kind: Kind, text: str) -> Body:
    lines = text.split("\n")
    sections, at = _sections(kind, lines), _title_line(kind, lines)
    values: dict[str, str] = {}
    for name, start, stop in sections:
        if name and (value := "\n".join(lines[start + 1 : stop]).strip("\n").rstrip()):
            value = verbatim[2] if (verbatim := _VERBATIM.fullmatch(value)) else value
            values[name] = f"{values[name]}\n\n{value}" if name in values else value
    taken = {number for name, start, stop in sections if name for number in range(start, stop)} | {at}
    notes = "\n".join(line for number, line in enumerate(lines) if number not in taken).strip()
    title = "" if at is None else lines[at]
    return Body(title_in(title) or None, notes, values, bool(re.match(r"[-*+]\s\[[xX]\]\s", title)))


def items_in(section: str) -> list[str]:
    """A list's items, or else its lines."""
    lines = section.split("\n")
    root = read_nodes(lines)
    items = [item.start for node in root.children if node.is_list for item in node.children]
    starts = items or sorted(set(range(len(lines))) - root.fenced_lines())
    parts = ("\n".join(lines[start:stop]) for start, stop in pairwise([0, *starts, len(lines)]))
    return [re.sub(r"\n {1,4}", "\n", _ITEM.sub("", part.lstrip(" "), 1).strip()) for part in parts if part.strip()]


def set_title(kind: Kind, document: Document, title: str) -> None:
    start = document.header.stop
    at = _title_line(kind, _body_lines(document))
    old = ("# " if kind.named else "") if at is None else document.bare_lines[start + at]
    lead = marker[0] if (marker := re.match(rf" {{0,3}}#{{1,6}}{GAP}+", old) or _ITEM.match(old)) else ""
    opener = _OPENER.match(title)
    line = as_plain_text(lead + (f"{opener[0]}\\{title[opener.end() :]}" if opener and "#" not in lead else title))
    if at is None:  # The title is meant to become the owner of the whole body, so the edit is not checked.
        document.splice([_block(document, start, line)])
    else:
        unseen = Unseen(document, range(start + at, start + at + 1))
        new = unseen.restored([line + "".join(_TRAILER.findall(unseen.marked[0]))])
        document.edit([Splice(start + at, start + at + 1, new)])


def add_note(kind: Kind, document: Document, text: str) -> None:
    """Adds text before the first heading below the title, which might lend the text another meaning or scope."""
    lines, start = _body_lines(document), document.header.stop
    title = _title_line(kind, lines)
    end = start + next((each.start for each in _headings(lines) if each.start != title), len(lines))
    document.edit([_block(document, end, _contained(text))])


def set_section(kind: Kind, document: Document, field: Field, value: str | Sequence[str] | None) -> None:
    """Sets or removes a long field's section. Text under the user's own subheadings stays, with its heading above."""
    start, lines = document.header.stop, _body_lines(document)
    sections, headings = _sections(kind, lines), _headings(lines)
    removals, kept = [], None
    for each in (each for each in sections if each.name == field.name):
        stop = min((inner.start for inner in headings if each.start < inner.start < each.stop), default=each.stop)
        keeps_heading = stop < each.stop or bool(value and kept is None)
        removals.append(Splice(start + (each.start + keeps_heading), start + stop))
        kept = kept or removals[-1].start
    unseen = [piece for each in removals if value for piece in Unseen(document, range(each.start, each.stop)).pieces]
    document.edit([each for each in removals if each.stop > each.start])
    if not value:
        return
    if isinstance(value, str):
        text = _contained(value)
    else:
        text = "\n".join(f"{n}. " + as_plain_text(item).replace("\n", "\n    ") for n, item in enumerate(value, 1))
    if kept is None:
        later = list(kind.fields)[list(kind.fields).index(field.name) + 1 :]
        following = next((each for each in sections if each.name in later), None)
        level = next((each.level for each in headings if following and each.start == following.start), 2)
        kept = start + following.start if following else len(document.lines)
        text = f"{'#' * level} {field.name.replace('_', ' ').capitalize()}\n\n{text}"
    document.edit([_block(document, kept, "\n\n".join([text, *unseen]))])


def _body_lines(document: Document) -> list[str]:
    """The body's lines as a person sees them, so that nothing in a comment is taken for a title or a section."""
    return seen_lines(document.bare_lines, document.note.veiled)[document.header.stop :]


def _title_line(kind: Kind, lines: Sequence[str]) -> int | None:
    """The line of a record's title. A kind that is `named` by its file takes only a heading for its title."""
    at = next((number for number, line in enumerate(lines) if without_bookkeeping(line).strip()), None)
    if at is None or lines[at].lstrip().startswith(("```", "~~~")):
        return None
    if not (heading := next(iter(_headings(lines[at : at + 1])), None)):
        return None if kind.named else at
    return at if heading.level == 1 or not (kind.named or matching(title_in(lines[at]), kind.fields)) else None


def _headings(lines: Sequence[str]) -> list[MarkdownNode]:
    """The headings that start with `#`. Most records have none, and are read without the markdown parser."""
    if not any(line.lstrip().startswith("#") for line in lines):
        return []
    return [node for node in read_nodes(lines).children if node.type == "heading" and node.stop == node.start + 1]


def _sections(kind: Kind, lines: Sequence[str]) -> list[_Section]:
    names = [name for name, field in kind.fields.items() if field.type == "section"]
    starts: list[tuple[str | None, int]] = []
    open_level = 0
    for heading in _headings(lines) if names else ():
        name = matching(title_in(lines[heading.start]), names) if heading.level > 1 else None
        if name or heading.level <= open_level:
            starts.append((name, heading.start))
            open_level = heading.level if name else 0
    stops = [number for _, number in starts[1:]] + [len(lines)]
    return [_Section(*start, stop) for start, stop in zip(starts, stops, strict=False)]


def _contained(text: str) -> str:
    """Pasted text with headings, rules or an open fence goes into a fence, so that it cannot end its section."""
    text = as_markdown(text)
    lines = text.split("\n")
    is_plain = not _headings(lines) and not missing_fence(lines)
    if is_plain and not re.search(r"(?m)^ {0,3}(?:[=-]+ *$|<)", text) and not _VERBATIM.fullmatch(text):
        return as_plain_text(text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def _block(document: Document, start: int, text: str) -> Splice:
    """Inserts text as a block of its own, with a blank line between it and any text beside it."""
    lines = document.lines
    before = [""] if start > document.header.stop and lines[start - 1].strip() else []
    after = [""] if start < len(lines) and lines[start].strip() else []
    return Splice(start, start, [*before, *text.split("\n"), *after])
