"""Where a fact or a line came from."""

from dataclasses import dataclass
from itertools import groupby

from vault_indexer.errors import GitError, VaultError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.history.log import Commit
from vault_indexer.index.catalog import Condition
from vault_indexer.memory.access import Access
from vault_indexer.memory.audit import as_seen
from vault_indexer.notes.links import target_in_field
from vault_indexer.notes.references import Target
from vault_indexer.search.excerpts import Page
from vault_indexer.search.fact_table import NEWEST_FIRST, Fact, FactTable, in_slot
from vault_indexer.search.validity import Validity, names


@dataclass(frozen=True)
class Authorship:
    """A run of lines and the commit that last wrote them, which is None until they are committed."""

    start_line: int
    end_line: int
    text: str
    commit: Commit | None


@dataclass(frozen=True)
class Origin:
    """One `derived_from` reference, where it is now. `path` is None if it is gone or has been reworded."""

    reference: str
    path: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    text: str | None = None


@dataclass(frozen=True)
class Provenance:
    """`written` is the commit that added the note, or that last wrote the first of the lines asked for."""

    path: str
    id: str | None
    fact: Fact | None
    written: Commit | None
    lines: list[Authorship]
    derived_from: list[Origin]
    replaced: list[Fact]
    degraded: str | None


def trace(access: Access, target: str) -> Provenance:
    wanted, page = Target.parse(target), access.page(target)
    path, (first, last) = page.note.path, page.span(wanted)
    fact = access.facts(lambda table: table.at_path(path))
    written, lines, degraded = None, [], None
    try:
        if access.library.tree.is_extra(path):
            raise GitError("it is outside the vault's repository")
        repository = Repository(access.library.root)
        lines = _authorship(access, repository, page, first if wanted.first else page.note.body_line, last)
        if wanted.first:
            written = lines[0].commit if lines else None
        else:
            oldest = list(log.life_of_note(repository, path))[-1:]
            written = as_seen(access, oldest[0], {path}) if oldest else None
    except GitError as error:
        degraded = f"authors are unknown: {error}"
    references = [item for item in page.note.items("derived_from") if fact or not page.hidden]
    replaced = access.facts(lambda table: _replaced(table, fact), Validity.parse(everything=True)) if fact else []
    origins = [_origin(access, path, reference) for reference in references]
    return Provenance(path, fact.id if fact else None, fact, written, lines, origins, replaced, degraded)


def _authorship(access: Access, repository: Repository, page: Page, first: int, last: int) -> list[Authorship]:
    path = page.note.path
    commits = log.last_commits(repository, path, first, last) if first <= last else {}
    shown = [number for number in commits if page.lines[number - 1].strip()]
    runs = [list(numbers) for _, numbers in groupby(shown, lambda number: commits[number])]
    return [
        Authorship(
            run[0], run[-1], "\n".join(page.lines[run[0] - 1 : run[-1]]), commit and as_seen(access, commit, {path})
        )
        for run in runs
        for commit in [commits[run[0]]]
    ]


def _origin(access: Access, source: str, reference: str) -> Origin:
    written = target_in_field(reference)
    lines = reference[len(written) :] if reference.startswith(written) else ""
    try:
        path = access.graph(lambda graph: graph.resolve("derived_from", written, source)) or written
        excerpt = access.page(path).excerpt(Target.parse(path + lines))
    except VaultError:
        return Origin(reference)
    return Origin(reference, excerpt.path, excerpt.start_line, excerpt.end_line, excerpt.text)


def _replaced(table: FactTable, fact: Fact) -> list[Fact]:
    """What it names under `supersedes`, and the value before it in its timeline."""
    is_named = f"EXISTS (SELECT 1 FROM notes m JOIN facts g ON g.note = m.id WHERE m.path = ? AND {names('g', 'f')})"
    found = table.select(Condition(is_named, (fact.path,)))
    if fact.entity and fact.key and not fact.multi:
        timeline = table.select(in_slot(fact.entity, fact.key, fact.scope) & Condition("NOT f.multi"), NEWEST_FIRST)
        position = [each.path for each in timeline].index(fact.path)
        found += timeline[position + 1 : position + 2]
    return list({each.path: each for each in found}.values())
