"""What a judge's verdict must keep to before anything is planned from it. Each refusal says how to mend it."""

from collections.abc import Sequence

from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.promoted import is_private
from vault_indexer.notes.references import Target
from vault_indexer.upkeep.grounding import require_grounded
from vault_indexer.upkeep.verdicts import Named, Verdict
from vault_indexer.view.entries import Quote
from vault_indexer.write import inputs


def check(named: Named, verdict: Verdict) -> None:
    if verdict.text.strip() and is_private(inputs.checked_text(verdict.text)):
        raise Refused("it holds a secret, a PIN or a password; leave that out")
    if verdict.kind == "move":
        return
    sources, replaced = named.lines_of(verdict)
    if not sources or set(sources) & set(replaced):
        raise UsageError("give the lines that say so as sources, and none of them under replaces")
    if verdict.kind in ("supersedes", "done", "correct") and not replaced:
        raise UsageError("give what is outdated, done or wrong under replaces")
    if verdict.kind == "procedure" and replaced:
        raise UsageError("a procedure replaces nothing; give all its lines as sources")
    if verdict.text.strip():
        said = "\n".join(map(meaning_of, verdict.text.split("\n"))) if verdict.kind == "procedure" else verdict.text
        # What a task planned is no evidence of what was done.
        evidence = sources if verdict.kind == "done" else sources + replaced
        require_grounded(named.view, said, [_with_its_lead(named, each) for each in evidence])
    if verdict.kind == "same":
        _require_alike(named, sources + replaced)
    elif verdict.kind != "correct" and not any(each.category == "task" for each in replaced):
        for target in (each for each in map(Target.parse, verdict.replaces) if each.first):
            # An entry of a conversation is put to a judge whole.
            if not (entry := (page := named.page(target.name)).entry(target)).speaker:
                page.require_one_part(entry)
        _require_newer(named, sources, replaced)


def _with_its_lead(named: Named, quote: Quote) -> Quote:
    """The quote with its entry's first line as a heading, since a sub-item often leaves its subject to that line."""
    return quote._replace(headings=(*quote.headings, named.entry_around(quote).text.partition("\n")[0]))


def _require_alike(named: Named, quotes: Sequence[Quote]) -> None:
    """Checks a `same` verdict: the kept fact has the others' particulars, and confirming lines have the fact's."""
    facts = [each for each in quotes if named.fact_of(each)]
    for other in facts[1:]:
        require_grounded(named.view, other.text, facts[:1])
    if len(facts) == 1 and (lines := [each for each in quotes if each not in facts]):
        require_grounded(named.view, facts[0].text, lines)


def _require_newer(named: Named, sources: Sequence[Quote], replaced: Sequence[Quote]) -> None:
    newest = max((quote.date or "", quote.id) for quote in sources)
    for quote in replaced:
        written = quote.date or "", named.copies_of(quote)[0].id
        is_later = any(each.path == quote.path for each in sources) and written > newest
        if newest[0] and ((quote.date or "") > newest[0] or is_later):
            raise Refused(f"a line of {written[0]} was written after its sources; only the newer replaces the older")
