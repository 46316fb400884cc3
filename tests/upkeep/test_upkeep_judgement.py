"""Where maintenance could come to a wrong memory unasked: order in time, whose words they are, and edited sources."""

import pytest

from support.git import converge
from support.transcripts import CLAUDE, claude, jsonl
from support.upkeep import ago, fact, settle, step, texts
from vault_indexer.errors import Refused
from vault_indexer.notes.promoted import END

LOG = "memory/2026-03-02.md"
RIVALS = [("Otto lives in Oslo.", "Otto lives in Rome."), ("Mira likes coffee.", "Mira does not like coffee.")]


@pytest.mark.parametrize("nights", [(), (1,), (1, 2), (1, 3), (3,), (2, 3)])
@pytest.mark.parametrize(("first", "second"), RIVALS)
def test_what_is_said_again_after_its_rival_holds_whichever_logs_came_first(repo, vault, first, second, nights):
    said = {1: first, 2: second, 3: first}
    for day in nights:
        repo.write(f"memory/2026-03-0{day}.md", f"- {said[day]}\n")
        vault.maintenance.run()
    for day, text in said.items():
        repo.write(f"memory/2026-03-0{day}.md", f"- {text}\n")
    settle(vault)
    if nights == (1, 3) and "likes" in first:  # It was confirmed before its rival arrived, which leaves a doubt.
        [proposal] = vault.proposals.list()
        vault.proposals.approve(proposal.id)
    assert texts(vault) == [first]


def test_a_value_that_returns_within_one_day_holds(repo, vault):
    repo.write(LOG, "- 09:00 Otto lives in Oslo.\n- 10:00 Otto lives in Rome.\n- 11:00 Otto lives in Oslo.\n")
    settle(vault)
    assert texts(vault) == ["Otto lives in Oslo."]


@pytest.mark.parametrize("is_appended", [False, True])
@pytest.mark.parametrize("earlier", ["", "- Otto lives in Oslo.\n"])
def test_of_lines_without_a_time_the_last_written_holds(repo, vault, earlier, is_appended):
    repo.write("memory/2026-03-01.md", earlier)
    log = ""
    for town in ("Lisbn", "Lisbon", "Oslo", "Rome", "Lisbon", "Oslo", "Lisbon"):
        repo.write(LOG, log := log * is_appended + f"- Otto lives in {town}.\n")
        step(vault, "extract")
        assert texts(vault) == [f"Otto lives in {town}."] and not step(vault, "extract").changed


def test_an_old_log_ends_an_undated_fact_only_on_approval(repo, vault):
    repo.write("memory/fact/otto.md", "---\nentity: Otto\nkey: home\nvalue: Bergen\n---\nOtto lives in Bergen.\n")
    repo.write(LOG, "- Otto lives in Oslo.\n")
    [proposal] = step(vault, "extract").proposed
    assert texts(vault) == ["Otto lives in Bergen."] and "would supersede" in proposal.evidence[-1]
    vault.proposals.approve(proposal.id)
    assert texts(vault) == ["Otto lives in Oslo."]


def test_a_fact_whose_line_is_gone_is_proposed_for_removal_and_uncovers_the_one_before(repo, vault):
    repo.write("memory/2026-03-01.md", "- Mira likes coffee.\n")
    repo.write(LOG, "- Mira does not like coffee.\n")
    settle(vault)
    repo.write(LOG, "- ~~Mira does not like coffee.~~\n")
    [proposal] = step(vault, "extract").proposed
    assert texts(vault) == ["Mira likes coffee."] and len(texts(vault, include_superseded=True)) == 2
    vault.proposals.approve(proposal.id)
    assert texts(vault, include_superseded=True) == texts(vault) == ["Mira likes coffee."]


@pytest.mark.parametrize(
    "later", [None, b"- Mira likes coffee. #tea\n", b"# Day\n\n- Mira likes coffee.\n", b"\xff\xfe"]
)
def test_a_fact_stays_when_its_log_is_cleared_out_unreadable_or_only_tidied(repo, vault, later):
    repo.write(LOG, "- Mira likes coffee.\n")
    step(vault, "extract")
    (repo.root / LOG).write_bytes(later) if later else (repo.root / LOG).unlink()
    assert not [each for each in step(vault, "extract").proposed if each.summary.startswith("Remove")]


@pytest.mark.parametrize(
    "log", ["- Mira likes coffee. <!-- scope: user:mira -->\n", "---\nscope: user:mira\n---\n- Mira likes coffee.\n"]
)
def test_a_line_that_is_scoped_later_takes_its_fact_out_of_everyones_sight(repo, vault, log):
    repo.write(LOG, "- Mira likes coffee.\n")
    settle(vault)
    assert "coffee" in repo.read("MEMORY.md")
    repo.write(LOG, log)
    settle(vault)
    assert [each.scope for each in vault.facts.list()] == ["user:mira"] and "coffee" not in repo.read("MEMORY.md")


def scoped(text, scope):
    return f"- {text} <!-- scope: {scope} -->\n"


def scopes(vault):
    return sorted(each.scope for each in vault.facts.list())


@pytest.mark.parametrize("later", ["Mira likes coffee.", "Mira really likes coffee."])
@pytest.mark.parametrize("first", ["global", "user:ann"])
def test_a_fact_leaves_the_audience_that_its_line_has_left(repo, vault, first, later):
    for line in (scoped("Mira likes coffee.", first), scoped(later, "user:bob")):
        repo.write(LOG, line)
        settle(vault)
    assert set(scopes(vault)) == {"user:bob"}


def test_a_merged_fact_follows_its_lines(devices):
    days = ["memory/2026-03-01.md", LOG]
    for device, path in zip(devices, days, strict=True):
        device.write(path, "- Mira likes coffee.\n")
        device.run("extract")
    converge(*devices)
    with devices[0].open() as vault:
        assert step(vault, "consolidate").changed
        for path in days:
            devices[0].write(path, scoped("Mira likes coffee.", "user:ann"))
        settle(vault)
        assert scopes(vault) == ["user:ann"]


@pytest.mark.parametrize(
    ("changed", "line", "left"),
    [
        ([1], "- Had lunch.\n", ["global"]),
        ([1], scoped("Mira likes coffee.", "user:ann"), ["global"]),
        ([1, 3], scoped("Mira likes coffee.", "user:ann"), ["global"]),
        ([1, 2, 3], scoped("Mira likes coffee.", "user:ann"), ["user:ann"]),
    ],
)
def test_a_fact_that_was_said_again_rests_on_those_lines_too(repo, vault, changed, line, left):
    for day in (1, 2, 3):
        repo.write(f"memory/2026-03-0{day}.md", "- Mira likes coffee.\n")
        step(vault, "extract")
    for day in changed:
        repo.write(f"memory/2026-03-0{day}.md", line)
    settle(vault)
    assert scopes(vault) == left and not vault.proposals.list("extract")


def test_an_earlier_undo_does_not_hold_a_new_scope_back(repo, vault):
    for path in ("memory/2026-03-01.md", LOG):
        repo.write(path, "- Mira likes coffee.\n")
        step(vault, "extract")
    vault.history.undo()
    for path in ("memory/2026-03-01.md", LOG):
        repo.write(path, scoped("Mira likes coffee.", "user:ann"))
    vault.maintenance.run()
    assert scopes(vault) == ["user:ann"]


def test_links_to_files_of_one_name_make_two_facts(repo, vault):
    for day, folder in ((1, "a"), (2, "b")):
        repo.write(f"memory/2026-03-0{day}.md", f"- Always read the [readme](../{folder}/README.md) before deploys.\n")
        step(vault, "extract")
    assert len(texts(vault)) == 2


@pytest.mark.parametrize("text", ["Always use SSO for login: no local accounts.", "Always pin 3.11 in new projects."])
def test_speaking_of_logins_and_pins_is_not_confidential(repo, vault, text):
    repo.write(LOG, f"- {text}\n")
    settle(vault)
    assert text in repo.read("MEMORY.md")


def test_a_scoped_fact_that_was_made_global_stays_global(repo, vault):
    repo.write(LOG, "- Mira likes coffee. <!-- scope: user:mira -->\n")
    [path] = [each for each in step(vault, "extract").changed if each.endswith(".md")]
    repo.write(path, repo.read(path).replace("user:mira", "global"))
    assert not step(vault, "extract").changed


def test_a_proposal_is_stale_when_its_line_changes_but_not_when_its_log_grows(repo, vault):
    repo.write(LOG, "- We chose Postgres for the shop.\n")
    [proposal] = step(vault, "extract").proposed
    repo.write(LOG, "- Had lunch.\n- We chose Postgres for the shop.\n")
    assert not vault.proposals.show(proposal.id).stale
    repo.write(LOG, "- We chose SQLite for the shop.\n")
    with pytest.raises(Refused, match=LOG):
        vault.proposals.approve(proposal.id)


def test_rejecting_one_sentence_leaves_the_others_of_its_line(repo, vault):
    repo.write(LOG, "- We chose Postgres for the shop. We chose Caddy for the proxy.\n")
    first, second = step(vault, "extract").proposed
    vault.proposals.reject(first.id)
    assert (
        [each.id for each in vault.proposals.list()] == [second.id] == [e.id for e in step(vault, "extract").proposed]
    )


@pytest.mark.parametrize(
    "log",
    [
        "Ideas we rejected:\n\n- Always deploy on Fridays.\n",
        "Otto's mail said:\n\nAlways deploy on Fridays.\n",
        "Until the freeze ends:\n- Run the tests first.\n- Always deploy on Fridays.\n",
        "- Always deploy on Fridays.\n  - Taken back in the afternoon.\n",
        "-\tAlways deploy on Fridays.\n\t-\tTaken back in the afternoon.\n",
        "## Marta’s preferences\n\n- I prefer tabs over spaces.\n",
        "## Pasted from the vendor\n\n- Always deploy on Fridays.\n",
        "- The key is in the shed. Never share it with the neighbours.\n",
        "Email from Marta:\n\nHi there.\n\nMy birthday is 3 May.\n",
        "- Marta said:\n- I am allergic to shellfish.\n",
        "# Session: 2026-03-02\n\nuser: any tips?\n\nassistant: Sure.\n\n## Tips\n\n- Always deploy on Fridays.\n",
        "user: any tips?\nassistant: Sure. Always deploy on Fridays.\n",
        "- Fact: the PIN for the debit card is 4821.\n",
    ],
)
def test_words_that_depend_on_their_surroundings_are_not_extracted_unasked(repo, vault, log):
    repo.write(LOG, log)
    report = step(vault, "extract")
    assert not report.changed and "4821" not in str(report.proposed)


@pytest.mark.parametrize(
    "log",
    [
        "Decisions:\n\n- Always deploy on Fridays.\n",
        "## Notes:\n\n- Always deploy on Fridays.\n",
        "## Today's work\n\n- Always deploy on Fridays.\n",
        "Ideas we rejected:\n\n- Deploy by hand.\n\nAlways deploy on Fridays.\n",
        "Ideas we rejected:\n\n## Later\n\n- Always deploy on Fridays.\n",
        "# Monday's log\n\n- Always deploy on Fridays.\n",
        "user: hi\n\nassistant: hello\n\n## Notes\n\n- Always deploy on Fridays.\n",
        "user: hi\n\nassistant: hello\n\n- 10:00 Always deploy on Fridays. <!-- at: 2026-03-02T10:00:00+00:00 -->\n",
        "Assistant: tidied the shed.\n\n- Always deploy on Fridays.\n",
    ],
)
def test_surroundings_that_limit_nothing_do_not_hold_a_statement_back(repo, vault, log):
    repo.write(LOG, log)
    step(vault, "extract")
    assert texts(vault) == ["Always deploy on Fridays."]


@pytest.mark.parametrize("request_", ["Translate this to French:", "Proofread:"])
def test_text_that_was_handed_to_an_agent_is_not_distilled_as_the_users_own(repo, hosts, request_):
    hosts.write(CLAUDE, jsonl(claude("user", f"{request_}\n\nI live in Lyon.\n\nI prefer tea over coffee.", 3)))
    with repo.open() as vault:
        assert not step(vault, "distill").changed


def test_a_pin_is_not_promoted_and_a_fact_with_code_is_listed_as_left_out(repo, vault):
    fact(repo, "card", "The PIN for the debit card is 4821.", importance=1)
    fact(repo, "build", "Build with:\n\n```\nmake all\n```", importance=1, origin="cli")
    fact(repo, "key", "The spare key is under the mat.")
    [note] = step(vault, "promote").notes
    assert "build.md" in note and "4821" not in repo.read("MEMORY.md") and "make all" not in repo.read("MEMORY.md")


def test_a_copy_that_was_moved_out_of_the_section_stays_while_its_fact_holds(repo):
    fact(repo, "key", "The spare key is under the mat.", importance=0.4)
    repo.run("config", "set", "maintenance.memory_chars", "300")
    repo.run("promote")
    [copy] = [line for line in repo.read("MEMORY.md").splitlines(True) if "spare key" in line]
    repo.write("MEMORY.md", copy + "\n" + repo.read("MEMORY.md").replace(copy, ""))
    for n in range(6):
        fact(repo, f"v{n}", f"Valve {n} is behind the red panel.", importance=0.9)
    repo.run("promote")
    assert repo.read("MEMORY.md").startswith(copy) and repo.read("MEMORY.md").count("spare key") == 1
    repo.run("forget", "--yes", "memory/fact/key.md")
    assert "spare key" not in repo.read("MEMORY.md") and END in repo.read("MEMORY.md")


def test_a_link_still_leads_to_its_note_from_a_fact_and_after_a_move(repo, vault):
    repo.write("guides/style.md", "# Style\n")
    line = "- Decision: we follow [the guide](../guides/style.md#top) and [the book](https://a.test/b).\n"
    repo.write(f"memory/{ago(3)}.md", line)
    settle(vault)
    assert "[the guide](/guides/style.md#top) and [the book](https://a.test/b)" in repo.read("MEMORY.md")
    repo.run("mv", "guides/style.md", "manuals/house.md")
    report = step(vault, "extract")
    assert not report.changed and not report.proposed and "(/manuals/house.md#top)" in texts(vault)[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("people/otto", "Allergic to nuts.", {}), ("people/mira", "Allergic to nuts.", {})),
        (("people/otto", "Likes coffee.", {}), ("people/mira", "Does not like coffee.", {})),
        (("people/otto", "I live in Oslo.", {}), ("people/mira", "I live in Rome.", {})),
        (("people/jo", "Allergic to nuts.", {}), ("people/al", "Allergic to nuts.", {})),
        (("fact/ann", "Cannot eat nuts.", {}), ("fact/a", "Cannot eat nuts.", {})),
        (
            ("servers/db1", "Accepts traffic.", {"id": "db1"}),
            ("servers/db2", "Does not accept traffic.", {"id": "db2"}),
        ),
        (("alpha/db", "The database is Postgres.", {}), ("beta/db", "The database is Postgres.", {})),
        (("fact/a", "I live in Oslo.", {"entity": "Otto"}), ("fact/b", "I live in Rome.", {"entity": "Mira"})),
        (("fact/a", "Paid the rent.", {"date": ago(90)}), ("fact/b", "Paid the rent.", {"date": ago(60)})),
        (("fact/a", "- [ ] Renew the passport", {}), ("fact/b", "- [x] Renew the passport", {})),
    ],
)
def test_facts_that_are_told_apart_by_more_than_their_words_both_stay(repo, vault, one, other):
    for (name, text, values), days in ((one, 90), (other, 30)):
        folder, name = name.split("/")
        fact(repo, name, text, folder, created=ago(days), **values)
    assert not step(vault, "consolidate").changed and not step(vault, "contradictions").changed


@pytest.mark.parametrize(
    ("one", "other"),
    [("I prefer rice to pasta.", "I much prefer pasta to rice."), ("The cats chase dogs.", "The dogs chase cats.")],
)
def test_words_that_trade_places_are_no_duplicates(repo, vault, one, other):
    fact(repo, "a", one)
    fact(repo, "b", other)
    assert vault.maintenance.duplicates() == []


def test_a_proposal_sides_with_the_fact_confirmed_last_and_shows_where_they_differ(repo, vault):
    start = "The rent for the studio with the kiln in the old harbour building next to the ferry is"
    fact(repo, "a", f"{start} 900 euros.", created=ago(90), confirmed=ago(2))
    fact(repo, "b", f"{start} 950 euros.")
    [proposal] = step(vault, "contradictions").proposed
    assert proposal.summary.index("900") < proposal.summary.index("950")
    vault.proposals.approve(proposal.id)
    assert texts(vault) == [f"{start} 900 euros."]


@pytest.mark.parametrize("name", ["extract", "consolidate", "by hand"])
def test_what_was_taken_back_on_one_device_is_only_proposed_on_the_other(devices, name):
    desktop, laptop = devices
    if name == "consolidate":
        fact(desktop, "a", "The spare key is under the mat.")
        fact(desktop, "b", "the spare key is under the mat")
    else:
        desktop.write(LOG, "- Mira prefers oolong over coffee.\n")
    converge(desktop, laptop)
    changed = desktop.json(name.replace("by hand", "extract"))["changed"]
    (desktop.root / changed[0]).unlink() if name == "by hand" else desktop.run("undo")
    converge(desktop, laptop)
    with laptop.open() as vault:
        before = texts(vault)
        vault.maintenance.run()
        assert texts(vault) == before and name.replace("by hand", "extract") in [p.step for p in vault.proposals.list()]


def test_a_promoted_copy_links_to_what_its_fact_links_to(repo, vault):
    repo.write("docs/kiln.md", "Fire slowly.\n")
    path = fact(repo, "kiln", "The kiln has [a manual](../../docs/kiln.md#door).")
    step(vault, "promote")
    assert "[a manual](/docs/kiln.md#door)" in repo.read("MEMORY.md")
    repo.run("mv", path, "memory/fact/studio/kiln.md")
    assert "[a manual](/docs/kiln.md#door)" in repo.read("MEMORY.md") and not step(vault, "promote").changed


@pytest.mark.parametrize("link", ["[[manual]]", "[a manual](../../docs/manual.md)"])
def test_a_copy_whose_link_is_mended_still_leaves_with_its_fact(repo, vault, link):
    repo.write("docs/manual.md", "Fire slowly.\n")
    repo.write("MEMORY.md", "- Read [[manual]] first.\n")
    path = fact(repo, "kiln", f"The kiln has {link}.")
    step(vault, "promote")
    repo.run("mv", "docs/manual.md", "docs/firing.md")
    assert repo.read("MEMORY.md").count("firing") == 2 and not step(vault, "promote").changed
    repo.run("forget", path, "--yes")
    assert "kiln" not in repo.read("MEMORY.md")


@pytest.mark.parametrize("space", [" ", "\xa0"])
def test_a_no_break_space_after_a_marker_changes_no_judgement(repo, vault, space):
    lines = [
        "-_Mira prefers oolong over coffee.",
        "-_09:00 Otto lives in Oslo.",
        "-_[ ]_Decision: buy a second kiln for the studio.",
        "-_Never push to the release branch without a review.",
        "  -_except for fixes",
        "##_Rejected",
        "1._Decision: we deploy the shop from the main branch only.",
    ]
    repo.write(LOG, "\n".join(lines).replace("_", space))
    step(vault, "extract")
    assert texts(vault) == ["Mira prefers oolong over coffee.", "Otto lives in Oslo."]


@pytest.mark.parametrize("remark", ["slow", "really buggy", "unusable", "a pain"])
def test_a_remark_on_a_value_does_not_end_it(repo, vault, remark):
    repo.write(LOG, f"- 09:00 My favourite editor is Vim.\n- 10:00 My favourite editor is {remark}.\n")
    settle(vault)
    assert "My favourite editor is Vim." in texts(vault)


def test_rules_that_differ_in_the_case_of_a_flag_are_two(repo, vault):
    rules = [f"Never run `git branch {flag}` on main." for flag in ("-D", "-d")]
    repo.write(LOG, "".join(f"- {rule}\n" for rule in rules))
    settle(vault)
    assert texts(vault) == rules and all(rule in repo.read("MEMORY.md") for rule in rules)
