"""Markdown's blocks, as markdown-it-py reads them. Nothing else in the package looks for a fence, a list or a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from vault_indexer.errors import BadNote
from vault_indexer.notes.inline import with_plain_markers
from vault_indexer.notes.text import with_endings

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

MAX_NESTING = 40
PROSE = ("paragraph", "html_block")
CODE = ("fence", "code_block")
# The blocks that a lead-in can introduce.
INTRODUCED = ("bullet_list", "ordered_list", "table", "blockquote", *CODE)


@dataclass(slots=True)
class MarkdownNode:
    """A block of markdown, from line `start` up to but not including `stop`, counted from 0.

    `scopes` come from comments beside it. `default_scopes` apply to those of its parts that have none of their own.
    """

    type: str
    start: int
    stop: int
    level: int = 0
    children: list["MarkdownNode"] = field(default_factory=list)
    scopes: frozenset[str] = frozenset()
    default_scopes: frozenset[str] = frozenset()
    is_comment: bool = False
    is_closed: bool = False

    @property
    def marks(self) -> tuple[int, int | None]:
        """The numbers of the lines that open and close a fence. The second is None if the fence is left open."""
        return self.start, self.stop - 1 if self.is_closed else None

    @property
    def is_list(self) -> bool:
        return self.type.endswith("_list")

    def cover(self, scopes: frozenset[str]) -> None:
        if self.is_list or self.type == "table":
            self.default_scopes |= scopes
        else:
            self.scopes |= scopes

    def fences(self) -> Iterator["MarkdownNode"]:
        """The fenced code blocks at any depth."""
        for child in self.children:
            yield from [child] if child.type == "fence" else child.fences()

    def fenced_lines(self) -> set[int]:
        return {number for fence in self.fences() for number in range(fence.start, fence.stop)}


def read_nodes(lines: Sequence[str], first: int = 0) -> MarkdownNode:
    """The root of the blocks in `lines[first:]`."""
    open_nodes = [MarkdownNode("root", 0, 0)]
    depth = 0
    for token in _parser().parse(with_plain_markers("\n".join(lines[first:]))):
        kind = token.type.removesuffix("_open").removesuffix("_close")
        if kind in ("inline", "td", "th"):
            continue
        depth += token.nesting * (kind in ("list_item", "blockquote"))
        if token.nesting < 0:
            open_nodes.pop()
            continue
        start, stop = token.map or (0, 0)
        if depth > MAX_NESTING:
            raise BadNote(f"line {first + start + 1} is nested deeper than the limit of {MAX_NESTING} levels")
        if kind == "heading" and depth:  # Inside an item or a quote, a heading starts no section.
            kind = "paragraph"
        node = MarkdownNode(kind, first + start, first + stop, int(token.tag[1]) if kind == "heading" else 0)
        node.is_closed = kind == "fence" and len(with_endings(token.content)) + 1 < stop - start
        open_nodes[-1].children.append(node)
        if token.nesting > 0:
            open_nodes.append(node)
    return open_nodes[0]


def missing_fence(lines: Sequence[str]) -> str | None:
    """The line that would close a code block which `lines` leave open, and which would swallow all that follows."""
    opened = [token for token in _parser().parse("\n".join([*lines, "", "after"])) if token.level == 0]
    return opened[-1].markup if opened[-1].type == "fence" else None


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Imported late: a search that finds no changed note parses nothing.
    from markdown_it.rules_block import blockquote

    def strict_quote(state: "StateBlock", start: int, stop: int, silent: bool) -> bool:
        """Shows markdown-it's rule only the run of `>` lines. Left to look further, the rule takes quadratic time."""
        end = start + 1
        while not silent and end < stop and state.src.startswith(">", state.bMarks[end] + state.tShift[end]):
            end += 1
        return blockquote(state, start, end, silent)

    # A list level is two tokens deep. Link definitions are left as paragraphs, so that they can be found.
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_NESTING + 8})
    parser.block.ruler.at("blockquote", strict_quote, {"alt": ["paragraph", "blockquote", "list"]})
    return parser.enable("table").disable(["inline", "text_join", "reference"])
