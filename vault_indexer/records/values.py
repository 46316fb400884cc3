"""What each type of field takes, whether it was typed into a command or into the file."""

import math
import re
import secrets
from collections.abc import Sequence
from datetime import date, timedelta

from vault_indexer.errors import UsageError
from vault_indexer.notes.dates import parse_moment
from vault_indexer.records.kinds import Field, matching
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.system.store import DeviceStore
from vault_indexer.write import inputs

Item = str | float | date
MAX_ITEMS = 200

_COUNT = re.compile(r"(\d{1,9})(?: on (\w+))?")


def items_given(field: Field, given: object) -> list[str]:
    """A caller's value as texts. Only a field of `many` has more than one."""
    items = [str(each) for each in (given if isinstance(given, list | tuple) else [given]) if str(each).strip()]
    if len(items) > (MAX_ITEMS if field.many else 1) or isinstance(given, dict):
        raise UsageError(f"{field.name} takes {f'up to {MAX_ITEMS} values' if field.many else 'one value'}")
    if field.type == "section":
        return list(map(inputs.checked_text, items))
    return [one_line(field.name, item) for item in items]


def one_line(what: str, text: str) -> str:
    line = " ".join(inputs.checked_text(text).split()) if text.strip() else ""
    if not 0 < len(line) <= inputs.MAX_FIELD_CHARS:
        raise UsageError(f"the {what} must be 1 to {inputs.MAX_FIELD_CHARS:,} characters; put more in a note")
    return line


def typed(field: Field, text: str) -> Item:
    """A text as a value of the field's type. Raises UsageError."""
    wanted = None
    if field.type == "choice":
        if choice := matching(text, field.choices):
            return choice
        wanted = f"one of {', '.join(field.choices)}"
    elif field.type == "number":
        if re.fullmatch(r"[-+]?\d*\.?\d+", text) and math.isfinite(number := float(text)):
            return number if "." in text else int(text)
        wanted = "a number, such as 1250 or 0.5"
    elif field.type == "date":
        try:
            return parse_moment(text).date()
        except ValueError as error:
            raise UsageError(f"{field.name}: {error}") from None
    elif field.type == "email" and not re.fullmatch(r"[^\s@<>,]+@[^\s@<>,]+", text):
        wanted = "an address, such as ann@example.org"
    elif field.type == "tally" and not _COUNT.fullmatch(text):
        wanted = "a whole number"
    if wanted:
        raise UsageError(f"{field.name} must be {wanted}, not {mask_secrets(text)[:40]!r}")
    return text


def total(tally: Sequence[str]) -> int:
    return sum(_counts(tally).values())


def counted_once_more(tally: Sequence[str], root: str) -> list[str]:
    """The tally plus one. Each device raises only its own item, and lists merge by item, so devices' counts add up."""
    counts, device = _counts(tally), device_name(root)
    counts[device] = counts.get(device, 0) + 1
    unread = [item for item in tally if not _COUNT.fullmatch(item)]
    return [f"{count} on {name}" if name else str(count) for name, count in counts.items()] + unread


def _counts(tally: Sequence[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for count in filter(None, map(_COUNT.fullmatch, tally)):
        counts[count[2] or ""] = max(int(count[1]), counts.get(count[2] or "", 0))
    return counts


def device_name(root: str) -> str:
    """This device's name in tallies. It is random, since a host name is neither unique nor everybody's business."""
    store = DeviceStore(root)
    if not re.fullmatch(r"(?a)\w+", name := str(store.get("device", "name") or "")):
        store.put("device", {"name": (name := secrets.token_hex(3))})
    return name


def typed_now(field: Field, text: str) -> Item:
    """As `typed`, but a date may also be a word such as "today", which would change its meaning in a file."""
    days = {"yesterday": -1, "today": 0, "tomorrow": 1}.get(text.lower()) if field.type == "date" else None
    return typed(field, text) if days is None else date.today() + timedelta(days)
