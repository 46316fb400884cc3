"""Long-term memory for AI agents, kept as plain markdown in git."""

from vault_indexer.errors import UsageError, VaultError

TYPE_CHECKING = False  # Importing it from `typing` would add a tenth to a hook that the sidecar answers.
if TYPE_CHECKING:
    from vault_indexer.vault import Vault

__version__ = "0.3.0"
__all__ = ["UsageError", "Vault", "VaultError"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that a command which the sidecar answers imports none of the library.
    if name == "Vault":
        from vault_indexer.vault import Vault

        return Vault
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
