import re
import subprocess
from datetime import datetime, timedelta

import pytest

from support.git import converge
from support.processes import wait_until, watching
from support.samples import TOKEN
from support.upkeep import ASKED, TODAY, ago, fact, step, texts
from vault_indexer import faults
from vault_indexer.errors import NotFound, Refused
from vault_indexer.notes import declined
from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.sidecar.nightly import is_due

LOG = f"""# 2026-03-02

- 09:00 {ASKED}we decided to deploy the shop from the main branch only.
- 09:30 Decision: the kiln stays. Always fix the sink first.
- 10:00 {ASKED}Mira prefers oolong over coffee.
- 11:00 {ASKED}Never push to the release branch without a review.
"""


@pytest.fixture
def untidy(repo):
    repo.write("memory/2026-03-02.md", LOG)
    fact(repo, "parcel", "A parcel waits at the depot.", decay="short")
    fact(repo, "key1", "The spare key is under the mat.", importance=0.9)
    fact(repo, "key2", "the spare key is under the mat", created=ago(5))
    repo.commit_all()
    return repo


def test_each_step_is_one_commit_and_a_second_run_changes_nothing(untidy, vault):
    before, head = untidy.files(), untidy.git("rev-parse", "HEAD").strip()
    preview = untidy.json("maintain", "--dry-run")
    assert [each["name"] for each in preview["steps"]] == list(MAINTENANCE_STEPS)
    assert untidy.files() == before and not vault.proposals.list()

    changed = [each["name"] for each in untidy.json("maintain")["steps"] if each["changed"]]
    assert changed == ["prune", "extract", "consolidate", "compact", "promote"]
    assert untidy.git("rev-list", "--count", f"{head}..").strip() == str(len(changed)) and untidy.is_clean
    assert untidy.read("memory/2026-03-02.md") == LOG
    assert not any(each["changed"] for each in untidy.json("maintain")["steps"])

    for _ in changed:
        vault.history.undo()
    assert {path: data for path, data in untidy.files().items() if not path.startswith(declined.FOLDER)} == before


def test_a_judgement_that_was_undone_is_only_proposed_again(repo, vault):
    repo.write("memory/2026-03-02.md", f"- {ASKED}Mira prefers oolong over coffee.\n")
    vault.maintenance.run(skip="promote")
    while texts(vault):
        vault.history.undo()
    vault.maintenance.run()
    assert texts(vault) == [] and [each.step for each in vault.proposals.list()] == ["extract"]


def test_a_failing_step_stops_no_other_and_is_reported(untidy, vault):
    faults.listeners.append(lambda point: 1 / (point != "step:extract"))
    reports = {each.name: each for each in vault.maintenance.run().steps}
    assert "ZeroDivisionError" in reports["extract"].error and reports["promote"].changed
    status = {each["name"]: each for each in untidy.json("maintain", "--status")["steps"]}
    assert status["extract"]["last_run"] and not status["extract"]["last_success"] and status["prune"]["last_success"]
    assert [c["fix"] for c in untidy.json("doctor")["checks"] if "ZeroDivision" in c["message"]] == ["vault extract"]
    assert untidy.texts("oolong")


def test_every_step_works_without_a_model(untidy):
    untidy.run("config", "set", "model.name", "none")
    steps = untidy.json("maintain")["steps"]
    assert sum(bool(each["changed"]) for each in steps) == 5 and not any(each["error"] for each in steps)


def test_prune_archives_what_expired_and_use_renews(repo, vault):
    parcel = fact(repo, "parcel", "A parcel waits at the depot.", decay="short")
    fact(repo, "boiler", "The boiler man comes about the pressure valve.", decay="normal", created=ago(10))
    fact(repo, "tram", "Tram 12 is diverted.", decay="normal", created=ago(10))
    repo.write("errands.md", "Fetch [it](memory/fact/parcel.md).\n")
    assert "boiler" in vault.recall("when does the boiler man come about the pressure valve").context
    step(vault, "prune", today=TODAY + timedelta(7))
    assert texts(vault) == ["The boiler man comes about the pressure valve."]
    assert repo.read("errands.md") == f"Fetch [it](archive/{parcel}).\n"
    assert repo.texts("parcel depot", path="archive") == [] and repo.texts("depot", include_superseded=True)

    vault.facts.confirm("archive/memory/fact/tram.md")
    step(vault, "prune")
    assert "Tram 12 is diverted." in texts(vault)


def test_being_recalled_keeps_a_fact_alive_but_neither_confirms_it_nor_makes_it_hot(repo, vault):
    path = fact(repo, "redis", "Sessions use Redis.", decay="durable", created=ago(80))
    assert "Redis" in vault.recall("do sessions use Redis").context
    vault.maintenance.run()
    kept = vault.facts.show(path)
    assert (kept.confirmed, kept.tier) == (None, "warm")
    assert kept.expires[:10] > str(ago(-80))


@pytest.mark.parametrize("text", ["Always-on displays drain the battery.", "Never push on a Friday."])
def test_store_takes_no_sentence_for_a_rule(vault, text):
    assert vault.facts.show(vault.facts.store(text).id).category == "fact"


def test_compact_keeps_hot_facts_within_their_budget_and_leaves_the_users_tier(repo):
    repo.run("config", "set", "maintenance.hot_tokens", "60")
    for n in range(12):
        fact(repo, f"v{n}", f"Valve {n} is behind the red panel.", importance=0.9)
    fact(repo, "old", "The old shed had a tin roof.", created=ago(400))
    fact(repo, "mine", "The gate is green.", created=ago(400), tier="warm")
    with repo.open() as vault:
        step(vault, "compact")
        hot = texts(vault, tier="hot")
        assert hot and sum(map(len, hot)) <= 4 * 60
        assert texts(vault, tier="cold") == ["The old shed had a tin roof."]


@pytest.mark.parametrize("saved", [LOG, "\ufeff" + LOG.replace("\n", "\r\n"), LOG.replace("\n", "\n\n")])
def test_extracted_facts_cite_their_lines(repo, vault, saved):
    repo.write("memory/2026-03-02.md", saved)
    step(vault, "extract")
    assert {each.text: each.category for each in vault.facts.list()} == {
        "we decided to deploy the shop from the main branch only.": "decision",
        "Mira prefers oolong over coffee.": "preference",
        "Never push to the release branch without a review.": "fact",
    }
    [tea] = vault.facts.list(category="preference")
    assert tea.created.startswith("2026-03-02")
    assert "remember: Mira prefers oolong" in repo.run("provenance", tea.id).stdout


def test_extraction_keeps_scopes_and_skips_secrets_and_what_was_forgotten(repo, vault):
    lines = ["Mira prefers oolong over coffee. <!-- scope: user:mira -->", f"Decision: the deploy token is {TOKEN}"]
    repo.write("memory/2026-03-02.md", "".join(f"- {ASKED}{line}\n" for line in lines))
    step(vault, "extract")
    [tea] = vault.facts.list()
    assert tea.scope == "user:mira"
    step(vault, "promote")
    assert "oolong" not in repo.read("MEMORY.md")
    vault.forget(tea.id)
    report = step(vault, "extract")
    assert not report.changed and not report.proposed


def test_a_merge_keeps_sources_and_deletes_no_text(repo, vault):
    fact(repo, "a", "The spare key is under the mat.", derived_from=["memory/2026-01-01.md#L1@aaaaaaaa"])
    second = fact(repo, "b", "the spare key is under the mat", created=ago(2), derived_from=["keys.md#L2@bbbbbbbb"])
    assert [group["sure"] for group in repo.json("duplicates")["results"]] == [True]
    step(vault, "consolidate")
    assert texts(vault) == ["The spare key is under the mat."]
    assert "@aaaaaaaa" in repo.read("memory/fact/a.md") and "@bbbbbbbb" in repo.read("memory/fact/a.md")
    assert repo.read(second).endswith("the spare key is under the mat\n")


@pytest.mark.parametrize(
    ("other", "values"),
    [
        ("Otto pays 45 euros for clay on 3 May.", {}),
        ("Noor pays 40 euros for clay on 3 May.", {}),
        ("Otto pays 40 euros for clay on 3 June.", {}),
        ("Otto never pays 40 euros for clay on 3 May.", {}),
        ("Otto pays 40 euros for clay on 3 May.", {"scope": "pottery"}),
    ],
)
def test_facts_that_differ_in_a_particular_are_not_even_proposed_for_merging(repo, vault, other, values):
    fact(repo, "a", "Otto pays 40 euros for clay on 3 May.")
    fact(repo, "b", other, **values)
    report = step(vault, "consolidate")
    assert not report.changed and not report.proposed


def test_promote_stays_within_its_section_and_its_budget(repo):
    mine = "\ufeff# Mine\r\n\r\n<!-- other-tool:start -->\r\n- theirs\r\n<!-- other-tool:end -->\r\nlast line"
    repo.write("MEMORY.md", mine)
    repo.run("config", "set", "maintenance.memory_chars", "550")
    for n in range(9):
        fact(repo, f"v{n}", f"Valve {n} is behind the red panel.", importance=0.1 * n + 0.15)
    fact(repo, "private", "Mira sees a therapist.", importance=1, scope="user:mira")
    with repo.open() as vault:
        report = step(vault, "promote")
        written = repo.read("MEMORY.md")
        assert written.startswith(mine) and len(written) <= 550 and "\n" not in written.replace("\r\n", "")
        assert "Valve 8" in written and "therapist" not in written
        assert any("Did not fit" in note and "Valve 2" in note for note in report.notes)
        assert repo.paths("valve 8")[0] == "memory/fact/v8.md" and "MEMORY.md" not in repo.paths("valve")

        repo.write("MEMORY.md", written.replace("Valve 8 is behind", "Valve 8, my favourite, is behind"))
        vault.forget("memory/fact/v7.md")
        step(vault, "promote")
        assert "my favourite" in repo.read("MEMORY.md") and "Valve 7" not in repo.read("MEMORY.md")


@pytest.fixture
def undecided(repo, vault):
    for name in ("Noor", "Otto", "Pia"):
        fact(repo, f"{name}1", f"{name} lives in Rome.", id=f"{name}1")
        fact(repo, f"{name}2", f"{name} lives in Turin.", contradicts=f"{name}1")
    repo.commit_all()
    return step(vault, "contradictions").proposed


def test_a_rejected_proposal_does_not_return_and_a_stale_one_is_refused(repo, vault, undecided):
    first, second, third = undecided
    assert "+supersedes" in repo.json("proposals", "show", first.id[:8])["diff"]
    repo.run("proposals", "reject", first.id)
    repo.write(second.paths[0], repo.read(second.paths[0]) + "By hand.\n")
    with pytest.raises(Refused, match="changed"):
        vault.proposals.approve(second.id)
    repo.run("proposals", "approve", third.id)
    assert len(texts(vault)) == 5
    assert first.id not in [each.id for each in step(vault, "contradictions").proposed]
    with pytest.raises(NotFound):
        vault.proposals.approve(first.id)


def test_rejecting_in_bulk(repo, vault, undecided):
    repo.run("proposals", "reject", code=2)
    assert repo.json("proposals", "reject", "--older-than", 1)["proposals"] == []
    assert repo.json("proposals", "reject", "--below", 0.2)["proposals"] == []
    assert len(repo.json("proposals", "reject", "--below", 0.9)["proposals"]) == 3 and not vault.proposals.list()
    vault.history.undo()
    assert len(vault.proposals.list()) == 3


def test_review_shows_each_diff_and_takes_an_answer(repo, vault, undecided):
    shown = repo.run("review", stdin="a\nr\ns\n").stdout
    assert shown.count("+supersedes") == 3 and "Waiting: 1 proposal." in shown and len(texts(vault)) == 5


@pytest.mark.parametrize(
    ("last", "now", "due"),
    [("02T03:00", "02T23:00", False), ("02T03:00", "03T03:00", True), ("02T03:00", "05T01:00", True)],
)
def test_a_missed_night_is_made_up(last, now, due):
    assert is_due(datetime.fromisoformat(f"2026-03-{last}"), 3, datetime.fromisoformat(f"2026-03-{now}")) == due


def test_the_sidecar_runs_maintenance_when_asked_to(untidy, vault):
    untidy.run("config", "set", "maintenance.nightly", "true")
    with watching(untidy, stderr=subprocess.DEVNULL):
        wait_until(lambda: vault.maintenance.status().steps[-1].last_success)
    assert "Vault-By: sidecar" in untidy.git("log", "-1") and "oolong" in untidy.read("MEMORY.md")


def test_without_a_judge_nothing_is_guessed_and_no_note_of_a_person_is_stamped(repo, vault):
    repo.write(f"memory/{ago(3)}.md", "- Always verify with `kilnctl list`.\n- Otto lives in Oslo.\n")
    repo.write("memory/people/otto.md", "Otto keeps the spare key under the mat.\n")
    fact(repo, "old", "The shed had a tin roof.", origin=None, created=ago(400))
    assert "mat" in vault.recall("where does Otto keep the spare key").context
    before = repo.files()
    assert "tidy my memory" in repo.run("maintain").stdout and repo.files() == before and not vault.proposals.list()
    assert "needs a judge" in repo.json("reflect")["notes"][0]


def test_a_line_that_is_deleted_from_memory_md_stays_out_on_every_device_until_it_is_asked_for(devices):
    desktop, laptop = devices
    path = fact(desktop, "tea", "Mira drinks oolong.")
    desktop.run("promote")
    desktop.write("MEMORY.md", re.sub(".*oolong.*\n", "", desktop.read("MEMORY.md")))
    converge(desktop, laptop)
    laptop.run("maintain")
    assert "oolong" not in laptop.read("MEMORY.md")
    laptop.run("update", path, "--importance", "0.9")
    laptop.run("promote")
    assert "oolong" in laptop.read("MEMORY.md")


def test_many_proposals_of_a_kind_are_one_and_none_waits_behind_it(repo, vault):
    for n in range(70):
        fact(repo, f"t{n}", f"Mend valve {n}", folder="task")
    [proposal] = step(vault, "triage", today=ago(-60)).proposed
    assert proposal.summary.startswith("Drop 70 tasks") and len(proposal.paths) == 70
    vault.proposals.reject(everything=True)
    assert not step(vault, "triage", today=ago(-60)).proposed


def test_doctor_offers_to_retire_what_the_first_release_guessed(repo, vault):
    repo.write("memory/2026-03-02.md", f"- {ASKED}Mira drinks oolong.\n")
    step(vault, "extract")
    mine = vault.facts.store("Otto lives in Bergen.", entity="Otto", key="home", value="Bergen", source_date=ago(90))
    slot = {"entity": "Otto", "key": "home", "value": "Oslo"}
    fact(repo, "oslo", "Otto lives in Oslo.", origin="extract", supersedes=mine.id, **slot)
    fact(repo, "kept", "The gate is green.", origin="extract", importance=0.9)
    repo.commit_all()
    step(vault, "promote")
    assert "Oslo" not in repo.read("MEMORY.md") and "vault doctor --retire-guessed" in repo.run("doctor").stdout
    before = repo.files()
    assert len(repo.json("doctor", "--retire-guessed")["facts"]) == 1 and "guessed" not in repo.run("doctor").stdout
    assert texts(vault) == ["Mira drinks oolong.", "Otto lives in Bergen.", "The gate is green."]
    vault.history.undo()
    assert repo.files() == before
