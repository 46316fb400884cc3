"""What a fact's place says that its text does not: "Allergic to nuts" in people/otto.md is about Otto."""

import re

from vault_indexer.memory.inputs import short_id
from vault_indexer.notes.fact import folded
from vault_indexer.upkeep.claims import USER, claim_in
from vault_indexer.upkeep.survey import Held

USUAL_CATEGORIES = ("fact", "preference", "decision", "rule", "entity")
UNFILED = (None, "other", "inbox", "uncategorised", "uncategorized", "unsorted", "misc")
_SAYING_NOTHING = {"memory", "entities", *UNFILED, *USUAL_CATEGORIES, *(name + "s" for name in USUAL_CATEGORIES)}
_WORD, _WORD_OF_TITLE = re.compile(r"[^\W_]+"), re.compile(r"[^\W\d_]{3,}|[^\W\x00-\u2e7f]+")
_UUID_CHARS = 36


def filed_subject(held: Held) -> frozenset[str]:
    """The words of its folders and its name that its text lacks. Facts that differ in them wait for review."""
    fact = held.fact
    folders, _, name = folded(fact.path[:-3]).rpartition("/")
    claim = claim_in(fact.text)
    names_someone = fact.entity or (claim and claim.entity != USER)
    is_our_name = name.endswith(f"-{short_id(fact.id):-<8}") or (name == fact.id and len(name) == _UUID_CHARS)
    words = set(_WORD.findall(folders)) - _SAYING_NOTHING
    if not (names_someone or is_our_name):
        # In a folder of the user's own, such as servers/, even db1 and db2 are subjects. Elsewhere a name is a title.
        words.update((_WORD if words else _WORD_OF_TITLE).findall(name))
    said = set(_WORD.findall(folded(fact.text)))
    return frozenset(
        word for word in words - _SAYING_NOTHING if said.isdisjoint((word, word + "s", word.removesuffix("s")))
    )
