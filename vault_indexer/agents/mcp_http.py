"""MCP over streamable HTTP, for many readers at once.

It keeps no session, so the token of a request alone says who is reading. Nothing that a client tells of itself, such as
its name or its folders, and nothing of where the server was started, decides what it gets.
"""

import hmac
import ipaddress
import logging
import os
import re
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.context import ServerRequestContext
from mcp.server.transport_security import TransportSecuritySettings

from vault_indexer.agents.mcp_server import Caller, is_a_host, server_for
from vault_indexer.agents.policy import Policy
from vault_indexer.config import load_config
from vault_indexer.errors import StoreUnavailable, SwitchedOff, UsageError, VaultError
from vault_indexer.notes.projects import NO_PROJECT
from vault_indexer.projects.choices import Choices
from vault_indexer.sidecar.control import start_on_demand
from vault_indexer.tokens import Grant, grant_for, grants_in, hash_of
from vault_indexer.view.audience import Audience

TOKEN_VARIABLE = "VAULT_MCP_TOKEN"
MAX_REQUEST_BYTES = 2_000_000
_SHORTEST_TOKEN = 32
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_HOST = r"[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\]"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Address:
    """`host` is spelled as in a URL."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, is_behind_tls: bool) -> "Address":
        if not (found := re.fullmatch(rf"({_HOST}):([0-9]{{1,5}})", text.strip())) or int(found[2]) > 65_535:
            raise UsageError("give --http as HOST:PORT, such as 127.0.0.1:8765 or [::1]:8765")
        address = cls("127.0.0.1" if found[1].lower() == "localhost" else found[1], int(found[2]))
        if not (address.is_loopback or is_behind_tls):
            raise UsageError(
                f"{address.host} is not loopback, and tokens and notes would cross the network unencrypted; "
                "listen on 127.0.0.1 and forward the port, or put a TLS proxy in front and add --behind-tls"
            )
        return address

    @property
    def is_loopback(self) -> bool:
        """A name is not, since it may resolve to anything."""
        with suppress(ValueError):
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        return False

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if self.host.startswith("[") else socket.AF_INET
        try:
            return socket.create_server((self.host.strip("[]"), self.port), family=family)
        except OSError as error:
            raise VaultError(f"cannot listen on {self.host}:{self.port} ({error.strerror}); give another") from None


@dataclass
class Bearers:
    """Tells callers by their tokens. `limits` are the server's own options, which no token widens.

    The token in the environment has the hash `own_hash`, and stands for `own_grant`.
    """

    root: str
    limits: Policy
    own_grant: Grant
    own_hash: str
    _turns: dict[str, anyio.Lock] = field(default_factory=dict)

    async def verify_token(self, token: str) -> AccessToken | None:
        grant = await anyio.to_thread.run_sync(self._grant_for, token)
        return AccessToken(token=token, client_id=grant.name, scopes=[]) if grant else None

    async def policy(self, context: ServerRequestContext[Any]) -> Policy:
        return self._policy_of(await self._grant_in(context))

    def turn(self, context: ServerRequestContext[Any]) -> anyio.Lock:
        return self._turns.setdefault(_access_token(context).client_id, anyio.Lock())

    async def caller(self, context: ServerRequestContext[Any]) -> Caller:
        grant = await self._grant_in(context)
        if grant.folder and Choices(self.root, load_config(self.root).settings.projects).off_at(Path(grant.folder)):
            raise SwitchedOff("the user has switched memory off in this token's folder, so nothing is given or kept")
        # Without a session, a client of the protocol's earlier versions names itself only in this header.
        program = context.request.headers.get("user-agent", "") if context.request else ""
        wants_lines = is_a_host(context, grant.name, program)
        # With the suffix, no token can pass for a host on this machine, whose user may be approving proposals.
        return Caller(self._policy_of(grant), f"{grant.name}:http", wants_lines, "/", grant.project or NO_PROJECT)

    async def _grant_in(self, context: ServerRequestContext[Any]) -> Grant:
        """Looks the token up again, since it may have been revoked while its call was waiting."""
        if not (grant := await anyio.to_thread.run_sync(self._grant_for, _access_token(context).token)):
            raise MCPError(types.INVALID_REQUEST, "this token has been revoked")
        return grant

    def _grant_for(self, token: str) -> Grant | None:
        if hmac.compare_digest(hash_of(token), self.own_hash):
            return self.own_grant
        try:
            grant = grant_for(self.root, token)
        except StoreUnavailable as error:
            log.error("No stored token is accepted: %s", error)
            return None
        if grant and len({_home_of(grant), _home_of(self.limits)} - {None}) > 1:
            log.warning("The token %s is refused, since this server is limited to another scope.", grant.name)
            return None
        return grant

    def _policy_of(self, grant: Grant) -> Policy:
        reader = grant if _home_of(grant) and not self.limits.shared else self.limits
        read_only = grant.read_only or self.limits.read_only
        return self.limits._replace(scope=reader.scope, shared=reader.shared, read_only=read_only)


def serve_http(
    root: str, address: Address, names: Sequence[str], limits: Policy, agent: str | None, tell: Callable[[str], None]
) -> None:
    """Runs until a signal. `names` are those by which clients reach it, besides loopback's. It `tell`s its URL."""
    if limits.exchange_folder:
        raise UsageError("every token would share that folder's files; leave out --exchange-folder with --http")
    security = _security_for([address.host, *names])
    bearers = Bearers(root, limits, Grant(agent or "env"), _take_own_token())
    if not (bearers.own_hash or grants_in(root)):
        raise UsageError(f"no client could sign in; make a token with `vault token add`, or set {TOKEN_VARIABLE}")
    # A conversation that happened to start this server has no part in what its clients forget.
    os.environ.pop("CLAUDE_CODE_SESSION_ID", None)
    app = server_for(root, bearers).streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        transport_security=security,
        # The SDK wants an issuer, and without a resource URL it tells nobody of it.
        auth=AuthSettings.model_validate({"issuer_url": "http://localhost", "resource_server_url": None}),
        token_verifier=bearers,
    )
    with address.listen() as listener:
        start_on_demand(root)
        tell(f"http://{address.host}:{listener.getsockname()[1]}/mcp")
        config = uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False, server_header=False)
        uvicorn.Server(config).run([listener])


def _security_for(names: Sequence[str]) -> TransportSecuritySettings:
    """Any port will do, since a forwarded port need not be the one that we listen on."""
    if wrong := [name for name in names if not re.fullmatch(_HOST, name)]:
        raise UsageError(f"{wrong[0]!r} is no host's name; give one such as memory.example.org, with no scheme or port")
    sites = [*(f"http://{name}" for name in _LOOPBACK_NAMES), *(f"https://{name}" for name in names)]
    return TransportSecuritySettings(
        allowed_hosts=[name + port for name in (*_LOOPBACK_NAMES, *names) for port in ("", ":*")],
        allowed_origins=[site + port for site in sites for port in ("", ":*")],
    )


def _take_own_token() -> str:
    """The hash of the environment's token, if there is one. Git and the sidecar do not inherit it."""
    token = os.environ.pop(TOKEN_VARIABLE, "").strip()
    if token and not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", token):
        raise UsageError(
            f"{TOKEN_VARIABLE} needs {_SHORTEST_TOKEN} or more ASCII characters and no space; "
            "`openssl rand -hex 32` makes such a token"
        )
    return token and hash_of(token)


def _access_token(context: ServerRequestContext[Any]) -> AccessToken:
    assert context.request
    token: AccessToken = context.request.user.access_token
    return token


def _home_of(reader: Grant | Policy) -> str | None:
    return Audience().narrowed(reader.scope, reader.shared).home
