"""Turns a verdict into an edit. A verdict that has waited as a proposal comes through here again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial

from vault_indexer.edits.moving_out import move_out
from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.fact import DERIVED_FROM, GLOBAL, derived_id, wording_hash
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.projects import project_in_field
from vault_indexer.notes.promoted import LONGEST_COPY_CHARS, MEMORY_FILE, is_private
from vault_indexer.notes.references import Target, reference_to
from vault_indexer.notes.scopes import narrowest
from vault_indexer.projects.successions import Successions
from vault_indexer.recall.judged import is_curated
from vault_indexer.records.kinds import load_kinds
from vault_indexer.records.writing import Editor, RecordValues
from vault_indexer.upkeep.deriving import fact_saying, fields_from
from vault_indexer.upkeep.duplicates import merging
from vault_indexer.upkeep.kept import current_facts, last_said, record_kinds, stamp
from vault_indexer.upkeep.meant import IMPORTANT, REVIEW, Meant, importance_of
from vault_indexer.upkeep.mending import correct, with_owned
from vault_indexer.upkeep.statement import Statement
from vault_indexer.upkeep.suggestion import Suggestion, brief, cited, in_full
from vault_indexer.upkeep.trust import is_the_users_word
from vault_indexer.upkeep.verdicts import CATEGORIES, Named, Verdict
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change

_PROCEDURE_CHARS = 3000
# The confidences by which proposals are sorted. A move comes last, since it takes away the lines of other proposals.
_OTHER, _MOVE = 0.5, 0.4


@dataclass
class Planner:
    access: Access
    named: Named

    def suggestion(self, verdict: Verdict) -> Suggestion | None:
        """The edit for a verdict, or None if the vault says so already. A VaultError tells the judge what to mend."""
        if verdict.kind == "move":
            return self._move(verdict)
        sources, replaced = self.named.lines_of(verdict)
        text = verdict.text.strip()
        if verdict.kind == "same":
            found = self._same(sources + replaced)
        elif verdict.kind == "correct":
            found = self._correction(text, sources, replaced)
        elif verdict.kind == "done" and any(each.category == "task" for each in replaced):
            found = self._task_done(sources, replaced)
        elif not sources or (verdict.kind == "done" and not text):
            raise UsageError("give a text that says what the sources show to be finished")
        elif verdict.kind == "procedure":
            found = self._procedure(text, sources)
        else:
            found = self._fact(verdict, sources, replaced)
        named = sources + replaced
        return found and replace(found, evidence=list(map(cited, named)), sources=list(map(_lasting_name, named)))

    def _fact(self, verdict: Verdict, sources: list[Quote], replaced: list[Quote]) -> Suggestion | None:
        view, (scope, project) = self.named.view, self._filing(sources, replaced)
        if any(quote.category in record_kinds(view) for quote in replaced):
            raise Refused("a record is changed with memory_record, and a task is closed with the kind done")
        text = " ".join(verdict.text.split())
        text = text or (meaning_of(sources[0].text, sources[0].table_header) if len(sources) == 1 else "")
        if not 0 < len(text) <= LONGEST_COPY_CHARS or is_private(text):
            raise UsageError(f"give a text of at most {LONGEST_COPY_CHARS} characters, which stands alone")
        known = fact_saying(view, text, scope, project) or (None if verdict.text else self.named.fact_of(sources[0]))
        copies = dict.fromkeys(each for quote in replaced for each in self.named.copies_of(quote))
        # A fact replaces neither itself nor a line that it rests on.
        citations = view.lineage.of(known.path) if known else []
        own = {each.source[:2] for each in citations if each.kind == DERIVED_FROM and each.source}
        others = (each for each in copies if each not in sources and (each.path, each.start_line) not in own)
        ended = [each for each in others if not (known and each.path == known.path)]
        self._require_no_other_fact_ends(ended, known)
        said = self._statement(verdict, text, sources, ended)
        if known and known.origin and self.access.audience.owns(known.scope):
            return said.amending(known)
        if known and not ended:
            return None
        values = fields_from(sources, text, scope, project, self._taken_ids)
        if not any(each.date for each in sources) and (known_day := self._last_written([*sources, *ended])):
            values["created"] = date.fromisoformat(known_day)  # Today's date would make old news the latest word.
        return said.as_new_fact(values, self.access.audience.home or "")

    def _statement(self, verdict: Verdict, text: str, sources: list[Quote], ended: list[Quote]) -> Statement:
        """The verdict as a Statement, which inherits the category and importance of any fact that it replaces."""
        paths = [each.path for each in ended if each.is_whole_fact]
        earlier = current_facts(self.named.view, FactFilter(paths=paths)) if paths else []
        inherited = next((fact.category for fact, _ in earlier if fact.category in CATEGORIES), None)
        return Statement(
            text,
            category=verdict.kind if verdict.kind in CATEGORIES else inherited or "fact",
            is_important=verdict.important or any(importance_of(fact) >= IMPORTANT for fact, _ in earlier),
            is_the_users=is_the_users_word(self.named, text, sources),
            is_meant=any(self._meant.includes(*each) for each in earlier) or any(each.is_asked for each in ended),
            ended=ended,
            # Where one curated line ends another, a fact is written instead. Two devices may decide that in opposite
            # ways, and only facts show such a dispute.
            mends=not any(is_curated(each.path) for each in sources),
        )

    def _require_no_other_fact_ends(self, ended: Sequence[Quote], keeper: Fact | None) -> None:
        """Refuses to end a line that says several things, if another fact that is derived from it would end too."""
        view, lines = self.named.view, {(each.path, each.start_line) for each in ended}
        paths = {each.path for each in ended}
        resting = {
            each.fact_path
            for each in view.lineage.citing(paths)
            if each.kind == DERIVED_FROM and each.source and each.source[:2] in lines and not each.says
        }
        for fact, _ in current_facts(view, FactFilter(paths=resting - paths - {keeper.path if keeper else ""})):
            which = f"{fact.id[:8]} ({brief(fact.text)})"
            raise Refused(f"the fact {which} would end with its line; replace it too, or leave that line")

    def _filing(self, sources: Sequence[Quote], replaced: Sequence[Quote]) -> tuple[str, str]:
        """The scope and the project that a new fact inherits from its sources."""
        audience = self.access.audience
        scope = audience.home or narrowest(quote.scope_to_hand_down for quote in sources)
        marks = [quote.project for quote in sources if quote.project]
        project = self._successions.latest_of(marks) if marks else ""
        if project is None or project != project_in_field(project):
            raise Refused("its sources are of different projects, or of one that has no id; cite one project's lines")
        for quote in replaced:
            # The fact's words may come from the replaced line, so they must not reach more readers than the line had.
            if scope != quote.scope_to_hand_down or not audience.owns(quote.scope):
                raise Refused(f"that would be for {scope}, and cannot replace what is for {quote.scope}")
            if not self._are_of_one_project(project, quote.project):
                raise Refused("what it replaces is filed under another project, or under none; leave that out")
        return scope, project

    def _are_of_one_project(self, one: str | None, other: str | None) -> bool:
        return bool(self._successions.latest_of([one, other])) if one and other else not (one or other)

    def _last_written(self, quotes: Sequence[Quote]) -> str:
        outlines = self.named.view.entries().outlines([each.id for each in quotes])
        return max((each.date or each.written or "" for each in outlines), default="")

    def _same(self, quotes: list[Quote]) -> Suggestion | None:
        stored = {quote: fact for quote in quotes if (fact := self.named.fact_of(quote))}
        if not stored or len(quotes) < 2:  # A log stays as it was written, repeats and all.
            return None
        keeper, *others = facts = list(stored.values())
        if not all(self.access.audience.owns(each.scope) for each in facts) or any(
            quote.scope_to_hand_down != keeper.scope or not self._are_of_one_project(quote.project, keeper.project)
            for quote in quotes
        ):
            raise Refused("they are for different readers or projects, and so are not the same")
        if others:
            return merging(facts, _OTHER)
        day = min(max(quote.date or "" for quote in quotes), self.named.view.today.isoformat())
        if not keeper.origin or day <= last_said(self.named.page(keeper.path).document.header):
            return None
        edit = partial(stamp, fact=keeper, values={"confirmed": date.fromisoformat(day)})
        summary = f"Confirm, as it was said again: {brief(keeper.text)}"
        return Suggestion(f"said {keeper.id} {day}", summary, edit, facts=[keeper.id])

    def _task_done(self, sources: list[Quote], replaced: list[Quote]) -> Suggestion:
        (task, *more), kinds = replaced, load_kinds(self.access.library.config)
        if more:
            raise UsageError("close a stored task with a verdict of its own")
        if any(
            each.scope_to_hand_down != task.scope or not self._are_of_one_project(each.project, task.project)
            for each in sources
            if each.project and task.project
        ):
            raise Refused("that task is another project's")

        def edit(change: Change) -> None:
            editor, kind = Editor(self.access, kinds, change), kinds.by_name["task"]
            if not (record := editor.read(lambda reader: reader.find(kind, task.path))).closed:
                editor.update(record, RecordValues(status=kind.closed[0]))

        summary = f"Close the task: {brief(task.text)}"
        return Suggestion(f"done {task.fact_id}", summary, edit, _OTHER, facts=[task.fact_id or ""])

    def _procedure(self, text: str, sources: list[Quote]) -> Suggestion:
        title, *steps = [meaning_of(line) for line in text.split("\n") if line.strip()] or [""]
        if len(steps) < 2 or len(text) > _PROCEDURE_CHARS:
            raise UsageError("a procedure's text is its title, and then two or more steps, each on a line of its own")
        scope, project = self._filing(sources, [])
        values = fields_from(sources, title, scope, project, ()) | {"origin": REVIEW}
        if (id := str(values.pop("id"))) in self._taken_ids:
            raise Refused("that procedure is there already")

        def edit(change: Change) -> None:
            kinds, extra = load_kinds(self.access.library.config), {k: v for k, v in values.items() if k != "scope"}
            new = RecordValues(title, fields={"steps": steps}, extra=extra)
            Editor(self.access, kinds, change).add(kinds.by_name["procedure"], new, scope, id)

        return Suggestion(id, f"Add a procedure: {title}: {'; '.join(steps)}", edit, _OTHER, facts=[id])

    def _correction(self, text: str, sources: list[Quote], replaced: list[Quote]) -> Suggestion:
        """Proposes a rewording or a deletion. That is never applied unasked: only the user changes what is written."""
        wrong, *more = replaced
        if more or any(
            each.scope_to_hand_down not in (wrong.scope, GLOBAL)
            or (each.project and not self._are_of_one_project(each.project, wrong.project))
            for each in sources
        ):
            raise Refused("correct one entry at a time, from lines that its readers may see")
        key = derived_id("correct", wrong.path, wording_hash(wrong.text), wording_hash(text))
        summary = f"Reword as: {meaning_of(text)}" if text else f"Delete: {brief(wrong.text, 80)}"
        going = [wrong.text] if text else [each.text for each in with_owned(self.named.page(wrong.path), wrong)]
        edit = partial(correct, line=wrong, text=text)
        return Suggestion(key, summary, edit, _OTHER, hides=[in_full(wrong.path, each) for each in going])

    def _move(self, verdict: Verdict) -> Suggestion:
        targets, title = list(map(Target.parse, verdict.sources)), " ".join(verdict.text.split())
        if not (title and targets) or any(each.name.lower() != MEMORY_FILE.lower() for each in targets):
            raise UsageError(f"give headings or lines of {MEMORY_FILE} as sources, and the new note's title as text")
        page = self.named.page(targets[0].name)
        entries = list(map(page.entry, targets))

        def edit(change: Change) -> None:
            move_out(change, page, entries, title)
            if len(change.read(page.note.path) or b"") >= len(page.data):
                raise Refused("the link that stays behind would be as long as that; move more at once")

        return Suggestion(
            derived_id("move", *sorted(wording_hash(each.text) for each in entries)),
            f"Move to a note of its own, “{brief(title, 80)}”: {', '.join(brief(each.text, 60) for each in entries)}",
            edit,
            _MOVE,
            sources=[reference_to(page.note.path, each) for each in entries],
        )

    @cached_property
    def _successions(self) -> Successions:
        return Successions(self.access.library.root)

    @cached_property
    def _taken_ids(self) -> set[str]:
        return self.named.view.notes.taken_ids()

    @cached_property
    def _meant(self) -> Meant:
        return Meant(self.named.view)


def _lasting_name(quote: Quote) -> str:
    return quote.fact_id if quote.fact_id and quote.is_whole_fact else reference_to(quote.path, quote)
