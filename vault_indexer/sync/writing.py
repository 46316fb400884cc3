"""Writes a merged tree as lines, so that markdown reads each unit under the owner that it has in that tree."""

from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

from vault_indexer.notes.disputes import write_dispute
from vault_indexer.notes.markdown import missing_fence
from vault_indexer.notes.tree import Tree
from vault_indexer.sync.body import Merged
from vault_indexer.sync.sequences import pick
from vault_indexer.sync.units import ITEM, Unit


class MergedLine(NamedTuple):
    """A line between two units, or of a dispute's frame, has no unit."""

    text: str
    unit: Merged | None = None


class _Block(NamedTuple):
    """A unit with all that it owns."""

    lines: list[MergedLine]
    first: Merged
    last: Merged


def write_tree(root: Merged) -> list[MergedLine]:
    return _Writer(root).block(root, "").lines


def has_its_owners(lines: list[MergedLine], tree: Tree) -> bool:
    """False if `tree`, which was read from the lines, puts a unit in or under a unit that does not own it."""
    for number, (_, unit) in enumerate(lines):
        if unit and (part := tree.by_line.get(number)) and part.has_words:
            found = {lines[each.start].unit for each in (part, part.owner) if each}
            if not found <= {unit, *unit.owners()}:
                return False
    return True


class _Writer:
    def __init__(self, root: Merged) -> None:
        units = [unit for side in root.sides if side for unit in side.walk()]
        after_items = (unit for unit in units if unit.before and unit.kind == unit.before.kind == "item")
        self._item_gap = min((len(unit.gap) for unit in after_items), default=0)
        self._neighbours = {
            (before.text, unit.before.text, unit.text)
            for owner in units
            for before, unit in pairwise(owner.children)
            if unit.before
        }
        self._swallows: dict[Hashable, bool] = {}

    def block(self, unit: Merged, margin: str, side: int | None = None, is_apart: bool = False) -> _Block:
        """The lines of a unit and all that it owns.

        With a `side`, they are that side's text of a dispute. Below a disputed unit, `is_apart` is set, and each unit
        is written as that side has it.
        """
        is_heading = bool(unit.worded.level)
        if side is None and not is_heading and _has_dispute(unit):
            return _Block(_dispute([self.block(unit, margin, each).lines for each in (0, 1)]), unit, unit)
        if side is None and unit.is_disputed:
            own = _dispute([_lines(unit, each.lines, each.margin, margin) for each in unit.sides if each])
        else:
            own = _lines(unit, unit.lines, unit.worded.margin, margin)
        is_apart = side is not None and (is_apart or unit.is_disputed)
        version = unit.sides[side] if side is not None and is_apart else None
        own = _lines(unit, version.lines, version.margin, margin) if version else own
        blocks: list[_Block] = []
        for child, its_margin in zip(unit.children, _margins(unit, margin), strict=True):
            if (block := self.block(child, its_margin, side, is_apart)).lines:
                place = len(blocks)
                while place and self._would_swallow(blocks[place - 1], block):
                    place -= 1
                blocks.insert(place, block)
        head = _Block([] if is_apart and not (version or blocks) else own, unit, unit)
        return self._joined(_each_introduced(head, blocks) if _is_lead_in(unit) else [head, *blocks])

    def _would_swallow(self, above: _Block, below: _Block) -> bool:
        """Whether a heading or a lead-in would come to own its sibling, which must then go ahead of it."""
        upper, lower = above.first.worded, below.first.worded
        if upper.level or lower.level:
            return bool(upper.level) and not 0 < lower.level <= upper.level
        is_one_list = upper.kind == lower.kind == "item" and upper.text[:2] == lower.text[:2]
        if is_one_list or lower.is_nested or (upper.text, above.last.worded.text, lower.text) in self._neighbours:
            return False
        key = (
            above.first,
            len(above.lines),
            lower.text if lower.kind == "paragraph" else (lower.text[:2], not lower.stamp),
        )
        if key not in self._swallows:
            lines = self._joined([above, below]).lines
            self._swallows[key] = not has_its_owners(lines, Tree([line.text for line in lines]))
        return self._swallows[key]

    def _joined(self, blocks: list[_Block]) -> _Block:
        lines = list(blocks[0].lines)
        for above, below in pairwise(blocks):
            lines += _closing(above.lines) if above.last.worded.kind == "code" else []
            lines += [*map(MergedLine, self._gap(above.last, below.first)), *below.lines]
        return _Block(lines, blocks[0].first, blocks[-1].last)

    def _gap(self, above: Merged, below: Merged) -> list[str]:
        """Neighbours keep their spacing. New ones get a blank line, but for rows and the items of a tight list."""
        versions = zip((above.base, *above.sides), (below.base, *below.sides), strict=True)
        old, *sides = (lower.gap if upper and lower and lower.before is upper else None for upper, lower in versions)
        if gaps := [gap for gap in sides if gap is not None]:
            return pick(old, gaps[0], gaps[-1]) or []
        upper, lower, blank = above.worded, below.placed, below.placed.margin.rstrip()
        if upper.kind == "root":
            return next((side.children[0].gap for side in above.sides if side and side.children), [])
        if lower.kind == "row" or upper.level or (lower.before and lower.before.kind == upper.kind):
            return lower.gap
        return [blank] * self._item_gap if upper.kind == lower.kind == "item" else lower.gap or [blank]


def _has_dispute(unit: Merged) -> bool:
    """True if the unit or a nested unit is disputed. Comments would cut an item or table in two, so they enclose it."""
    return unit.is_disputed or any(child.placed.is_nested and _has_dispute(child) for child in unit.children)


def _is_lead_in(unit: Merged) -> bool:
    """True for a paragraph that introduces a list, table or code. A bold title, which owns prose too, is no lead-in."""
    owned = (child for side in unit.sides if side for child in side.children)
    return unit.worded.kind == "paragraph" and all(child.kind != "paragraph" or child.label for child in owned)


def _each_introduced(lead_in: _Block, blocks: list[_Block]) -> list[_Block]:
    """The blocks with their lead-in. A lead-in owns only one list, table or code, so it is repeated for a second."""
    result = [lead_in, *blocks[:1]]
    for above, below in pairwise(blocks):
        kinds = {above.first.worded.kind, below.first.worded.kind}
        were_together = any(
            one and other and one.owner is other.owner and one.owner is its_lead_in
            for one, other, its_lead_in in zip(above.first.sides, below.first.sides, lead_in.first.sides, strict=True)
        )
        is_second = kinds != {"item"} and kinds <= {"item", "header", "code"} and not were_together
        result += [lead_in, below] if is_second else [below]
    return result


def _dispute(options: list[list[MergedLine]]) -> list[MergedLine]:
    texts = {"\n".join(line.text for line in lines + _closing(lines)): lines for lines in options}
    waiting = [line for text in sorted(texts) for line in texts[text] if line.unit][::-1]
    written = write_dispute(min(texts), max(texts)).split("\n")
    return [waiting.pop() if waiting and waiting[-1].text == text else MergedLine(text) for text in written]


def _closing(lines: list[MergedLine]) -> list[MergedLine]:
    return [MergedLine(fence)] if (fence := missing_fence([line.text for line in lines])) else []


def _lines(unit: Merged, lines: list[str], margin: str, new_margin: str) -> list[MergedLine]:
    return [MergedLine(_shifted(line, margin, new_margin) if line.strip() else line, unit) for line in lines]


def _shifted(text: str, margin: str, new_margin: str) -> str:
    return new_margin + text[len(margin) :] if text.startswith(margin) else text


def _margins(owner: Merged, margin: str) -> list[str]:
    """Each child is indented with its owner, and an item never so far that it would be in the item before it."""
    margins: list[str] = []
    above: Unit | None = None
    for unit in (child.placed for child in owner.children):
        own = _shifted(unit.margin, unit.owner.margin, margin) if unit.owner and unit.is_nested else unit.margin
        if above and above.kind == unit.kind == "item" and (marker := ITEM.match(above.text.lstrip())):
            own = margins[-1] if len(own.expandtabs(4)) >= len((margins[-1] + marker[0]).expandtabs(4)) else own
        margins.append(own)
        above = unit
    return margins
