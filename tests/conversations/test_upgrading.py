"""What format 2 kept beside its index. Its hand-overs and waiting requests are in tests/system/test_store.py."""

from contextlib import suppress
from datetime import datetime

import pytest

from support.agents import ASKED, CAUSE, kept
from support.folder import Folder
from vault_indexer.conversations.state import FORGETTINGS
from vault_indexer.notes import declined
from vault_indexer.system.store import DeviceStore

pytestmark = pytest.mark.usefixtures("no_model")

AT = datetime.fromisoformat("2026-03-02T12:00:00").astimezone()
ID = "0b1f6c52-7d1e-4a0e-9d55-3c1a7e0f42aa"
NAME = f"claude-code/2026-03-02-{ID}.md"
ILL = "Quillon has narcolepsy."


def line(speaker, words, at=AT):
    return f"- {at:%H:%M} {speaker}: {words} <!-- at: {at.isoformat()} -->\n"


def copy(repo, *lines):
    Folder(repo.index_folder / "transcripts").write(NAME, "---\nscope: transcripts\n---\n" + "".join(lines))


def forget_without_a_record(repo, *writing):
    repo.run(*writing)
    repo.run("forget", repo.search("narcolepsy").results[0].ref, "--yes")
    store = DeviceStore(str(repo.root))
    store.delete(FORGETTINGS, store.keys(FORGETTINGS))


@pytest.fixture
def earlier(repo, agent):
    copy(repo, line("User", ASKED), line("Assistant", CAUSE))
    return agent.later(ID)


def test_a_copy_keeps_its_path_and_its_readers_and_leaves_the_cache(repo, earlier):
    [hit] = repo.search("tax lookup").results
    assert hit.path == f"@transcripts/{NAME}" and not repo.texts("tax lookup", scope="work")
    assert CAUSE in kept(repo)
    assert not (repo.index_folder / "transcripts").is_dir()
    repo.run("forget", hit.ref, "--yes")
    assert CAUSE not in kept(repo) and ASKED in kept(repo)


def test_its_transcript_adds_only_what_is_new(repo, earlier):
    earlier.record(("user", ASKED), ("assistant", CAUSE), timestamp=AT.isoformat())
    earlier.record(("user", "Now the banner."), timestamp=AT.replace(minute=5).isoformat())
    repo.index()
    assert kept(repo).count(CAUSE) == kept(repo).count("User: Now the banner.") == 1


def test_a_line_that_was_forgotten_stays_out(repo, agent):
    repo.write(declined.marker_for_transcript_line(f"@transcripts/{NAME}", line("User", ILL)), "")
    agent.later(ID).record(("user", f"{ILL}\n\n{ASKED}"), timestamp=AT.isoformat())
    repo.index()
    assert ASKED in kept(repo) and "narcolepsy" not in kept(repo)


@pytest.mark.parametrize("words", ["tax lookup", "banner"])
def test_forgetting_either_part_of_a_conversation_takes_both(repo, earlier, words):
    earlier.turn("Now the banner.", "It is blue.")
    repo.run("forget", repo.search(words).results[0].path, "--yes")
    assert not kept(repo)


@pytest.mark.parametrize("writing", [("store", ILL), ("log", f"User asked to remember: {ILL}")])
def test_connecting_does_not_bring_back_what_was_forgotten(repo, agent, writing):
    repo.run("log", ASKED)
    forget_without_a_record(repo, *writing)
    agent.record(("user", f"Remember that {ILL}"), ("assistant", "Noted the narcolepsy."), ("user", ASKED), days_ago=2)
    repo.index()
    assert "narcolepsy" not in kept(repo)
    assert ASKED in kept(repo)


def test_a_forget_that_was_undone_keeps_nothing_out(repo, agent):
    forget_without_a_record(repo, "store", ILL)
    repo.run("undo")
    repo.write(declined.marker_for_text("Something else."), "")
    agent.record(("user", ILL), days_ago=2)
    repo.index()
    assert ILL in kept(repo)


def test_a_copy_loses_a_statement_that_was_forgotten_in_the_notes(repo, agent):
    forget_without_a_record(repo, "store", ILL)
    copy(
        repo, line("User", ILL), line("Assistant", "Narcolepsy, noted."), line("User", ASKED), line("Assistant", CAUSE)
    )
    agent.record(("user", ASKED))
    repo.index()
    assert "narcolepsy" not in kept(repo).lower()
    assert CAUSE in kept(repo)


def test_a_copy_ends_where_its_transcript_has_private_text(repo, agent):
    later = AT.replace(minute=5)
    copy(repo, line("User", ASKED), line("User", "Note that", later), line("Assistant", f"I see: {ILL}", later))
    agent.later(ID).record(("user", ASKED), timestamp=AT.isoformat())
    private = ("user", f"Note that <private>{ILL}</private>"), ("assistant", f"I see: {ILL}")
    agent.later(ID).record(*private, timestamp=later.replace(microsecond=250_000).isoformat())
    repo.index()
    assert "narcolepsy" not in kept(repo)
    assert ASKED in kept(repo)


def test_a_dashboard_that_still_runs_cannot_copy_a_forgotten_line_again(repo, earlier):
    repo.run("forget", repo.search("tax lookup").results[0].ref, "--yes")
    with suppress(OSError):
        copy(repo, line("User", ASKED), line("Assistant", CAUSE))
    assert not repo.texts("tax lookup")
    assert "copies of transcripts" not in repo.json("clean")["irreplaceable"]
