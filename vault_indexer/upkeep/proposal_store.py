"""Proposals as they are kept on this device. A proposal holds no edit, which is planned anew when it is approved."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from vault_indexer.errors import VaultError
from vault_indexer.notes.fact import wording_hash
from vault_indexer.system.store import DeviceStore, RecordEdit, Stored
from vault_indexer.upkeep.suggestion import Suggestion
from vault_indexer.upkeep.verdicts import Verdict
from vault_indexer.view.facts import FactFilter
from vault_indexer.view.view import View
from vault_indexer.write import inputs, leaks
from vault_indexer.write.change import Change

PROPOSALS = "proposals"
_FORMAT = 2


@dataclass(frozen=True)
class Proposal:
    """A change that waits for the user. `hides` has all the text that the change would hide or remove.

    A proposal is `stale` if what it rests on has changed since it was made. `maintain` then drops it.
    """

    id: str
    step: str
    summary: str
    confidence: float
    created: str
    evidence: list[str]
    paths: list[str]
    stale: bool = False
    diff: str | None = None
    hides: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pending:
    """A stored proposal, with all that is needed to plan its edit again.

    A judge's proposal has the `verdict`, and the `scope` to which the judge was limited. Without a verdict, the
    proposal's step is run again for that `day`. `wordings` has a hash of what each fact said, by id. The lists are
    those of the Suggestion. A proposal `is_guessed` if release 0.1.0 made it by rules of English.
    """

    proposal: Proposal
    facts: list[str]
    markers: list[str]
    unless: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    wordings: dict[str, str] = field(default_factory=dict)
    verdict: Verdict | None = None
    scope: str | None = None
    day: str = ""
    is_guessed: bool = False

    @classmethod
    def of(cls, suggestion: Suggestion, step: str, view: View, verdict: Verdict | None = None) -> "Pending":
        """The proposal for a suggestion. Raises VaultError if the suggestion's edit cannot be made."""
        each, paths = suggestion, [path for path in tried(suggestion, view).files if path.lower().endswith(".md")]
        id, now = each.markers[0].rpartition("/")[2], inputs.now().isoformat()
        proposal = Proposal(
            id, step, each.summary, each.confidence, now, list(each.evidence), paths, hides=[*each.hides]
        )
        lists = [*each.facts], each.markers, [*each.unless], [*each.sources]
        wordings = wordings_of(view, [*each.facts, *each.sources])
        return cls(proposal, *lists, wordings, verdict, view.audience.home, view.today.isoformat())

    def dump(self) -> dict[str, Any]:
        """The value to keep in the device store."""
        return asdict(self) | {"format": _FORMAT}

    @classmethod
    def parse(cls, stored: Any) -> "Pending | None":
        """Reads a value from the device store, or returns None if the value is damaged."""
        with suppress(ValueError, LookupError, TypeError):
            if stored["format"] > _FORMAT:
                raise VaultError("a newer release left proposals on this device; upgrade vault-indexer")
            fields = {key: value for key, value in stored.items() if key != "format"}
            fields["proposal"] = Proposal(**stored["proposal"])
            fields["verdict"] = stored["verdict"] and Verdict(**stored["verdict"])
            return cls(**fields)
        return None


class ProposalStore:
    def __init__(self, root: str) -> None:
        self._root, self._store = root, DeviceStore(root)

    def load(self) -> list[Pending]:
        return sorted((pending for pending, _ in self.with_times()), key=lambda each: each.proposal.id)

    def with_times(self) -> list[tuple[Pending, float]]:
        records = self._store.records(PROPOSALS)
        if earlier := {key: each for key, each in records.items() if _is_of_format_1(each.value)}:
            from vault_indexer.upkeep.earlier_proposals import as_format_2

            now = {
                key: Stored(as_format_2(self._root, value) | {"format": _FORMAT}, at)
                for key, (value, at) in earlier.items()
            }
            self._store.apply(RecordEdit(PROPOSALS, key, None, each) for key, each in now.items())
            records |= now
        return [(pending, at) for value, at in records.values() if (pending := Pending.parse(value))]

    def save(self, *pending: Pending) -> None:
        self._store.put(PROPOSALS, {each.proposal.id: each.dump() for each in pending})

    def drop(self, pending: Iterable[Pending]) -> None:
        self._store.delete(PROPOSALS, [each.proposal.id for each in pending])


def tried(suggestion: Suggestion, view: View) -> Change:
    """The Change that a suggestion would make, unsaved. Raises VaultError if the change is refused."""
    suggestion.edit(change := Change.on(view))
    leaks.vet(change, allow=False)
    return change


def wordings_of(view: View, ids: Sequence[str]) -> dict[str, str]:
    facts = view.with_ended.facts.select(FactFilter(ids=ids)) if ids else []
    return {fact.id: wording_hash(fact.text) for fact in facts}


def _is_of_format_1(stored: object) -> bool:
    return isinstance(stored, dict) and stored.get("format") == 1
