"""What a step wants done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from vault_indexer.memory.change import Change
from vault_indexer.notes import declined
from vault_indexer.upkeep.advice import Adviser
from vault_indexer.upkeep.survey import Survey


@dataclass(frozen=True)
class Suggestion:
    """`key` is equal whenever, and on whichever device, the same thing is suggested.

    `also_declines` has further markers that a rejection writes, and any of which keeps it away. Those in `unless`
    keep it away too, but are not its own to write. `sources` are references to the log lines that it rests on.
    """

    key: str
    summary: str
    edit: Callable[[Change], None]
    confidence: float = 1.0
    evidence: Sequence[str] = ()
    facts: Sequence[str] = ()
    also_declines: Sequence[str] = ()
    unless: Sequence[str] = ()
    sources: Sequence[str] = ()

    @property
    def markers(self) -> list[str]:
        return [declined.marker_for_id(self.key), *self.also_declines]


@dataclass
class Occasion:
    """One run of one step. A step that reads a little at a time finds its `cursor` as it last left it."""

    survey: Survey
    adviser: Adviser
    cursor: dict[str, str]
    since: date | None = None
