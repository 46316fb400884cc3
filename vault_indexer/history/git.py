"""The git command, run in the vault's folder, which may lie inside a larger repository."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from vault_indexer import faults
from vault_indexer.errors import GitError

_FALLBACK_IDENTITY = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "vault"), ("EMAIL", "vault@localhost"))
}
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
# Editors run `git status` all the time, which takes the index's lock for a moment.
_LOCK_WAIT_SECONDS = 2
# Git tries each pathspec on each file; past this many, asking about the whole vault is quicker.
_MAX_PATHSPECS = 100


class Repository:
    """Paths are relative to the vault. Make one for each operation: it remembers where the repository is."""

    def __init__(self, root: str) -> None:
        self.root = root

    def run_bytes(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, accept: Sequence[int] = (0,)
    ) -> bytes:
        try:
            import git
        except ImportError:
            raise GitError("git is not installed") from None
        # `git.Git` runs one command and keeps nothing open, unlike `git.Repo`.
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            try:
                status, output, errors = git.Git(self.root).execute(
                    ["git", "-c", "user.useConfigOnly=true", "--no-optional-locks", *args],
                    istream=source,
                    env=env,
                    with_extended_output=True,
                    with_exceptions=False,
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                )
            except git.GitCommandNotFound:
                raise GitError("git is not installed") from None
        if status not in accept:
            raise GitError(f"git {args[0]} failed: {errors.strip() or os.fsdecode(output).strip() or status}")
        return bytes(output)

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run_bytes(*args, stdin=stdin, env=env))

    @cached_property
    def _location(self) -> tuple[Path, str]:
        """The repository's own folder, and the vault's path within its work tree."""
        try:
            folder, _, prefix = self.run("rev-parse", "--absolute-git-dir", "--show-prefix").partition("\n")
        except GitError as error:
            if "not a git repository" in str(error):
                raise GitError("the vault is not in a git repository; `vault init` makes one") from None
            raise
        return Path(folder), prefix.removesuffix("\n")

    def create(self) -> None:
        """Unless the vault is in a repository that would keep its notes."""
        try:
            if not self._location[1] or not self.ignored(["MEMORY.md"]):
                return
        except GitError as error:
            if "vault init" not in str(error):
                raise
        self.run("init", "--quiet")
        self.__dict__.pop("_location", None)

    def head(self) -> str | None:
        _ = self._location
        return self.run_bytes("rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1)).decode().strip() or None

    def check_ready(self) -> None:
        """Raises GitError unless a commit can be made now."""
        for name, operation in _UNFINISHED.items():
            if (self._location[0] / name).exists():
                raise GitError(f"a {operation} is under way; finish it, then run `vault checkpoint NAME`")

    def ignored(self, paths: Iterable[str]) -> set[str]:
        listed = self.run_bytes("check-ignore", "-z", "--stdin", stdin=_listed(f"./{p}" for p in paths), accept=(0, 1))
        return {path[2:] for path in os.fsdecode(listed).split("\0") if path}

    def uncommitted(self, paths: Sequence[str] | None = None) -> list[str]:
        """Of these paths, or of all in the vault, those that differ from the last commit."""
        specs = [literal(path) for path in paths] if paths and len(paths) <= _MAX_PATHSPECS else ["."]
        status = self.run("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules", "--", *specs)
        # A folder is listed only if it is a repository of its own.
        found = {row[3 + len(self._location[1]) :] for row in status.split("\0") if row and not row.endswith("/")}
        return sorted(found if paths is None else found.intersection(paths))

    def commit(self, paths: Sequence[str], message: str, allow_empty: bool = False) -> str | None:
        """Commits these paths as they are on disk, and nothing else that is staged. None if they had not changed."""
        (folder, prefix), listed = self._location, _listed(paths)
        self._stage(listed)
        faults.reach("git:staged")
        # As `git commit --only` does, but in time that does not grow with the square of the paths.
        with tempfile.TemporaryDirectory(prefix="vault-commit-") as scratch:
            env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            with suppress(FileNotFoundError):
                shutil.copy2(folder / "index", env["GIT_INDEX_FILE"])  # Its stamps spare reading every file.
            differing = self.run("diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative", env=env)
            staged, ours = set(differing.split("\0")[:-1]), {prefix + path for path in paths}
            if staged.isdisjoint(ours) and not allow_empty:
                return None
            if not staged <= ours:
                self.run("read-tree", *(["--reset", "HEAD"] if self.head() else ["--empty"]), env=env)
                self._stage(listed, env)
            try:
                self._commit_index(message, allow_empty, env)
            except GitError:
                if paths:  # Or they would slip into the user's next commit.
                    unstage = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"]
                    self.run(*unstage, stdin=_listed(map(literal, paths)))
                raise
        faults.reach("git:committed")
        return self.head()

    def _commit_index(self, message: str, allow_empty: bool, env: dict[str, str]) -> None:
        command = ["commit", "--quiet", "--no-status", "-uno", "--cleanup=whitespace", "--file=-"]
        command += ["--allow-empty"] * allow_empty
        try:
            self.run(*command, stdin=message.encode(), env=env)
        except GitError as error:
            if "identity unknown" not in str(error) and "who you are" not in str(error):
                raise
            self.run(*command, stdin=message.encode(), env=env | _FALLBACK_IDENTITY)

    def _stage(self, listed: bytes, env: Mapping[str, str] | None = None) -> None:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                self.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed, env=env)
                return
            except GitError as error:
                if "index.lock" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def files_at(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """The content then of those that were plain files."""
        wanted, objects = set(paths), {}
        for row in filter(None, self.run("ls-tree", "-r", "-z", commit).split("\0")):
            about, _, path = row.partition("\t")
            if path in wanted and about.startswith("100"):
                objects[path] = about.split()[2]
        output, position, files = (
            self.run_bytes("cat-file", "--batch", stdin="\n".join(objects.values()).encode()),
            0,
            {},
        )
        for path in objects:
            start = output.index(b"\n", position) + 1
            stop = start + int(output[position:start].split()[2])
            files[path], position = output[start:stop], stop + 1
        return files


def literal(path: str) -> str:
    """A pathspec in which no character is special."""
    return f":(literal){path}"


def _listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
