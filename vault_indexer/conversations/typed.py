"""A user's message without what the host and its hooks added: reminders, command output, recalled text."""

import re

from vault_indexer.notes.inline import blank_code

# A host's tags have a hyphen or an underscore in them, unlike any HTML element that a person would paste. `<channel>`
# is an event from outside, and `<private>` is not to be kept.
_OPENING = re.compile(r"<([a-z]++(?:[-_][a-z]++)++|channel|private)(?: [^<>]{0,300})?>")
_CLOSING = re.compile(r"</([a-z_-]++)>")
# Left unclosed, these tags run to the end of the message. Any other unclosed tag is a placeholder: `ssh <host-name>`.
_HOSTS_OWN = re.compile(
    r"private|system-reminder|recalled-context|active-tasks|memory-warning|(?:local-command|bash)-\w+"
)
_COMMAND = re.compile(
    r"(?s).{0,200}?<command-name>(?P<name>/[^<]*)</command-name>.{0,200}?<command-args>(?P<words>.*)</command-args>"
)
_OPENCLAW_PREAMBLE = re.compile(
    r"^[^\n]{0,80}(?:\(untrusted[^\n]{0,80}|⟦openclaw:ctx⟧)\n```json\n.*?(?:\n```|\Z)"
    r"|\A\s*\[\w{3} \d{4}-\d\d-\d\d [^\]\n]*\]",
    re.DOTALL | re.MULTILINE,
)


def as_typed(message: str) -> str:
    # A command with one word after it only sets an option.
    if (command := _COMMAND.match(message)) and " " in command["words"].strip():
        message = f"{command['name']} {command['words']}"
    last_closed = {match[1]: match.start() for match in _CLOSING.finditer(message)}
    kept, position = [], 0
    for tag in _OPENING.finditer(message):
        is_closed = last_closed.get(tag[1], -1) > tag.start()
        if tag.start() >= position and (is_closed or _HOSTS_OWN.fullmatch(tag[1])):
            kept.append(message[position : tag.start()])
            closing = f"</{tag[1]}>"
            position = message.index(closing, tag.start()) + len(closing) if is_closed else len(message)
    return _OPENCLAW_PREAMBLE.sub("", "".join([*kept, message[position:]])).strip()


def has_private_text(message: str) -> bool:
    """True if a message has a `<private>` tag. In a code span, the tag is only talked about."""
    return "<private>" in blank_code(message).lower()
