import errno
import logging
import os
import shutil
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from watchdog.events import EventsLostEvent

from support.edits import WORDS, act, steps
from support.folder import Folder
from support.macos import ON_A_MAC, as_on_macos
from support.processes import wait_until
from vault_indexer import Vault
from vault_indexer.index.library import Library
from vault_indexer.notes.walk import Tree
from vault_indexer.sidecar import watcher as watcher_module
from vault_indexer.sidecar.watcher import Watcher

inotify_only = pytest.mark.skipif(ON_A_MAC, reason="needs inotify")
imitation_only = pytest.mark.skipif(ON_A_MAC, reason="makes the imitation of FSEvents misbehave")
EVERYWHERE = [""]


@pytest.fixture(params=[pytest.param("inotify", marks=inotify_only), "fsevents"])
def source(request, monkeypatch):
    if request.param == "fsevents":
        as_on_macos(monkeypatch)


def only_with(name):
    return pytest.mark.parametrize("source", [name], indirect=True)


@pytest.fixture
def watcher(notes, monkeypatch, source):
    monkeypatch.setattr(watcher_module, "_MARKER_SECONDS", 10)
    notes.write("memory/a.md", "amber")
    notes.write(".git/x.md", "x")
    watcher = Watcher(Tree(str(notes.root), ["drafts/"]), lambda: None)
    assert watcher.changes() == EVERYWHERE
    wait_until(lambda: watcher.changes() == [])  # FSEvents also reports what happened just before it was started.
    yield watcher
    watcher.close()


def test_every_finished_write_is_reported_at_once_and_leaves_no_trace(notes, watcher):
    before = os.stat(notes.root).st_mtime_ns
    for number in range(200):
        notes.write("memory/a.md", str(number))
        assert watcher.changes() == ["memory/a.md"]
    assert os.stat(notes.root).st_mtime_ns == before
    assert os.listdir(notes.root / ".git") == ["x.md"]


def test_reading_and_what_is_no_note_cause_nothing(notes, watcher):
    notes.read("memory/a.md")
    for name in (".git/x.md", ".git/objects/ab/cd", "drafts/x.md", "memory/a.txt"):
        notes.write(name, "y")
    shutil.rmtree(notes.root / ".git/objects")
    assert watcher.changes() == []


def test_lost_events_and_a_dead_observer_lead_to_a_scan(notes, watcher):
    [watch] = watcher._watches
    watch.dispatch(EventsLostEvent(str(notes.root)))
    assert (watcher.changes(), watcher.changes()) == (EVERYWHERE, [])
    watch._observer.stop()
    wait_until(lambda: not watch._observer.is_alive())
    assert watcher.changes() == EVERYWHERE
    notes.write("b.md", "teal")
    assert watcher.changes() == ["b.md"]


@inotify_only
@only_with("inotify")
def test_at_the_watch_limit_it_scans_and_says_so(watcher, monkeypatch):
    logging.getLogger("watchdog.observers.inotify").warning("Unable to watch %r: %s", b"x", "limit reached")
    assert watcher.changes() == EVERYWHERE and "max_user_watches" in watcher.problem

    def refuse(self):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    with monkeypatch.context() as patch:
        patch.setattr("watchdog.observers.inotify.InotifyEmitter.on_thread_start", refuse)
        watcher.start_over()
        assert watcher.changes() == watcher.changes() == EVERYWHERE and "watch limit" in watcher.problem
    watcher.start_over()
    assert (watcher.changes(), watcher.changes(), watcher.problem) == (EVERYWHERE, [], None)


def test_without_a_marker_every_search_scans(watcher, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "open", refuse)
    assert watcher.changes() == watcher.changes() == EVERYWHERE and watcher.problem and not watcher.is_blind


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(st.tuples(steps, st.booleans()), min_size=4, max_size=16))
def test_events_alone_keep_the_index_equal_to_the_disk(notes, no_model, source, series):
    shutil.rmtree(notes.root)
    notes.write("memory/seed.md", "amber")
    (notes.root / ".git").mkdir()
    library = Library(str(notes.root))
    watcher = Watcher(library.tree, lambda: None)
    library.changes = watcher.changes
    try:
        with Vault(library) as vault:
            vault.status()
            for step, then_look in series:
                act(notes, *step)
                if then_look:
                    vault.status()
            watched = [vault.search(word, 1000, "keyword").results for word in WORDS]
            library.changes = lambda: EVERYWHERE
            assert watched == [vault.search(word, 1000, "keyword").results for word in WORDS]
    finally:
        watcher.close()


def test_a_dot_folder_that_is_let_in_is_watched(notes, monkeypatch, source):
    monkeypatch.setattr(watcher_module, "_MARKER_SECONDS", 10)
    paths = [".agent/memory/a.md", ".agent/other.md", ".git/x.md"]
    for path in paths:
        notes.write(path, "amber")
    with closing(Watcher(Tree(str(notes.root), ["!.agent/memory/", "!.git/"]), lambda: None)) as watcher:
        assert watcher.changes() == EVERYWHERE
        wait_until(lambda: watcher.changes() == [])
        for path in paths:
            notes.write(path, "beryl")
        assert watcher.changes() == paths[:1]


def test_the_indexer_is_woken_once_a_missing_folder_is_there(notes, tmp_path):
    woken = []
    with closing(Watcher(Tree(str(notes.root), [], {"later": str(tmp_path / "later")}), lambda: woken.append(1))) as it:
        it.changes()
        assert not woken
        (tmp_path / "later").mkdir()
        it.changes()
        assert woken


def stream_of(watcher):
    [emitter] = watcher._watches[0]._observer.emitters
    return emitter._stream


@imitation_only
@only_with("fsevents")
@pytest.mark.parametrize("flag", ["must_scan_subdirs", "is_root_changed", "is_unmount"])
def test_when_fsevents_has_lost_track_there_is_a_scan(notes, watcher, flag):
    stream_of(watcher).reports.put((str(notes.root / ".git"), (flag,)))
    assert (watcher.changes(), watcher.changes()) == (EVERYWHERE, [])


@imitation_only
@only_with("fsevents")
def test_an_event_may_spell_the_vault_otherwise(notes, watcher):
    stream_of(watcher).reports.put((f"{str(notes.root).upper()}/memory/a.md", ()))
    assert watcher.changes() == ["memory/a.md"]
    stream_of(watcher).reports.put((f"/System/Volumes/Data{notes.root}/memory/a.md", ()))
    assert watcher.changes() == EVERYWHERE


@only_with("fsevents")
def test_a_folder_that_moves_is_looked_at_under_both_names(notes, watcher):
    (notes.root / "memory").rename(notes.root / "archive")
    assert set(watcher.changes()) >= {"memory", "archive"}


@imitation_only
@pytest.mark.parametrize("writer", ["git", "vault"])
def test_what_git_or_we_wrote_is_seen_though_fsevents_reports_it_after_the_marker(repo, monkeypatch, writer):
    as_on_macos(monkeypatch)
    monkeypatch.setattr(watcher_module, "_MARKER_SECONDS", 10)
    repo.write(".gitignore", "private.md\n")
    with closing(Watcher(Tree(str(repo.root)), lambda: None)) as watcher:
        assert (watcher.changes(), watcher.changes()) == (EVERYWHERE, [])
        stream_of(watcher).is_late = True
        repo.git("rm", "-q", "MEMORY.md") if writer == "git" else repo.run("write", "private.md", "amber")
        assert (watcher.changes(), watcher.changes()) == (EVERYWHERE, [])


def test_on_a_mac_no_marker_goes_among_notes_but_our_own_conversations(notes, tmp_path, monkeypatch):
    as_on_macos(monkeypatch)
    monkeypatch.setattr(watcher_module, "_MARKER_SECONDS", 10)
    extras = {name: str(Folder(tmp_path / name).root) for name in ("wiki", "transcripts")}
    with closing(Watcher(Tree(str(notes.root), [], extras), lambda: None)) as watcher:
        assert watcher.changes() == watcher.changes() == EVERYWHERE
        assert ".git" in watcher.problem
        notes.git("init", "-q")
        watcher.start_over()
        wait_until(lambda: watcher.changes() == ["@wiki"])
        assert watcher.problem is None
