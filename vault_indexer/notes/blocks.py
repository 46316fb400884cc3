"""Cuts a markdown body into the ranges of lines that a person would quote."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from vault_indexer.notes.coverage import spread_scopes
from vault_indexer.notes.markdown import MarkdownNode
from vault_indexer.notes.projects import project_in
from vault_indexer.notes.scopes import scopes_in
from vault_indexer.notes.tree import Tree
from vault_indexer.notes.unseen import VEIL, seen, seen_line

# In UTF-8 bytes, which follow token counts across scripts better than characters do: about 200 and 500 tokens.
ENTRY_BYTES = 900
OVERLONG_LINE_BYTES = 2000

_ALWAYS_OPENED = {"bullet_list", "ordered_list", "table", "thead", "tbody"}
_KINDS = {"heading": "heading", "list_item": "item", "tr": "row", "fence": "code", "code_block": "code"}
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]")


@dataclass(frozen=True)
class Block:
    """A block spans lines `start` up to but not including `stop`, counted from 0.

    A block of the kind `frame` becomes no entry and only carries a scope: it is a table's header, or a scope comment on
    its own line. For a row, `header_scopes` are the scopes of the table's header. In a saved chat, `turn` counts the
    changes of `speaker`. `veiled` is the text with its hidden characters blanked out, and is empty if nothing is
    hidden.
    """

    kind: str
    start: int
    stop: int
    text: str
    level: int = 0
    table_header: str = ""
    scopes: frozenset[str] = frozenset()
    header_scopes: frozenset[str] = frozenset()
    superseded: bool = False
    disputed: bool = False
    project: str | None = None
    speaker: str = ""
    turn: int = 0
    veiled: str = ""

    @property
    def seen(self) -> str:
        return seen(self.veiled or self.text)


def read_blocks(tree: Tree) -> Iterator[Block]:
    """The tree's blocks, in order and never overlapping, except for the pieces of one overlong line."""
    root, lines = tree.root, tree.lines
    if root.children and scopes_in("\n".join(lines[root.children[0].start :]).replace("`", "")):
        spread_scopes(root, lines)
    for node in root.children:
        yield from _cut(node, lines, Block("paragraph", 0, 0, ""), root.default_scopes)


def _cut(node: MarkdownNode, lines: Sequence[str], outer: Block, default_scopes: frozenset[str]) -> Iterator[Block]:
    """`outer` holds the kind, the table header and the scopes that the node's blocks get from what they stand in."""
    if node.type == "hr":
        return
    kind, scopes = "frame" if node.is_comment else _KINDS.get(node.type, outer.kind), outer.scopes | node.scopes
    default_scopes = node.default_scopes or default_scopes
    children = node.children
    if node.type == "table" and len(children) > 1:
        children = children[1:]
        header = lines[node.start][:OVERLONG_LINE_BYTES]
        outer = replace(outer, table_header=header, header_scopes=scopes or default_scopes)
        yield Block("frame", node.start, node.start + 2, "", scopes=outer.header_scopes)
    if node.type not in _ALWAYS_OPENED:
        text = "\n".join(lines[node.start : node.stop])
        marked = scopes_in(text) if kind != "code" else frozenset()
        # What follows a code block's language is the one place in it where a comment is not code.
        opening = project_in(lines[node.start].lstrip(" \t>`~"))
        project = project_in(text) if kind != "code" else opening if node.type == "fence" else None
        is_marked_whole = marked <= scopes_in(lines[node.start]) and project == opening
        if not node.children or (len(text.encode()) <= ENTRY_BYTES and is_marked_whole):
            about = outer.table_header, scopes | marked or default_scopes, outer.header_scopes
            for start, stop, piece in split_range(lines, node.start, node.stop):
                yield Block(
                    kind, start, stop, piece, node.level, *about, project=outer.project if project is None else project
                )
            return
        # The scope of an item's first paragraph, or of a callout's title, covers all that is nested below.
        first = node.children[0]
        if node.type == "list_item" or "[!" in lines[node.start]:
            scopes |= first.scopes | scopes_in("\n".join(lines[node.start : first.stop]))
        outer = replace(outer, project=outer.project if opening is None else opening)
    outer = replace(outer, kind=kind, scopes=scopes)
    for child in children:
        yield from _cut(child, lines, outer, default_scopes)


def with_veils(blocks: Iterable[Block], lines: Sequence[str], veiled: dict[int, str]) -> Iterator[Block]:
    """Gives each block that has hidden text its veiled form. `veiled` maps line numbers to veiled lines."""
    headers = {lines[number][:OVERLONG_LINE_BYTES]: line[:OVERLONG_LINE_BYTES] for number, line in veiled.items()}
    read_to: dict[int, int] = {}
    for block in blocks:
        text = "\n".join(veiled.get(n, lines[n]) for n in range(block.start, block.stop)) if veiled else ""
        if VEIL in text and len(text) > len(block.text):  # The pieces of an overlong line overlap by a quarter at most.
            start = lines[block.start].find(block.text, read_to.get(block.start, 0))
            text, read_to[block.start] = text[start : start + len(block.text)], start + len(block.text) * 3 // 4 - 1
        if block.table_header in headers:
            block = replace(block, table_header=seen_line(headers[block.table_header]))
        yield replace(block, veiled=text) if VEIL in text else block


def split_range(lines: Sequence[str], start: int, stop: int) -> Iterator[tuple[int, int, str]]:
    """Runs of whole lines of at most ENTRY_BYTES, without blank ends. Only an overlong line is cut."""
    number = start
    while number < stop:
        first, size = number, len(lines[number].encode())
        number += 1
        if not lines[first].strip():
            continue
        if size > OVERLONG_LINE_BYTES:
            yield from ((first, number, piece) for piece in _split_line(lines[first], size))
            continue
        last = number
        while number < stop and (size := size + 1 + len(lines[number].encode())) <= ENTRY_BYTES:
            number += 1
            last = number if lines[number - 1].strip() else last
        yield first, last, "\n".join(lines[first:last])


def _split_line(line: str, size: int) -> Iterator[str]:
    width = ENTRY_BYTES * len(line) // size
    start = 0
    while len(line) - start > width:
        earliest, latest = start + width // 2, start + width
        if ends := [match.end() for match in _SENTENCE_END.finditer(line, earliest, latest)]:
            stop = following = ends[-1]
        else:
            # Pieces that are cut in mid-sentence overlap, so that a phrase across the cut is still found.
            stop = line.rfind(" ", earliest, latest) + 1 or latest
            following = line.find(" ", stop - width // 8, stop) + 1 or stop - width // 8
        yield line[start:stop]
        start = following
    yield line[start:]
