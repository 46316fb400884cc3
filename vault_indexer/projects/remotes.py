"""A remote's address, reduced to what is the same by ssh and by https, for every user."""

import re
import subprocess
from contextlib import suppress
from typing import NamedTuple

_URL = re.compile(
    r"(?:(?!file:)(?P<scheme>[\w+]+)://(?:[^/]*@)?(?P<host>\[[^]/]+]|[^/:]+)(?::\d*)?/"
    r"|(?:[^/]*@)?(?P<ssh_host>\[[^]/]+]|[^/:]+):(?!//))(?P<path>[^?#]+?)(?:\.git)?/*(?:[?#].*)?"
)
# Hosts serve ssh on port 443 under these names.
_OTHER_DOOR = re.compile(r"\A(?:www|ssh|altssh)\.(?=.+\.)")
# Azure and Bitbucket Server put these in only one of a repository's two addresses.
_NO_PART_OF_THE_NAME = re.compile(r"\A(?:v3|scm)/(?=.+/)|(?<=/)_git/")
_SSH_SECONDS = 1


class Remote(NamedTuple):
    """A remote's address without its user, password, port or letter case."""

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
