import pytest

from vault_indexer.benchmark.corpus import Corpus
from vault_indexer.benchmark.subject import Subject
from vault_indexer.models.engine import package_folder


@pytest.mark.slow
def test_a_tiny_run_reports_every_ratio_and_leaves_nothing(notes, home):
    report = notes.json("benchmark", "--files", 10, "--rounds", 2, "--edits", 10, spawn=True)
    assert "stand-in" in report["setting"] and len(report["ratios"]) == (28 if package_folder("native") else 26)
    assert all(row["measured"] > 0 and row["baseline"] > 0 for row in report["ratios"])
    assert not home.exists()


@pytest.mark.slow
def test_a_tiny_year_reports_every_ratio_and_leaves_nothing(notes, home):
    report = notes.json("benchmark", "--year", 4, "--rounds", 2, "--edits", 2, spawn=True)
    assert len(report["ratios"]) == 15
    assert all(row["measured"] > 0 for row in report["ratios"])
    assert not home.exists()


def test_vaults_are_seeded_and_hold_about_ten_entries_a_file(notes):
    Corpus(1).write_vault(notes.root, 50)
    before = notes.files()
    Corpus(1).write_vault(notes.root, 50)
    status = notes.json("status")
    assert notes.files() == before and status["files"] == 50 and 450 <= status["entries"] <= 550


def test_topping_up_stand_in_vectors_keeps_the_earlier_ones(notes):
    subject = Subject(notes.root, 200, 1)  # More entries than the store keeps as spares.
    subject.add_stand_in_vectors()
    notes.write("new.md", "- One more line.\n")
    subject.add_stand_in_vectors()
    assert notes.json("status")["pending_vectors"] == 0
