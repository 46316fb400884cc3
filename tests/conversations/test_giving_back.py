from datetime import date, timedelta

import pytest

from support.agents import ASKED, CAUSE, WHY, calling
from support.folder import Folder

pytestmark = pytest.mark.usefixtures("no_model")

OLD, NEW = "The sessions are stored in Redis.", "The sessions are stored in Postgres."
WHERE = "Where are the sessions stored?"


def test_a_hit_says_when_and_who_and_brings_its_request(repo, agent):
    agent.turn()
    recalled = agent.later(host="codex").ask("Did the tax lookup have a timeout?")
    assert all(each in recalled for each in (str(date.today()), "Assistant", CAUSE, ASKED))
    [hit] = agent.hits("tax lookup")
    assert hit.path.startswith("@transcripts/claude-code/") and hit.source == "transcripts"
    assert CAUSE in repo.run("get", hit.ref).stdout
    assert ASKED in repo.run("browse", hit.path).stdout and ASKED in repo.run("browse", "today").stdout


def test_a_conversation_is_given_its_own_lines_only_after_a_compaction(agent):
    agent.turn()
    assert CAUSE not in agent.ask(WHY)
    agent.answer("See above.")
    agent.send("PostCompact", compact_summary="We worked on the shop.")
    agent.start(source="compact")
    assert CAUSE in agent.ask("Did the tax lookup have a timeout?")


def test_a_question_is_no_hit_for_the_same_question(agent):
    agent.turn(WHY, CAUSE)
    assert f"User: {WHY}" not in agent.later().ask(WHY)
    assert [hit.text for hit in agent.hits(WHY)] == [f"- Assistant: {CAUSE}"]


def test_a_fact_comes_with_what_was_said_on_it_later_and_one_call_supersedes_it(vault, agent):
    fact = vault.working_in(agent.folder.root).facts.store(OLD)
    agent.turn(change := "From now on the sessions are stored in Postgres, since Redis lost them.", "Done.")
    for given in (agent.later().ask(WHERE), agent.later("s3").start()):
        assert all(each in given for each in (OLD, change, fact.id[:8], str(date.today())))
    vault.working_in(agent.folder.root).facts.store(NEW, supersedes=fact.id[:8])
    assert NEW in (given := agent.later("s4").ask(WHERE)) and OLD not in given


def test_what_was_said_before_a_fact_does_not_put_it_in_doubt(vault, agent):
    agent.record(("user", "The sessions are stored in Redis for now."), days_ago=3)
    agent.notes.index()
    fact = vault.working_in(agent.folder.root).facts.store(NEW)
    assert NEW in (opening := agent.later().start()) and f"supersede {fact.id[:8]}" not in opening


def test_a_period_gets_its_own_work(agent):
    to_last_wednesday = date.today().weekday() + 5
    agent.record(("user", ASKED), ("assistant", CAUSE), days_ago=to_last_wednesday)
    agent.later("old").record(("user", "Restyle the banner."), ("assistant", "It is green."), days_ago=30)
    agent.notes.index()
    recalled = agent.later().ask("What did we try last week?")
    assert "checkout" in recalled and str(date.today() - timedelta(to_last_wednesday)) in recalled
    assert "banner" not in recalled


def record_last_week(agent, subjects, turns):
    """One conversation for each subject, from Monday to Sunday. The first has many turns."""
    for number, subject in enumerate(subjects):
        requests = [f"Build the {subject} page, {'with every field that the designer drew, ' * 3}please."]
        requests += [f"Now move button {n} a little to the left." for n in range(0 if number else turns)]
        messages = (each for request in requests for each in (("user", request), ("assistant", "Done.")))
        agent.later(subject).record(*messages, days_ago=date.today().weekday() + 7 - number * 7 // len(subjects))
    agent.notes.index()


def test_a_period_gets_the_start_of_each_conversation_however_long_another_is(agent):
    agent.notes.write(f"memory/{date.today() - timedelta(7)}.md", "- The accountant came by for the receipts.\n")
    record_last_week(agent, subjects := ["cart", "login", "invoice", "profile"], turns=40)
    recalled = agent.later().ask("What did we work on last week?")
    assert [each for each in subjects if f"Build the {each} page" in recalled] == subjects


def test_a_period_with_more_conversations_than_fit_is_sampled_to_its_end_and_says_so(agent):
    record_last_week(agent, [f"report{n}" for n in range(14)], turns=0)
    recalled = agent.later().ask("What did we work on last week?")
    week = [str(date.today() - timedelta(date.today().weekday() + 7 - n)) for n in range(7)]
    assert [day for day in week if day in recalled] == week
    assert "only a sample" in recalled


def test_a_periods_gist_misses_no_model(vault):
    vault.log("The accountant came by for the receipts.")
    assert vault.recall("What did we do today?").receipt.degraded is None


def test_a_fact_is_put_in_doubt_only_by_turns_after_the_one_that_it_was_drawn_from(vault, agent):
    agent.record(("user", "Are the sessions stored in Redis or in files?"), ("assistant", "In files."), days_ago=3.001)
    agent.record(("user", OLD), ("assistant", "Understood, the sessions are stored in Redis now."), days_ago=3)
    agent.notes.index()
    [line] = (hit for hit in agent.hits("sessions") if hit.text == f"- User: {OLD}")
    vault.review.apply([{"kind": "rule", "text": OLD, "sources": [line.ref]}])
    rules = agent.later().start().partition("## Where")[0]
    assert OLD in rules
    assert "bears on this" not in rules
    change = "The sessions are no longer stored in Redis, but in Postgres."
    agent.record(("user", change), ("assistant", "Done."), days_ago=2.999)
    agent.notes.index()
    [later] = (each for each in agent.later("s3").start().splitlines() if "bears on this" in each)
    assert change in later


def test_a_hand_over_marks_a_line_that_a_fact_has_superseded(vault, agent):
    agent.turn(WHERE, f"{OLD}\n\nThe cart is still open.")
    [line] = (hit for hit in agent.hits("Redis") if OLD in hit.text)
    vault.working_in(agent.folder.root).facts.store(NEW, supersedes=line.ref)
    assert f"  [superseded] {OLD}\n  The cart is still open." in agent.later().start()
    vault.history.undo()
    assert "[superseded]" not in agent.later("s3").start()


def test_a_project_is_listed_with_its_conversations(repo, agent):
    agent.record(("user", ASKED), ("assistant", CAUSE), days_ago=2)
    agent.record(("user", WHERE), ("assistant", OLD), days_ago=1)
    agent.later().turn()
    repo.index()
    assert "2 conversations, 0 entries" in repo.run("projects").stdout


def test_a_reply_that_repeats_memory_is_no_news_and_does_not_outlive_it(vault, agent):
    fact = vault.facts.store(OLD)
    assert OLD in agent.ask(WHERE)
    agent.answer(OLD)
    assert agent.later().ask(WHERE).count("Redis") == 1
    vault.facts.store(NEW, supersedes=fact.id)
    assert "Redis" not in agent.later("s3").start() + agent.later("s4").ask(WHERE)
    assert not agent.hits("Redis")


def test_a_reply_after_a_search_of_memory_is_no_news(agent):
    agent.record(("user", WHERE), calling("mcp__vault__memory_search"), ("assistant", OLD), days_ago=1)
    agent.notes.index()
    assert "Redis" not in agent.later().ask("Are the sessions stored in Redis?")


def test_what_the_agent_finds_out_after_such_a_search_is_news(agent):
    calls = calling("mcp__vault__memory_search"), calling("Bash", command="tail checkout.log")
    agent.record(("user", ASKED), *calls, ("assistant", CAUSE), days_ago=1)
    agent.notes.index()
    assert CAUSE in agent.later().ask(WHY)


def test_a_line_that_a_newer_fact_has_overtaken_is_marked_and_not_recalled(vault, agent):
    agent.turn(OLD, "Noted.")
    vault.facts.store(NEW, supersedes=vault.facts.store(OLD).id)
    assert {hit.caveat for hit in agent.hits("Redis")} == {"overtaken"}
    assert "Redis" not in agent.later().ask(WHERE)


def test_what_is_known_about_a_file_comes_once_before_its_first_edit(vault, agent):
    vault.working_in(agent.folder.root).facts.store(rule := "In refunds.py, round once and at the very end.")
    agent.turn(wish := "Never use floats for money amounts.", "Done.", changing=["api/refunds.py"])
    agent.turn("Make the page much wider than before.", "Done.", changing=["web/refunds.py"])
    later = agent.later()
    given = later.edit("api/refunds.py")
    assert rule in given and wish in given and "wider" not in given
    assert later.edit("api/refunds.py") == later.edit("other.py") == ""
    assert wish not in agent.later("s3", scope="work").edit("api/refunds.py")


def test_codexs_patch_names_its_files(vault, agent):
    vault.facts.store(rule := "In refunds.py, round once and at the very end.")
    patch = "*** Begin Patch\n*** Update File: refunds.py\n@@\n-a\n+b\n*** End Patch"
    assert rule in agent.later(host="codex").send("PreToolUse", tool_name="apply_patch", tool_input={"command": patch})


def test_work_goes_before_quick_questions_in_the_hand_over(agent):
    agent.turn(changing=["tax.py"])
    agent.folder.git("clean", "-fq")
    for number in range(6):
        agent.later(f"q{number}").turn("What is a lazy quantifier?", "It matches as little as it can.")
    opening = agent.later().start()
    assert opening.index(CAUSE) < opening.index("as little as it can") and ASKED in opening


def test_a_short_turn_that_commits_the_work_does_not_replace_its_report(agent):
    agent.turn(reply=f"{CAUSE} {'The tests pass now. ' * 20}", changing=["tax.py"])
    agent.turn("Commit it.", "Committed.", changing=["tax.py"])
    assert CAUSE in (opening := agent.later().start()) and "Committed." in opening


def test_a_worktree_opens_with_its_own_hand_over(agent):
    trees = {name: agent.folder.root.with_name(name) for name in ("refunds", "emails", "invoices", "themes")}
    for name, path in trees.items():
        agent.folder.git("worktree", "add", "-qb", name, str(path))
        agent.later(name, folder=Folder(path)).turn("Go on.", f"The {name} are done.", changing=["a.py"])
    opening = agent.later(folder=Folder(trees["refunds"])).start()
    assert opening.index("refunds are done") < opening.index("themes are done")


def test_the_agent_is_told_to_store_what_it_hears_unless_it_cannot(agent):
    assert "memory_store" in agent.start() and "memory_store" not in agent.start(source="resume")
    assert "memory_store" in agent.start(source="compact")
    assert agent.later(read_only=True).start() == agent.later("s3", shared=True).start() == ""


def test_a_fact_that_is_drawn_from_a_conversation_is_an_ordinary_fact(vault, agent):
    agent.turn()
    [line] = agent.hits("tax lookup")
    vault.review.apply([{"kind": "fact", "text": CAUSE, "sources": [line.ref]}])
    for proposal in vault.proposals.list():
        vault.proposals.approve(proposal.id)
    assert [hit.source for hit in agent.later(scope="work").hits("tax lookup")] == ["memory"]
