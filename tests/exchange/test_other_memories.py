"""Imports from MCP's memory server and from mem0."""

import json

import pytest

from support.samples import TOKEN
from support.transcripts import jsonl

pytestmark = pytest.mark.usefixtures("no_model")

ENTITIES = [
    {"name": "Tern", "entityType": "service", "observations": ["Sends the invoices", "Listens on port 8140"]},
    {"name": "Inês", "entityType": "person", "observations": []},
]
RELATIONS = [{"from": "Inês", "to": "Tern", "relationType": "looks_after"}]
LINES = jsonl(*({"type": "entity"} | each for each in ENTITIES), *({"type": "relation"} | each for each in RELATIONS))
GRAPH = {"entities": ENTITIES, "relations": RELATIONS}
SAID = [
    "Inês (person)",
    "Inês looks after Tern",
    "Tern (service): Listens on port 8140",
    "Tern (service): Sends the invoices",
]
MEMORY = {
    "id": "3fa85f64-5717-4562-b3fc-2c963f66afa6",
    "memory": "Is vegetarian",
    "hash": "0cc175b9c0f1b6a831c399e269772661",
    "user_id": "ann",
    "agent_id": "cook",
    "metadata": {"source": {"app": "menu"}, "scope": "shared"},
    "categories": ["food and drink"],
    "created_at": "2025-11-01T02:13:32.828364-07:00",
    "updated_at": None,
    "expiration_date": None,
}


def imported(repo, content, *options, code=0):
    file = repo.root.parent / "export.json"
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return repo.json("import", file, *options, code=code)


def facts(repo):
    repo.run("export", "--out", out := repo.root.parent / "ours.jsonl")
    return sorted(map(json.loads, out.read_text().splitlines()), key=lambda row: row["text"])


def found_by(repo, scope, query):
    with repo.open() as vault:
        return [hit.text for hit in vault.seen_by(scope).search(query, mode="keyword").results]


@pytest.mark.parametrize(
    "content", [LINES, "\ufeff" + LINES.replace("\n", "\r\n\r\n"), GRAPH, json.dumps(GRAPH, indent=2)]
)
def test_each_observation_and_relation_becomes_a_fact_once(repo, content):
    assert imported(repo, content)["format"] == "memory graph"
    assert [each["text"] for each in facts(repo)] == SAID
    assert imported(repo, LINES)["imported"] == 0


def test_an_accent_in_either_normal_form_is_the_same_fact(repo):
    imported(repo, [{"name": "Ine\u0302s", "entityType": "person"}])
    assert imported(repo, [ENTITIES[1]], "--dedupe", "id")["imported"] == 0


def test_a_corrected_observation_does_not_come_back_and_another_scope_gets_its_own(repo):
    imported(repo, LINES)
    repo.run("update", facts(repo)[2]["id"], "--old", "8140", "9000")
    assert imported(repo, LINES)["imported"] == 0
    assert imported(repo, LINES, "--scope", "work")["imported"] == len(SAID)


def test_a_bad_part_of_a_graph_fails_alone_under_its_lines_number(repo):
    bad = {"name": "Kiln", "entityType": "tool", "observations": [f"Its token is {TOKEN}", {"a": 1}, "Is new"]}
    receipt = imported(repo, jsonl(bad, {"type": "relation", "from": "Kiln", "relationType": "heats"}) + "{", code=1)
    assert [each["row"] for each in receipt["failures"]] == [1, 1, 2, 3]
    assert [each["text"] for each in facts(repo)] == ["Kiln (tool): Is new"]


@pytest.mark.parametrize(
    "content", [{"results": [MEMORY]}, [MEMORY], jsonl(MEMORY), [{"count": 1, "results": [MEMORY]}]]
)
def test_a_memory_keeps_its_id_time_owner_and_metadata(repo, content):
    assert imported(repo, content)["ignored"] == []
    (fact,) = facts(repo)
    assert (fact["id"], fact["text"], fact["scope"]) == (MEMORY["id"], "ann: Is vegetarian", "user:ann")
    assert (fact["createdAt"], fact["tags"], fact["extra"]) == (1761988412828, ["food-and-drink"], {"agent_id": "cook"})
    assert "app: menu" in fact["nested"]
    assert imported(repo, content)["imported"] == 0


def test_users_stay_apart_even_with_equal_words_and_ids(repo):
    owners = [{"user_id": "ann"}, {"user_id": "Ann"}, {"user_id": 0}, {"agent_id": "ann"}]
    export = {"results": [{"id": "1", "memory": "Is vegetarian"} | each for each in owners]}
    assert "one scope would show them" in imported(repo, export, "--scope", "global", code=2)["error"]
    assert imported(repo, export)["imported"] == len(owners)
    for scope in ("user:ann", "user:Ann", "user:0", "agent:ann"):
        assert found_by(repo, scope, "vegetarian") == [f"{scope.partition(':')[2]}: Is vegetarian"]
    assert found_by(repo, "user:bo", "vegetarian") == []


def test_one_users_memories_can_become_the_owners_own(repo):
    imported(repo, [MEMORY], "--scope", "global")
    assert [(each["text"], each["scope"]) for each in facts(repo)] == [("Is vegetarian", "global")]


def test_an_expired_memory_does_not_hold_and_relations_are_counted(repo):
    export = {"results": [MEMORY | {"expiration_date": "2025-12-01"}], "relations": [{"source": "ann"}]}
    receipt = imported(repo, export)
    assert (receipt["expired"], receipt["unread_tables"]) == (1, {"relations": 1})


def test_what_was_deleted_in_openmemory_stays_out(repo):
    row = {"user_id": "k1", "state": "active", "category_ids": ["c1"]}
    memories = [row | {"id": "a", "content": "Likes tea"}, row | {"id": "b", "content": "Smokes", "state": "deleted"}]
    export = {
        "user": {"id": "k1", "user_id": "ann"},
        "categories": [{"id": "c1", "name": "food"}],
        "memories": memories,
    }
    assert imported(repo, export)["unread_tables"] == {"deleted memories": 1}
    assert [(each["text"], each["scope"], each["tags"]) for each in facts(repo)] == [
        ("ann: Likes tea", "user:ann", ["food"])
    ]
