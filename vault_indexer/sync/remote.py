"""The remote: which one, and talking to it without ever waiting for a person."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from vault_indexer.errors import GitError, UsageError
from vault_indexer.history.git import Repository
from vault_indexer.secrets.finding import mask_secrets

KEEP_IT_PRIVATE = "The remote gets every note and its whole history, so it should be private."
_PROMPT = ("terminal prompts disabled", "Permission denied (", "Host key verification", "Authentication failed")


class Upstream(NamedTuple):
    remote: str
    branch: str
    is_recorded: bool

    @property
    def tracking(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"


@dataclass(frozen=True)
class RemoteSetting:
    name: str | None
    url: str | None
    notice: str = KEEP_IT_PRIVATE


def talk(repository: Repository, seconds: float, *args: str) -> None:
    try:
        repository.git.unattended(*args, seconds=seconds)
    except GitError as error:
        cause = _without_credentials(str(error))
        needs_login = any(sign in cause for sign in _PROMPT)
        advice = "; it needs a login that sync cannot type: set up an SSH agent or a git credential helper"
        raise GitError(cause + advice if needs_login else cause) from None


def upstream_of(repository: Repository) -> Upstream | None:
    """The remote branch that this branch syncs with. The session-start hook calls this, so GitPython is not used."""
    branch = repository.run_bytes("symbolic-ref", "--quiet", "--short", "HEAD", accept=(0, 1)).decode().strip()
    if not branch:
        raise GitError("git is on no branch; run `git switch` with your branch's name")
    remotes = repository.run("remote").split()
    name = repository.setting(f"branch.{branch}.remote") or ("origin" if "origin" in remotes else "".join(remotes[:1]))
    merges = repository.setting(f"branch.{branch}.merge")
    return Upstream(name, merges.removeprefix("refs/heads/") or branch, bool(merges)) if name in remotes else None


def remote_setting(repository: Repository, url: str | None) -> RemoteSetting:
    """The vault's remote, which is first set to `url` if that is given."""
    repository.require_own()
    upstream = upstream_of(repository)
    name = upstream.remote if upstream else "origin" if url else None
    if url and name:
        repository.git.remote("set-url" if upstream else "add", "--", name, checked_url(url))
        # An address for pushing alone would go on sending the notes to the old place.
        repository.run_bytes("config", "--unset-all", f"remote.{name}.pushurl", accept=(0, 5))
    return RemoteSetting(name, _without_credentials(repository.setting(f"remote.{name}.url")) if name else None)


def checked_url(url: str) -> str:
    if not url.strip() or url.startswith("-") or not url.isprintable():
        raise UsageError("that is not a git URL; give one such as git@example.org:me/notes.git, or a folder")
    local = os.path.expanduser(url)
    return os.path.abspath(local) if os.path.exists(local) else url


def _without_credentials(text: str) -> str:
    return mask_secrets(re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@", "", text))
