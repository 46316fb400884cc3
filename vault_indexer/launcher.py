"""The `vault` command's first step: hand the command line to the sidecar, or else run it here."""

import gc
import io
import os
import sys

from vault_indexer import client, places
from vault_indexer.errors import VaultError
from vault_indexer.index.signs import building_sign
from vault_indexer.system import working_copy

HOOK_SECONDS = 5

_READS = ("search", "get", "browse", "status", "lookup", "show", "list", "recall", "context", "hook")
_WRITES = ("store", "log", "write", "update", "forget", "tool")
_START_A_SIDECAR = ("search", "recall", "context", "hook", *_WRITES)
_HELP = {"-h", "--help"}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if sys.flags.ignore_environment:  # The processes that this one starts must ignore the same variables.
        for name in [name for name in os.environ if name.startswith("PYTHON") and name != "PYTHONUSERBASE"]:
            del os.environ[name]
    arguments = sys.argv[1:]
    rest = _split_vault_option(arguments)[1]
    # A mistyped option before the command's name must not block a host either.
    is_hook = "hook" in rest and (rest[0] == "hook" or rest[0].startswith("-")) and not _HELP.intersection(rest)
    try:
        code = _run_hook(arguments) if is_hook else _run(arguments)
        sys.stdout.flush()
        sys.stderr.flush()
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        code = 1
    # Every command has closed what it opened; taking the interpreter apart would add a tenth to a search.
    os._exit(0 if is_hook else code)


def _run_hook(arguments: list[str]) -> int:
    """Prints a whole reply or none, and in time. To a host, exit code 2 would mean "drop the user's prompt"."""
    import signal

    if os.environ.get(places.IN_A_JUDGE):
        return 0
    stdout, reply, event = sys.stdout, io.StringIO(), ""
    folder, rest = _split_vault_option(arguments)

    def leave_trace(cause: str) -> None:
        from vault_indexer.agents.failures import record_failure
        from vault_indexer.agents.replies import host_and_event

        record_failure(folder, *host_and_event(rest, event), cause)

    def give_up(*_: object) -> None:
        try:
            if reply.getvalue().endswith("}\n"):  # It had answered, and was only waiting for the model to close.
                print(reply.getvalue(), end="", file=stdout, flush=True)
            else:
                from vault_indexer.agents.failures import TIMED_OUT
                from vault_indexer.agents.replies import TOO_LATE, host_and_event, late_reply

                print(late_reply(*host_and_event(rest, event)), end="", file=stdout, flush=True)
                os.write(2, f"Error: {TOO_LATE}\n".encode())
                leave_trace(TIMED_OUT)
            _start_sidecar(folder)  # Which carries on with what took too long.
        finally:
            os._exit(0)

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(HOOK_SECONDS)
    sys.stdout = reply
    try:
        event = client.read_stdin()
        if code := _run(arguments, event):
            leave_trace("its command line was refused" if code == 2 else "it failed; see `vault sidecar logs`")
    except Exception as error:
        from vault_indexer.agents.failures import cause_of

        code = _fail([], repr(error))
        leave_trace(cause_of(error))
    signal.alarm(0)
    sys.stdout = stdout
    print("" if code else reply.getvalue(), end="")
    return 0


def _run(arguments: list[str], stdin: str | None = None) -> int:
    given, rest = _split_vault_option(arguments)
    command = rest[0] if rest else ""
    is_brief = command in _READS + _WRITES
    wants_sidecar = False
    if is_brief and not _HELP.intersection(rest):
        if command == "tool" and any(each.startswith("memory_") for each in rest):
            stdin = client.read_stdin()
        try:
            root = places.find_vault(given, reading=command in _READS)
            # The sidecar runs one command at a time, and a search there may be waiting for the whole index.
            if command != "hook" or not building_sign(working_copy.index_folder(root)).is_up:
                return client.run_command(root, rest, command in _WRITES, stdin)
            wants_sidecar = True
        except client.NoAnswer as silence:
            if silence.may_have_written:
                return _fail(
                    rest, "the sidecar stopped in the middle of this write; see `vault history` before repeating it"
                )
            wants_sidecar = silence.absent and command in _START_A_SIDECAR
        except (VaultError, FileNotFoundError):
            pass  # The full command line reports it properly.

    # Idle BLAS threads would only compete with the model's, and starting them slows the import of NumPy.
    os.environ.setdefault(places.BLAS_THREADS, "1")
    # Importing makes objects by the hundred thousand, and no garbage. A brief command need never look for any.
    gc.set_threshold(500_000 if is_brief else 50_000)
    from vault_indexer.cli import run

    code = run(arguments, stdin=stdin)
    if wants_sidecar and not code:
        _start_sidecar(given)
    return code


def _start_sidecar(folder: str | None) -> None:
    if places.allows_sidecar():
        from vault_indexer.sidecar.control import start_on_demand

        start_on_demand(places.find_vault(folder))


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
