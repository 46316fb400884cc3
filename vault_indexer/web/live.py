"""One open vault for all requests, kept current by file events as a sidecar's is."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import TypeVar

from flask import current_app

from vault_indexer.config import load_config
from vault_indexer.index.library import Library
from vault_indexer.sidecar.indexer import Indexer
from vault_indexer.vault import Vault

T = TypeVar("T")

# For the vault's lock. Every page waits meanwhile.
_WAIT_SECONDS = 3


class LiveVault:
    """`notice` waits for the next page: what the last action did."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.notice = ""
        self._indexer, self._turn = Indexer(Library(root)), Lock()

    def use(self, work: Callable[[Vault], T]) -> T:
        with self._turn:
            if load_config(self.root) != self._indexer.library.config:
                self._indexer, outdated = Indexer(Library(self.root)), self._indexer
                outdated.stop(wait=0)
            with self._indexer.giving_way():
                return work(Vault(self._indexer.library, by="dashboard", wait=_WAIT_SECONDS))

    def take_notice(self) -> str:
        notice, self.notice = self.notice, ""
        return notice

    def close(self) -> None:
        self._indexer.stop(wait=5)


def live() -> LiveVault:
    current: LiveVault = current_app.config["LIVE"]
    return current


def with_vault(view: Callable[..., T]) -> Callable[..., T]:
    @wraps(view)
    def run(**parts: str) -> T:
        return live().use(lambda vault: view(vault, **parts))

    return run
