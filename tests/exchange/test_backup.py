import subprocess
import tracemalloc
from pathlib import Path

import pyrage
import pytest

from support.folder import Folder
from support.git import sync
from vault_indexer import Vault
from vault_indexer.errors import VaultError
from vault_indexer.system.store import DeviceStore
from vault_indexer.system.working_copy import state_folder

TOKEN = "ghp_" + "x7" * 18
PRIVATE = {"diary/a.md": b"\xef\xbb\xbfOne.\r\n", 'own [1]*"ü.md': b"Two.\n", "nested/c.md": b"Three.\n"}


@pytest.fixture
def lacking_in_git(repo):
    repo.write(".gitignore", "diary/\n")
    repo.write(".git/info/exclude", "own*\n")
    Folder(repo.root / "nested").git("init", "-q")
    for path, data in PRIVATE.items():
        repo.write(path, data)
    return repo


@pytest.fixture
def encrypted(tmp_path):
    """Backs a vault up to a key, and gives a function that restores it."""
    key = pyrage.x25519.Identity.generate()
    (tmp_path / "key.txt").write_text(f"{key}\n")

    def back_up(repo):
        done = repo.json("backup", tmp_path / "a.age", "--recipient", key.to_public())
        return done, lambda: repo.run("restore", done["path"], tmp_path / "back", "--identity", tmp_path / "key.txt")

    return back_up


def objects(folder):
    return folder.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")


def test_notes_that_git_lacks_are_restored_and_never_pushed(lacking_in_git, remote, tmp_path):
    repo = lacking_in_git
    repo.write("diary/scan.pdf", "x")
    assert repo.json("backup", tmp_path / "a.bundle")["left_out"] == ["diary/scan.pdf", "nested/.git/"]
    assert repo.git("hash-object", "--no-filters", "diary/a.md") not in objects(repo)
    back = Folder(Path(Vault.restore(tmp_path / "a.bundle", tmp_path / "back").root))
    assert {path: back.files().get(path) for path in PRIVATE} == PRIVATE and back.is_clean
    back.run("remote", remote.root)
    assert sync(back).pushed and objects(remote) == objects(back)
    assert remote.git("ls-tree", "-r", "--name-only", "main") == repo.git("ls-files")


def test_ignored_notes_come_out_of_a_backup_with_git_alone(lacking_in_git, tmp_path):
    lacking_in_git.run("backup", tmp_path / "a.bundle")
    steps = "git fetch origin refs/vault/ignored && git restore --source FETCH_HEAD --overlay ."
    subprocess.run(f"git clone a.bundle by-hand && cd by-hand && {steps}", shell=True, cwd=tmp_path, check=True)
    assert Folder(tmp_path / "by-hand").files() == lacking_in_git.files()


def test_only_an_encrypted_backup_holds_secrets_and_the_key(lacking_in_git, vault, encrypted, tmp_path):
    repo, key_file = lacking_in_git, Path(vault.credentials.key_file)
    vault.credentials.set("shop", "sesame")
    for path in ("MEMORY.md", "keys.md", "diary/keys.md"):
        repo.write(path, f"token: {TOKEN}\n")
    assert "lacks the key" in repo.run("backup", tmp_path / "warned.bundle").stderr
    plain = vault.backup(tmp_path / "a.bundle")
    assert not plain.has_key and {"MEMORY.md", "keys.md", "diary/keys.md"} <= set(plain.left_out)
    (mirror := Folder(tmp_path / "mirror")).git("clone", "-q", "--mirror", plain.path, ".")
    assert repo.git("hash-object", "keys.md") not in objects(mirror) and "vault/key" not in mirror.git("show-ref")

    done, restore = encrypted(repo)
    assert done["has_key"] and done["left_out"] == ["nested/.git/"] and done["held_back"] == []
    key_id = repo.git("hash-object", str(key_file))
    key_file.unlink()
    assert not restore().stderr
    back = Folder(tmp_path / "back")
    assert back.files() == repo.files() and back.run("credential", "get", "shop").stdout.strip() == "sesame"
    assert key_file.stat().st_mode & 0o777 == 0o600 and key_id not in objects(back)
    assert back.git("status", "--porcelain").splitlines() == [" M MEMORY.md", "?? keys.md"]


def test_a_restore_keeps_a_different_key_and_says_how_to_use_the_backups(repo, vault, encrypted, tmp_path):
    vault.credentials.set("shop", "sesame")
    _, restore = encrypted(repo)
    (key_file := Path(vault.credentials.key_file)).write_text(other := f"{pyrage.x25519.Identity.generate()}\n")
    advice = restore().stderr.split("`")[1].split()[1:]
    assert key_file.read_text() == other
    (back := Folder(tmp_path / "back")).run(*advice)
    assert back.run("credential", "get", "shop").stdout.strip() == "sesame"


@pytest.mark.parametrize(
    ("file", "rule"),
    [
        ("diary/.gitignore", "*"),
        ("diary/.gitignore", "/day-*.md"),
        (".git/info/exclude", "day-*"),
        ("../all", "diary/"),
    ],
)
def test_a_rule_of_the_old_device_still_covers_new_notes_after_a_restore(repo, tmp_path, file, rule):
    repo.git("config", "core.excludesFile", str(tmp_path / "all"))
    repo.write("diary/index.md", "Tracked.\n")
    repo.commit_all()
    repo.write(file, f"{rule}\n")
    repo.write("diary/day-1.md", "One.\n")
    repo.run("backup", tmp_path / "a.bundle")
    back = Folder(Path(Vault.restore(tmp_path / "a.bundle", tmp_path / "back").root))
    back.write("diary/day-2.md", "Two.\n")
    back.write("open.md", "Three.\n")
    assert back.read("diary/day-1.md") == "One.\n" and back.git("status", "--porcelain") == "?? open.md\n"


TALKS = {"shop/2026/a.md": b"One.\r\n", '.hidden/b "ü"\n.md': b"Two.\n"}


def talks_of(root):
    return Folder(Path(state_folder(str(root)), "conversations"))


@pytest.fixture
def talked(repo):
    for path, data in TALKS.items():
        talks_of(repo.root).write(path, data)
    for kind in ("conversations", "forgettings", "drafts"):
        DeviceStore(str(repo.root)).put(kind, {"a": {"read": [1]}})
    return repo


def test_an_encrypted_backup_brings_conversations_back_to_the_device_alone(talked, encrypted, tmp_path):
    done, restore = encrypted(talked)
    assert done["conversations"] == 2
    assert "2 conversations" in restore().stdout
    back = Folder(tmp_path.resolve() / "back")
    assert (talks := talks_of(back.root)).files() == TALKS
    assert {each.stat().st_mode & 0o077 for each in (talks.root, *talks.root.rglob("*"))} == {0}
    old, new = DeviceStore(str(talked.root)), DeviceStore(str(back.root))
    assert [new.records(kind) for kind in ("conversations", "forgettings", "drafts")] == [
        old.records("conversations"),
        old.records("forgettings"),
        {},
    ]
    assert set(objects(back).split()) <= set(objects(talked).split())


def test_a_plain_backup_lacks_conversations_and_says_so(talked, tmp_path):
    assert "lacks 2 conversations" in talked.run("backup", tmp_path / "a.bundle").stderr
    assert "refs/vault" not in talked.git("bundle", "list-heads", str(tmp_path / "a.bundle"))


def test_a_conversation_whose_path_leads_out_is_refused(repo, tmp_path):
    def git(*args, text=""):
        return subprocess.check_output(["git", *args], cwd=repo.root, input=text, text=True).strip()

    tree = git("mktree", text=f"100644 blob {git('hash-object', '-w', '--stdin', text='x')}\tout.md\n")
    for name in ("..", "conversations"):
        tree = git("mktree", text=f"040000 tree {tree}\t{name}\n")
    git("update-ref", "refs/vault/conversations", git("commit-tree", tree, "-m", "x"))
    git("bundle", "create", "-q", str(tmp_path / "a.bundle"), "--all")
    with pytest.raises(VaultError, match="leads out"):
        Vault.restore(tmp_path / "a.bundle", tmp_path / "back")


@pytest.mark.slow
def test_conversations_are_never_all_in_memory(repo, encrypted):
    for number in range(60):
        talks_of(repo.root).write(f"{number}.md", f"Turn {number}.\n" * 60_000)
    tracemalloc.start()
    encrypted(repo)[1]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15_000_000
