import base64
import json
import shutil
import subprocess
import zlib
from contextlib import suppress
from datetime import date
from pathlib import Path

import pyrage
import pytest

from support.git import converge
from support.processes import watching
from support.samples import SECRET, TOKEN
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool
from vault_indexer.errors import Refused
from vault_indexer.write.leaks import secrets_in

# No rule would take it for a secret, so nothing masks it: only keeping it out will do.
VALUE = "correct horse zebrafish staple"


def everything_kept(repo, home):
    """Every file of the vault and of this device, and every git object, unpacked."""
    objects = subprocess.run(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=repo.root, capture_output=True)
    kept = [objects.stdout]
    for file in (each for folder in (repo.root, home) for each in folder.rglob("*") if each.is_file()):
        kept.append(file.read_bytes())
        with suppress(zlib.error, ValueError):
            edits = json.loads(zlib.decompress(kept[-1]))["edits"]
            kept += [base64.b64decode(side) for _, *sides in edits for side in sides if side]
    return b"\n".join(kept)


def test_a_stored_value_is_nowhere_in_the_clear(repo, vault, home):
    with (home.parent / "sidecar.log").open("w") as log, watching(repo, stderr=log):
        said = [repo.run("credential", "set", "shop", "--url", "https://example.org", stdin=f"{VALUE}\r\n")]
        said += [repo.run("credential", "set", "Shop", "--dry-run", stdin=VALUE)]
        said += [
            repo.run("credential", "set", "shop", VALUE, code=2),
            repo.run("credential", "set", "shop", f"--{VALUE}", code=2),
        ]
        for command in ("index", "maintain", "doctor", "context", "history", "credential list", "credential show shop"):
            said.append(repo.run(*command.split()))
        repo.run("export", "--no-redact", "--out", home / "out.jsonl")
        repo.run("backup", home / "backup")
    answers = [call_tool(vault, Policy(), "memory_records", {"kind": "credential", "id": id}) for id in ("", "shop")]
    answers.append(call_tool(vault, Policy(), "memory_get", {"path": vault.credentials.revisions("shop")[0].path}))
    assert "AGE" not in str(answers)
    kept = everything_kept(repo, home.parent) + str([answers, [each.stdout + each.stderr for each in said]]).encode()
    assert b"example.org" in kept and b"zebrafish" not in kept and repo.texts("zebrafish") == []
    assert repo.run("credential", "get", "shop").stdout == f"{VALUE}\n"
    with pytest.raises(Refused, match="only the owner"):
        vault.seen_by("work").credentials.get("shop")


def test_revisions_can_be_read_restored_and_removed(repo, vault):
    for value in ("first", "zwei\nZeilen ü\n"):
        vault.credentials.set("shop", value)
    assert [vault.credentials.get("shop", n) for n in (None, 1)] == ["zwei\nZeilen ü\n", "first"]
    repo.run("credential", "restore", "shop", 1)
    assert repo.json("credential", "get", "shop") == {"value": "first"}
    assert len(repo.json("credential", "revisions", "shop")["results"]) == 3
    assert "--yes" in repo.run("credential", "remove", "shop").stdout and vault.credentials.list()
    repo.run("credential", "remove", "shop", "--yes")
    assert not [path for path in repo.files() if path.endswith(".age")] and repo.is_clean
    vault.history.undo()
    assert vault.credentials.get("shop") == "first"


@pytest.mark.skipif(not shutil.which("age"), reason="age is not on PATH")
def test_a_value_opens_with_the_age_program_alone(repo, vault):
    vault.credentials.set("shop", VALUE)
    key, [revision] = Path(vault.credentials.key_file), vault.credentials.revisions("shop")
    assert subprocess.check_output(["age", "-d", "-i", key, repo.root / revision.path], text=True) == VALUE
    assert key.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("key", "message"),
    [(None, "has no key"), ("junk", "not an age key"), (str(pyrage.x25519.Identity.generate()), "does not open")],
    ids=["missing", "damaged", "wrong"],
)
def test_a_missing_or_wrong_key_overwrites_nothing(repo, vault, key, message):
    vault.credentials.set("shop", VALUE)
    file, before = Path(vault.credentials.key_file), repo.files()
    file.write_text(key) if key else file.unlink()
    for command in ("get shop", "set shop", "set other", "restore shop 1"):
        assert message in repo.run("credential", *command.split(), stdin="new", code=1).stderr
    assert repo.files() == before and (file.read_text() if file.exists() else None) == key


def test_a_key_inside_the_vault_is_refused(repo):
    repo.run("config", "set", "records.key_file", repo.root / "key.txt")
    assert "inside the vault" in repo.run("credential", "set", "shop", stdin=VALUE, code=1).stderr


def test_a_second_device_is_added_by_its_public_key(devices, tmp_path):
    one, other = devices
    other.run("config", "set", "records.key_file", tmp_path / "laptop.key")
    one.run("credential", "set", "shop", stdin="first")
    converge(*devices)
    key = other.json("credential", "device", "key")["key"]
    assert f"device add {key}" in other.run("credential", "get", "shop", code=1).stderr
    one.run("credential", "device", "add", key)
    converge(*devices)
    assert other.json("credential", "get", "shop")["value"] == "first"

    for device, value in ((one, "second"), (other, "third")):
        device.run("credential", "set", "shop", stdin=value)
        device.run("credential", "set", "bank", stdin=value)
    assert converge(*devices) == []
    for device in devices:
        with device.open() as vault:
            assert {vault.credentials.get("shop", n) for n in (1, 2, 3)} == {"first", "second", "third"}
            assert len(vault.credentials.list()) == 2

    assert "on two devices at once" in one.run("doctor").stdout
    one.run("credential", "device", "remove", key)
    converge(*devices)
    assert "does not open" in other.run("credential", "get", "shop", code=1).stderr


def test_a_device_that_somebody_slipped_into_the_vault_gets_nothing(repo, vault):
    vault.credentials.set("shop", "first")
    stranger = str(pyrage.x25519.Identity.generate().to_public())
    repo.write(f".vault/credentials/devices/{stranger}", "")
    with pytest.raises(Refused, match="has not accepted"):
        vault.credentials.set("shop", "second")
    with pytest.raises(Refused, match="has not accepted"):
        vault.credentials.add_device(str(pyrage.x25519.Identity.generate().to_public()))
    assert stranger in str(repo.json("doctor")["checks"])
    vault.credentials.remove_device(stranger)
    vault.credentials.set("shop", "second")
    assert [each.this for each in vault.credentials.devices()] == [True]


def test_migrate_moves_secrets_into_the_store_and_says_which_to_rotate(repo, vault, home):
    repo.write("old.md", "The database is at postgres://app:hunter2hunter2@db/shop\n")
    repo.commit_all()
    repo.write("bare.md", "Type hunter2hunter2, not hunter2hunter2-old.\n")
    repo.write("new.md", f"\ufeff---\r\ntoken: {TOKEN}\r\n---\r\nUse {TOKEN} to deploy.\r\n")
    repo.write(f"memory/{date.today()}.md", f"- Tried {TOKEN}\n")
    vault.log("This leaves a record for undo, with the line above in it.")
    assert "vault credential migrate" in repo.run("doctor", code=1).stdout
    preview = repo.run("credential", "migrate", "--dry-run").stdout
    assert SECRET not in preview and "hunter2," not in preview and not Path(vault.credentials.key_file).exists()

    done = repo.run("credential", "migrate")
    assert "must be rotated" in done.stdout and "old.md:1" in done.stderr and "new.md" not in done.stderr
    stored = {vault.credentials.get(each.id): f"[[{each.path[:-3]}]]" for each in vault.credentials.list()}
    assert repo.read("new.md") == f"\ufeff---\r\ntoken: {stored[TOKEN]}\r\n---\r\nUse {stored[TOKEN]} to deploy.\r\n"
    assert repo.read("old.md") == f"The database is at postgres://app:{stored['hunter2hunter2']}@db/shop\n"
    assert repo.read("bare.md") == f"Type {stored['hunter2hunter2']}, not hunter2hunter2-old.\n"
    assert repo.json("doctor")["overall"] != "unhealthy" and repo.is_clean and len(stored) == 2
    assert SECRET.encode() not in everything_kept(repo, home)
    assert not repo.json("credential", "migrate")["changed"]


def test_ciphertext_that_happens_to_read_like_a_secret_is_none():
    armoured = f"-----BEGIN AGE ENCRYPTED FILE-----\n{'AKIA' + 'Q7RT2MXV5KLP3WZN'}\n-----END AGE ENCRYPTED FILE-----\n"
    assert secrets_in(armoured.encode()) == []
    assert secrets_in(f"A note.\n{armoured}".encode())
