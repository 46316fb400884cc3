"""Derived facts and our copies follow their sources in every read, at once, and the files catch up later."""

import shutil

import pytest

from support.reads import answers, everything
from support.upkeep import settle, step, texts

pytestmark = pytest.mark.usefixtures("no_model")

LOG = "memory/2026-03-02.md"
LINE = "- 09:10 User asked to remember: I am allergic to penicillin."


@pytest.fixture
def derived(repo, vault):
    """The path of a fact that was extracted from LINE, and promoted."""
    repo.write(LOG, f"# Day\n\n{LINE}\n")
    [path] = step(vault, "extract").changed
    step(vault, "promote")
    assert "penicillin" in repo.read("MEMORY.md")
    return path


def seen_at_work(repo, vault):
    return "penicillin" in everything(vault.seen_by("work"), "allergic", [p for p in repo.files() if p.endswith(".md")])


@pytest.mark.parametrize(
    "log",
    [
        f"# Day\n\n{LINE} <!-- scope: private -->\n",
        f"# Day <!-- scope: private -->\n\n{LINE}\n",
        f"---\nscope: private\n---\n# Day\n\n- New.\n{LINE}\n",
        f"# Day\n\n{LINE} <!-- scope private -->\n",
        f"# Day\n\n{LINE} It is severe. <!-- scope: private -->\n",
    ],
)
def test_a_line_that_is_made_private_takes_its_fact_and_copy_along(repo, vault, derived, log):
    repo.write(LOG, log)
    before = repo.files()
    assert not seen_at_work(repo, vault) and texts(vault) == ["I am allergic to penicillin."]
    shutil.rmtree(repo.index_folder)
    assert not seen_at_work(repo, vault) and repo.files() == before
    vault.facts.store("The kiln is hot.")
    assert "scope:" in repo.read(derived) and "penicillin" not in repo.read("MEMORY.md")
    settle(vault)
    assert not seen_at_work(repo, vault) and texts(vault).count("I am allergic to penicillin.") == 1


def test_a_line_that_is_opened_again_opens_its_fact(repo, vault, derived):
    fact_id = vault.facts.show(derived).id
    repo.write(LOG, f"{LINE} <!-- scope: private -->\n")
    settle(vault)
    repo.write(LOG, f"{LINE}\n")
    assert [fact.id for fact in vault.seen_by("work").facts.list()] == [fact_id]


def test_a_scope_that_was_set_on_purpose_stays(repo, vault, derived):
    vault.facts.update(derived, scope="doctor")
    settle(vault)
    assert [fact.scope for fact in vault.facts.list()] == ["doctor"]


@pytest.mark.parametrize("log", ["# Day\n", f"# Day\n\n{LINE.replace('penicillin', 'nothing')}\n"])
@pytest.mark.parametrize("moved_to", [LOG, "memory/old/2026-03-02.md"])
def test_a_line_that_is_deleted_or_corrected_withdraws_its_fact(repo, vault, derived, log, moved_to):
    (repo.root / LOG).unlink()
    repo.write(moved_to, log)
    assert "penicillin" not in answers(vault, "allergic") and not seen_at_work(repo, vault)
    assert vault.facts.show(derived).state == "withdrawn"
    assert "was corrected or deleted" in repo.run("doctor").stdout
    vault.facts.confirm(derived)
    assert "I am allergic to penicillin." in texts(vault)


def test_correcting_a_line_by_command_says_which_fact_ends(repo, vault, derived):
    updated = vault.facts.update(f"{LOG}:3", "I have no allergies.")
    assert "no longer holds" in updated.warnings[0] and "penicillin" not in repo.read("MEMORY.md")


def test_a_withdrawn_fact_holds_again_when_a_later_log_says_it(repo, vault, derived):
    repo.write(LOG, "# Day\n")
    repo.write("memory/2026-03-09.md", LINE.replace("09:10", "17:30"))
    settle(vault)
    assert [fact.path for fact in vault.facts.list(include_superseded=True) if fact.state == "current"] == [derived]


def test_clearing_out_a_whole_log_keeps_its_facts(repo, vault, derived):
    (repo.root / LOG).unlink()
    assert vault.facts.show(derived).state == "current"


def test_a_move_changes_nothing_about_a_fact(repo, vault, derived):
    repo.write("people/mira.md", "A potter.\n")
    repo.write("memory/2026-03-03.md", "- 09:00 User asked to remember: [[people/mira]] is my sister.\n")
    settle(vault)
    ids = {fact.id for fact in vault.facts.list()}
    vault.notes.move("people/mira.md", "family/mira-lind.md")
    vault.notes.move(LOG, "memory/2026/2026-03-02.md")
    settle(vault)
    assert {fact.id for fact in vault.facts.list(include_superseded=True)} == ids and vault.proposals.list() == []
    repo.write("memory/2026/2026-03-02.md", f"{LINE} <!-- scope: private -->\n")
    assert not seen_at_work(repo, vault)


def test_a_superseded_line_stays_so_when_its_log_moves_and_another_takes_its_place(repo, vault):
    repo.write(LOG, "- Staging is in Frankfurt.\n")
    vault.facts.store("Staging is in Dublin.", supersedes=f"{LOG}:1")
    repo.write("memory/old/2026-03-02.md", repo.read(LOG))
    repo.write(LOG, "- Swept the yard.\n")
    assert vault.search("Frankfurt").results == []


def test_the_same_words_for_two_audiences_are_two_facts(repo, vault):
    repo.write(LOG, f"{LINE} <!-- scope: user:ann -->\n{LINE} <!-- scope: user:bob -->\n")
    settle(vault)
    assert sorted(fact.scope for fact in vault.facts.list()) == ["user:ann", "user:bob"]


@pytest.mark.parametrize("how", ["rule", "frontmatter", "deleted"])
def test_a_copy_in_memory_follows_its_fact(repo, how):
    path = repo.json("store", "Mira takes lithium.", "--category", "health", "--importance", "1")["path"]
    repo.run("promote")
    if how == "rule":
        repo.run("config", "set", "notes.scopes.memory/health/", "private")
    elif how == "frontmatter":
        repo.write(path, repo.read(path).replace("---\n", "---\nscope: private\n", 1))
    else:
        (repo.root / path).unlink()
    assert "lithium" not in repo.run("get", "MEMORY.md", "--scope", "work").stdout
    repo.run("log", "Swept the yard.")
    assert "lithium" not in repo.read("MEMORY.md")


def test_copies_show_what_their_facts_say_now(repo, vault):
    fact, task = vault.facts.store("Mira takes lithium.", importance=1), vault.tasks.add("Collect the lithium")
    step(vault, "promote")
    vault.tasks.render()
    for path in (fact.path, task.path):
        repo.write(path, repo.read(path).replace("lithium", "zinc"))
    for copy in ("MEMORY.md", "ACTIVE-TASKS.md"):
        assert "zinc" in vault.get(copy).text and "lithium" not in vault.get(copy).text
    vault.facts.update(task.id, scope="private")
    assert "Collect" not in repo.read("ACTIVE-TASKS.md") and "zinc" in repo.read("MEMORY.md")


def test_a_fact_whose_log_cannot_be_read_is_for_the_owner_alone(repo, vault, derived):
    repo.write(LOG, f"{LINE} <!-- scope: private -->\n".encode() + b"caf\xe9\n")
    assert not seen_at_work(repo, vault) and texts(vault) == ["I am allergic to penicillin."]
    repo.write(LOG, f"{LINE}\n")
    assert seen_at_work(repo, vault)


def test_a_line_is_followed_when_its_log_is_renamed_in_the_same_edit(repo, vault, derived):
    (repo.root / LOG).unlink()
    assert seen_at_work(repo, vault)
    repo.write("memory/2026-03-02-doctor.md", f"{LINE} #health <!-- scope: private -->\n")
    assert not seen_at_work(repo, vault)


def test_a_withdrawn_fact_does_not_come_back_when_its_log_is_cleared_out(repo, vault, derived):
    vault.facts.update(f"{LOG}:3", "I have no allergies.")
    (repo.root / LOG).unlink()
    assert vault.facts.show(derived).state == "withdrawn"
    repo.write(LOG, f"{LINE}\n")
    settle(vault)
    assert vault.facts.show(derived).state == "current" and "withdrawn" not in repo.read(derived)


@pytest.mark.parametrize("target", [LOG, f"{LOG}:1"])
def test_forgetting_a_reworded_line_takes_the_fact_from_its_earlier_words(repo, vault, derived, target):
    repo.write(LOG, LINE.replace("penicillin", "penicillin and nuts"))
    vault.forget(target)
    assert not any(b"penicillin" in data for data in repo.files().values())


def test_a_fact_that_was_widened_does_not_name_its_hidden_source(repo, vault):
    repo.write("divorce-lawyer.md", "---\nscope: private\n---\n- I am away on Friday.\n- I am in on Friday.\n")
    sources = {"derived_from": "divorce-lawyer.md:4", "supersedes": "divorce-lawyer.md:5"}
    fact = vault.facts.store("I am away on Friday.", scope="global", **sources)
    agent = vault.seen_by("work")
    shown = [
        agent.get(fact.id),
        agent.facts.show(fact.id),
        agent.history.provenance(fact.id),
        agent.links.list(fact.id),
    ]
    assert "away on Friday" in str(shown) and "divorce" not in str(shown) and "private" not in str(shown)


def test_a_full_stop_does_not_revive_a_superseded_line(repo, vault):
    repo.write(LOG, "- The office is in Leeds\n")
    vault.facts.store("The office is in York.", supersedes=f"{LOG}:1")
    repo.write(LOG, "* The office is in Leeds. #work\n")
    assert vault.search("Leeds").results == []


def test_the_index_follows_the_removal_of_a_duplicate_that_vouched_for_a_fact(repo, vault, derived):
    twin = "00000000-0000-4000-8000-000000000001"
    repo.write("memory/fact/twin.md", f"---\nid: {twin}\norigin: cli\nduplicate: true\n---\nAllergic.\n")
    repo.write(derived, repo.read(derived).replace("---\n", f"---\nsupersedes: {twin}\n", 1))
    repo.write(LOG, "# Day\n")
    assert vault.facts.show(derived).state == "current"
    (repo.root / "memory/fact/twin.md").unlink()
    assert vault.facts.show(derived).state == "withdrawn"
