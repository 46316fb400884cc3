"""What this device remembers of maintenance. Losing it costs some repeated work, and no note."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.system.store import DeviceStore

WHOLE_RUN = "maintain"


@dataclass(frozen=True)
class StepStatus:
    """When one step last ran. `error` is that of the last run."""

    name: str
    last_run: str | None = None
    last_success: str | None = None
    error: str | None = None


class UpkeepState:
    """Maintenance's own kinds of record in the device store."""

    def __init__(self, root: str) -> None:
        self._store = DeviceStore(root)

    def read(self, kind: str) -> dict[str, Any]:
        return self._store.values(f"upkeep {kind}")

    def add(self, kind: str, values: Mapping[str, object]) -> None:
        self._store.put(f"upkeep {kind}", values)

    def record(self, name: str, at: str, error: str | None) -> None:
        success = self.status(name).last_success if error else at
        self.add("runs", {name: {"last_run": at, "last_success": success, "error": error}})

    def status(self, name: str) -> StepStatus:
        return StepStatus(name, **self.read("runs").get(name, {}))

    def steps(self) -> list[StepStatus]:
        runs = self.read("runs")
        return [StepStatus(name, **runs.get(name, {})) for name in MAINTENANCE_STEPS]
