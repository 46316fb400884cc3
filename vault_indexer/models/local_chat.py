"""A chat model that llama.cpp runs in this process, held to a JSON schema by a grammar."""

import json
import operator
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.engine import Engine
from vault_indexer.models.lifetime import open_models
from vault_indexer.models.llama import Context, Weights, default_threads

Messages = list[dict[str, str]]

_CONTEXT_TOKENS = 8192
_BATCH_TOKENS = 512
_ANSWER_TOKENS = 1024
_STRING_RULE = r'''string ::= "\"" ([^"\\\x00-\x1F] | "\\" ["\\/bfnrt] | "\\u" [0-9a-fA-F]{4}){0,400} "\""'''
# These tags mark the answers for training, and only Hugging Face's own Jinja knows them.
_TRAINING_TAGS = re.compile(r"\{%(-?)\s*(?:end)?generation\s*(-?)%\}")


class LocalChat:
    def __init__(self, engine: Engine, path: Path) -> None:
        self._calls, self._lock = engine.calls, threading.Lock()
        # The tokens that the context has read. Every question opens with the same instructions.
        self._read: list[int] = []
        with ExitStack() as stack:
            self._weights = Weights(engine, path, "correct chat.name")
            stack.callback(self._weights.close)
            if not (template := self._weights.metadata("tokenizer.chat_template")):
                raise ModelUnavailable(f"{path} has no chat template; set chat.name to an instruction-tuned model")
            self._template = _TRAINING_TAGS.sub(r"{#\1 \2#}", template)
            self._context = Context(self._weights, _BATCH_TOKENS, _chat_threads(), n_ctx=_CONTEXT_TOKENS)
            stack.callback(self._context.close)
            self._resources = stack.pop_all()
        open_models.add(self)

    def answer(self, messages: Messages, schema: dict[str, Any], seconds: float) -> str:
        """The likeliest answer that the schema allows. Raises TimeoutError when the time is up."""
        with self._lock:
            if self not in open_models:
                raise ModelUnavailable("the chat model was closed; try again")
            return self._answer(messages, schema, seconds)

    def _answer(self, messages: Messages, schema: dict[str, Any], seconds: float) -> str:
        calls, vocabulary, deadline = self._calls, self._weights.vocabulary, time.monotonic() + seconds
        tokens, answer = self._prompt(messages), b""
        grammar = _grammar_for(schema).encode()
        if not (constraint := calls.llama_sampler_init_grammar(vocabulary, grammar, b"root")):
            raise ModelUnavailable("llama.cpp cannot hold the chat model to the form of the answer; try chat.endpoint")
        sampler = calls.llama_sampler_chain_init(calls.llama_sampler_chain_default_params())
        calls.llama_sampler_chain_add(sampler, constraint)
        calls.llama_sampler_chain_add(sampler, calls.llama_sampler_init_greedy())
        try:
            for _ in range(_ANSWER_TOKENS):
                self._read_up_to(tokens, lambda: time.monotonic() > deadline)
                token = calls.llama_sampler_sample(sampler, self._context.handle, -1)
                if calls.llama_vocab_is_eog(vocabulary, token):
                    break
                tokens.append(token)
                answer += self._weights.piece(token)
        finally:
            calls.llama_sampler_free(sampler)
        return answer.decode(errors="replace")

    def close(self) -> None:
        with self._lock:
            self._resources.close()
            open_models.discard(self)

    def _prompt(self, messages: Messages) -> list[int]:
        """The conversation in the model's own markup. A note that quotes that markup stays text."""
        weights = self._weights
        slots = [message | {"content": f"\ue000{number}\ue000"} for number, message in enumerate(messages)]
        parts = self._render(slots).split("\ue000")
        parts[1::2] = [messages[int(number)]["content"] for number in parts[1::2]]
        tokens = weights.tokenize("".join(parts), markup=True)
        if any(weights.tokenize(text) != weights.tokenize(text, markup=True) for text in parts[1::2]):
            # Some tokenizers open each part with a space, so the parts are taken one by one only where that is needed.
            tokens = [token for n, part in enumerate(parts) for token in weights.tokenize(part, markup=n % 2 == 0)]
        if len(tokens) + _ANSWER_TOKENS > _CONTEXT_TOKENS:
            raise ModelUnavailable(f"the question is over the chat model's {_CONTEXT_TOKENS} tokens; try chat.endpoint")
        return tokens

    def _render(self, messages: Messages) -> str:
        def refuse(reason: str) -> NoReturn:
            raise TemplateError(reason)

        def text_of(find_token: Callable[[object], int]) -> str:
            token = find_token(self._weights.vocabulary)
            return self._weights.piece(token).decode(errors="replace") if token >= 0 else ""

        # The template came with a downloaded file, so it runs in a sandbox.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            return jinja.from_string(self._template).render(
                messages=messages,
                add_generation_prompt=True,
                bos_token=text_of(self._calls.llama_vocab_bos),
                eos_token=text_of(self._calls.llama_vocab_eos),
                raise_exception=refuse,
                strftime_now=datetime.now().strftime,
            )
        except (TemplateError, TypeError) as error:
            raise ModelUnavailable(f"the chat model's template failed ({error}); set chat.name to another") from None

    def _read_up_to(self, tokens: list[int], is_late: Callable[[], bool]) -> None:
        """Has the model read `tokens`, of which it skips those that it has read already."""
        # The last token is always read, since reading it is what yields the next.
        shared = sum(takewhile(bool, map(operator.eq, self._read, tokens[:-1])))
        kept = shared if 0 < shared == len(self._read) else self._context.forget_from(shared)
        self._read = []
        for start in range(kept, len(tokens), _BATCH_TOKENS):
            if not self._context.decode(
                [tokens[start : start + _BATCH_TOKENS]], is_late, start=start, every_output=False
            ):
                raise TimeoutError
        self._read = tokens.copy()


def _grammar_for(schema: dict[str, Any]) -> str:
    """The schema as a GBNF grammar. The engines' own converters give grammars that only they can read."""

    def literal(value: object) -> str:
        return json.dumps(json.dumps(value, ensure_ascii=False), ensure_ascii=False)

    def rule(part: dict[str, Any]) -> str:
        if "enum" in part:
            return f"({' | '.join(map(literal, part['enum']))})"
        if "properties" in part:
            members = (f'{literal(name)} ": " {rule(each)}' for name, each in part["properties"].items())
            return '"{" ' + ' ", " '.join(members) + ' "}"'
        if "items" in part:
            item = rule(part["items"])
            return f'"[" ({item} (", " {item}){{0,{part["maxItems"] - 1}}})? "]"'
        return {"integer": "[1-9] [0-9]{0,3}", "boolean": '("true" | "false")'}.get(part["type"], "string")

    return f"root ::= {rule(schema)}\n{_STRING_RULE}"


def _chat_threads() -> int:
    """llama.cpp's threads wait for each other at every step, so on two cores a busy one would stall the other."""
    return min(default_threads(), max((os.cpu_count() or 1) // 2, 1))
