"""What the device store knows of a conversation: how far it was read, and what was said that is not written yet."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from vault_indexer.notes.text import digest
from vault_indexer.system.store import DeviceStore, RecordEdit, Stored

STATES, UNWRITTEN, FORGETTINGS = "conversations", "unwritten", "forgettings"
_VISITS = "visits"
# A prompt waits for the end of its turn.
PROMPT = "prompt"
# A request to remember waits for the end of its conversation, since the user may yet take the request back.
REQUEST = "request"
# Two kinds are kept for a day. An EDIT names a file, so that a parallel conversation does not claim that change.
# RECALLED has the hashed words of recalled lines.
EDIT, RECALLED = "edit", "recalled"
# A subagent has started, and waits for its task.
DELEGATED = "delegated"
_DAY_SECONDS = 86_400


@dataclass
class ConversationState:
    """A conversation's state. Once it `is_closed`, nothing more is kept. If it `is_private`, it leaves no hand-over."""

    host: str = ""
    id: str = ""
    # The conversation began in this folder, and keeps the folder's project.
    folder: str = ""
    is_closed: bool = False
    is_private: bool = False
    is_scripted: bool = False
    is_owners: bool = False
    has_changed_files: bool = False
    # The transcript was read up to `position`, and then had this `stamp`. Unless `is_read_whole`, it was read only for
    # the hand-over.
    position: int = 0
    stamp: str = ""
    is_read_whole: bool = False
    skipped: int = 0
    # `ahead` has the hashes of the prompts whose turns the hooks wrote before the transcript had them. If
    # `is_answered`, the hooks also wrote the last reply.
    ahead: list[str] = field(default_factory=list)
    is_answered: bool = False
    # The last reply asked for a password or the like, so the next prompt may be just that secret.
    awaits_a_secret: bool = False
    # When the last turn ended, and the names of the notes that the agent still has in its context.
    ended: float = 0
    in_context: list[str] = field(default_factory=list)


class Unwritten(NamedTuple):
    """Something that a conversation has said or done, and that waits in the device store.

    `mark` is a hash by which the same words are known again. A prompt has no `words` unless its conversation is kept.
    """

    conversation: str
    kind: str
    mark: str
    at: float
    words: str = ""
    scope: str | None = None
    project: str = ""
    asks_to_forget: bool = False

    @property
    def key(self) -> str:
        return f"{self.conversation} {self.kind} {self.mark}"


class Visit(NamedTuple):
    """What only the hooks know of a conversation: where it began, and when it had its latest prompt."""

    folder: str = ""
    began_where_off: bool = False
    prompted: float = 0


class States:
    """The conversations' records in the device store. A conversation is named by `key_of` its id."""

    def __init__(self, root: str, *, hurried: bool = False) -> None:
        self.store = DeviceStore(root, hurried=hurried)

    def of(self, conversation: str) -> ConversationState:
        return _state(self.store.get(STATES, conversation))

    def all(self) -> dict[str, ConversationState]:
        return {key: _state(value) for key, value in self.store.values(STATES).items()}

    def save(self, conversation: str, state: ConversationState, written: Iterable[Unwritten] = ()) -> None:
        edits = [RecordEdit(UNWRITTEN, each.key, None, None) for each in written]
        self.store.apply([RecordEdit(STATES, conversation, None, Stored(asdict(state), time.time())), *edits])

    def visit(self, conversation: str) -> Visit:
        return Visit(*self.store.get(_VISITS, conversation) or ())

    def keep_visit(self, conversation: str, visit: Visit) -> None:
        self.store.put(_VISITS, {conversation: visit})

    def unwritten(self, kind: str, conversation: str | None = None, since: float = 0) -> list[Unwritten]:
        """What waits of one kind, the oldest first. Only that kind is loaded, since a day's records are many."""
        if conversation is None:
            found = self.store.having(UNWRITTEN, f" {kind} ", since)
        else:
            found = self.store.records(UNWRITTEN, f"{conversation} {kind} ", since)
        return [Unwritten(*each.value) for each in found.values()]

    def add(self, unwritten: Iterable[Unwritten]) -> None:
        self.store.apply(RecordEdit(UNWRITTEN, each.key, None, Stored(each, each.at)) for each in unwritten)

    def drop(self, unwritten: Iterable[Unwritten]) -> None:
        self.store.delete(UNWRITTEN, [each.key for each in unwritten])

    def tidy(self) -> None:
        notes = (Unwritten(*value) for value in self.store.values(UNWRITTEN).values())
        oldest = time.time() - _DAY_SECONDS
        self.drop(each for each in notes if each.kind in (EDIT, RECALLED, DELEGATED) and each.at < oldest)
        self.store.expire(_VISITS, 30 * _DAY_SECONDS)


def key_of(id: str) -> str:
    return digest(id.encode(errors="replace"))[:16]


def mark_of(words: str) -> str:
    return digest("".join(words.split()).encode(errors="replace"))[:12]


def name_of(id: str) -> str:
    """What stands for a conversation in its notes' names. Recall cites those, so a long id is shortened."""
    return id if re.fullmatch(r"[\w-]{1,12}", id, re.ASCII) else key_of(id)[:10]


def _state(value: object) -> ConversationState:
    with suppress(TypeError):
        return ConversationState(**value)  # type: ignore[arg-type]
    return ConversationState()
