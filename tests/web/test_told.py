"""The page of what agents are told has the hooks' very text, and records nothing."""

import re
from html import unescape
from urllib.parse import urlencode

import pytest

from support.agents import CAUSE, WHY, kept
from support.dashboard import link_in
from vault_indexer.system.store import DeviceStore


@pytest.fixture
def memory(site, repo, vault, agent):
    sections = (f"## Part {n}\n\nKilns of the {n}th studio:\n- Ünë <b>{n}</b> {'glaze ' * 40}\n" for n in range(60))
    repo.write("MEMORY.md", "# Memory\n\n" + "\n".join(sections))
    shop = vault.working_in(agent.folder.root)
    shop.facts.store("Always run the linter.", category="rule")
    shop.tasks.add("Mend the valve")
    shop.log("Swept the yard")
    repo.write("docs/voucher.md", "The voucher codes are:\n- SPRING\n- AUTUMN\n")
    agent.turn()
    agent.end()


def page_for(site, prompt="", **more):
    return site.get("/told?" + urlencode({"project": "shop", "q": prompt} | more))


def lines_in(page, block):
    """Each passage's address and text."""
    html = "".join(re.findall(rf'(?s)<div class="card told" id="{block}">.*?</div>', page))
    found = re.findall(r'(?s)<(?:a|span) class="text"(?: href="([^"]*)")?[^>]*>(.*?)</', html)
    return [(unescape(address), unescape(text)) for address, text in found]


def text_in(page, block):
    return "\n".join(text for _, text in lines_in(page, block))


@pytest.mark.parametrize(
    ("host", "prompt"),
    [("claude-code", WHY), ("codex", "What are the voucher codes?"), ("codex", "Continue where we left off.")],
)
def test_it_is_the_text_that_the_hooks_give(site, agent, memory, host, prompt):
    page, later = page_for(site, prompt, host=host), agent.later(host=host)
    assert text_in(page, "opening") == later.start()
    assert text_in(page, "recalled") == later.ask(prompt) != ""


def test_each_entry_leads_to_its_source(site, memory):
    page = page_for(site, "What are the voucher codes?")
    entries = {text: at for at, text in lines_in(page, "opening") + lines_in(page, "recalled") if text.startswith("- ")}
    assert all(entries.values())
    for words in ("run the linter", "Swept the yard", "SPRING", "Kilns of the 0th"):
        source = site.get(next(at for text, at in entries.items() if words in text))
        assert re.search(rf'class="hit"[^>]*>[^<]*{words}', source), words
    for words in (CAUSE, "Mend the valve"):
        address = next(at for text, at in entries.items() if words in text)
        assert words in site.client.get(address, follow_redirects=True).text


def test_a_later_conversations_line_has_its_own_source(site, vault, agent):
    vault.working_in(agent.folder.root).facts.store("The shop deploys on Friday.")
    agent.turn("From now on the shop deploys on Monday, not Friday.", "Noted.")
    assert 'id="hit"' in site.get(link_in(page_for(site), "What was said later"))


def test_the_parts_costs_add_up_to_the_whole(site, memory):
    page = page_for(site)
    costs = {name: int(n.replace(",", "")) for name, n in re.findall(r'">([^<]*)</a></th>.*?([\d,]+) tokens', page)}
    assert {"MEMORY.md", "Standing rules", "Today", "Hand-over", "Active tasks", "Framing"} == set(costs)
    assert f"{len(text := text_in(page, 'opening')):,} characters" in page
    assert sum(costs.values()) == pytest.approx(len(text) / 4, abs=len(costs))


def test_looking_records_nothing(site, repo, memory):
    def all_that_is_kept():
        store = DeviceStore(str(repo.root))
        kinds = set(store.kinds()) - {"authors"}  # Any read keeps git's answer to who has written.
        return {kind: store.records(kind) for kind in kinds}, kept(repo), repo.files()

    before = all_that_is_kept()
    for prompt in (WHY, "Should I always run the linter?", "Remember that I drink tea.", "This is off the record."):
        assert "When a conversation opens" in page_for(site, prompt)
    assert all_that_is_kept() == before


def test_outside_any_project_it_has_only_the_general_memory(site, memory):
    opening = text_in(site.get("/told"), "opening")
    assert "Kilns" in opening
    assert "linter" not in opening


def test_memory_is_switched_off_and_on_for_a_folder(site, agent, memory):
    assert "Memory is off in and below" in site.form("/projects", "Switch off")()
    assert agent.later("s2").start() == ""
    assert "is told nothing" in page_for(site, WHY)
    assert "Memory is on in" in site.form("/projects", "Switch on")()
    assert "linter" in agent.later("s3").start()


@pytest.mark.parametrize(("folder", "advice"), [("clients", "whole path"), ("/no/such", "not a folder")])
def test_a_typed_folder_must_be_there(site, vault, folder, advice):
    assert advice in site.form("/projects", "Another folder")(folder=folder)
    assert vault.projects.switches() == {}
