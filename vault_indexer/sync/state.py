"""How syncing stands on this device."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from vault_indexer.errors import GitError, StoreUnavailable
from vault_indexer.history.git import Repository
from vault_indexer.sync.remote import upstream_of
from vault_indexer.system.store import DeviceStore


@dataclass(frozen=True)
class SyncStatus:
    """How far this device is in step with the remote.

    `unpushed` counts commits, as of the last fetch. `last_failure` is None once a sync has succeeded again.
    With `only_held_back`, the last sync went through, and `last_failure` names the files that stayed here.
    """

    remote: str | None = None
    unpushed: int | None = None
    last_success: str | None = None
    last_failure: str | None = None
    failed_at: str | None = None
    only_held_back: bool = False


def record_outcome(root: str, failure: str | None, has_pushed: bool = False) -> None:
    """Stores how a sync ended. A sync that only held files back has both pushed and failed."""
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    state = _load(root) | {"last_failure": failure, "failed_at": now} if failure else {"last_success": now}
    state |= {"last_success": now, "only_held_back": bool(failure)} if has_pushed else {"only_held_back": False}
    with suppress(StoreUnavailable):
        DeviceStore(root).put("device", {"sync": state})


def sync_status(root: str) -> SyncStatus:
    stored = _load(root)
    state: dict[str, Any] = {key: stored.get(key) for key in ("last_success", "last_failure", "failed_at")}
    state["only_held_back"] = bool(stored.get("only_held_back"))
    repository = Repository(root)
    with suppress(GitError):
        if os.path.exists(os.path.join(root, ".git")) and (upstream := upstream_of(repository)):
            ahead = repository.run("rev-list", "--count", "--ignore-missing", "HEAD", "--not", upstream.tracking)
            return SyncStatus(upstream.remote, int(ahead), **state)
    return SyncStatus(None, None, **state)


def _load(root: str) -> dict[str, Any]:
    return DeviceStore(root, hurried=True).get("device", "sync") or {}
