"""Notes are indexed on every core, with the same outcome as on one, whatever happens to the processes."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.processes import wait_until
from vault_indexer import faults
from vault_indexer.index import workers

pytestmark = pytest.mark.usefixtures("no_model")

# It has no `__main__` guard, and says so each time that it runs.
SCRIPT = """
import os, sys
from vault_indexer import Vault, faults
from vault_indexer.index import workers
print("started", flush=True)
workers.cores, workers._WEIGHT_WITHOUT_WORKERS, workers._TASK_WEIGHT = lambda: 2, 0, 1
spawn = workers._spawn
def telling():
    process = spawn()
    print(process.pid, flush=True)
    return process
workers._spawn = telling
faults.listeners.append(lambda point: point == sys.argv[2] and os.kill(os.getpid(), 9))
with Vault.open(sys.argv[1]) as vault:
    print(vault.index().files)
"""


@pytest.fixture
def started(monkeypatch):
    """The workers that have been started, on a machine with two cores."""
    processes, spawn = [], workers._spawn
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers, "_spawn", lambda: processes.append(spawn()) or processes[-1])
    return processes


@pytest.fixture
def shelves(notes):
    for number in range(12):
        notes.write(
            f"memory/2026-03-{number + 1:02}.md", f"# Shelf {number}\n\n- A glazeJar of web/app.toml\n  - [[a]]\n"
        )
    notes.write("de.md", "- Der Ofen ist heiß, und die Glasur wird nicht so schnell trocken. <!-- scope: team -->\n")
    notes.write("memory/fact/a.md", "---\nentity: kiln\nkey: cone\n---\nThe password: Tr0ub4dor&3x opens the kiln.\n")
    notes.write("wide.md", "glaze".encode("utf-16"))
    return notes


def share_all_work(monkeypatch):
    monkeypatch.setattr(workers, "_WEIGHT_WITHOUT_WORKERS", 0)
    monkeypatch.setattr(workers, "_TASK_WEIGHT", 1)


def indexed(notes):
    skipped = notes.index(rebuild=True).skipped
    with closing(sqlite3.connect(notes.index_folder / "current/catalog.db")) as db:
        rows = [db.execute(f"SELECT * FROM {each}").fetchall() for each in ("entries", "parts", "facts", "links")]
    return skipped, rows, [notes.search(query, limit=50).results for query in ("jar", "app.toml", "Glasuren", "kiln")]


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def test_a_small_refresh_starts_no_process(shelves, started):
    shelves.index()
    assert started == []


def test_one_long_note_starts_no_process(notes, started, monkeypatch):
    share_all_work(monkeypatch)
    notes.write("a.md", "- glaze\n" * 100)
    notes.index()
    assert started == []


def test_workers_give_the_same_index_and_then_end(shelves, started, monkeypatch):
    alone = indexed(shelves)
    share_all_work(monkeypatch)
    answers, results = [], workers._results
    monkeypatch.setattr(workers, "_results", lambda *task: answers.append(task[-1].result()) or results(*task))
    assert indexed(shelves) == alone
    assert len(answers) > 20
    assert all(answers)
    assert None not in [each.poll() for each in started]


def test_the_work_of_a_dead_worker_is_still_done(shelves, started, monkeypatch):
    alone = indexed(shelves)
    share_all_work(monkeypatch)
    faults.listeners.append(lambda point: point == "workers:started" and os.kill(started[-1].pid, signal.SIGKILL))
    assert indexed(shelves) == alone
    assert started


@pytest.mark.parametrize("python", ["/no/such/python", "/bin/echo"])
def test_the_work_is_done_where_no_worker_can_run(shelves, started, monkeypatch, python):
    alone = indexed(shelves)
    share_all_work(monkeypatch)
    monkeypatch.setattr(sys, "executable", python)
    assert indexed(shelves) == alone


def run_script(notes, tmp_path, killed_at):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    return subprocess.run(
        [sys.executable, script, notes.root, killed_at], capture_output=True, text=True
    ).stdout.split()


def test_a_script_without_a_main_guard_runs_once(shelves, tmp_path):
    printed = run_script(shelves, tmp_path, "")
    assert printed.count("started") == 1
    assert printed[-1] == "14"


def test_workers_end_with_a_killed_parent(shelves, tmp_path):
    _, *pids = run_script(shelves, tmp_path, "catalog:before-commit")
    assert len(pids) == 2
    wait_until(lambda: all(map(has_ended, pids)))
    assert shelves.index().files == 14
