"""A secret whose label is in the message before it, as when one side of a conversation asks for a password."""

import re

from vault_indexer.secrets.finding import MASK

# In "the password reset", "password" only describes another noun, and nothing is asked for.
_ASKS = re.compile(
    r"(?i)\b(?:what|which|give|send|tell|provide|enter|paste|share|need|wie|какой)\b[^.?!\n]{0,80}"
    r"\b(?:pass(?:word|phrase|code|wort)|(?-i:PIN)|api[ _-]?key|(?:access|api|auth) token|пароль)"
    r"(?:[ *`]*(?:[?.!:,\n]|\Z)| (?:for|of|to|is|again|please|so|für|от)\b)"
)
# A word with a digit in it. A file's name, a path and a version have a full stop or a slash.
_VALUE = re.compile(r"(?<![^\s`'\"(*])(?=[^\s`'\"]{0,200}\d)[^\s`'\"/.,()*]{4,200}(?=[.,)*]*(?:[\s`'\"]|\Z))")
_END_CHARS, _ANSWER_CHARS, _SHORTEST_WORD = 200, 200, 6


def asks_for_a_secret(message: str) -> bool:
    return bool(_ASKS.search(message[-_END_CHARS:]))


def masked_answer(message: str) -> str:
    """An answer with its likely secret masked. A long message is about more than the question, and is left as it is."""
    if len(words := message.split()) == 1 and len(words[0].strip(".!")) >= _SHORTEST_WORD:
        return MASK
    return _VALUE.sub(MASK, message) if len(message) <= _ANSWER_CHARS else message
