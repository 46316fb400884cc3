"""The `vault` command's first step: hand the command line to the sidecar, or else run it here."""

import gc
import io
import os
import sys

from vault_indexer import client, places
from vault_indexer.errors import VaultError

_READS = ("search", "get", "status", "lookup", "show", "list")
_WRITES = ("store", "log")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        code = _run(sys.argv[1:])
        sys.stdout.flush()
        sys.stderr.flush()
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        code = 1
    # Every command has closed what it opened; taking the interpreter apart would add a tenth to a search.
    os._exit(code)


def _run(arguments: list[str]) -> int:
    given, rest = _split_vault_option(arguments)
    wants_sidecar = False
    if rest and rest[0] in _READS + _WRITES and not {"-h", "--help"}.intersection(rest):
        try:
            return client.run_command(places.find_vault(given, reading=rest[0] in _READS), rest, rest[0] in _WRITES)
        except client.NoAnswer as silence:
            if silence.may_have_written:
                return _fail(
                    rest, "the sidecar stopped in the middle of this write; see `vault history` before repeating it"
                )
            wants_sidecar = silence.absent and rest[0] in ("search", *_WRITES)
        except (VaultError, FileNotFoundError):
            pass  # The full command line reports it properly.

    # Idle BLAS threads would only compete with the model's, and starting them slows the import of NumPy.
    os.environ.setdefault(places.BLAS_THREADS, "1")
    gc.set_threshold(50_000)  # Importing makes objects by the hundred thousand, and no garbage.
    from vault_indexer.cli import run

    code = run(arguments)
    if wants_sidecar and not code and os.environ.get("VAULT_SIDECAR", "").lower() not in ("off", "0", "false", "no"):
        from vault_indexer.sidecar.control import start_on_demand

        start_on_demand(places.find_vault(given))
    return code


def _fail(arguments: list[str], message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    if "--json" in arguments:
        print(client.encode({"error": message}).decode(), end="")
    return 1


def _split_vault_option(arguments: list[str]) -> tuple[str | None, list[str]]:
    if len(arguments) > 1 and arguments[0] == "--vault":
        return arguments[1], arguments[2:]
    if arguments and arguments[0].startswith("--vault="):
        return arguments[0].partition("=")[2], arguments[1:]
    return None, arguments
