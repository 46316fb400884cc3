"""Keeps the words of a note that git ignores out of commits, when a change puts those words into a new file."""

from contextlib import suppress

from vault_indexer.errors import BadNote, GitError, NotFound
from vault_indexer.history.git import Repository
from vault_indexer.history.ignoring import rule_for
from vault_indexer.notes.fact import DERIVED_FROM
from vault_indexer.notes.references import Target
from vault_indexer.view.view import View
from vault_indexer.write.change import Change
from vault_indexer.write.inputs import short_id


def rules_needed(view: View, change: Change) -> list[str]:
    """The rules by which git would ignore each new note that was moved or derived from an ignored one."""
    origins = {new: [old] for old, new in change.moves.items()}
    for path, before, after in change.edits if not change.restores else ():
        if before is None and path not in origins and f"\n{DERIVED_FROM}:".encode() in (after or b""):
            origins[path] = _sources(view, change, path)
    if not any(origins.values()):
        return []
    repository = Repository(change.root)
    try:
        ignored = repository.ignored({*origins, *(source for sources in origins.values() for source in sources)})
    except GitError:  # A folder without git commits nothing.
        return []
    exposed = (path for path, sources in origins.items() if path not in ignored and not ignored.isdisjoint(sources))
    return [_rule_by_id(change, path) or rule_for(repository.prefix + path) for path in exposed]


def _rule_by_id(change: Change, path: str) -> str | None:
    """An ignore rule by a fact's id. A rule by its name would keep the fact's words after the fact is forgotten."""
    ending = f"-{short_id(change.document(path).header.text('id') or 'no id')}.md"
    return f"*{ending}" if path.endswith(ending) else None


def _sources(view: View, change: Change, path: str) -> list[str]:
    found = []
    with suppress(BadNote):
        for target in map(Target.parse, change.document(path).header.items(DERIVED_FROM)):
            with suppress(NotFound):
                found.append(target.name if target.is_path else view.notes.path_of_id(target.name))
    return [each for each in found if not view.library.tree.is_extra(each) and ".." not in each.split("/")]
