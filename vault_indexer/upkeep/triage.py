"""`triage`: proposes dropping tasks that are neglected, or that repeat another."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from vault_indexer.memory.change import Change
from vault_indexer.records.reading import Record
from vault_indexer.records.tasks import Tasks, day_of
from vault_indexer.upkeep.confidence import ADVISED, LIKELY
from vault_indexer.upkeep.pairs import related_pairs
from vault_indexer.upkeep.suggestion import Occasion, Suggestion
from vault_indexer.upkeep.survey import Held, brief
from vault_indexer.upkeep.wording import differ_in_particulars, plain_form

_DROPPED = "dropped"
_ALIKE_FROM = 0.85


def triage(occasion: Occasion) -> Iterator[Suggestion]:
    survey = occasion.survey
    files = {held.fact.path: held for held in survey.every_fact if held.fact.category == "task"}
    register = Tasks(survey.access, "task")
    if not files or _DROPPED not in register.kind.closed:
        return
    tasks = {task.path: task for task in reversed(register.list()) if task.path in files}
    titled = [replace(files[path], fact=replace(files[path].fact, text=task.title)) for path, task in tasks.items()]
    repeats: set[str] = set()
    for older, newer, similarity, *_ in related_pairs(survey, _may_be_one, titled):
        kept, repeat = sorted((tasks[older.fact.path], tasks[newer.fact.path]), key=_says_less)
        if similarity >= _ALIKE_FROM and repeats.isdisjoint((kept.id, repeat.id)):
            repeats.add(repeat.id)
            yield Suggestion(
                f"repeated task {' '.join(sorted((kept.id, repeat.id)))}",
                f"Drop the task “{brief(repeat.title, 80)}”, which repeats “{brief(kept.title, 80)}”",
                partial(_drop_repeat, files[repeat.path], files[kept.path]),
                LIKELY,
                [older.quoted, newer.quoted],
                [repeat.id, kept.id],
            )
    for task in register.stale(survey.settings.records.close_days, today=survey.today):
        is_awaited = str(task.fields.get("due", "")) >= survey.today.isoformat()
        if task.path in files and task.id not in repeats and not is_awaited:
            summary = (
                f"Drop the task “{brief(task.title, 80)}”, untouched since {day_of(task.updated) or 'it was written'}"
            )
            edit = partial(files[task.path].stamp, values={"status": _DROPPED})
            yield Suggestion(f"stale task {task.id} {task.updated}", summary, edit, ADVISED, [task.path], [task.id])


def _may_be_one(one: Held, other: Held) -> bool:
    """A task opens with a verb, whose capital is no name."""
    first, second = (held.fact.text[:1].lower() + held.fact.text[1:] for held in (one, other))
    return plain_form(first) == plain_form(second) or not differ_in_particulars(first, second)


def _says_less(task: Record) -> int:
    return -len(task.fields) - bool(task.notes) - (task.status == "in-progress")


def _drop_repeat(repeat: Held, kept: Held, change: Change) -> None:
    kept.take(change)
    repeat.stamp(change, {"status": _DROPPED})
    repeat.add_to(change, "related_to", [kept.fact.id])
