import json
import os
from datetime import date, datetime

import pytest

from support.folder import Folder
from vault_indexer.history import last_written
from vault_indexer.history.git import Repository
from vault_indexer.index import refresh

pytestmark = pytest.mark.usefixtures("no_model")
TODAY = date.today()


def saved_on(file, day):
    seconds = datetime.fromisoformat(f"{day}T12:00").timestamp()
    os.utime(file, (seconds, seconds))


def commit_on(folder, day):
    folder.git("add", "-A")
    folder.git("commit", "--allow-empty", "-qm", "by hand", f"--date={day}T12:00")


def changed(folder):
    return {each.path: str(each.changed) for each in folder.search("kiln", limit=100).results}


def tool(folder, name, **arguments):
    return json.loads(folder.run("tool", name, stdin=json.dumps(arguments)).stdout)


@pytest.fixture
def clone(notes, tmp_path):
    notes.git("init", "-q")
    notes.write("adopted.md", "The kiln came second hand.\n")
    commit_on(notes, "2024-01-05")
    notes.write("edited.md", "The kiln has a new shelf.\n")
    commit_on(notes, "2024-06-07")
    commit_on(notes, "2024-09-09")
    clone = Folder(tmp_path / "clone")
    clone.git("clone", "-q", str(notes.root), ".")
    return clone


def test_an_undated_note_is_given_with_its_files_day_everywhere(notes):
    saved_on(notes.write("MEMORY.md", "- The kiln is set to cone six.\n"), "2024-03-15")
    assert "## MEMORY.md (as of 2024-03-15)" in notes.run("context").stdout
    assert "- (as of 2024-03-15, MEMORY.md#L1) The kiln" in notes.run("recall", "what is the kiln set to?").stdout
    [hit] = tool(notes, "memory_search", query="kiln")["results"]
    assert hit["noteChanged"] == "2024-03-15" and "date" not in hit
    assert tool(notes, "memory_browse")["items"] == [{"ref": "MEMORY.md", "size": 1, "changed": "2024-03-15"}]
    assert tool(notes, "memory_browse", target="MEMORY.md")["dated"] == "as of 2024-03-15"
    assert "as of 2024-03-15" in notes.run("browse").stdout


def test_that_day_is_no_date_for_a_filter(notes):
    saved_on(notes.write("kiln.md", "The kiln is set to cone six.\n"), "2024-03-15")
    assert notes.paths("kiln") == ["kiln.md"] and notes.paths("kiln", since="2024-01-01") == []
    assert notes.search("kiln").results[0].date is None


def test_a_fresh_clone_has_gits_days_and_asks_for_them_once(clone, monkeypatch):
    for number in range(5):
        saved_on(clone.write(f"new/{number}.md", f"Shelf {number} is cracked.\n"), "2025-02-02")
    commands, run = [], Repository.run_bytes
    monkeypatch.setattr(Repository, "run_bytes", lambda *args, **more: commands.append(args[1]) or run(*args, **more))
    monkeypatch.setattr(refresh, "_BATCH_WEIGHT_PER_CORE", 1)
    clone.index()
    assert commands.count("log") == commands.count("status") == 1
    assert changed(clone) == {"adopted.md": "2024-01-05", "edited.md": "2024-06-07"}


def test_a_note_from_before_the_commits_that_are_read_is_no_newer_than_those(clone, monkeypatch):
    monkeypatch.setattr(last_written, "_MOST_COMMITS", 1)
    assert changed(clone) == {"adopted.md": "2024-09-09", "edited.md": "2024-09-09"}


def test_a_files_own_day_counts_where_git_knows_less(clone):
    saved_on(clone.root / "adopted.md", "2020-02-02")
    saved_on(clone.write("edited.md", "The kiln has two new shelves.\n"), "2025-05-05")
    saved_on(clone.write("untracked.md", "The kiln needs a chimney.\n"), "2025-06-06")
    assert changed(clone) == {"adopted.md": "2020-02-02", "edited.md": "2025-05-05", "untracked.md": "2025-06-06"}
    clone.write("adopted.md", "The kiln came third hand.\n")
    assert changed(clone)["adopted.md"] == str(TODAY)


@pytest.mark.parametrize(
    ("heading", "day"),
    [
        ("2026-02-14 Market day", "2026-02-14"),
        ("2026-02-14", "2026-02-14"),
        ("Market day (2026-02-14)", "2026-02-14"),
        ("Saturday, Feb 14", "Feb 14"),
        ("集市 2026年2月14日", "2月14日"),
    ],
)
def test_an_old_today_keeps_the_date_above_it(notes, heading, day):
    notes.write("MEMORY.md", f"# Memory\n\n## {heading}\n\n### Today's jobs\n\n1. Call the bank at noon\n")
    for said in (notes.run("context").stdout, notes.run("recall", "when do I call the bank?").stdout):
        assert said.index(day) < said.index("Today's jobs") < said.index("Call the bank")


def test_a_task_says_when_it_was_last_touched(repo):
    repo.run("task", "add", "Mend the kiln")
    assert f"as of {TODAY}) Mend the kiln" in repo.run("context").stdout
