"""Counts of what an audience can see."""

import math
from collections import Counter
from dataclasses import dataclass

from vault_indexer.index.catalog import NOTE_TO_ENTRIES, Condition
from vault_indexer.notes.fact import When
from vault_indexer.search.fact_table import LISTED, Fact, FactTable

# A rough rule for English; other scripts cost more.
_CHARS_A_TOKEN = 4
_AGES = {"under a week": 7, "under a month": 30, "under a year": 365, "older": math.inf}


@dataclass(frozen=True)
class ScopeCount:
    scope: str
    files: int
    entries: int
    facts: int
    tokens: int


@dataclass(frozen=True)
class Stats:
    """`facts`, and each breakdown but `states`, count what holds now. Tokens are estimated from length."""

    files: int
    bytes: int
    entries: int
    tokens: int
    facts: int
    fact_tokens: int
    hot_tokens: int
    oldest: str | None
    newest: str | None
    states: dict[str, int]
    categories: dict[str, int]
    tiers: dict[str, int]
    decay: dict[str, int]
    origins: dict[str, int]
    ages: dict[str, int]


def tokens_in(characters: float) -> int:
    return math.ceil(characters / _CHARS_A_TOKEN)


def count_scopes(table: FactTable) -> list[ScopeCount]:
    seen = table.audience.condition("e.scope")
    facts = Counter(fact.scope for fact in table.select(LISTED))
    rows = table.catalog.db.execute(
        f"SELECT e.scope, count(DISTINCT n.id), sum(e.kind != 'section'), total(e.size) FROM {NOTE_TO_ENTRIES} "
        f"WHERE {seen.sql} GROUP BY 1 ORDER BY 1",
        seen.values,
    )
    return [ScopeCount(scope, files, entries, facts[scope], tokens_in(size)) for scope, files, entries, size in rows]


def take_stats(table: FactTable) -> Stats:
    db, audience, now = table.catalog.db, table.audience, table.validity.now
    notes, seen = audience.condition("scope") & Condition("skipped IS NULL"), audience.condition("scope")
    files, size = db.execute(f"SELECT count(*), total(bytes) FROM notes WHERE {notes.sql}", notes.values).fetchone()
    entries, characters, oldest, newest = db.execute(
        f"SELECT total(kind != 'section'), total(size), min(date), max(date) FROM entries WHERE {seen.sql}", seen.values
    ).fetchone()
    every = table._replace(validity=table.validity._replace(everything=True)).select(LISTED)
    current = [fact for fact in every if fact.state == "current"]
    ages = Counter(_age(fact, now) for fact in current)
    return Stats(
        files=files,
        bytes=int(size),
        entries=int(entries),
        tokens=tokens_in(characters),
        facts=len(current),
        fact_tokens=tokens_in(sum(len(fact.text) for fact in current)),
        hot_tokens=tokens_in(sum(len(fact.text) for fact in current if fact.tier == "hot")),
        oldest=oldest,
        newest=newest,
        states=_tally(every, "state"),
        categories=_tally(current, "category"),
        tiers=_tally(current, "tier"),
        decay=_tally(current, "decay"),
        origins=_tally(current, "origin"),
        ages={name: ages[name] for name in (*_AGES, "undated") if ages[name]},
    )


def _tally(facts: list[Fact], attribute: str) -> dict[str, int]:
    return dict(Counter(getattr(fact, attribute) or "none" for fact in facts).most_common())


def _age(fact: Fact, now: When) -> str:
    try:
        days = (now.seconds - When.parse(fact.created or fact.valid_from or "").seconds) / 86_400
    except ValueError:
        return "undated"
    return next(name for name, limit in _AGES.items() if days < limit)
