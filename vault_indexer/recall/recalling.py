"""Recall for one prompt: search, judge what fits, add what belongs with it, and pack it into one block."""

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from vault_indexer.errors import ModelUnavailable, UsageError, VaultError
from vault_indexer.index.embedding import BATCH_TEXTS
from vault_indexer.index.languages import AUTO, content_stems
from vault_indexer.index.library import Library
from vault_indexer.notes.layout import SOURCES
from vault_indexer.notes.speakers import CHANGED, FROM_MEMORY, REPLIERS
from vault_indexer.progress import no_progress
from vault_indexer.recall import blocks
from vault_indexer.recall.fit import evidence_in, fit_of
from vault_indexer.recall.hand_overs import TITLE, hand_over_lines, hand_overs_for
from vault_indexer.recall.ledger import Ledger
from vault_indexer.recall.packing import Packing
from vault_indexer.recall.prompts import (
    asks_only_to_resume,
    asks_to_resume,
    is_a_question,
    is_about_own_affairs,
    questions_in,
)
from vault_indexer.recall.reader import Reader
from vault_indexer.recall.receipt import Recalled, Receipt
from vault_indexer.recall.record_lines import procedure_line
from vault_indexer.recall.related import Related
from vault_indexer.records.kinds import Kinds, load_kinds
from vault_indexer.search.following import answer_to
from vault_indexer.search.meaning import Meaning, meaning_for
from vault_indexer.search.near_words import with_near_words
from vault_indexer.search.query import Query, read_query
from vault_indexer.search.ranking import rank
from vault_indexer.search.results import Stopwatch
from vault_indexer.search.said import Said, stems_of
from vault_indexer.search.scoring import LOG_ODDS_A_POINT
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.view.entries import Entries, Quote
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View
from vault_indexer.write import inputs

MIN_CHARS = 300
_CANDIDATES = 16
# Once something fits, the prompt is known to be about the notes, and a runner-up needs less to be worth giving.
_RUNNER_UP_SHARE = 0.6
# A hit that ranks lower by these log odds has about a third of the fit.
_FIT_FADE = 3
_LEADERS, _RELATED_FACTS, _HOT_FACTS = 3, 2, 5
_KEYWORDS_ONLY = "Found by keyword only, so something may be missing."
_OF_A_PERIOD = "This may be only a sample of that period."
_TOO_LATE = "The search by meaning ran out of time, so these are keyword matches and hot facts."


class _Match(NamedTuple):
    quote: Quote
    fit: float


@dataclass
class Recalling:
    """One recall, from a prompt to its block."""

    view: View
    reader: Reader = Reader()  # noqa: RUF009
    keeps_prompt: bool = True
    ledger: Ledger | None = None

    def __post_init__(self) -> None:
        self.view = self.view.focused

    @property
    def library(self) -> Library:
        return self.view.library

    def run(self, prompt: str, max_chars: int | None) -> Recalled:
        settings, watch = self.library.settings, Stopwatch()
        deadline = time.monotonic() + settings.recall.deadline_seconds
        max_chars = settings.recall.max_chars if max_chars is None else max_chars
        if max_chars < MIN_CHARS:
            raise UsageError(f"a budget of {max_chars} characters holds no cited entry; give {MIN_CHARS} or more")
        questions = [mask_secrets(question) for question in questions_in(prompt)]
        receipt = Receipt(inputs.now().isoformat(), questions, max_chars=max_chars, milliseconds=watch.milliseconds)
        watch.lap("analyse")
        context = self._hand_over(max_chars) if asks_to_resume(prompt) else ""
        # Such a prompt names no subject, and its words would only find old talk of leaving off.
        if questions and not context and not asks_only_to_resume(prompt):
            context = self._answer(questions, receipt, deadline, watch)
        receipt.chars = len(context)
        if not context:
            was_given = any(each.why == "given" for each in receipt.dropped)
            if not questions:
                receipt.silent = "trivial prompt"
            else:
                receipt.silent = "given already" if was_given else "nothing fits"
        used = [each.id for each in receipt.chosen + receipt.dropped if each.id and each.why in ("match", "given")]
        ledger = self.ledger or Ledger(self.library.root)
        ledger.add_receipt(receipt if self.keeps_prompt else replace(receipt, questions=[]), used)
        return Recalled(context, receipt)

    def _hand_over(self, max_chars: int) -> str:
        room = blocks.room_in(max_chars) - len(TITLE) - 1
        reader = self.reader
        lines = hand_over_lines(hand_overs_for(self.view, reader.conversation), room, reader)
        return blocks.context_block([TITLE, *lines] if lines else [])

    def _answer(self, questions: list[str], receipt: Receipt, deadline: float, watch: Stopwatch) -> str:
        languages = self.view.languages()
        queries = [read_query(question, languages, self.view.today) for question in questions]
        watch.lap("refresh")
        meanings: list[Meaning | None] = [None] * len(queries)
        notice = _OF_A_PERIOD if all(query.period and not query.has_topic for query in queries) else None
        try:
            if not notice:  # A period's gist needs no model.
                meanings = [*self._meanings_by(deadline, queries)]
        except TimeoutError:
            notice, receipt.degraded = _TOO_LATE, "the embedding model missed recall.deadline_seconds this time"
        except VaultError as error:
            notice = _KEYWORDS_ONLY if self.library.embedding.model.enabled else None
            receipt.degraded = str(error)
        receipt.mode = "keyword" if receipt.degraded else "hybrid"
        watch.lap("embed")

        def answer() -> str:
            # If the index turns out damaged, this function runs twice.
            receipt.chosen, receipt.dropped, receipt.considered = [], [], 0
            among, receipt.sources = self.view.entries(Filter(without_notes=self.reader.has_notes)), list(SOURCES)
            packing = Packing(self.view, among, receipt, blocks.room_in(receipt.max_chars, notice), self.reader)
            found = (self._matches(*each, among, watch) for each in zip(queries, meanings, strict=True))
            matches = sorted((match for each in found for match in each), key=lambda match: -match.fit)
            related = Related(self.view, among)
            offered = self._offer_procedure(packing, matches, related, receipt.max_chars)
            answered = self._with_answers(matches, among, content_stems(" ".join(questions), AUTO))
            others = [match for match in answered if match.quote.path != offered and _stands_alone(match.quote)]
            self._pack(packing, others, related, receipt.questions)
            for quote in related.hot(_HOT_FACTS) if notice == _TOO_LATE else ():
                packing.offer(quote, "hot")
            watch.lap("pack")
            return blocks.context_block(packing.lines, notice, packing.asked)

        return self.view.at_once(answer)

    def _matches(self, query: Query, meaning: Meaning | None, among: Entries, watch: Stopwatch) -> list[_Match]:
        """The hits with their fits, in the search's order, so that recall never passes over the search's best hit."""
        if not query.has_topic and not (is_a_question(query.text) or is_about_own_affairs(query.text)):
            return []  # "Finish it today" does not ask what today was about.
        ranking = rank(self.view, among, with_near_words(among, query), meaning, True, _CANDIDATES, watch)
        if not (ranking.best and ranking.measures):
            return [_Match(each.quote, 1.0) for each in ranking.best]
        if not query.has_topic:  # The prompt asks what happened in a period that has no notes.
            return []
        fit = fit_of(evidence_in(ranking, len(among.keywords.entries)))
        watch.lap("judge")
        gaps = (LOG_ODDS_A_POINT * (each.score - ranking.best[0].score) for each in ranking.best)
        return [
            _Match(each.quote, fit * math.exp(gap / _FIT_FADE)) for each, gap in zip(ranking.best, gaps, strict=True)
        ]

    def _with_answers(self, matches: list[_Match], among: Entries, asked: set[str]) -> Iterator[_Match]:
        """The matches, with the reply in place of an earlier prompt that has no words beyond the present prompt's."""
        for quote, fit in matches:
            if quote.speaker and quote.speaker not in REPLIERS and stems_of(quote) <= asked:
                replies = filter(None, map(Said(self.view).as_a_hit, answer_to(among, quote)))
                yield from (_Match(reply, fit) for reply in replies)
            else:
                yield _Match(quote, fit)

    def _offer_procedure(self, packing: Packing, matches: list[_Match], related: Related, max_chars: int) -> str | None:
        """Offers the procedure that fits best, as a whole, and returns its path."""
        settings = self.library.settings.recall
        for quote, fit in matches:
            if quote.category == "procedure" and fit >= settings.min_fit:
                room = min(settings.procedure_chars, max_chars // 3)
                if line := procedure_line(self.view, self._kinds, quote.path, room, self.reader.size):
                    first = next(iter(related.prose_of(quote.path)), quote)
                    packing.offer_whole(first, line, "procedure", fit)
                    return quote.path
        return None

    @cached_property
    def _kinds(self) -> Kinds:
        return load_kinds(self.library.config)

    def _pack(self, packing: Packing, matches: list[_Match], related: Related, questions: list[str]) -> None:
        least, best = self.library.settings.recall.min_fit, max((match.fit for match in matches), default=0)
        good = [match for match in matches if best >= least and match.fit >= least * _RUNNER_UP_SHARE]
        good.sort(key=lambda match: match.quote.kind == "code")
        leaders = [match for match in good if match.fit >= least and match.quote.kind != "code"][:_LEADERS]
        chosen = [quote for quote, fit in leaders if packing.offer(quote, "match", fit)]
        said, fits = Said(self.view), {quote.id: fit for quote, fit in reversed(matches)}
        for neighbour in (each for quote in chosen for each in related.neighbours(quote)):
            if (hit := said.as_a_hit(neighbour)) and _stands_alone(hit):
                packing.offer(hit, "neighbour", fits.get(neighbour.id))
        for record in (quote for quote in chosen if quote.category and quote.category in self._kinds.by_name):
            for entry in related.rest_of_record(record):
                if not _is_step(entry):
                    packing.offer(entry, "record", fits.get(entry.id))
        for quote, fit in good:
            packing.offer(quote, "match", fit)
        if chosen:
            for quote in related.linked(chosen[:1], _RELATED_FACTS):
                packing.offer(quote, "linked", fits.get(quote.id))
            for quote in related.about_entities(questions, _RELATED_FACTS):
                packing.offer(quote, "entity", fits.get(quote.id))
        for quote, fit in matches:
            packing.drop(quote, "weak", fit)

    def _meanings_by(self, deadline: float, queries: list[Query]) -> list[Meaning]:
        """Embeds the queries, or raises TimeoutError. The model cannot be interrupted, so it gets its own thread."""
        outcome: Future[list[Meaning]] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._meanings(queries))
            except Exception as error:
                outcome.set_exception(error)

        if time.monotonic() < deadline:
            threading.Thread(target=work, name="recall", daemon=True).start()
        return outcome.result(deadline - time.monotonic())

    def _meanings(self, queries: list[Query]) -> list[Meaning]:
        embedding = self.library.embedding
        if embedding.model.enabled and not embedding.is_on_device():
            raise ModelUnavailable("the model is not on this device yet; `vault index` fetches it")
        embedder, vectors = embedding.ready()
        if 0 < embedding.texts_left() <= BATCH_TEXTS:
            embedding.embed_backlog(no_progress, self.library.settings.recall.deadline_seconds / 2)
        return [meaning_for(query.topics, embedder, vectors, needs_floor=True) for query in queries]


def _stands_alone(quote: Quote) -> bool:
    """False for a line of no use by itself: a file list, an echo of memory, outdated talk, a heading or a step."""
    is_of_no_use = quote.speaker in (CHANGED, FROM_MEMORY) or quote.caveat == "overtaken"
    is_a_bare_heading = quote.kind == "heading" and quote.text.lstrip().startswith("#")
    return not (is_of_no_use or is_a_bare_heading or _is_step(quote))


def _is_step(quote: Quote) -> bool:
    """True for a procedure's step, which is no use without the other steps."""
    return quote.category == "procedure" and any(heading.lower().startswith("steps") for heading in quote.headings)
