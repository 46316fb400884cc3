"""Finds passwords that have no label before them.

Such a password is an argument of a command, follows a user's name as in `admin / X`, or is set off from its sentence
shortly after talk of a password.
"""

import re
from collections.abc import Iterator

from vault_indexer.secrets.labels import NO_VALUE, is_a_password, is_a_plain_password

_COMMAND_SIGNS_IN = re.compile(
    r" (?<!sudo )(?:-u [^-]|-d cn=|--?user(?:name)?[ =][^-]|/u:)|zip -|rar |7z |openssl |keygen "
)
_SETS_A_PASSWORD = re.compile(r"passw|passphr|add.?user|net user|user (?:add|create)|sudo -s|securestr|keychain")
# A line, with those that continue it, or a code span. It starts with a small letter or has an option.
_COMMAND = re.compile(r"[\n`](?=[ >]*+[$a-z]|[^\n`]*? -\w)(?:[^\n`]++|(?<=\\)\n|(?<=\\\r)\n)++")
_OPTION = r"-[pPaAkNw] |-p(?!ass)|/p:|(?:-[uU]|--user)[ =][\"']?[\w.@\\-]{0,60}+[:%,]"
_ARGUMENT = re.compile(rf" (?P<option>{_OPTION})?[\"']?(?P<value>[^\s\"'`]{{6,200}}+)")
_PROSE = re.compile(r"\A.[ >]*+[^$a-z]| (?:the|a|is|to|in|of|and|for|with|on|was) |[,.:] |[^\0-~]", re.DOTALL)
_NAME_OR_PLACE = re.compile(r"[/:=,]|\.[A-Za-z]|\.\Z|[_-].*[_-].*[_-]|\A[a-z\d]+_[a-z\d_]+\Z")

_ACCOUNT = re.compile(r"(?i)admin(?:istrator)?|root|superuser|[\w.+-]+@[\w-]+\.[\w.-]*[a-z]")
_SIGNING_IN = (
    r"log(?:ged)?[ -]?[io]n|sign[ -]?in|cred(?:ential)?s|zugang|anmeld|auth(?:enticate)?\b|user ?name|chpasswd"
)
_TALK_OF_SIGNING_IN = re.compile(_SIGNING_IN)
_GIVES_A_LOGIN = re.compile(rf"(?:{_SIGNING_IN})(?: with|:| are)[\s*`]*\Z")
# Pairs are looked for only around these words.
_CUE = re.compile(rf"{_SIGNING_IN}|admin|root|user|account|@[\w.-]{{4,60}}+[`*]{{0,2}} ?[/:]")
_PAIR = re.compile(
    r"(?<![^\s(*`\"'])(?P<name>[A-Za-z][\w.@+-]{1,60}+)"
    r"(?:(?P<slash>[*`\"']{0,2} / [*`\"']{0,2}|`/`)|(?P<listed>[*`\"']{0,2}(?: and|,) [*`\"']{0,2})|[:/])"
    r"(?=(?P<value>[^\s`\"'|]{6,80}?)[*.,;)]{0,4}(?![^\s`\"'|]))"
)
# A file, a host with its port, an address, or the tag of an image or a model.
_A_PLACE = re.compile(r"[/:=]|\.[A-Za-z]{1,5}\Z|\A\d+[.-]|\Av\d|[^!-~]")
_PAIR_REACH = 80

_TALK_OF_A_PASSWORD = re.compile(r"pass(?:word|phrase|wort)|sign in|log ?in\b")
# The value stands in backticks, quotes or brackets, or on a line by itself.
_SET_OFF = re.compile(r"""(?m)(?:(?<=[`'"(])|^[ \t]{0,8})(?P<value>[^\s`'"()]{8,40}+)(?:(?=[`'")])|[ \r]{0,4}$)""")
# The name of a function, a package or a file has such a part, or starts with a word in lower case.
_A_NAME = re.compile(r"[/:,;.]|=.*=|\A[a-z]{3}|\A\w+=(?![^=]*\d)")
_SET_OFF_REACH = 90


def passwords_in_commands(text: str, lowered: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each password. The vaguer the option, the more the value must look like one."""
    for command in _COMMAND.finditer(f"\n{text}"):
        span = command.start(), command.end() - 1
        signs_in, sets_one = _COMMAND_SIGNS_IN.search(lowered, *span), _SETS_A_PASSWORD.search(lowered, *span)
        takes_it_by_place = sets_one and not _PROSE.search(command[0])
        for argument in _ARGUMENT.finditer(text, *span) if signs_in or sets_one else ():
            option, value = argument["option"], argument["value"]
            is_named, is_mixed = signs_in and option in ("-p ", "-P "), value.lower() != value != value.upper()
            is_shaped = (is_named or (is_mixed and (option or takes_it_by_place))) and is_a_password(value)
            is_plain = is_named and (value.isdigit() or is_a_plain_password(value))
            if (is_shaped or is_plain) and not NO_VALUE.search(value) and not _NAME_OR_PLACE.search(value):
                yield *argument.span("value"), "password"


def paired_passwords(text: str, lowered: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each password that follows a user's name."""
    searched_to = 0
    for cue in _CUE.finditer(lowered):
        first = max(cue.start() - _PAIR_REACH, searched_to)
        searched_to = cue.end() + _PAIR_REACH
        for pair in _PAIR.finditer(text, first, searched_to + 2 * _PAIR_REACH):
            if pair.start() < searched_to and _is_a_login(pair, lowered):
                yield *pair.span("value"), "password"


def _is_a_login(pair: re.Match[str], lowered: str) -> bool:
    """True if a pair is a name and its password. The less the name and the separator say, the more the rest must."""
    value, is_an_account = pair["value"], bool(_ACCOUNT.fullmatch(pair["name"]))
    if NO_VALUE.search(value) or _A_PLACE.search(value):
        return False
    before = lowered[max(pair.start() - _PAIR_REACH, 0) : pair.start()]
    after = lowered[pair.end("value") : pair.end("value") + 20].partition("\n")[0]
    sentence = re.split(r"[.!?]\s|(?<![:\n`])\n", before)[-1] + after
    signs_in, is_given = bool(_TALK_OF_SIGNING_IN.search(sentence)), bool(_GIVES_A_LOGIN.search(before))
    if not is_a_password(value):
        return is_given and is_an_account and not pair["listed"] and is_a_plain_password(value)
    is_mixed = not (value.islower() or value.isupper())
    if pair["listed"]:
        return is_mixed and signs_in and (is_an_account or before.endswith(('("', "('")))
    if pair["slash"]:
        return is_an_account or is_given or (is_mixed and (signs_in or bool(re.search("user|account", sentence))))
    return (is_an_account and (is_mixed or signs_in or value.isalnum())) or (is_mixed and signs_in)


def set_off_passwords(text: str, lowered: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each value that is set off from its sentence, shortly after talk of a password."""
    searched_to = 0
    for talk in _TALK_OF_A_PASSWORD.finditer(lowered):
        first, searched_to = max(talk.end(), searched_to), talk.end() + _SET_OFF_REACH
        for found in _SET_OFF.finditer(text, first, searched_to + _SET_OFF_REACH):
            if found.start() < searched_to and _can_only_be_a_password(found["value"]):
                yield *found.span("value"), "password"


def _can_only_be_a_password(value: str) -> bool:
    """True if a value has both cases, and has digits in a way that a name such as `Base64Url` does not."""
    has_both_cases = any(map(str.islower, value)) and any(map(str.isupper, value))
    is_odd = re.search(r"\d\D+\d|\d\d\W*\Z|[!#$%&*+?@^]", value) and re.search(r"\d", value)
    is_a_name = NO_VALUE.search(value) or _A_NAME.search(value)
    return bool(has_both_cases and is_odd and is_a_password(value) and not is_a_name)
