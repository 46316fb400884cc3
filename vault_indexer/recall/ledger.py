"""What this device remembers about recall: receipts, the use of facts, and what was given.

A hook must answer without the ledger, so no trouble with the device store ever reaches a caller.
"""

import time
from collections.abc import Iterable
from datetime import date
from typing import Any

from vault_indexer.plain import to_plain
from vault_indexer.recall.receipt import Receipt
from vault_indexer.system.store import DeviceStore

KEPT_RECEIPTS = 50
RECEIPTS, USES, _GIVEN = "receipts", "uses", "given"
_DAY_SECONDS = 86_400
_KEPT_SECONDS = 30 * _DAY_SECONDS


class Ledger:
    def __init__(self, root: str) -> None:
        self._store = DeviceStore(root, hurried=True)

    def add_receipt(self, receipt: Receipt, used: Iterable[str]) -> None:
        self._store.put(RECEIPTS, {str(time.time_ns()): to_plain(receipt)})
        self._store.keep_newest(RECEIPTS, KEPT_RECEIPTS)
        self.add_uses(used)

    def receipts(self) -> list[dict[str, Any]]:
        """The receipts of recent recalls, the newest first."""
        return list(reversed(self._store.values(RECEIPTS).values()))

    def add_uses(self, facts: Iterable[str]) -> None:
        self._store.put(USES, dict.fromkeys(facts, date.today().isoformat()))

    def last_uses(self) -> dict[str, str]:
        """The last day on which each fact was recalled."""
        return self._store.values(USES)

    def given(self, conversation: str) -> dict[str, object]:
        """The key of each entry that a conversation was given, with the hash of the prompt that it came with."""
        prefix = f"{conversation}\n"
        return {key.removeprefix(prefix): prompt for key, prompt in self._store.values(_GIVEN, prefix).items()}

    def add_given(self, conversation: str, keys: Iterable[str], prompt: str = "") -> None:
        self._store.put(_GIVEN, {f"{conversation}\n{key}": prompt for key in keys})

    def start_over(self, conversation: str) -> None:
        """Forgets what a conversation was given, since it has lost its context."""
        self._store.delete(_GIVEN, self._store.records(_GIVEN, f"{conversation}\n"))

    def tidy(self) -> None:
        """Drops old records of what was given. That reads a month of records, so it is done once a day."""
        if self.is_due("ledger tidied", _DAY_SECONDS):
            self._store.expire(_GIVEN, _KEPT_SECONDS)

    def is_due(self, chore: str, seconds: float) -> bool:
        """True at most once in so many seconds."""
        if is_due := (self._store.get("device", chore) or 0) <= time.time() - seconds:
            self._mark_as_done(chore)
        return bool(is_due)

    def _mark_as_done(self, chore: str) -> None:
        self._store.put("device", {chore: time.time()})
