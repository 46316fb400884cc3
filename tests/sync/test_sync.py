import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pyrage
import pytest

from support.folder import Folder
from support.git import converge, sync
from support.processes import wait_until, watching
from support.samples import SECRET, TOKEN
from vault_indexer import Vault, VaultError, faults
from vault_indexer.notes.disputes import write_dispute


def test_a_rename_carries_an_edit_and_an_edit_beats_a_delete(devices):
    a, b = devices
    a.write("memory/fact/short.md", "Short.\n")
    a.write("kept.md", "old\n")
    converge(a, b)
    with a.open() as vault:
        vault.notes.move("memory/fact/short.md", "memory/rule/")
    (a.root / "a.md").rename(a.root / "b.md")
    (a.root / "kept.md").unlink()
    for name in ("a.md", "memory/fact/short.md", "kept.md"):
        b.write(name, b.read(name) + "\n- more\n")
    assert converge(a, b) == []
    assert sorted(a.paths("more")) == ["b.md", "kept.md", "memory/rule/short.md"]


def test_a_forgotten_fact_is_not_taken_for_a_renamed_one(devices):
    a, b = devices
    with a.open() as first, b.open() as second:
        old = first.facts.store("One.")
        converge(a, b)
        first.forget(old.id)
        new = first.facts.store("Two.")
        second.facts.update(old.id, importance=0.9)
        assert converge(a, b) == [] and first.facts.show(new.id).importance is None and first.facts.show(old.id)


def test_disputes_are_listed_and_resolved(devices):
    a, b = devices
    note = "---\ntier: {0}\n---\nIt is {0}.\n"
    for words in (("warm", "warm"), ("hot", "cold")):
        for device, word in zip(devices, words, strict=True):
            device.write("k.md", note.format(word))
            device.write("pic.png", b"\0" + word.encode())
        disputes = converge(a, b)
    assert {(each.path, each.kind) for each in disputes} == {("k.md", "text"), ("k.md", "field"), ("pic.png", "file")}
    assert "It is hot." in a.run("conflicts").stdout
    for conflict in a.json("conflicts")["results"]:
        a.run("conflicts", "resolve", conflict["id"], "--keep", "second")
    converge(a, b)
    assert b.read("k.md") == note.format("hot") and b.json("conflicts")["results"] == []
    assert [name for name in b.files() if name.endswith(".png")] == ["pic.png"]


def test_two_vaults_started_apart_on_other_branches_join(devices, remote, tmp_path, monkeypatch):
    apart = Folder(tmp_path / "apart")
    apart.git("init", "-q", "-b", "master")
    apart.write("a.md", "- mine\n")
    apart.write("memory", "a file where a folder will be")
    devices[0].write("memory/x.md", "x")
    sync(devices[0])
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    Vault.init(apart.root)
    apart.run("remote", remote.root)
    converge(apart, *devices)
    assert (
        "- mine" in apart.read("a.md")
        and "- one" in apart.read("a.md")
        and remote.git("branch").split() == ["*", "main"]
    )
    assert (
        Folder(tmp_path / "third").run("clone", remote.root, tmp_path / "third") and (tmp_path / "third/a.md").exists()
    )


def test_it_retries_when_overtaken_and_when_an_editor_saves_meanwhile(devices):
    a, b = devices
    pending = {
        "sync:before-push": lambda: (b.write("b.md", "b"), sync(b)),
        "sync:merge-made": lambda: a.write("b.md", "- a\n"),
    }
    faults.listeners.append(lambda point: pending.pop(point, bool)())
    a.write("c.md", "c")
    assert sync(a).pushed and not pending
    converge(a, b)
    assert set(b.read("b.md").split()) == {"b", "-", "a"}


def test_an_objects_id_is_no_secret_whatever_its_bytes_spell(devices):
    desktop, _ = devices
    (desktop.root / "module").mkdir()
    desktop.git("update-index", "--add", "--cacheinfo", f"160000,{b' password=Xk29fjq8Z '.hex()},module")
    desktop.git("commit", "-m", "Add a module")
    assert desktop.json("sync")["pushed"]


def test_a_secret_in_any_unpushed_commit_stops_the_push(devices, remote):
    a, _ = devices
    a.write("leak.txt", TOKEN.encode("utf-16"))
    assert "leak.txt:1" in sync(a).error and "last synced never" not in a.run("status").stdout
    a.commit_all()
    a.write("leak.txt", "gone")
    error = sync(a).error
    assert "leak.txt:1" in error and SECRET not in error
    subprocess.run(error.split("`")[1], shell=True, cwd=a.root, check=True)
    assert sync(a).pushed
    a.commit_all(f"note {TOKEN}")
    assert "commit message" in sync(a).error and SECRET not in remote.git("log", "--all", "-p")


def test_a_side_that_is_suddenly_empty_stops_and_asks(devices):
    a, b = devices
    for name in ("a.md", "MEMORY.md"):
        (a.root / name).unlink()
    assert "--allow-empty" in sync(a).error and sync(a, allow_empty=True).pushed
    assert "the remote suddenly" in sync(b).error and "a.md" in b.files()


@pytest.mark.parametrize("status,cause", [(401, "credential helper"), (None, "no answer in 1 s")])
def test_a_prompt_or_a_silent_remote_gives_its_cause_and_loses_nothing(devices, status, cause):
    a, _ = devices
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status) if status else done.wait(30)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            a.git("config", "http.proxy", "")
            a.git("remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/notes.git")
            a.write(".vault/config.toml", f"format = 3\n[sync]\ntimeout_seconds = {30 if status else 1}\n")
            report = a.json("sync", code=1)
        finally:
            done.set()
            server.shutdown()
    assert cause in report["error"] and report["committed"] and not report["pushed"]
    standing = a.json("status")["sync"]
    assert standing["unpushed"] == 1 and cause in standing["last_failure"]


def test_the_sidecar_syncs_on_a_schedule(devices, remote, user_config):
    user_config("[sync]\nevery_minutes = 0.01\n")
    devices[0].write("new.md", "x")
    with watching(devices[0]):
        wait_until(lambda: "new.md" in remote.git("ls-tree", "main"))


def test_hooks_keep_the_users_own_and_make_plain_git_merge_and_check(devices):
    a, b = devices
    own = b.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch .git/ran\n")
    own.chmod(0o755)
    b.run("git-hooks", "install")
    b.run("git-hooks", "install")
    a.write("a.md", a.read("a.md") + "- from a\n")
    sync(a)
    b.write("a.md", b.read("a.md") + "- from b\n")
    b.commit_all()
    b.git("pull", "-q", "--no-rebase", "--no-edit")
    assert b.read("a.md").endswith("- from a\n- from b\n") and (b.root / ".git/ran").exists()
    b.write("leak.md", TOKEN)
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        b.commit_all()
    assert "leak.md:1" in refusal.value.stderr
    b.run("git-hooks", "uninstall")
    assert own.read_text() == "#!/bin/sh\ntouch .git/ran\n"


def test_a_backup_restores_whole_and_opens_with_age_and_git_alone(repo, tmp_path):
    key, file = pyrage.x25519.Identity.generate(), tmp_path / "notes.age"
    (tmp_path / "key.txt").write_text(f"# mine\n{key}\n")
    repo.run("log", "walrus")
    repo.write("by hand.md", "x")
    assert repo.json("backup", file, "--recipient", key.to_public())["encrypted"]
    assert "--identity" in repo.run("restore", file, tmp_path / "back", code=2).stderr
    repo.run("restore", file, tmp_path / "back", "--identity", tmp_path / "key.txt")
    back = Folder(tmp_path / "back")
    assert back.files() == repo.files() and back.git("log") == repo.git("log") and back.is_clean
    if not shutil.which("age"):
        assert not os.environ.get("CI"), "CI must provide age"
        pytest.skip("age is not on PATH")
    steps = "age --decrypt -i key.txt -o notes.bundle notes.age && git clone -q notes.bundle opened"
    subprocess.run(steps, shell=True, cwd=tmp_path, check=True)
    assert Folder(tmp_path / "opened").files() == repo.files()


@pytest.mark.slow
def test_a_wrong_passphrase_a_damaged_backup_or_a_used_folder_changes_nothing(repo, vault, tmp_path):
    vault.backup(tmp_path / "locked", passphrase="right")
    plain = vault.backup(tmp_path / "plain")
    os.truncate(plain.path, plain.bytes - 30)
    for file, folder, cause in (
        ("locked", "new", "wrong"),
        ("plain", "new", "damaged"),
        ("locked", "notes", "not empty"),
    ):
        with pytest.raises(VaultError, match=cause):
            Vault.restore(tmp_path / file, tmp_path / folder, passphrase="wrong")
    assert not (tmp_path / "new").exists()
    assert Vault.restore(tmp_path / "locked", tmp_path / "new", passphrase="right").commit == plain.commit


def test_the_same_dispute_in_two_notes_is_settled_one_at_a_time(repo, vault):
    for name in ("a.md", "b.md"):
        repo.write(name, write_dispute("Cone 7.", "Cone 8.") + "\n")
    id = vault.sync.conflicts()[0].id
    with pytest.raises(VaultError, match=f"a.md#{id}"):
        vault.sync.resolve(id, "first")
    assert vault.sync.resolve(f"b.md#{id}", "second").changed == ["b.md"] and repo.read("b.md") == "Cone 8.\n"
    assert '"path": "a.md"' in repo.run("conflicts", "--json", "list").stdout


def test_a_key_file_that_the_users_own_gitignore_misses_is_not_committed(repo, vault):
    repo.write(".gitignore", "*.log\n")
    repo.write("app/.env", "SALT=pepper\n")
    assert "app/.env is named like" in vault.sync.run().error and ".env" not in repo.git("ls-files")
    repo.git("add", "app/.env")
    assert "app/.env" in vault.history.checkpoint("meant").changed


def test_a_backup_named_as_encrypted_must_be(vault, tmp_path):
    with pytest.raises(VaultError, match="named as if encrypted"):
        vault.backup(tmp_path / "notes.age")


def test_a_dispute_says_which_device_wrote_each_side_and_when(devices, monkeypatch):
    a, b = devices
    note = "\ufeff---\r\ncone: {0}\r\n---\r\nThe kiln.\r\nIt fires to {0}.\r\n"
    a.write("k.md", note.format(6))
    converge(a, b)
    for device, name, cone in ((a, "desk", 7), (b, "laptop", 8)):
        monkeypatch.setattr(os, "uname", lambda name=name: SimpleNamespace(nodename=f"{name}.local"))
        monkeypatch.setenv("GIT_AUTHOR_DATE", f"2026-03-0{cone}T12:00:00Z")
        device.write("k.md", note.format(cone))
        device.write("pic.png", b"\0" + name.encode())
        sync(device)
    with b.open() as vault:
        disputes = vault.sync.conflicts()
    assert sorted(each.kind for each in disputes) == ["field", "file", "text"]
    for dispute in disputes:
        for option, author in zip(dispute.options, dispute.authors, strict=True):
            is_desks = "desk" in b.read(option) if dispute.kind == "file" else "7" in option
            assert (author.device, author.time.day) == (("desk", 7) if is_desks else ("laptop", 8))
    assert "(laptop, 2026-03-0" in b.run("conflicts").stdout


def test_a_write_to_a_note_whose_secret_is_in_history_already_is_committed(repo, vault):
    repo.write("memory/fact/a.md", f"The old token was {TOKEN}\n")
    repo.git("add", ".")
    repo.git("commit", "-qm", "Before the rules knew it")
    assert vault.facts.update("memory/fact/a.md", importance=0.9).commit and repo.is_clean


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_list_is_whole_again_once_its_dispute_is_settled(devices, newline):
    note = "# Kiln\n\n- Load it.\n- Fire it to cone {}.\n- Let it cool.\n".replace("\n", newline)
    devices[0].write("k.md", note.format(6))
    converge(*devices)
    for device, cone in zip(devices, (7, 8), strict=True):
        device.write("k.md", note.format(cone))
    converge(*devices)
    devices[0].run("conflicts", "resolve", "k.md", "--keep", "second")
    assert devices[0].read("k.md") == note.format(8)


@pytest.mark.parametrize("target", ["k.md:2", "k.md"])
def test_a_full_stop_does_not_bring_a_forgotten_line_back(devices, target):
    a, b = devices
    a.write("k.md", "- Load it\n- Otto owes rent\n")
    converge(a, b)
    a.run("forget", target, "--yes")
    b.write("k.md", "- Load it\n- Otto owes rent.\n- Sweep\n")
    assert converge(a, b) == []
    assert a.read("k.md") == "- Load it\n" * (target != "k.md") + "- Sweep\n"


def test_a_forgotten_line_that_the_other_device_reworded_is_a_dispute(devices):
    a, b = devices
    a.write("k.md", "- Load it\n- Otto owes rent\n- Sweep\n")
    converge(a, b)
    a.run("forget", "k.md:2", "--yes")
    b.write("k.md", "- Load it\n- Otto owes rent for May\n- Sweep\n")
    converge(a, b)
    assert [each["options"] for each in a.json("conflicts")["results"]] == [["", "- Otto owes rent for May"]]
    a.run("conflicts", "resolve", "k.md", "--keep", "first")
    assert a.read("k.md") == "- Load it\n- Sweep\n"


@pytest.mark.parametrize(("text", "is_disputed"), [("Otto owes rent.", False), ("Otto owes no rent", True)])
def test_a_forgotten_fact_comes_back_only_in_other_words_and_as_a_dispute(devices, text, is_disputed):
    a, b = devices
    with a.open() as first, b.open() as second:
        fact = first.facts.store("Otto owes rent")
        converge(a, b)
        first.forget(fact.id)
        second.facts.update(fact.id, text)
    converge(a, b)
    assert (fact.path in a.files()) == is_disputed
    assert len(a.json("conflicts")["results"]) == is_disputed


@pytest.mark.parametrize("is_corrected_first", [True, False])
def test_a_corrected_and_renamed_fact_merges_with_the_other_devices_edit(devices, is_corrected_first):
    a, b = devices
    with a.open() as first, b.open() as second:
        fact = first.facts.store("Ann lives in Bonn, in the old house by the river, with her two cats and a parrot.")
        converge(a, b)
        a.run("update", fact.id, "She has moved to Ulm.")
        second.facts.update(fact.id, importance=0.9)
        assert converge(*(devices if is_corrected_first else devices[::-1])) == []
        merged = second.facts.show(fact.id)
    assert (merged.text, merged.importance) == ("She has moved to Ulm.", 0.9)
    assert [path for path in a.files() if path.endswith(fact.path[-12:])] == [merged.path]
    assert "ulm" in merged.path


def test_a_fact_that_both_devices_corrected_and_renamed_is_one_file_with_a_dispute(devices):
    a, b = devices
    with a.open() as first:
        fact = first.facts.store("Ann lives in Bonn.")
    converge(a, b)
    a.run("update", fact.id, "She has moved to Ulm.")
    b.run("update", fact.id, "Her home is Kiel.")
    converge(a, b)
    [dispute] = a.json("conflicts")["results"]
    assert dispute["options"] == ["Her home is Kiel.", "She has moved to Ulm."]
    assert [path for path in a.files() if path.endswith(fact.path[-12:])] == [dispute["path"]]
