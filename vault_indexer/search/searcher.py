"""Runs a search from start to end, with as much of the model as is to be had."""

from collections.abc import Sequence
from dataclasses import replace

from vault_indexer.errors import Busy, ModelUnavailable, UsageError
from vault_indexer.index.embedding import BATCH_TEXTS
from vault_indexer.notes.text import count
from vault_indexer.notes.walk import is_within
from vault_indexer.search.by_path import with_named_notes
from vault_indexer.search.candidates import FEW_TEXTS
from vault_indexer.search.citing import results_of
from vault_indexer.search.exact import Mentions
from vault_indexer.search.highlight import Highlighter
from vault_indexer.search.meaning import Meaning, meaning_for
from vault_indexer.search.near_words import with_near_words
from vault_indexer.search.query import Query, check_query, read_query
from vault_indexer.search.ranking import Ranked, rank
from vault_indexer.search.reranking import RERANKED, reranked
from vault_indexer.search.results import Explanation, Found, Result, Stopwatch
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

MODES = ("hybrid", "keyword", "vector", "exact")
MAX_RESULTS, MAX_WORDINGS = 1000, 8


def search(
    view: View,
    text: str,
    also: Sequence[str],
    which: Filter,
    limit: int | None,
    mode: str,
    rerank: bool | None,
    explain: bool,
) -> Found:
    library, watch = view.library, Stopwatch()
    settings = library.settings
    limit = settings.search.limit if limit is None else limit
    rerank = settings.search.rerank if rerank is None else rerank
    also = [each for each in dict.fromkeys(also) if each.strip() and each != text]
    _check_request(text, also, mode, limit)
    if mode == "exact":
        return view.at_once(lambda: _mentions(view, Mentions([text, *also]), which, limit))
    languages = view.languages()
    watch.lap("refresh")
    query = read_query(text, languages, view.today, also)
    watch.lap("analyse")

    meaning = problem = None
    if mode != "keyword":
        try:
            meaning = _meaning(view, query, watch)
        except (ModelUnavailable, Busy) as error:
            mode, problem = "keyword", str(error)

    def answer() -> Found:
        pending, among = view.pending_vectors(), view.entries(which)
        watch.lap("refresh")
        asked = query if mode == "vector" else with_near_words(among, query)
        wanted = max(limit, RERANKED) if rerank else limit
        ranked, measures = rank(view, among, asked, meaning, mode != "vector", wanted, watch)
        ranked = with_named_notes(view, among, text, ranked)
        results = results_of(view, among, ranked, Highlighter(asked).spans, explain)
        degraded = _joined(problem, _unembedded(view, pending) if meaning else None, _outdated(view, results))
        terms = ["/".join(" ".join(form) for form in clause.forms) for clause in asked.clauses]
        scored = len(measures.entries if measures else ranked)
        explanation = Explanation(terms, query.period, scored, watch.milliseconds) if explain else None
        return Found(results, mode, degraded, pending, explanation)

    found = view.at_once(answer)
    if rerank and query.has_topic:  # The index's lock is not held while a model works.
        try:
            found = replace(found, results=reranked(library, text, found.results))
        except ModelUnavailable as error:
            found = replace(found, degraded=_joined(found.degraded, f"not reranked: {error}"))
        watch.lap("rerank")
    return replace(found, results=found.results[:limit])


def _mentions(view: View, mentions: Mentions, which: Filter, limit: int) -> Found:
    quotes, total = mentions.find(view, among := view.entries(which), limit)
    results = results_of(view, among, [Ranked(quote, 1, {}) for quote in quotes], mentions.spans, explain=False)
    return Found(results, "exact", _outdated(view, results), view.pending_vectors(), None, total)


def _check_request(text: str, also: Sequence[str], mode: str, limit: int) -> None:
    if len(also) > MAX_WORDINGS:
        raise UsageError(f"that is {len(also)} other wordings, and the limit is {MAX_WORDINGS}; leave some out")
    for wording in (text, *also):
        check_query(wording)
    if mode not in MODES:
        raise UsageError(f"there is no mode {mode!r}; choose from {', '.join(MODES)}")
    if not 1 <= limit <= MAX_RESULTS:
        raise UsageError(f"the number of results must be from 1 to {MAX_RESULTS}, not {limit}")


def _unembedded(view: View, pending: int) -> str | None:
    """The warning for entries that a search by meaning could not see."""
    cure = "the sidecar is embedding them" if view.library.embeds_in_background else "`vault index` finishes them"
    return f"{count(pending, 'entry has', 'entries have')} no vector yet; {cure}" if pending else None


def _outdated(view: View, results: list[Result]) -> str | None:
    """The warning for results from a note or a folder that cannot be read just now."""
    for path, reason in view.notes.unreadable().items():
        if any(is_within(result.path, path) for result in results):
            return f"results from {path} may be out of date: it {reason}"
    return None


def _joined(*problems: str | None) -> str | None:
    return "; ".join(filter(None, problems)) or None


def _meaning(view: View, query: Query, watch: Stopwatch) -> Meaning:
    library = view.library
    embedder, vectors = library.embedding.ready(library.progress)
    watch.lap("load model")
    # A query does not wait for a sidecar's backlog of texts to embed, unless the backlog is only a few lines.
    left = library.embedding.texts_left()
    if left and (left <= BATCH_TEXTS or not library.embeds_in_background):
        library.embedding.embed_backlog(library.progress, library.settings.search.embed_seconds)
    watch.lap("embed notes")
    meaning = meaning_for(query.topics, embedder, vectors, needs_floor=vectors.size <= FEW_TEXTS)
    watch.lap("embed query")
    return meaning
