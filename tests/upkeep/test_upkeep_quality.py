"""Scores maintenance on model-labelled lines and pairs. `pytest -s` prints the figures in docs/benchmarks.md."""

import os
from collections import Counter
from pathlib import Path

from support.samples import REPOSITORY
from vault_indexer.notes.splice import new_note

HALF = os.environ.get("VAULT_QUALITY_HALF", "held_out")


def labelled(name):
    is_shipped = (name, HALF) == ("log_lines", "tuning")
    file = REPOSITORY / ("templates/log_lines.tsv" if is_shipped else f"tests/data/{name}_{HALF}.tsv")
    lines = file.read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def scores(what, found, wanted, rows):
    print(f"\n{what}: {len(found & wanted)} right of {len(found)} found, of {len(wanted)}")
    for number in sorted(found - wanted) if HALF == "tuning" else ():
        print("  wrong:", rows[number])
    return len(found & wanted) / len(found), len(found & wanted) / len(wanted)


def test_what_is_extracted_without_review_is_right_nine_times_in_ten(repo, vault, monkeypatch):
    monkeypatch.setattr("vault_indexer.upkeep.running.MOST_PROPOSALS", 1000)
    rows = labelled("log_lines")
    repo.write(
        "memory/2026-03-02.md", "".join(f"- 09:00 {line} <!-- scope: s{n} -->\n" for n, (_, line) in enumerate(rows))
    )
    proposed = vault.maintenance.step("extract").proposed
    facts = vault.facts.list(include_superseded=True)
    applied = {int(fact.scope[1:]) for fact in facts}
    offered = {int(each.evidence[0].split(":")[1]) - 1 for each in proposed}
    durable = {n for n, (label, _) in enumerate(rows) if label != "none"}
    precision, recall = scores("Extracted", applied, durable, rows)
    reviewed_precision, reviewed_recall = scores("Extracted or proposed", applied | offered, durable, rows)
    print("Same category:", Counter(fact.category == rows[int(fact.scope[1:])][0] for fact in facts))
    assert precision >= 0.9 and recall >= 0.15
    assert reviewed_precision >= 0.7 and reviewed_recall >= 0.5


def test_no_wrong_pair_is_merged_or_superseded_without_review(repo, vault):
    rows = labelled("fact_pairs")
    for n, (_, *texts) in enumerate(rows):
        for text, month in zip(texts, "12", strict=True):
            repo.write(
                f"memory/fact/{n}-x{month}.md", new_note({"scope": f"s{n}", "created": f"2026-0{month}-01"}, text)
            )
    for step, label in (("consolidate", "same"), ("contradictions", "conflict")):
        report = vault.maintenance.step(step)
        applied = {int(Path(path).name.partition("-")[0]) for path in report.changed}
        offered = {int(Path(each.paths[0]).name.partition("-")[0]) for each in report.proposed}
        wanted = {n for n, row in enumerate(rows) if row[0] == label}
        assert scores(step, applied, wanted, rows)[0] == 1
        assert scores(f"{step}, with proposals", applied | offered, wanted, rows)[0] >= 0.6
