"""A judge's verdict, and the lines and facts that it names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter
from typing import Self

from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.references import Target
from vault_indexer.upkeep.kept import current_facts
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View
from vault_indexer.write import inputs

CATEGORIES = ("fact", "preference", "decision", "rule")
KINDS = (*CATEGORIES, "procedure", "supersedes", "same", "done", "correct", "move", "nothing")
_MOST_REFERENCES = 100


@dataclass(frozen=True)
class Verdict:
    """One thing that a judge says of a batch. `sources` and `replaces` are references, or the ids of facts."""

    kind: str
    text: str = ""
    sources: Sequence[str] = ()
    replaces: Sequence[str] = ()
    important: bool = False

    @classmethod
    def parse(cls, given: object, kinds: Sequence[str] = KINDS) -> Self:
        if not isinstance(given, dict):
            raise UsageError("a verdict is an object with a kind")
        values = {key: value for key, value in given.items() if value not in (None, "", [])}
        values |= {key: _names(values[key]) for key in ("sources", "replaces") if key in values}
        types = {"kind": str, "text": str, "sources": list, "replaces": list, "important": bool}
        if wrong := [key for key, value in values.items() if not isinstance(value, types.get(key, ()))]:
            raise UsageError(
                f"{str(wrong[0])[:40]} does not fit; a verdict has kind, text, sources, replaces and important"
            )
        values["kind"] = inputs.choice("kind", values.get("kind", ""), kinds)
        return cls(**values)

    def with_names(self, rename: Callable[[str], str]) -> Self:
        return replace(self, sources=list(map(rename, self.sources)), replaces=list(map(rename, self.replaces)))


class Named:
    """Finds what verdicts name. It reads each note once, however many verdicts cite it."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.page = cache(lambda name: view.page(Target(name)))
        self.quotes_in = cache(lambda path: view.entries(Filter(notes=[path])).all())

    def lines_of(self, verdict: Verdict) -> tuple[list[Quote], list[Quote]]:
        """A verdict's sources, and what it replaces. Raises VaultError, with a reason that the judge can act on."""
        if len(verdict.sources) + len(verdict.replaces) > _MOST_REFERENCES:
            raise UsageError(f"a verdict names {_MOST_REFERENCES} lines at most; give the rest in another")
        sources = [*dict.fromkeys(map(self._quote, verdict.sources))]
        replaced = [*dict.fromkeys(map(self._quote, verdict.replaces))]
        return sources, replaced

    def fact_of(self, quote: Quote) -> Fact | None:
        """The current fact that this entry is the whole of."""
        found = current_facts(self.view, FactFilter(paths=[quote.path])) if quote.is_whole_fact else []
        return found[0][0] if found else None

    def copies_of(self, quote: Quote) -> list[Quote]:
        """The equal entries in the quote's note, since agents often write a block into a log twice."""
        same = attrgetter("text", "owners", "headings", "filing", "date")
        return [each for each in self.quotes_in(quote.path) if same(each) == same(quote)] or [quote]

    def entry_around(self, quote: Quote) -> Quote:
        """The whole entry of which a quote may be only a sub-item or a labelled line."""
        return next(each for each in self.quotes_in(quote.path) if each.id == quote.id)

    def _quote(self, reference: str) -> Quote:
        target = Target.parse(reference)
        if target.is_path and not target.hash:
            raise UsageError(f"{reference[:100]} is no reference; give the line's number in the batch")
        page = self.page(target.name)
        entry = page.entry(target) if target.first else next(iter(page.note.statements), None)
        if not target.first and not (page.note.says_one_thing or page.note.category == "task"):
            raise UsageError(f"{reference[:100]} is a note, and not one fact; give the reference of one of its entries")
        quotes = self.quotes_in(page.note.path)
        quote = next((each.narrowed(entry) for each in quotes if entry and each.holds(entry)), None)
        if not quote or quote.caveat == "disputed" or quote.kind == "property" or quote.category == "credential":
            raise Refused(f"{reference[:100]} is superseded already, disputed, or no statement; leave it out")
        return quote


def _names(given: object) -> list[str]:
    """A verdict's names as strings. A model may give a line's number as a number, or one name without a list."""
    names = given if isinstance(given, list) else [given]
    if not all(type(each) in (str, int) for each in names):
        raise UsageError("sources and replaces are lists of line numbers or references")
    return [str(each).strip() for each in names]
