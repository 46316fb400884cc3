"""What a fact's place says that its text does not: "Allergic to nuts" in people/otto.md is about Otto."""

import re

from vault_indexer.memory.inputs import short_id
from vault_indexer.notes.fact import folded
from vault_indexer.upkeep.claims import USER, claim_in
from vault_indexer.upkeep.survey import Held

USUAL_CATEGORIES = ("fact", "preference", "decision", "rule", "entity")
UNFILED = (None, "other", "inbox", "uncategorised", "uncategorized", "unsorted", "misc")
_SAYING_NOTHING = {"memory", "entities", *UNFILED, *USUAL_CATEGORIES, *(name + "s" for name in USUAL_CATEGORIES)}


def filed_subject(held: Held) -> frozenset[str]:
    """The words of its folders and its name that its text lacks. Facts that differ in them wait for review."""
    fact = held.fact
    folders, _, name = folded(fact.path[:-3]).rpartition("/")
    claim = claim_in(fact.text)
    names_someone = fact.entity or (claim and claim.entity != USER)
    is_our_name = name.endswith(short_id(fact.id)) or name == fact.id
    words = re.findall(
        r"[^\W\d_]{3,}|[^\W\x00-\u2e7f]+", folders if names_someone or is_our_name else f"{folders} {name}"
    )
    text = folded(fact.text)
    return frozenset(word for word in words if word not in _SAYING_NOTHING and word not in text)
