"""What a folder is known by on every device: its remote, else its first commit, else its path."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_indexer import places
from vault_indexer.projects.checkouts import Checkout, checkout_in
from vault_indexer.projects.format_2 import earlier_ids
from vault_indexer.secrets.finding import find_secrets, mask_secrets

_NAME_CHARS = 80
_MOST_LOCAL_CLONES = 5

_URL = re.compile(
    r"(?:(?!file:)(?P<scheme>[\w+]+)://(?:[^/]*@)?(?P<host>\[[^]/]+]|[^/:]+)(?::\d*)?/"
    r"|(?:[^/]*@)?(?P<ssh_host>\[[^]/]+]|[^/:]+):(?!//))(?P<path>[^?#]+?)(?:\.git)?/*(?:[?#].*)?"
)
# Hosts serve ssh on port 443 under these names.
_OTHER_DOOR = re.compile(r"\A(?:www|ssh|altssh)\.(?=.+\.)")
# Azure and Bitbucket Server put these in only one of a repository's two addresses.
_NO_PART_OF_THE_NAME = re.compile(r"\A(?:v3|scm)/(?=.+/)|(?<=/)_git/")
_SSH_SECONDS = 1


class FolderOrigin(NamedTuple):
    """What a folder is known by. `key` is what the project's id is made from, and `why` explains that to a person.

    `earlier_ids` are the ids under which format 2 may have filed the folder's memory.
    """

    name: str
    key: str
    why: str
    earlier_ids: list[str]


def origin_of(folder: Path, checkout: Checkout | None, depth: int = 0) -> FolderOrigin:
    home = Path(places.real_path("~"))
    path = f"~/{folder.relative_to(home)}" if folder.is_relative_to(home) else str(folder)
    by_path = FolderOrigin(plain_name(folder.name.removesuffix(".git")), path, "it is a folder without git", [])
    if not checkout:
        return by_path
    url, commits = checkout.remote_url(), checkout.first_commits()
    remote = remote_at(url)
    name = plain_name(remote.path) if remote and not find_secrets(remote.path) else by_path.name
    earlier = earlier_ids(checkout, commits, [name, name.rpartition("/")[2], by_path.name])
    if remote:
        return FolderOrigin(name, str(remote), f"its remote is {mask_secrets(str(remote))}", earlier)
    if url:
        source = Path(places.real_path(folder / os.path.expanduser(url.removeprefix("file://"))))
        cloned = checkout_in(source.parent if source.name == ".git" else source)
        if cloned and depth < _MOST_LOCAL_CLONES:
            return origin_of(cloned.main_folder, cloned, depth + 1)._replace(why=f"it is a clone of {cloned.top}")
        return FolderOrigin(by_path.name, f"remote {source}", f"its remote is {source}", earlier)
    if commits:
        return FolderOrigin(by_path.name, commits[0], "it is a repository with no remote", earlier)
    return by_path._replace(why="it is a repository with no remote", earlier_ids=earlier)


def plain_name(text: str) -> str:
    """A name that can stand in a comment, in frontmatter and in a command."""
    parts = (re.sub(r"[^\w.]+", "-", part).strip("-.") or "repo" for part in text.split("/"))
    return "/".join(parts).casefold()[-_NAME_CHARS:]


def passing_places() -> set[Path]:
    """The folders that are no project, because people just happen to be in them: home, Desktop, /tmp and the like."""
    import platformdirs

    home = Path(places.real_path("~"))
    usual = platformdirs.user_desktop_dir(), platformdirs.user_documents_dir(), platformdirs.user_downloads_dir()
    temporary = os.environ.get("TMPDIR") or "/tmp", "/tmp", "/var/tmp"
    return {home, *home.parents, *(Path(places.real_path(each)) for each in (*usual, *temporary))}


class Remote(NamedTuple):
    """A remote's address, reduced to what is the same by ssh and by https: no user, password, port or letter case."""

    host: str
    path: str

    def __str__(self) -> str:
        return f"{self.host}/{self.path}"


def remote_at(url: str) -> Remote | None:
    """The remote that a URL names, or None for a path on this machine."""
    if not (parts := _URL.fullmatch(url)):
        return None
    is_ssh = parts["ssh_host"] or "ssh" in parts["scheme"]
    host = _behind_alias(parts["host"] or parts["ssh_host"]) if is_ssh else parts["host"]
    path = _NO_PART_OF_THE_NAME.sub("", "/".join(filter(None, parts["path"].casefold().split("/"))))
    return Remote(_OTHER_DOOR.sub("", host.casefold()), path)


def _behind_alias(host: str) -> str:
    """The real host behind an alias in ssh's config, such as `github-work`. `ssh -G` makes no connection."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["ssh", "-G", "--", host]
        settings = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SSH_SECONDS).stdout
        # An address in digits would differ from the name in the https URL.
        if name := re.search(rb"(?m)^hostname ([\w.-]*[a-z][\w.-]*)$", settings):
            return name[1].decode()
    return host
