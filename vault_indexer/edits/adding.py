"""Creates a note, or adds to its end or to a section's.

A new note is filed under the writer's project. Added text is filed as its note is, except in a day's log.
"""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

from vault_indexer.errors import Misplaced, NotFound, Refused, UsageError
from vault_indexer.notes.document import Document, Splice, read_note
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.fields import new_note
from vault_indexer.notes.header import read_header
from vault_indexer.notes.inline import LIST_MARKER, as_markdown, as_plain_text
from vault_indexer.notes.layout import date_of
from vault_indexer.notes.model import Entry, Note
from vault_indexer.notes.projects import NO_PROJECT, Project, project_in_field, with_project
from vault_indexer.notes.references import Target, is_reference, reference_to
from vault_indexer.notes.text import is_unicode, same_name
from vault_indexer.secrets.finding import find_secrets
from vault_indexer.view.naming import (
    heading_named,
    heading_words,
    headings_named,
    headings_of,
    last_with_words,
    section_end,
)
from vault_indexer.view.pages import Page
from vault_indexer.write import inputs
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved

_READ_IN_EVERY_PROJECT = ("memory.md", "user.md")
# A host that works in the vault obeys these in any folder.
_OBEYED = ("agents.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md")
_LIST_OR_TABLE = re.compile(rf"\s*(?:({LIST_MARKER}) |\|)")
_MAX_NAME_BYTES = 200
_SHOWN_HEADINGS = 10


@dataclass(frozen=True, kw_only=True)
class Written(Saved):
    """The outcome of adding text to a note. `ref` is that of the first entry that was added."""

    path: str
    created: bool
    start_line: int
    end_line: int
    ref: str
    project: str | None


def add_to_note(
    access: Access, path: str, text: str, heading: str | None, dry_run: bool, allow_secret: bool
) -> Written:
    path, lines = _checked_path(access, path), as_markdown(inputs.checked_text(text)).split("\n")
    if read_header(lines).stop:
        raise UsageError("the text starts with frontmatter, which only `store` and an editor write; leave it out")
    heading = " ".join(as_plain_text(inputs.checked_text(heading)).split()).lstrip("# ") if heading else None
    project = access.audience.project_mark
    if project and path.lower() in _READ_IN_EVERY_PROJECT:
        raise Refused(f"{path} is read in every project; say that the text holds everywhere, or give another note")

    def plan(change: Change) -> Written:
        _require_own_folder(change, path)
        name = change.new_path(path)
        is_new = not change.exists(name)
        page = None if is_new else change.view.page(Target(name))
        if page:
            change.base(name, page.data)
        document = change.document(name) if page else _new_document(access, change, name)
        entries = _insert(access, document, *_placed(page, document, heading, lines))
        change.write(name, document.dump())
        note = read_note(name, document.dump(), access.library.tree.scope_of(name))
        _require_own(access, note, entries)
        change.describe("write", "Write a note" if is_new else "Add to a note")
        change.scope, filed = entries[0].scope or note.scope, entries[-1].project or None
        start, end, ref = entries[0].start_line, entries[-1].end_line, reference_to(name, entries[0])
        return Written([], path=name, created=is_new, start_line=start, end_line=end, ref=ref, project=filed)

    written, saved = access.change(plan, dry_run, allow_secret)
    return replace(written, **vars(saved))


def _checked_path(access: Access, given: str) -> str:
    path = posixpath.normpath(access.library.tree.relative(given.strip())) if given.strip() else ""
    parts = path.split("/")
    is_plain = is_unicode(path) and path.isprintable() and all(len(part.encode()) <= _MAX_NAME_BYTES for part in parts)
    if (
        not is_plain
        or not all(parts)
        or ".." in parts
        or given.endswith("/")
        or path.startswith("@")
        or find_secrets(path)
    ):
        raise UsageError("give a note's path inside the vault, such as memory/topics/kiln.md")
    return path if re.search(r"\.[A-Za-z]\w{0,8}$", path) else f"{path}.md"


def _require_own_folder(change: Change, path: str) -> None:
    """A stranger's new notes go to its own folder. Elsewhere it could learn which paths other scopes have taken."""
    audience = change.view.audience
    if not (audience.home and audience.may_be_a_stranger):
        return
    # No scope has these two signs, so no two scopes share a folder.
    folder = f"memory/scopes/{audience.home.replace(':', '=').replace('/', '~')}/"
    if not path.startswith(folder):
        try:
            change.view.page(Target(path))
        except NotFound:
            raise Refused(f"this reader's new notes go in {folder}; give a path there") from None
    if same_name(name := posixpath.basename(path)) in _OBEYED:
        raise Refused(f"agent hosts take a file called {name} for their instructions; give another name")


def _new_document(access: Access, change: Change, path: str) -> Document:
    """A day's log takes lines of every project and scope, so it gets no fields. A stranger's note is its own."""
    if date_of(path) and not access.audience.may_be_a_stranger:
        return Document([], path=path)
    scope = change.scope_field(path, access.scope_to_write(None, access.library.tree.scope_of(path)))
    fields = {"scope": scope, "project": project_in_field(access.audience.project_mark) or None}
    return Document.load(new_note(fields, "") if any(fields.values()) else b"", path)


def _placed(page: Page | None, document: Document, heading: str | None, lines: list[str]) -> tuple[int, list[str]]:
    """How many lines stay above the new ones, and those with any heading that they need."""
    end = next((n for n in range(len(document.lines), 0, -1) if document.lines[n - 1].strip()), 0)
    if not heading:
        return end, lines
    if not page or not (found := _heading_meant(page, heading)):
        if page and re.search(r"#[^\s#]", heading) and heading_named(page, heading.split("#")[:1]):
            raise UsageError("that subsection is not there; give its parent, and start the text with the new heading")
        return end, [f"## {heading}", "", *lines]
    # Below a subsection, the text would seem to be about that.
    inner = (each.start_line - 1 for each in headings_of(page) if each.start_line > found.start_line)
    last = min(next(inner, end), section_end(page, found))
    return last_with_words(page, found, last), lines


def _heading_meant(page: Page, name: str) -> Entry | None:
    """By its words, by `Outer#Inner` or by its reference."""
    found = page.entries_at(Target.parse(name)) if is_reference(name) else []
    found = [each for each in found if each in headings_of(page)]
    found = found or headings_named(page, [name]) or headings_named(page, name.split("#"))
    if len(found) > 1:
        named = ((each, "#".join([*each.headings[-1:], heading_words(each.text)])) for each in found)
        trails = (f"\n{reference_to(page.note.path, each)}  {trail}" for each, trail in named)
        raise UsageError(
            f"{page.note.path} has {len(found)} such headings; give one in full, as in Outer#Inner, or one of "
            f"these references:{''.join(islice(trails, _SHOWN_HEADINGS))}"
        )
    return next(iter(found), None)


def _insert(access: Access, document: Document, place: int, added: list[str]) -> list[Entry]:
    """Inserts the lines as blocks of their own, and gives their entries."""
    above = document.lines[place - 1] if place > document.header.stop else ""
    kinds = [match and bool(match[1]) for match in map(_LIST_OR_TABLE.match, (above, added[0]))]
    gap = [""] if above and (None in kinds or kinds[0] != kinds[1]) else []
    below = [""] if document.lines[place : place + 1] and document.lines[place].strip() else []
    new = [*gap, *added, *below]
    try:
        document.edit([Splice(place, place, new)])
    except Misplaced as refusal:
        raise Misplaced(f"nothing was written, since {refusal}; leave out the text's headings or fences") from None

    def entries() -> list[Entry]:
        return [each for each in document.note.entries if place < each.start_line <= place + len(new)]

    if not entries():
        raise Refused(f"that text would be no entry of {document.path}; give words, and close any code block above")
    if date_of(document.path):
        _file_in_log(document, entries, access.audience.project)
    return entries()


def _file_in_log(document: Document, entries: Callable[[], list[Entry]], project: Project | None) -> None:
    """A day's log has lines of every project, so new text is the writer's, whatever heading it lands under."""

    def is_misfiled(entry: Entry) -> bool:
        return not project.owns(entry.project) if project else bool(entry.project) and not document.note.project

    new = dict.fromkeys(number - 1 for each in entries() for number in each.lines)
    for kinds in (("section", "heading"), None):  # A heading's mark is enough for its section.
        starts = {each.start_line - 1 for each in entries() if is_misfiled(each) and (not kinds or each.kind in kinds)}
        mark = project.mark if project else NO_PROJECT
        document.edit([Splice(n, n + 1, [with_project(document.lines[n], mark)]) for n in starts], meant=new)


def _require_own(access: Access, after: Note, entries: list[Entry]) -> None:
    path = after.path
    if not all(access.audience.owns(each.scope or after.scope or GLOBAL) for each in entries):
        raise Refused(f"that part of {path} belongs to another scope; give a note of your own")
    project, others = access.audience.project, [each.project for each in entries if each.project]
    if access.audience.is_focused and (other := next((m for m in others if not (project and project.owns(m))), None)):
        raise Refused(f"{path} belongs to the project {other}; give another path, such as one with your project's name")
