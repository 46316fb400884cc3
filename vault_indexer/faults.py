"""Named points between the steps of a write, where tests stop the process or raise an I/O error."""

from collections.abc import Callable

listeners: list[Callable[[str], None]] = []


def reach(point: str) -> None:
    for listener in listeners:
        listener(point)
