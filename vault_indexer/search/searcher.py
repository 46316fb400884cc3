"""Runs a search from start to end, with as much of the model as is to be had."""

from datetime import date

from vault_indexer.errors import Busy, ModelUnavailable, UsageError
from vault_indexer.index.catalog import Condition
from vault_indexer.index.embedding import BATCH_TEXTS
from vault_indexer.index.index import Snapshot
from vault_indexer.index.library import Library
from vault_indexer.notes.text import count
from vault_indexer.notes.walk import is_within
from vault_indexer.search.audience import Audience
from vault_indexer.search.candidates import Meaning
from vault_indexer.search.query import Query, check_query, read_query
from vault_indexer.search.ranking import Ranking
from vault_indexer.search.results import Found, Stopwatch

MODES = ("hybrid", "keyword", "vector")
MAX_RESULTS = 1000


def search(
    library: Library,
    text: str,
    condition: Condition,
    audience: Audience,
    limit: int | None,
    mode: str,
    today: date,
    explain: bool,
) -> Found:
    settings, watch = library.settings, Stopwatch()
    limit = settings.search.limit if limit is None else limit
    check_query(text)
    if mode not in MODES:
        raise UsageError(f"there is no mode {mode!r}; choose from {', '.join(MODES)}")
    if not 1 <= limit <= MAX_RESULTS:
        raise UsageError(f"the number of results must be from 1 to {MAX_RESULTS}, not {limit}")
    query = read_query(text, settings.notes.language, today)
    watch.lap("analyse")
    library.copy_transcripts()
    library.read(lambda _: None)
    watch.lap("refresh")

    meaning = problem = None
    if mode != "keyword":
        try:
            meaning = _meaning(library, query, watch)
        except (ModelUnavailable, Busy) as error:
            mode, problem = "keyword", str(error)
    ranking = Ranking(
        query, meaning, mode != "vector", condition, audience, limit, today, explain, library.layout(), settings, watch
    )

    def answer(snapshot: Snapshot) -> Found:
        pending = library.embedding.pending(snapshot)
        watch.lap("refresh")
        results, explanation = ranking.run(snapshot)
        cure = "the sidecar is embedding them" if library.embeds_in_background else "`vault index` finishes them"
        behind = f"{count(pending, 'entry has', 'entries have')} no vector yet; {cure}" if meaning and pending else None
        lost = (path for path in snapshot.unreadable if any(is_within(result.path, path) for result in results))
        outdated = next(
            (f"results from {path} may be out of date: it {snapshot.unreadable[path]}" for path in lost), None
        )
        return Found(
            results,
            mode,
            "; ".join(filter(None, [problem, behind, outdated])) or None,
            pending,
            explanation if explain else None,
        )

    return library.read_again(answer)


def _meaning(library: Library, query: Query, watch: Stopwatch) -> Meaning:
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
