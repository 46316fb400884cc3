"""`vault.maintenance`: one step, or all of them in order."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from vault_indexer import places
from vault_indexer.conversations.taking_in import take_in
from vault_indexer.errors import UsageError
from vault_indexer.projects.drift_survey import survey_all
from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.system import working_copy
from vault_indexer.system.locks import file_lock
from vault_indexer.upkeep import duplicates, guessed
from vault_indexer.upkeep.proposals import Proposals
from vault_indexer.upkeep.running import Run, StepReport
from vault_indexer.upkeep.state import WHOLE_RUN, StepStatus, UpkeepState
from vault_indexer.upkeep.steps import IN_A_WHOLE_RUN, READS
from vault_indexer.upkeep.suggestion import StepContext
from vault_indexer.view.filter import Day, Names, as_names, days_of, first_day
from vault_indexer.write import inputs
from vault_indexer.write.access import Access


@dataclass(frozen=True)
class Maintained:
    steps: list[StepReport]
    dry_run: bool


@dataclass(frozen=True)
class MaintenanceStatus:
    nightly: bool
    hour: int
    last_run: str | None
    steps: list[StepStatus]
    proposals: int


class Maintenance:
    """Runs the steps, and reports on them.

    `today` stands in for the clock. In a dry run, each step is shown against the vault as it is now.
    """

    def __init__(self, access: Access) -> None:
        self._access, self._root = access, access.library.root
        self._state = UpkeepState(self._root)

    def run(self, *, skip: Names = None, dry_run: bool = False, today: Day = None) -> Maintained:
        """Runs every step but those in `skip` and in the setting maintenance.skip. A step that fails stops no other."""
        skipped = [inputs.choice("step", name, MAINTENANCE_STEPS) for name in as_names(skip)]
        names = [
            name
            for name in MAINTENANCE_STEPS
            if name not in (*skipped, *self._access.library.settings.maintenance.skip)
        ]
        # A single review covers logs, conversations and facts, and is reported under the first of their three steps.
        reviewing = [name for name in names if name in IN_A_WHOLE_RUN]
        reads = {first: [READS[name] for name in reviewing] for first in reviewing[:1]}
        with self._alone():
            if not dry_run:
                self._state.record(WHOLE_RUN, inputs.now().isoformat(), None)
                survey_all(self._root, self._access.library.locator())
            self._get_ready(dry_run)
            run = Run(self._access, first_day(today), dry_run, is_whole=True)
            reports = [run.step(name, reads.get(name, ())) for name in names]
            if not dry_run and (stale := Proposals(self._access).drop_settled()) and reports:
                reports[-1].notes.extend(f"Dropped, as what it rests on has changed: {each.summary}" for each in stale)
        return Maintained(reports, dry_run)

    def step(self, name: str, *, since: Day = None, dry_run: bool = False, today: Day = None) -> StepReport:
        """Runs one step. With `since`, the steps `extract` and `distill` read only from that day on."""
        name, day = inputs.choice("step", name, MAINTENANCE_STEPS) or "", first_day(today)
        if since and name not in ("extract", "distill"):
            raise UsageError("only extract and distill read from a date")
        with self._alone():
            self._get_ready(dry_run)
            run = Run(self._access, day, dry_run, is_whole=False, since=days_of(since, day).first if since else None)
            return run.step(name, [READS[name]] if name in READS else ())

    def duplicates(self) -> list[duplicates.Duplicates]:
        return duplicates.find_duplicates(StepContext(self._access, self._access.open_view()))

    def retire_guessed(self, *, dry_run: bool = False) -> guessed.Retired:
        """Moves the facts that release 0.1.0 picked by rules of English to the archive, as one change."""
        with self._alone():
            return guessed.retire(self._access, dry_run)

    def status(self) -> MaintenanceStatus:
        settings, waiting = self._access.library.settings.maintenance, Proposals(self._access).count()
        last_run = self._state.status(WHOLE_RUN).last_run
        return MaintenanceStatus(settings.nightly, settings.hour, last_run, self._state.steps(), waiting)

    def _get_ready(self, dry_run: bool) -> None:
        take_in(self._access.library)
        if not dry_run:
            self._access.catch_up()

    def _alone(self) -> AbstractContextManager[None]:
        file = Path(places.make_private(working_copy.state_folder(self._root)), "upkeep.lock")
        return file_lock(file, 2, "maintenance is running already; try again when it is done")
