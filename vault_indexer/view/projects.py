"""The projects that have memory in the vault."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from vault_indexer.errors import Ambiguous, NotFound
from vault_indexer.index.catalog import ENTRY_TO_NOTE
from vault_indexer.notes.projects import Project
from vault_indexer.view.reading import Reading

# The notes of one conversation are named DATE-ID, DATE-ID.2 and so on.
_CONVERSATION = "substr(n.name, 12, instr(n.name || '.', '.') - 12)"


@dataclass(frozen=True)
class ProjectCount:
    """How much memory one project has. `mark` is how notes name it, and `last_day` is the date of the newest of it.

    `folders` are those on this device.
    """

    name: str
    mark: str
    facts: int
    entries: int
    last_day: str | None
    hand_overs: int = 0
    folders: list[str] = field(default_factory=list)
    conversations: int = 0


def count_projects(reading: Reading) -> list[ProjectCount]:
    """The one with the newest entry first. What two projects had before they parted counts for both."""
    where = reading.visible("e.scope") & reading.validity.entries()
    rows = reading.rows(
        "SELECT e.project, count(DISTINCT iif(n.is_fact, n.id, NULL)), sum(n.area != 'transcripts'), "
        f"coalesce(max(e.date), ''), count(DISTINCT iif(n.area = 'transcripts', {_CONVERSATION}, NULL)) "
        f"FROM {ENTRY_TO_NOTE} WHERE e.project != '' "
        f"AND e.kind NOT IN ('section', 'property') AND {where.text} GROUP BY 1 ORDER BY 4 DESC, 1",
        where.values,
    )
    return _by_project(reading, rows)


def name_projects(reading: Reading) -> list[ProjectCount]:
    """The same without the counts, and so without reading every entry."""
    return _by_project(reading, [(mark, 0, 0, "", 0) for mark in reading.project_marks()])


def _by_project(reading: Reading, rows: Sequence[tuple[str, int, int, str, int]]) -> list[ProjectCount]:
    by_key = defaultdict(list)
    for row in rows:
        for key in reading.successions.heirs_of(Project.of_mark(row[0]).key):
            by_key[key].append(row)
    counts = []
    for key, same in by_key.items():
        marks, facts, entries, days, talks = zip(*same, strict=True)
        named = min(map(Project.of_mark, marks), key=lambda each: each.key != key)
        mark = f"{named.name}@{key}" if named.ids else named.name
        counts.append(
            ProjectCount(named.name, mark, sum(facts), sum(entries), max(days) or None, conversations=sum(talks))
        )
    return counts


def with_hand_overs(counts: list[ProjectCount], days: Mapping[str, list[str]]) -> list[ProjectCount]:
    """`days` has the day of each hand-over, by its project's mark. A project may have hand-overs and no entry."""
    by_key = {Project.of_mark(each.mark).key: each for each in counts}
    for mark, stops in days.items():
        project = Project.of_mark(mark)
        known = by_key.get(project.key) or ProjectCount(project.name, mark, 0, 0, None)
        by_key[project.key] = replace(known, hand_overs=len(stops), last_day=max(known.last_day or "", *stops))
    return sorted(by_key.values(), key=lambda each: each.last_day or "", reverse=True)


def project_named(known: Sequence[Project], name: str, is_remote: bool = False) -> Project:
    """By its mark, any of its ids, its name, or the last part of that."""
    wanted = name.strip().casefold()
    found = [each for each in known if wanted == each.mark]
    found = found or [each for each in known if Project.of_mark(wanted).key in each.ids]
    found = found or [each for each in known if wanted == each.name and not each.ids]
    found = found or [each for each in known if each.is_called(wanted)]
    if len(found) == 1:
        return found[0]
    if found:
        raise Ambiguous(f"{wanted[:60]} fits several projects; give one of {', '.join(each.mark for each in found)}")
    others = f"give one of {', '.join(each.name for each in known[:20])}, or " if known else ""
    last_way = "leave it out" if is_remote else f"{'' if known else 'give '}a folder's whole path"
    raise NotFound(f"no project is called {wanted[:60]}; {others}{last_way}")
