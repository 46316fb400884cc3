"""One empty file for each thing that was forgotten, so that maintenance on no device derives it again."""

from datetime import date
from pathlib import Path

from vault_indexer.notes.fact import wording_hash
from vault_indexer.notes.inline import MARKDOWN_LINK, WIKILINK, links_in
from vault_indexer.notes.text import digest

FOLDER = ".vault/declined"


def marker_for_text(text: str) -> str:
    return f"{FOLDER}/{wording_hash(text)}"


def marker_for_id(fact_id: str) -> str:
    """A derived fact's id comes from its source, so this holds even if the fact was reworded before it went."""
    return f"{FOLDER}/{digest(fact_id.encode())}"


def markers_for_linking(text: str, day: date | None) -> list[str]:
    """For a day's statement wherever its links lead, since moving a note rewrites them. Empty if it has no links."""
    unlinked = MARKDOWN_LINK.sub(r"\g<label>", WIKILINK.sub("", text)) if links_in(text) else None
    return [marker_for_id(f"linking {day} {wording_hash(unlinked)}")] if unlinked else []


def markers_in(root: str) -> set[str]:
    """For asking about many at once."""
    return {f"{FOLDER}/{file.name}" for file in Path(root, FOLDER).glob("*")}
