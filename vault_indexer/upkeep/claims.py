"""Reads an entity, a key and a value out of a sentence, where English makes them plain."""

import re
from functools import lru_cache
from typing import NamedTuple

from vault_indexer.index.english import STOP_WORDS
from vault_indexer.notes.inline import meaning_of
from vault_indexer.upkeep.wording import WEEKDAYS

USER = "User"
NAME = r"(?-i:[A-ZÀ-ÖØ-Þ][\w-]+(?: [A-ZÀ-ÖØ-Þ][\w-]+){0,2})"
_WHO = rf"(?P<who>I|(?:the )?user|{NAME})"
_WHOSE = rf"(?:my|(?P<who>(?:the )?user|{NAME})'s)"
# Only keys of which a person has one value at a time.
_ONE_AT_A_TIME = r"birthday|date of birth|time ?zone|blood (?:type|group)|shoe size|(?:home )?address|job title"
# "My favourite editor is slow" is a remark on the editor, and names none.
_REMARK = (
    r"(?-i:too|very|so|really|quite|pretty|rather|still|always|often|a (?:bit|little|mess|pain)"
    r"|\w+(?:ful|less|able|ible|ous)|slow|fast|good|great|fine|bad|old|new|down|dead|gone|lost|back|out"
    r"|off|cheap|expensive|buggy|busy|full|empty|late|wrong|nice|awesome|better|worse|the (?:best|worst))\b"
)
_SENTENCES = (
    ("home", rf"{_WHO} (?:now )?(?:lives?|(?:has |have )?moved(?= to {NAME}$)) (?:in|to) (?P<value>{NAME})(?: now)?"),
    ("employer", rf"{_WHO} (?:now )?works? (?:at|for) (?P<value>{NAME})(?: now)?"),
    (
        "",
        rf"{_WHOSE} (?P<key>{_ONE_AT_A_TIME}|(?:favou?rite|preferred|primary|main|default|current)(?: \w+){{1,2}}?)"
        r"(?: is(?: now)?(?: on)?|:) "
        rf"(?!not?\b|in\b|at\b|\w+(?:ing|ed)\b|broken\b|{_REMARK})(?P<value>[^,;:]{{1,60}}?)(?: now)?",
    ),
)
_CLAIMS = [(key, re.compile(pattern, re.IGNORECASE)) for key, pattern in _SENTENCES]
_NO_NAMES = STOP_WORDS | {"everyone", "nobody", "someone", "today", "yesterday", "tomorrow", *WEEKDAYS}


class Claim(NamedTuple):
    entity: str
    key: str
    value: str


@lru_cache(maxsize=100_000)
def claim_in(text: str) -> Claim | None:
    """Only if the sentence says nothing else, since a later claim will end all of it."""
    sentence = meaning_of(text).replace("’", "'").rstrip(".!") if len(text) < 200 else ""
    for key, pattern in _CLAIMS:
        if match := pattern.fullmatch(sentence):
            who = match["who"] or USER
            entity = USER if who.lower() in ("i", "user", "the user") else who
            key = (key or match["key"]).lower().replace("favorite", "favourite").replace("time zone", "timezone")
            is_plain = entity.split()[0].lower() not in _NO_NAMES and len(match["value"].split()) <= 5
            # "Python works for Otto", "My main worry is money": a name or a date is what makes it a value.
            is_value = match["value"] != match["value"].lower() or not key.startswith(("main", "current", "primary"))
            return Claim(entity, key, match["value"]) if is_plain and is_value and ". " not in match["value"] else None
    return None


def subject_of(text: str) -> str | None:
    """The name that a sentence opens with. It may be only a capitalised word."""
    match = re.match(NAME, meaning_of(text[:200]))
    return match[0] if match else None
