"""Makes a merge commit from two commits, without touching the work tree or git's index."""

import os
import tempfile
from contextlib import suppress
from typing import NamedTuple

from vault_indexer.errors import BadNote
from vault_indexer.history.git import Repository
from vault_indexer.history.log import read_log
from vault_indexer.history.objects import as_checked_out, contents, store
from vault_indexer.notes import declined
from vault_indexer.notes.disputes import copy_name
from vault_indexer.notes.document import Document
from vault_indexer.notes.layout import date_of, folder_category, id_from_path
from vault_indexer.notes.links import name_of
from vault_indexer.sync.merge import is_mergeable, merge_file
from vault_indexer.sync.removals import is_only_stamped, was_forgotten, without_forgotten
from vault_indexer.sync.sequences import pick
from vault_indexer.write.hand_edits import WINDOW_STATE


class Blob(NamedTuple):
    id: str
    mode: str

    def is_note_at(self, path: str) -> bool:
        return path.lower().endswith(".md") and self.mode.startswith("100")


class Side(NamedTuple):
    """What one side did since the base: each touched file before, and where it is and what it is now."""

    before: dict[str, Blob]
    after: dict[str, tuple[str, Blob] | None]
    added: dict[str, Blob]

    @property
    def departed(self) -> set[str]:
        """The names of the files that it moved or deleted."""
        return {name_of(path) for path, now in self.after.items() if not now or now[0] != path}

    def limited_to(self, paths: set[str]) -> "Side":
        return Side(
            {path: blob for path, blob in self.before.items() if path in paths},
            {path: now for path, now in self.after.items() if path in paths},
            {path: blob for path, blob in self.added.items() if path in paths},
        )


def merge_commits(repository: Repository, base: str | None, ours: str, theirs: str, message: str) -> str:
    start = base or repository.run("hash-object", "-t", "tree", "--stdin").strip()
    our_side, their_side = _side(repository, start, ours), _side(repository, start, theirs)
    our_tree = _without_undone(repository, ours, theirs, their_side)
    their_tree = _without_undone(repository, theirs, ours, our_side)
    our_side = our_side if our_tree == ours else _side(repository, start, our_tree)
    their_side = their_side if their_tree == theirs else _side(repository, start, their_tree)
    tree = _merged_tree(repository, our_tree, our_side, their_side)
    sign = ["-S"] if repository.setting("commit.gpgsign", "--type=bool") == "true" else []
    return repository.run_as_someone(
        "commit-tree", *sign, tree, "-p", ours, "-p", theirs, stdin=message.encode()
    ).strip()


def _without_undone(repository: Repository, commit: str, other: str, other_side: Side) -> str:
    """The tree of `commit`, without the maintenance steps that `other` has also run and then undone.

    The undo leaves the notes of `other` as they were, so a merge by content alone would bring the step's edits back.
    """
    tree, markers = commit, {path for path in other_side.added if path.startswith(declined.FOLDER)}
    steps = [f"--grep=^Vault-Action: {name}$" for name in declined.STEPS_THAT_STAY_UNDONE]
    for step in read_log(repository, *steps, start=f"{other}..{commit}") if markers else ():
        if paths := {path for path in step.paths if declined.marker_for_undo(step.action or "", path) in markers}:
            reverted = _side(repository, step.commit, f"{step.commit}^").limited_to(paths)
            tree = _merged_tree(repository, tree, _side(repository, step.commit, tree), reverted)
    return tree


def _merged_tree(repository: Repository, ours: str, one: Side, other: Side) -> str:
    """The id of the merged tree. `ours` is the tree that the changes in `one` lead to."""
    markers = {path for path in one.added | other.added if path.startswith(declined.FOLDER)}
    merger = _Merger(repository, one.departed | other.departed, markers)
    placed: dict[str, list[Blob]] = {}
    gone = one.before | other.before
    for path, old in gone.items():
        for name, blob in merger.fate(path, old, one.after.get(path, (path, old)), other.after.get(path, (path, old))):
            placed.setdefault(name, []).append(blob)
    for path, blob in [*merger.wanted(one, other).items(), *merger.wanted(other, one).items()]:
        placed.setdefault(path, []).append(blob)

    folders = {path[:n] for path in placed for n, character in enumerate(path) if character == "/"}
    files: dict[str, Blob] = {}
    for path, blobs in placed.items():
        for blob in merger.combine(path, None, *sorted(set(blobs))):
            # A second file for one name, or a file where the other side made a folder, is kept beside it.
            files[copy_name(path, blob.id) if path in files or path in folders else path] = blob
    nothing = "0" * len(ours)
    removed = {*gone, *one.added, *(new[0] for new in one.after.values() if new)} - files.keys()
    rows = [f"0 {nothing}\t{path}\0" for path in removed] + [f"{b.mode} {b.id}\t{path}\0" for path, b in files.items()]
    with tempfile.TemporaryDirectory(prefix="vault-merge-") as scratch:
        env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        repository.run("read-tree", ours, env=env)
        repository.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)), env=env)
        return repository.run("write-tree", env=env).strip()


class _Merger:
    def __init__(self, repository: Repository, departed: set[str], markers: set[str]) -> None:
        self._repository, self._departed, self._markers = repository, departed, markers

    def fate(
        self, path: str, old: Blob, one: tuple[str, Blob] | None, other: tuple[str, Blob] | None
    ) -> list[tuple[str, Blob]]:
        if not one or not other:  # An edit beats a delete, but a mere rename does not.
            survivor = one or other
            return self._unforgotten(old, *survivor) if survivor and self._is_edited(path, old, survivor[1]) else []
        name = pick(path, *sorted((one[0], other[0]), key=lambda each: (each == path, each)))
        return [(name, blob) for blob in self.combine(name, old, *sorted({one[1], other[1]}))]

    def wanted(self, side: Side, other: Side) -> dict[str, Blob]:
        """The files that one side added, without the facts that it derived from lines which the other side forgot."""
        markers = {path for path in other.added if path.startswith(declined.FOLDER)}
        facts = {path: blob for path, blob in side.added.items() if markers and path not in other.added}
        notes = _notes(self._repository, facts)
        forgotten = {path for path, data in notes.items() if was_forgotten(path, data, markers)}
        return {path: blob for path, blob in side.added.items() if path not in forgotten}

    def combine(self, path: str, old: Blob | None, first: Blob, *others: Blob) -> list[Blob]:
        """One blob if they can be merged, and else all of them."""
        kept = [first]
        for blob in others:
            merged = self._merge(path, old, kept[0], blob)
            kept = [merged, *kept[1:]] if merged else [*kept, blob]
        return kept

    def _unforgotten(self, old: Blob, path: str, new: Blob) -> list[tuple[str, Blob]]:
        if not (self._markers and old.is_note_at(path) and new.is_note_at(path)):
            return [(path, new)]
        before, after = self._contents(path, old, new)
        data = without_forgotten(path, before, after, self._markers, self._departed)
        return [(path, Blob(store(self._repository, path, data), new.mode))] if data else []

    def _is_edited(self, path: str, old: Blob, new: Blob) -> bool:
        if old.id == new.id or not (folder_category(path) and old.is_note_at(path) and new.is_note_at(path)):
            return old.id != new.id
        before, after = self._contents(path, old, new)
        return not is_only_stamped(before, after, self._departed)

    def _merge(self, path: str, old: Blob | None, one: Blob, other: Blob) -> Blob | None:
        mode = pick(old.mode if old else "", one.mode, other.mode)
        if one.id == other.id or (old and old.id in (one.id, other.id)):
            return Blob(pick(old.id if old else "", one.id, other.id), mode)
        if not (one.mode.startswith("100") and other.mode.startswith("100")):
            return None
        if WINDOW_STATE.search(path):
            return one
        if not is_mergeable(path):
            return None
        versions = self._contents(path, old, one, other) if old else [b"", *self._contents(path, one, other)]
        data = merge_file(path, *versions, is_forgotten=self._is_forgotten, departed=self._departed)
        return None if data is None else Blob(store(self._repository, path, data), mode)

    def _is_forgotten(self, text: str) -> bool:
        return declined.marker_for_text(text) in self._markers

    def _contents(self, path: str, *blobs: Blob) -> list[bytes]:
        return contents(self._repository, [(path, blob.id) for blob in blobs])


def _notes(repository: Repository, files: dict[str, Blob]) -> dict[str, bytes]:
    return as_checked_out(repository, {path: blob.id for path, blob in files.items() if blob.is_note_at(path)})


def _side(repository: Repository, base: str, commit: str) -> Side:
    """What changed from `base` to `commit`. Facts look so alike that git sees false renames, so ids decide those."""
    side = Side({}, {}, {})
    words = iter(repository.git.diff_tree("-r", "-z", "-M", "--no-abbrev", base, commit).split("\0")[:-1])
    renames = []
    for about in words:
        old_mode, new_mode, old_id, new_id, status = about[1:].split()
        path, new = next(words), Blob(new_id, new_mode)
        if status == "A":
            side.added[path] = new
            continue
        side.before[path] = Blob(old_id, old_mode)
        side.after[path] = None if status == "D" else (path, new)
        if status.startswith("R"):
            side.after[path], target = None, next(words)
            side.added[target] = new
            renames.append((path, target))
    for path, target in _true_renames(repository, side, renames):
        side.after[path] = target, side.added.pop(target)
    return side


def _true_renames(repository: Repository, side: Side, guessed: list[tuple[str, str]]) -> list[tuple[str, str]]:
    gone = {path: side.before[path] for path, now in side.after.items() if not now}
    if not gone or not side.added:
        return []

    def ids(files: dict[str, Blob]) -> dict[str, str | None]:
        found = {}
        for path, data in _notes(repository, files).items():
            with suppress(BadNote):
                found[path] = Document.load(data).header.text("id")
        return found

    old_ids, new_ids = ids(gone), ids(side.added)
    by_id = {fact_id: path for path, fact_id in new_ids.items() if fact_id}
    renames = {by_id[name]: path for path in gone if (name := old_ids.get(path) or id_from_path(path)) in by_id}
    for path, target in guessed:
        are_two_facts = old_ids.get(path) and new_ids.get(target)
        are_two_days = date_of(path) and date_of(target) and date_of(path) != date_of(target)
        is_same_file = gone[path].id == side.added[target].id
        if (is_same_file or not (are_two_facts or are_two_days)) and path not in renames.values():
            renames.setdefault(target, path)
    # Empty files are all alike, and forgotten facts' markers are empty.
    return [(path, target) for target, path in renames.items() if not path.startswith(".vault/")]
