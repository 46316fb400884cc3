"""Lets one thread give way to the user's other programs."""

import os
import sys
import threading
from contextlib import suppress

_NICENESS = 10


def lower_this_thread() -> None:
    """The threads that it starts inherit that. Elsewhere than on Linux, this would lower the whole process."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
