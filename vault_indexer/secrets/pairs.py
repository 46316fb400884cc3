"""Finds a password that follows a user's name, as in `admin / X` or `ann:X`, and has no label of its own."""

import re
from collections.abc import Iterator

from vault_indexer.secrets.labels import NO_VALUE, is_a_password, is_a_plain_password

_ACCOUNT = re.compile(r"(?i)admin(?:istrator)?|root|superuser|[\w.+-]+@[\w-]+\.[\w.-]*[a-z]")
_SIGNING_IN = (
    r"log(?:ged)?[ -]?[io]n|sign[ -]?in|cred(?:ential)?s|zugang|anmeld|auth(?:enticate)?\b|user ?name|chpasswd"
)
_SIGNS_IN = re.compile(_SIGNING_IN)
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
_REACH_CHARS = 80


def paired_passwords(text: str, lowered: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each password that follows a user's name."""
    searched_to = 0
    for cue in _CUE.finditer(lowered):
        first = max(cue.start() - _REACH_CHARS, searched_to)
        searched_to = cue.end() + _REACH_CHARS
        for pair in _PAIR.finditer(text, first, searched_to + 2 * _REACH_CHARS):
            if pair.start() < searched_to and _is_a_login(pair, lowered):
                yield *pair.span("value"), "password"


def _is_a_login(pair: re.Match[str], lowered: str) -> bool:
    """True if a pair is a name and its password. The less the name and the separator say, the more the rest must."""
    value, is_an_account = pair["value"], bool(_ACCOUNT.fullmatch(pair["name"]))
    if NO_VALUE.search(value) or _A_PLACE.search(value):
        return False
    before = lowered[max(pair.start() - _REACH_CHARS, 0) : pair.start()]
    after = lowered[pair.end("value") : pair.end("value") + 20].partition("\n")[0]
    sentence = re.split(r"[.!?]\s|(?<![:\n`])\n", before)[-1] + after
    signs_in, is_given = bool(_SIGNS_IN.search(sentence)), bool(_GIVES_A_LOGIN.search(before))
    if not is_a_password(value):
        return is_given and is_an_account and not pair["listed"] and is_a_plain_password(value)
    is_mixed = not (value.islower() or value.isupper())
    if pair["listed"]:
        return is_mixed and signs_in and (is_an_account or before.endswith(('("', "('")))
    if pair["slash"]:
        return is_an_account or is_given or (is_mixed and (signs_in or bool(re.search("user|account", sentence))))
    return (is_an_account and (is_mixed or signs_in or value.isalnum())) or (is_mixed and signs_in)
