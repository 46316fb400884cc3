"""What a day or a week was about: the start of each of its sections, and only then the rest."""

from collections import Counter
from itertools import groupby

from vault_indexer.notes.periods import Period
from vault_indexer.view.entries import Entries, Outline

_MOST_ENTRIES = 5000
_SAYS_LITTLE_CHARS = 25


def gist_of(among: Entries, period: Period, limit: int) -> list[int]:
    """Ids. Memory goes before other notes. Where a round has more entries than fit, they are spread over all of it."""
    within = among.within(period.first, period.last).narrowed(kinds=("item", "paragraph", "row"))
    entries = sorted(within.outlines(sorted(within.text_keys)[-_MOST_ENTRIES:]), key=lambda e: (e.date, e.path, e.id))
    seen = Counter[tuple[int, int | None]]()
    rounds: dict[int, tuple[bool, bool, int]] = {}
    for entry in entries:
        section, says_little = (entry.note, entry.section), entry.size < _SAYS_LITTLE_CHARS
        rounds[entry.id] = entry.area != "memory", says_little, seen[section]
        seen[section] += not says_little
    # A log without headings is one section, whose entries would come one a round, and so only from its start.
    sections = Counter(note for note, _ in seen)
    rounds |= {entry.id: (*rounds[entry.id][:2], 0) for entry in entries if sections[entry.note] == 1}
    chosen: list[Outline] = []
    for _, group in groupby(sorted(entries, key=lambda entry: rounds[entry.id]), lambda entry: rounds[entry.id]):
        members, room = list(group), limit - len(chosen)
        chosen += members if len(members) <= room else [members[n * len(members) // room] for n in range(room)]
    return [entry.id for entry in chosen]
