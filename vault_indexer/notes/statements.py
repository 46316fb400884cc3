"""Cuts text into its writer's own sentences, and tells which hold a PIN or a password."""

import re

MAX_STATEMENT_CHARS = 400
# A longer message is mostly something pasted, and not the user's own words.
LONGEST_MESSAGE_CHARS = 4000
ASKED = "User asked to remember"
# How captured statements are introduced in daily logs. Only the first is still written.
LABELS = (ASKED, "User preference", "User decision", "User instruction")


def any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


_NOT_PROSE = re.compile(r"(```|~~~).*?(?:\1|\Z)|^(?: {4}|\t| {0,3}>)[^\n]*", re.DOTALL | re.MULTILINE)
# Somebody else's words: whole sentences in quotes, and all that follows "she wrote:" or "summarise this:".
_QUOTED = any_of(
    r"""["“][^"“”]{0,4000}?[.!?\n][^"“”]{0,4000}["”]
    |\b(?:wrote|writes|said|says|replied|sent(?:\ me)?|reads|output|logs?|(?:this|following|below)(?:\ \w+){0,2})
     (?<!remember\ this)(?<!note\ this):(?s:.*)"""
)
# Catches more than the rules for secrets do. It guards what is saved unasked, where a false alarm costs one sentence.
CONFIDENTIAL = any_of(
    r"""\b(?:pin(?:\ code|\ number)?|pass(?:word|code|phrase)|cvv|cvc|ssn|(?:card|social\ security)\ number)
    (?:\ for\ [\w\ ]{1,30}?)?(?:\ is\b|:|\ \d{3})
    |\blogin(?:\ for\ [\w\ ]{1,30}?)?(?:\ is|:)\ (?!(?:always|never|not?|only|through|via|by|with|the|an?)\ )
    |\d{4}[\ -]?\d{4}[\ -]?\d{4}[\ -]?\d{3}"""
)
SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs)\.)(?<!\b(?:e\.g|i\.e|a\.m|p\.m|Mrs)\.)\s+|(?<=[。！？])|\n+"
)


def sentences_in(text: str) -> list[str]:
    """The sentences of a text, without code and block quotes, which are not the writer's own words."""
    prose = _NOT_PROSE.sub("\n", text).replace("’", "'")
    return [" ".join(sentence.split()) for sentence in SENTENCE_END.split(prose) if sentence.strip()]


def own_part(message: str) -> str:
    return _QUOTED.sub("\n", message)
