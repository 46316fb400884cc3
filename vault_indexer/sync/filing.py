"""Keeps each entry of a merged note in the project that its author filed it under."""

from vault_indexer.notes.model import Entry
from vault_indexer.notes.parse import parse_note, parse_with_tree
from vault_indexer.notes.projects import GENERAL, NO_PROJECT, project_in, with_project
from vault_indexer.sync.body import Merged
from vault_indexer.sync.sequences import pick


def projects_by_line(lines: list[str]) -> list[str]:
    text = "\n".join(lines)
    entries = parse_note("merged.md", text.encode()).entries if "project" in text.lower() else ()
    found = {number: entry.project for entry in entries for number in entry.lines}
    return [found.get(number, GENERAL) for number in range(1, len(lines) + 1)]


def with_projects(lines: list[str], units: list[Merged | None]) -> list[str] | None:
    """Adds a project comment to each entry that now stands under another project. None if that is not enough.

    `units` has the unit of each line.
    """
    given = {number: _given(unit) for number, unit in enumerate(units, 1) if unit}
    if not any(given.values()) and not any(projects_by_line(lines)):
        return lines
    lines, headings = list(lines), dict[tuple[str, ...], str]()
    for entry, project in _unmarked(lines, given):
        above = (entry.headings[:depth] for depth in range(len(entry.headings), 0, -1))
        if project != next((headings[each] for each in above if each in headings), entry.project):
            lines[entry.start_line - 1] = with_project(lines[entry.start_line - 1], project or NO_PROJECT)
            headings |= {entry.headings: project} if entry.kind in ("heading", "section") else {}
    return lines if all(entry.project == project for entry, project in _unmarked(lines, given)) else None


def _given(unit: Merged) -> str:
    versions = [side.project for side in unit.sides if side]
    return pick(unit.base and unit.base.project, versions[0], versions[-1]) or GENERAL


def _unmarked(lines: list[str], given: dict[int, str]) -> list[tuple[Entry, str]]:
    """The entries that take their project from their place, each with the project that it was given.

    Long code is several entries, and only the first can take a comment.
    """
    note, tree = parse_with_tree("merged.md", "\n".join(lines).encode())
    starts = given.keys() & {part.start + 1 for part in tree.parts}
    entries = (entry for entry in note.entries if entry.start_line in starts and project_in(entry.written) is None)
    return [(entry, given[entry.start_line]) for entry in entries]
