"""Finds, by rules of English, the sentences that are meant to last: requests to remember, preferences, decisions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vault_indexer.notes.secrets import ALLOW_MARK, MASK, find_secrets

MAX_STATEMENT_CHARS = 400
# A longer message is mostly something pasted, and not the user's own words.
LONGEST_MESSAGE_CHARS = 4000
# How a captured statement is introduced in the daily log.
LABELS = {
    "remember": "User asked to remember",
    "preference": "User preference",
    "decision": "User decision",
    "rule": "User instruction",
}


def any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


_NOT_PROSE = re.compile(r"(```|~~~).*?(?:\1|\Z)|^(?: {4}|\t| {0,3}>)[^\n]*", re.DOTALL | re.MULTILINE)
# Somebody else's words: whole sentences in quotes, and all that follows "she wrote:" or "summarise this:".
_QUOTED = any_of(
    r"""["“][^"“”]{0,4000}?[.!?\n][^"“”]{0,4000}["”]
    |\b(?:wrote|writes|said|says|replied|sent(?:\ me)?|reads|output|logs?|(?:this|following|below)(?:\ \w+){0,2})
     (?<!remember\ this)(?<!note\ this):(?s:.*)"""
)
_LIST_TO_REMEMBER = any_of(
    r"\bremember(?:\ (?:these|this|the\ following)(?:\ \w+)?)?:((?:\s*\n\ *(?:[-*]|\d+[.)])\ [^\n]+)+)"
)
_RETRACTED = any_of(
    r"\b(?:scratch\ that|never\ ?mind|(?:forget|ignore)\ (?:that|what\ i\ said)|kidding|actually,?\ no)\b"
)
# No rule for secrets knows these by their shape, and nobody expects them to be written down unasked.
CONFIDENTIAL = any_of(
    r"""\b(?:pin(?:\ code|\ number)?|pass(?:word|code|phrase)|cvv|cvc|ssn|(?:card|social\ security)\ number)
    (?:\ for\ [\w\ ]{1,30}?)?(?:\ is\b|:|\ \d{3})
    |\blogin(?:\ for\ [\w\ ]{1,30}?)?(?:\ is|:)\ (?!(?:always|never|not?|only|through|via|by|with|the|an?)\ )
    |\d{4}[\ -]?\d{4}[\ -]?\d{4}[\ -]?\d{3}"""
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs)\.)(?<!\b(?:e\.g|i\.e|Mrs)\.)\s+|\n+")
_OPENER = any_of(
    r"""^(?:[-*]\ |(?:ok(?:ay)?|so|also|and|but|oh|hey|well|yes|yeah|no|actually|btw|by\ the\ way|fyi|please|right
    |in\ general|generally|personally|honestly|alright|thanks|one\ more\ thing)[,:!]?\s+)*+"""
)
_REMEMBER = any_of(
    r"""^(?:(?:can|could|would|will)\ you\ (?:please\ )?|i(?:\ want|\ need|'d\ like)\ you\ to\ )?
    (?:remember|(?:don'?t|do\ not|never)\ forget|keep\ in\ mind|bear\ in\ mind|make\ a\ note|note\ to\ self
      |note(?=\ down|\ for\ )(?:\ down)?|for\ (?:future\ reference|the\ record)|save\ (?:this\ )?to\ memory)
    (?:\ this(?=\s*[:,]))?(?:\ for\ (?:later|next\ time|the\ future))?
    (?:\s*[:,-]\s*|\ that\ |\ (?!when|how|what|where|why|who|if|whether|to\ |the\ time|it\b|this\b|that\b))
    (?P<what>.{6,})"""
)
_REMEMBER_THE_LAST = any_of(
    r"^(?:remember|don'?t\ forget|note)\ (?:that|this|it)(?:\ for\ [\w\ ]{1,20})?(?:,?\ please)?\W*$"
)
_KINDS = {
    "rule": any_of(
        r"""^(?:always|never)\ (?!mind|seen|heard|been|thought|had|knew|happy|glad|a\ |the\ |\w+(?:ed|[^s]s)\b)\w+\ \S
        |^(?:from\ now\ on|going\ forward|in\ (?:the\ )?future)\b.{8}|.{8}\bfrom\ now\ on\W*$
        |^(?:you|we)\ (?:should|must)\ (?:always|never)\ |^(?:don'?t|do\ not)\ ever\ |^call\ me\ (?-i:[A-Z])"""
    ),
    "preference": any_of(
        r"""^(?:i|we)\ (?:(?:really|much|strongly|generally|usually|always|absolutely|do|still)\ )*
           (?:prefer|like|love|hate|dislike|enjoy|can'?t\ stand|don'?t\ (?:like|eat|drink))
           \ (?!it\b|you|what|how|where|the\ (?:way|idea|look|first|second|third|last|new|other|\w+\ one))\S
        |^my\ (?:favou?rite|preferred)\ .{2,40}\ (?:is|are)\ |^i(?:'m|\ am)\ (?:allergic\ to|vegetarian|vegan)"""
    ),
    "decision": any_of(
        r"""^(?:i|we)(?:'ve|\ have)?\ (?:finally\ )?(?:decided|agreed|settled\ on|chose|chosen)\ \S+\ ?\S
        |^(?:we're|we\ are|i'm|i\ am|we'll|we\ will)\ (?:going|go|sticking|stick|switching|standardi[sz]ing)
           \ (?:with|to(?<=switching\ to)|on(?<=ing\ on))\ \S+\ \S
        |^(?:final\ )?decision:\ \S"""
    ),
}
UNSURE = any_of(
    r"""\b(?:maybe|might|perhaps|probably|possibly|not\ sure|unsure|wonder(?:ing)?|considering|thinking\ (?:of|about)
    |i\ think|i\ guess|supposedly|apparently|seems?|rumou?r|undecided|not\ (?:yet\ )?decided|(?:have|has)n'?t\ decided
    |tbd|kidding|hypothetically|suppose|imagine|pretend)\b"""
)
PASSING = any_of(
    r"""\b(?:today|tonight|tomorrow|yesterday|for\ now|right\ now|at\ the\ moment|for\ once|just\ now|temporarily
    |this\ (?:time|once|morning|afternoon|evening|week|weekend))\b"""
)
# Without the conversation around it, nobody could tell what these mean.
_POINTING = any_of(
    r"""\b(?:this|these|those|here|above|below|the\ (?:former|latter)|option\ \w)\b
    |\byour\ (?:idea|plan|version|suggestion)\b
    |\b(?:that|it|them|one)\W*$|\b(?:prefer|like|love|hate|with|on|do|use)\ that\b(?!\ (?:you|we|i)\b)"""
)


class Statement(NamedTuple):
    kind: str
    text: str

    @property
    def line(self) -> str:
        return f"{LABELS[self.kind]}: {self.text}"


def sentences_in(text: str) -> list[str]:
    """Code and quotations are not the writer's own words."""
    prose = _NOT_PROSE.sub("\n", text).replace("’", "'")
    return [" ".join(sentence.split()) for sentence in _SENTENCE_END.split(prose) if sentence.strip()]


def statements_in(message: str) -> Iterator[Statement]:
    """What a user said that should outlast the conversation. Anything with a secret in it is left out."""
    found = [
        Statement("remember", item.strip())
        for listed in _LIST_TO_REMEMBER.findall(_NOT_PROSE.sub("\n", message))
        for item in re.findall(r"(?m)^ *\S+ (.+)", listed)
    ]
    previous, last = "", None
    for sentence in sentences_in(own_part(_LIST_TO_REMEMBER.sub("\n", message))):
        if last and _RETRACTED.search(sentence):
            found.pop()
        last = _statement(_OPENER.sub("", sentence), previous) if len(sentence) <= MAX_STATEMENT_CHARS else None
        found += [last] if last else []
        previous = "" if last else sentence
    for kind, text in found:
        is_secret = find_secrets(text) or MASK in text or ALLOW_MARK in text or CONFIDENTIAL.search(text)
        if not is_secret and len(text) <= MAX_STATEMENT_CHARS and not text.endswith(":"):
            yield Statement(kind, text.rstrip("?"))


def own_part(message: str) -> str:
    return _QUOTED.sub("\n", message)


def _statement(sentence: str, previous: str) -> Statement | None:
    is_question = sentence.endswith("?")
    if (asked := _REMEMBER.match(sentence)) and (not is_question or re.match(r"(?i)\w+ you .*?\bthat ", sentence)):
        return Statement("remember", asked["what"])
    if _REMEMBER_THE_LAST.match(sentence) and not is_question and 10 < len(previous) <= MAX_STATEMENT_CHARS:
        return Statement("remember", _OPENER.sub("", previous))
    if is_question or any(rule.search(sentence) for rule in (UNSURE, PASSING, _POINTING)):
        return None
    return next((Statement(kind, sentence) for kind, rule in _KINDS.items() if rule.search(sentence)), None)
