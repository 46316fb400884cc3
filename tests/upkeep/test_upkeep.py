import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from support.processes import wait_until, watching
from support.samples import TOKEN
from support.transcripts import CLAUDE, claude, jsonl
from support.upkeep import TODAY, ago, fact, step, texts
from vault_indexer import faults
from vault_indexer.errors import NotFound, Refused
from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.sidecar.nightly import is_due

LOG = """# 2026-03-02

- 09:00 Decision: we deploy the shop from the main branch only.
- 09:30 Fixed the sink, then had lunch.
- 10:00 Mira prefers oolong over coffee.
- 11:00 Never push to the release branch without a review.
- [ ] Decision: buy a second kiln for the studio.
"""


@pytest.fixture
def untidy(repo):
    repo.write("memory/2026-03-02.md", LOG)
    fact(repo, "parcel", "A parcel waits at the depot.", decay="short")
    fact(repo, "key1", "The spare key is under the mat.", importance=0.9)
    fact(repo, "key2", "the spare key is under the mat", created=ago(5))
    fact(repo, "oslo", "Otto lives in Oslo.", created=ago(90))
    fact(repo, "bergen", "Otto lives in Bergen.")
    fact(repo, "jazz", "Noor loves jazz records.", folder="other")
    repo.commit_all()
    return repo


def test_each_step_is_one_commit_and_a_second_run_changes_nothing(untidy, vault):
    before, head = untidy.files(), untidy.git("rev-parse", "HEAD").strip()
    preview = untidy.json("maintain", "--dry-run")
    assert [each["name"] for each in preview["steps"]] == list(MAINTENANCE_STEPS)
    assert untidy.files() == before and not vault.proposals.list()

    changed = [each["name"] for each in untidy.json("maintain")["steps"] if each["changed"]]
    assert changed == ["prune", "extract", "classify", "consolidate", "contradictions", "compact", "promote"]
    assert untidy.git("rev-list", "--count", f"{head}..").strip() == str(len(changed)) and untidy.is_clean
    assert untidy.read("memory/2026-03-02.md") == LOG
    assert not any(each["changed"] for each in untidy.json("maintain")["steps"])

    for _ in changed:
        vault.history.undo()
    assert untidy.files() == before


def test_a_judgement_that_was_undone_is_only_proposed_again(repo, vault):
    repo.write("memory/2026-03-02.md", "- Mira prefers oolong over coffee.\n")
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
    assert sum(bool(each["changed"]) for each in steps) == 7 and not any(each["error"] for each in steps)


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
        "we deploy the shop from the main branch only.": "decision",
        "Mira prefers oolong over coffee.": "preference",
        "Never push to the release branch without a review.": "rule",
    }
    [tea] = vault.facts.list(category="preference")
    assert tea.created.startswith("2026-03-02T10:00")
    assert "10:00 Mira prefers oolong" in repo.run("provenance", tea.id).stdout


def test_extraction_keeps_scopes_and_skips_secrets_and_what_was_forgotten(repo, vault):
    lines = ["Mira prefers oolong over coffee. <!-- scope: user:mira -->", f"Decision: the deploy token is {TOKEN}"]
    repo.write("memory/2026-03-02.md", "".join(f"- {line}\n" for line in lines))
    step(vault, "extract")
    [tea] = vault.facts.list()
    assert tea.scope == "user:mira"
    step(vault, "promote")
    assert "oolong" not in repo.read("MEMORY.md")
    vault.forget(tea.id)
    report = step(vault, "extract")
    assert not report.changed and not report.proposed


def test_a_line_that_no_rule_knows_is_proposed_by_its_meaning(repo, vault):
    repo.write("memory/2026-03-02.md", "- Window seat on long flights\n- Merged the PR and went for a walk\n")
    report = step(vault, "extract")
    assert not report.changed and [each.summary.partition(": ")[2] for each in report.proposed] == [
        "Window seat on long flights"
    ]


def test_distill_goes_on_where_it_stopped(repo, hosts):
    first = [
        claude("user", "Remember that the kiln fuse is in the cellar.", 3),
        claude("assistant", "I prefer tea.", 3),
    ]
    hosts.write(CLAUDE, jsonl(*first, claude("user", "Please fix the failing test.", 3)))
    with repo.open() as vault:
        step(vault, "distill")
        [fuse] = vault.facts.list()
        assert "kiln fuse" in fuse.text and fuse.scope == "transcripts"
        vault.history.undo()
        assert not step(vault, "distill").changed
        assert not step(vault, "distill", since=ago(1)).changed
        assert step(vault, "distill", since=ago(5)).changed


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


def test_a_clear_contradiction_is_settled_by_time_and_an_unclear_one_is_proposed(repo, vault):
    fact(repo, "oslo", "Otto lives in Oslo.", created=ago(90))
    fact(repo, "bergen", "Otto lives in Bergen.")
    fact(repo, "rome", "Noor lives in Rome.")
    fact(repo, "turin", "Noor lives in Turin.")
    [proposal] = step(vault, "contradictions").proposed
    assert texts(vault) == ["Noor lives in Rome.", "Noor lives in Turin.", "Otto lives in Bergen."]
    assert texts(vault, as_of=ago(60)) == ["Otto lives in Oslo."] and "Noor" in proposal.summary


def test_classify_files_fills_in_and_proposes_a_category(repo, vault):
    fact(repo, "jazz", "Noor loves jazz records.", folder="other")
    fact(repo, "town", "Noor lives in Rome.", entity="Noor", tags=["records"])
    for n, part in enumerate(("lid", "shelf", "fuse", "vent", "dial")):
        fact(repo, part, f"Part {n} of the oven is its {part}.", tags=["kiln", "records"])
    report = step(vault, "classify")
    [jazz] = vault.facts.list(category="preference")
    assert (jazz.path, jazz.entity, jazz.tags) == ("memory/preference/jazz.md", "Noor", ["records"])
    assert report.proposed[0].summary.startswith("Start the category")


def test_praise_confirms_what_was_recalled_and_corrections_become_proposed_rules(repo, hosts):
    repo.run("config", "set", "maintenance.corrections", "Nein!")
    path, question = fact(repo, "key", "The spare key is under the mat."), "where is the spare key kept"
    repo.write("AGENTS.md", "# Mine\r\n")
    repo.write("TOOLS.md", "# Tools\n")
    said = [question, "Perfect, thanks!", "No, always use pnpm for installs.", "Nein! Schreib kurze Antworten."]
    with repo.open() as vault:
        assert "mat" in vault.conversation("s1").prompt(question)
        minutes = (datetime.now(UTC) + timedelta(minutes=n) for n in range(9))
        hosts.write(CLAUDE, jsonl(*(claude("user", text, timestamp=next(minutes).isoformat()) for text in said)))
        proposed = step(vault, "feedback").proposed
        assert vault.facts.show(path).confirmed and repo.read("AGENTS.md") == "# Mine\r\n"
        for each in proposed:
            vault.proposals.approve(each.id)
        assert "\r\n- Schreib kurze Antworten. <!--" in repo.read("AGENTS.md")
        assert "- Always use pnpm for installs. <!--" in repo.read("TOOLS.md")
        assert not step(vault, "feedback").proposed


def test_what_recurs_is_proposed_once_with_its_evidence(repo, vault):
    for days in (21, 14, 7):
        repo.write(f"memory/{ago(days)}.md", "- The nightly backup failed because the disk was full.\n")
    [proposal] = step(vault, "reflect").proposed
    assert len(proposal.evidence) == 3 and texts(vault) == []
    vault.proposals.approve(proposal.id)
    assert "went wrong on 3 days" in texts(vault, category="rule")[0]
    repo.write(f"memory/{ago(1)}.md", "- The nightly backup failed, as the disk was full.\n")
    assert not step(vault, "reflect").proposed


def test_promote_stays_within_its_section_and_its_budget(repo):
    mine = "\ufeff# Mine\r\n\r\n<!-- other-tool:start -->\r\n- theirs\r\n<!-- other-tool:end -->\r\nlast line"
    repo.write("MEMORY.md", mine)
    repo.run("config", "set", "maintenance.memory_chars", "400")
    for n in range(9):
        fact(repo, f"v{n}", f"Valve {n} is behind the red panel.", importance=0.1 * n + 0.15)
    fact(repo, "private", "Mira sees a therapist.", importance=1, scope="user:mira")
    with repo.open() as vault:
        report = step(vault, "promote")
        written = repo.read("MEMORY.md")
        assert (
            written.startswith(mine) and len(written) - len(mine) <= 400 + 4 and "\n" not in written.replace("\r\n", "")
        )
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
        fact(repo, f"{name}1", f"{name} lives in Rome.")
        fact(repo, f"{name}2", f"{name} lives in Turin.")
    repo.commit_all()
    return step(vault, "contradictions").proposed


def test_a_rejected_proposal_does_not_return_and_a_stale_one_is_refused(repo, vault, undecided):
    first, second, third = undecided
    assert "+superseded_by" in repo.json("proposals", "show", first.id[:8])["diff"]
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
    assert shown.count("+superseded_by") == 3 and "Waiting: 1 proposal." in shown and len(texts(vault)) == 5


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


@pytest.mark.parametrize(
    ("older", "newer", "is_rival"),
    [
        ("I prefer dark roast coffee.", "I prefer light roast coffee.", True),
        ("We decided to use Postgres for the shop.", "We decided to use SQLite for the shop.", True),
        ("Vent the shed if humidity > 60", "Vent the shed if humidity < 60", False),
        ("Mira drinks coffee.", "Mira does not always drink coffee.", False),
        ("Tuesday works for Anna.", "Tuesday works for Bert.", False),
    ],
)
def test_look_alikes_are_neither_merged_nor_settled_unasked(repo, vault, older, newer, is_rival):
    fact(repo, "a", older, created=ago(90))
    fact(repo, "b", newer)
    merging, settling = step(vault, "consolidate"), step(vault, "contradictions")
    assert not (merging.changed or merging.proposed or settling.changed) and bool(settling.proposed) == is_rival


def test_nothing_is_extracted_from_under_a_heading_that_rejects_it(repo, vault):
    repo.write("memory/2026-03-02.md", "## Rejected options\n### Deploys\n- Always deploy on Fridays.\n")
    assert not step(vault, "extract").changed
