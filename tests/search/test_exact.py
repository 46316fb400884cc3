import pytest

from vault_indexer.errors import UsageError


def exact(notes, query, **options):
    return notes.texts(query, mode="exact", **options)


def test_every_mention_is_counted_and_the_newest_come_first(notes):
    for day in (3, 21, 9):
        notes.write(f"memory/2026-03-{day:02}.md", f"- The poll ran {day} times.\n- No more.\n- Poll {day} ended.\n")
    found = notes.search("poll", mode="exact", limit=3)
    assert [hit.text for hit in found.results] == ["- Poll 21 ended.", "- The poll ran 21 times.", "- Poll 9 ended."]
    assert (found.total, found.mode) == (6, "exact")
    assert "newest 2 of 6" in notes.run("search", "poll", "--mode", "exact", "-n", "2").stdout
    assert notes.search("poll", mode="exact", until="2026-03-09").total == 4


@pytest.mark.parametrize(
    ("query", "line", "matches"),
    [
        ("gen", "The generator hums.", True),
        ("gen", "The agent hums.", False),
        ("configurat", "Its configurations differ.", True),
        ("running", "It runs.", False),
        ("header", "See parseHTTPHeader.", True),
        ("http", "See parseHTTPHeader.", True),
        ("parsehttp", "See parseHTTPHeader.", True),
        ("limit", "Set retry_limit.", True),
        ("4.12", "It is 4.12.9 now.", True),
        ("4.12", "It took 12 hours on 4 cores.", False),
        ("kiln the", "The kiln is hot.", True),
        ('"kiln the"', "The kiln is hot.", False),
        ("kiln cold", "The kiln is hot.", False),
        ("CAFE", "Das Café ist zu.", True),
        ("сервер", "Мы переехали с серверами.", True),
        ("备份", "每天备份数据。", True),
        ("备份", "准备了三份。", False),
        ("pots", "A line. <!-- scope: pots -->", False),
    ],
)
def test_a_word_matches_the_start_of_a_word_or_of_an_identifiers_part(notes, query, line, matches):
    notes.write("a.md", f"- {line}\n")
    assert bool(exact(notes, query)) == matches


def test_one_wording_must_be_there_in_full(notes):
    notes.write("a.md", "- red kiln\n- blue wheel\n- red wheel\n")
    assert set(exact(notes, "red kiln", also=["blue wheel"])) == {"- red kiln", "- blue wheel"}


def test_what_is_hidden_or_has_ended_is_not_even_counted(repo, vault):
    repo.write("a.md", "- The kiln is old. <!-- scope: shared -->\n- The kiln was dear.\n")
    old = vault.facts.store("The wheel is red.")
    vault.facts.store("The wheel is blue.", supersedes=old.id)
    assert vault.search("kiln", mode="exact", shared=True).total == 1
    assert [vault.search("wheel", mode="exact", include_superseded=each).total for each in (False, True)] == [1, 2]


@pytest.mark.parametrize("query", ["?!", "a " * 33])
def test_a_query_without_words_or_with_too_many_is_refused(notes, query):
    with pytest.raises(UsageError, match="1 to 32 words"):
        exact(notes, query)


def test_a_superseded_sub_item_is_not_counted_and_its_sibling_is(repo, vault):
    repo.write("a.md", "- Mira\n  - lives in Ghent\n  - plays the oboe\n")
    vault.facts.store("Mira moved to Liege.", supersedes="a.md:2")
    assert [vault.search(word, mode="exact").total for word in ("ghent", "oboe")] == [0, 1]


def test_a_request_is_counted_once_and_not_again_as_its_turns_heading(agent, vault):
    agent.turn("Oil the kiln's hinge.", "It is done.")
    assert vault.search("hinge", mode="exact").total == 1


def test_a_reply_that_only_repeats_a_superseded_fact_is_not_counted(agent, vault):
    old = vault.facts.store("The checkout hung because the tax lookup had no timeout.")
    agent.turn("Why did the checkout hang?", "The checkout hung because the tax lookup had no timeout.")
    before = vault.search("timeout", mode="exact").total
    vault.facts.store("The checkout hung on a deadlock.", supersedes=old.id)
    assert (before, vault.search("timeout", mode="exact").total) == (2, 0)


def test_the_total_holds_for_thousands_of_mentions(notes):
    for day in range(1, 6):
        notes.write(f"memory/2026-03-0{day}.md", "".join(f"- Poll {day}x{n}\n" for n in range(450)))
    found = notes.search("poll", mode="exact", limit=1)
    assert (found.total, found.results[0].text) == (2250, "- Poll 5x449")
