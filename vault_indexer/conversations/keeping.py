"""Writes what is new in one conversation. Hooks and the transcript both come through here, so nothing doubles."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from vault_indexer import places
from vault_indexer.conversations import closing, upgrading
from vault_indexer.conversations.events import ANSWERED, NOTICE, Message, Transcript
from vault_indexer.conversations.exchanges import Exchange, exchanges_in, is_off_the_record, turn_of, typed_words
from vault_indexer.conversations.forgotten import Forgettings
from vault_indexer.conversations.note import About, Turn
from vault_indexer.conversations.sources import TranscriptSource
from vault_indexer.conversations.state import (
    EDIT,
    PROMPT,
    RECALLED,
    REQUEST,
    ConversationState,
    States,
    Unwritten,
    key_of,
    mark_of,
)
from vault_indexer.conversations.storage import ConversationFiles
from vault_indexer.index.library import Library
from vault_indexer.notes.inline import stamp_in
from vault_indexer.notes.projects import Project
from vault_indexer.notes.speakers import PARTICIPANT, SCRIPT, USER
from vault_indexer.projects.locating import Locator, Place
from vault_indexer.secrets.answers import asks_for_a_secret, masked_answer
from vault_indexer.system import working_copy
from vault_indexer.system.locks import file_lock

_WAIT_SECONDS = 2
# A hook and the transcript give one prompt times that are at most this far apart.
_SAME_PROMPT_SECONDS = 2
# How long a turn is taken to have lasted, where the host did not tell of its prompt.
_TURN_SECONDS = 600
_MOST_AHEAD = 500


@dataclass
class Keeper:
    """Keeps one conversation, under a lock. Unless the conversation is kept whole, only its closing is written."""

    library: Library
    locator: Locator
    states: States
    state: ConversationState
    is_whole: bool
    agent_scope: str = ""
    # A conversation that has no folder belongs to this project.
    project: Project | None = None
    # The prompts that no hook received and only the transcript had, and the summary of the host's last compaction.
    unheard: list[str] = field(default_factory=list)
    summary: str = ""
    written: list[Unwritten] = field(default_factory=list)
    _speaker: str = USER
    _branch: str = ""

    @property
    def key(self) -> str:
        return key_of(self.state.id)

    def catch_up(self, source: TranscriptSource, deadline: float) -> bool:
        """Writes what the transcript has, as far as there is time. Returns False if more is left to read."""
        exchanges, has_ended = self._read(source, deadline)
        self._write(self._with_prompts(exchanges) if has_ended else exchanges)
        return has_ended

    def end_turn(self, source: TranscriptSource | None, reply: str, deadline: float) -> None:
        """Writes the turn that has just ended, for a hook, which has the last `reply` before the transcript does."""
        state, prompts = self.state, self.states.unwritten(PROMPT, self.key)
        exchanges, has_ended = self._read(source, deadline) if source else ([], True)
        if not has_ended:  # What is unread may be off the record, so this turn waits for the transcript.
            self._write(exchanges)
            return
        exchanges, now = self._with_prompts(exchanges), datetime.now().astimezone()
        if reply.strip() and not state.is_closed:
            if is_off_the_record(Message(ANSWERED, reply, now)):
                self.close(is_private=True)
            else:
                start = datetime.fromtimestamp(max(state.ended, time.time() - _TURN_SECONDS)).astimezone()
                exchanges = exchanges or [Exchange(start if state.ended else now, now)]
                exchanges[-1].answer(reply)
                state.is_answered = True
        if exchanges and (prompts or reply):
            exchanges[-1].until = now
            self._ask_git_for_files(exchanges, prompts[0].at if prompts else state.ended)
        self._write(exchanges, is_from_a_hook=True)
        state.ended = time.time()

    def write_prompts(self) -> None:
        """Writes the waiting prompts, for a turn that will get no answer, or no answer that may be kept."""
        self._write(self._with_prompts([]))

    def keep_summary(self, summary: str) -> None:
        """Keeps a compaction's summary as the closing of a conversation that has no note.

        A conversation with a note gets no summary, which would retell lines that may later be forgotten.
        """
        now, state = datetime.now().astimezone(), self.state
        exchange = Exchange(now, now, replies=[summary], is_answered=True)
        is_wanted = summary.strip() and not (self.is_whole or state.is_closed or state.is_scripted)
        if is_wanted and not is_off_the_record(Message(ANSWERED, summary, now)):
            earlier = self._forgettings().taken_from(turn_of(exchange, USER), ever=True)
            self._keep_closing([earlier])

    def close(self, is_private: bool = False) -> None:
        self.state.is_closed, self.state.is_private = True, self.state.is_private or is_private

    def _read(self, source: TranscriptSource, deadline: float) -> tuple[list[Exchange], bool]:
        state, messages = self.state, list[Message]()
        is_first_read, has_ended = False, state.is_closed
        while not has_ended and (not messages or time.monotonic() < deadline):
            stretch = source.read(state.position)
            is_first_read |= not state.position or stretch.position < state.position
            self._note(stretch)
            messages += [] if state.is_closed else stretch.messages
            has_ended = stretch.has_ended or state.is_closed
        if has_ended:
            state.stamp = source.stamp
        if (cut := next((n for n, each in enumerate(messages) if is_off_the_record(each)), None)) is not None:
            if private_since := messages[cut].at:
                upgrading.end_copy(self.library.root, state.host, state.id, private_since)
            messages, has_ended = messages[:cut], True
            self.close(is_private=True)
        self._drop_notices({mark_of(typed_words(each.text)) for each in messages if each.role == NOTICE})
        exchanges = self._not_written_by_hooks(
            exchanges_in(messages, datetime.fromtimestamp(source.modified).astimezone())
        )
        return self._not_in_notes(exchanges) if is_first_read and self.is_whole else exchanges, has_ended

    def _note(self, stretch: Transcript) -> None:
        state = self.state
        state.position, state.skipped = stretch.position, state.skipped + stretch.skipped
        state.folder, state.is_scripted = (
            state.folder or next(iter(stretch.folders), ""),
            state.is_scripted or stretch.is_scripted,
        )
        self.summary, self._branch = stretch.summary or self.summary, stretch.branch or self._branch
        self._speaker = PARTICIPANT if stretch.is_group and not state.is_owners else self._speaker
        if stretch.is_subagent or any(map(self.locator.off_at, stretch.folders)):
            self.close()

    def _drop_notices(self, marks: set[str]) -> None:
        """Drops the waiting prompts that came from a timer, which only the transcript can tell from a person's."""
        prompts = [each for each in self.states.unwritten(PROMPT, self.key) if each.mark in marks]
        times = {each.at for each in prompts}
        requests = self.states.unwritten(REQUEST, self.key)
        self.states.drop([*prompts, *(each for each in requests if each.at in times)])

    def _not_written_by_hooks(self, exchanges: list[Exchange]) -> list[Exchange]:
        state, new = self.state, []
        for exchange in exchanges:
            if exchange.prompt:
                state.is_answered = (mark := mark_of(exchange.prompt)) in state.ahead
                if state.is_answered:
                    state.ahead.remove(mark)
            new += [] if state.is_answered else [exchange]
        return new

    def _not_in_notes(self, exchanges: list[Exchange]) -> list[Exchange]:
        """The exchanges that no note has yet. A transcript is read anew after an upgrade, or a lost device store."""
        upgrading.record_earlier_forgets(self.library.root)
        last: dict[str, float] = {}
        for file in ConversationFiles(self.library.root).notes_of(self.state.host, self.state.id):
            stamps = filter(None, map(stamp_in, file.read_text("utf-8", "replace").splitlines()))
            for at in map(datetime.fromisoformat, stamps):
                last[file.name[:10]] = max(last.get(file.name[:10], 0), at.timestamp() + 1)
        new = [each for each in exchanges if each.at.timestamp() >= last.get(str(each.at.date()), 0)]
        forgotten = self._forgettings()
        for exchange in new:
            forgotten.taken_from_a_copy(exchange, self.state.host, self.state.id)
        return new

    def _with_prompts(self, exchanges: list[Exchange]) -> list[Exchange]:
        """Adds the prompts that the hooks have received and the transcript still lacks."""
        prompts = self.states.unwritten(PROMPT, self.key)
        self.written += prompts
        heard, read = {each.mark for each in prompts}, {mark_of(each.prompt) for each in exchanges}
        unheard = [each for each in exchanges if each.prompt and mark_of(each.prompt) not in heard]
        forgotten = self._forgettings()
        self.unheard = [each.prompt for each in unheard if not forgotten.reaches(each.prompt, each.at.timestamp())]
        for prompt in (each for each in prompts if each.mark not in read and not self.state.is_closed):
            # The transcript may spell a prompt in another way, as when it has a picture.
            if not any(abs(each.at.timestamp() - prompt.at) < _SAME_PROMPT_SECONDS for each in unheard):
                at = datetime.fromtimestamp(prompt.at).astimezone()
                if exchanges and not exchanges[-1].prompt:
                    exchanges[-1].prompt, exchanges[-1].at = prompt.words, at
                else:
                    exchanges.append(Exchange(at, at, prompt.words))
                self.state.ahead = [*self.state.ahead, prompt.mark][-_MOST_AHEAD:]
        return exchanges

    def _ask_git_for_files(self, exchanges: list[Exchange], since: float) -> None:
        """Adds the files that git saw change, as by a shell, except those that another conversation edited."""
        edits, checkout = self.states.unwritten(EDIT, since=since), self._place().checkout
        ours = [each.words for each in edits if each.conversation == self.key]
        if not checkout:
            exchanges[-1].files += ours
            return
        ours += [file for exchange in exchanges for file in exchange.files]
        others = {each.words for each in edits}.difference(ours)
        changed = [str(checkout.top / path) for path in checkout.changed_since(since)]
        exchanges[-1].files = [file for file in [*exchanges[-1].files, *changed] if file not in others]

    def _write(self, exchanges: list[Exchange], is_from_a_hook: bool = False) -> None:
        state, place = self.state, self._place()
        if place.is_off:
            self.close()
            return
        state.has_changed_files |= any(each.files for each in exchanges)
        if not exchanges or (state.is_scripted and not state.has_changed_files):
            return
        about = self._about(place, is_from_a_hook)
        forgotten = self._forgettings(since=min(each.at for each in exchanges).timestamp())
        recalled = self.states.unwritten(RECALLED, self.key)
        asking = {each.mark for each in self.written if each.asks_to_forget}
        words = [set(map(int, line.split())) for each in recalled for line in each.words.splitlines()]
        turns = []
        for exchange in exchanges:
            was_asked_to = mark_of(exchange.prompt) in asking or (bool(asking) and not exchange.prompt)
            self._mask_answers(exchange)
            if not forgotten.is_made_in(exchange, about, was_asked_to):
                exchange.files = _within(about.folder, exchange.files)
                turns.append(
                    forgotten.taken_from(turn_of(exchange, SCRIPT if state.is_scripted else self._speaker, words))
                )
        self._keep([turn for turn in turns if turn.items], about)

    def _mask_answers(self, exchange: Exchange) -> None:
        if asks_for_a_secret(exchange.prompt):
            exchange.replies = list(map(masked_answer, exchange.replies))
        exchange.prompt = masked_answer(exchange.prompt) if self.state.awaits_a_secret else exchange.prompt
        self.state.awaits_a_secret = asks_for_a_secret("".join(exchange.replies[-1:]))

    def _keep(self, turns: list[Turn], about: About) -> None:
        if not self.is_whole:
            self._keep_closing(turns)
            return
        storage, state = ConversationFiles(self.library.root, self.library.settings.notes.max_bytes), self.state
        days = self.library.settings.transcripts.keep_days
        for turn in (each for each in turns if not days or each.at.timestamp() > time.time() - days * 86_400):
            name = storage.append(state.id, about, turn, state.in_context[-1] if state.in_context else "")
            state.in_context += [] if name in state.in_context else [name]

    def _keep_closing(self, turns: list[Turn]) -> None:
        about = self._about(self._place(), is_live=True)
        if about.project and self.library.settings.recall.hand_over != "off" and not self.state.is_private:
            closing.add(ConversationFiles(self.library.root), about, turns)

    def _about(self, place: Place, is_live: bool) -> About:
        state, checkout = self.state, place.checkout
        branch = checkout.branch() if checkout and is_live else self._branch
        folder = str(checkout.top) if checkout else state.folder if place.project else ""
        return About(
            self.key, state.host, place.project.mark if place.project else "", branch, folder, self.agent_scope
        )

    def _forgettings(self, since: float = 0) -> Forgettings:
        return Forgettings(self.library.root, since, self.agent_scope)

    def _place(self) -> Place:
        return self.locator.place_of(self.state.folder) if self.state.folder else Place(self.project, "")


@contextmanager
def keeper_of(library: Library, host: str, id: str, is_whole: bool, locator: Locator | None = None) -> Iterator[Keeper]:
    """The conversation's Keeper, whose state is saved afterwards. Raises Busy or StoreUnavailable."""
    states = States(library.root)
    with file_lock(
        Path(places.make_private(working_copy.state_folder(library.root)), "conversations.lock"), _WAIT_SECONDS
    ):
        state = states.of(key_of(id))
        state.host, state.id = host, id
        if is_whole and not state.is_read_whole:  # What was read so far was only for the hand-over.
            state.position, state.stamp, state.is_read_whole, state.ahead, state.is_answered = 0, "", True, [], False
        yield (keeper := Keeper(library, locator or library.locator(), states, state, is_whole))
        keeper.state.folder = "" if keeper.state.is_closed else keeper.state.folder
        states.save(keeper.key, keeper.state, keeper.written)


def _within(folder: str, files: list[str]) -> list[str]:
    """The files inside `folder`, relative to it. A plan or a scratch file elsewhere is no change to the project."""
    paths = (os.path.relpath(os.path.realpath(os.path.join(folder, file)), folder) for file in files if folder)
    return [path for path in paths if not path.startswith("..")]
