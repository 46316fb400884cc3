"""The opening context for a host that builds its system prompt anew at every turn, as OpenClaw does.

A provider's cache of a conversation holds only while the system prompt stays the same. So what lasts is pinned there,
and all else comes with the turn. Only a correction or a forgetting replaces the pinned text, since words that the user
has taken back must not go on being sent.
"""

import re
import sys
from collections.abc import Collection

from vault_indexer.recall.blocks import TASKS, WARNING
from vault_indexer.recall.conversation import TO_STORE, Conversation
from vault_indexer.recall.hand_overs import HAND_OVER
from vault_indexer.recall.opening import SHARES, opening_context
from vault_indexer.recall.reader import Reader

_PASSING = {HAND_OVER, TASKS, "to do", "earlier days", "yesterday", "today"}
_LASTING_SHARE = 0.6
_NOT_SHOWN = re.compile(r"\(\d+ more not shown; search finds them(?:\. Left out: (.*))?\)")

# A line, after the lines that it stands under. Equal words under another heading are another entry.
Trail = tuple[str, ...]


def pinned_start(conversation: Conversation, pinned: str | None, host_has: Collection[str]) -> tuple[str, str]:
    """The text for the system prompt, which so far has had `pinned`, and the text for this turn."""
    without = [*host_has, *_PASSING]
    lasting = conversation.start(has_lost_context=True, without=without, share=_LASTING_SHARE)
    lasting, tag, warning = (each.strip("\n") for each in lasting.partition(f"<{WARNING}>"))
    passing = conversation.start(without=SHARES.keys() - _PASSING, share=1 - _LASTING_SHARE)
    if pinned is None or not (_is_within(pinned, lasting) or _is_within(pinned, _in_full(conversation, without))):
        pinned = lasting
    return pinned, "\n".join(filter(None, [_additions(pinned, lasting), passing, tag, warning]))


def _in_full(conversation: Conversation, without: Collection[str]) -> str:
    """With no budget, which tells a line that was only crowded out from one that is gone."""
    return opening_context(conversation.access.open_view(), sys.maxsize, Reader(), without).context


def _is_within(pinned: str, text: str) -> bool:
    listed = (name for found in _NOT_SHOWN.findall(pinned) for name in found.split("; ") if name != "others")
    headings = (name.removeprefix("the rest of ").removesuffix("…") for name in listed)
    return _entries(pinned) <= _entries(text) and all(heading in text for heading in headings)


def _additions(pinned: str, text: str) -> str:
    """The block of the new entries, each under its heading and lead-in."""
    needed = {trail[:n] for trail in _entries(text) - _entries(pinned) for n in range(1, len(trail) + 1)}
    shown = (trail[-1] for trail in _trails(text) if trail in needed or not _depth(trail[-1]))
    return "\n".join(line for line in shown if line != TO_STORE and not _NOT_SHOWN.fullmatch(line)) if needed else ""


def _entries(text: str) -> set[Trail]:
    return {trail for trail in _trails(text) if _depth(trail[-1])}


def _trails(text: str) -> list[Trail]:
    trails: list[Trail] = [()]
    for line in text.split("\n"):
        trails.append((*(above for above in trails[-1] if 0 < _depth(above) < _depth(line)), line))
    return trails[1:]


def _depth(line: str) -> int:
    """Headings are less deep than items. Our own lines, which frame the user's, have no depth."""
    if line.startswith(("-", " ")):
        return 10 + len(line) - len(line.lstrip(" "))
    return len(line) - len(line.lstrip("#"))
