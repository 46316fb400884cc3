"""A large store is searched by sketches and rescored. These tests lower the size from which that is so."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from vault_indexer import faults
from vault_indexer.benchmark.corpus import Corpus
from vault_indexer.index import embedding, key_rows, vector_store, vectors
from vault_indexer.index.vector_store import VectorStore
from vault_indexer.index.vectors import VectorIndex, encode
from vault_indexer.models.embedder import unit_length

COUNT = 3000
STORED = unit_length(np.random.default_rng(1).standard_normal((COUNT, 384), np.float32))
KEYS = [(-1) ** n * (n + 1) * 2**40 for n in range(COUNT)]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(vectors, "MOST_HELD_WHOLE", 200)
    monkeypatch.setattr(key_rows, "_MOST_UNSORTED", 100)
    monkeypatch.setattr(embedding, "_LARGE_STORE_BYTES", 100_000)


@pytest.fixture
def store(tmp_path):
    (store := VectorStore(tmp_path / "vectors-a.db")).append(KEYS, encode(STORED))
    loaded(store).save_sketches()
    return store


def loaded(store):
    (index := VectorIndex(store)).catch_up(searchable=True)
    return index


def finds_each(index, rows):
    return [next(iter(index.nearest(STORED[row], 5))) for row in rows] == [KEYS[row] for row in rows]


@pytest.mark.slow
def test_sketches_of_real_vectors_find_the_exact_best(notes, monkeypatch):
    corpus = Corpus(1)
    notes.write("a.md", "".join(f"- {corpus.sentence()}\n" for _ in range(700)))
    questions = [corpus.question() for _ in range(20)]

    def best():
        with notes.open() as vault:
            vault.index()
            embedder, index = vault._library.embedding.ready()
            return [set(index.nearest(embedder.embed_query(each).vector, 20)) for each in questions]

    monkeypatch.setattr(vectors, "LEAST_RESCORED", 200)
    sketched = best()
    monkeypatch.setattr(vectors, "MOST_HELD_WHOLE", 10_000)
    for file in notes.root.parent.rglob("*.sketches"):
        file.unlink()
    assert sum(len(ours & exact) for ours, exact in zip(sketched, best(), strict=True)) >= 0.99 * 20 * len(questions)


def test_cosines_are_exact_and_a_filter_holds(store):
    index = loaded(store)
    found = index.nearest(STORED[7], 10, index.rows_of(KEYS[::30]))
    exact = STORED[::30] @ STORED[7]
    assert list(found) == [KEYS[30 * n] for n in np.argsort(-exact)[:10]]
    assert list(found.values()) == pytest.approx(sorted(exact, reverse=True)[:10], abs=1e-3)


def test_what_was_added_after_the_sketches_were_saved_is_found(store):
    early = loaded(store)
    store.append([5], encode(new := unit_length(STORED[:1] + STORED[1:2])))
    early.catch_up(searchable=True)
    assert [next(iter(each.nearest(new[0], 1))) for each in (early, loaded(store))] == [5, 5]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:90_000] + b"x" + data[90_001:]]
)
def test_a_damaged_file_of_sketches_is_made_again(store, damage):
    store.sketches_path.write_bytes(damage(whole := store.sketches_path.read_bytes()))
    index = loaded(store)
    assert finds_each(index, range(0, COUNT, 100))
    index.save_sketches()
    assert len(store.sketches_path.read_bytes()) == len(whole)


def test_an_interrupted_save_leaves_the_earlier_sketches(store):
    def interrupt(point):
        if point == "sketches:before-rename":
            raise KeyboardInterrupt

    before = store.sketches_path.read_bytes()
    store.append(range(1, 401), encode(-STORED[:400]))
    faults.listeners.append(interrupt)
    with pytest.raises(KeyboardInterrupt):
        loaded(store).save_sketches()
    assert store.sketches_path.read_bytes() == before
    assert loaded(store).size == COUNT + 400


def test_a_vector_that_is_damaged_on_disk_is_never_scored_and_becomes_pending(store):
    index = loaded(store)
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute("UPDATE blocks SET codes = ? WHERE id = 1", (encode(STORED[5:10]),))
    assert KEYS[0] not in index.nearest(STORED[5], 5)
    index.catch_up(searchable=True)
    assert index.present_among(KEYS[:6]) == KEYS[5:6]


def test_sketches_of_another_store_are_not_used(store):
    other = store.sketches_path.read_bytes()
    store.delete()
    store.append(KEYS[::-1], encode(STORED[::-1]))
    store.sketches_path.write_bytes(other)
    assert finds_each(loaded(store), range(0, COUNT, 100))


def test_the_store_is_rewritten_only_once_much_of_it_is_unused(store):
    assert not store.compact(COUNT, KEYS[:100])
    assert store.compact(COUNT, KEYS[:1502])
    assert not store.sketches_path.exists(), "it would still have the sketches of what is gone"
    index = loaded(store)
    assert index.size == COUNT - 502
    assert finds_each(index, range(502, COUNT, 100))


def test_the_large_blocks_of_release_0_2_0_are_cut_and_lose_nothing(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(vector_store, "_BLOCK_BYTES", 512 * 768)
        (store := VectorStore(tmp_path / "vectors-a.db")).append(KEYS, encode(STORED))
    assert store.compact(0, ())
    assert not store.has_large_blocks()
    assert finds_each(loaded(store), range(0, COUNT, 100))


def test_of_the_past_the_latest_project_is_embedded_first(notes):
    for day, project in (
        ("2020-01-03", "shop@1a2b3c4d"),
        ("2020-01-02", "blog@5e6f7a8b"),
        ("2020-01-01", "shop@1a2b3c4d"),
    ):
        notes.write(f"memory/{day}.md", f"---\nproject: {project}\n---\n- Work of {day}.\n")
    with notes.open() as vault:
        assert [text[-3:-1] for text in vault._library.embedding.pending_texts().values()] == ["03", "01", "02"]
