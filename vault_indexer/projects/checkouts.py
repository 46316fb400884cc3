"""The repository that an agent works in: what git knows it by, and what has changed in it."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_indexer import places
from vault_indexer.errors import GitError
from vault_indexer.history.git import REDIRECTING

_READ_SECONDS, _STATUS_SECONDS = 60, 1.5
_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "-c", "protocol.allow=never")


class Checkout(NamedTuple):
    """A git working copy. All of a repository's worktrees share `git_folder`, and each has its own `head` file."""

    top: Path
    git_folder: Path
    head: Path

    @property
    def main_folder(self) -> Path:
        """The folder that stands for all of the repository's worktrees."""
        if self.head.parent == self.git_folder:
            return self.top
        if self.git_folder.name.startswith("."):
            return self.git_folder.parent
        with suppress(OSError):  # A submodule's git folder lies in its superproject's, and names its checkout.
            if named := re.search(rb'(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$', (self.git_folder / "config").read_bytes()):
                return (self.git_folder / os.fsdecode(named[1])).resolve()
        return self.git_folder

    def has_submodule_at(self, folder: Path) -> bool:
        with suppress(OSError):
            listed = re.findall(rb'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', (self.top / ".gitmodules").read_bytes())
            return folder in (self.top / os.fsdecode(path) for path in listed)
        return False

    def stamp(self) -> list[int]:
        """File times that change when the checkout gets a new remote, or a new repository takes its place."""
        files = (self.git_folder / name for name in ("config", "shallow"))
        return [file.stat().st_mtime_ns if file.exists() else 0 for file in files]

    def remote_url(self) -> str:
        """The URL of `origin`, or else of the first remote."""
        names = self.read("remote").split()
        name = "origin" if "origin" in names else next(iter(names), None)
        return self.read("remote", "get-url", "--", name).strip() if name else ""

    def first_commits(self) -> list[str]:
        """The root commits, the oldest first. A branch such as gh-pages has its own. This reads the whole history."""
        if (self.git_folder / "shallow").exists():
            return []
        wanted = ("--max-parents=0", "--first-parent", "--ignore-missing", "HEAD", "--branches", "--remotes=origin")
        return self.read("rev-list", *wanted, "--").split()[::-1]

    def branch(self) -> str:
        """The current branch, or an empty string on a detached head."""
        with suppress(OSError):
            return self.head.read_text(errors="replace").strip().partition("ref: refs/heads/")[2]
        return ""

    def changed_since(self, seconds: float) -> list[str]:
        """The files that were committed since then, or that differ from the last commit and were touched since."""
        status = log = ""
        with suppress(GitError):  # A checkout of another owner gives no status.
            status = self._git("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules")
        dirty = [row[3:] for row in status.split("\0") if row]
        since = f"--since=@{int(seconds)}"
        with suppress(GitError):
            log = self._git("log", "-z", "--name-only", "--format=", "--first-parent", "-n50", since) if seconds else ""
        touched = [path for path in dirty if self._touched_at(path) >= seconds]
        return list(dict.fromkeys(filter(None, [*touched, *log.split("\0")])))

    def _touched_at(self, path: str) -> float:
        """When a file last changed. For a deleted file, that is when its folder last changed."""
        file = self.top / path
        return next(each.lstat().st_ctime for each in (file, *file.parents) if os.path.lexists(each))

    def read(self, *arguments: str, seconds: float = _READ_SECONDS) -> str:
        """Runs a git command that only reads.

        Naming the git folder skips git's check of who owns the repository, so the command must be one that runs no hook
        or filter of the repository.
        """
        return self._git(f"--git-dir={self.head.parent}", *arguments, seconds=seconds)

    def _git(self, *arguments: str, seconds: float = _STATUS_SECONDS) -> str:
        env = {name: value for name, value in os.environ.items() if name not in REDIRECTING}
        try:
            done = subprocess.run(
                ["git", "-C", str(self.top), *_OPTIONS, "--no-optional-locks", *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
                env=env,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise GitError(f"git cannot read {self.top}") from error
        return done.stdout.decode(errors="replace")


def checkout_at(folder: Path, vault: str) -> Checkout | None:
    """The vault is no project, and nor is a home folder that is kept in git for its dotfiles."""
    ends = Path(vault), Path(places.real_path("~"))
    for top in (folder, *folder.parents):
        if top in ends:
            return None
        if checkout := checkout_in(top):
            return None if checkout.git_folder == Path(vault, ".git") else checkout
    return None


def twins_of(folder: Path, vault: str) -> list[Path]:
    """The folder, and the same folder in the main checkout of each worktree that it lies in."""
    twins, checkout = [folder], checkout_at(folder, vault)
    while checkout:
        twins.append(checkout.main_folder / folder.relative_to(checkout.top))
        checkout = checkout_at(checkout.top.parent, vault) if checkout.top.name else None
    return list(dict.fromkeys(twins))


def checkout_in(top: Path) -> Checkout | None:
    """The checkout whose top is this very folder."""
    with suppress(OSError, ValueError):
        own = top / ".git"
        if own.is_file():
            own = top / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
        if (own / "HEAD").is_file():
            common = own / "commondir"
            shared = own / os.fsdecode(common.read_bytes()).strip() if common.is_file() else own
            return Checkout(top, shared.resolve(), own.resolve() / "HEAD")
    return None
