"""What recall has to know about the agent that it serves."""

from collections.abc import Collection
from typing import NamedTuple

from vault_indexer.recall import blocks


class Reader(NamedTuple):
    """An agent's context: it was `given` the entries with these keys, and has the notes in `has_notes` whole.

    The entries `in_passing` were given with a prompt, so a rewind or a compaction may have taken them away unnoticed.
    """

    given: Collection[str] = ()
    size: blocks.Ruler = blocks.IN_CHARS
    conversation: str = ""
    has_notes: Collection[str] = ()
    in_passing: Collection[str] = ()
