"""A Document: a note's lines with the tree that they form, and the one way to edit them."""

import codecs
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from vault_indexer.errors import Misplaced
from vault_indexer.notes.diffing import opcodes
from vault_indexer.notes.header import Header, read_header
from vault_indexer.notes.model import Note
from vault_indexer.notes.parse import parse_with_tree
from vault_indexer.notes.standing import Standing, Standings, first_displaced
from vault_indexer.notes.text import decode, ending_of, is_unicode, naming, readable, split_lines, with_endings
from vault_indexer.notes.tree import Part, Tree
from vault_indexer.notes.unseen import Span, unseen_spans

if TYPE_CHECKING:
    from vault_indexer.notes.fields import NewValue


class Splice(NamedTuple):
    """New `lines` in place of lines `start` up to but not including `stop`, counted from 0.

    A new line without a line ending gets the ending of the line that it replaces, or else the note's usual ending.
    """

    start: int
    stop: int
    lines: Sequence[str] = ()


_place = itemgetter(0, 1)


def removing(numbers: Collection[int]) -> list[Splice]:
    """The splices that take out these lines, counted from 0."""
    runs = groupby(enumerate(sorted(numbers)), lambda each: each[1] - each[0])
    return [Splice(run[0][1], run[-1][1] + 1) for run in (list(group) for _, group in runs)]


def read_note(path: str, data: bytes, path_scope: str | None = None) -> Note:
    """As `parse_note`. A command looks at one state of a note many times, so the last few results are kept."""
    note = _parsed(path, data)[0]
    return replace(note, scope=path_scope) if path_scope and not note.scope else note


_parsed = lru_cache(maxsize=3)(parse_with_tree)


@dataclass
class Document:
    """A note's text for editing. Each of the `lines` has its own line ending, and `mark` is the byte order mark."""

    lines: list[str]
    mark: bytes = b""
    path: str = "note.md"

    @classmethod
    def load(cls, data: bytes, path: str = "note.md", keep_stray_bytes: bool = False) -> "Document":
        """Reads a note's bytes, and raises BadNote if they are not UTF-8.

        With `keep_stray_bytes`, bytes that are not UTF-8 are allowed below the frontmatter. An edit can keep or drop
        the lines that have them, but those lines cannot be shown.
        """
        mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        if keep_stray_bytes and "\ufffd" in (text := readable(data)):
            lines = with_endings(data.decode("utf-8-sig", "surrogateescape"))
            if is_unicode("".join(lines[: read_header(split_lines(text)).stop])):
                return cls(lines, mark, path)
        return cls(with_endings(decode(data)), mark, path)

    def dump(self) -> bytes:
        return self.mark + "".join(self.lines).encode(errors="surrogateescape")

    @property
    def newline(self) -> str:
        return ending_of(self.lines[0] if self.lines else "") or "\n"

    @property
    def bare_lines(self) -> list[str]:
        """The lines without their endings."""
        return [line.rstrip("\r\n") for line in self.lines]

    @property
    def header(self) -> Header:
        return read_header(self.bare_lines)

    @property
    def note(self) -> Note:
        """The parsed note, without any scope that a path rule in the settings would give it."""
        return self._read()[0]

    @property
    def tree(self) -> Tree:
        return self._read()[1]

    def unseen_in(self, block: range) -> list[Span]:
        """The spans of text that a person does not see, as offsets into these lines once they are joined."""
        lines = self.bare_lines
        first = sum(len(line) + 1 for line in lines[: block.start])
        size = len("\n".join(lines[block.start : block.stop]))
        spans = (
            (max(start - first, 0), min(stop - first, size)) for start, stop in unseen_spans(lines, self.tree.root)
        )
        return [(start, stop) for start, stop in spans if start < stop]

    def standings(self) -> Standings:
        return Standings(*self._read())

    def _read(self) -> tuple[Note, Tree]:
        with naming(self.path):
            return _parsed(self.path, self.dump())

    def edit(self, splices: Sequence[Splice], meant: Mapping[int, Standing | None] | None = None) -> None:
        """Applies splices that do not overlap, or raises Misplaced and changes nothing.

        Every other line keeps its bytes, its owners, its scope and its project. Lines that replace others get the place
        in the tree and the scope of the old lines. `meant` lists the intended exceptions by their line numbers in the
        result: the Standing that each line must have, or None if any will do.
        """
        splices = sorted(splices, key=_place)
        if not splices:
            return
        (after := replace(self)).splice(splices)
        was, now = self.standings(), after.standings()
        is_header_meant = any(number < now.note.body_line - 1 for number in meant or ())
        if (was.note.values, was.note.body_line) != (now.note.values, now.note.body_line) and not is_header_meant:
            raise Misplaced(f"the frontmatter of {self.path} would change")
        if displaced := first_displaced(was, now, splices, meant or {}):
            raise Misplaced(*displaced)
        self.lines = after.lines

    def first_edit_of(self, attempts: Iterable[Sequence[Splice]]) -> Sequence[Splice]:
        """Applies and returns the first of the edits that is not refused. If all are, raises the first refusal."""
        refusals = []
        for splices in attempts:
            try:
                self.edit(splices)
                return splices
            except Misplaced as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def append(self, text: str) -> None:
        """Adds whole lines at the end."""
        self.edit([Splice(len(self.lines), len(self.lines), text.split("\n"))])

    def with_owned(self, parts: Collection[Part]) -> set[int]:
        """The lines of these parts and of all that they own, with the blank lines between those."""
        going, numbers, stop = {*parts, *self.tree.owned_by(parts)}, set[int](), None
        for part in self.tree.parts:
            if part in going:
                numbers.update(range(part.start if stop is None else stop, part.stop))
            stop = part.stop if part in going else None
        return numbers

    def retype(self, text: str) -> None:
        """Takes the whole text back from a web form, which changes every line ending. Old lines keep their endings."""
        typed, lines = with_endings(text), list[str]()
        for _, first, last, start, stop in opcodes(self.bare_lines, [line.rstrip("\r\n") for line in typed]):
            endings = [*map(ending_of, self.lines[first:last]), *[""] * (stop - start)]
            for line, ending in zip(typed[start:stop], endings, strict=False):
                lines.append(line.rstrip("\r\n") + (ending or self.newline) if ending_of(line) else line)
        self.lines = lines

    def set_body(self, text: str) -> None:
        """Replaces all that is below the frontmatter and the blank lines after it."""
        newline = self.newline
        if not self.header.stop and read_header(split_lines(text)).stop:
            # Without empty frontmatter above it, the text would be taken for frontmatter.
            self.lines = ["---" + newline] * 2
        start = self.header.stop
        while start < len(self.lines) and not self.lines[start].strip():
            start += 1
        self.splice([Splice(start, len(self.lines), [each + newline for each in text.split("\n")])])

    def set_fields(self, values: Mapping[str, "NewValue | None"]) -> None:
        """Sets keys of the frontmatter, and removes those set to None. Raises BadNote if other keys would change."""
        from vault_indexer.notes.fields import with_field  # The module imports PyYAML, which most reads never need.

        for key, value in values.items():
            self.lines = with_field(self.lines, key, value, self.newline)

    def splice(self, splices: Sequence[Splice]) -> None:
        """Applies splices without the checks of `edit`: for lines that we generate, or a text that a user typed."""
        lines, position, newline = list[str](), 0, self.newline
        for start, stop, new in sorted(splices, key=_place):
            lines += self.lines[position:start]
            endings = [ending_of(line) for line in self.lines[start:stop]] or [newline]
            for number, line in enumerate(new):
                own = endings[-1] if number == len(new) - 1 else endings[min(number, len(endings) - 1)]
                lines.append(line if ending_of(line) else line + own)
            position = stop
        lines += self.lines[position:]
        # Only the last line may lack an ending.
        self.lines = [*(line if ending_of(line) else line + newline for line in lines[:-1]), *filter(None, lines[-1:])]
