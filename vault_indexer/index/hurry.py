"""The terms on which a hook reads the index, since it cannot wait for many notes to be indexed."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from vault_indexer.errors import Busy

# Of a hook's time, this much is kept for the batch that is under way and for the answer.
_KEPT_SECONDS = 1.5
# Notes that the answer can do without are given up this much earlier.
_SPARED_SECONDS = 1.0


class OutOfTime(Busy):
    def __init__(self) -> None:
        super().__init__("the index is still being built; try again, or run `vault index` to wait for it")


@dataclass
class Hurry:
    """One hook, which must have answered at `deadline` by the monotonic clock.

    A read raises OutOfTime unless the index has every note, apart from new ones whose paths it `may_lack`.
    A hook `holds_the_lock` of an incomplete index to its end, so that its reads need not each wait for a turn.
    """

    deadline: float
    at_the_end: ExitStack
    may_lack: Callable[[str], bool] | None = None
    holds_the_lock: bool = False
    builds_alone: bool = False
    has_read_a_part: bool = False

    @property
    def seconds_to_wait(self) -> float:
        return max(self.deadline - _KEPT_SECONDS - time.monotonic(), 0)

    def must_stop(self, could_answer: bool) -> bool:
        """What can be left is left at once to a process that is building the index already."""
        if could_answer:
            return not self.builds_alone or self.seconds_to_wait <= _SPARED_SECONDS
        return not self.seconds_to_wait


_current: ContextVar[Hurry | None] = ContextVar("hurry", default=None)


def current_hurry() -> Hurry | None:
    return _current.get()


@contextmanager
def answering_within(seconds: float) -> Iterator[None]:
    """This thread's reads go ahead of a long refresh, and raise OutOfTime rather than wait for its end."""
    with ExitStack() as stack:
        stack.callback(_current.reset, _current.set(Hurry(time.monotonic() + seconds, stack)))
        yield


@contextmanager
def reading_without(may_lack: Callable[[str], bool]) -> Iterator[None]:
    """Within `answering_within`, reads may lack such notes if they are new to the index. No write may go by them."""
    if hurry := current_hurry():
        hurry.may_lack = may_lack
    try:
        yield
    finally:
        if hurry:
            hurry.may_lack = None


def has_read_a_part() -> bool:
    return bool((hurry := current_hurry()) and hurry.has_read_a_part)
