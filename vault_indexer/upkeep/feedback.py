"""`feedback`: in transcripts, praise confirms what was recalled, and a correction becomes a proposed rule."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import partial

from vault_indexer.memory import leaks
from vault_indexer.memory.change import Change
from vault_indexer.notes.fact import wording_hash
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.secrets import MASK
from vault_indexer.notes.splice import NewValue
from vault_indexer.notes.statements import MAX_STATEMENT_CHARS, PASSING, any_of, sentences_in
from vault_indexer.recall.ledger import Ledger
from vault_indexer.upkeep.said import cited
from vault_indexer.upkeep.suggestion import Occasion, Suggestion
from vault_indexer.upkeep.survey import Survey, brief
from vault_indexer.upkeep.turns import Typed, typed_by_user

PRAISE = (
    *(
        "perfect",
        "exactly",
        "spot on",
        "that's right",
        "that is right",
        "that's it",
        "correct",
        "well done",
        "good job",
    ),
    *("great job", "good memory", "you remembered", "that worked", "that helped", "excellent", "👍", "🎉", "💯", "🙌"),
)
CORRECTIONS = (
    *("no,", "nope", "wrong", "incorrect", "not what i", "i told you", "i said", "i already said", "i asked you"),
    *("how many times", "you keep", "you forgot", "you should have", "don't do that", "stop doing", "not again", "👎"),
)
_PRAISED_IMPORTANCE = 0.7
# Praise opens a message. Further on, "correct" or "exactly" is part of a request.
_PRAISE_WITHIN_CHARS = 30
_HEDGED = any_of(r"\b(?:not|but|isn'?t|wasn'?t|almost|nearly|except)\b|\?")
_INSTRUCTION = any_of(
    r"""\b(?:always|never|don'?t\ (?!do\ that|think|know|understand|see)|do\ not|stop\ \w+ing|use\ |prefer
    |you\ (?:should|must|need\ to|have\ to)|make\ sure|instead\ of)"""
)
_LEAD_IN = any_of(
    r"^(?:(?:no|nope|wrong|incorrect|again|please"
    r"|i\ (?:already\ )?(?:told\ you|said|asked\ you)(?:\ to|\ that)?)\b\W*|\W+\ )+"
)
_ABOUT_TOOLS = any_of(
    r"`|\s--?\w|\b(?:tools?|commands?|scripts?|shell|cli|flags?|git|npm|pnpm|yarn|pip|uv|docker|make|grep|rg|curl|ssh|sudo)\b"
)
_HEADING = "## Learned from corrections"


def feedback(occasion: Occasion) -> Iterator[Suggestion]:
    survey = occasion.survey
    typed, settings = typed_by_user(survey.transcript_entries()), survey.settings.maintenance
    if typed:
        corrects = _any_of([*CORRECTIONS, *settings.corrections])
        yield from _confirmations(survey, typed, _any_of([*PRAISE, *settings.praise]), corrects)
        yield from _rules(survey, typed, corrects, _any_of(settings.corrections))


def _any_of(phrases: Sequence[str]) -> re.Pattern[str]:
    """As whole words, in the scripts that put spaces between words."""

    def edge(character: str, guard: str) -> str:
        return guard if character.isalnum() and character < "\u0e00" else ""

    plain = [each for phrase in phrases if (each := phrase.strip().replace("’", "'"))]
    patterns = [edge(each[0], r"(?<!\w)") + re.escape(each) + edge(each[-1], r"(?!\w)") for each in plain]
    return re.compile("|".join(patterns) or r"(?!)", re.IGNORECASE)


def _confirmations(
    survey: Survey, typed: list[Typed], praises: re.Pattern[str], corrects: re.Pattern[str]
) -> Iterator[Suggestion]:
    conversations: dict[str, dict[float, Typed]] = defaultdict(dict)
    for each in sorted(typed, key=lambda each: datetime.fromisoformat(each.at)):
        name = each.entry.path.rpartition("/")[2][len("2026-01-01-") : -len(".md")]
        conversations[name].setdefault(datetime.fromisoformat(each.at).timestamp(), each)
    praised: dict[str, Typed] = {}
    for conversation, fact_id, at in Ledger(survey.access.library.root).answers():
        # A hook runs just before or after its prompt is stamped, so the nearest prompt is the one that it answered.
        messages = conversations.get(conversation, {})
        asked = min(messages, key=lambda sent: abs(sent - at), default=0)
        reply = next((message for sent, message in messages.items() if sent > asked), None)
        opening = next(iter(sentences_in(reply.text)), "") if reply else ""
        praise = praises.search(opening)
        is_praise = (
            praise
            and praise.start() <= _PRAISE_WITHIN_CHARS
            and not re.match(r" (?:the|my|this|that|it) ", opening[praise.end() :])
        )
        if reply and is_praise and not _HEDGED.search(opening) and not corrects.search(opening):
            praised[fact_id] = reply
    for held in (held for held in survey.current if held.fact.id in praised):
        reply = praised[held.fact.id]
        values: dict[str, NewValue | None] = {"importance": _PRAISED_IMPORTANCE} if held.fact.importance is None else {}
        if held.confirmed_day < reply.at[:10]:
            values["confirmed"] = date.fromisoformat(reply.at[:10])
        if values:
            summary = f"Confirm, as the answer was praised: {brief(held.fact.text)}"
            edit = partial(held.stamp, values=values)
            yield Suggestion(
                f"praise {held.fact.id} {reply.at}", summary, edit, 1, [cited(reply.entry)], [held.fact.id]
            )


def _rules(survey: Survey, typed: list[Typed], corrects: re.Pattern[str], own: re.Pattern[str]) -> Iterator[Suggestion]:
    """A phrase from the config may be of any language, so the sentence after it is taken as it is."""
    found: dict[str, list[tuple[str, Typed]]] = defaultdict(list)
    for each in typed:
        sentences = sentences_in(each.text)[:3]
        marked = next((n for n, sentence in enumerate(sentences) if corrects.search(sentence[:80])), len(sentences))
        for sentence in sentences[marked:]:
            lead = own.match(sentence)
            rule = _LEAD_IN.sub("", sentence[lead.end() :] if lead else sentence).lstrip(",:!，：、 ")
            is_rule = (_INSTRUCTION.search(rule) and " " in rule) or own.search(sentences[marked])
            if (
                is_rule
                and 8 <= len(rule) <= MAX_STATEMENT_CHARS
                and not (PASSING.search(rule) or MASK in rule or rule[-1] == "?")
            ):
                found[wording_hash(rule)].append((rule[0].upper() + rule[1:], each))
                break
    root = survey.access.library.root
    files = Change(root)
    targets = {name: files.spelled(name) for name in ("AGENTS.md", "TOOLS.md")}
    written = {wording_hash(line) for path in targets.values() for line in files.document(path).lines}
    for name, times in found.items():
        rule, first = times[0]
        # OpenClaw has retired TOOLS.md, so it is used only where it exists.
        is_for_tools = _ABOUT_TOOLS.search(rule) and os.path.exists(os.path.join(root, targets["TOOLS.md"]))
        path = targets["TOOLS.md" if is_for_tools else "AGENTS.md"]
        if name not in written:
            line = f"- {as_plain_text(rule)} <!-- vault:from {reference_to(first.entry.path, first.entry)} -->"
            evidence = [cited(each.entry) for _, each in times[:5]]
            confidence = 0.6 if len(times) == 1 else 0.8
            yield Suggestion(
                f"rule {name}",
                f"Add to {path}, which every agent reads: {brief(rule)}",
                partial(_add_rule, path, line),
                confidence,
                evidence,
            )


def _add_rule(path: str, line: str, change: Change) -> None:
    leaks.require_no_secret(path, change.read(path))
    document = change.document(path)
    last_heading = next((each.strip() for each in reversed(document.lines) if each.startswith("#")), "")
    gap = "\n" * bool(document.lines and document.lines[-1].strip())
    document.append(line if last_heading == _HEADING else f"{gap}{_HEADING}\n\n{line}")
    change.write(path, document.dump())
