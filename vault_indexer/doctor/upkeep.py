"""Checks that maintenance succeeds, and runs when it was asked to."""

from datetime import datetime

from vault_indexer.doctor.findings import OK, WARNING, Finding, Findings
from vault_indexer.index.library import Library
from vault_indexer.upkeep.state import WHOLE_RUN, State

_OVERDUE_DAYS = 3


def maintenance(library: Library) -> Findings:
    state, settings = State(library.root), library.settings.maintenance
    for step in (step for step in state.steps() if step.last_run):
        message = f"{step.name} last ran {step.last_run}, and last succeeded {step.last_success or 'never'}"
        yield (
            Finding(WARNING, f"{message}: {step.error}", f"vault {step.name}")
            if step.error
            else Finding(OK, message, "")
        )
    last_run = state.status(WHOLE_RUN).last_run
    days = (datetime.now().astimezone() - datetime.fromisoformat(last_run)).days if last_run else 0
    if settings.nightly and days >= _OVERDUE_DAYS:
        message = f"nightly maintenance last ran {days} days ago; it needs a running sidecar"
        yield Finding(WARNING, message, "vault sidecar install")
