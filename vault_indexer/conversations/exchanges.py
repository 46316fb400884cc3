"""Groups a conversation's messages into exchanges, and turns each exchange into a turn for the conversation's note."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from vault_indexer.conversations import phrases
from vault_indexer.conversations.events import ANSWERED, CALLED, EDITED, SAID, Message
from vault_indexer.conversations.items import Item, items_of
from vault_indexer.conversations.note import Turn
from vault_indexer.conversations.typed import as_typed, has_private_text
from vault_indexer.index.languages import AUTO, content_stems
from vault_indexer.notes.speakers import ASSISTANT, FROM_MEMORY

# A shorter reply in the middle of the work only says what the agent does next.
_NARRATION_CHARS = 300
_READS_MEMORY = re.compile(r"memory_(?:search|get|recall|browse|lookup|list)")
_FEWEST_REPEATED_WORDS = 2


@dataclass
class Exchange:
    """A prompt, and all that happened until the next prompt. The first exchange of a stretch may lack its prompt."""

    at: datetime
    until: datetime
    prompt: str = ""
    replies: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    # The last reply is no answer if a tool was called after it.
    is_answered: bool = False

    @property
    def said(self) -> list[str]:
        """The replies worth keeping: the final answer, and the longer replies before it."""
        last = len(self.replies) - self.is_answered
        return [reply for n, reply in enumerate(self.replies) if n == last or len(reply) > _NARRATION_CHARS]

    def answer(self, reply: str) -> None:
        """Sets the final reply from a hook, in place of whatever part of that reply the transcript has already."""
        while self.replies and self.is_answered and "".join(self.replies[-1].split()) in "".join(reply.split()):
            self.replies.pop()
        self.replies.append(reply)
        self.is_answered = True


def is_off_the_record(message: Message) -> bool:
    if message.role == SAID and phrases.is_off_the_record(as_typed(message.text).replace("’", "'")):
        return True
    return message.role in (SAID, ANSWERED) and has_private_text(message.text)


def typed_words(prompt: str) -> str:
    """What a person typed in a prompt, or an empty string if the prompt came from a program."""
    words = as_typed(prompt)
    return "" if phrases.NOT_A_PERSON.match(words) else words


def exchanges_in(messages: Iterable[Message], undated: datetime) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for role, text, at in messages:
        prompt = typed_words(text) if role == SAID else ""
        if prompt or not exchanges:
            exchanges.append(Exchange(at or undated, at or undated, prompt))
        exchange = exchanges[-1]
        exchange.until = at or undated
        if role == ANSWERED:
            exchange.replies.append(text)
        elif role in (CALLED, EDITED):
            (exchange.calls if role == CALLED else exchange.files).append(text)
        exchange.is_answered = role == ANSWERED or (exchange.is_answered and role != CALLED)
    return [each for each in exchanges if each.prompt or each.replies or each.calls]


def turn_of(exchange: Exchange, speaker: str, recalled: Sequence[set[int]] = ()) -> Turn:
    """The turn for an exchange. `recalled` has the hashed words of each line that recall gave the agent."""
    asked = [(speaker, item) for item in items_of(exchange.prompt, keeps_pasted_code=True)]
    answered = (item for reply in exchange.said for item in items_of(reply, keeps_pasted_code=False))
    return Turn(exchange.at, [*asked, *_attributed(answered, exchange, recalled)], list(dict.fromkeys(exchange.files)))


def hashed_words(text: str) -> set[int]:
    return {zlib.crc32(stem.encode()) for stem in content_stems(text, AUTO)}


def _attributed(items: Iterable[Item], exchange: Exchange, recalled: Sequence[set[int]]) -> Iterator[tuple[str, Item]]:
    """Each item with its speaker, which is FROM_MEMORY if the agent changed no file and only repeated its memory."""
    has_looked = any(map(_READS_MEMORY.search, exchange.calls)) and "memory_" in exchange.calls[-1]
    lines = [words for words in recalled if len(words) >= _FEWEST_REPEATED_WORDS]
    for item in items:
        own = [hashed_words(text) for text in [" ".join(item), *item]] if lines else []
        repeats = any(line <= words or (len(words) > 1 and words <= line) for line in lines for words in own)
        yield FROM_MEMORY if (has_looked or repeats) and not exchange.files else ASSISTANT, item
