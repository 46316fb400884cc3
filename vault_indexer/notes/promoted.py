"""The lines of MEMORY.md that are copies of facts. A copy carries its hash, so an edited copy is the user's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vault_indexer.notes import declined
from vault_indexer.notes.inline import GAP, as_plain_text, words_of
from vault_indexer.notes.statements import CONFIDENTIAL
from vault_indexer.notes.text import entry_hash
from vault_indexer.secrets.finding import MASK, find_secrets

MEMORY_FILE = "MEMORY.md"
# Every conversation opens with these files, so an outdated line does the most harm there.
CURATED = (MEMORY_FILE, "USER.md")
# OpenClaw loads 20,000 characters of a file, and Claude Code 200 lines of MEMORY.md.
MEMORY_CHARS, MEMORY_LINES = 20_000, 200
LONGEST_COPY_CHARS = 400
START, END = "<!-- vault:promoted -->", "<!-- vault:promoted-end -->"
# A formatter may change the bullet, which does not count as an edit.
_MARKED = re.compile(rf"[-*+]{GAP}++(?P<text>.*) <!-- vault:fact (?P<id>\S{{1,8}}) (?P<hash>[0-9a-f]{{4}}) -->\s*")
_SIGNED = re.compile(r"\(said by (.{1,200})\)$")


class FactCopy(NamedTuple):
    """A promoted fact's line in MEMORY.md. `id` is the start of the fact's id."""

    id: str
    text: str

    @property
    def author(self) -> str:
        return signed[1].replace("\\", "") if (signed := _SIGNED.search(self.text)) else ""

    @property
    def line(self) -> str:
        return f"- {self.text} <!-- vault:fact {self.id} {entry_hash(self.text)[:4]} -->"


def placed_marker(short_id: str) -> str:
    """The marker file that is written with a copy, and removed with the copy.

    A marker with no copy beside it means that the user deleted the copy.
    """
    return declined.marker_for_id(f"promoted {short_id}")


def can_be_copied(text: str) -> bool:
    is_a_line = 0 < len(" ".join(words_of(text).split())) <= LONGEST_COPY_CHARS
    return is_a_line and "<!--" not in text and "```" not in text and not is_private(text)


def is_private(text: str) -> bool:
    """True for text with a secret or a PIN. Hosts put MEMORY.md into every prompt, so such text is never copied."""
    return bool(MASK in text or find_secrets(text) or CONFIDENTIAL.search(text))


def copy_of(short_id: str, entity: str | None, text: str, author: str = "") -> FactCopy:
    """A fact's copy, on one line. It names the fact's entity and author, since hosts read the line without the fact."""
    text, signature = " ".join(words_of(text).split()), f" (said by {author})" if author else ""
    text = text.removesuffix(signature) + signature
    subject = f"{entity}: " if entity and entity.casefold() not in f"user {text}".casefold() else ""
    return FactCopy(short_id, as_plain_text(" ".join(f"{subject}{text}".split())))


def copied_fact(text: str) -> FactCopy | None:
    match = _MARKED.fullmatch(text) if "<!-- vault:fact " in text else None
    return FactCopy(match["id"], match["text"]) if match and entry_hash(match["text"])[:4] == match["hash"] else None


def copies_in(lines: Sequence[str]) -> dict[int, FactCopy]:
    """The copies by line number, counted from 0. A copy with an indented line added below it is the user's own text."""
    following = [*lines[1:], ""]
    return {
        number: copy
        for number, line in enumerate(lines)
        if (copy := copied_fact(line)) and not re.match(r"[ \t]+\S", following[number])
    }
