"""A proposal is a verdict that waits. The user settles it by command, or by telling their agent."""

import shutil

import pytest

from support.reviewing import OLD, approve_all, ref, verdict
from support.samples import REPOSITORY
from support.upkeep import texts
from vault_indexer.agents.policy import Policy
from vault_indexer.errors import Refused
from vault_indexer.system import working_copy
from vault_indexer.system.store import DeviceStore

DUBLIN, PORT = "The staging server is in Dublin.", "Use port 8443 for the staging server."


@pytest.fixture
def shown(vault, review):
    """The ids of a rule and of a supersession, which the agent has been told to show."""
    ending = verdict(vault, DUBLIN, "supersedes", replaces=[ref(vault, "is in Frankfurt")])
    answer = review(batch=review()["batch"], verdicts=[verdict(vault, PORT, "rule"), ending])
    assert "is in Frankfurt" in answer["waiting"][1]["hides"][0]
    return [each["id"] for each in answer["waiting"]]


@pytest.fixture
def vault(vault):
    return vault.acting_as("agent:claude-code")


@pytest.mark.parametrize(
    ("host", "said"),
    [*(("claude-code", said) for said in ("Fix the cart.", "Reject them.", "I disapprove.")), ("codex", "Approve.")],
)
def test_not_every_prompt_is_an_approval(review, agent, shown, host, said):
    agent.later(host=host).ask(said)
    with pytest.raises(Refused):
        review(verdicts=[{"kind": "approve", "sources": ["all"], "text": said}])


def test_a_deletion_shows_all_that_goes_and_takes_nothing_that_was_added_since(logs, vault, review):
    logs.write("MEMORY.md", before := "Staging needs:\n\n- a rack\n")
    review(verdicts=[verdict(vault, "", "correct", replaces=[ref(vault, "Staging needs")])])
    [proposal] = vault.proposals.list()
    assert proposal.hides == ["MEMORY.md: Staging needs:", "MEMORY.md: a rack"]
    logs.write("MEMORY.md", f"{before}- a fan\n")
    with pytest.raises(Refused, match="changed"):
        vault.proposals.approve(proposal.id)


def test_the_user_settles_proposals_by_telling_the_agent(vault, review, agent, shown):
    agent.ask(said := "Approve all but the rule.")
    answer = review(
        verdicts=[{"kind": "approve", "sources": ["all"], "text": said}, {"kind": "reject", "sources": shown[:1]}]
    )
    assert (answer["declined"], answer["approved"], answer["waiting"]) == (shown[:1], shown[1:], [])
    assert texts(vault) == [DUBLIN]


@pytest.mark.parametrize("kind", ["approve", "reject"])
@pytest.mark.parametrize("heard", ["nothing", "before they were shown", "other words"])
def test_an_agent_cannot_settle_them_by_itself(vault, review, agent, shown, heard, kind):
    if heard != "nothing":
        agent.ask("Fix the cart." if heard == "other words" else "Approve.")
    if heard == "before they were shown":
        review()
    with pytest.raises(Refused, match="vault review"):
        review(verdicts=[{"kind": kind, "sources": ["all"], "text": "Approve."}])
    assert len(vault.proposals.list()) == 2


def test_the_users_yes_is_only_for_what_they_were_shown(vault, review, agent, shown):
    review(verdicts=[verdict(vault, PORT, "rule", important=True), verdict(vault, "Use stage.example.org.", "rule")])
    agent.ask("Approve.")
    answer = review(verdicts=[{"kind": "approve", "sources": ["all"], "text": "Approve."}])
    assert "made anew" in answer["failed"][shown[0]]
    assert texts(vault) == [DUBLIN]


def test_a_limited_agent_neither_sees_nor_settles_proposals(review, agent, shown):
    assert review(Policy(scope="work"), verdicts=[{"kind": "stop"}])["waiting"] == []
    agent.ask("Approve.")
    with pytest.raises(Refused, match="owner"):
        review(Policy(scope="work"), verdicts=[{"kind": "approve", "sources": ["all"], "text": "Approve."}])


def test_a_limited_judges_proposal_keeps_its_scope(vault, review):
    review(Policy(scope="work"), verdicts=[verdict(vault, PORT, "rule")])
    approve_all(vault)
    assert [each.scope for each in vault.facts.list()] == ["work"]


def test_it_is_planned_from_the_notes_as_they_are_on_approval(logs, vault, review):
    review(verdicts=[verdict(vault, PORT, "rule")])
    path = ref(vault, "Moved the staging").partition("#")[0]
    logs.write(path, f"---\nscope: work\n---\n{logs.read(path)}")
    approve_all(vault)
    assert [each.scope for each in vault.facts.list()] == ["work"]


def test_one_sentence_is_one_proposal_however_many_lines_it_comes_to_replace(logs, vault, review):
    logs.write("memory/2026-01-02.md", "- Staging runs in Bonn.\n- Staging runs in Cork.\n")
    for words in ("is in Frankfurt", "in Bonn", "in Cork"):
        review(verdicts=[verdict(vault, DUBLIN, "supersedes", replaces=[ref(vault, words)])])
    assert approve_all(vault) == 1
    assert texts(vault) == [DUBLIN]
    assert not any(logs.texts(words) for words in ('"is in Frankfurt"', "Bonn", "Cork"))


def test_a_later_verdict_on_a_line_withdraws_the_earlier(vault, review):
    for text in (DUBLIN, newer := "The staging server is in Dublin, on port 8443."):
        review(verdicts=[verdict(vault, text, "supersedes", replaces=[ref(vault, "is in Frankfurt")])])
    assert approve_all(vault) == 1
    assert texts(vault) == [newer]


def test_a_judge_can_take_back_what_it_has_proposed(vault, review, shown):
    review(verdicts=[{"kind": "nothing", "replaces": [next(iter(vault.notes.entries(OLD))).ref]}])
    assert [each.id[:6] for each in vault.proposals.list()] == shown[:1]


def test_to_reject_what_a_sentence_would_hide_is_not_to_reject_the_sentence(vault, review):
    review(verdicts=[ending := verdict(vault, DUBLIN, replaces=[ref(vault, "is in Frankfurt")])])
    vault.proposals.reject(everything=True)
    answer = review(verdicts=[ending, verdict(vault, DUBLIN)])
    assert (len(answer["rejected"]), len(answer["applied"])) == (1, 1)


def test_maintenance_drops_a_stale_proposal_and_keeps_the_others(logs, vault, shown):
    logs.write(OLD, "- The staging server is in Bonn.\n")
    assert [each.stale for each in vault.proposals.list()] == [False, True]
    assert DUBLIN in vault.maintenance.run().steps[-1].notes[-1]
    assert [each.id[:6] for each in vault.proposals.list()] == shown[:1]


def test_no_proposal_holds_the_other_lines_of_a_note(logs, vault, review):
    logs.write("MEMORY.md", "- Staging is in Bonn.\n- Otto has narcolepsy.\n")
    review(verdicts=[verdict(vault, DUBLIN, "supersedes", replaces=[ref(vault, "in Bonn")])])
    assert "narcolepsy" not in str(DeviceStore(vault.root).values("proposals"))


@pytest.fixture
def upgraded(notes, no_model):
    """Release 0.2.0 has left a proposal of each kind that a judge could make."""
    earlier = REPOSITORY / "tests/data/proposals-0.2.0"
    shutil.copytree(earlier / "vault", notes.root, dirs_exist_ok=True)
    shutil.copytree(earlier / "state", working_copy.state_folder(str(notes.root)), dirs_exist_ok=True)
    with notes.open() as vault:
        yield vault


def test_the_proposals_of_release_0_2_0_carry_over(notes, upgraded):
    upgraded.maintenance.run(skip=["promote", "triage"])
    assert approve_all(upgraded) == 8
    assert notes.read("MEMORY.md") == "- The kiln stands in the yard.\n- The wheel is green.\n"
    assert texts(upgraded, category="rule") == ["Always wedge the clay twice."]
    assert upgraded.procedures.list()[0].fields["steps"] == ["Stack the shelves", "Close the lid"]
    assert upgraded.tasks.list() == []
    assert [text for text in texts(upgraded) if "Otto" in text] == ["Otto delivers clay on Fridays."]
    assert [each.importance for each in upgraded.facts.list() if "gate" in each.text] == [0.8]


def test_retiring_guesses_drops_only_the_proposals_that_no_judge_made(upgraded):
    by_a_judge = next(iter(DeviceStore(upgraded.root).values("proposals")))
    DeviceStore(upgraded.root).put("upkeep proposed", {by_a_judge: "2026-03-03"})
    assert upgraded.maintenance.retire_guessed().proposals == 7
    assert [each.id for each in upgraded.proposals.list()] == [by_a_judge]
