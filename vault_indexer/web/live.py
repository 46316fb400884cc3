"""One open vault for all requests, kept current by file events as a sidecar's is."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import NamedTuple, TypeVar

from flask import current_app, g

from vault_indexer import places
from vault_indexer.config import load_config
from vault_indexer.errors import VaultError
from vault_indexer.index.library import Library
from vault_indexer.sidecar.indexer import Indexer
from vault_indexer.vault import Vault
from vault_indexer.web.switch import Switch

T = TypeVar("T")

# How long an action waits for the vault's lock. Every page waits meanwhile.
_WAIT_SECONDS = 3


class Outcome(NamedTuple):
    """What an action did. `change` is the id by which it can be undone, and `address` is the page that follows."""

    notice: str
    change: str | None
    address: str


class LiveVault:
    """The dashboard's open vault. `outcomes` has what each form did, by the form's own token."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.outcomes: dict[str, Outcome] = {}
        self._indexer, self._turn = Indexer(Library(root)), Lock()
        self._code = places.code_stamp()

    def use(self, work: Callable[[Vault], T]) -> T:
        # A module that is not imported yet would no longer fit those that are.
        if places.code_stamp() != self._code:
            raise VaultError("vault was upgraded, so run `vault dashboard` again. Your drafts are kept.")
        with self._turn:
            if load_config(self.root) != self._indexer.library.config:
                self._indexer, outdated = Indexer(Library(self.root)), self._indexer
                outdated.stop(wait=0)
            with self._indexer.giving_way():
                return work(Vault(self._indexer.library, by="dashboard", wait=_WAIT_SECONDS))

    def close(self) -> None:
        self._indexer.stop(wait=5)


def live() -> LiveVault:
    current: LiveVault = current_app.config["LIVE"]
    return current


def with_vault(view: Callable[..., T]) -> Callable[..., T]:
    """Gives the view the whole vault, and its page the project switch."""

    @wraps(view)
    def run(**parts: str) -> T:
        def with_switch(vault: Vault) -> T:
            g.switch = Switch(vault)
            return view(vault, **parts)

        return live().use(with_switch)

    return run
