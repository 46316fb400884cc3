"""What each step finds by itself, and what it has a judge read."""

from collections.abc import Callable, Iterable

from vault_indexer.notes import declined
from vault_indexer.recall.judged import FACTS, LOGS, TRANSCRIPTS
from vault_indexer.upkeep import ageing, contradictions, crystallize, duplicates, extract, learn, promote, triage
from vault_indexer.upkeep.suggestion import StepContext, Suggestion

_FINDERS: dict[str, Callable[[StepContext], Iterable[Suggestion]]] = {
    "prune": ageing.prune,
    "extract": extract.extract,
    "consolidate": duplicates.consolidate,
    "contradictions": contradictions.contradictions,
    "triage": triage.triage,
    "learn": learn.learn,
    "crystallize": crystallize.crystallize,
    "compact": ageing.compact,
    "promote": promote.promote,
}
# A whole run has one review, of what the first three of these steps read.
READS = {
    "extract": LOGS,
    "distill": TRANSCRIPTS,
    "consolidate": FACTS,
    "reflect": LOGS,
    "feedback": TRANSCRIPTS,
    "contradictions": FACTS,
    "classify": FACTS,
}
IN_A_WHOLE_RUN = tuple(READS)[:3]


def found_by(step: str, context: StepContext) -> list[Suggestion]:
    """A step's suggestions, without those that the user has turned down."""
    rejected = declined.markers_in(context.access.library.root)
    found = _FINDERS[step](context) if step in _FINDERS else ()
    return [each for each in found if rejected.isdisjoint([*each.markers, *each.unless])]
