"""An appended line costs work only for the facts that it bears on."""

import pytest

from vault_indexer.index import lineage

pytestmark = pytest.mark.usefixtures("no_model")

CONE = "The kiln is fired to cone six."


@pytest.fixture
def withdrawn(notes):
    """A fact whose line was corrected, and one whose line stands."""
    notes.write("old.md", f"- {CONE}\n")
    notes.write("log.md", "- The glaze is blue.\n")
    for name, text in (("kiln", CONE), ("glaze", "Our glaze is a blue one.")):
        notes.write(f"memory/fact/{name}.md", f"---\nderived_from: {notes.search(name).results[0].ref}\n---\n{text}\n")
    notes.write("old.md", "- It is sold.\n")
    notes.write("other.md", "- Amber.\n")
    assert notes.paths("kiln") == []
    return notes


@pytest.fixture
def work(withdrawn, monkeypatch):
    done, record = [], lineage._Lineage._record
    monkeypatch.setattr(lineage, "mark_rings", lambda _: done.append("rings"))
    monkeypatch.setattr(lineage._Lineage, "_record", lambda *each: done.append(each[1].path) or record(*each))
    return done


@pytest.mark.parametrize(("note", "expected"), [("other.md", []), ("log.md", ["memory/fact/glaze.md"])])
def test_only_the_facts_that_cite_the_note_are_worked_out(withdrawn, work, note, expected):
    withdrawn.write(note, withdrawn.read(note) + "- Olive.\n")
    assert withdrawn.paths("olive") == [note]
    assert work == expected


@pytest.mark.parametrize("line", [f"- {CONE}", f"* 09:14 {CONE}"])
def test_a_line_in_any_note_can_bring_a_fact_back(withdrawn, work, line):
    withdrawn.write("other.md", f"- Amber.\n{line}\n")
    withdrawn.index()
    assert work == ["memory/fact/kiln.md", "rings"]
    with withdrawn.open() as vault:
        assert CONE in [fact.text for fact in vault.facts.list()]
