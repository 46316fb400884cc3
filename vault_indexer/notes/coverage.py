"""Works out which blocks a scope comment covers: all that a person would take the comment to cover.

Where a person could read it in two ways, a comment that hides text covers both readings, and a comment that shares text
covers the narrower reading.
"""

from collections.abc import Sequence
from itertools import pairwise

from vault_indexer.notes.inline import words_of
from vault_indexer.notes.markdown import INTRODUCED, PROSE, MarkdownNode
from vault_indexer.notes.scopes import is_only_a_scope, only_hide, scopes_in


def spread_scopes(parent: MarkdownNode, lines: Sequence[str]) -> None:
    """Hands the scope of each comment below `parent` to the blocks beside it."""
    comments: list[tuple[MarkdownNode, frozenset[str], int]] = []
    blocks: list[tuple[MarkdownNode, str]] = []
    for node in parent.children:
        spread_scopes(node, lines)
        text = "\n".join(lines[node.start : node.stop]) if node.type in PROSE else ""
        scopes = scopes_in(text)
        if node.type == "table":
            node.cover(scopes_in(lines[node.start]))
        if scopes and (is_only_a_scope(text) or not words_of(text)):
            node.is_comment, node.scopes = True, scopes
            comments.append((node, scopes, len(blocks)))
        elif node.type != "hr" and (node.type not in PROSE or words_of(text)):
            blocks.append((node, text))
    for comment, scopes, place in comments:
        before = blocks[place - 1][0] if place else None
        after = blocks[place][0] if place < len(blocks) else None
        for node in _covered(comment, scopes, before, after, lines) or [parent]:
            if node is parent:
                parent.default_scopes |= scopes
            else:
                node.cover(scopes)
    for (node, text), (following, _) in pairwise(blocks):
        if text and only_hide(scopes := node.scopes | scopes_in(text)) and scopes and _runs_on(node, text, following):
            following.cover(scopes)


def _covered(
    comment: MarkdownNode,
    scopes: frozenset[str],
    before: MarkdownNode | None,
    after: MarkdownNode | None,
    lines: Sequence[str],
) -> list[MarkdownNode]:
    """The blocks that a comment on its own line covers. An empty list means the whole of the comment's parent."""
    hides = only_hide(scopes)
    touches_above = bool(before and lines[comment.start - 1].strip(" \t>"))
    touches_below = bool(after and lines[comment.stop].strip(" \t>"))
    if after and after.is_list and touches_below and not hides:  # The comment may be meant for the first item alone.
        after = after.children[0]
    if not before:
        return [after] if after and (touches_below or not hides) else [] if hides else [comment]
    if before.type == "heading":
        is_for_section = (touches_above or not touches_below) if hides else (touches_above and not touches_below)
        if not after or is_for_section:
            return [before, after] if after and touches_below and after.type == "heading" else [before]
        return [after]
    last = before.children[-1] if before.is_list else before
    if not after:
        return [last] if touches_above or hides else [comment]
    if not touches_above:
        return [after]
    if touches_below and hides:
        # A comment between two items cuts their list in two.
        return [last, after.children[0] if before.is_list and after.is_list else after]
    return [last]


def _runs_on(node: MarkdownNode, text: str, following: MarkdownNode) -> bool:
    """True if `following` is what a lead-in announces, or the rest of a paragraph that opens with a comment."""
    if following.type in INTRODUCED:
        return words_of(text).rstrip("*_").endswith((":", "："))
    return node.type == "html_block" and following.type == "paragraph" and following.start == node.stop
