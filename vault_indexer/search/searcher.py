"""Runs a search from start to end, with as much of the model as is to be had."""

from vault_indexer.errors import Busy, ModelUnavailable, UsageError
from vault_indexer.index.embedding import BATCH_TEXTS
from vault_indexer.notes.text import count
from vault_indexer.notes.walk import is_within
from vault_indexer.search.candidates import Meaning
from vault_indexer.search.highlight import Highlighter
from vault_indexer.search.query import Query, check_query, read_query
from vault_indexer.search.ranking import rank, result_of
from vault_indexer.search.results import Explanation, Found, Stopwatch
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

MODES = ("hybrid", "keyword", "vector")
MAX_RESULTS = 1000


def search(view: View, text: str, which: Filter, limit: int | None, mode: str, explain: bool) -> Found:
    library, watch = view.library, Stopwatch()
    settings = library.settings
    limit = settings.search.limit if limit is None else limit
    check_query(text)
    if mode not in MODES:
        raise UsageError(f"there is no mode {mode!r}; choose from {', '.join(MODES)}")
    if not 1 <= limit <= MAX_RESULTS:
        raise UsageError(f"the number of results must be from 1 to {MAX_RESULTS}, not {limit}")
    query = read_query(text, settings.notes.language, view.today)
    watch.lap("analyse")
    library.copy_transcripts()
    view.refresh()
    watch.lap("refresh")

    meaning = problem = None
    if mode != "keyword":
        try:
            meaning = _meaning(view, query, watch)
        except (ModelUnavailable, Busy) as error:
            mode, problem = "keyword", str(error)

    def answer() -> Found:
        pending, unreadable = view.pending_vectors(), view.notes.unreadable()
        watch.lap("refresh")
        ranked, scored = rank(view, view.entries(which), query, meaning, mode != "vector", limit, watch)
        highlighter = Highlighter(query, settings.notes.language)
        results = [result_of(view, each, highlighter, explain) for each in ranked]
        cure = "the sidecar is embedding them" if library.embeds_in_background else "`vault index` finishes them"
        behind = f"{count(pending, 'entry has', 'entries have')} no vector yet; {cure}" if meaning and pending else None
        lost = (path for path in unreadable if any(is_within(result.path, path) for result in results))
        outdated = next((f"results from {path} may be out of date: it {unreadable[path]}" for path in lost), None)
        terms = ["/".join(" ".join(form) for form in clause.forms) for clause in query.clauses]
        explanation = Explanation(terms, query.period, scored, watch.milliseconds) if explain else None
        return Found(results, mode, "; ".join(filter(None, [problem, behind, outdated])) or None, pending, explanation)

    return view.at_once(answer)


def _meaning(view: View, query: Query, watch: Stopwatch) -> Meaning:
    library = view.library
    embedder, vectors = library.embedding.ready(library.progress)
    watch.lap("load model")
    # A query goes ahead of a sidecar's backlog, unless that is only the lines just written.
    left = library.embedding.texts_left()
    if left and (left <= BATCH_TEXTS or not library.embeds_in_background):
        library.embedding.embed_backlog(library.progress, library.settings.search.embed_seconds)
    watch.lap("embed notes")
    vector = embedder.embed_query(query.topic if query.has_topic else query.text)
    watch.lap("embed query")
    return Meaning(vector, vectors)
