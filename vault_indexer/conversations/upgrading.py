"""Keeps out of recall what a user of format 2 had forgotten or marked as private.

That format recalled no conversation, so its `forget` left no record that a transcript could be held against.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from math import inf
from pathlib import Path

from vault_indexer.conversations.state import FORGETTINGS
from vault_indexer.conversations.storage import ConversationFiles
from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.history.log import forgets_in
from vault_indexer.notes import declined
from vault_indexer.notes.inline import stamp_in
from vault_indexer.notes.speakers import ASSISTANT
from vault_indexer.search.wording import Wording, statements_in
from vault_indexer.system.safe_write import write_file
from vault_indexer.system.store import DeviceStore, RecordEdit, Stored

_DONE = "device", "earlier forgets"
_LINE_OF_A_COPY = re.compile(r"- \d\d:\d\d (?P<speaker>\w+): ")


def record_earlier_forgets(root: str) -> None:
    """Once for each device, takes from git's history the statements that were forgotten before it kept records."""
    store = DeviceStore(root)
    if store.get(*_DONE):
        return
    recorded = (int(at) for made, at in store.records(FORGETTINGS).values() if "by" in made)
    forgets = _lasting_forgets(root, before=min(recorded, default=inf))
    if forgets:
        _drop_lines(
            ConversationFiles(root).on_device(), lambda line, at: any(at < end and w.is_in(line) for w, end in forgets)
        )
    for wording, end in forgets:
        # It may have been of a topic, so the reply to a forgotten request goes too.
        made = {"wording": asdict(wording), "takes_replies": True}
        store.apply([RecordEdit(FORGETTINGS, wording.salt, None, Stored(made, end))])
    store.put(_DONE[0], {_DONE[1]: True})


def end_copy(root: str, host: str, id: str, end: datetime) -> None:
    """Format 2 went on copying after `<private>` text, though the replies may repeat that."""
    _drop_lines(ConversationFiles(root).notes_of(host, id), lambda _, at: at >= int(end.timestamp()))


def _lasting_forgets(root: str, before: float) -> list[tuple[Wording, float]]:
    """Each with its time. One that was undone has lost its tombstones."""
    found, tombstones = [], declined.markers_in(root)
    with suppress(GitError):
        for forget in forgets_in(Repository(root)) if tombstones else ():
            gone = {each for old, new in forget.notes for each in {*statements_in(old)} - {*statements_in(new)}}
            if gone and forget.at < before and not tombstones.isdisjoint(forget.tombstones):
                found.append((Wording.of(gone, None), forget.at + 1.0))  # Git has cut the time to a whole second.
    return found


def _drop_lines(files: Iterable[Path], is_unwanted: Callable[[str, float], bool]) -> None:
    """From the copies of format 2, which alone have lines that start with a time. A request takes its replies along."""
    for file in files:
        lines, rest, is_request_gone = file.read_bytes().splitlines(keepends=True), [], False
        for written in lines:
            line = written.decode(errors="replace")
            if (said := _LINE_OF_A_COPY.match(line)) and (stamp := stamp_in(line)):
                is_gone = is_unwanted(line, datetime.fromisoformat(stamp).timestamp())
                if said["speaker"] != ASSISTANT:
                    is_request_gone = is_gone
                if is_gone or is_request_gone:
                    continue
            rest.append(written)
        if rest != lines:
            write_file(file, b"".join(rest), 0o600)
