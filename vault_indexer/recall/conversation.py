"""One conversation with an agent: what it is given at its start, with each prompt, and before an edit."""

import os
import time
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vault_indexer import places
from vault_indexer.conversations.state import EDIT, States, Unwritten, key_of, mark_of
from vault_indexer.errors import SwitchedOff
from vault_indexer.index.hurry import has_read_a_part, reading_without
from vault_indexer.index.unread import is_a_conversation
from vault_indexer.notes.layout import COMMITTED, TRANSCRIPTS
from vault_indexer.projects.locating import Place
from vault_indexer.projects.successions import Successions
from vault_indexer.recall import blocks
from vault_indexer.recall.judged import backlog_of
from vault_indexer.recall.ledger import Ledger
from vault_indexer.recall.listening import Listener
from vault_indexer.recall.opening import NOT_FOR_SUBAGENTS, opening_context
from vault_indexer.recall.reader import Reader
from vault_indexer.sync.state import sync_status
from vault_indexer.view.rings import open_rings
from vault_indexer.view.view import View
from vault_indexer.write.access import Access

TO_STORE = (
    "When the user gives a standing instruction, a correction or a preference, or reverses a decision, save it at once "
    "with memory_store, without being asked. If it replaces a remembered fact, pass that fact's id as `supersedes`."
)
INCOMPLETE = (
    "The index is incomplete, so recall may miss things until it is built. "
    "memory_search waits for all of it, and `vault index` finishes it."
)
_WEEK_SECONDS, _LARGE_BACKLOG_DAYS, _BACKLOG_ENTRIES_READ = 7 * 86_400, 14, 10_000
_WARNING_CHARS, _SUBAGENT_SHARE, _LEAST_CHARS = 300, 0.5, 300


class Limit(NamedTuple):
    """How much of a hook's text a host takes, in the units of its own strings."""

    units: int = 10_000
    encoding: str = "utf-16-le"

    def budget(self, wanted_chars: int) -> tuple[int, blocks.Ruler]:
        """The characters that a block may have, with room left for a warning, and the ruler that measures them."""
        room = self.units - 2 * _WARNING_CHARS - len(TO_STORE)
        chars = min(wanted_chars, room)
        return chars, blocks.Ruler(self.encoding, chars / room / len(" ".encode(self.encoding)))


@dataclass
class Conversation(Listener):
    """A conversation is not given an entry that it still has. Without an `id`, every call stands alone.

    The host gives the notes in `host_has` by itself.
    """

    limit: Limit = Limit()  # noqa: RUF009
    host_has: Collection[str] = field(default_factory=tuple)

    def start(self, *, has_lost_context: bool = False, without: Collection[str] = (), share: float = 1) -> str:
        """The opening context, in at most three blocks and this `share` of its budget, `without` the parts named."""
        self._tidy()
        if has_lost_context and self.id:
            self._ledger.start_over(self.id)
        budget, reader = self._reader(max(int(self.access.library.settings.recall.context_chars * share), _LEAST_CHARS))
        view = self.access.open_view()
        with self._reading_what_is_there():
            opening = opening_context(view, budget, reader, without)
            warning = _incomplete() or _trouble(view) or self._backlog(view)
        context = self._give(opening.context, list(opening.keys), warning, reader)
        self._note_recalled(opening.context)
        is_told = TO_STORE in reader.given or self.is_read_only or self.is_scripted or not view.audience.sees(None)
        return (
            context if is_told else "\n".join(filter(None, [self._give(TO_STORE, [TO_STORE], None, reader), context]))
        )

    def start_subagent(self) -> str:
        wanted = max(int(self.access.library.settings.recall.context_chars * _SUBAGENT_SHARE), _LEAST_CHARS)
        budget, reader = self._reader(wanted)
        with self._reading_what_is_there():
            opening = opening_context(self.access.open_view(), budget, reader, NOT_FOR_SUBAGENTS)
        return self._give(opening.context, list(opening.keys), _incomplete(), reader)

    def prompt(self, text: str) -> str:
        """A question that is asked again is answered again, since the host may have taken the first answer back."""
        from vault_indexer.recall.recalling import Recalling

        library, may_be_kept = self.access.library, self.hear(text)
        budget, reader = self._reader(library.settings.recall.max_chars, prompt := mark_of(text))
        with self._reading_what_is_there():
            recalled = Recalling(self.access.open_view(), reader, may_be_kept, self._ledger).run(text, budget)
        keys = [each.key for each in recalled.receipt.chosen]
        degraded = recalled.receipt.degraded if library.embedding.model.enabled else None
        self._note_recalled(recalled.context)
        warning = _incomplete() or (degraded and f"Recall is by keyword only: {degraded}")
        return self._give(recalled.context, keys, warning, reader, prompt)

    def before_edit(self, files: Iterable[str]) -> str:
        """What is known about each of these files, the first time that the agent is about to change it."""
        from vault_indexer.recall.files import CHARS, about_files

        top = str(checkout.top) if (checkout := self.access.audience.checkout) else self.folder
        paths = [os.path.realpath(os.path.join(self.folder, file)) for file in files if "\0" not in file]
        paths = [path for path in paths if top and Path(path).is_relative_to(top)]
        if self._may_be_kept:
            self._states.add(Unwritten(self._key, EDIT, mark_of(path), time.time(), path) for path in paths)
        budget, reader = self._reader(CHARS)
        new = {mark_of(path): os.path.relpath(path, top) for path in paths if mark_of(path) not in reader.given}
        if not new:
            return ""
        with self._reading_what_is_there():
            context, keys = about_files(self.access.open_view(), list(new.values()), budget, reader)
        return self._give(context, [*new, *keys], _incomplete(), reader)

    def without_the_index(self, if_only_busy: str) -> str:
        """For a hook that could not read the index in time."""
        index = self.access.library.index
        if not (index.is_incomplete or index.turns.is_at_long_work):
            return if_only_busy
        return self._give("", [], INCOMPLETE, self._reader(_LEAST_CHARS)[1])

    def _tidy(self) -> None:
        self._ledger.tidy()
        self._states.tidy()
        if not self.is_read_only and Successions(self.access.library.root).unrecorded():
            self._access_waiting(0).catch_up()

    def _reading_what_is_there(self) -> AbstractContextManager[None]:
        """A limited reader needs all but the conversations: any other note may hold a fact's line in a new scope."""
        return reading_without(is_a_conversation if self.access.audience.scopes is not None else lambda _: True)

    def _reader(self, wanted_chars: int, prompt: str = "") -> tuple[int, Reader]:
        budget, size = self.limit.budget(wanted_chars)
        own = [f"{folder}/{name}" for name in self._state.in_context for folder in (TRANSCRIPTS, COMMITTED)]
        given = self._ledger.given(self.id) if self.id else {}
        keys = {key for key, occasion in given.items() if not prompt or occasion != prompt}
        in_passing = {key for key, occasion in given.items() if isinstance(occasion, str) and occasion}
        return budget, Reader(keys, size, self._key, [*own, *self.host_has], in_passing)

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self.access.library.root)

    def _backlog(self, view: View) -> str | None:
        """A reminder of unreviewed logs. Counting reads many logs, so it is done at most once a week."""
        if self.is_read_only or self.is_scripted or not view.audience.is_owner:
            return None
        if not self._ledger.is_due("backlog counted", _WEEK_SECONDS):
            return None
        if (backlog := backlog_of(view, _BACKLOG_ENTRIES_READ)).days < _LARGE_BACKLOG_DAYS:
            return None
        days = backlog.days if backlog.is_whole else f"at least {backlog.days}"
        return f'The logs of {days} days have not been reviewed. Mention once that "tidy my memory" has you do that.'

    def _give(self, context: str, keys: list[str], warning: str | None, reader: Reader, prompt: str = "") -> str:
        """Joins the context and a warning that is new, and records both as given."""
        if warning and warning not in reader.given and self.access.audience.is_owner:
            self._ledger.add_given(self.id or "", [warning] if self.id else [])
            short = " ".join(warning.split()).encode(errors="replace")[:_WARNING_CHARS].decode(errors="ignore")
            warning = blocks.block(blocks.WARNING, [blocks.inert(short)])
        else:
            warning = None
        if self.id:
            self._ledger.add_given(self.id, keys, prompt)
        return "\n".join(filter(None, [context, warning]))


def open_conversation(access: Access, id: str | None, folder: str | None) -> Conversation:
    """It keeps the project of the folder that it began in. Raises SwitchedOff if that folder is off, or this one."""
    library, states = access.library, States(access.library.root, hurried=True)
    # A subagent works for the conversation whose id its own starts with.
    key = key_of(id.partition("/")[0]) if id else ""
    locator, visit = library.locator(), states.visit(key)
    try:
        if visit.began_where_off:
            raise SwitchedOff("this conversation began where the user has switched memory off")
        for each in filter(None, {visit.folder, folder}):
            locator.require_on(each)
    except SwitchedOff:
        if id and not visit.began_where_off:
            states.keep_visit(key, visit._replace(began_where_off=not visit.folder))
            Conversation(access, id, captures=False).keep_nothing()
        raise
    if id and folder and not visit.folder:
        states.keep_visit(key, visit._replace(folder=folder))
    place = locator.place_of(home) if (home := visit.folder or folder or "") else Place(None, "")
    placed = access.audience._replace(project=place.project, is_focused=True, checkout=place.checkout)
    audience = placed if place.project else access.audience
    home = places.real_path(home) if place.project else ""
    return Conversation(replace(access, audience=audience), id, library.settings.recall.capture, home)


def _incomplete() -> str | None:
    return INCOMPLETE if has_read_a_part() else None


def _trouble(view: View) -> str | None:
    """The one thing that most needs the user's attention."""
    if view.notes.disputed() or open_rings(view):
        return "Two devices changed the same text; `vault conflicts` shows where."
    failure = sync_status(view.library.root).last_failure
    return failure and f"The last sync failed, so other devices' notes may be missing: {failure}"
