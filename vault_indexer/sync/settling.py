"""Puts the side of a dispute that is kept in that dispute's place."""

from collections.abc import Sequence

from vault_indexer.notes.disputes import Dispute
from vault_indexer.notes.document import Document
from vault_indexer.notes.header import read_header
from vault_indexer.sync.units import ITEM

BOTH = "both"
CHOICES = ("first", "second", BOTH)


def settle(document: Document, dispute: Dispute, keep: str) -> None:
    kept = dispute.options if keep == BOTH else [dispute.options[CHOICES.index(keep)]]
    is_ended = document.lines[-1].endswith(("\r", "\n"))
    if dispute.is_field:
        _settle_field(document, dispute, kept[0])
    else:
        _settle_text(document, dispute, list(filter(None, kept)))
    if not is_ended:
        document.lines[-1:] = [line.rstrip("\r\n") for line in document.lines[-1:]]


def _settle_field(document: Document, dispute: Dispute, text: str) -> None:
    lines = [line + document.newline for line in text.split("\n")]
    start = dispute.start if document.lines[dispute.start - 1].strip() else dispute.start - 1
    del document.lines[start : dispute.stop]
    keys = {field.key for field in read_header(["---", *text.split("\n"), "---"]).fields}
    header = document.header
    field = next((field for field in header.fields if field.key in keys), None)
    if not header.stop:
        document.lines[:0] = [fence := "---" + document.newline, *lines, fence]
    else:
        # The key's comments are still in the frontmatter.
        own = [line for line in lines if not line.startswith("#") and line.strip()]
        document.lines[slice(field.start, field.stop) if field else slice(header.stop - 1, header.stop - 1)] = own


def _settle_text(document: Document, dispute: Dispute, kept: Sequence[str]) -> None:
    """Puts the kept texts in the dispute's place. If no text is kept, one of the blank lines around it goes too."""
    lines, start, stop = document.lines, dispute.start, dispute.stop
    text = ("\n" if all(map(ITEM.match, kept)) else "\n\n").join(kept)
    if not text and start and not lines[start - 1].strip() and not "".join(lines[stop : stop + 1]).strip():
        start -= 1
    lines[start:stop] = [line + document.newline for line in text.split("\n") if text]
