"""Closes every open model before the process exits. llama.cpp aborts at exit if Metal still holds a model's memory."""

import atexit
import threading
from typing import Protocol


class Closable(Protocol):
    def close(self) -> None:
        """Waits for the work that is under way, and may be called twice."""


open_models: set[Closable] = set()
# Work in a background thread stops when this is set, so that the exit waits for one batch at most.
exiting = threading.Event()


@atexit.register
def _close_all() -> None:
    exiting.set()
    for model in list(open_models):
        model.close()
