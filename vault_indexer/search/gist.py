"""What a day or a week was about: the start of each of its notes, then of their sections, and only then the rest."""

from collections import Counter, defaultdict

from vault_indexer.view.entries import Entries, Outline
from vault_indexer.view.periods import Period

_MOST_ENTRIES = 5000
_SAYS_LITTLE_CHARS = 25
# A week of daily logs keeps its order.
_ALWAYS_FIT = 7


def gist_of(among: Entries, period: Period, limit: int) -> list[int]:
    """Entry ids, taken in rounds. Where a round has more entries than fit, they are spread over all of it."""
    within = among.within(period.first, period.last).narrowed(kinds=("item", "paragraph", "row"))
    entries = within.outlines(within.last_indexed(_MOST_ENTRIES))
    entries.sort(key=lambda entry: (entry.date, entry.path, entry.id))
    chosen: list[Outline] = []
    for members in _rounds(entries):
        chosen += _spread(_openings(members, {each.note for each in chosen}))[: limit - len(chosen)]
        if (room := limit - len(chosen)) <= 0:
            break
        taken = {each.id for each in chosen}
        rest = [each for each in members if each.id not in taken]
        chosen += rest if len(rest) <= room else [rest[(n + 1) * len(rest) // (room + 1)] for n in range(room)]
    return [entry.id for entry in chosen]


def _openings(entries: list[Outline], begun: set[int]) -> list[Outline]:
    """The first entry of each log or conversation that is not `begun`, so that a long one crowds out no other."""
    first: dict[int, Outline] = {}
    for entry in entries:
        first.setdefault(entry.note, entry)
    return [entry for entry in first.values() if not (entry.is_fact or entry.note in begun)]


def _spread(entries: list[Outline]) -> list[Outline]:
    """The entries in an order whose every start is spread over them all, since a reader's budget cuts off the end."""
    if len(entries) <= _ALWAYS_FIT:
        return entries
    return [entries[n] for n in sorted(range(len(entries)), key=lambda n: f"{n:b}"[::-1])]


def _rounds(entries: list[Outline]) -> list[list[Outline]]:
    """The entries in rounds, one of each section a round. Memory and full lines go before the others."""
    section_counts = Counter(note for note, _ in {(entry.note, entry.section) for entry in entries})
    given = Counter[tuple[int, int | None]]()
    rounds = defaultdict(list)
    for entry in entries:
        section, says_little = (entry.note, entry.section), entry.size < _SAYS_LITTLE_CHARS
        # A log without headings is one section, and taking one entry a round would show only the log's start.
        turn = given[section] if section_counts[entry.note] > 1 else 0
        rounds[entry.area != "memory", says_little, turn].append(entry)
        if not says_little:
            given[section] += 1
    return [rounds[key] for key in sorted(rounds)]
