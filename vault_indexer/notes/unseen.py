"""The text of a note that a person does not see: comments, hidden elements and tag characters.

Such text is looked for in the whole note, since it may begin in one entry and end in another. *Veiled* text has VEIL in
place of each hidden character, so that its lines and offsets are those of the text as written.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from vault_indexer.notes.hiding import NEVER_SHOWN, TAG, hides, tag_character_spans
from vault_indexer.notes.inline import OBSIDIAN_COMMENT, PLAIN_MARK, SCOPE_ATTEMPT
from vault_indexer.notes.markdown import CODE, MarkdownNode

Span = tuple[int, int]

# VEIL is itself a tag character, so it never occurs in a note's visible text.
VEIL = "\U000e0000"
_HINT = re.compile(rf"%%|<(?!{PLAIN_MARK.pattern[1:]})[!A-Za-z]|[\U000e0000-\U000e007f]", re.IGNORECASE)
_OPENER = re.compile(r"(?m)\\[\\<`]|`++|<!--|</?[A-Za-z]|(?P<alone>^[ \t]*+)%%|(?<!\S)%%")
_LANDMARKS = re.compile(r"(?i)<!(?=--)|-->|%%|`++|</(?:script|style)\s*+>|\n(?=[ \t>]*+\n)")
_ARROW = re.compile(r"(?<=\S )--> ++\S|(?<=\w)-->\w")
_EMPTY_ELEMENTS = frozenset(("area", "br", "embed", "hr", "img", "input", "link", "meta", "source"))
# Any other tag that is left open is more likely a placeholder, such as `<the hidden folder>`, or is only talked about.
_HIDE_IF_LEFT_OPEN = frozenset(("a", "div", "font", "li", "p", "section", "span", "td"))


def may_have_unseen(text: str) -> bool:
    return bool(_HINT.search(text))


def unseen_spans(lines: Sequence[str], root: MarkdownNode) -> list[Span]:
    """The hidden spans other than PLAIN_MARKs, in order, as offsets into the joined lines. `root` has their blocks."""
    if not may_have_unseen(text := "\n".join(lines)):
        return []
    spans: list[Span] = []
    for start, stop in sorted([*_Scanner(text, lines, root).spans(), *tag_character_spans(text)]):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(stop, spans[-1][1])
        else:
            spans.append((start, stop))
    return spans


def veiled_lines(lines: Sequence[str], root: MarkdownNode) -> dict[int, str]:
    """The lines that have unseen text, veiled, by their numbers from 0."""
    if not (spans := unseen_spans(lines, root)):
        return {}
    return {n: line for n, line in enumerate(veil("\n".join(lines), spans).split("\n")) if VEIL in line}


def veil(text: str, spans: Sequence[Span]) -> str:
    pieces, position = [], 0
    for start, stop in spans:
        pieces += [text[position:start], "\n".join(VEIL * len(line) for line in text[start:stop].split("\n"))]
        position = stop
    return "".join(pieces) + text[position:]


def seen_line(veiled: str) -> str:
    return veiled.replace(VEIL, "").rstrip() if VEIL in veiled else veiled


def seen_lines(lines: Sequence[str], veiled: dict[int, str]) -> list[str]:
    """The lines without their hidden text. A wholly hidden line stays as an empty line, so that the numbers hold."""
    return [seen_line(veiled[number]) if number in veiled else line for number, line in enumerate(lines)]


def seen(veiled: str) -> str:
    """What a person sees, without the lines of which nothing is left."""
    if VEIL not in veiled:
        return veiled
    lines = (line for line in veiled.split("\n") if VEIL not in line or line.strip(f" \t>{VEIL}"))
    return "\n".join(map(seen_line, lines)).strip("\n")


class _Leaf(NamedTuple):
    start: int
    stop: int
    type: str


class _Scanner:
    """Reads from left to right, as a browser does. Closers are looked up in sorted lists, and never searched for."""

    def __init__(self, text: str, lines: Sequence[str], root: MarkdownNode) -> None:
        self._text = text
        offsets = [0, *accumulate(len(line) + 1 for line in lines)]
        self._leaves = [
            _Leaf(offsets[node.start], offsets[min(node.stop, len(lines))] - 1, node.type) for node in _leaves_of(root)
        ]
        self._landmarks: dict[str, list[Span]] = defaultdict(list)
        for found in _LANDMARKS.finditer(text):
            self._landmarks[found[0].lower().rstrip("> \t\n") or "\n"].append(found.span())
        self._open: dict[str, list[tuple[int, bool]]] = defaultdict(list)
        self._found: list[Span] = []

    def spans(self) -> list[Span]:
        position = self._leaves[0].start if self._leaves else len(self._text)
        while opener := _OPENER.search(self._text, position):
            leaf = self._leaf_at(opener.start())
            position = max(opener.end(), leaf.stop if leaf.type in CODE else self._read(opener, leaf))
        for name in _HIDE_IF_LEFT_OPEN.intersection(self._open):
            self._found += [(start, self._paragraph_end(start)) for start, is_hiding in self._open[name] if is_hiding]
        return self._found

    def _read(self, opener: re.Match[str], leaf: _Leaf) -> int:
        """Reads whatever `opener` starts, and returns the offset at which scanning goes on."""
        sign, start = opener[0], opener.start()
        if sign.startswith("`"):
            closer = self._next(sign, opener.end())
            return closer[1] if closer and closer[1] <= leaf.stop else start
        if sign.endswith("%%"):
            return self._obsidian_comment(opener.end() - 2, starts_a_line=opener["alone"] is not None)
        if sign == "<!--":
            return self._html_comment(start, leaf)
        return self._tag(tag, leaf) if (tag := TAG.match(self._text, start)) else start

    def _obsidian_comment(self, start: int, starts_a_line: bool) -> int:
        if comment := OBSIDIAN_COMMENT.match(self._text, start):
            return self._hide(start, comment.end())
        closer = self._next("%%", start + 2)
        if not starts_a_line or not closer or SCOPE_ATTEMPT.match(self._text, start):
            return start
        return self._hide(start, closer[1]) if "\n" in self._text[start : closer[0]] else start

    def _html_comment(self, start: int, leaf: _Leaf) -> int:
        if mark := PLAIN_MARK.match(self._text, start):
            return mark.end()
        closer, following = self._next("--", start + 2), self._next("<!", start + 2)
        is_its_own = bool(closer and (not following or closer < following))
        # Left open, the comment is a mistyped scope, whose text the owner sees.
        if SCOPE_ATTEMPT.match(self._text, start):
            is_closed = closer and is_its_own and "\n" not in self._text[start : closer[0]]
            return self._hide(start, closer[1]) if closer and is_closed else start
        if closer and (closer[1] <= leaf.stop or (is_its_own and self._may_close_from_afar(closer[0]))):
            return self._hide(start, closer[1])
        return self._hide(start, self._paragraph_end(start)) if leaf.type == "html_block" else start

    def _may_close_from_afar(self, position: int) -> bool:
        """True if a `-->` in a later block closes a comment. A mention of `<!--` must not hide all up to an arrow."""
        return self._leaf_at(position).type not in CODE and not _ARROW.match(self._text, position)

    def _tag(self, tag: re.Match[str], leaf: _Leaf) -> int:
        name, start = tag["name"].lower(), tag.start()
        if tag["closes"]:
            opened, is_hiding = self._open[name].pop() if self._open[name] else (start, False)
            first = self._leaf_at(opened)
            # Far apart in prose, `<template>` and `</template>` are two mentions.
            is_one_element = name not in NEVER_SHOWN or first.type == "html_block" or first == leaf
            return self._hide(opened, tag.end()) if is_hiding and is_one_element else start
        if name in _EMPTY_ELEMENTS:
            return self._hide(start, tag.end()) if hides(tag) else start
        closer = self._next(f"</{name}", tag.end())
        if closer and (closer[1] <= leaf.stop or leaf.type == "html_block"):  # A script or a style has no tags in it.
            return self._hide(start, closer[1])
        self._open[name].append((start, hides(tag)))
        return start

    def _hide(self, start: int, stop: int) -> int:
        self._found.append((start, stop))
        return stop

    def _next(self, landmark: str, position: int) -> Span | None:
        spans = self._landmarks.get(landmark, [])
        index = bisect_left(spans, (position, 0))
        return spans[index] if index < len(spans) else None

    def _leaf_at(self, position: int) -> _Leaf:
        return self._leaves[bisect_right(self._leaves, position, key=lambda leaf: leaf.start) - 1]

    def _paragraph_end(self, position: int) -> int:
        blank, stop = self._next("\n", position), self._leaf_at(position).stop
        return max(position, min(blank[0], stop) if blank else stop)


def _leaves_of(node: MarkdownNode) -> Iterator[MarkdownNode]:
    for child in node.children:
        yield from _leaves_of(child) if child.children else [child]
