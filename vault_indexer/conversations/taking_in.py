"""Reads the conversations that the hosts still have, the newest first, and each from where the last read stopped."""

import sqlite3
import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from vault_indexer.conversations.state import PROMPT, ConversationState, States, key_of
from vault_indexer.errors import Busy, StoreUnavailable
from vault_indexer.index.library import Library
from vault_indexer.notes.text import digest
from vault_indexer.progress import no_progress

if TYPE_CHECKING:
    from vault_indexer.conversations.sources import TranscriptSource

# A turn that began this long ago and has not ended is taken to have lost its host.
ABANDONED_SECONDS = 3600
# A search waits no longer than this for conversations that nobody has read yet.
BRIEF_SECONDS = 2.0
_STRETCH_SECONDS = 0.5
_READ_BEFORE_TODAY = "transcripts read"


@dataclass(frozen=True)
class TakenIn:
    """How many `conversations` are kept, and how many are `waiting` to be read.

    `skipped_lines` were damaged, too long or of an unknown kind.
    """

    conversations: int
    skipped_lines: int
    problems: list[str]
    waiting: int = 0


class Remainder(NamedTuple):
    """How many conversations are still `waiting` to be read, and what could not be read."""

    waiting: int
    problems: list[str]


def take_in(library: Library, seconds: float = inf, quietly: bool = False) -> TakenIn | None:
    """Reads the hosts' new conversations, and counts all that are kept. None if no host's conversations are kept."""
    waiting, problems = read_on(library, seconds, quietly)
    if not library.settings.transcripts.hosts:
        return None
    from vault_indexer.conversations.storage import ConversationFiles

    skipped = sum(each.skipped for each in States(library.root, hurried=True).all().values())
    return TakenIn(ConversationFiles(library.root).count(), skipped, problems, waiting)


def read_on(library: Library, seconds: float = inf, quietly: bool = False) -> Remainder:
    """Reads the hosts' new conversations. Failures are returned as problems, so that a search never fails with them."""
    settings, problems, deadline = library.settings.transcripts, list[str](), time.monotonic() + seconds
    if not settings.hosts and not settings.keep_days:
        return Remainder(0, [])
    states, waiting = States(library.root), 0
    try:
        if settings.keep_days:
            from vault_indexer.conversations.storage import ConversationFiles

            ConversationFiles(library.root).expire(date.today() - timedelta(settings.keep_days))
        open_turns = {each.conversation: each.at for each in states.unwritten(PROMPT)}
        live = {key for key, at in open_turns.items() if at > time.time() - ABANDONED_SECONDS}
        sources = [each for each in _unread(library, states, problems) if key_of(each.id) not in live]
        waiting = len(sources) - _read(library, sources, deadline, quietly, problems)
        for key in open_turns.keys() - live if not waiting else ():
            _end_abandoned_turn(library, states.of(key))
    except (Busy, OSError, StoreUnavailable) as error:
        problems.append(str(error))
    return Remainder(waiting, problems)


def _unread(library: Library, states: States, problems: list[str]) -> list["TranscriptSource"]:
    from vault_indexer.conversations.sources import sources_of

    settings, found = library.settings.transcripts, []
    earliest = time.time() - 86_400 * (settings.keep_days + 1) if settings.keep_days else 0
    for host in settings.hosts:
        try:
            found += _unread_among([each for each in sources_of(host) if each.modified >= earliest], host, states)
        except (OSError, sqlite3.Error, TypeError) as error:
            problems.append(f"{host}'s transcripts cannot be read: {error}")
    return sorted(found, key=lambda source: -source.modified)


def _unread_among(sources: list["TranscriptSource"], host: str, states: States) -> list["TranscriptSource"]:
    """The sources with something new. Once earlier days are read, one hash stands for them, which saves time."""
    today = date.today()
    midnight = datetime(today.year, today.month, today.day).timestamp()
    earlier = [f"{each.id} {each.stamp}" for each in sources if each.modified < midnight]
    stamp = digest("\n".join([str(today), *earlier]).encode(errors="replace"))
    if not earlier or states.store.get(_READ_BEFORE_TODAY, host) == stamp:
        return [each for each in sources if each.modified >= midnight and _is_unread(each, states.of(key_of(each.id)))]
    known = states.all()
    unread = [each for each in sources if _is_unread(each, known.get(key_of(each.id), ConversationState()))]
    if all(each.modified >= midnight for each in unread):
        states.store.put(_READ_BEFORE_TODAY, {host: stamp})
    return unread


def _is_unread(source: "TranscriptSource", state: ConversationState) -> bool:
    return not (state.is_closed or (state.is_read_whole and state.stamp == source.stamp))


def _read(
    library: Library, sources: list["TranscriptSource"], deadline: float, quietly: bool, problems: list[str]
) -> int:
    """Returns how many sources were finished. The lock is released between stretches, so that no hook waits long."""
    if not sources:
        return 0
    from vault_indexer.conversations.keeping import keeper_of

    locator, progress = library.locator(), no_progress if quietly else library.progress
    for done, source in enumerate(sources):
        progress("Reading conversations", done, len(sources))
        has_ended = False
        while not has_ended:
            if time.monotonic() > deadline:
                return done
            try:
                with keeper_of(library, source.host, source.id, True, locator) as keeper:
                    has_ended = keeper.catch_up(source, time.monotonic() + _STRETCH_SECONDS)
            except (OSError, sqlite3.Error) as error:
                problems.append(f"{source.host}'s conversation {source.id} cannot be read: {error}")
                break
    return len(sources)


def _end_abandoned_turn(library: Library, state: ConversationState) -> None:
    from vault_indexer.conversations.keeping import keeper_of

    if state.id:
        with keeper_of(library, state.host, state.id, state.host in library.settings.transcripts.hosts) as keeper:
            keeper.write_prompts()
