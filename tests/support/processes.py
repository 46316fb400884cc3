"""Other processes: waiting for them, killing them, and talking to a sidecar."""

import json
import os
import shutil
import subprocess
import sys
import time
import venv
from contextlib import contextmanager

import pytest

from support.samples import REPOSITORY
from vault_indexer import client
from vault_indexer.reports import sidecar_status


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
    return value


# Runs a command line that is killed at a fault point, given by name or number, and prints the points that it passes.
KILL_AT = """
import os, signal, sys
from vault_indexer import faults
from vault_indexer.cli import run
passed = []
def listener(point):
    print("POINT", point, file=sys.stderr, flush=True)
    passed.append(point)
    if sys.argv[1] in (point, str(len(passed))):
        os.kill(os.getpid(), signal.SIGKILL)
faults.listeners.append(listener)
sys.exit(run(sys.argv[2:]))
"""


def run_killed_at(notes, point, *args):
    """The point at which it died, or None if it finished first."""
    argv = [sys.executable, "-c", KILL_AT, str(point), "--vault", str(notes.root), *args]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode in (0, -9), done.stderr
    return done.stderr.rpartition("POINT ")[2].strip() if done.returncode else None


def installed_copy(folder, monkeypatch):
    """A copy of the package in an environment of its own, whose Python the test's commands then run."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text("\n".join(filter(os.path.isabs, sys.path)))
    shutil.copytree(REPOSITORY / "templates", site / "templates")
    monkeypatch.setattr(sys, "executable", str(folder / "bin/python"))
    return shutil.copytree(REPOSITORY / "vault_indexer", site / "vault_indexer")


def state(notes):
    return sidecar_status(str(notes.root))


@contextmanager
def watching(notes, argv=None, **options):
    with subprocess.Popen(argv or notes.argv("watch"), **options) as process:
        try:
            wait_until(lambda: state(notes).pid == process.pid)
            yield process
        finally:
            process.kill()


def ask(notes, *args):
    """Through the sidecar, or else an error: never by falling back."""
    root = str(notes.root)
    return json.loads(client.ask(root, client.command_request(root, [*args, "--json"]))["stdout"])


def program(name):
    """The path of a program that the test needs. Only outside CI may it be missing."""
    if not (path := shutil.which(name)):
        assert not os.environ.get("CI"), f"CI must provide {name}"
        pytest.skip(f"{name} is not on PATH")
    return path
