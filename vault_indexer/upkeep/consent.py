"""Lets the user settle proposals in a conversation. An agent cannot do that alone: a note may have told it to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from vault_indexer.conversations.state import PROMPT, States, mark_of
from vault_indexer.errors import Refused
from vault_indexer.notes.text import digest
from vault_indexer.system.store import DeviceStore
from vault_indexer.upkeep.proposal_store import Proposal
from vault_indexer.upkeep.proposals import Proposals
from vault_indexer.upkeep.suggestion import REFUSALS
from vault_indexer.write.access import Access

ALL, APPROVE, REJECT = "all", "approve", "reject"
_SHOWN, _SHOWN_CHARS, _ID_CHARS = "upkeep shown", 16_000, 6


@dataclass(frozen=True)
class Shown:
    """A proposal as the user must see it, with all the words that it `hides`."""

    id: str
    summary: str
    hides: list[str]

    @property
    def mark(self) -> str:
        return digest(repr(self).encode(errors="replace"))


@dataclass
class Settled:
    """`failed` has the reason for each id that is neither approved nor rejected."""

    approved: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


class Consent:
    def __init__(self, access: Access) -> None:
        self._root, self._agent, self._proposals = access.library.root, access.writer.by, Proposals(access)
        self._store = DeviceStore(self._root)

    def show(self) -> tuple[list[Shown], int]:
        """As many as a person reads at one time, and how many more wait. Only these can then be settled."""
        waiting, room = [each for each in self._proposals.list() if not each.stale], _SHOWN_CHARS
        shown: list[Shown] = []
        for proposal in waiting:
            told = _as_shown(proposal)
            if (room := room - len(told.summary) - sum(map(len, told.hides))) < 0 and shown:
                break
            shown.append(told)
        self._store.put(_SHOWN, {self._agent: {each.id: each.mark for each in shown}})
        return shown, len(waiting) - len(shown)

    def settle(self, approve: Sequence[str], reject: Sequence[str], answer: str) -> Settled:
        """Approves and rejects shown proposals, on the strength of `answer`, which is the user's whole message.

        The agent reads the message, and the vault checks that the user really typed it. Raises Refused unless this
        host's prompt hook has received the message since `show`, and the message has the word "approve" or "reject".
        """
        shown = self._store.stored(_SHOWN, self._agent)
        if not shown or not self._was_typed(answer, since=shown.at):
            raise Refused(
                "the user has not said that since the proposals were shown. Show them, end your turn, and then give "
                "their whole message as text. Where vault's prompt hook is not connected, the user runs `vault review`"
            )
        said = set(re.findall(f"(?<![a-z])({APPROVE}|{REJECT})", answer.lower()))
        if APPROVE not in said and (approve or REJECT not in said):
            raise Refused(f'ask the user to answer with the word "{APPROVE}" or "{REJECT}", or to run `vault review`')
        wanted, unwanted = ({name.lower()[:_ID_CHARS] for name in names} for names in (approve, reject))
        unknown = (wanted | unwanted) - {*shown.value, ALL}
        settled = Settled(failed=dict.fromkeys(sorted(unknown), "that proposal was not shown"))
        for id, mark in shown.value.items():
            try:
                if id in unwanted or (ALL in unwanted and id not in wanted):
                    self._proposals.reject(id)
                    settled.rejected.append(id)
                elif id in wanted or ALL in wanted:
                    self._approve(id, mark)
                    settled.approved.append(id)
            except REFUSALS as error:
                settled.failed[id] = str(error)
        return settled

    def _approve(self, id: str, mark: str) -> None:
        if _as_shown(self._proposals.show(id)).mark != mark:
            raise Refused("that proposal was made anew after it was shown; show it again")
        self._proposals.approve(id)

    def _was_typed(self, answer: str, since: float) -> bool:
        states = States(self._root)
        heard = (each for each in states.unwritten(PROMPT) if each.at > since and each.mark == mark_of(answer))
        speakers = (states.of(each.conversation) for each in heard)
        host = self._agent.rpartition(":")[2]
        return any(each.is_owners and not each.is_scripted and each.host == host for each in speakers)


def _as_shown(proposal: Proposal) -> Shown:
    return Shown(proposal.id[:_ID_CHARS], proposal.summary, proposal.hides)
