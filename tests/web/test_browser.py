"""The dashboard in a real browser, driven by keyboard."""

import re

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.agents import ASKED
from support.dashboard import serving, write_conversations
from support.processes import program, wait_until
from support.samples import SECRET, TOKEN
from vault_indexer.edits.drafts import Drafts

pytestmark = pytest.mark.slow


class Browser(webdriver.Chrome):
    def all(self, selector):
        return self.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        try:
            return "\n".join(each.text for each in self.all(selector))
        except WebDriverException:  # Chrome has several errors for an element whose page has just gone.
            return ""

    def press(self, *keys):
        ActionChains(self).send_keys(*keys).perform()

    def choose(self, label, then):
        """By keyboard alone."""
        for _ in range(200):
            self.press(Keys.TAB)
            if self.switch_to.active_element.text == label:
                self.press(Keys.ENTER)
                return wait_until(lambda: then in self.text(), 20)
        pytest.fail(f"the keyboard does not reach {label}")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with Browser(options, webdriver.ChromeService(program("chromedriver"))) as started:
        # Tabbing past the end of a page takes the focus from the window, and then nothing matches `:focus`.
        started.execute_cdp_cmd("Emulation.setFocusEmulationEnabled", {"enabled": True})
        yield started


VIEWS = ["", "?q=medicine", "note?path=docs/billing-runbook.md", "graph?path=MEMORY.md", "calendar?month=2026-03"]
VIEWS += [
    "told?q=what+does+Noor+drink",
    "entities",
    "entities?name=noor",
    "board",
    "board?kind=issue",
    "projects",
    "review",
    "health",
    "edit?path=MEMORY.md",
    "undo",
]


def test_search_as_one_types_then_open_forget_and_undo_by_keyboard(browser, url, repo):
    browser.get(url + "health")
    browser.press("/")
    wait_until(lambda: browser.all("#q:focus"))
    browser.press("which medicine did the doctor give me")
    wait_until(lambda: "give+me" in browser.current_url and "azithromycin" in browser.text(".card:first-child"))
    assert "Its meaning" in browser.all(".signals")[0].get_property("textContent")
    browser.press(Keys.ENTER)
    assert browser.all("#q:focus")
    browser.press(Keys.DOWN, Keys.ENTER)
    wait_until(lambda: "azithromycin" in browser.text("#hit"))
    assert len(browser.all(".hit")) == 1 and "My notes" in browser.text("aside")

    before = repo.read("memory/2026-03-04.md")
    browser.get(url + "?q=azithromycin")
    browser.choose("Forget", then="Forget this?")
    assert "azithromycin" in browser.text("del") and repo.read("memory/2026-03-04.md") == before
    browser.choose("Forget", then="Forgotten.")
    assert "azithromycin" not in repo.read("memory/2026-03-04.md") and "Vault-By: dashboard" in repo.git("log", "-1")
    browser.choose("Undo this", then="Undo “Forget")
    browser.choose("Undo", then="Undone.")
    assert repo.read("memory/2026-03-04.md") == before


def test_filters_and_fresh_edits_reach_the_search(browser, url, repo):
    repo.write("docs/new.md", "The walrus is billed monthly.\n")
    browser.get(url + "?q=walrus&mode=keyword")
    assert browser.text("mark") == "walrus"
    browser.all("[name=since]")[0].send_keys("3/4/2026")
    wait_until(lambda: "day or month first" in browser.text("#results"))


def test_review_approves_a_proposal_and_resolves_a_dispute(browser, url, repo):
    browser.get(url + "review")
    assert "+ name: fire-a-glaze-load" in browser.text("ins") and "Cone 8." in browser.text("del")
    browser.choose("Keep the second", then="Resolved.")
    browser.choose("Reject", then="Rejected.")
    repo.run("undo")
    browser.refresh()
    browser.choose("Approve", then="Approved.")
    assert repo.read("kiln.md") == "Cone 7.\n" and (repo.root / "skills/fire-a-glaze-load/SKILL.md").exists()


def test_forgetting_a_derived_fact_leads_to_the_line_that_it_came_from(browser, repo):
    repo.write("memory/2026-03-02.md", "- Decision: the glaze shelf stays by the north window. Otto came by at noon.\n")
    fact = repo.json("store", "The shelf stays north.", "--derived-from", "memory/2026-03-02.md:1")["path"]
    with serving(repo) as url:
        browser.get(f"{url}forget?target={fact}")
        browser.choose("a line that stays", then="memory/2026-03-02.md")
        assert "- Decision: the glaze shelf" in browser.text("del")


def test_the_other_views_show_the_vault(browser, url, repo):
    browser.get(url + "calendar?month=2026-03")
    browser.choose("4 entries", then="memory/2026-03-02.md")
    browser.get(url + "entities")
    browser.choose("Noor 4", then="morning drink")
    assert re.search(r"holds now\noolong.*\n2025-11-04 · superseded\nespresso", browser.text())
    browser.get(url + "note?path=memory/entity/Studio Klei.md")
    assert "MEMORY.md:" in browser.text("aside")
    browser.choose("Graph", then="Around")
    assert "Jonas Verbeke" in browser.text("svg")
    browser.get(url + "board")
    browser.choose("Move", then="stalled")
    browser.choose("done", then="Moved to done.")
    assert repo.json("task", "list")["results"] == []
    browser.get(url + "health")
    wait_until(lambda: "kiln.md:1: was changed both ways" in browser.text())
    assert "what does Noor drink" in browser.text() and "Embedding backlog" in browser.text()


def test_an_edit_changes_only_what_was_typed_and_loses_nothing_to_a_clash(browser, url, repo):
    repo.write("a.md", "\ufeff\n# A\r\n- one\n- </textarea>")
    browser.get(url + "edit?path=a.md")
    browser.all("textarea")[0].send_keys(Keys.CONTROL, Keys.END, Keys.NULL, " two")
    browser.choose("Save", then="Saved.")
    assert repo.read("a.md") == "\ufeff\n# A\r\n- one\n- </textarea> two"
    browser.get(url + "edit?path=a.md")
    browser.all("textarea")[0].send_keys("mine")
    repo.write("a.md", "theirs\n")
    browser.choose("Save", then="together with what was written meanwhile")
    assert "theirs" in repo.read("a.md") and "mine" in repo.read("a.md")


def test_a_draft_outlasts_a_reload_and_a_restart(browser, repo):
    repo.write("a.md", "One.\n\nTwo.\n")
    with serving(repo) as url:
        browser.get(url + "edit?path=a.md&line=3")
        browser.press("Much work. ")
        wait_until(lambda: Drafts(str(repo.root)).all())
        browser.refresh()
        assert "This is your draft" in browser.text()
    browser.choose("Save", then="the dashboard has stopped")
    with serving(repo) as url:
        browser.get(url)
        browser.choose("a.md", then="This is your draft")
        browser.choose("Save", then="Saved.")
    assert repo.read("a.md") == "One.\n\nMuch work. Two.\n" and not Drafts(str(repo.root)).all()


def test_down_waits_for_the_hits_and_back_returns_to_the_one_that_was_opened(browser, url):
    browser.get(url)
    browser.press("kiln", Keys.DOWN)
    wait_until(lambda: browser.all("#hit-1:focus"))
    browser.press(Keys.DOWN, Keys.ENTER)
    wait_until(lambda: browser.all("#hit"))
    browser.back()
    wait_until(lambda: browser.all("#hit-2:focus"))


def test_the_timeline_goes_on_as_one_scrolls_and_keeps_to_the_switch(browser, repo, no_model, agent):
    agent.turn()
    write_conversations(repo, [1] * 40 + [900])
    with serving(repo) as url:
        browser.get(url)
        wait_until(lambda: browser.execute_script("scrollTo(0, 1e6)") or "That is all" in browser.text(), 20)
        assert browser.text().count("Yesterday") == 1
        browser.all(".event .place")[-1].click()
        wait_until(lambda: browser.all(".chat"))
        browser.back()
        wait_until(lambda: browser.text(".place:focus") == "Talk 40.")

        browser.get(url)
        Select(browser.all("#switch")[0]).select_by_visible_text("shop")
        wait_until(lambda: browser.all("#switch:focus") and "Talk" not in browser.text() and ASKED in browser.text())
        browser.back()
        wait_until(lambda: "Talk" in browser.text() and browser.text("#switch :checked") == "Every project")


def test_a_picture_of_the_vault_loads_and_a_table_is_aligned(browser, url, repo):
    repo.write("pics/dot.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    repo.write("a.md", "![[dot.svg|100]]\n\n| n |\n|--:|\n| 1 |\n")
    browser.get_log("browser")
    browser.get(url + "note?path=a.md")
    assert [(each.get_property("naturalWidth"), each.size["width"]) for each in browser.all("img")] == [(9, 100)]
    assert browser.all("td")[0].value_of_css_property("text-align") == "right" and browser.get_log("browser") == []


def test_every_view_fits_a_phone_in_light_and_dark_and_loads_only_its_own_files(browser, url):
    size = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.get_log("browser")
    colours = set()
    for theme in ("light", "dark"):
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": theme}]}
        )
        for view in VIEWS:
            browser.get(url + view)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= 360, view
            colours.add(browser.all("body")[0].value_of_css_property("background-color"))
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert len(colours) == 2 and browser.get_log("browser") == []


def test_html_scripts_and_images_in_a_note_stay_inert(browser, url, repo):
    tag = "<img src=x onerror=document.title='ran'>"
    text = f"walrus <script>document.title='ran'</script> {tag} ![pic](http://127.0.0.1:9/a.png) "
    text += f"[go](javascript:document.title='ran') [[x|{tag}]] {TOKEN}"
    path = f"memory/task/{tag}.md"
    repo.write(path, f"---\nentity: {tag}\nstatus: {tag}\n---\n{text}\n\n# {tag}\n\n```{tag}\n```\n")
    browser.get_log("browser")
    for view in ("?q=walrus", f"note?path={path}", f"graph?path={path}", f"forget?target={path}", "board", "entities"):
        browser.get(url + view)
        assert not browser.all("img, main script, [href^=javascript]") and "<img" in browser.text(), view
        assert browser.title != "ran" and SECRET not in browser.page_source
    assert browser.get_log("browser") == []
    browser.get(f"{url}edit?path={path}")
    assert "holds a secret" in browser.text() and SECRET not in browser.page_source
