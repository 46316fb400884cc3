"""Has a fact's copy in MEMORY.md end or change with it, and takes a removed task's out of ACTIVE-TASKS.md.

Hosts read those files for themselves.
"""

from contextlib import suppress
from typing import NamedTuple

from vault_indexer.errors import BadNote, Refused
from vault_indexer.index.schema import ID_PREFIX_CHARS
from vault_indexer.memory.change import Change
from vault_indexer.notes import task_blocks
from vault_indexer.notes.layout import id_from_path
from vault_indexer.notes.links import links_from_root
from vault_indexer.notes.promoted import LONGEST_COPY_CHARS, MEMORY_FILE, can_be_copied, copies_in, copy_of
from vault_indexer.notes.splice import Document

_ENDING_KEYS = ("scope", "superseded_by", "valid_until", "pruned")


class _Essence(NamedTuple):
    """All about a fact that its copy depends on."""

    standing: list[str | None]
    entity: str | None
    text: str

    def only_rewords(self, earlier: "_Essence") -> bool:
        is_short = 0 < len(self.text) <= LONGEST_COPY_CHARS
        return self.standing == earlier.standing and is_short and can_be_copied(self.text)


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
    before = dict(_essence(change.root, edit.path, edit.before) for edit in notes if edit.before is not None)
    after = dict(_essence(change.root, edit.path, edit.after) for edit in notes if edit.after is not None)
    if changed := {name for name in promoted & before.keys() if before[name] != after.get(name)}:
        document, ended = change.document(path := change.spelled(MEMORY_FILE)), []
        for number, copy in copies_in(document.lines).items():
            if copy.id not in changed:
                continue
            if (new := after.get(copy.id)) and new.only_rewords(before[copy.id]):
                document.lines[number] = copy_of(copy.id, new.entity, new.text).line + document.newline
            else:
                ended.append(number)
        change.write(path, document.dump())
        _remove(change, MEMORY_FILE, ended)
    if gone := [block for block in listed if block.id in before and block.id not in after]:
        _remove(change, task_blocks.FILE, [number for block in gone for number in block.own])


def _listed_tasks(change: Change) -> list[task_blocks.TaskBlock]:
    with suppress(BadNote, Refused, OSError):
        return task_blocks.copies_in(change.document(change.spelled(task_blocks.FILE)).lines)
    return []


def _remove(change: Change, name: str, numbers: list[int]) -> None:
    document = change.document(path := change.spelled(name))
    document.remove_lines({number + 1 for number in numbers})
    change.write(path, document.dump())


def _essence(root: str, path: str, data: bytes) -> tuple[str, _Essence]:
    """By the fact's short id."""
    try:
        document = Document.load(data)
        header = document.header
    except BadNote:
        return "", _Essence([], None, "")
    name = (header.text("id") or id_from_path(path)).casefold()[:ID_PREFIX_CHARS]
    text = links_from_root("".join(document.lines[header.stop :]).strip(), path, root)
    return name, _Essence([header.text(key) for key in _ENDING_KEYS], header.text("entity"), text)
