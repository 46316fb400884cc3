"""`vault.tokens`: who may use `vault mcp --http`. The device store has each token's hash, and nothing has the token."""

from __future__ import annotations

import builtins
import hashlib
import re
import secrets
from dataclasses import asdict, dataclass
from datetime import date

from vault_indexer import places
from vault_indexer.errors import NotFound, UsageError
from vault_indexer.facts.projects import Projects
from vault_indexer.system.store import DeviceStore
from vault_indexer.view.audience import Audience
from vault_indexer.write.access import Access

TOKENS = "tokens"
# By this prefix a token is known for a secret, so that no note or conversation keeps it.
_PREFIX = "vaultmcp_"
# Commits name the token, so two names must not be reduced to the same word.
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9_.-]{0,48}[a-z0-9])?")


@dataclass(frozen=True)
class Grant:
    """The reader that a token stands for. With no `scope`, and not `shared`, that is the owner.

    `project` is a mark. If it was given by a `folder`, switching memory off there also holds for the token.
    """

    name: str
    scope: str | None = None
    shared: bool = False
    read_only: bool = False
    project: str | None = None
    folder: str | None = None
    made: str = ""


@dataclass(frozen=True, kw_only=True)
class Issued(Grant):
    """A new grant with its `token`, which cannot be read again."""

    token: str


class Tokens:
    """The bearer tokens of `vault mcp --http`, on this device."""

    def __init__(self, access: Access) -> None:
        self._access, self._store = access, DeviceStore(access.library.root)

    def add(
        self,
        name: str,
        *,
        scope: str | None = None,
        shared: bool = False,
        owner: bool = False,
        read_only: bool = False,
        project: str | None = None,
    ) -> Issued:
        """For one `scope`, for what is `shared`, or for the `owner`. `project` is a name, new or known, or a folder."""
        if not _NAME.fullmatch(name := name.strip().lower()):
            raise UsageError("name the token with up to 50 letters, digits, dots and dashes, such as ann-laptop")
        if [scope is not None, shared, owner].count(True) != 1:
            raise UsageError("say whom the token is for, with one of --scope, --shared and --owner")
        if any(each.name == name for each in self.list()):
            raise UsageError(f"there is a token called {name}; revoke it first, or take another name")
        home = Audience().narrowed(scope, shared).home
        mark = None if project is None else Projects(self._access).known_or_new(project).mark
        folder = places.real_path(project) if project and project.startswith((".", "/", "~")) else None
        grant = Grant(name, None if shared else home, shared, read_only, mark, folder, date.today().isoformat())
        token = _PREFIX + secrets.token_hex(32)
        self._store.put(TOKENS, {hash_of(token): asdict(grant)})
        return Issued(**asdict(grant), token=token)

    def list(self) -> builtins.list[Grant]:
        """The oldest first."""
        return [*grants_in(self._access.library.root).values()]

    def revoke(self, name: str) -> Grant:
        """A running server refuses the token from its next call on."""
        grants = grants_in(self._access.library.root)
        if not (hashes := [key for key, each in grants.items() if each.name == name.strip().lower()]):
            raise NotFound("no token has that name; see `vault token list`")
        self._store.delete(TOKENS, hashes)
        return grants[hashes[0]]


def hash_of(token: str) -> str:
    """A token is 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def grants_in(root: str) -> dict[str, Grant]:
    return {key: Grant(**value) for key, value in DeviceStore(root).values(TOKENS).items()}


def grant_for(root: str, token: str) -> Grant | None:
    value = DeviceStore(root).get(TOKENS, hash_of(token))
    return Grant(**value) if value else None
