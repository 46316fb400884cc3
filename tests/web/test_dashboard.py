from urllib.parse import urlsplit

import pytest
from werkzeug.test import Client
from werkzeug.wrappers import Response

from support.dashboard import form_in, serving
from vault_indexer.web.guard import Guard


@pytest.mark.slow
def test_it_needs_its_token_its_host_and_its_origin(url, http, repo):
    base = f"http://{urlsplit(url).netloc}"
    assert base.startswith("http://127.0.0.1:") and http.get(url).ok
    for address in (base, f"{base}/static/style.css", f"{base}/é/", url[:-2] + "/"):
        assert http.get(address).status_code == 403
    assert http.get(url, headers={"Host": "example.org"}).status_code == 403
    form, before = form_in(http.get(url + "review").text, "keep")[1] | {"keep": "first"}, repo.files()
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
        for view in (
            "",
            "?q=a",
            "told?q=why",
            "calendar",
            "entities",
            "board",
            "projects",
            "review",
            "health",
            "doctor",
        ):
            assert http.get(url + view).ok, view
    assert notes.files() == {}


@pytest.mark.slow
def test_pages_show_what_agents_get_and_none_of_our_marks(url, http, repo):
    repo.write("a.md", '[x]: # "Deploy on walrus day"\n\n![[pic.png]]\n\nA scope. <!-- scope: user:ann -->\n')
    page = http.get(url + "note?path=a.md").text
    assert "walrus day" in page and '<a class="missing">pic.png</a>' in page
    hits = http.get(url + "?q=scope&mode=keyword&path=a.md&part").text
    assert "<mark>scope</mark>" in hits and "&lt;!--" not in hits


def test_a_failed_save_gives_the_typed_text_back(url, http):
    origin = {"Origin": f"http://{urlsplit(url).netloc}"}
    page = http.post(url + "edit?path=gone.md", {"text": "Much work.", "base": ""}, headers=origin).text
    assert "Much work." in page and "Not saved" in page


@pytest.mark.slow
def test_a_dispute_between_two_files_is_shown_as_a_diff(url, http, repo):
    repo.write("list.txt", "clay\nglaze\n")
    repo.write("list.conflict-0a1b2c3d.txt", "clay\ncones\n")
    repo.commit_all()
    assert "+ cones" in http.get(url + "review").text
