"""What a check reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

# A remark is worth knowing, and nothing is wrong.
OK, REMARK, WARNING, ERROR = "ok", "remark", "warning", "error"


class Finding(NamedTuple):
    """One thing that a check has found wrong.

    `fix` is a command. `repair` is given only where running it can lose nothing.
    """

    status: str
    message: str
    fix: str
    path: str | None = None
    line: int | None = None
    repair: Callable[[], object] | None = None


Findings = Iterable[Finding]


def days_since(moment: str | None) -> int:
    """0 for what has never happened."""
    return (datetime.now().astimezone() - datetime.fromisoformat(moment)).days if moment else 0


@dataclass(frozen=True)
class Check:
    """One finding of a check, or its one all-clear. `message` starts with the file and line, if there is one.

    `also` has the path and line of further places with the same message.
    """

    name: str
    status: str
    message: str
    fix: str | None = None
    path: str | None = None
    line: int | None = None
    also: tuple[tuple[str, int | None], ...] = ()


@dataclass(frozen=True)
class Diagnosis:
    """The outcome of all the checks.

    `overall` is healthy, degraded (warnings) or unhealthy (errors).

    `checks` are as they stand after any repairs, and the errors come first.
    """

    overall: str
    checks: list[Check]
    summary: str
    repaired: list[str]
