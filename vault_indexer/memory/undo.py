"""Takes back one of this device's recent changes, where later edits have left its lines alone."""

from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from vault_indexer.errors import BadNote, NotFound, Refused
from vault_indexer.history import log
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change, FileEdit, Saved
from vault_indexer.memory.journal import Done, Journal
from vault_indexer.notes.diffing import opcodes
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.splice import Document

_SHORTEST_ID = 4


@dataclass(frozen=True)
class Recent:
    """A change that can be taken back. Its `id` is its commit, or a number if it was not committed."""

    id: str
    time: datetime
    subject: str
    paths: list[str]


@dataclass(frozen=True, kw_only=True)
class Undone(Saved):
    undone: str


def recent_changes(root: str) -> list[Recent]:
    journal = Journal(root)
    records = ((done, journal.record_of(done)) for done in journal.recent())
    return [
        Recent(done.commit[:7] or str(done.number), done.time, record.subject, [edit.path for edit in record.edits])
        for done, record in records
        if record
    ]


def undo(access: Access, which: str | None, dry_run: bool, diff: str | None) -> Undone:
    journal = Journal(access.library.root)

    def plan(change: Change) -> str:
        done = _chosen(journal.recent(), which)
        if not (record := journal.record_of(done)):
            raise NotFound("the record of that change is damaged; see `vault history` and `git revert`")
        removed = (edit.path for edit in record.edits if edit.after is None and not change.exists(edit.path))
        removed_a_note = any(path.lower().endswith(".md") for path in removed)
        for edit in record.edits:
            now = change.read(edit.path)
            # Taking back a move would otherwise bring back a note that was forgotten under its new name.
            is_lost = now is None and edit.before is None and removed_a_note and edit.path.lower().endswith(".md")
            if now in (edit.after, edit.before) and not is_lost:
                change.write(edit.path, edit.before)
            elif (reverted := _reverted(edit, now, access.library.tree.scope_of(edit.path))) is not None:
                change.write(edit.path, reverted)
            else:
                raise Refused(
                    f"{edit.path} was edited after '{record.subject}', and undo would lose that; edit it by hand"
                )
        change.describe("undo", f"Undo: {record.subject}", *log.facts_in(record.message))
        change.restores, change.undoes, change.previewed = True, done.name, diff
        change.unseen = list(record.unseen)
        return record.subject

    subject, saved = access.change(plan, dry_run, catch_up_first=False)
    return Undone(**vars(saved), undone=subject)


def _chosen(recent: list[Done], which: str | None) -> Done:
    if which is None:
        if not recent:
            raise NotFound("there is no change of this device's to undo; see `vault history` and `git revert`")
        return recent[0]
    name = which.strip().lower()
    found = [d for d in recent if (len(name) >= _SHORTEST_ID and d.commit.startswith(name)) or name == str(d.number)]
    if len(found) != 1:
        raise NotFound(f"{which[:60]} is not one of this device's recent changes; `vault undo --list` shows them")
    return found[0]


def _reverted(edit: FileEdit, data: bytes | None, path_scope: str | None) -> bytes | None:
    """A note with only this edit taken back. None if that would touch a later edit, or change who may read a line."""
    if data is None or edit.after is None or not edit.path.lower().endswith((".md", ".toml")):
        return None
    try:
        before, after, now = (Document.load(each or b"") for each in (edit.before, edit.after, data))
        if edit.before is None:
            if after.header.stop:
                return None
            # The title of a new log stays for the lines that came later.
            before.lines = list(takewhile(lambda line: not line.strip() or line.startswith("#"), after.lines))
        if (origins := _spliced(before.lines, after.lines, now.lines)) is None:
            return None
        sides = {"before": before, "now": now, "later": now}
        lines = [sides[side].lines[number] for side, number in origins]
        lines[:-1] = [line if line.endswith(("\n", "\r")) else line + now.newline for line in lines[:-1]]
        sides["result"] = result = Document(lines, now.mark)
        scopes = {
            name: parse_note(edit.path, d.dump(), path_scope).line_scopes(len(d.lines)) for name, d in sides.items()
        }
    except BadNote:
        return None
    kept = zip(origins, scopes["result"], lines, strict=True)
    keeps_scopes = all(side == "now" or scopes[side][n] == scope or not line.strip() for (side, n), scope, line in kept)
    return result.dump() if keeps_scopes else None


def _spliced(before: list[str], after: list[str], now: list[str]) -> list[tuple[str, int]] | None:
    """Where each line of the result comes from: `before`, or `now`, which is called `later` for a line added since."""
    before, after, now = ([line.rstrip("\r\n") for line in side] for side in (before, after, now))
    place: dict[int, int] = {}
    for kind, first, last, start, stop in opcodes(after, now):
        if kind == "equal":
            place.update(zip(range(first, last), range(start, stop), strict=True))
    earlier = set(place.values())
    origins = [("now" if number in earlier else "later", number) for number in range(len(now))]
    for kind, first, last, start, stop in reversed(opcodes(after, before)):
        if kind == "equal":
            continue
        if last > first:
            position = place.get(first)
            if position is None or any(place.get(n) != position + n - first for n in range(first, last)):
                return None
        elif first - 1 in place or not first:
            position = place.get(first - 1, -1) + 1
        elif (position := place.get(first)) is None:
            return None
        origins[position : position + last - first] = [("before", number) for number in range(start, stop)]
    return origins
