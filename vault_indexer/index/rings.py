"""Finds the facts that supersede each other in a ring, as opposite verdicts on two devices do.

A fact contests a rival if it supersedes that rival, a line of it, or what it is derived from. Where such claims lead
back to their start, they would hide every side. They are entered in `ring_claims`, and a claim there ends nothing.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from vault_indexer.index.catalog import IN_LIST, as_list
from vault_indexer.index.endings import REPLACES_ITS_SOURCE, follows_in_timeline, may_end, names, overlap, points_at
from vault_indexer.notes.fact import DERIVED_FROM, SUPERSEDES

T = TypeVar("T")

_CLAIMS = f"""WITH
superseded(note, written, fact, source, entry, part) AS (
    SELECT s.note, s.target, f.note, f.note, NULL, NULL FROM facts f CROSS JOIN supersessions s ON {points_at("f")}
    UNION ALL SELECT note, written, NULL, source, entry, part FROM citations
        WHERE kind = '{SUPERSEDES}' AND entry NOT NULL),
claims(note, written, fact, source, entry, part, rival) AS (
    -- The rival is what is superseded, or has that line.
    SELECT c.*, c.source FROM superseded c
    -- It is derived from the superseded line.
    UNION ALL SELECT c.*, f.note FROM superseded c CROSS JOIN citations d ON d.entry = c.entry
        CROSS JOIN facts f ON f.note = d.note
        WHERE d.kind = '{DERIVED_FROM}' AND {overlap("c.part", "d.part")} AND NOT {REPLACES_ITS_SOURCE}
    -- It is derived from another fact, which one of the two names as a whole.
    UNION ALL SELECT c.*, f.note FROM superseded c CROSS JOIN facts m ON m.note = c.source
        CROSS JOIN citations d ON d.source = m.note CROSS JOIN facts f ON f.note = d.note
        WHERE d.kind = '{DERIVED_FROM}' AND (c.entry IS NULL OR d.entry IS NULL) AND NOT {names("f", "m")}
    -- It is the value before, in a timeline.
    UNION ALL SELECT
        (SELECT g.note FROM facts g WHERE {follows_in_timeline()} AND {may_end("f.scope")}
            ORDER BY g.starts, g.created, g.id LIMIT 1),
        NULL, f.note, f.note, NULL, NULL, f.note FROM facts f WHERE f.entity NOT NULL AND f.key NOT NULL)
SELECT c.note, c.rival, c.written, c.fact, c.entry
FROM claims c CROSS JOIN facts g ON g.note = c.note CROSS JOIN facts f ON f.note = c.rival
WHERE g.note != f.note AND {may_end("f.scope")}"""


def mark_rings(db: sqlite3.Connection) -> None:
    claims = db.execute(_CLAIMS).fetchall()
    ring_of = _rings([claim[:2] for claim in claims])
    db.execute("DELETE FROM ring_claims")
    db.executemany(
        "INSERT INTO ring_claims VALUES (?, ?, ?, ?, ?, ?)",
        ((ring, *claim) for claim in claims if (ring := ring_of.get(claim[0])) and ring == ring_of.get(claim[1])),
    )


def basis_of_claims(db: sqlite3.Connection, facts: Iterable[int]) -> set[tuple[object, ...]]:
    """All that lineage works out for these facts and that claims depend on. While it stays, so do the rings."""
    query = f"""SELECT id, scope, standing, NULL, NULL FROM notes WHERE id {IN_LIST}
        UNION ALL SELECT c.note, c.written, c.source, c.entry, c.part FROM citations c WHERE c.note {IN_LIST}
        AND (EXISTS (SELECT 1 FROM facts WHERE note = c.source)
            OR EXISTS (SELECT 1 FROM citations o WHERE o.entry = c.entry AND o.kind = '{SUPERSEDES}'))"""
    return set(db.execute(query, [as_list(facts)] * 2))


def reached_from(starts: Iterable[T], steps: Mapping[T, Iterable[T]]) -> list[T]:
    """The starts and all that they lead to, the nearest first."""
    found = list(starts)
    seen = set(found)
    for each in found:
        following = [step for step in dict.fromkeys(steps.get(each, ())) if step not in seen]
        seen.update(following)
        found += following
    return found


def _rings(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """A number for each fact that leads to a ring. Facts share one if each leads to the other."""
    rivals, claimants = defaultdict(list), defaultdict(list)
    for claimant, rival in pairs:
        rivals[claimant].append(rival)
        claimants[rival].append(claimant)
    ring_of: dict[int, int] = {}
    for note in _leading_to_rings(rivals):
        if note not in ring_of:
            ring_of |= dict.fromkeys(set(reached_from([note], rivals)) & set(reached_from([note], claimants)), note)
    return ring_of


def _leading_to_rings(rivals: Mapping[int, list[int]]) -> set[int]:
    """The facts that cannot be put in order. Most vaults have none."""
    sorter, left = TopologicalSorter(rivals), set(rivals)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        sorter.done(*ready)
        left.difference_update(ready)
    return left
