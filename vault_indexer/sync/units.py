"""One version of a note's body as a merge sees it: the parts of its tree, each with what it owns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from vault_indexer.notes.disputes import find_disputes
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.inline import LIST_MARKER, stamp_in, words_of
from vault_indexer.notes.projects import GENERAL
from vault_indexer.notes.scopes import is_only_a_scope, scopes_in
from vault_indexer.notes.tree import Part, Tree, label_in

ITEM = re.compile(rf"[ \t]*+{LIST_MARKER}[ \t]++")
DISPUTE = "dispute"
_MARGIN = re.compile(r"[ \t>]*")


@dataclass(eq=False)
class Unit:
    """A part with its scope comment, or a whole dispute. The root has no lines.

    `gap` has the blank lines between the unit `before` and this one. A unit `is_nested` if it stands in one item,
    table, quote or paragraph with its owner.
    """

    kind: str
    lines: list[str]
    level: int = 0
    name: str = ""
    margin: str = ""
    scope: str = GLOBAL
    project: str = GENERAL
    gap: list[str] = field(default_factory=list)
    before: "Unit | None" = None
    owner: "Unit | None" = None
    is_nested: bool = False
    children: list["Unit"] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines)

    @cached_property
    def content(self) -> str:
        """Equal for units that differ only in wrapping, indent, bullets, numbering or the padding of cells."""
        if self.kind in ("code", DISPUTE):
            return "\n".join(line.removeprefix(self.margin) for line in self.lines)
        if self.kind in ("header", "row"):
            rows = (line.strip().strip("|").split("|") for line in self.lines if line.strip("|:- \t"))
            return "\n".join("|".join(map(str.strip, cells)) for cells in rows)
        return " ".join(word for line in self.lines for word in line[_marker_width(line) :].split())

    @cached_property
    def whole(self) -> str:
        """The content of the unit and of all that it owns."""
        return "\0".join([self.content, *(child.whole for child in self.children), ""])

    @cached_property
    def stamp(self) -> str | None:
        return stamp_in(self.text)

    @cached_property
    def label(self) -> str | None:
        """The `City` of `City: Bonn`. Such a line describes its owner, and may stand under many owners."""
        has_value = self.kind in ("item", "paragraph") and not words_of(self.text).rstrip("*_").endswith((":", "："))
        return label_in(words_of(self.text).partition("\n")[0]) if has_value else None

    def owners(self) -> Iterator["Unit"]:
        """The units that this unit stands under, the nearest first."""
        owner = self.owner
        while owner:
            yield owner
            owner = owner.owner

    def walk(self) -> Iterator["Unit"]:
        yield self
        for child in self.children:
            yield from child.walk()


def _marker_width(line: str) -> int:
    return marker.end() if (marker := ITEM.match(line)) else 0


def read_units(lines: list[str], scopes: Sequence[str], projects: Sequence[str]) -> Unit:
    """The root of a body's units. `scopes` and `projects` have the scope and the project of each line."""
    tree, root = Tree(lines), Unit("root", [])
    block_starts = [each.start for node in tree.root.children for each in (node.children if node.is_list else [node])]
    blocks = {start: block for block, start in enumerate(block_starts)}
    groups = _groups(tree)
    last_owned = {owner: n for n, (_, _, parts) in enumerate(groups) for part in parts for owner in part.owners()}
    open_units = [(root, len(groups), -1)]  # Each with the position of the last unit that it owns, and its block.
    before, end, block = root, 0, -1
    for position, (start, stop, parts) in enumerate(groups):
        main = next((part for part in parts if part.has_words), parts[0])
        block = blocks.get(main.start, block)
        kind = DISPUTE if sum(part.has_words for part in parts) > 1 or _opens_dispute(lines[start]) else main.kind
        level, margin = max(part.level for part in parts), _MARGIN.findall(lines[main.start])[0]
        unit = Unit(
            kind, lines[start:stop], level, tree.name_of(main), margin, scopes[main.start], projects[main.start]
        )
        unit.gap, unit.before = lines[end:start], before
        while open_units[-1][1] < position and not _runs_on(open_units[-1][0], unit):
            open_units.pop()
        unit.owner, unit.is_nested = open_units[-1][0], open_units[-1][2] == block
        unit.owner.children.append(unit)
        open_units.append((unit, max(last_owned.get(part, position) for part in parts), block))
        before, end = unit, stop
    return root


def _opens_dispute(line: str) -> bool:
    return line.lstrip().startswith("<!-- vault:conflict ")


def _runs_on(owner: Unit, unit: Unit) -> bool:
    """True if a merge keeps `unit` with an owner that the tree does not give it: a log's line, or `Status: open`."""
    if owner.level:
        return not 0 < unit.level <= owner.level
    are_prose = unit.before is not None and owner.kind == unit.before.kind == unit.kind == "paragraph"
    return are_prose and bool(unit.label) and not owner.label and not owner.is_nested


def _groups(tree: Tree) -> list[tuple[int, int, list[Part]]]:
    """The lines and parts of each unit. A scope comment on its own line joins the part that it touches, or the next."""
    disputed = {n: dispute for dispute in find_disputes(tree.lines) for n in range(dispute.start + 1, dispute.stop)}
    groups: list[list[Part]] = []
    is_waiting = False
    for part in tree.parts:
        text = tree.text_of(part)
        is_scope = not part.has_words and bool(scopes_in(text)) and is_only_a_scope(text)
        if groups and (is_waiting or part.start in disputed or (is_scope and groups[-1][-1].stop >= part.start)):
            groups[-1].append(part)
            is_waiting = is_waiting and is_scope
        else:
            groups.append([part])
            is_waiting = is_scope
    return [(parts[0].start, parts[-1].stop, parts) for parts in groups]
