"""Merges a note's body unit by unit."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby, pairwise

from vault_indexer.notes.diffing import opcodes
from vault_indexer.notes.disputes import find_disputes, write_dispute
from vault_indexer.notes.fact import When
from vault_indexer.notes.inline import stamp_in, words_of
from vault_indexer.notes.promoted import copied_fact
from vault_indexer.notes.scopes import without_scopes
from vault_indexer.sync.moves import in_one_order, under_their_own_headings, with_sections_in_one_order
from vault_indexer.sync.sequences import (
    Edits,
    edits_of,
    merge_lines,
    merge_rows,
    pick,
    text_likeness,
)
from vault_indexer.sync.units import ITEM, Unit, plain_row, plain_text, units_of

_CLOCK = re.compile(r"(?:[-*+]|#+)\s+\**(\d\d?):(\d\d)\b")


def merge_body(base: list[str], one: list[str], other: list[str]) -> list[str]:
    if one == base or other in (base, one):
        return pick(base, one, other)
    versions = [units_of(lines) for lines in (base, one, other)]
    old, *sides = with_sections_in_one_order(versions)
    first, second = (
        edits_of(old, side, lambda unit: unit.content, partial(_likeness, set(map(_unscoped, side)))) for side in sides
    )
    _pair_rival_replacements(old, first, second)
    _follow(old, first, second)
    _follow(old, second, first)
    merged: list[tuple[Unit, bool]] = []  # With whether it was added.
    for position in range(len(old) + 1):
        merged += [(unit, True) for unit in _interleave(first.added.get(position, []), second.added.get(position, []))]
        if position < len(old) and (
            unit := _settle(old[position], first.became.get(position), second.became.get(position))
        ):
            sections = (edits.became.get(position, old[position]).section for edits in (first, second))
            merged.append((unit._replace(section=pick(old[position].section, *sections)), False))
    units = under_their_own_headings(_without_doubles(merged, *versions))
    if all(_in_time_order(version) == version for version in versions):
        units = _in_time_order(units)
    return _without_revived_items(_render(units, versions), base, one, other)


def _pair_rival_replacements(old: list[Unit], first: Edits[Unit], second: Edits[Unit]) -> None:
    """Where each side put one thing in place of the same unit, they changed it in two ways, whatever their words."""
    for position, unit in enumerate(old):
        if (position in first.became and position in second.became) or stamp_in(unit.text) or copied_fact(unit.text):
            continue
        replacing = [edits for edits in (first, second) if position not in edits.became]
        is_edited = any(edits.became.get(position, unit).content != unit.content for edits in (first, second))
        if (len(replacing) == 2 or is_edited) and all(_is_replaced(old, edits, position) for edits in replacing):
            for edits in replacing:
                [edits.became[position]] = edits.added.pop(position + 1)


def _is_replaced(old: list[Unit], edits: Edits[Unit], position: int) -> bool:
    """True if just this unit went, and just one new unit of its kind came in its place."""
    added, unit = edits.added.get(position + 1, []), old[position]
    is_alone = all(n in edits.became for n in (position - 1, position + 1) if 0 <= n < len(old))
    if not is_alone or len(added) != 1 or stamp_in(added[0].text) or unit.kind not in (added[0].kind, "dispute"):
        return False
    is_moved = any(each.content == unit.content for units in edits.added.values() for each in units)
    return not is_moved and all(each.content != added[0].content for each in old)


def _without_revived_items(merged: list[str], base: list[str], one: list[str], other: list[str]) -> list[str]:
    """An item that one side only indented under another is still the item that the other side deleted or reworded."""

    def items(lines: list[str]) -> Counter[str]:
        return Counter(plain_text(without_scopes(line)) for line in lines if ITEM.match(line))

    was, ours, theirs, written = items(base), items(one), items(other), set(base)
    gone = {item for item, count in was.items() if count == 1 == ours[item] + theirs[item]}
    disputed = {number for dispute in find_disputes(merged) for number in range(dispute.start, dispute.stop)}
    return [
        line
        for number, (line, following) in enumerate(pairwise([*merged, ""]))
        if line in written
        or not _indent(line)
        or _indent(following) > _indent(line)
        or number in disputed
        or plain_text(line) not in gone
    ]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else 0


def _follow(old: list[Unit], mover: Edits[Unit], editor: Edits[Unit]) -> None:
    """An edit goes along with a unit that the other side moved, and a heading stays if it was given more to head."""
    arrivals = {unit.content: (units, n) for units in mover.added.values() for n, unit in enumerate(units)}
    headed = {unit.section for units in editor.added.values() for unit in units if unit.kind != "heading"}
    headings = {section[: depth + 1] for section in headed for depth in range(len(section))}
    for position, unit in enumerate(old):
        if position in mover.became or not (edited := editor.became.get(position)):
            continue
        is_reworded = edited.content != unit.content and text_likeness(words_of(unit.text), words_of(edited.text))
        if unit.content in arrivals and is_reworded:
            units, n = arrivals[unit.content]
            units[n] = units[n]._replace(text=edited.text)
            del editor.became[position]
        elif unit.kind == "heading" and unit.content not in arrivals and unit.section in headings:
            mover.became[position] = unit


def _unscoped(unit: Unit) -> str:
    return without_scopes(unit.content).strip()


def _likeness(standing: set[str], old: Unit, new: Unit, alone: bool) -> float:
    """`standing` has all that the side says. A unit that is still there was moved, and perhaps scoped."""
    if _unscoped(old) in standing and _unscoped(old) != _unscoped(new):
        return 0
    if old.kind != new.kind or stamp_in(old.text) != stamp_in(new.text) or copied_fact(new.text):
        return 0
    same_start = old.text.partition("\n")[0] == new.text.partition("\n")[0]
    # A paragraph that is replaced was rewritten. A list item may just have been deleted as another was added.
    return text_likeness(words_of(old.text), words_of(new.text)) or 0.01 * (
        same_start or (alone and old.kind != "item")
    )


def _settle(base: Unit, one: Unit | None, other: Unit | None) -> Unit | None:
    if not one or not other:  # An edit beats a delete.
        survivor = one or other
        return survivor if survivor and survivor.content != base.content else None
    if one.key == base.key or other.key in (base.key, one.key):
        return other if one.key == base.key and other != base else one
    if one.content == base.content or other.content in (base.content, one.content):  # An edit beats a reformatting.
        return other if one.content == base.content else one
    lines = [unit.text.split("\n") for unit in (base, one, other)]
    if base.kind == "table":
        lines = in_one_order(in_one_order(lines, lambda row: plain_row(row).partition("|")[0]), plain_row)
    # Rows can go together only under the same header, and lines of code only where they do not meet.
    is_mergeable = base.kind != "dispute" and (base.kind != "table" or lines[1][:2] == lines[2][:2])
    merge = merge_rows if base.kind == "table" else partial(merge_lines, keep_both_additions=base.kind != "code")
    if (merged := merge(*lines) if is_mergeable else None) is None:
        return one._replace(kind="dispute", text=write_dispute(_closed(one), _closed(other)))
    return one._replace(text="\n".join(merged))


def _interleave(one: Sequence[Unit], other: Sequence[Unit]) -> list[Unit]:
    """What both sides added at one place: shared units once, and each unit still under its own heading."""
    if not one or not other:
        return [*one, *other]
    # A section is named by its headings, each with how often that one has come.
    sections: dict[tuple[tuple[str, int], ...], tuple[list[Unit], list[Unit]]] = {(): ([], [])}
    for side, units in enumerate((one, other)):
        name: tuple[tuple[str, int], ...] = ()
        seen = Counter[tuple[str, ...]]()
        for unit in units:
            if unit.kind == "heading":
                seen[unit.section] += 1
                name = tuple((heading, seen[unit.section[: depth + 1]]) for depth, heading in enumerate(unit.section))
            sections.setdefault(name, ([], []))[side].append(unit)
    groups = {name: _together(*pair) for name, pair in sections.items()}
    arrival = {name: position for position, name in enumerate(groups)}
    untimed_under = {name[:-1] for name, group in groups.items() if name and not _clock(group[0])}

    def place(name: tuple[tuple[str, int], ...]) -> tuple[tuple[int, ...], int]:
        """Among its siblings: by the clock if they all have one. A heading that was there before comes first."""
        is_timed = name in groups and name[:-1] not in untimed_under
        return (_clock(groups[name][0]) or ()) if is_timed else (), arrival.get(name, -1)

    ordered = sorted(groups, key=lambda name: [place(name[: depth + 1]) for depth in range(len(name))])
    return [unit for name in ordered for unit in groups[name]]


def _together(one: list[Unit], other: list[Unit]) -> list[Unit]:
    """A paragraph and the list that it leads into stay one piece. What has no lead-in goes ahead of all such pieces."""
    (bare, *ours), (other_bare, *theirs) = _by_lead_in(one), _by_lead_in(other)
    pieces = {tuple(unit.key for unit in piece): piece for piece in ours}
    new = [piece for piece in theirs if tuple(unit.key for unit in piece) not in pieces]
    return [*_mingled(bare, other_bare), *(unit for piece in ours + new for unit in piece)]


def _by_lead_in(units: list[Unit]) -> list[list[Unit]]:
    pieces: list[list[Unit]] = [[]]
    for unit, following in pairwise([*units, None]):
        if unit and unit.kind == "paragraph" and (len(pieces) > 1 or (following and following.lead_in)):
            pieces.append([])
        pieces[-1] += filter(None, [unit])
    return pieces


def _mingled(one: list[Unit], other: list[Unit]) -> list[Unit]:
    units: list[Unit] = []
    for kind, first, last, start, stop in opcodes([u.key for u in one], [u.key for u in other]):
        ours, theirs = one[first:last], [] if kind == "equal" else other[start:stop]
        times = _times(ours + theirs)
        units += heapq.merge(ours, theirs, key=times.__getitem__) if times else ours + theirs
    return units


def _clock(unit: Unit) -> tuple[int, int] | None:
    match = _CLOCK.match(unit.text)
    return (int(match[1]), int(match[2])) if match else None


def _times(units: Sequence[Unit]) -> dict[Unit, tuple[float, ...]]:
    """By their stamps if all have one, since devices may be in different zones; else by the clock; else nothing."""
    try:
        return {unit: (When.parse(stamp_in(unit.text) or "").seconds,) for unit in units}
    except ValueError:
        clocks = {unit: _clock(unit) for unit in units if unit.kind == "item"}
        return {unit: clock for unit, clock in clocks.items() if clock} if all(map(clocks.get, units)) else {}


def _in_time_order(units: list[Unit]) -> list[Unit]:
    ordered: list[Unit] = []
    for is_timed, group in groupby(units, lambda unit: unit.kind == "item" and bool(_clock(unit))):
        run = list(group)
        ordered += sorted(run, key=_times(run).__getitem__) if is_timed else run
    return ordered


def _without_doubles(
    merged: list[tuple[Unit, bool]], base: list[Unit], one: list[Unit], other: list[Unit]
) -> list[Unit]:
    """A moved unit looks deleted and added, so it would survive a delete, or stand twice if both sides moved it."""
    old, old_lead_ins = Counter(unit.content for unit in base), {unit.lead_in for unit in base}
    old_lead_ins |= {unit.key for unit in base}

    def name(unit: Unit) -> tuple[str, tuple[str, ...]]:
        lead_in = "" if unit.lead_in in old_lead_ins else unit.lead_in
        return unit.content, () if unit.content in old else (*unit.section, lead_in)

    ours, theirs = Counter(map(name, one)), Counter(map(name, other))
    standing = Counter(name(unit) for unit, is_added in merged if not is_added)
    units = []
    for unit, is_added in merged:
        was, a, b = old[unit.content], ours[name(unit)], theirs[name(unit)]
        wanted = max(a, b, 1) if not was else min(a, b) if max(a, b) < was else a + b - was
        if not is_added or standing[name(unit)] < wanted:
            standing[name(unit)] += is_added
            units.append(unit)
    return units


def _closed(unit: Unit) -> str:
    """A fence left open would swallow whatever is put after it."""
    fence = re.match(r" {0,3}(`{3,}|~{3,})", unit.text) if unit.kind == "code" else None
    is_open = fence and not ("\n" in unit.text and unit.text.rpartition("\n")[2].strip().startswith(fence[1]))
    return f"{unit.text}\n{fence[1]}" if fence and is_open else unit.text


def _render(units: list[Unit], versions: Iterable[list[Unit]]) -> list[str]:
    """Neighbours keep the spacing that they had. New ones get a blank line, unless they are items of a tight list."""
    neighbours = [pair for version in versions for pair in pairwise([None, *version])]
    gaps = {(before and before.key, unit.key): unit.gap for before, unit in neighbours if unit}
    item_gap = min((b.gap for a, b in neighbours if a and b and a.kind == b.kind == "item"), default=0)
    lines: list[str] = []
    for position, unit in enumerate(units):
        before = units[position - 1] if position else None
        usual = (
            0
            if not before
            else item_gap
            if before.kind == unit.kind == "item"
            else max(unit.gap, before.kind != "heading")
        )
        text = unit.text if position == len(units) - 1 else _closed(unit)
        lines += [""] * gaps.get((before and before.key, unit.key), usual) + text.split("\n")
    return lines
