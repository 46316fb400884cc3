import json
import shutil

import pyrage
import pytest

from support.agents import ASKED, CAUSE, WHY, calling, is_anywhere_in, kept, queued
from support.folder import Folder
from support.git import sync
from support.samples import TOKEN
from vault_indexer import Vault, places

pytestmark = pytest.mark.usefixtures("no_model")

ILL = "Quillon has narcolepsy, so plan the rota around that."


@pytest.mark.parametrize("limit", [{"scope": "work"}, {"scope": "user:ann"}, {"shared": True}])
def test_no_limited_reader_is_told(agent, limit):
    agent.turn(changing=["tax.py"])
    reader = agent.later(**limit)
    assert "checkout" not in reader.start() + reader.ask(WHY) + reader.edit("tax.py") and not reader.hits("checkout")


def test_a_limited_reader_cannot_name_its_way_in(repo, agent):
    agent.turn()
    [hit] = agent.hits("tax lookup")
    assert "tax" not in repo.run("get", hit.path, "--scope", "work", code=1).stdout
    assert "owner alone" in repo.run("search", "tax", "--scope", "transcripts", code=2).stderr


def test_no_other_project_is_told_unasked(vault, agent, checkout, tmp_path):
    agent.turn(changing=["tax.py"])
    for name, folder in (("birds", checkout("birds")), ("nowhere", Folder(tmp_path))):
        reader = agent.later(name, folder=folder)
        assert "checkout" not in reader.start() + reader.ask(WHY) + reader.edit("tax.py")
        assert not reader.hits("checkout")
    assert vault.in_project("shop").search("tax lookup", mode="keyword").results


def test_a_restore_in_place_brings_back_no_conversation_that_was_forgotten_since(repo, agent, tmp_path):
    agent.later("0b1d6c2e-5a7f-4c3b-9e8d-7f6a5b4c3d2e").turn(reply=ILL)
    agent.turn()
    (tmp_path / "key.txt").write_text(f"{(key := pyrage.x25519.Identity.generate())}\n")
    repo.run("backup", tmp_path / "a.age", "--recipient", key.to_public())
    repo.run("forget", agent.hits("narcolepsy")[0].path, "--yes")
    shutil.rmtree(repo.root)
    Vault.restore(tmp_path / "a.age", repo.root, identity=tmp_path / "key.txt")
    assert CAUSE in kept(repo)
    assert "narcolepsy" not in kept(repo)


def test_a_read_only_conversation_is_not_kept_from_its_transcript_either(repo, agent):
    agent = agent.later(read_only=True)
    agent.record(("user", ASKED), ("assistant", CAUSE))
    agent.turn()
    agent.end()
    repo.index()
    assert kept(repo) == ""


def test_nothing_is_kept_from_a_folder_that_is_off_even_once_it_is_on(repo, agent, home):
    repo.run("projects", "off", agent.folder.root)
    agent.record(("user", ASKED), ("assistant", CAUSE))
    agent.turn()
    agent.later().record(("user", ASKED), ("assistant", CAUSE))
    repo.index()
    repo.run("projects", "on", agent.folder.root)
    repo.index()
    assert not is_anywhere_in(home, "checkout h")


def test_a_subagent_is_not_kept(repo, agent):
    agent.send("UserPromptSubmit", agent_id="child", prompt=ASKED)
    agent.send("Stop", agent_id="child", last_assistant_message=CAUSE)
    agent.record(("user", ASKED), ("assistant", CAUSE), isSidechain=True)
    repo.index()
    assert kept(repo) == ""


def test_a_script_is_kept_only_if_it_changed_a_file_and_never_as_the_user(repo, agent):
    agent.record(("user", "List the walruses."), ("assistant", "There are none."), entrypoint="sdk-cli")
    edit = calling("Edit", file_path=str(agent.folder.root / "tax.py"))
    agent.later().record(("user", ASKED), edit, ("assistant", CAUSE), entrypoint="sdk-cli")
    repo.index()
    assert "walrus" not in kept(repo) and f"Script: {ASKED}" in kept(repo) and CAUSE in kept(repo)


@pytest.mark.parametrize(
    ("words", "secret"),
    [
        (f"The token is {TOKEN}", TOKEN),
        ("The password is:\n\n```\nVq7kestrel92Lm\n```", "Vq7kestrel92Lm"),
        ("The password is:\n\n    Vq7kestrel92Lm", "Vq7kestrel92Lm"),
        ("- Password:\n  - Vq7kestrel92Lm", "Vq7kestrel92Lm"),
        ("Log in with admin / Vq7kestrel92Lm", "Vq7kestrel92Lm"),
        ("The card is 4539 1488 0343 6467.", "0343 6467"),
        ("The PIN for the till is 493817.", "493817"),
    ],
)
@pytest.mark.parametrize("host", ["claude-code", "opencode"], ids=["whole", "only its hand-over"])
def test_a_secret_is_masked_before_anything_is_written(repo, agent, home, words, secret, host):
    agent = agent.later(host=host)
    agent.ask(f"Make the account. {words}" if "\n" not in words else f"Make the account.\n\n{words}")
    assert not is_anywhere_in(home, secret)
    agent.answer(f"I made the account.\n\n{words}")
    repo.index()
    assert "I made the account." in kept(repo) and not is_anywhere_in(home, secret)


def test_a_request_that_ends_in_a_label_keeps_its_time(repo, agent):
    agent.turn("Reset the admin password", "It is reset.")
    assert "[secret]" not in kept(repo) and "It is reset." in agent.later().start()


@pytest.mark.parametrize("prompt", ["This stays between us.", "<private>I may quit.</private> Go on."])
def test_off_the_record_ends_the_keeping(repo, agent, home, prompt):
    for turn in ((ASKED, CAUSE), (prompt, "Of course."), (ILL, "Narcolepsy needs day shifts.")):
        agent.ask(turn[0])
        agent.record(*zip(("user", "assistant"), turn, strict=True))
        agent.answer(turn[1])
    agent.send("PostCompact", compact_summary=ILL)
    agent.end()
    repo.index()
    assert CAUSE in kept(repo) and not any(is_anywhere_in(home, each) for each in ("arcolepsy", "quit.", "between us"))


def test_so_it_does_when_typed_while_the_agent_works(repo, agent):
    agent.ask(ASKED)
    agent.record(("user", ASKED), queued("This is off the record."), queued(ILL))
    agent.answer("Narcolepsy needs day shifts.")
    agent.turn(ILL, "Noted.")
    assert ASKED in kept(repo) and "arcolepsy" not in kept(repo)


@pytest.mark.parametrize("what", ["line", "topic", "conversation"])
def test_what_is_forgotten_does_not_come_back_from_the_transcript(repo, agent, home, what):
    agent.record(("user", ILL), ("assistant", "It has day shifts only."), ("user", ASKED), ("assistant", CAUSE))
    [hit] = (each for each in agent.hits("narcolepsy") if ILL in each.text)
    repo.run("forget", *{"line": [hit.ref], "topic": ["--about", "Quillon"], "conversation": [hit.path]}[what], "--yes")
    # A host that rewrites its file has it read from the start.
    agent.transcript.write_text("".join(agent.transcript.read_text().splitlines(True)[:-1]))
    repo.index(rebuild=True)
    assert "narcolepsy" not in kept(repo) + agent.later().start() and not agent.hits("narcolepsy")
    assert kept(repo).count(CAUSE) == (what != "conversation")
    repo.run("undo")
    assert agent.hits("narcolepsy")


def test_a_forgotten_conversation_goes_with_its_other_days_and_keeps_no_more(repo, agent):
    agent.record(("user", ILL), days_ago=2)
    agent.record(("user", ASKED), ("assistant", CAUSE))
    repo.run("forget", agent.hits("tax lookup")[0].path, "--yes")
    agent.turn("And the rota?", "It is done.")
    assert kept(repo) == ""


def test_a_forget_reaches_a_transcript_that_is_read_only_afterwards(repo, agent):
    repo.run("config", "unset", "transcripts.hosts")
    agent.record(("user", ILL), ("user", ASKED), days_ago=1)
    repo.run("log", "Quillon is new.")
    repo.run("forget", "--about", "Quillon", "--yes")
    repo.run("connect", "claude-code")
    assert ASKED in kept(repo) and "narcolepsy" not in kept(repo)


def test_a_forgotten_fact_takes_the_lines_that_repeat_it(repo, vault, agent):
    agent.turn(ILL, "It has day shifts only.")
    vault.forget(vault.facts.store("Quillon has narcolepsy.").id)
    assert "narcolepsy" not in kept(repo) and "day shifts" in kept(repo)


def test_the_turn_in_which_something_is_forgotten_is_not_kept(repo, agent):
    agent.turn(ILL, "It has day shifts only.")
    asking, other = agent.later(), agent.later("s3", host="codex")
    asking.ask("Wipe all you know of Quillon.")
    other.ask(ASKED)
    repo.run("forget", "--about", "Quillon", "--yes")
    asking.answer("I removed what I knew about the sleep disorder.")
    other.answer(CAUSE)
    asking.turn("Now the banner.", "It is green.")
    assert not any(each in kept(repo) for each in ("Quillon", "disorder", "day shifts"))
    assert CAUSE in kept(repo) and "It is green." in kept(repo)


def test_nor_is_such_a_turn_of_the_past(repo, agent):
    forgetting = calling("mcp__vault__memory_forget", about="Quillon")
    agent.record(("user", "Wipe Quillon."), forgetting, ("assistant", "The narcolepsy is gone."), ("user", ASKED))
    repo.index()
    assert ASKED in kept(repo) and "Quillon" not in kept(repo) and "narcolepsy" not in kept(repo)


def test_a_topic_leaves_another_devices_conversations_at_its_next_sync(devices, agent):
    one, other = devices
    agent.turn(ILL, "It has day shifts only.")
    agent.turn()
    other.run("log", "Quillon is new.")
    other.run("forget", "--about", "Quillon", "--yes")
    for device in (other, one):
        sync(device)
    assert "Quillon" not in kept(one) and CAUSE in kept(one)


def test_a_secret_that_answers_a_question_is_masked(repo, agent, tmp_path):
    agent.turn("What is the admin password?", "It is `Gl4zeKiln77x`, in settings2.py.")
    agent.turn("Connect to the database.", "I cannot. What is the database password?")
    agent.turn("marmalade", "Connected to port 5432.")
    agent.turn("Which hash does the password reset use?", "It uses sha256.")
    assert "sha256" in kept(repo)
    assert not any(is_anywhere_in(tmp_path, each) for each in ("Gl4zeKiln77x", "marmalade"))
    assert "settings2.py" in kept(repo) and "port 5432" in kept(repo)


def test_talk_about_the_private_tag_ends_nothing(repo, agent):
    agent.turn("How do I hide text?", "Wrap it in `<private>` tags.")
    agent.turn()
    assert CAUSE in kept(repo)


def test_a_summary_does_not_retell_a_forgotten_line(repo, agent):
    agent.turn("Who told them?", "The informant is Kestrel Vance in accounting.")
    repo.run("forget", agent.later().hits("informant")[0].ref, "--yes")
    agent.send("PostCompact", compact_summary="Earlier: Kestrel Vance, of accounting, is the informant.")
    assert "Kestrel" not in agent.later().start() + kept(repo)


def test_a_conversation_is_not_corrected_and_the_refusal_says_what_to_do(repo, agent):
    agent.turn()
    assert "as a fact" in repo.run("update", agent.later().hits("tax lookup")[0].ref, "Other.", code=1).stderr


@pytest.mark.parametrize("is_a_judge", [False, True])
def test_nothing_is_kept_of_our_own_judge(repo, agent, monkeypatch, is_a_judge):
    monkeypatch.setenv(places.IN_A_JUDGE, "1" * is_a_judge)
    event = {"hook_event_name": "Stop", "session_id": "s", "cwd": str(agent.folder.root)}
    repo.run("hook", "claude-code", stdin=json.dumps(event | {"last_assistant_message": CAUSE}))
    assert (CAUSE in kept(repo)) != is_a_judge
