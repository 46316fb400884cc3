"""Keeps what was forgotten out of a turn that is written afterwards, however often a host's transcript is read."""

import re
from dataclasses import dataclass
from functools import cached_property

from vault_indexer.conversations.exchanges import Exchange
from vault_indexer.conversations.note import About, Turn
from vault_indexer.conversations.state import FORGETTINGS, key_of
from vault_indexer.conversations.storage import name_in_format_2
from vault_indexer.notes import declined
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.speakers import ASSISTANT, PARTICIPANT, USER
from vault_indexer.search.wording import Wording
from vault_indexer.system.store import DeviceStore, Stored


@dataclass
class Forgettings:
    """The forgets `since` an epoch time. Each is stored with its time, its maker and the hashes of its words.

    A forget reaches only what was said before it.
    """

    root: str
    since: float
    # That of the conversation's agent. A limited reader's forget reaches only the conversations of its own scope.
    scope: str | None

    def is_made_in(self, exchange: Exchange, about: About, was_asked_to: bool) -> bool:
        """True if a forget was made during this exchange.

        Such an exchange is not kept, since the request and the agent's report both tend to retell what was forgotten.
        """
        if any("memory_forget" in call for call in exchange.calls):
            return True
        return any(
            was_asked_to
            or key_of(made.get("conversation") or "") == about.conversation
            or (made.get("by"), made.get("project")) == (f"agent:{about.host}", about.project)
            or Wording(**made["wording"]).is_in(exchange.prompt)
            for made, at in self._forgettings
            if exchange.at.timestamp() <= at <= exchange.until.timestamp()
        )

    def reaches(self, words: str, said_at: float = 0) -> bool:
        return any(Wording(**made["wording"]).is_in(words) for made, at in self._forgettings if at >= said_at)

    def taken_from(self, turn: Turn, ever: bool = False) -> Turn:
        """The turn without what was forgotten. With `ever`, the turn retells older talk, so all forgets reach it."""
        since = self.since if ever else turn.at.timestamp()
        for made in (made for made, at in self._forgettings if at >= since):
            wording = Wording(**made["wording"])
            items = [(who, item) for who, item in turn.items if not wording.is_in(f"{who}: {' '.join(item)}")]
            # The request is the turn's heading, and `forget --about` takes all that a heading owns.
            if (wording.topic or made.get("takes_replies")) and wording.is_in(turn.request):
                items = []
            turn = Turn(turn.at, items, [name for name in turn.files if not wording.is_in(name)])
        return turn

    def taken_from_a_copy(self, exchange: Exchange, host: str, id: str) -> None:
        """Takes out of an exchange the paragraphs that were forgotten in format 2, which left a tombstone for each."""
        path = f"{TRANSCRIPTS}/{host}/{exchange.at.date()}-{name_in_format_2(id)}.md"
        if not any(marker.startswith(declined.transcript_prefix(path)) for marker in self._tombstones):
            return

        def rest(text: str, *speakers: str) -> str:
            paragraphs = re.split(r"(\n\s*\n|```)", text)
            lines = ([f"- {who}: {as_plain_text(' '.join(each.split()))}" for who in speakers] for each in paragraphs)
            markers = ({declined.marker_for_transcript_line(path, line) for line in each} for each in lines)
            return "".join(
                each for each, own in zip(paragraphs, markers, strict=True) if own.isdisjoint(self._tombstones)
            )

        exchange.prompt = rest(exchange.prompt, USER, PARTICIPANT)
        exchange.replies = [rest(reply, ASSISTANT) for reply in exchange.replies]

    @cached_property
    def _forgettings(self) -> list[Stored]:
        stored = DeviceStore(self.root).records(FORGETTINGS, since=self.since).values()
        return [each for each in stored if each.value.get("scope") in (None, self.scope or GLOBAL)]

    @cached_property
    def _tombstones(self) -> set[str]:
        return {marker for marker in declined.markers_in(self.root) if "/said-" in marker}
