"""How a line of a conversation starts, in our notes and in the chats that hosts save."""

import re

# A participant is a speaker in a group chat, who need not be the user.
USER, PARTICIPANT, SCRIPT = "User", "Participant", "Script"
# A reply is labelled FROM_MEMORY where the agent repeats what recall gave it.
ASSISTANT, FROM_MEMORY, CHANGED = "Assistant", "Assistant, from memory", "Changed"
REPLIERS = (ASSISTANT, FROM_MEMORY)
# The scope of conversations. No reader but the owner can ask for it.
OWNER_ONLY = "transcripts"

_LABEL = re.compile(rf"[-*] (?:\d\d:\d\d )?({USER}|{PARTICIPANT}|{SCRIPT}|{FROM_MEMORY}|{ASSISTANT}|{CHANGED}): ")
_SAVED_LABEL = re.compile(r"(user|assistant):(?: |$)")


def speaker_of(line: str) -> str:
    """The speaker that a line of our conversation notes starts with, or an empty string."""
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
