"""What a person asked in so many words to have remembered, and what they took back.

Only the asking is recognised. To notice a preference or a decision is the agent's work, through the tools.
"""

import re
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from vault_indexer.conversations import phrases
from vault_indexer.conversations.typed import as_typed, has_private_text
from vault_indexer.index.languages import AUTO, content_stems
from vault_indexer.notes.statements import (
    CONFIDENTIAL,
    LONGEST_MESSAGE_CHARS,
    MAX_STATEMENT_CHARS,
    own_part,
    sentences_in,
)
from vault_indexer.secrets.finding import ALLOW_MARK, MASK, find_secrets

# "Don't remember this", said alone, is about the message before it.
_MOST_SENTENCES_BEFORE, _SHORT_WORDS = 3, 5


class MemoryRequests(NamedTuple):
    """What one message of the user's asks of the memory.

    `scratches` is true if the message takes back what the message before it asked. `forgets` has the stems of the words
    that it asks to have forgotten.
    """

    requests: tuple[str, ...] = ()
    scratches: bool = False
    forgets: frozenset[str] = frozenset()
    is_private: bool = False

    def takes_back(self, request: str, is_latest: bool) -> bool:
        return (self.scratches and is_latest) or _names(self.forgets, request)


def read_message(message: str) -> MemoryRequests:
    """What a message asks of the memory. A request with a secret in it is left out."""
    message = message.encode(errors="replace").decode().replace("\0", "").replace("\r\n", "\n").replace("’", "'")
    text, is_private = as_typed(message), has_private_text(message)
    if phrases.is_off_the_record(text):
        return MemoryRequests(scratches=text.count(" ") < _SHORT_WORDS, is_private=True)
    if len(text) > LONGEST_MESSAGE_CHARS or phrases.NOT_A_PERSON.match(text):
        return MemoryRequests(is_private=is_private)
    requests, scratches, forgets, previous = list[str](), False, frozenset[str](), ""
    for sentence, is_own in _sentences(text):
        if request := _request_in(sentence, previous):
            requests += [request] if is_own else []
        elif phrases.takes_the_last_back(sentence):
            scratches, requests = scratches or not requests, requests[:-1]
        elif is_own and (verb := phrases.FORGET.match(sentence)):
            forgets |= (named := content_stems(sentence[verb.end() :], AUTO))
            requests = [each for each in requests if not _names(named, each)]
        previous = "" if request else sentence
    return MemoryRequests(tuple(filter(_may_be_kept, requests)), scratches, forgets, is_private)


def requests_in(messages: Iterable[str]) -> list[str]:
    """The requests of a whole conversation that were not taken back."""
    standing: list[str] = []
    latest: tuple[str, ...] = ()
    for message in map(read_message, messages):
        standing = [each for each in standing if not message.takes_back(each, each in latest)]
        standing += (latest := message.requests)
    return standing


def holds_everywhere(request: str) -> bool:
    return bool(phrases.EVERYWHERE.search(request))


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each sentence, with whether it is the person's own. People paste text after what they say about it.

    So their own words are the first paragraph, up to a colon that announces something, and each paragraph that follows
    a request or starts with "also".
    """
    text = phrases.LIST.sub(lambda listed: re.sub(r"(?m)^ *\S+ ", "Remember: ", listed[1].strip("\n")), text)
    text = phrases.ONE_ON_THE_NEXT_LINE.sub(r"\1 ", text)
    is_own, follows_request = True, True
    for paragraph in re.split(r"\n\s*\n", own_part(text).strip()):
        is_own = is_own and (follows_request or bool(re.match(r"(?i)(?:also|and|btw|by the way|oh)\b", paragraph)))
        others = 0
        for sentence in (phrases.OPENER.sub("", part, count=1) for part in sentences_in(paragraph)):
            yield sentence, is_own and others <= _MOST_SENTENCES_BEFORE
            follows_request = any(pattern.match(sentence) for pattern in phrases.REQUESTS)
            others += not follows_request
            is_own = is_own and not sentence.endswith((":", "：", ","))  # "Proofread:" or "Dear all,"


def _request_in(sentence: str, previous: str) -> str | None:
    if len(sentence) > MAX_STATEMENT_CHARS:
        return None
    if sentence.endswith(("?", "？")) and not phrases.POLITE_QUESTION.match(sentence):
        return None
    if phrases.REMEMBER_THE_LAST.match(sentence):
        return previous if 4 <= len(previous) <= MAX_STATEMENT_CHARS and not previous.endswith(("?", "？")) else None
    sentence = re.sub(r"(?i)\A.*?\band (?=remember that )", "", sentence)
    return next((found["what"].rstrip("?") for pattern in phrases.REQUESTS if (found := pattern.match(sentence))), None)


def _names(stems: Set[str], request: str) -> bool:
    """True if half or more of what is to be forgotten is in the request."""
    return bool(stems) and 2 * len(stems & content_stems(request, AUTO)) >= len(stems)


def _may_be_kept(text: str) -> bool:
    is_secret = find_secrets(text) or MASK in text or ALLOW_MARK in text or CONFIDENTIAL.search(text)
    return not is_secret and not text.endswith((":", "："))
