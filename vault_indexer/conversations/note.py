"""A conversation's note: a header, and a section for each turn. It is only ever appended to.

## 14:03 The checkout hangs. <!-- at: 2026-03-02T14:03:07.250+01:00 -->

- User: The checkout hangs.
- Assistant: The tax lookup had no timeout.
- Changed: tax.py, tests/test_tax.py
"""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from vault_indexer.conversations.items import Item
from vault_indexer.notes.document import Document
from vault_indexer.notes.fields import new_note
from vault_indexer.notes.inline import as_plain_text, stamp_in, without_bookkeeping
from vault_indexer.notes.speakers import ASSISTANT, CHANGED, OWNER_ONLY, REPLIERS
from vault_indexer.notes.text import read_bytes, shortened
from vault_indexer.secrets.finding import mask_secrets

_TITLE_CHARS, _MOST_FILES, _NAME_CHARS = 100, 12, 120
_MAX_BYTES = 4_000_000
_LINE = re.compile(r"[-*] (?P<speaker>[A-Z][\w, ]{2,30}): (?P<text>.*)")


class About(NamedTuple):
    """A note's header. `conversation` is a hash of the host's id, and `agent_scope` is set for a limited agent."""

    conversation: str
    host: str
    project: str = ""
    branch: str = ""
    folder: str = ""
    agent_scope: str = ""

    def header(self) -> bytes:
        fields = {key: mask_secrets(value) or None for key, value in self._asdict().items()}
        return new_note(fields | {"scope": OWNER_ONLY}, "")


@dataclass
class Turn:
    """A request and what came of it. Each of the `items` is listed with its speaker."""

    at: datetime
    items: list[tuple[str, Item]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @property
    def request(self) -> str:
        return next((item[0] for speaker, item in self.items if speaker not in REPLIERS), "")

    @property
    def reply(self) -> str:
        """What the agent said, without the items that only repeat its memory."""
        return "\n".join("\n- ".join(item) for speaker, item in self.items if speaker == ASSISTANT)

    def text(self) -> str:
        names = [as_plain_text(" ".join(name.split()))[-_NAME_CHARS:] for name in self.files[:_MOST_FILES]]
        names += [f"{len(self.files) - _MOST_FILES} more"] if len(self.files) > _MOST_FILES else []
        items = [*self.items, *([(CHANGED, [", ".join(names)])] if names else [])]
        lines = (f"- {speaker}: " + "\n  - ".join(item) for speaker, item in items)
        return mask_secrets("\n".join(["", heading_for(self.at, self.request), "", *lines, ""]))


def heading_for(at: datetime, request: str = "") -> str:
    title = shortened(re.sub(r"[`<>#%\[\]]", "", request), _TITLE_CHARS)
    return " ".join(f"## {at:%H:%M} {title} <!-- at: {at.isoformat(timespec='milliseconds')} -->".split())


def read_note(file: Path) -> tuple[About, list[Turn]]:
    """A note's header and turns, without lines in any other form. Raises OSError, BadNote or ValueError."""
    document = Document.load(read_bytes(file, _MAX_BYTES))
    header, turns = document.header, list[Turn]()
    about = About(*(header.text(key) or "" for key in About._fields))
    body = document.bare_lines[header.stop :]
    if written := header.text("at"):  # A hand-over of format 2 is one reply, and its folder names its project.
        scope = (header.text("scope") or "").casefold().removeprefix("global")
        about = about._replace(conversation=file.stem, project=file.parent.name.replace("+", "/"), agent_scope=scope)
        items = [(ASSISTANT, [line]) for line in body if line.strip()]
        return about, [Turn(datetime.fromisoformat(written).astimezone(), items, header.items("files"))]
    for line in body:
        if line.startswith("## ") and (stamp := stamp_in(line)):
            turns.append(Turn(datetime.fromisoformat(stamp).astimezone()))
        elif turns and (said := _LINE.match(without_bookkeeping(line))):
            if said["speaker"] == CHANGED:
                turns[-1].files += said["text"].split(", ")
            else:
                turns[-1].items.append((said["speaker"], [said["text"]]))
        elif turns and turns[-1].items and line.startswith("  - "):
            turns[-1].items[-1][1].append(line.removeprefix("  - "))
    return about, turns
