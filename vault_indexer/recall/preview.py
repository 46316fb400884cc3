"""What a new conversation would be told, with the source of each line. Looking records nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from vault_indexer.recall.conversation import Conversation
from vault_indexer.recall.ledger import Ledger
from vault_indexer.recall.reader import Passage, Reader
from vault_indexer.recall.receipt import Receipt

# The part of the tags, preambles and warnings that stand around the entries.
FRAME = "framing"


@dataclass
class Preview(Conversation):
    """Runs the hooks' own `start` and `prompt`, without the steps in them that write."""

    _passages: list[Passage] = field(default_factory=list)

    @classmethod
    def of(cls, conversation: Conversation) -> "Preview":
        """For a conversation that was opened without an id."""
        return cls(conversation.access, "preview", captures=False, folder=conversation.folder)

    def opening(self) -> list[Passage]:
        return self._traced(self.start())

    def recalled(self, prompt: str) -> tuple[list[Passage], Receipt]:
        """After `opening`, it leaves out what that gave, as a conversation's first prompt does."""
        passages = self._traced(self.prompt(prompt))
        return passages, self._ledger.receipt

    def hear(self, text: str) -> bool:
        return True

    def _tidy(self) -> None:
        pass

    def _note_recalled(self, context: str) -> None:
        pass

    def _reader(self, wanted_chars: int, prompt: str = "") -> tuple[int, Reader]:
        budget, reader = super()._reader(wanted_chars, prompt)
        self._passages = []
        return budget, reader._replace(passages=self._passages)

    @cached_property
    def _ledger(self) -> "_UnwrittenLedger":
        return _UnwrittenLedger(self.access.library.root)

    def _traced(self, text: str) -> list[Passage]:
        return list(_cut_into(self._passages, f"{text}\n")) if text else []


def _cut_into(known: list[Passage], text: str) -> Iterator[Passage]:
    """The passages are cut from the text itself, so that together they are that text whatever is known about them."""
    while text:
        passage = next((each for each in known if text.startswith(f"{each.text}\n")), None)
        if passage:
            known.remove(passage)
        yield (passage := passage or Passage(FRAME, text.partition("\n")[0]))
        text = text[len(passage.text) + 1 :]


class _UnwrittenLedger(Ledger):
    """The ledger of one conversation, which reads the device's records and keeps its own in memory."""

    receipt: Receipt

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._given: dict[str, object] = {}

    def add_receipt(self, receipt: Receipt, used: Iterable[str]) -> None:
        self.receipt = receipt

    def given(self, conversation: str) -> dict[str, object]:
        return self._given

    def add_given(self, conversation: str, keys: Iterable[str], prompt: str = "") -> None:
        self._given |= dict.fromkeys(keys, prompt)

    def _mark_as_done(self, chore: str) -> None:
        pass
