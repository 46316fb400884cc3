"""A query that is a note's path, or the end of a path, asks for that note."""

from vault_indexer.notes.text import is_unicode
from vault_indexer.search.ranking import Ranked
from vault_indexer.view.entries import Entries
from vault_indexer.view.view import View

# A word such as "notes" ends many paths, and must leave room for what matches it as a word.
_MOST_NOTES = 3


def with_named_notes(view: View, among: Entries, text: str, ranked: list[Ranked]) -> list[Ranked]:
    """Puts first an entry of each note that the query names: the note's best hit, or else its first entry."""
    name = text.strip().strip("\"'`").replace("\\", "/")
    if not is_unicode(name) or not (paths := view.notes.ending_in(view.library.tree.relative(name))):
        return ranked
    best = {each.quote.path: each for each in reversed(ranked)}
    by_rank = [path for path in dict.fromkeys(each.quote.path for each in ranked) if path in paths]
    top, first = max((each.score for each in ranked), default=1), list[Ranked]()
    for path in dict.fromkeys([*by_rank, *paths]):
        if hit := best.get(path) or _opening_of(among, path):
            first.append(hit._replace(score=top, signals=hit.signals | {"path": top - hit.score}))
        if len(first) == _MOST_NOTES:
            break
    moved = {each.quote.id for each in first}
    return [*first, *(each for each in ranked if each.quote.id not in moved)]


def _opening_of(among: Entries, path: str) -> Ranked | None:
    quotes = among.narrowed(notes=[path]).all()
    return Ranked(min(quotes, key=lambda quote: quote.kind == "property"), 0, {}) if quotes else None
