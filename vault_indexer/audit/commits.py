"""The vault's commits, as far as an audience may see them."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import islice

from vault_indexer.edits.notebook import Referenced
from vault_indexer.errors import BadNote, NotFound, UsageError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.history.log import Commit
from vault_indexer.notes.references import Target, reference_to
from vault_indexer.view.filter import Day, days_of
from vault_indexer.view.notes import MIN_ID_PREFIX
from vault_indexer.write.access import Access

_PAGE = 500


def audit_log(
    access: Access, target: str | None, since: Day, until: Day, author: str | None, limit: int
) -> list[Commit]:
    if limit < 1:
        raise UsageError(f"the number of commits must be 1 or more, not {limit}")
    first = days_of(since, date.today()).first if since else date.min
    last = days_of(until, date.today()).last if until else date.max
    repository = Repository(access.library.root)
    visible = set() if access.audience.is_owner else {note.path for note in access.open_view().notes.all()}
    seen = (
        as_seen(access, commit, visible)
        for commit in (_of_target(access, repository, target) if target else _all(repository))
        if first <= commit.time.astimezone().date() <= last
        and (author or "").casefold() in f"{commit.by}\n{commit.author}\n{commit.email}".casefold()
        and access.audience.sees(commit.scope)
    )
    return list(islice((commit for commit in seen if commit.paths or access.audience.is_owner), limit))


def as_seen(access: Access, commit: Commit, visible: Collection[str]) -> Commit:
    """A commit as this reader may see it. All but the owner get only the paths they can read now, and no subject."""
    if access.audience.is_owner:
        return commit
    paths = {path: how for path, how in commit.paths.items() if path in visible}
    if not access.audience.sees(commit.scope):  # Every reader sees a log's heading, which its first writer added.
        commit = replace(commit, by="other", scope=None)
    return replace(commit, paths=paths, subject=commit.action or "edited by hand", facts=(), checkpoint=None)


def standing_entries(access: Access, commits: Sequence[Commit]) -> dict[str, Referenced]:
    paths = {}
    for commit in commits:
        written = (path for path, how in commit.paths.items() if how != "removed" and path.lower().endswith(".md"))
        if path := next(written, None):
            paths[commit.commit] = path
    page_at, found = cache(access.open_view().page), {}
    for name, added in log.lines_added(Repository(access.library.root), paths).items():
        with suppress(NotFound, BadNote):
            page = page_at(Target(paths[name]))
            for entry in (each for each in page.entries if each.kind not in ("section", "heading", "property")):
                if added.intersection(page.lines[entry.start_line - 1 : entry.end_line]):
                    found[name] = Referenced(reference_to(page.note.path, entry), entry.text)
                    break
    return found


def _all(repository: Repository) -> Iterable[Commit]:
    """Every commit, read in growing pages, because most callers want only the first few."""
    skip, size = 0, _PAGE // 10
    while commits := log.read_log(repository, f"--skip={skip}", f"--max-count={size}"):
        # A checkpoint may change no file. Any other commit without paths is about the rest of a larger repository.
        yield from (commit for commit in commits if commit.paths or commit.checkpoint)
        skip, size = skip + size, max(2 * size, _PAGE)


def _of_target(access: Access, repository: Repository, target: str) -> Iterable[Commit]:
    try:
        return log.life_of_note(repository, access.open_view().whole_page(target).note.path)
    except NotFound:
        # What was forgotten or deleted still has a history, for the owner.
        name, path = Target.parse(target), access.library.tree.relative(target)
        if not access.audience.is_owner or path.split("/")[0] == ".." or "\0" in target:
            raise
        if name.is_path:
            commits = list(log.life_of_note(repository, path))
        elif len(target) >= MIN_ID_PREFIX and re.fullmatch(r"[\w-]+", target):
            commits = log.read_log(repository, f"--grep=^Vault-Fact: {target.casefold()}")
        else:
            raise
        if not commits:
            raise
        return commits
