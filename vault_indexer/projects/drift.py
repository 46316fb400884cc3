"""Says how a project's code has drifted from a memory. It runs no git, and only reads what `drift_survey.py` found."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from vault_indexer.notes.projects import Project
from vault_indexer.projects.checkouts import Checkout
from vault_indexer.projects.successions import Successions
from vault_indexer.system.store import DeviceStore

# Kinds of record in the device store: one record for each checkout, for each repository, and for each memory.
FILES, BRANCHES, WRITTEN_ON = "gone files", "dropped branches", "written on branch"
_MOST_FILES = 3
# The second pattern finds a path between words of a script that has no spaces.
_PATHS = (r"[\w./@+-]+", r"(?a)[\w./@+-]+")


class GoneFile(NamedTuple):
    """A file that was deleted, or renamed to `now_at`. Its path's last `parts` tell it from the remaining files."""

    path: str
    day: str
    now_at: str
    parts: int = 1


class DroppedBranch(NamedTuple):
    """A branch that forked on the day `since`, and was found deleted at the epoch time `found_at`."""

    tip: str
    since: str
    found_at: float


def key_for(project_key: str, checkout: Checkout) -> str:
    return f"{project_key} {'main' if checkout.top == checkout.main_folder else 'worktree'} {checkout.top}"


def note_branch(root: str, key: str, checkout: Checkout | None) -> None:
    """Records the branch on which a fact or log line is written. Without a checkout, any such record is removed."""
    store = DeviceStore(root, hurried=True)
    if branch := checkout and checkout.branch():
        store.put(WRITTEN_ON, {key: branch})
    else:
        store.delete(WRITTEN_ON, [key])


class Drift:
    """Remarks on memories whose files or branch are gone. It serves one request, and reads each record once."""

    def __init__(self, root: str, successions: Successions) -> None:
        self._store, self._successions = DeviceStore(root, hurried=True), successions
        self._records: dict[tuple[str, str, Checkout | None], dict[str, Any]] = {}

    def of_branch(self, mark: str, branch: str, day: str, key: str = "") -> str:
        """A remark if a memory of this `day` was written on a branch that has since been dropped.

        Without a `branch`, the branch recorded under `key` counts. A memory from before the dropped branch forked
        belongs to an earlier branch of the same name.
        """
        with suppress(LookupError, TypeError):
            if dropped := self._record(BRANCHES, mark, None)["dropped"]:
                branch = branch or self._store.get(WRITTEN_ON, key)
                if day >= DroppedBranch(*dropped[branch]).since:
                    return f"written on branch {branch}, since deleted; git shows no merge, but a squash can hide one"
        return ""

    def of_files(self, mark: str, checkout: Checkout | None, text: str) -> list[str]:
        """Remarks on the gone files that `text` names, by the reader's own checkout or else the main checkout."""
        remarks = {}
        with suppress(LookupError, TypeError):
            for named in _paths_in(text):
                record = self._record(FILES, mark, checkout) or self._record(FILES, mark, None)
                top, same_name = record["top"], record["files"].get(posixpath.basename(named), ())
                gone = next((file for each in same_name if _names(named, file := GoneFile(*each), top)), None)
                is_known = gone and gone.now_at and gone.now_at in text  # The text tells of the renaming itself.
                if gone and not is_known and not os.path.lexists(os.path.join(top, gone.path)):
                    what = f"renamed to {' '.join(gone.now_at.split())}" if gone.now_at else "deleted"
                    remarks[gone.path] = f"{gone.path} was {what} on {gone.day}"
        return list(remarks.values())[:_MOST_FILES]

    def _record(self, kind: str, mark: str, checkout: Checkout | None) -> dict[str, Any]:
        if (kind, mark, checkout) not in self._records:
            key = Project.of_mark(mark).key
            found = self._store.get(kind, key_for(key, checkout)) if checkout else self._of_main_checkout(kind, key)
            self._records[kind, mark, checkout] = found or {}
        return self._records[kind, mark, checkout]

    def _of_main_checkout(self, kind: str, project_key: str) -> Any:
        """The record of the project's main checkout. Of several clones, the clone that changed last counts."""
        heirs = self._successions.heirs_of(project_key)
        return next(
            (each for heir in heirs for each in reversed(self._store.values(kind, f"{heir} main ").values())), {}
        )


def _paths_in(text: str) -> Iterator[str]:
    """The words of a text that may be paths. A bare word, such as `build`, is not taken for a file."""
    for pattern in _PATHS[: 1 if text.isascii() else 2]:
        words = (word.rstrip(".").removeprefix("@") for word in re.findall(pattern, text))
        yield from (word for word in words if "." in word or "/" in word)


def _names(named: str, gone: GoneFile, top: str) -> bool:
    """True if `named` means the gone file. `index.ts` does not mean `api/index.ts` while there is a `web/index.ts`."""
    if named in (f"{top}/{gone.path}", f"./{gone.path}"):
        return True
    return f"/{gone.path}".endswith(f"/{named}") and named.count("/") + 1 >= gone.parts
