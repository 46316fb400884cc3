"""Finds keys, tokens and private keys by their published shapes.

No rule judges by entropy alone, so commit hashes, UUIDs and long slugs pass.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

MASK = "[secret]"
ALLOW_MARK = "vault:allow-secret"

_START = r"(?<![A-Za-z0-9_-])"
# A random string has a digit and a capital in it; a slug or a placeholder such as sk-your-key-here does not.
_RANDOM = r"(?=[\w+/=-]{0,80}\d)(?=[\w+/=-]{0,80}[A-Z])"
_SECRET_NAME = r"(?:api[_ -]?key|secret(?:[_ -]access)?(?:[_ -]?key)?|(?:access|auth|api|bot)[_ -]?token|token)"

# Each rule: what it finds, lower-case hints of which one must be in the text, and a pattern whose group is the secret.
_RULES: tuple[tuple[str, tuple[str, ...], str], ...] = (
    (
        "private key",
        ("private key",),
        r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[\s>]|\\[nr])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n]*+|[A-Za-z0-9+/=]{16,}+))++"
        r"(?:[\sA-Za-z0-9+/=>\\]{0,200}-----END [A-Z0-9 ]{0,40}-----)?)",
    ),
    ("age key", ("age-secret-key-",), r"(AGE-SECRET-KEY-[A-Z0-9-]{58,})"),
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"(gh[pousr]_[A-Za-z0-9]{30,})"),
    ("GitHub token", ("github_pat_",), r"(github_pat_[A-Za-z0-9_]{40,})"),
    ("GitLab token", ("glpat-",), r"(glpat-[\w-]{20,})"),
    ("API key", ("sk-",), rf"{_START}(sk-(?:{_RANDOM}[\w-]{{20,}}|(?:or-v1-)?[0-9a-f]{{32,}}))"),
    ("Stripe key", ("k_live_", "k_test_", "whsec_"), r"((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,})"),
    ("AWS key", ("akia", "asia"), rf"{_START}((?:AKIA|ASIA)(?=[A-Z]{{0,15}}\d)[A-Z0-9]{{16}})(?![A-Za-z0-9])"),
    ("Google key", ("aiza", "gocspx-", "ya29."), rf"{_START}(AIza[\w-]{{35}}|(?:GOCSPX-|ya29\.)[\w-]{{24,}})"),
    ("Slack token", ("xox", "xapp-"), r"((?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,})"),
    ("webhook", ("hooks.slack.com",), r"hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})"),
    ("webhook", ("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})"),
    ("Telegram token", (":aa",), r"(?<!\d)(\d{8,10}:AA[\w-]{33})"),
    ("API token", ("hf_", "npm_", "gsk_", "xai-"), rf"{_START}((?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{{30,}})"),
    ("API token", ("pypi-age",), r"(pypi-AgE[\w-]{50,})"),
    ("SendGrid key", ("sg.",), rf"{_START}(SG\.[\w-]{{22}}\.[\w-]{{43}})"),
    ("JSON web token", (".eyj",), rf"{_START}(eyJ[\w-]{{8,}}+\.eyJ[\w-]{{8,}}+\.[\w-]{{16,}})"),
    ("bearer token", ("bearer ",), rf"[Bb]earer ({_RANDOM}[\w.~+/=-]{{24,}})"),
    (
        "password in a URL",
        ("://",),
        r"://[^\s:/@]{0,100}:(?![$<{*\[]|(?i:pass(?:word)?|pwd|secret|x+)@|\d{1,5}[?#])([^\s/@]{4,200})@[\w\[]",
    ),
    (
        "key or token",
        ("key", "secret", "token"),
        rf"(?i:{_SECRET_NAME})[\"'*`]{{0,3}}(?: ?[:=]| is)[ \"'*`]{{0,5}}"
        r"((?=[\w+/=-]{0,80}\d)(?=[\w+/=-]{0,80}?[A-Za-z0-9]{20})[\w+/=-]{20,})",
    ),
    (
        "password or key",
        ("\nvalue:",),
        rf"(?m)^key: [^\n]{{0,60}}(?i:passw(?:or)?d|{_SECRET_NAME})[\"']?\r?\nvalue: [\"']?(?!\[\[)"
        r"((?=[^\s\"']{0,80}\d)(?=[^\s\"']{0,80}[A-Za-z])[^\s\"']{8,})",
    ),
    (
        "password",
        ("passw",),
        r"(?i:passw(?:or)?d)[\"'*`]{0,3}(?: ?[:=]| is ) {0,2}\"(?![$<{\[(])"
        r"((?=[^\n\"]{0,80}\d)(?=[^\n\"]{0,80}[A-Za-z])[^\n\"]{8,80})\"",
    ),
    (
        "password",
        ("passw",),
        r"(?i:passw(?:or)?d)[\"'*`]{0,3}(?: ?[:=]| is )[ \"'*`]{0,5}(?![$<{\[(]|\w{1,20}://|[\w.]{1,60}[(\[])"
        r"((?=[^\s\"'`]{0,80}\d)(?=[^\s\"'`]{0,80}[A-Za-z])[^\s\"'`]{8,})",
    ),
)


class Secret(NamedTuple):
    """Where a secret stands. It never holds the value."""

    kind: str
    line: int
    start: int
    stop: int


def find_secrets(text: str) -> list[Secret]:
    """The secrets in `text`, in order, except on lines that carry ALLOW_MARK."""
    found: list[Secret] = []
    line, position, allowed = 0, 0, _allowed_lines(text)
    for start, stop, kind in sorted(_matches(text)):
        if found and start < found[-1].stop:
            last = found[-1]
            found[-1] = Secret(last.kind, last.line, last.start, max(stop, last.stop))
            continue
        line, position = line + text.count("\n", position, start), start
        if line not in allowed:
            found.append(Secret(kind, line + 1, start, stop))
    return found


def mask_secrets(text: str, mask: str = MASK) -> str:
    """`text` with each secret replaced, and every line still where it was."""
    parts, position = [], 0
    for secret in find_secrets(text):
        parts += [text[position : secret.start], re.sub(r"[^\r\n]+", mask, text[secret.start : secret.stop])]
        position = secret.stop
    return "".join([*parts, text[position:]])


def _allowed_lines(text: str) -> set[int]:
    return {n for n, line in enumerate(text.split("\n")) if ALLOW_MARK in line} if ALLOW_MARK in text else set()


def _matches(text: str) -> Iterator[tuple[int, int, str]]:
    lowered = text.lower()
    for kind, hints, pattern in _RULES:
        if any(hint in lowered for hint in hints):
            yield from ((*match.span(1), kind) for match in re.finditer(pattern, text, re.ASCII))
