"""Judges, by rules of English, which sentences of a log line are meant to last."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vault_indexer.notes.inline import GAP, LIST_MARKER, meaning_of, words_of
from vault_indexer.notes.secrets import MASK, find_secrets
from vault_indexer.notes.statements import CONFIDENTIAL, MAX_STATEMENT_CHARS, PASSING, UNSURE, any_of, sentences_in
from vault_indexer.upkeep.claims import claim_in
from vault_indexer.upkeep.confidence import LIKELY, POSSIBLE, SURE
from vault_indexer.upkeep.lead_ins import OF_SOMEONE_ELSE
from vault_indexer.upkeep.shapes import SHAPES

_DAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_LABELS = {
    "decision": r"(?:user |final |design |team )?decisions?(?: made)?|decided|agreed|final call"
    r"|adr[ -]?\d+(?: accepted)?",
    "preference": r"(?:user )?pref(?:erence)?s?",
    "rule": r"(?:house |new |team |standing )?(?:rules?|polic(?:y|ies)|conventions?)|(?:user|standing) instructions?",
    "fact": r"facts?|gotcha|til|lessons?(?: learn(?:ed|t))?|background|user asked to remember|for reference",
    "": r"note(?: to self)?|nb|remember|important|fyi|reminder|likes|dislikes",
}
_LABEL = re.compile("(?i)(?:" + "|".join(f"({label})" for label in _LABELS.values()) + r")(?:\s*:|\s+[-–—])\s+")
_OPENER = any_of(r"^(?:(?:noted|learned|learnt|note|remember)\ that|turns\ out(?:\ that)?|ok,|so,?|also,?|and|but)\ ")
_NOT_OURS = any_of(rf"^\s*(?:>|{LIST_MARKER}\s+(?:\[.\]|~~))")
_OPEN_MATTER = any_of(
    r"^(?:to[ -]?do|tasks?|action\ items?|next(?:\ steps)?|ideas?|options?|(?:open\ )?questions?|assistant)\b"
)
_NOT_ADOPTED = any_of(
    r"""\b(?:rejected|discarded|dropped|abandoned|alternatives?|considered|outdated|obsolete|superseded|drafts?|examples?
    |brainstorm\w*|quotes?|myths?|mistakes?|wrong|bad|anti-?patterns?|not\ (?:doing|chosen|true))\b"""
)
_DOUBT = any_of(
    r"""\b(?:guessing|unconfirmed|allegedly|reportedly|could\ be|may\ be|heard|pending|whether|not\ yet|still\ deciding
    |leaning|tempted|joked?|joking|sarcas\w+|scratch\ that|never\ ?mind|changed\ (?:my|our|his|her)\ minds?)\b|\?"""
)
_FOR_A_WHILE = any_of(
    rf"""\b(?:so\ far|this\ (?:run|session|one|trip|month|sprint|pr|task)|last\ night|next\ (?:week|time|{_DAY})|later
    |again|until\ (?:\w+day|noon)|at\ the\ minute|currently|still|already|just|as\ always|for\ (?:lunch|dinner|the\ day)
    |(?:on|by|to|for|till)\ {_DAY}(?!s|\ (?:night|morning|evening|afternoon)s)|one-off)\b"""
)
_LEANS_ON_CONTEXT = any_of(
    r"""^(?:he|she|it|its|they|that|this|these|those|his|her|their|both|same|then)\b
    |\b(?:this|these|those|here|above|below|instead\W*$|the\ (?:former|latter|other|same|rest)|option\ \w
      |the\ \w+\ (?:one|option|approach|version|idea|way))\b
    |^(?:\S+\ ){0,6}(?:that|it|them|one)\W*$
    |\b(?:prefers?|likes?|loves?|hates?|with|on|do|use|against)\ (?:that|it)\b
    |^(?:always|never|do\ not|don't)\ \w+\ (?:it|them|him|her)\b"""
)
_HAS_SUBITEMS = re.compile(rf"\n\s+{LIST_MARKER}{GAP}")


class Finding(NamedTuple):
    kind: str
    text: str
    confidence: float


def own_words(entry: str) -> str:
    """An entry's first item or paragraph on one line, without its marker and clock. Links and code stay."""
    first = re.split(rf"\n\s*{LIST_MARKER}{GAP}|\n\s*\n|\n\s*(?:```|~~~)", entry.strip("\n"), maxsplit=1)[0]
    return re.sub(r"^\d\d?:\d\d(?: ?[-–—:])? ", "", " ".join(words_of(first).replace("**", "").split()))


def is_worth_judging(entry: str, headings: Sequence[str] = ()) -> bool:
    """Not a quotation, a task, a guess, or anything with a secret in it."""
    line = own_words(entry)
    titles = headings[:-1] if _is_led_in(headings) else headings
    nearest = [*titles[-1:], *headings[-1:]]
    is_open = _NOT_OURS.match(entry) or any(map(_OPEN_MATTER.match, [line, *nearest]))
    is_open = is_open or any(map(_NOT_ADOPTED.search, titles))
    has_secret = MASK in line or find_secrets(line) or CONFIDENTIAL.search(line)
    return not (is_open or UNSURE.search(line) or _DOUBT.search(line) or has_secret or "<!--" in line)


def whole_statement(entry: str, headings: Sequence[str] = ()) -> str | None:
    """The entry's own words, unless they could not stand as a fact."""
    line = own_words(entry)
    plain = meaning_of(line)
    is_whole = len(plain.split()) >= 3 and len(line) <= MAX_STATEMENT_CHARS and not line.endswith(":")
    is_passing = PASSING.search(plain) or _FOR_A_WHILE.search(plain)
    return line if is_whole and not is_passing and is_worth_judging(entry, headings) else None


def findings_in(entry: str, headings: Sequence[str] = ()) -> Iterator[Finding]:
    """Each in the writer's own words."""
    line = own_words(entry)
    label = _LABEL.match(line) or _label_of(headings)
    kind = list(_LABELS)[(label.lastindex or 0) - 1] if label else None
    line = line[label.end() :] if label and label.string is line else line
    if kind and 10 <= len(line) <= MAX_STATEMENT_CHARS:
        plain = meaning_of(line)
        is_vague = _LEANS_ON_CONTEXT.search(plain) or len(plain.split()) < 3 or plain.endswith(":")
        found = [] if PASSING.search(plain) else [Finding(kind, line, LIKELY if is_vague else SURE)]
    else:
        found = [each for sentence in sentences_in(line) if (each := _judged(_OPENER.sub("", sentence), kind == ""))]
    for each in found if found and is_worth_judging(entry, headings) else ():
        yield each if _stands_alone(entry, headings) else each._replace(confidence=min(each.confidence, LIKELY))


def _is_led_in(headings: Sequence[str]) -> bool:
    return bool(headings) and headings[-1].endswith(":")


def _label_of(headings: Sequence[str]) -> re.Match[str] | None:
    return _LABEL.match(f"{headings[-1].rstrip(':')}: ") if headings else None


def _stands_alone(entry: str, headings: Sequence[str]) -> bool:
    """What is around or under an entry may limit it, take it back, or make it someone else's."""
    is_nested = entry[:2].isspace() or _HAS_SUBITEMS.search(entry)
    is_introduced = _is_led_in(headings) and not _label_of(headings)
    return not (is_nested or is_introduced or any(map(OF_SOMEONE_ELSE.search, headings)))


def _judged(sentence: str, is_marked: bool) -> Finding | None:
    if len(sentence) > MAX_STATEMENT_CHARS or sentence.endswith(":"):
        return None
    plain = meaning_of(sentence)
    found = next((Finding(kind, sentence, sureness) for kind, sureness, rule in SHAPES if rule.search(plain)), None)
    if (not found or found.confidence < SURE) and (claim := claim_in(sentence)):
        found = Finding("preference" if claim.key.startswith(("favourite", "preferred")) else "fact", sentence, SURE)
    found = found or (Finding("fact", sentence, POSSIBLE) if is_marked else None)
    if not found or PASSING.search(plain) or _LEANS_ON_CONTEXT.search(plain):
        return None
    return found._replace(confidence=POSSIBLE) if _FOR_A_WHILE.search(plain) else found
