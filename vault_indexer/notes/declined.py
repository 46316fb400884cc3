"""Tombstones: one empty file for each thing that the user turned down, so that no device brings it up again.

The files' names are stored data. What a function here gives for an input must never change.
"""

import os
import re
from contextlib import suppress
from datetime import date

from vault_indexer.notes.fact import wording_hash
from vault_indexer.notes.inline import MARKDOWN_LINK, WIKILINK, links_in
from vault_indexer.notes.links import name_of
from vault_indexer.notes.text import digest

FOLDER = ".vault/declined"
# These steps come to the same result on every device, and do not do again unasked what the user has undone.
STEPS_THAT_STAY_UNDONE = ("consolidate", "extract")


def marker_for_text(text: str) -> str:
    return f"{FOLDER}/{wording_hash(text)}"


def marker_for_id(key: str) -> str:
    """For a derived fact's id, which holds even if the fact was reworded before it went, or a proposal's key."""
    return f"{FOLDER}/{digest(key.encode())}"


def markers_for_statement(text: str, day: date | None) -> list[str]:
    """For what a log said on a day, wherever its links lead, since moving a note rewrites them."""
    unlinked = MARKDOWN_LINK.sub(r"\g<label>", WIKILINK.sub("", text)) if links_in(text) else None
    return [marker_for_text(text), *([marker_for_id(f"linking {day} {wording_hash(unlinked)}")] if unlinked else [])]


def marker_for_citation(citation: str) -> str:
    """For a log's line, from which another device may be deriving a fact at the same time."""
    place, _, hashes = citation.rpartition("@")
    return marker_for_id(f"line {name_of(place.rpartition('#')[0])} {hashes[:8]}")


def withdrawal_key(fact_id: str) -> str:
    """The key of the proposal to remove a fact whose source is gone. With its marker, the fact stands by itself."""
    return f"withdraw {fact_id}"


def marker_for_undo(step: str, path: str) -> str:
    """For a note that a step of maintenance wrote, and that `undo` then put back."""
    return marker_for_id(f"undone {step} {path}")


def transcript_prefix(note: str) -> str:
    """The start of the markers for the lines of one copied conversation, by the path of its note or of a part."""
    whole = re.sub(r"\.\d+\.md$", ".md", note)
    return f"{FOLDER}/said-{digest(whole.encode())[:8]}-"


def marker_for_transcript_line(note: str, line: str) -> str:
    # The line's time is shown in the device's zone, so it is left out.
    return transcript_prefix(note) + wording_hash(line)


def markers_in(root: str) -> set[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return {f"{FOLDER}/{name}" for name in os.listdir(os.path.join(root, FOLDER))}
    return set()
