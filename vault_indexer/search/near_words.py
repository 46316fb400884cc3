"""Finds what was meant by a word that no note has: a longer word, a compound, or the word but for one letter."""

import string

from vault_indexer.index import terms
from vault_indexer.index.keywords import Clause
from vault_indexer.index.languages import stems
from vault_indexer.search.query import Query, forms_of
from vault_indexer.view.entries import Entries

_WEIGHT = 0.7
_SHORTEST, _SHORTEST_FOR_A_SLIP, _LONGEST = 4, 5, 30
_MOST_WORDS, _MOST_FORMS, _ENTRIES_READ = 3, 8, 12
_CYRILLIC = "".join(map(chr, range(ord("а"), ord("я") + 1)))


def with_near_words(among: Entries, query: Query) -> Query:
    """The query with near words in place of those that no note has. A code or a version stays exact."""
    index = among.keywords.entries
    plain = (word for word in query.terms if word.isalpha() and _SHORTEST <= len(word) <= _LONGEST)
    absent = [word for word in plain if not index.frequency(query.terms[word])][:_MOST_WORDS]
    replaced = {}
    for word in absent:
        if forms := {form for near in _near_words(among, query, word) for form in forms_of([near], query.languages)}:
            replaced[query.terms[word]] = Clause(tuple(sorted(forms)), _WEIGHT * query.terms[word].weight)
    return query._replace(
        clauses=tuple(replaced.get(clause, clause) for clause in query.clauses),
        terms={word: replaced.get(clause, clause) for word, clause in query.terms.items()},
    )


def _near_words(among: Entries, query: Query, word: str) -> list[str]:
    """The words near `word`, only from entries that the reader may see, so that `--explain` reveals no other word."""
    slips = _slips(word) if len(word) >= _SHORTEST_FOR_A_SLIP else set()
    variants = {stem for language in query.languages for stem in stems(" ".join(slips), language)}
    endings = [
        form[0] for form in query.terms[word].forms if len(form[0]) >= _SHORTEST_FOR_A_SLIP and form[0].isalpha()
    ]
    pattern = "|".join([f"{word}.+", *(f".{{3,}}{ending}" for ending in endings)])
    ids = among.passing(among.keywords.entries.with_terms_like(variants, pattern, 4 * _ENTRIES_READ))
    written = {
        each for quote in among.quotes(sorted(ids)[:_ENTRIES_READ]) for each in terms.words(terms.fold(quote.text))
    }
    near = [each for each in written if each.isalpha() and (each.startswith(word) or each in slips)]
    near = near or [each for each in written if each.isalpha() and any(ending in each[3:] for ending in endings)]
    return sorted(near, key=lambda each: (len(each), each))[:_MOST_FORMS]


def _slips(word: str) -> set[str]:
    """The word with one letter left out, added, replaced or swapped. The first letter is seldom mistyped, and stays."""
    letters = {*word, *(string.ascii_lowercase if word.isascii() else _CYRILLIC)}
    slips = set()
    for head, tail in ((word[:n], word[n:]) for n in range(1, len(word) + 1)):
        slips |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        slips |= {head + letter + rest for letter in letters for rest in (tail, tail[1:])}
    return slips - {word}
