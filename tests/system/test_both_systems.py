"""What differs between Linux and macOS is in `system/`, and its macOS side runs here too."""

import errno
import fcntl
import os
import plistlib
import re
import sys
import time
from contextlib import nullcontext

import pytest
import yaml

from support.git import sync
from support.macos import as_on_macos
from support.processes import wait_until
from support.samples import REPOSITORY
from vault_indexer import faults
from vault_indexer.history.git import Repository
from vault_indexer.sidecar import service
from vault_indexer.system import dataless, metal, mounts, processes, services, store_file, this
from vault_indexer.system.safe_write import write_file
from vault_indexer.system.store import DeviceStore
from vault_indexer.write.writer import Writer

SYSTEM_SPECIFIC = re.compile(
    r"sys\.platform|from sys import|IS_MACOS|system\.this|\bdarwin\b|platform\.system\(\) *(==|!=|in)|hasattr\(os\b"
    r"|[\"']/(proc|sys)/|O_TMPFILE|CDLL\(None\)|sched_getaffinity|\bfsync\(|\bfcntl\b|st_flags|st_birthtime"
    r"|launchctl|systemctl|[\"'/]Library/|inotify|watchdog\.observers(?!\.api)"
)


def test_only_the_system_folder_knows_which_system_this_is():
    package = REPOSITORY / "vault_indexer"
    files = (file for file in package.rglob("*.py") if file.parent != package / "system")
    assert [(file.name, found[0]) for file in files if (found := SYSTEM_SPECIFIC.search(file.read_text()))] == []


def test_a_write_flushes_the_drive_for_its_note_its_folder_and_its_commit(repo, monkeypatch):
    flushed = as_on_macos(monkeypatch)
    log = repo.root / repo.json("log", "Booked the vet.")["path"]
    assert {each.stat().st_ino for each in (log, log.parent, repo.root / ".git")} <= set(flushed)
    assert Repository(str(repo.root)).setting("core.fsync") == "added"


def test_drafts_are_flushed_once_for_each_folder_and_before_any_is_renamed(repo, vault, monkeypatch):

    def plan(change):
        for number in range(5):
            change.write(f"new/{number}.md", b"- amber\n")

    flushed, before_renames = as_on_macos(monkeypatch), []
    faults.listeners.append(lambda point: point == "journal:applying" and before_renames.extend(flushed))
    Writer(str(repo.root), "test").apply(plan)
    assert before_renames.count((repo.root / "new").stat().st_ino) == 1
    assert (repo.root / "new/0.md").stat().st_ino not in flushed


@pytest.mark.parametrize(("code", "is_saved"), [(errno.ENOTSUP, True), (errno.EIO, False)])
def test_a_disk_without_the_full_sync_is_written_to_and_a_failing_one_is_not(tmp_path, monkeypatch, code, is_saved):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    as_on_macos(monkeypatch)
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    with nullcontext() if is_saved else pytest.raises(OSError, match=os.strerror(code)):
        write_file(tmp_path / "a", b"amber")
    assert (tmp_path / "a").exists() == is_saved


def test_the_device_store_asks_sqlite_for_the_full_sync(notes):
    DeviceStore(str(notes.root)).put("drafts", {"a": 1})
    assert store_file._open.db.execute("PRAGMA fullfsync").fetchone() == (1,)


@pytest.fixture
def offload(monkeypatch):
    """Takes a file's data away as iCloud does. Other bytes of that size stand in, and give any reader away."""
    as_on_macos(monkeypatch)
    inodes = set()
    monkeypatch.setattr(dataless, "flags_of", lambda status: 0x40000020 if status.st_ino in inodes else 0)

    def offload(path):
        status = path.stat()
        if path.is_file():
            path.write_bytes(b"x" * status.st_size)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        inodes.add(status.st_ino)

    offload.end = inodes.clear
    return offload


def test_an_offloaded_note_is_neither_read_nor_deleted_nor_written_over(devices, remote, offload):
    desk, _ = devices
    assert desk.texts("three")
    offload(desk.root / "a.md")
    assert desk.texts("three") == ["- one two three"]
    assert dataless.OFFLOADED in desk.json("status")["skipped"][0]["reason"]
    assert sync(desk).saved == []
    assert "one two three" in remote.git("show", "main:a.md")
    assert dataless.OFFLOADED in desk.run("get", "a.md", code=1).stderr
    assert dataless.OFFLOADED in desk.run("write", "a.md", "seven", code=1).stderr
    desk.write("a.md", "- downloaded\n")
    offload.end()
    assert desk.texts("downloaded")


def test_the_notes_of_an_offloaded_folder_stay_found(notes, offload):
    note = notes.write("trips/a.md", "- amber\n")
    assert notes.paths("amber")
    note.unlink()
    offload(note.parent)
    assert notes.paths("amber") == ["trips/a.md"]


def test_git_does_not_read_a_note_only_because_it_was_offloaded(repo, offload):
    os.utime(note := repo.write("a.md", "- amber\n"), (1e9, 1e9))
    repo.commit_all()
    wait_until(lambda: int(time.time() - 0.02) > int(note.stat().st_ctime))  # Git compares whole seconds.
    offload(note)
    assert Repository(str(repo.root)).uncommitted() == []
    assert not repo.is_clean, "by its own settings, git reads the file"


def test_a_macs_network_mounts_are_recognised(monkeypatch):
    as_on_macos(monkeypatch)
    table = (
        "/dev/disk3s1s1 on / (apfs, sealed, local, read-only, journaled)\n"
        "map auto_home on /System/Volumes/Data/home (autofs, automounted, nobrowse)\n"
        "//ann@nas/notes on /Volumes/notes on (old) nas (smbfs, nodev, nosuid, mounted by ann)\n"
        "ann@box: on /Users/ann/v/box (macfuse, nodev, synchronous)"
    )
    monkeypatch.setattr(mounts, "MACOS_COMMAND", ["echo", table])
    folders = ("/Users/ann/notes", "/Volumes/notes on (old) nas/x", "/Users/ann/v")
    assert list(map(mounts.remote_file_system, folders)) == [None, "smbfs", "macfuse"]


def test_linuxs_network_mounts_around_or_inside_the_vault_are_recognised(tmp_path, monkeypatch):
    table = tmp_path / "mounts"
    table.write_text(
        "a / ext4 rw\nb /mnt/my\\040nas nfs4 rw\nc /mnt/my\\040nas/local ext4 rw\nd /v/sub fuse.sshfs rw\n"
    )
    monkeypatch.setattr(this, "IS_MACOS", False)
    monkeypatch.setattr(mounts, "LINUX_TABLE", table)
    folders = ("/home", "/mnt/my nas/x", "/mnt/my nas/local/x", "/v")
    assert list(map(mounts.remote_file_system, folders)) == [None, "nfs4", None, "fuse.sshfs"]


# It refuses to load an agent for a while after it has unloaded one, as launchd does.
LAUNCHCTL = """#!/bin/sh
echo "$1" >> "$HOME/calls"
case $1 in
bootout) echo 2 > "$HOME/busy" ;;
bootstrap) read -r busy < "$HOME/busy"; [ "$busy" = 0 ] || { echo $((busy - 1)) > "$HOME/busy"; exit 5; } ;;
esac
"""


def test_a_reinstalled_agent_is_loaded_once_launchd_lets_it(notes, user, monkeypatch):
    as_on_macos(monkeypatch)
    user.write("bin/launchctl", LAUNCHCTL).chmod(0o755)
    user.write("busy", "0\n")
    monkeypatch.setenv("PATH", str(user.root / "bin"))
    monkeypatch.setenv("CODEX_HOME", "/codex")
    monkeypatch.setattr(services, "_RETRY_SECONDS", 0)
    root = str(notes.write("a.md", "amber").parent)
    assert [service.install(root).problem for _ in range(2)] == [None, None]
    assert user.read("calls").split() == ["bootstrap", "bootout", *["bootstrap"] * 3]
    [agent] = user.root.glob("Library/LaunchAgents/*.plist")
    assert plistlib.loads(agent.read_bytes())["EnvironmentVariables"]["CODEX_HOME"] == "/codex"
    assert not service.is_outdated(root)
    assert service.is_outdated(str(notes.root.rename(notes.root.with_name("moved"))))
    monkeypatch.setattr(services, "_RESTART_TRIES", 2)
    assert "when it works, run: launchctl bootstrap" in service.install(str(notes.root.with_name("moved"))).problem


def test_metal_is_hidden_only_while_llama_cpp_looks_for_devices(monkeypatch):
    as_on_macos(monkeypatch)
    with metal.hidden():
        assert os.environ["GGML_METAL_DEVICES"] == "0"
    assert "GGML_METAL_DEVICES" not in os.environ


@pytest.mark.parametrize("is_macos", {sys.platform == "darwin", True})
def test_a_processs_cpu_time_is_read(monkeypatch, is_macos):
    monkeypatch.setattr(this, "IS_MACOS", is_macos)
    assert processes.cpu_seconds(os.getpid()) == pytest.approx(time.process_time(), abs=1.5)


def test_the_workflow_runs_the_readmes_two_commands():
    readme = (REPOSITORY / "README.md").read_text()
    workflow = yaml.safe_load((REPOSITORY / ".github/workflows/readme.yml").read_text())
    steps = [step["run"] for step in workflow["jobs"]["readme"]["steps"] if "run" in step]
    commands = re.findall(r"```shell\n(.*)\n```", readme.partition("## Try it first")[2])
    assert [step.splitlines()[0].removesuffix(" | tee answer") for step in steps] == commands
