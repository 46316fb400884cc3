"""Which project id succeeds which.

When a checkout's remote or first commit changes, the checkout gets a new id, which *succeeds* the old id. The checkout
reads the memory of both, and nobody writes under the old id again. So no note is rewritten, and no checkout loses what
it had. Nothing that is written later passes between two remotes, whether the change was a rename or the start of a
client's copy.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import count, takewhile

from vault_indexer.notes.projects import Project, id_for
from vault_indexer.system.store import DeviceStore

# Each succession is an empty file that is named NEW-OLD, so two devices never edit the same file.
FOLDER = ".vault/projects"
_KIND = "successions"
_NAME = re.compile(r"[0-9a-f]{8,12}-[0-9a-f]{8,12}")


class Successions:
    """A read must not write in the vault, so a new succession waits in the device store for the next change."""

    def __init__(self, root: str) -> None:
        self._root, self._store = root, DeviceStore(root, hurried=True)

    def add(self, new: str, olds: Iterable[str]) -> None:
        added = {old for old in olds if old not in self.ids_of(new)}
        self._store.put(_KIND, {f"{new}-{old}": True for old in added})
        self._succeeded[new].update(added)

    def unrecorded(self) -> list[str]:
        """The paths of the successions that are in the device store, and not yet in the vault."""
        return [f"{FOLDER}/{name}" for name in sorted(self._store.values(_KIND).keys() - self._in_vault())]

    def ids_of(self, id: str) -> tuple[str, ...]:
        """The id, followed by all the ids that it succeeds, directly or not."""
        ids = [id]
        for each in ids:
            ids += sorted(self._succeeded.get(each, set()).difference(ids))
        return tuple(ids)

    def is_closed(self, id: str) -> bool:
        return bool(self.successors_of(id))

    def successors_of(self, id: str) -> list[str]:
        """The ids that succeed this id directly."""
        return [new for new, olds in self._succeeded.items() if id in olds]

    def closed_ids(self, origin: str) -> list[str]:
        """The ids that checkouts took along when they left `origin`."""
        return list(takewhile(self.is_closed, (id_for(f"{origin} {number}") for number in count())))

    def open_id(self, origin: str) -> str:
        """The id for what is known by `origin`. Once a checkout has left that origin, others there get another id."""
        return id_for(f"{origin} {len(self.closed_ids(origin))}")

    def heirs_of(self, id: str) -> list[str]:
        """The ids that are written today by the projects which read this id's memory."""
        return [each for each in sorted(self._succeeded) if not self.is_closed(each) and id in self.ids_of(each)] or [
            id
        ]

    def project_of(self, mark: str) -> Project:
        project = Project.of_mark(mark)
        return project._replace(ids=self.ids_of(project.key)) if project.ids else project

    def latest_of(self, marks: Iterable[str]) -> str | None:
        """The mark whose project reads the memory of all the others, or None if they are of different projects."""
        marks = list(marks)
        return next((mark for mark in marks if all(map(self.project_of(mark).owns, marks))), None)

    def pairs(self) -> list[tuple[str, str]]:
        """Each id, paired with each id that it succeeds."""
        return [(new, old) for new in self._succeeded for old in self.ids_of(new)[1:]]

    @cached_property
    def _succeeded(self) -> defaultdict[str, set[str]]:
        succeeded = defaultdict(set)
        for name in filter(_NAME.fullmatch, {*self._in_vault(), *self._store.values(_KIND)}):
            new, old = name.split("-")
            succeeded[new].add(old)
        return succeeded

    def _in_vault(self) -> list[str]:
        with suppress(OSError):
            return os.listdir(os.path.join(self._root, FOLDER))
        return []
