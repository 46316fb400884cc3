import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.folder import Folder
from support.processes import watching
from support.samples import MEMORY_DISK
from vault_indexer import faults, places
from vault_indexer.edits.drafts import Draft, Drafts
from vault_indexer.sidecar import service
from vault_indexer.system import recognition, services, store_file, working_copy

pytestmark = pytest.mark.usefixtures("no_model")


@pytest.fixture(params=["git", "no git", "no birth times"])
def lived_in(request, monkeypatch):
    if request.param == "no birth times":
        monkeypatch.setattr(recognition, "birth_of", lambda _: 0)
    folder = request.getfixturevalue("notes" if request.param == "no git" else "repo")
    folder.run("config", "set", "recall.capture", "false")
    folder.run("log", "Quillon has narcolepsy")
    folder.search("narcolepsy")
    Drafts(str(folder.root)).keep(Draft("a.md", "", "Much work."), "")
    return folder


@pytest.fixture
def other_disk(tmp_path):
    writable = [folder for folder in (MEMORY_DISK, tempfile.gettempdir()) if os.access(folder, os.W_OK)]
    others = [folder for folder in writable if os.stat(folder).st_dev != tmp_path.stat().st_dev]
    if not others:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir=others[0]) as folder:
        yield Path(folder)


def moved(folder, target):
    subprocess.run(["mv", folder.root, target], check=True)
    return Folder(target)


def copied(folder, target):
    subprocess.run(["cp", "-a", folder.root, target], check=True)
    return Folder(target)


def inheritance(folder):
    """Whether it has the first vault's setting, its draft and its undo."""
    has_setting = folder.run("config", "get", "recall.capture").stdout.strip() == "false"
    return [has_setting, bool(Drafts(str(folder.root)).all()), "Log an" in folder.run("undo", "--list").stdout]


ALL, NOTHING = [True] * 3, [False] * 3


def test_state_and_settings_follow_a_rename(lived_in, tmp_path, home):
    renamed = moved(lived_in, tmp_path / "renamed")
    assert inheritance(renamed) == ALL
    renamed.run("forget", "--about", "narcolepsy", "--yes")
    assert not any(b"narcolepsy" in file.read_bytes() for file in (home / "cache").rglob("catalog.db*"))
    assert renamed.json("clean", "--gone")["vaults"] == []
    renamed.run("config", "unset", "recall.capture")
    assert inheritance(renamed)[0] is False


def test_they_follow_a_move_to_another_disk(lived_in, other_disk):
    assert inheritance(moved(lived_in, other_disk / "notes")) == ALL


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_copy_on_another_disk_takes_nothing_from_its_original(lived_in, other_disk, tmp_path, is_renamed):
    copy = copied(lived_in, other_disk / "notes")
    original = moved(lived_in, tmp_path / "renamed") if is_renamed else lived_in
    assert inheritance(copy) == NOTHING
    assert inheritance(original) == ALL


def test_a_copy_is_another_vault_even_once_its_original_is_gone(lived_in, tmp_path):
    copy = copied(lived_in, tmp_path / "copy")
    shutil.rmtree(lived_in.root)
    assert inheritance(copy) == NOTHING


def test_a_vault_that_is_restored_to_its_path_carries_on(lived_in, tmp_path):
    backup = copied(lived_in, tmp_path / "backup")
    shutil.rmtree(lived_in.root)
    assert inheritance(copied(backup, lived_in.root)) == ALL
    assert inheritance(backup) == NOTHING


def test_a_new_folder_that_may_have_a_deleted_ones_inode_inherits_nothing(lived_in, tmp_path):
    shutil.rmtree(lived_in.root)
    new = Folder(tmp_path / "new")
    new.run("init")
    assert inheritance(new) == NOTHING


def test_a_new_vault_at_the_old_path_does_not_take_what_a_moved_one_has_yet_to_claim(lived_in, tmp_path):
    renamed, new = moved(lived_in, tmp_path / "renamed"), Folder(lived_in.root)
    new.run("init")
    assert inheritance(new) == NOTHING
    assert inheritance(renamed) == ALL
    assert inheritance(new) == NOTHING


def test_an_empty_folder_at_its_path_is_taken_for_an_unmounted_disk(lived_in, tmp_path):
    away, empty = moved(lived_in, Folder(tmp_path / "disk").root / "away"), Folder(lived_in.root)
    assert "mount its disk" in empty.run("search", "narcolepsy", code=1).stderr
    assert inheritance(away) == ALL


def test_two_vaults_that_swap_names_keep_their_own(lived_in, tmp_path):
    other = Folder(tmp_path / "other")
    other.run("init")
    other.run("config", "set", "recall.hand_over", "off")
    aside = moved(lived_in, tmp_path / "aside")
    second, first = moved(other, lived_in.root), moved(aside, other.root)
    assert inheritance(first) == ALL
    assert inheritance(second) == NOTHING
    assert [each.run("config", "get", "recall.hand_over").stdout.strip() for each in (first, second)] == [
        "device",
        "off",
    ]


def test_a_home_that_is_copied_whole_keeps_it_all(lived_in, home, tmp_path):
    store_file.close()
    for folder in (lived_in.root, home):
        shutil.copytree(folder, tmp_path / "new")
        shutil.rmtree(folder)
        (tmp_path / "new").rename(folder)
    assert inheritance(lived_in) == ALL


def test_a_symlink_at_the_old_path_is_the_same_vault(lived_in, tmp_path):
    renamed = moved(lived_in, tmp_path / "renamed")
    lived_in.root.symlink_to(renamed.root)
    assert "false" in lived_in.run("config", "get", "recall.capture").stdout
    lived_in.root.unlink()
    assert inheritance(renamed) == ALL


def test_a_bind_mount_is_the_same_vault_with_the_same_lock(lived_in, tmp_path):
    mounted = Folder(tmp_path / "mounted")
    if sys.platform != "linux" or subprocess.run(["mount", "--bind", lived_in.root, mounted.root]).returncode:
        pytest.skip("a bind mount needs root")
    try:
        assert working_copy.state_folder(str(mounted.root)) == working_copy.state_folder(str(lived_in.root))
        assert inheritance(mounted) == ALL
        mounted.run("config", "set", "recall.hand_over", "off")
    finally:
        subprocess.run(["umount", mounted.root], check=True)
    assert lived_in.run("config", "get", "recall.hand_over").stdout.strip() == "off"


def test_a_table_written_by_hand_follows_with_its_comments_and_nothing_else_changes(notes, user_config, tmp_path):
    text = (
        "# Don't \"tidy\" this.\r\n[notes]\r\nexclude = ['{0}']\r\n"
        "[vaults.{1}.search] # mine\r\nlimit = 3\r\n[vaults.{1}]\r\nrecall.capture = false\r\n"
    )
    file = user_config(text.format(notes.root, f"'{notes.root}'"))
    notes.run("config", "get", "search.limit")
    renamed = moved(notes, tmp_path / 'new "name"')
    assert renamed.run("config", "get", "search.limit").stdout.strip() == "3"
    assert file.read_bytes().decode() == text.format(notes.root, f'"{tmp_path}/new \\"name\\""')


def test_settings_follow_although_the_config_cannot_be_edited(lived_in, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("vault_indexer.system.device_tables.write_file", refuse)
    assert inheritance(moved(lived_in, tmp_path / "renamed")) == ALL


def test_a_crash_between_the_table_and_the_label_loses_nothing(lived_in, tmp_path):
    def crash(point):
        if point == "label:table-renamed":
            raise KeyboardInterrupt

    renamed = moved(lived_in, tmp_path / "renamed")
    faults.listeners.append(crash)
    with pytest.raises(KeyboardInterrupt):
        renamed.open()
    faults.listeners.clear()
    assert inheritance(renamed) == ALL


def test_the_state_of_a_release_without_labels_is_claimed_by_its_path(notes):
    state = Path(places.user_state_folder(), "vaults", places.vault_key(str(notes.root)))
    Folder(state).write("drafts/ab.json", '["a.md", "", "Much work."]')
    assert Drafts(str(notes.root)).all()


def test_searching_writes_nothing_in_the_folder(lived_in, tmp_path):
    renamed = moved(lived_in, tmp_path / "renamed")

    def stamps():
        return {path: path.stat().st_ctime_ns for path in (renamed.root, *renamed.root.rglob("*"))}

    before = stamps()
    assert renamed.texts("narcolepsy")
    assert stamps() == before


def test_a_sidecar_leaves_when_its_vault_has_moved(repo, tmp_path):
    with watching(repo) as process:
        renamed = moved(repo, tmp_path / "renamed")
        renamed.write("a.md", "The kiln is hot.\n")
        assert "kiln is hot" in renamed.run("search", "kiln").stdout
        assert process.wait(30) == 0


def test_the_service_of_a_moved_vault_is_found_and_mended(repo, user, tmp_path, monkeypatch):
    monkeypatch.setattr(services, "_run", lambda _: None)
    unit = Path(service.install(str(repo.root)).path)
    assert "service" not in repo.run("doctor").stdout
    renamed = moved(repo, tmp_path / "renamed")
    assert "service" in renamed.json("doctor", "--fix")["repaired"]
    assert str(renamed.root) in unit.read_text()
    assert list(unit.parent.iterdir()) == [unit]
