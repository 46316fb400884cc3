"""Finds a password among a command's arguments, where it has only a letter or its place for a label."""

import re
from collections.abc import Iterator

from vault_indexer.secrets.labels import NO_VALUE, is_a_password, is_a_plain_password

_SIGNS_IN = re.compile(r" (?<!sudo )(?:-u [^-]|-d cn=|--?user(?:name)?[ =][^-]|/u:)|zip -|rar |7z |openssl |keygen ")
_SETS_A_PASSWORD = re.compile(r"passw|passphr|add.?user|net user|user (?:add|create)|sudo -s|securestr|keychain")
# A line, with those that continue it, or a code span. It starts with a small letter or has an option.
_COMMAND = re.compile(r"[\n`](?=[ >]*+[$a-z]|[^\n`]*? -\w)(?:[^\n`]++|(?<=\\)\n|(?<=\\\r)\n)++")
_OPTION = r"-[pPaAkNw] |-p(?!ass)|/p:|(?:-[uU]|--user)[ =][\"']?[\w.@\\-]{0,60}+[:%,]"
_ARGUMENT = re.compile(rf" (?P<option>{_OPTION})?[\"']?(?P<value>[^\s\"'`]{{6,200}}+)")
_PROSE = re.compile(r"\A.[ >]*+[^$a-z]| (?:the|a|is|to|in|of|and|for|with|on|was) |[,.:] |[^\0-~]", re.DOTALL)
_NAME_OR_PLACE = re.compile(r"[/:=,]|\.[A-Za-z]|\.\Z|[_-].*[_-].*[_-]|\A[a-z\d]+_[a-z\d_]+\Z")


def passwords_in_commands(text: str, lowered: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each password. The vaguer the option, the more the value must look like a
    password."""
    for command in _COMMAND.finditer(f"\n{text}"):
        span = command.start(), command.end() - 1
        signs_in, sets_one = _SIGNS_IN.search(lowered, *span), _SETS_A_PASSWORD.search(lowered, *span)
        takes_it_by_place = sets_one and not _PROSE.search(command[0])
        for argument in _ARGUMENT.finditer(text, *span) if signs_in or sets_one else ():
            option, value = argument["option"], argument["value"]
            is_named, is_mixed = signs_in and option in ("-p ", "-P "), value.lower() != value != value.upper()
            is_shaped = (is_named or (is_mixed and (option or takes_it_by_place))) and is_a_password(value)
            is_plain = is_named and (value.isdigit() or is_a_plain_password(value))
            if (is_shaped or is_plain) and not NO_VALUE.search(value) and not _NAME_OR_PLACE.search(value):
                yield *argument.span("value"), "password"
