"""Takes one edit out of a note when other lines of that note have changed since."""

from itertools import count, takewhile

from vault_indexer.errors import BadNote, Misplaced
from vault_indexer.notes.diffing import opcodes
from vault_indexer.notes.document import Document, Splice
from vault_indexer.notes.standing import Standing, origins_after
from vault_indexer.write.change import FileEdit


def reverted(edit: FileEdit, data: bytes | None) -> bytes | None:
    """The note `data` with only this edit taken back.

    The result is None if that would touch a later edit, move a later line under other owners, or bring a line back with
    other owners or another scope than it had.
    """
    if data is None or edit.after is None or not edit.path.lower().endswith((".md", ".toml")):
        return None
    try:
        before, after, now = (Document.load(each or b"", edit.path) for each in (edit.before, edit.after, data))
        if edit.before is None:
            if after.header.stop:
                return None
            # The title of a new log stays for the lines that came later.
            before.lines = list(takewhile(lambda line: not line.strip() or line.startswith("#"), after.lines))
        return now.dump() if _take_back(before, after, now) else None
    except (BadNote, Misplaced):
        return None


def _take_back(before: Document, after: Document, now: Document) -> bool:
    place: dict[int, int] = {}  # Where each line that the edit left is now.
    for kind, first, last, start, stop in opcodes(after.bare_lines, now.bare_lines):
        if kind == "equal":
            place.update(zip(range(first, last), range(start, stop), strict=True))
    splices, origins, shift = list[Splice](), dict[int, int](), 0
    for kind, first, last, start, stop in opcodes(after.bare_lines, before.bare_lines):
        if kind == "equal":
            continue
        if (position := _position(place, first, last)) is None:
            return False
        origins.update(zip(count(position + shift), range(start, stop), strict=False))
        splices.append(Splice(position, position + last - first, before.lines[start:stop]))
        shift += (stop - start) - (last - first)
    if not now.path.lower().endswith(".md"):
        now.splice(splices)
        return True
    # Lines that existed at the edit may return to their earlier standing. Lines that were added later must keep theirs.
    stood, earlier = before.standings(), set(place.values())
    staying = origins_after(splices, len(now.lines))
    meant: dict[int, Standing | None] = {new: None for new, old in staying.items() if old in earlier}
    now.edit(splices, meant | {new: stood.of(old) for new, old in origins.items()})
    return True


def _position(place: dict[int, int], first: int, last: int) -> int | None:
    """Where the lines that the edit wrote stand now, if they still stand together."""
    if last > first:
        position = place.get(first)
        is_whole = position is not None and all(place.get(n) == position + n - first for n in range(first, last))
        return position if is_whole else None
    return place.get(first - 1, -1) + 1 if first - 1 in place or not first else place.get(first)
