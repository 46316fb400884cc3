"""Spreads the work on many notes over the machine's cores.

`multiprocessing` would either fork a process that has threads, or run the caller's script again. A worker here is a new
interpreter that reads pickled tasks from a pipe. It holds no lock and writes no file, and it ends when its pipe does.
"""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from vault_indexer import faults, places
from vault_indexer.system.processes import usable_cores

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor
    from queue import SimpleQueue
    from subprocess import Popen

T = TypeVar("T")
R = TypeVar("R")

# Work is weighed in bytes of text. Doing this much takes about as long as starting the workers.
_WEIGHT_WITHOUT_WORKERS = 400_000
_TASK_WEIGHT = 48_000
_TASKS_AHEAD = 3
# The process that writes the index cannot take in the results of more.
_MOST_WORKERS = 8


def cores() -> int:
    return min(usable_cores(), _MOST_WORKERS)


class Workers:
    """They start only once the work has turned out to be long. If one fails, the caller does the rest itself."""

    def __init__(self) -> None:
        self._weight = 0
        self._processes: list[Popen[bytes]] = []
        self._threads: ThreadPoolExecutor | None = None
        self._idle: SimpleQueue[Popen[bytes]]
        # In a frozen program, `sys.executable` is that program.
        self._are_usable = cores() > 1 and bool(sys.executable) and not getattr(sys, "frozen", False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            with suppress(OSError):
                process.communicate()

    def map(self, work: Callable[[T], R], items: Iterable[T], weigh: Callable[[T], int]) -> Iterator[R]:
        """The results in order. `work` must be a module's function, which depends on its argument alone."""
        items = iter(items)
        for item in items:
            if self._weight > _WEIGHT_WITHOUT_WORKERS:
                tasks = _tasks(chain([item], items), weigh)
                first = list(islice(tasks, 2))
                is_shared = (len(first) > 1 or self._threads) and self._start()
                tasks = chain(first, tasks)
                yield from self._spread(work, tasks) if is_shared else map(work, chain.from_iterable(tasks))
                return
            self._weight += weigh(item)
            yield work(item)

    def _spread(self, work: Callable[[T], R], tasks: Iterable[list[T]]) -> Iterator[R]:
        assert self._threads
        ahead: deque[tuple[list[T], Future[bytes]]] = deque()
        for task in tasks:
            ahead.append((task, self._threads.submit(self._exchange, pickle.dumps((work, task)))))
            if len(ahead) > _TASKS_AHEAD * len(self._processes):
                yield from _results(work, *ahead.popleft())
        while ahead:
            yield from _results(work, *ahead.popleft())

    def _start(self) -> bool:
        if self._are_usable and not self._threads:
            from concurrent.futures import ThreadPoolExecutor
            from queue import SimpleQueue

            self._threads, self._idle = ThreadPoolExecutor(cores(), "worker"), SimpleQueue()
            try:
                for _ in range(cores()):
                    self._processes.append(_spawn())
                    self._idle.put(self._processes[-1])
            except OSError:
                self._are_usable = False
            faults.reach("workers:started")
        return self._are_usable

    def _exchange(self, task: bytes) -> bytes:
        """The pickled results, or nothing once a worker has failed."""
        process = self._idle.get()
        try:
            if self._are_usable:
                _send(process.stdin, task)
                return _receive(process.stdout)
        except (OSError, EOFError):
            self._are_usable = False
        finally:
            self._idle.put(process)
        return b""


def _tasks(items: Iterable[T], weigh: Callable[[T], int]) -> Iterator[list[T]]:
    task, weight = [], 0
    for item in items:
        task.append(item)
        if (weight := weight + weigh(item)) >= _TASK_WEIGHT:
            yield task
            task, weight = [], 0
    if task:
        yield task


def _results(work: Callable[[T], R], task: list[T], answer: "Future[bytes]") -> Iterable[R]:
    return pickle.loads(results) if (results := answer.result()) else map(work, task)


def _spawn() -> "Popen[bytes]":
    from subprocess import DEVNULL, PIPE, Popen

    # The caller may have added to its path to find this package.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, map(str, sys.path)))}
    command = [sys.executable, "-P", "-m", __name__, str(places.code_stamp())]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)


def _send(pipe: Any, message: bytes) -> None:
    pipe.write(b"%d\n%b" % (len(message), message))
    pipe.flush()


def _receive(pipe: Any) -> bytes:
    """Raises EOFError if the other side has gone, or has written anything but a message."""
    size = pipe.readline().strip()
    if not size.isdigit() or len(message := bytes(pipe.read(int(size)))) < int(size):
        raise EOFError
    return message


def _serve(callers_code: str) -> None:
    import gc

    if callers_code != str(places.code_stamp()):  # The package was upgraded, and may now parse in another way.
        return
    # Parsing makes many objects, and few cycles.
    gc.set_threshold(50_000)
    with suppress(EOFError):
        while True:
            work, task = pickle.loads(_receive(sys.stdin.buffer))
            _send(sys.stdout.buffer, pickle.dumps(list(map(work, task))))


if __name__ == "__main__":
    _serve(sys.argv[1])
