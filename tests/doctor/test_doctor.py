import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.folder import Folder
from support.git import start_merge
from support.processes import watching
from support.samples import SECRET, TOKEN
from vault_indexer.doctor import device
from vault_indexer.doctor.examine import examine
from vault_indexer.edits.drafts import Draft, Drafts
from vault_indexer.errors import Refused
from vault_indexer.index import refresh, seal
from vault_indexer.notes.disputes import write_dispute
from vault_indexer.system import watch_limit, working_copy
from vault_indexer.system.store import DeviceStore


def findings(repo, name, **options):
    return [check for check in examine(str(repo.root), **options).checks if check.name == name and check.status != "ok"]


def test_a_good_vault_is_healthy_and_untouched_even_in_depth(repo, home):
    repo.write("a.md", "![[pic.png]] [[MEMORY]]\n~~~\n```\n<<<<<<< a\n=======\n```\n<<<<<<< b\n=======\n~~~\n")
    repo.write("a 2.md", "Another chapter.")
    repo.index()
    before = repo.files()
    report = repo.json("doctor", "--deep", "--strict")
    assert report["overall"] == "healthy"
    assert len(report["checks"]) == 36
    assert repo.files() == before
    assert len(list(repo.index_folder.parent.iterdir())) == 1


@pytest.mark.parametrize(
    "name,files,place",
    [
        ("config", {".vault/config.toml": "[search]\n\nlimmit = 3\n"}, "config.toml:3"),
        ("config", {".vault/config.toml": "\n[search\n"}, "config.toml:2"),
        ("readable", {"a.md": b"\xff\xfe"}, "a.md:1"),
        ("frontmatter", {"a.md": "---\nok: 1\ntitle: a: b\n---\n"}, "a.md:3"),
        ("ids", {"a.md": "---\nid: x\n---\n", "b.md": "---\nk: v\nID: X\n---\n"}, "b.md:3"),
        ("links", {"a.md": "one\n\n[[Nowhere]]"}, "a.md:3"),
        ("supersession", {f"{n}.md": f"---\nid: f{n}\nsupersedes: f{(n + 1) % 3}\n---\n" for n in range(3)}, "0.md:3"),
        ("markers", {"a.md": "x\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"}, "a.md:2"),
        ("disputes", {"a.md": "x\n\n" + write_dispute("a", "b")}, "a.md:3"),
        ("copies", {"a (Mira's conflicted copy 2026-03-02).md": "x"}, "02).md:1"),
        ("copies", {"a.md": "The same first twenty bytes", "a 2.md": "The same first twenty bytes!"}, "a 2.md:1"),
        ("secrets", {"a.md": f"x\n{TOKEN}"}, "a.md:2"),
        ("memory_size", {"MEMORY.md": "- x\n" * 201}, "MEMORY.md:201"),
        ("memory_size", {"MEMORY.md": ("x" * 999 + "\n") * 30}, "MEMORY.md:21"),
    ],
)
def test_a_finding_names_its_file_line_and_fix(repo, name, files, place):
    for path, content in files.items():
        repo.write(path, content)
    [finding] = findings(repo, name)
    assert f"{place}: " in finding.message and finding.fix and SECRET not in finding.message


@pytest.mark.parametrize("names", [("Tea/a.md", "tea/b.md"), ("caf\u00e9.md", "cafe\u0301.md")])
def test_names_that_clash_elsewhere(repo, names):
    for name in names:
        repo.write(name, "x")
    if len(os.listdir(repo.root)) < 6:
        pytest.skip("they clash here too")
    assert len(findings(repo, "names")) == 1


def test_the_device_checks_fire(repo, monkeypatch, tmp_path):
    start_merge(repo)
    repo.write("inner/.git/HEAD", "x")
    repo.write("inner/a.md", "x")
    repo.git("remote", "add", "origin", str(tmp_path / "nowhere"))
    state = {"last_success": "2020-01-01T00:00:00+00:00", "last_failure": "offline"}
    DeviceStore(str(repo.root)).put("device", {"sync": state})
    (tmp_path / "limit").write_text("2")
    monkeypatch.setattr(watch_limit, "LIMIT_FILE", tmp_path / "limit")
    monkeypatch.setattr(device, "LOW_DISK_BYTES", 10**18)
    monkeypatch.setenv("VAULT_MODELS_DIR", str(tmp_path / "no-models"))
    diagnosis = examine(str(repo.root))
    fired = [check.name for check in diagnosis.checks if check.status != "ok"]
    assert set(fired) >= {"git", "watching", "disk", "model", "nesting"} and fired.count("sync") == 3
    assert diagnosis.overall == "unhealthy" and not (tmp_path / "no-models").exists()


def test_fix_repairs_what_is_safe_and_reports_the_rest(repo):
    for name, text in (
        ("a", "x"),
        ("a.sync-conflict-20260302-101500-AAA", "x"),
        ("a.sync-conflict-20260302-101500-B", "y"),
    ):
        repo.write(f"{name}.md", text)
    repo.search("x")
    (repo.index_folder / "current/catalog.db").write_bytes(b"garbled")
    repo.index_folder.chmod(0o755)
    report = repo.json("doctor", "--fix", "--strict", code=1)
    assert report["repaired"] == ["index", "model", "permissions", "copies"] and report["overall"] == "degraded"
    assert [c["path"] for c in report["checks"] if c["status"] != "ok"] == ["a.sync-conflict-20260302-101500-B.md"]
    assert "equals its original" in repo.json("undo")["undone"]


def test_a_frozen_sidecar_is_found_and_stopped(repo):
    with watching(repo) as process:
        repo.index()
        process.send_signal(signal.SIGSTOP)
        assert "sidecar" in examine(str(repo.root), fix=True).repaired and process.wait(30) == 0


def test_deep_finds_what_stamps_hide_and_a_broken_round_trip(repo, monkeypatch):
    monkeypatch.setattr(seal, "stamp_of", lambda status: ())
    monkeypatch.setattr(refresh, "CLOCK_TICK_NS", -1)
    repo.index()
    with closing(sqlite3.connect(repo.index_folder / "current/catalog.db")) as db, db:
        db.execute("PRAGMA journal_mode = TRUNCATE")
        db.execute("UPDATE notes SET digest = 'other'")

    def refuse(*_):
        raise Refused("no")

    monkeypatch.setattr("vault_indexer.forget.forgetting.forget", refuse)
    diagnosis = examine(str(repo.root), fix=True, thorough=True)
    assert diagnosis.repaired == ["hashes"] and diagnosis.checks[0].message.startswith("forget failed")


def test_clean_removes_this_devices_files_and_no_note(repo, tmp_path):
    gone = Folder(tmp_path.resolve() / "gone")
    for folder in (repo, gone):
        folder.search("x")
    shutil.rmtree(gone.root)
    repo.run("git-hooks", "install")
    before = repo.files()
    kept = [str(gone.index_folder), working_copy.state_folder(str(gone.root))]
    assert repo.json("clean", "--gone", "--dry-run")["removed"] == kept
    assert "add --yes" in repo.run("clean", "--gone").stdout and gone.index_folder.exists()
    repo.run("clean", "--gone", "--yes")
    assert repo.index_folder.exists() and not gone.index_folder.exists()
    assert any("pre-commit" in path for path in repo.json("clean", "--dry-run")["removed"])
    repo.run("clean")
    assert (
        not repo.index_folder.exists() and not (repo.root / ".git/hooks/pre-commit").exists() and repo.files() == before
    )


def test_clean_keeps_what_the_notes_cannot_rebuild_until_it_is_asked(repo, checkout, no_model):
    repo.run("config", "set", "transcripts.hosts", "codex")
    with repo.open() as vault:
        vault.log("Swept the yard")
        vault.conversation("one", checkout("shop").root).hand_over("The cart is half done.")
    Drafts(str(repo.root)).keep(Draft("a.md", "", "Much work."), "")
    transcript = Folder(repo.index_folder).write("transcripts/codex/2026-03-02-a.md", "- Its host has deleted this.\n")
    cleaned = repo.json("clean")
    assert {Path(path).name for path in cleaned["kept"]} >= {"changes", "device.db", "transcripts"}
    assert transcript.exists() and [file.name for file in repo.index_folder.iterdir()] == ["transcripts"]
    assert "add --yes" in repo.run("clean").stdout and Drafts(str(repo.root)).all()
    assert repo.json("projects")["results"] and repo.json("undo")["commit"]
    folders = [repo.index_folder, Path(working_copy.state_folder(str(repo.root)))]
    assert repo.json("clean", "--yes")["kept"] == []
    assert not any(folder.exists() for folder in folders)


def test_what_clean_has_kept_is_found_once_its_vault_is_gone(repo):
    repo.run("log", "Swept the yard")
    repo.run("clean")
    shutil.rmtree(repo.root)
    assert "`undo` records" in repo.run("clean", "--gone").stdout
    state = working_copy.state_folder(str(repo.root))
    assert repo.json("clean", "--gone", "--yes")["removed"] == [state]


def test_errors_come_first_repeats_are_folded_and_unwritten_notes_are_no_fault(repo):
    for n in range(5):
        repo.write(f"{n}.md", "See [[Not written yet]].\n")
    repo.git("add", ".")
    repo.git("commit", "-qm", "Write")
    repo.index()
    report = repo.json("doctor", "--strict")
    [remark] = [check for check in report["checks"] if check["status"] != "ok"]
    assert report["overall"] == "healthy" and "4 more places" in remark["message"]
    repo.write("z.md", f"{TOKEN}\n")
    assert repo.json("doctor", code=1)["checks"][0]["name"] == "secrets"


def test_writes_that_git_refused_are_reported_with_the_reason_and_committed_by_fix(repo, no_model):
    repo.write("by-hand.md", "- Not committed yet, which is no fault.\n")
    assert "commits" not in repo.run("doctor").stdout
    repo.git("config", "commit.gpgsign", "true")
    repo.git("config", "gpg.program", "false")
    repo.run("store", "The shed is blue.")
    assert re.search(r"1 file was saved, but not committed: .*sign", repo.run("doctor", "--fix").stdout)
    repo.git("config", "commit.gpgsign", "false")
    assert repo.json("doctor", "--fix")["repaired"] == ["commits"]
    assert repo.is_clean
    assert "by hand" not in repo.git("log", "--format=%s", "--", "memory").lower()
