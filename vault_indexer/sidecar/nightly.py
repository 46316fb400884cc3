"""Runs maintenance once a night, if the user has asked for that. It has a process of its own, so search goes on."""

import logging
import os
import subprocess
import sys
from datetime import datetime, timedelta

from vault_indexer.errors import VaultError
from vault_indexer.settings import MaintenanceSettings
from vault_indexer.upkeep.state import WHOLE_RUN, UpkeepState

log = logging.getLogger(__name__)
_NICENESS = 10


def is_due(last_run: datetime | None, hour: int, now: datetime) -> bool:
    """Once the hour has passed since the last run, however long ago: a laptop may have slept through it."""
    tonight = now.replace(hour=hour, minute=0, second=0, microsecond=0)
    return not last_run or not (tonight if tonight <= now else tonight - timedelta(1)) <= last_run <= now + timedelta(1)


class Nightly:
    def __init__(self, root: str) -> None:
        self._root = root
        self._process: subprocess.Popen[bytes] | None = None
        self._tried: datetime | None = None

    def tick(self, settings: MaintenanceSettings) -> None:
        if self._process and (code := self._process.poll()) is not None:
            log.info("Maintenance %s", "failed in part; see `vault maintain --status`" if code else "is done")
            self._process = None
        now = datetime.now().astimezone()
        if not settings.nightly or self._process or not is_due(self._tried, settings.hour, now):
            return
        self._tried = now
        try:
            last_run = UpkeepState(self._root).status(WHOLE_RUN).last_run
            if is_due(datetime.fromisoformat(last_run) if last_run else None, settings.hour, now):
                command = [sys.executable, "-P", "-m", __name__, self._root]
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        except (VaultError, OSError) as error:
            log.warning("Maintenance could not start: %s", error)


if __name__ == "__main__":
    from vault_indexer.vault import Vault

    os.nice(_NICENESS)
    with Vault.open(sys.argv[1], by="sidecar") as vault:
        sys.exit(any(step.error for step in vault.maintenance.run().steps))
