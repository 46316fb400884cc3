"""Takes back one of this device's recent changes, where later edits have left its lines alone."""

from dataclasses import dataclass
from datetime import datetime

from vault_indexer.errors import NotFound, Refused
from vault_indexer.history import log
from vault_indexer.notes import declined
from vault_indexer.system.store import DeviceStore
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.journal import Done, Journal
from vault_indexer.write.reverting import reverted

_SHORTEST_ID = 4


@dataclass(frozen=True)
class Recent:
    """A change that can be taken back. Its `id` is its commit, or a number if it was not committed."""

    id: str
    time: datetime
    subject: str
    paths: list[str]
    action: str


@dataclass(frozen=True, kw_only=True)
class Undone(Saved):
    undone: str


def recent_changes(root: str) -> list[Recent]:
    journal = Journal(root)
    records = ((done, journal.record_of(done)) for done in journal.recent())
    return [
        Recent(
            done.commit[:7] or str(done.number),
            done.time,
            record.subject,
            [edit.path for edit in record.edits],
            log.action_in(record.message),
        )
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
            elif (data := reverted(edit, now)) is not None:
                change.write(edit.path, data)
            else:
                raise Refused(
                    f"{edit.path} was edited after '{record.subject}', and undo would lose that; edit it by hand"
                )
        if (step := log.action_in(record.message)) in declined.STEPS_THAT_STAY_UNDONE:
            for path in (edit.path for edit in record.edits if edit.path.lower().endswith(".md")):
                change.write(declined.marker_for_undo(step, path), b"")
        store = DeviceStore(change.root)
        for kind, key, before, after in record.records:
            if store.stored(kind, key) == after:  # A record that was written since the change is newer, and stays.
                change.set_record(kind, key, before)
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
