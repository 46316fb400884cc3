"""While many notes are indexed, hooks answer from what is there, and every other read waits."""

import itertools
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.agents import shelf_of
from support.processes import wait_until
from vault_indexer import faults
from vault_indexer.agents.replies import LATE_WARNING, TOO_LATE
from vault_indexer.index import building, hurry, keywords, refresh
from vault_indexer.index import index as index_module
from vault_indexer.index.index import Index
from vault_indexer.index.signs import building_sign
from vault_indexer.index.unread import by_urgency, project_marks_in
from vault_indexer.notes.walk import Tree
from vault_indexer.recall.conversation import INCOMPLETE
from vault_indexer.system.locks import file_lock

pytestmark = pytest.mark.usefixtures("no_model")

CONE, WHICH_CONE = "The kiln is fired to cone six.", "Which cone is the kiln fired to?"
SHELVES = 30


@pytest.fixture(autouse=True)
def a_note_a_batch(monkeypatch):
    monkeypatch.setattr(refresh, "_BATCH_WEIGHT_PER_CORE", 1)
    monkeypatch.setattr(refresh, "_MOST_WEIGHT_BY_PATH", 1)


@pytest.fixture
def no_time_to_spare(monkeypatch):
    """A hook reads only the notes that it must."""
    monkeypatch.setattr(hurry, "_SPARED_SECONDS", 60)


def add_shelves(notes):
    for number in range(SHELVES):
        notes.write(f"shelves/{number}.md", f"- Shelf {number} holds amber jars.\n")


def test_a_hook_answers_from_what_is_there_and_says_so_once(agent, repo, no_time_to_spare):
    repo.write("MEMORY.md", f"- {CONE}\n")
    repo.index()
    add_shelves(repo)
    first = agent.ask(WHICH_CONE)
    assert CONE in first
    assert INCOMPLETE in first
    assert INCOMPLETE not in agent.ask("What is on the shelves?")
    assert INCOMPLETE in agent.later().start()
    assert len(repo.paths("amber", limit=100)) == SHELVES
    assert INCOMPLETE not in agent.later("s3").ask(WHICH_CONE)


def test_a_hook_with_time_finishes_the_index(agent, repo, monkeypatch):
    monkeypatch.setattr(hurry, "_KEPT_SECONDS", -60)
    add_shelves(repo)
    repo.write("zebra.md", f"- {CONE}\n")
    given = agent.ask(WHICH_CONE)
    assert CONE in given
    assert INCOMPLETE not in given
    assert not building_sign(str(repo.index_folder)).is_up


@pytest.mark.parametrize("change", ["edited", "deleted", "superseded by a new note"])
def test_a_hurried_hook_gives_nothing_that_has_ended(agent, repo, no_time_to_spare, change):
    note = repo.write("zebra.md", f"- {CONE}\n")
    repo.index()
    assert CONE in agent.ask(WHICH_CONE)
    if change == "edited":
        note.write_text("- The kiln is fired to cone ten.\n")
    elif change == "deleted":
        note.unlink()
    else:
        ref = repo.search("kiln").results[0].ref
        repo.write("zoo/ten.md", f"\ufeff\r\n---\r\nSupersedes: {ref}\r\n---\r\nThe kiln is fired to cone ten.\r\n")
    add_shelves(repo)
    given = agent.later().ask(WHICH_CONE)
    assert "cone six" not in given
    assert ("cone ten" in given) == (change != "deleted")
    assert INCOMPLETE in given


def derive_a_fact(notes):
    notes.write("zoo/log.md", f"- {CONE}\n")
    ref = notes.search("kiln").results[0].ref
    notes.write("memory/fact/cone.md", f"---\nderived_from: {ref}\n---\n{CONE}\n")


@pytest.mark.parametrize("line", [CONE, "The kiln is sold."])
def test_a_new_fact_is_given_only_along_with_the_note_that_it_cites(agent, repo, no_time_to_spare, line):
    derive_a_fact(repo)
    repo.write("zoo/log.md", f"- {line}\n")
    add_shelves(repo)
    (repo.index_folder / "current/seal").unlink()
    assert (CONE in agent.ask(WHICH_CONE)) == (line == CONE)


def test_a_limited_reader_gets_no_fact_whose_line_an_unread_note_may_hide(agent, repo, no_time_to_spare):
    derive_a_fact(repo)
    assert CONE in agent.later(scope="team").ask(WHICH_CONE)
    (repo.root / "zoo/log.md").unlink()
    repo.write("zoo/private.md", f"- {CONE} <!-- scope: owner -->\n")
    add_shelves(repo)
    assert CONE not in agent.later("s3", scope="team").ask(WHICH_CONE)


def test_a_hook_that_cannot_read_all_changed_notes_gives_only_the_warning(agent, repo, monkeypatch):
    add_shelves(repo)
    repo.write("zebra.md", f"- {CONE}\n")
    repo.index()
    for note in [*repo.root.glob("shelves/*"), repo.root / "zebra.md"]:
        note.write_text("- Sold.\n")
    monkeypatch.setattr(hurry, "_KEPT_SECONDS", 60)
    assert agent.ask(WHICH_CONE) == f"<memory-warning>\n{INCOMPLETE}\n</memory-warning>"
    assert agent.ask(WHICH_CONE) == ""


def test_a_request_is_logged_only_by_a_whole_index(agent, repo, no_time_to_spare):
    add_shelves(repo)
    agent.turn("Remember that the glaze needs two coats.")
    agent.end()
    assert repo.texts("coats", source="memory") == []
    agent.end()
    assert len(repo.texts("coats", source="memory")) == 1


def test_facts_and_memory_come_first_and_the_newest_conversations_before_older_ones(tmp_path):
    logs = ["memory/2026-03-02.md", "memory/2026-03-01.md"]
    conversations = ["@transcripts/codex/2026-03-04-a.md", "@transcripts/claude-code/2026-03-03-b.md"]
    paths = ["MEMORY.md", "memory/fact/a.md", *logs, "docs/a.md", *conversations]
    assert by_urgency(Tree(str(tmp_path), extra_paths={"transcripts": str(tmp_path)}), sorted(paths)) == paths


def test_projects_are_known_without_the_index(agent, repo):
    agent.turn()
    assert shelf_of(repo).files()
    repo.write(
        "a.md",
        "\ufeff---\r\nProject: 'K@1a2b3c4d'\r\n---\r\n- Clay.\r\n- Glaze. <!-- project: a/b@1a2b3c4d5e6f -->\r\n",
    )
    with repo.open() as vault:
        library = vault.conversation().access.library
        assert project_marks_in(library.tree, 10_000) == library.read(lambda now: now.catalog.project_marks())


@pytest.mark.parametrize("shares_the_process", [False, True])
def test_a_long_refresh_gives_way_to_a_hook_and_a_search_waits(repo, monkeypatch, shares_the_process):
    monkeypatch.setattr(index_module, "LOCK_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(Index, "_private_copy", lambda _: pytest.fail("the index was copied"))
    repo.write("MEMORY.md", f"- {CONE}\n")
    add_shelves(repo)
    has_answered, notes_read = threading.Event(), []

    def slowly(stage, done, total):
        notes_read.append(done)
        has_answered.wait(0.5)

    with repo.open() as builder, repo.open() as other, ThreadPoolExecutor() as threads:
        builder.progress = slowly
        built = threads.submit(builder.search, "amber", 100, "keyword")
        wait_until(lambda: len(notes_read) > 2)
        waiting = threads.submit(repo.paths, "amber", limit=100)
        with hurry.answering_within(30):
            given = (builder if shares_the_process else other).conversation("s1").prompt(WHICH_CONE)
        has_answered.set()
        assert CONE in given
        assert INCOMPLETE in given
        assert len(built.result().results) == SHELVES
        assert len(waiting.result()) == SHELVES
    assert not building_sign(str(repo.index_folder)).is_up


@pytest.mark.slow
def test_an_interruption_at_each_point_ends_as_an_uninterrupted_run(notes, monkeypatch):
    monkeypatch.setattr(building, "_BATCHES_PER_COMMIT", 0)
    for number in range(3):
        notes.write(f"{number}.md", f"- Shelf {number} holds amber jars.\n")
    expected = notes.search("amber").results
    for fatal in itertools.count(1):
        passed = itertools.count(1)
        faults.listeners[:] = [lambda _, fatal=fatal, passed=passed: next(passed) == fatal and sys.exit()]
        try:
            notes.index(rebuild=True)
            break
        except SystemExit:
            faults.listeners.clear()
        assert notes.search("amber").results == expected, fatal
    assert fatal > 18


def test_no_request_rewrites_a_large_keyword_index(notes, monkeypatch):
    monkeypatch.setattr(keywords, "_MOST_REWRITTEN_IN_A_REQUEST", 5)
    add_shelves(notes)
    notes.index()
    for number in range(SHELVES // 2):
        (notes.root / f"shelves/{number}.md").unlink()
    with notes.open() as vault:
        library = vault.conversation().access.library

        def is_worn():
            return library.read(lambda now: now.keywords().is_worn())

        assert is_worn()
        library.index.renew_keywords(must_stop=lambda: True)
        assert is_worn()
        assert len(notes.paths("amber", limit=100)) == SHELVES // 2
        vault.index()
        assert not is_worn()


def test_a_hook_makes_no_copy_of_a_large_index_and_says_that_it_is_late(agent, repo, monkeypatch):
    monkeypatch.setattr(index_module, "_LARGE_BYTES", 0)
    monkeypatch.setattr(hurry, "_KEPT_SECONDS", 60)
    repo.index()
    with file_lock(repo.index_folder / "index.lock", 0):
        assert agent.ask(WHICH_CONE) == LATE_WARNING


# A hook whose time is up while it waits for the index.
LATE_HOOK = """
from vault_indexer import launcher
from vault_indexer.agents import hooks
from vault_indexer.index import hurry, index
launcher.HOOK_SECONDS, hurry._KEPT_SECONDS, index.LOCK_WAIT_SECONDS = 1, -60, 60
launcher.main()
"""


def test_a_hook_never_times_out_in_silence(repo):
    repo.index()
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": WHICH_CONE})
    argv = [sys.executable, "-c", LATE_HOOK, "--vault", repo.root, "hook", "claude-code"]
    with file_lock(repo.index_folder / "index.lock", 0):
        started = time.monotonic()
        done = subprocess.run(argv, input=event, capture_output=True, text=True)
    assert time.monotonic() - started < 30
    assert done.returncode == 0
    assert TOO_LATE in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
