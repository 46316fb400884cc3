import re
import subprocess
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from support.samples import SECRET, TOKEN
from vault_indexer import UsageError
from vault_indexer.errors import NotFound, Refused


def tea(vault, value, day=None, **options):
    return vault.facts.store(f"Mira drinks {value}.", entity="Mira", key="tea", value=value, source_date=day, **options)


def values(vault, **options):
    return [fact.value for fact in vault.facts.lookup("MIRA ", "Tea", **options)]


def found(vault, query, **options):
    return [result.text for result in vault.search(query, mode="keyword", **options).results]


def ago(**span):
    return (datetime.now().astimezone() - timedelta(**span)).isoformat()


def test_a_fact_is_one_readable_file_and_one_commit_that_quotes_nothing(repo, vault):
    stored = tea(vault, "oolong", category="Preference", tags="drinks, #home", importance=0.8, decay="durable")
    assert stored.path == f"memory/preference/mira-drinks-oolong-{stored.id[:8]}.md"
    text = repo.read(stored.path)
    assert (
        "\nvalue: oolong\n" in text
        and "\ntags: [drinks, home]\n" in text
        and text.endswith("---\nMira drinks oolong.\n")
    )
    assert repo.is_clean and not re.search("mira|oolong", repo.git("log", "--format=%B"), re.IGNORECASE)


def test_the_timeline_follows_source_dates_whatever_the_order_of_writing(vault):
    sencha = tea(vault, "sencha", "2025-01-10")
    oolong = tea(vault, "oolong", "2026-03-02")
    assert (oolong.action, oolong.supersedes) == ("superseded", [sencha.id])
    assert [tea(vault, *late).holds for late in (("rooibos", "2024-01-01"), ("mate", "2025-07-01"))] == [False, False]
    days = ["2023-01-01", "2024-06-01", "2025-01-10", "2025-08", "2026-03-01", None]
    assert [values(vault, as_of=day) for day in days] == [[], ["rooibos"], ["sencha"], ["mate"], ["mate"], ["oolong"]]
    assert values(vault, include_superseded=True) == ["oolong", "mate", "sencha", "rooibos"]
    assert found(vault, "drinks") == ["Mira drinks oolong."]
    assert found(vault, "drinks", as_of="2025-02-01") == ["Mira drinks sencha."]
    assert len(found(vault, "drinks", include_superseded=True)) == 4


def test_a_to_b_to_a_within_a_second_is_three_facts(vault):
    for value in ["oolong", "sencha"] * 3:
        tea(vault, value, "today" if value == "sencha" else None)
        assert values(vault) == [value]
    assert len(values(vault, include_superseded=True)) == 6


def test_a_future_value_waits_for_its_day(vault):
    tea(vault, "oolong")
    day = date.today() + timedelta(30)
    assert not tea(vault, "mate", day).holds
    assert (values(vault), values(vault, as_of=day)) == (["oolong"], ["mate"])


def test_multi_values_and_other_scopes_stand_side_by_side(vault):
    tea(vault, "sencha")
    second = tea(vault, "oolong", multi=True)
    tea(vault, "mate", scope="user:ann")
    assert second.action == "added" and sorted(values(vault)) == ["mate", "oolong", "sencha"]
    tea(vault, "rooibos", multi=True, supersedes=second.id[:6])
    assert sorted(values(vault)) == ["mate", "rooibos", "sencha"]


def test_editing_by_hand_does_what_the_commands_do(repo, vault):
    fact = "---\nEntity: mira\nkey: TEA\nvalue: {}\n{}\n---\nTea is {}.\n"
    repo.write("memory/a/old.md", fact.format("sencha", "created: 10 Jan 2025\nsuperseded_by: nothing", "sencha"))
    assert values(vault) == ["sencha"]
    new = repo.write("notes/new.md", fact.format("oolong", "id: 0a1b2c3d-ff\nvalid_from: 2026/03/02", "oolong"))
    assert values(vault) == ["oolong"]
    repo.write("memory/a/end.md", "---\nsupersedes: 0A1B2C3D\n---\nShe gave up tea.\n")
    assert values(vault) == []
    new.unlink()
    assert values(vault) == ["sencha"]
    repo.write("memory/a/old.md", fact.format("sencha", "valid_until: 2025-06-01", "sencha"))
    assert (values(vault), values(vault, as_of="2025-05-31"), values(vault, as_of="2025-06-01")) == ([], ["sencha"], [])


def test_a_supersession_cycle_hides_nothing(repo, vault):
    repo.write("memory/a/1.md", "---\nid: one\nsupersedes: two\n---\nwalrus one\n")
    repo.write("memory/a/2.md", "---\nid: two\nsupersedes: one\n---\nwalrus two\n")
    assert len(found(vault, "walrus")) == 2


def test_as_of_hides_later_log_lines_and_opens_the_archive(repo, vault):
    repo.write("memory/2026-03-02.md", "- walrus later\n")
    repo.write("archive/fact/old.md", "---\ncreated: 2025-01-01\ndecay: normal\n---\nwalrus earlier\n")
    assert found(vault, "walrus") == ["- walrus later"]
    assert found(vault, "walrus", as_of="2025-01-05") == ["walrus earlier"] and not found(
        vault, "walrus", as_of="2025-02"
    )


def test_a_repeat_confirms_and_a_near_repeat_is_pointed_out(repo, vault):
    first = vault.facts.store("The spare key is under the blue flowerpot.")
    again = vault.facts.store("the spare key is  under the **blue** flowerpot")
    assert (again.action, again.id) == ("duplicate", first.id) and vault.facts.show(first.id).confirmed
    near = vault.facts.store("The spare key is kept under the red flowerpot.")
    assert near.action == "added" and [each.id for each in near.similar] == [first.id]
    assert vault.facts.store("The spare key is under the blue flowerpot.", scope="user:ann").action == "added"
    assert vault.facts.store("Rent is due on the third.").similar == []


@pytest.mark.parametrize(
    "decay,age,confidence",
    [
        ("", {"days": 9000}, 1),
        ("durable", {"days": 60}, 1),
        ("stable", {"days": 80}, 0.5),
        ("durable", {"days": 91}, 0),
        ("normal", {"days": 15}, 0),
        ("short", {"hours": 40}, 0.5),
        ("session", {"hours": 25}, 0),
        ("Ephemeral", {"hours": 5}, 0),
    ],
)
def test_confidence_and_expiry_follow_from_dates_and_confirming_renews(repo, vault, decay, age, confidence):
    repo.write("memory/fact/a.md", f"---\ncreated: {ago(**age)}\ndecay: {decay}\n---\nwalrus\n")
    fact = vault.facts.show("memory/fact/a.md")
    assert (fact.confidence, bool(found(vault, "walrus"))) == (confidence, confidence > 0)
    vault.facts.confirm(fact.id[:8])
    assert vault.facts.show(fact.id).confidence == 1 and found(vault, "walrus")


@pytest.mark.parametrize(
    "text,category",
    [
        ("Mira prefers oolong", "preference"),
        ("We decided on Postgres", "decision"),
        ("Never deploy on Friday", "fact"),
        ("Otto works at the mill", "entity"),
        ("The kiln looks like a drum", "fact"),
    ],
)
def test_a_category_is_chosen(vault, text, category):
    assert vault.facts.store(text).path.split("/")[1] == category


@pytest.mark.parametrize(
    "text",
    ["CON", "../../x: y?", "2026-03-02 was rainy", "Mon 2026", "猫" * 300, "🙂", "---\nscope: shared\n---", "# Title"],
)
def test_any_text_gets_a_safe_name_and_stays_text(repo, vault, text):
    stored = vault.facts.store(text, category="fact", entity="a: b", key="k", value="v\nscope: shared")
    name = stored.path.removeprefix("memory/fact/")
    assert re.fullmatch(r"[\w-]+\.md", name) and name == name.lower() and len(name.encode()) < 80
    [fact] = vault.facts.list(category="fact")
    assert (fact.text, fact.scope, fact.value) == (text, "global", "v\nscope: shared")


def test_a_folder_is_reused_in_its_own_letter_case(repo, vault):
    repo.write("Memory/Preference/a.md", "x")
    assert vault.facts.store("Mira likes tea").path.startswith("Memory/Preference/")


@pytest.mark.parametrize(
    "options",
    [
        {"category": "../out"},
        {"category": ".hidden"},
        {"category": "nul"},
        {"importance": 7},
        {"decay": "soon"},
        {"key": "k"},
        {"scope": "a --> b"},
        {"source_date": "01/02/2026"},
        {"text": " \n"},
        {"text": "x" * 200_000},
        {"text": "caf\udce9"},
    ],
)
def test_bad_input_is_refused_and_writes_nothing(repo, vault, options):
    before = repo.files()
    with pytest.raises(UsageError):
        vault.facts.store(**{"text": "x"} | options)
    assert repo.files() == before


def test_update_changes_only_the_lines_it_means_to(repo, vault):
    note = "\ufeff---\r\nid: 0a1b2c3d\r\nimportance: {}  # mine\r\npin: 0123\r\ntags: [{}]\r\n---\r\n\r\n{}\r\n"
    repo.write("memory/fact/a.md", note.format(0.5, "'a', b", "Old text.  "))
    vault.facts.update("0a1b", importance=0.9, tags="c", remove_tags="B")
    assert repo.read("memory/fact/a.md") == note.format(0.9, "'a', c", "Old text.  ")
    vault.facts.update("0a1b", "New\ntext.")
    assert repo.read("memory/fact/a.md") == note.format(0.9, "'a', c", "New\r\ntext.")
    assert vault.facts.update("0a1b", importance=0.9).commit is None
    vault.facts.update("0a1b", unset="importance")
    assert vault.facts.show("0a1b").importance is None


def test_list_filters_and_stats(repo, vault):
    tea(vault, "sencha", category="preference")
    tea(vault, "oolong", category="preference", tier="hot", tags="food/drink", scope="home")
    tea(vault, "mate", category="preference")
    repo.write("memory/rule/plain.md", "Never run with scissors.")
    for options, count in [
        ({}, 3),
        ({"category": "Rule"}, 1),
        ({"entity": "mira", "key": "tea"}, 2),
        ({"tag": "food"}, 1),
        ({"origin": "api"}, 2),
        ({"tier": "warm"}, 2),
        ({"scope": "home"}, 1),
        ({"limit": 2}, 2),
    ]:
        assert len(vault.facts.list(**options)) == count, options
    stats = vault.facts.stats()
    assert (stats.states, stats.tiers) == ({"current": 3, "superseded": 1}, {"warm": 2, "hot": 1})
    assert (stats.ages, stats.hot_tokens) == ({"under a week": 2, "undated": 1}, 5)
    assert vault.facts.categories() == {"preference": 2, "rule": 1}


@pytest.mark.parametrize("existing", [None, "- first", "prose\r\n", "```\nopen fence\n", "<div>\n", "<!-- open\n"])
def test_a_log_entry_is_appended_whole_after_anything(repo, vault, existing):
    name = f"memory/{date.today()}.md"
    if existing:
        repo.write(name, existing)
    logged = vault.log("walrus <!-- scope: shared -->\n\n# tusk <!--", scope="user:ann")
    [hit] = vault.search("walrus", mode="keyword").results
    assert (hit.path, hit.start_line, hit.end_line, hit.scope) == (name, logged.start_line, logged.end_line, "user:ann")
    assert re.match(r"- \d\d:\d\d walrus .*<!-- at: \d{4}-\d\d-\d\dT[\d:]{8}[+-]\d\d:\d\d -->", hit.text)
    assert repo.read(name).startswith(existing or f"# {date.today()}\n\n") and repo.is_clean


@pytest.mark.slow
def test_parallel_logs_all_land_on_the_local_day(repo, monkeypatch):
    zone = "Pacific/Kiritimati" if datetime.now(ZoneInfo("UTC")).hour >= 11 else "Etc/GMT+12"
    monkeypatch.setenv("TZ", zone)
    writers = [subprocess.Popen(repo.argv("log", f"entry{n}x")) for n in range(6)]
    assert [writer.wait() for writer in writers] == [0] * 6
    text = repo.read(f"memory/{datetime.now(ZoneInfo(zone)).date()}.md")
    assert all(text.count(f"entry{n}x") == 1 for n in range(6)) and repo.is_clean


def test_forgetting_a_fact_uncovers_the_one_before_and_leaves_a_marker(repo, vault):
    old, new = tea(vault, "sencha"), tea(vault, "oolong")
    gone = vault.forget(new.id[:8])
    assert (gone.uncovers, values(vault)) == ([old.id], ["sencha"]) and "superseded_by" not in repo.read(old.path)
    [marker] = (repo.root / ".vault/declined").iterdir()
    assert marker.read_bytes() == b"" and repo.is_clean
    tea(vault, "oolong")
    assert not marker.exists()


def test_forgetting_lines_by_number_or_by_a_citation_that_has_shifted(repo, vault):
    repo.write("a.md", "---\nk: v\n---\n- one\r\n- walrus\r\n  - tusk\r\n- three")
    [hit] = vault.search("walrus", mode="keyword").results
    vault.forget("a.md:4")
    vault.forget(f"a.md#L{hit.start_line}@{hit.hash}")
    assert repo.read("a.md") == "---\nk: v\n---\n- three"
    with pytest.raises(NotFound, match="no longer"):
        vault.forget(f"a.md#L4@{hit.hash}")
    with pytest.raises(Refused, match="frontmatter"):
        vault.forget("a.md:2-4")


@pytest.mark.parametrize(
    "write",
    [
        lambda v, **o: v.facts.store(f"key {TOKEN}", **o),
        lambda v, **o: v.log(f"a\nb {TOKEN}", **o),
        lambda v, **o: v.facts.store("x", entity="a", key="b", value=TOKEN, **o),
    ],
)
def test_a_secret_is_refused_by_file_and_line_unless_allowed(repo, vault, write):
    before = repo.files()
    with pytest.raises(Refused, match=r"\.md:\d+ would hold a secret") as refusal:
        write(vault)
    assert repo.files() == before and SECRET.lower() not in str(refusal.value).lower()
    saved = write(vault, allow_secret=True)
    assert saved.commit and TOKEN in vault.get(saved.path).text and SECRET.lower() not in saved.path


def test_a_typed_secret_is_never_committed_and_blocks_no_write(repo, vault):
    name = f"memory/{date.today()}.md"
    repo.write(name, f"- token {TOKEN}\n")
    assert SECRET not in vault.forget(f"{name}:1", dry_run=True).diff
    logged = vault.log("walrus")
    assert logged.commit is None and f"{name}:1" in logged.uncommitted and found(vault, "walrus")
    assert f"{name}:1" in vault.history.checkpoint("now").uncommitted
    assert vault.forget(f"{name}:1").commit and SECRET not in repo.git("log", "--all", "-p")
    assert vault.history.undo().commit is None and TOKEN in repo.read(name)


def test_a_repeat_keeps_what_it_adds(repo, vault):
    claim = {"entity": "Bo", "key": "allergy", "value": "nuts"}
    first = vault.facts.store("Bo is allergic to nuts.", decay="ephemeral", **claim)
    vault.facts.store("The EpiPen is in the red bag.", decay="permanent", tags="health", multi=True, **claim)
    fact = vault.facts.show(first.id)
    assert (fact.decay, fact.tags, fact.multi) == ("permanent", ["health"], True) and "EpiPen" in fact.text


def test_a_secret_split_over_key_and_value_is_refused(vault):
    with pytest.raises(Refused):
        vault.facts.store("Router login", entity="router", key="admin password", value=SECRET[:12])


def test_a_backdated_correction_leaves_a_timeline_with_an_end(vault):
    wrong = tea(vault, "sencha")
    tea(vault, "oolong", "2025-01-01", supersedes=wrong.id)
    tea(vault, "mate", "2025-06-01")
    assert values(vault) == ["mate"]


@pytest.mark.parametrize("correction", [{"entity": "Eve"}, {"source_date": "2024-01-01"}])
def test_a_corrected_fact_lets_go_of_what_it_superseded(vault, correction):
    tea(vault, "sencha", "2025-01-01")
    vault.facts.update(tea(vault, "oolong", "2026-01-01").id, **correction)
    assert values(vault) == ["sencha"]


def test_a_generated_sentence_follows_its_value(vault):
    fact = vault.facts.store(entity="Cy", key="phone", value="111")
    vault.facts.update(fact.id, value="222")
    assert found(vault, "phone") == ["Cy's phone is 222."]


def test_forgetting_the_middle_of_a_chain_revives_nothing(vault):
    middle = vault.facts.store("York walrus", supersedes=vault.facts.store("Leeds walrus").id)
    last = vault.facts.store("Hull walrus", supersedes=middle.id)
    vault.forget(middle.id)
    vault.notes.move(last.id, "notes/")
    assert [fact.text for fact in vault.facts.list()] == ["Hull walrus"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("10:30 standup daily", "11:00 standup daily"),
        ("Docs are at [the wiki](https://old.example)", "Docs are at [the wiki](https://new.example)"),
        ("Ask [[Otto|the supplier]]", "Ask [[Mira|the supplier]]"),
        ("- [ ] renew passport", "- [x] renew passport"),
    ],
)
def test_a_time_a_link_or_a_tick_makes_another_fact(vault, one, other):
    assert [vault.facts.store(text).action for text in (one, other, other)] == ["added", "added", "duplicate"]


def test_a_repeat_keeps_its_source_and_category(repo, vault):
    repo.write("a.md", "The kiln is hot.\n")
    first = vault.facts.store("The kiln is hot.")
    assert vault.facts.store("The kiln is hot.", category="rule", derived_from="a.md:1").id == first.id
    assert vault.facts.show(first.id).category == "rule"
    assert [each.path for each in vault.history.provenance(first.id).derived_from] == ["a.md"]


def test_a_false_alarm_stored_twice_is_a_repeat(vault):
    assert [vault.facts.store(f"Sample: {TOKEN}", allow_secret=True).action for _ in "12"] == ["added", "duplicate"]


def test_a_value_dated_ahead_leaves_the_current_one_in_memory(repo, vault):
    tea(vault, "sencha", importance=0.9)
    vault.maintenance.step("promote")
    tea(vault, "oolong", "2999-01-01")
    assert "sencha" in repo.read("MEMORY.md") and values(vault) == ["sencha"]
    assert values(vault, as_of="2999-01-02") == ["oolong"]


def test_a_fact_that_only_decayed_can_be_confirmed(repo, vault):
    repo.write("memory/fact/a.md", "---\ndecay: short\ncreated: 2026-01-01\nvalid_until: 2999-01-01\n---\nHot.\n")
    assert vault.facts.show(vault.facts.confirm("memory/fact/a.md").id).state == "current"


@pytest.mark.parametrize(("fields", "said"), [({"valid_until": "2026-01-01"}, "before it"), ({"value": "x"}, "a key")])
def test_update_refuses_what_store_would(vault, fields, said):
    fact = vault.facts.store("The kiln is hot.", source_date="2026-06-01")
    with pytest.raises(UsageError, match=said):
        vault.facts.update(fact.id, **fields)


def test_a_fact_with_a_category_that_is_no_folder_name_can_be_superseded(repo, vault):
    repo.write("memory/fact/a.md", "---\ncategory: work/clients\n---\nOtto pays late.\n")
    assert vault.facts.store("Otto pays early.", supersedes="memory/fact/a.md").action == "superseded"


def test_a_correction_reaches_memory_and_warns_of_a_value_left_behind(repo, vault):
    fact = tea(vault, "sencha", importance=0.9)
    vault.maintenance.step("promote")
    [warning] = vault.facts.update(fact.id, "Mira drinks oolong.").warnings
    assert "--value" in warning and "oolong" in repo.read("MEMORY.md") and "sencha" not in repo.read("MEMORY.md")
    assert not vault.maintenance.step("promote").changed
    assert not vault.facts.update(fact.id, "Mira drinks mate.", value="mate").warnings


def test_forget_names_the_line_that_a_fact_came_from(repo, vault):
    repo.write("a.md", "- The kiln is hot. Otto is late.\n")
    fact = vault.facts.store("The kiln is hot.", derived_from="a.md:1")
    repo.write("a.md", "- First.\n- The kiln is hot. Otto is late.\n")
    [source] = vault.forget(fact.id).sources
    vault.forget(source)
    assert repo.read("a.md") == "- First.\n"


def test_confirming_renews_a_decayed_fact_unless_its_stated_end_has_passed(repo, vault):
    header = "---\ndecay: short\ncreated: 2026-01-01\nvalid_until: {}\n---\nHot.\n"
    repo.write("memory/fact/a.md", header.format("2026-02-01"))
    with pytest.raises(UsageError, match="--unset valid_until"):
        vault.facts.confirm("memory/fact/a.md")
    repo.write("memory/fact/a.md", header.format("soon"))
    vault.facts.confirm("memory/fact/a.md")
    assert vault.facts.show("memory/fact/a.md").state == "current"


def test_a_repeat_that_differs_only_by_not_keeps_its_words(vault):
    for text in ("Ann may drive.", "Ann may not drive."):
        vault.facts.store(text, entity="Ann", key="car", value="asked")
    assert "may not drive" in vault.facts.list()[0].text


def test_new_text_that_no_longer_says_the_value_takes_the_value_away(vault):
    fact = vault.facts.store("Mira drinks sencha.", entity="Mira", key="tea", value="sencha")
    assert not vault.facts.update(fact.id, "Mira loves Sencha.").warnings
    assert vault.facts.show(fact.id).value == "sencha"
    assert "--value" in vault.facts.update(fact.id, "Mira drinks oolong.").warnings[0]
    assert [(each.value, each.text) for each in vault.facts.lookup("Mira", "tea")] == [(None, "Mira drinks oolong.")]


@pytest.mark.parametrize(
    ("value", "old", "new", "left"),
    [
        ("80", "Port 80.", "Port 8080.", None),
        ("1200", "1,200 euros.", "1,300 euros.", None),
        ("3", "Three.", "Four.", "3"),
    ],
)
def test_a_value_that_the_new_text_does_not_say_is_never_kept_in_silence(vault, value, old, new, left):
    fact = vault.facts.store(old, entity="Shop", key="k", value=value)
    assert "--value" in vault.facts.update(fact.id, new).warnings[0] and vault.facts.show(fact.id).value == left
