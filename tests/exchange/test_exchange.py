import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support.folder import Folder
from support.samples import TOKEN
from vault_indexer import Vault
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool
from vault_indexer.errors import Refused, UsageError

ID = "3fa85f64-5717-4562-b3fc-2c963f66afa6"
ENGINE_ROW = {
    "id": ID,
    "text": "Glaze comes from Otto.",
    "category": "fact",
    "importance": 0.8,
    "importance_label": "must_remember",
    "scope": "pottery",
    "trust_tier": "user",
    "createdAt": 1772442000000,
}


@pytest.fixture
def outside(tmp_path):
    return Folder(tmp_path / "outside")


@pytest.fixture
def other(tmp_path):
    Vault.init(tmp_path / "other")
    with Vault.open(tmp_path / "other") as opened:
        yield opened


@pytest.fixture
def filled(repo, vault):
    for value, day in (("oolong", "2025-01-01"), ("sencha", "2025-06-01"), ("oolong", "2026-01-01")):
        tea = vault.facts.store(entity="Mira", key="tea", value=value, source_date=day)
    shop = vault.facts.store("Otto sells tea.", scope="pottery", tags=["shops"], importance=0.7, category="entity")
    vault.links.add(tea.id, shop.id, "depends_on")
    repo.write("memory/rule/Plain Note.md", "\ufeff---\r\nColour: [red, 'no']\r\n---\r\nWash up.\r\n\r\nAlways.\r\n")
    return vault


@pytest.mark.parametrize("name", ["out.jsonl", "out.json"])
def test_export_import_and_export_again_give_the_same_bytes(filled, other, outside, name):
    assert filled.export(outside.root / name).exported == 5
    assert other.import_facts(outside.root / name).imported == 5
    other.export(outside.root / f"again-{name}")
    assert outside.read(name) == outside.read(f"again-{name}")
    assert [each.value for each in other.facts.lookup("mira", as_of="2025-07-01")] == ["sencha"]
    [tea] = other.facts.lookup("mira")
    assert "depends_on" in str(other.links.list(tea.id))
    again = other.import_facts(outside.root / name)
    assert (again.imported, again.skipped, again.commit) == (0, 5, None)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.tuples(st.text(min_size=1).filter(str.strip), st.text(max_size=9)), min_size=1, max_size=5))
def test_any_text_survives_the_round_trip(tmp_path_factory, rows):
    place = Folder(tmp_path_factory.mktemp("trip"))
    place.write("0.jsonl", "".join(json.dumps({"text": text, "entity": entity}) + "\n" for text, entity in rows))
    for n in range(2):
        with Folder(place.root / f"vault{n}").open() as vault:
            vault.import_facts(place.root / f"{n}.jsonl")
            vault.export(place.root / f"{n + 1}.jsonl")
    assert place.read("1.jsonl") == place.read("2.jsonl")


def test_export_filters_masks_and_orders(repo, filled, outside):
    def rows(*flags):
        repo.run("export", "--out", outside.root / "out.jsonl", *flags)
        return [json.loads(line) for line in outside.read("out.jsonl").splitlines()]

    times = [row["createdAt"] or 0 for row in rows()]
    assert times == sorted(times)
    for flags in (("--scope", "pottery"), ("--category", "Entity", "--scope", "pottery")):
        assert [row["text"] for row in rows(*flags)] == ["Otto sells tea."]
    assert len(rows("--origin", "api")) == 4
    repo.write("memory/fact/token.md", f"The token is {TOKEN}\n")
    assert TOKEN not in str(rows()) and TOKEN in str(rows("--no-redact"))


def test_a_markdown_export_is_a_vault_and_clears_nothing(filled, other, outside):
    outside.write("mine.md", "Mine.\n")
    for _ in range(2):
        filled.export(outside.root, format="markdown")
    assert outside.read("mine.md") == "Mine.\n" and "oolong" in outside.read("MEMORY.md")
    assert outside.texts("sencha") == [] and other.import_facts(outside.root).imported == 5
    outside.write("MEMORY.md", outside.read("MEMORY.md") + "By hand.\n")
    with pytest.raises(Refused, match="not from an export"):
        filled.export(outside.root, format="markdown")


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps(ENGINE_ROW),
        "\ufeff\r\n" + json.dumps(ENGINE_ROW) + "\r\n\r\n",
        json.dumps([ENGINE_ROW], indent=2),
        json.dumps({"items": [ENGINE_ROW]}),
    ],
)
def test_mem_engine_rows_in_each_of_their_forms(vault, outside, saved):
    assert vault.import_facts(outside.write("in.json", saved)).rows == 1
    glaze = vault.facts.show(ID)
    assert (glaze.text, glaze.scope, glaze.importance, glaze.origin) == (ENGINE_ROW["text"], "pottery", 0.8, "import")
    assert glaze.created[:9] == "2026-03-0"


def test_a_bad_row_is_named_and_stops_no_other(repo, outside):
    rows = [
        '{"text": "One."}',
        "",
        "{oops",
        '{"text": ""}',
        f'{{"text": "{TOKEN}"}}',
        '{"text": "x", "category": ".."}',
    ]
    rows += ['{"text": "Old.", "decay": "short", "createdAt": 1600000000000}']
    source, commits = outside.write("in.jsonl", "\n".join(rows)), repo.git("rev-list", "--count", "HEAD")
    assert repo.json("import", source, "--dry-run", code=1)["imported"] == 2 and repo.is_clean
    receipt = repo.json("import", source, code=1)
    assert (receipt["imported"], receipt["expired"]) == (2, 1) and TOKEN not in str(receipt)
    assert [each["row"] for each in receipt["failures"]] == [3, 4, 5, 6]
    assert int(repo.git("rev-list", "--count", "HEAD")) == int(commits) + 1


@pytest.mark.parametrize(("dedupe", "imported"), [("none", 2), ("id", 1), ("id_text", 0)])
def test_an_import_only_adds(repo, vault, outside, dedupe, imported):
    vault.import_facts(outside.write("a.jsonl", json.dumps(ENGINE_ROW)))
    before = repo.files()
    rows = [ENGINE_ROW | {"text": "Other words."}, ENGINE_ROW | {"id": "another"}]
    assert vault.import_facts(outside.write("b.json", json.dumps(rows)), dedupe=dedupe).imported == imported
    assert before.items() <= repo.files().items() and vault.facts.show(ID).text == ENGINE_ROW["text"]


def database(path, **tables):
    with closing(sqlite3.connect(path)) as db, db:
        for name, rows in tables.items():
            db.execute(f"CREATE TABLE {name} ({', '.join({key for row in rows for key in row})})")
            for row in rows:
                db.execute(f"INSERT INTO {name} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


def test_all_that_hybrid_memory_keeps_comes_across_or_is_named(vault, outside):
    def row(id, **columns):
        return {"id": id, "created_at": 1700000000, **columns}

    recipe = json.dumps([{"tool": "exec", "args": {"command": "make glaze"}, "summary": "Mix it"}, {"tool": "read"}])
    database(
        outside.root / "facts.db",
        facts=[row(ID, text="The kiln takes 32 amps.", decay_class="short", expires_at=1700172800)],
        verified_facts=[{"fact_id": ID}],
        procedures=[
            row("p", task_pattern="Mix a\nglaze", recipe_json=recipe, success_count=1),
            row("q", task_pattern="Fire wet pots", recipe_json="not JSON", procedure_type="negative", failure_count=2),
        ],
        procedure_versions=[{"procedure_id": "p", "success_count": 4, "avoidance_notes": '["cold water"]'}],
        episodes=[
            row("e", event="A shelf broke.", outcome="failure", timestamp=1690000000, procedure_id="q")
            | {"context": "It was damp.", "scope": "user", "scope_target": "otto"}
        ],
        organizations=[row("o", display_name="Elm Clay")],
        contacts=[row("c", display_name="Pia", email="pia@example.org", aliases_json='["P"]', primary_org_id="o")],
        reinforcement_log=[{"id": 1}],
        facts_fts_data=[{"id": 1}],
    )
    database(outside.root / "edicts.db", edicts=[row("d", text="Never fire overnight.", ttl="never")])
    receipt = vault.import_facts(outside.root / "facts.db")
    assert (receipt.imported, receipt.failed, receipt.expired) == (7, 0, 0)
    assert receipt.unread_tables == {"reinforcement_log": 1} and vault.facts.show(ID).state == "current"
    [mixing] = vault.procedures.list()
    assert (mixing.title, mixing.items("successes")) == ("Mix a glaze", [4]) and "cold water" in mixing.notes
    assert mixing.items("steps") == ['Mix it: exec {"command": "make glaze"}', "read"]
    assert vault.procedures.show("Fire wet pots").status == "retired"
    assert [each.title for each in vault.contacts.show("Elm Clay").people] == ["Pia"]
    assert vault.contacts.show("P").items("email") == ["pia@example.org"]
    [episode], [edict] = vault.facts.list(category="episode"), vault.facts.list(tier="hot")
    assert (episode.scope, episode.created[:7]) == ("user:otto", "2023-07") and "damp" in episode.text
    assert "overnight" in edict.text and vault.import_facts(outside.root / "facts.db").skipped == 7


def test_hybrid_memorys_database_is_read_with_its_history_and_left_as_it_is(vault, outside):
    now, (old, new, mine, brief) = int(time.time()), (f"{n}{ID[1:]}" for n in range(4))
    tea = {"entity": "Mira", "key": "tea", "category": "preference"}
    rows = [
        {"id": old, "text": "Mira drinks sencha.", "value": "sencha", "created_at": 1700000000, **tea}
        | {"superseded_at": 1750000000, "superseded_by": new, "valid_until": 1750000000},
        {"id": new, "text": "Mira drinks oolong.", "value": "oolong", "created_at": 1750000000, **tea}
        | {"supersedes_id": old, "tags": "drinks,home"},
        {"id": mine, "text": "Otto sells it.", "scope": "user", "scope_target": "otto", "created_at": now}
        | {"decay_class": "stable", "expires_at": now + 90 * 86400},
        {"id": brief, "text": "Rain.", "decay_class": "short", "created_at": 1700000000, "expires_at": 1700172800},
        {"id": "c", "text": "hunter2", "entity": "Credentials", "created_at": now},
    ]
    links = [{"source_fact_id": mine, "target_fact_id": new, "link_type": "DEPENDS_ON"}]
    database(outside.root / "facts.db", facts=rows, memory_links=links)
    before = outside.files()
    receipt = vault.import_facts(outside.root / "facts.db")
    assert (receipt.imported, receipt.failed, receipt.expired) == (4, 1, 1) and outside.files() == before
    assert [(each.value, each.tags) for each in vault.facts.lookup("Mira")] == [("oolong", ["drinks", "home"])]
    assert [each.value for each in vault.facts.lookup("Mira", as_of="2024-06-01")] == ["sencha"]
    assert (vault.facts.show(mine).scope, vault.facts.show(mine).decay) == ("user:otto", "stable")
    assert "depends_on" in str(vault.links.list(mine))


def test_hybrid_memorys_markdown_export(vault, outside):
    outside.write("MEMORY.md", "# Long-Term Memory Index\n")
    outside.write("manifest.json", '{"exportedAt": "2026-03-02T12:00:00.000Z"}')
    outside.write("memory/preference/drinks/Mira-drinks.-3fa85f64.md", "Mira's tea is oolong.\n\nMira drinks it daily.")
    assert vault.import_facts(outside.root).imported == 1 and vault.import_facts(outside.root).imported == 0
    tea = vault.facts.show("3fa85f64")
    assert (tea.text, tea.value, tea.tags, tea.category) == (
        "Mira drinks it daily.",
        "oolong",
        ["drinks"],
        "preference",
    )


def test_the_agents_tools_are_opt_in_and_stay_in_their_folder(filled, other, outside, tmp_path):
    policy = Policy(exchange_folder=str(outside.root))
    with pytest.raises(UsageError, match="no such tool"):
        call_tool(filled, Policy(), "memory_export", {"file": "a.jsonl"})
    (outside.root / "link").symlink_to(tmp_path)
    for name in ("../a.jsonl", str(tmp_path / "a.jsonl"), "link/a.jsonl"):
        for tool in ("memory_export", "memory_import"):
            with pytest.raises(Refused, match="outside"):
                call_tool(filled, policy, tool, {"file": name})
    assert call_tool(filled, policy._replace(scope="work"), "memory_export", {"file": "a.jsonl"})["exported"] == 4
    assert call_tool(other, policy, "memory_import", {"file": "a.jsonl"})["imported"] == 4
    with pytest.raises(Refused, match="does not exist yet"):
        call_tool(filled, policy, "memory_export", {"file": "a.jsonl"})


def test_what_is_left_out_is_named(repo, vault, outside):
    repo.write(
        "memory/fact/a.md", "---\nt: a: b\nplace:\n  street: Elm\n---\nA party.\n\nBudget <!-- scope: user:ann -->\n"
    )
    assert vault.export(outside.root / "a.jsonl", scope="global").flattened == ["memory/fact/a.md"]
    assert "party" in outside.read("a.jsonl") and "Budget" not in outside.read("a.jsonl")
    receipt = vault.import_facts(outside.write("b.jsonl", '{"id": 1, "text": "x", "Book": 1}\n{"id": 1, "text": "y"}'))
    assert receipt.ignored == ["book"] and [each.row for each in receipt.failures] == [2]


def test_records_of_one_title_are_no_duplicates(vault, other, outside):
    vault.tasks.add("Pay the rent", due="2027-01-03")
    other.tasks.add("Pay the rent", status="done")
    vault.export(outside.root / "a.jsonl")
    other.import_facts(outside.root / "a.jsonl")
    assert [each.fields for each in other.tasks.list()] == [{"due": "2027-01-03"}]


def test_a_second_markdown_export_moves_what_has_ended(vault, tmp_path):
    for city in ("Oslo", "Rome"):
        vault.facts.store(entity="Ann", key="city", value=city)
        vault.export(tmp_path / "out", format="markdown")
    [oslo] = (tmp_path / "out").rglob("*oslo*")
    assert oslo.is_relative_to(tmp_path / "out/archive")


def test_a_repeated_markdown_export_drops_what_was_forgotten_and_nothing_of_another_export(vault, other, outside):
    nuts, rule = vault.facts.store("Mira cannot eat peanuts."), vault.facts.store("Wash up.", category="rule")
    theirs = other.facts.store("From another vault.")
    other.export(outside.root, format="markdown")
    vault.export(outside.root, format="markdown")
    vault.forget(nuts.id)
    assert vault.export(outside.root, format="markdown").left_over == [theirs.path]
    assert b"peanuts" not in b"".join(file.read_bytes() for file in outside.root.rglob("*") if file.is_file())
    assert rule.path in vault.export(outside.root, format="markdown", category="fact").left_over


NESTED = "Address: &home\n  street: Elm\n  number: 7\nguests:\n- Otto\n- {name: Mira, at: *home}\n"


@pytest.mark.parametrize("format", ["jsonl", "markdown"])
def test_nested_frontmatter_survives_an_export(repo, vault, other, outside, format):
    repo.write("memory/fact/a.md", f"\ufeff---\n{NESTED}colour: red\n---\nA party.\n".replace("\n", "\r\n"))
    assert vault.export(outside.root / "out", format=format).flattened == []
    assert other.import_facts(outside.root / "out").ignored == []
    arrived = yaml.safe_load(Folder(Path(other.root)).read("memory/fact/a.md").split("---\n")[1])
    assert yaml.safe_load(NESTED + "colour: red").items() <= arrived.items()
    for name, each in (("1.jsonl", vault), ("2.jsonl", other)):
        each.export(outside.root / name)
    assert outside.read("1.jsonl") == outside.read("2.jsonl")


def test_a_secret_in_nested_frontmatter_is_masked(repo, vault, outside):
    repo.write("memory/fact/a.md", f"---\nshop:\n  name: Elm\n  access: {TOKEN}\n---\nA shop.\n")
    assert vault.export(outside.root / "a.jsonl").redacted == 1
    assert TOKEN not in outside.read("a.jsonl") and "Elm" in outside.read("a.jsonl")


@pytest.mark.parametrize("nested", ["scope: shared", "a: {b: c}\n---\nText.", "supersedes: [x, {y: z}]", "a: [", "a"])
def test_a_rows_nested_yaml_sets_no_key_of_ours(vault, outside, nested):
    row = {"id": ID, "text": "x", "format": 1, "nested": nested}
    [failure] = vault.import_facts(outside.write("in.jsonl", json.dumps(row))).failures
    assert "nested" in failure.reason


def test_a_second_markdown_export_names_an_edited_file_of_a_forgotten_fact(repo, vault, outside):
    path = vault.facts.store("Mira is allergic to peanuts.").path
    outside.write("memory/mine.md", "Not from an export.\n")
    assert vault.export(outside.root, format="markdown").left_over == []
    vault.forget(path)
    outside.write("memory/my copy.md", outside.read(path))
    outside.write(path, outside.read(path).replace("\n", "\r\n"))
    assert vault.export(outside.root, format="markdown").left_over == [path]
    assert path in repo.run("export", "--format", "markdown", "--out", outside.root).stderr
    assert "peanuts" in outside.read(path) and "peanuts" not in outside.read("MEMORY.md")
    (outside.root / path).unlink()
    assert vault.export(outside.root, format="markdown").left_over == []
    assert "peanuts" not in outside.read(".vault-export")


@pytest.mark.parametrize("content", ['{\n  "name": "shop"\n}\n', '{"text": "A log of another tool."}\n', "[1]"])
@pytest.mark.parametrize("name", ["package.json", "rows.jsonl", "notes.txt"])
def test_export_replaces_no_file_but_an_earlier_export(filled, outside, name, content):
    outside.write(name, content)
    with pytest.raises(Refused, match="give a new name"):
        filled.export(outside.root / name)
    assert outside.read(name) == content
    (outside.root / name).unlink()
    assert [filled.export(outside.root / name, category=each).exported for each in ("none", "rule", "rule")] == [
        0,
        1,
        1,
    ]


def test_export_takes_no_dash_for_a_name(repo):
    assert "stdout" in repo.run("export", "--out", "-", code=2).stderr


@pytest.mark.parametrize("value", [TOKEN, f"{TOKEN} for the shop", f"[one, {TOKEN}]"])
def test_a_secret_in_frontmatter_is_masked_or_kept_as_asked(repo, vault, outside, value):
    repo.write("memory/fact/key.md", f"---\nentity: shop\nkey: token\nvalue: {value}\n---\nThe shop has a token.\n")
    assert vault.export(outside.root / "masked.jsonl").redacted == 1
    assert vault.export(outside.root / "whole.jsonl", redact=False).redacted == 0
    assert outside.read("whole.jsonl").replace(TOKEN, "[secret]") == outside.read("masked.jsonl")
    assert TOKEN in outside.read("whole.jsonl")


def test_export_names_a_fact_that_it_could_not_read(repo, outside):
    repo.write("memory/fact/cafe.md", "x")
    (repo.root / "memory/fact/cafe.md").write_bytes("Café at nine.".encode("latin-1"))
    assert "memory/fact/cafe.md" in repo.run("export", "--out", outside.root / "out.jsonl").stderr


def test_the_receipt_says_what_an_import_ends_and_what_it_passed_over(repo, vault, outside):
    home = vault.facts.store(entity="Otto", key="home", value="Oslo", source_date="2025-01-01")
    rows = [
        {"text": "Otto lives in Rome.", "entity": "Otto", "key": "home", "value": "Rome", "createdAt": 1772442000000},
        {"id": home.id, "text": "Otto has a boat."},
    ]
    outside.write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    receipt = repo.json("import", outside.root / "rows.jsonl")
    assert (receipt["imported"], receipt["superseded"], receipt["differing"]) == (1, [home.id], 1)


def test_a_repeated_export_keeps_the_last_good_copy_of_a_damaged_fact(repo, vault, outside):
    path = vault.facts.store("Open at nine.").path
    vault.export(outside.root, format="markdown")
    repo.write(path, repo.read(path).encode() + b"caf\xe9\n")
    assert vault.export(outside.root, format="markdown").unreadable == [path] and "nine" in outside.read(path)


@pytest.mark.parametrize("key", ["value", "Tags", "category"])
def test_a_nested_value_under_a_key_of_ours_survives_under_another_name(repo, vault, other, outside, key):
    repo.write("memory/fact/a.md", f"---\n{key}:\n  street: Elm\noriginal_value: kept\n---\nA party.\n")
    assert vault.export(outside.root / "a.jsonl").flattened == []
    other.import_facts(outside.root / "a.jsonl")
    arrived = yaml.safe_load(Folder(Path(other.root)).read("memory/fact/a.md").split("---\n")[1])
    assert {"street": "Elm"} in arrived.values() and arrived["original_value"] == "kept"
    other.export(outside.root / "b.jsonl")
    assert outside.read("a.jsonl") == outside.read("b.jsonl")
