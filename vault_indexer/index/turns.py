"""Whose turn it is at the index, among the threads of a process and among processes."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Condition, RLock

from vault_indexer import places
from vault_indexer.errors import Busy, VaultError
from vault_indexer.index.hurry import Hurry, OutOfTime
from vault_indexer.index.signs import building_sign, hook_sign
from vault_indexer.system.locks import file_lock

_POLL_SECONDS = 0.05
# Even a hook that is late waits for a short read to end.
_LEAST_WAIT_SECONDS = 0.3


class Abandoned(VaultError):
    def __init__(self) -> None:
        super().__init__("the sidecar stopped indexing, to leave or to follow a new config; try again")


class Turns:
    """`guard` is the lock between threads, and is taken before the lock between processes.

    Long work gives both up for a hook. Once it `is_abandoned`, it does not go on.
    """

    def __init__(self, folder: Path) -> None:
        self.guard = RLock()
        self.is_abandoned = False
        self._folder = folder
        self._building, self._hook = building_sign(str(folder)), hook_sign(str(folder))

    @property
    def is_at_long_work(self) -> bool:
        """Whether any process is."""
        return self._building.is_up

    @property
    def must_give_way(self) -> bool:
        return self.is_abandoned or self._hook.is_up

    @contextmanager
    def guarded(self, hurry: Hurry | None) -> Iterator[None]:
        if not hurry:
            self.guard.acquire()
        elif not self._go_ahead(lambda seconds: self.guard.acquire(timeout=seconds), hurry.seconds_to_wait):
            raise OutOfTime
        try:
            yield
        finally:
            self.guard.release()

    def lock(self, wait: float) -> ExitStack:
        places.make_private(str(self._folder))
        stack = ExitStack()
        stack.enter_context(file_lock(self._folder / "index.lock", wait))
        return stack

    def lock_ahead(self, wait: float) -> ExitStack:
        """For a hook."""
        stack = ExitStack()

        def attempt(seconds: float) -> bool:
            with suppress(Busy):
                stack.enter_context(self.lock(seconds))
                return True
            return False

        if not self._go_ahead(attempt, wait):
            raise OutOfTime
        return stack

    def lock_patiently(self, wait: float, before_letting_go: Callable[[], None]) -> ExitStack:
        """The time that long work takes does not count against `wait`. Meanwhile, the guard is let go."""
        while True:
            while self.is_at_long_work:
                if self.is_abandoned:
                    raise Abandoned
                if not self._hook.is_up:
                    with suppress(Busy):
                        return self.lock(0)
                before_letting_go()
                Condition(self.guard).wait(_POLL_SECONDS)
            try:
                return self.lock(wait)
            except Busy:
                if not self.is_at_long_work:
                    raise

    def announce_work(self, hurry: Hurry | None = None) -> None:
        """At each step of long work. A hook does that only if nobody else is at it, and for as long as it runs."""
        if hurry and not (hurry.builds_alone or self.is_at_long_work):
            hurry.builds_alone = True
            hurry.at_the_end.callback(self.end_work)
        if not hurry or hurry.builds_alone:
            self._building.put_up()

    def end_work(self) -> None:
        self._building.take_down()

    def _go_ahead(self, attempt: Callable[[float], bool], wait: float) -> bool:
        if attempt(0):
            return True
        deadline = time.monotonic() + max(wait, _LEAST_WAIT_SECONDS)
        try:
            while time.monotonic() < deadline:
                self._hook.put_up()  # Each time, since another hook may have taken it down.
                if attempt(_POLL_SECONDS):
                    return True
            return False
        finally:
            self._hook.take_down()
