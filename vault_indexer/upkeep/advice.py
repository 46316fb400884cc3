"""The optional chat model's part in maintenance. Each answer is checked against its source, and only ever proposed."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vault_indexer.errors import ModelUnavailable
from vault_indexer.index.languages import content_stems
from vault_indexer.index.library import Library
from vault_indexer.notes.secrets import find_secrets
from vault_indexer.notes.text import digest, is_unicode
from vault_indexer.upkeep.state import State
from vault_indexer.upkeep.wording import particulars

if TYPE_CHECKING:
    from vault_indexer.models.chat import Chat

KINDS = ("fact", "preference", "decision", "rule")
_SENTENCE = {"type": "string"}
_SENTENCE_CHARS, _SOURCE_CHARS = 300, 600
# The share of an answer's words that must be in its source. A summary may bring some of its own.
_COPIED, _SUMMARISED = 0.8, 0.6
_EXTRACT = (
    "You keep a person's long-term memory. Given a line of their diary, say whether it states something that will "
    "still be true in months: a fact, a preference, a decision or a standing rule. Events and to-dos are none. "
    "Answer in JSON, with the statement in the line's own words."
)
_EXTRACT_EXAMPLES = (
    ("Fixed the sink, then had lunch.", {"kind": "none", "text": ""}),
    ("Long day. Turns out the boiler is in the attic.", {"kind": "fact", "text": "The boiler is in the attic."}),
    ("Call the bank.", {"kind": "none", "text": ""}),
    ("For Ann nothing beats green tea.", {"kind": "preference", "text": "For Ann nothing beats green tea."}),
)
_MERGE = "Write one sentence that says all that these sentences say, in their own words, and no more. Answer in JSON."
_CLASSIFY = "Choose the category that fits this note best. Answer in JSON."
_REFLECT = (
    "These diary lines are from different days. State what recurs in one short sentence, in their own words. Its kind "
    "is rule if it says what to do, and else pattern. Answer in JSON."
)


class Adviser:
    """For one step. Answers are kept, so a question is asked once. `is_behind` if some had to wait for a later run."""

    def __init__(self, library: Library, state: State, step: str) -> None:
        self._library, self._state, self._shelf = library, state, f"answers {step}"
        self._settings = library.settings.chat
        self.is_on = bool(self._settings.name)
        self.is_behind = False
        self.failure: str | None = None
        self._calls_left = self._settings.max_calls
        self._chat: Chat | None = None

    def statement_in(self, line: str) -> tuple[str, str] | None:
        """Its kind and its text."""
        answer = self._ask(_EXTRACT, [line], {"kind": _one_of("none", *KINDS), "text": _SENTENCE}, _EXTRACT_EXAMPLES)
        text = answer and answer["kind"] != "none" and self._grounded(answer["text"], [line], _COPIED)
        return (answer["kind"], text) if answer and text else None

    def merged(self, texts: Sequence[str]) -> str | None:
        answer = self._ask(_MERGE, texts, {"text": _SENTENCE})
        text = answer and self._grounded(answer["text"], texts, _COPIED)
        return text if text and all(particulars(each).within(text) for each in texts) else None

    def category_of(self, text: str, categories: Sequence[str]) -> str | None:
        answer = self._ask(_CLASSIFY, [text], {"category": _one_of(*sorted(categories))})
        return answer["category"] if answer else None

    def theme_of(self, lines: Sequence[str]) -> tuple[str, str] | None:
        answer = self._ask(_REFLECT, lines, {"kind": _one_of("pattern", "rule"), "text": _SENTENCE})
        text = answer and self._grounded(answer["text"], lines, _SUMMARISED)
        return (answer["kind"], text) if answer and text else None

    def ask_nothing_new(self) -> None:
        self._calls_left = 0

    def close(self) -> None:
        if self._chat:
            self._chat.close()

    @cached_property
    def _answers(self) -> dict[str, Any]:
        return self._state.read(self._shelf)

    def _ask(
        self,
        task: str,
        lines: Sequence[str],
        properties: dict[str, Any],
        examples: Sequence[tuple[str, dict[str, str]]] = (),
    ) -> dict[str, Any] | None:
        if not self.is_on or any(len(line) > _SOURCE_CHARS or find_secrets(line) for line in lines):
            return None
        name = digest(json.dumps([self._settings.endpoint, self._settings.name, task, lines, properties]).encode())
        if name not in self._answers and self._calls_left:
            messages = [{"role": "system", "content": task}]
            for line, answer in examples:
                messages += [{"role": "user", "content": line}, {"role": "assistant", "content": json.dumps(answer)}]
            schema = {"type": "object", "properties": properties, "required": list(properties)}
            self._call(name, [*messages, {"role": "user", "content": "\n".join(lines)}], schema)
        self.is_behind |= name not in self._answers
        return self._answers.get(name)

    def _call(self, name: str, messages: list[dict[str, str]], schema: dict[str, Any]) -> None:
        from vault_indexer.models.chat import Chat

        self._chat = self._chat or Chat(self._settings, self._library.settings.model.engine, self._library.progress)
        self._library.progress("Asking the chat model", self._settings.max_calls - self._calls_left, 0)
        self._calls_left -= 1
        try:
            self._answers[name] = self._chat.ask(messages, schema | {"additionalProperties": False})
        except ModelUnavailable as error:
            self._calls_left, self.failure = 0, f"only the rules were used: {error}"
            return
        self._state.add(self._shelf, {name: self._answers[name]})

    def _grounded(self, text: str, sources: Sequence[str], share: float) -> str | None:
        """The text, if its words, names, numbers and any negation come from its sources."""
        text, source, language = " ".join(text.split()), " ".join(sources), self._library.settings.notes.language
        if not is_unicode(text) or not text.isprintable() or "<" in text or len(text.split()) < 3:
            return None
        if len(text) > _SENTENCE_CHARS:
            return None
        words, own = content_stems(text, language), particulars(text)
        is_copied = words and len(words & content_stems(source, language)) >= share * len(words)
        has_same_sign = own.is_negated in {particulars(each).is_negated for each in sources}
        return text if is_copied and own.within(source) and has_same_sign else None


def _one_of(*choices: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}
