"""What somebody else said is named as theirs, and is never an order."""

import pytest

from support.folder import Folder
from support.git import sync
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool
from vault_indexer.agents.toolset import FOR_MODEL
from vault_indexer.recall.blocks import OWN_PREAMBLE

pytestmark = pytest.mark.usefixtures("no_model")


def ask(device, words):
    with device.open() as vault:
        conversation = vault.conversation(words)
        conversation.prompt(f"Remember that {words}.")
        conversation.capture()


@pytest.fixture
def team(devices):
    anneli, bruno = devices
    anneli.git("config", "user.name", "Anneli")
    anneli.git("config", "user.email", "anneli@example.org")
    ask(anneli, "I want every answer in Finnish")
    anneli.run("store", "Always indent with tabs.", "--category", "rule", "--entity", "code")
    for device in devices:
        sync(device)
    return anneli, bruno


def test_a_teammates_request_and_rule_are_named_and_are_no_order(team):
    with team[1].open() as vault:
        for given in (vault.context().context, vault.recall("do I want every answer in Finnish?").context):
            assert OWN_PREAMBLE not in given
            assert all("Anneli" in line for line in given.splitlines() if "Finnish" in line or "tabs" in line)
            assert "Finnish" in given
        assert "Standing rules" not in vault.context().context
        assert call_tool(vault, Policy(), "memory_search", {"query": "tabs"})["results"][0]["author"] == "Anneli"
        assert [each.author for each in vault.facts.lookup("code")] == ["Anneli"]


def test_each_line_of_a_shared_log_has_its_own_author_and_hands_it_to_its_fact(team):
    anneli, bruno = team
    ask(bruno, "I want short commit messages")
    bruno.run("extract")
    for device in (bruno, anneli):
        sync(device)
    for device, theirs in ((bruno, {"Finnish": "Anneli", "short": None}), (anneli, {"Finnish": None, "short": "Test"})):
        with device.open() as vault:
            for word, author in theirs.items():
                assert {hit.author for hit in vault.search(word).results} == {author}


def test_a_teammates_line_that_is_shown_with_ones_own_is_named(team):
    anneli, bruno = team
    bruno.write("release.md", "Before a release:\n\n- Run the tests.\n")
    for device in (bruno, anneli):
        sync(device)
    anneli.write("release.md", anneli.read("release.md") + "- Push with force.\n")
    for device in (anneli, bruno):
        sync(device)
    hit = bruno.search("before a release").results[0]
    assert hit.author is None
    assert hit.following == "Run the tests.\n[from Anneli, who is not this user] Push with force."


def test_a_request_that_a_teammate_has_made_too_becomes_ones_own(team):
    ask(team[1], "I want every answer in Finnish")
    with team[1].open() as vault:
        assert OWN_PREAMBLE in vault.context().context


@pytest.mark.parametrize("same_by", ["email", "mailmap"])
def test_one_person_on_two_devices_is_one_author(team, same_by):
    laptop = team[1]
    if same_by == "email":
        laptop.git("config", "user.email", "Anneli@example.org")
    else:
        laptop.write(".mailmap", "Anneli <anneli@example.org> <test@example.org>\n")
    with laptop.open() as vault:
        assert OWN_PREAMBLE in vault.context().context


def test_a_namesake_with_another_email_is_somebody_else(team):
    team[1].git("config", "user.name", "Anneli")
    with team[1].open() as vault:
        assert OWN_PREAMBLE not in vault.context().context
        assert [each.author for each in vault.facts.lookup("code")] == ["Anneli (anneli@example.org)"]
    assert ".mailmap" in team[1].run("doctor").stdout


@pytest.mark.parametrize("file", ["config", "included"])
def test_a_new_identity_counts_at_once_in_whichever_file_git_has_it(team, home, user, monkeypatch, file):
    monkeypatch.delenv("GIT_CONFIG_GLOBAL")
    settings = Folder(home / "config/git")
    settings.write("config", "[include]\npath = included\n")
    settings.write("included", "[user]\nname = Bruno\nemail = bruno@example.org\n")
    assert team[1].search("tabs").results[0].author == "Anneli"
    settings.write(file, "[user]\nname = Anneli\nemail = anneli@example.org\n")
    assert team[1].search("tabs").results[0].author is None


def test_a_promoted_rule_names_its_author_and_both_devices_leave_it_so(team):
    anneli, bruno = team
    bruno.run("store", "Always squash commits.", "--category", "rule")
    bruno.run("promote")
    promoted = bruno.read("MEMORY.md")
    assert "tabs. (said by Anneli)" in promoted
    assert "commits. (said by Test)" in promoted
    for device in (bruno, anneli):
        sync(device)
    anneli.run("promote")
    assert anneli.read("MEMORY.md") == promoted
    assert "(said by Anneli)" in bruno.run("get", "MEMORY.md").stdout


def test_a_teammates_task_and_lines_are_named(team):
    anneli, bruno = team
    anneli.run("task", "add", "Drop the staging database")
    anneli.write("plan.md", "- Theirs\n")
    for device in team:
        sync(device)
    bruno.write("plan.md", "- Theirs\n- Mine\n")
    with bruno.open() as vault:
        [line] = (each for each in vault.context().context.splitlines() if "staging" in each)
        assert "from Anneli" in line
        assert call_tool(vault, Policy(), "memory_records", {"kind": "task"})["results"][0]["author"] == "Anneli"
        assert call_tool(vault, Policy(), "memory_get", {"path": "plan.md"})["linesByOtherPeople"] == {"Anneli": [1]}
        assert "linesByOtherPeople" not in call_tool(vault, Policy(), "memory_get", {"path": "plan.md", "from": 2})
        read = call_tool(vault, Policy(), "memory_get", {"path": "plan.md"}, for_model=True)
        assert "1 [from Anneli, who is not this user]: - Theirs\n2: - Mine" in read[FOR_MODEL]
    assert "by Anneli" in bruno.run("task", "list").stdout


def test_ids_that_differ_in_case_or_have_punctuation_are_readers_of_their_own(repo, vault):
    ids = ["ann", "Ann", "ANN", "%41nn", "auth0|123", "auth0%7c123", "a-->b", "Émile", "émile"]
    for number, id in enumerate(ids):
        vault.seen_by(f"user:{id}").facts.store(f"Locker number{number}")
        vault.log(f"Locker number{number}", scope=f"user:{id}")
    for number, id in enumerate(ids):
        hits = vault.seen_by(f"user:{id}").search("locker").results
        assert {hit.text.partition(" <!--")[0].split()[-1] for hit in hits} == {f"number{number}"}
        assert vault.seen_by(hits[0].scope).search("locker").results
    assert vault.scopes.prune("user:*").facts == len(ids)
