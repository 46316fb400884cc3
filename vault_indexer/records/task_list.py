"""Takes tasks in from an ACTIVE-TASKS.md, and renders them there, without losing an edit on either side."""

import os
import re
from dataclasses import replace

from vault_indexer.errors import UsageError, VaultError
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import GLOBAL, folded
from vault_indexer.notes.fields import NewValue
from vault_indexer.notes.task_blocks import EMPTY, FILE, LABELS, TaskBlock, blocks_in, line_for, status_word, was_in
from vault_indexer.records.kinds import Kind
from vault_indexer.records.list_files import ListCounts, ListFile
from vault_indexer.records.reading import Record, RecordReader
from vault_indexer.records.writing import Editor, RecordValues, WrittenLink, id_for, link_to
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.write import inputs

_TOP, _SECTION = f"# {FILE} — Working Memory", "## Active Tasks"


class _KnownTasks:
    """The tasks and goals that the vault has, by each name that the list may use for them."""

    def __init__(self, reader: RecordReader, kind: Kind) -> None:
        self.tasks, self.goal_kind = reader.all(kind), reader.kinds.named("goal")
        goals = reader.all(self.goal_kind)
        self.goal_paths = {name: goal.path for goal in goals for name in (*goal.names, goal.id, goal.id[:8])}
        self.goal_titles = {goal.path: goal.title for goal in goals if _is_for_all(goal)}
        self.receipts = {path: header.text("imported_from") for path, header in reader.headers.items()}
        self._by_name = {
            name: task for task in reversed(self.tasks) for name in (task.id[:8], *task.names[1:], task.id)
        }

    def task_of(self, block: TaskBlock) -> Record | None:
        names = (block.id, folded(block.label), id_for("task", block.label or block.values["title"]))
        return next(filter(None, map(self._by_name.get, names)), None)


def take_in(editor: Editor, kind: Kind, file: str | os.PathLike[str] | None) -> ListCounts:
    source = ListFile(editor.change, file, FILE, "ACTIVE-TASK.md")
    blocks, known = list(blocks_in(source.lines)), editor.read(lambda reader: _KnownTasks(reader, kind))
    if not blocks and folded(_SECTION) not in map(folded, source.lines):
        raise UsageError(f"{source.name} has no tasks; each starts with a line such as `### [label]: What to do`")
    added, updated, left, seen = 0, 0, [], set()
    for block in blocks:
        task, name = known.task_of(block), folded(block.label or block.values["title"])
        edited = block.edited(known.receipts[task.path] if task else None)
        try:
            if name in seen:
                raise UsageError("an earlier task has the same label; give it another")
            seen.add(name)
            source.check([*block.own, *block.notes])
            if task and (clashes := _changed_in_both(block, task, known, edited)):
                raise UsageError(f"its {clashes[0]} was changed in {task.path} too; make the two agree")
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
    return ListCounts(added, updated, left)


def _changed_in_both(block: TaskBlock, task: Record, known: _KnownTasks, edited: list[str]) -> list[str]:
    bases, ours = block.bases(known.receipts[task.path]), next(blocks_in(_rendered(task, known))).values
    return [
        key
        for key in edited
        if bases
        and key not in ("created", "updated")
        and folded(ours.get(key, "")) != folded(block.values.get(key, ""))
        and not was_in(bases, key, ours.get(key, ""))
    ]


def _edit(
    editor: Editor, kind: Kind, known: _KnownTasks, block: TaskBlock, keys: list[str], is_new: bool
) -> RecordValues:
    given: dict[str, str | WrittenLink | None] = {key: block.values.get(key) for key in keys}
    extra: dict[str, NewValue | None] = {"imported_from": block.receipt}
    for key in ("created", "updated"):
        if given.pop(key, None) and is_new:
            extra[key] = parse_moment(block.values[key])
    title, status = (str(given.pop(key, None) or "") or None for key in ("title", "status"))
    status = status and kind.state(status)
    if given.get("goal"):
        name = block.values["goal"]
        if folded(name) not in known.goal_paths or not editor.change.exists(known.goal_paths[folded(name)]):
            known.goal_paths[folded(name)] = editor.add(known.goal_kind, RecordValues(name), id=id_for("goal", name))[1]
        given["goal"] = link_to(known.goal_paths[folded(name)])
    if not is_new:
        return RecordValues(title, status, given, extra=extra)
    status = status or (kind.closed[0] if block.is_completed else None)
    return RecordValues(
        title, status, given | {"label": block.label}, "\n".join(block.notes.values()) or None, extra=extra
    )


def render(editor: Editor, kind: Kind) -> ListCounts:
    change, known = editor.change, editor.read(lambda reader: _KnownTasks(reader, kind))
    path = change.spelled(FILE)
    document = change.document(path)
    lines, newline = document.bare_lines, document.newline
    wanted = {task.id: task for task in reversed(known.tasks) if not task.closed and _is_for_all(task)}
    replaced: dict[int, list[str]] = {}
    updated, left, remaining = 0, [], 0
    for block in blocks_in(document.lines):
        task = known.task_of(block)
        is_wanted = bool(task and wanted.pop(task.id, None))
        if block.edited(known.receipts[task.path] if task else None):
            left.append(f"line {block.own[0] + 1} was written or edited by hand; `vault task import` takes it in")
            remaining += 1
        elif is_wanted or not block.is_completed:
            stays = task and _is_for_all(task) and (is_wanted or block.notes)
            new = _rendered(task, known) if task and stays else []
            last = block.own[-1] if new else block.own[-1] + 1  # A task that goes takes its blank line along.
            gap = [n for n in range(block.own[0], min(last + 1, len(lines))) if not lines[n] and not block.notes]
            replaced |= {number: [] for number in block.own + gap} | {block.own[0]: new}
            updated += new != [lines[number] for number in block.own]
            remaining += bool(new)
    lines = [new for n, line in enumerate(lines) for new in replaced.get(n, [line]) if new.strip() != EMPTY]
    added = [line for task in wanted.values() for line in (*_rendered(task, known), "")]
    lines = _with_added(lines or [_TOP, ""], added or ([EMPTY, ""] if not remaining else []))
    document.lines = [line + newline for line in lines]
    change.write(path, document.dump())
    change.describe("render", f"Render {FILE}")
    return ListCounts(len(wanted), updated, left)


def _is_for_all(record: Record) -> bool:
    return record.scope == GLOBAL and not record.line_scopes


def _with_added(lines: list[str], added: list[str]) -> list[str]:
    """The list with the `added` lines at the end of its section of active tasks."""
    if not added:
        return lines
    if not any(folded(line) == folded(_SECTION) for line in lines):
        lines = [*lines, *([""] if lines[-1].strip() else []), _SECTION]
    start = next(n for n, line in enumerate(lines) if folded(line) == folded(_SECTION))
    stop = next((n for n in range(start + 1, len(lines)) if re.match(r"##? ", lines[n])), len(lines))
    end = max(n for n in range(start, stop) if lines[n].strip()) + 1
    return [*lines[:end], "", *(added if stop < len(lines) else added[:-1]), *lines[stop:]]


def _rendered(task: Record, known: _KnownTasks) -> list[str]:
    status = status_word(task.status or "")
    values = task.fields | {"status": status, "goal": known.goal_titles.get(task.fields.get("goal", ""))}
    values |= {"created": task.created, "updated": task.updated}
    label = re.sub(r"[\[\]]", "", task.fields.get("label") or task.id[:8])
    lines = [line_for("title", task.title, label)]
    lines += [line_for(key, values[key]) for key in LABELS.values() if values.get(key)]
    return [*lines, replace(next(blocks_in(lines)), id=inputs.short_id(task.id)).mark]
