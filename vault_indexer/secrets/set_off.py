"""Finds a value that is set off from its sentence and can be little but a password, shortly after talk of one."""

import re
from collections.abc import Iterator

from vault_indexer.secrets.labels import NO_VALUE, is_a_password

_TALK_OF_ONE = re.compile(r"pass(?:word|phrase|wort)|sign in|log ?in\b")
# The value stands in backticks, quotes or brackets, or on a line by itself.
_SET_OFF = re.compile(r"""(?m)(?:(?<=[`'"(])|^[ \t]{0,8})(?P<value>[^\s`'"()]{8,40}+)(?:(?=[`'")])|[ \r]{0,4}$)""")
# The name of a function, a package or a file has such a part, or starts with a word in lower case.
_A_NAME = re.compile(r"[/:,;.]|=.*=|\A[a-z]{3}|\A\w+=(?![^=]*\d)")
_REACH_CHARS = 90


def set_off_passwords(text: str, lowered: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each value that is set off from its sentence, shortly after talk of a password."""
    searched_to = 0
    for talk in _TALK_OF_ONE.finditer(lowered):
        first, searched_to = max(talk.end(), searched_to), talk.end() + _REACH_CHARS
        for found in _SET_OFF.finditer(text, first, searched_to + _REACH_CHARS):
            if found.start() < searched_to and _is_little_else(found["value"]):
                yield *found.span("value"), "password"


def _is_little_else(value: str) -> bool:
    """True if a value has both cases, and has digits in a way that a name such as `Base64Url` does not."""
    has_both_cases = any(map(str.islower, value)) and any(map(str.isupper, value))
    is_odd = re.search(r"\d\D+\d|\d\d\W*\Z|[!#$%&*+?@^]", value) and re.search(r"\d", value)
    is_a_name = NO_VALUE.search(value) or _A_NAME.search(value)
    return bool(has_both_cases and is_odd and is_a_password(value) and not is_a_name)
