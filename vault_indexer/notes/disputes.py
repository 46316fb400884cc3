"""Two texts for one place, which a sync could not choose between. Both stay in the note, between comments."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vault_indexer.notes.text import digest

_OPENING = re.compile(r"<!-- vault:conflict (?P<id>[0-9a-f]{8})(?P<field> in frontmatter)? -->")
_COPY = re.compile(r"(?P<stem>.*)\.conflict-(?P<id>[0-9a-f]{8})(?P<suffix>\.[^./]*)?")


class Dispute(NamedTuple):
    """A dispute spans lines `start` up to but not including `stop`, counted from 0."""

    id: str
    start: int
    stop: int
    options: tuple[str, str]
    is_field: bool


def write_dispute(one: str, other: str, is_field: bool = False) -> str:
    first, second = sorted((one, other))
    name = digest(f"{first}\0{second}".encode())[:8]
    opening = f"<!-- vault:conflict {name}{' in frontmatter' if is_field else ''} -->"
    # The blank lines keep a table or a paragraph from running on into the next comment.
    return f"{opening}\n{first}\n\n<!-- vault:or {name} -->\n{second}\n\n<!-- vault:end {name} -->"


def find_disputes(lines: Sequence[str]) -> list[Dispute]:
    """The disputes in these lines, without any that are nested in another dispute."""
    marks = {line.strip(): number for number, line in reversed(list(enumerate(lines))) if "<!-- vault:" in line}
    found: list[Dispute] = []
    for mark, start in sorted(marks.items(), key=lambda item: item[1]):
        if not (opening := _OPENING.fullmatch(mark)) or (found and start < found[-1].stop):
            continue
        middle, end = (marks.get(f"<!-- vault:{word} {opening['id']} -->", -1) for word in ("or", "end"))
        if start < middle < end:
            first, second = ("\n".join(lines[a + 1 : b]).strip("\n") for a, b in ((start, middle), (middle, end)))
            found.append(Dispute(opening["id"], start, end + 1, (first, second), bool(opening["field"])))
    return found


def copy_name(path: str, blob_id: str) -> str:
    """Where the second of two clashing files is kept."""
    stem, suffix = re.fullmatch(r"(?s)(.*?[^/.][^/]*?)(\.[^./]*)?", path).groups("")  # type: ignore[union-attr]
    return f"{stem}.conflict-{blob_id[:8]}{suffix}"


def original_of(path: str) -> tuple[str, str] | None:
    """For a path that `copy_name` made, the dispute's id and the path of the file that the copy clashed with."""
    match = _COPY.fullmatch(path)
    return (match["id"], match["stem"] + (match["suffix"] or "")) if match else None
