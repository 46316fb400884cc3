"""The rings of facts that supersede each other, as `index/rings.py` has found them."""

from collections import defaultdict
from typing import NamedTuple

from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.view import View


class Claim(NamedTuple):
    """What the `claimant` holds against its `rival`. Both are paths of facts.

    `written` is the item under `supersedes`, or None for a later value in a timeline. It names the fact at the path
    `target`, or else the `entry`.
    """

    claimant: str
    rival: str
    written: str | None
    target: str | None
    entry: int | None


class Ring(NamedTuple):
    """`facts` has, by their paths, the facts of the ring and those that they name."""

    claims: list[Claim]
    facts: dict[str, Fact]


def open_rings(view: View) -> list[Ring]:
    """Those that the reader sees all of. A ring needs no settling once later facts have ended everything in it."""
    view = view.in_every_project
    return view.at_once(lambda: [ring for ring in _rings(view) if _is_open(view, ring)])


def _rings(view: View) -> list[Ring]:
    rows = view.rows(
        "SELECT r.ring, g.path, f.path, r.written, m.path, r.entry FROM ring_claims r JOIN notes g ON g.id = r.note "
        "JOIN notes f ON f.id = r.rival LEFT JOIN notes m ON m.id = r.fact ORDER BY 2, 3, 4"
    )
    by_ring = defaultdict(list)
    for number, *columns in rows:
        by_ring[number].append(Claim(*columns))
    rings = []
    for claims in by_ring.values():
        paths = {path for claim in claims for path in (claim.claimant, claim.target) if path}
        facts = {fact.path: fact for fact in view.with_ended.facts.select(FactFilter(paths=paths))}
        if facts.keys() == paths:
            rings.append(Ring(claims, facts))
    return rings


def _is_open(view: View, ring: Ring) -> bool:
    lines = [claim.entry for claim in ring.claims if claim.entry]
    return any(fact.state == "current" for fact in ring.facts.values()) or bool(view.entries().passing(lines))
