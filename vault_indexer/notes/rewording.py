"""Gives lines new words, and keeps what stands around the words.

A line's *lead* is its indent, quote signs, list or heading marker, task box and time of day. Its *marks* are its
bookkeeping comments, such as its scope.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.blocks import OVERLONG_LINE_BYTES
from vault_indexer.notes.diffing import opcodes, shared_start
from vault_indexer.notes.inline import (
    GAP,
    LIST_MARKER,
    as_plain_text,
    bookkeeping_spans,
    editors_lines,
    without_bookkeeping,
)
from vault_indexer.notes.markdown import MarkdownNode
from vault_indexer.notes.model import Entry
from vault_indexer.notes.noise import without_picture_data
from vault_indexer.notes.unseen import VEIL

_QUOTES = r"[ \t]*+(?:>[ \t]*+)*+"
_LEADS = {
    "item": re.compile(rf"{_QUOTES}(?:{LIST_MARKER}{GAP}++)?(?P<box>\[.\]{GAP}+)?(?P<clock>\d\d?:\d\d )?"),
    "heading": re.compile(rf"{_QUOTES}(?:#{{1,6}}{GAP}+)?"),
    "paragraph": re.compile(rf"{_QUOTES}(?P<clock>\d\d?:\d\d )?"),
}
_UNDERLINE = re.compile(r"\s*+(?:=+|-+)\s*")
# Obsidian's name for a block, by which other notes link to it.
_BLOCK_NAME = re.compile(r" \^[\w-]++$")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_OPENS_A_BLOCK = re.compile(r"(?m)^([ \t]*+(?:\d{1,9}(?=[.)] ))?)(?=[-*+#>=`~<|_.)])")


def reworded_prose(kind: str, old: Sequence[str], text: str, escape: bool = False) -> list[str]:
    """The lines to replace an item, a heading or a paragraph. With `escape`, markup in `text` is made literal."""
    typed = _own_words(old, text).split("\n")
    lead, given = _lead(kind, old[0]), _lead(kind, typed[0])
    opening = lead[0]
    if kind != "paragraph" or ">" in opening or given.groupdict().get("clock"):
        typed[0] = typed[0][given.end() :]
        opening = _merged(lead, given)
    if not typed[0].strip():
        raise UsageError("the new text has no words; to remove the entry, forget it")
    if escape:
        typed = [_OPENS_A_BLOCK.sub(r"\1\\", line) for line in typed]
    indent = _as_indent(_marker(lead))
    markup = " \t>" if ">" in indent else " \t"
    margin = min((len(line) - len(line.lstrip(markup)) for line in typed[1:] if line.strip()), default=0)
    if all(line.startswith((indent, "\t" if indent.isspace() else indent)) for line in typed[1:] if line.strip()):
        indent, margin = "", 0  # The further lines came with the note's own indent.
    lines = [opening + typed[0], *(f"{indent}{line[margin:]}" for line in typed[1:])]
    if kind == "heading" and len(old) > 1 and not _UNDERLINE.fullmatch(lines[-1]):
        lines.append(old[-1])
    return _with_old_bytes(old, lines)


def reworded_row(old: str, header: str, text: str) -> str:
    """A table row with new cells. Each cell keeps its width where the words fit, so an aligned table stays aligned."""
    cells, wanted = _cells(_own_words([old], text)), len(_cells(header))
    shown = _without_marks(old)
    if "\n" in text or len(cells) != wanted:
        raise UsageError(f"that is a table row; give its {wanted} cells on one line, as in {shown.strip()}")
    indent = _marker(_lead("paragraph", shown))
    slots = _CELL_BORDER.split(shown[len(indent) :])
    first = int(shown.startswith("|", len(indent)))
    slots[first + len(_cells(shown)) : first + len(_cells(shown))] = ["  "] * (wanted - len(_cells(shown)))
    for number, cell in enumerate(cells, first):
        if (slot := slots[number]).strip() != cell:
            before, after = " " * slot.startswith(" "), " " * slot.endswith(" ")
            is_padded = "  " in (slot[:2], slot[-2:]) and slot.strip() and "<!--" not in old
            slots[number] = f"{before}{cell}{after}".ljust(len(slot) if is_padded else 0)
    return _retyped(old, (indent + "|".join(slots)).rstrip())


def reworded_code(lines: Sequence[str], block: range, fence: MarkdownNode | None, text: str) -> list[str]:
    """The lines to put in place of the code in `block`. A piece of a long code block may lack one fence or both."""
    opening, closing = ([lines[n]] if n is not None and n in block else [] for n in fence.marks) if fence else ([], [])
    typed, first = text.split("\n"), lines[fence.start if fence else block.start]
    if opening and typed[0].lstrip(" \t>").startswith(("```", "~~~")):
        del typed[0]
    if closing and typed and typed[-1].strip(" \t>") == closing[0].strip(" \t>"):
        del typed[-1]
    indent = _as_indent(_marker(_lead("item", first))) if fence else first[: len(first) - len(first.lstrip(" \t>"))]
    is_indented = all(line.startswith(indent) or not line.strip(" \t>") for line in typed)
    return [*opening, *(line if is_indented else indent + line for line in typed), *closing]


def is_part_of_a_line(entry: Entry, lines: Sequence[str]) -> bool:
    """True for one of the pieces into which an overlong line is cut."""
    return (
        len(lines) == 1
        and len(without_picture_data(lines[0]).encode(errors="replace")) > OVERLONG_LINE_BYTES
        and entry.written != lines[0]
    )


def with_part_replaced(entry: Entry, line: str, text: str) -> str:
    """The line with new text for one of its pieces. Its marker and its marks stay."""
    start = line.find(entry.written)
    if start < 0 or line.find(entry.written, start + 1) >= 0:
        raise Refused(
            f"that is part of the long line {entry.start_line}, and cannot be told apart there; edit the note"
        )
    kind = "heading" if entry.kind == "section" else entry.kind
    lead = _lead(kind, line)[0] if not start and kind in _LEADS else ""
    kept = "".join(f" {mark}" for mark in marks_in(entry.text))
    space = " " if text and entry.written.endswith(" ") else ""
    # Hidden text at either end of the piece may go on in the neighbouring piece, and so stays at that end.
    before, *after = (entry.written[slice(*run.span())] for run in re.finditer(f"^{VEIL}*|{VEIL}+", entry.veiled))
    return f"{line[:start]}{lead}{before}{text}{kept}{space}{''.join(after)}{line[start + len(entry.written) :]}"


def places_of(words: str, text: str) -> list[int]:
    """Where `words` start in `text`, outside its marks."""
    marks = bookkeeping_spans(text)
    starts = (found.start() for found in re.finditer(f"(?={re.escape(words)})", text))
    return [at for at in starts if not any(start < at + len(words) and at < stop for start, stop in marks)]


def marks_in(text: str) -> list[str]:
    return [text[start:stop] for start, stop in bookkeeping_spans(text)]


def _own_words(old: Sequence[str], text: str) -> str:
    """`text` without the marks that an agent copied from the old lines, and with any other marks escaped."""
    for kept in editors_lines("\n".join(old)):
        text = re.sub(r"\s+".join(["", *map(re.escape, kept.split())]), "", text, count=1)
    for mark in marks_in("\n".join(old)):
        text = text.replace(mark, "")
    names = {name[0] for line in old if (name := _BLOCK_NAME.search(without_bookkeeping(line).rstrip()))}
    lines = (line.rstrip() for line in as_plain_text(text.strip()).split("\n"))
    return "\n".join(next((line.removesuffix(name) for name in names if line.endswith(name)), line) for line in lines)


def _with_old_bytes(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """The new lines, with the old bytes wherever no word changed. The lines that the user's editor added stay too."""
    editors = {line for kept in editors_lines("\n".join(old)) for line in kept.split("\n")}
    starts = [n for n, line in enumerate(old) if not n or (line not in editors and _has_words_or_is_blank(line))]
    # A group is a line with words, and the wordless lines below it.
    groups = [list(old[start:stop]) for start, stop in pairwise([*starts, len(old)])]
    shown = [as_plain_text(_without_marks(group[0])) for group in groups]
    lines: list[str] = []
    for kind, first, last, start, stop in opcodes(shown, [line.rstrip() for line in new]):
        if kind == "equal":
            lines += (line for group in groups[first:last] for line in group)
        else:
            lines += _replaced(groups[first:last], [line.rstrip() for line in new[start:stop]])
    lost = [mark for mark in marks_in("\n".join(old)) if not any(mark in line for line in lines)]
    lines[0] = " ".join([lines[0], *lost])
    return lines


def _replaced(groups: list[list[str]], new: list[str]) -> Iterator[str]:
    """The lines are paired in order. What ends the last old line, such as a block's name, ends the last new line."""
    ending = _ending(groups[-1][0]) if groups and len(groups) != len(new) else ""
    for number, line in enumerate(new):
        old, *wordless = groups[number] if number < len(groups) else [""]
        line = _retyped(old.removesuffix(ending) if number == len(groups) - 1 else old, line)
        yield line + ending if number == len(new) - 1 and not line.endswith(ending) else line
        yield from wordless
    yield from (line for group in groups[len(new) :] for line in group[1:])


def _retyped(old: str, new: str) -> str:
    """`new` with the marks of `old`. Each mark keeps its place beside its neighbouring words, if those remain."""
    end = _end_of_words(old)
    shown, taken, places = _without_marks(old), 0, []
    head = shared_start(shown, new)
    tail = shared_start(shown[head:][::-1], new[head:][::-1])
    for start, stop in bookkeeping_spans(old[:end]):
        at, taken = start - taken, taken + stop - start
        places.append((at if at <= head else len(new) - min(tail, len(shown) - at), old[start:stop]))
    for at, mark in reversed(places):
        before, after = new[:at], new[at:]
        new = before + " " * bool(before[-1:].strip()) + mark + " " * after[:1].isalnum() + after
    return new + old[end:]


def _end_of_words(line: str) -> int:
    """The offset at which a line's words end, before any trailing spaces, marks and block name."""
    blanked = line
    for start, stop in bookkeeping_spans(line):
        blanked = blanked[:start] + " " * (stop - start) + blanked[stop:]
    return len(_BLOCK_NAME.sub("", blanked.rstrip()).rstrip())


def _ending(line: str) -> str:
    """What must stay at the end of a line: a block's name, or the two spaces of a hard line break."""
    words = line.rstrip()
    return line[name.start() :] if (name := _BLOCK_NAME.search(words)) else line[len(words) :]


def _without_marks(line: str) -> str:
    words = line[: _end_of_words(line)]
    for start, stop in reversed(bookkeeping_spans(words)):
        words = words[:start] + words[stop:]
    return words


def _has_words_or_is_blank(line: str) -> bool:
    return bool(_without_marks(line).strip()) or not line.strip()


def _lead(kind: str, line: str) -> re.Match[str]:
    lead = _LEADS[kind].match(line)
    assert lead, "every part of a lead is optional"
    return lead


def _marker(lead: re.Match[str]) -> str:
    """A lead without its task box and its time."""
    return lead[0][: min((lead.start(name) for name, part in lead.groupdict().items() if part), default=lead.end())]


def _as_indent(marker: str) -> str:
    return re.sub(r"[^\t>]", " ", marker)


def _merged(lead: re.Match[str], given: re.Match[str]) -> str:
    """The old line's lead, with a task box or a time from the new text in place of its own."""
    return _marker(lead) + "".join(given[name] or lead[name] or "" for name in lead.groupdict())


def _cells(row: str) -> list[str]:
    inner = without_bookkeeping(row).strip(" \t>").removeprefix("|")
    inner = inner if inner.endswith("\\|") else inner.removesuffix("|")
    return [cell.strip() for cell in _CELL_BORDER.split(inner)]
