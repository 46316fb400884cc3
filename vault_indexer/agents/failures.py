"""A trace of the hooks that failed, for `doctor`. A host shows its user nothing of them.

It is a plain file, since the device store may be what has failed. An error's message may quote a prompt,
so none is kept.
"""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_indexer import places
from vault_indexer.errors import VaultError
from vault_indexer.system import working_copy

KEPT = 50
TIMED_OUT = "it ran out of time"
_PACKAGE = os.path.dirname(places.__file__) + os.sep


class Failure(NamedTuple):
    """`at` is an epoch time."""

    at: int
    host: str
    event: str
    cause: str


def trace_file(root: str) -> Path:
    return Path(working_copy.state_folder(root), "hook-failures.jsonl")


def record_failure(folder: str | None, host: str, event: str, cause: str) -> None:
    """`folder` is the vault as the hook was given it. Nothing that goes wrong here reaches the host."""
    with suppress(OSError, VaultError):
        file = trace_file(root := places.find_vault(folder))
        places.make_private(str(file.parent))
        with file.open("a") as trace:  # Hooks that fail at the same moment each add their line.
            trace.write(_as_lines([Failure(int(time.time()), host, event, cause)]))
        if len(all_of_them := failures(root)) > 2 * KEPT:
            file.write_text(_as_lines(all_of_them[-KEPT:]))


def failures(root: str) -> list[Failure]:
    """The oldest first."""
    found = []
    with suppress(FileNotFoundError):
        for line in trace_file(root).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # A full disk leaves part of a line.
                found.append(Failure(*json.loads(line)))
    return found


def cause_of(error: BaseException) -> str:
    """The kind of error, and the last line of ours that it passed."""
    place, step = "", error.__traceback__
    while step:
        if (file := step.tb_frame.f_code.co_filename).startswith(_PACKAGE):
            place = f" in {file.removeprefix(_PACKAGE)}:{step.tb_lineno}"
        step = step.tb_next
    kind = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
    return kind + place


def _as_lines(records: Iterable[Failure]) -> str:
    return "".join(f"{json.dumps(each)}\n" for each in records)
