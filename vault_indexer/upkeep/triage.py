"""`triage`: proposes dropping tasks that are neglected, or that repeat another."""

from collections.abc import Iterator
from functools import partial

from vault_indexer.notes.fact import wording_hash
from vault_indexer.records.reading import Record
from vault_indexer.records.tasks import Tasks, day_of
from vault_indexer.upkeep.kept import add_to, stamp, take
from vault_indexer.upkeep.suggestion import LIKELY, POSSIBLE, StepContext, Suggestion, brief
from vault_indexer.view.facts import Fact
from vault_indexer.write.change import Change

_DROPPED = "dropped"


def triage(context: StepContext) -> Iterator[Suggestion]:
    today, register = context.view.today, Tasks(context.access, "task")
    files = {fact.path: fact for fact, _ in context.facts if fact.category == "task"}
    if not files or _DROPPED not in register.kind.closed:
        return
    first: dict[object, Record] = {}
    repeats: set[str] = set()
    for task in sorted((each for each in reversed(register.list()) if each.path in files), key=_says_less):
        same = wording_hash(task.title), files[task.path].filing, str(task.fields.get("due") or "")
        if (kept := first.setdefault(same, task)) is not task:
            repeats.add(task.id)
            yield Suggestion(
                f"repeated task {' '.join(sorted((kept.id, task.id)))}",
                f"Drop the task “{brief(task.title, 80)}”, which is there twice",
                partial(_drop_repeat, files[task.path], files[kept.path]),
                LIKELY,
                [kept.path, task.path],
                [task.id, kept.id],
                group="Drop {} tasks that are there twice",
            )
    for task in register.stale(context.settings.records.close_days, today=today):
        is_awaited = str(task.fields.get("due", "")) >= today.isoformat()
        if task.path in files and task.id not in repeats and not is_awaited:
            summary = (
                f"Drop the task “{brief(task.title, 80)}”, untouched since {day_of(task.updated) or 'it was written'}"
            )
            edit = partial(stamp, fact=files[task.path], values={"status": _DROPPED})
            key, group = f"stale task {task.id} {task.updated}", "Drop {} tasks that nobody has touched for long"
            yield Suggestion(key, summary, edit, POSSIBLE, [task.path], [task.id], group=group)


def _says_less(task: Record) -> int:
    return -len(task.fields) - bool(task.notes) - (task.status == "in-progress")


def _drop_repeat(repeat: Fact, kept: Fact, change: Change) -> None:
    take(change, kept)
    stamp(change, repeat, {"status": _DROPPED})
    add_to(change, repeat, "related_to", [kept.id])
