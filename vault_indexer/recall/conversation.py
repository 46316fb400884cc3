"""One conversation with an agent: what it is given at its start and with each prompt, and what is kept of it."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from vault_indexer.locks import LOCK_WAIT_SECONDS
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Saved
from vault_indexer.memory.writer import Writer
from vault_indexer.notes.statements import LONGEST_MESSAGE_CHARS, statements_in
from vault_indexer.recall import blocks
from vault_indexer.recall.capture import MAX_LINES, log_heard
from vault_indexer.recall.ledger import Heard, Ledger
from vault_indexer.recall.opening import opening_context
from vault_indexer.sync.state import sync_status
from vault_indexer.transcripts.typed import as_typed
from vault_indexer.view.view import View

# Hosts cut a hook's text at 10,000 characters. This leaves room for the other blocks.
MAX_CONTEXT_CHARS = 8500
_ABANDONED_SECONDS = 3600
_WARNING_CHARS = 300


@dataclass
class Conversation:
    """Nothing is given to it twice. Without an `id`, every call stands alone."""

    access: Access
    id: str | None
    captures: bool

    def start(self, *, has_lost_context: bool = False) -> str:
        """At most three blocks, as for a prompt."""
        library, ledger = self.access.library, self._ledger
        ledger.tidy()
        if has_lost_context and self.id:
            ledger.start_over(self.id)
        budget = min(library.settings.recall.context_chars, MAX_CONTEXT_CHARS)
        view, given = self.access.view, self._given()
        opening = opening_context(view, budget, given)
        return self._turn(opening.context, list(opening.keys), _trouble(view), given)

    def prompt(self, text: str) -> str:
        from vault_indexer.recall.recalling import Recalling

        library, given = self.access.library, self._given()
        self._ledger.add_heard(self._heard_in([text]))
        budget = min(library.settings.recall.max_chars, MAX_CONTEXT_CHARS)
        recalled = Recalling(self.access.view, given).run(text, budget)
        keys = [each.key for each in recalled.receipt.chosen]
        if self.id:
            self._ledger.add_answers(
                self.id, [each.id for each in recalled.receipt.chosen if each.id and each.why == "match"]
            )
        degraded = recalled.receipt.degraded if library.embedding.model.enabled else None
        return self._turn(recalled.context, keys, degraded and f"Recall is by keyword only: {degraded}", given)

    def capture(self, messages: Iterable[str] = (), *, wait: float = LOCK_WAIT_SECONDS) -> Saved | None:
        """Logs what was heard in its prompts and in the user's `messages`, and in conversations that never ended."""
        ledger, name = self._ledger, self.id or ""
        if not self.captures:
            return None
        settled = ledger.settled(name)
        waiting = ledger.waiting(name, or_before=time.time() - _ABANDONED_SECONDS)
        heard = [each for each in waiting if each.scope == self.access.audience.home]
        heard += [each for each in self._heard_in(messages) if each.line not in settled]
        heard = list(dict.fromkeys(heard))[-MAX_LINES:]
        access = replace(self.access, writer=Writer(self.access.library.root, self.access.writer.by, wait))
        saved = log_heard(access, heard) if heard else None
        ledger.settle(heard)
        return saved

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self.access.library.root)

    def _given(self) -> set[str]:
        return self._ledger.given(self.id) if self.id else set()

    def _heard_in(self, messages: Iterable[str]) -> list[Heard]:
        """Nothing from a shared conversation, where "I" may be anybody."""
        audience = self.access.audience
        if not self.captures or not audience.sees(None):
            return []
        typed = (as_typed(message.encode(errors="replace").decode().replace("\0", "")) for message in messages)
        found = (each for text in typed if len(text) <= LONGEST_MESSAGE_CHARS for each in statements_in(text))
        return [Heard(self.id or "", each.line, audience.home) for each in found]

    def _turn(self, context: str, keys: list[str], warning: str | None, given: set[str]) -> str:
        if warning and warning not in given and self.access.audience.is_owner:
            keys.append(warning)
            warning = blocks.block(blocks.WARNING, [blocks.inert(" ".join(warning.split())[:_WARNING_CHARS])])
        else:
            warning = None
        if self.id:
            self._ledger.add_given(self.id, keys)
        return "\n".join(filter(None, [context, warning]))


def _trouble(view: View) -> str | None:
    """The one thing that most needs the user's attention."""
    if view.notes.disputed():
        return "Two devices changed the same text; `vault conflicts` shows where."
    failure = sync_status(view.library.root).last_failure
    return failure and f"The last sync failed, so other devices' notes may be missing: {failure}"
