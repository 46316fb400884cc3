"""`vault.chat`: a conversation in a program that calls a model itself. It does what a host's hooks do."""

import re
from types import TracebackType
from typing import Self

from vault_indexer.conversations.state import key_of
from vault_indexer.errors import UsageError
from vault_indexer.recall.conversation import TO_STORE, open_conversation
from vault_indexer.write.access import Access


class AgentChat:
    """One conversation. Its turns are kept for the owner; of a limited reader's, only requests and hand-overs are."""

    def __init__(self, access: Access, id: str, folder: str | None) -> None:
        if not id:
            raise UsageError("give the conversation an id, which is the same in each of its turns")
        if not re.fullmatch(r"\w[\w.-]{0,59}", access.writer.by.rpartition(":")[2], re.ASCII):
            raise UsageError("`by` names the folder of these conversations; give a plain word, such as support-bot")
        # Two programs, or two users of one program, may both number their conversations from 1.
        own_id = key_of(repr((access.writer.by, access.audience.home, id)))
        self._conversation = open_conversation(access, own_id, folder)
        self._conversation.is_wanted_whole = access.audience.is_owner

    def opening(self) -> str:
        """The context for the system prompt, whole each time."""
        # The program may not give its model the tool that this sentence names.
        return self._conversation.start(has_lost_context=True).replace(TO_STORE, "").strip()

    def prompt(self, text: str) -> str:
        """Takes the user's message, and gives the lines that fit it and that the model has not had yet, or nothing."""
        return self._conversation.prompt(text)

    def reply(self, text: str) -> None:
        """Takes the model's answer, and keeps the turn."""
        self._conversation.hand_over(text)

    def compacted(self) -> None:
        """The model no longer has the earlier turns, so they may be recalled. Call `opening` again."""
        self._conversation.compacted()

    def close(self) -> None:
        """Logs what the user asked to have remembered. The same id can go on later."""
        self._conversation.hand_over(is_final=True)
        self._conversation.capture()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()
