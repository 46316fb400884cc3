"""Finds keys, tokens, passwords and card numbers, by their published shapes or by their labels.

No rule judges by entropy alone, so commit hashes, UUIDs and long slugs pass. No rule contacts anyone.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vault_indexer.secrets.cards import card_numbers
from vault_indexer.secrets.labels import labelled_secrets
from vault_indexer.secrets.unlabelled import paired_passwords, passwords_in_commands, set_off_passwords

MASK = "[secret]"
ALLOW_MARK = "vault:allow-secret"

_START = r"(?<![A-Za-z0-9_-])"
# A random string has a digit and a capital in it; a slug or a placeholder such as sk-your-key-here does not.
_RANDOM = r"(?=[\w+/=-]{0,80}\d)(?=[\w+/=-]{0,80}[A-Z])"
_SECRET_NAME = r"(?:api[_ -]?key|secret(?:[_ -]access)?(?:[_ -]?key)?|(?:access|auth|api|bot)[_ -]?token|token)"

# The prefixes of vendors' keys. Most are as gitleaks listed them in July 2026.
_VENDOR_PREFIXES = """
    ABSK AKCp API- ATATT CLOJARS_ EAAA EAAC EAAM EZAK EZTK FLWSECK GR1348941 HRKU- LTAI NRAK- PMAK- api_org_ dapi
    dckr_pat_ doo_v1_ dop_v1_ dor_v1_ dp.pt. dp.st. dt0c01. duffel_ figd_ fio-u- fm1a_ fm1r_ fm2_ fo1_ glagent- glc_
    glcbt- gldt- glffct- glft- glimt- gloas- glptt- glrt- glsa_ glsoat- hvb. hvs. ico- lin_api_ nfp_ ntn_ nvapi-
    ops_eyJ p8e- pcsk_ phx_ pnu_ pplx- pscale_ pul- r8_ rdme_ re_ rnd_ rubygems_ sb_secret_ sbp_ secret_ sgp_ sha256~
    shippo_ shpat_ shpca_ shppa_ shpss_ sk_ sl. sntrys_ sntryu_ sq0atp- sq0csp- tk-us- tskey- tvly- xkeysib-
""".split()  # noqa: SIM905
_NO_PASSWORD = (
    r"(?![$<{*\[%]|(?i:[a-z_-]*(?:pass|pwd|secret|token)[a-z_-]*|x+|"
    r"change_?me|contrase\S{1,4}|senha)(?:@|\s|$))"
)
_ARGUMENT = rf"[\"']?{_NO_PASSWORD}([^\s\"']{{6,}})"


def _with_prefix(prefix: str) -> str:
    """The pattern starts with the prefix itself, which the regex engine finds fastest."""
    has_a_random_part = r"(?=[\w.+/=-]{0,80}?(?=[A-Za-z]{0,15}\d)[A-Za-z0-9]{16})"
    return rf"({prefix}(?<![\w-]{prefix}){has_a_random_part}[\w.+/=-]{{20,}}(?<!\.))"


# Each rule has the kind of secret, lower-case hints of which the text must hold at least one, and a pattern whose last
# group is the secret.
_RULES: tuple[tuple[str, tuple[str, ...], str], ...] = (
    (
        "private key",
        ("private key",),
        r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[\s>]|\\[nr])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n]*+|[A-Za-z0-9+/=]{16,}+))++"
        r"(?:[\sA-Za-z0-9+/=>\\]{0,200}-----END [A-Z0-9 ]{0,40}-----)?)",
    ),
    ("age key", ("age-secret-key-",), r"(AGE-SECRET-KEY-[A-Z0-9-]{58,})"),
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"(gh[pousr]_(?![xX]{8})[A-Za-z0-9]{30,})"),
    ("GitHub token", ("github_pat_",), r"(github_pat_[A-Za-z0-9_]{40,})"),
    ("vault token", ("vaultmcp_",), r"(vaultmcp_[0-9a-f]{64})"),
    ("GitLab token", ("glpat-",), r"(glpat-[\w-]{20,})"),
    (
        "API key",
        ("sk-",),
        rf"{_START}(sk-(?:{_RANDOM}(?![\w-]{{0,20}}(?:-[a-z]{{4,}}){{2}})[\w-]{{20,}}|(?:or-v1-)?[0-9a-f]{{32,}}))",
    ),
    ("Stripe key", ("k_live_", "k_test_", "whsec_"), r"((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,})"),
    (
        "AWS key",
        ("akia", "asia"),
        rf"{_START}((?:AKIA|ASIA)(?=[A-Z]{{0,15}}\d)(?!\w{{9}}EXAMPLE)[A-Z0-9]{{16}})(?![A-Za-z0-9])",
    ),
    ("Google key", ("aiza", "gocspx-", "ya29."), rf"{_START}(AIza[\w-]{{35}}|(?:GOCSPX-|ya29\.)[\w-]{{24,}})"),
    ("Slack token", ("xox", "xapp-"), r"((?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,})"),
    ("webhook", ("hooks.slack.com",), r"hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})"),
    ("webhook", ("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})"),
    ("Telegram token", (":aa",), r"(?<!\d)(\d{8,10}:AA[\w-]{33})"),
    ("API token", ("hf_", "npm_", "gsk_", "xai-"), rf"{_START}((?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{{30,}})"),
    ("API token", ("pypi-age",), r"(pypi-AgE[\w-]{50,})"),
    ("SendGrid key", ("sg.",), rf"{_START}(SG\.[\w-]{{22}}\.[\w-]{{43}})"),
    ("JSON web token", (".eyj",), rf"{_START}(eyJ[\w-]{{8,}}+\.eyJ[\w-]{{8,}}+\.[\w-]{{16,}})"),
    ("Airtable token", ("pat",), rf"{_START}(pat[A-Za-z0-9]{{14}}\.[a-f0-9]{{64}})"),
    ("Azure secret", ("q~",), rf"{_START}([\w~.]{{3}}\dQ~[\w~.-]{{31,34}})"),
    ("1Password key", ("a3-",), rf"{_START}(A3-[A-Z0-9]{{6}}(?:-[A-Z0-9]{{5,11}}){{4,5}})"),
    (
        "password in a URL",
        ("://",),
        # A password that is also the user's name, such as guest:guest, is a default.
        rf"://(?P<user>[^\s:/@]{{0,100}}):{_NO_PASSWORD}(?!(?P=user)@|\d{{1,5}}[?#/)\]])(?P<value>[^\s\"'`<>]{{4,200}})@[\w\[]",
    ),
    ("password", ("curl",), rf"\s(?:-u|--user)[ =][\"']?[\w.@-]{{0,60}}:(?!\d+\s){_ARGUMENT}"),
    ("password", ("mysql", "mariadb"), rf"(?:mysql|mariadb)[^\n]{{0,80}}? -p{_ARGUMENT}"),
    ("password", ("sshpass", "redis-cli"), rf"(?:sshpass -p|redis-cli[^\n]{{0,60}}? -a) ?{_ARGUMENT}"),
    ("password", ("login",), rf"\blogin [^\n]{{0,80}}?(?<= )-p[ =]{_ARGUMENT}"),
    ("password", ("identified",), rf"(?i:identified (?:with \w+ )?by) '{_NO_PASSWORD}([^\s']{{6,}})'"),
    ("password", ("@tcp(", "oracle:", "sqlplus"), rf"\w[:/]{_NO_PASSWORD}([^\s:/@]{{6,80}}+)@\w"),
    ("password", ("</pass",), rf"(?i:<pass(?:word|wd)>){_NO_PASSWORD}([^\s<]{{6,}})</"),
    (
        "app password",
        ("app",),
        r"(?i:app[ _-]pass(?:word)?)[^\n:=]{0,20}[:=]\W{0,4}((?:[a-z]{4} ){3}[a-z]{4})(?![ \w])",
    ),
    (
        "app password",
        ("password",),
        # Google's app passwords are sixteen small letters, and English has few such words.
        r"(?:(?i:app password) \(?`?|(?i:password) \(?`)(?![a-z]{13}(?:ion|ies|ing))([a-z]{16})(?![\w-]|\.\w)",
    ),
    (
        "recovery code",
        ("backup code", "recovery code"),
        r"(?i:(?:backup|recovery) codes?)[^\n:]{0,30}:\W{0,4}((?!\d{4}-\d\d-)(?=[\w-]{0,9}\d)[A-Za-z0-9-]{8,40})",
    ),
    ("Mailchimp key", ("-us",), rf"{_START}([0-9a-f]{{32}}-us\d\d?)\b"),
    (
        "passphrase",
        ("pass",),
        r"(?i:pass(?:phrase|word))[\"'*`]{0,3}(?: ?[:=]| is) {0,2}[\"`]([a-z]+(?: [a-z]+){3,20})[\"`]",
    ),
    (
        "seed phrase",
        ("phrase", "mnemonic"),
        r"(?i:(?:seed|recovery) phrase|mnemonic)[^\n:]{0,30}:\W{0,12}(?:text\s+)?([a-z]{3,8}(?: [a-z]{3,8}){11,23})\b",
    ),
    (
        "password or key",
        ("value:",),
        rf"(?m)^[ -]{{0,20}}(?:key|name): [^\n]{{0,60}}(?i:passw(?:or)?d|{_SECRET_NAME})[\"']?\r?\n"
        r" {0,22}value: [\"']?(?!\[\[)"
        r"((?=[^\s\"']{0,80}\d)(?=[^\s\"']{0,80}[A-Za-z])[^\s\"']{8,})",
    ),
    (
        "password",
        ("passw",),
        r"(?i:passw(?:or)?d)[\"'*`]{0,3}(?: ?[:=]| is ) {0,2}\"(?![$<{\[(])"
        r"((?=[^\n\"]{0,80}\d)(?=[^\n\"]{0,80}[A-Za-z])[^\n\"]{8,80})\"",
    ),
)
_VENDOR_RULES = tuple(("API token", (each.lower(),), _with_prefix(re.escape(each))) for each in _VENDOR_PREFIXES)


class Secret(NamedTuple):
    """Where a secret stands in a text. The secret's value is never stored here."""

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
    lowered = text.replace("İ", "I").lower()  # İ is the one letter whose lower case is longer, and would shift offsets.
    # A vendor's key is one long word, so the many prefixes need not be looked for in the rest of the text.
    long_words = " ".join(word for word in lowered.split() if len(word) > 20)
    for rules, searched in ((_RULES, lowered), (_VENDOR_RULES, long_words)):
        for kind, hints, pattern in rules:
            if any(map(searched.__contains__, hints)):
                yield from ((*match.span(match.re.groups), kind) for match in re.finditer(pattern, text, re.ASCII))
    yield from labelled_secrets(text, lowered)
    yield from paired_passwords(text, lowered)
    yield from passwords_in_commands(text, lowered)
    yield from set_off_passwords(text, lowered)
    yield from card_numbers(text)
