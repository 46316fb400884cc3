"""Lets one thread give way to the user's other programs."""

import os
import threading
from contextlib import suppress

from vault_indexer.system import this

_NICENESS = 10


def lower_this_thread() -> None:
    """The threads that it starts inherit that. On macOS, this would lower the whole process."""
    if not this.IS_MACOS:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
