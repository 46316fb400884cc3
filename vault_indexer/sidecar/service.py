"""Registers the sidecar with the system's service manager, for this user."""

import os
from dataclasses import dataclass

from vault_indexer import places
from vault_indexer.sidecar import control
from vault_indexer.system import working_copy
from vault_indexer.system.safe_write import write_file
from vault_indexer.system.services import Service, service_named

# Without these, a nightly judge would send the notes to its agent's default provider.
_PROVIDER_VARIABLES = (
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    *(f"CLAUDE_CODE_USE_{each}" for each in ("BEDROCK", "VERTEX", "FOUNDRY")),
)
_KEPT_VARIABLES = (*places.FOLDER_VARIABLES, *places.HOST_VARIABLES, *_PROVIDER_VARIABLES, "HF_HOME", "PATH")


@dataclass(frozen=True)
class Outcome:
    """The outcome of installing or removing the service.

    `problem` says what the service manager refused, and what to run by hand.
    """

    path: str
    changed: bool
    problem: str | None


def install(root: str) -> Outcome:
    service = service_for(root)
    was_running = service.path.exists() and not service.stop()
    write_file(service.path, service.content)
    return Outcome(str(service.path), True, service.start(has_just_stopped=was_running))


def uninstall(root: str) -> Outcome:
    service = service_for(root)
    if not service.path.exists():
        return Outcome(str(service.path), False, None)
    problem = service.stop()
    service.path.unlink()
    return Outcome(str(service.path), True, problem)


def is_outdated(root: str) -> bool:
    """True if the vault has a service, and that still names the path from which the vault has moved."""
    service = service_for(root)
    return service.path.exists() and not any(map(service.has_argument, (root, working_copy.label_of(root).path)))


def service_for(root: str) -> Service:
    name = f"{places.APP}-{working_copy.label_of(root).key}"
    environment = {key: os.environ[key] for key in _KEPT_VARIABLES if key in os.environ}
    return service_named(name, control.command(root, on_demand=False), environment)
