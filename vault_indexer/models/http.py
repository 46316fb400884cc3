"""One route of an OpenAI-compatible server: Ollama, llama-server, OpenAI."""

import os
from urllib.parse import urlsplit

import requests

from vault_indexer.errors import ModelUnavailable

_CONNECT_SECONDS = 3


class Rejected(ModelUnavailable):
    """The server answered with an error, and `said` why."""

    said = ""


class Route:
    """`section` is the table of the config that names the server."""

    def __init__(self, base: str, route: str, key_variable: str, section: str) -> None:
        self._url, self._section = base.rstrip("/").removesuffix(route) + route, section
        self.host = urlsplit(self._url).netloc.rpartition("@")[2]
        self._key = os.environ.get(key_variable, "").strip() if key_variable else ""
        if key_variable and not self._key:
            raise ModelUnavailable(f"${key_variable} is not set; export it, or clear {section}.api_key_env")
        self._session = requests.Session()
        # A proxy named in the environment must not see what is meant for this machine.
        self._session.trust_env = urlsplit(self._url).hostname not in ("localhost", "127.0.0.1", "::1")

    def post(self, body: object, seconds: float) -> requests.Response:
        section = self._section
        try:
            reply = self._session.post(
                self._url,
                json=body,
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=(_CONNECT_SECONDS, seconds),
                allow_redirects=False,  # Notes go to the configured host and no other.
            )
        except requests.RequestException as error:
            raise ModelUnavailable(
                f"no answer from {self.host} ({type(error).__name__}); start it, or check {section}.endpoint"
            ) from None
        if reply.status_code != 200:
            said = " ".join((reply.text.replace(self._key, "[key]") if self._key else reply.text).split())[:200]
            fix = f"check {section}.endpoint, {section}.name and the key"
            rejected = Rejected(f"{self.host} answered {reply.status_code}: {said}; {fix}")
            rejected.said = said
            raise rejected
        return reply

    def close(self) -> None:
        self._session.close()
