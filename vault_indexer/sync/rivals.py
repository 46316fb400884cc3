"""Facts that supersede each other in a ring, as when two devices correct in opposite ways, and how that is settled."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.index.rings import reached_from
from vault_indexer.notes.fact import SUPERSEDES
from vault_indexer.notes.text import digest
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.rings import Claim, Ring, open_rings
from vault_indexer.view.view import View
from vault_indexer.write.change import Change


class Rivals(NamedTuple):
    """Two facts of a ring. The `sides` are in the same order on every device."""

    sides: tuple[Fact, ...]
    ring: Ring

    @property
    def id(self) -> str:
        return digest("\0".join(side.id for side in self.sides).encode())[:8]


def find_rivals(view: View) -> list[Rivals]:
    """The pairs to choose between. A ring of three or more gives a pair for each step, so any fact can be chosen."""
    return [
        Rivals(tuple(sorted(map(ring.facts.__getitem__, pair), key=lambda fact: (fact.id, fact.path))), ring)
        for ring in open_rings(view)
        for pair in dict.fromkeys(frozenset([claim.claimant, claim.rival]) for claim in ring.claims)
    ]


def settle_ring(change: Change, ring: Ring, kept: Sequence[Fact]) -> None:
    """Edits `supersedes` so that the `kept` facts win: claims that lead back to them are dropped. No text changes."""
    paths = [fact.path for fact in kept]
    order = reached_from(paths, _rivals_by_claimant(ring.claims))
    backward = [each for each in ring.claims if each.rival in paths or _is_before(order, each.rival, each.claimant)]
    dropped = {(claim.claimant, claim.written) for claim in backward if claim.written}
    standing = [claim for claim in ring.claims if (claim.claimant, claim.written) not in dropped]
    for claim in ring.claims:
        if claim not in standing:
            _drop(change, ring, claim)
    # Each loser is named outright, since a claim on its source fact or on a part of its source line would not end it.
    if losers := reached_from(paths, _rivals_by_claimant(standing))[len(paths) :]:
        _name(change, kept[0], [ring.facts[path] for path in losers])
    _require_holding(change, kept)


def _rivals_by_claimant(claims: Sequence[Claim]) -> dict[str, list[str]]:
    rivals = defaultdict(list)
    for claim in claims:
        rivals[claim.claimant].append(claim.rival)
    return rivals


def _is_before(order: list[str], one: str, other: str) -> bool:
    return order.index(one) < order.index(other)


def _drop(change: Change, ring: Ring, claim: Claim) -> None:
    claimant = ring.facts[claim.claimant]
    items = change.document(claimant.path).header.items(SUPERSEDES)
    # The index has a reference as it is written, and an id in lower case.
    others = [item for item in items if claim.written not in (item, item.strip().casefold())]
    change.set_fields(claimant, {SUPERSEDES: others or None})
    if claim.target and change.document(claim.target).header.text("superseded_by") == claimant.id:
        change.set_fields(ring.facts[claim.target], {"superseded_by": None, "duplicate": None})


def _name(change: Change, winner: Fact, losers: Sequence[Fact]) -> None:
    items = change.document(winner.path).header.items(SUPERSEDES)
    if unnamed := [fact.id for fact in losers if fact.id not in items]:
        change.set_fields(winner, {SUPERSEDES: [*items, *unnamed]})
    for fact in losers:
        change.set_fields(fact, {"superseded_by": winner.id})


def _require_holding(change: Change, kept: Sequence[Fact]) -> None:
    view, current = change.view, [fact.path for fact in kept if fact.state == "current"]
    if len(view.supposing(change.files, lambda: view.facts.select(FactFilter(paths=current)))) < len(current):
        raise UsageError("a later value for the same key would end what you keep; keep that one, or mark one `multi`")
