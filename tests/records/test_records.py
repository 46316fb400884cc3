import shutil
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.git import converge
from support.samples import FILLER, REPOSITORY, TOKEN
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool
from vault_indexer.errors import NotFound, Refused, UsageError
from vault_indexer.notes.document import Document
from vault_indexer.notes.inline import as_plain_text
from vault_indexer.records import body
from vault_indexer.records.kinds import load_kinds
from vault_indexer.write.inputs import checked_text

ERROR = "TypeError: unsupported operand type(s) for +: 'Decimal' and 'float'"
BOOK = """
[kinds.book]
states = ["wanted", "reading", "read"]
closed = ["read"]
template = "## Quotes\\n\\n## Verdict"

[kinds.book.moves]
wanted = ["reading"]
read = []

[kinds.book.fields]
author = { type = "text", required = true }
pages = "number"
shelf = ["hall", "study"]
lent_to = { type = "link", kind = "contact" }
rereads = "tally"
verdict = "section"
"""


def findings(repo, name):
    return [each for each in repo.json("doctor")["checks"] if each["name"] == name and each["status"] != "ok"]


def test_the_examples_are_valid_and_cover_every_kind(repo, vault):
    shutil.copytree(REPOSITORY / "examples/records", repo.root, dirs_exist_ok=True)
    assert all(vault.records(kind).list(include_closed=True) for kind in vault.kinds)
    assert findings(repo, "records") == findings(repo, "links") == []


def test_a_goals_progress_comes_from_its_tasks(repo, vault):
    goal = repo.json("goal", "add", "Open the shop", "--done-when", "A mug is sold.")
    for title in ("Take photos", "Pick a bank", "Print flyers"):
        repo.run("task", "add", title, "--goal", "open the shop", "--next", "Ask Otto")
    repo.run("task", "update", "print flyers", "--status", "Dropped")
    done = repo.json("task", "complete", "Pick a bank")
    assert f"Task done: [[{done['path'][:-3]}|Pick a bank]]" in repo.read(f"memory/{date.today()}.md")
    assert not repo.json("task", "complete", done["id"])["changed"]
    shown = repo.json("goal", "show", goal["id"][:6])
    assert shown["progress"] == {"done": 1, "total": 2} and len(shown["linked"]) == 3
    assert shown["fields"] == {"done_when": "A mug is sold."} and "1 of 2 done" in repo.run("goal", "list").stdout
    assert [each["title"] for each in repo.json("task", "list", "--goal", goal["id"])["results"]] == ["Take photos"]

    vault.history.undo()
    assert vault.goals.show(goal["id"]).progress.done == 0 and not (repo.root / f"memory/{date.today()}.md").exists()
    vault.notes.move(goal["path"], "memory/goal/shop.md")
    assert vault.tasks.show("take photos").fields["goal"] == "memory/goal/shop.md"


def test_an_issue_moves_only_as_allowed_and_is_found_by_its_error(repo, vault):
    repo.write("memory/2026-03-02.md", FILLER + "- The float in the cistern is stuck.\n")
    cents = vault.facts.store("Amounts are integer cents.")
    pasted = f'Traceback (most recent call last):\n  File "shop/checkout.py", line 41\n{ERROR}\n'
    issue = repo.json("issue", "add", "Checkout fails", "--severity", "HIGH", "--symptoms", "-", stdin=pasted)
    vault.issues.add("Labels print blank", symptoms="TypeError: 'NoneType' object is not iterable")
    refusal = repo.run("issue", "update", issue["id"], "--status", "verified", code=1).stderr
    assert "it can become diagnosed, fix-attempted, wont-fix" in refusal
    vault.issues.update(issue["id"], status="fix attempted", fix="Store discounts as cents.", facts=[cents.id])
    vault.issues.update(issue["id"], status="resolved", root_cause="Discounts were floats.", rollback="Revert 0042.")
    headings = [line for line in repo.read(issue["path"]).splitlines() if line.startswith("##")]
    assert headings == ["## Symptoms", "## Root cause", "## Fix", "## Rollback"]
    assert vault.issues.show(issue["id"]).fields["facts"] == [cents.path]
    assert [link.source for link in vault.links.list(cents.id).incoming] == [issue["path"]]

    again = f'Traceback (most recent call last):\n  File "shop/cart.py", line 7, in <module>\n{ERROR}'
    vault.index()
    assert vault.search(again).results[0].path == issue["path"]
    recalled = vault.recall(ERROR).context
    assert "Store discounts as cents." in recalled and "status: resolved" in recalled


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_record_typed_by_hand_is_read_and_edited_in_place(repo, vault, newline):
    typed = (
        "\ufeff---\nStatus: Fix Attempted  # for now\nSeverity: High\nmine: kept\n---\n\n# Kiln trips\n\nSince May.\n\n"
    )
    typed += "### ROOT CAUSE:\nA wet element.\n\n## Links\nNone."
    repo.write("memory/issue/kiln.md", typed.replace("\n", newline))
    issue = vault.issues.show("kiln trips")
    assert (issue.status, issue.fields) == ("fix-attempted", {"severity": "high", "root_cause": "A wet element."})
    vault.issues.update("kiln trips", status="resolved", fix="Dry it.")
    stamps = tuple(f"{key}: " for key in ("id", "updated"))
    after = "".join(line for line in repo.read("memory/issue/kiln.md").splitlines(True) if not line.startswith(stamps))
    assert after == (typed.replace("Fix Attempted", "resolved") + "\n\n## Fix\n\nDry it.\n").replace("\n", newline)


def test_an_invalid_record_stays_searchable_and_doctor_says_what_is_wrong(repo, vault):
    repo.write("memory/task/a.md", "---\nstatus: someday\ndue: 03/04/2026\ngoal: Fame\n---\nTune the theremin\n")
    assert repo.paths("theremin") == ["memory/task/a.md"] and "theremin" in vault.context().context
    found = {each["line"]: each["message"] for each in findings(repo, "records")}
    assert "choose from todo" in found[2] and "day or month first" in found[3] and "no goal here" in found[4]
    vault.tasks.update("memory/task/a.md", status="todo", due="4 March 2026", unset="goal")
    assert findings(repo, "records") == [] and vault.tasks.list()[0].fields == {"due": "2026-03-04"}


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.lists(
        st.lists(st.sampled_from([*"\n\n #`-a", "```", "## Fix", "---", "~~~", "<!--", "text"])), min_size=3, max_size=3
    )
)
def test_no_text_can_leave_its_field(pieces):
    kind, document = load_kinds(None).named("issue"), Document.load(b"---\nid: a\n---\n")
    title, symptoms, fix = (checked_text("".join(each) + "z") for each in pieces)
    title = " ".join(title.split())
    body.set_title(kind, document, title)
    for name, text in (("fix", "old"), ("symptoms", symptoms), ("fix", fix), ("rollback", "last")):
        body.set_section(kind, document, kind.fields[name], text)
    read = body.read_body(kind, "".join(document.lines[3:]))
    assert (read.title, read.notes) == (as_plain_text(title), "")
    assert read.sections == {"symptoms": as_plain_text(symptoms), "fix": as_plain_text(fix), "rollback": "last"}


def test_a_kind_from_the_config_works_in_the_cli_the_api_and_the_tools(repo):
    repo.write(".vault/config.toml", repo.read(".vault/config.toml") + BOOK)
    assert "needs author" in repo.run("book", "add", "Emma", code=2).stderr
    assert "a number" in repo.run("book", "add", "Emma", "--author", "Austen", "--pages", "1,200", code=2).stderr
    emma = repo.json("book", "add", "Emma", "--author", "Austen", "--pages", "474", "--verdict", "Long.")
    assert repo.read(emma["path"]).endswith("Emma\n\n## Quotes\n\n## Verdict\n\nLong.\n")
    with repo.open() as vault:
        otto, books = vault.contacts.add("Otto"), vault.records("book")
        with pytest.raises(Refused, match="it can become reading"):
            books.update("emma", status="read")
        books.update("emma", status="reading", lent_to="otto", count="rereads")

        def call(name, **arguments):
            return call_tool(vault, Policy(), f"memory_{name}", arguments)

        assert call("records")["book"]["fields"]["shelf"] == "hall|study"
        call("record", kind="book", title="Beloved", fields={"author": "Morrison", "pages": 324})
        call("record", id=emma["id"], status="read", fields={"shelf": "Hall"})
        assert [each["title"] for each in call("records", kind="book")["results"]] == ["Beloved"]
        with pytest.raises(UsageError, match="it has author"):
            call("record", id=emma["id"], fields={"scope": "shared"})
    fields = {"author": "Austen", "pages": 474, "shelf": "hall", "lent_to": otto.path, "rereads": 1, "verdict": "Long."}
    assert repo.json("record", "book", "show", "Emma")["fields"] == fields
    assert "that is final" in repo.run("book", "update", "Emma", "--status", "wanted", code=1).stderr


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ('[kinds.book]\nstates = "wanted"', "list of names"),
        ('[kinds.book]\nstates = ["a"]\nclosed = ["b"]', "not in states"),
        ('[kinds.book.fields]\npages = "integer"', "one of text"),
        ('[kinds.book.fields]\nscope = "text"', "has a meaning already"),
        ("[kinds]\nbook = 3", "must be a table"),
    ],
)
def test_a_wrong_declaration_costs_only_its_own_kind(repo, declared, reason):
    repo.write(".vault/config.toml", f'{declared}\n[kinds.task.fields]\npriority = ["low", "high"]\n')
    repo.run("task", "add", "Tune the theremin", "--priority", "high")
    assert reason in repo.run("book", "list", code=1).stderr and reason in findings(repo, "records")[0]["message"]
    assert repo.texts("theremin")


def test_records_keep_to_their_scopes(repo, vault):
    goal = vault.goals.add("Leave the job", scope="user:mira")
    mine = vault.tasks.add("Update the CV", goal=goal.id, scope="user:mira")
    public = vault.tasks.add("Book a room", goal=goal.id)
    assert "job" not in repo.read(public.path)
    other = vault.seen_by("user:otto")
    assert [each.title for each in other.tasks.list()] == ["Book a room"]
    assert "job" not in str(other.tasks.show(public.id)) and "CV" not in other.context().context
    assert vault.seen_by(shared=True).context().context == ""
    with pytest.raises(NotFound):
        other.tasks.complete(mine.id)
    with pytest.raises(Refused, match="another scope"):
        other.tasks.complete(public.id)
    with pytest.raises(Refused, match="secret"):
        vault.tasks.add("Rotate it", next=f"Use {TOKEN}")
    vault.tasks.complete(mine.id)
    assert other.search("CV", mode="keyword").results == []


@pytest.mark.slow
def test_two_devices_that_edit_one_record_converge(devices):
    one, other = devices
    steps = one.json("procedure", "add", "Fire the kiln", "--steps", "Load it", "--successes", "2")["id"]
    issue = one.json("issue", "add", "Kiln trips", "--symptoms", "The fuse blows.")["id"]
    task = one.json("task", "add", "Call Otto")["id"]
    converge(*devices)
    for _ in range(2):
        for device, times in ((one, 1), (other, 2)):
            with device.open() as vault:
                for _ in range(times):
                    vault.procedures.succeeded(steps)
                vault.procedures.failed(steps)
        assert converge(*devices) == []
    one.run("issue", "update", issue, "--status", "diagnosed", "--root-cause", "A wet element.")
    other.run("issue", "update", issue, "--severity", "low", "--rollback", "Put the old one back.")
    one.run("contact", "add", "Otto Lind", "--role", "Owner")
    other.run("contact", "add", "Otto Lind", "--email", "otto@example.org")
    assert converge(*devices) == []
    with other.open() as vault:
        assert vault.procedures.show(steps).fields == {"successes": 8, "failures": 4, "steps": ["Load it"]}
        assert list(vault.issues.show(issue).fields) == ["severity", "symptoms", "root_cause", "rollback"]
        assert [each.fields for each in vault.contacts.list()] == [{"role": "Owner", "email": ["otto@example.org"]}]

    one.run("task", "update", task, "--status", "waiting")
    other.run("task", "update", task, "--status", "stalled")
    [path] = {conflict.path for conflict in converge(*devices)}
    assert "waiting" in one.read(path) and "stalled" in one.read(path)


def test_maintenance_leaves_records_alone(repo, vault):
    old = (date.today() - timedelta(400)).isoformat()
    for n in range(2):
        repo.write(f"memory/issue/{n}.md", f"---\ncreated: {old}\nimportance: 0.9\n---\nOtto lives in Oslo.\n")
    assert not any(each.changed or each.proposed for each in vault.maintenance.run().steps)


def test_an_update_touches_only_what_it_names(repo, vault):
    shared = "\n## For the group <!-- scope: shared -->\nHello.\n"
    repo.write("memory/task/a.md", f"- [x] Call Bob <!-- keep: me --> ^b1\n{shared}")
    assert vault.tasks.show("memory/task/a.md").status == "done"
    vault.tasks.update("memory/task/a.md", title="Call Ann", note="She is ill.")
    assert repo.read("memory/task/a.md").endswith(f"- [x] Call Ann <!-- keep: me --> ^b1\n\nShe is ill.\n{shared}")
    repo.write("memory/issue/a.md", "Leak\n\n## Fix\nTape.\n\n### Call with Bob\nHe says no.\n")
    vault.issues.update("leak", fix="Solder.")
    assert repo.read("memory/issue/a.md").endswith("## Fix\n\nSolder.\n\n### Call with Bob\nHe says no.\n")
    with pytest.raises(UsageError, match="is a note, and not one fact"):
        vault.facts.update("memory/issue/a.md", "A new title")
    assert call_tool(vault, Policy(), "memory_records", {"id": "Leak"})["kind"] == "issue"


def test_code_in_a_step_stays_in_that_step():
    assert body.items_in("1. Write:\n```\n- name: a\n```\n2. Push") == ["Write:\n```\n- name: a\n```", "Push"]


@pytest.mark.parametrize("declared", ["[kinds.task]\nclosed = []", "[kinds.task.fields]\ngoal = { many = true }"])
def test_a_built_in_kind_cannot_be_cut_down(repo, declared):
    repo.write(".vault/config.toml", declared)
    repo.run("task", "complete", repo.json("task", "add", "Sweep")["id"])
    assert "keeps those that it has" in findings(repo, "records")[0]["message"]
