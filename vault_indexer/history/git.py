"""The git command, run in the vault's folder, which may lie inside a larger repository."""

import tempfile
from collections.abc import Sequence

from vault_indexer.errors import GitError

_FALLBACK_IDENTITY = {"NAME": "vault", "EMAIL": "vault@localhost"}


class Repository:
    def __init__(self, root: str) -> None:
        self.root = root

    def run(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        try:
            import git
        except ImportError:
            raise GitError("git is not installed") from None
        # `git.Git` runs one command and keeps nothing open, unlike `git.Repo`.
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            status, output, errors = git.Git(self.root).execute(
                ["git", "--literal-pathspecs", *args],
                istream=source,
                env=env,
                with_extended_output=True,
                with_exceptions=False,
            )
        if status:
            raise GitError(f"git {args[0]} failed: {errors or output}")
        return str(output)

    def exists(self) -> bool:
        try:
            return self.run("rev-parse", "--is-inside-work-tree") == "true"
        except GitError:
            return False

    def create(self) -> None:
        if not self.exists():
            self.run("init", "--quiet")

    def commit(self, paths: Sequence[str], message: str) -> str:
        """Commits these paths and no others, whatever else is staged."""
        env = {}
        try:
            self.run("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        except GitError:
            env = {
                f"GIT_{who}_{key}": value
                for who in ("AUTHOR", "COMMITTER")
                for key, value in _FALLBACK_IDENTITY.items()
            }
        self.run("add", "--", *paths)
        self.run("commit", "--quiet", "--only", "-m", message, "--", *paths, env=env)
        return self.run("rev-parse", "HEAD")
