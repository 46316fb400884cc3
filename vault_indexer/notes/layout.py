"""What a note's path says about it."""

import os
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from vault_indexer.notes.dates import MONTH, MONTHS, leading_date

SOURCES = ("memory", "docs", "transcripts")
EXTRA_PREFIX = "@"
TRANSCRIPTS = EXTRA_PREFIX + "transcripts"
# Committed conversations are stored in COMMITTED_FOLDER, and shown under COMMITTED, beside the device's conversations.
COMMITTED, COMMITTED_FOLDER = f"{TRANSCRIPTS}/vault", ".vault/conversations"
ARCHIVE = "archive/"
AREAS = ("memory", "other", "extra", "transcripts")
_MEMORY_PATHS = ("memory.md", "user.md", "memory", "archive")

_ID_NAMESPACE = uuid.UUID("6f1d3c52-8a0e-5b47-9d21-7c4e0b9a5f38")
_DATED_FOLDERS = re.compile(r"(?:^|/)(\d{4}/\d\d/\d\d)(?:\.md$|[-_ /])", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")
_WORD_START = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]")
_WEEK = re.compile(r"(?i)(?<!\d)((?:19|20)\d\d)[-_ /]?(?:w|week[-_ ]?)(\d\d?)(?!\d)")
_MONTH = (
    rf"(?<![a-z0-9])(?:(?P<year>(?:19|20)\d\d)[-_/ ](?P<month>0[1-9]|1[0-2]|{MONTH})|"
    rf"(?P<name>{MONTH})[-_ ](?P<its_year>(?:19|20)\d\d))(?![a-z0-9]|-\d)"
)


def stored_path(path: str) -> str:
    """A note's path as a Change and git name it."""
    return COMMITTED_FOLDER + path.removeprefix(COMMITTED) if path.startswith(f"{COMMITTED}/") else path


def area_of(path: str, is_extra: bool) -> str:
    """Which of AREAS a note lies in. The index stores the area, because the source depends on the layout setting."""
    top = path.partition("/")[0]
    if is_extra:
        return "transcripts" if top == TRANSCRIPTS else "extra"
    return "memory" if top.lower() in _MEMORY_PATHS else "other"


@dataclass(frozen=True)
class Layout:
    """Which areas of the vault are memory and which are docs."""

    is_flat: bool

    def source_of(self, area: str) -> str:
        if area == "other":
            return "memory" if self.is_flat else "docs"
        return "docs" if area == "extra" else area


def resolve_layout(root: str | os.PathLike[str], setting: str) -> str:
    """`standard` where memory has a folder of its own, `flat` where everything is memory."""
    if setting != "auto":
        return setting
    with os.scandir(root) as children:
        has_memory = any(c.name.lower() == "memory" and c.is_dir(follow_symlinks=False) for c in children)
    return "standard" if has_memory else "flat"


def date_of(path: str) -> date | None:
    folders = _DATED_FOLDERS.search(path)
    return leading_date(path.rpartition("/")[2]) or (leading_date(folders[1]) if folders else None)


def date_within(path: str) -> tuple[date, bool] | None:
    """A date anywhere in a path, and whether the date means one day rather than the start of a week or a month."""
    for part in reversed(path.split("/")):
        for start in _WORD_START.finditer(part) if _YEAR.search(part) else ():
            if day := leading_date(part[start.start() :]):
                return day, True
    with suppress(ValueError):
        if week := _WEEK.search(path):
            return date.fromisocalendar(int(week[1]), int(week[2]), 1), False
        if month := re.search(_MONTH, path.lower()):
            name = month["month"] or month["name"]
            return date(int(month["year"] or month["its_year"]), MONTHS.get(name) or int(name), 1), False
    return None


def folder_category(path: str) -> str | None:
    """The folder below `memory/` or `archive/` that holds a fact. Daily logs are no facts, at any depth."""
    parts = path.removeprefix(ARCHIVE).split("/")
    if parts[0].lower() == "memory":
        parts.pop(0)
    elif not path.startswith(ARCHIVE):
        return None
    return parts[0].casefold() if len(parts) > 1 and not date_of(path) else None


def id_from_path(path: str) -> str:
    return str(uuid.uuid5(_ID_NAMESPACE, path))


def has_a_telling_name(path: str) -> bool:
    """True if a note's name may reveal something to a reader who may see only some of its lines.

    The names of daily logs and of MEMORY.md reveal nothing.
    """
    name = path.lower().removeprefix(ARCHIVE).removeprefix("memory/")
    return name not in _MEMORY_PATHS and any(map(str.isalpha, name[:-3]))


def is_a_report(path: str) -> bool:
    """True if a dated note has words in its name. The day's own log is named by the date alone."""
    return any(map(str.isalpha, path.rpartition("/")[2][:-3]))
