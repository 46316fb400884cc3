"""Notes look as their editor shows them, and the pages say what is so."""

import re
from unittest import mock

import pytest

from support.dashboard import DISPUTE, link_in
from vault_indexer.view.view import View

OTHER = "# Other\n\n## Deep part\n\nThe deep text.\n\nA named line. ^line\n\n| a |\n|---|\n| cell |\n\n^table\n"


@pytest.mark.parametrize(
    ("text", "html", "gone"),
    [
        ("> [!tip]- Try *this*\n> Body", 'data-kind="tip">\n<summary>Try <em>this</em></summary><p>Body', "[!"),
        ("> [!NOTE]\n> > [!bug] In\n> > x", "<summary>Note</summary>", "[!"),
        ("- [x] Done\n- [ ] Open", 'type="checkbox" checked', "[ ]"),
        ("-\xa0Pasted", "<li>Pasted</li>", "<p>"),
        ("A ==bright **word**== a == b", "<mark>bright <strong>word</strong></mark> a == b", "==b"),
        ("Seen %%unseen%%\n\n%%\nunseen\n%%", "Seen", "unseen"),
        ("Said.[^1] Too.^[Inline]\n\n[^1]: The source", '<div class="footnote" id="fn-1"><sup>1</sup>', "^"),
        ("A line ^abc\n", "<p>A line</p>", "^abc"),
        ("One\nTwo", "One<br>", "One Two"),
        ("![[other#^line]]", "<p>A named line.</p>", "deep text"),
        ("![[other#^table]]", "<td>cell</td>", "named"),
        ("![[other#Deep part]]", "The deep text.", "<h1>"),
        ("![[a]] ![[a]] Itself", "Itself", "Traceback"),
        ("![[my pic.PNG|100]]", '<img src="/picture?path=pics/my+pic.png" alt="" width="100">', ">100<"),
        ("![A bowl](pics/my%20pic.png)", 'alt="A bowl"', "missing"),
        ("[[my pic.png|See]]", '<a href="/picture?path=pics/my+pic.png">See</a>', "missing"),
        ("![[plan.pdf]] [Plan](pics/plan.pdf)", '<a href="/picture?path=pics/plan.pdf">Plan</a>', "missing"),
        ("```\nprint('%%word%%')\n```", "%%word%%", "print(&#39;&#39;)"),
        ("![Far](https://example.org/a.png)", ">Far</a>", "<img"),
        ("| a | b |\n|:-:|---|\n| [[other|That]] | after |", "That</a></td>\n<td>after</td>", "style="),
        ("| a |\n|---|\n| [[other\\|That]] |", 'other.md">That</a>', "missing"),
        ("`[[a|b]]`\n\n```\n[[a\\|b]]\n```", "<code>[[a|b]]</code></p>\n<pre><code>[[a\\|b]]", "\ue000"),
        ('---\nsee: "[[other]]"\nkiln:\n  cone: 8\n---\nText', "<pre>  cone: 8</pre>", "[[other]]"),
    ],
)
def test_a_note_looks_as_its_editor_shows_it(site, repo, text, html, gone):
    for path, content in (
        ("a.md", text),
        ("other.md", OTHER),
        ("pics/my pic.png", "picture"),
        ("pics/plan.pdf", "plan"),
    ):
        repo.write(path, content)
    page = re.search(r"(?s)<article.*</article>", site.get("/note?path=a.md"))[0]
    assert html in page and gone not in re.sub(r'<p class="small">.*?</p>', "", page)


@pytest.mark.parametrize(
    ("link", "marked"),
    [
        ("[[other#Deep part|go]]", "Deep part"),
        ("[go](other.md#deep-part)", "Deep part"),
        ("[[other#^line|go]]", "A named line."),
        ("[[#Own|go]]", "Own"),
    ],
)
def test_a_link_leads_to_its_heading_or_block(site, repo, link, marked):
    repo.write("other.md", OTHER)
    repo.write("a.md", f"{link}\n\n## Own\n")
    assert f'id="hit">{marked}<' in site.get(link_in(site.get("/note?path=a.md"), "go"))


@pytest.mark.parametrize(("head", "shown"), [("| name |\n|---|\n", "<th>name</th>"), ("```\n", "<pre><code>| row")])
def test_a_hit_deep_in_a_table_or_code_is_shown_in_its_place(site, repo, head, shown):
    repo.write("a.md", head + "".join(f"| row {n} |\n" for n in range(head.count("\n") + 1, 5000)))
    page = site.get("/note?path=a.md&first=3000")
    assert shown in page and re.search(r'id="hit">[^0-9]*row 3000', page) and "row 100<" not in page


def test_only_the_vaults_pictures_are_served_and_never_as_a_page(site, repo):
    (repo.root.parent / "outside.png").write_text("x")
    (repo.root / "link.png").symlink_to(repo.root.parent / "outside.png")
    repo.write("a.svg", "<svg/>")
    for path in ("../outside.png", "link.png", ".git/config", repo.root.parent / "outside.png"):
        assert site.client.get(f"/picture?path={path}").status_code == 404
    with site.client.get("/picture?path=a.svg") as reply:
        assert reply.headers["Content-Disposition"].startswith("attachment")


def test_a_hit_reads_as_words_and_says_what_it_superseded(site, repo):
    repo.write("a.md", "- The kiln is at [[studio#Back|the studio]].\n\n| Tool | Place |\n|---|---|\n| kiln | yard |\n")
    old = repo.json("search", "studio")["results"][0]["ref"]
    repo.run("store", "The kiln is in the barn.", "--supersedes", old)
    hits = site.get("/?q=kiln&include_superseded=on&part")
    assert "Tool: <mark>kiln</mark> · Place: yard" in hits and "[[" not in hits
    assert re.search(r"Superseded by.*in the barn", hits) and re.search(r"Supersedes.*at the studio", hits)


def test_filters_take_commas_and_work_without_a_query(site, repo):
    for name in ("clay", "glaze", "wood"):
        repo.write(f"{name}.md", f"Order more. #{name} #shop\n")
    assert re.findall(r">(\w+)\.md", site.get("/?q=order&tag=shop,+clay&part")) == ["clay"]
    for address in ("/?q=order&path=clay.md,+glaze.md&part", "/?path=clay.md,glaze.md&part"):
        assert set(re.findall(r">(\w+)\.md", site.get(address))) == {"clay", "glaze"}
    assert '<option value="wood">' in site.get("/suggestions")


def test_with_no_query_every_filter_holds_and_the_notes_show_their_words(site, repo, vault):
    repo.write("docs/kiln.md", "Fire at cone 8.\n")
    repo.write("memory/2026-03-02.md", "- Swept the yard.\n")
    vault.facts.store("Mira drinks oolong.", supersedes=vault.facts.store("Mira drinks sencha.").id)
    assert "Swept the yard." in site.get("/?until=2026-03&part")
    assert re.findall(r">([\w/]+)\.md", site.get("/?source=docs&part")) == ["docs/kiln"]
    assert "sencha" not in site.get("/?category=fact&part")
    assert "sencha" in site.get("/?category=fact&include_superseded=on&part")


def test_the_switch_holds_on_every_page(site, vault, checkout):
    for name in ("shop", "blog"):
        project = vault.working_in(checkout(name).root)
        fact = project.facts.store(f"Only{name} deploys.", entity=f"Only{name}", tags=[f"only{name}"])
        project.facts.update(fact.id, f"Only{name} deploys daily.")
        project.tasks.add(f"Only{name} task")
        project.log(f"Only{name} log")
        vault.conversation(name, checkout(name).root).hand_over(f"Only{name} stopped.")
    for view in ("", "told", "entities", "board", "projects", "suggestions"):
        page = site.get(f"/{view}?project=shop").lower()
        assert "onlyshop" in page, view
        assert "onlyblog" not in page, view
    assert "2 facts" in site.get("/calendar?project=shop")
    for view in ("calendar?", "review?", "health?", "note?path=MEMORY.md&", "edit?path=MEMORY.md&", "undo?"):
        page = site.get(f"/{view}project=shop")
        assert "selected>shop<" in page, view
        assert "project=shop" in link_in(page, "Timeline"), view


def test_a_project_that_is_not_there_is_no_dead_end(site):
    assert "selected>gone<" in site.get("/?project=gone@0123456789ab")
    assert link_in(site.get("/?project=gone"), "Timeline") == "/"


def test_two_projects_with_one_name_are_told_apart(site, vault, checkout):
    for folder in ("a/shop", "b/shop"):
        vault.working_in(checkout(folder).root).facts.store(f"Lies in {folder}.")
    assert sorted(re.findall(r">shop \(.*/(\w)/shop\)</option>", site.get("/"))) == ["a", "b"]


def test_review_keeps_to_the_project_and_counts_the_others(site, repo, vault, checkout):
    mark = vault.projects.at(checkout("shop").root).project
    repo.write("kiln.md", f"---\nproject: {mark}\n---\n{DISPUTE}")
    assert "Cone 8." in site.get("/review?project=shop")
    assert "Cone 8." not in (page := site.get("/review?project=none"))
    assert "1 more to settle" in page


def test_a_hit_shows_no_callout_marks_or_fences(site, repo):
    repo.write("a.md", "> [!tip]- Kiln\n> Let it cool.\n\n```sh\nkiln --cone *8* <b>\n```\n")
    hits = site.get("/?q=kiln&part")
    assert '"quote"><mark>Kiln</mark>\nLet it cool.' in hits
    assert '<code class="block"><mark>kiln</mark> --cone *8* &lt;b&gt;</code>' in hits


def test_health_names_each_note_that_has_one_fault(site, repo):
    for name in "abcd":
        repo.write(f"{name}.md", "---\nvalue: a: b\n---\nText\n")
    assert re.findall(r">(\w)\.md:2", site.get("/doctor")) == list("abcd")


def test_the_switch_keeps_to_a_project_whose_hand_overs_are_shown(site, repo, vault, checkout):
    shop, blog = checkout("shop").root, checkout("blog").root
    vault.working_in(shop).facts.store("Deploy on Friday.")
    vault.working_in(blog).facts.store("Deploy on Monday.")
    vault.conversation("one", shop).hand_over("The cart is half done.")
    assert "The cart is half done." in site.get("/projects")
    page = site.get("/?q=deploy&project=shop")
    assert "Friday" in page and "Monday" not in page and "project=shop" in link_in(page, "Board")


def test_a_hand_over_reads_as_markdown_and_stays_inert(site, repo, vault, checkout):
    repo.write("a.md", "A note.\n")
    words = "**Done:**\n- `cart.py`\n\n```\nmake\n```\n<img src=x> ![a](https://example.org/a.png) ![[a]]"
    vault.conversation("one", checkout("shop").root).hand_over(words)
    page = site.get("/projects")
    assert "<strong>Done:</strong>" in page and "<code>cart.py</code>" in page and "<code>make</code>" in page
    assert "<img" not in page and "A note." not in page


def test_history_rows_show_the_path_and_the_words_that_still_stand(site, repo, vault):
    repo.write("a.md", "- Fire at cone 8.\n- Otto has the key.\n- The door sticks.\n")
    for words, text in (("cone", "Fire at cone 6."), ("Otto", "Ida has the key."), ("door", "The code is violet.")):
        vault.facts.update(vault.search(words, mode="keyword").results[0].ref, text)
    vault.forget(about="violet")
    history = site.get("/note?path=a.md").partition("<h2>History</h2>")[2]
    assert re.search(r"(?s)Correct an entry.*Ida has the key.*Correct an entry.*cone 6", history)
    repo.write("b.md", "Gone soon.\n")
    repo.commit_all()
    vault.forget("b.md")
    latest = site.get("/")
    assert "Ida has the key." in latest
    assert "violet" not in history + latest
    assert "Gone soon" not in latest


def test_more_hits_and_links_cost_a_page_no_more_views(site, repo):
    def views_opened(lines):
        repo.write("a.md", "".join(f"- Kiln {n} is in [[room {n}]].\n" for n in range(lines)))
        with mock.patch.object(View, "open", wraps=View.open) as opened:
            assert site.get("/?q=kiln").count("Correct") == lines == site.get("/note?path=a.md").count(">room ")
        return opened.call_count

    assert views_opened(1) == views_opened(9)


def test_the_calendar_counts_a_logs_own_entries(site, repo):
    repo.write("memory/2025-01-07.md", "---\nid: 5c1e9a07\nmood: fine\n---\n# Day\n\n- One.\n- Two.\n")
    assert "2025-01-07.md, 2 entries" in site.get("/calendar?month=2025-1")


def test_entities_has_notes_and_contacts_in_any_spelling(site, repo):
    repo.run("store", "Zoë drinks tea.", "--entity", "Zoë")
    repo.run("contact", "add", "Zoë Lind")
    repo.write("memory/entity/Zoë's studio.md", "By the canal.\n")
    page = site.get("/entities?name=zoe")
    assert "drinks tea" in page and "Zoë Lind" in page and "s studio" in page


def test_review_shows_the_backlog_and_what_was_judged(site, repo, vault):
    repo.write("memory/2026-03-02.md", "- The kiln is in the barn.\n")
    assert "logs of 1 day" in site.get("/review")
    batch = vault.review.next()
    vault.review.apply([{"kind": "fact", "sources": [1]}], batch.id)
    page = site.get("/review")
    assert "No log is waiting" in page and "the-kiln-is-in-the-barn" in page and "change=" in link_in(page, "Undo")


def test_health_opens_with_a_broken_config(site, repo):
    repo.write(".vault/config.toml", "[notes\n")
    assert "<h2>Doctor</h2>" in site.get("/health") and "config.toml" in site.get("/doctor")


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("---\nid: 5c1e9a07\nkey: diet\nMira is vegan.\n", 4, "lacks its closing line"),
        ("---\nid: 5c1e9a07\n--\nMira is vegan.\n", 3, "lacks its closing line"),
        ("id: 5c1e9a07\n---\nMira is vegan.\n", 1, "lacks its opening line"),
        ("---\nid: 5c1e9a07\nkey diet\nvalue: x\n---\nText\n", 3, "with a colon"),
        ("---\ntags: [home, health\nkey: diet\n---\nText\n", 2, "end the value with ]"),
        ("---\ntags:\n\t- home\nkey: diet\n---\nText\n", 3, "indent it with spaces"),
        ("---\nid: 5c1e9a07\nvalue: a: b\n---\nText\n", 3, "put quotes"),
        ("---\nid: 5c1e9a07\n  key: diet\n---\nText\n", 3, "this key is indented"),
        ("---\ntitle: Diet\n\nMira is vegan.\n", 3, "lacks its closing line"),
        ("---\ntitle: Diet\n\n# Diet\n\nMira is vegan.\n\n---\n\nMore.\n", 3, "lacks its closing line"),
    ],
)
def test_health_names_the_line_and_the_fix_of_broken_frontmatter(site, repo, text, line, fix):
    repo.write("memory/fact/diet.md", text)
    assert re.search(f"diet.md:{line}: .*{re.escape(fix)}", site.get("/doctor"))
