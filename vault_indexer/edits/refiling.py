"""Files text under another project."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from vault_indexer.conversations.storage import ConversationFiles, closing_name, closing_text
from vault_indexer.edits.entries import explained, lines_with_owned
from vault_indexer.errors import NotFound, Refused, UsageError
from vault_indexer.notes.document import Splice
from vault_indexer.notes.fact import DERIVED_FROM
from vault_indexer.notes.layout import stored_path
from vault_indexer.notes.projects import (
    GENERAL,
    NO_PROJECT,
    Project,
    project_in,
    project_in_field,
    with_project,
    without_project,
)
from vault_indexer.notes.references import Target
from vault_indexer.notes.standing import Standing
from vault_indexer.notes.text import count
from vault_indexer.projects.format_2 import id_after_split
from vault_indexer.view.filter import Filter, Names, as_names
from vault_indexer.view.view import View
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved

_WHOLE_NOTE = 0


@dataclass(frozen=True, kw_only=True)
class Refiled(Saved):
    """The outcome of filing text under another project.

    `moved` counts notes and entries. `project` is None for memory that holds everywhere.
    """

    project: str | None
    moved: int


def refile(access: Access, targets: Names, to: Project | None, everything_in: Project | None, dry_run: bool) -> Refiled:
    """A fact and the line that it repeats move together."""
    if bool(targets) == bool(everything_in):
        raise UsageError("say what to move: give references, ids or paths, or else --from and a project")
    mark = to.mark if to else GENERAL

    def plan(change: Change) -> int:
        view = change.view.with_ended.in_every_project
        marks = list(filter(everything_in.owns, view.project_marks())) if everything_in else []
        moved = _move(change, [Target.parse(each) for each in as_names(targets)] or _all_of(view, marks), mark)
        moved += _move_conversations(change, everything_in.owns, mark) if everything_in else 0
        change.describe("project", f"File {count(moved, 'thing')} under {'another' if mark else 'no'} project")
        return moved

    moved, saved = access.change(plan, dry_run)
    return replace(Refiled([], project=mark or None, moved=moved), **vars(saved))


def split_by_name(access: Access, id: str, dry_run: bool) -> Refiled:
    """Gives the lines of one id of format 2 to the projects whose names they carry."""

    def plan(change: Change) -> int:
        view = change.view.with_ended.in_every_project
        named = by_earlier_id(view.project_marks()).get(Project.of_mark(id.strip().casefold()).key)
        if not named:
            raise NotFound(f"{id[:60]} is no id that release 0.2.0 filed under; `vault doctor` names those to split")
        moved = 0
        for each in named:
            mark = f"{each.name}@{id_after_split(each.key, each.name)}"
            moved += _move(change, _all_of(view, [each.mark]), mark)
            moved += _move_conversations(change, each.mark.__eq__, mark)
        change.describe("project", "Split a project")
        return moved

    moved, saved = access.change(plan, dry_run)
    return replace(Refiled([], project=None, moved=moved), **vars(saved))


def by_earlier_id(marks: list[str]) -> dict[str, list[Project]]:
    """The names that stand under each id of format 2."""
    by_id = defaultdict(list)
    for project in map(Project.of_mark, marks):
        if project.is_of_format_2:
            by_id[project.key].append(project)
    return by_id


def _move_conversations(change: Change, goes: Callable[[str], bool], mark: str) -> int:
    """A conversation's header names its project. A hand-over also lies in that project's folder, and needs one."""
    view, storage = change.view.in_every_project, ConversationFiles(change.root)
    marks = list(filter(goes, view.project_marks()))
    paths = view.entries(Filter(projects=marks, sources=("transcripts",))).paths() if marks else []
    for path in map(stored_path, paths):
        document = change.document(path)
        document.set_fields({"project": mark or None})
        change.write(path, document.dump())
    closings = storage.closings() if mark and view.audience.is_owner else ()
    for file, about, turns in (each for each in closings if goes(each[1].project)):
        moved = about._replace(project=mark)
        change.write(storage.stored_path(file), None)
        change.write(path := storage.stored_path(file.parents[1] / closing_name(moved)), closing_text(moved, turns))
        paths.append(path)
    return len(paths)


def _move(change: Change, targets: Iterable[Target], mark: str) -> int:
    view = change.view.with_ended.in_every_project
    lines: dict[str, set[int]] = defaultdict(set)
    for path, line in (each for target in targets for each in _with_its_twins(view, target)):
        lines[path].add(line)
    for path, numbers in lines.items():
        _refile(change, path, numbers, mark)
    return sum(map(len, lines.values()))


def _all_of(view: View, marks: list[str]) -> Iterator[Target]:
    for path in view.entries(Filter(projects=marks, sources=("memory", "docs"))).paths():
        note = view.page(path).note
        own = (e for e in note.entries if e.project in marks and without_project(e.written) != e.written)
        yield from [Target(path)] if note.project in marks else (Target(path, e.start_line, e.start_line) for e in own)


def _with_its_twins(view: View, target: Target) -> Iterator[tuple[str, int]]:
    """The path and first line of the target, of the facts that are derived from it, and of a fact's own line."""
    page = view.page(target)
    path = page.note.path
    line = page.entry(target).start_line if target.first and not page.note.says_one_thing else _WHOLE_NOTE
    if line and all(each.start_line != line for each in page.entries):
        whole = page.listing(each for each in page.entries if line in each.lines)
        raise Refused(f"one part of an entry cannot be filed apart from the rest; give the whole entry{whole}")
    yield path, line
    for citation in view.lineage.citing([path]) + view.lineage.of(path):
        if citation.kind != DERIVED_FROM or not (source := citation.source):
            continue
        if source.path == path and (
            not line or any(e.start_line == line and source.start_line in e.lines for e in page.entries)
        ):
            yield citation.fact_path, _WHOLE_NOTE
        elif citation.fact_path == path and citation.says and not view.library.tree.is_extra(source.path):
            entries = view.page(source.path).entries
            yield from ((source.path, each.start_line) for each in entries if source.start_line in each.lines)


def _refile(change: Change, path: str, starts: set[int], mark: str) -> None:
    """What an entry owns goes along with it."""
    page, is_whole = change.view.page(path), _WHOLE_NOTE in starts
    document = change.document(path)
    entries = [each for each in page.entries if is_whole or each.start_line in starts]
    moving = {number for each in entries for number in (each.lines if is_whole else lines_with_owned(document, each))}
    change.take(page, moving)
    bare = replace(document)
    named = {n - 1 for each in entries for n in each.lines[: 1 if each.kind == "code" else None]}
    bare.splice([Splice(n, n + 1, [without_project(document.lines[n])]) for n in named])
    lines, inherited = list(bare.lines), bare.standings()
    # A heading hands its mark on to its section. What a lead-in or a long item owns needs marks of its own.
    sections = {n for each in entries if each.kind == "section" for n in lines_with_owned(document, each)}
    owned = [e for e in page.entries if e.start_line in moving - sections and project_in(e.written) is None]
    for number in () if is_whole else {each.start_line - 1 for each in (*entries, *owned)}:
        if inherited.of(number).project != mark:
            lines[number] = with_project(lines[number], mark or NO_PROJECT)
    before = document.standings()
    meant: dict[int, Standing | None] = dict.fromkeys(number - 1 for number in moving)
    if not is_whole:
        meant |= {n - 1: before.of(n - 1)._replace(project=mark) for each in entries for n in each.lines}
    with explained(page, "edit the note"):
        document.edit([Splice(n, n + 1, [new]) for n, new in enumerate(lines) if new != document.lines[n]], meant)
    if is_whole:
        written = document.header.text("project")
        if mark and (not project_in_field(mark) or (written and not project_in_field(written))):
            raise Refused(f"{path} cannot take that in its `project:` field; move its entries by their references")
        document.set_fields({"project": mark or None} if mark or project_in_field(written) else {})
    change.write(path, document.dump())
