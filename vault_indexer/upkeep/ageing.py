"""`prune` and `compact`: what use and time do to a fact."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

from vault_indexer.edits.moving import move_notes
from vault_indexer.notes.fact import LIFETIMES, RECALLED, When, has_expired, life_of
from vault_indexer.notes.header import Header
from vault_indexer.notes.layout import ARCHIVE
from vault_indexer.notes.text import tokens_in
from vault_indexer.recall.ledger import Ledger
from vault_indexer.upkeep.kept import archive_path, day_in, last_said, last_touched, stamp
from vault_indexer.upkeep.meant import EXTRACT, IMPORTANT, Meant, importance_of
from vault_indexer.upkeep.suggestion import StepContext, Suggestion, brief, cited
from vault_indexer.view.facts import Fact
from vault_indexer.view.view import View
from vault_indexer.write.change import Change

_RENEWED_BY_USE = ("permanent", "durable", "stable", "normal", "active")
# A fact that never expires gets its day of last use only this often, or git's history would fill with those edits.
_RESTAMP_DAYS = 3
_RECENT_DAYS, _LATELY_DAYS = 14, 60
# Agents act on facts of these categories without looking them up, so being unused says nothing about such a fact. The
# numbers are added to its importance.
_STANDING = {"rule": 0.25, "edict": 0.25, "preference": 0.15}
_LARGEST_HOT_SHARE = 0.25


def prune(context: StepContext) -> Iterator[Suggestion]:
    facts, view = context.facts, context.view
    uses = _unwritten_uses(view, facts)
    yield from (_renewal(fact, uses[fact.path]) for fact, _ in facts if fact.path in uses)
    moves = []
    for fact, header in facts:
        is_archived = fact.path.startswith(ARCHIVE)
        is_renewed = fact.path in uses and _outlasts(fact, uses[fact.path], view.validity.now)
        is_due = fact.state == "expired" and not is_archived and not is_renewed
        # An archived fact comes back if it was renewed since, perhaps on another device.
        if is_due or (is_archived and header.text("pruned") and (is_renewed or fact.state == "archived")):
            moves.append(fact)
    planned: dict[str, str] = {}
    for fact in moves:
        summary = f"{'Bring back' if fact.path.startswith(ARCHIVE) else 'Archive'}: {brief(fact.text)}"
        yield Suggestion(f"prune {fact.id}", summary, partial(_plan_move, fact, planned), facts=[fact.id])
    if moves:
        yield Suggestion("prune", "", lambda change: move_notes(change, planned))


def _plan_move(fact: Fact, planned: dict[str, str], change: Change) -> None:
    """Only notes the new path. The facts are moved together later, so that links between them are mended too."""
    stamp(change, fact, {"pruned": None if fact.path.startswith(ARCHIVE) else True})
    planned[fact.path] = archive_path(change, fact)


def compact(context: StepContext) -> Iterator[Suggestion]:
    """Gives each fact the tier that it has earned, as `auto_tier`. A `tier` is the user's own choice, and wins."""
    view, settings = context.view, context.settings.maintenance
    facts, meant = context.current, Meant(view)
    uses = _unwritten_uses(view, facts)
    yield from (_renewal(fact, uses[fact.path]) for fact, _ in facts if fact.path in uses)
    room = settings.hot_tokens
    tiered = [(fact, header) for fact, header in facts if fact.origin or header.text("tier")]
    for fact, header in sorted(tiered, key=lambda each: (not each[1].text("tier"), -worth(view.today, *each))):
        size, is_pinned = tokens_in(len(fact.text)), header.text("tier")
        touched = uses.get(fact.path) or last_touched(header)
        is_idle = bool(touched) and _days_since(touched, view.today) > settings.cold_days
        tier = fact.tier if is_pinned else _earned_tier(fact, header, meant, is_idle)
        if tier == "hot" and size <= (room if is_pinned else min(room, settings.hot_tokens * _LARGEST_HOT_SHARE)):
            room -= size
        elif tier == "hot" and is_pinned:
            yield _unpinning(fact)
        elif tier == "hot":
            tier = "warm"
        if tier != fact.tier:
            edit = partial(stamp, fact=fact, values={"auto_tier": None if tier == "warm" else tier})
            yield Suggestion(f"tier {fact.id}", f"Make {tier}: {brief(fact.text)}", edit, facts=[fact.id])


def worth(today: date, fact: Fact, header: Header) -> float:
    """A fact's importance, raised if it is a rule or a preference, and if it was said or confirmed lately."""
    confirmed, said = (_days_since(day, today) for day in (day_in(header, "confirmed"), last_said(header)))
    lift = 0.1 * (confirmed <= _RECENT_DAYS) + 0.1 * (said <= _LATELY_DAYS) + _STANDING.get(fact.category or "", 0)
    return round((importance_of(fact) + lift) * min(fact.confidence, 1), 3)


def _earned_tier(fact: Fact, header: Header, meant: Meant, is_idle: bool) -> str:
    """A fact's tier. Being recalled keeps a fact from going cold, but proves nothing, and never makes it hot."""
    is_confirmed = _days_since(day_in(header, "confirmed"), meant.view.today) <= _RECENT_DAYS
    is_pressing = importance_of(fact) >= (0.5 if is_confirmed else IMPORTANT) or "blocker" in fact.tags
    if is_pressing and meant.includes(fact, header):
        return "hot"
    # What the user asked to have remembered may well be a rule.
    is_standing = fact.category in _STANDING or (fact.origin == EXTRACT and meant.includes(fact, header))
    return "cold" if is_idle and not is_standing else "warm"


def _unpinning(fact: Fact) -> Suggestion:
    return Suggestion(
        f"unpin {fact.id}",
        f"Make warm, as the facts set to hot are over the budget: {brief(fact.text)}",
        partial(stamp, fact=fact, values={"tier": None}),
        0.6,
        [cited(fact)],
        [fact.id],
        group="Make {} facts warm, as the hot ones are over the budget",
    )


def _days_since(day: str, today: date) -> float:
    return (today - date.fromisoformat(day)).days if day else float("inf")


def _unwritten_uses(view: View, facts: Sequence[tuple[Fact, Header]]) -> dict[str, str]:
    """By path, the last day on which this device recalled each fact whose file does not record that day yet."""
    uses, found = Ledger(view.library.root).last_uses(), {}
    for fact, header in facts:
        day, can_expire = uses.get(fact.id, ""), LIFETIMES[fact.decay]
        if day and last_touched(header) < day <= view.today.isoformat() and fact.decay in _RENEWED_BY_USE:
            is_due = can_expire or _days_since(day_in(header, RECALLED), date.fromisoformat(day)) >= _RESTAMP_DAYS
            # A file that a person wrote has no origin, and is edited only if its own keys make it expire.
            if is_due and fact.state != "superseded" and (fact.origin or can_expire):
                found[fact.path] = day
    return found


def _outlasts(fact: Fact, used: str, now: When) -> bool:
    written = {RECALLED: used, "valid_until": fact.valid_until}
    life = life_of({"decay": fact.decay}, {key: When.parse(text) for key, text in written.items() if text})
    return not has_expired(life.until, life.until_day, life.expires, now)


def _renewal(fact: Fact, day: str) -> Suggestion:
    edit = partial(stamp, fact=fact, values={RECALLED: date.fromisoformat(day)})
    return Suggestion(f"use {fact.id}", f"Keep longer, as it was used: {brief(fact.text)}", edit, facts=[fact.id])
