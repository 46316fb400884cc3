"""The Unix socket: reads a request, and keeps the client informed until there is a reply."""

import io
import json
import logging
import os
import socketserver
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress

from vault_indexer import client, places
from vault_indexer.client import Message
from vault_indexer.errors import VaultError

log = logging.getLogger(__name__)


class Capture(io.StringIO):
    """Stands in for the client's stdout or stderr while its command runs."""

    def __init__(self) -> None:
        super().__init__()
        self.is_terminal = False
        self._taken = 0

    def isatty(self) -> bool:
        return self.is_terminal

    def take(self) -> str:
        """What has been written since the last call."""
        text = self.getvalue()[self._taken :]
        self._taken += len(text)
        return text


class Relay(io.StringIO):
    """One lasting stream in front of each request's own, because click never lets go of a stream that it has seen."""

    target = Capture()

    def write(self, text: str) -> int:
        return self.target.write(text)

    def isatty(self) -> bool:
        return self.target.isatty()

    def to(self, target: Capture) -> "Relay":
        self.target = target
        return self


# Given a request and the client's stderr: the last line to send, now or later.
Respond = Callable[[Message, Capture], Message | Future[Message]]


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, path: str, respond: Respond) -> None:
        """The caller holds the sidecar's lock, so a socket that is still there is a dead one."""
        folder = os.path.dirname(path)
        places.make_private(folder)
        if not client.is_private(folder):
            raise VaultError(f"{folder} must belong to you alone; run chmod 700 on it, or remove it")
        with suppress(FileNotFoundError):
            os.unlink(path)
        super().__init__(path, _Connection)
        os.chmod(path, 0o600)
        self.path, self.respond = path, respond
        # No polling: the thread sleeps until a client comes, and ends with the process.
        threading.Thread(target=self.serve_forever, args=(None,), name="socket", daemon=True).start()

    def withdraw(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path)


class _Connection(socketserver.StreamRequestHandler):
    server: Server
    timeout = 10

    def handle(self) -> None:
        with suppress(OSError):  # The client gave up.
            self.wfile.write(client.encode(self._answer()))

    def _answer(self) -> Message:
        try:
            request = json.loads(self.rfile.readline(client.MAX_REQUEST_BYTES))
            if not isinstance(request, dict):
                raise ValueError
        except (ValueError, RecursionError):
            return {"refused": f"a request is one line of JSON, of at most {client.MAX_REQUEST_BYTES:,} bytes"}
        if request.get("writes"):
            self.wfile.write(client.encode({"ready": True}))
            if self.rfile.readline(len(client.GO)) != client.GO:
                return {"refused": "the client did not say go"}
        stderr = Capture()
        answer = self.server.respond(request, stderr)
        if not isinstance(answer, Future):
            return answer
        try:
            while not wait([answer], client.HEARTBEAT_SECONDS).done and not answer.cancelled():
                self.wfile.write(client.encode({"stderr": stderr.take()}))
        finally:
            answer.cancel()
        if answer.cancelled():
            return {"refused": "it is leaving"}
        if error := answer.exception():
            log.error("A request failed", exc_info=error)
            if request.get("writes"):  # Not for the client to try again: it may be done.
                return {"reply": {"stdout": "", "stderr": "Error: it failed; see `vault sidecar logs`\n", "code": 1}}
            return {"refused": "it failed; see `vault sidecar logs`"}
        message = answer.result()
        if "reply" in message:
            message["reply"]["stderr"] = stderr.take()
        return message
