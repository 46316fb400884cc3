"""A whole `forget`: the notes, this device's records, and for a topic those of the other devices at their next sync.

A topic travels as one file in the vault, with salted hashes of its words and the time of the forget.
"""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vault_indexer.conversations.state import FORGETTINGS
from vault_indexer.errors import NotFound, Refused, UsageError, VaultError
from vault_indexer.forget import forgetting
from vault_indexer.forget.conversations import add_with_wording
from vault_indexer.forget.forgotten import Forgotten, NotInTheNotes, Trace
from vault_indexer.forget.selection import Selection
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.text import count
from vault_indexer.search.wording import Wording, statements_in
from vault_indexer.system.store import DeviceStore, Stored
from vault_indexer.upkeep.traces import REF_PREFIX, Traces
from vault_indexer.view.audience import Audience
from vault_indexer.view.filter import Filter
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change
from vault_indexer.write.undo import recent_changes, undo

TOPICS = ".vault/forgotten"
_HEEDED = "heeded topics"


class _Topic(NamedTuple):
    """A forgotten topic. `audience` is who forgot it, and on every device it reaches only that reader's records."""

    wording: Wording
    at: float
    audience: Audience

    def dump(self) -> bytes:
        scopes = None if self.audience.scopes is None else sorted(self.audience.scopes)
        stored = {"at": self.at, "salt": self.wording.salt, "words": self.wording.topic}
        return json.dumps(stored | {"scopes": scopes, "home": self.audience.home}).encode() + b"\n"

    @classmethod
    def read(cls, file: Path) -> "_Topic | None":
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(file.read_bytes())
            wording = Wording(str(stored["salt"]), topic=[(int(n), str(hashed)) for n, hashed in stored["words"]])
            scopes = None if stored["scopes"] is None else frozenset(stored["scopes"])
            return cls(wording, float(stored["at"]), Audience(scopes, stored["home"]))
        return None


def forget(access: Access, targets: Sequence[str], about: str | None, dry_run: bool) -> Forgotten:
    named = [each for each in targets if each.startswith(REF_PREFIX) and ".md" not in each.lower()]
    in_notes = [each for each in targets if each not in named]
    if named and about is not None:
        raise UsageError("give references or --about, not both")
    with_traces = partial(_with_traces, access, named, about)
    if named and not in_notes:
        return _forget_records_alone(access, with_traces, dry_run)
    try:
        gone = forgetting.forget(access, in_notes, about, dry_run, with_traces)
    except NotInTheNotes as error:
        gone = _forget_records_alone(access, with_traces, dry_run, error)
    if not dry_run:
        with suppress(VaultError):  # If this fails, the next read refreshes the index.
            access.library.prepare_for_search(quietly=True)
    return gone


def heed_other_devices(access: Access) -> tuple[list[Trace], bool]:
    """Takes newly synced topics out of this device's records. Returns what went, and whether a commit was made."""
    root = access.library.root
    store, files = DeviceStore(root), {file.stem: file for file in Path(root, TOPICS).glob("*.json")}
    heeded = (store if files else DeviceStore(root, hurried=True)).records(_HEEDED).keys()
    gone, commits = list[Trace](), []

    def plan(name: str, topic: _Topic, change: Change) -> list[Trace]:
        change.describe("forget", _subject_for(name))
        change.forgets = True
        made = {"wording": asdict(topic.wording), "scope": topic.audience.home}
        change.set_record(FORGETTINGS, name, Stored(made, topic.at))
        lines = _take_from_conversations(change, topic) if topic.audience.is_owner else []
        return [*lines, *Traces(change, topic.audience, topic.wording, before=topic.at).take()]

    for name in sorted(files.keys() - heeded):
        if topic := _Topic.read(files[name]):
            traces, saved = access.change(partial(plan, name, topic), dry_run=False, catch_up_first=False)
            gone += traces
            commits.append(saved.commit)
            store.put(_HEEDED, {name: True})
    for name in heeded - files.keys():  # The forget was undone.
        for taken in (each for each in recent_changes(root) if each.subject == _subject_for(name)):
            with suppress(Refused, NotFound):
                commits.append(undo(access, taken.id, dry_run=False, diff=None).commit)
        store.delete(_HEEDED, [name])
    return gone, any(commits)


def _take_from_conversations(change: Change, topic: _Topic) -> list[Trace]:
    """Removes a topic from this device's conversations. Each note is read, since the index cannot search by hashes."""
    selection, tree = Selection(change), change.view.library.tree
    paths = selection.view.entries(Filter(sources=("transcripts",))).paths()
    texts = ((path, Path(tree.locate(path)).read_text("utf-8", "replace")) for path in paths)
    add_with_wording(selection, (path for path, text in texts if topic.wording.is_in(text)), topic.wording, topic.at)
    selection.write()
    return [
        Trace(each.ref, "line of a conversation", f"a line in {each.path}", "") for each in selection.removed.values()
    ]


def _with_traces(access: Access, named: list[str], about: str | None, change: Change, gone: Forgotten) -> Forgotten:
    # Adds the removal of the device's own records to a forget. ¶ The words of a wholly forgotten conversation are not
    # looked for, since lines such as "run the tests" are in many.
    removed = (each for each in gone.removed if each.kind == "entry" or not each.path.startswith(TRANSCRIPTS))
    said = [statement for each in removed for statement in statements_in(each.text)]
    audience, wording, now = access.audience, Wording.of(said, about), time.time()
    traces = Traces(change, audience, wording, gone.removed, said)
    records = traces.take(named)
    # The forget is recorded, since a turn that is under way, or a transcript that is read later, may repeat the words.
    maker = {
        "conversation": os.environ.get("CLAUDE_CODE_SESSION_ID"),
        "by": access.writer.by,
        "project": audience.project_mark,
        "scope": audience.home,
    }
    change.set_record(FORGETTINGS, wording.salt, Stored({"wording": asdict(wording), **maker}, now))
    if about:
        topic = _Topic(Wording.of((), about), now, audience)
        change.write(f"{TOPICS}/{topic.wording.salt}.json", topic.dump())
        change.set_record(_HEEDED, topic.wording.salt, Stored(True, now))
        # A reply or a sub-item may go with the topic and be about something else, so its words point to no trace.
        said = [each for each in said if topic.wording.is_in(each)] or said
    counts = [count(number, kind) for kind, number in Counter(each.kind for each in records).items()]
    return replace(gone, records=records, traces=counts, left=[*gone.left, *traces.alike(said)])


def _forget_records_alone(
    access: Access,
    with_traces: Callable[[Change, Forgotten], Forgotten],
    dry_run: bool,
    error: NotInTheNotes | None = None,
) -> Forgotten:
    def plan(change: Change) -> Forgotten:
        gone = with_traces(change, Forgotten.nothing(error.left if error else []))
        if error and not gone.records:
            raise error
        change.describe("forget", f"Forget {count(len(gone.records), 'record')} of this device's")
        change.forgets = True
        return gone

    gone, saved = access.change(plan, dry_run, catch_up_first=False)
    return replace(gone, **vars(saved))


def _subject_for(name: str) -> str:
    return f"Forget what another device forgot ({name[:8]})"
