import signal
import sys
from pathlib import Path

import pytest

from support.processes import watching
from support.samples import SECRET, TOKEN

FACT = (
    "---\nid: 0a1b2c3d\nentity: Mira\nkey: tea\nvalue: sencha\nscope: home\n"
    'related_to: ["[[MEMORY]]"]\n---\nMira drinks sencha.\n'
)
WRITES = [
    ["store", "New fact", "--tag", "a,b"],
    ["log", "--text", "New line"],
    ["update", "0a1b", "--value", "mate"],
    ["confirm", "0a1b"],
    ["mv", "0a1b", "memory/other/"],
    ["forget", "0a1b", "--yes"],
    ["link", "add", "0a1b", "MEMORY.md", "--type", "part of"],
    ["link", "remove", "0a1b", "MEMORY.md"],
    ["scope", "promote", "0a1b"],
    ["scope", "prune", "home", "--yes"],
    ["config", "set", "search.limit", "3"],
]


@pytest.fixture
def filled(repo):
    repo.write("memory/fact/tea.md", FACT)
    repo.commit_all()
    return repo


@pytest.mark.parametrize("command", WRITES, ids=lambda command: " ".join(command[:2]))
def test_each_write_previews_commits_once_and_is_undone(filled, command):
    before, commits = filled.files(), int(filled.git("rev-list", "--count", "HEAD"))
    assert "+++ " in filled.run(*command, "--dry-run").stdout and filled.files() == before
    assert "(commit " in filled.run(*command).stdout and filled.files() != before and filled.is_clean
    assert int(filled.git("rev-list", "--count", "HEAD")) == commits + 1
    assert filled.json("undo")["commit"] and filled.files() == before


@pytest.mark.parametrize(
    "command,shown",
    [
        (["lookup", "mira"], "Mira / tea = sencha"),
        (["show", "0a1b"], "permanent"),
        (["list", "--only-scope", "home"], "0a1b2c3d"),
        (["categories"], "fact"),
        (["stats"], "1 hold now"),
        (["link", "list", "0a1b"], "--related_to--> MEMORY.md"),
        (["graph", "get", "MEMORY.md"], "tea.md:7"),
        (["graph", "path", "0a1b", "MEMORY.md"], "related_to"),
        (["scope", "list"], "home"),
        (["scope", "stats"], "1 fact"),
        (["history", "0a1b"], "added memory/fact/tea.md"),
        (["provenance", "0a1b"], "Test (by hand)"),
        (["forget", "0a1b"], "add --yes"),
        (["checkpoint", "x"], "Checkpoint 'x'"),
    ],
)
def test_each_read_speaks_to_people_and_programs(filled, command, shown):
    before = filled.files()
    assert shown in filled.run(*command).stdout and filled.json(*command) and filled.files() == before


def test_the_audience_options_reach_every_command(filled):
    assert filled.json("lookup", "mira", "--scope", "home")["results"]
    for command in (["lookup", "mira", "--scope", "work"], ["list", "--shared"], ["search", "sencha", "--shared"]):
        assert filled.json(*command)["results"] == []
    assert "sencha" not in filled.run("get", "memory/fact/tea.md", "--shared", code=1).stdout


def test_text_from_stdin_and_forget_names_git_history(repo):
    stored = repo.json("store", stdin="\ufeffFrom\r\nstdin\r\n")
    assert repo.read(stored["path"]).endswith("---\nFrom\nstdin\n")
    assert "history still holds" in repo.run("forget", stored["id"], "--yes").stdout
    assert "give the text" in repo.run("log", code=2).stderr


def test_edit_commits_and_keeps_the_text_if_it_cannot(filled, monkeypatch, tmp_path):
    script = tmp_path / "editor.py"
    script.write_text("import os, sys\nopen(sys.argv[1], 'a').write(os.environ['TYPED'])\n")
    monkeypatch.setenv("VISUAL", f"{sys.executable} {script}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("TYPED", "Hot.\n")
    assert filled.json("edit", "0a1b")["commit"] and filled.read("memory/fact/tea.md") == FACT + "Hot.\n"
    monkeypatch.setenv("TYPED", TOKEN)
    error = filled.run("edit", "0a1b", code=1).stderr
    assert SECRET not in error and filled.is_clean and TOKEN in Path(error.split("kept in ")[1].strip()).read_text()


def test_a_write_through_the_sidecar_happens_once_and_as_its_caller(repo, monkeypatch):
    with watching(repo) as process:
        monkeypatch.setenv("GIT_AUTHOR_NAME", "Caller")
        path = repo.json("log", "first")["path"]
        repo.run("log", stdin="second")
        process.send_signal(signal.SIGSTOP)
        repo.run("log", "third")
        process.send_signal(signal.SIGCONT)
        repo.run("log", "fourth")
    assert [line.split()[2] for line in repo.read(path).splitlines()[2:]] == ["first", "second", "third", "fourth"]
    assert repo.git("log", "-4", "--format=%an").split() == ["Caller"] * 4
