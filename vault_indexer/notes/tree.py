"""A note as a tree: its smallest parts that can be named, and which part owns which.

| A part                                           | Owns                                                 |
|--------------------------------------------------|------------------------------------------------------|
| A heading                                        | Its section                                          |
| An item, or a callout's title                    | What is nested in it                                 |
| A table's header                                 | The rows                                             |
| A lead-in                                        | The list, table, quote or code that follows          |
| A bold line above prose                          | All up to the next such line, heading or rule        |
| A line that is no `Label: value`, in a paragraph | The labelled lines below it in that paragraph        |
| A line of plain words, in a paragraph            | Also the lines below it that open with a marker      |

References hold a hash of a part's owners, so a change to these rules is a change to stored data.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from vault_indexer.notes.inline import editors_lines, stamp_in, words_of
from vault_indexer.notes.markdown import CODE, INTRODUCED, PROSE, MarkdownNode, read_nodes
from vault_indexer.notes.text import digest

OWNERS_CHARS = 4
# These two kinds of part have no words.
COMMENT, RULE = "comment", "rule"

# `**City:** Bonn`, `**City**: Bonn` or `City: Bonn`, perhaps after an emoji.
_LABEL = re.compile(
    r"[^\w*_`\[(<|\"']{0,6}+(?:(?P<bold>\*\*|__)(?P<strong>[^*\n]{1,80}?)(?:[:：](?P=bold)|(?P=bold) ?[:：])"
    r"|(?P<plain>[^\W\d][\w/&'’().-]*+(?: [\w/&'’().-]++){0,3})(?:::?(?=\s|$)|：))[ \t]*+"
)
# What sets a line apart without a colon: `**City** Bonn`, `CITY=Bonn`, `City - Bonn`, or a bullet such as `•` or `✅`.
_MARKER = re.compile(
    r"(?P<bullet>[·–—•‣⁃・\u2190-\u2bff\U0001f300-\U0001faff][^\w\s*]{0,6}+\s*+)?"
    r"(?:(?P<bold>\*\*|__)(?P<strong>[^*\n]{1,80}?)(?P=bold)\s++"
    r"|(?P<plain>[^\W\d][\w/.-]*+(?: [\w/.][\w/.-]*+){0,3})(?: *+=>? *+| ++(?:[-–—→]|->) ++| *+\t\s*+))?(?=\S)"
)
_TITLE = re.compile(r"[^\w*_]{0,6}+(\*\*|__)[^*\n]{0,200}[^*\s.,;:!?。：！？]\1\W{0,6}(?<![.,;:!?。：！？])")
_COMMENTS = re.compile(r"(?s)(?:[\s>]*+<!--.*?-->)++\s*+")
WORD = re.compile(r"[^\W_]+(?:[+#]+(?!\w))?")
_SENTENCE_ENDS = tuple(".!?…。！？")
_COLONS = (":", "：")


@dataclass(eq=False, slots=True)
class Part:
    """A part's own lines are `start` up to but not including `stop`, counted from 0, without the parts that it owns.

    `kind` is heading, item, paragraph, header, row, code, comment or rule. Only a heading has a `level`.
    """

    kind: str
    start: int
    stop: int
    owner: "Part | None"
    level: int = 0

    @property
    def lines(self) -> range:
        return range(self.start, self.stop)

    @property
    def has_words(self) -> bool:
        return self.kind not in (COMMENT, RULE)

    def owners(self) -> Iterator["Part"]:
        """The parts that this part stands under, the nearest first."""
        owner = self.owner
        while owner:
            yield owner
            owner = owner.owner


class Tree:
    """The parts of `lines[first:]`, in order and never overlapping. `root` has the blocks that they were read from."""

    def __init__(self, lines: Sequence[str], first: int = 0) -> None:
        self.lines, self.root = lines, read_nodes(lines, first)
        self.parts: list[Part] = []
        self._add_blocks(self.root.children, None)
        self._hashes: dict[Part | None, str] = {None: digest(b"")}

    @cached_property
    def by_line(self) -> dict[int, Part]:
        """The part that has each line. A blank line between two parts has none."""
        return {number: part for part in self.parts for number in range(part.start, part.stop)}

    def within(self, start: int, stop: int) -> list[Part]:
        """The parts with words that have any of these lines."""
        found = dict.fromkeys(map(self.by_line.get, range(start, stop)))
        return [part for part in found if part and part.has_words]

    def owned_by(self, owners: Collection[Part]) -> list[Part]:
        """All that is under these parts, at any depth."""
        going, owned = set(owners), []
        for part in self.parts:
            if part.owner in going:
                going.add(part)
                owned.append(part)
        return owned

    def text_of(self, part: Part) -> str:
        return "\n".join(self.lines[part.start : part.stop])

    def name_of(self, part: Part) -> str:
        """A part's words without markup, comments, punctuation or letter case, so references outlast formatting."""
        text = self.text_of(part) if part.kind != "header" else self.lines[part.start]
        return " ".join(WORD.findall(words_of(text).casefold()))

    def owners_hash(self, part: Part | None) -> str:
        """Equal for two parts whose owners have the same names, in whatever note."""
        return self._hash_of(part and part.owner)[:OWNERS_CHARS]

    def _hash_of(self, part: Part | None) -> str:
        if part and part not in self._hashes:
            named = f"{self._hash_of(part.owner)} {self.name_of(part)}"
            self._hashes[part] = digest(named.encode(errors="replace"))
        return self._hashes[part]

    def _add_blocks(self, nodes: Sequence[MarkdownNode], outer: Part | None) -> None:
        """Adds the blocks that stand side by side in a note, an item or a quote."""
        section = base = outer  # The base is the section's heading, or a bold line in the section that acts as one.
        before: tuple[MarkdownNode, Part, Part | None] | None = (
            None  # The last block with words, its last part and its owner.
        )
        for node in nodes:
            if node.type == "heading":
                while section and section.level >= node.level:
                    section = section.owner
                section = base = self._add("heading", node.start, node.stop, section, node.level)
                before = None
            elif node.type == "hr":
                base, before = section, None
                self._add(RULE, node.start, node.stop, base)
            elif node.type in PROSE and self._is_comment(node):
                self._add(COMMENT, node.start, node.stop, base)
            elif node.type in PROSE:
                if self._is_title(node.start):
                    base = section
                elif before and before[0].type in PROSE and self._is_bare_title(before[1]):
                    base = before[1]
                before = node, self._add_prose(node, base), base
            else:
                owner = (before and self._introducer(*before, node)) or base
                self._add_block(node, owner)
                before = node, self.parts[-1], owner

    def _introducer(self, before: MarkdownNode, last: Part, its_owner: Part | None, node: MarkdownNode) -> Part | None:
        """The part that introduces `node`, given the block before it, that block's last part and its owner."""
        if node.type not in INTRODUCED or last.kind not in ("paragraph", "item"):
            return None
        ending = words_of(self.text_of(last)).rstrip("*_\"'”’)")
        if before.type in PROSE:
            is_bare_line = last.stop - last.start == 1 and not ending.endswith(_SENTENCE_ENDS) and not self._value(last)
            return last if ending.endswith(_COLONS) or last.stop == node.start or is_bare_line else None
        if not before.is_list:
            return None
        if ending.endswith(_COLONS) and node.type != before.type:
            return last
        return its_owner if node.is_list else None  # A comment or another bullet cuts one list in two.

    def _add_block(self, node: MarkdownNode, owner: Part | None) -> None:
        if node.type in CODE:
            self._add("code", node.start, node.stop, owner)
        elif node.type == "table":
            header = self._add("header", node.start, node.start + 2, owner)
            for number in range(node.start + 2, node.stop):
                self._add("row", number, number + 1, header)
        elif node.is_list:
            for item in node.children:
                self._add_container(item, "item", self._owner_of_item(item, owner))
        elif "[!" in self.lines[node.start]:
            self._add_container(node, "paragraph", owner)
        elif node.children:
            self._add_blocks(node.children, owner)
        else:
            self._add(COMMENT, node.start, node.stop, owner)

    def _owner_of_item(self, item: MarkdownNode, owner: Part | None) -> Part | None:
        """An item's owner. `log` appends below whatever stands last, so a stamped line belongs only to the title."""
        line = self.lines[item.start]
        while owner and owner.level != 1 and line.startswith("- ") and stamp_in(line):
            owner = owner.owner
        return owner

    def _add_container(self, node: MarkdownNode, kind: str, owner: Part | None) -> None:
        """Adds an item or a callout. Its first line of prose, with any lines that run on, owns the rest."""
        opening, *rest = node.children or [node]
        if opening.start > node.start or opening is node:
            head, rest = self._add(kind, node.start, node.start + 1, owner), node.children
        elif opening.type not in PROSE:
            position = len(self.parts)
            self._add_blocks([opening], owner)
            head = self.parts[position]
        else:
            (start, stop), *labelled = self._runs(opening)
            head = self._add(kind, start, stop, owner)
            self._add_runs(labelled, head)
        if rest:
            self._add_blocks(rest, head)

    def _add_prose(self, node: MarkdownNode, owner: Part | None) -> Part:
        """Adds a paragraph's parts, and returns the last part, which may introduce the next block."""
        self._add_runs(self._runs(node), owner)
        return self.parts[-1]

    def _add_runs(self, runs: Sequence[tuple[int, int]], owner: Part | None) -> None:
        plain = opener = owner
        for start, stop in runs:
            part = self._add("paragraph", start, stop, owner)
            if len(runs) > 1 and self._value(part):
                part.owner = opener
            elif len(runs) > 1 and _marker_in(self.lines[start]) and not self._is_title(start):
                part.owner, opener = plain, part
            else:
                plain = opener = part

    def _runs(self, node: MarkdownNode) -> list[tuple[int, int]]:
        """A paragraph's ranges of lines, cut before each line that has a label or a marker, or is a bold title."""
        if node.stop - node.start == 1:
            return [(node.start, node.stop)]
        starts, editors = [node.start], editors_lines("\n".join(self.lines[node.start : node.stop]))
        unread = {line for each in editors for line in each.split("\n")}
        labels = {n: label_in(self.lines[n]) or _marker_in(self.lines[n]) for n in range(node.start, node.stop)}
        for number in (n for n in range(node.start + 1, node.stop) if self.lines[n] not in unread):
            label = labels[number].lstrip("*_")
            # In wrapped prose, a few words in lower case and a colon may start a line by chance.
            is_labelled = label and (not label[0].islower() or labels[starts[-1]] or labels.get(number + 1))
            if is_labelled or self._is_title(number):
                starts.append(number)
        return list(zip(starts, [*starts[1:], node.stop], strict=True))

    def _add(self, kind: str, start: int, stop: int, owner: Part | None, level: int = 0) -> Part:
        while stop > start + 1 and not self.lines[stop - 1].strip():
            stop -= 1
        self.parts.append(part := Part(kind, start, stop, owner, level))
        return part

    def _value(self, part: Part) -> str:
        """The text after the part's label. It is empty if the part has no label, or nothing but a label."""
        words = words_of(self.text_of(part))
        return words[label.end() :] if (label := _LABEL.match(words)) else ""

    def _is_comment(self, node: MarkdownNode) -> bool:
        text = "\n".join(self.lines[node.start : node.stop])
        return ("<!--" in text or "%%" in text) and (not words_of(text) or bool(_COMMENTS.fullmatch(text)))

    def _is_title(self, number: int) -> bool:
        line = self.lines[number]
        return ("**" in line or "__" in line) and bool(_TITLE.fullmatch(words_of(line)))

    def _is_bare_title(self, part: Part) -> bool:
        return part.stop - part.start == 1 and self._is_title(part.start)


def label_in(line: str) -> str | None:
    """The `City` of `**City:** Bonn`."""
    if ":" not in line and "：" not in line:
        return None
    label = _LABEL.match(words_of(line))
    return label and (label["strong"] or label["plain"]).strip()


def any_label_in(line: str) -> str | None:
    """As `label_in`, and also the `City` of `**City** Bonn` or `City=Bonn`, which is less surely a label."""
    marker = _MARKER.match(words_of(line))
    return label_in(line) or (marker and (marker["strong"] or marker["plain"]))


def with_label_of(line: str, text: str) -> str:
    """`text` as the value of the label or marker that `line` has."""
    label = _LABEL.match(words_of(line))
    return (label[0] if label else _marker_in(line)) + text


def _marker_in(line: str) -> str:
    return marker[0] if (marker := _MARKER.match(words_of(line))) else ""
