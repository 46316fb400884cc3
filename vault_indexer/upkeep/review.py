"""`vault.review`: hands a judge a batch of what nobody has judged, and checks and applies the verdicts on it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from vault_indexer.errors import UsageError
from vault_indexer.notes.text import count
from vault_indexer.recall import judged
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.system.store import DeviceStore, Stored
from vault_indexer.upkeep.batches import BATCH_CHARS, Waiting
from vault_indexer.upkeep.consent import Consent
from vault_indexer.upkeep.handed import Batch, ReviewSoFar
from vault_indexer.upkeep.proposal_store import Proposal
from vault_indexer.upkeep.suggestion import REFUSALS
from vault_indexer.upkeep.verdicts import Verdict
from vault_indexer.upkeep.weighing import Weighing
from vault_indexer.view.filter import Names, as_names
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved

MOST_VERDICTS = 100
JUDGED_HERE = "upkeep judged"
_EVERYTHING = (judged.LOGS, judged.TRANSCRIPTS, judged.FACTS)


@dataclass(frozen=True)
class Rejected:
    """A verdict that failed its checks. `verdict` is its place in the list, from 0."""

    verdict: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Judged(Saved):
    """The outcome of a batch's verdicts.

    If the batch `is_judged`, `sections` counts its sections. `needless` has the places of the verdicts that changed
    nothing, because the vault says so already. `endings` are the verdicts that wait to replace lines.
    """

    applied: list[str] = field(default_factory=list)
    proposed: list[Proposal] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    needless: list[int] = field(default_factory=list)
    sections: int = 0
    is_judged: bool = False
    endings: list[Verdict] = field(default_factory=list)


class Review:
    """One judge's review. Its proposals are listed under the maintenance step `step`."""

    def __init__(self, access: Access, step: str = "extract") -> None:
        self._reader, self._step, self._root = access, step, access.library.root
        # A verdict is filed by its lines, and not by where its judge works.
        audience = access.audience._replace(project=None, is_focused=False, is_outside_projects=False)
        self._access = replace(access, audience=audience)

    def next(
        self,
        what: Names = None,
        max_chars: int = BATCH_CHARS,
        since: date | None = None,
        passed: Sequence[str] = (),
        *,
        after: str | None = None,
        answered: Judged | None = None,
    ) -> Batch:
        """The next batch of logs, conversations and facts. `passed` has the keys of sections to leave out.

        A judge that names its last batch as `after` can go on citing that batch's lines by their numbers. Given what
        the judge has `answered`, the batch also shows other lines that may be out of date for the same reason.
        """
        reading, done = self._reading(after), {*passed, *DeviceStore(self._root).keys(JUDGED_HERE)}
        waiting = Waiting(self._reader.open_view(), as_names(what) or _EVERYTHING, max_chars, done, str(since or ""))
        sections, left = waiting.next_sections(reading.numbers, answered.endings if answered else ())
        return reading.hand_out(sections, left) if sections else Batch(None, [], 0)

    def apply(self, verdicts: Sequence[object], batch: str | None = None, *, dry_run: bool = False) -> Judged:
        """Applies the verdicts as one change. The sections of `batch` count as judged, unless none parsed."""
        if len(verdicts) > MOST_VERDICTS:
            raise UsageError(f"that is over the limit of {MOST_VERDICTS} verdicts; give fewer at a time")
        reading, parsed, unread = self._reading(batch), dict[int, Verdict](), []
        for number, given in enumerate(verdicts):
            try:
                parsed[number] = Verdict.parse(given).with_names(reading.reference_for)
            except UsageError as error:
                unread.append(Rejected(number, mask_secrets(str(error))))
        if unread and not parsed:
            return Judged([], dry_run=dry_run, rejected=unread)

        def plan(change: Change) -> Judged:
            weighing = Weighing(self._access, self._step, change)
            rejected, needless = list(unread), []
            for number, verdict in parsed.items():
                try:
                    needless += [] if weighing.weigh(verdict) else [number]
                except REFUSALS as error:
                    rejected.append(Rejected(number, mask_secrets(str(error))))
            judged.record(change, reading.batch.keys)
            for key in reading.batch.conversation_keys:
                change.set_record(JUDGED_HERE, key, Stored(1, time.time()))
            applied, sections = weighing.applied, reading.batch.sections
            subject = f"Review {count(sections, 'section')}: {count(len(applied), 'change')}"
            change.describe("review", subject, *dict.fromkeys(id for each in applied for id in each.facts))
            return Judged(
                [],
                applied=[each.summary for each in applied],
                proposed=weighing.proposed,
                rejected=sorted(rejected, key=lambda each: each.verdict),
                needless=needless,
                sections=sections,
                is_judged=bool(batch),
                endings=weighing.endings,
            )

        outcome, saved = self._access.change(plan, dry_run)
        return replace(outcome, **vars(saved))

    @property
    def consent(self) -> Consent:
        return Consent(self._access.as_owner())

    def days_waiting(self) -> int:
        return judged.backlog_of(self._access.open_view()).days

    def _reading(self, last: str | None) -> ReviewSoFar:
        return ReviewSoFar(self._root, f"{self._access.writer.by} {self._access.audience.home}", last)
