"""What the user forgot, scoped or changed stays so, whatever maintenance did here or on another device."""

import pytest

from support.git import converge
from support.upkeep import ASKED, ago, fact, settle, step, texts
from vault_indexer.sync.removals import is_only_stamped

LOG = "memory/2026-03-02.md"
NUTS = "Mira is allergic to peanuts."


def held(device):
    with device.open() as vault:
        return texts(vault)


def promoted(device):
    return device.read("MEMORY.md")


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("route", ["stored", "said again", "derived"])
def test_another_devices_maintenance_does_not_bring_back_a_forgotten_fact(devices, route, is_first):
    desktop, laptop = devices
    if route == "derived":
        desktop.write(f"memory/{ago(2)}.md", f"- 09:00 {ASKED}{NUTS}\n")
    else:
        fact(desktop, "nuts", NUTS)
    converge(desktop, laptop)
    desktop.run("extract")
    [path] = (desktop.root / "memory/fact").glob("*.md")
    desktop.run("forget", path, "--yes")
    fact(laptop, "tea", "Mira likes tea.")
    if route == "said again":
        laptop.write(f"memory/{ago(2)}.md", f"- 09:00 {ASKED}{NUTS}\n")
    laptop.run("maintain")
    assert NUTS in promoted(laptop)
    assert converge(*(devices if is_first else devices[::-1])) == []
    assert held(desktop) == ["Mira likes tea."] and NUTS not in promoted(desktop) and "tea" in promoted(desktop)
    desktop.run("maintain")
    assert held(desktop) == ["Mira likes tea."]


@pytest.mark.parametrize(
    ("old", "new"),
    [("peanuts.", "peanuts and soy."), ("entity: Mira", "entity: Pia"), ("entity:", "# Says her doctor.\nentity:")],
)
def test_a_persons_edit_of_a_fact_still_beats_forgetting_it(devices, old, new):
    desktop, laptop = devices
    path = fact(desktop, "nuts", NUTS, entity="Mira")
    converge(desktop, laptop)
    desktop.run("forget", path, "--yes")
    laptop.write(path, laptop.read(path).replace(old, new))
    converge(desktop, laptop)
    assert new in desktop.read(path)


@pytest.mark.parametrize(
    ("edit", "copies"), [(["--scope", "user:ann"], []), (["Mira is allergic to soy."], ["Mira is allergic to soy."])]
)
def test_a_copy_promoted_elsewhere_follows_its_fact_in_the_sync(devices, edit, copies):
    desktop, laptop = devices
    path = fact(desktop, "nuts", NUTS)
    fact(desktop, "key", "The key is under the mat.")
    converge(desktop, laptop)
    desktop.run("update", path, *edit)
    laptop.run("promote")
    converge(desktop, laptop)
    lines = [line[2:].partition(" <!--")[0] for line in promoted(desktop).splitlines() if "vault:fact" in line]
    assert sorted(lines) == [*copies, "The key is under the mat."] and not desktop.json("promote")["changed"]


@pytest.mark.parametrize("marker", ["* ", "-\xa0", "-   "])
def test_a_reformatted_copy_leaves_with_its_fact(repo, vault, marker):
    path = fact(repo, "nuts", NUTS)
    step(vault, "promote")
    repo.write("MEMORY.md", promoted(repo).replace("\n- ", f"\n{marker}").replace("\n", "\r\n"))
    assert not step(vault, "promote").changed
    assert vault.forget(path).copies == [] and NUTS not in promoted(repo)


@pytest.mark.parametrize(("old", "new"), [("peanuts", "all peanuts"), ("-->\n<!--", "-->\n  - badly\n<!--")])
def test_forget_names_a_copy_that_the_user_made_their_own(repo, vault, old, new):
    path = fact(repo, "nuts", NUTS)
    step(vault, "promote")
    repo.write("MEMORY.md", promoted(repo).replace(old, new))
    reference = repo.run("forget", path, "--yes").stdout.partition("edited stays: vault forget ")[2].split()[0]
    vault.forget(reference.strip("'"))
    assert "peanuts" not in promoted(repo)


@pytest.mark.parametrize("link", ["[runbook](../docs/old.md)", "[[old]]", "[[old|runbook]]"])
def test_moving_a_linked_note_does_not_bring_back_a_forgotten_fact(repo, vault, link):
    repo.write("docs/old.md", "Steps.\n")
    repo.write(LOG, f"- 09:00 {ASKED}Always check the {link} before a release.\n")
    [path] = step(vault, "extract").changed
    vault.forget(path)
    vault.notes.move("docs/old.md", "docs/new.md")
    settle(vault)
    assert texts(vault) == []


@pytest.mark.parametrize(
    ("link", "old", "new"),
    [
        ("[[old]]", "docs/old.md", "docs/new.md"),
        ("[runbook](../docs/old.md)", "docs/old.md", "docs/new.md"),
        ("[runbook](../docs/old.md)", LOG, LOG.replace("memory/", "memory/past/")),
    ],
)
def test_a_fact_still_cites_its_line_when_a_move_rewrites_that(repo, vault, link, old, new):
    repo.write("docs/old.md", "Steps.\n")
    repo.write(LOG, f"- 08:00 {ASKED}{NUTS}\n- 09:00 {ASKED}Always check the {link} before a release.\n")
    paths = step(vault, "extract").changed
    before = repo.read(LOG)
    vault.notes.move(old, new)
    lines = repo.read(new if old == LOG else LOG).splitlines()
    assert lines != before.splitlines()
    assert sorted(origin.text for path in paths for origin in vault.history.provenance(path).derived_from) == lines
    assert not step(vault, "extract").changed and vault.proposals.list() == []
    vault.history.undo()
    assert all(origin.text in before for path in paths for origin in vault.history.provenance(path).derived_from)


ASK = "Always ask [[mira]] before ordering clay."
LINKED = [ASK, "Always ask [Mira](../notes/mira.md#phone) before ordering clay."]


@pytest.mark.parametrize("line", LINKED)
@pytest.mark.parametrize("update", [{"scope": "user:ann"}, {"text": "Always ask Otto before ordering clay."}])
def test_a_move_does_not_derive_again_what_the_user_changed(repo, vault, line, update):
    repo.write("notes/mira.md", "# Mira\n")
    repo.write(LOG, f"- 09:20 {ASKED}{line}\n")
    vault.facts.update(next(path for path in step(vault, "extract").changed if "clay" in path), **update)
    vault.notes.move("notes/mira.md", "notes/mira-berg.md")
    assert not step(vault, "extract").changed and vault.proposals.list() == []


def test_a_link_that_the_user_corrects_is_a_new_statement(repo, vault):
    repo.write(LOG, f"- 09:20 {ASKED}{ASK}\n")
    step(vault, "extract")
    repo.write(LOG, f"- 09:20 {ASKED}{ASK.replace('mira', 'otto')}\n")
    [path] = step(vault, "extract").changed
    assert "[[otto]]" in repo.read(path) and [each.summary[:6] for each in vault.proposals.list()] == ["Remove"]


@pytest.mark.parametrize("line", LINKED)
@pytest.mark.parametrize("route", ["shared", "moved there", "moved here"])
def test_a_move_on_either_device_does_not_bring_back_a_forgotten_fact(devices, line, route):
    desktop, laptop = devices
    desktop.write("notes/mira.md", "# Mira\n")
    desktop.write(f"memory/{ago(2)}.md", f"- 09:20 {ASKED}{line}\n")
    if route == "shared":
        desktop.run("maintain")
    converge(desktop, laptop)
    desktop.run("extract")
    (desktop if route == "moved here" else laptop).run("mv", "notes/mira.md", "people/mira-berg.md")
    [path] = (desktop.root / "memory/fact").glob("*.md")
    desktop.run("forget", path, "--yes")
    laptop.run("maintain")
    assert "clay" in promoted(laptop)
    assert converge(desktop, laptop) == []
    desktop.run("maintain")
    assert held(desktop) == [] and "clay" not in promoted(desktop)


def test_a_forgotten_line_that_was_linked_to_somebody_else_is_a_dispute(devices):
    desktop, laptop = devices
    desktop.write(LOG, f"- {ASK}\n- Fired the kiln.\n")
    converge(desktop, laptop)
    desktop.run("forget", "--about", "clay", "--yes")
    laptop.write(LOG, laptop.read(LOG).replace("mira", "otto"))
    assert {each.options for each in converge(desktop, laptop)} == {("", f"- {ASK.replace('mira', 'otto')}")}


@pytest.mark.parametrize(
    ("old", "new", "is_edit"),
    [
        ("[[mira]]", "[[people/berg]]", False),
        ("[[otto]]", "[[people/otto]]", False),
        ("[M](mira.md#a)", "[M](../berg.md#a)", False),
        ("---\nrelated_to: [mira.md]\n---\n", "---\nrelated_to: [berg.md]\n---\n", False),
        ("---\nrelated_to: [mira.md]\n---\n", "---\nrelated_to: [mira.md, otto.md]\n---\n", True),
        ("[[otto]]", "[[berg]]", True),
        ("[[mira|M]]", "[[berg|B]]", True),
        ("[M](mira.md#a)", "[M](mira.md#b)", True),
        ("[M](https://example.org/a/mira)", "[M](https://example.org/b/mira)", True),
        ("`[[mira]]`", "`[[berg]]`", True),
    ],
)
def test_only_a_link_that_followed_its_note_is_no_edit(old, new, is_edit):
    assert is_only_stamped(f"{old} Ask.\n".encode(), f"{new} Ask.\n".encode(), {"mira"}) != is_edit


@pytest.mark.parametrize(("scoped", "reworded"), [("peanuts.", "peanuts!"), ("Health", "Health notes")])
def test_a_dispute_neither_lifts_a_scope_nor_gives_facts(devices, scoped, reworded):
    desktop, laptop = devices
    log, text = f"memory/{ago(2)}.md", f"## Health\n\n- 09:00 {ASKED}{NUTS}\n"
    desktop.write(log, text)
    converge(desktop, laptop)
    desktop.write(log, text.replace(scoped, f"{scoped} <!-- scope: user:ann -->"))
    laptop.write(log, text.replace(scoped, reworded))
    assert converge(desktop, laptop)
    assert not desktop.json("extract")["changed"] and held(desktop) == []
    assert "peanuts" not in desktop.run("search", "--scope", "user:bob", "allergic").stdout
    assert "peanuts" in desktop.run("search", "--scope", "user:ann", "allergic").stdout


def test_moving_facts_leaves_their_copies_right(repo):
    repo.run("config", "set", "notes.scopes.memory/fact/work/", "work")
    first = fact(repo, "first", "The kiln needs a day to cool.")
    second = fact(repo, "second", "The glaze waits for [the kiln](first.md).")
    repo.run("promote")
    repo.run("mv", first, "memory/fact/work/kiln.md")
    assert "(/memory/fact/work/kiln.md)" in promoted(repo) and "a day to cool" in promoted(repo)
    assert "scope: global" in repo.read("memory/fact/work/kiln.md")
    assert "(work/kiln.md)" in repo.read(second) and not repo.json("promote")["changed"]


@pytest.mark.parametrize(
    "amended", [f"{NUTS}\nShe has had it since school.", "Mira is allergic to peanuts and cashews; carries an EpiPen."]
)
def test_a_fact_that_the_user_amended_still_follows_its_line(repo, vault, amended):
    repo.write(LOG, f"- 09:00 {ASKED}{NUTS}\n")
    [path] = step(vault, "extract").changed
    repo.write(path, repo.read(path).replace(NUTS, amended))
    for line, scope in (
        (f"- 09:05 {ASKED}{NUTS}\n", "global"),
        (f"- 09:05 {ASKED}{NUTS} <!-- scope: user:ann -->\n", "user:ann"),
    ):
        repo.write(LOG, line)
        settle(vault)
        assert [(each.text, each.scope) for each in vault.facts.list()] == [(amended, scope)]
        assert vault.proposals.list() == []
    assert "peanuts" not in promoted(repo)


@pytest.mark.parametrize("undone_on", [0, 1])
@pytest.mark.parametrize("name", ["consolidate", "extract"])
def test_a_step_that_both_devices_ran_and_one_undid_stays_undone(devices, name, undone_on):
    undoing, other = devices[undone_on], devices[1 - undone_on]
    if name == "extract":
        undoing.write(LOG, f"- {ASKED}{NUTS}\n")
    else:
        for file in ("a", "b"):
            fact(undoing, file, NUTS, id=file * 8)
    converge(undoing, other)
    before = held(undoing)
    for file in ("c", "d"):
        fact(other, file, "The kiln is gas fired.", id=file * 8)
    for device in devices:
        with device.open() as vault:
            assert step(vault.acting_as(device.root.name), name).changed
            step(vault, "compact") if device is other else vault.history.undo()
    converge(*devices)
    kilns = ["The kiln is gas fired."] * (1 if name == "consolidate" else 2)
    assert held(other) == [*before, *kilns]
    for device in devices:
        with device.open() as vault:
            settle(vault)
        assert held(device).count(NUTS) == before.count(NUTS)


def test_a_step_that_was_undone_and_then_asked_for_again_reaches_the_other_device(devices):
    for file in ("a", "b"):
        fact(devices[0], file, NUTS, id=file * 8)
    converge(*devices)
    with devices[0].open() as desk, devices[1].open() as laptop:
        step(laptop, "consolidate")
        step(desk, "consolidate")
        desk.history.undo()
        step(desk, "consolidate")
    converge(*devices)
    assert held(devices[0]) == [NUTS]
