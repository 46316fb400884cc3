"""A backup is a git bundle, encrypted with age if asked, so that it opens without this product."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyrage

from vault_indexer.errors import GitError, Refused, UsageError, VaultError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.memory.access import Access
from vault_indexer.memory.checkpoints import vetted_hand_edits
from vault_indexer.notes.safe_write import write_file

_AGE = b"age-encryption.org/"


@dataclass(frozen=True)
class BackedUp:
    """`left_out` are notes that git ignores, or that lie in a repository of their own."""

    path: str
    bytes: int
    commit: str
    encrypted: bool
    left_out: list[str]


@dataclass(frozen=True)
class Restored:
    root: str
    commit: str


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
    with access.writer.locked(), tempfile.TemporaryDirectory(prefix="vault-backup-") as scratch:
        if paths := vetted_hand_edits(repository):
            repository.commit(paths, log.by_hand(len(paths)))
        if not (head := repository.head()):
            raise Refused("there is nothing to back up yet; run `vault init`")
        bundle = Path(scratch, "bundle")
        repository.run("bundle", "create", "--quiet", str(bundle), "HEAD", "--branches", "--tags")
        data = bundle.read_bytes()
    data = pyrage.encrypt(data, keys) if keys else pyrage.passphrase.encrypt(data, passphrase) if passphrase else data
    write_file(target, data, 0o600)
    notes = access.library.tree.own_notes()
    return BackedUp(str(target), len(data), head, bool(keys or passphrase), sorted(set(notes) - repository.tracked()))


def needs_passphrase(file: str | os.PathLike[str]) -> bool:
    with open(file, "rb") as backup:
        start = backup.read(100)
    return start.startswith(_AGE) and b"\n-> scrypt " in start


def restore(
    file: str | os.PathLike[str], root: str, identity: str | os.PathLike[str] | None, passphrase: str | None
) -> Restored:
    """`root` is an empty folder, and stays so if anything fails."""
    data = Path(file).read_bytes()
    if data.startswith(_AGE):
        data = _decrypt(data, identity, passphrase)
    with tempfile.TemporaryDirectory(prefix=".vault-restore-", dir=os.path.dirname(root)) as scratch:
        bundle, copy = Path(scratch, "backup.bundle"), Path(scratch, "copy")
        bundle.write_bytes(data)
        try:
            Repository(scratch).run("clone", "--quiet", "--origin=backup", "--", str(bundle), str(copy))
            repository = Repository(str(copy))
            repository.run("fetch", "--quiet", "--update-head-ok", "backup", "refs/heads/*:refs/heads/*")
            repository.run("remote", "remove", "backup")
        except GitError as error:
            raise VaultError(
                f"{file} is damaged or is not a backup ({str(error).splitlines()[0]}); try another"
            ) from None
        commit = repository.head() or ""
        os.makedirs(root, exist_ok=True)
        for child in copy.iterdir():
            shutil.move(child, root)
    return Restored(root, commit)


def _recipient(key: str) -> "pyrage.x25519.Recipient | pyrage.ssh.Recipient":
    try:
        return (pyrage.ssh if key.startswith("ssh-") else pyrage.x25519).Recipient.from_str(key.strip())
    except pyrage.RecipientError:
        raise UsageError("a recipient is a public key that starts with age1 or ssh-; `age-keygen` makes one") from None


def _decrypt(data: bytes, identity: str | os.PathLike[str] | None, passphrase: str | None) -> bytes:
    try:
        if passphrase:
            return bytes(pyrage.passphrase.decrypt(data, passphrase))
        if not identity:
            raise UsageError("the backup is encrypted; give its key file with --identity, or its passphrase")
        text = Path(identity).expanduser().read_text("utf-8-sig", "replace")
        keys = [pyrage.x25519.Identity.from_str(word) for word in text.split() if word.startswith("AGE-SECRET-KEY-")]
        return bytes(pyrage.decrypt(data, keys or [pyrage.ssh.Identity.from_buffer(text.encode())]))
    except (pyrage.DecryptError, pyrage.IdentityError):
        raise VaultError("the backup does not open: the key or passphrase is wrong, or the file is damaged") from None
