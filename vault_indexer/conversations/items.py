"""Cuts a message into list items that each start with its speaker, and are short enough to be given as one hit."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vault_indexer.errors import BadNote
from vault_indexer.notes.inline import LIST_MARKER, as_plain_text
from vault_indexer.notes.markdown import CODE, MarkdownNode, read_nodes
from vault_indexer.notes.text import abridged, split_lines
from vault_indexer.secrets.finding import ALLOW_MARK, mask_secrets

MAX_MESSAGE_CHARS = 20_000
# Recall has room for about ten items, and small items let a search rank the very sentence that matters.
_ITEM_CHARS, _SENTENCE_CHARS, _CODE_CHARS = 220, 400, 240
_MARKUP = re.compile(rf"\A[\s>]*(?:{LIST_MARKER}\s+|#{{1,6}}\s+)?")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？])")
# At the start of a sub-item, these would open a block, or a list of their own.
_OPENS_A_BLOCK = re.compile(r"\A(?=```|~~~|[#><]|(?!\*\*\w)[-*+_=] ?[-*+_= ])")

# The words after the speaker, and then any sub-items.
Item = list[str]


class _Piece(NamedTuple):
    """A piece of a message: a paragraph, which starts an item, or something that `is_listed` under the piece before."""

    text: str
    is_listed: bool
    introduces: bool = False
    is_quoted: bool = False


def items_of(message: str, keeps_pasted_code: bool) -> list[Item]:
    """A message as items, with its secrets masked.

    Long code is left out. With `keeps_pasted_code` its two ends stay, since what a user pastes often names an error.
    """
    text = message.replace(ALLOW_MARK, "").replace("\0", "")
    lines = split_lines(abridged(mask_secrets(abridged(text, 10 * MAX_MESSAGE_CHARS)), MAX_MESSAGE_CHARS))
    try:
        pieces = list(_pieces(read_nodes(lines).children, lines, False, keeps_pasted_code))
    except BadNote:
        pieces = [_Piece(_flat(lines), is_listed=False)]
    items: list[Item] = []
    introduced = False
    for piece in (each for each in pieces if any(map(str.isalnum, each.text))):
        # A quotation keeps its mark, so that it never passes for the speaker's own words.
        parts = ("> " * piece.is_quoted + each for each in _short_parts(as_plain_text(piece.text)))
        for number, part in enumerate(parts):
            fits = items and sum(map(len, items[-1])) + len(part) <= _ITEM_CHARS
            if not number and items and (introduced or (piece.is_listed and fits)):
                items[-1].append(_OPENS_A_BLOCK.sub(r"\\", part))
            else:
                items.append([part])
        introduced = piece.introduces and len(items[-1]) == 1
    return items


def _pieces(
    nodes: Sequence[MarkdownNode], lines: Sequence[str], is_listed: bool, keeps_pasted_code: bool
) -> Iterator[_Piece]:
    for node, following in zip(nodes, [*nodes[1:], None], strict=False):
        own = lines[node.start : node.stop]
        if node.type in CODE:
            code = _code_in(node, lines)
            if len(code) <= _CODE_CHARS or keeps_pasted_code:
                yield _Piece(f"`{abridged(code, _CODE_CHARS)}`", is_listed=True)
        elif node.type == "table":
            yield from (_Piece(_flat([row]).strip("| "), is_listed=True) for row in own)
        elif node.children:
            within = _pieces(node.children, lines, is_listed or node.is_list, keeps_pasted_code)
            yield from (each._replace(is_quoted=each.is_quoted or node.type == "blockquote") for each in within)
        else:
            text = _flat([_MARKUP.sub("", own[0]), *(line.lstrip(" \t>") for line in own[1:])]) if own else ""
            is_lead_in = text.rstrip("*_").endswith((":", "："))
            is_cut_off = not following or (following.type in CODE and len(_code_in(following, lines)) > _CODE_CHARS)
            if is_lead_in and is_cut_off and not (is_listed or keeps_pasted_code):  # "Here is the new file:"
                text = text[: max((found.start() for found in _SENTENCE_END.finditer(text)), default=0)]
            elif node.type == "heading" and not is_lead_in:
                text += ":"
            yield _Piece(text, is_listed, text.rstrip("*_").endswith((":", "：")))


def _code_in(node: MarkdownNode, lines: Sequence[str]) -> str:
    marks = node.marks if node.type == "fence" else ()
    return _flat([lines[n] for n in range(node.start, node.stop) if n not in marks]).replace("`", "'")


def _short_parts(text: str) -> Iterator[str]:
    """The text in parts of about an item's size, cut between sentences where those are short enough."""
    part = ""
    for sentence in _SENTENCE_END.split(text):
        for words in re.findall(rf".{{1,{_SENTENCE_CHARS}}}(?:\s|\Z)|.{{{_SENTENCE_CHARS}}}", sentence):
            if part and len(part) + len(words) > _ITEM_CHARS:
                yield part
                part = ""
            part = f"{part} {words}".strip()
    yield part


def _flat(lines: Sequence[str]) -> str:
    return " ".join(" ".join(lines).split())
