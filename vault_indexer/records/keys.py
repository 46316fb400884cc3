"""This device's age key, and the devices that a vault's credentials are encrypted to."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pyrage

from vault_indexer import places
from vault_indexer.errors import Refused, UsageError, VaultError
from vault_indexer.notes.text import digest
from vault_indexer.settings import RecordSettings
from vault_indexer.system.safe_write import write_file
from vault_indexer.system.store import DeviceStore
from vault_indexer.system.store_file import DAMAGE
from vault_indexer.write.change import Change

STORE = ".vault/credentials"
ACCEPTED_DEVICES = "accepted devices"
_DEVICES = f"{STORE}/devices"
_PUBLIC_KEY = re.compile(r"age1[a-z0-9]{58}")


class Keys:
    """This device's key, and its checks on the vault's list of devices.

    The list travels with the vault, where anybody who can push could add to it. So each device keeps the list as it
    last accepted it, and encrypts nothing while the vault's list has a stranger.
    """

    def __init__(self, root: str, settings: RecordSettings) -> None:
        default = os.path.join(os.path.dirname(places.user_config_file()), "credentials.key")
        self.file = Path(places.real_path(settings.key_file or default))
        self._root, self._store = root, DeviceStore(root)

    def public_key(self) -> str:
        """This device's public key. The key pair is made if there is none."""
        if not os.path.lexists(self._checked_file()):
            places.make_private(str(self.file.parent))
            write_file(self.file, f"{pyrage.x25519.Identity.generate()}\n".encode(), 0o600)
        return str(self._identity().to_public())

    def for_backup(self) -> bytes | None:
        """This device's private key, if it opens this vault's credentials."""
        with suppress(VaultError):
            if str((identity := self._identity()).to_public()) in self.devices():
                return f"{identity}\n".encode()
        return None

    def take_in(self, key: bytes) -> Path:
        """Saves a backup's key, and returns its file. If this device has another key, the new key goes beside it."""
        file = self._checked_file()
        if os.path.lexists(file) and key.strip() not in file.read_bytes():
            file = file.with_name(f"{file.stem}-{digest(key)[:8]}.key")
        if not os.path.lexists(file):
            places.make_private(str(file.parent))
            write_file(file, key, 0o600)
        return file

    def devices(self) -> list[str]:
        return sorted(filter(_PUBLIC_KEY.fullmatch, (file.name for file in Path(self._root, _DEVICES).glob("age1*"))))

    def strangers(self) -> list[str]:
        """The listed devices that this device has not accepted. The first list that a device uses is taken on trust."""
        accepted = self._accepted()
        return [] if accepted is None else [device for device in self.devices() if device not in accepted]

    def accept(self, devices: list[str]) -> None:
        self._store.put(ACCEPTED_DEVICES, {"": devices})

    def recipients(self, change: Change, add: str | None, remove: str | None, dry_run: bool) -> list[str]:
        """The devices to encrypt to, as `change` will leave them. The first credential adds this device to the list."""
        devices = self.devices()
        if dry_run and not devices and not self._checked_file().exists():
            return [str(pyrage.x25519.Identity.generate().to_public())]
        own = str(self._identity().to_public()) if devices else self.public_key()
        if devices and own not in devices:
            raise self._shut_out(own)
        if remove == own:
            raise Refused("that is this device's own key; remove it from another device")
        strangers = [each for each in self.strangers() if each not in (add, remove, own)]
        if strangers and (add or remove) not in self.strangers():
            raise Refused(
                f"the vault lists a device that this one has not accepted; if {strangers[0]} is yours, run "
                "`vault credential device add` with it, and else `vault credential device remove`"
            )
        wanted = sorted({*devices, own, add or own} - {remove or "", *strangers})
        for device in (*wanted, *filter(None, [remove])):
            change.write(f"{_DEVICES}/{device}", None if device == remove else b"")
        return wanted

    def decrypt(self, data: bytes) -> bytes:
        identity = self._identity()
        try:
            value = bytes(pyrage.decrypt(data, [identity]))
        except pyrage.DecryptError:
            raise self._shut_out(str(identity.to_public())) from None
        if self._accepted() is None:
            self.accept(self.devices())
        return value

    def _accepted(self) -> list[str] | None:
        """The accepted devices, or None before first use. After damage to the store, only this device is trusted."""
        accepted: list[str] | None = self._store.get(ACCEPTED_DEVICES, "")
        if accepted is None and self._store.records(DAMAGE):
            return [self.public_key()] if self.file.exists() else []
        return accepted

    def _shut_out(self, own: str) -> Refused:
        return Refused(
            f"the key in {self.file} does not open this; put the right key there or in records.key_file, or on a "
            f"device that can open it run `vault credential device add {own}` and sync"
        )

    def _checked_file(self) -> Path:
        if self.file.is_relative_to(self._root):
            raise Refused(f"the key {self.file} would be inside the vault; set records.key_file to a place outside it")
        return self.file

    def _identity(self) -> "pyrage.x25519.Identity":
        try:
            text = self._checked_file().read_text("utf-8-sig", "replace")
            return pyrage.x25519.Identity.from_str(next(w for w in text.split() if w.startswith("AGE-SECRET-KEY-")))
        except FileNotFoundError:
            raise VaultError(
                f"this device has no key at {self.file}; put its key back, or run `vault credential device key` "
                "and add that key on a device that has the credentials"
            ) from None
        except (StopIteration, pyrage.IdentityError):
            raise VaultError(f"{self.file} is not an age key; put the right one there, or move it away") from None


def checked_key(given: str) -> str:
    key = given.strip().lower()
    try:
        pyrage.x25519.Recipient.from_str(key)
    except pyrage.RecipientError:
        raise UsageError("a device's public key starts with age1; `vault credential device key` prints it") from None
    return key


def encrypt(value: bytes, devices: list[str]) -> bytes:
    recipients = [pyrage.x25519.Recipient.from_str(checked_key(each)) for each in devices]
    return bytes(pyrage.encrypt(value, recipients, armored=True))
