"""Records the batches that each judge was handed, so that a line keeps its number throughout a review."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from vault_indexer.errors import NotFound, UsageError
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.text import digest
from vault_indexer.system.store import DeviceStore
from vault_indexer.upkeep.batches import Section

_HANDED, _KEPT_SECONDS = "upkeep batches", 7 * 86_400
# A name with more digits than this is no line's number, but a fact's id that happens to be all digits.
_LONGEST_NUMBER = 6


@dataclass(frozen=True)
class Batch:
    """The sections that a judge gets at one time.

    `id` is None if nothing is left to judge. `left` counts the sections that wait behind these. `numbers` has, for
    each reference, the short name that a verdict may give in its place.
    """

    id: str | None
    sections: list[Section]
    left: int
    numbers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Handed:
    """The record of one batch. `numbers` has only the lines that are new in this batch.

    `conversation_keys` are kept apart from `keys`, because they are recorded on this device and not in the vault.
    """

    judge: str = ""
    after: str | None = None
    sections: int = 0
    keys: Sequence[str] = ()
    conversation_keys: Sequence[str] = ()
    numbers: dict[str, str] = field(default_factory=dict)


class ReviewSoFar:
    """The batches that one judge has been handed, up to and including the batch `last`, or none without `last`."""

    def __init__(self, root: str, judge: str, last: str | None) -> None:
        self._store, self._judge, self._last = DeviceStore(root), judge, last
        chain = list(self._chain())
        if last and not chain:
            raise NotFound("that batch is not known here any more; ask for the next one")
        self.batch = chain[0] if chain else Handed()
        self.numbers = {reference: number for each in chain for reference, number in each.numbers.items()}
        self._references = {number: reference for reference, number in self.numbers.items()}

    def reference_for(self, name: str) -> str:
        if not (name.isdecimal() and len(name) <= _LONGEST_NUMBER):
            return name
        if name not in self._references:
            raise UsageError(
                f"no line has the number {name}; give one from this review, and the latest `batch` with it"
            )
        return self._references[name]

    def hand_out(self, sections: list[Section], left: int) -> Batch:
        names = dict.fromkeys(name for each in sections for name in (*each.lines, *each.related))
        unread, first = (name for name in names if name not in self.numbers), len(self.numbers) + 1
        new = {name: str(number) for number, name in enumerate(unread, first)}
        keys: dict[bool, list[str]] = {True: [], False: []}
        for section in sections:
            keys[section.note.startswith(TRANSCRIPTS)] += section.keys
        handed = asdict(
            Handed(self._judge, self._last, sum(bool(each.keys) for each in sections), keys[False], keys[True], new)
        )
        id = digest(repr(handed).encode())[:8]
        self._store.expire(_HANDED, _KEPT_SECONDS)
        self._store.put(_HANDED, {id: handed})
        numbers = self.numbers | new
        return Batch(id, sections, left, {name: numbers[name] for name in names})

    def _chain(self) -> Iterator[Handed]:
        id = self._last
        while id and _is_for(self._judge, stored := self._store.get(_HANDED, id)):
            yield (handed := Handed(**stored))
            id = handed.after


def _is_for(judge: str, stored: Any) -> bool:
    return bool(stored) and stored["judge"] == judge and "numbers" in stored
