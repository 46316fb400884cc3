"""A fact as one row of an export or an import, and that row as JSON."""

import math
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from vault_indexer.errors import UsageError
from vault_indexer.exchange.nested import checked_nested, nested_part
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import GLOBAL, LIFETIMES, LINK_TYPES, RECALLED, TIERS, When, is_true
from vault_indexer.notes.fields import NewValue, new_note
from vault_indexer.notes.header import Header, Value
from vault_indexer.notes.layout import folder_category
from vault_indexer.notes.text import is_unicode
from vault_indexer.secrets.finding import find_secrets
from vault_indexer.write import inputs

FORMAT = 1
DATES = ("created", "confirmed", RECALLED, "valid_from", "valid_until")
LISTS = ("tags", "supersedes", *LINK_TYPES)
_SHARES = ("importance", "confidence")
_KNOWN = ("entity", "key", "value", "multi", *_SHARES, "decay", "tier", "origin", *DATES, "superseded_by", *LISTS)
_OWN_ATTRIBUTES = ("id", "category", "scope", "tag")
_RESERVED = frozenset(_KNOWN + _OWN_ATTRIBUTES)
# Read elsewhere, or made again from what is.
_ROW_KEYS = (
    "id",
    "text",
    "category",
    "scope",
    "format",
    "createdat",
    "created_at",
    "trust_tier",
    "importance_label",
    "vector",
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
# As epoch milliseconds this is in 1973, and as seconds in the year 5138.
_FIRST_MILLISECONDS = 10**11


@dataclass
class Row:
    """One fact, as an export has it.

    `fields` and the YAML in `nested` are the rest of its frontmatter. A row that `is_ours` is taken as it stands.
    """

    text: str
    id: str | None = None
    category: str | None = None
    scope: str | None = None
    path: str | None = None
    fields: dict[str, Value] = field(default_factory=dict)
    is_ours: bool = False
    ignored: frozenset[str] = frozenset()
    nested: str = ""

    @property
    def header(self) -> Header:
        return Header(self.fields)

    def time(self, key: str) -> When | None:
        with suppress(ValueError):
            return When.parse(self.header.text(key) or "")
        return None

    @property
    def created_at(self) -> int | None:
        created = self.time("created")
        return created and round(1000 * created.seconds)

    def home(self, fact_id: str) -> str:
        """Its own path if that is in a category's folder, which is the only place that an import writes to."""
        path = self.path or ""
        is_plain = posixpath.normpath(path) == path and path.lower().endswith(".md") and not find_secrets(path)
        if is_plain and folder_category(path) and all(name[0] != "." and _fits(name) for name in path.split("/")):
            return path
        return self.new_home(fact_id)

    def new_home(self, fact_id: str) -> str:
        with suppress(UsageError):
            return inputs.fact_path(self.category or "fact", self.text, fact_id)
        return inputs.fact_path("fact", self.text, fact_id)

    def keep_nested(self, lines: Sequence[str]) -> bool:
        """Takes the nested keys from its note's lines. False if they are not valid YAML."""
        self.nested, names = nested_part(lines, _RESERVED)
        self.fields = {key: value for key, value in self.fields.items() if key not in names or key in _RESERVED}
        return bool(self.nested or not names)

    def as_note(self, own: dict[str, str | None]) -> bytes:
        """Dates and numbers are written without quotes."""
        fields = {key: _typed(key, value) for key, value in self.fields.items() if value != []}
        return new_note(own | fields, self.text, self.nested)


def may_be_nested(header: Header) -> bool:
    """A header gives a map as an empty list, and a list without its maps."""
    return any(isinstance(value, list) and not (key in LISTS and value) for key, value in header.values.items())


def row_of_note(path: str, fact_id: str, category: str | None, scope: str, header: Header, text: str) -> Row:
    """In a form that writing it out and reading it back leaves as it is."""
    known = {key: header.items(key) if key in LISTS else header.text(key) for key in _KNOWN} | {"tags": header.tags}
    extra = {key: value for key, value in sorted(header.values.items()) if key not in _RESERVED}
    fields = {key: value for key, value in (known | extra).items() if value}
    row = Row(text.strip("\n"), fact_id, category or "fact", scope, path, fields, is_ours=True)
    row.path = row.home(fact_id)
    return row


def to_json(row: Row) -> dict[str, Any]:
    """It starts as openclaw-mem-engine's row does, so that tool can import it."""
    start = {"id": row.id, "text": row.text, "category": row.category, "scope": row.scope, "createdAt": row.created_at}
    typed = {key: _typed(key, value) if key not in DATES else value for key, value in row.fields.items()}
    extra = {key: value for key, value in row.fields.items() if key not in _KNOWN}
    known = {key: typed[key] for key in _KNOWN if key in typed}
    unknown = {key: value for key, value in (("extra", extra), ("nested", row.nested)) if value}
    return start | known | unknown | {"path": row.path, "format": FORMAT}


def from_json(given: object) -> Row:
    """Ours, openclaw-mem-engine's, or any object with a `text`. Raises UsageError."""
    if not isinstance(given, dict):
        raise UsageError('it is not a JSON object; write each row as {"text": "..."}')
    given = {key.lower(): value for key, value in given.items() if value not in (None, [])}
    if type(version := given.get("format")) is int and version > FORMAT:
        raise UsageError("it comes from a newer release; upgrade vault-indexer")
    is_ours = version == FORMAT
    if not isinstance(text := given.get("text"), str) or not (text.strip() or is_ours):
        raise UsageError("it has no text")
    fields = {key: _value(key, given[key]) for key in (*_KNOWN, "trust_tier") if given.get(key, "") != ""}
    row = Row(text, fields=fields, is_ours=is_ours)
    row.id, row.category, row.scope = (scalar(key, given.get(key, "")) or None for key in ("id", "category", "scope"))
    row.ignored = frozenset(given.keys() - {*_KNOWN, *_ROW_KEYS, *(("extra", "nested", "path") if is_ours else ())})
    if not is_ours:
        return tidied(row, given.get("createdat", given.get("created_at")))
    if not isinstance(extra := given.get("extra", {}), dict):
        raise UsageError("extra must be an object")
    row.fields |= {key: _value(key, value) for key, value in extra.items() if key.lower() not in _OWN_ATTRIBUTES}
    if "nested" in given:
        row.nested, names = checked_nested(scalar("nested", given["nested"]), _RESERVED)
        row.fields = {key: value for key, value in row.fields.items() if key.lower() not in names}
    row.path = scalar("path", given.get("path", ""))
    return row


def tidied(row: Row, created: object = None) -> Row:
    """Another tool's row, in our vocabulary. Raises UsageError."""
    row.text, header = inputs.checked_text(row.text), row.header
    row.id = row.id and row.id.lower()
    row.category = inputs.checked_category(row.category or inputs.choose_category(row.text))
    row.scope = None if (row.scope or GLOBAL).lower() == GLOBAL else row.scope
    for key in header.values.keys() & DATES:
        row.fields[key] = as_time(header.text(key), key)
    for key, choices in (("decay", LIFETIMES), ("tier", TIERS)):
        inputs.choice(key, header.text(key), choices)
    for key in header.values.keys() & _SHARES:
        if not isinstance(share := _typed(key, header.text(key) or ""), int | float) or not 0 <= share <= 1:
            raise UsageError(f"{key} must be a number from 0 to 1")
    if "tags" in row.fields:
        row.fields["tags"] = inputs.checked_tags(header.items("tags"))
    row.fields.setdefault("created", as_time(created, "createdAt") if created else inputs.now().isoformat())
    row.fields["origin"] = "import"
    return row


def is_uuid(text: str) -> bool:
    return bool(_UUID.fullmatch(text))


def as_time(given: object, name: str) -> str:
    """From epoch seconds or milliseconds, or a date in any spelling that we read."""
    try:
        if isinstance(given, str) and not re.fullmatch(r"\d{9,}(\.\d*)?", given.strip()):
            moment = parse_moment(given)
            return moment.isoformat() if re.search(r"\d:\d", given) else moment.date().isoformat()
        number = float(given)  # type: ignore[arg-type]
        seconds = number / 1000 if number >= _FIRST_MILLISECONDS else number
        moment = datetime.fromtimestamp(seconds, UTC).astimezone()
        return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    except (ValueError, TypeError, OverflowError, OSError) as error:
        raise UsageError(f"{name} is not a time: {error}") from None


def _fits(name: str) -> bool:
    return inputs.is_portable(re.sub(r"[#^\[\]]", "-", name))


def _value(key: str, given: object) -> Value:
    return [scalar(key, each) for each in given] if isinstance(given, list) else scalar(key, given)


def scalar(key: str, given: object) -> str:
    text = (
        str(given).lower() if isinstance(given, bool) else str(given) if isinstance(given, str | int | float) else None
    )
    if text is None or not is_unicode(key + text):
        raise UsageError(f"{key[:40]!r} must be a text or a number")
    return text


def _typed(key: str, value: Value) -> NewValue:
    """A date only where that keeps its spelling."""
    if isinstance(value, list):
        return value
    if key in ("multi", "pruned", "duplicate") and value in ("true", "false"):
        return is_true(value)
    with suppress(ValueError):
        if key in _SHARES and math.isfinite(number := int(value) if value.isdigit() else float(value)):
            return number
        moment = (datetime if "T" in value else date).fromisoformat(value)
        if key in DATES and moment.isoformat() == value:
            return moment
    return value
