"""What introduces a log entry, other than a heading: a paragraph that ends in a colon, or a speaker's turn."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from vault_indexer.index.catalog import Quote
from vault_indexer.notes.inline import meaning_of

ASSISTANT_TURN = "assistant:"
_SPEAKER = re.compile(r"(?im)^\**(user|human|assistant)\**:")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_LONGEST_CHARS = 200


def with_lead_ins(entries: Iterable[Quote]) -> Iterator[Quote]:
    """Each with its lead-in as a last heading. Only a lead-in keeps the colon at its end."""
    for _, of_one_log in groupby(entries, lambda entry: entry.path):
        section: tuple[str, ...] = ()
        lead_in, is_listing, is_assistants, has_user = "", False, False, False
        for entry in of_one_log:
            is_item, speakers = bool(_ITEM.match(entry.text)), _SPEAKER.findall(entry.text)
            if entry.headings != section or (is_listing and not is_item):
                lead_in = ""
            is_answer = "assistant" in map(str.lower, speakers) or (is_assistants and not _SPEAKER.match(entry.text))
            last = ASSISTANT_TURN if is_answer else lead_in
            if last or any(heading.endswith(":") for heading in entry.headings):
                yield entry._replace(headings=(*(h.rstrip(": ") for h in entry.headings), *[last] * bool(last)))
            else:
                yield entry
            section, is_listing = entry.headings, is_item
            has_user = has_user or any(speaker.lower() != "assistant" for speaker in speakers)
            is_assistants = has_user and speakers[-1].lower() == "assistant" if speakers else is_assistants
            if not is_item:
                words = meaning_of(entry.text.rstrip().rpartition("\n")[2])
                lead_in = words[-_LONGEST_CHARS:] if words.endswith(":") else ""
