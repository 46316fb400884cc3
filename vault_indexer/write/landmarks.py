"""Records in a fact which lines stand beside the lines that it supersedes, to tell those from equal lines elsewhere."""

from collections.abc import Iterable
from itertools import islice

from vault_indexer.notes.fact import BESIDE
from vault_indexer.notes.model import Entry
from vault_indexer.notes.references import Target, as_cited, is_reference
from vault_indexer.notes.text import entry_hash
from vault_indexer.view.view import View
from vault_indexer.write.change import Change

_FOR_EACH_LINE = 3


def add_landmarks(change: Change, path: str, superseded: Iterable[str]) -> None:
    """Adds landmarks to the fact at `path`, for the citations among what the fact has just come to supersede."""
    if lines := [Target.parse(each) for each in superseded if is_reference(each)]:
        document = change.document(path)
        found = (each for line in lines for each in _landmarks(change.view, line))
        document.set_fields({BESIDE: list(dict.fromkeys([*document.header.items(BESIDE), *found]))})
        change.write(path, document.dump())


def _landmarks(view: View, cited: Target) -> list[str]:
    """The hashes of a few lines near the cited line that stand nowhere else, or failing those, the line's own hash."""

    def unique(entries: Iterable[Entry]) -> list[str]:
        hashes = ((entry_hash(as_cited(each.written)), each.owners) for each in entries)
        return list(
            islice((text + owners for text, owners in hashes if view.lineage.stands_once(text)), _FOR_EACH_LINE)
        )

    lines = [each for entry in view.page(Target(cited.name)).body_entries for each in entry.split() or [entry]]
    own = [each for each in lines if each.start_line == cited.first]
    # Whoever reads the fact could test a guess against a hash, so no line for other readers is used.
    scopes = {None, *(each.scope for each in own)}
    others = (each for each in lines if each not in own and each.scope in scopes)
    return unique(sorted(others, key=lambda each: (each.owners != cited.owners, -len(each.text)))) or unique(own)
