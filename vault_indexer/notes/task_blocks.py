"""The tasks in an ACTIVE-TASKS.md, as openclaw-hybrid-memory writes them.

Under each task that we render stands a *mark*: a comment with a hash of each field, which tells what was edited since.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vault_indexer.notes.fact import folded
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.notes.markdown import read_nodes
from vault_indexer.notes.text import digest

FILE = "ACTIVE-TASKS.md"
EMPTY = "_No active tasks._"
LABELS = {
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

# The format has no words for these two states.
_NEAREST_STATE = {"todo": "waiting", "dropped": "failed"}
_KEYS = {label.casefold(): key for label, key in LABELS.items()}
_NAMES = {key: label for label, key in LABELS.items()}
_HASHED, _HASH_CHARS = ("title", *LABELS.values()), 4
_TASK = re.compile(r"###\s+(?:\[(?P<label>[^\]]+)\](?::|\s|$))?\s*(?P<title>.*)")
_FIELD = re.compile(r"\s*[-*+]\s+\**([\w\s/]{1,30}?)\**:\**\s*(.*)")
_MARK = re.compile(r"<!-- vault:task (\S+) ([0-9a-f]+) -->")
_DISPUTE = re.compile(r"<!-- vault:(?:conflict|or|end) [0-9a-f]{8} -->")


@dataclass
class TaskBlock:
    """One task of an ACTIVE-TASKS.md.

    `own` are the numbers of the lines that we understand, counted from 0, and `notes` are the other lines. If a sync
    has merged two renderings of the task, the block has several marks, and several `versions` of a field.
    """

    label: str
    versions: dict[str, list[str]]
    own: list[int]
    is_completed: bool
    id: str = ""
    marks: list[str] = field(default_factory=list)
    notes: dict[int, str] = field(default_factory=dict)
    key_by_line: dict[int, str] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, str]:
        """Each field's value. Of several versions, a typed version wins over a rendered version."""
        return {key: min(texts, key=lambda t: was_in(self.marks, key, t)) for key, texts in self.versions.items()}

    @property
    def hashes(self) -> str:
        values = self.values
        return "".join(_hash(values.get(key, "")) for key in _HASHED)

    @property
    def mark(self) -> str:
        return f"<!-- vault:task {self.id} {self.hashes} -->"

    @property
    def receipt(self) -> str:
        """Kept in the task's record after an import, so that the same edit is not imported twice."""
        return f"{FILE} {digest(' '.join(self.marks).encode())[:8]} {self.hashes}"

    def bases(self, receipt: str | None) -> list[str]:
        """The field hashes that the block had when it last agreed with its record."""
        name, _, taken = (receipt or "").rpartition(" ")
        return [taken] if name == self.receipt.rpartition(" ")[0] else self.marks

    def edited(self, receipt: str | None = None) -> list[str]:
        bases, values = self.bases(receipt), self.values
        return [key for key in _HASHED if (not was_in(bases, key, values.get(key, "")) if bases else key in values)]


def was_in(marks: Sequence[str], key: str, value: str) -> bool:
    return any(mark.startswith(_hash(value), _HASHED.index(key) * _HASH_CHARS) for mark in marks)


def copies_in(lines: Sequence[str]) -> list[TaskBlock]:
    """The blocks that we rendered and that nobody has edited since."""
    return [block for block in blocks_in(lines) if block.marks and not block.edited()]


def without_copied_text(lines: Sequence[str]) -> list[str]:
    """The lines, with all that we rendered made blank. Typed lines keep a heading that names their task."""
    kept = list(lines)
    for block in (block for block in blocks_in(lines) if block.marks):
        edited = block.edited()
        for number in (number for number in block.own if block.key_by_line.get(number) not in edited):
            kept[number] = f"### Task {block.id}" if number == block.own[0] and (edited or block.notes) else ""
    return kept


def status_word(state: str) -> str:
    return _NEAREST_STATE.get(state, state).replace("-", " ").capitalize()


def line_for(key: str, value: object, label: str = "") -> str:
    """A task's title or one of its fields, as we render it."""
    return as_written(f"### [{label}]: {value}" if key == "title" else f"- **{_NAMES[key]}:** {value}")


def as_written(text: str) -> str:
    return as_plain_text(" ".join(text.split()))


def blocks_in(lines: Sequence[str]) -> Iterator[TaskBlock]:
    block, section = None, ""
    code = (
        read_nodes([line.rstrip() for line in lines]).fenced_lines()
        if any("```" in line or "~~~" in line for line in lines)
        else set()
    )
    open_key: str | None = None
    for number, line in enumerate(line.rstrip() for line in lines):
        in_fence = number in code
        item, wrapped, open_key = None if in_fence else _FIELD.fullmatch(line), open_key, None
        if not in_fence and re.match(r"#{1,3}\s", line):
            yield from filter(None, [block])
            task, block = _TASK.fullmatch(line), None
            section = section if task else folded(line)
            if task and "goal" not in section and (task["label"] or "active tasks" in section):
                label = (task["label"] or "").strip()
                block = TaskBlock(label, {"title": [task["title"] or label]}, [number], "completed" in section)
                block.key_by_line[number] = "title"
        elif not block or line.strip() in ("", EMPTY):
            continue
        elif mark := _MARK.fullmatch(line.strip()):
            block.id = mark[1]
            block.marks.append(mark[2])
            block.own.append(number)
        elif item and (open_key := _KEYS.get(folded(item[1]))):
            block.versions.setdefault(open_key, []).append(item[2])
            block.key_by_line[number] = open_key
            block.own.append(number)
        elif wrapped and not in_fence and re.match(r"\s+(?![-*+]\s)\S", line):
            block.versions[open_key := wrapped][-1] += f" {line.strip()}"
            block.key_by_line[number] = wrapped
            block.own.append(number)
        elif _DISPUTE.fullmatch(line):
            block.own.append(number)
        else:
            block.notes[number] = line
    yield from filter(None, [block])


def _hash(value: str) -> str:
    return digest(value.encode())[:_HASH_CHARS]
