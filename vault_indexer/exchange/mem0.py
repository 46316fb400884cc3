"""mem0's memories, as its `get_all` gives them and as OpenMemory exports them."""

from collections import Counter
from typing import Any

import yaml

from vault_indexer.errors import UsageError
from vault_indexer.exchange.nested import checked_nested
from vault_indexer.exchange.rows import Row, is_uuid, scalar, tidied
from vault_indexer.view.audience import checked_scope

# The first of these that a memory has says whose it is, and so gives its scope.
_OWNERS = {"user_id": "user", "agent_id": "agent", "run_id": "session", "app_id": "app"}
_TIMES = {"updated_at": "confirmed", "expiration_date": "valid_until"}
_DERIVED = ("hash", "score", "structured_attributes")
_READ = frozenset({"id", "memory", "categories", "metadata", "created_at", *_OWNERS, *_TIMES, *_DERIVED})


def memories_in(export: dict[str, Any], unread: Counter[str]) -> list[object] | None:
    """None if this is no export of mem0's. What it holds besides its memories is counted in `unread`."""
    if not isinstance(memories := export.get("results", export.get("memories")), list):
        return None
    if isinstance(relations := export.get("relations"), list):
        unread["relations"] += len(relations)  # They do not say whose they are.
    if not isinstance(user := export.get("user"), dict):
        return memories
    # In OpenMemory's export a memory has the database's key for its user, and stays there when it is deleted.
    names = {
        str(each.get("id")): each.get("name") for each in _list(export.get("categories")) if isinstance(each, dict)
    }
    active: list[object] = []
    for each in memories:
        if not isinstance(each, dict):
            active.append(each)
        elif (state := each.get("state", "active")) != "active":
            unread[f"{str(state)[:20]} memories"] += 1
        else:
            owner = user.get("user_id") if each.get("user_id") in (None, user.get("id")) else each["user_id"]
            kept = {key: each.get(key) for key in ("id", "metadata", "created_at", "updated_at")}
            categories = [names.get(str(key)) or key for key in _list(each.get("category_ids"))]
            active.append(kept | {"memory": each.get("content"), "user_id": owner, "categories": categories})
    return active


def owner_of(memory: dict[str, Any]) -> tuple[str, object] | None:
    return next(((key, memory[key]) for key in _OWNERS if memory.get(key) not in (None, "")), None)


def memory_row(memory: dict[str, Any], names_its_owner: bool) -> Row:
    """`memory` has its keys in lower case."""
    if not isinstance(text := memory["memory"], str) or not text.strip():
        raise UsageError("it has no text")
    given = {key: value for key, value in memory.items() if value not in (None, "", [], {})}
    row = Row(text, scalar("id", given.get("id", "")) or None, ignored=frozenset(given.keys() - _READ))
    ids = {key: scalar(key, given[key]) for key in _OWNERS if key in given}
    if owner := owner_of(memory):
        name = ids.pop(owner[0])
        row.scope = checked_scope(f"{_OWNERS[owner[0]]}:{name}")
        row.id = row.id and (row.id if is_uuid(row.id.lower()) else f"{row.scope}/{row.id}")
        # A memory reads "Is vegetarian", and the vault's owner sees every scope.
        row.text = f"{name}: {text.strip()}" if names_its_owner else text
    row.fields |= ids | {ours: scalar(key, given[key]) for key, ours in _TIMES.items() if key in given}
    if categories := given.get("categories"):
        row.fields["tags"] = ["-".join(scalar("categories", each).split()) for each in _list(categories)]
    if isinstance(metadata := given.get("metadata"), dict):
        try:
            row.nested = checked_nested(yaml.safe_dump({"metadata": metadata}), ())[0]
        except RecursionError:
            raise UsageError("its metadata is nested too deeply; flatten it") from None
    elif metadata is not None:
        row.ignored |= {"metadata"}
    return tidied(row, given.get("created_at"))


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
