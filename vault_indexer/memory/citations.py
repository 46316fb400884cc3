"""Keeps `derived_from` on lines that we rewrite ourselves, since a reference names its line by the words' hash."""

from collections.abc import Mapping

from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.notes.links import name_of, target_in_field
from vault_indexer.notes.model import Note
from vault_indexer.notes.text import entry_hash
from vault_indexer.search.graph import Graph

_KEY = "derived_from"


def new_hashes(before: Note, after: Note) -> dict[str, str]:
    """By the old hash, for each entry that was rewritten within its lines."""
    now = {entry.start_line: entry.text for entry in after.entries}
    pairs = ((entry.text, now.get(entry.start_line, entry.text)) for entry in before.entries)
    return {entry_hash(old): entry_hash(new) for old, new in pairs if old != new}


def follow_rewritten(access: Access, change: Change, rewritten: Mapping[str, Mapping[str, str]]) -> None:
    """`rewritten` has the `new_hashes` of each note, by its path in the index."""
    if not rewritten:
        return
    names = [name_of(path) for path in rewritten]
    links = access.library.read_again(lambda snapshot: Graph(snapshot.catalog, access.audience).mentioning(*names))
    cited = {(link.source, link.written): rewritten.get(link.target or "", {}) for link in links if link.type == _KEY}

    def followed(source: str, reference: str) -> str:
        place, _, old = reference.rpartition("@")
        new = cited.get((source, target_in_field(reference)), {}).get(old)
        return f"{place}@{new}" if new else reference

    for source in sorted({source for source, _ in cited}):
        if access.library.tree.is_extra(source) or change.read(source) is None:
            continue
        document = change.document(source)
        references = document.header.items(_KEY)
        if (mended := [followed(source, each) for each in references]) != references:
            document.set_fields({_KEY: mended})
            change.write(source, document.dump())
