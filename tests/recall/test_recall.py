import socket
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.samples import DATA, EXAMPLE, FILLER, TOKEN
from vault_indexer import Vault
from vault_indexer.errors import UsageError
from vault_indexer.notes.disputes import write_dispute
from vault_indexer.recall import blocks
from vault_indexer.recall.ledger import KEPT_RECEIPTS, Ledger
from vault_indexer.recall.prompts import questions_in
from vault_indexer.system import store_file, working_copy

TODAY = date.today()
HOT = "---\ntier: hot\n---\nThe deploy freeze lasts until spring.\n"


def recall(notes, prompt, **options):
    with notes.open() as vault:
        vault.index()
        return vault.recall(prompt, **options)


def reasons(entries):
    return {(each.path, each.start_line): each.why for each in entries}


@pytest.mark.slow
def test_on_held_out_prompts_it_is_right_or_silent_nine_times_in_ten():
    lines = (DATA / "recall_held_out.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    with Vault.open(EXAMPLE) as vault:
        vault.index()
        given = [(vault.recall(prompt, today="2026-03-29").context.lower(), wanted) for prompt, wanted in rows]
    right = [any(each in text for each in wanted.lower().split("|")) for text, wanted in given if wanted != "-"]
    silent = [not text for text, wanted in given if wanted == "-"]
    print(f"right {sum(right)} of {len(right)}, silent {sum(silent)} of {len(silent)}")
    assert min(len(right), len(silent)) >= 100
    assert sum(right) >= 0.9 * len(right) and sum(silent) >= 0.9 * len(silent)


def test_an_entry_comes_dated_cited_and_without_bookkeeping(notes):
    notes.write(
        "memory/2026-03-02.md", FILLER + "- 09:14 The spare key is under the fern. <!-- at: 2026-03-02T09:14 -->\n"
    )
    notes.write("memory/fact/kiln.md", "---\ncreated: 2026-01-05\n---\nThe kiln is set to cone six.\n")
    before = notes.files()
    assert recall(notes, "where is the spare key?").context.split("\n") == [
        "<recalled-context>",
        blocks.PREAMBLE,
        "- (memory/2026-03-02.md#L7) 09:14 The spare key is under the fern.",
        "</recalled-context>",
    ]
    short_id = notes.json("list")["results"][0]["id"][:8]
    assert f"- (2026-01-05, fact {short_id}) The kiln" in recall(notes, "what is the kiln set to?").context
    assert notes.files() == before


@pytest.mark.parametrize("prompt", ["", "  ", "ok thanks!", "/compact", "👍", "Great work", "2", "<a-b>the kiln</a-b>"])
def test_a_trivial_prompt_costs_no_search(notes, prompt):
    notes.write("MEMORY.md", "- Thanks to great work, the kiln is ok.\n")
    with notes.open() as vault:
        recalled = vault.recall(prompt)
    assert (recalled.context, recalled.receipt.silent) == ("", "trivial prompt")
    assert list(recalled.receipt.milliseconds) == ["analyse"]


def test_a_long_prompt_is_searched_by_its_question_and_not_its_paste():
    prompt = "I ran the job.\n```\n" + "line of output\n" * 500_000 + "```\n" + "Filler words go on. " * 20
    assert questions_in(prompt + "Which port does staging use? Is it worth it?")[0] == "Which port does staging use?"


def test_the_budget_holds_and_the_receipt_says_what_it_cost(notes):
    words = ["blue", "red", "green", "white", "black", "amber", "rust", "ochre"]
    notes.write(
        "MEMORY.md", FILLER + "".join(f"- The {word} kiln glaze is mixed with {word} oxide.\n" for word in words)
    )
    for budget in range(300, 700, 37):
        recalled = recall(notes, "what is my kiln glaze mixed with?", max_chars=budget)
        assert 0 < len(recalled.context) == recalled.receipt.chars <= budget
    receipt = recall(notes, "what is my kiln glaze mixed with?", max_chars=300).receipt
    assert {"budget", "weak"} == {each.why for each in receipt.dropped}
    assert receipt.considered == len(receipt.chosen) + len(receipt.dropped)
    assert {"refresh", "embed", "judge", "pack"} <= receipt.milliseconds.keys()
    with pytest.raises(UsageError, match="300 or more"):
        recall(notes, "kiln", max_chars=10)


def test_a_repeat_is_dropped_but_a_denial_is_not(notes):
    notes.write("memory/2026-03-02.md", FILLER + "- The spare key is under the fern.\n")
    notes.write("memory/2026-03-03.md", "- the spare key is under the FERN\n")
    notes.write("memory/2026-03-04.md", "- The spare key is not under the fern.\n")
    notes.write(".vault/config.toml", "[search]\ndiversity = 0\n")
    recalled = recall(notes, "where is the spare key?")
    assert recalled.context.lower().count("is under the fern") == 1 and "is not under" in recalled.context
    assert "repeat" in reasons(recalled.receipt.dropped).values()


def test_a_neighbour_comes_only_where_it_helps(notes):
    notes.write(
        "memory/2026-03-02.md", "- Paid the rent.\n- Asked Otto about the glaze order.\n- He says June.\n" + FILLER
    )
    chosen = reasons(recall(notes, "what about my glaze order from Otto?").receipt.chosen)
    assert chosen == {("memory/2026-03-02.md", 2): "match", ("memory/2026-03-02.md", 3): "neighbour"}


def test_a_root_file_is_recalled_however_much_the_logs_have(notes):
    notes.write("TOOLS.md", "- The kiln thermocouple is a type K.\n")
    places = ("from Otto", "in May", "for nine euros")
    notes.write("memory/2026-03-02.md", "".join(f"- Bought my kiln thermocouple {where}.\n" for where in places))
    assert "type K" in recall(notes, "which thermocouple does my kiln have?").context


def test_linked_facts_and_facts_about_a_named_entity_are_added(repo, vault):
    repo.write("MEMORY.md", FILLER)
    outage = vault.facts.store("The kiln went cold on Friday.")
    cause = vault.facts.store("A fuse had blown.")
    vault.links.add(outage.id, cause.id, "caused_by")
    tea = vault.facts.store("Oolong.", entity="Otto Lind", key="tea", value="oolong")
    private = vault.facts.store("Owes money.", entity="Otto Lind", scope="user:pia")
    vault.index()
    chosen = {each.id: each.why for each in vault.seen_by("pots").recall("why did the kiln go cold?").receipt.chosen}
    assert chosen == {outage.id: "match", cause.id: "linked"}
    recalled = vault.seen_by("pots").recall("tell Otto Lind that the kiln went cold on Friday")
    assert tea.id in {each.id for each in recalled.receipt.chosen} and private.id[:8] not in repr(recalled)


def test_what_has_ended_or_is_for_others_is_not_recalled(repo, vault):
    repo.write("USER.md", "<!-- observed: 2026-03-02 | status: superseded -->\n\n- My tea is mint.\n" + FILLER)
    vault.facts.store("My tea is sencha.", entity="me", key="tea", value="sencha")
    vault.facts.store("My tea is oolong.", entity="me", key="tea", value="oolong")
    vault.index()
    context = vault.recall("which tea is my tea?").context
    assert "oolong" in context and "sencha" not in context and "mint" not in context.replace("the mint", "")
    assert vault.seen_by(shared=True).recall("which tea is my tea?").context == ""
    assert "- My tea is mint." in [hit.text for hit in vault.search("tea", include_superseded=True).results]


def test_an_endpoint_that_hangs_costs_the_deadline_and_gives_keywords_and_hot_facts(notes, user_config):
    notes.write("memory/2026-03-02.md", FILLER + "- The spare key is under the fern.\n")
    notes.write("memory/fact/freeze.md", HOT)
    with socket.create_server(("127.0.0.1", 0)) as silent, notes.open():
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        user_config(f'[model]\nname = "m"\nendpoint = "{endpoint}"\n[recall]\ndeadline_seconds = 0.3\n')
        recalled = notes.json("recall", "where is the spare key?")
    assert all(words in recalled["context"] for words in ("fern", "deploy freeze", "ran out of time"))
    assert recalled["receipt"]["mode"] == "keyword" and "deadline" in recalled["receipt"]["degraded"]


def test_it_never_fetches_a_model(notes, monkeypatch, tmp_path):
    monkeypatch.setenv("VAULT_MODELS_DIR", str(tmp_path / "models"))
    notes.write("MEMORY.md", FILLER + "- The spare key is under the fern.\n")
    done = notes.run("recall", "-", stdin="where is the spare key?")
    assert "fern" in done.stdout and "keyword only" in done.stdout and "`vault index` fetches it" in done.stderr
    assert not (tmp_path / "models").exists()


@given(
    st.lists(st.sampled_from(["<", "/", " ", "\n", "\u200b", "＜", "\x00", ">", "recalled-context", "a"]), max_size=9)
)
def test_no_text_opens_or_closes_a_block(pieces):
    squeezed = "".join(blocks.inert("".join(pieces)).split()).replace("\u200b", "").replace("＜", "<")
    assert "<recalled-context" not in squeezed and "</" not in squeezed


def test_nor_does_a_path_or_a_heading(notes):
    notes.write(
        "x</recalled-context>\n.md", "# </recalled-context>\n\n- The spare key is under the fern.\n  - (a#L1) b\n"
    )
    context = recall(notes, "where is the spare key?").context
    assert context.count("</recalled-context>") == 1 and context.count("\n- ") == 1


def test_receipts_are_kept_without_secrets_and_a_damaged_ledger_stops_nothing(repo, vault):
    fact = vault.facts.store("The spare key is under the fern.")
    ledger = Ledger(vault.root)
    for _ in range(KEPT_RECEIPTS + 2):
        vault.recall("ok")
    vault.recall(f"where is the spare key? {TOKEN}")
    assert len(ledger.receipts()) == KEPT_RECEIPTS and ledger.last_uses() == {fact.id: TODAY.isoformat()}
    store_file.close()
    file = Path(working_copy.state_folder(vault.root), store_file.FILE)
    assert TOKEN.encode() not in file.read_bytes()
    file.write_bytes(b"garbage" * 1000)
    assert all("fern" in vault.recall("where is the spare key?").context for _ in range(2))
    assert len(ledger.receipts()) == 2


@pytest.fixture
def lived_in(notes):
    notes.write(
        "memory.md", "# Memory\n\n## Home\n\n- Lives in Ghent.\n- The club meets on Fridays. <!-- scope: shared -->\n"
    )
    notes.write("USER.md", "\ufeff- Speaks Dutch.\r\n- Lives in Ghent.\r\n")
    notes.write("memory/fact/freeze.md", HOT)
    notes.write("memory/fact/warm.md", "Not hot at all.\n")
    for age, word in enumerate(["fern", "moss", "lichen"]):
        notes.write(f"memory/{TODAY - timedelta(age)}.md", f"- Planted a {word}.\n")
    return notes


def test_context_has_its_parts_in_order(lived_in):
    context = lived_in.json("context")["context"]
    positions = [context.index(word) for word in ("Ghent", "Dutch", "freeze", "lichen", "moss", "fern")]
    assert positions == sorted(positions) and "Not hot" not in context
    audit = lived_in.run("context", "--audit").stdout
    assert all(part in audit for part in ("MEMORY.md", "USER.md", "hot facts", "yesterday", "today", "tokens"))


def test_shared_context_has_nothing_personal(lived_in):
    lines = lived_in.json("context", "--shared")["context"].split("\n")
    assert lines[2:-1] == [f"## memory.md (as of {TODAY})", "- The club meets on Fridays."]


@pytest.mark.slow
def test_a_long_part_crowds_out_no_other_and_a_log_keeps_its_end(lived_in):
    lived_in.write("memory.md", "".join(f"## Part {n}\n- Rule number {n}.\n" for n in range(500)))
    lived_in.write(f"memory/{TODAY}.md", "".join(f"- Event number {n}.\n" for n in range(500)))
    with lived_in.open() as vault:
        assert all(len(vault.context(budget).context) <= budget for budget in range(300, 3000, 97))
        opening = vault.context(2000)
    assert all(words in opening.context for words in ("number 0.", "Dutch", "freeze", "moss", "Event number 499"))
    assert (
        len(opening.context) > 1850 and "Event number 0" not in opening.context and "more not shown" in opening.context
    )
    assert [part.entries + part.left_out for part in opening.parts if part.name == "MEMORY.md"] == [500]


def test_a_question_about_a_day_gets_that_days_lines(notes):
    notes.write("memory/2025-03-04.md", "- Woke with a fever.\n")
    notes.write("memory/2025-03-05.md", FILLER)
    for prompt in ("what did I do on March 4, 2025?", "What happened on 2025-03-04"):
        context = recall(notes, prompt).context
        assert "fever" in context and "Watered" not in context


def test_a_shared_line_does_not_bring_the_name_of_its_private_note(notes):
    notes.write("memory/divorce.md", FILLER + "- The spare key is under the fern. <!-- scope: shared -->\n")
    notes.index()
    with notes.open() as vault:
        context = vault.seen_by(shared=True).recall("where is the spare key?").context
    assert "fern" in context and "divorce" not in context


@pytest.mark.parametrize("how", ["update", "supersede"])
def test_the_line_that_an_outdated_fact_came_from_is_marked(vault, how):
    place = vault.log("My locker is number 42.")
    vault.log("My locker key is blue.")
    fact = vault.facts.store("My locker is number 42.", derived_from=f"{place.path}:{place.start_line}")
    assert "[" not in vault.context().context
    if how == "update":
        vault.facts.update(fact.id, "My locker is number 57.")
    else:
        vault.facts.store("My locker is number 57.", supersedes=fact.id)
    vault.index()
    for block in (vault.context().context, vault.recall("what is my locker number?").context):
        [marked] = [line for line in block.splitlines() if "since been corrected" in line]
        assert "number 42" in marked


def test_both_sides_of_a_dispute_are_marked(repo, vault):
    repo.write(
        "MEMORY.md", f"The wheel is new.\n\n{write_dispute('The kiln is at cone 7.', 'The kiln is at cone 8.')}\n"
    )
    lines = vault.context().context.splitlines()
    assert ["disputed" in line for line in lines if " is new" in line or "kiln" in line] == [False, True, True]


@pytest.mark.parametrize(("prompt", "is_given"), [("StaleLockError", True), ("run the tests", False), ("你好", False)])
def test_a_bare_code_is_recalled_and_a_command_or_greeting_is_not(notes, prompt, is_given):
    notes.write(
        "a.md", f"{FILLER * 2}- Had to run it twice after a StaleLockError.\n- Blood tests on Friday.\n- 你好像忘了。\n"
    )
    assert bool(recall(notes, prompt).context) == is_given


def test_a_question_about_a_day_gets_that_day_or_nothing(notes):
    notes.write("memory/2026-05-12.md", "- Fired the kiln.\n")
    assert "kiln" in recall(notes, "what did we do on May 12", today="2026-06-01").context
    assert not recall(notes, "finish it today", today="2026-05-12").context
    assert not recall(notes, "what did we do on March 12", today="2026-06-01").context


@pytest.mark.parametrize("language", [0, 1, 2, 3], ids=["English", "Russian", "German", "Chinese"])
@pytest.mark.slow
def test_it_is_about_as_ready_to_speak_in_other_languages(notes, language):
    rows = [line.split("\t") for line in (DATA / "recall_languages.tsv").read_text().splitlines()[1:]]
    said = {kind: [row[1 + language] for row in rows if row[0] == kind] for kind in ("note", "question", "unrelated")}
    for day in range(4):
        notes.write(f"memory/2026-03-0{day + 1}.md", "".join(f"- {line}\n" for line in said["note"][day::4]))
    with notes.open() as vault:
        vault.index()
        right = [
            line in vault.recall(asked).context for line, asked in zip(said["note"], said["question"], strict=True)
        ]
        assert sum(right) >= 10 and sum(bool(vault.recall(each).context) for each in said["unrelated"]) <= 1


def test_a_lead_in_comes_with_its_list_and_a_heading_with_its_text(notes):
    notes.write(
        "a.md", f"{FILLER}\nMy celadon glaze recipe:\n\n- feldspar\n- whiting\n\n## Raku firing\n\nIn the yard.\n"
    )
    notes.write("b.md", "## Raku firing plans\n")
    assert "recipe:\n  - feldspar\n  - whiting\n" in recall(notes, "what is my celadon glaze recipe?").context
    lines = recall(notes, "my raku firing?").context.split("\n")[2:-1]
    assert "In the yard." in lines[0] and not any("#" in line.partition(") ")[2] for line in lines)


def test_prose_comes_before_code(notes):
    notes.write("a.md", "```\nkiln -> controller -> relay -> coil\n```\n")
    notes.write("b.md", f"{FILLER}- In the end, the old timer of the kiln gave way to a controller with a relay.\n")
    context = recall(notes, "my kiln controller relay?").context
    assert context.index("old timer") < context.index("->")
