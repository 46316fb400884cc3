"""What a process may use, and what it has used."""

import os
import subprocess
from pathlib import Path

from vault_indexer.system import this


def usable_cores() -> int:
    """On Linux, a container or `taskset` may allow fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def megabytes_of_peak(ru_maxrss: int) -> float:
    return ru_maxrss / (2**20 if this.IS_MACOS else 2**10)


def cpu_seconds(pid: int) -> float:
    if not this.IS_MACOS:  # Linux's ps counts only whole seconds.
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    parts = subprocess.check_output(["ps", "-o", "time=", "-p", str(pid)], text=True).split(":")
    return float(sum(float(part) * 60**place for place, part in enumerate(reversed(parts))))
