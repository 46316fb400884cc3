import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support.processes import run_killed_at
from vault_indexer.conversations.state import REQUEST, States, key_of
from vault_indexer.edits.drafts import Draft, Drafts
from vault_indexer.errors import StoreUnavailable
from vault_indexer.recall.ledger import Ledger
from vault_indexer.records.keys import Keys
from vault_indexer.sync.state import sync_status
from vault_indexer.system import store_file, working_copy
from vault_indexer.system.store import DeviceStore
from vault_indexer.upkeep.state import UpkeepState

pytestmark = pytest.mark.usefixtures("no_model")


@pytest.fixture
def store(notes):
    return DeviceStore(str(notes.root))


@pytest.fixture
def state(notes):
    return Path(working_copy.state_folder(str(notes.root)))


def bytes_in(state):
    """Read by another process, since closing a file here would drop this one's locks on it."""
    return subprocess.run(["cat", *state.glob("device.db*")], capture_output=True, check=True).stdout


def test_records_are_kept_by_kind_and_key_in_the_order_of_writing(store):
    store.put("pots", {"shop/b": [1], "shop/a": {"glaze": "青"}, "yard/a": None})
    store.put("kilns", {"shop/a": 3})
    assert list(store.values("pots", "shop/").items()) == [("shop/b", [1]), ("shop/a", {"glaze": "青"})]
    store.keep_newest("pots", 2)
    store.delete("pots", ["yard/a", "never there"])
    assert list(store.values("pots")) == ["shop/a"]
    store.expire("pots", -1)
    assert store.kinds() == ["kilns"]


def test_only_the_owner_can_read_it_and_deleted_text_is_gone(notes, store, state):
    DeviceStore(str(notes.root), hurried=True).put("pots", {"short": "narcolepsy", "long": "narcolepsy " * 5000})
    assert b"narcolepsy" in bytes_in(state)
    assert {file.stat().st_mode & 0o077 for file in (state, *state.iterdir())} == {0}
    store.put("pots", {"long": "other words"})
    store.delete("pots", ["short"])
    assert b"narcolepsy" not in bytes_in(state)


def test_processes_that_start_at_once_lose_no_write(notes, store):
    code = (
        "import sys; from vault_indexer.system.store import DeviceStore\n"
        "for n in range(20): DeviceStore(sys.argv[1]).put('pots', {f'{sys.argv[2]} {n}': n})"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code, notes.root, name]) for name in "abcd"]
    assert [each.wait() for each in processes] == [0] * 4
    assert len(store.values("pots")) == 80


def test_a_write_waits_while_another_process_empties_the_log(store, state):
    store.put("pots", {"a": "celadon"})
    code = (  # SQLite's checkpoint lock is byte 121 of this file.
        "import fcntl, sys, time\n"
        "fcntl.lockf(file := open(sys.argv[1], 'r+b'), fcntl.LOCK_EX, 1, 121); print(flush=True); time.sleep(0.3)"
    )
    with subprocess.Popen([sys.executable, "-c", code, state / "device.db-shm"], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        store.delete("pots", ["a"])
    assert b"celadon" not in bytes_in(state)


def test_a_damaged_store_is_set_aside_and_reported_while_recall_goes_on(repo, vault, store, state):
    vault.facts.store("The spare key is under the fern.")
    store.put("pots", {"a": "celadon"})
    store_file.close()
    file = state / store_file.FILE
    file.write_bytes(damaged := b"garbage" + file.read_bytes()[7:])
    assert "fern" in vault.conversation("one").prompt("Where is the spare key?")
    assert len(vault.receipts()) == 1
    assert (state / store_file.SET_ASIDE).read_bytes() == damaged
    assert "the device store was damaged" in repo.run("doctor").stdout


def test_a_garbled_value_costs_only_its_own_record(store, state):
    store.put("pots", {"a": "celadon", "b": "tenmoku"})
    store_file.close()
    file = state / store_file.FILE
    file.write_bytes(file.read_bytes().replace(b'"celadon', b"?celadon"))
    assert store.values("pots") == {"b": "tenmoku"}


def test_damage_does_not_make_a_stranger_a_trusted_device(repo, vault, state):
    keys = Keys(vault.root, vault.config.settings.records)
    keys.accept([keys.public_key()])
    repo.write(f".vault/credentials/devices/{keys.public_key()}", "")
    repo.write(f".vault/credentials/devices/{(stranger := 'age1' + 'q' * 58)}", "")
    store_file.close()
    (state / store_file.FILE).write_bytes(b"garbage" * 1000)
    assert keys.strangers() == [stranger]


def test_a_newer_store_is_refused_and_left_alone_while_recall_goes_on(repo, vault, store, state):
    vault.log("The spare key is under the fern.")
    store.put("pots", {"a": 1})
    store_file.close()
    with closing(sqlite3.connect(state / store_file.FILE)) as db:
        db.execute("PRAGMA user_version = 2")
    before = bytes_in(state)
    assert "upgrade vault-indexer" in repo.run("proposals", "list", code=1).stderr
    assert "upgrade vault-indexer" in repo.run("doctor", code=1).stdout
    assert "fern" in vault.conversation("one").prompt("Where is the spare key?")
    assert "fern" in vault.conversation("two").start()
    with pytest.raises(StoreUnavailable):
        vault.forget(about="fern")
    assert bytes_in(state) == before


LEDGERS_OF_BOTH_RELEASES = """
CREATE TABLE receipts (id INTEGER PRIMARY KEY, receipt TEXT);
CREATE TABLE uses (fact TEXT, day TEXT, PRIMARY KEY (fact, day)) WITHOUT ROWID;
CREATE TABLE given (conversation TEXT, key TEXT, at REAL, PRIMARY KEY (conversation, key)) WITHOUT ROWID;
CREATE TABLE conversations (conversation TEXT PRIMARY KEY, started REAL, at REAL) WITHOUT ROWID;
CREATE TABLE requests (conversation TEXT, words TEXT, scope TEXT, project TEXT, at REAL, is_settled INTEGER);
INSERT INTO receipts VALUES (1, '{"at": "2026-03-02T09:00:00+01:00", "questions": ["kiln"]}'), (2, 'damaged');
INSERT INTO uses VALUES ('fact', '2026-03-01'), ('fact', '2026-03-02');
INSERT INTO given VALUES ('talk', 'entry', 5);
INSERT INTO conversations VALUES ('talk', 1, 5);
INSERT INTO requests VALUES ('talk', 'waits', NULL, '', 5, 0), ('talk', 'logged', NULL, '', 4, 1);
CREATE TABLE heard (conversation TEXT, line TEXT, scope TEXT, at REAL, is_settled INTEGER);
INSERT INTO heard VALUES ('old', 'User asked to remember: it', 'work', 6, 0), ('old', 'User decision: x', NULL, 6, 0);
"""
UPKEEP_OF_0_1_0 = """
CREATE TABLE kept (shelf TEXT, name TEXT, value TEXT, PRIMARY KEY (shelf, name)) WITHOUT ROWID;
INSERT INTO kept VALUES ('runs', 'tier', '{"last_run": "2026-03-02"}'), ('answers extract', 'a', '"narcolepsy"');
"""
FILES_OF_0_2_0 = {
    "drafts/ab.json": '["a.md", "", "Much work."]',
    "drafts/damaged.json": "[1]",
    "hand-overs/shop@67cf428c/7692c3ad.md": "---\nat: 2026-03-02T09:00:00+01:00\n---\nThe cart is half done.\n",
    "hand-overs/1234.private": "",
    "hand-overs/forgot": "5.0",
    "sync.json": json.dumps({"last_failure": "offline"}),
    "accepted-devices": "age1a\nage1b",
    "device": "a1b2c3",
    "backlog-counted": "",
}


@pytest.mark.parametrize("kill_at", [None, "store:migrating", "store:migrated", "store:earlier-removed"])
def test_the_stores_of_earlier_releases_are_taken_in_whole_and_removed(notes, store, state, kill_at):
    for name, script in (("recall.db", LEDGERS_OF_BOTH_RELEASES), ("upkeep.db", UPKEEP_OF_0_1_0)):
        with closing(sqlite3.connect(state / name)) as db:
            db.executescript(script)
    for name, text in FILES_OF_0_2_0.items():
        (state / name).parent.mkdir(parents=True, exist_ok=True)
        (state / name).write_text(text)
    if kill_at:
        number = ["store:migrating", "store:migrated", "store:earlier-removed"].index(kill_at) + 1
        assert run_killed_at(notes, number, "proposals", "list") == kill_at
    root = str(notes.root)
    ledger, states = Ledger(root), States(root)
    assert [each["questions"] for each in ledger.receipts()] == [["kiln"]]
    assert ledger.last_uses() == {"fact": "2026-03-02"}
    assert list(ledger.given("talk")) == ["entry"]
    waiting = [(each.conversation, each.words, each.scope, each.at) for each in states.unwritten(REQUEST)]
    assert waiting == [(key_of("talk"), "waits", None, 5), (key_of("old"), "it", "work", 6)]
    assert not ledger.is_due("backlog counted", 60)
    assert UpkeepState(root).status("tier").last_run == "2026-03-02"
    assert Drafts(root).all() == [Draft("a.md", "", "Much work.")]
    assert sync_status(root).last_failure == "offline"
    assert store.get("accepted devices", "") == ["age1a", "age1b"]
    assert store.get("device", "name") == "a1b2c3"
    assert states.of("1234").is_private
    with notes.open() as vault:
        assert [each.words for each in vault.hand_overs()["shop@67cf428c"]] == ["The cart is half done."]
    assert not any((state / name).exists() for name in store_file.EARLIER_STORES)
    assert b"narcolepsy" not in bytes_in(state)
