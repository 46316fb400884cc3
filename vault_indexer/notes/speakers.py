"""How a line of a conversation starts, in our notes and in the chats that hosts save."""

import re

# A participant is in a chat that others may have joined.
USER, PARTICIPANT, SCRIPT = "User", "Participant", "Script"
# The agent speaks from memory where it repeats what it was given.
ASSISTANT, FROM_MEMORY, CHANGED = "Assistant", "Assistant, from memory", "Changed"
REPLIERS = (ASSISTANT, FROM_MEMORY)
# No limited reader can ask for this scope.
OWNER_ONLY = "transcripts"

_LABEL = re.compile(rf"[-*] (?:\d\d:\d\d )?({USER}|{PARTICIPANT}|{SCRIPT}|{FROM_MEMORY}|{ASSISTANT}|{CHANGED}): ")
_SAVED_LABEL = re.compile(r"(user|assistant):(?: |$)")


def speaker_of(line: str) -> str:
    """Empty for a line that has none."""
    label = _LABEL.match(line)
    return label[1] if label else ""


def saved_speaker_of(line: str) -> str:
    label = _SAVED_LABEL.match(line)
    return label[1].capitalize() if label else ""


def without_speaker(line: str) -> str:
    label = _LABEL.match(line) or _SAVED_LABEL.match(line)
    return line[label.end() :] if label else line


def from_another(author: str) -> str:
    return f"from {author}, who is not this user"
