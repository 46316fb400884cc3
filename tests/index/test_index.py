import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.edits import WORDS, act, steps
from support.folder import Folder
from support.samples import FILLER
from vault_indexer import faults
from vault_indexer.errors import VaultUnavailable
from vault_indexer.index import index as index_module
from vault_indexer.index import refresh
from vault_indexer.system.locks import file_lock


def test_what_counts_as_a_note(notes):
    indexed = ["A.MD", "deep/er/b.md", "memory/.hidden.md"]
    for name in [*indexed, ".obsidian/x.md", "x/node_modules/x.md", "x.txt", "._A.md", "Drafts/x.md", "a/x.tmp.md"]:
        notes.write(name, "fern")
    notes.write(".vault/config.toml", '[notes]\nexclude = ["drafts/", "*.tmp.md"]\n')
    os.mkfifo(notes.root / "pipe.md")
    assert sorted(notes.paths("fern")) == indexed


def test_sources_follow_the_layout(notes):
    def sources():
        return {result.path: result.source for result in notes.search("fern").results}

    notes.write("MEMORY.md", "fern")
    notes.write("ideas.md", "fern")
    assert sources() == {"MEMORY.md": "memory", "ideas.md": "memory"}
    notes.write("memory/a.md", "fern")
    assert sources() == {"MEMORY.md": "memory", "ideas.md": "docs", "memory/a.md": "memory"}


def test_extra_paths_are_docs_and_survive_being_unmounted(notes, user_config, tmp_path):
    wiki = Folder(tmp_path / "wiki")
    wiki.write("a/page.md", "fern")
    single = Folder(tmp_path / "elsewhere").write("README.md", "fern")
    notes.write("own.md", "fern")
    user_config(f'[notes.extra_paths]\nwiki = "{wiki.root}"\none = "{single}"\n')
    assert sorted(notes.paths("fern", source="docs")) == ["@one/README.md", "@wiki/a/page.md"]
    with notes.open() as vault:
        assert vault.get("@wiki/a/page.md").text == vault.get("@one/README.md").text == "fern"
        wiki.root.rename(tmp_path / "away")
        status = vault.status()
        assert "@wiki may be out of date" in vault.search("fern", mode="keyword").degraded
    assert (status.files, [problem.path for problem in status.skipped]) == (3, ["@wiki"])


def test_bad_notes_are_named_and_stop_nothing(notes):
    notes.write(".vault/config.toml", "[notes]\nmax_bytes = 1000\n")
    notes.write("big.md", "fern " * 300)
    notes.write("deep.md", ">" * 99 + " fern")
    notes.write("wide.md", "fern".encode("utf-16"))
    notes.write("good.md", "fern")
    before = notes.files()
    for _ in range(2):
        report = notes.index()
        assert (report.files, [p.path for p in report.skipped]) == (1, ["big.md", "deep.md", "wide.md"])
    assert notes.paths("fern") == ["good.md"] and notes.files() == before
    notes.write("wide.md", "fern café")
    assert len(notes.paths("fern")) == 2


def test_a_file_name_that_is_not_utf8_is_named(notes):
    try:
        notes.write(os.fsdecode(b"caf\xe9.md"), "fern")
    except OSError:
        pytest.skip("this file system refuses such names")
    assert "name is not UTF-8" in notes.json("index")["skipped"][0]["reason"]


def test_an_edit_that_keeps_its_whole_stamp_is_seen_while_fresh(notes, monkeypatch):
    path = notes.write("a.md", "green")
    status = path.stat()
    monkeypatch.setattr("vault_indexer.notes.walk.stamp_of", lambda _: (5, status.st_mtime_ns, status.st_ctime_ns, 1))
    assert notes.paths("green") == ["a.md"]
    path.write_text("black")
    assert (notes.paths("green"), notes.paths("black")) == ([], ["a.md"])


def test_an_old_note_edited_with_its_mtime_kept_is_seen(notes, monkeypatch):
    monkeypatch.setattr(refresh, "CLOCK_TICK_NS", -1)
    path = notes.write("a.md", "green")
    status = path.stat()
    assert notes.paths("green") == ["a.md"]
    path.write_text("black")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert notes.paths("black") == ["a.md"]


def test_unreadable_is_not_deleted(notes, monkeypatch):
    notes.write("locked/a.md", "fern")
    assert notes.paths("fern")
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert notes.paths("fern") == ["locked/a.md"] and notes.index().skipped[0].path == "locked"


def test_a_missing_vault_or_an_empty_mount_point_is_not_a_deletion(notes):
    notes.write("a.md", FILLER)
    with notes.open() as vault:
        vault.index()
        away = notes.root.rename(notes.root.with_name("away"))
        with pytest.raises(VaultUnavailable):
            vault.search("roses")
        notes.root.mkdir()
        with pytest.raises(VaultUnavailable, match="mount"):
            vault.search("roses")
        away.replace(notes.root)
        assert vault.index().embedded == 0 and vault.search("roses").results


def test_text_is_embedded_once_wherever_it_moves(notes):
    notes.write("a.md", f"# Garden\n{FILLER}")
    assert notes.index().embedded == 7
    (notes.root / "a.md").unlink()
    assert notes.index().entries == 0
    notes.write("memory/2026-03-02.md", "# 2026-03-02\n" + FILLER.replace("- ", "* 09:14 ") + "- Fired the kiln.\n")
    assert notes.index().embedded == 1
    assert notes.index(rebuild=True).embedded == 0


def test_interrupted_embedding_resumes_with_the_newest_done_first(notes):
    notes.write("2026-03-02.md", "".join(f"- New thing {n}.\n" for n in range(64)))
    notes.write("2020-01-01.md", "".join(f"- Old thing {n}.\n" for n in range(36)))

    def interrupt(point):
        if point == "vectors:committed":
            raise KeyboardInterrupt

    faults.listeners.append(interrupt)
    with pytest.raises(KeyboardInterrupt):
        notes.index()
    faults.listeners.clear()
    notes.write(".vault/config.toml", "[search]\nembed_seconds = 0\n")
    found = notes.search("thing", mode="vector", limit=100)
    assert (found.pending_vectors, {result.path for result in found.results}) == (36, {"2026-03-02.md"})
    assert "36 entries" in found.degraded
    assert notes.texts("old thing 7", mode="hybrid")[0] == "- Old thing 7."
    assert notes.index().embedded == 36


def test_an_outdated_index_rebuilds_itself(notes, monkeypatch):
    notes.write("a.md", FILLER)
    notes.index()
    points = []
    faults.listeners.append(points.append)
    monkeypatch.setattr(index_module, "INDEX_VERSION", index_module.INDEX_VERSION + 1)
    assert notes.paths("roses") == ["a.md"] and "entries:committed" in points
    assert notes.index().embedded == 0


def test_a_reader_that_cannot_get_the_lock_is_still_current(notes, monkeypatch):
    monkeypatch.setattr(index_module, "LOCK_WAIT_SECONDS", 0.05)
    notes.write("a.md", "amber")
    notes.write("b.md", "olive")
    notes.index()
    with notes.open() as vault:
        with file_lock(notes.index_folder / "index.lock", 0):
            for word in ("teal", "coral"):
                notes.write("a.md", word)
                assert vault.search(word).results[0].text == word
            assert not vault.search("amber", mode="keyword").results and vault.search("olive", mode="keyword").results
        assert vault.search("coral").results[0].text == "coral"


def test_deleted_text_stops_counting_in_scores(notes):
    notes.write("keep.md", "- The kiln is hot.\n- The glaze is blue and thick.\n")
    for n in range(30):
        notes.write(f"gone{n}.md", "kiln")
    notes.index()
    for n in range(30):
        (notes.root / f"gone{n}.md").unlink()
    worn = notes.search("kiln glaze").results
    notes.index(rebuild=True)
    assert worn == notes.search("kiln glaze").results


def searchable(vault):
    """Every entry that each word finds, and every entry that has a vector."""
    searches = {word: vault.search(word, 1000, "keyword") for word in WORDS} | {"": vault.search("x", 1000, "vector")}
    return {
        word: sorted((r.path, r.start_line, r.end_line, r.text, r.headings, r.source, r.id) for r in found.results)
        for word, found in searches.items()
    }


@pytest.mark.slow
@settings(max_examples=30)
@given(st.lists(st.tuples(steps, st.booleans()), min_size=4, max_size=16))
def test_any_series_of_changes_ends_as_a_rebuild_does(series):
    with tempfile.TemporaryDirectory() as folder:
        notes = Folder(Path(folder, "notes"))
        with notes.open() as vault:
            for step, then_search in series:
                act(notes, *step)
                if then_search:
                    vault.search("amber")
            incremental = searchable(vault), vault.status()
        shutil.rmtree(notes.index_folder)
        with notes.open() as vault:
            assert incremental == (searchable(vault), vault.status())
