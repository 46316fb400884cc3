"""The vault's methods by name, with plain data in and out, for callers that speak JSON."""

from dataclasses import fields, is_dataclass
from datetime import date
from operator import attrgetter
from typing import Any

from vault_indexer.errors import UsageError
from vault_indexer.vault import Vault

OPERATIONS = frozenset({"search", "get", "status", "index"})


def perform(vault: Vault, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if operation not in OPERATIONS:
        raise UsageError(f"there is no operation {operation!r}")
    report: dict[str, Any] = to_plain(attrgetter(operation)(vault)(**arguments))
    return report


def to_plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return value.isoformat() if isinstance(value, date) else [to_plain(item) for item in value]
