"""The one rule for every judge: what is cheap to be wrong about is applied, and the rest is proposed.

A note may quote a web page, and a judge may believe it. So only the user's own words can make something stand in every
conversation, or end what a person wrote. Nothing at all may hide a word unasked.
"""

import re
from collections.abc import Sequence

from vault_indexer.index import terms
from vault_indexer.index.languages import AUTO, content_stems
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.speakers import USER
from vault_indexer.notes.statements import own_part
from vault_indexer.recall.blocks import is_users_own
from vault_indexer.recall.judged import is_of_a_day
from vault_indexer.upkeep.grounding import particulars_missing
from vault_indexer.upkeep.meant import JUDGE
from vault_indexer.upkeep.turns import typed_by_user
from vault_indexer.upkeep.verdicts import Named
from vault_indexer.view.entries import Quote

_OWN_WORDS_SHARE = 2 / 3
# The paragraphs of one message are joined by this, since a quotation may run through several.
_JOINT = "\0"
_QUOTE_MARKS = '"“”„«»「」'
# Three or more words in quotes, a quoted line, and pasted code on a line of its own.
_NOT_THEIR_OWN = re.compile(
    rf"""["“„«「][^{_QUOTE_MARKS}\s]+(?:\s+[^{_QUOTE_MARKS}\s]+){{2,}}\s*["”“»」]
    |(?:^|(?<={_JOINT}))[ -]*(?:(?:\\?>|&gt;)[^\n{_JOINT}]*|`[^`]*`(?=$|{_JOINT}))""",
    re.MULTILINE | re.VERBOSE,
)


def is_the_users_word(named: Named, text: str, sources: Sequence[Quote]) -> bool:
    """Whether the user typed what the text says. Citing their "yes" beside somebody else's sentence is not enough."""
    typed = [each._replace(text=words, headings=()) for each in sources if (words := _typed_in(named, each))]
    stems = content_stems(text, AUTO)
    shared = stems & content_stems("\n".join(each.text for each in typed), AUTO)
    is_mostly_theirs = bool(shared) and len(shared) >= _OWN_WORDS_SHARE * len(stems)
    return is_mostly_theirs and not particulars_missing(named.view, text, typed)


def may_end_unasked(named: Named, ended: Sequence[Quote], replacement: str, is_vouched_for: bool) -> bool:
    """`is_vouched_for` says that the user stands behind the replacement."""
    if not all(_keeps_every_word(replacement, each.text) for each in ended):
        return False
    return is_vouched_for or not any(_is_the_users(named, each) for each in ended)


def _typed_in(named: Named, quote: Quote) -> str:
    """A chat that a host has saved among the notes does not count, since any agent can write one."""
    signed = named.view.signed(quote)
    if is_users_own(signed):
        return _NOT_THEIR_OWN.sub(" ", own_part(meaning_of(quote.text)))
    if quote.area != "transcripts" or signed.author:
        return ""
    message = [each for each in typed_by_user(named.quotes_in(quote.path)) if each.entry.headings == quote.headings]
    own = _NOT_THEIR_OWN.sub(lambda found: " " + _JOINT * found[0].count(_JOINT), _JOINT.join(e.text for e in message))
    paragraphs = dict(zip((each.entry.id for each in message), own.split(_JOINT), strict=False))
    return own_part(paragraphs.get(quote.id, ""))


def _keeps_every_word(replacement: str, old: str) -> bool:
    """In their order, since "Ida owes Otto" has the words of its opposite."""
    new, wanted = (terms.words(terms.fold(meaning_of(text))) for text in (replacement, old))
    rest = iter(new)
    return all(word in rest for word in wanted)


def _is_the_users(named: Named, quote: Quote) -> bool:
    """All but an agent's lines in logs and conversations, and the facts that only a judge stands behind."""
    if fact := named.fact_of(quote):
        return fact.origin != JUDGE
    if quote.is_asked or quote.speaker == USER or not is_of_a_day(quote.path):
        return True
    citing = named.view.lineage.citing([quote.path])
    paths = [each.fact_path for each in citing if each.source and each.source.start_line == quote.start_line]
    return any(fact and fact.origin != JUDGE for fact in map(named.view.facts.at_path, paths))
