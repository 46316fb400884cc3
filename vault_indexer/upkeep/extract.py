"""The part of `extract` that needs no judge: what the user asked to have remembered becomes a fact."""

from collections.abc import Iterator
from datetime import date
from functools import partial

from vault_indexer.forget.timelines import close_gaps
from vault_indexer.notes import declined
from vault_indexer.notes.fact import DERIVED_FROM, id_of_statement, wording_hash
from vault_indexer.notes.inline import words_of
from vault_indexer.notes.projects import project_in_field
from vault_indexer.notes.promoted import is_private
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.statements import ASKED
from vault_indexer.upkeep.deriving import fact_saying, fields_from, path_for, write_fact
from vault_indexer.upkeep.kept import take
from vault_indexer.upkeep.meant import EXTRACT, requests_with_facts
from vault_indexer.upkeep.suggestion import LIKELY, StepContext, Suggestion, brief, cited, in_full
from vault_indexer.view.facts import Fact
from vault_indexer.view.view import View
from vault_indexer.write import inputs
from vault_indexer.write.change import Change


def extract(context: StepContext) -> Iterator[Suggestion]:
    yield from _requests(context.view, context.since or date.min)
    for fact, header in context.facts:
        # No read shows a withdrawn fact. Rejecting the proposal makes the fact hold without its source.
        if fact.state == "withdrawn":
            yield Suggestion(
                declined.withdrawal_key(fact.id),
                f"Remove, as its log no longer says so: {brief(fact.text)}",
                partial(_remove, fact),
                LIKELY,
                [cited(fact), *(f"Was at {each}" for each in header.items(DERIVED_FROM))],
                [fact.id],
                hides=[in_full(fact.path, fact.text)],
                group="Remove {} facts whose logs no longer say so",
            )


def _requests(view: View, since: date) -> Iterator[Suggestion]:
    taken, said = view.notes.taken_ids(), set()
    without_facts = (line for line, facts in requests_with_facts(view).items() if not facts)
    for line in sorted(without_facts, key=lambda line: line.date or ""):
        text, day = " ".join(words_of(line.text).partition(f"{ASKED}: ")[2].split()), line.date or ""
        is_fit = text and not (line.caveat or is_private(text)) and project_in_field(line.project) == line.project
        if not is_fit or day < since.isoformat():
            continue
        if fact_saying(view, text, line.scope, line.project) or (wording := (wording_hash(text), line.filing)) in said:
            continue
        values = fields_from([line], text, line.scope, line.project, taken) | {"origin": EXTRACT}
        fact_id, category = str(values["id"]), inputs.choose_category(text)
        if fact_id in taken:
            continue
        taken.add(fact_id)
        said.add(wording)
        earlier_ids = (id_of_statement(day, text), id_of_statement(day, text, scope=line.scope))
        yield Suggestion(
            fact_id,
            f"Add a {category}: {brief(text)}",
            partial(write_fact, category=category, text=text, values=values),
            evidence=[cited(line)],
            facts=[fact_id],
            also_declines=[declined.marker_for_text(text)],
            unless=[
                *declined.markers_for_statement(text, date.fromisoformat(day)),
                declined.marker_for_text(line.text),
                *map(declined.marker_for_id, earlier_ids),
            ],
            sources=[reference_to(line.path, line)],
            paths=[path_for(view, category, text, values)],
        )


def _remove(fact: Fact, change: Change) -> None:
    path = take(change, fact)
    change.write(path, None)
    close_gaps(change, [change.view.page(path).note])
