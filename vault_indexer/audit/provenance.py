"""Where a fact or a line came from."""

from dataclasses import dataclass, replace
from itertools import groupby

from vault_indexer.audit.commits import as_seen
from vault_indexer.errors import GitError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.history.log import Commit
from vault_indexer.notes.fact import DERIVED_FROM
from vault_indexer.notes.references import Target
from vault_indexer.view.facts import Fact, in_slot
from vault_indexer.view.lineage import Citation
from vault_indexer.view.pages import Page
from vault_indexer.view.view import View
from vault_indexer.write.access import Access


@dataclass(frozen=True)
class Authorship:
    """A run of lines and the commit that last wrote them, which is None until they are committed."""

    start_line: int
    end_line: int
    text: str
    commit: Commit | None


@dataclass(frozen=True)
class Origin:
    """A line that a fact cites, and where the line is now. `path` is None if the line is gone or has been reworded."""

    reference: str
    path: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    text: str | None = None


@dataclass(frozen=True)
class Provenance:
    """Who wrote a fact or some lines, from what, and in place of what.

    `written` is the commit that added the note, or that last wrote the first of the lines asked for.
    """

    path: str
    id: str | None
    fact: Fact | None
    written: Commit | None
    lines: list[Authorship]
    derived_from: list[Origin]
    replaced: list[Fact]
    replaced_lines: list[Origin]
    degraded: str | None


@dataclass(frozen=True)
class Succession:
    """What a fact has superseded, and the facts that have superseded this fact or line."""

    replaced: list[Origin]
    replaced_by: list[Origin]


def succession(view: View, path: str, line: int) -> Succession:
    view = view.with_ended
    fact, citing = view.facts.at_path(path), view.lineage.citing([path])
    ending = [c.fact_path for c in citing if c.kind != DERIVED_FROM and c.source and c.source.start_line == line]
    ending += [view.notes.path_of_id(fact.superseded_by)] if fact and fact.superseded_by else []
    later, earlier = filter(None, map(view.facts.at_path, dict.fromkeys(ending))), _replaced(view, fact) if fact else []
    lines = [_origin(view, each) for each in view.lineage.of(path) if each.kind != DERIVED_FROM and each.source]
    return Succession([*map(_whole, earlier), *lines], [*map(_whole, later)])


def _whole(fact: Fact) -> Origin:
    return Origin(fact.id, fact.path, text=fact.text)


def trace(access: Access, target: str) -> Provenance:
    wanted, page = Target.parse(target), (view := access.open_view()).page(target)
    path, (first, last) = page.note.path, page.span(wanted)
    fact = view.facts.at_path(path)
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
    replaced = _replaced(view, fact) if fact else []
    citations = [each for each in view.lineage.of(path) if each.written]
    origins = [_origin(view, each) for each in citations if each.kind == DERIVED_FROM]
    replaced_lines = [_origin(view, each) for each in citations if each.kind != DERIVED_FROM]
    return Provenance(
        path, fact.id if fact else None, fact, written, lines, origins, replaced, replaced_lines, degraded
    )


def _authorship(access: Access, repository: Repository, page: Page, first: int, last: int) -> list[Authorship]:
    path = page.note.path
    commits = log.last_commits(repository, path, first, last) if first <= last else {}
    shown = [number for number in commits if page.lines[number - 1].strip()]
    runs = [list(numbers) for _, numbers in groupby(shown, lambda number: commits[number])]
    return [
        Authorship(
            run[0],
            run[-1],
            "\n".join(page.seen_lines[run[0] - 1 : run[-1]]),
            commit and as_seen(access, commit, {path}),
        )
        for run in runs
        for commit in [commits[run[0]]]
    ]


def _origin(view: View, citation: Citation) -> Origin:
    if not (source := citation.source):
        return Origin(citation.written)
    lines = source if source.text else view.page(Target(source.path)).excerpt(Target(source.path))
    return Origin(citation.written, source.path, lines.start_line, lines.end_line, lines.text)


def _replaced(view: View, fact: Fact) -> list[Fact]:
    """The facts that a fact names under `supersedes`, and the earlier value for the same entity and key."""
    found = view.facts.named_by(fact.path)
    if fact.entity and fact.key and not fact.multi:
        slot = replace(in_slot(fact.entity, fact.key, fact.scope), multi=False, projects=[fact.project or ""])
        timeline = view.with_ended.facts.select(slot)
        position = [each.path for each in timeline].index(fact.path)
        found += timeline[position + 1 : position + 2]
    return list({each.path: each for each in found}.values())
