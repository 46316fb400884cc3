"""The one rule for every judge: what is cheap to be wrong about is applied, and the rest waits for the user.

A note may quote a web page, and a judge may believe it or be told what to say by it. So a verdict hides nothing and
edits no note unasked, and only the user's own sentence can come to stand in every conversation.
"""

from collections.abc import Sequence

from vault_indexer.notes.fact import folded
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.statements import ASKED, own_part, sentences_in
from vault_indexer.recall.blocks import is_users_own
from vault_indexer.upkeep.turns import typed_by_user
from vault_indexer.upkeep.verdicts import Named
from vault_indexer.view.entries import Quote

# Facts of these categories open every conversation.
STANDING = ("rule", "preference")
_QUOTE_MARKS = tuple("\"'`“”‘’„«»「>\\&")


def is_the_users_word(named: Named, text: str, sources: Sequence[Quote]) -> bool:
    """Whether each sentence of the text is, word for word, a whole statement that the user typed.

    Most of a sentence's words are not enough, since its opposite has those too.
    """
    typed = {_plain(sentence) for quote in sources for sentence in _statements_in(_typed_in(named, quote))}
    return bool(sentences := sentences_in(text)) and typed.issuperset(map(_plain, sentences))


def _typed_in(named: Named, quote: Quote) -> str:
    """The words of a quote that the user surely typed: a request to remember, or a message of one short paragraph.

    In a longer message, nothing tells what was pasted. A chat that a host has saved among the notes does not count,
    since any agent can write such a note.
    """
    signed = named.view.signed(quote)
    if is_users_own(signed):
        return meaning_of(quote.text).removeprefix(f"{ASKED}: ")
    if quote.area != "transcripts" or signed.author or "\n" in quote.text:
        return ""
    turn = [
        each for each in named.quotes_in(quote.path) if (each.headings, each.speaker) == (quote.headings, quote.speaker)
    ]
    return "".join(each.text for each in typed_by_user(turn)) if len(turn) == 1 else ""


def _statements_in(message: str) -> list[str]:
    """The sentences of a message, without questions and quotations."""
    return [
        sentence
        for sentence in sentences_in(own_part(message))
        if not (sentence.startswith(_QUOTE_MARKS) or sentence.endswith((*_QUOTE_MARKS[:2], "?", "？")))
    ]


def _plain(sentence: str) -> str:
    return folded(sentence).rstrip(".!。")
