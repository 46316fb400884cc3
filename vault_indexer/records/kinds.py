"""Kinds of record, as the built-in declarations and the config give them."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

from vault_indexer import places
from vault_indexer.config import Config, merged_tables
from vault_indexer.errors import ConfigError, Refused, UsageError
from vault_indexer.notes.parse import BOOKKEEPING_KEYS

TYPES = ("text", "number", "date", "email", "choice", "link", "section", "tally")
# A declared field may not have these names: every record has such a key, or a command has such an argument.
_TAKEN_FIELDS = BOOKKEEPING_KEYS.union(
    "title name status note notes tag tags remove_tags unset count dry_run json as_json help target allow_secret "  # noqa: SIM905
    "entity key value shared all limit self kind include_closed".split()
)
# A declared kind may not have these names, under which plain facts are filed.
_TAKEN_KINDS = ("fact", "preference", "decision", "rule", "entity", "pattern", "other", "kinds")
_KIND_KEYS = ("help", "states", "closed", "logged", "moves", "fields", "template", "named", "progress_from")


@dataclass(frozen=True)
class Field:
    """A field of type section is in the body, and any other field in the frontmatter. A link may name a `kind`."""

    name: str
    type: str
    many: bool = False
    required: bool = False
    choices: tuple[str, ...] = ()
    kind: str | None = None


@dataclass(frozen=True)
class Kind:
    """A kind of record. A record starts in the first of `states`, and the first of `closed` means success.

    From a state that is not in `moves`, a record may move to any state. A `named` record's file is named for its title,
    so that `[[Title]]` finds it.
    """

    name: str
    help: str = ""
    states: tuple[str, ...] = ()
    closed: tuple[str, ...] = ()
    logged: tuple[str, ...] = ()
    moves: dict[str, tuple[str, ...]] = field(default_factory=dict)
    fields: dict[str, Field] = field(default_factory=dict)
    template: str = ""
    named: bool = False
    progress_from: str | None = None

    def state(self, given: str) -> str:
        if state := matching(given, self.states):
            return state
        choices = f"choose from {', '.join(self.states)}" if self.states else "it has none"
        raise UsageError(f"{given[:40]!r} is no status of a {self.name}; {choices}")

    def field_named(self, given: str) -> Field:
        if name := matching(given, self.fields):
            return self.fields[name]
        raise UsageError(f"a {self.name} has no field {given[:40]!r}; it has {', '.join(self.fields) or 'none'}")

    def check_move(self, old: str | None, new: str) -> None:
        if old != new and new not in (allowed := self.moves.get(old or "", self.states)):
            ways = f"it can become {', '.join(allowed)}" if allowed else "that is final"
            raise Refused(f"this {self.name} is {old}, and cannot become {new}; {ways}")


@dataclass(frozen=True)
class Kinds:
    """Every kind. A wrong declaration is in `problems`, and is ignored: a built-in kind then stays as it ships."""

    by_name: dict[str, Kind]
    problems: dict[str, str]

    def named(self, given: str) -> Kind:
        name = given.strip().lower()
        if name in self.problems and name not in self.by_name:
            raise ConfigError(self.problems[name])
        if not (kind := self.by_name.get(name) or self.by_name.get(name.removesuffix("s"))):
            raise UsageError(f"there is no kind {given[:40]!r}; choose from {', '.join(self.by_name)}")
        return kind


def matching(given: str, names: Iterable[str]) -> str | None:
    """The one name that `given` means, whatever its case, spacing, punctuation and -ise or -ize."""
    found = [name for name in names if _bare(name) == _bare(given)]
    found = [name for name in found if name.casefold() == given.casefold()] or found
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=4096)
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()).replace("iz", "is")


def load_kinds(config: Config | None) -> Kinds:
    kinds, problems = {name: _kind(name, table) for name, table in _built_in().items()}, {}
    for name, table in config.kinds.items() if config else ():
        try:
            kind = _kind(name, merged_tables(_built_in().get(name, {}), table))
            if name in kinds and not _extends(kind, kinds[name]):
                raise ValueError("a built-in kind can get more fields, states and choices, and keeps those that it has")
            kinds[name] = kind
        except ValueError as error:
            problems[name] = f"[kinds.{name}] in the config: {error}"
    return Kinds(kinds, problems)


def _extends(kind: Kind, base: Kind) -> bool:
    has_states = set(base.states) <= set(kind.states) and kind.closed[: len(base.closed)] == base.closed
    return has_states and all(
        replace(kind.fields[name], choices=own.choices, required=own.required) == own
        and set(own.choices) <= set(kind.fields[name].choices)
        for name, own in base.fields.items()
    )


@cache
def _built_in() -> Any:
    return places.read_toml(os.path.join(places.bundled("templates"), "kinds.toml"))["kinds"]


def _kind(name: str, given: object) -> Kind:
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", name) or name in _TAKEN_KINDS:
        raise ValueError(f"name it in a-z, 0-9 and -, and not {', '.join(_TAKEN_KINDS)}")
    table = _table("it", given, _KIND_KEYS)
    states = _names("states", table.get("states", []))
    moves = _table("moves", table.get("moves", {}), states)
    return Kind(
        name,
        _typed(table, "help", str) or f"Records of the kind {name}",
        states,
        _names("closed", table.get("closed", []), states),
        _names("logged", table.get("logged", []), states),
        {old: _names(f"moves.{old}", new, states) for old, new in moves.items()},
        {key: _field(key, each) for key, each in _table("fields", table.get("fields", {})).items()},
        _typed(table, "template", str),
        _typed(table, "named", bool),
        _typed(table, "progress_from", str) or None,
    )


def _field(name: str, given: object) -> Field:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise ValueError(f"name the field {name} in a-z, 0-9 and _")
    if name in _TAKEN_FIELDS:
        raise ValueError(f"{name} has a meaning already; give that field another name")
    short = {"type": given} if isinstance(given, str) else {"choices": given} if isinstance(given, list) else given
    table = _table(f"fields.{name}", short, ("type", "many", "required", "choices", "kind"))
    choices = _names(f"the choices of {name}", table.get("choices", []))
    type_name = _typed(table, "type", str).lower() or ("choice" if choices else "text")
    if type_name not in TYPES or (type_name == "choice") != bool(choices):
        raise ValueError(f"the type of {name} must be a list of choices, or one of {', '.join(TYPES)}")
    flags = _typed(table, "many", bool) and type_name != "tally", _typed(table, "required", bool)
    return Field(name, type_name, *flags, choices, _typed(table, "kind", str) or None)


def _table(what: str, given: object, keys: Iterable[str] | None = None) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError(f"{what} must be a table")
    table = {(matching(key, keys or ()) or key.lower()): value for key, value in given.items()}
    if keys is not None and (unknown := table.keys() - set(keys)):
        raise ValueError(f"{what} takes {', '.join(keys) or 'nothing without states'}, not {min(unknown)}")
    return table


def _names(what: str, given: object, among: Iterable[str] | None = None) -> tuple[str, ...]:
    if not isinstance(given, list) or not all(isinstance(each, str) and re.search(r"\w", each) for each in given):
        raise ValueError(f'{what} must be a list of names, such as ["open", "done"]')
    names = [each if among is None else matching(each, among) for each in given]
    if None in names:
        raise ValueError(f"{what} names {given[names.index(None)]}, which is not in states")
    return tuple(dict.fromkeys(filter(None, names)))


def _typed(table: Mapping[str, Any], key: str, kind: type) -> Any:
    if not isinstance(value := table.get(key, kind()), kind):
        raise ValueError(f"{key} must be {'true or false' if kind is bool else 'a text in quotes'}")
    return value
