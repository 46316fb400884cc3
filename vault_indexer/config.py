"""Reads settings from their files, and plans edits to those files that keep every comment.

Later layers win: defaults, the user's config, the vault's `.vault/config.toml`, and the table for this vault in
the user's config.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from vault_indexer import places
from vault_indexer.errors import ConfigError, UsageError
from vault_indexer.settings import FORMAT_VERSION, PRESET_NAMES, Rule, Settings

_DEFAULTS = Settings()
_SECTIONS = {section.name: getattr(_DEFAULTS, section.name) for section in fields(_DEFAULTS)}
RULES: dict[str, Rule] = {
    f"{name}.{key.name}": key.metadata["rule"] for name, section in _SECTIONS.items() for key in fields(section)
} | {"default_vault": Rule("The vault to use when none is given or found", personal=True)}
DEFAULTS: dict[str, Any] = {
    f"{name}.{key}": value for name, section in _SECTIONS.items() for key, value in asdict(section).items()
} | {"default_vault": ""}
_EXTRA_PATHS, _SCOPES = "notes.extra_paths", "notes.scopes"


@dataclass(frozen=True)
class Item:
    """`origin` is default, user, vault, or device (this vault's table in the user's config)."""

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
        key, name = _split_key(key)
        item = self.items[key]
        return Item(f"{key}.{name}", item.value.get(name, ""), item.origin, item.help) if name else item


class Edit(NamedTuple):
    """A config file's new text. `origin` is the layer that it changes."""

    key: str
    origin: str
    file: str
    text: str


def load_config(root: str | None) -> Config:
    user_file = places.user_config_file()
    user = places.read_toml(user_file)
    layers = [("user", user_file, {key: value for key, value in user.items() if key != "vaults"})]
    if root:
        vault_file = os.path.join(root, places.VAULT_CONFIG)
        shared = places.read_toml(vault_file)
        _check_format(shared.pop("format", FORMAT_VERSION), vault_file)
        layers.append(("vault", vault_file, shared))
        vaults = user.get("vaults", {})
        if not isinstance(vaults, dict) or not all(isinstance(table, dict) for table in vaults.values()):
            raise ConfigError(f'{user_file}: write each vault as a table, such as [vaults."/path/to/notes".model]')
        layers += [("device", user_file, table) for path, table in vaults.items() if _real(path) == root]

    items = {key: Item(key, DEFAULTS[key], "default", rule.help) for key, rule in RULES.items()}
    warnings = []
    kinds: dict[str, Any] = {}
    for origin, file, table in layers:
        for key, value in _flatten(table):
            if key.startswith("kinds."):  # Checked where they are used, so that a bad one cannot stop a search.
                kinds = merged_tables(kinds, {key.removeprefix("kinds."): value})
            elif key not in RULES:
                warnings.append(f"{file}: {_unknown(key)}")
            elif origin == "vault" and _is_personal(key, value):
                warnings.append(f"{file}: {key} is ignored, as this file travels; use `vault config set {key} ...`")
            elif not (origin == "vault" and key.startswith("model.") and items["model.endpoint"].value):
                try:
                    value = _checked(key, value)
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


def plan_set(root: str | None, key: str, words: Sequence[str]) -> list[Edit]:
    """The edits that give `key` the value typed as `words`: in the user's config if there is no `root`."""
    key, name = _split_key(key)
    if key == "model.name" and root and not _uses_endpoint(root) and _is_misspelt_preset(" ".join(words)):
        raise UsageError(
            f"there is no such preset or file; the presets are {', '.join(PRESET_NAMES)}. "
            "For an endpoint's model, set model.endpoint first"
        )
    try:
        text = " ".join(words)
        value = _checked(key, {name: _real(text) if key == _EXTRA_PATHS else text} if name else _from_words(key, words))
    except ValueError as error:
        raise UsageError(str(error)) from None
    path = [*key.split("."), *filter(None, [name])]
    value = value[name] if name else list(value) if isinstance(value, tuple) else value
    if not root or key == "default_vault":
        return [_edit("user", root, path, value)]
    if _is_personal(key, value) or (key.startswith("model.") and _uses_endpoint(root)):
        return [_edit("device", root, path, value)]
    # This device's own value would hide the new one.
    return [_edit("vault", root, path, value), _edit("device", root, path, None)]


def plan_unset(root: str | None, key: str) -> list[Edit]:
    key, name = _split_key(key)
    path = [*key.split("."), *filter(None, [name])]
    origins = ("vault", "device") if root and key != "default_vault" else ("user",)
    return [_edit(origin, root, path, None) for origin in origins]


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """TOML `text` with one value set, or removed if None, and all else as it was."""
    import tomlkit

    document = tomlkit.parse(text)
    table: Any = document
    for depth, part in enumerate(path[:-1], 2):
        part = _as_written(table, part)
        if part not in table:
            if value is None:
                return text
            table[part] = tomlkit.table(is_super_table=depth < len(path))
        table = table[part]
    key = _as_written(table, path[-1])
    if value is not None:
        table[key] = value
    elif key in table:
        del table[key]
    edited = tomlkit.dumps(document)
    # Among dotted keys, tomlkit may start a table that swallows the lines after it.
    if _other_values(edited, path) != _other_values(text, path):
        raise ConfigError(f"{'.'.join(path)} cannot be set without disturbing other keys; write it in an editor")
    return re.sub(r"\r?\n", "\r\n", edited) if "\r\n" in text else edited


def _other_values(text: str, path: Sequence[str]) -> dict[tuple[str, ...], str]:
    import tomllib

    own = [part.lower() for part in path]
    values = flat_values(tomllib.loads(text)).items()
    return {key: repr(value) for key, value in values if [part.lower() for part in key[: len(own)]] != own}


def merged_tables(under: Any, over: Any) -> Any:
    if not isinstance(under, dict) or not isinstance(over, dict):
        return over
    return under | {key: merged_tables(under.get(key), value) for key, value in over.items()}


def flat_values(table: Mapping[str, Any], above: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    flat: dict[tuple[str, ...], Any] = {}
    for key, value in table.items():
        flat |= flat_values(value, (*above, key)) if isinstance(value, dict) else {(*above, key): value}
    return flat


def _as_written(table: Mapping[str, object], key: str) -> str:
    return key if os.path.isabs(key) else next((written for written in table if written.lower() == key.lower()), key)


def _edit(origin: str, root: str | None, path: list[str], value: object) -> Edit:
    file = os.path.join(root or "", places.VAULT_CONFIG) if origin == "vault" else places.user_config_file()
    places.read_toml(file)  # A file that does not parse is reported, not rewritten.
    prefix = ["vaults", root or ""] if origin == "device" else []
    try:
        return Edit(".".join(path), origin, file, with_value(places.read_config_text(file), prefix + path, value))
    except (TypeError, AttributeError):
        raise ConfigError(f"{file}: {path[0]} must be a table, written [{path[0]}]; correct it in an editor") from None


def _is_misspelt_preset(name: str) -> bool:
    return name.isalpha() and name.lower() not in PRESET_NAMES and not os.path.exists(name)


def _uses_endpoint(root: str) -> bool:
    try:
        return bool(load_config(root).settings.model.endpoint)
    except ConfigError:  # `config set` is how a bad value gets corrected.
        return False


def _check_format(version: object, file: str) -> None:
    if type(version) is not int or version < 1:
        raise ConfigError(f"{file}: format must be a whole number; write format = {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise ConfigError(f"{file} is of format {version}, newer than this release knows; upgrade vault-indexer")


def _flatten(table: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, section in table.items():
        if isinstance(section, dict):
            yield from ((f"{name}.{key}".lower(), value) for key, value in section.items())
        else:
            yield name.lower(), section


def _split_key(key: str) -> tuple[str, str]:
    """The setting, and for one that is a table, such as `notes.extra_paths.NAME`, the name in it."""
    for table in (_EXTRA_PATHS, _SCOPES):
        if key.lower().startswith(table + "."):
            return table, key[len(table) + 1 :]
    if key.lower() not in RULES:
        raise UsageError(_unknown(key))
    return key.lower(), ""


def _unknown(key: str) -> str:
    import difflib

    close = [known for known in RULES if known.endswith("." + key)] or difflib.get_close_matches(key, RULES, 1)
    return f"there is no setting {key}; " + (f"did you mean {close[0]}?" if close else "see `vault config show`")


def _is_personal(key: str, value: object) -> bool:
    # Any model but a preset is a path, or a download that llama.cpp would then parse.
    return RULES[key].personal or (key == "model.name" and str(value).lower() not in PRESET_NAMES)


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _from_words(key: str, words: Sequence[str]) -> object:
    import tomllib

    default, text = DEFAULTS[key], " ".join(words)
    is_model_file = key.endswith(".name") and _is_personal(key, text) and text and os.path.exists(_real(text))
    if key == "default_vault" or is_model_file:
        return _real(text)
    if isinstance(default, str):
        return text
    if isinstance(default, bool):
        return {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}.get(
            text.lower(), text
        )
    if isinstance(default, tuple) and not re.match(r"\[\s*[\"'\]]", text):
        return list(filter(None, words))
    try:
        return tomllib.loads(f"value = {'0' * text.startswith('.')}{text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text


def _checked(key: str, value: object) -> Any:
    """Raises ValueError with what the key takes."""
    default, rule = DEFAULTS[key], RULES[key]
    if rule.choices and isinstance(default, tuple):
        names = re.findall(r"[^,\s]+", " ".join(map(str, value if isinstance(value, list) else [value])).lower())
        if unknown := set(names) - set(rule.choices):
            raise ValueError(f"{key} takes any of {', '.join(rule.choices)}, not {min(unknown)!r}")
        return tuple(dict.fromkeys(names))
    if rule.choices:
        if str(value).lower() not in rule.choices:
            raise ValueError(f"{key} must be one of {', '.join(rule.choices)}, not {value!r}")
        return str(value).lower()
    if rule.between:
        low, high = rule.between
        kinds = (int,) if type(default) is int else (int, float)
        if type(value) not in kinds or not isinstance(value, int | float) or not low <= value <= high:
            raise ValueError(
                f"{key} must be a {'whole ' * (len(kinds) == 1)}number from {low} to {high}, not {value!r}"
            )
        return value
    if isinstance(default, tuple):
        values = [value] if isinstance(value, str) else value
        if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
            raise ValueError(f'{key} must be a list of texts, such as ["drafts/"]')
        if key == "notes.exclude" and any(each.strip() == "!" or each.endswith("\\") for each in values):
            raise ValueError(f"{key} takes .gitignore patterns, with / between folders")
        return tuple(values)
    if key == _SCOPES:
        if not isinstance(value, dict) or not all(isinstance(scope, str) and scope.strip() for scope in value.values()):
            raise ValueError(f"{key} maps patterns to scopes; set {key}.PATTERN to a scope")
        _checked("notes.exclude", list(value))
        return value
    if key == _EXTRA_PATHS:
        if not isinstance(value, dict) or not all(
            re.fullmatch(r"[\w-]+", name) and isinstance(path, str) and os.path.isabs(os.path.expanduser(path))
            for name, path in value.items()
        ):
            raise ValueError(f"{key} maps plain names to absolute paths; set {key}.NAME to a folder")
        return value
    if type(value) is not type(default):
        raise ValueError(f"{key} must be {'true or false' if type(default) is bool else 'a text in quotes'}")
    if (
        key.endswith(".endpoint")
        and value
        and not re.fullmatch(r"https?://[^\s/\[\]]+(/\S*)?|https?://\[[\da-f:]+\]\S*", str(value))
    ):
        raise ValueError(f"{key} must be a URL, such as http://localhost:11434/v1")
    return value
