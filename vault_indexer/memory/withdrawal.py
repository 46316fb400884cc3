"""Has a fact's copy in MEMORY.md end or change with it, and takes a removed task's out of ACTIVE-TASKS.md.

Hosts read those files for themselves.
"""

from collections.abc import Container, Mapping
from contextlib import suppress
from typing import NamedTuple

from vault_indexer.errors import BadNote, Refused
from vault_indexer.index.schema import ID_PREFIX_CHARS
from vault_indexer.memory.change import Change
from vault_indexer.notes import task_blocks
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.layout import id_from_path
from vault_indexer.notes.links import links_from_root
from vault_indexer.notes.promoted import LONGEST_COPY_CHARS, MEMORY_FILE, can_be_copied, copies_in, copy_of
from vault_indexer.notes.splice import Document


class _Essence(NamedTuple):
    """All about a fact that its copy depends on. `scope` is as it is written, which a path rule may stand in for."""

    scope: str | None
    has_ended: bool
    valid_until: str | None
    entity: str | None
    text: str

    @property
    def can_have_copy(self) -> bool:
        is_for_all = (self.scope or GLOBAL).casefold() == GLOBAL
        is_short = 0 < len(self.text) <= LONGEST_COPY_CHARS
        return is_for_all and not self.has_ended and is_short and can_be_copied(self.text)

    def only_rewords(self, earlier: "_Essence") -> bool:
        may_have_scope = earlier.scope and not self.scope
        return self.can_have_copy and self.valid_until == earlier.valid_until and not may_have_scope


def promoted_ids(change: Change) -> set[str]:
    with suppress(BadNote, Refused, OSError):
        return {copy.id for copy in copies_in(change.document(change.spelled(MEMORY_FILE)).lines).values()}
    return set()


def copied_lines(path: str, lines: list[str]) -> set[int]:
    """Counted from 0. Rewriting one would make it the user's, and it would then outlive what it copies."""
    if path.lower() == task_blocks.FILE.lower():
        return {number for block in task_blocks.copies_in(lines) for number in block.own}
    return set(copies_in(lines)) if path.lower() == MEMORY_FILE.lower() else set()


def withdraw_copies(change: Change) -> None:
    notes = [edit for edit in change.edits if edit.path.lower().endswith(".md")]
    if change.restores or not any(edit.before for edit in notes):
        return
    promoted, listed = promoted_ids(change), _listed_tasks(change)
    if not promoted and not listed:
        return
    copied = promoted | {block.id for block in listed}
    before = _essences(change.root, copied, {edit.path: edit.before for edit in notes if edit.before is not None})
    after = _essences(change.root, copied, {edit.path: edit.after for edit in notes if edit.after is not None})
    if changed := {name for name in promoted & before.keys() if before[name] != after.get(name)}:
        document = change.document(path := change.spelled(MEMORY_FILE))
        reworded = {name: after[name] for name in changed & after.keys() if after[name].only_rewords(before[name])}
        _follow(document, changed, reworded)
        change.write(path, document.dump())
    if gone := [block for block in listed if block.id in before and block.id not in after]:
        _remove(change, task_blocks.FILE, [number for block in gone for number in block.own])


def with_copies_following(memory: bytes, root: str, before: Mapping[str, bytes], after: Mapping[str, bytes]) -> bytes:
    """A MEMORY.md, given the notes that a merge touched. Its copies may be of either side's facts."""
    try:
        document = Document.load(memory)
    except BadNote:
        return memory
    if not (copied := {copy.id for copy in copies_in(document.lines).values()}):
        return memory
    merged = _essences(root, copied, after)
    holding = {name: each for name, each in merged.items() if each.can_have_copy}
    _follow(document, {*_essences(root, copied, before), *merged}, holding)
    return document.dump()


def _follow(document: Document, changed: set[str], holding: Mapping[str, _Essence]) -> None:
    """The copies of `changed` facts take their words from `holding`, or else go."""
    ended = set()
    for number, copy in copies_in(document.lines).items():
        if (fact := holding.get(copy.id)) and (new := copy_of(copy.id, fact.entity, fact.text)) != copy:
            document.lines[number] = new.line + document.newline
        elif not fact and copy.id in changed:
            ended.add(number + 1)
    document.remove_lines(ended)


def _listed_tasks(change: Change) -> list[task_blocks.TaskBlock]:
    with suppress(BadNote, Refused, OSError):
        return task_blocks.copies_in(change.document(change.spelled(task_blocks.FILE)).lines)
    return []


def _remove(change: Change, name: str, numbers: list[int]) -> None:
    document = change.document(path := change.spelled(name))
    document.remove_lines({number + 1 for number in numbers})
    change.write(path, document.dump())


def _essences(root: str, copied: Container[str], notes: Mapping[str, bytes]) -> dict[str, _Essence]:
    """Of those whose short ids are in `copied`, by that id."""
    found = {}
    for path, data in notes.items():
        with suppress(BadNote):
            document = Document.load(data)
            header = document.header
            name = (header.text("id") or id_from_path(path)).casefold()[:ID_PREFIX_CHARS]
            if name not in copied:
                continue
            text = links_from_root("".join(document.lines[header.stop :]).strip(), path, root, arriving=notes)
            has_ended = bool(header.text("superseded_by") or header.text("pruned"))
            found[name] = _Essence(
                header.text("scope"), has_ended, header.text("valid_until"), header.text("entity"), text
            )
    return found
