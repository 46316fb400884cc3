"""Facts that supersede each other, or each other's lines, are a dispute."""

import shutil
from contextlib import closing
from random import Random

import pytest

from support.dashboard import Site
from support.git import converge, sync
from vault_indexer.errors import UsageError
from vault_indexer.notes.fields import new_note
from vault_indexer.web.live import LiveVault
from vault_indexer.web.server import create_app

PLACES = ("garage", "shed", "attic", "cellar", "porch")


def fact(folder, name, place, **values):
    values = {"id": name, "created": "2026-03-02", "origin": "review"} | values
    folder.write(f"memory/fact/{name}.md", new_note(values, f"The kiln stands in the {place} ({name})."))
    return name


def ref(folder, place, path):
    [hit] = [hit for hit in folder.search(place, include_superseded=True).results if hit.path == path]
    return hit.ref


def line(folder, place, mark=""):
    folder.write(f"{place}.md", f"- The kiln is in the {place}.{mark}\n")
    return ref(folder, place, f"{place}.md")


def shown(folder, **options):
    """The caveats under which a search names each place."""
    hits = folder.search("kiln", limit=50, **options).results
    found = {place: {hit.caveat for hit in hits if place in hit.text} for place in PLACES}
    return {place: caveats for place, caveats in found.items() if caveats}


def disputes(folder):
    return folder.json("conflicts")["results"]


def lines(folder):
    garage, shed = line(folder, "garage"), line(folder, "shed")
    return {"derived_from": [garage], "supersedes": [shed]}, {"derived_from": [shed], "supersedes": [garage]}


def facts(folder):
    fact(folder, "one", "garage"), fact(folder, "two", "shed")
    return {"supersedes": ["two"]}, {"supersedes": ["ONE"]}


def values_of_a_key(folder):
    slot = {"entity": "kiln", "key": "place"}
    fact(folder, "one", "garage", **slot), fact(folder, "two", "shed", **slot)
    return slot | {"supersedes": ["two"]}, slot | {"supersedes": ["one"]}


def facts_from_facts(folder):
    garage, shed = fact(folder, "old-garage", "garage"), fact(folder, "old-shed", "shed")
    return {"derived_from": [garage], "supersedes": [shed]}, {"derived_from": [shed], "supersedes": [garage]}


def line_and_fact(folder):
    garage = line(folder, "garage")
    return {"derived_from": [garage], "supersedes": [fact(folder, "two", "shed")]}, {"supersedes": [garage]}


def line_and_fact_from_a_fact(folder):
    garage, shed = line(folder, "garage"), fact(folder, "old-shed", "shed")
    return {"derived_from": [garage], "supersedes": [shed]}, {"derived_from": [shed], "supersedes": [garage]}


def parts(folder):
    folder.write("studio.md", "- Studio\n  - The kiln is in the garage.\n  - The kiln is in the shed.\n")
    with folder.open() as vault:
        page = vault._access.open_view().page("studio.md")
    _, garage, shed = (each.split()[0] for each in page.listing_parts(page.entries[0]).splitlines()[1:])
    return {"derived_from": [garage], "supersedes": [shed]}, {"derived_from": [shed], "supersedes": [garage]}


KINDS = [lines, facts, values_of_a_key, facts_from_facts, line_and_fact, line_and_fact_from_a_fact, parts]
BOTH_DISPUTED = {"garage": {"disputed"}, "shed": {"disputed"}}


def oppose(folder, kind=lines):
    one, two = kind(folder)
    fact(folder, "one", "garage", **one), fact(folder, "two", "shed", **two)
    folder.commit_all()


def judge_apart(devices, kind=lines):
    desktop, laptop = devices
    one, two = kind(desktop)
    converge(*devices)
    fact(desktop, "one", "garage", **one), fact(laptop, "two", "shed", **two)


@pytest.mark.parametrize("kind", KINDS)
def test_opposite_verdicts_on_two_devices_are_one_dispute_that_hides_no_side(devices, kind):
    judge_apart(devices, kind)
    assert [list(shown(device)) for device in devices] == [["garage"], ["shed"]]
    reported = converge(*devices)
    for device in devices:
        assert shown(device) == BOTH_DISPUTED
        [dispute] = disputes(device)
        assert dispute["options"] == ["The kiln stands in the garage (one).", "The kiln stands in the shed (two)."]
        assert [each.id for each in reported] == [dispute["id"]] * 2


@pytest.mark.parametrize("keep,places", [("first", ["garage"]), ("second", ["shed"]), ("both", ["garage", "shed"])])
@pytest.mark.parametrize("kind", KINDS)
def test_settling_is_one_change_that_can_be_undone(repo, kind, keep, places):
    oppose(repo, kind)
    before, [dispute] = repo.files(), disputes(repo)
    if (kind, keep) == (values_of_a_key, "both"):
        assert "multi" in repo.run("conflicts", "resolve", dispute["id"], "--keep", keep, code=2).stderr
    else:
        repo.run("conflicts", "resolve", dispute["id"], "--keep", keep)
        assert shown(repo) == {place: {None} for place in places}
        assert disputes(repo) == []
        repo.run("undo")
    assert repo.files() == before
    assert shown(repo) == BOTH_DISPUTED


def test_every_front_end_names_the_dispute(devices, no_model):
    desktop, laptop = devices
    judge_apart(devices)
    sync(desktop)
    named = "memory/fact/one.md and memory/fact/two.md supersede each other"
    assert named in laptop.run("sync").stderr
    assert named in laptop.run("conflicts").stdout
    [dispute] = disputes(laptop)
    assert all(dispute["authors"])
    assert f"vault conflicts resolve {dispute['id']}" in laptop.run("doctor").stdout
    with laptop.open() as vault:
        recalled = vault.recall("Where is the kiln?").context
    assert "garage" in recalled
    assert "shed" in recalled
    assert "disputed" in recalled
    with closing(LiveVault(str(laptop.root))) as live:
        site = Site(create_app(live).test_client())
        assert "Keep both" in site.get("/review")
        site.form("/review", "supersede each other")(keep="second")
    assert shown(laptop) == {"shed": {None}}


def test_a_plain_git_merge_and_a_rebuilt_index_give_the_same_dispute(devices):
    desktop, laptop = devices
    judge_apart(devices)
    sync(desktop)
    laptop.commit_all()
    laptop.git("pull", "-q", "--no-rebase", "--no-edit")
    assert shown(laptop) == BOTH_DISPUTED
    listed = disputes(laptop)
    shutil.rmtree(laptop.index_folder)
    assert disputes(laptop) == listed


@pytest.mark.parametrize("keep,duplicates", [("first", ["two"]), ("second", ["one"]), ("both", [])])
def test_what_is_kept_of_opposite_merges_is_no_duplicate(devices, keep, duplicates):
    desktop, laptop = devices
    facts(desktop)
    converge(*devices)
    fact(desktop, "one", "garage", supersedes=["two"])
    fact(desktop, "two", "shed", superseded_by="one", duplicate=True)
    fact(laptop, "two", "shed", supersedes=["one"])
    fact(laptop, "one", "garage", superseded_by="two", duplicate=True)
    converge(*devices)
    assert shown(laptop) == BOTH_DISPUTED
    laptop.run("conflicts", "resolve", "memory/fact/two.md", "--keep", keep)
    for stamp in ("duplicate", "superseded_by"):
        assert [name for name in ("one", "two") if stamp in laptop.read(f"memory/fact/{name}.md")] == duplicates


def test_settling_in_opposite_ways_is_a_dispute_again(devices):
    judge_apart(devices)
    converge(*devices)
    for device, keep in zip(devices, ("first", "second"), strict=True):
        device.run("conflicts", "resolve", "memory/fact/one.md", "--keep", keep)
    converge(*devices)
    assert len(disputes(devices[0])) == 1
    assert all("disputed" in shown(devices[0])[place] for place in ("garage", "shed"))


@pytest.mark.parametrize("winner", PLACES[:3])
def test_any_side_of_a_longer_ring_can_be_kept(repo, winner):
    cited = [line(repo, place) for place in PLACES[:3]]
    for number, place in enumerate(PLACES[:3]):
        fact(repo, place, place, derived_from=[cited[number]], supersedes=[cited[number - 1]])
    assert shown(repo) == {place: {"disputed"} for place in PLACES[:3]}
    path = f"memory/fact/{winner}.md"
    dispute = next(each for each in disputes(repo) if path in each["facts"])
    repo.run("conflicts", "resolve", dispute["id"], "--keep", ("first", "second")[dispute["facts"].index(path)])
    assert shown(repo) == {winner: {None}}
    assert disputes(repo) == []


@pytest.mark.parametrize("seed", range(12))
def test_no_tangle_of_facts_hides_them_all_and_each_can_be_settled(repo, vault, seed):
    random = Random(seed)
    for place in PLACES:
        slot = {"entity": "kiln", "key": "place"} if random.random() < 0.5 else {}
        named = random.sample([each for each in PLACES if each != place], random.choice([1, 1, 2]))
        fact(repo, place, place, supersedes=named, created=f"2026-03-0{random.randint(1, 3)}", **slot)
    assert shown(repo)
    for _ in PLACES:
        for dispute in vault.sync.conflicts()[:1]:
            vault.sync.resolve(dispute.id, random.choice(["first", "second"]))
    assert vault.sync.conflicts() == []
    assert {caveat for caveats in shown(repo).values() for caveat in caveats} == {None}


def test_a_ring_may_pass_through_a_timeline(repo, vault):
    fact(repo, "one", "garage", entity="kiln", key="place", created="2026-01-01", supersedes=["two"])
    fact(repo, "two", "shed", supersedes=["three"])
    fact(repo, "three", "attic", entity="kiln", key="place")
    assert shown(repo) == {place: {"disputed"} for place in PLACES[:3]}
    [pair] = [each for each in vault.sync.conflicts() if "two" not in "".join(each.facts)]
    with pytest.raises(UsageError, match="same key"):
        vault.sync.resolve(pair.id, "both")
    vault.sync.resolve(pair.id, "first")
    assert shown(repo) == {"garage": {None}}


def test_what_no_side_contests_stays_superseded(repo):
    attic, (one, two) = line(repo, "attic"), lines(repo)
    fact(repo, "one", "garage", **one | {"supersedes": [*one["supersedes"], attic]})
    fact(repo, "two", "shed", **two)
    assert shown(repo) == BOTH_DISPUTED
    repo.run("conflicts", "resolve", "memory/fact/one.md", "--keep", "second")
    assert shown(repo) == {"shed": {None}}


def test_a_change_and_a_change_back_are_no_dispute(repo, vault):
    moved = vault.facts.store("The kiln is in the shed.", supersedes=line(repo, "garage"))
    vault.facts.store("The kiln is in the garage.", supersedes=moved.id)
    assert shown(repo) == {"garage": {None}}
    assert disputes(repo) == []


def test_a_fact_that_replaces_one_part_ends_with_the_part_that_it_comes_from(repo):
    one, two = parts(repo)
    fact(repo, "one", "garage", **one)
    fact(repo, "later", "attic", supersedes=two["supersedes"])
    assert shown(repo) == {"attic": {None}}


def test_a_later_fact_that_ends_every_side_ends_the_dispute(repo, vault):
    oppose(repo)
    vault.facts.store("The kiln is in the attic.", supersedes=[ref(repo, each, f"{each}.md") for each in PLACES[:2]])
    assert shown(repo) == {"attic": {None}}
    assert disputes(repo) == []
    assert shown(repo, include_superseded=True)["shed"] == {"superseded"}


def test_deleting_one_verdict_by_hand_lets_the_other_stand(repo):
    oppose(repo)
    assert shown(repo) == BOTH_DISPUTED
    (repo.root / "memory/fact/one.md").unlink()
    assert shown(repo) == {"shed": {None}}


def test_a_dispute_in_a_scope_is_nobody_elses(repo):
    garage, shed = line(repo, "garage"), line(repo, "shed", " <!-- scope: user:ann -->")
    fact(repo, "one", "garage", scope="user:ann", derived_from=[garage], supersedes=[shed])
    fact(repo, "two", "shed", scope="user:ann", derived_from=[shed], supersedes=[garage])
    assert shown(repo, scope="user:ann") == BOTH_DISPUTED
    assert shown(repo, scope="user:bob") == {"garage": {None}}


def test_a_scoped_fact_cannot_put_a_global_one_in_dispute(repo):
    fact(repo, "one", "garage", supersedes=["two"])
    fact(repo, "two", "shed", scope="user:ann", supersedes=["one"])
    assert shown(repo) == {"garage": {None}}
    assert disputes(repo) == []


def test_the_opening_context_gives_both_sides_of_what_two_devices_stored(devices):
    desktop, laptop = devices
    desktop.write("MEMORY.md", "- The kiln is in the garage.\n- The kiln is in the shed.\n")
    garage, shed = (ref(desktop, place, "MEMORY.md") for place in ("garage", "shed"))
    converge(*devices)
    desktop.run("store", "The garage has the kiln.", "--derived-from", garage, "--supersedes", shed)
    laptop.run("store", "The shed has the kiln.", "--derived-from", shed, "--supersedes", garage)
    converge(*devices)
    context = laptop.run("context").stdout
    assert "[one of two disputed versions] The kiln is in the garage." in context
    assert "[one of two disputed versions] The kiln is in the shed." in context


def test_facts_as_an_editor_saved_them_are_settled_too(repo):
    for name, place, other in (("one", "garage", "TWO"), ("two", "shed", "One")):
        text = f"\ufeff---\nID: {name}\nSupersedes:\n  - {other}\n---\n\nThe kiln is in the {place}.\n"
        repo.write(f"notes/{name}.md", text.replace("\n", "\r\n").encode())
    assert shown(repo) == BOTH_DISPUTED
    repo.run("conflicts", "resolve", "notes/one.md", "--keep", "first")
    assert shown(repo) == {"garage": {None}}
