"""A fault at every step of a change of several files: afterwards the vault holds all of it or none."""

import errno
import itertools
import os
import shutil
from contextlib import suppress

import pytest

from support.processes import run_killed_at
from vault_indexer import VaultError, faults, places
from vault_indexer.errors import Conflict
from vault_indexer.system import working_copy
from vault_indexer.write.writer import Writer

MOVE = ("tools/Kiln.md", "shed/Oven.md")


@pytest.fixture
def scene(repo, tmp_path):
    """Gives a way to start over, and the vault's files before and after the move."""
    repo.write("tools/Kiln.md", "The kiln.\n")
    repo.write("a.md", "See [[Kiln]].\n")
    repo.write("b.md", "And [[tools/Kiln]].\n")
    repo.commit_all()
    with repo.open() as vault:
        vault.log("acknowledged earlier")
    repo.write("a.md", "See [[Kiln]], by hand.\n")
    saved, before = shutil.copytree(repo.root, tmp_path / "saved"), repo.files()

    def reset():
        for folder in (repo.root, working_copy.state_folder(str(repo.root))):
            shutil.rmtree(folder)
        shutil.copytree(saved, repo.root)
        places.make_private(working_copy.state_folder(str(repo.root)))

    with repo.open() as vault:
        vault.notes.move(*MOVE)
    return reset, before, repo.files()


def outcome(repo, before, after):
    """Any read settles the journal."""
    with repo.open() as vault:
        assert vault.search("acknowledged", mode="keyword").results
        assert repo.files() in (before, after)
        is_done = repo.files() == after
        if is_done:
            vault.history.undo()
            assert repo.files() == before
    repo.git("fsck", "--no-dangling")
    return is_done


@pytest.mark.slow
def test_a_kill_at_every_step(repo, scene):
    reset, before, after = scene
    seen = {}
    for number in itertools.count(1):
        reset()
        repo.search("warm")
        if not (point := run_killed_at(repo, number, "mv", *MOVE)):
            break
        repo.search("settle")
        if repo.files() == after:
            assert repo.is_clean and repo.git("log", "--format=%s").count("Move a note") == 1, point
        seen.setdefault(point, set()).add(outcome(repo, before, after))
    assert seen["journal:staging"] == {False}
    assert seen["write:before-sync"] == {False, True}  # The working copy's label is written again afterwards.
    assert seen["journal:applying"] == seen["journal:file-in-place"] == seen["journal:written"] == {True}
    assert seen["git:staged"] == seen["git:committed"] == {False, True}


@pytest.mark.slow
@pytest.mark.parametrize("code,lasting", [(errno.EIO, False), (errno.ENOSPC, True)], ids=["I/O error", "full disk"])
def test_an_error_from_every_call_that_writes(repo, scene, monkeypatch, code, lasting):
    reset, before, after = scene
    calls, failing_at, outcomes = 0, 0, set()

    def fail(*_):
        nonlocal calls
        calls += 1
        if failing_at and (calls == failing_at or (lasting and calls > failing_at)):
            raise OSError(code, os.strerror(code))

    def failing(function):
        return lambda *args, **options: fail() or function(*args, **options)

    for number in itertools.count(1):
        reset()
        with repo.open() as vault:
            vault.status()
            calls, failing_at, acknowledged = 0, number, False
            with monkeypatch.context() as patch:
                for name in ("fsync", "replace", "unlink", "mkdir"):
                    patch.setattr(os, name, failing(getattr(os, name)))
                patch.setattr(faults, "listeners", [fail])
                with suppress(VaultError, OSError):
                    acknowledged = bool(vault.notes.move(*MOVE))
        is_done = outcome(repo, before, after)
        assert is_done or not acknowledged, number
        outcomes.add((acknowledged, is_done))
        if calls < number:
            break
    assert number > 30 and outcomes == {(False, False), (False, True), (True, True)}


def test_an_editor_saving_in_the_middle_loses_nothing(repo, scene):
    reset, _, after = scene
    reset()
    saves = ["And [[tools/Kiln]], saved just now.\n"]
    faults.listeners.append(
        lambda point: point == "journal:file-in-place" and saves and repo.write("b.md", saves.pop())
    )
    with repo.open() as vault:
        vault.notes.move(*MOVE)
    assert repo.files() == after | {"b.md": b"And [[shed/Oven]], saved just now.\n"} and repo.is_clean


@pytest.mark.slow
@pytest.mark.parametrize("name,is_done", [("a.md", True), ("b.md", False)])
def test_an_edit_between_a_crash_and_the_next_command_is_kept(repo, scene, name, is_done):
    reset, before, after = scene
    for number in itertools.count(1):
        reset()
        if run_killed_at(repo, number, "mv", *MOVE) == "journal:file-in-place":
            break
    repo.write(name, "typed after the crash\n")
    repo.search("settle")
    assert repo.files() == (after if is_done else before) | {name: b"typed after the crash\n"}


def test_a_file_that_never_holds_still_is_reported(repo):
    def plan(change):
        change.write("a.md", (change.read("a.md") or b"") + b"ours")
        repo.write("a.md", os.urandom(4).hex())

    with pytest.raises(Conflict):
        Writer(str(repo.root), "test").apply(plan)
    assert "ours" not in repo.read("a.md") and len(repo.files()) == 4


def test_a_garbled_journal_blocks_nothing(repo, vault):
    vault.log("one")
    for name in ("applying", "written"):
        with open(os.path.join(working_copy.journal_folder(str(repo.root)), name), "wb") as file:
            file.write(b"\xa5" * 40)
    assert vault.log("two").commit
