"""What is kept of one conversation: its turns, and what the user asked to have remembered."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING

from vault_indexer.conversations.state import (
    PROMPT,
    RECALLED,
    REQUEST,
    ConversationState,
    States,
    Unwritten,
    key_of,
    mark_of,
)
from vault_indexer.conversations.taking_in import ABANDONED_SECONDS
from vault_indexer.errors import VaultError
from vault_indexer.notes.projects import GENERAL
from vault_indexer.recall import blocks
from vault_indexer.recall.capture import MAX_LINES, log_heard
from vault_indexer.recall.requests import holds_everywhere, read_message, requests_in
from vault_indexer.secrets.answers import masked_answer
from vault_indexer.secrets.finding import ALLOW_MARK, mask_secrets
from vault_indexer.system.locks import LOCK_WAIT_SECONDS
from vault_indexer.write.access import Access
from vault_indexer.write.change import Saved
from vault_indexer.write.writer import Writer

if TYPE_CHECKING:
    from vault_indexer.conversations.keeping import Keeper
    from vault_indexer.conversations.sources import TranscriptSource

_READ_SECONDS, _PROMPT_CHARS = 1.0, 200_000


@dataclass
class Listener:
    """Receives one conversation's events from the hooks. `transcript` is the host's file.

    With `captures`, the user's requests to remember are logged. With `is_read_only`, nothing is kept.
    """

    access: Access
    id: str | None
    captures: bool
    folder: str = ""
    is_read_only: bool = False
    is_scripted: bool = False
    transcript: Path | None = None
    is_wanted_whole: bool = False
    has_just_turned_private: bool = False

    def hear(self, text: str) -> bool:
        """Stores a prompt and its requests until its turn ends. Returns False if no receipt may quote the prompt."""
        from vault_indexer.conversations.exchanges import typed_words

        if self.is_read_only:
            return False
        message, states, now = read_message(text), self._states, time.time()
        if self._hears and (message.scratches or message.forgets):
            audience, last_prompt = self.access.audience, states.visit(self._key).prompted
            states.drop(
                each
                for each in states.unwritten(REQUEST)
                if each.scope == audience.home and each.project in (GENERAL, audience.project_mark)
                if message.takes_back(each.words, (each.conversation, each.at) == (self._key, last_prompt))
            )
        states.add(self._requests(message.requests, now))
        state = self._state
        if message.is_private:
            self.has_just_turned_private = not state.is_closed
            self.make_private()
        elif self.id and not state.is_closed:
            if not state.id:  # With a stored state, the prompt can be kept even if the turn never ends.
                states.save(self._key, self._described(state))
            words = typed_words(text[:_PROMPT_CHARS])
            kept = mask_secrets(words.replace(ALLOW_MARK, "")) if self._is_kept_whole else ""
            kept = masked_answer(kept) if state.awaits_a_secret else kept
            asks_to_forget = bool(message.scratches or message.forgets)
            states.add([Unwritten(self._key, PROMPT, mark_of(words), now, kept, self._scope, "", asks_to_forget)])
        states.keep_visit(self._key, states.visit(self._key)._replace(prompted=now))
        return not (message.is_private or state.is_private or state.awaits_a_secret)

    @property
    def has_had_a_prompt(self) -> bool:
        return bool(self._states.visit(self._key).prompted)

    def capture(
        self, messages: Iterable[str] = (), *, wait: float = LOCK_WAIT_SECONDS, only_abandoned: bool = False
    ) -> Saved | None:
        """Logs the requests in this conversation's prompts and `messages`, and in conversations that never ended."""
        if not self._hears:
            return None
        states, now = self._states, time.time()
        if requests := requests_in(messages):
            from vault_indexer.conversations.forgotten import Forgettings

            # These messages have no time, so any forget may have come after them.
            forgotten = Forgettings(self.access.library.root, 0, self._scope)
            states.add(self._requests(filterfalse(forgotten.reaches, requests), now))
        ours = (each for each in states.unwritten(REQUEST) if each.scope == self.access.audience.home)
        key = None if only_abandoned else self._key
        due = [each for each in ours if each.conversation == key or each.at < now - ABANDONED_SECONDS][:MAX_LINES]
        saved = log_heard(self._access_waiting(wait), due) if due else None
        states.drop(due)
        return saved

    def hand_over(self, words: str = "", *, is_final: bool = False) -> None:
        """Ends a turn, whose last reply is `words`, and keeps the turn. With `is_final`, the conversation ends too."""
        from vault_indexer.projects.drift_survey import survey

        if not self.id or self.is_read_only:
            return
        with self._keeper() as keeper:
            keeper.end_turn(self._source, words, time.monotonic() + _READ_SECONDS)
        self._states.add(self._requests(requests_in(keeper.unheard), time.time()))
        self._share(is_final, is_private=keeper.state.is_private)
        # A worktree may be removed, with all record of its commits, before the next conversation starts.
        survey(self.access.library.root, self.access.audience.project, self.access.audience.checkout)

    def compacted(self, summary: str = "") -> None:
        """Handles a compaction. The agent then lacks the conversation's earlier lines, so they may be recalled."""
        if not self.id or self.is_read_only:
            return
        with self._keeper() as keeper:
            keeper.end_turn(self._source, "", time.monotonic() + _READ_SECONDS)
            keeper.state.in_context = []
            keeper.keep_summary(summary or keeper.summary)

    def keep_nothing(self) -> None:
        """Keeps nothing more of this conversation, whatever its transcript has."""
        if self.id and not self._state.is_closed:
            with suppress(VaultError), self._keeper() as keeper:
                keeper.written += self._states.unwritten(PROMPT, self._key)
                keeper.close()

    def make_private(self) -> None:
        """Keeps nothing more of this conversation, which also leaves no hand-over."""
        if not self.id:
            return
        with suppress(VaultError):  # A store that fails here keeps no turn either, and the prompt must go through.
            with self._keeper() as keeper:
                keeper.end_turn(self._source, "", time.monotonic() + _READ_SECONDS)
                keeper.close(is_private=True)
            self._share(is_final=False, is_private=True)

    @contextmanager
    def _keeper(self) -> Iterator["Keeper"]:
        from vault_indexer.conversations.keeping import keeper_of

        with keeper_of(self.access.library, self._host, self.id or "", self._is_kept_whole) as keeper:
            keeper.agent_scope, keeper.project = self._scope or "", self.access.audience.project
            keeper.state = self._described(keeper.state)
            yield keeper

    def _described(self, state: ConversationState) -> ConversationState:
        """The state, with what only the hooks know added."""
        folder, is_scripted = self.folder or state.folder, state.is_scripted or self.is_scripted
        state = replace(state, host=self._host, id=self.id or "", folder=folder, is_scripted=is_scripted)
        return replace(state, is_owners=self.access.audience.is_owner)

    def _share(self, is_final: bool, is_private: bool) -> None:
        settings = self.access.library.settings
        if not (is_private or is_final or settings.recall.hand_over == "vault"):
            return
        from vault_indexer.conversations import committing

        access = self._access_waiting(1)
        if is_private:
            committing.remove_closings(access, self._key)
        elif settings.recall.hand_over == "vault":
            committing.commit_closing(access, self._host, self.id or "", is_final)
        if is_final:
            committing.commit_conversations(access)

    @property
    def _source(self) -> "TranscriptSource | None":
        if not self.transcript:
            return None
        from vault_indexer.conversations.sources import source_in

        return source_in(self._host, str(self.transcript))

    def _note_recalled(self, context: str) -> None:
        """Stores hashes of recalled lines, so that a reply which repeats such a line is not taken for news."""
        if context and self._may_be_kept and self._is_kept_whole:
            from vault_indexer.conversations.exchanges import hashed_words

            lines = (" ".join(map(str, sorted(hashed_words(line)))) for line in blocks.quoted_words(context))
            self._states.add([Unwritten(self._key, RECALLED, mark_of(context), time.time(), "\n".join(lines))])

    @cached_property
    def _states(self) -> States:
        return States(self.access.library.root, hurried=True)

    @property
    def _state(self) -> ConversationState:
        return self._states.of(self._key)

    @property
    def _key(self) -> str:
        return key_of(self.id or "")

    @property
    def _host(self) -> str:
        return self.access.writer.by.rpartition(":")[2]

    @property
    def _scope(self) -> str | None:
        return self.access.audience.home

    @property
    def _may_be_kept(self) -> bool:
        return bool(self.id) and not (self.is_read_only or self._state.is_closed)

    @property
    def _is_kept_whole(self) -> bool:
        """True if the host's conversations are kept, and this is no shared conversation, where "I" may be anybody."""
        is_wanted = self.is_wanted_whole or self._host in self.access.library.settings.transcripts.hosts
        return is_wanted and self.access.audience.sees(None)

    @property
    def _hears(self) -> bool:
        """True if requests are captured."""
        return self.captures and not (self.is_read_only or self.is_scripted) and self.access.audience.sees(None)

    def _access_waiting(self, seconds: float) -> Access:
        """The same access, which waits only this long for the vault's lock."""
        return replace(self.access, writer=Writer(self.access.library.root, self.access.writer.by, seconds))

    def _requests(self, requests: Iterable[str], at: float) -> list[Unwritten]:
        mark = self.access.audience.project_mark
        return [
            Unwritten(
                self._key, REQUEST, mark_of(words), at, words, self._scope, GENERAL if holds_everywhere(words) else mark
            )
            for words in (requests if self._hears else ())
        ]
