"""What introduces a log entry, other than a heading: words that end in a colon, or a speaker's turn."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from vault_indexer.notes.inline import LIST_MARKER, meaning_of
from vault_indexer.notes.statements import any_of
from vault_indexer.view.entries import Quote

OF_SOMEONE_ELSE = any_of(
    r"""\b(?!(?:user|\w*day|tomorrow|tonight|week|month|morning|evening|let|what|that|it)['’])\w+['’]s\b
    |\b(?:pasted|forwarded|quoted|copied|excerpts?|interview|said|says|wrote|according\ to)\b
    |\b(?:e-?mail|message|letter|advice|tips|article|book)\ (?:from|by)\b"""
)
_ASSISTANT_TURN = "assistant:"
_SPEAKER = re.compile(r"(?im)^\**(user|human|assistant)\**:")
_ITEM = re.compile(rf"\s*{LIST_MARKER}\s")
# As `vault log` writes it. It is an entry of its own, whatever stands before it.
_LOGGED = re.compile(r"- \d\d:\d\d .*<!-- (?:[^<>|]*\| *)?at:", re.DOTALL)
_LONGEST_CHARS = 200


def with_lead_ins(entries: Iterable[Quote]) -> Iterator[Quote]:
    """Each with its lead-in as a last heading. Only a lead-in keeps the colon at its end."""
    for _, group in groupby(entries, lambda entry: entry.path):
        log = list(group)
        for entry, lead_in, is_answer in zip(log, _lead_ins(log), _answers(log), strict=True):
            last = _ASSISTANT_TURN if is_answer else lead_in
            headings = (*(heading.rstrip(": ") for heading in entry.headings), *[last] * bool(last))
            yield entry if headings == entry.headings else entry._replace(headings=headings)


def _lead_ins(log: list[Quote]) -> Iterator[str]:
    """One covers the list or paragraph that follows. One that names another's words covers the rest of its section."""
    lead_in, previous = "", log[0]
    for entry in log:
        is_item = bool(_ITEM.match(entry.text))
        is_covered = (is_item and _ITEM.match(previous.text)) or OF_SOMEONE_ELSE.search(lead_in)
        if entry.headings != previous.headings or _LOGGED.match(entry.text):
            lead_in = ""
        elif entry is not previous and (opening := _opening(previous)):
            lead_in = lead_in if OF_SOMEONE_ELSE.search(lead_in) else opening
        elif not is_covered:
            lead_in = ""
        yield lead_in
        previous = entry


def _opening(entry: Quote) -> str:
    """An item leads in to its own sub-items, and to its siblings only as "Marta said:" does."""
    last_line = entry.text.rstrip().rpartition("\n")[2]
    words = meaning_of(last_line)[-_LONGEST_CHARS:] if ":" in last_line[-3:] else ""
    return words if words.endswith(":") and (not _ITEM.match(entry.text) or OF_SOMEONE_ELSE.search(words)) else ""


def _answers(log: list[Quote]) -> Iterator[bool]:
    """Whether each has an assistant's words. Only in a saved session does an answer go on past a heading."""
    is_session = "".join(log[0].headings[:1]).lower().startswith("session")
    is_answering, has_user, section = False, False, log[0].headings
    for entry in log:
        if (entry.headings != section and not is_session) or _LOGGED.match(entry.text) or _SPEAKER.match(entry.text):
            is_answering = False
        speakers = [speaker.lower() for speaker in _SPEAKER.findall(entry.text)]
        yield is_answering or "assistant" in speakers
        has_user, section = has_user or bool(set(speakers) - {"assistant"}), entry.headings
        is_answering = has_user and speakers[-1] == "assistant" if speakers else is_answering
