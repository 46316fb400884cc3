"""The documents that a note becomes in the keyword index. They are JSON, which a worker can hand to tantivy whole."""

import json
from collections.abc import Sequence
from datetime import date
from functools import cache

from vault_indexer.index.catalog import Searchable
from vault_indexer.index.languages import (
    AUTO,
    ENGLISH,
    clear_language_of,
    is_in_another_script,
    language_of,
    stems,
    stems_with_accents,
)
from vault_indexer.index.schema import NO_VECTOR
from vault_indexer.index.terms import index_terms
from vault_indexer.notes.inline import words_of

NOT_ENGLISH = "not english"
NO_PROJECT = "<none>"
_TELLING_WORDS = 5

# Those for the index of entries, and the one for the index of whole notes.
NoteDocuments = tuple[list[str], list[str]]


def documents_of(setting: str, rows: Sequence[Searchable]) -> NoteDocuments:
    """For the entries of one note. `setting` is `notes.language`."""
    worded = [(row, words_of(row.text)) for row in rows]
    whole = setting
    if setting == AUTO:
        whole = language_of("\n".join(words for row, words in worded if row.kind != "code"))
    # Many entries stand under the same headings.
    context_terms = cache(_terms)
    entries = []
    for row, words in worded:
        if row.text_key == NO_VECTOR:
            continue
        # A short line seldom tells its language, and is then taken to be in its note's.
        may_tell = setting == AUTO and words.count(" ") >= _TELLING_WORDS and row.kind != "code"
        language = (clear_language_of(words) if may_tell else None) or whole
        context = context_terms(f"{row.names}\n{row.headings}\n{row.table_header}", language)
        entries.append(_entry_document(row, words, language, context))
    return entries, [_note_document(rows, [words for _, words in worded], whole)]


def _entry_document(row: Searchable, words: str, language: str, context: str) -> str:
    is_english = language == ENGLISH and not is_in_another_script(words)
    document = {
        "id": row.entry,
        "note": row.note,
        "counted": True,
        "text": _terms(words, language),
        "context": context,
        "scope": row.scope,
        "needs": list(set(row.context_scopes.split("\n")) - {row.scope, ""}),
        "area": row.area,
        "project": row.project or NO_PROJECT,
        "language": language if is_english else [language, NOT_ENGLISH],
    }
    if row.date:
        document["day"] = date.fromisoformat(row.date).toordinal()
    return json.dumps(document)


def _note_document(rows: Sequence[Searchable], words: Sequence[str], language: str) -> str:
    first = rows[0]
    scopes = {first.context_scopes.partition("\n")[0], *(row.scope for row in rows)}
    return json.dumps(
        {
            "id": first.note,
            "note": first.note,
            "counted": True,
            "text": _terms("\n".join([first.names, *words]), language),
            "needs": list(scopes) if len(scopes) > 1 else [],
            "is_fact": bool(first.is_fact),
        }
    )


def _terms(text: str, language: str) -> str:
    own = stems(index_terms(text), language)
    accented = stems_with_accents(text, language)
    known = set(own) if accented else set()
    return " ".join([*own, *(stem for stem in accented if stem not in known)])
