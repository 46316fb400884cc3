"""Facts of the very same words. A merge deletes no text: one fact supersedes the others, and takes their sources."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

from vault_indexer.notes.fact import LIFETIMES, LINK_TYPES, RECALLED, folded, wording_hash
from vault_indexer.notes.fields import NewValue
from vault_indexer.notes.header import Header
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.parse import BOOKKEEPING_KEYS
from vault_indexer.upkeep.kept import add_to, day_in, last_said, stamp, take
from vault_indexer.upkeep.meant import importance_of
from vault_indexer.upkeep.suggestion import LIKELY, SURE, StepContext, Suggestion, cited, in_full
from vault_indexer.view.facts import Fact
from vault_indexer.write.change import Change


@dataclass(frozen=True)
class Duplicates:
    """Facts with the same words, of which the first would stay.

    The merge is not `sure` if a person wrote one of the files, since the file's name may tell another subject.
    """

    facts: list[Fact]
    similarity: float
    sure: bool


def find_duplicates(context: StepContext) -> list[Duplicates]:
    alike: dict[object, list[Fact]] = defaultdict(list)
    for fact, header in context.current:
        if "```" not in fact.text and fact.text.strip():
            alike[wording_hash(fact.text), fact.filing, _besides_words(fact, header)].append(fact)
    # Among equals the oldest fact stays, so that two devices make the same choice.
    groups = (sorted(group, key=lambda fact: (not fact.key, -_lifetime(fact))) for group in alike.values())
    return [Duplicates(group, 1, all(fact.origin for fact in group)) for group in groups if len(group) > 1]


def consolidate(context: StepContext) -> Iterator[Suggestion]:
    for found in find_duplicates(context):
        yield merging(found.facts, SURE if found.sure else LIKELY)


def merging(group: Sequence[Fact], confidence: float) -> Suggestion:
    """The suggestion to merge these facts into the first of them."""
    ids = sorted(fact.id for fact in group)
    return Suggestion(
        f"merge {' '.join(ids)}",
        f"Merge {len(group)} facts into: {meaning_of(group[0].text)}",
        partial(_merge, group),
        confidence,
        list(map(cited, group)),
        ids,
        paths=[fact.path for fact in group],
        hides=[in_full(fact.path, f"{fact.entity}: {fact.text}" if fact.entity else fact.text) for fact in group[1:]],
        group="Merge {} groups of facts that have the same words",
    )


def _besides_words(fact: Fact, header: Header) -> str:
    """All that a fact says besides its words. The same words with another subject or other dates are another fact."""
    entity = "" if folded(fact.entity or "") in folded(fact.text) else folded(fact.entity or "")
    keys = header.values.keys() - BOOKKEEPING_KEYS - {"entity", "tags", "project"}
    own = {key: header.values[key] for key in sorted(keys)}
    return repr([entity, fact.valid_from, header.text("date"), fact.valid_until, own])


def _lifetime(fact: Fact) -> timedelta:
    return LIFETIMES[fact.decay] or timedelta(10**6)


def _merge(group: Sequence[Fact], change: Change) -> None:
    keeper, *others = group
    own, *theirs = headers = [change.document(take(change, fact)).header for fact in group]
    values: dict[str, NewValue | None] = {}
    if importance := max((f.importance or 0 for f in others if importance_of(f) > importance_of(keeper)), default=0):
        values["importance"] = importance
    if (latest := max(map(last_said, headers))) > last_said(own):
        values["confirmed"] = date.fromisoformat(latest)
    if (used := max(day_in(header, RECALLED) for header in headers)) > day_in(own, RECALLED):
        values[RECALLED] = date.fromisoformat(used)
    if (longest := max(group, key=_lifetime)) is not keeper:
        values["decay"] = longest.decay
    for key in ("entity", "tier"):
        if not own.text(key) and (given := next(filter(None, (header.text(key) for header in theirs)), None)):
            values[key] = given
    stamp(change, keeper, values)
    ids = {fact.id for fact in group}
    for key in LINK_TYPES:
        add_to(change, keeper, key, [item for header in theirs for item in header.items(key) if item not in ids])
    add_to(change, keeper, "tags", [tag for header in theirs for tag in header.tags])
    add_to(change, keeper, "supersedes", [fact.id for fact in others])
    for fact in others:
        stamp(change, fact, {"superseded_by": keeper.id, "duplicate": True})
