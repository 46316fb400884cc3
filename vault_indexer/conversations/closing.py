"""A *closing* is the end of a conversation: what a hand-over shows, and all that is kept if conversations are not."""

from collections.abc import Sequence

from vault_indexer.conversations.note import About, Turn
from vault_indexer.conversations.storage import ConversationFiles
from vault_indexer.notes.speakers import REPLIERS

WORDS_CHARS = 1500
# A shorter reply, such as "You're welcome", does not replace what was said before it.
_SUBSTANTIAL_CHARS = 300
_LATER_TURNS = 3


def closing_turns(turns: Sequence[Turn]) -> list[Turn]:
    """A closing's turns: the last that changed files, that said much, and that did both, and a few short ones."""
    answered = [turn for turn in turns if turn.reply]
    worked = [n for n, turn in enumerate(answered) if turn.files]
    said_much = [n for n, turn in enumerate(answered) if len(turn.reply) >= _SUBSTANTIAL_CHARS]
    reported = [n for n in worked if n in said_much]
    short = range(max(said_much, default=-1) + 1, len(answered))
    return [answered[n] for n in sorted({*worked[-1:], *said_much[-1:], *reported[-1:], *short[-_LATER_TURNS:]})]


def without_prompts(turns: Sequence[Turn]) -> list[Turn]:
    return [
        Turn(turn.at, _both_ends([each for each in turn.items if each[0] in REPLIERS]), turn.files) for turn in turns
    ]


def add(storage: ConversationFiles, about: About, turns: Sequence[Turn]) -> None:
    own = (each for file, _, each in storage.closings(about.conversation) if file.is_relative_to(storage.folder))
    if any(turn.reply for turn in turns):
        storage.keep_closing(about, without_prompts(closing_turns([*next(own, []), *turns])))


def _both_ends(items: list[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    """A long reply without its middle. A report starts with what was done, and ends with what is left to do."""
    sizes = [sum(map(len, item)) for _, item in items]
    start = next((n for n in range(len(items)) if sum(sizes[:n]) > WORDS_CHARS // 2), len(items))
    stop = next((n for n in range(len(items), start, -1) if sum(sizes[n:]) > WORDS_CHARS // 2), start)
    return items[:start] + items[stop:]
