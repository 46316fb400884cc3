"""Enters what a scan has found: at one go if that is little, and else in batches between which it can stop."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

from vault_indexer.index.hurry import Hurry
from vault_indexer.index.refresh import Reading, Refresh
from vault_indexer.index.turns import Turns
from vault_indexer.index.workers import Workers, cores

if TYPE_CHECKING:
    from vault_indexer.index.keywords import Keywords

# On one core. A commit writes most pages of the catalog's hash indexes, and until then they are held in memory.
_BATCHES_PER_COMMIT = 48


@dataclass
class Building:
    """`before_writing` is called ahead of each commit, and never if nothing changed."""

    refresh: Refresh
    turns: Turns
    hurry: Hurry | None
    before_writing: Callable[[], None]
    open_keywords: Callable[[], "Keywords"]

    def run(self) -> None:
        """If it has stopped early, the refresh still has `unread` notes."""
        refresh, goes_on = self.refresh, False
        try:
            with Workers() as workers:
                batches = refresh.batches(workers, is_hurried=bool(self.hurry))
                if refresh.is_long:
                    self._enter_many(self._until_stopped(batches), workers)
                else:
                    self._enter_few(batches)
            goes_on = bool(refresh.unread) and not self.turns.is_abandoned
        finally:
            if not (self.hurry or goes_on):
                self.turns.end_work()

    def _enter_few(self, batches: Iterable[list[Reading]]) -> None:
        for batch in filter(self.refresh.has_anything_in, batches):
            self.before_writing()
            with self.refresh.catalog.writing():
                self.refresh.enter(batch)

    def _enter_many(self, batches: Iterable[list[Reading]], workers: Workers) -> None:
        """The keywords keep step with the catalog, so that a hook can search as soon as this has stopped."""
        refresh, catalog, keywords = self.refresh, self.refresh.catalog, None
        wanted = filter(refresh.has_anything_in, batches)
        for first in wanted:
            self.before_writing()
            keywords = self.open_keywords()
            with keywords.following(catalog, workers) as follow, catalog.writing():
                for batch in chain([first], islice(wanted, _BATCHES_PER_COMMIT // cores())):
                    refresh.enter(batch)
                    follow()
        if keywords and keywords.is_small and keywords.is_worn() and not (self.hurry or refresh.unread):
            keywords.rewrite(catalog)

    def _until_stopped(self, batches: Iterable[list[Reading]]) -> Iterator[list[Reading]]:
        hurry, has_got_on = self.hurry, False
        self.turns.announce_work(hurry)
        for batch in batches:
            yield batch
            self.turns.announce_work(hurry)
            # Under a flood of hooks, each turn still enters a batch.
            has_got_on = has_got_on or bool(batch)
            if hurry.must_stop(self.refresh.is_never_stale) if hurry else has_got_on and self.turns.must_give_way:
                return
