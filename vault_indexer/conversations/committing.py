"""Brings conversations, or only their closing words, into the vault, for a user who wants them on every device."""

import time
from dataclasses import replace

from vault_indexer.conversations.closing import closing_turns, without_prompts
from vault_indexer.conversations.note import read_note
from vault_indexer.conversations.state import States, key_of
from vault_indexer.conversations.storage import (
    COMMITTED_CLOSINGS,
    ConversationFiles,
    closing_name,
    closing_text,
    surplus,
)
from vault_indexer.notes.layout import COMMITTED_FOLDER
from vault_indexer.notes.text import count
from vault_indexer.write import leaks
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved

_CLOSING_SECONDS = 600


def commit_conversations(access: Access) -> None:
    """Moves the device's conversation notes into the vault. A conversation that goes on then starts another note."""
    storage = ConversationFiles(access.library.root)
    if access.library.settings.transcripts.keep_in != "vault" or not storage.on_device():
        return

    def plan(change: Change) -> None:
        for file in (files := storage.on_device()):
            own, new = storage.stored_path(file), f"{COMMITTED_FOLDER}/{file.relative_to(storage.folder)}"
            if not change.exists(new) and not leaks.secrets_in(change.read(own)):
                change.write(new, change.read(own))
                change.write(own, None)
        change.describe("conversation", f"Keep {count(len(files), 'note')} of conversations")
        change.is_undoable = False

    access.change(plan, dry_run=False, catch_up_first=False)


def commit_closing(access: Access, host: str, id: str, is_final: bool) -> None:
    """Commits a conversation's closing. Until the conversation ends, that is done only every few minutes."""
    storage = ConversationFiles(access.library.root)
    notes = [
        (about, turns) for file, about, turns in storage.closings(key_of(id)) if file.is_relative_to(storage.folder)
    ]
    notes += map(read_note, storage.notes_of(host, id))
    said = sorted(((about, turn) for about, turns in notes for turn in turns), key=lambda each: each[1].at)
    if not said or not (about := said[-1][0]).project:
        return
    path, ending = f"{COMMITTED_CLOSINGS}/{closing_name(about)}", without_prompts(closing_turns([t for _, t in said]))
    file = storage.root / path
    if not ending or (not is_final and file.exists() and time.time() - file.stat().st_mtime < _CLOSING_SECONDS):
        return

    def plan(change: Change) -> None:
        others = [each for each in storage.closings_beside(file) if each[0] != file]
        for old in surplus([*others, (file, about, ending)], about):
            change.write(storage.stored_path(old), None)
        change.write(path, closing_text(about._replace(folder=""), ending))
        change.describe("hand-over", "Keep where a conversation stopped")
        change.is_undoable = False

    access.change(plan, dry_run=False, catch_up_first=False)


def withhold_hand_over(access: Access, conversation: str) -> Saved:
    states = States(access.library.root)
    states.save(conversation, replace(states.of(conversation), is_private=True))
    return remove_closings(access, conversation)


def remove_closings(access: Access, conversation: str) -> Saved:
    """Removes a conversation's closings from this device and from the vault, with no undo."""
    storage = ConversationFiles(access.library.root)
    paths = [storage.stored_path(file) for file, _, _ in storage.closings(conversation)]

    def plan(change: Change) -> None:
        for path in paths:
            change.write(path, None)
        change.describe("hand-over", "Remove where a conversation stopped")
        change.is_undoable, change.forgets = False, True

    return access.change(plan, dry_run=False, catch_up_first=False)[1] if paths else Saved([])
