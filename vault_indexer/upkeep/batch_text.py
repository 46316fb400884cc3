"""A batch as plain lines for a model to read."""

from collections.abc import Iterator
from pathlib import Path

from vault_indexer import places
from vault_indexer.notes.layout import TRANSCRIPTS, date_of
from vault_indexer.recall.blocks import inert
from vault_indexer.upkeep.batches import Section
from vault_indexer.upkeep.handed import Batch

INSTRUCTIONS = Path(places.bundled("templates"), "review.md").read_text("utf-8").strip()


def as_text(batch: Batch) -> str:
    return inert("\n".join(_lines(batch)))


def _lines(batch: Batch) -> Iterator[str]:
    above = None
    for section in batch.sections:
        if above != (above := (section.note, section.date, section.project)) and section.note:
            yield "# " + ", ".join(filter(None, [_name_of(section), section.date, section.project]))
        if section.heading:
            yield f"## {section.heading}"
        for sign, texts in (("", section.lines), ("~", section.related)):
            yield from (f"{sign}{batch.numbers[name]} {text}" for name, text in texts.items())


def _name_of(section: Section) -> str:
    """A section's label. The path of a fact or of a day's own log is left out, since it only repeats what follows."""
    if section.note.startswith(TRANSCRIPTS):
        return "Conversation"
    if any(".md#" not in name.lower() for name in section.lines):
        return "Fact"
    return "Log" if section.note.endswith(f"/{date_of(section.note)}.md") else section.note
