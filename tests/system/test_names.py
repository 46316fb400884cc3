"""A disk that ignores letter case and normal form, with git set up as it sets itself up on a Mac."""

import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from support.folder import Folder
from support.git import sync
from support.macos import as_on_macos, folding_disk, needs_names_told_apart
from vault_indexer import Vault, places
from vault_indexer.history.git import Repository
from vault_indexer.history.log import life_of_note
from vault_indexer.index.library import Library
from vault_indexer.notes.walk import Tree
from vault_indexer.system import names, working_copy

NFC, NFD = "Caf\u00e9", "Cafe\u0301"


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    with folding_disk(tmp_path_factory.mktemp("folding").resolve()) as mount:
        yield mount


@pytest.fixture
def mac(disk, tmp_path, monkeypatch, no_model):
    as_on_macos(monkeypatch)
    notes = Folder(Path(tempfile.mkdtemp(dir=disk), "Notes"))
    notes.git("init", "-q", f"--separate-git-dir={tmp_path / 'git'}")  # FUSE is slow.
    notes.git("config", "core.ignorecase", "true")
    notes.git("config", "core.precomposeunicode", "true")
    return notes


def committed(notes):
    return [name for name in notes.git("ls-tree", "-rz", "--name-only", "HEAD").split("\0") if name.endswith(".md")]


def rename(notes, old, new):
    """Linux takes a rename between two spellings of one file for nothing to do."""
    (notes.root / old).rename(notes.root / "between")
    (notes.root / "between").rename(notes.root / new)


@pytest.mark.parametrize(("in_git", "on_disk"), [(f"{NFC}.md", f"{NFD}.md"), ("todo.md", "TODO.md")])
def test_a_note_keeps_one_name_in_git_and_its_history(mac, in_git, on_disk):
    mac.write(in_git, "- amber\n")
    mac.run("checkpoint", "first")
    rename(mac, in_git, on_disk)
    mac.write(on_disk, "- amber\n- beryl\n")
    mac.run("write", in_git, "coral")
    assert committed(mac) == [in_git]
    assert mac.git("show", f"HEAD~:{in_git}") == "- amber\n- beryl\n", "the hand edit has a commit of its own"
    assert mac.is_clean
    assert len(list(life_of_note(Repository(str(mac.root)), on_disk))) == 3
    mac.run("checkpoint", "restore", "first")
    assert mac.read(on_disk) == "- amber\n"
    assert committed(mac) == [in_git]


def test_a_new_note_is_committed_composed_and_in_the_folder_that_git_knows(mac):
    mac.write("work/a.md", "- amber\n")
    mac.commit_all()
    rename(mac, "work", "Work")
    mac.write(f"Work/{NFD}.md", "- beryl\n")
    repository = Repository(str(mac.root))
    assert repository.uncommitted() == [f"Work/{NFD}.md"]
    repository.commit(repository.uncommitted(), "Add a note")
    assert committed(mac) == [f"work/{NFC}.md", "work/a.md"]
    assert repository.tracked() == {f"Work/{NFD}.md", "Work/a.md"}


def test_a_decomposed_name_from_linux_stays_and_is_no_endless_change(mac):
    mac.write(path := f"{NFD}.md", "- amber\n")
    subprocess.run(["git", "update-index", "--add", "--stdin"], cwd=mac.root, input=path, text=True, check=True)
    mac.git("commit", "-qm", "From Linux")
    assert Repository(str(mac.root)).uncommitted() == []
    mac.run("write", f"{NFC}.md", "beryl")
    assert committed(mac) == [path]


def test_a_mac_and_a_linux_device_converge_on_one_name(mac, remote, tmp_path):
    mac.write(f"{NFD}.md", "- amber\n")
    mac.write("todo.md", "- one\n")
    mac.run("remote", remote.root)
    sync(mac)
    linux = Folder(tmp_path / "linux")
    linux.git("clone", "-q", str(remote.root), ".")
    linux.run("write", "todo.md", "two")
    sync(linux)
    rename(mac, "todo.md", "TODO.md")
    mac.run("write", "TODO.md", "three")
    mac.run("write", f"{NFC}.md", "beryl")
    assert [sync(device).error for device in (mac, linux)] == [None, None]
    assert committed(linux) == [f"{NFC}.md", "todo.md"]
    assert {"one", "two", "three"} <= set(linux.read("todo.md").split())


def test_a_deleted_note_leaves_git_under_the_name_that_it_had_there(mac):
    mac.write("todo.md", "- amber\n")
    mac.commit_all()
    (mac.root / "todo.md").unlink()
    Repository(str(mac.root)).commit(["TODO.md"], "Remove a note")
    assert committed(mac) == []


def test_an_ignore_rule_holds_for_the_other_normal_form(mac):
    mac.write(".gitignore", f"{NFC}/\n")
    mac.write(path := f"{NFD}/a.md", "- amber\n")
    assert Repository(str(mac.root)).ignored([path]) == {path}


def test_two_notes_from_linux_that_are_one_file_here_do_not_overwrite_each_other(mac, tmp_path):
    linux = Folder(tmp_path / "blobs")
    for name, text in (("TODO.md", "- amber\n"), ("todo.md", "- beryl\n")):
        blob = mac.git("hash-object", "-w", linux.write("text", text)).strip()
        mac.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
    mac.git("commit", "-qm", "From Linux")
    mac.write("todo.md", "- beryl\n")
    assert "one file on this disk" in mac.json("checkpoint", "now")["uncommitted"]
    assert "one file on this disk" in mac.json("write", "todo.md", "coral")["uncommitted"]
    assert mac.git("show", "HEAD:TODO.md") == "- amber\n"
    mac.git("mv", "todo.md", "other.md")
    mac.git("restore", "TODO.md", "other.md")
    assert (mac.read("TODO.md"), mac.read("other.md")) == ("- amber\n", "- beryl\n"), "the advice works"


def test_a_renamed_note_is_indexed_once_when_events_name_both_spellings(mac):
    mac.write("todo.md", "- amber\n")
    with closing(Library(str(mac.root))) as library, Vault(library) as vault:
        vault.status()
        rename(mac, "todo.md", "TODO.md")
        library.changes = lambda: ["todo.md", "TODO.md"]
        assert [hit.path for hit in vault.search("amber", mode="keyword").results] == ["TODO.md"]
        assert vault.get("Todo.md").path == "TODO.md"


def test_a_vault_is_one_under_every_spelling_of_its_path(mac):
    root = Folder(mac.root / NFD).root
    other = str(mac.root.with_name("notes") / NFC.upper())
    assert places.find_vault(other) == str(root)
    assert Tree(str(mac.root)).relative(f"{other}/new.md") == f"{NFD}/new.md"


def test_a_vault_whose_folder_changes_case_keeps_its_state(mac):
    before = working_copy.state_folder(str(mac.root))
    os.rename(mac.root, between := mac.root.with_name("between"))
    os.rename(between, after := mac.root.with_name("NOTES"))
    assert working_copy.state_folder(places.find_vault(mac.root)) == before
    assert working_copy.label_of(str(after)).path == str(after)


def test_a_path_rule_holds_in_either_normal_form(notes):
    tree = Tree(str(notes.root), [f"{NFC}/drafts/"], scopes={f"{NFC}/": "user:ann"})
    assert tree.scope_of(f"{NFD}/a.md") == "user:ann"
    assert not tree.admits(f"{NFD}/drafts/a.md", is_folder=False)


def test_what_apple_leaves_uncomposed_stays_so(monkeypatch):
    as_on_macos(monkeypatch)
    assert names.composed(f"{NFD} \u2126 \uf900") == f"{NFC} \u2126 \uf900"


def test_a_disk_that_tells_spellings_apart_keeps_each_as_a_note(repo, tmp_path):
    needs_names_told_apart(tmp_path)
    paths = sorted([f"{NFC}.md", f"{NFD}.md", "todo.md", "TODO.md"])
    for path in paths:
        repo.write(path, f"- amber {len(path)}\n")
    repo.run("checkpoint", "all")
    assert set(committed(repo)) >= set(paths)
    assert sorted(Tree(str(repo.root)).scan(paths).notes) == paths
