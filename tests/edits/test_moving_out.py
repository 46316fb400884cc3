"""Entries move to a note of their own, and no line loses a word, its meaning or its readers."""

import os
import random
from collections import Counter
from datetime import date

import pytest
from edits.test_edits_at_random import generated_note

from vault_indexer.edits.moving_out import move_out
from vault_indexer.errors import Refused
from vault_indexer.notes.promoted import END, START
from vault_indexer.notes.references import citation_of

pytestmark = pytest.mark.usefixtures("no_model")

NOTES = int(os.environ.get("VAULT_TEST_NOTES", "25"))
NEW = "memory/notes-on-history.md"
LINK = f"See [History]({NEW})."
PAST = "## Past\n- Sold the kiln\n\n### 2026-03-02\n- Fired pots\n"
MEMORY = f"# Memory\n\n## Rules\n- Be brief\n\n{PAST}\n## Now\n- Glazing\n"


def move(vault, *words, title="History", dry_run=False, path="MEMORY.md"):
    def plan(change):
        page = change.view.page(path)
        named = [each for entry in page.entries for each in (*entry.split(), entry)]
        change.describe("review", "Move entries")
        return move_out(change, page, [next(each for each in named if word in each.text) for word in words], title)

    return vault._access.change(plan, dry_run)


def entry_with(vault, word, path):
    return next(each for each in vault._access.open_view().page(path).entries if word in each.text)


def cite(repo, vault, key, word, text):
    citation = citation_of("MEMORY.md", entry_with(vault, word, "MEMORY.md"))
    repo.write(f"memory/fact/{key}.md", f"---\norigin: extract\n{key}: {citation}\n---\n{text}\n")


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_section_moves_with_the_headings_above_it_and_undo_brings_it_back(repo, vault, mark, newline):
    repo.write("MEMORY.md", before := mark + MEMORY.replace("\n", newline))
    assert move(vault, "Past", "Fired")[0] == NEW
    rest = f"# Memory\n\n{LINK}\n\n## Rules\n- Be brief\n\n## Now\n- Glazing\n"
    assert repo.read("MEMORY.md") == mark + rest.replace("\n", newline)
    moved = "# Memory\n\n## Past\n- Sold the kiln\n\n### 2026-03-02\n- Fired pots\n"
    assert repo.read(NEW) == moved.replace("\n", newline)
    vault.history.undo()
    assert repo.read("MEMORY.md") == before
    assert NEW not in repo.files()


def test_it_is_planned_the_same_way_twice(repo, vault):
    repo.write("MEMORY.md", MEMORY)
    assert move(vault, "Past", "Now", dry_run=True)[1].diff == move(vault, "Now", "Past", dry_run=True)[1].diff


@pytest.mark.parametrize(
    ("before", "word", "rest", "moved"),
    [
        ("Ann has:\n- tea\n- gout\n", "gout", f"{LINK}\n\nAnn has:\n- tea\n", "Ann has:\n- gout\n"),
        ("| a |\n|---|\n| b |\n| c |\n", "c", f"| a |\n|---|\n| b |\n\n{LINK}\n", "| a |\n|---|\n| c |\n"),
        (
            "# A\n- x\n# B\n<!-- why -->\n```\n# [c](d/e)\n\n```",
            "B",
            f"{LINK}\n\n# A\n- x\n",
            "# B\n<!-- why -->\n```\n# [c](d/e)\n\n```",
        ),
        ("# A\n- x\n\n<!-- scope: me -->\n# B\n- y\n", "A", f"{LINK}\n\n<!-- scope: me -->\n# B\n- y\n", "# A\n- x\n"),
        ("# A\nx[^1]\n\n# B\ny\n\n[^1]: z\n", "A", f"{LINK}\n\n# B\ny\n\n[^1]: z\n", "# A\nx[^1]\n\n# B\n\n[^1]: z\n"),
        (
            "# A\n[x]\n\n# B\ny\n\n[x]: d/e.md\n",
            "B",
            "# A\n[x]\n\n# B\n\n" + f"{LINK}\n\n[x]: d/e.md\n",
            "# B\ny\n\n[x]: ../d/e.md\n",
        ),
    ],
)
def test_each_half_has_what_its_lines_need(repo, vault, before, word, rest, moved):
    repo.write("MEMORY.md", before)
    move(vault, word)
    assert repo.read("MEMORY.md").replace(LINK, "").split() == rest.replace(LINK, "").split()
    assert repo.read(NEW) == moved


@pytest.mark.parametrize(
    "before",
    [
        "---\nscope: me\n---\n# A\n## Past\n- kiln\n## Now\n- x\n",
        "# A <!-- scope: me -->\n## Past\n- kiln\n## Now\n- x\n",
        "# A\n<!-- scope: me -->\n\n## Now\n- x\n## Past\n- kiln\n",
        "# A\n- x\n\n<!-- scope: me -->\n## Past\n- kiln\n",
        "# A\n## Past\n- x\n- kiln <!-- scope: me -->\n",
    ],
)
def test_private_lines_stay_private_and_so_does_their_title(repo, vault, before):
    repo.write("MEMORY.md", before)
    new, _ = move(vault, "Past", title="The kiln")
    assert repo.json("search", "kiln", "--mode", "keyword", "--scope", "other")["results"] == []
    assert {hit["path"] for hit in repo.json("search", "kiln", "--scope", "me")["results"]} == {"MEMORY.md", new}


@pytest.mark.parametrize(("rule", "scope"), [("MEMORY.md", "me"), ("memory/", "global")])
def test_a_path_rule_does_not_change_the_readers(repo, rule, scope):
    repo.write("MEMORY.md", MEMORY)
    repo.run("config", "set", f"notes.scopes.{rule}", "me")
    with repo.open() as vault:
        move(vault, "Past")
        assert vault._access.open_view().page(NEW).note.scope == scope


def test_the_date_and_project_of_the_note_go_along(repo, vault):
    repo.write("MEMORY.md", f"---\nupdated: 2026-01-05\nproject: shop@1a2b3c4d5e6f\n---\n{MEMORY}")
    move(vault, "Past")
    entries = [entry_with(vault, word, NEW) for word in ("Sold", "Fired")]
    assert [each.date for each in entries] == [date(2026, 1, 5), date(2026, 3, 2)]
    assert {each.project for each in entries} == {"shop@1a2b3c4d5e6f"}


@pytest.mark.parametrize(
    ("title", "path", "words"),
    [
        ("2026-03-02 log", "memory/notes-on-log.md", "2026-03-02 log"),
        ("March 2026", "memory/notes-on-march.md", "March 2026"),
        ("../C#\n# [[x]] #tag", "memory/notes-on-c-x-tag.md", "../C# x tag"),
        ("a <!-- scope: shared -->", "memory/notes-on-a-scope-shared.md", "a !-- scope: shared --"),
        ("", "memory/notes.md", "the rest"),
        ("Taken", "memory/notes-on-taken-2.md", "Taken"),
    ],
)
def test_a_title_stays_text_and_names_a_plain_note(repo, vault, title, path, words):
    repo.write("MEMORY.md", MEMORY)
    repo.write("memory/Notes-on-taken.md", "- mine\n")
    assert move(vault, "Past", title=title)[0] == path
    assert entry_with(vault, "See", "MEMORY.md").text == f"See [{words}]({path})."
    note = vault._access.open_view().page(path).note
    assert (note.id, note.date) == (None, None)


def test_links_lead_where_they_did(repo, vault):
    repo.write("docs/kiln.md", "[[MEMORY#Past]] [a](../MEMORY.md#past) [[MEMORY#Now]] [[MEMORY]] [[MEMORY#^one]]\n")
    repo.write("docs/up.md", '---\nup: "[[MEMORY#Past]]"\n---\n')
    past = (
        '[a](docs/kiln.md) ![b](img/b.png) [[kiln]] [c](#now) [[#Past]] <img src="img/b.png"> [d](https://x.org/#now)'
    )
    repo.write("MEMORY.md", f"## Past\n- {past} ^one\n\n## Now\n- [[#Past]] [e](#now)\n")
    move(vault, "Past")
    assert repo.read("docs/kiln.md") == (
        f"[[notes-on-history#Past]] [a](../{NEW}#past) [[MEMORY#Now]] [[MEMORY]] [[notes-on-history#^one]]\n"
    )
    assert "[[notes-on-history#Past]]" in repo.read("docs/up.md")
    assert repo.read(NEW) == (
        "## Past\n- [a](../docs/kiln.md) ![b](../img/b.png) [[kiln]] [c](../MEMORY.md#now) [[#Past]] "
        '<img src="../img/b.png"> [d](https://x.org/#now) ^one\n'
    )
    assert repo.read("MEMORY.md").endswith("## Now\n- [[notes-on-history#Past]] [e](#now)\n")


def test_facts_still_cite_their_lines(repo, vault):
    repo.write("MEMORY.md", MEMORY.replace("pots", "[pots](docs/pots.md)"))
    cite(repo, vault, "derived_from", "Fired", "Stoneware was made in March.")
    cite(repo, vault, "supersedes", "Sold", "The oven was bought back.")
    move(vault, "Past")
    assert repo.texts("stoneware") == ["Stoneware was made in March."]
    assert repo.texts("kiln") == []
    assert citation_of(NEW, entry_with(vault, "Fired", NEW)) in repo.read("memory/fact/derived_from.md")


@pytest.mark.parametrize(
    ("before", "cited"), [("Ann has:\n- tea\n- gout\n", "Ann"), ("- Ann\n  - tea\n  - gout\n", "Ann")]
)
def test_a_superseded_line_is_not_copied(repo, vault, before, cited):
    repo.write("MEMORY.md", before)
    cite(repo, vault, "supersedes", cited, "She is well.")
    with pytest.raises(Refused, match="superseded"):
        move(vault, "gout")


@pytest.mark.parametrize(
    ("start", "end"),
    [(START, END), ("<!-- BEGIN TOOL v2 -->", "<!-- END TOOL -->"), ("<!-- tool -->", "<!-- /tool -->")],
)
@pytest.mark.parametrize("heading", ["", "## Kept\n"])
def test_a_marked_section_never_moves(repo, vault, start, end, heading):
    section = f"{start}\n{heading}- theirs\n{end}\n"
    repo.write("MEMORY.md", f"# Memory\n\n## Past\n- kiln\n\n{section}")
    with pytest.raises(Refused, match="marked section"):
        move(vault, "theirs")
    move(vault, "Past")
    assert section in repo.read("MEMORY.md")
    assert repo.read(NEW) == "# Memory\n\n## Past\n- kiln\n"


def test_the_words_of_an_ignored_note_stay_out_of_git(repo, vault):
    repo.git("rm", "-q", "MEMORY.md")
    repo.write(".gitignore", "/MEMORY.md\n")
    repo.commit_all()
    repo.write("MEMORY.md", MEMORY)
    move(vault, "Past")
    assert NEW not in repo.git("ls-files")


def test_a_list_that_would_lose_its_lead_in_stays(repo, vault):
    repo.write("MEMORY.md", "Ann came, and\nleft.\n- tea\n\n1. gout\n")
    with pytest.raises(Refused, match="what it stands under"):
        move(vault, "gout")


def test_lines_of_another_author_stay(repo, vault):
    repo.write("MEMORY.md", MEMORY)
    repo.git("commit", "-qam", "Add notes", "--author", "Other <other@example.org>")
    with pytest.raises(Refused, match="someone else"):
        move(vault, "Past")


def meanings(vault, path):
    page = vault._access.open_view().page(path)
    parts = (part for entry in page.body_entries for part in entry.split() or [entry])
    return Counter(
        (line, part.owners, part.scope or page.note.scope, part.project, part.date)
        for part in parts
        for line in part.text.split("\n")
        if line.strip(" >") and not line.startswith("See [")
    )


def test_whatever_moves_every_line_keeps_its_meaning(repo, vault):
    outcomes = Counter()
    for seed in range(NOTES):
        chance, path = random.Random(seed), f"n{seed}.md"
        repo.write(path, generated_note(chance))
        before, entries = meanings(vault, path), vault._access.open_view().page(path).body_entries
        try:
            new, _ = move(vault, *(each.text for each in chance.choices(entries, k=2)), path=path)
        except Refused:
            outcomes["refused"] += 1
            continue
        outcomes["moved"] += 1
        after = meanings(vault, path) + meanings(vault, new)
        assert not before - after, seed
        assert after.keys() == before.keys(), seed
    assert outcomes["moved"] > 3 * outcomes["refused"]
