"""BM25 over entries and over whole notes, in tantivy.

The two are separate indexes, because BM25 weighs a document against the average of all those beside it.
"""

import copy
import itertools
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from vault_indexer import faults
from vault_indexer.errors import IndexDamaged
from vault_indexer.index.catalog import Catalog, Searchable
from vault_indexer.index.facets import Facets
from vault_indexer.index.keyword_documents import NO_PROJECT, NoteDocuments, documents_of
from vault_indexer.index.keyword_documents import NOT_ENGLISH as NOT_ENGLISH
from vault_indexer.index.workers import Workers

# Deleted documents count in BM25 until a merge drops them, and Python cannot ask for one.
_MAX_DELETED_SHARE = 0.25
# In entries, which take about a second.
_MOST_REWRITTEN_IN_A_REQUEST = 20_000
_WRITER_BYTES = 32_000_000
# An open tantivy index remembers every file that it has ever mapped, which is a few kilobytes a commit.
_WRITES_PER_OPENING = 50
_STATE_ID = 0
MAX_PRESENCE = 24  # A score is a 32-bit float, which counts exactly up to 2**24.
# An entry's own words, and those that it stands under: its note's names, its headings, its table's header.
_FIELDS = ("text", "context")


class Clause(NamedTuple):
    """One thing that a query asks for: any of `forms`, each a stemmed term or a phrase of them."""

    forms: tuple[tuple[str, ...], ...]
    weight: float = 1.0


@contextmanager
def _sorted_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if any(sign in str(error) for sign in ("No space", "StorageFull", "quota", "too large", "PermissionDenied")):
            raise OSError(str(error)) from error
        raise IndexDamaged(str(error)) from error
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Not importable, and not an Exception.
            raise IndexDamaged(str(error)) from error
        raise


class Documents:
    """One tantivy index. A document of its own records the catalog generation that it holds, in the same commit.

    The `guarded` field may hold the words of other scopes than a document's own, and `needs` names those scopes.
    """

    def __init__(self, folder: Path, guarded: str) -> None:
        self._guarded, self._unseen = guarded, list[str]()
        builder = tantivy.SchemaBuilder()
        builder.add_unsigned_field("id", indexed=True, fast=True)
        builder.add_unsigned_field("note", indexed=True)
        builder.add_unsigned_field("generation", fast=True)
        builder.add_boolean_field("counted", indexed=True)
        builder.add_boolean_field("is_fact", indexed=True)
        builder.add_unsigned_field("day", fast=True)
        for facet in ("scope", "area", "project", "language", "needs"):
            builder.add_text_field(facet, tokenizer_name="raw", index_option="basic")
        builder.add_text_field("text", tokenizer_name="terms")
        builder.add_text_field("context", tokenizer_name="terms")
        self._schema = builder.build()
        self._folder = folder
        folder.mkdir(exist_ok=True)
        with _sorted_errors():
            self._open()

    def _open(self) -> None:
        self._index = tantivy.Index(self._schema, str(self._folder))
        self._index.config_reader("manual")
        self._index.register_tokenizer("terms", tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace()).build())
        self._writes = 0
        self._reload()

    def _reload(self) -> None:
        self._index.reload()
        self._searcher = self._index.searcher()
        hits = self._searcher.search(Query.term_query(self._schema, "id", _STATE_ID), 1).hits
        self.generation = int(self._searcher.fast_field_values("generation", [hits[0][1]])[0] or 0) if hits else 0

    def __len__(self) -> int:
        return max(self._searcher.num_docs - 1, 0)

    def seen_by(self, scopes: Collection[str]) -> "Documents":
        """For one read, in which a match on words that the reader may not see would give those words away."""
        limited = copy.copy(self)
        with _sorted_errors():
            limited._unseen = [name for name, _ in self._searcher.terms_with_prefix("needs", "") if name not in scopes]
        return limited

    def is_worn(self, more_deletes: float) -> bool:
        """True if so many documents would then be deleted that the index should be written anew."""
        with _sorted_errors():
            written = self._searcher.doc_freq("counted", True)
        return written - len(self) + more_deletes > _MAX_DELETED_SHARE * written

    @contextmanager
    def writing(self) -> Iterator[tantivy.IndexWriter]:
        """What is not committed inside is dropped."""
        with _sorted_errors():
            # Not a `with` block: that would commit even after an error.
            writer = self._index.writer(_WRITER_BYTES, 1)
        try:
            yield writer
        finally:
            with _sorted_errors():
                writer.wait_merging_threads()
        self._writes += 1
        with _sorted_errors():
            if self._writes < _WRITES_PER_OPENING:
                self._reload()
            else:
                self._open()

    def drop(self, writer: tantivy.IndexWriter, notes: Iterable[int]) -> None:
        for note in notes:
            writer.delete_documents_by_query(Query.term_query(self._schema, "note", note))

    def commit(self, writer: tantivy.IndexWriter, generation: int) -> None:
        with _sorted_errors():
            self.drop(writer, [_STATE_ID])
            writer.add_json(json.dumps({"id": _STATE_ID, "note": _STATE_ID, "generation": generation}))
            faults.reach(f"{self._folder.name}:before-commit")
            writer.commit()
            faults.reach(f"{self._folder.name}:committed")

    def frequency(self, clause: Clause) -> int:
        """How many documents have the commonest form of a clause. For a phrase, its rarest term stands in."""
        count = self._searcher.doc_freq
        with _sorted_errors():
            return max(min(count(field, term) for term in form) for form in clause.forms for field in _FIELDS)

    def languages(self) -> dict[str, int]:
        """How many documents each language has, and as NOT_ENGLISH how many an English model cannot read."""
        with _sorted_errors():
            return dict(self._searcher.terms_with_prefix("language", ""))

    def with_terms_like(self, variants: Collection[str], pattern: str, limit: int) -> list[int]:
        """Some documents whose text has one of the `variants`, or a term that the regular expression matches."""
        parts = [
            Query.term_set_query(self._schema, "text", list(variants)),
            Query.regex_query(self._schema, "text", pattern),
        ]
        return list(self._sum(parts, limit, None))

    def rarity(self, frequency: int) -> float:
        """BM25's inverse document frequency."""
        return math.log(1 + (max(len(self) - frequency, 0) + 0.5) / (frequency + 0.5))

    def search(
        self,
        clauses: Sequence[Clause],
        context_weight: float,
        limit: int,
        among: Collection[int] | None = None,
        facets: Facets | None = None,
        notes: Collection[int] | None = None,
    ) -> dict[int, float]:
        """BM25 scores by id, best first. `notes` has the ids of the only notes to look in."""
        fields = [(field, weight) for field, weight in zip(_FIELDS, (1, context_weight), strict=True) if weight]
        parts = [
            Query.boost_query(self._any_form(clause, [field]), clause.weight * weight)
            for clause in clauses
            for field, weight in fields
        ]
        filters = list(self._filters(facets or Facets()))
        if notes is not None:
            filters.append(Query.term_set_query(self._schema, "note", list(notes)))
        return self._sum(parts, limit, among, filters)

    def facts_with(self, clauses: Sequence[Clause], limit: int) -> list[int]:
        """In the index of whole notes: the facts that match best."""
        parts = [self._any_form(clause, ["text"]) for clause in clauses]
        return list(self._sum(parts, limit, None, [Query.term_query(self._schema, "is_fact", True)]))

    def _filters(self, facets: Facets) -> Iterator[Query]:
        projects = None if facets.projects is None else {mark or NO_PROJECT for mark in facets.projects}
        for field, names in (("scope", facets.scopes), ("area", facets.areas), ("project", projects)):
            if names is not None:
                terms = (Query.term_query(self._schema, field, name, index_option="basic") for name in names)
                yield Query.boolean_query([(Occur.Should, term) for term in terms])
        if facets.days:
            first, last = (day.toordinal() for day in facets.days)
            yield Query.range_query(self._schema, "day", tantivy.FieldType.Unsigned, first, last)

    def presence(self, clauses: Sequence[Clause], among: Collection[int]) -> dict[int, int]:
        """For each document, a bit for each of up to MAX_PRESENCE clauses that it meets, read off its score."""
        parts = [Query.const_score_query(self._any_form(clause, _FIELDS), 2**n) for n, clause in enumerate(clauses)]
        return {row_id: int(score) for row_id, score in self._sum(parts, len(among), among).items()}

    def _sum(
        self, parts: Sequence[Query], limit: int, among: Collection[int] | None, filters: Sequence[Query] = ()
    ) -> dict[int, float]:
        if not parts or (among is not None and not among):
            return {}
        query = Query.boolean_query([(Occur.Should, part) for part in parts])
        if among is not None:
            filters = [*filters, Query.term_set_query(self._schema, "id", list(among))]
        if filters:
            required = [(Occur.Must, Query.const_score_query(each, 0)) for each in filters]
            query = Query.boolean_query([*required, (Occur.Must, query)])
        return self._run(query, limit)

    def containing(self, phrases: Sequence[Clause]) -> list[int]:
        """The ids of the documents that hold every phrase."""
        parts = [(Occur.Must, self._any_form(phrase, _FIELDS)) for phrase in phrases]
        return list(self._run(Query.boolean_query(parts), len(self)))

    def perhaps_starting(self, words: Sequence[Clause], facets: Facets) -> list[int]:
        """The documents whose text may have, for each clause, a word that starts with its first form, or another form.

        The index has stems, and a word's start can be longer than its stem. So the caller checks the text.
        """
        required = [(Occur.Must, each) for each in self._filters(facets)]
        for (start,), *others in (clause.forms for clause in words):
            shorter = [start[:length] for length in range(max(len(start) // 3, 2), len(start))]
            parts = [
                Query.term_set_query(self._schema, "text", [*shorter, *(term for form in others for term in form)]),
                Query.regex_query(self._schema, "text", f"{start}.*"),
            ]
            required.append((Occur.Must, Query.boolean_query([(Occur.Should, part) for part in parts])))
        return list(self._run(Query.boolean_query(required), len(self)))

    def _run(self, query: Query, limit: int) -> dict[int, float]:
        with _sorted_errors():
            hits = self._searcher.search(query, max(min(limit, len(self)), 1), count=False).hits
            ids = self._searcher.fast_field_values("id", [address for _, address in hits])
        return {int(row_id or 0): score for row_id, (score, _) in zip(ids, hits, strict=True)}

    def _any_form(self, clause: Clause, fields: Sequence[str]) -> Query:
        forms = [self._form(form, field) for form in clause.forms for field in fields]
        return forms[0] if len(forms) == 1 else Query.disjunction_max_query(forms)

    def _form(self, terms: tuple[str, ...], field: str) -> Query:
        if len(terms) == 1:
            query = Query.term_query(self._schema, field, terms[0], index_option="freq")
        else:
            query = Query.phrase_query(self._schema, field, list(terms))
        if field != self._guarded or not self._unseen:
            return query
        hidden = Query.term_set_query(self._schema, "needs", self._unseen)
        return Query.boolean_query([(Occur.Must, query), (Occur.MustNot, hidden)])


class Keywords:
    """The index of entries and the index of whole notes, which catch up with the catalog together."""

    def __init__(self, folder: Path, language: str) -> None:
        self.entries = Documents(folder / "entries", guarded="context")
        self.notes = Documents(folder / "notes", guarded="text")
        self._language = language

    @staticmethod
    def exist_in(folder: Path) -> bool:
        return all((folder / name / "meta.json").exists() for name in ("entries", "notes"))

    def seen_by(self, scopes: Collection[str] | None) -> "Keywords":
        """None is the owner."""
        if scopes is None:
            return self
        limited = copy.copy(self)
        limited.entries, limited.notes = self.entries.seen_by(scopes), self.notes.seen_by(scopes)
        return limited

    @property
    def generation(self) -> int:
        return min(self.entries.generation, self.notes.generation)

    def is_worn(self, retired_notes: int = 0) -> bool:
        share = retired_notes / max(len(self.notes), 1)
        return any(each.is_worn(share * len(each)) for each in (self.entries, self.notes))

    @property
    def is_small(self) -> bool:
        """Whether a request can afford to write it anew."""
        return len(self.entries) <= _MOST_REWRITTEN_IN_A_REQUEST

    def catch_up(self, catalog: Catalog) -> None:
        if self.is_small and self.is_worn(len(catalog.retired_since(self.generation))):
            self.rewrite(catalog)
            return
        with Workers() as workers, self.following(catalog, workers) as follow:
            follow()

    def rewrite(self, catalog: Catalog, must_stop: Callable[[], bool] = lambda: False) -> None:
        """Writes it anew, without deleted documents. If it has to stop, the index stays as it was."""
        with Workers() as workers, self.entries.writing() as entries, self.notes.writing() as notes:
            with _sorted_errors():
                entries.delete_all_documents()
                notes.delete_all_documents()
            for documents in self._documents_since(catalog, 0, workers):
                if must_stop():
                    return
                _add(entries, documents[0])
                _add(notes, documents[1])
            self.entries.commit(entries, catalog.generation)
            self.notes.commit(notes, catalog.generation)

    @contextmanager
    def following(self, catalog: Catalog, workers: Workers) -> Iterator[Callable[[], None]]:
        """Gives the call that takes in what the catalog has gained, and commits at the end.

        The catalog must have committed by then: keywords may trail it, and never lead it.
        """
        both = self.entries, self.notes
        # They differ after a kill between the two commits.
        generations = [each.generation for each in both]
        if max(generations) > catalog.generation:
            raise IndexDamaged("the keywords are ahead of the catalog")

        def follow() -> None:
            for since in sorted(set(generations)):
                behind = [n for n, generation in enumerate(generations) if generation == since]
                with _sorted_errors():
                    for n in behind:
                        both[n].drop(writers[n], catalog.retired_since(since))
                for documents in self._documents_since(catalog, since, workers):
                    for n in behind:
                        _add(writers[n], documents[n])
            generations[:] = [catalog.generation] * len(both)

        with self.entries.writing() as entries, self.notes.writing() as notes:
            writers = entries, notes
            yield follow
            for each, writer, generation in zip(both, writers, generations, strict=True):
                each.commit(writer, generation)

    def _documents_since(self, catalog: Catalog, generation: int, workers: Workers) -> Iterator[NoteDocuments]:
        notes = (list(rows) for _, rows in itertools.groupby(catalog.searchable_since(generation), attrgetter("note")))
        return workers.map(partial(documents_of, self._language), notes, _weight_of)


def _add(writer: tantivy.IndexWriter, documents: Iterable[str]) -> None:
    with _sorted_errors():
        for document in documents:
            writer.add_json(document)


def _weight_of(rows: Iterable[Searchable]) -> int:
    return sum(len(row.text) for row in rows)


def index_bare(folder: Path, texts: Iterable[str]) -> None:
    """Has tantivy index the texts with its own English analyser and nothing of ours, as the benchmark's yardstick."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="en_stem")
    writer = tantivy.Index(builder.build(), str(folder)).writer()
    for text in texts:
        writer.add_document(tantivy.Document(text=text))
    writer.commit()
    writer.wait_merging_threads()
