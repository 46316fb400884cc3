"""A fact's vocabulary, and its place in time as its frontmatter gives it."""

import re
import unicodedata
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.inline import hidden_particulars, meaning_of
from vault_indexer.notes.text import digest

GLOBAL, SHARED = "global", "shared"
TIERS = ("hot", "warm", "cold")
LINK_TYPES = (
    "caused_by",
    "part_of",
    "related_to",
    "depends_on",
    "contradicts",
    "instance_of",
    "preceded_by",
    "derived_from",
)
DERIVED_FROM, SUPERSEDES = "derived_from", "supersedes"
# The scopes that a fact's sources had when its own scope was last set. Without the key, they were global.
SOURCE_SCOPE = "source_scope"
# The hashes of lines that stood beside the superseded lines and nowhere else. They tell a superseded line from an equal
# line elsewhere.
BESIDE = "superseded_beside"
# The last day on which a fact was recalled. Being recalled renews a fact's lifetime, but does not confirm the fact.
RECALLED = "last_recalled"
# The origins of facts that maintenance or a review made from lines.
DERIVED_ORIGINS = ("extract", "distill", "review", "judge")
LINEAGE_KEYS = (DERIVED_FROM, SUPERSEDES, SOURCE_SCOPE, BESIDE)
# The state of a fact whose source line was corrected or deleted, and the key by which its file says so.
WITHDRAWN = "withdrawn"
# What has become of a line that a fact cites.
INTACT, MOVED, RETOUCHED, GONE = "intact", "moved", "retouched", "gone"
# The fewest characters of an id that frontmatter may use. A shorter prefix could come to mean another fact.
ID_PREFIX_CHARS = 8
PLAIN_LINK = "links_to"
SUPERSEDED_TAG = "status/superseded"
LIFETIMES: dict[str, timedelta | None] = {
    "permanent": None,
    "durable": timedelta(days=90),
    "normal": timedelta(days=14),
    "short": timedelta(days=2),
    "session": timedelta(hours=24),
    "ephemeral": timedelta(hours=4),
}
LIFETIMES |= {"stable": LIFETIMES["durable"], "active": LIFETIMES["normal"], "checkpoint": LIFETIMES["ephemeral"]}
_DAY_SECONDS = 86_400
_DERIVED_IDS = uuid.UUID("c4a7d1e8-3b52-5f09-9e6a-71d20f8b4c35")


class When(NamedTuple):
    """A moment, with the day on which it was written.

    `seconds` reads a time with no offset as UTC, so that every device puts facts in the same order.
    """

    day: str
    seconds: float
    has_time: bool

    @classmethod
    def parse(cls, written: str) -> "When":
        moment = parse_moment(written)
        has_time = bool(re.search(r"\d:\d|T\d", written))
        return cls(moment.date().isoformat(), moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), has_time)

    @classmethod
    def of(cls, moment: datetime) -> "When":
        return cls(moment.date().isoformat(), moment.timestamp(), True)


class Life(NamedTuple):
    """A fact's place in time, in epoch seconds.

    Facts with the same entity, key and scope are ordered by `starts`, `created` and id. A fact is `scheduled` if it
    names its own start, which may then lie in the future.
    """

    entity: str | None
    key: str | None
    multi: bool
    starts: float
    start_day: str
    scheduled: bool
    created: float
    until: float | None
    until_day: str | None
    renewed: float | None
    expires: float | None


def has_expired(until: float | None, until_day: str | None, expires: float | None, moment: When) -> bool:
    """True once a fact's end or its lifetime has passed. The catalog's queries call this too."""
    if until and moment.has_time:
        return min(until, expires or until) <= moment.seconds
    return bool(until_day and until_day <= moment.day) or bool(expires and expires <= moment.seconds)


def folded(text: str) -> str:
    """The text without differences of case, spacing or Unicode form, for comparing entities, keys and values."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def wording_hash(text: str) -> str:
    """Equal for texts that differ only in case, spacing, markup or a closing full stop."""
    return digest(folded(" ".join([*hidden_particulars(text), meaning_of(text)])).rstrip(".!。").encode())


def is_true(written: str | None) -> bool:
    return (written or "").lower() in ("true", "yes", "on")


def derived_id(*source: str) -> str:
    """An id that every device gives to the fact that it derives from this source."""
    return str(uuid.uuid5(_DERIVED_IDS, "\n".join(source)))


def id_of_statement(day: str, text: str, *more: str, scope: str = GLOBAL) -> str:
    """The id of the fact that a log's statement becomes. `scope` is only for finding ids that earlier releases made."""
    return derived_id(day, scope, wording_hash(text), *more)


def life_of(values: Mapping[str, str], times: Mapping[str, When]) -> Life:
    created, start, until = times.get("created"), times.get("valid_from") or times.get("date"), times.get("valid_until")
    # A fact that holds from the day of its creation starts at the time of its creation, and so follows the facts that
    # were written earlier that day.
    begins = created if not start or (created and not start.has_time and created.day == start.day) else start
    # A day with no time lasts to its end.
    written = filter(None, (created or start, times.get("confirmed"), times.get(RECALLED)))
    touched = [each.seconds if each.has_time else each.seconds + _DAY_SECONDS for each in written]
    renewed, lifetime = max(touched, default=None), LIFETIMES.get(values.get("decay", "").lower())
    return Life(
        entity=folded(values.get("entity", "")) or None,
        key=folded(values.get("key", "")) or None,
        multi=is_true(values.get("multi")),
        starts=begins.seconds if begins else float("-inf"),
        start_day=begins.day if begins else "",
        scheduled="valid_from" in times,
        created=created.seconds if created else float("-inf"),
        until=until.seconds if until and until.has_time else None,
        until_day=until.day if until else None,
        renewed=renewed,
        expires=renewed + lifetime.total_seconds() if lifetime and renewed is not None else None,
    )


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(timespec="seconds")


def confidence_at(moment: float, written: float, renewed: float | None, expires: float | None) -> float:
    """A fact's confidence: full for three quarters of its lifetime, half for the last quarter, and zero afterwards."""
    if expires is None or renewed is None or moment <= renewed + 0.75 * (expires - renewed):
        return written
    return written / 2 if moment < expires else 0.0
