"""Checks that the hosts which were connected to this vault still are, and that their hooks work."""

import os
import shlex
import subprocess
import time
from collections import defaultdict
from datetime import datetime
from functools import partial

from vault_indexer import places
from vault_indexer.agents.connecting import connections, out_of_date
from vault_indexer.agents.failures import TIMED_OUT, Failure, failures, trace_file
from vault_indexer.conversations.taking_in import BRIEF_SECONDS, take_in
from vault_indexer.doctor.findings import WARNING, Finding, Findings
from vault_indexer.errors import ConfigError
from vault_indexer.index.library import Library
from vault_indexer.notes.text import count

_REPORTED_SECONDS, _START_SECONDS = 3 * 86_400, 30


def hosts(root: str) -> Findings:
    for connection in connections().values():
        host = connection.host
        fix = shlex.join(["vault", "connect", host, *connection.policy.flags])
        if not os.path.isdir(connection.root):
            yield Finding(
                WARNING, f"{host} is connected to {connection.root}, which is gone", fix, connection.config, 1
            )
        if connection.root != root:
            continue
        if not _starts(connection.program):
            message = f"{host} runs vault with {connection.program[0]}, which no longer works"
            yield Finding(WARNING, message, fix, connection.config, 1)
        try:
            for path in out_of_date(connection):
                yield Finding(WARNING, f"what {host} needs here is missing or out of date", fix, str(path), 1)
        except ConfigError as error:
            yield Finding(WARNING, str(error), fix)


def _starts(program: list[str]) -> bool:
    """A hook that cannot even start leaves no trace."""
    if program == list(places.AS_MODULE):
        return True
    try:
        return not subprocess.run([*program, "--version"], capture_output=True, timeout=_START_SECONDS).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


def hooks(root: str) -> Findings:
    alike: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    for each in failures(root):
        if each.at > time.time() - _REPORTED_SECONDS:
            alike[each.host, each.cause].append(each)
    for (host, cause), group in alike.items():
        events = ", ".join(dict.fromkeys(each.event or "an unreadable event" for each in group))
        last = datetime.fromtimestamp(group[-1].at).strftime("%Y-%m-%d %H:%M")
        message = f"{host or 'a host'}'s hook failed {count(len(group), 'time')} ({events}), last on {last}: {cause}"
        fix = "vault index && vault sidecar start" if cause == TIMED_OUT else f"vault connect {host}".strip()
        yield Finding(WARNING, message, f"{fix} && vault doctor --fix", repair=partial(trace_file(root).unlink, True))


def transcripts(library: Library) -> Findings:
    copied = take_in(library, BRIEF_SECONDS)
    for problem in copied.problems if copied else ():
        yield Finding(WARNING, problem, "vault index")
