"""ACTIVE-TASKS.md, as openclaw-hybrid-memory writes it.

Under each task that we render stands a mark with a hash of each of its fields, which tells what was edited since.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vault_indexer.errors import NotFound, UsageError, VaultError
from vault_indexer.memory import inputs
from vault_indexer.memory.change import Saved
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import GLOBAL, folded
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.notes.secrets import find_secrets, mask_secrets
from vault_indexer.notes.splice import Document, NewValue
from vault_indexer.notes.text import digest, read_bytes
from vault_indexer.records.kinds import Kind, matching
from vault_indexer.records.reading import Reader, Record
from vault_indexer.records.writing import Edit, Editor, Link, id_for, link_to

FILE, _OLD_FILE = "ACTIVE-TASKS.md", "ACTIVE-TASK.md"
MAX_BYTES = 4_000_000

_LABELS = {
    "Branch": "branch",
    "Status": "status",
    "Stash/Commit": "stash",
    "Subagent": "subagent",
    "Next": "next",
    "Related goal": "goal",
    "Handoff": "handoff",
    "Started": "created",
    "Updated": "updated",
}
_HASHED, _HASH_CHARS = ("title", *_LABELS.values()), 4
# That format has no words for these two.
_NEAREST_STATE = {"todo": "waiting", "dropped": "failed"}
_TASK = re.compile(r"### +(?:\[(?P<label>[^\]]+)\](?::| |$))? *(?P<title>.*)")
_FIELD = re.compile(r"\s*[-*+] +\**([\w /]+?)\**:\**\s*(.*)")
_MARK = re.compile(r"<!-- vault:task (\S+) ([0-9a-f]+) -->")
_TOP, _SECTION, _EMPTY = f"# {FILE} — Working Memory", "## Active Tasks", "_No active tasks._"


@dataclass(frozen=True, kw_only=True)
class Listed(Saved):
    """`left` says what was not taken in or not written, and why."""

    added: int
    updated: int
    left: list[str]


class Outcome(NamedTuple):
    added: int
    updated: int
    left: list[str]


@dataclass
class _Block:
    """One task in the file. `own` are the lines that we understand, counted from 0, and `notes` the others."""

    label: str
    values: dict[str, str]
    own: list[int]
    is_completed: bool
    id: str = ""
    mark: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def hashes(self) -> str:
        return "".join(digest(self.values.get(key, "").encode())[:_HASH_CHARS] for key in _HASHED)

    @property
    def receipt(self) -> str:
        """Kept in the record, so that what was taken in once is not taken for an edit again."""
        return f"{FILE} {digest(self.mark.encode())[:8]} {self.hashes}"

    def edited(self, receipt: str | None) -> list[str]:
        name, _, taken = (receipt or "").rpartition(" ")
        base = taken if name == self.receipt.rpartition(" ")[0] else self.mark
        places = (slice(n * _HASH_CHARS, (n + 1) * _HASH_CHARS) for n in range(len(_HASHED)))
        return [
            key
            for key, place in zip(_HASHED, places, strict=True)
            if (self.hashes[place] != base[place] if base else key in self.values)
        ]


class _Known:
    def __init__(self, reader: Reader, kind: Kind) -> None:
        self.tasks, self.goal_kind = reader.all(kind), reader.kinds.named("goal")
        goals = reader.all(self.goal_kind)
        self.goal_paths = {name: goal.path for goal in goals for name in (*goal.names, goal.id, goal.id[:8])}
        self.goal_titles = {goal.path: goal.title for goal in goals if goal.scope == GLOBAL}
        self.receipts = {path: header.text("imported_from") for path, header in reader.headers.items()}
        self._by_name = {
            name: task for task in reversed(self.tasks) for name in (task.id[:8], *task.names[1:], task.id)
        }

    def task_of(self, block: _Block) -> Record | None:
        names = (block.id, folded(block.label), id_for("task", block.label or block.values["title"]))
        return next(filter(None, map(self._by_name.get, names)), None)


def take_in(editor: Editor, kind: Kind, file: str | os.PathLike[str] | None) -> Outcome:
    root = editor.change.root
    sources = [Path(file).expanduser()] if file else [Path(root, editor.change.spelled(n)) for n in (FILE, _OLD_FILE)]
    if not (source := next(filter(Path.is_file, sources), None)):
        raise NotFound(f"there is no file {sources[0]}; give the path of an {FILE}")
    lines = Document.load(read_bytes(source, MAX_BYTES)).lines
    blocks, known = list(_blocks(lines)), editor.read(lambda reader: _Known(reader, kind))
    if not blocks and not any(_SECTION.lower() in line.lower() for line in lines):
        raise UsageError(f"{source.name} has no tasks; each starts with a line such as `### [label]: What to do`")
    added, updated, left, seen = 0, 0, [], set()
    for block in blocks:
        task, name = known.task_of(block), folded(block.label or block.values["title"])
        edited = block.edited(known.receipts[task.path] if task else None)
        try:
            if name in seen:
                raise UsageError("an earlier task has the same label; give it another")
            seen.add(name)
            if find_secrets("\n".join([block.label, *block.values.values(), *block.notes])):
                raise UsageError("it holds a secret; take that out")
            with editor.change.all_or_nothing():
                if task and edited:
                    editor.update(task, _edit(editor, kind, known, block, edited, is_new=False))
                    updated += 1
                elif not task and edited:
                    edit = _edit(editor, kind, known, block, list(block.values), is_new=True)
                    editor.add(kind, edit, id=id_for("task", name))
                    added += 1
        except (VaultError, ValueError) as error:
            left.append(f"line {block.own[0] + 1}: {mask_secrets(str(error))}")
    editor.change.describe("import", f"Import tasks: {added} new, {updated} changed")
    return Outcome(added, updated, left)


def _edit(editor: Editor, kind: Kind, known: _Known, block: _Block, keys: list[str], is_new: bool) -> Edit:
    given: dict[str, str | Link | None] = {key: block.values.get(key) for key in keys}
    extra: dict[str, NewValue | None] = {"imported_from": block.receipt}
    for key in ("created", "updated"):
        if given.pop(key, None) and is_new:
            extra[key] = parse_moment(block.values[key])
    title, status = (str(given.pop(key, None) or "") or None for key in ("title", "status"))
    status = status and kind.state(status)
    if given.get("goal"):
        name = block.values["goal"]
        if folded(name) not in known.goal_paths or not editor.change.exists(known.goal_paths[folded(name)]):
            known.goal_paths[folded(name)] = editor.add(known.goal_kind, Edit(name), id=id_for("goal", name))[1]
        given["goal"] = link_to(known.goal_paths[folded(name)])
    if not is_new:
        return Edit(title, status, given, extra=extra)
    status = status or (kind.closed[0] if block.is_completed else None)
    return Edit(title, status, given | {"label": block.label}, "\n".join(block.notes) or None, extra=extra)


def render(editor: Editor, kind: Kind) -> Outcome:
    change, known = editor.change, editor.read(lambda reader: _Known(reader, kind))
    path = change.spelled(FILE)
    document = change.document(path)
    lines, newline = [line.rstrip("\r\n") for line in document.lines], document.newline
    wanted = {task.id: task for task in reversed(known.tasks) if not task.closed and task.scope == GLOBAL}
    replaced: dict[int, list[str]] = {}
    updated, left, remaining = 0, [], 0
    for block in _blocks(document.lines):
        task = known.task_of(block)
        is_wanted = bool(task and wanted.pop(task.id, None))
        if block.edited(known.receipts[task.path] if task else None):
            left.append(f"line {block.own[0] + 1} was written or edited by hand; `vault task import` takes it in")
            remaining += 1
        elif is_wanted or not block.is_completed:
            stays = task and task.scope == GLOBAL and (is_wanted or block.notes)
            new = _rendered(task, known) if task and stays else [lines[block.own[0]]] * bool(block.notes)
            gap = [block.own[-1] + 1] * (not new and lines[block.own[-1] + 1 : block.own[-1] + 2] == [""])
            replaced |= {number: [] for number in block.own + gap} | {block.own[0]: new}
            updated += new != [lines[number] for number in block.own]
            remaining += bool(new)
    lines = [new for n, line in enumerate(lines) for new in replaced.get(n, [line]) if new.strip() != _EMPTY]
    added = [line for task in wanted.values() for line in (*_rendered(task, known), "")]
    lines = _with_added(lines or [_TOP, ""], added or [_EMPTY, ""] * (not remaining))
    document.lines = [line + newline for line in lines]
    change.write(path, document.dump())
    change.describe("render", f"Render {FILE}")
    return Outcome(len(wanted), updated, left)


def _with_added(lines: list[str], added: list[str]) -> list[str]:
    """At the end of the section of active tasks."""
    if not added:
        return lines
    if not any(folded(line) == folded(_SECTION) for line in lines):
        lines = [*lines, *[""] * bool(lines[-1].strip()), _SECTION]
    start = next(n for n, line in enumerate(lines) if folded(line) == folded(_SECTION))
    stop = next((n for n in range(start + 1, len(lines)) if re.match(r"##? ", lines[n])), len(lines))
    end = max(n for n in range(start, stop) if lines[n].strip()) + 1
    return [*lines[:end], "", *(added if stop < len(lines) else added[:-1]), *lines[stop:]]


def _rendered(task: Record, known: _Known) -> list[str]:
    status = _NEAREST_STATE.get(task.status or "", task.status or "").replace("-", " ").capitalize()
    values = task.fields | {"status": status, "goal": known.goal_titles.get(task.fields.get("goal", ""))}
    values |= {"created": task.created, "updated": task.updated}
    label = re.sub(r"[\[\]]", "", task.fields.get("label") or task.id[:8])
    lines = [f"### [{label}]: {task.title}"]
    lines += [f"- **{name}:** {values[key]}" for name, key in _LABELS.items() if values.get(key)]
    lines = [as_plain_text(" ".join(line.split())) for line in lines]
    return [*lines, f"<!-- vault:task {inputs.short_id(task.id)} {next(_blocks(lines)).hashes} -->"]


def _blocks(lines: list[str]) -> Iterator[_Block]:
    block, section, in_fence = None, "", False
    for number, line in enumerate(line.rstrip() for line in lines):
        in_fence ^= line.lstrip().startswith(("```", "~~~"))
        if not in_fence and re.match(r"#{1,3} ", line):
            yield from filter(None, [block])
            task, block = _TASK.fullmatch(line), None
            section = section if task else folded(line)
            if task and "goal" not in section and (task["label"] or "active tasks" in section):
                label = (task["label"] or "").strip()
                block = _Block(label, {"title": task["title"] or label}, [number], "completed" in section)
        elif block and (mark := _MARK.fullmatch(line.strip())):
            block.id, block.mark = mark.groups()
            block.own.append(number)
        elif block and line.strip() not in ("", _EMPTY):
            item = None if in_fence else _FIELD.fullmatch(line)
            if item and (name := matching(item[1], _LABELS)) and _LABELS[name] not in block.values:
                block.values |= {_LABELS[name]: item[2]} if item[2] else {}
                block.own.append(number)
            else:
                block.notes.append(line)
    yield from filter(None, [block])
