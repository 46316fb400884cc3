import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vault_indexer.notes.disputes import find_disputes
from vault_indexer.notes.parse import parse_note
from vault_indexer.sync.merge import merge_file


def merge(base, one, other, path="note.md"):
    merged, swapped = (merge_file(path, base.encode(), a.encode(), b.encode()) for a, b in ((one, other), (other, one)))
    assert merged == swapped
    return merged and merged.decode()


def at(clock, text, offset="+00:00"):
    return f"- {clock} {text} <!-- at: 2026-03-02T{clock}:00{offset} -->\n"


PRIVATE = "<!-- scope: private -->"
SHOP = "<!-- project: shop@1a2b3c4d -->"
TABLE = "| a | b |\n|---|---|\n| 1 | one |\n"
CASES = {
    "timed lines, in order across zones": (
        "",
        "# Day\n\n" + at("09:00", "a") + at("12:00", "c"),
        "# Day\n\n" + at("19:00", "b", "+09:00"),
        "# Day\n\n" + at("09:00", "a") + at("19:00", "b", "+09:00") + at("12:00", "c"),
    ),
    "the same entry once": ("- a\n", "- a\n- x\n- y\n", "- a\n- y\n- z", "- a\n- x\n- y\n- z\n"),
    "a delete stays": ("- a\n- b\n", "- a\n", "- a\n- b\n- c\n", "- a\n- c\n"),
    "an edit beats a delete": ("- a\n- b c d\n", "- a\n", "- a\n- b c e\n", "- a\n- b c e\n"),
    "a move and a delete": ("- a\n- b\n- c\n", "- b\n- c\n- a\n", "- b\n- c\n", "- b\n- c\n"),
    "moved both ways": ("- a\n- b\n- c\n- d\n", "- b\n- c\n- a\n- d\n", "- b\n- c\n- d\n- a\n", "- b\n- c\n- a\n- d\n"),
    "children of one item": ("- a\n", "- a\n  - x\n", "- a\n  - y\n", "- a\n  - x\n  - y\n"),
    "items stay under their heading": ("- a\n", "- a\n\n## New\n- x\n", "- a\n- b\n", "- a\n- b\n\n## New\n- x\n"),
    "alike, under two headings": ("", "## A\n- done\n", "## B\n- done\n", "## A\n- done\n\n## B\n- done\n"),
    "alike subheadings": (
        "# Log\n",
        "# Log\n\n## Ann\n\n### Do\n\n- bill\n",
        "# Log\n\n## Bob\n\n### Do\n\n- bill\n",
        "# Log\n\n## Ann\n\n### Do\n\n- bill\n\n## Bob\n\n### Do\n\n- bill\n",
    ),
    "timed sections": (
        "",
        "## 09:00\na\n\n## 12:00\nc\n",
        "## 10:00\nb\n",
        "## 09:00\na\n\n## 10:00\nb\n\n## 12:00\nc\n",
    ),
    "alike children": (
        "- T\n",
        "- T\n  - A\n    - paid\n",
        "- T\n  - B\n    - paid\n",
        "- T\n  - A\n    - paid\n  - B\n    - paid\n",
    ),
    "the likeliest edit": (
        "- [ ] call Ann\n- [ ] call Bob\n",
        "- [x] call Bob\n",
        "- [x] call Ann\n- [ ] call Bob\n",
        "- [x] call Ann\n- [x] call Bob\n",
    ),
    "an edit follows a move": (
        "## A\n- fix roof\n- b\n- c\n## B\n- z\n",
        "## A\n- b\n- c\n## B\n- z\n- fix roof\n",
        "## A\n- fix roof now\n- b\n- c\n## B\n- z\n",
        "## A\n- b\n- c\n## B\n- z\n- fix roof now\n",
    ),
    "a heading stays for a new item": (
        "## A\n- a\n## B\n- b\n",
        "## A\n- a\n",
        "## A\n- a\n## B\n- b\n- c\n",
        "## A\n- a\n## B\n- c\n",
    ),
    "two additions that share a row": (
        TABLE,
        TABLE + "| coffee | 3 |\n| bread | 2 |\n",
        TABLE + "| coffee | 3 |\n| milk | 1 |\n",
        TABLE + "| coffee | 3 |\n| bread | 2 |\n| coffee | 3 |\n| milk | 1 |\n",
    ),
    "table rows": (TABLE, TABLE + "| 2 | two |\n", TABLE + "| 3 | tri |\n", TABLE + "| 2 | two |\n| 3 | tri |\n"),
    "code blocks whole": ("", "```\nx\ny\n```\n", "```\nx\nz\n```\n", "```\nx\ny\n```\n\n```\nx\nz\n```\n"),
    "an item goes with its moved section": (
        "## Team\n\n- a\n- b\n\n## Health\n\n- c\n",
        "## Health\n\n- c\n\n## Team\n\n- a\n- b\n",
        "## Team\n\n- a\n- b\n- x\n\n## Health\n\n- c\n- y\n",
        "## Health\n\n- c\n- y\n\n## Team\n\n- a\n- b\n- x\n",
    ),
    "two guests who share a line": (
        "# Guests\n",
        "# Guests\n\n**Otto**\n- vegan\n- Friday\n",
        "# Guests\n\n**Mira**\n- vegan\n- Monday\n",
        "# Guests\n\n**Mira**\n- vegan\n- Monday\n\n**Otto**\n- vegan\n- Friday\n",
    ),
    "an item does not fall under a new lead-in": (
        "- a\n",
        "- a\n\nOtto:\n- x\n",
        "- a\n- b\n",
        "- a\n- b\n\nOtto:\n- x\n",
    ),
    "two private paragraphs": (
        "Intro.\n",
        f"Intro.\n\n{PRIVATE}\nEarns.\n",
        f"Intro.\n\n{PRIVATE}\nTakes.\n",
        f"Intro.\n\n{PRIVATE}\nEarns.\n\n{PRIVATE}\nTakes.\n",
    ),
    "a comment stays on its paragraph": (
        "Intro.\n\nTakes.\n",
        f"Intro.\n\n{PRIVATE}\nTakes.\n",
        "Intro.\n\nWalks.\n\nTakes.\n",
        f"Intro.\n\nWalks.\n\n{PRIVATE}\nTakes.\n",
    ),
    "an item added to a section that was opened meanwhile": (
        f"## Health {PRIVATE}\n\n- a\n",
        "## Health\n\n- a\n",
        f"## Health {PRIVATE}\n\n- a\n- b\n",
        f"## Health\n\n- a\n- b {PRIVATE}\n",
    ),
    "entries added to a section that left its project meanwhile": (
        f"## Till {SHOP}\n\n- a\n",
        "## Till\n\n- a\n",
        f"## Till {SHOP}\n\n- a 2\n- b\n\n```\nx\n```\n\n### Keys\n\n- c\n",
        f"## Till\n\n- a 2\n- b {SHOP}\n\n``` {SHOP}\nx\n```\n\n### Keys {SHOP}\n\n- c\n",
    ),
    "an item added to a note that was filed meanwhile": (
        "- a\n",
        "---\nproject: shop@1a2b3c4d\n---\n- a\n",
        "- a\n- b\n",
        "---\nproject: shop@1a2b3c4d\n---\n- a\n- b <!-- project: none -->\n",
    ),
    "an edit follows its line into a project": (
        f"## A\n- a\n- b\n## B {SHOP}\n- c\n",
        f"## A\n- b\n## B {SHOP}\n- c\n- a\n",
        f"## A\n- a 2\n- b\n## B {SHOP}\n- c\n",
        f"## A\n- b\n## B {SHOP}\n- c\n- a 2\n",
    ),
    "a sorted table and an edit": (
        TABLE + "| 3 | cones are 3 |\n| 2 | two |\n",
        TABLE + "| 2 | two |\n| 3 | cones are 3 |\n",
        TABLE + "| 3 | cones are 7 |\n| 2 | two |\n",
        TABLE + "| 2 | two |\n| 3 | cones are 7 |\n",
    ),
    "a realigned table and an edit": (
        TABLE,
        "| a | b   |\n|:--|-----|\n| 1 | one |\n",
        TABLE.replace("one", "uno"),
        "| a | b   |\n|:--|-----|\n| 1 | uno |\n",
    ),
    "other bullets and an edit": ("* a b c\n* d\n", "- a b c\n- d\n", "* a b x\n", "* a b x\n"),
    "renumbering and a delete": ("1. a\n2. b\n", "1. x\n2. a\n3. b\n", "1. a\n", "1. x\n2. a\n"),
    "rewrapping and a delete": ("One.\nTwo.\nThree.\n", "One. Two. Three.\n", "One.\nThree.\n", "One.\nThree.\n"),
    "indenting and a delete": ("- a\n- b\n- c\n", "- T\n  - a\n  - b\n  - c\n", "- a\n- c\n", "- T\n  - a\n  - c\n"),
    "entries that end alike": (
        "# Repairs\n",
        "# Repairs\n\nLamp.\n\nStatus: fixed\n",
        "# Repairs\n\nDoor.\n\nStatus: fixed\n",
        "# Repairs\n\nDoor.\n\nStatus: fixed\n\nLamp.\n\nStatus: fixed\n",
    ),
    "entries that end alike, with no label": ("", "A.\n\nOK.\n", "B.\n\nOK.\n", "A.\n\nOK.\n\nB.\n\nOK.\n"),
    "items that start alike": (
        "",
        "- T\n  - a\n  - ok\n",
        "- T\n  - b\n  - ok\n",
        "- T\n  - a\n  - ok\n- T\n  - b\n  - ok\n",
    ),
    "a new entry ends like one that both removed": (
        "# R\n\nLamp.\n\nStatus: open\n",
        "# R\n",
        "# R\n\nDoor.\n\nStatus: open\n",
        "# R\n\nDoor.\n\nStatus: open\n",
    ),
    "equal lines under two owners": (
        "- Ann\n  - Status: open\n- Bob\n  - Status: new\n",
        "- Ann\n  - Status: done\n- Bob\n  - Status: open\n",
        "- Ann\n  - Status: open\n  - paid\n- Bob\n  - Status: new\n",
        "- Ann\n  - Status: done\n  - paid\n- Bob\n  - Status: open\n",
    ),
    "labelled lines of one paragraph": (
        "Ann\nCity: Bonn\nPhone: 1\n",
        "Ann\nCity: Ulm\nPhone: 1\nAge: 30\n",
        "Ann\nCity: Bonn\nPhone: 2\nPet: cat\n",
        "Ann\nCity: Ulm\nPhone: 2\nPet: cat\nAge: 30\n",
    ),
    "a renamed heading keeps a new item": (
        "## Helth\n- a\n",
        "## Health\n- a\n",
        "## Helth\n- a\n- b\n",
        "## Health\n- a\n- b\n",
    ),
    "a new item does not go to another person": (
        "## Ann\n- Status: open\n",
        "## Bob\n- Status: open\n",
        "## Ann\n- Status: open\n- allergic\n",
        "## Ann\n- allergic\n\n## Bob\n- Status: open\n",
    ),
    "other words do not follow a move": (
        "## A\n- a\n## B\n",
        "## A\n## B\n- a\n",
        "## A\n- x\n## B\n",
        "## A\n- x\n## B\n",
    ),
    "an item does not fall under a new heading": ("- a\n", "## H\n\n- a\n", "- a\n- b\n", "- b\n\n## H\n\n- a\n"),
    "a sub-item is indented with its item": ("- a\n", "- T\n  - a\n", "- a\n  - x\n", "- T\n  - a\n    - x\n"),
    "sub-items with two indents": ("- a\n", "- a\n  - x\n", "- a\n\t- y\n", "- a\n\t- y\n  - x\n"),
    "each side moved another item": (
        "- a\n- b\n- c\n- d\n- e\n",
        "- b\n- c\n- a\n- d\n- e\n",
        "- a\n- b\n- e\n- c\n- d\n",
        "- b\n- e\n- c\n- a\n- d\n",
    ),
    "a lead-in for a list and for code": (
        "Do:\n",
        "Do:\n- a\n",
        "Do:\n```\nx\n```\n",
        "Do:\n- a\n\nDo:\n```\nx\n```\n",
    ),
    "a fence that was left open": ("", "```\nx\n", "z\n", "```\nx\n```\n\nz\n"),
    "bytes that nobody changed": (
        "\n- a  \r\n \n- b\n\n\n> c\n>\n> d",
        "\n- a  \r\n \n- b 1\n\n\n> c\n>\n> d",
        "\n- a  \r\n \n- b\n\n\n> c\n>\n> d 2",
        "\n- a  \r\n \n- b 1\n\n\n> c\n>\n> d 2",
    ),
    "line endings and a BOM": ("- a\n", "\ufeff- a\r\n- b\r\n", "- a\n- c\n", "\ufeff- a\r\n- c\r\n- b\r\n"),
    "keys, sets and dates": (
        "---\nk: 1 # c\ntags: [a, b]\nconfirmed: 2026-01-01\n---\nx\n",
        "---\nk: 1 # c\ntags: [b, c]\nconfirmed: 2026-03-01\nnew: 0123\n---\nx\n",
        "---\nk: 2 # c\ntags: [a, b, d]\nconfirmed: 2026-02-01\n---\nx\n",
        "---\nk: 2 # c\ntags: [b, c, d]\nconfirmed: 2026-03-01\nnew: 0123\n---\nx\n",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_merges_cleanly(case):
    base, one, other, expected = CASES[case]
    assert merge(base, one, other) == expected


@pytest.mark.parametrize(
    "template",
    [
        "- a\n- {}\n- b\n",
        "Cone {}.\n",
        "- fire to cone {}\n",
        "```\nx = {}\n```\n",
        "---\ncone: {}\n---\nx\n",
        TABLE + "| 2 | to {} |\n",
    ],
)
def test_a_dispute_keeps_both_texts_searchable(template):
    merged = merge(*(template.format(word) for word in ("six", "seven", "eight")))
    [dispute] = find_disputes(merged.split("\n"))
    texts = " ".join(entry.text for entry in parse_note("a.md", merged.encode()).entries)
    assert "eight" in dispute.options[0] and "seven" in dispute.options[1] and "seven" in texts and "six" not in merged


def test_one_word_extended_both_ways_is_a_dispute_and_not_two_entries():
    assert "vault:conflict" in merge("- kiln\n", "- kiln is hot, so mind it\n", "- kiln cold\n- more\n")


def test_a_dispute_that_was_settled_in_two_ways_is_a_dispute_again():
    disputed = merge(*(f"- Under {n} lines.\n" for n in (400, 300, 500)))
    assert merge(disputed, "- Under 300 lines.\n", "- Under 500 lines.\n") == disputed


@pytest.mark.parametrize(
    "reworded", ["- a\n- was diagnosed with type 2 diabetes in May\n- b\n", "- a\n- b\n- has diabetes, since May\n"]
)
def test_a_line_that_one_side_made_private_and_the_other_reworded_is_private(reworded):
    merged = merge("- a\n- has diabetes\n- b\n", f"- a\n- has diabetes {PRIVATE}\n- b\n", reworded)
    assert "May" in merged and {
        e.scope for e in parse_note("a.md", merged.encode()).entries if "diabetes" in e.text
    } == {"private"}


@pytest.mark.parametrize("reworded", ["## A\n- a\n- takes insulin\n## B\n", "## A\n- a\n## B\n- takes insulin\n"])
def test_a_hidden_line_stays_hidden_in_wholly_other_words(reworded):
    merged = merge("## A\n- a\n- has diabetes\n## B\n", f"## A\n- a\n- has diabetes {PRIVATE}\n## B\n", reworded)
    assert {e.scope for e in parse_note("a.md", merged.encode()).entries if "insulin" in e.text} == {"private"}


def test_long_code_keeps_its_project_by_one_comment_on_its_fence():
    code = "".join(f"line_{n} = {n}\n" for n in range(300))
    merged = merge(f"## Till {SHOP}\n", "## Till\n", f"## Till {SHOP}\n\n```\n{code}```\n")
    assert merged == f"## Till\n\n``` {SHOP}\n{code}```\n"


def test_an_entry_that_one_side_replaced_and_the_other_went_on_with_is_a_dispute():
    lamp, door = "- The lamp flickers\n  Status: {}", "- The door sticks\n  Status: open"
    [dispute] = find_disputes(merge(lamp.format("open"), lamp.format("fixed"), door).split("\n"))
    assert dispute.options == (door, lamp.format("fixed"))


def test_both_texts_of_a_disputed_table_have_the_changes_that_do_not_clash():
    merged = merge(TABLE, TABLE.replace("one", "uno") + "| 2 | two |\n", TABLE.replace("one", "eins"))
    [dispute] = find_disputes(merged.split("\n"))
    assert dispute.options == tuple(TABLE.replace("one", word) + "| 2 | two |" for word in ("eins", "uno"))


def test_a_row_does_not_go_under_other_columns():
    assert "vault:conflict" in merge(TABLE, "| a | n | b |\n|-|-|-|\n| 1 | 0 | one |\n", TABLE + "| 2 | two |\n")


def test_items_that_were_each_put_under_the_other_are_not_merged():
    assert merge("- a\n- b\n", "- a\n  - b\n", "- b\n  - a\n") is None


def test_a_disputed_scope_opens_the_note_to_neither():
    merged = merge(*(f"---\nscope: {scope}\n---\nx\n" for scope in ("user:ann", "global", "shared")))
    assert parse_note("a.md", merged.encode()).scope == "global & shared"


def test_the_config_merges_by_key_and_other_files_do_not_merge():
    texts = ("[notes]\nexclude = []\n", '[notes]\nexclude = ["a"]\n[search]\nlimit = 3\n', '[notes]\nexclude = ["b"]\n')
    assert merge(*texts, path=".vault/config.toml") == '[notes]\nexclude = ["a", "b"]\n[search]\nlimit = 3\n'
    assert merge("a", "b", "c", path="x.json") is None


SHAPES = ["- {}\n", "- {}\n  - child\n", "\n{}\n\n", "\n## {}\n", "\n```\n{}\n```\n", "\n> {}\n\n"]
edits = st.lists(
    st.tuples(st.sampled_from(["add", "delete", "edit"]), st.integers(0, 9), st.sampled_from(SHAPES)), max_size=5
)


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(st.sampled_from(SHAPES), max_size=6), edits, edits)
def test_no_added_text_is_lost_or_doubled(shapes, first, second):
    base = [shape.format(f"base{n}x") for n, shape in enumerate(shapes)]
    sides = []
    for name, steps in (("one", first), ("two", second)):
        blocks = list(base)
        for n, (verb, place, shape) in enumerate(steps):
            if verb == "add" or not blocks:
                blocks.insert(place, shape.format(f"{name}{n}x"))
            elif verb == "delete":
                del blocks[place % len(blocks)]
            else:
                blocks[place % len(blocks)] = blocks[place % len(blocks)].replace("x", f"x {name}{n}x", 1)
        sides.append("".join(blocks))
    merged = merge("".join(base), *sides)
    words = [{word for word in side.split() if word.endswith("x")} for side in sides]
    for word in words[0] | words[1]:
        if not word.startswith("base"):
            assert merged.split().count(word) == 1
        elif word in words[0] & words[1]:
            assert word in merged
