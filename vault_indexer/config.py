"""Reads and checks settings.

Later layers win: defaults, the user's config, the vault's `.vault/config.toml`, and the table for this vault in
the user's config.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from vault_indexer import places
from vault_indexer.errors import ConfigError, UsageError
from vault_indexer.settings import FORMAT_VERSION, PRESET_NAMES, Rule, Settings
from vault_indexer.system import working_copy

_DEFAULTS = Settings()
_SECTIONS = {section.name: getattr(_DEFAULTS, section.name) for section in fields(_DEFAULTS)}
RULES: dict[str, Rule] = {
    f"{name}.{key.name}": key.metadata["rule"] for name, section in _SECTIONS.items() for key in fields(section)
} | {"default_vault": Rule("The vault to use when none is given or found", personal=True)}
DEFAULTS: dict[str, Any] = {
    f"{name}.{key}": value for name, section in _SECTIONS.items() for key, value in asdict(section).items()
} | {"default_vault": ""}
EXTRA_PATHS, _SCOPES, _EXCLUDE = "notes.extra_paths", "notes.scopes", "notes.exclude"
MEMORY_BY_FOLDER, PROJECT_BY_FOLDER = "projects.memory", "projects.names"
TOO_NEW = "newer than this release knows; upgrade vault-indexer"
_URL = r"https?://[^\s/\[\]]+(/\S*)?|https?://\[[\da-f:]+\]\S*"


@dataclass(frozen=True)
class Item:
    """One setting with its value.

    `origin` is default, user, vault, or device (this vault's table in the user's config).
    """

    key: str
    value: Any
    origin: str
    help: str


@dataclass(frozen=True)
class Config:
    settings: Settings
    items: dict[str, Item]
    warnings: tuple[str, ...]
    kinds: dict[str, Any]

    def get(self, key: str) -> Item:
        key, name = split_key(key)
        item = self.items[key]
        return Item(f"{key}.{name}", item.value.get(name, ""), item.origin, item.help) if name else item


def load_config(root: str | None) -> Config:
    if root:
        working_copy.label_of(root)  # If the folder has moved, this renames its table in the file that is read next.
    user_file = places.user_config_file()
    user = places.read_toml(user_file)
    layers = [("user", user_file, {key: value for key, value in user.items() if key != "vaults"})]
    if root:
        vault_file = os.path.join(root, places.VAULT_CONFIG)
        shared = places.read_toml(vault_file)
        _check_format(shared.pop("format", FORMAT_VERSION), vault_file)
        layers.append(("vault", vault_file, shared))
        layers += [("device", user_file, table) for table in device_tables(user, root).values()]

    items = {key: Item(key, DEFAULTS[key], "default", rule.help) for key, rule in RULES.items()}
    warnings = []
    kinds: dict[str, Any] = {}
    for origin, file, table in layers:
        for key, value in _flatten(table):
            if key.startswith("kinds."):  # Checked where they are used, so that a bad one cannot stop a search.
                kinds = merged_tables(kinds, {key.removeprefix("kinds."): value})
            elif key not in RULES:
                warnings.append(f"{file}: {_unknown(key)}")
            elif origin == "vault" and is_personal(key, value):
                warnings.append(f"{file}: {key} is ignored, as this file travels; use `vault config set {key} ...`")
            elif origin == "vault" and key.startswith("model.") and items["model.endpoint"].value:
                continue  # The vault's choice is of a local model, and this user has a server.
            else:
                try:
                    value = checked_value(key, value)
                    # Tables add up, so that one layer's path rule never drops another's.
                    merged = items[key].value | value if isinstance(value, dict) else value
                    items[key] = Item(key, merged, origin, RULES[key].help)
                except ValueError as error:
                    raise ConfigError(f"{file}: {error}; correct it there or with `vault config set`") from None
    sections = {
        name: type(section)(**{key.name: items[f"{name}.{key.name}"].value for key in fields(section)})
        for name, section in _SECTIONS.items()
    }
    return Config(Settings(**sections), items, tuple(warnings), kinds)


def device_tables(user: Mapping[str, object], root: str) -> dict[str, dict[str, object]]:
    """This vault's tables in the user's config, by their names. A name is any path to the folder.

    The table on the vault's label counts too, since a config that is read-only still has it under an earlier path.
    """
    vaults, label = user.get("vaults", {}), working_copy.label_of(root)
    if not isinstance(vaults, dict) or not all(isinstance(table, dict) for table in vaults.values()):
        example = '[vaults."/path/to/notes".model]'
        raise ConfigError(f"{places.user_config_file()}: write each vault as a table, such as {example}")
    earlier = {name: table for name, table in vaults.items() if places.real_path(name) == label.table}
    return earlier | {name: table for name, table in vaults.items() if _is_same_folder(places.real_path(name), root)}


def _is_same_folder(one: str, other: str) -> bool:
    try:
        return one == other or os.path.samefile(one, other)
    except OSError:
        return False


def merged_tables(under: Any, over: Any) -> Any:
    if not isinstance(under, dict) or not isinstance(over, dict):
        return over
    return under | {key: merged_tables(under.get(key), value) for key, value in over.items()}


def _check_format(version: object, file: str) -> None:
    if type(version) is not int or version < 1:
        raise ConfigError(f"{file}: format must be a whole number; write format = {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise ConfigError(f"{file} is of format {version}, {TOO_NEW}")


def _flatten(table: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, section in table.items():
        if isinstance(section, dict):
            yield from ((f"{name}.{key}".lower(), value) for key, value in section.items())
        else:
            yield name.lower(), section


def split_key(key: str) -> tuple[str, str]:
    """The setting, and for one that is a table, such as `notes.extra_paths.NAME`, the name in it."""
    for table in (EXTRA_PATHS, _SCOPES, MEMORY_BY_FOLDER, PROJECT_BY_FOLDER):
        if key.lower().startswith(table + "."):
            return table, key[len(table) + 1 :]
    if key.lower() not in RULES:
        raise UsageError(_unknown(key))
    return key.lower(), ""


def _unknown(key: str) -> str:
    import difflib

    close = [known for known in RULES if known.endswith("." + key)] or difflib.get_close_matches(key, RULES, 1)
    return f"there is no setting {key}; " + (f"did you mean {close[0]}?" if close else "see `vault config show`")


def is_personal(key: str, value: object) -> bool:
    # Any model but a preset is a path, or a download that llama.cpp would then parse.
    return RULES[key].personal or (key == "model.name" and str(value).lower() not in PRESET_NAMES)


def checked_value(key: str, value: object) -> Any:
    """The value as the settings hold it. Raises ValueError with what the key takes."""
    default, rule = DEFAULTS[key], RULES[key]
    if rule.choices:
        return (
            _several_of(key, value, rule.choices) if isinstance(default, tuple) else _one_of(key, value, rule.choices)
        )
    if rule.between:
        return _number(key, value, rule.between, is_whole=type(default) is int)
    if key == _EXCLUDE:
        return _patterns(key, value)
    if key == _SCOPES:
        return _scope_rules(value)
    if key == EXTRA_PATHS:
        return _extra_paths(value)
    if isinstance(default, dict):
        return _by_folder(key, value)
    if isinstance(default, tuple):
        return _texts(key, value)
    if type(value) is not type(default):
        raise ValueError(f"{key} must be {'true or false' if type(default) is bool else 'a text in quotes'}")
    if key.endswith(".endpoint") and value and not re.fullmatch(_URL, str(value)):
        raise ValueError(f"{key} must be a URL, such as http://localhost:11434/v1")
    return value


def _one_of(key: str, value: object, choices: tuple[str, ...]) -> str:
    if str(value).lower() not in choices:
        raise ValueError(f"{key} must be one of {', '.join(choices)}, not {value!r}")
    return str(value).lower()


def _several_of(key: str, value: object, choices: tuple[str, ...]) -> tuple[str, ...]:
    """From a list, or from one text with commas or spaces."""
    written = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    names = re.findall(r"[^,\s]+", written.lower())
    if unknown := set(names) - set(choices):
        raise ValueError(f"{key} takes any of {', '.join(choices)}, not {min(unknown)!r}")
    return tuple(dict.fromkeys(names))


def _number(key: str, value: Any, between: tuple[float, float], is_whole: bool) -> Any:
    low, high = between
    # By its exact type, since true and false are instances of int.
    if type(value) not in ((int,) if is_whole else (int, float)) or not low <= value <= high:
        raise ValueError(f"{key} must be a {'whole ' if is_whole else ''}number from {low} to {high}, not {value!r}")
    return value


def _texts(key: str, value: object) -> tuple[str, ...]:
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
        raise ValueError(f'{key} must be a list of texts, such as ["drafts/"]')
    return tuple(values)


def _patterns(key: str, value: object) -> tuple[str, ...]:
    patterns = _texts(key, value)
    if any(each.strip() == "!" or each.endswith("\\") for each in patterns):
        raise ValueError(f"{key} takes .gitignore patterns, with / between folders")
    return patterns


def _scope_rules(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(scope, str) and scope.strip() for scope in value.values()):
        raise ValueError(f"{_SCOPES} maps patterns to scopes; set {_SCOPES}.PATTERN to a scope")
    _patterns(_SCOPES, list(value))
    return value


def _by_folder(key: str, value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(os.path.isabs(os.path.expanduser(folder)) for folder in value):
        raise ValueError(f"{key} goes by absolute folders; set {key}.FOLDER")
    if key == MEMORY_BY_FOLDER:
        return {folder: _one_of(key, each, ("on", "off")) for folder, each in value.items()}
    if not all(
        isinstance(each, str) and re.fullmatch(r"[\w./-]{1,80}(@[0-9a-fA-F]+)?", each) for each in value.values()
    ):
        raise ValueError(f"{key} takes a project's name, such as storefront")
    return {folder: each.casefold() for folder, each in value.items()}


def _extra_paths(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(
        re.fullmatch(r"[\w-]+", name) and isinstance(path, str) and os.path.isabs(os.path.expanduser(path))
        for name, path in value.items()
    ):
        raise ValueError(f"{EXTRA_PATHS} maps plain names to absolute paths; set {EXTRA_PATHS}.NAME to a folder")
    return value
