"""Whatever happens to the index, the outcome is the right answer or a clear error."""

import itertools
import random
import resource
import shutil
import signal
import subprocess

import pytest

from support.processes import run_killed_at
from support.samples import FILLER
from vault_indexer.errors import VaultError
from vault_indexer.index import seal

QUERIES = [("kiln", "keyword"), ("amber", "keyword"), ("roses yard", "keyword"), ("which medicine", "vector")]


def answers(notes):
    with notes.open() as vault:
        status = vault.index()
        found = [vault.search(query, 100, mode) for query, mode in QUERIES]
    assert [each.degraded for each in found] == [None] * len(QUERIES)
    places = [sorted((r.path, r.start_line, r.text) for r in each.results) for each in found]
    return status.files, status.entries, status.pending_vectors, places, found[-1].results[0].text


def fill(notes):
    notes.write("a.md", f"{FILLER}- amber\n")
    notes.write("b.md", "- The physician prescribed antibiotics.\n")
    notes.write("gone.md", "- The old kiln.\n")
    for number in range(20):
        notes.write(f"more/{number}.md", f"Shelf {number} is empty.\n")


def edit(notes):
    notes.write("a.md", f"{FILLER}- The kiln is set to cone six.\n")
    (notes.root / "gone.md").unlink()


@pytest.mark.slow
@pytest.mark.parametrize("first_run", [True, False], ids=["first index", "update"])
def test_a_kill_at_each_commit_point_ends_as_an_uninterrupted_run(notes, tmp_path, first_run):
    def prepare():
        shutil.rmtree(notes.index_folder, ignore_errors=True)
        fill(notes)
        if not first_run:
            notes.index()
        edit(notes)

    prepare()
    expected, hit = answers(notes), []
    for number in itertools.count(1):
        prepare()
        if not (point := run_killed_at(notes, number, "index")):
            break
        hit.append(point)
        assert answers(notes) == expected, point
    parts = ("catalog", "entries", "notes", "vectors")
    assert set(hit) >= {"seal:before-press", *(f"{p}:{step}" for p in parts for step in ("before-commit", "committed"))}


@pytest.mark.slow
def test_a_kill_while_vectors_are_compacted_loses_none(notes):
    notes.write("a.md", "".join(f"- w{number}\n" for number in range(1100)))
    assert run_killed_at(notes, "vectors:before-compacted", "index") == "vectors:before-compacted"
    assert notes.index().embedded == 1100 - 1024


def truncate(data, _):
    return data[: len(data) // 2]


def overwrite(data, _):
    return b"\xa5" * len(data)


def flip_bytes(data, generator):
    flipped = bytearray(data)
    for position in generator.sample(range(len(data)), min(len(data), 1 + len(data) // 300)):
        flipped[position] ^= 0x15
    return bytes(flipped)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [truncate, overwrite, flip_bytes, None])
def test_damage_to_each_index_file_is_mended(notes, damage):
    def index_files():
        found = (p for p in notes.index_folder.rglob("*") if p.is_file() and p.stat().st_size)
        return sorted(found, key=lambda path: (path.parent, path.suffix, len(path.name)))

    fill(notes)
    expected, generator = answers(notes), random.Random(1)
    assert len(index_files()) > 15
    for number in range(len(index_files())):
        path = index_files()[number]
        path.write_bytes(damage(path.read_bytes(), generator)) if damage else path.unlink()
        assert answers(notes) == expected, path


def test_damage_under_an_open_vault_is_mended(notes):
    fill(notes)
    with notes.open() as vault:
        expected = vault.search("which medicine").results[0].text
        for path in notes.index_folder.rglob("*"):
            if path.is_file():
                path.write_bytes(b"\xa5" * 50)
        assert vault.search("which medicine").results[0].text == expected
        shutil.rmtree(notes.index_folder)
        assert vault.search("which medicine").results[0].text == expected


def test_rot_that_leaves_the_stamps_alone_is_never_quoted(notes, monkeypatch):
    monkeypatch.setattr(seal, "stamp_of", lambda status: ())
    notes.write("a.md", "The kiln is set to cone six.\n")
    notes.index()
    catalog = notes.index_folder / "current/catalog.db"
    catalog.write_bytes(catalog.read_bytes().replace(b"cone six", b"cone ten"))
    assert notes.texts("kiln") == ["The kiln is set to cone six."]


@pytest.mark.parametrize("room", [0, 300, 5_000, 30_000, 70_000, 100_000])
def test_files_that_cannot_grow_give_a_clear_error_or_the_right_answer(notes, room):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    fill(notes)
    notes.index()
    edit(notes)
    notes.write("big.md", "".join(f"- Line {number} of a long list.\n" for number in range(120)))
    done = subprocess.run(notes.argv("search", "kiln"), capture_output=True, text=True, preexec_fn=limit_file_size)
    assert "Traceback" not in done.stderr and "old kiln" not in done.stdout
    assert "cone six" in done.stdout if done.returncode == 0 else "disk space" in done.stderr
    assert notes.texts("kiln") == ["- The kiln is set to cone six."]


def test_a_really_full_disk(notes, home):
    cache = home / "cache"
    cache.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", cache]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        errors = 0
        for room in range(0, 120_000, 8192):
            fill(notes)
            notes.index()
            edit(notes)
            (cache / "ballast").write_bytes(bytes(max(shutil.disk_usage(cache).free - room, 0)))
            try:
                assert [text for text in notes.texts("kiln", mode="hybrid") if "kiln" in text] == [
                    "- The kiln is set to cone six."
                ]
            except VaultError as error:
                assert "disk space" in str(error)
                errors += 1
            (cache / "ballast").unlink()
            assert notes.texts("kiln") == ["- The kiln is set to cone six."]
        assert errors
    finally:
        subprocess.run(["umount", "--lazy", cache], check=True)
