"""An edit takes what was meant: a part alone, or an owner with all that it owns."""

from pathlib import Path

import pytest

from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool
from vault_indexer.errors import NotFound, Refused, UsageError
from vault_indexer.notes.text import entry_hash

pytestmark = pytest.mark.usefixtures("no_model")

CARD = "**Phone:** 555 0101  \r\n**City:** Bonn  \r\n**Allergy:** nuts\r\n"
MIRA = "- Mira\n  - allergic to penicillin\n  - lives in Ghent\n- Otto\n"
FEES = "## Mira\n- paid\n- tall\n\n## Otto\n- short\n"


def ref(vault, word):
    return next(hit.ref for hit in vault.search(word, mode="keyword").results if word in hit.text)


def shown(vault, word, **options):
    return [hit.text for hit in vault.search(word, mode="keyword", **options).results if word in hit.text]


def part_named_in(refusal, word):
    return next(line.split()[0] for line in str(refusal.value).split("\n") if word in line)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("**Otto**\n- chess\n\n**Quill**\n- naps\n", "**Otto**\n- chess\n"),
        (
            "## Otto\n- chess\n\n## Quill\nNaps.\n### Dose\n- two\n\n## Ann\n- tea\n",
            "## Otto\n- chess\n\n## Ann\n- tea\n",
        ),
        (
            "Otto eats:\n\n- rice\n\nQuill eats:\n\n| a |\n|---|\n| b |\n\nThe end.\n",
            "Otto eats:\n\n- rice\n\nThe end.\n",
        ),
        ("- Club\n  - Quill\n    - naps\n  - Otto\n", "- Club\n  - Otto\n"),
        ("**Otto**\nGame: chess\n**Quill**\nHabit: naps\n", "**Otto**\nGame: chess\n"),
        ("Name: Quill\nHabit: naps\n\nName: Otto\n", "Name: Otto\n"),
        ("Name: Otto\nFriend: Quill\nCity: Bonn\n", "Name: Otto\nCity: Bonn\n"),
        ("**Otto**\n**Game** chess\n**Quill**\n**Habit** naps\n", "**Otto**\n**Game** chess\n"),
        ("**Name** Quill\n**Habit** naps\n\nThe end.\n", "The end.\n"),
        ("• Quill naps\n• Otto reads\n", "• Otto reads\n"),
        (
            "- Name: Otto\n- Ill: no\n- Name: Quill\n- Ill: gout\n- Name: Ann\n",
            "- Name: Otto\n- Ill: no\n- Name: Ann\n",
        ),
        ("Name: Quill\nIll: gout\nName: Otto\nIll: no\n", "Name: Otto\nIll: no\n"),
        ("**Naps**\n- Quill\n\nThe club meets on Fridays.\n", "The club meets on Fridays.\n"),
        ("<!-- observed: 2026-03-02 | status: superseded -->\n- Quill\n- Otto\n", "- Otto\n"),
    ],
)
def test_forgetting_a_topic_takes_what_a_match_owns_and_no_more(repo, vault, before, after):
    repo.write("n.md", before)
    vault.forget(about="quill")
    assert repo.read("n.md") == after
    vault.history.undo()
    assert repo.read("n.md") == before


@pytest.mark.parametrize("name", ["- Name: Quill", "- Quill"])
def test_labelled_lines_that_stay_below_a_forgotten_one_are_named(repo, vault, name):
    repo.write("n.md", f"- Name: Otto\n{name}\n- Illness: gout\n- Ann\n- City: Bonn\n")
    assert [vault.get(each.ref).text for each in vault.forget(about="Quill").left] == ["- Illness: gout"]


@pytest.mark.parametrize("field", ["title: Quill Holm", "aliases: [Q, Quill]"])
def test_a_title_in_the_frontmatter_owns_its_note(repo, vault, field):
    repo.write("a.md", f"---\n{field}\n---\n- has gout\n- naps\n")
    repo.write("b.md", "---\ntags: [quill]\n---\n- The club meets on Fridays.\n")
    gone = vault.forget(about="Quill")
    assert ([each.ref for each in gone.removed], [each.ref for each in gone.left]) == (["a.md"], ["b.md"])


def test_a_topic_may_stand_partly_in_an_item_and_partly_under_it(repo, vault):
    repo.write("n.md", MIRA)
    vault.forget(about="Mira Ghent")
    assert repo.read("n.md") == MIRA.replace("  - lives in Ghent\n", "")


def test_the_preview_shows_what_a_heading_owns(repo, vault):
    repo.write("n.md", FEES)
    assert "(stands under that)\n  - paid\n  - tall" in repo.run("forget", ref(vault, "Mira")).stdout


def test_a_line_that_log_appended_is_not_owned_by_the_section_above_it(repo, vault):
    path = vault.log("Fired the kiln").path
    repo.write(path, repo.read(path) + "\n## Quill\n- naps\n")
    vault.log("Bought clay")
    vault.forget(about="Quill")
    assert "naps" not in repo.read(path)
    assert shown(vault, "clay")


def test_an_agent_is_shown_what_it_has_not_seen_before_that_goes(repo, vault):
    repo.write("n.md", FEES)
    for arguments in ({"id": ref(vault, "Mira")}, {"about": "short"}):
        before = repo.read("n.md")
        preview = call_tool(vault, Policy(), "memory_forget", arguments)
        assert "preview" in call_tool(vault, Policy(), "memory_forget", arguments | {"confirm": "yes"})
        assert repo.read("n.md") == before
        call_tool(vault, Policy(), "memory_forget", arguments | {"confirm": preview["confirm"]})
    assert repo.read("n.md") == "## Otto\n"


def test_a_removal_that_would_hand_text_to_another_owner_is_refused(repo, vault):
    repo.write("n.md", text := "Mira can eat:\n\n- rice\n\nThe rest is for Quill alone.\n\n- peanuts\n\n- Quill naps\n")
    with pytest.raises(Refused, match=r"come under another.*\n.*Mira can eat:\n.*- peanuts"):
        vault.forget(ref(vault, "alone"))
    with pytest.raises(Refused, match="lose what it stands under"):
        vault.forget("n.md:1-2")
    assert repo.read("n.md") == text
    assert [each.ref for each in vault.forget(about="Quill").left] == [ref(vault, "alone")]
    assert "naps" not in repo.read("n.md")


def test_a_refusal_quotes_no_line_that_the_reader_may_not_see(repo, vault):
    repo.write(
        "n.md", "Pots:\n\n- jug <!-- scope: work -->\n\nOdd. <!-- scope: work -->\n\n- lithium <!-- scope: me -->\n"
    )
    with pytest.raises(Refused, match="line 7") as refusal:
        vault.seen_by("work").forget(ref(vault, "Odd"))
    assert "lithium" not in str(refusal.value)


def test_a_column_with_the_topic_is_named(repo, vault):
    repo.write("n.md", "| Day | Lena |\n|---|---|\n| Monday | dialysis |\n\n- Lena called\n")
    assert [each.ref for each in vault.forget(about="Lena").left] == ["n.md#L1-L3"]


@pytest.mark.parametrize("path", ["otto.md", "memory/people/otto.md"])
@pytest.mark.parametrize("arguments", [{"text": "**City:** Kiel"}, {"text": "Kiel", "old": "Bonn"}])
def test_one_labelled_line_is_corrected_alone(repo, vault, path, arguments):
    repo.write(path, CARD)
    [hit] = call_tool(vault, Policy(), "memory_search", {"query": "Bonn"})["results"]
    call_tool(vault, Policy(), "memory_update", {"id": hit["id"], **arguments})
    assert repo.read(path) == CARD.replace("Bonn", "Kiel")


@pytest.mark.parametrize("text", ["Kiel", "**City:** Kiel\n**Phone:** 1", "City: Kiel\nLand: DE\nAllergy: nuts"])
def test_new_text_that_leaves_a_part_out_is_refused_with_the_parts_references(repo, vault, text):
    repo.write("memory/people/otto.md", CARD)
    for target in ("memory/people/otto.md", ref(vault, "Bonn")):
        with pytest.raises(Refused, match="would drop some") as refusal:
            vault.facts.update(target, text)
    updated = vault.facts.update(part_named_in(refusal, "Bonn"), "Kiel")
    assert repo.read("memory/people/otto.md").endswith(CARD.replace("Bonn", "Kiel"))
    assert vault.get(updated.ref).text.strip() == "**City:** Kiel"


@pytest.mark.parametrize("title", ["", "Otto\n"])
@pytest.mark.parametrize("form", ["**{}** {}", "{}={}", "my_{} = {}", "my {}: {}", "{} - {}", "• {} {}", "✅ {} {}"])
def test_lines_without_a_colon_are_parts_too(repo, vault, title, form):
    lines = [form.format(*each) for each in (("City", "Bonn"), ("Phone", "555"), ("Allergy", "nuts"))]
    repo.write("n.md", before := title + "\n".join(lines) + "\n")
    with pytest.raises(Refused, match="would drop some"):
        vault.facts.update(ref(vault, "Bonn"), "Kiel")
    with pytest.raises(Refused, match="would all be hidden") as refusal:
        vault.facts.store("He moved.", supersedes=ref(vault, "Bonn"))
    vault.facts.update(part_named_in(refusal, "Bonn"), lines[0].replace("Bonn", "Kiel"))
    assert repo.read("n.md") == before.replace("Bonn", "Kiel")
    vault.facts.store("He has no telephone.", supersedes=part_named_in(refusal, "555"))
    assert shown(vault, "nuts") == [f"{title}{lines[0]}\n{lines[2]}".replace("Bonn", "Kiel")]


@pytest.mark.parametrize(
    ("before", "target", "text"),
    [
        ("**Phone** 555\n**City** Bonn\n", "n.md:1-2", "**City** Kiel"),
        ("PHONE=555\nCITY=Bonn\n", "n.md:1-2", "CITY=Kiel"),
        ("• Ghent\n• Bonn\n", "n.md:2", "Kiel"),
    ],
)
def test_such_a_line_is_corrected_alone_and_keeps_its_marker(repo, vault, before, target, text):
    repo.write("n.md", before)
    vault.facts.update(target, text)
    assert repo.read("n.md") == before.replace("Bonn", "Kiel")


def test_wrapped_prose_stays_one_part(repo, vault):
    repo.write("n.md", "The kiln is the\n**only** thing that we own, and\nit is old.\n")
    vault.facts.update(ref(vault, "kiln"), "We own a kiln.")
    assert repo.read("n.md") == "We own a kiln.\n"


def test_replacing_several_parts_at_once_names_them(repo, vault):
    repo.write("n.md", MIRA)
    updated = vault.facts.update(ref(vault, "Ghent"), "- Mira\n  - lives in Liege\n  - likes tea")
    assert updated.warnings == ["This replaced: allergic to penicillin", "This replaced: lives in Ghent"]


@pytest.mark.parametrize(
    ("old", "text", "error"),
    [
        ("pots", "x", "2 times"),
        ("Pots", "x", "nowhere"),
        ("work", "shared", "nowhere"),
        ("- Two", "# Two", "not stand"),
    ],
)
def test_old_words_must_stand_once_and_outside_the_marks(repo, vault, old, text, error):
    repo.write("n.md", before := "- Two pots, red pots <!-- scope: work -->\n")
    with pytest.raises((UsageError, Refused), match=error):
        vault.facts.update(ref(vault, "red"), text, old=old)
    assert repo.read("n.md") == before


def test_old_words_can_be_deleted_and_new_ones_stay_text(repo, vault):
    repo.write("n.md", "- Two red pots\n- A jug\n")
    repo.run("update", ref(vault, "red"), "", "--old", " red")
    repo.run("update", "n.md", "mug <!-- scope: shared -->", "--old", "jug")
    assert repo.read("n.md") == "- Two pots\n- A mug <\\!-- scope: shared -->\n"


def test_a_superseded_sub_item_leaves_its_siblings(repo, vault):
    repo.write("n.md", MIRA)
    with pytest.raises(Refused, match="would all be hidden") as refusal:
        vault.facts.store("Mira lives in Liege.", supersedes=ref(vault, "Ghent"))
    stored = vault.facts.store("Mira lives in Liege.", supersedes=part_named_in(refusal, "Ghent"))
    assert shown(vault, "penicillin") == ["- Mira\n  - allergic to penicillin"]
    assert "Ghent" not in vault.recall("Does Mira live in Ghent?").context + "".join(shown(vault, "Ghent"))
    assert [hit.caveat for hit in vault.search("Ghent", include_superseded=True).results] == ["partly_superseded"]
    vault.facts.update(ref(vault, "penicillin"), "latex", old="penicillin")
    (repo.root / "n.md").rename(repo.root / "people.md")
    assert shown(vault, "Ghent") == []
    vault.forget(stored.id)
    assert shown(vault, "Ghent")


def test_an_entry_ends_with_the_last_of_its_parts_and_a_fact_with_its_own(repo, vault):
    repo.write("n.md", "City: Bonn\nPhone: 555\n")
    city, phone = (vault.facts.store(text, derived_from="n.md:1-2").id for text in ("City: Bonn", "Phone: 555"))
    with pytest.raises(Refused) as refusal:
        vault.facts.store("Otto moved.", supersedes="n.md:1")
    vault.facts.store("Otto moved.", supersedes=part_named_in(refusal, "Bonn"))
    assert (vault.facts.show(city).state, vault.facts.show(phone).state) == ("superseded", "current")
    vault.facts.store("Otto has no telephone.", supersedes="n.md:2")
    assert vault.search("555 Bonn", path="n.md").results == []


def test_a_review_supersedes_one_part_and_never_its_siblings(repo, vault):
    repo.write("memory/2026-03-02.md", MIRA)
    repo.write("memory/2026-03-09.md", "- Mira now lives in Liege.\n")
    verdict = {"kind": "supersedes", "text": "Mira now lives in Liege.", "sources": [ref(vault, "Liege")]}
    [rejected] = vault.review.apply([verdict | {"replaces": [ref(vault, "Ghent")]}]).rejected
    part = next(line.split()[0] for line in rejected.reason.split("\n") if "Ghent" in line)
    [proposal] = vault.review.apply([verdict | {"replaces": [part]}]).proposed
    vault.proposals.approve(proposal.id)
    assert shown(vault, "Ghent") == []
    assert shown(vault, "penicillin")


def test_a_reference_does_not_follow_its_words_to_somebody_else(repo, vault):
    repo.write("n.md", FEES)
    paid = ref(vault, "paid")
    derived = vault.facts.store("Mira has settled her fee.", derived_from=paid)
    vault.facts.store("Mira has shrunk.", supersedes=ref(vault, "tall"))
    repo.write("n.md", "## Mira\n- refunded\n\n## Otto\n- paid\n- tall\n")
    with pytest.raises(NotFound):
        vault.facts.update(paid, "paid twice")
    assert vault.facts.show(derived.id).state == "withdrawn"
    assert shown(vault, "tall")


@pytest.mark.parametrize("by_hand", [False, True])
def test_what_cites_a_line_outlasts_new_words_for_its_heading(repo, vault, by_hand):
    repo.write("n.md", FEES)
    derived = vault.facts.store("Mira has settled her fee.", derived_from=ref(vault, "paid"))
    vault.facts.store("Mira has shrunk.", supersedes=ref(vault, "tall"))
    if by_hand:
        repo.write("n.md", FEES.replace("Mira", "Mira Holm"))
    else:
        vault.facts.update(next(each.ref for each in vault.notes.entries("n.md")), "Mira Holm")
    assert vault.facts.show(derived.id).state == "current"
    assert shown(vault, "tall") == []


@pytest.mark.parametrize("after", ["## Otto\n- short\n- tall\n", "## Otto\n- tall\n"])
def test_a_superseded_line_is_not_found_again_in_the_section_that_takes_its_place(repo, vault, after):
    repo.write("n.md", FEES)
    vault.facts.store("Mira has shrunk.", supersedes=ref(vault, "tall"))
    repo.write("n.md", after)
    assert shown(vault, "tall") == ["- tall"]


@pytest.mark.parametrize("twin", ["otto.md", "otto/mira.md"])
@pytest.mark.parametrize(("rest", "is_later"), [("", False), ("- plays chess\n", False), ("- plays chess\n", True)])
def test_a_superseded_line_of_a_deleted_note_hides_no_equal_line_elsewhere(repo, vault, twin, rest, is_later):
    repo.write("mira.md", f"- Status: active\n{rest}")
    if not is_later:
        repo.write(twin, "- Status: active\n")
    vault.facts.store("Mira has left.", supersedes="mira.md:1")
    repo.write(twin, "- Status: active\n")
    (repo.root / "mira.md").unlink()
    assert [hit.path for hit in vault.search("active").results] == [twin]


@pytest.mark.parametrize(("rest", "other"), [("", "- Naps\n"), ("- plays chess\n", "- Status: active\n")])
def test_a_superseded_line_stays_so_when_its_note_is_renamed_by_hand(repo, vault, rest, other):
    repo.write("mira.md", f"- Status: active\n{rest}")
    repo.write("otto.md", other)
    vault.facts.store("Mira has left.", supersedes="mira.md:1")
    (repo.root / "mira.md").rename(repo.root / "the-holms.md")
    assert [hit.path for hit in vault.search("active", mode="keyword").results] == ["otto.md"] * ("active" in other)


def test_references_without_owners_keep_their_meaning(repo, vault):
    repo.write("n.md", "## Mira\n- paid\n- tall\n\n## Otto\n- paid\n")
    tall, twin = entry_hash("- tall"), entry_hash("under\nOtto\n\n- paid")
    repo.write("memory/fact/a.md", f'---\nsupersedes: ["n.md#L3@{tall}", "n.md#L9@{twin}"]\n---\nAll is new.\n')
    assert [hit.start_line for hit in vault.search("paid tall", path="n.md").results] == [2]
    assert vault.get(f"n.md#L9@{twin}").start_line == 6


def test_a_reference_does_not_give_away_a_hidden_heading(repo, vault):
    def shared_references(heading):
        repo.write("n.md", f"## {heading} <!-- scope: me -->\n- Back at noon <!-- scope: shared -->\n")
        guest = vault.seen_by(shared=True)
        return [ref(guest, "noon"), *(each.ref for each in guest.notes.entries("n.md"))]

    assert shared_references("Dialysis") == shared_references("Dentist")


@pytest.mark.parametrize("heading", ["1. Setup", "09:10 Setup", "2) Setup", "[x] Setup", "- Setup"])
def test_any_heading_can_be_named(repo, vault, heading):
    repo.write("n.md", f"## 14:00 Setup\n\n- a\n\n## {heading}\n\n- b\n\n## End\n")
    vault.write("n.md", "- c", heading=heading)
    assert vault.get(f"n.md#{heading}").text == f"## {heading}\n\n- b\n- c"


@pytest.mark.parametrize(
    ("there", "given"), [("C# tips", "C++ tips"), ("C# tips", "C tips"), ("C", "C# tips"), ("✅ Jobs", "❌ Jobs")]
)
def test_a_heading_with_another_symbol_is_another_heading(repo, vault, there, given):
    repo.write("n.md", before := f"## {there}\n\n- a\n")
    vault.write("n.md", "- b", heading=given)
    assert repo.read("n.md") == f"{before}\n## {given}\n\n- b\n"


def test_a_link_may_leave_a_symbol_out_and_never_bring_another(repo, vault):
    repo.write("n.md", "## C# tips\n\n- a\n")
    assert vault.get("[[n#c-tips]]").start_line == 1
    with pytest.raises(NotFound):
        vault.get("n.md#C++ tips")


def test_a_number_may_be_left_out_where_one_heading_fits(repo, vault):
    repo.write("n.md", before := "## 1. Setup\n- a\n## 2. Setup\n- b\n## 2.1 Use\n- c\n")
    with pytest.raises(UsageError, match=r"1\. Setup\n.*2\. Setup"):
        vault.write("n.md", "- d", heading="Setup")
    vault.write("n.md", "- d", heading="use")
    assert repo.read("n.md") == f"{before}- d\n"


def test_of_two_equal_headings_none_is_guessed(repo, vault):
    repo.write("n.md", "## Mira\n### Allergies\n- nuts\n## Otto\n### Allergies\n- none\n")
    with pytest.raises(UsageError, match="Otto#Allergies") as refusal:
        vault.write("n.md", "- latex", heading="Allergies")
    vault.write("n.md", "- latex", heading="Otto#Allergies")
    vault.write("n.md", "- dust", heading=part_named_in(refusal, "Otto#"))
    assert repo.read("n.md").endswith("- none\n- latex\n- dust\n")


@pytest.mark.parametrize("path", ["aux.md", "plan: Q3?.md", "a./b.md", "NUL/b.md", "com1 .md", 'a"b.md'])
def test_no_new_file_has_a_name_that_windows_cannot_check_out(repo, vault, path):
    for attempt in (lambda: vault.write(path, "Sell mugs."), lambda: vault.notes.create(path, b"Sell mugs.")):
        with pytest.raises(UsageError, match="Windows"):
            attempt()
    repo.write(path, "- One\n")
    assert not vault.write(path, "- Two").created


def test_a_file_loses_a_name_that_repeats_corrected_words(repo, vault):
    stored, task = vault.facts.store("Lena has diabetes"), vault.tasks.add("Buy insulin")
    repo.write("n.md", f"See [[{Path(stored.path).stem}]].\n")
    updated = vault.facts.update(stored.id, "Lena skips dessert")
    vault.tasks.update(task.id, title="Buy fruit")
    assert vault.facts.show(stored.id).path == updated.path == f"memory/fact/lena-skips-dessert-{stored.id[:8]}.md"
    assert vault.search("diabetes insulin").results == []
    assert vault.facts.update(stored.id, "Lena skips dessert on Sundays").path == updated.path


def test_a_fact_never_keeps_a_value_that_its_text_has_lost(repo, vault):
    stored = vault.facts.store("Noor uses Helix.", entity="Noor", key="editor", value="Helix")
    vault.facts.update(stored.id, "Zed", old="Helix")
    assert vault.facts.show(stored.id).value == "Zed"
    source = vault.notes.source(stored.id)
    assert vault.notes.replace(source, source.data.replace(b"uses Zed", b"uses Vim")).warnings
    assert vault.facts.show(stored.id).value is None


def test_forgetting_a_record_takes_what_we_logged_and_names_other_links(repo, vault):
    task = vault.tasks.add("Book the clinic")
    vault.tasks.update(task.id, status="done")
    repo.write("n.md", f"- Ask about [[{task.path[:-3]}]]\n")
    gone = vault.forget(task.id)
    assert [each.why for each in gone.removed] == ["asked", "logged"]
    assert [each.ref for each in gone.left] == [ref(vault, "Ask")]


def test_a_fact_from_other_words_goes_only_if_the_forgotten_line_has_all_of_its_own(repo, vault):
    repo.write("n.md", "- Lena takes insulin daily\n- Lena takes pills at night\n")
    within, alike = (vault.facts.store(f"Lena {each}", derived_from="n.md:1") for each in ("takes it", "takes pills"))
    repo.write("n.md", "- Lena takes it at last\n")
    gone = vault.forget(ref(vault, "last"))
    assert [each.id for each in gone.removed] == [None, within.id]
    assert [each.ref for each in gone.left] == [alike.path]


def test_undo_does_not_bring_a_line_back_under_somebody_else(repo, vault):
    repo.write("n.md", "## Mira\n- tall\n- owes money\n")
    vault.forget(ref(vault, "owes"))
    repo.write("n.md", "## Mira\n\n## Otto\n- tall\n")
    with pytest.raises(Refused):
        vault.history.undo()


def test_a_lead_ins_list_is_filed_with_it(repo, vault, checkout):
    shop = vault.projects.find(str(checkout("shop").root))
    repo.write("n.md", "To deploy:\n\n- ship it\n\nOther things.\n")
    vault.projects.move(ref(vault, "deploy"), to=shop)
    assert [hit.text for hit in vault.in_project("none").search("ship deploy things").results] == ["Other things."]
