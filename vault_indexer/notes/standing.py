"""Checks that an edit leaves every other line's *standing* as it was: the line's owners, scope and project."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from vault_indexer.notes.fact import SUPERSEDED_TAG
from vault_indexer.notes.inline import words_of
from vault_indexer.notes.model import Note
from vault_indexer.notes.tree import Part, Tree

_Splices = Sequence[tuple[int, int, Sequence[str]]]


class Standing(NamedTuple):
    """All that a line inherits from the lines around it. `owners` is the hash of its owners' names.

    A line that is in no entry, as inside a comment, has no project. A line `is_past` if it is tagged as superseded.
    """

    owners: str
    scope: str | None
    project: str | None
    is_past: bool


class Standings:
    """The standing of each line of one note. Lines count from 0."""

    def __init__(self, note: Note, tree: Tree) -> None:
        self.note, self.tree, self._scopes = note, tree, note.line_scopes(len(tree.lines))
        self._entries = {number - 1: entry for entry in note.entries for number in entry.lines}

    def of(self, number: int) -> Standing:
        entry, owners = self._entries.get(number), self.tree.owners_hash(self.tree.by_line.get(number))
        is_past = bool(entry and SUPERSEDED_TAG in entry.tags)
        return Standing(owners, self._scopes[number], entry.project if entry else None, is_past)

    def filings(self, numbers: Iterable[int]) -> set[tuple[object, ...]]:
        """The distinct (scope, project, is_past) among those of these lines that are in entries."""
        return {self.of(number)[1:] for number in numbers if number in self._entries}

    def part_at(self, number: int) -> Part | None:
        """The part that has this line, if the line is not blank and the part has words."""
        part = self.tree.by_line.get(number)
        return part if part and part.has_words and self.tree.lines[number].strip() else None


def first_displaced(
    was: Standings, now: Standings, splices: _Splices, meant: Mapping[int, Standing | None]
) -> tuple[str, tuple[int, ...]] | None:
    """A message about the first line whose standing the splices would change, and the lines of `was` concerned.

    The message quotes no line, since its reader may not be allowed to see them all.
    """
    return next(_Comparison(was, now, splices, meant).faults(), None)


def origins_after(splices: _Splices, count: int) -> dict[int, int]:
    """The old number of each of `count` lines that stays, by its new number."""
    origins, position, shift = dict[int, int](), 0, 0
    for start, stop, lines in [*splices, (count, count, ())]:
        origins.update((number + shift, number) for number in range(position, start))
        position, shift = stop, shift + len(lines) - (stop - start)
    return origins


class _Comparison:
    def __init__(self, was: Standings, now: Standings, splices: _Splices, meant: Mapping[int, Standing | None]) -> None:
        self._was, self._now, self._meant, self._path = was, now, meant, was.note.path
        self._origins = origins_after(splices, len(was.tree.lines))
        self._replacements: list[tuple[range, range]] = []
        shift = 0
        for start, stop, lines in splices:
            if lines and stop > start:
                self._replacements.append((range(start, stop), range(start + shift, start + shift + len(lines))))
            shift += len(lines) - (stop - start)
        # A line has the same name before and after the edit: a line that stays is named by its old number, and a
        # reworded line by its splice's old range.
        self._old_names: dict[int, Hashable] = {number: number for number in self._origins.values()}
        self._new_names: dict[int, Hashable] = dict(self._origins)
        for old, new in self._replacements:
            self._old_names.update(dict.fromkeys(old, old))
            self._new_names.update(dict.fromkeys(new, old))

    def faults(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        now = self._now
        for number, standing in self._meant.items():
            if standing and now.part_at(number) and now.of(number) != standing:
                yield f"line {number + 1} of {self._path} would be under another heading, or for other readers", ()
        for new, old in self._origins.items():
            if new not in self._meant and (how := self._change_to(old, new)):
                owner = (part := now.tree.by_line.get(new)) and part.owner
                about = (self._origins.get(owner.start), old) if owner else (old,)
                yield f"line {old + 1} of {self._path} would {how}", tuple(n for n in about if n is not None)
        for old_lines, new_lines in self._replacements:
            if not self._meant.keys() & new_lines and not self._takes_the_place(old_lines, new_lines):
                yield f"the new text would not stand as line {old_lines[0] + 1} of {self._path} does", ()

    def _change_to(self, old: int, new: int) -> str | None:
        was, now = self._was, self._now
        if not was.tree.lines[old].strip():
            return None
        before, after = was.of(old), now.of(new)
        if before.scope != after.scope:
            return "get other readers"
        if was.note.veiled.get(old) != now.note.veiled.get(new):
            return "come into a comment, or out of one"
        old_part, new_part = was.part_at(old), now.part_at(new)
        if not old_part or not new_part:
            return "no longer be read as it is" if old_part and now.tree.lines[new].strip() else None
        is_joined = old == old_part.start and new != new_part.start
        if old_part.kind != new_part.kind or is_joined or (before.project is None) != (after.project is None):
            return "no longer be read as it is" if words_of(was.tree.lines[old]) else None
        if before.project != after.project:
            return "be filed under another project"
        if before.is_past != after.is_past:
            return "no longer hold" if after.is_past else "hold again"
        if not self._has_its_owners(old_part, new_part):
            return "come under another heading or lead-in" if new_part.owner else "lose what it stands under"
        return None

    def _has_its_owners(self, old: Part, new: Part) -> bool:
        """True if a part keeps its owners. A paragraph may cease to be a lead-in, or become one if reworded."""
        before = [(_name(owner, self._old_names), owner.kind) for owner in old.owners()]
        after = [(_name(owner, self._new_names), owner.kind) for owner in new.owners()]
        if before == after:
            return all(name is not None for name, _ in before)
        lost = [name is None or kind == "heading" for name, kind in before if (name, kind) not in after]
        gained = [
            not isinstance(name, range) or kind == "heading" for name, kind in after if (name, kind) not in before
        ]
        return not any(lost) and not any(gained)

    def _takes_the_place(self, old: range, new: range) -> bool:
        """True if the new lines have the kind, the owners, the scope and the project of the old lines."""
        was, now = self._was, self._now
        before, after = ([n for n in lines if side.part_at(n)] for side, lines in ((was, old), (now, new)))
        if not before or not after:
            return not before
        if was.filings(before) != now.filings(after):
            return False
        first, *others = now.tree.within(new.start, new.stop)
        old_first, *old_others = was.tree.within(old.start, old.stop)
        if (first.kind, first.level) != (old_first.kind, old_first.level) or not self._has_its_owners(old_first, first):
            return False
        if old_first.start in old and first.start not in new:
            return False
        # A further heading would lend its words to whatever is added below it later.
        return sum(part.kind == "heading" for part in others) <= sum(part.kind == "heading" for part in old_others)


def _name(part: Part, names: Mapping[int, Hashable]) -> Hashable:
    """The name of the part's first line that exists both before and after the edit, or None."""
    return next((names[number] for number in part.lines if number in names), None)
