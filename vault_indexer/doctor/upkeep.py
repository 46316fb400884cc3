"""Checks that maintenance succeeds and runs when it was asked to, and what its first release left behind."""

from vault_indexer.doctor.findings import OK, REMARK, WARNING, Finding, Findings, days_since
from vault_indexer.index.library import Library
from vault_indexer.notes.text import count
from vault_indexer.upkeep.guessed import guessed_facts
from vault_indexer.upkeep.state import WHOLE_RUN, UpkeepState
from vault_indexer.write.access import Access

_OVERDUE_DAYS = 3


def maintenance(library: Library) -> Findings:
    state, settings = UpkeepState(library.root), library.settings.maintenance
    for step in (step for step in state.steps() if step.last_run):
        message = f"{step.name} last ran {step.last_run}, and last succeeded {step.last_success or 'never'}"
        if step.error:
            yield Finding(WARNING, f"{message}: {step.error}", f"vault {step.name}")
        else:
            yield Finding(OK, message, "")
    days = days_since(state.status(WHOLE_RUN).last_run)
    if settings.nightly and days >= _OVERDUE_DAYS:
        message = f"nightly maintenance last ran {days} days ago; it needs a running sidecar"
        yield Finding(WARNING, message, "vault sidecar install")


def guesses(access: Access) -> Findings:
    if facts := guessed_facts(access.open_view()):
        message = (
            f"release 0.1.0 picked {count(len(facts), 'fact')} from your logs by rules that were often wrong; "
            "they can move to archive/, as one change that `vault undo` takes back"
        )
        yield Finding(REMARK, message, "vault doctor --retire-guessed")
