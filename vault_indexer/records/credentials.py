"""`vault.credentials`: a note names each credential, and each value that it has had is an age file."""

import builtins
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from vault_indexer.errors import NotFound, Refused, UsageError
from vault_indexer.notes.fact import folded
from vault_indexer.notes.text import is_unicode
from vault_indexer.records import values
from vault_indexer.records.keys import STORE, Keys, checked_key, encrypt
from vault_indexer.records.reading import Record
from vault_indexer.records.register import Recorded, Register
from vault_indexer.records.secret_migration import Migrated, Migration, PlannedMoves
from vault_indexer.records.writing import Editor, RecordValues
from vault_indexer.write import inputs
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.files import Files

T = TypeVar("T")

MAX_VALUE_BYTES = 65_536
# A revision's file name starts with a count, so that a wrong clock cannot sort a new value before an old value.
_REVISION = re.compile(r"(\d{4,})-(\d{8}T\d{6}Z)-[0-9a-f]+\.age")


@dataclass(frozen=True)
class Revision:
    """One value that a credential has had. Revisions are numbered from 1, and the last is the present value."""

    number: int
    created: datetime
    path: str


@dataclass(frozen=True)
class Device:
    """A device's key. While a device is not `accepted`, nothing is encrypted until the user adds or removes it here."""

    key: str
    this: bool
    accepted: bool


@dataclass(frozen=True, kw_only=True)
class Rekeyed(Saved):
    """The outcome of encrypting the credentials for another set of devices.

    `unreadable` are the revisions that this device cannot open, and so has left as they were.
    """

    unreadable: list[str]


class Credentials(Register):
    """The credential store. Only `get` returns a value, and every method that touches values is for the owner alone."""

    def set(self, name: str, value: str, *, dry_run: bool = False, **fields: Any) -> Recorded:
        """Adds a revision, and the credential's note if there is none."""
        if not value or not is_unicode(value) or len(value.encode()) > MAX_VALUE_BYTES:
            raise UsageError(f"a value is 1 to {MAX_VALUE_BYTES:,} bytes of UTF-8; encode anything else as base64")
        name, fields = values.one_line("name", name), {key: each for key, each in fields.items() if each is not None}

        def plan(editor: Editor, devices: builtins.list[str]) -> tuple[str, str]:
            if any(_is_called(each, name) for each in editor.read(lambda reader: reader.all(self.kind))):
                record = editor.read(lambda reader: reader.find(self.kind, name))
                id, path = record.id, editor.update(record, RecordValues(fields=fields))
            else:
                id, path = editor.add(self.kind, RecordValues(name, fields=fields))
            self._add_revision(editor.change, id, value.encode(), devices)
            editor.change.describe("credential", f"Set credential {id[:8]}", id)
            return id, path

        (id, path), saved = self._encrypting(plan, dry_run)
        return Recorded(**vars(saved), kind=self.kind.name, id=id, path=path)

    def get(self, target: str, revision: int | None = None) -> str:
        revisions = self.revisions(target)
        if not revisions:
            raise NotFound("that credential has no value yet; give it one with `vault credential set`")
        if revision is not None and not 1 <= revision <= len(revisions):
            raise NotFound(f"its revisions are 1 to {len(revisions)}; see `vault credential revisions`")
        return self._open(revisions[(revision or 0) - 1]).decode(errors="replace")

    @property
    def has_values(self) -> bool:
        """True if any value is stored. Only the files are looked at, since the index may be far behind."""
        self._access.as_owner()
        return bool(self._stored())

    def revisions(self, target: str) -> builtins.list[Revision]:
        """A credential's revisions, the oldest first."""
        self._access.as_owner()
        return self._revisions(self.find(target).id)

    def restore(self, target: str, revision: int, *, dry_run: bool = False) -> Recorded:
        """Makes an earlier value the newest again."""
        return self.set(self.find(target).path, self.get(target, revision), dry_run=dry_run)

    def remove(self, target: str, *, dry_run: bool = False) -> Recorded:
        """Removes a credential with every revision. Git's history still holds the revisions, encrypted."""
        self._access.as_owner()

        def plan(editor: Editor) -> tuple[str, str]:
            record = editor.read(lambda reader: reader.find(self.kind, target))
            for path in (
                editor.change.take(editor.change.view.page(record.path)),
                *(r.path for r in self._revisions(record.id)),
            ):
                editor.change.write(path, None)
            editor.change.describe("credential", f"Remove credential {record.id[:8]}", record.id)
            return record.id, record.path

        return self._save(plan, dry_run)

    def migrate(self, *, dry_run: bool = False) -> Migrated:
        """Moves each secret in the notes into the store, and leaves a link to its credential."""
        moving = Migration(self._access.as_owner().library)
        if not moving.has_work:
            return Migrated([], dry_run=dry_run, moved=[], left=[])

        def plan(editor: Editor, devices: builtins.list[str]) -> PlannedMoves:
            records, path_by_value = editor.read(lambda reader: reader.all(self.kind)), {}
            for record in records:
                for revision in self._revisions(record.id)[-1:]:
                    with suppress(Refused):
                        path_by_value[self._open(revision).decode(errors="replace")] = record.path

            def store(name: str, value: str) -> str:
                id, path = editor.add(self.kind, RecordValues(name))
                self._add_revision(editor.change, id, value.encode(), devices)
                return path

            return moving.plan(
                editor.change, path_by_value, {name for record in records for name in record.names}, store
            )

        outcome, saved = self._encrypting(plan, dry_run)
        return Migrated(**vars(replace(saved, diff=moving.masked(saved.diff))), **outcome._asdict())

    @property
    def key_file(self) -> str:
        """The path of this device's private key. Only an encrypted backup holds a copy of the key."""
        return str(self._keys.file)

    def public_key(self) -> str:
        """This device's public key, which is made on first use. Add it on a device that has the credentials."""
        return self._keys.public_key()

    def devices(self) -> builtins.list[Device]:
        keys = self._keys
        own, strangers = keys.public_key() if keys.file.exists() else None, keys.strangers()
        return [Device(key, key == own, key == own or key not in strangers) for key in keys.devices()]

    def add_device(self, key: str, *, dry_run: bool = False) -> Rekeyed:
        """Lists the device with this public key, and encrypts every revision to that device too."""
        return self._rekey(checked_key(key), None, dry_run)

    def remove_device(self, key: str, *, dry_run: bool = False) -> Rekeyed:
        """Shuts a device out. It can still open what git's history holds, so the secrets should be rotated."""
        if (key := key.strip().lower()) not in self._keys.devices():
            raise NotFound("the vault lists no such device; see `vault credential device list`")
        return self._rekey(None, key, dry_run)

    def troubles(self) -> Iterator[tuple[str, str]]:
        """What is wrong with the store, each with a command that helps."""
        folders = {path.rpartition("/")[0] for path in self._stored()}
        own = next((device.key for device in self.devices() if device.this), None)
        for record in self.list() if folders else ():
            folders.discard(_folder(record.id))
            latest = self._revisions(record.id)[-2:]
            if len(latest) == 2 and len(set(map(_count, latest))) == 1:
                fix = f"vault credential restore {record.id[:8]} REVISION"
                yield f"{record.path} was set on two devices at once; choose the value that holds", fix
            for revision in latest[-1:] if own else ():
                try:
                    self._open(revision)
                except Refused:
                    yield (
                        f"{record.path} was set before this device was added",
                        f"there: vault credential device add {own}",
                    )
        for folder in sorted(folders):
            yield f"{folder} holds the values of a credential whose note is gone", "vault history"
        for device in (device for device in self.devices() if not device.accepted):
            fix = f"vault credential device add|remove {device.key}"
            yield f"the device {device.key} was added elsewhere, and is not accepted here", fix

    @property
    def _keys(self) -> Keys:
        library = self._access.as_owner().library
        return Keys(library.root, library.settings.records)

    def _encrypting(
        self,
        plan: Callable[[Editor, builtins.list[str]], T],
        dry_run: bool,
        add: str | None = None,
        remove: str | None = None,
    ) -> tuple[T, Saved]:
        keys = self._keys

        def with_devices(editor: Editor) -> tuple[T, builtins.list[str]]:
            devices = keys.recipients(editor.change, add, remove, dry_run)
            return plan(editor, devices), devices

        (outcome, devices), saved = self._change(with_devices, dry_run)
        if not dry_run:
            keys.accept(devices)
        return outcome, saved

    def _rekey(self, add: str | None, remove: str | None, dry_run: bool) -> Rekeyed:
        def plan(editor: Editor, devices: builtins.list[str]) -> builtins.list[str]:
            change, unreadable = editor.change, []
            # While another new device waits to be accepted or removed, encrypting anew would shut that device out.
            for path in self._stored() if set(self._keys.devices()) <= {*devices, remove} else ():
                try:
                    change.write(path, encrypt(self._keys.decrypt(change.read(path) or b""), devices))
                except Refused:
                    unreadable.append(path)
            change.describe("credential", f"{'Add' if add else 'Remove'} a device for credentials")
            return unreadable

        unreadable, saved = self._encrypting(plan, dry_run, add, remove)
        return Rekeyed(**vars(saved), unreadable=unreadable)

    def _stored(self) -> builtins.list[str]:
        root = Path(self._access.library.root)
        return sorted(file.relative_to(root).as_posix() for file in (root / STORE).glob("*/*.age"))

    def _revisions(self, id: str) -> builtins.list[Revision]:
        names = (_REVISION.fullmatch(file.name) for file in Path(self._access.library.root, _folder(id)).glob("*.age"))
        return [
            Revision(number, datetime.fromisoformat(name[2]).astimezone(), f"{_folder(id)}/{name[0]}")
            for number, name in enumerate(sorted(filter(None, names), key=lambda name: (int(name[1]), name[0])), 1)
        ]

    def _add_revision(self, change: Change, id: str, value: bytes, devices: builtins.list[str]) -> None:
        count = max(map(_count, self._revisions(id)), default=0) + 1
        name = f"{count:04}-{inputs.now().astimezone(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}.age"
        change.write(f"{_folder(id)}/{name}", encrypt(value, devices))

    def _open(self, revision: Revision) -> bytes:
        return self._keys.decrypt(Files(self._access.library.root).read(revision.path) or b"")


def _count(revision: Revision) -> int:
    return int(Path(revision.path).name.partition("-")[0])


def _folder(id: str) -> str:
    return f"{STORE}/{re.sub(r'[^0-9a-z-]', '_', id)[:100]}"


def _is_called(record: Record, name: str) -> bool:
    return folded(name) in (*record.names, record.id, record.id[:8], folded(record.path))
