"""Has the copies that we made in MEMORY.md and ACTIVE-TASKS.md follow their facts.

The same answer serves a read, which shows it, and a write, which saves it. Hosts read those two files for themselves.
"""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from vault_indexer.errors import BadNote
from vault_indexer.notes import promoted, task_blocks
from vault_indexer.notes.fact import folded
from vault_indexer.notes.header import Header
from vault_indexer.notes.inline import meaning_of, title_in
from vault_indexer.notes.links import links_from_root, target_in_field
from vault_indexer.notes.projects import GENERAL
from vault_indexer.notes.task_blocks import TaskBlock
from vault_indexer.notes.text import read_bytes, readable, split_lines
from vault_indexer.view.facts import Fact, FactFilter, FactTable
from vault_indexer.view.links import Graph
from vault_indexer.view.reading import Reading

COPY_FILES = (promoted.MEMORY_FILE, task_blocks.FILE)


class Mend(NamedTuple):
    """What one copy needs: new text for some lines, by their numbers from 0. None takes a line out."""

    fact: str
    lines: dict[int, str | None]


def holds_copies(path: str, data: bytes) -> bool:
    return path.lower() in map(str.lower, COPY_FILES) and (b"<!-- vault:fact " in data or b"<!-- vault:task " in data)


def copied_lines(path: str, lines: Sequence[str]) -> set[int]:
    """The lines, from 0, that are our copies. A rewritten one would be the user's, and outlive what it copies."""
    if path.lower() == task_blocks.FILE.lower():
        return {number for block in task_blocks.copies_in(lines) for number in block.own}
    return set(promoted.copies_in(lines)) if path.lower() == promoted.MEMORY_FILE.lower() else set()


def promoted_ids(reading: Reading, paths: Iterable[str]) -> list[str]:
    """The short ids of the facts that have a copy in these files. A copy is no entry, so the index does not know it."""
    library, ids = reading.library, list[str]()
    for path in paths:
        with suppress(BadNote, OSError):
            data = read_bytes(library.tree.locate(path), library.settings.notes.max_bytes)
            ids += [copy.id for copy in promoted.copies_in(split_lines(readable(data))).values()]
    return ids


def mends_for(
    reading: Reading, path: str, lines: Sequence[str], *, to_save: bool = False, arriving: Container[str] = ()
) -> list[Mend]:
    """A copy takes the words that its fact has now, and goes if the fact has ended, or is gone or hidden.

    A reader in a project is not shown other projects' tasks.
    A task that someone edited in the list is never changed `to_save`. `arriving` are files that are not on disk yet.
    """
    reading = replace(reading, validity=reading.validity._replace(as_of=None, everything=False))
    if path.lower() == task_blocks.FILE.lower():
        blocks = task_blocks.copies_in(lines) if to_save else [b for b in task_blocks.blocks_in(lines) if b.marks]
        tasks = _by_short_id(reading, [block.id for block in blocks])
        if not to_save and (wanted := reading.projects_in_focus()):
            tasks = {id: task for id, task in tasks.items() if (task[0].project or GENERAL) in wanted}
        mends = [Mend(block.id, _task_lines(reading, block, tasks.get(block.id))) for block in blocks]
    else:
        copies = promoted.copies_in(lines)
        facts = _by_short_id(reading, [copy.id for copy in copies.values()], is_fact=True)
        mends = []
        for number, copy in copies.items():
            now = _copy_now(reading, copy, facts[copy.id][0], arriving) if copy.id in facts else None
            if now != copy:
                mends.append(Mend(copy.id, {number: now and now.line}))
    return [mend for mend in mends if mend.lines]


def _by_short_id(reading: Reading, ids: list[str], is_fact: bool | None = None) -> dict[str, tuple[Fact, Header]]:
    found = FactTable(reading).with_headers(FactFilter(short_ids=ids, is_fact=is_fact)) if ids else []
    return {short: each for each in found for short in (each[0].id[:8], each[0].id.replace("-", "")[:8])}


def _copy_now(
    reading: Reading, copy: promoted.FactCopy, fact: Fact, arriving: Container[str]
) -> promoted.FactCopy | None:
    if fact.project or not promoted.can_be_copied(fact.text):
        return None
    text = links_from_root(fact.text, fact.path, reading.library.root, arriving)
    return promoted.copy_of(copy.id, fact.entity, text, copy.author)


def _task_lines(reading: Reading, block: TaskBlock, task: tuple[Fact, Header] | None) -> dict[int, str | None]:
    if not task:
        return dict.fromkeys(block.own)
    values, edited = block.values, block.edited()
    now = {key: _task_value(reading, key, value, *task) for key, value in values.items() if key not in edited}
    changed = {key: value for key, value in now.items() if _plain(value) != _plain(values[key])}
    if not changed:
        return {}
    lines: dict[int, str | None] = {number: None for number, key in block.key_by_line.items() if key in changed}
    versions = block.versions | {key: list[str]() for key in changed}
    for key, value in changed.items():
        if value:
            first = min(number for number, its_key in block.key_by_line.items() if its_key == key)
            lines[first] = task_blocks.line_for(key, value, block.label)
            versions[key] = [task_blocks.as_written(value)]
    marks = [number for number in block.own if number not in block.key_by_line]
    mended = replace(block, versions={key: texts for key, texts in versions.items() if texts})
    return lines | dict.fromkeys(marks) | {marks[-1]: mended.mark}


def _task_value(reading: Reading, key: str, copied: str, task: Fact, header: Header) -> str:
    """What the task's record says now for one of its fields in the list."""
    if key == "title":
        return _title(task, header)
    if key == "status":
        return task_blocks.status_word(folded(header.text(key) or copied))
    if key == "goal" and (written := header.text(key)):
        path = Graph(reading).resolve("related_to", target_in_field(written), task.path)
        goals = FactTable(reading).with_headers(FactFilter(paths=[path])) if path else []
        if goals:
            return _title(*goals[0])
        return copied if folded(written) == folded(copied) else ""
    return copied if key in ("created", "updated") and key not in header.values else header.text(key) or ""


def _title(record: Fact, header: Header) -> str:
    first_line = record.text.strip().partition("\n")[0]
    return header.text("title") or header.text("name") or title_in(first_line) or record.path.rpartition("/")[2][:-3]


def _plain(value: str) -> str:
    return folded(meaning_of(value.replace("\\", "")))
