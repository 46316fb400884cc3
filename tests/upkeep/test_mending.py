"""The review mends the files that hosts load by themselves."""

import pytest

from support.git import converge
from support.reviewing import approve_all, number_of, ref, verdict
from support.upkeep import settle, step

DUBLIN = "The staging server is in Dublin."


@pytest.mark.parametrize("path", ["MEMORY.md", "USER.md"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- Staging is in Bonn.\n- Ida pays.\n", f"- {DUBLIN}\n- Ida pays.\n"),
        ("\ufeff- Staging is in Bonn.\r\n- Ida pays.\r\n", f"\ufeff- {DUBLIN}\r\n- Ida pays.\r\n"),
        ("**Staging:** in Bonn\n**Payer:** Ida\n", f"**Staging:** {DUBLIN}\n**Payer:** Ida\n"),
        ("- [ ] Find staging a home in Bonn\n", f"- [x] {DUBLIN}\n"),
        ("- Staging is in Bonn.\n- Ida pays.\n- Deploy to Bonn.\n", f"- {DUBLIN}\n- Ida pays.\n"),
    ],
)
def test_a_superseded_line_is_replaced_in_its_file_once_that_is_approved(logs, vault, review, path, before, after):
    logs.write(path, before)
    batch = review()
    old = [n for section in batch["sections"] for n, text in section["lines"].items() if "Bonn" in text]
    review(batch=batch["batch"], verdicts=[verdict(vault, DUBLIN, "supersedes", replaces=old)])
    assert logs.files()[path] == before.encode()
    assert approve_all(vault) == 1
    settle(vault)
    assert logs.files()[path] == after.encode()
    assert "Dublin" in vault.context().context
    assert vault.facts.list() == [], "the sentence is kept once"


def test_a_mended_line_follows_the_fact_that_was_written_with_it(logs, vault, review):
    logs.write("MEMORY.md", "- Staging is in Bonn.\n")
    review(verdicts=[verdict(vault, DUBLIN, replaces=[ref(vault, "in Bonn"), ref(vault, "is in Frankfurt")])])
    approve_all(vault)
    [fact] = vault.facts.list()
    assert "MEMORY.md" in [each.path for each in vault.forget(fact.id, dry_run=True).removed]
    vault.facts.store("The staging server is in Oslo.", supersedes=fact.id, importance=0.1)
    step(vault, "promote")
    approve_all(vault)
    assert logs.read("MEMORY.md") == "- The staging server is in Oslo.\n"


def test_a_row_that_no_sentence_can_replace_is_still_hidden(logs, vault, review):
    logs.write("MEMORY.md", table := "| Server | Place |\n|---|---|\n| staging | Bonn |\n")
    review(verdicts=[verdict(vault, DUBLIN, "supersedes", replaces=[ref(vault, "Bonn")])])
    approve_all(vault)
    assert (logs.read("MEMORY.md"), logs.texts("Bonn")) == (table, [])


@pytest.mark.parametrize("lines", [1, 5])
def test_lines_that_were_superseded_in_another_way_are_proposed_for_mending(logs, vault, lines):
    logs.write("MEMORY.md", "".join(f"- Kiln {n} is in the barn.\n" for n in range(lines)))
    for n in range(lines):
        fact = vault.facts.store(
            f"Kiln {n} is in the shed.", supersedes=ref(vault, f"Kiln {n} is in the barn"), importance=0.1
        )
        vault.facts.store(f"Kiln {n} is in the yard.", supersedes=fact.id, importance=0.1)
    assert len(step(vault, "promote").proposed) == 1
    approve_all(vault)
    settle(vault)
    assert logs.read("MEMORY.md") == "".join(f"- Kiln {n} is in the yard.\n" for n in range(lines))
    assert logs.texts("yard", path="MEMORY.md")
    assert vault.proposals.list() == []


def test_a_private_fact_is_not_written_into_memory_md(logs, vault):
    logs.write("MEMORY.md", "- The door has no lock.\n")
    vault.facts.store("The door's PIN is 4821.", supersedes=ref(vault, "no lock"), allow_secret=True)
    assert step(vault, "promote").proposed == []


def test_opposite_verdicts_on_two_devices_become_a_dispute(devices, no_model):
    devices[0].write("MEMORY.md", "- The kiln is in the garage.\n")
    devices[0].write("USER.md", "- The kiln is in the shed.\n")
    converge(*devices)
    for device, (new, old) in zip(devices, [("garage", "shed"), ("shed", "garage")], strict=True):
        with device.open() as vault:
            vault.review.apply([{"kind": "supersedes", "sources": [ref(vault, new)], "replaces": [ref(vault, old)]}])
            assert approve_all(vault) == 1
    converge(*devices)
    with devices[0].open() as vault:
        vault.maintenance.run()
        assert (len(vault.sync.conflicts()), vault.proposals.list()) == (1, [])
    assert all(devices[0].texts(place) for place in ("garage", "shed"))


@pytest.fixture
def outline(logs, review):
    history = "".join(f"- Fired load {n}, which came out well and was sold at the market.\n" for n in range(120))
    logs.write("MEMORY.md", f"# Memory\n\n## People\n\n- Otto sells clay.\n\n## 2026-02-14 Market day\n\n{history}")
    batch = review()
    while "budget" not in batch["sections"][0].get("heading", ""):
        batch = review(batch=batch["batch"])
    return batch


def test_history_moves_out_of_a_memory_md_that_is_over_its_budget(logs, vault, review, outline):
    before = logs.read("MEMORY.md")
    assert len(outline["sections"][0]["lines"]) == 2
    move = {"kind": "move", "text": "Market days", "sources": [number_of(outline, "Market day")]}
    assert review(batch=outline["batch"], verdicts=[move])["proposed"]
    assert logs.read("MEMORY.md") == before
    [proposal] = vault.proposals.list()
    vault.proposals.approve(proposal.id)
    assert len(logs.read("MEMORY.md")) < 200
    assert set(before.split("\n")) <= {line for path in proposal.paths for line in logs.read(path).split("\n")}


@pytest.mark.slow
def test_an_outline_comes_once_and_a_move_must_make_the_file_smaller(vault, review, outline):
    move = {"kind": "move", "text": "The people around the pottery", "sources": [ref(vault, "Otto sells")]}
    assert "move more" in review(batch=outline["batch"], verdicts=[move])["rejected"][0]["reason"]
    assert "budget" not in str(review()["sections"])
