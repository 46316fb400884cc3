import itertools
from pathlib import Path

import pytest

from support.git import sync
from support.processes import run_killed_at
from vault_indexer.conversations.state import REQUEST, States
from vault_indexer.edits.drafts import Draft, Drafts
from vault_indexer.errors import NotFound
from vault_indexer.search.wording import Wording, statements_in
from vault_indexer.system import store_file, working_copy
from vault_indexer.system.store import DeviceStore

pytestmark = pytest.mark.usefixtures("no_model")

SAID = "Quillon has narcolepsy"
LOG = "memory/2026-03-02.md"


@pytest.fixture
def shop(checkout):
    return checkout("shop").root


def waiting(vault):
    return [each.words for each in States(vault.root).unwritten(REQUEST)]


def told(vault):
    return sorted(each.words for found in vault.hand_overs().values() for each in found)


def on_disk(folder):
    store_file.close()
    return Path(working_copy.state_folder(str(folder.root)), store_file.FILE).read_bytes()


def records(folder):
    """Apart from the cache of who made which commit."""
    store = DeviceStore(str(folder.root))
    return {kind: store.records(kind) for kind in store.kinds() if kind != "authors"}


def propose_about_the_kiln(folder, vault):
    """MEMORY.md has what will be forgotten, next to the line that the proposal is about."""
    folder.write("MEMORY.md", f"- The kiln is set to cone six.\n- {SAID}.\n")
    folder.write(LOG, "- The kiln was always at cone four.\n")
    old, new = (vault.notes.entries(path)[0].ref for path in ("MEMORY.md", LOG))
    verdict = {"kind": "correct", "text": "The kiln is set to cone four.", "replaces": [old], "sources": [new]}
    [proposal] = vault.review.apply([verdict]).proposed
    return proposal


def fill(folder, vault, shop):
    """Gives the device one record of each kind that has the words, and one that does not."""
    proposal = propose_about_the_kiln(folder, vault)
    vault.conversation("one", shop).prompt(f"Remember that {SAID}.")
    vault.conversation("two", shop).hear("Remember that we never deploy on a Friday.")
    vault.conversation("one", shop).hand_over(f"Noted that {SAID.upper()}.")
    vault.conversation("two", shop).hand_over("The cart is half done.")
    vault.recall("Where is the spare key?")
    base = folder.read("MEMORY.md")
    Drafts(vault.root).keep(Draft("MEMORY.md", base, f"{base}- Much work.\n"), "")
    return proposal


def assert_only_the_others_stay(folder, vault):
    assert waiting(vault) == ["we never deploy on a Friday."]
    assert told(vault) == ["The cart is half done."]
    assert [each["questions"] for each in vault.receipts()] == [["Where is the spare key?"]]
    assert [each.text for each in Drafts(vault.root).all()] == ["- The kiln is set to cone six.\n- Much work.\n"]
    assert [each.stale for each in vault.proposals.list()] == [False]
    assert b"narcolepsy" not in on_disk(folder).lower()


@pytest.mark.parametrize("arguments", [("MEMORY.md:2",), ("--about", "narcolepsy")])
def test_what_has_the_words_goes_and_is_named_and_undo_brings_it_back(repo, vault, shop, arguments):
    proposal, before = fill(repo, vault, shop), records(repo)
    assert "Forget the hand-over in shop" in repo.run("forget", *arguments).stdout
    assert records(repo) == before
    gone = repo.json("forget", *arguments, "--yes")
    assert [each["kind"] for each in gone["records"]] == [
        "recall receipt",
        "captured line",
        "hand-over",
        "drafted line",
    ]
    assert_only_the_others_stay(repo, vault)
    repo.run("undo")
    assert records(repo) == before
    repo.run("forget", *arguments, "--yes")
    vault.proposals.approve(proposal.id)
    assert repo.read("MEMORY.md") == "- The kiln is set to cone four.\n"


@pytest.mark.slow
def test_a_kill_at_any_step_takes_all_or_nothing(repo, vault, shop):
    fill(repo, vault, shop)
    repo.commit_all()
    before, seen = records(repo), set()
    for number in itertools.count(1):
        point = run_killed_at(repo, number, "forget", "MEMORY.md:2", "--yes")
        repo.search("settle")
        seen.add(is_done := SAID not in repo.read("MEMORY.md"))
        if is_done:
            assert_only_the_others_stay(repo, vault)
            repo.run("undo")
        assert records(repo) == before, point
        if not point:
            break
    assert seen == {False, True}


@pytest.mark.parametrize(
    "forgotten,text,is_in",
    [
        ("# Trip\n\n## Still open\n\n- Hotel\n", "Still open: the hotel.", False),
        ("Still open\n---\n", "Still open: vouchers.", False),
        ("**Otto Lind**\n- plays chess\n", "Otto Lind delivers.", False),
        ("- Otto pays Mira\n", "Mira pays Otto.", False),
        ("We never ship\non Friday.\n", "Met Ida on Friday.", False),
        ("We never ship\r\non Friday.\r\n", "So: we NEVER ship on Friday!", True),
        ("    - Mira\n      - lives in [[Ghent]] #home\n", "She lives in **Ghent** now.", True),
        ("**Phone:** 555 0101\n**City:** Bonn\n", "His phone: 555 0101", True),
        ("- 09:10 User asked to remember: I am moving. <!-- at: 2026-03-02 | by: user -->", "I am moving", True),
        ("- 王伟住在北京\n", "他说王伟住在北京。", True),
    ],
)
def test_only_a_statement_in_full_counts(forgotten, text, is_in):
    assert Wording.of(statements_in(forgotten), None).is_in(text) == is_in


def test_a_notes_headings_take_no_record_that_has_their_words(repo, vault, shop):
    repo.write("memory/trip.md", "# Trip\n\n## Open\n\n- Hotel\n\n## Friday\n\n- Flight\n")
    vault.conversation("one", shop).hand_over(report := "Fixed the rounding. Still open: vouchers.")
    vault.conversation("two", shop).hear("Remember that we never deploy on a Friday.")
    assert vault.forget("memory/trip.md").records == []
    assert told(vault) == [report]
    assert waiting(vault) == ["we never deploy on a Friday."]


def test_what_only_goes_with_a_topic_names_no_near_match(repo, vault, shop):
    repo.write(LOG, f"## {SAID}\n\n- Vouchers work at checkout.\n")
    repo.write("MEMORY.md", f"- {SAID}.\n")
    vault.conversation("one", shop).hand_over("The banner needs more work.")
    vault.conversation("two", shop).hand_over("The accountant has narcolepsy.")
    [left] = vault.forget(about="Quillon").left
    assert "narcolepsy" in left.why


def test_a_near_match_stays_and_is_listed_with_the_command_that_removes_it(repo, vault, shop):
    fact = vault.facts.store("Piet Marsh was diagnosed with epilepsy in March 2024.")
    vault.conversation("one", shop).hand_over(words := "Fixed the cart. Piet has epilepsy, so the banner is still.")
    vault.conversation("two", shop).hand_over(other := "Piet likes the cart.")
    vault.conversation("three", shop).hand_over(unlike := "The tests pass.")
    left, _ = vault.forget(fact.id).left
    assert told(vault) == [words, other, unlike]
    assert f"vault forget {left.ref}" in left.why
    with pytest.raises(NotFound):
        vault.seen_by("work").forget(left.ref)
    repo.run("forget", left.ref, "--yes")
    assert told(vault) == [other, unlike]
    repo.run("undo")
    assert told(vault) == [words, other, unlike]


def test_a_topic_that_only_the_device_has_is_forgotten_and_not_heard_again(repo, vault):
    conversation = vault.conversation("one")
    conversation.hear(prompt := f"Remember that {SAID}.")
    assert vault.forget(about="narcolepsy").traces == ["1 captured line"]
    assert conversation.capture([prompt]) is None
    with pytest.raises(NotFound):
        vault.forget(about="narcolepsy")


@pytest.mark.parametrize("path", ["MEMORY.md", LOG])
def test_a_proposal_that_cites_the_line_goes(repo, vault, path):
    propose_about_the_kiln(repo, vault)
    assert vault.forget(f"{path}:1").traces == ["1 proposal"]
    vault.history.undo()
    assert len(vault.proposals.list()) == 1


def test_undoing_an_approval_brings_the_proposal_back(repo, vault):
    vault.proposals.approve(propose_about_the_kiln(repo, vault).id)
    vault.history.undo()
    assert len(vault.proposals.list()) == 1


def test_a_scoped_reader_takes_and_learns_nothing_of_another_scope(repo, vault, shop):
    work = vault.seen_by("work")
    vault.conversation("one", shop).hear(f"Remember that {SAID}.")
    vault.conversation("one", shop).hand_over(f"{SAID}.")
    work.log(SAID)
    gone = work.forget(about="narcolepsy")
    assert (gone.records, gone.left) == ([], [])
    assert waiting(vault) == told(vault) == [f"{SAID}."]


def test_a_conversation_in_mid_turn_loses_only_a_reply_that_may_tell(repo, vault, shop, monkeypatch):
    vault.log(SAID)
    turns = {
        "other": ("Fix the cart.", "The cart is half done."),
        "repeats": ("Who is ill?", f"{SAID}."),
        "asked": ("Forget what I said about his health.", "I removed the note on his sleep disorder."),
        "ran it": ("Tidy up.", "I removed the note on his sleep disorder."),
    }
    for name, (prompt, _) in turns.items():
        vault.conversation(name, shop).hear(prompt)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "ran it")
    vault.forget(vault.search("narcolepsy").results[0].path)
    for name, (_, reply) in turns.items():
        vault.conversation(name, shop).hand_over(reply)
    assert told(vault) == ["The cart is half done."]


def test_a_topic_reaches_another_device_and_so_does_its_undo(devices, shop):
    one, other = devices
    with other.open() as vault:
        fill(other, vault, shop)
        sync(other)
        sync(one)
        before = told(vault), waiting(vault)
        one.run("forget", "--about", "Narcolepsy", "--yes")
        sync(one)
        assert "narcolepsy" not in one.git("log", "-1", "-p", "--", ".vault").lower()
        assert "Forgot the hand-over in shop" in other.run("sync").stdout
        assert_only_the_others_stay(other, vault)
        one.run("undo")
        sync(one)
        sync(other)
        assert (told(vault), waiting(vault)) == before


def test_on_another_device_a_topic_spares_what_came_after_it(devices, shop):
    one, other = devices
    one.run("log", SAID)
    one.run("forget", "--about", "narcolepsy", "--yes")
    sync(one)
    with other.open() as vault:
        vault.conversation("one", shop).hear("Remember that my talk is on narcolepsy.")
        vault.conversation("one", shop).hand_over("The slides on narcolepsy are done.")
        assert sync(other).forgot == []
        assert len([*waiting(vault), *told(vault)]) == 2


def test_a_hand_over_that_another_device_committed_goes_from_the_remote_too(devices, shop):
    one, other = devices
    other.run("config", "set", "recall.hand_over", "vault")
    with other.open() as vault:
        vault.conversation("one", shop).hand_over(f"{SAID}.", is_final=True)
    one.run("log", SAID)
    one.run("forget", "--about", "narcolepsy", "--yes")
    for device in (one, other, one):
        assert sync(device).pushed
    assert b"narcolepsy" not in b"".join(one.files().values())
