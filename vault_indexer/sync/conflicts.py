"""Lists the disputes that syncs have left, and settles them."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from vault_indexer.errors import BadNote, NotFound, UsageError
from vault_indexer.history.git import Repository
from vault_indexer.notes.disputes import find_disputes, original_of
from vault_indexer.notes.fact import SUPERSEDES
from vault_indexer.notes.header import read_header
from vault_indexer.notes.text import decode, read_bytes, split_lines
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.sync.authors import Author, author_of_line, authors_of_files, authors_of_texts
from vault_indexer.sync.rivals import Rivals, find_rivals, settle_ring
from vault_indexer.sync.settling import BOTH, CHOICES, settle
from vault_indexer.view.view import View
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved


@dataclass(frozen=True)
class Disputed:
    """One place that two devices changed differently.

    `kind` is text, field, file or fact. For a file, the `options` are the paths of its two versions. For two facts that
    supersede each other, the `options` are their texts, and `facts` are their paths.

    `list_conflicts` fills in the `authors` of the options, with None where history does not tell.
    """

    id: str
    path: str
    line: int
    kind: str
    options: tuple[str, ...]
    authors: tuple[Author | None, ...] = (None, None)
    facts: tuple[str, ...] = ()


def conflicts_in(root: str, paths: list[str], max_bytes: int) -> list[Disputed]:
    found = []
    for path in paths:
        if copy := original_of(path):
            found += (
                [Disputed(copy[0], copy[1], 1, "file", (copy[1], path))]
                if os.path.lexists(os.path.join(root, path))
                else []
            )
        elif path.lower().endswith(".md"):
            try:
                data = read_bytes(os.path.join(root, path), max_bytes)
                disputes = find_disputes(split_lines(mask_secrets(decode(data)))) if b"vault:conflict" in data else []
            except (OSError, BadNote):
                continue
            found += [Disputed(d.id, path, d.start + 1, "field" if d.is_field else "text", d.options) for d in disputes]
    return found


def rivals_in(view: View, paths: Collection[str]) -> list[Disputed]:
    """The disputes between facts in which one of these files has a part."""
    return [_as_disputed(view, each) for each in find_rivals(view) if not each.ring.facts.keys().isdisjoint(paths)]


def _as_disputed(view: View, rivals: Rivals) -> Disputed:
    first, texts = rivals.sides[0], tuple(side.text for side in rivals.sides)
    paths = tuple(side.path for side in rivals.sides)
    return Disputed(rivals.id, first.path, _line_of_claim(view, first.path), "fact", texts, facts=paths)


def _line_of_claim(view: View, path: str) -> int:
    fields = read_header(view.page(path).lines).fields
    return next((field.start + 1 for field in fields if field.key == SUPERSEDES), 1)


def list_conflicts(access: Access) -> list[Disputed]:
    view, repository = access.open_view(), Repository(access.library.root)
    return [replace(each, authors=_authors(view, repository, each)) for each in _disputes(view)]


def _authors(view: View, repository: Repository, dispute: Disputed) -> tuple[Author | None, ...]:
    if dispute.kind == "file":
        return authors_of_files(repository, dispute.options)
    if dispute.kind == "fact":
        return tuple(author_of_line(repository, path, _line_of_claim(view, path)) for path in dispute.facts)
    return authors_of_texts(repository, dispute.path, dispute.line, dispute.options)


def _disputes(view: View) -> list[Disputed]:
    library = view.library
    paths = [note.path for note in view.notes.disputed()]
    if os.path.exists(os.path.join(library.root, ".git")):
        paths += Repository(library.root).run("ls-files", "-z", "--", "*.conflict-*").split("\0")[:-1]
    in_files = conflicts_in(library.root, sorted(set(paths)), library.settings.notes.max_bytes)
    return in_files + [_as_disputed(view, each) for each in find_rivals(view)]


def resolve_conflict(access: Access, name: str, keep: str, dry_run: bool) -> Saved:
    if keep not in CHOICES:
        raise UsageError(f"say which to keep: {', '.join(CHOICES)}")

    def plan(change: Change) -> None:
        matching = [
            each
            for each in _disputes(change.view)
            if name in (each.path, *each.facts, f"{each.path}#{each.id}") or each.id.startswith(name.lower())
        ]
        if len(matching) != 1:
            # The same two texts give the same id, in whichever note.
            how = f"one as {matching[0].path}#{matching[0].id}" if matching else "an id from `vault conflicts`"
            raise NotFound(f"{name} names {len(matching)} disputes; give {how}")
        [conflict] = matching
        if keep == BOTH and conflict.kind not in ("text", "fact"):
            raise UsageError("only texts can both stay; keep the first or the second, or edit or rename by hand")
        if conflict.kind == "fact":
            sides, ring = next(each for each in find_rivals(change.view) if each.id == conflict.id)
            settle_ring(change, ring, sides if keep == BOTH else [sides[CHOICES.index(keep)]])
        elif conflict.kind == "file":
            if keep == "second":
                change.write(conflict.path, change.read(conflict.options[1]))
            change.write(conflict.options[1], None)
        else:
            document = change.document(conflict.path)
            settle(document, next(d for d in find_disputes(document.bare_lines) if d.id == conflict.id), keep)
            change.write(conflict.path, document.dump())
        change.describe("resolve", f"Resolve dispute {conflict.id}")

    return access.change(plan, dry_run)[1]
