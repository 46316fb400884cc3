"""Writes a fact that comes from lines. The lines give its id and date, so every device derives the same file."""

from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import date

from vault_indexer.errors import Refused
from vault_indexer.notes import declined
from vault_indexer.notes.dates import parse_moment
from vault_indexer.notes.fact import DERIVED_FROM, GLOBAL, SOURCE_SCOPE, SUPERSEDES, id_of_statement, wording_hash
from vault_indexer.notes.fields import NewValue, new_note
from vault_indexer.notes.inline import as_plain_text, stamp_in
from vault_indexer.notes.links import links_from_root
from vault_indexer.notes.projects import filing_of
from vault_indexer.notes.references import Target, citation_of
from vault_indexer.upkeep.kept import current_facts
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.view import View
from vault_indexer.write import inputs
from vault_indexer.write.catch_up import source_scope_field
from vault_indexer.write.change import Change
from vault_indexer.write.landmarks import add_landmarks

Fields = dict[str, NewValue | None]


def fields_from(sources: Sequence[Quote], text: str, scope: str, project: str, taken_ids: Container[str]) -> Fields:
    """The frontmatter of a derived fact. The same words on the same day, for other readers, get another id."""
    last = max(sources, key=lambda quote: (quote.date or "", quote.path, quote.start_line))
    fact_id = id_of_statement(last.date or "", text)
    fact_id = id_of_statement(last.date or "", text, filing_of(scope, project)) if fact_id in taken_ids else fact_id
    return {
        "id": fact_id,
        "scope": scope,
        "project": project or None,
        "created": _moment(last),
        DERIVED_FROM: list(dict.fromkeys(map(name_for, sources))),
        SOURCE_SCOPE: source_scope_field(sorted({quote.scope_to_hand_down for quote in sources})),
    }


def name_for(quote: Quote) -> str:
    """The id or citation by which a fact names this entry."""
    return quote.fact_id if quote.fact_id and quote.is_whole_fact else citation_of(quote.path, quote)


def fact_saying(view: View, text: str, scope: str, project: str) -> Fact | None:
    """A fact of these very words that holds for these readers."""
    by_filing = {fact.filing: fact for fact, _ in current_facts(view, FactFilter(wordings=[wording_hash(text)]))}
    return next(filter(None, map(by_filing.get, (filing_of(scope, project), scope, GLOBAL))), None)


def path_for(view: View, category: str, text: str, values: Fields) -> str:
    return inputs.fact_path(category, _as_written(view, text, values), str(values["id"]))


def write_fact(change: Change, category: str, text: str, values: Fields) -> None:
    path = change.new_path(path_for(change.view, category, text, values))
    text = _as_written(change.view, text, values)
    if change.read(declined.marker_for_text(text)) is not None:
        raise Refused("the user has had that forgotten; leave it out")
    if change.read(path) is not None:
        raise Refused("that fact is there already")
    scope = change.scope_field(path, str(values["scope"]))
    change.write(path, new_note(values | {"scope": scope}, as_plain_text(text)))
    add_landmarks(change, path, change.document(path).header.items(SUPERSEDES))


def _as_written(view: View, text: str, values: Fields) -> str:
    """The fact's text, with its links rewritten to lead where they did from its first source."""
    source = Target.parse(str(next(iter(values[DERIVED_FROM])))).name  # type: ignore[arg-type]
    return links_from_root(text, source, view.library.root)


def _moment(quote: Quote) -> date:
    with suppress(ValueError):
        return parse_moment(stamp_in(quote.text) or "")
    return date.fromisoformat(quote.date) if quote.date else inputs.now().date()
