"""Merges three trees of units into one: which units stay, in what words, under which owner and in what order."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from vault_indexer.notes.fact import When, wording_hash
from vault_indexer.notes.inline import links_in, without_link_targets
from vault_indexer.notes.links import name_of
from vault_indexer.sync.pairing import Pairing
from vault_indexer.sync.sequences import in_one_order, merge_lines, woven
from vault_indexer.sync.units import DISPUTE, Unit

IsForgotten = Callable[[str], bool]

_CLOCK = re.compile(r"\s*(?:[-*+]|#+)\s+\**(\d\d?):(\d\d)\b")


@dataclass(eq=False)
class Merged:
    """A unit of the merged note, with its version in the base and on each side.

    `worded` is the version that gives the words, which are in `lines`, and `placed` is the version that gives the
    owner. A disputed unit keeps the words of both sides instead.
    """

    base: Unit | None
    sides: list[Unit | None]
    worded: Unit
    placed: Unit
    lines: list[str]
    is_disputed: bool = False
    owner: "Merged | None" = None
    children: list["Merged"] = field(default_factory=list)

    def owners(self) -> Iterator["Merged"]:
        owner = self.owner
        while owner:
            yield owner
            owner = owner.owner


def merge_trees(pairings: list[Pairing], is_forgotten: IsForgotten, departed: Container[str]) -> Merged | None:
    """The root of the merged tree. None if the sides nested two units in opposite ways, so that neither has a place."""
    merged = _identified(pairings)
    kept: set[Merged] = set()
    for each in dict.fromkeys(merged.values()):
        _choose_place(each, pairings, merged)
        each.owner = merged[each.placed.owner] if each.placed.owner else None
    for each in dict.fromkeys(merged.values()):
        staying = each if _choose_words(each, pairings, is_forgotten, departed) else None
        while staying and staying not in kept:  # A deleted owner stays for what the other side put under it.
            kept.add(staying)
            staying = staying.owner
    for each in kept:
        versions = [[merged.get(child) for child in unit.children] if unit else [] for unit in (each.base, *each.sides)]
        old, one, other = ([c for c in children if c and c in kept and c.owner is each] for children in versions)
        each.children = woven(in_one_order(old, one, other), one, other, _together) if one or other else []
        each.is_disputed |= not all(each.sides) and not each.worded.level and _was_forgotten(each.base, is_forgotten)
    reached = [merged[pairings[0].root]]
    for each in reached:
        reached += each.children
    return reached[0] if len(reached) == len(kept) else None


def _identified(pairings: list[Pairing]) -> dict[Unit, Merged]:
    """Maps each version of a unit to one Merged. An old unit is known by its origin, a new unit by its content."""
    merged: dict[Unit, Merged] = {}
    known: dict[Hashable, Merged] = {}
    origins = [_certain_origins(*pair) for pair in (pairings, pairings[::-1])]
    for side, (pairing, origin) in enumerate(zip(pairings, origins, strict=True)):
        for owner in (Unit("", [], children=[pairing.root]), *pairing.root.walk()):
            seen = Counter[Hashable]()
            before: Merged | None = None
            for is_old, group in groupby(owner.children, origin.__contains__):
                run = list(group)
                rows = "\n".join(unit.content for unit in run if unit.kind == "row")
                for unit in run:
                    name = origin[unit] if is_old else (merged[owner], _name_of_new(unit, before, rows))
                    seen[name] += 1
                    new = Merged(origin.get(unit), [None, None], unit, unit, unit.lines)
                    before = merged[unit] = merged[origin.get(unit, unit)] = known.setdefault((name, seen[name]), new)
                    before.sides[side] = unit
    return merged


def _name_of_new(unit: Unit, before: Merged | None, rows: str) -> Hashable:
    """A key that is equal for a unit that both sides added, so that the unit stands once.

    A heading or an item says the same wherever it stands under its owner. Any other unit continues the unit before it,
    so it is the same only after the same unit. Two people may each add an equal row, say for a coffee, so rows are the
    same only if all the added rows match.
    """
    if unit.level:
        return unit.content
    stands_alone = (unit.kind == "item" and not unit.label) or unit.stamp or "<!-- vault:" in unit.text
    return unit.kind, unit.whole, None if stands_alone else before, rows


def _certain_origins(pairing: Pairing, other: Pairing) -> dict[Unit, Unit]:
    """The origins of a side's units, without the doubtful pairs that the other side changed. Both texts then stay."""
    origin: dict[Unit, Unit] = {}
    for unit in filter(pairing.origin.__contains__, pairing.root.walk()):
        old = pairing.origin[unit]
        theirs = other.became.get(old)
        is_touched = not theirs or theirs.whole != old.whole
        if unit in pairing.guessed and unit.level:
            is_doubtful = is_touched and (not theirs or theirs.content == old.content)
        elif unit.owner and old.owner and origin.get(unit.owner) is not old.owner:
            # The line may only happen to stand both in an entry that went and in one that came.
            has_changed_hands = unit.owner not in origin and pairing.became.get(old.owner) not in origin
            is_field = unit.label and (unit.kind == "item" or unit.is_nested)
            is_reworded = theirs and theirs.name != old.name
            is_doubtful = bool((has_changed_hands and is_touched) or (is_field and is_reworded))
        else:
            is_doubtful = False
        if not is_doubtful:
            origin[unit] = old
    return origin


def _choose_place(each: Merged, pairings: list[Pairing], merged: dict[Unit, Merged]) -> None:
    """Chooses the version that gives the owner. A move wins, but words that may be new stay where they were written."""
    if (base := each.base) and base.owner:
        home = merged.get(base.owner)
        claims = [
            (unit in pairing.guessed, merged[unit.owner] is not home, unit.margin != base.margin, -side, unit)
            for side, (unit, pairing) in enumerate(zip(each.sides, pairings, strict=True))
            if unit and unit.owner
        ]
        each.placed = max(claims)[-1]


def _choose_words(merged: Merged, pairings: list[Pairing], is_forgotten: IsForgotten, departed: Container[str]) -> bool:
    """Chooses the unit's lines, or marks it as disputed. Returns False if the unit was deleted."""
    base, (one, other) = merged.base, merged.sides
    if not base:
        return True
    if not one or not other:  # An edit beats a delete, but another spelling of forgotten words is no edit.
        unit = merged.worded
        if unit.content != base.content and _was_forgotten(base, is_forgotten):
            return not _says_the_same(base.text, unit.text, departed)
        return unit.content != base.content or _is_in_a_replacement(unit, pairings)
    if one.content == base.content or other.content in (base.content, one.content):  # An edit beats a reformatting.
        merged.worded = max(one, other, key=lambda unit: (unit.content != base.content, unit.lines != base.lines))
        merged.lines = merged.worded.lines
        rival = other if merged.worded is one else one
        is_guess = any(merged.worded in pairing.guessed for pairing in pairings)
        merged.is_disputed = is_guess and rival.content == base.content and rival.whole != base.whole
    elif base.kind != DISPUTE and (lines := merge_lines(base.lines, one.lines, other.lines, base.kind != "code")):
        merged.lines = lines
    else:
        merged.is_disputed = True
    return True


def _says_the_same(old: str, new: str, departed: Container[str]) -> bool:
    """True if two texts differ only in spelling, and in links that followed their notes."""
    if wording_hash(old) == wording_hash(new):
        return True
    was, now = ([*map(name_of, links_in(text))] for text in (old, new))
    has_its_words = wording_hash(without_link_targets(old)) == wording_hash(without_link_targets(new))
    return has_its_words and have_followed(was, now, departed)


def have_followed(old: list[str], new: list[str], departed: Container[str]) -> bool:
    """Whether links lead to the same names, or away from the names of `departed` notes, which were moved or merged."""
    return len(old) == len(new) and all(was == now or was in departed for was, now in zip(old, new, strict=True))


def _is_in_a_replacement(unit: Unit, pairings: list[Pairing]) -> bool:
    """True if an owner of the unit replaced a unit that the other side deleted. That owner may be a new entry."""
    pairing, other = pairings if unit in pairings[0].origin else pairings[::-1]
    while unit.owner and not (unit in pairing.guessed and pairing.origin[unit] not in other.became):
        unit = unit.owner
    return bool(unit.owner)


def _was_forgotten(unit: Unit | None, is_forgotten: IsForgotten) -> bool:
    """True if a tombstone names the unit's own text, or the whole entry that the unit is or is nested in."""
    if not unit or not unit.name:
        return False
    texts = unit.text, "\n".join(each.text for each in unit.walk())
    return any(map(is_forgotten, texts)) or (unit.is_nested and _was_forgotten(unit.owner, is_forgotten))


def _together(one: list[Merged], other: list[Merged]) -> Iterable[Merged]:
    """Orders what the two sides put at one place. Each side's run stays whole, unless its entries have times."""
    if not one or not other:
        return one or other
    runs = sorted((one, other), key=_distance)
    times = _times([*one, *other])
    timed = (zip(accumulate((times.get(each, ()) for each in run), max), run, strict=True) for run in runs)
    return (each for _, each in heapq.merge(*timed, key=lambda pair: pair[0]))


def _distance(run: list[Merged]) -> tuple[bool, int]:
    """A sort key: a run that continues the block above goes first, and a run that ends in a comment goes last."""
    first = run[0].placed
    return run[-1].placed.kind == "comment", 1 if first.kind != "paragraph" else 2 * bool(first.gap)


def _times(units: list[Merged]) -> dict[Merged, tuple[float, ...]]:
    """The units' times, for sorting. Time comments are preferred to the clock in the text, since zones may differ."""
    clocks = {each: clock for each in units if (clock := _CLOCK.match(each.worded.text))}
    with suppress(ValueError):
        timed = (each for each in units if each in clocks or each.worded.stamp)
        return {each: (When.parse(each.worded.stamp or "").seconds,) for each in timed}
    return {each: (int(clock[1]), int(clock[2])) for each, clock in clocks.items()}
