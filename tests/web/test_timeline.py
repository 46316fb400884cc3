"""The timeline and the chat say what was learned, in its own words."""

import math
import re
from datetime import date, timedelta
from unittest import mock

import pytest

from support.agents import ASKED, CAUSE, kept
from support.dashboard import link_in, words_in, write_conversations
from vault_indexer.view.entries import Entries

TODAY = date.today()


def every_page(site, address="/"):
    pages = [site.get(address)]
    while 'class="earlier"' in pages[-1]:
        pages.append(site.get(link_in(pages[-1], "Earlier") + "&part=earlier"))
    return pages


def test_it_has_conversations_facts_logs_and_corrections_by_day(site, repo, vault, agent):
    agent.turn()
    repo.write(f"memory/{TODAY - timedelta(1)}.md", "- Swept the yard.\n")
    repo.write("kiln.md", "- Fire at cone 8.\n")
    repo.commit_all()
    vault.facts.update(vault.notes.entries("kiln.md")[0].ref, "Fire at cone 6.")
    vault.facts.store("Mira drinks oolong.", supersedes=vault.facts.store("Mira drinks sencha.").id)
    today, yesterday = words_in(site.get("/")).split("Yesterday")
    for words in (ASKED, CAUSE, "Mira drinks oolong. Replaces Mira drinks sencha.", "Correct an entry", "cone 6"):
        assert words in today
    assert "Swept the yard." in yesterday
    assert not re.search(r"\b[0-9a-f]{8}\b", today)


def test_a_fact_stands_on_the_day_when_it_was_stored(site, vault):
    vault.facts.store("The studio moves to Ghent.", source_date=str(TODAY + timedelta(400)))
    assert re.search("Today.*moves to Ghent", words_in(site.get("/")))


def test_forgotten_words_are_nowhere_on_it(site, repo, vault):
    fact = vault.facts.store("The code is violet.")
    vault.facts.update(fact.id, "The code is violet or mauve.")
    vault.forget(fact.id)
    assert "Forget a fact" in (page := site.get("/"))
    assert "violet" not in page


@pytest.mark.parametrize("command", [["store"], ["log"], ["task", "add"], ["write", "a.md"]])
def test_a_recent_change_is_on_it_once_and_can_be_undone(site, repo, command):
    repo.run(*command, "Mend the valve")
    assert words_in(page := site.get("/")).count("Mend the valve") == 1
    assert "Undone." in site.form(link_in(page, "Undo"))()
    assert not repo.texts("valve")


def test_its_pages_have_each_event_once_however_full_a_day_is(site, repo, vault):
    write_conversations(repo, [0] * 35 + [1] * 40 + [900])
    repo.write("a.md", "- Cone 8.\n")
    repo.commit_all()
    pages = every_page(site)
    talks = re.findall(r"Talk (\d+)\.", "".join(pages))
    assert sorted(map(int, talks)) == list(range(76))
    assert talks[-1] == "75"
    assert "".join(pages).count("Cone 8.") == 1
    assert len(pages) == 3


def test_a_page_quotes_no_more_in_a_larger_vault(site, repo):
    def notes_quoted(conversations):
        write_conversations(repo, range(conversations))
        with mock.patch.object(Entries, "quotes", autospec=True, side_effect=Entries.quotes) as quotes:
            site.get("/")
        return quotes.call_count

    assert notes_quoted(35) == notes_quoted(70)


@pytest.mark.parametrize("query", ["day=soon", "skip=-1", "kind=dream"])
def test_a_bad_address_gets_a_message(site, query):
    assert 'role="alert"' in site.get(f"/?{query}")


@pytest.mark.parametrize("day", ["0001-01-01", "1969-12-31", "9999-12-31"])
def test_any_day_can_be_asked_for(site, day):
    assert site.client.get(f"/?day={day}").status_code == 200


def test_a_conversation_reads_as_a_chat_and_stays_inert(site, agent):
    agent.turn("Is <img src=x> [safe](https://example.org)?", "It is **not**.", changing=["tax.py"])
    chat = site.get(link_in(site.get("/?q=safe"), re.compile(r"@transcripts/[^<]*"))).partition("<main")[2]
    assert re.findall(r'<section class="message (\w*)">', chat) == ["own", "", "files"]
    assert "It is <strong>not</strong>." in chat
    assert re.search(r"<time[^>]*>\d\d:\d\d</time>", chat)
    assert "<img" not in chat
    assert chat.count('id="hit"') == 1


def test_a_line_is_forgotten_in_the_chat_which_then_shows_the_rest(site, repo, agent):
    agent.turn()
    agent.turn("And the voucher?", "The voucher is rounded twice.")
    chat = site.get(link_in(site.get("/"), ASKED))
    forget = link_in(chat.partition(CAUSE)[2], "Forget")
    assert CAUSE in site.get(forget)
    page = site.form(forget)()
    assert "Forgotten." in page
    assert "rounded twice" in page
    assert CAUSE not in page + kept(repo)


def test_a_whole_conversation_is_forgotten_with_its_other_days(site, repo, vault, agent):
    agent.record(("user", "Where is the kiln?"), ("assistant", "In the barn."), days_ago=2)
    agent.record(("user", ASKED), ("assistant", CAUSE))
    vault.read_conversations(math.inf)
    chat = site.get(link_in(site.get("/"), ASKED))
    assert "In the barn." in site.get(link_in(chat, "Earlier in this conversation"))
    forget = link_in(chat, "Forget all of it")
    assert "In the barn." in site.get(forget)
    assert "Forgotten." in site.form(forget)()
    assert kept(repo) == ""


def test_a_conversation_that_has_grown_is_shown_again_before_it_is_forgotten(site, repo, agent):
    agent.turn()
    forget = site.form(link_in(site.get("/"), "Forget"))
    agent.turn("And the voucher?", "The voucher is rounded twice.")
    assert "Something changed" in forget()
    assert CAUSE in kept(repo)


def test_the_calendar_leads_to_a_days_facts_and_conversations(site, vault, agent):
    agent.turn()
    vault.facts.store("Mira drinks oolong.")
    page = site.get("/calendar")
    assert f'"{TODAY}, 1 conversation"' in page
    facts = site.get(link_in(page.partition('class="fact"')[2], re.compile("1<span.*?")))
    assert "oolong" in facts
    assert ASKED not in facts
