"""A backup is a git bundle, encrypted with age if asked, so that it opens without this product."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyrage

from vault_indexer.errors import GitError, Refused, UsageError, VaultError
from vault_indexer.exchange import beside_history, device_conversations
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.history.ignoring import own_rules_behind
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.system.safe_write import sync_file, sync_folder
from vault_indexer.write.access import Access
from vault_indexer.write.hand_edits import hand_edits

if TYPE_CHECKING:
    _Recipient: TypeAlias = pyrage.x25519.Recipient | pyrage.ssh.Recipient

_AGE = b"age-encryption.org/"


@dataclass(frozen=True)
class BackedUp:
    """A backup that was written.

    `left_out` has each file or folder that is not in it as it is now, and `held_back` says why for some.
    `has_key` is true if it holds the key to the credentials. `beside_git` counts its notes that git does not hold.
    `conversations` counts those that it holds, and `conversations_left_out` those that only an encrypted one would.
    """

    path: str
    bytes: int
    commit: str
    encrypted: bool
    left_out: list[str]
    held_back: list[str]
    has_key: bool
    beside_git: int
    conversations: int
    conversations_left_out: int


@dataclass(frozen=True)
class Restored:
    """A vault that was brought back.

    `key_file` now has the backup's key to the credentials. Without `is_key_in_use`, this device has another key.
    """

    root: str
    commit: str
    key_file: str | None = None
    is_key_in_use: bool = False
    conversations: int = 0


def back_up(access: Access, out: str | os.PathLike[str], recipients: Sequence[str], passphrase: str | None) -> BackedUp:
    root, target = access.library.root, Path(out).expanduser().resolve()
    if target.is_relative_to(root):
        raise Refused(f"{out} is inside the vault; give a file somewhere else")
    if target.exists():
        raise Refused(f"{out} exists, and no backup replaces a file; give a new name, such as one with the date")
    if target.suffix.lower() == ".age" and not recipients and passphrase is None:
        raise UsageError(f"{out} is named as if encrypted; add --recipient or --passphrase, or call it .bundle")
    if passphrase is not None and (recipients or not passphrase):
        raise UsageError("give recipients or a passphrase that is not empty, and not both")
    keys = [_recipient(key) for key in recipients]
    repository = Repository(root)
    repository.require_own()
    if repository.is_shallow():
        raise Refused("this clone has only part of its history, which would not restore; run `git fetch --unshallow`")
    with tempfile.TemporaryDirectory(prefix="vault-backup-") as scratch:
        bundle = Path(scratch, "bundle")
        with access.writer.locked():
            if (edits := hand_edits(repository)).paths:
                repository.commit(edits.paths, log.by_hand(len(edits.paths)))
            if not (head := repository.head()):
                raise Refused("there is nothing to back up yet; run `vault init`")
            repository.run("bundle", "create", "--quiet", str(bundle), "HEAD", "--branches", "--tags")
        copy = _proven_copy(bundle, head)
        tracked, is_encrypted = repository.tracked(), bool(keys or passphrase)
        beside = beside_history.gather(access.library, tracked, edits.held_back, is_encrypted)
        with access.writer.locked():
            records, conversations = device_conversations.records_of(root), device_conversations.notes_of(root)
            if has_conversations := is_encrypted and bool(records or conversations):
                beside_history.commit_under(copy, beside_history.CONVERSATIONS, {**records, **conversations}, [])
        if beside or has_conversations:
            # The copy takes these, so that they never enter the vault's own repository.
            for ref, files in beside.items():
                rules = own_rules_behind(repository, files, tracked) if ref == beside_history.IGNORED else []
                beside_history.commit_under(copy, ref, files, rules)
            copy.run("bundle", "create", "--quiet", str(bundle := Path(scratch, "whole")), "--all")
            _proven_copy(bundle, head)
        _write(bundle, target, keys, passphrase)
    has_key = bool(beside.pop(beside_history.KEY, None))
    added = {path for files in beside.values() for path in files}
    uncommitted = (set(access.library.tree.own_notes()) - tracked).union(edits.held_back)
    left_out = _left_out(repository, tracked, uncommitted, added)
    reasons = [why for path, why in edits.held_back.items() if path not in added]
    counts = (len(added), len(conversations), 0) if is_encrypted else (len(added), 0, len(conversations))
    return BackedUp(str(target), target.stat().st_size, head, is_encrypted, left_out, reasons, has_key, *counts)


def _proven_copy(bundle: Path, head: str) -> Repository:
    """A clone reads every object, and fails if one is missing."""
    copy = Repository(f"{bundle}-copy")
    try:
        Repository(str(bundle.parent)).git.clone("--", bundle, copy.root, quiet=True, mirror=True)
        copy.git.rev_list(head, quiet=True, objects=True)
    except GitError as error:
        raise VaultError(f"no backup was written, since it would not restore ({error}); see `git fsck`") from None
    return copy


def _write(bundle: Path, target: Path, keys: "list[_Recipient]", passphrase: str | None) -> None:
    """The file gets its name only once it is whole and on the disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".vault-backup-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        if keys:
            pyrage.encrypt_file(str(bundle), str(draft), keys)
        elif passphrase:  # The library has no way to stream this.
            draft.write_bytes(pyrage.passphrase.encrypt(bundle.read_bytes(), passphrase))
        else:
            shutil.copyfile(bundle, draft)
        draft.chmod(0o600)
        with draft.open("rb") as written:
            sync_file(written.fileno())
        draft.rename(target)
    sync_folder(target.parent)


def _left_out(repository: Repository, tracked: set[str], uncommitted: set[str], added: set[str]) -> list[str]:
    """What git ignores or cannot take, apart from the `added` notes, and the files that are only an LFS pointer."""
    others = repository.run("ls-files", "-z", "--others", "--directory", "--no-empty-directory").split("\0")[:-1]
    lacking = {*uncommitted, *repository.in_lfs(tracked)}
    for other in others:
        if other.endswith("/") and any(path.startswith(other) for path in added):
            files = (file for file in Path(repository.root, other).rglob("*") if not file.is_dir())
            paths = (file.relative_to(repository.root).as_posix() for file in files)
            lacking.update("".join(path.partition("/.git/")[:2]) for path in paths)
        else:
            lacking.add(other)
    return sorted(map(mask_secrets, lacking - added))


def needs_passphrase(file: str | os.PathLike[str]) -> bool:
    with open(file, "rb") as backup:
        start = backup.read(100)
    return start.startswith(_AGE) and b"\n-> scrypt " in start


def restore(
    file: str | os.PathLike[str], root: str, identity: str | os.PathLike[str] | None, passphrase: str | None
) -> Restored:
    """`root` is an empty folder, and stays so if anything fails."""
    with tempfile.TemporaryDirectory(prefix=".vault-restore-", dir=os.path.dirname(root)) as scratch:
        bundle, copy = Path(file).absolute(), Path(scratch, "copy")
        with bundle.open("rb") as opened:
            if opened.read(len(_AGE)) == _AGE:
                bundle = Path(scratch, "backup.bundle")
                _decrypt(Path(file), bundle, identity, passphrase)
        try:
            # A bundle holds only the pointers of Git LFS, which would fail the checkout by asking it for more.
            env = {"GIT_LFS_SKIP_SMUDGE": "1"}
            Repository(scratch).git.clone("--", bundle, copy, quiet=True, origin="backup", env=env)
            repository = Repository(str(copy))
            repository.git.fetch("backup", "refs/heads/*:refs/heads/*", quiet=True, update_head_ok=True)
            repository.git.remote("remove", "backup")
            key = beside_history.put_back(bundle, repository, staging := Path(scratch, "state"))
        except GitError as error:
            raise VaultError(
                f"{file} is damaged or is not a backup ({str(error).splitlines()[0]}); try another"
            ) from None
        commit = repository.head() or ""
        os.makedirs(root, exist_ok=True)
        for child in copy.iterdir():
            shutil.move(child, root)
        key_file, is_key_in_use = beside_history.restore_key(root, key) if key else (None, False)
        return Restored(root, commit, key_file, is_key_in_use, device_conversations.take_in(root, staging))


def _recipient(key: str) -> "_Recipient":
    try:
        return (pyrage.ssh if key.startswith("ssh-") else pyrage.x25519).Recipient.from_str(key.strip())
    except pyrage.RecipientError:
        raise UsageError("a recipient is a public key that starts with age1 or ssh-; `age-keygen` makes one") from None


def _decrypt(source: Path, target: Path, identity: str | os.PathLike[str] | None, passphrase: str | None) -> None:
    try:
        if passphrase:
            target.write_bytes(pyrage.passphrase.decrypt(source.read_bytes(), passphrase))
            return
        if not identity:
            raise UsageError("the backup is encrypted; give its key file with --identity, or its passphrase")
        text = Path(identity).expanduser().read_text("utf-8-sig", "replace")
        keys = [pyrage.x25519.Identity.from_str(word) for word in text.split() if word.startswith("AGE-SECRET-KEY-")]
        pyrage.decrypt_file(str(source), str(target), keys or [pyrage.ssh.Identity.from_buffer(text.encode())])
    except (pyrage.DecryptError, pyrage.IdentityError):
        raise VaultError("the backup does not open: the key or passphrase is wrong, or the file is damaged") from None
