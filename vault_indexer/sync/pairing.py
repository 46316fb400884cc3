"""Finds what became of each unit of the base on one side: first under the same owner, and only then elsewhere."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from functools import cache, partial

from vault_indexer.notes.diffing import opcodes
from vault_indexer.notes.promoted import copied_fact
from vault_indexer.sync.sequences import likeliest_pairs, shared_part, unmoved, words_in
from vault_indexer.sync.units import DISPUTE, Unit

_Key = Callable[[Unit], Hashable]


def _first_cell_or_label(unit: Unit) -> str | None:
    return unit.stamp or (unit.content.partition("|")[0] if unit.kind == "row" else unit.label)


_BY_WORDS: tuple[_Key, ...] = (lambda unit: unit.whole, lambda unit: unit.content, lambda unit: unit.name)


class Pairing:
    """`origin` leads from the side's units to the base's, and `became` leads back.

    A unit in `guessed` stands in the place of a base unit, but has other words. It may be a rewording, or something
    new.
    """

    def __init__(self, base: Unit, side: Unit) -> None:
        self.root = side
        self.origin: dict[Unit, Unit] = {side: base}
        self.became: dict[Unit, Unit] = {base: side}
        self.guessed: set[Unit] = set()
        self._words = cache(words_in)
        olds, news = list(base.walk()), list(side.walk())
        elsewhere = {new: old for key in reversed(_BY_WORDS) for old, new in _unique_pairs(olds, news, key)}
        self._found_elsewhere = {*elsewhere, *elsewhere.values()}
        for new in news:
            if new in elsewhere:
                self._pair(elsewhere[new], new)
            if new in self.origin and new.children:
                self._pair_children(self.origin[new], new)

    def _pair(self, old: Unit, new: Unit) -> None:
        if old not in self.became and new not in self.origin:
            self.origin[new], self.became[old] = old, new
            if old.content != new.content and not self._is_surely_the_same(old, new):
                self.guessed.add(new)

    def _pair_children(self, old: Unit, new: Unit) -> None:
        for key in (*_BY_WORDS, _first_cell_or_label):
            for pair in _unique_pairs(old.children, new.children, key):
                self._pair(*pair)
        for key in _BY_WORDS[:2]:  # Equal siblings are told apart by their neighbours.
            for olds, news in self._gaps(old, new):
                for kind, first, last, start, stop in opcodes(*([(u.kind, key(u)) for u in us] for us in (olds, news))):
                    for pair in zip(olds[first:last], news[start:stop], strict=True) if kind == "equal" else ():
                        self._pair(*pair)
        for gap in self._gaps(old, new):
            olds, news = ([unit for unit in units if unit not in self._found_elsewhere] for units in gap)
            for was, now in likeliest_pairs(olds, news, partial(self._likeness, len(olds) == len(news) == 1)):
                self._pair(olds[was], news[now])

    def _gaps(self, old: Unit, new: Unit) -> list[tuple[list[Unit], list[Unit]]]:
        """The unpaired children of `old` and `new`, grouped by the paired neighbours that they stand between."""
        anchors = set(unmoved(old.children, (self.origin[unit] for unit in new.children if unit in self.origin)))
        gaps: list[tuple[list[Unit], list[Unit]]] = [([], []) for _ in range(len(anchors) + 1)]
        for side, (units, paired) in enumerate(((old.children, self.became), (new.children, self.origin))):
            passed = 0
            for unit in units:
                passed += self.origin.get(unit, unit) in anchors
                gaps[passed][side].extend([] if unit in paired else [unit])
        return [gap for gap in gaps if all(gap)]

    def _likeness(self, are_alone: bool, old: Unit, new: Unit) -> float:
        """Only ranks the candidates for one place. An unsure pair never lets a text replace another."""
        if DISPUTE not in (old.kind, new.kind) and (_kind_key(old) != _kind_key(new) or copied_fact(new.text)):
            return 0
        shared = shared_part(self._words(old.name), self._words(new.name))
        return (old.level == new.level) * (self._is_surely_the_same(old, new) + shared + are_alone)

    def _is_surely_the_same(self, old: Unit, new: Unit) -> bool:
        """True if one unit has all the other's words, or all its children. Table headers must have the same columns."""
        if old.kind == "header":
            return old.name == new.name
        if old.stamp or _has_all(self._words(old.name), self._words(new.name)):
            return True
        # A labelled line, or a line that stands in several places, does not identify its owner.
        was, now = ({child.name for child in unit.children if not child.label} for unit in (old, new))
        telling = (child for child in old.children if child in self._found_elsewhere and child.name)
        return _has_all(was, now) and any(child.name in was and child.name in now for child in telling)


def _has_all(one: Set[str], other: Set[str]) -> bool:
    return bool(one and other) and (one <= other or other <= one)


def _kind_key(unit: Unit) -> Hashable:
    """Two units that differ in this key are never versions of each other."""
    return unit.kind, unit.level, unit.stamp


def _unique_pairs(olds: Iterable[Unit], news: Iterable[Unit], key: _Key) -> Iterator[tuple[Unit, Unit]]:
    def unique(units: Iterable[Unit]) -> dict[Hashable, Unit]:
        keyed = [((_kind_key(unit), value), unit) for unit in units if (value := key(unit))]
        counts = Counter(each for each, _ in keyed)
        return {each: unit for each, unit in keyed if counts[each] == 1}

    was = unique(olds)
    return ((was[each], unit) for each, unit in unique(news).items() if each in was)
