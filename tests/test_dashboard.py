import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import requests
from conftest import EXAMPLE, REPOSITORY, SECRET, TOKEN, wait_until
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from werkzeug.test import Client
from werkzeug.wrappers import Response

from vault_indexer.web.guard import Guard

DISPUTE = (
    "<!-- vault:conflict 5c1e9a07 -->\nCone 8.\n\n<!-- vault:or 5c1e9a07 -->\nCone 7.\n\n<!-- vault:end 5c1e9a07 -->\n"
)
VIEWS = ["", "?q=medicine", "note?path=docs/billing-runbook.md", "graph?path=MEMORY.md", "calendar?month=2026-03"]
VIEWS += [
    "entities",
    "entities?name=noor",
    "board",
    "board?kind=issue",
    "review",
    "health",
    "edit?path=MEMORY.md",
    "undo",
]


@contextmanager
def serving(notes):
    with subprocess.Popen(notes.argv("dashboard", "--json"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
        assert b"Traceback" not in (said := server.stderr.read()) and server.wait() == 0, said.decode()


@pytest.fixture
def url(repo):
    for source in (EXAMPLE, REPOSITORY / "examples/records"):
        shutil.copytree(source, repo.root, dirs_exist_ok=True)
    repo.write("kiln.md", DISPUTE)
    repo.commit_all("My notes")
    with repo.open() as vault:
        vault.index()
        vault.maintenance.step("crystallize")
        vault.recall("what does Noor drink in the morning?")
        vault.log("Swept the yard")
    with serving(repo) as address:
        yield address


@pytest.fixture
def http():
    with requests.Session() as session:
        session.trust_env = False
        yield session


class Browser(webdriver.Chrome):
    def all(self, selector):
        return self.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        try:
            return "\n".join(each.text for each in self.all(selector))
        except StaleElementReferenceException:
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
    if not (driver := shutil.which("chromedriver")):
        assert not os.environ.get("CI"), "CI must provide chromedriver"
        pytest.skip("chromedriver is not on PATH")
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with Browser(options, webdriver.ChromeService(driver)) as started:
        yield started


def test_search_as_one_types_then_open_forget_and_undo_by_keyboard(browser, url, repo):
    browser.get(url + "health")
    browser.press("/")
    wait_until(lambda: browser.all("#q:focus"))
    browser.press("which medicine did the doctor give me")
    wait_until(lambda: "give+me" in browser.current_url and "azithromycin" in browser.text(".card:first-child"))
    assert "Its meaning" in browser.text(".card:first-child")
    browser.press(Keys.DOWN, Keys.ENTER)
    wait_until(lambda: "azithromycin" in browser.text("#hit"))
    assert len(browser.all(".hit")) == 1 and "My notes" in browser.text("aside")

    before = repo.read("memory/2026-03-04.md")
    browser.get(url + "?q=azithromycin")
    browser.choose("Forget", then="Forget this?")
    assert "azithromycin" in browser.text("del") and repo.read("memory/2026-03-04.md") == before
    browser.choose("Forget", then="Forgotten.")
    assert "azithromycin" not in repo.read("memory/2026-03-04.md") and "Vault-By: dashboard" in repo.git("log", "-1")
    browser.choose("Undo the last change", then="Undo “Forget")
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
    repo.write("memory/2026-03-02.md", "- Decision: the glaze shelf stays by the north window.\n")
    [fact] = repo.json("extract")["changed"]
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
    browser.choose("Save", then="Not saved")
    assert repo.read("a.md") == "theirs\n" and "mine" in browser.all("textarea")[0].get_property("value")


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


def test_it_needs_its_token_its_host_and_its_origin(url, http, repo):
    base = f"http://{urlsplit(url).netloc}"
    assert base.startswith("http://127.0.0.1:") and http.get(url).ok
    for address in (base, f"{base}/static/style.css", f"{base}/é/", url[:-2] + "/"):
        assert http.get(address).status_code == 403
    assert http.get(url, headers={"Host": "example.org"}).status_code == 403
    form, before = {"id": "5c1e9a07", "keep": "first"}, repo.files()
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
        assert http.post(url + "dispute", form, headers=headers).status_code == 403
    assert "Something changed" in http.post(url + "undo", {"shown": "x"}, headers={"Origin": base}).text
    assert repo.files() == before and http.post(url + "dispute", form, headers={"Origin": base}).ok
    with serving(repo) as second:
        assert urlsplit(second).path != urlsplit(url).path


def test_the_browsers_ticket_works_once():
    guard = Guard(Response("in"))
    ticket, client = f"/{guard.ticket}", Client(guard)
    assert [client.get(ticket, base_url="http://127.0.0.1:8").status_code for _ in range(2)] == [302, 403]


def test_bad_addresses_get_a_message_and_reach_nothing_outside(url, http, repo):
    (repo.root.parent / "outside.md").write_text("walrus")
    for view in (
        "note?path=../outside.md",
        "edit?path=.git/config",
        "note",
        "calendar?month=soon",
        "board?kind=x",
        "nothing",
    ):
        reply = http.get(url + view)
        assert 400 <= reply.status_code < 500 and "That did not work" in reply.text and "walrus" not in reply.text
    assert "port" in repo.run("dashboard", "--port", urlsplit(url).port, code=1).stderr


def test_a_folder_with_no_git_and_no_notes_is_shown_and_left_untouched(notes, http):
    with serving(notes) as url:
        for view in ("", "?q=a", "calendar", "entities", "board", "review", "health", "doctor"):
            assert http.get(url + view).ok, view
    assert notes.files() == {}


def test_pages_show_what_agents_get_and_none_of_our_marks(url, http, repo):
    repo.write("a.md", '[x]: # "Deploy on walrus day"\n\n![[pic.png]]\n\nA scope. <!-- scope: user:ann -->\n')
    page = http.get(url + "note?path=a.md").text
    assert "walrus day" in page and '<p><a class="missing">pic.png</a>' in page
    hits = http.get(url + "?q=scope&mode=keyword&path=a.md&part").text
    assert "<mark>scope</mark>" in hits and "&lt;!--" not in hits


def test_a_failed_save_gives_the_typed_text_back(url, http):
    origin = {"Origin": f"http://{urlsplit(url).netloc}"}
    page = http.post(url + "edit?path=gone.md", {"text": "Much work.", "version": ""}, headers=origin).text
    assert "Much work." in page and "Not saved" in page


def test_a_dispute_between_two_files_is_shown_as_a_diff(url, http, repo):
    repo.write("list.txt", "clay\nglaze\n")
    repo.write("list.conflict-0a1b2c3d.txt", "clay\ncones\n")
    repo.commit_all()
    assert "+ cones" in http.get(url + "review").text
