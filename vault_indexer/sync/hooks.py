"""Teaches plain git to merge as `vault sync` does, and to refuse a commit with a secret in it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from vault_indexer import places
from vault_indexer.errors import GitError, Refused
from vault_indexer.history.git import Repository
from vault_indexer.history.objects import each_blob
from vault_indexer.system.safe_write import write_file
from vault_indexer.write.leaks import first_leak

_SIGNATURE = b"Installed by `vault git-hooks install`"
_THEIR_HOOK = "pre-commit.before-vault"


@dataclass(frozen=True)
class Hooks:
    installed: bool
    files: list[str]


def install_hooks(repository: Repository) -> Hooks:
    hook, attributes = _places(repository)
    command = shlex.join([*places.AS_MODULE, "git-hooks"])
    if (hook.exists() or hook.is_symlink()) and not _is_ours(hook):
        if hook.with_name(_THEIR_HOOK).exists():
            raise Refused(f"both {hook} and {_THEIR_HOOK} are yours; put them into one, and try again")
        hook.rename(hook.with_name(_THEIR_HOOK))
    write_file(hook, _bundled("pre-commit").replace(b"vault-indexer git-hooks", command.encode()), 0o777)
    write_file(attributes, _without_ours(attributes) + _bundled("attributes"))
    repository.run("config", "merge.vault.driver", f"{command.replace('%', '%%')} merge %O %A %B")
    return Hooks(True, [str(hook), str(attributes)])


def installed_files(repository: Repository) -> list[str]:
    hook, attributes = _places(repository)
    return [str(file) for file, is_ours in ((hook, _is_ours(hook)), (attributes, _has_ours(attributes))) if is_ours]


def uninstall_hooks(repository: Repository) -> Hooks:
    hook, attributes = _places(repository)
    touched = installed_files(repository)
    if _is_ours(hook):
        theirs = hook.with_name(_THEIR_HOOK)
        theirs.replace(hook) if theirs.exists() or theirs.is_symlink() else hook.unlink()
    if _has_ours(attributes):
        write_file(attributes, _without_ours(attributes))
    repository.run_bytes("config", "--remove-section", "merge.vault", accept=(0, 128))
    return Hooks(False, touched)


def _places(repository: Repository) -> tuple[Path, Path]:
    repository.require_own()
    hook, attributes, common = (
        Path(repository.root, line).resolve() if not line.endswith("pre-commit") else Path(repository.root, line)
        for line in repository.run(
            "rev-parse", "--git-path", "hooks/pre-commit", "--git-path", "info/attributes", "--git-common-dir"
        ).splitlines()
    )
    if not hook.parent.resolve().is_relative_to(common):
        raise GitError(
            f"core.hooksPath points to {hook.parent}, which others share; call `vault git-hooks check` from there"
        )
    return hook, attributes


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and _SIGNATURE in hook.read_bytes()


def _has_ours(attributes: Path) -> bool:
    return attributes.exists() and _bundled("attributes") in attributes.read_bytes()


def _without_ours(attributes: Path) -> bytes:
    theirs = attributes.read_bytes().replace(_bundled("attributes"), b"") if attributes.exists() else b""
    return theirs + b"\n" if theirs and not theirs.endswith(b"\n") else theirs


def _bundled(name: str) -> bytes:
    return Path(places.bundled("hooks"), name).read_bytes()


def check_staged(repository: Repository) -> None:
    """Acts as git's pre-commit hook: raises Refused if a staged file holds a new secret."""
    listed = repository.run("diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d")
    rows = listed.split("\0")
    staged = {
        path: about.split()[3]
        for about, path in zip(rows[::2], rows[1::2], strict=False)
        if about.split()[1] != "160000"
    }
    if leak := first_leak(repository, zip(staged, each_blob(repository, list(staged.values())), strict=True)):
        raise Refused(f"nothing was committed: {leak}")


def merge_for_git(base: Path, ours: Path, theirs: Path) -> bool:
    """Acts as git's merge driver: writes the result to `ours`, and returns whether the files could be merged."""
    from vault_indexer.sync.merge import merge_file

    merged = merge_file("note.md", base.read_bytes(), ours.read_bytes(), theirs.read_bytes())
    if merged is not None:
        ours.write_bytes(merged)
    return merged is not None
