"""A chat model that answers in JSON of a given schema: a local GGUF, or an endpoint."""

import json
import threading
import time
from concurrent.futures import Future
from typing import Any

import jsonschema

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models import fetch
from vault_indexer.models.http import Route
from vault_indexer.progress import Progress
from vault_indexer.settings import ChatSettings

_CONTEXT_TOKENS = 4096
_ANSWER_TOKENS = 256
_Messages = list[dict[str, str]]


class Chat:
    def __init__(self, settings: ChatSettings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._backend: Any = None

    def ask(self, messages: _Messages, schema: dict[str, Any]) -> dict[str, Any] | None:
        """None if the answer does not fit the schema. Raises ModelUnavailable, also when the time is up."""
        try:
            text = (self._remote if self._settings.endpoint else self._local)(messages, schema)
        except TimeoutError:
            seconds = self._settings.timeout_seconds
            raise ModelUnavailable(f"the chat model took over {seconds:g} s; raise chat.timeout_seconds") from None
        try:
            answer: dict[str, Any] = json.loads(text)
            jsonschema.validate(answer, schema)
        except (ValueError, TypeError, RecursionError, jsonschema.ValidationError):
            return None
        return answer

    def close(self) -> None:
        backend, self._backend = self._backend, None
        if backend:
            backend.close()

    def _remote(self, messages: _Messages, schema: dict[str, Any]) -> str:
        settings = self._settings
        self._backend = route = self._backend or Route(
            settings.endpoint, "/chat/completions", settings.api_key_env, "chat"
        )
        shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        body = {"model": settings.name, "messages": messages, "temperature": 0, "response_format": shape}
        outcome: Future[Any] = Future()

        def work() -> None:
            try:
                outcome.set_result(route.post(body, settings.timeout_seconds + 1))
            except Exception as error:
                outcome.set_exception(error)

        # In a thread, since a server that trickles its answer never meets the socket's time limit.
        threading.Thread(target=work, name="chat", daemon=True).start()
        reply = outcome.result(settings.timeout_seconds)
        try:
            return str(reply.json()["choices"][0]["message"]["content"])
        except (LookupError, TypeError, ValueError):
            raise ModelUnavailable(f"{route.host} did not answer as a chat model does; check chat.endpoint") from None

    def _local(self, messages: _Messages, schema: dict[str, Any]) -> str:
        self._backend = self._backend or self._load()
        deadline, pieces = time.monotonic() + self._settings.timeout_seconds, []
        shape = {"type": "json_object", "schema": schema}
        try:
            for chunk in self._backend.create_chat_completion(
                messages, response_format=shape, temperature=0, max_tokens=_ANSWER_TOKENS, stream=True
            ):
                pieces.append(chunk["choices"][0]["delta"].get("content") or "")
                if time.monotonic() > deadline:
                    raise TimeoutError
        except (ValueError, RuntimeError) as error:
            raise ModelUnavailable(f"the chat model failed ({error}); set chat.name to a chat model") from None
        return "".join(pieces)

    def _load(self) -> Any:
        name = self._settings.name
        if not name.lower().partition("@")[0].endswith(".gguf"):
            raise ModelUnavailable(
                "chat.name must be a .gguf file or hf:OWNER/REPO/FILE.gguf, unless chat.endpoint is set"
            )
        if not fetch.is_cached_kind(name) and not fetch.gguf_path(name).is_file():
            raise ModelUnavailable(f"there is no chat model at {name}; correct chat.name")
        path = fetch.fetch(name, self._progress, patient=True)
        try:
            from llama_cpp import Llama

            model = Llama(str(path), n_ctx=_CONTEXT_TOKENS, seed=0, verbose=False)
        except (ImportError, OSError, ValueError, RuntimeError) as error:
            raise ModelUnavailable(f"llama.cpp cannot load {path} ({error}); correct chat.name") from None
        if "tokenizer.chat_template" not in model.metadata:
            model.close()
            raise ModelUnavailable(f"{path} has no chat template; set chat.name to an instruction-tuned model")
        return model
