"""One route of an OpenAI-compatible server: Ollama, llama-server, OpenAI."""

import os
import re
import time
from contextlib import suppress
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.fetch import with_socks_version

_CONNECT_SECONDS = 3
_FIRST_PAUSE_SECONDS = 0.5
_RETRIES = 6
# Servers give these with any status: llama-server with 500, and OpenAI even with 429.
_TOO_LARGE = re.compile(
    r"too (large|long)|context (length|size|window)|exceed_context|(less than|maximum).{0,30} tokens"
)


class Rejected(ModelUnavailable):
    """The server answered with an error."""

    status = 0
    is_too_large = False

    @property
    def may_pass(self) -> bool:
        """True if the same request may succeed later."""
        return (self.status == 429 or self.status >= 500) and not self.is_too_large


class Route:
    """One address of an OpenAI-compatible server. `section` is the table of the config that names the server."""

    def __init__(self, base: str, route: str, key_variable: str, section: str) -> None:
        self._url, self._section = base.rstrip("/").removesuffix(route) + route, section
        self.host = urlsplit(self._url).netloc.rpartition("@")[2]
        self._key = os.environ.get(key_variable, "").strip() if key_variable else ""
        if key_variable and not self._key:
            raise ModelUnavailable(f"${key_variable} is not set; export it, or clear {section}.api_key_env")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelUnavailable(
                f"${key_variable} holds a line break or a character that no key has; export it again"
            )
        self._session = requests.Session()
        # A proxy named in the environment must not see what is meant for this machine.
        self._session.trust_env = urlsplit(self._url).hostname not in ("localhost", "127.0.0.1", "::1")
        # requests would replace a plain header with a password from .netrc.
        self._session.auth = self._add_key if self._key else None
        self._paused_until, self._pause_reason = 0.0, ""

    def post(self, body: object, seconds: float, patience: float) -> requests.Response:
        """`seconds` is the time for one answer, and `patience` the time to spend waiting for a server that is busy."""
        deadline, retries = time.monotonic() + patience, 0
        while True:
            if (pause := self._paused_until - time.monotonic()) > 0:
                if self._paused_until > deadline:
                    raise ModelUnavailable(f"{self._pause_reason}; try again in {pause + 0.5:.0f} s")
                time.sleep(pause)
            reply = self._send(body, seconds)
            if reply.status_code == 200:
                return reply
            reason, rejected = self._rejection(reply)
            if not rejected.may_pass:
                raise rejected
            # The pause outlasts this call, so that later requests leave the server alone too.
            self._paused_until = time.monotonic() + max(_asked_pause(reply), _FIRST_PAUSE_SECONDS * 2**retries)
            self._pause_reason = reason
            if (retries := retries + 1) > _RETRIES:
                deadline = 0

    def close(self) -> None:
        self._session.close()

    def _send(self, body: object, seconds: float) -> requests.Response:
        named = requests.utils.get_environ_proxies(self._url) if self._session.trust_env else {}
        proxies = {scheme: with_socks_version(address) for scheme, address in named.items()}
        try:
            # Notes go to the configured host and no other, so redirects are not followed.
            return self._session.post(
                self._url, json=body, timeout=(_CONNECT_SECONDS, seconds), allow_redirects=False, proxies=proxies
            )
        except requests.RequestException as error:
            raise ModelUnavailable(
                f"no answer from {self.host} ({type(error).__name__}); start it, or check {self._section}.endpoint"
            ) from None

    def _rejection(self, reply: requests.Response) -> tuple[str, Rejected]:
        """What the server said, and the error that adds our advice to it."""
        said = " ".join((reply.text.replace(self._key, "[key]") if self._key else reply.text).split())
        reason = f"{self.host} answered {reply.status_code}: {said[:200]}"
        rejected = Rejected(f"{reason}; check {self._section}.endpoint, {self._section}.name and the key")
        rejected.status = reply.status_code
        rejected.is_too_large = reply.status_code == 413 or bool(_TOO_LARGE.search(said.lower()))
        return reason, rejected

    def _add_key(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._key}"
        return request


def _asked_pause(reply: requests.Response) -> float:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
    return 0
