import os
import plistlib
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from support.folder import Folder
from support.macos import as_on_macos
from support.processes import ask, installed_copy, state, wait_until, watching
from support.samples import FILLER
from vault_indexer import client
from vault_indexer.sidecar import control, service


@pytest.fixture(autouse=True)
def no_sidecar_is_left(notes):
    yield
    control.stop(str(notes.root))


def paths(notes, word):
    return [result["path"] for result in ask(notes, "search", "--mode", "keyword", word)["results"]]


def catalogued(notes):
    """What the sidecar has indexed with no search to prompt it."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{notes.index_folder}/current/catalog.db?mode=ro", uri=True)) as db,
    ):
        return [text for (text,) in db.execute("SELECT text FROM entries")]
    return []


def test_every_way_of_saving_is_seen_at_once(notes, tmp_path):
    note = notes.write("memory/a.md", "amber")
    with watching(notes):
        assert paths(notes, "amber") == ["memory/a.md"]
        notes.write("memory/.a.tmp", "olive").replace(note)
        assert (paths(notes, "olive"), paths(notes, "amber")) == (["memory/a.md"], [])
        Folder(tmp_path / "outside").write("deep/b.md", "coral")
        (tmp_path / "outside").rename(notes.root / "new")
        assert paths(notes, "coral") == ["new/deep/b.md"]
        (notes.root / "new").rename(notes.root / "moved")
        notes.write("moved/deep/b.md", "teal")
        assert (paths(notes, "teal"), paths(notes, "coral")) == (["moved/deep/b.md"], [])
        (notes.root / "moved").rename(tmp_path / "gone")
        assert paths(notes, "teal") == []


@pytest.mark.slow
def test_a_checkout_of_thousands_of_files_even_while_suspended(notes):
    notes.write(".vault/config.toml", '[model]\nname = "none"\n')
    notes.run("init")
    notes.git("add", "-A")
    notes.git("commit", "-qm", "config")
    notes.git("checkout", "-qb", "many")
    for number in range(6000):
        notes.write(f"memory/{number % 20}/{number}.md", f"item{number}x")
    notes.git("add", "-A")
    notes.git("commit", "-qm", "many")
    with watching(notes) as process:
        notes.git("checkout", "-q", "main")
        assert ask(notes, "status")["files"] == 1
        process.send_signal(signal.SIGSTOP)
        notes.git("checkout", "-q", "many")
        process.send_signal(signal.SIGCONT)
        assert paths(notes, "item5999x") == ["memory/19/5999.md"] and ask(notes, "status")["files"] == 6001


def test_it_indexes_and_embeds_unasked_and_the_timer_finds_what_no_event_tells(notes, tmp_path):
    notes.write(".vault/config.toml", "[sidecar]\nrescan_seconds = 1\n")
    with watching(notes):
        note = notes.write("a.md", "amber")
        wait_until(lambda: catalogued(notes) == ["amber"])
        wait_until(lambda: "Embedded 1 new" in notes.run("sidecar", "logs").stdout)
        os.link(note, tmp_path / "other-name")
        (tmp_path / "other-name").write_text("teal")
        wait_until(lambda: catalogued(notes) == ["teal"])


@pytest.mark.slow
def test_a_query_goes_ahead_of_the_backlog(notes):
    with watching(notes):
        notes.write("a.md", "".join(f"- Fired batch {number} of mugs in the old kiln.\n" for number in range(20000)))
        found = ask(notes, "search", "batch 19999")
        assert found["mode"] == "hybrid" and "19999" in found["results"][0]["text"]
        assert found["pending_vectors"] > 15000 and "sidecar is embedding" in found["degraded"]
        wait_until(lambda: ask(notes, "search", "mugs")["pending_vectors"] < found["pending_vectors"])


@pytest.mark.slow
def test_absent_frozen_or_killed_it_gives_the_same_output(notes):
    notes.write("memory/2026-03-02.md", f"{FILLER}- The physician prescribed antibiotics.\n")
    commands = [("search", "which medicine"), ("search", "--json", "roses"), ("get", "memory/2026-03-02.md:2")]
    alone = [notes.run(*command).stdout for command in commands]
    with watching(notes) as process:
        assert [notes.run(*command).stdout for command in commands] == alone
        assert "not a note" in notes.run("get", "no.md", code=1).stderr
        process.send_signal(signal.SIGSTOP)
        assert notes.run(*commands[0]).stdout == alone[0]
        assert "not answering" in notes.run("sidecar", "start", code=1).stderr
        process.kill()
        process.wait()
        assert notes.run(*commands[0]).stdout == alone[0]
    with watching(notes) as process:
        process.send_signal(signal.SIGSTOP)
        assert notes.json("sidecar", "stop") == {"stopped": True} and process.wait() == 0


def test_the_client_imports_nothing_heavy_and_only_its_owner_can_connect(notes):
    notes.write("a.md", "amber")
    with watching(notes):
        argv = [sys.executable, "-X", "importtime", *notes.argv("search", "amber")[1:]]
        done = subprocess.run(argv, capture_output=True, text=True)
        imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
        assert "amber" in done.stdout and not imported & {"click", "numpy", "tantivy", "sqlite3"}
        path = Path(state(notes).socket)
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


def test_a_command_runs_in_its_callers_time_zone(notes, monkeypatch):
    with watching(notes):
        days = set()
        for zone in ("Pacific/Kiritimati", "Etc/GMT+12"):
            monkeypatch.setenv("TZ", zone)
            days.add(ask(notes, "search", "--explain", "today")["explain"]["period"]["first"])
        assert len(days) == 2


def test_a_config_change_takes_effect_and_a_broken_one_is_reported(notes):
    notes.write("drafts/a.md", "amber")
    with watching(notes) as process:
        assert paths(notes, "amber")
        notes.write(".vault/config.toml", "[notes\n")
        assert "not valid TOML" in notes.run("search", "amber", code=1).stderr
        notes.write(".vault/config.toml", '[notes]\nexclude = ["drafts/"]\n')
        assert paths(notes, "amber") == [] and process.poll() is None


def test_an_upgrade_restarts_it_in_place(notes, tmp_path, monkeypatch):
    with monkeypatch.context() as only_the_sidecar:
        package = installed_copy(tmp_path / "env", only_the_sidecar)
        argv = notes.argv("watch")
    with watching(notes, argv) as process:
        init = package / "__init__.py"
        init.write_text(init.read_text() + '__version__ = "99"\n')
        notes.write("a.md", "amber")
        assert "amber" in notes.run("search", "amber").stdout
        wait_until(lambda: (state(notes).pid, state(notes).version) == (process.pid, "99"))
        with pytest.raises(client.NoAnswer, match="another version"):
            ask(notes, "status")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_keeps_nothing_of_what_it_has_printed(notes):
    notes.write("a.md", "word " * 40_000)
    with watching(notes) as process:
        ask(notes, "search", "word")
        sizes = []
        for _ in range(2):
            for _ in range(40):
                ask(notes, "get", "a.md")
            sizes.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
    assert sizes[1] - sizes[0] < 40 * 200_000 / 2


def test_bad_requests_are_refused_and_harm_nothing(notes):
    with watching(notes):
        for line in (b"nonsense\n", b"[]\n", b'{"do": "command"}\n', b"[" * 100000 + b"\n"):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(state(notes).socket)
                connection.sendall(line)
                assert b"refused" in connection.recv(1000)
        assert ask(notes, "status")["sidecar"]["running"]


def test_a_missing_vault_is_waited_for(notes, tmp_path_factory):
    notes.write("a.md", "amber")
    with watching(notes):
        assert paths(notes, "amber")
        away = notes.root.rename(tmp_path_factory.mktemp("disk") / "away")
        notes.root.mkdir()
        assert "mount" in ask(notes, "search", "amber")["error"] and catalogued(notes) == ["amber"]
        away.replace(notes.root)
        notes.write("b.md", "teal")
        assert (paths(notes, "amber"), paths(notes, "teal")) == (["a.md"], ["b.md"])


def test_extra_paths_are_watched_too(notes, user_config, tmp_path):
    wiki = Folder(tmp_path / "wiki")
    user_config(f'[notes.extra_paths]\nwiki = "{wiki.root}"\n')
    with watching(notes):
        wiki.write("a/b.md", "amber")
        wait_until(lambda: catalogued(notes) == ["amber"])
        wiki.write("a/b.md", "teal")
        assert paths(notes, "teal") == ["@wiki/a/b.md"]


def test_it_starts_on_demand_unless_forbidden_and_leaves_when_idle(notes, monkeypatch, user_config):
    notes.run("search", "amber")
    monkeypatch.delenv("VAULT_SIDECAR")
    user_config("[sidecar]\nautostart = false\n")
    notes.run("search", "amber")
    assert not control.log_file(str(notes.root)).exists()
    user_config("[sidecar]\nidle_minutes = 0.01\n")
    notes.run("search", "amber")
    wait_until(lambda: state(notes).on_demand)
    wait_until(lambda: "Leaving: idle" in notes.run("sidecar", "logs").stdout)
    assert not notes.json("sidecar", "status")["running"]


@pytest.mark.slow
def test_racing_starts_leave_one_and_watch_takes_over_from_it(notes):
    with ThreadPoolExecutor(5) as pool:
        assert len(set(pool.map(lambda _: notes.json("sidecar", "start", spawn=True)["pid"], range(5)))) == 1
    with watching(notes) as process:
        assert "already" in notes.run("watch", code=1).stderr
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0 and not Path(client.socket_path(str(notes.root))).exists()


WRITER = """
import sys
from pathlib import Path
from vault_indexer import Vault
root, name = sys.argv[1:]
with Vault.open(root) as vault:
    for number in range(1, 13):
        Path(root, name + ".md").write_text(f"{name}{number}x")
        assert vault.search(f"{name}{number}x", mode="hybrid").results[0].path == name + ".md"
        assert not vault.search(f"{name}{number - 1}x", mode="keyword").results
"""


@pytest.mark.slow
def test_searches_edits_and_the_sidecar_together(notes):
    with watching(notes):
        writers = [subprocess.Popen([sys.executable, "-c", WRITER, notes.root, name]) for name in ("ann", "bo", "cy")]
        number = 0
        while any(writer.poll() is None for writer in writers):
            notes.write("mine.md", f"mine{(number := number + 1)}x")
            assert (paths(notes, f"mine{number}x"), paths(notes, f"mine{number - 1}x")) == (["mine.md"], [])
        assert [writer.returncode for writer in writers] == [0, 0, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
def test_install_and_uninstall_a_user_unit(tmp_path, home, monkeypatch):
    notes = Folder(tmp_path / 'my "100%" $notes\nExecStop=x')
    monkeypatch.setenv("PATH", str(tmp_path))  # So that no real service manager is asked.
    done = notes.json("sidecar", "install")
    unit = Path(done["path"])
    assert unit.parent == home / "config/systemd/user" and "systemctl --user enable --now" in done["problem"]
    assert r'my \x22100%%\x22 $$notes\x0aExecStop=x" "watch"' in unit.read_text()
    assert notes.json("sidecar", "uninstall")["changed"] and not unit.exists()


def test_a_launchd_agent_keeps_a_path_as_it_is(monkeypatch):
    as_on_macos(monkeypatch)
    agent = plistlib.loads(service.service_for("/a <b> & c").content)
    assert (
        agent["ProgramArguments"][-2:] == ["/a <b> & c", "watch"] and "XDG_CACHE_HOME" in agent["EnvironmentVariables"]
    )


def test_the_service_keeps_the_judges_provider_but_not_its_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://localhost:4000")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a key")
    as_on_macos(monkeypatch)
    variables = plistlib.loads(service.service_for("/notes").content)["EnvironmentVariables"]
    assert [name for name in variables if name.startswith("ANTHROPIC")] == ["ANTHROPIC_BASE_URL"]


def test_a_write_through_a_hard_link_is_seen_at_once(notes, no_model, tmp_path):
    os.link(notes.write("a.md", "amber"), other_name := tmp_path / "other-name")
    with watching(notes):
        for word in ("olive", "coral", "teal"):
            other_name.write_text(word)
            assert paths(notes, word) == ["a.md"]


@pytest.mark.slow
def test_a_copy_follows_a_fact_that_is_scoped_by_hand_with_no_further_command(repo, no_model):
    path = repo.json("store", "Mira takes sertraline.", "--importance", "0.9")["path"]
    repo.run("promote")
    assert "sertraline" in repo.read("MEMORY.md")
    with watching(repo):
        repo.write(path, repo.read(path).replace("---\n", "---\nscope: private\n", 1))
        wait_until(lambda: "Vault-By: sidecar" in repo.git("log", "-1"))
    assert "sertraline" not in repo.read("MEMORY.md") + repo.git("show", "HEAD:MEMORY.md")


def test_a_copy_is_left_alone_while_git_is_on_no_branch(repo, no_model):
    path = repo.json("store", "Mira takes sertraline.", "--importance", "0.9")["path"]
    repo.run("promote")
    repo.git("checkout", "-q", "--detach")
    (repo.root / path).unlink()
    with watching(repo):
        wait_until(lambda: "still trails" in repo.run("sidecar", "logs").stdout)
    assert "sertraline" in repo.read("MEMORY.md")
