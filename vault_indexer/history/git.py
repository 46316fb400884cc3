"""The git command, run in the vault's folder, which may lie inside a larger repository."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vault_indexer import faults
from vault_indexer.errors import GitError
from vault_indexer.system.git_options import git_options
from vault_indexer.system.names import Spellings, composed, has_other_forms, ignores_case, same_name
from vault_indexer.system.safe_write import flush_drive

if TYPE_CHECKING:
    from vault_indexer.history.gitpython import Git

NOT_INSTALLED = "git is not installed"
FALLBACK_EMAIL = "vault@localhost"
_FALLBACK_IDENTITY = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "vault"), ("EMAIL", FALLBACK_EMAIL))
}
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_PART_THEM = "copy any edits aside, `git mv` one to another name, and `git restore` both"
# Editors run `git status` all the time, which takes the index's lock for a moment.
_LOCK_WAIT_SECONDS = 2
# Git tries each pathspec on each file; past this many, asking about the whole vault is quicker.
_MAX_PATHSPECS = 100
# Git hands these to its hooks. Inherited, they would send our commits to that repository.
REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class Repository:
    """Paths are relative to the vault. Make one for each operation: it remembers where the repository is.

    They are spelled as on disk. Where the disk ignores case or normal form, git may know a file by another name.
    Only one that is `for_hook` follows the variables by which git tells a hook what is being committed.
    """

    def __init__(self, root: str, for_hook: bool = False) -> None:
        self.root, self.for_hook = root, for_hook
        self.command = ["git", "-C", root, "-c", "user.useConfigOnly=true", *git_options(), "--no-optional-locks"]

    @property
    def git(self) -> "Git":
        """For remotes, history and objects. Searches, hooks and single commits use `run`, and save the import."""
        from vault_indexer.history.gitpython import Git

        return Git(self)

    def run_bytes(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, accept: Sequence[int] = (0,)
    ) -> bytes:
        inherited = {name: value for name, value in os.environ.items() if self.for_hook or name not in REDIRECTING}
        # Some failures are told apart by git's English messages.
        variables = inherited | {"LANGUAGE": "C", "LC_ALL": "C"} | dict(env or {})
        try:
            done = subprocess.run([*self.command, *args], input=stdin, capture_output=True, env=variables)
        except FileNotFoundError:
            raise GitError(NOT_INSTALLED) from None
        if done.returncode not in accept:
            raise failure(args[0], done.stderr or done.stdout)
        if args[0] in ("commit", "merge"):
            flush_drive(self._location[0])
        return done.stdout

    def run_as_someone(self, *args: str, stdin: bytes, env: Mapping[str, str] | None = None) -> str:
        """For commands that make a commit, which need an identity even if the user has set none."""
        env = {**(env or {}), "VAULT_COMMIT_CHECKED": "1"}
        try:
            return self.run(*args, stdin=stdin, env=env)
        except GitError as error:
            if "identity unknown" not in str(error) and "who you are" not in str(error):
                raise
            return self.run(*args, stdin=stdin, env=env | _FALLBACK_IDENTITY)

    def setting(self, name: str, *options: str) -> str:
        return os.fsdecode(self.run_bytes("config", *options, "--get", name, accept=(0, 1))).strip()

    def require_own(self) -> None:
        if self.prefix:
            raise GitError("the vault is part of a larger repository, which this would act on whole; use git for that")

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

    @property
    def prefix(self) -> str:
        return self._location[1]

    def create(self) -> None:
        """Unless the vault is in a repository that would keep its notes."""
        try:
            if not self.prefix or not self.ignored(["MEMORY.md"]):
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
        if not (self._location[0] / "HEAD").read_bytes().startswith(b"ref:"):
            raise GitError("git is on no branch, where a commit would be left behind; `git switch` to your branch")

    def is_rebasing(self) -> bool:
        """True if `git rebase --abort` would erase an edit that is made now."""
        with suppress(GitError):
            return any((self._location[0] / name).exists() for name, what in _UNFINISHED.items() if what == "rebase")
        return False

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == "true"

    def in_lfs(self, paths: Iterable[str]) -> set[str]:
        return {path for path, value in self.with_attribute(paths, "filter").items() if value == "lfs"}

    def with_attribute(self, paths: Iterable[str], *names: str) -> dict[str, str]:
        """The paths for which one of these is set, each with its value."""
        in_git = self.names_in_git(paths)
        words = self.run("check-attr", "-z", "--stdin", *names, stdin=_listed(in_git.values())).split("\0")
        rows = zip(words[::3], words[2::3], strict=False)
        values = {name: value for name, value in rows if value not in ("unspecified", "unset")}
        return {path: values[name] for path, name in in_git.items() if name in values}

    def ignored(self, paths: Iterable[str]) -> set[str]:
        asked = {path: f"./{name}" for path, name in self.names_in_git(paths).items()}
        listed = self.run_bytes("check-ignore", "-z", "--stdin", stdin=_listed(asked.values()), accept=(0, 1))
        found = set(os.fsdecode(listed).split("\0"))
        return {path for path, name in asked.items() if name in found}

    def tracked(self) -> set[str]:
        return set(self.on_disk(self._in_index()))

    def _in_index(self) -> list[str]:
        return self.run("ls-files", "-z").split("\0")[:-1]

    @cached_property
    def _ignores_case(self) -> bool:
        own = os.path.join(self.root, ".git")
        return ignores_case(own if os.path.lexists(own) else str(self._location[0] / "HEAD"))

    def name_key(self, path: str) -> str:
        """Equal for the paths that are one file on this disk."""
        return same_name(path) if self._ignores_case else composed(path)

    def _has_other_spellings(self, path: str) -> bool:
        return self._ignores_case or has_other_forms(path)

    def on_disk(self, names: Iterable[str]) -> list[str]:
        """Paths that git has listed, as the disk spells them."""
        spellings = Spellings()
        return [spellings.on_disk(self.root, name) if self._has_other_spellings(name) else name for name in names]

    def name_in_git(self, path: str) -> str:
        return self.names_in_git([path])[path]

    def names_in_git(self, paths: Iterable[str]) -> dict[str, str]:
        """For each path, the name that git has for that file, or that `git add` would give it.

        Git's commands that read paths from stdin take them as they come, and would track a file a second time.
        """
        names = {path: path for path in paths}
        if not any(map(self._has_other_spellings, names)):
            return names
        tracked = set(self._in_index())
        known = {self.name_key(name): name for name in sorted(tracked | {up for t in tracked for up in _folders_of(t)})}
        for path in sorted(names.keys() - tracked):
            start = next((each for each in (path, *_folders_of(path)) if self.name_key(each) in known), "")
            rest = path[len(start) :]
            if composed(rest) != rest and self._composes:
                rest = composed(rest)
            names[path] = (known[self.name_key(start)] if start else "") + rest
        return names

    @cached_property
    def _composes(self) -> bool:
        return self.setting("core.precomposeunicode", "--type=bool") == "true"

    def clashes(self, paths: Sequence[str]) -> dict[str, str]:
        """Why a path must not be committed, if git has two files that are one here. One would get the other's text."""
        if not any(map(self._has_other_spellings, paths)):
            return {}
        alike: dict[str, list[str]] = {}
        for name in dict.fromkeys(self._in_index()):
            alike.setdefault(self.name_key(name), []).append(name)
        return {
            path: f"git has both {' and '.join(names)}, which are one file on this disk; {_PART_THEM}"
            for path in paths
            if len(names := alike.get(self.name_key(path), [])) > 1
        }

    def uncommitted(self, paths: Sequence[str] | None = None) -> list[str]:
        """Of these paths, or of all in the vault, those that differ from the last commit."""
        is_few = paths and len(paths) <= _MAX_PATHSPECS
        specs = list(map(literal, self.names_in_git(paths or ()).values())) if is_few else ["."]
        status = self.run("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules", "--", *specs)
        # A folder is listed only if it is a repository of its own.
        rows = [(row[:2], row[3 + len(self.prefix) :]) for row in status.split("\0") if row and not row.endswith("/")]
        if paths is None:
            # Git takes a file for new if it has it under a name that differs beyond ASCII's letter case.
            new = self.names_in_git(name for state, name in rows if state == "??")
            respelled = {name: in_git for name, in_git in new.items() if in_git != name}
            tracked = set(self._in_index() if respelled else ())
            return sorted(set(self.on_disk(name for _, name in rows if respelled.get(name) not in tracked)))
        states = {self.name_key(name): state for state, name in rows}
        if twice := next((path for path in paths if states.get(self.name_key(path)) in ("MM", "AM")), None):
            raise GitError(f"you have staged one version of {self.prefix}{twice} and saved another; commit it yourself")
        return sorted({path for path in paths if self.name_key(path) in states})

    def commit(self, paths: Sequence[str], message: str, allow_empty: bool = False) -> str | None:
        """Commits these paths as they are on disk, and nothing else that is staged. None if they had not changed."""
        if clashes := self.clashes(paths):
            raise GitError(min(clashes.values()))
        paths = list(self.names_in_git(paths).values())
        (folder, prefix), listed = self._location, _listed(paths)
        self._stage(listed)
        stamps = self._stamps(paths)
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
                options = [
                    "--quiet",
                    "--no-status",
                    "-uno",
                    "--cleanup=whitespace",
                    *(["--allow-empty"] if allow_empty else []),
                ]
                self.run_as_someone("commit", *options, "--file=-", stdin=message.encode(), env=env)
            except GitError:
                self._unstage(paths)  # Or they would slip into the user's next commit.
                raise
        # A hook that formats a file has staged the result in our copy of the index alone.
        self._unstage([path for path, stamp in self._stamps(paths).items() if stamp != stamps[path]])
        faults.reach("git:committed")
        return self.head()

    def _stamps(self, paths: Sequence[str]) -> dict[str, int | None]:
        files = {path: os.path.join(self.root, path) for path in paths}
        return {path: os.lstat(file).st_ctime_ns if os.path.lexists(file) else None for path, file in files.items()}

    def _unstage(self, paths: Sequence[str]) -> None:
        if paths:
            options = ["--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"]
            self.run("reset", *options, stdin=_listed(map(literal, paths)))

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

    @cached_property
    def converts_line_endings(self) -> bool:
        return self.setting("core.autocrlf").lower() in ("true", "yes", "on", "1")


def failure(command: str, printed: bytes) -> GitError:
    said = [line.strip() for line in printed.decode(errors="replace").splitlines()]
    cause = " ".join(line for line in said if line and not line.startswith("hint:"))
    return GitError(f"git {command} failed: {cause or 'it gave no reason; a hook may have refused'}")


def literal(path: str) -> str:
    """A pathspec in which no character is special."""
    return f":(literal){path}"


def _folders_of(path: str) -> Iterator[str]:
    """The innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def _listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
