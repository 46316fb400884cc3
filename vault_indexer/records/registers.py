"""Gives each kind the register that knows what it can do."""

from vault_indexer.memory.access import Access
from vault_indexer.records.contacts import Contacts
from vault_indexer.records.credentials import Credentials
from vault_indexer.records.kinds import load_kinds
from vault_indexer.records.procedures import Procedures
from vault_indexer.records.register import Register
from vault_indexer.records.tasks import Tasks

_SPECIAL: dict[str, type[Register]] = {
    "task": Tasks,
    "contact": Contacts,
    "procedure": Procedures,
    "credential": Credentials,
}


def register_for(access: Access, name: str) -> Register:
    kind = load_kinds(access.library.config).named(name)
    return _SPECIAL.get(kind.name, Register)(access, kind.name)
