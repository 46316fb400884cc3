"""How a command reaches its vault."""

from typing import Any

import click

from vault_indexer import places
from vault_indexer.cli.output import ProgressLine, Report, warn


def vault_root(reading: bool = True) -> str:
    return places.find_vault(click.get_current_context().obj, reading=reading)


def call(operation: str, **arguments: Any) -> Report:
    """Runs one of the vault's operations, and gives its report as plain data."""
    from vault_indexer.operations import perform
    from vault_indexer.vault import Vault

    progress = ProgressLine()
    with Vault.open(vault_root(), progress=progress) as vault:
        for warning in vault.config.warnings:
            warn(warning)
        try:
            return perform(vault, operation, arguments)
        finally:
            progress.clear()
