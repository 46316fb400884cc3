"""Checks what a caller wants written, and turns it into frontmatter values and file names."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from vault_indexer.errors import UsageError
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import LIFETIMES, LINK_TYPES, TIERS
from vault_indexer.notes.fields import NewValue
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.text import is_unicode
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.view.filter import Day, Names, days_of

MAX_TEXT_CHARS = 100_000
MAX_FIELD_CHARS = 1000
MAX_TAGS = 50
_SLUG_BYTES = 48
_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[\d¹²³]|git~1) *(\..*)?")

# The first rule that matches gives the category, and other text is a `fact`. The patterns are English only. The
# category `rule` is never guessed, since such facts open every conversation.
_CATEGORY_RULES = {
    "decision": r"\b(decided|decision|chose|agreed|settled on|opted|going with|switched to|will use)\b",
    "preference": r"\b(prefers?|preference|likes|loves?|hates?|dislikes?|enjoys?|favou?rite|rather|(i|we) like)\b",
    "entity": r"\S@\w+\.\w|\b(works (at|for)|lives in|is (called|named)|phone number|is my \w+)\b",
}


@dataclass(frozen=True, kw_only=True)
class Fields:
    """What `store` and `update` can set. None leaves a field alone."""

    entity: str | None = None
    key: str | None = None
    value: str | None = None
    multi: bool | None = None
    importance: float | None = None
    confidence: float | None = None
    decay: str | None = None
    tier: str | None = None
    source_date: Day = None
    valid_until: Day = None

    def as_frontmatter(self) -> dict[str, NewValue]:
        values = {
            "entity": _field("entity", self.entity),
            "key": _field("key", self.key),
            "value": _field("value", self.value),
            "multi": self.multi,
            "importance": _share("importance", self.importance),
            "confidence": _share("confidence", self.confidence),
            "decay": choice("decay class", self.decay, LIFETIMES),
            "tier": choice("tier", self.tier, TIERS),
            "valid_from": _when(self.source_date),
            "valid_until": _when(self.valid_until),
        }
        check_span(values["valid_from"], values["valid_until"])
        return {key: value for key, value in values.items() if value is not None}


def check_span(start: object, end: object) -> None:
    if start and end and str(end) <= str(start):
        raise UsageError("it would end before it starts; swap the source date and the end")


def check_claim(keys: Container[str]) -> None:
    if ("key" in keys and "entity" not in keys) or ("value" in keys and "key" not in keys):
        raise UsageError("a value needs a key, and a key needs an entity; give --entity, --key and --value")


def sentence_for(entity: object, key: object, value: object) -> str:
    """The text of a fact that was stored with only an entity, a key and a value."""
    return f"{entity}'s {key} is {value}."


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)


def checked_text(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise UsageError(f"the text is over the limit of {MAX_TEXT_CHARS:,} characters; save it as a note instead")
    if not is_unicode(text) or "\0" in text:
        raise UsageError("the text is not UTF-8, or has a NUL character in it; convert it first")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).strip()
    if not text:
        raise UsageError("the text is empty; give it as an argument, with --text, or on stdin")
    return text


def checked_replacement(old: str, new: str | None) -> tuple[str, str]:
    """Checks the words to replace and their replacement. Surrounding spaces are kept, and `new` may be empty."""
    if not old.strip() or new is None:
        raise UsageError("give the old words as they stand, and the text to put in their place")
    old, new = (checked_text(f"[{each}]")[1:-1] for each in (old, new))
    return old, new


def checked_tags(tags: Names) -> list[str]:
    names = [
        name.lstrip("#")
        for each in ([tags] if isinstance(tags, str) else tags or ())
        for name in re.split(r"[,\s]+", each)
        if name
    ]
    if len(names) > MAX_TAGS:
        raise UsageError(f"that is over the limit of {MAX_TAGS} tags; give fewer")
    for name in names:
        if not re.fullmatch(r"[^#\[\]\x00-\x1f]{1,100}", name) or not is_unicode(name):
            raise UsageError(f"{mask_secrets(name)[:40]!r} is not a tag; use letters, digits, -, _ and /")
    return list({name.casefold(): name for name in names}.values())


def is_category(name: str) -> bool:
    return bool(re.fullmatch(r"[^\W_][\w -]{0,59}", name)) and is_portable(name) and name.lower() != "node_modules"


def checked_category(category: str) -> str:
    name = unicodedata.normalize("NFC", category.strip().lower())
    if not is_category(name):
        raise UsageError(f"{category[:40]!r} is not a category; use a plain folder name, such as preference")
    return name


def choose_category(text: str) -> str:
    return next((name for name, rule in _CATEGORY_RULES.items() if re.search(rule, text, re.IGNORECASE)), "fact")


def choice(what: str, given: str | None, choices: Iterable[str]) -> str | None:
    if given is not None and given.lower() not in choices:
        raise UsageError(f"there is no {what} {given!r}; choose from {', '.join(choices)}")
    return given and given.lower()


def link_type(given: str, also: Sequence[str] = ()) -> str:
    """Checks a link type, which may be spelled `caused by`, `caused-by` or `CAUSED_BY`."""
    return choice("link type", re.sub(r"[ -]", "_", given.strip()), (*LINK_TYPES, *also)) or ""


def can_be_checked_out(name: str) -> bool:
    """Whether macOS and Windows can hold a file or folder of this name."""
    is_plain = not re.search(r'[<>:"/\\|?*\x00-\x1f]|[. ]$', name) and is_unicode(name)
    return is_plain and 0 < len(name.encode()) <= 255 and not _RESERVED_ON_WINDOWS.fullmatch(name)


def is_portable(name: str) -> bool:
    """Whether the name can be checked out, and a wikilink can point to it."""
    return can_be_checked_out(name) and not re.search(r"[#^\[\]]|^ ", name) and len(name.encode()) <= 240


def slug(text: str) -> str:
    """A file name from a text's first words. It never starts like a date, which would make the fact a daily log."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", meaning_of(mask_secrets(text)[:400])).lower())
    name = "-".join(words).encode()[: _SLUG_BYTES + 1].decode(errors="ignore")
    name = name.rpartition("-")[0] if len(name.encode()) > _SLUG_BYTES and "-" in name else name
    return (
        name
        if name[:1].isalpha() and not re.match(r"[a-z]+-?\d{4}|(mon|tue|wed|thu|fri|sat|sun)\d", name)
        else f"fact-{name}".rstrip("-")
    )


def short_id(fact_id: str) -> str:
    return re.sub(r"[^0-9a-z]", "", fact_id.lower())[:8]


def fact_path(category: str, text: str, fact_id: str) -> str:
    return f"memory/{checked_category(category)}/{slug(text)}-{short_id(fact_id)}.md"


def _field(name: str, text: str | None) -> str | None:
    if text is not None and (not text.strip() or len(text) > MAX_FIELD_CHARS or not is_unicode(text)):
        raise UsageError(f"the {name} must be 1 to {MAX_FIELD_CHARS:,} characters of UTF-8; put more in the text")
    return text and text.strip()


def _share(name: str, number: float | None) -> float | None:
    if number is not None and not 0 <= number <= 1:
        raise UsageError(f"{name} must be from 0 to 1, not {number}")
    return number


def _when(value: Day) -> date | None:
    if isinstance(value, str) and re.search(r"\d:\d", value):
        try:
            value = parse_moment(value)
        except ValueError as error:
            raise UsageError(str(error)) from None
    if isinstance(value, datetime):
        return value if value.tzinfo else value.astimezone()
    return days_of(value, date.today()).first if value else None
