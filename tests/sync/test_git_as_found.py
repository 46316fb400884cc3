"""Git as people really have it: secrets, large files, filters, hooks and odd states."""

import io
import re
import subprocess

import pytest

from support.folder import Folder
from support.git import converge, sync
from support.samples import TOKEN
from vault_indexer import Vault
from vault_indexer.errors import Refused
from vault_indexer.sync import outgoing
from vault_indexer.write import hand_edits, leaks

ROT13 = "tr A-Za-z N-ZA-Mn-za-m"


def sent(remote):
    return remote.git("log", "--all", "-p")


def follow_the_advice(device, error):
    subprocess.run(re.search(r"`(git [^`]+)`", error)[1], shell=True, cwd=device.root, check=True)


@pytest.fixture
def small_limit(monkeypatch):
    for module in (hand_edits, outgoing):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 5000)


def test_a_secret_holds_back_its_own_file_and_every_line_is_named(devices, remote, tmp_path):
    desk, laptop = devices
    laptop.run("log", "Bought lamp oil")
    sync(laptop)
    desk.write("keys.md", f"{TOKEN}\nfine\n{TOKEN}\n")
    desk.write("roof.md", "Slate tiles.\n")
    report = sync(desk)
    assert report.pushed and report.pulled and report.held_back == ["keys.md"] and "keys.md:1,3 " in report.error
    assert "Slate" in sent(remote) and TOKEN not in sent(remote)
    assert "keys.md" in desk.json("checkpoint", "x")["uncommitted"]
    assert desk.json("backup", tmp_path / "a.bundle")["left_out"] == ["keys.md"]


def test_a_held_back_note_still_gets_the_other_devices_lines(devices, remote):
    desk, laptop = devices
    before = desk.read("a.md")
    desk.write("a.md", f"- key {TOKEN}\n{before}")
    for line in ("- seven\n", "- eight\n"):
        laptop.write("a.md", laptop.read("a.md") + line)
        sync(laptop)
        assert sync(desk).pulled == ["a.md"]
    assert desk.read("a.md") == f"- key {TOKEN}\n{before}- seven\n- eight\n" and TOKEN not in sent(remote)
    desk.write("a.md", desk.read("a.md").replace(TOKEN, "gone"))
    assert converge(desk, laptop) == [] and laptop.read("a.md") == f"- key gone\n{before}- seven\n- eight\n"


def test_a_secret_that_was_pushed_before_does_not_stop_its_note_from_moving(devices):
    desk, _ = devices
    desk.write("keys.md", f"{TOKEN}\n")
    desk.commit_all()
    desk.git("push", "-q")
    desk.git("mv", "keys.md", "old.md")
    desk.write("old.md", f"More.\n{TOKEN}\n")
    desk.commit_all()
    desk.write("old.md", f"More.\n{TOKEN}\nAnd more.\n")
    assert sync(desk).error is None and desk.is_clean


def test_a_secret_in_an_earlier_unpushed_version_is_found(devices, remote):
    desk, _ = devices
    for text in ("- one\n", f"- one\n- {TOKEN}\n", "- one\n- two\n"):
        desk.write("log.md", text)
        desk.commit_all()
    follow_the_advice(desk, sync(desk).error)
    assert sync(desk).error is None and "two" in sent(remote) and TOKEN not in sent(remote)


def test_a_long_text_is_scanned_in_chunks_and_a_video_is_not_read_to_its_end(monkeypatch):
    monkeypatch.setattr(leaks, "CHUNK_BYTES", 20_000)
    text = b"line\n" * 3998 + TOKEN.encode() + b"\n" + b"line\n" * 9000 + TOKEN.encode()
    assert {secret.line for secret, _ in leaks.secrets_in_stream(io.BytesIO(text))} == {3999, 13_000}
    video = io.BytesIO(bytes(100_000))
    assert list(leaks.secrets_in_stream(video)) == [] and video.tell() == 20_000


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_file_that_hosts_refuse_is_left_out_and_named(devices, small_limit, is_committed):
    desk, laptop = devices
    desk.write("talk.mp4", bytes(6000))
    desk.write("talk.md", "Slides are done.\n")
    if is_committed:
        desk.commit_all()
        follow_the_advice(desk, sync(desk).error)
    report = sync(desk)
    assert report.pushed and report.held_back == ["talk.mp4"] and "100 MB" in report.error
    assert sync(laptop).pulled == ["talk.md"] and len(desk.files()["talk.mp4"]) == 6000


def test_window_state_is_not_added_and_where_it_is_tracked_breeds_no_copies(devices):
    desk, laptop = devices
    desk.write(".gitignore", "*.log\n")
    desk.write(state := ".obsidian/workspace.json", "{}")
    assert sync(desk).saved == [".gitignore"]
    desk.git("add", state)
    converge(desk, laptop)
    for device in devices:
        device.write(state, f'{{"open": "{device.root.name}"}}')
    assert converge(desk, laptop) == [] and not any("conflict" in name for name in desk.files())


def test_a_write_on_no_branch_is_not_left_behind(repo, vault):
    repo.git("checkout", "-q", "--detach")
    assert "no branch" in vault.facts.store("The spare key is with Otto.").uncommitted
    assert "no branch" in repo.run("doctor").stdout
    repo.git("switch", "-q", "main")
    assert repo.texts("Otto")


def test_a_write_during_a_rebase_is_refused(repo, vault):
    vault.log("one")
    subprocess.run(["git", "rebase", "--exec", "false", "HEAD~1"], cwd=repo.root, capture_output=True)
    before = repo.files()
    with pytest.raises(Refused, match="rebase"):
        vault.log("two")
    assert repo.files() == before


def test_notes_behind_a_filter_are_merged_and_restored_as_text(devices, remote):
    desk, laptop = devices
    for direction in ("clean", "smudge"):
        desk.git("config", "--global", f"filter.cipher.{direction}", ROT13)
    desk.write(".gitattributes", "diary.md filter=cipher\n")
    desk.write("diary.md", "- 09:00 Kiln.\n")
    converge(desk, laptop)
    desk.run("checkpoint", "start")
    desk.write("diary.md", "- 09:00 Kiln.\n- 11:00 Glaze.\n")
    laptop.write("diary.md", "- 09:00 Kiln.\n- 10:00 Clay.\n")
    assert converge(desk, laptop) == [] and desk.read("diary.md") == "- 09:00 Kiln.\n- 10:00 Clay.\n- 11:00 Glaze.\n"
    assert "Glaze" not in remote.git("show", "main:diary.md")
    desk.run("checkpoint", "restore", "start")
    assert desk.read("diary.md") == "- 09:00 Kiln.\n"


def test_a_restored_note_has_the_line_endings_that_git_checks_out(repo, vault):
    repo.git("config", "core.autocrlf", "true")
    repo.write("a.md", "one\r\ntwo\r\n")
    vault.history.checkpoint("start")
    repo.write("a.md", "three\r\n")
    vault.history.restore("start")
    assert repo.read("a.md") == "one\r\ntwo\r\n"


def test_a_formatting_hook_leaves_nothing_half_staged(repo, vault):
    hook = '#!/bin/sh\nfor f in $(git diff --cached --name-only); do echo >> "$f"; git add "$f"; done\n'
    repo.write(".git/hooks/pre-commit", hook).chmod(0o755)
    assert vault.log("one").commit and vault.log("two").commit and repo.is_clean


def test_a_new_remote_replaces_the_address_for_pushing_too(devices, remote, tmp_path):
    desk, _ = devices
    (new := Folder(tmp_path / "new.git")).git("init", "--bare", "-q")
    desk.git("remote", "set-url", "--push", "origin", str(remote.root))
    desk.run("remote", new.root)
    desk.run("log", "Moved house")
    assert sync(desk).pushed and "Moved house" in sent(new) and "Moved house" not in sent(remote)


def test_squashing_in_the_users_merge_options_does_not_stall_a_pull(devices):
    desk, laptop = devices
    laptop.git("config", "branch.main.mergeoptions", "--squash")
    desk.run("log", "Fired")
    converge(desk, laptop)
    assert laptop.git("rev-parse", "HEAD") == desk.git("rev-parse", "HEAD")


def test_a_shallow_clone_syncs_and_is_told_what_a_backup_needs(devices, remote, tmp_path):
    desk, _ = devices
    (shallow := Folder(tmp_path / "shallow")).git("clone", "-q", "--depth", "1", f"file://{remote.root}", ".")
    desk.run("log", "Fired")
    shallow.run("log", "Glazed")
    converge(desk, shallow)
    follow_the_advice(shallow, shallow.run("backup", tmp_path / "a.bundle", code=1).stderr)
    shallow.run("backup", tmp_path / "a.bundle")
    Vault.restore(tmp_path / "a.bundle", tmp_path / "restored")
    assert Folder(tmp_path / "restored").files() == desk.files()


def test_a_backup_names_ignored_files_and_the_contents_of_lfs(repo, vault, tmp_path):
    repo.write(".gitattributes", "*.png filter=lfs\n")
    repo.write(".gitignore", "*.pdf\n")
    for name in ("a.png", "b.pdf"):
        repo.write(name, "data")
    assert vault.backup(tmp_path / "a.bundle").left_out == ["a.png", "b.pdf"]


def test_a_backup_that_would_not_restore_is_not_written(repo, tmp_path):
    repo.run("log", "one")
    repo.run("log", "two")
    repo.write(".git/info/grafts", repo.git("rev-parse", "HEAD"))
    assert "would not restore" in repo.run("backup", tmp_path / "a.bundle", code=1).stderr
    assert not (tmp_path / "a.bundle").exists()


def test_a_dry_run_says_what_would_go_and_come_and_changes_nothing(devices, remote):
    desk, laptop = devices
    laptop.write("theirs.md", "Theirs.\n")
    sync(laptop)
    desk.write("ours.md", "Ours.\n")
    before = desk.files(), desk.git("rev-parse", "HEAD"), sent(remote)
    assert desk.run("sync", "--dry-run").stdout.split() == ["Would", "send", "ours.md", "Would", "pull", "theirs.md"]
    assert (desk.files(), desk.git("rev-parse", "HEAD"), sent(remote)) == before


def test_a_backup_restores_where_a_filter_cannot_fetch_its_files(repo, vault, tmp_path):
    """The filter does what Git LFS does with a pointer whose file no remote has."""
    repo.write(".gitattributes", "*.png filter=lfs\n")
    repo.write("pic.png", "a pointer")
    repo.git("config", "--global", "filter.lfs.smudge", 'test -n "$GIT_LFS_SKIP_SMUDGE" && cat')
    repo.git("config", "--global", "filter.lfs.clean", "cat")
    repo.git("config", "--global", "filter.lfs.required", "true")
    vault.backup(tmp_path / "notes.bundle")
    Vault.restore(tmp_path / "notes.bundle", tmp_path / "restored")
    assert (tmp_path / "restored/pic.png").read_text() == "a pointer"


def test_status_tells_a_file_that_is_held_back_from_a_sync_that_failed(devices, remote):
    desk, _ = devices
    desk.write("keys.md", f"token: {TOKEN}\n")
    sync(desk)
    assert "Held back" in (status := desk.run("status").stdout) and "failed" not in status
    remote.root.rename(remote.root.with_name("gone"))
    sync(desk)
    assert "Sync failed" in desk.run("status").stdout
