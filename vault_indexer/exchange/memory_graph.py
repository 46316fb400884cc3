"""The knowledge graph of MCP's memory server. Each observation and each relation becomes a fact."""

import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Any

from vault_indexer.errors import UsageError
from vault_indexer.exchange.rows import Row, scalar, tidied
from vault_indexer.notes.text import digest

_ENTITY_KEYS = frozenset({"type", "name", "entitytype", "observations"})
_RELATION_KEYS = frozenset({"type", "from", "to", "relationtype"})


def is_part_of_a_graph(item: dict[str, Any]) -> bool:
    """The server's file gives each line a `type`, and `read_graph` gives none."""
    return item.get("type") in ("entity", "relation") or not item.keys().isdisjoint(
        ("observations", "entitytype", "relationtype")
    )


def graph_rows(item: dict[str, Any], scope: str) -> list[Callable[[], Row]]:
    """`item` has its keys in lower case, and `scope` is the one that the import gives."""
    if item.get("type") == "relation" or "relationtype" in item:
        return [partial(_relation, item, scope)]
    observations = item.get("observations") or []
    said = observations if isinstance(observations, list) else [observations]
    said = [each for each in said if not (isinstance(each, str) and not each.strip())]
    return [partial(_observation, item, each, scope) for each in said or [""]]


def _observation(entity: dict[str, Any], observation: object, scope: str) -> Row:
    """An observation seldom names its subject, so the fact's text does."""
    name, kind = _words(entity, "name"), " ".join(scalar("entityType", entity.get("entitytype") or "").split())
    parts = f"{name} ({kind})" if kind else name, scalar("observations", observation).strip()
    return _row(": ".join(filter(None, parts)), name, scope, entity.keys() - _ENTITY_KEYS)


def _relation(relation: dict[str, Any], scope: str) -> Row:
    source, verb, target = (_words(relation, key) for key in ("from", "relationType", "to"))
    return _row(f"{source} {verb.replace('_', ' ')} {target}", source, scope, relation.keys() - _RELATION_KEYS)


def _row(text: str, entity: str, scope: str, ignored: set[str]) -> Row:
    """The graph has no ids. With one made from its words, a fact that was corrected here is not imported again."""
    text, entity = (unicodedata.normalize("NFC", each) for each in (text, entity))
    fact_id = f"graph:{digest(f'{scope} {text}'.encode(errors='replace'))}"
    return tidied(Row(text, fact_id, fields={"entity": entity}, ignored=frozenset(ignored)))


def _words(item: dict[str, Any], key: str) -> str:
    given = item.get(key.lower())
    if not (words := " ".join(scalar(key, "" if given is None else given).split())):
        raise UsageError(f'it has no "{key}"')
    return words
