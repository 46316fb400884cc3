"""The real model for a whole test run, and servers for it."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import requests

from support.processes import program
from support.samples import FILLER, MODELS
from vault_indexer.models import fetch
from vault_indexer.models.model import Model
from vault_indexer.models.spec import PRESETS
from vault_indexer.settings import ModelSettings

TEXTS = [
    "The physician prescribed antibiotics.",
    "Crème brûlée costs €4.50 at Zoë's (really!)",
    "retry_limit=8 in config/worker.toml",
    "周五把备份迁到新服务器",
    "Die Katze schläft in der Küche.",
]
NOTE = f"{FILLER}- The physician prescribed antibiotics.\n"
QUESTION = "which medicine did my doctor give me"
_open_local = Model._open_local


class SharedEmbedder:
    """The default model, loaded once for all tests of a process. It embeds each text once."""

    def __init__(self, embedder):
        self._embedder, self._vectors = embedder, {}
        self.embed_query = cache(embedder.embed_query)

    def embed_documents(self, texts, *_, **__):
        new = list({text: None for text in texts if text not in self._vectors})
        self._vectors.update(zip(new, self._embedder.embed_documents(new), strict=True))
        return np.array([self._vectors[text] for text in texts])

    def close(self):
        """The next test needs it too."""


@cache
def _shared_embedder():
    return SharedEmbedder(_open_local(Model(ModelSettings()), PRESETS["minilm"], default_gguf(), patient=True))


def open_shared(model, spec, path, patient):
    """Stands in for `Model._open_local`. Any other model, setting or copy of the file is really loaded."""
    is_default = model.settings == ModelSettings() and spec == PRESETS["minilm"] and str(path.parent) == MODELS
    return _shared_embedder() if is_default else _open_local(model, spec, path, patient)


@contextmanager
def embedder(name, **settings):
    model = Model(ModelSettings(name=name, **settings))
    try:
        yield model.load(patient=True)[0]
    finally:
        model.close()


def default_gguf():
    return fetch.fetch(PRESETS["minilm"].location, lambda *_: None, patient=True)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def llama_server(port, *options, chat_model=None):
    model = ["-m", chat_model] if chat_model else ["-m", default_gguf(), "--embeddings"]
    argv = [program("llama-server"), *model, "--host", "127.0.0.1", "--port", str(port), *options]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                try:
                    if requests.get(f"http://127.0.0.1:{port}/health", timeout=1).ok:
                        break
                except requests.RequestException:
                    pass
                time.sleep(0.1)
            yield
        finally:
            server.kill()


@contextmanager
def mock_server(answer):
    """Gives the URL of a server. `answer(body, headers)` returns a reply, or a status, a reply and its headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers)
            status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            with suppress(OSError):  # The client may have given up.
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
