"""A SOCKS5 proxy and a mirror of the hub, both on loopback. Only the proxy knows the mirror's name."""

import hashlib
import json
import os
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import pytest

from support.models import default_gguf
from vault_indexer.models.http import Route

MIRROR = "mirror.invalid"


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(self.server.data).hexdigest())
        self.send_header("Content-Length", str(len(self.server.data)))
        # The hub says this of large files, and a mirror passes it on.
        self.send_header("X-Xet-Hash", "0" * 64)
        self.send_header("X-Xet-Refresh-Route", f"http://{MIRROR}/xet")
        self.end_headers()

    def do_GET(self):
        self.server.asked.append(self.path)
        self.do_HEAD()
        self.wfile.write(self.server.data)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


class Socks(socketserver.StreamRequestHandler):
    """Wants a password, and leads to the mirror alone."""

    def handle(self):
        self.rfile.read(1)
        self.field()
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        self.server.users.add((self.field(), self.field()))
        self.wfile.write(b"\1\0")
        if self.rfile.read(4) != b"\5\1\0\3" or self.field() != MIRROR.encode():
            return
        self.rfile.read(2)
        with socket.create_connection(self.server.mirror) as far, suppress(ConnectionError):
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**20):
                other[ready].sendall(data)

    def field(self):
        return self.rfile.read(self.rfile.read(1)[0])


@contextmanager
def serving(handler, **attributes):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(attributes, daemon_threads=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def network(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("HF_")]:
        monkeypatch.delenv(name)
    with (
        serving(Mirror, asked=[], data=b"{}") as mirror,
        serving(Socks, users=set(), mirror=mirror.server_address) as proxy,
    ):
        # As GNOME writes them.
        monkeypatch.setenv("ALL_PROXY", f"socks://ann:heron@127.0.0.1:{proxy.server_address[1]}/")
        monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.0/8,::1")
        yield mirror, proxy


@pytest.fixture
def unfetched(notes, network, monkeypatch, tmp_path):
    network[0].data = default_gguf().read_bytes()
    monkeypatch.setenv("VAULT_MODELS_DIR", str(tmp_path / "models"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_ENDPOINT", f"http://{MIRROR}")
    notes.write("kiln.md", "- The kiln is new.\n")
    notes.run("config", "set", "--user", "model.name", "hf:acme/small/small.gguf")
    return notes


@pytest.mark.slow
def test_a_model_comes_from_a_mirror_through_a_socks_proxy(unfetched, network):
    mirror, proxy = network
    assert "embedded" in unfetched.run("index", spawn=True).stdout
    assert "/acme/small/resolve/main/small.gguf" in mirror.asked
    assert proxy.users == {(b"ann", b"heron")}


def test_a_proxy_that_cannot_be_used_is_reported_without_its_password(unfetched, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", os.environ["ALL_PROXY"].replace("socks:", "socks4:"))
    said = unfetched.run("index", spawn=True, code=1).stderr
    assert "socks4://127.0.0.1" in said
    assert "heron" not in said


def test_an_endpoint_is_reached_through_a_socks_proxy(network):
    route = Route(f"http://{MIRROR}/v1", "/embeddings", "", "model")
    assert json.loads(route.post({}, seconds=30, patience=0).text) == {}
    assert network[0].asked == ["/v1/embeddings"]
    route.close()
