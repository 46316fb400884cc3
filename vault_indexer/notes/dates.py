"""Dates as people spell them in file names, headings, frontmatter and arguments."""

import re
from datetime import date, datetime, time

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])} | {
    "sept": 9
}
MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
ORDINAL = r"(?:st|nd|rd|th)?"

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_SPELLINGS = [
    rf"(?i){_WEEKDAY}{pattern}(?!\d)"
    for pattern in (
        r"(?P<year>\d{4})[-/._年](?P<month>\d\d?)[-/._月](?P<day>\d\d?)日?",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?:\d{4}|\d{6})?",
        rf"(?P<day>\d\d?){ORDINAL}\.?[ -](?:of )?(?P<month>{MONTH})\.?,?[ -](?P<year>\d{{4}})",
        rf"(?P<month>{MONTH})\.? (?P<day>\d\d?){ORDINAL},? (?P<year>\d{{4}})",
        r"(?P<day>\d\d?)(?P<separator>[-/.])(?P<month>\d\d?)[-/.](?P<year>\d{4})",
    )
]
_ANY_TIME = rf"(?ai)\b20\d\d(?:\d{{4}})?\b|\b(?:{MONTH})\.? \d\d?{ORDINAL}\b|\b\d\d?{ORDINAL}\.? (?:{MONTH})\b|\d月"
_YEAR = re.compile(r"\d{4}")
_CLOCK = re.compile(r"[T, ]+(\d\d?):(\d\d)(?::(\d\d))? ?([ap]m)?", re.IGNORECASE)


def match_date(text: str, start: int = 0) -> tuple[date, int] | None:
    """The date at `start` and where it ends. Raises ValueError if it is impossible or could be two days."""
    for spelling in _SPELLINGS:
        if not (match := re.compile(spelling).match(text, start)):
            continue
        year, day = int(match["year"]), int(match["day"])
        month = MONTHS.get(match["month"].casefold()) or int(match["month"])
        # With dots the day comes first everywhere; with slashes or dashes it depends on the country.
        if match.groupdict().get("separator") in ("/", "-"):
            if day <= 12 and month <= 12 and day != month:
                raise ValueError(f"{match[0]!r} could be day or month first; write it as YYYY-MM-DD")
            day, month = (month, day) if month > 12 else (day, month)
        try:
            return date(year, month, day), match.end()
        except ValueError:
            raise ValueError(f"{match[0]!r} is not a day in the calendar; write it as YYYY-MM-DD") from None
    return None


def leading_date(text: str) -> date | None:
    """The date that a name or heading starts with, if it clearly does."""
    try:
        found = match_date(text) if _YEAR.search(text) else None
    except ValueError:
        return None
    return found[0] if found else None


def names_a_time(text: str) -> bool:
    """True if the text has a year, or a month with its day, anywhere."""
    return bool(re.search(_ANY_TIME, text))


def day_label(day: date | str | None, changed: date | str | None) -> str:
    """How old an entry is said to be: its own `day`, or else the day on which its note last `changed`."""
    return str(day) if day else f"as of {changed}" if changed else ""


def parse_moment(text: str) -> datetime:
    """A date with an optional time, as written: naive unless it names an offset. Raises ValueError."""
    text = text.strip().removeprefix("[[").removesuffix("]]")
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        found = match_date(text) if text else None  # Most notes lack most dates, and the patterns are slow to compile.
        if not found:
            raise ValueError(f"{text[:40]!r} is not a date; write it as YYYY-MM-DD") from None
        moment = datetime.combine(found[0], _clock(text[found[1] :]))
    if not 1 < moment.year < 9999:  # Converting the first or last day between time zones overflows.
        return moment.replace(year=min(max(moment.year, 2), 9998))
    return moment


def _clock(text: str) -> time:
    if not (match := _CLOCK.match(text)):
        return time()
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + (12 if match[4].lower() == "pm" else 0)
    return time(hour, int(match[2]), int(match[3] or 0))
