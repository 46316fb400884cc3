"""One vault's notes, index and model, opened together and safe to share between threads."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vault_indexer import places
from vault_indexer.config import load_config
from vault_indexer.errors import VaultUnavailable
from vault_indexer.index.hurry import OutOfTime, current_hurry
from vault_indexer.index.index import EVERYWHERE, Index, Snapshot
from vault_indexer.index.unread import project_marks_in
from vault_indexer.notes.layout import COMMITTED, COMMITTED_FOLDER, TRANSCRIPTS, Layout, resolve_layout
from vault_indexer.notes.walk import Tree
from vault_indexer.progress import Progress, no_progress
from vault_indexer.system import working_copy

if TYPE_CHECKING:
    from vault_indexer.index.embedding import Embedding
    from vault_indexer.models.reranker import Reranker
    from vault_indexer.projects.locating import Locator

T = TypeVar("T")


class Library:
    def __init__(self, root: str, progress: Progress = no_progress) -> None:
        self.root = root
        self.progress = progress
        self.config = load_config(root)
        self.settings = self.config.settings
        notes = self.settings.notes
        self.folder = Path(working_copy.index_folder(root))
        conversations = working_copy.conversations_folder(root)
        _move_earlier_copies(self.folder / "transcripts", Path(conversations))
        own = {TRANSCRIPTS[1:]: conversations, COMMITTED[1:]: os.path.join(root, COMMITTED_FOLDER)}
        self.tree = Tree(root, notes.exclude, notes.extra_paths | own, notes.scopes)
        # A sidecar knows where to look, and has a thread for the embedding backlog.
        self.changes: Callable[[], Sequence[str]] = lambda: EVERYWHERE
        self.embeds_in_background = False
        self.index = Index(self.tree, self.settings.notes, self.folder)
        self.guard = self.index.turns.guard
        self._embedding: Embedding | None = None
        self._reranker: Reranker | None = None

    @property
    def embedding(self) -> "Embedding":
        """The model and its vectors, made on first use: they bring NumPy, which writing and syncing do not need."""
        if not self._embedding:
            from vault_indexer.index.embedding import Embedding
            from vault_indexer.models.model import Model

            with self.guard:
                self._embedding = self._embedding or Embedding(
                    Model(self.settings.model), self.index, self.folder, self.guard
                )
        return self._embedding

    @property
    def reranker(self) -> "Reranker":
        from vault_indexer.models.reranker import Reranker

        with self.guard:
            self._reranker = self._reranker or Reranker(self.settings.model)
            return self._reranker

    def read(self, reader: Callable[[Snapshot], T], quietly: bool = False) -> T:
        """Runs `reader` on an index that has every write which finished before this call."""
        with self.index.turns.guarded(hurry := current_hurry()):
            # No event tells when something becomes readable again.
            changed = [*self.changes(), *self.index.unreadable]
            return self.index.read(
                reader, EVERYWHERE if "" in changed else changed, no_progress if quietly else self.progress, hurry
            )

    def prepare_for_search(self, quietly: bool = False) -> None:
        """Refreshes the catalog and the keywords ahead of any request."""
        self.read(lambda snapshot: snapshot.keywords(), quietly)

    def read_again(self, reader: Callable[[Snapshot], T]) -> T:
        """For the later steps of one request, which need not look at the disk again."""
        with self.index.turns.guarded(hurry := current_hurry()):
            must_finish = self.index.is_incomplete and not hurry
            return self.index.read(reader, EVERYWHERE if must_finish else None, self.progress, hurry)

    def locator(self) -> "Locator":
        from vault_indexer.projects.locating import Locator

        def marks() -> list[str]:
            """A project may have nothing but a hand-over, whose folder is named by its mark."""
            closings = Path(self.tree.locate(TRANSCRIPTS)).glob(".hand-overs/*@*")
            named = [folder.name.replace("+", "/") for folder in closings]
            try:
                return self.read(lambda now: now.catalog.project_marks()) + named
            except OutOfTime:  # A folder's project is settled for good, so a part of the marks will not do.
                return project_marks_in(self.tree, self.settings.notes.max_bytes) + named

        return Locator(self.root, self.settings.projects, marks)

    def reread_settings(self) -> None:
        """For a setting that this process has changed, and that does not shape the index."""
        self.config = load_config(self.root)
        self.settings = self.config.settings

    def layout(self) -> Layout:
        try:
            return Layout(resolve_layout(self.root, self.settings.notes.layout) == "flat")
        except OSError as error:
            raise VaultUnavailable(f"cannot read the vault at {self.root}: {error.strerror}") from None

    def close(self) -> None:
        with self.guard:
            self.index.close()
            if self._embedding:
                self._embedding.model.close()
            if self._reranker:
                self._reranker.close()


def _move_earlier_copies(old: Path, new: Path) -> None:
    """Format 2 kept its copies of transcripts beside the index, where they were lost with the cache."""
    if not old.is_dir():
        return
    with suppress(OSError):
        for file in old.glob("*/*.md"):
            target = new / file.relative_to(old)
            places.make_private(str(target.parent))
            shutil.move(file, target)
        shutil.rmtree(old)
        # A dashboard of that release may still be running, and would make the copies again, with their forgotten lines.
        old.touch()
