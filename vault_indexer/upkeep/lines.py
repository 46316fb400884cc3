"""How an entry is put to a judge."""

from collections.abc import Sequence
from functools import cache

from vault_indexer.notes.projects import Project
from vault_indexer.notes.references import Target, reference_to
from vault_indexer.recall.blocks import wording
from vault_indexer.view.entries import Quote
from vault_indexer.view.view import View


def lines_of(view: View, quotes: Sequence[Quote], known_project: str = "") -> dict[str, str]:
    """The quotes' words by reference. A sub-item or a labelled line stands alone, so that a verdict can name it."""
    lines, entries_in = {}, cache(lambda path: {each.start_line: each for each in view.page(Target(path)).entries})
    for quote in quotes:
        entry = entries_in(quote.path).get(quote.start_line) if quote.has_parts and not quote.speaker else None
        parts = [quote.narrowed(part) for part in entry.split() if quote.holds(part)] if entry else []
        marked = f"[{project_of(quote.project)}] " if quote.project != known_project else ""
        for each in parts or [quote]:
            lines[_reference(view, each)] = ("- " if each.text.startswith((" ", "\t")) else marked) + wording(each)
    return lines


def heading_of(quote: Quote) -> str:
    """The last two headings above a quote, without a title that only repeats the note's name or day."""
    *above, nearest = [each for each in quote.headings if any(map(str.isalpha, each))] or [""]
    name = quote.path.rpartition("/")[2][:-3]
    return " > ".join([*(each for each in above[-1:] if name not in each), nearest])


def project_of(mark: str) -> str:
    return mark and f"project {Project.of_mark(mark).name}"


def _reference(view: View, quote: Quote) -> str:
    if quote.fact_id and quote.is_whole_fact:
        return quote.fact_id[:8]
    return reference_to(view.notes.shown_name(quote.path), quote)
