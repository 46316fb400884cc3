"""A chat model that answers in JSON of a given schema: a local GGUF, an endpoint, or a headless agent."""

import json
import threading
from concurrent.futures import Future
from typing import Any

import jsonschema

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models import fetch
from vault_indexer.models.headless import ask_agent
from vault_indexer.models.http import Route
from vault_indexer.models.local_chat import LocalChat, Messages
from vault_indexer.models.trial import engine_for
from vault_indexer.progress import Progress
from vault_indexer.settings import ChatSettings, ModelSettings


class Chat:
    """The judge's model, whichever way it is reached. `engine` says how a local one is run."""

    def __init__(self, settings: ChatSettings, engine: ModelSettings, progress: Progress) -> None:
        self._settings, self._engine, self._progress = settings, engine, progress
        self._route: Route | None = None
        self._model: LocalChat | None = None

    def ask(self, messages: Messages, schema: dict[str, Any]) -> dict[str, Any] | None:
        """The answer, or None if it does not fit the schema. Raises ModelUnavailable, also when the time is up."""
        try:
            if self._settings.agent:
                text = self._agent(messages, schema)
            elif self._settings.endpoint:
                text = self._remote(messages, schema)
            else:
                text = self._local(messages, schema)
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
        if backend := self._route or self._model:
            backend.close()
        self._route = self._model = None

    def _agent(self, messages: Messages, schema: dict[str, Any]) -> str:
        """Not every provider enforces a schema, so the prompt has it too, and text around the JSON is dropped."""
        task, *lines = (message["content"] for message in messages)
        prompt = "\n\n".join([task, f"The answer's JSON schema: {json.dumps(schema)}", *lines])
        answer = ask_agent(self._settings, prompt, schema)
        return answer[answer.find("{") : answer.rfind("}") + 1]

    def _remote(self, messages: Messages, schema: dict[str, Any]) -> str:
        settings = self._settings
        self._route = route = self._route or Route(settings.endpoint, "/chat/completions", settings.api_key_env, "chat")
        shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        # No temperature is sent, because hosted reasoning models refuse any but their own.
        body = {"model": settings.name, "messages": messages, "response_format": shape}
        outcome: Future[Any] = Future()

        def work() -> None:
            try:
                outcome.set_result(route.post(body, settings.timeout_seconds + 1, patience=settings.timeout_seconds))
            except Exception as error:
                outcome.set_exception(error)

        # In a thread, since a server that trickles its answer never meets the socket's time limit.
        threading.Thread(target=work, name="chat", daemon=True).start()
        reply = outcome.result(settings.timeout_seconds)
        try:
            return str(reply.json()["choices"][0]["message"]["content"])
        except (LookupError, TypeError, ValueError):
            raise ModelUnavailable(f"{route.host} did not answer as a chat model does; check chat.endpoint") from None

    def _local(self, messages: Messages, schema: dict[str, Any]) -> str:
        self._model = self._model or self._load()
        return self._model.answer(messages, schema, self._settings.timeout_seconds)

    def _load(self) -> LocalChat:
        name = self._settings.name
        if not name.lower().partition("@")[0].endswith(".gguf"):
            raise ModelUnavailable(
                "chat.name must be a .gguf file or hf:OWNER/REPO/FILE.gguf, unless chat.endpoint is set"
            )
        if not fetch.is_cached_kind(name) and not fetch.gguf_path(name).is_file():
            raise ModelUnavailable(f"there is no chat model at {name}; correct chat.name")
        path = fetch.fetch(name, self._progress, patient=True)
        return LocalChat(engine_for(self._engine, path, patient=True), path)
