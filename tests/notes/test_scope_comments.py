"""What a scope comment covers. In each note, the word `hidden` must be private, and the word `open` must not."""

import pytest

from vault_indexer.notes.parse import parse_note

PRIVATE = "<!-- scope: private -->"
LONG = "The doctor went through the hidden results with me at some length.\n" * 30
TABLE = "| hidden | b |\n|---|---|\n| hidden | 1 |\n| hidden | 2 |\n"
COVERED = {
    "above a long paragraph": f"open\n\n{PRIVATE}\n{LONG}\nopen\n",
    "below a long paragraph": f"open\n\n{LONG}{PRIVATE}\n\nopen\n",
    "at the end of an overlong line": f"open\n\n{LONG.replace(chr(10), ' ') * 3}{PRIVATE}\n",
    "above a list": f"open\n\n{PRIVATE}\n- hidden\n- hidden\n  - hidden\n\nopen\n",
    "on an item": f"- open\n- hidden {PRIVATE}\n  - hidden\n- open\n",
    "on a lead-in": f"hidden: {PRIVATE}\n- hidden\n- hidden\n\nopen\n",
    "above a table": f"open\n\n{PRIVATE}\n{TABLE}\nopen\n",
    "in a table's header": TABLE.replace("| b |", f"| b {PRIVATE} |") + "\nopen\n",
    "on a heading": f"# open\n\n## hidden {PRIVATE}\n\nhidden\n\n### hidden\n\nhidden\n\n## open\n\nopen\n",
    "under a heading": f"## hidden\n{PRIVATE}\nhidden\n\nhidden\n\n- hidden\n\n## open\n\nopen\n",
    "above a heading": f"open\n\n{PRIVATE}\n## hidden\n\nhidden\n\n## open\n\nopen\n",
    "above code": f"open\n\n{PRIVATE}\n```\nhidden\n```\n\nopen\n",
    "in other letters": "- open\n- hidden <!--SCOPE:  Private-->\n",
}
MISTYPED = [
    "- hidden <!-- scope private -->\n- open\n",
    "- hidden <!-- scope = private -->\n- open\n",
    "- hidden <!-- scope: private\n- open\n",
    "- hidden <!— scope: private —>\n- open\n",
    "- hidden <!-- scope: -->\n- open\n",
    "- hidden %% scope: private %%\n- open\n",
    "---\nscope: private\n\nhidden\n",
    "scope: private\n---\n\nhidden\n",
    "\n---\nscope: private\n--\nhidden\n",
]


def assert_only_the_hidden_is_hidden(vault):
    shown = "".join(hit.text + "".join(hit.headings) for hit in vault.search("hidden open", 99, "keyword").results)
    assert "hidden" in shown
    agent = vault.seen_by("work")
    hits = agent.search("hidden open", 99, "keyword").results
    assert not any("hidden" in f"{hit.text}{hit.headings}{hit.table_header}" for hit in hits)
    if "open" in (text := vault.get("n.md").text):
        shown = agent.get("n.md").text
        assert "hidden" not in shown and shown.count("open") == text.count("open")


@pytest.mark.parametrize("text", COVERED.values(), ids=COVERED)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_comment_covers_what_a_reader_would_take_it_to_cover(notes, text, ending):
    notes.write("n.md", text.replace("\n", ending))
    with notes.open() as vault:
        assert_only_the_hidden_is_hidden(vault)
        assert vault.status().warnings == []


@pytest.mark.parametrize("text", MISTYPED)
def test_a_mistyped_scope_hides_its_text_and_is_named(notes, no_model, text):
    notes.write("n.md", text)
    with notes.open() as vault:
        assert_only_the_hidden_is_hidden(vault)
    checks = notes.json("doctor")["checks"]
    assert any(check["path"] == "n.md" and "scope" in check["message"] for check in checks)


@pytest.mark.parametrize(
    "text",
    [
        "Scope: the whole shop\n\nPlain.\n",
        f"Write `{PRIVATE}` after it.\n",
        "<!-- scope creep is a risk here -->\nPlain.\n",
    ],
)
def test_talk_about_scopes_hides_nothing(text):
    note = parse_note("n.md", text.encode())
    assert not note.scope and not note.warnings and not any(entry.scope for entry in note.entries)


def test_a_comment_that_shares_covers_the_less_where_it_is_unclear():
    note = parse_note("n.md", b"- one\n<!-- scope: shared -->\n- two\n")
    assert [entry.scope for entry in note.entries if "one" in entry.text or "two" in entry.text] == ["shared", None]


def test_a_scope_key_inside_another_key_shares_nothing(notes):
    notes.write("a.md", "---\nmetadata:\n  scope: shared\n---\nThe safe is behind the clock.\n")
    assert notes.texts("safe clock", shared=True) == []
