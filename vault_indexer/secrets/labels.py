"""Finds a secret by the label before it, in prose, a table, a config line, a command, a header or the block below.

A label alone proves nothing. It must be joined, as people join them, to a value in the shape of a password or a key.
"""

import re
from collections.abc import Iterator
from functools import cache

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)?|pwd?|psk|pin|kennwort|mot de passe|mdp|contrase[ñn]a|clave|senha|"
    r"door code|gate code|alarm code|unlock code|access code|palavra-passe|parola d'ordine|passord|salasana|heslo|"
    r"wachtwoord|has[łl]o|lösenord(?:et)?|şifre|парол[ья]|密[码碼]|口令|パスワード|暗証番号|비밀번호|비번"
)
_ALSO_OTHER_THINGS = ("pass", "pw", "pwd", "pin", "clave", "access code")
_LANGUAGES_OF_LABELS = ("en", "de", "fr", "es", "pt", "it", "nl", "pl", "sv", "tr", "ru")
_KEY = (
    r"key|token|secret|auth(?:orization)?|bearer|cookie|session(?:_?id)?|credential|sig(?:nature)?|schlüssel|cl[ée]f?|"
    r"jeton|chave|chiave|sleutel|secreto|ключ|токен|секрет|密[钥鑰]|秘[钥鑰]|令牌|トークン|キー|シークレット|키|토큰"
)
# The pattern is matched against lower-case text, which is several times quicker than ignoring case. Each choice starts
# with a plain letter, so that the regex engine can skip the others.
_LABEL = re.compile(rf"(?:{_PASSWORD}|{_KEY})(?![a-zа-я])")
_PASSWORD_LABEL = re.compile(_PASSWORD)
# Beside a label, these words show that the value is no secret, as in "public key" or "password policy".
_BEFORE_NO_SECRET = re.compile(
    r"(?i)(?:pub(?:lic|lishable)?|primary|foreign|partition|sort|cache|idempotency|host|object|s3|dedup\w*|routing|"
    r"site|page|next|palabras?|öffentlich\w*|публичный|session|origin|by|com|tests?|first|second|mon|hot|tur)[ _-]?\Z"
)
_AFTER_NO_SECRET = re.compile(
    r"(?i)(?<![a-z])(?:ids?|url|uri|address|hash\w*|files?|path|env|name|count|fingerprint|commit|sha\d*|manager|policy|"
    r"link|length|type|format|algorithm|version|prefix|publi[qc]\w*|pública|checksum|arn|ref|branch|model)(?![a-z])"
)
_WORD = re.compile(r"[!#-&(-_a-{}~]+")
_JOINER = re.compile(
    r"(?i)(?:[:：=|→—–是为は]|\s-|->|'s|[\"'], ?[\"']|"
    r"(?<![^\W_])(?:basic|is|was|now|to|as|ist|lautet|est|es|é|è|är|это)|[는은])[\s*_`\"'“«]*\Z"
)
_ENDS_THE_LEAD = re.compile(r"^@|^ -\w|\}|[.!?;。]\s|\w.*\n|\n.*[\n:]|^[^:]*\n|<!-- ?(?:at|project|scope|vault):")
_OPTION = re.compile(r"(?:(?<![Tt]he )--(?!no-|ask-)[\w-]*| -(?:key|store)?)\Z")
_OPENS_A_QUOTE = re.compile(r"(?: for .*)? (?:to|is|ist|lautet|est|es|é|è) (?:[`\"']|\*\*)|(?: |\" value=)[`\"']")
_AFTER_A_USER = re.compile(r"(?:(?:user\w*|uid|login)[:=] ?\S+[,;]|\bas \S+ with|machine \S+ login \S+) ?\Z")
# People choose these keys themselves, so they can be as short as a password.
_CHOSEN_KEY = re.compile(r"(?:[a-z\d]_secret|(?:app|shared) secret|(?:_|--)token|(?:api|secret|wifi)[_ -]key)\Z")
_MARKUP = re.compile(r"[\s*_`\"'“«\]]*")
_FOR = "(?:for|für|de|del|du|do|da|van|от)"
_ONLY_A_JOINER = re.compile(rf"[\s*_`\"']*(?:[:：=|]+|is |lautet )[\s*_`\"']*|(?i: {_FOR} [^:]*)(?:: *| is )")
NO_VALUE = re.compile(
    r"(?i)^[$<{\[()%/~.@#\\-]|://|^arn:|^0x[0-9a-f]{40}$|[(\[{<]|x{4}|\*{3}|\.\.\.|passw(?!\w{0,9}\W?\d\d)|your|"
    r"example|change_?me|redacted|placeholder|^(?:os|process|self|settings|config|var|env|secrets?|this|req|args)\.|"
    r"\.(?:md|json|txt|ya?ml|env|pem|key|sh|py|[jt]s|toml|conf|kdbx|gpg|com|org)$|^(?-i:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)$|^\w+@\w+\.\w+$"
)
_TALK = re.compile(
    r"(?i)(?:1password|base\d\d|sha-?\d+|md5|argon2\w*|pbkdf2|aes-?\d*|utf-?\d+|oauth2?|[2m]fa|wpa\d|rsa-?\d+|ed25519|v?\d[\d.:/+-]*)"
    r"(?:-[a-z]+|[a-z]{0,5}$)"
)
_STATE = re.compile(
    r"(?i)[a-z]+(?:ed|ing|ly|al|ory|ble|nt|ion|ive|ert|[ai]d[ao]|oire|ect|ary|den)|bitwarden|keepass\w*"
)
# What is said of a password, and what stands in for one: its qualities, its types, its sources and the usual defaults.
_SAID_OF_A_PASSWORD = re.compile(
    r"(?i)(?:un|in|non)?(?:valid|secure|safe|known|set|strong|simple|complex|random|unique|private|hidden|shown|broken|"
    r"stale|weaker|shorter|longer|plain\w*|clear\w*|\w+case|\w*numeric|default|custom|static|dynamic|absent|stolen|"
    r"\w*string|\w*str|\w*text|\w*field|bytes|varchar|boolean|integer|number|object|b?s?crypt|keychain|keyring|lastpass|"
    r"dashlane|prompt|input|value|sample|dummy|foobar|postgres|gewijzigd|verlopen|falsch|korrekt|sicher|invalide|"
    r"incorrect[aeo]|requis|changeit|confirm|wrong|false|blank|empty|admin|update|success|failure|mismatch|match\w*)"
)
_NAME_IN_CODE = re.compile(r"\w+[a-z](?:Hash|Input|Value|Error|Exception|Type|Schema|Ref|Pass|Pwd?)")
_TABLE = re.compile(r"(?m)^(?P<header>\|.*+)\n\|[ :|-]++\r?\n(?P<rows>(?:\|.*+\n?)++)")
# A label leads to what is below if it is a title or an item by itself, or if its sentence is left open.
_LEADS_BELOW = re.compile(
    r"(?P<rest>(?:[^\n.!?:：]|\.\w){0,80}?(?:[:：]|\bis|\b(?:below|follows)\.?)|)[*_`\"' \r]{0,8}+(?:[|>]-?\r?)?(?=\n)"
)
_LINE_BELOW = re.compile(
    r"(?P<between>(?:[ \t>\r]{0,40}+(?:(?:```|~~~)[\w-]{0,20}+[ \r]{0,4})?\n){1,5}+)"
    r"(?P<indent>[ \t>]{0,40}+)(?:(?P<bullet>[-*+]|\d\d?[.)]) +(?:(?P<name>[\w *-]{1,30}):\** )?)?"
    r"(?P<open>[*`\"']{0,3}+)(?P<value>[^\s`]{4,2000}?|[a-z]{2,20}(?: [a-z]{2,20}){2,23})[*`\"']{0,3}\.?"
    r"(?: ++(?:[(#←—]|<!--)[^\n]{0,200}+)?[ \t\r]*+(?=\n|\Z)"
)
_ITEM = re.compile(r"(?m)^(?P<indent>[ \t>]*)(?:[-*+]|\d+[.)]) .*\Z")
_VALUE_BEFORE = re.compile(r"(?<!\S)[*`\"']*([^\s`\"']+?)[*`\"']* as (?:the|your|my|its) (?:\w+ )?\Z")
_CLAUSE_END = re.compile(r"[*_`\"']{0,3}(?:[ .;|]{0,8}(?:[\r\n]|\Z|<!--)|[.,;] | [(#]| and | if |(?<=[\"'`]))")
_PLAIN_WORDS = r"[^\W\d_]{2,20}+(?: (?!and )[^\W\d_]{2,20}+){2,20}+"
_PHRASE = re.compile(
    rf"[*_`\"']{{0,3}}(?: {_FOR} [^:\n]{{1,40}}|\r?\n {{0,22}}value)?(?: ?[:：=]| is)"
    rf"[ *_`\"'“«]{{0,5}}(?P<words>{_PLAIN_WORDS})[ *_`\"'”».]{{0,5}}(?:[\r\n|,;(]|and |<!--|\Z)"
)
_ROW, _CELL = re.compile(".+"), re.compile(r"\|([^|]*)")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_KEY_CHARACTERS = re.compile(r"[\w+/=.~:%-]+")
_KIND_OF_CHARACTER = re.compile(r"[a-z]+|[A-Z]+|\d+")
_BARE_LEADS = ("", ":", "**:", " is", " is:")
_REACH_CHARS, _MOST_WORDS, _MOST_LINES, _LONGEST_VALUE = 60, 10, 20, 2000


def labelled_secrets(text: str, lowered: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each secret that has a label."""
    for label in _LABEL.finditer(lowered):
        start, name = label.start(), label[0]
        before, is_password = lowered[max(start - 16, 0) : start], bool(_PASSWORD_LABEL.fullmatch(name))
        is_inside_a_word = len(name) < 4 and text[start].islower() and re.search(r"(?<!ap)[a-z]\Z", before)
        is_another_thing = _BEFORE_NO_SECRET.search(before) and not name.startswith(("passw", "token", "secret"))
        if is_inside_a_word or is_another_thing:
            continue
        if span := _value(text, label, is_password) or _phrase(text, label) or _value_before(text, label):
            spans = [span]
        else:
            spans = list(_values_below(text, label, is_password))
        for first, last in spans:
            # In small letters, a pin is most often a version or a part of a chip.
            if name != "pin" or text.startswith("PIN", start) or text[first:last].isdigit():
                yield first, last, "password" if is_password else "key or token"
    for table in _TABLE.finditer(text) if "-|" in text or "- |" in text else ():
        yield from _in_labelled_columns(text, table)


def _in_labelled_columns(text: str, table: re.Match[str]) -> Iterator[tuple[int, int, str]]:
    labels = {}
    for column, title in enumerate(table["header"].lower().split("|")):
        label = _LABEL.search(title)
        if label and not title[label.end() :].strip(" *_`") and not _BEFORE_NO_SECRET.search(title[: label.start()]):
            labels[column] = bool(_PASSWORD_LABEL.fullmatch(label[0]))
    for row in _ROW.finditer(text, *table.span("rows")) if labels else ():
        for column, cell in enumerate(_CELL.finditer(text, *row.span()), 1):
            value = cell[1].strip(" *`")
            if column in labels and _WORD.fullmatch(value) and not NO_VALUE.search(value):
                start = text.index(value, cell.start())
                if _is_key(value, is_direct=False) or (labels[column] and is_a_password(value)):
                    yield start, start + len(value), "password" if labels[column] else "key or token"
            elif labels.get(column) and re.fullmatch(_PLAIN_WORDS, value) and _is_a_phrase(value):
                yield (start := text.index(value, cell.start())), start + len(value), "password"


def _value(text: str, label: re.Match[str], is_password: bool) -> tuple[int, int] | None:
    position, is_chosen = label.end(), bool(_CHOSEN_KEY.search(label.string, max(label.start() - 9, 0), label.end()))
    for _ in range(_MOST_WORDS):
        if not (word := _WORD.search(text, position, label.end() + _REACH_CHARS)):
            return None
        may_have_signs = is_password or (is_chosen and not re.search(r"[^\W_]{12}", word[0]))
        start, stop = _trimmed(text, word.start(), may_have_signs)
        gap, value = text[label.end() : start], text[start:stop]
        if _ENDS_THE_LEAD.search(gap) or _AFTER_NO_SECRET.search(gap):
            return None
        is_direct = (gap == " " and _stands_after(_OPTION, label)) or bool(_ONLY_A_JOINER.fullmatch(gap))
        is_joined = bool(gap.strip("_")) and bool(_MARKUP.fullmatch(gap) or _JOINER.search(gap))
        is_start_of_a_word = text[stop : stop + 1].islower()
        may_be_it = is_joined and value and not is_start_of_a_word and not NO_VALUE.search(value)
        may_be_short = is_password or (is_chosen and is_direct and bool(re.fullmatch(r"(?!\d+$)[^/]{8,}", value)))
        if may_be_it and (_is_key(value, is_direct) or (may_be_short and _is_password_here(text, label, start, stop))):
            return start, stop
        # The value may follow a sign inside this word, as in `_BASE=` or `id=`.
        sign = re.search(r"[=:]", text[start:stop])
        position = start + sign.end() if sign and "://" not in value else max(stop, word.start() + 1)
    return None


def _is_password_here(text: str, label: re.Match[str], start: int, stop: int) -> bool:
    """A number or a plain word is a password only where the sentence or the setting plainly gives it as one."""
    value, gap = text[start:stop], text[label.end() : start]
    if value.isdigit():
        is_pin = text.startswith("PIN", label.start()) or label[0].endswith("code")
        is_given = re.search(r"(?:is|[:=])\W{0,5}\Z", gap) or (is_pin and re.fullmatch(r"(?: code)?\W+|.* to \W*", gap))
        return bool(is_given) and _is_a_number_to_keep(value, label)
    if is_a_password(value):
        return True
    prefix = re.split(r"\W", label.string[max(label.start() - 30, 0) : label.start()])[-1]
    is_quoted = gap.endswith(("'", '"', "`", "*"))
    is_a_variable = not is_quoted and (" = " in gap or (text.startswith((",", ")"), stop) and " is " not in gap))
    is_set = gap == "=" or (gap == " " and _stands_after(_OPTION, label))
    is_joined = _ONLY_A_JOINER.fullmatch(gap) or (gap == " " and _stands_after(_AFTER_A_USER, label))
    is_whole = is_set or ((is_joined or _OPENS_A_QUOTE.fullmatch(gap)) and _CLAUSE_END.match(text, stop))
    # A password that repeats its service's name, as in POSTGRES_PASSWORD=postgres, is a default.
    is_a_word = is_a_plain_password(value) and value.lower() not in prefix and (len(value) > 5 or gap[-1:] != " ")
    return bool(is_whole) and is_a_word and not is_a_variable and _is_clear(text, label)


def _stands_after(pattern: re.Pattern[str], label: re.Match[str]) -> bool:
    return bool(pattern.search(label.string, max(label.start() - 60, 0), label.start()))


def _is_a_number_to_keep(value: str, label: re.Match[str]) -> bool:
    is_year = len(value) == 4 and value[:2] in ("19", "20") and label[0] != "pin"
    return len(value) >= 4 and not is_year


def _is_clear(text: str, label: re.Match[str]) -> bool:
    """True if the label can only mean a password, and is not the name of a feature."""
    is_a_setting = text[label.start() - 1 : label.end() + 1] in ("_PASS=", "_PASS:", "_PW=", "_PWD=", "_SECRET=")
    is_a_feature = label.string.endswith(("forgot ", "reset ", "change "), 0, label.start())
    is_ambiguous = label[0] in _ALSO_OTHER_THINGS and not _stands_after(_AFTER_A_USER, label)
    return is_a_setting or (bool(_PASSWORD_LABEL.fullmatch(label[0])) and not is_ambiguous and not is_a_feature)


def _values_below(text: str, label: re.Match[str], is_password: bool) -> Iterator[tuple[int, int]]:
    """The values that have a line each under the label, whatever fence, indent, quote or list they are set in."""
    lead = _LEADS_BELOW.match(text, label.end())
    if not lead or _AFTER_NO_SECRET.search(re.sub(r"\(.*\)", "", lead["rest"])):
        return
    item, position = _ITEM.search(text, max(label.start() - 200, 0), label.start()), lead.end()
    for _ in range(_MOST_LINES):
        if not (line := _LINE_BELOW.match(text, position)):
            return
        value, is_first = line["value"], position == lead.end()
        is_the_next_item = item and line["bullet"] and len(line["indent"]) <= len(item["indent"])
        has_left_the_block = not is_first and line["between"].count("\n") > 1
        is_another_thing = _AFTER_NO_SECRET.search(line["name"] or "") or re.search(r":\Z|\w=[^=]", value)
        if is_the_next_item or has_left_the_block or is_another_thing or NO_VALUE.search(value):
            return
        is_set_apart = is_first and not line["name"] and (line["open"] == "`" or "```" in line["between"])
        if value.isdigit():
            is_secret = is_password and not line["name"] and _is_a_number_to_keep(value, label)
        elif " " in value:
            is_secret = is_first and not line["bullet"] and _is_given(text, label, lead) and _is_a_phrase(value)
        else:
            is_plain = is_set_apart and _is_given(text, label, lead) and is_a_plain_password(value)
            is_secret = (
                _is_key(value, lead["rest"] in _BARE_LEADS) or (is_password and is_a_password(value)) or is_plain
            )
        if not is_secret:
            return
        yield line.span("value")
        position = line.end()


def _is_given(text: str, label: re.Match[str], lead: re.Match[str]) -> bool:
    """True if a plain word below the label is a password: under "The password is:", but not "To hash the password:"."""
    is_an_object = label.string.endswith((" the ", " a ", " your "), 0, label.start()) and "is" not in lead["rest"]
    return lead["rest"] in _BARE_LEADS and _is_clear(text, label) and not is_an_object


def _value_before(text: str, label: re.Match[str]) -> tuple[int, int] | None:
    found = _VALUE_BEFORE.search(text, max(label.start() - 80, 0), label.start()) if label[0] == "password" else None
    if _AFTER_NO_SECRET.match(text, label.end() + 1):
        return None
    return found.span(1) if found and is_a_password(found[1]) and not NO_VALUE.search(found[1]) else None


def _phrase(text: str, label: re.Match[str]) -> tuple[int, int] | None:
    """A password of several plain words."""
    found = _PHRASE.match(text, label.end()) if _is_clear(text, label) else None
    return found.span("words") if found and _is_a_phrase(found["words"]) else None


def _is_a_phrase(value: str) -> bool:
    """True if plain words may be a passphrase. A remark has small words, and a product's name has some capitals."""
    words = value.lower().split()
    is_a_products_name = len(words) == 3 and not (value.islower() or value.istitle())
    return not is_a_products_name and 3 * sum(map(_is_of_a_remark, words)) < len(words)


def _is_of_a_remark(word: str) -> bool:
    return word in _small_words() or any(each.fullmatch(word) for each in (_STATE, _LABEL, _AFTER_NO_SECRET))


@cache
def _small_words() -> set[str]:
    import stopwordsiso

    return set(stopwordsiso.stopwords(_LANGUAGES_OF_LABELS))


def _trimmed(text: str, start: int, is_password: bool) -> tuple[int, int]:
    """A word without the signs before it, and the markup and punctuation after it."""
    while text[start : start + 1] in ("*", "_", ":", "=", ">"):
        start += 1
    word = (_WORD if is_password else _KEY_CHARACTERS).match(text, start, start + _LONGEST_VALUE)
    if not word:
        return start, start
    if text[word.end() : word.end() + 1] == "(":
        return start, word.end() + 1
    value = re.split(r"[;&](?=\w+=)", word[0], maxsplit=1)[0]
    return start, start + len(value if value.endswith("...") else value.rstrip("*_.,;:)"))


def _is_key(value: str, is_direct: bool) -> bool:
    """True if a value looks like a key, in which letters and digits alternate far more often than in a name."""
    if _UUID.fullmatch(value):
        return is_direct
    if len(value) < (16 if is_direct else 20) or not _KEY_CHARACTERS.fullmatch(value) or _UUID.search(value):
        return False
    runs = _KIND_OF_CHARACTER.findall(value)
    changes = len(runs) - len(re.findall(r"[^\W_]+", value))
    has_digits = 0 < sum(map(str.isdigit, value)) < 0.9 * len(value)
    is_capitals = value.replace("-", "").isalnum() and value.isupper() and has_digits
    words = sum(len(run) for run in runs if run.islower() and len(run) > 3 and not re.fullmatch("[a-f]+", run))
    return is_capitals or (changes >= len(value) / (5 if has_digits else 3) and words < len(value) / 2)


def is_a_password(value: str) -> bool:
    """True if a value mixes letters with digits or signs, or has random case, and is no standard's name and no path."""
    if len(value) < 5 or _TALK.fullmatch(value) or not any(map(str.isalpha, value)) or value.count("/") > 1:
        return False
    is_random_letters = value.isalpha() and len(re.findall("[a-z][A-Z]{2}|[A-Z][a-z]?[A-Z][a-z]?[A-Z]", value)) > 1
    return is_random_letters or bool(re.search(r"\d|.[!#$%&*+?@^].", value))


def is_a_plain_password(value: str) -> bool:
    """True for one word, or words joined by hyphens, that no remark or program would have in a password's place."""
    if len(words := value.rstrip("!").lower().split("-")) > 3:
        return value.islower()
    is_talk = any(not word.isalpha() or _SAID_OF_A_PASSWORD.fullmatch(word) or _is_of_a_remark(word) for word in words)
    return len(value) > 4 and not is_talk and not _NAME_IN_CODE.fullmatch(value)
