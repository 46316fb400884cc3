"""What stands in a note without being memory: picture data, and what hosts add to a saved chat."""

import re
from collections.abc import Container, Iterator, Sequence

from vault_indexer.errors import Refused
from vault_indexer.notes.tree import Tree

_DATA_URI = re.compile(r"(data:[\w.+/-]{0,80};base64,)[A-Za-z0-9+/=]{40,}+")
CUT_PICTURE = ";base64,…"
_HINT = re.compile(r"openclaw:dreaming:|user: |Session Key|\(untrusted")
_DREAM = re.compile(r"<!-- openclaw:dreaming:(?:light|rem|deep|diary):start -->")
_SESSION_FIELD = re.compile(r"- \*\*(?:Session Key|Session ID|Source)\*\*: \S+\s*$")
_METADATA = re.compile(r"(?:user: )?[^\n]{0,60}(?:\(untrusted[^\n]{0,80}:|⟦openclaw:ctx⟧)\s*$")
# Outside a user's turn, only a tag that is no HTML element counts.
_INJECTED = re.compile(r"(?:user: *<([A-Za-z][\w-]*)|<([a-z]++(?:[-_][a-z]++)++))(?: [^<>]{0,300})?>")
_CLOSING = re.compile(r"</([\w-]+)>")


def without_picture_data(text: str) -> str:
    return _DATA_URI.sub(r"\1…", text) if ";base64," in text else text


def with_picture_data(text: str, original: str) -> str:
    """Puts back what `without_picture_data` took out of the `original`, for text that was edited as it was shown."""
    if CUT_PICTURE not in text or not (pictures := [match[0] for match in _DATA_URI.finditer(original)]):
        return text
    if text.count(CUT_PICTURE) != len(pictures):
        raise Refused("it has several pictures, and the new text does not tell which stay; edit the note")
    data = (picture[picture.index(";base64,") :] for picture in pictures)
    return re.sub(CUT_PICTURE, lambda _: next(data), text)


def may_have_noise(text: str) -> bool:
    return bool(_HINT.search(text))


def noise_in(tree: Tree, first: int) -> set[int]:
    """The numbers of the noise lines from `first` on, counted from 0. A region that is never closed is not noise."""
    if not any(map(may_have_noise, tree.lines)):
        return set()
    regions = _Finder(tree.lines).regions(first, tree.root.fenced_lines())
    return {number for start, last in regions for number in range(start, last + 1)}


class _Finder:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._is_chat = any(line.startswith("user: ") for line in lines)
        self._is_session = any(line.startswith("- **Session Key**") for line in lines[:10])
        self._last_closing = {tag: n for n, line in enumerate(lines) for tag in _CLOSING.findall(line)}
        self._missing: set[str] = set()

    def regions(self, first: int, code: Container[int]) -> Iterator[tuple[int, int]]:
        number = first
        while number < len(self._lines):
            if number not in code and (region := self._region_at(number)):
                yield region
                number = max(number, region[1])
            number += 1

    def _region_at(self, number: int) -> tuple[int, int] | None:
        lines, start, last = self._lines, number, None
        line = lines[number].strip()
        if _DREAM.match(line):
            start -= number > 0 and lines[number - 1].startswith("#")
            last = self._next_with(line.replace(":start", ":end"), number)
        elif self._is_session and number < 10 and _SESSION_FIELD.match(line):
            last = number
        elif self._is_chat and _METADATA.match(line) and "".join(lines[number + 1 : number + 2]).startswith("```json"):
            last = self._next_with("```", number + 2)
        elif (
            self._is_chat and (tag := _INJECTED.match(line)) and self._last_closing.get(tag[1] or tag[2], -1) >= number
        ):
            closing = f"</{tag[1] or tag[2]}>"
            last = self._next_with(closing, number) or number
            last -= bool(lines[last].partition(closing)[2].strip())  # What the user typed may follow on that line.
        return None if last is None else (start, last)

    def _next_with(self, text: str, start: int) -> int | None:
        """A text that was missing once is not looked for again, which would take quadratic time."""
        numbers = () if text in self._missing else range(start, len(self._lines))
        if (found := next((number for number in numbers if text in self._lines[number]), None)) is None:
            self._missing.add(text)
        return found
