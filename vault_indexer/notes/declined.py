"""Tombstones: an empty *marker* file for each thing that the user turned down, so that no device brings it back.

The files' names are stored data, so the name that a function here gives for an input must never change.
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
# These maintenance steps come to the same result on every device. Once the user has undone such a step, the step does
# not repeat its edit unasked.
STEPS_THAT_STAY_UNDONE = ("consolidate", "extract")


def marker_for_text(text: str) -> str:
    return f"{FOLDER}/{wording_hash(text)}"


def marker_for_id(key: str) -> str:
    """The marker for a proposal's key, or for a derived fact's id, which holds even if the fact was reworded."""
    return f"{FOLDER}/{digest(key.encode())}"


def markers_for_statement(text: str, day: date | None) -> list[str]:
    """The markers for a log's statement. The second ignores link targets, because moving a note rewrites those."""
    unlinked = MARKDOWN_LINK.sub(r"\g<label>", WIKILINK.sub("", text)) if links_in(text) else None
    return [marker_for_text(text), *([marker_for_id(f"linking {day} {wording_hash(unlinked)}")] if unlinked else [])]


def marker_for_citation(citation: str) -> str:
    """The marker for a cited line of a log. It stops a fact that another device derived from the line meanwhile."""
    place, _, hashes = citation.rpartition("@")
    return marker_for_id(f"line {name_of(place.rpartition('#')[0])} {hashes[:8]}")


def withdrawal_key(fact_id: str) -> str:
    """The key of the proposal to remove a fact whose source is gone. Once that key is declined, the fact stays."""
    return f"withdraw {fact_id}"


def marker_for_undo(step: str, path: str) -> str:
    """The marker for a note that a maintenance step changed, and that `undo` then put back."""
    return marker_for_id(f"undone {step} {path}")


def transcript_prefix(note: str) -> str:
    """The start of the markers for one conversation's lines. All the files of a long conversation share it."""
    whole = re.sub(r"\.\d+\.md$", ".md", note)
    return f"{FOLDER}/said-{digest(whole.encode())[:8]}-"


def marker_for_transcript_line(note: str, line: str) -> str:
    # The marker for a line of a conversation. It ignores the line's time, which depends on the device's zone.
    return transcript_prefix(note) + wording_hash(line)


def markers_in(root: str) -> set[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return {f"{FOLDER}/{name}" for name in os.listdir(os.path.join(root, FOLDER))}
    return set()
