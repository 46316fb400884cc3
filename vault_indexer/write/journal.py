"""Gets all of a change's files onto the disk or none, and remembers recent changes for `undo`.

The record is one file in the device's state, whose name says how far the change has come:

    staging    new contents are being written beside their targets, which takes all the disk space but an append's
    applying   they are all there, and are being renamed into place; from here on the change is finished, not dropped
    written    every file is in place, the device store has its edits, and the commit is owed
"""

import base64
import json
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from vault_indexer import faults, places
from vault_indexer.errors import Conflict, StoreUnavailable, VaultError
from vault_indexer.progress import Progress, no_progress
from vault_indexer.system import working_copy
from vault_indexer.system.safe_write import append_once, draft_of, flush_drive, sync_folder, write_draft, write_file
from vault_indexer.system.store import DeviceStore, RecordEdit, Stored
from vault_indexer.write.change import FileEdit
from vault_indexer.write.files import inside, place_of, read_or_none

UNDO_DEPTH = 20
_FORMAT = 1


class JournalRecord(NamedTuple):
    """A change as the journal keeps it. `uncommitted` says why no commit may be made; the rest is as in Change."""

    message: str
    edits: Sequence[FileEdit]
    uncommitted: str | None = None
    undoes: str | None = None
    is_final: bool = False
    is_undoable: bool = True
    appends: Sequence[str] = ()
    unseen: Sequence[str] = ()
    records: Sequence[RecordEdit] = ()

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Done(NamedTuple):
    """A finished change whose record is kept for `undo`, in a file of this `name`. `commit` may be empty."""

    name: str
    number: int
    commit: str
    time: datetime


class Journal:
    """The record of the change under way, and those of recent changes. Use a Journal only under the vault's lock."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._folder = Path(working_copy.journal_folder(root))
        self._done = self._folder.with_name("changes")
        self._staging, self._applying, self._written = (self._folder / n for n in ("staging", "applying", "written"))

    def write(self, record: JournalRecord, progress: Progress = no_progress) -> None:
        """Raises Conflict, having changed nothing, if a file is no longer what the change was based on."""
        places.make_private(str(self._folder))
        try:
            write_file(self._staging, _encode(record), 0o600)
            faults.reach("journal:staging")
            folders = set()
            for done, (edit, model) in enumerate(zip(record.edits, self._models(record.edits), strict=True), 1):
                if edit.after is not None and edit.path not in record.appends:
                    draft = write_draft(inside(self._root, edit.path), edit.after, like=model, flushes=False)
                    folders.add(draft.parent)
                progress("Writing files", done, len(record.edits))
            for folder in folders:
                flush_drive(folder)
            self._advance(self._staging, self._applying)
        except BaseException:
            with suppress(OSError):
                if self._applying.exists():
                    self._applying.replace(self._staging)
                self._drop(record, self._staging)
            raise
        try:
            self._apply(record)
        except (OSError, StoreUnavailable) as error:
            raise VaultError(f"writing was interrupted ({error}); the next vault command finishes it") from error

    def recover(self) -> JournalRecord | None:
        """Finishes or drops an interrupted change, and returns its record if the change is still to be committed."""
        if record := self._load(self._staging):
            self._drop(record, self._staging)
        if record := self._load(self._applying):
            with suppress(Conflict):
                self._apply(record)
        return self._load(self._written)

    def close(self, record: JournalRecord, commit: str | None) -> None:
        if record.undoes or record.is_final:
            for path in self._done.glob(record.undoes or "*"):
                path.unlink()
        if record.undoes or record.is_final or not record.is_undoable:
            self._written.unlink()
            return
        if record.uncommitted and not commit:  # `doctor` gives the reason.
            with suppress(OSError):
                write_file(self._written, _encode(record), 0o600)
        places.make_private(str(self._done))
        earlier = self.recent()
        self._written.replace(self._done / f"{earlier[0].number + 1 if earlier else 1:012}-{commit or ''}".rstrip("-"))
        for done in earlier[UNDO_DEPTH - 1 :]:
            (self._done / done.name).unlink()

    def recent(self) -> list[Done]:
        """The changes that are kept for `undo`, the newest first."""
        found = []
        for file in sorted(self._done.glob("[0-9]*"), reverse=True):
            number, _, commit = file.name.partition("-")
            with suppress(OSError, ValueError):
                at = datetime.fromtimestamp(int(file.stat().st_mtime)).astimezone()
                found.append(Done(file.name, int(number), commit, at))
        return found

    def record_of(self, done: Done) -> JournalRecord | None:
        return self._load(self._done / done.name)

    def _apply(self, record: JournalRecord) -> None:
        for edit in record.edits:
            path = inside(self._root, edit.path)
            draft, now = draft_of(path), read_or_none(path)
            if edit.path in record.appends and (now or b"").startswith(edit.before or b""):
                append_once(path, len(edit.before or b""), (edit.after or b"")[len(edit.before or b"") :])
            elif now == edit.before and edit.after is None:
                path.unlink()
            elif now == edit.before and edit.after is not None:
                if read_or_none(draft) != edit.after:
                    write_draft(path, edit.after)
                draft.replace(path)
            elif now != edit.after and (edit.after is None or draft.exists() or edit.path in record.appends):
                # Someone else saved the file before our turn. Had our draft been renamed into place already, their edit
                # would have come after ours, and would stand.
                self._roll_back(record)
                raise Conflict(f"{edit.path} was changed by someone else meanwhile; try again")
            else:
                draft.unlink(missing_ok=True)
            faults.reach("journal:file-in-place")
        for folder in {inside(self._root, edit.path).parent for edit in record.edits}:
            sync_folder(folder)
        DeviceStore(self._root).apply(record.records)
        self._advance(self._applying, self._written)

    def _roll_back(self, record: JournalRecord) -> None:
        for edit in reversed(record.edits):
            path = inside(self._root, edit.path)
            if read_or_none(path) == edit.after:
                path.unlink() if edit.before is None else write_file(path, edit.before)
        self._drop(record, self._applying)

    def _drop(self, record: JournalRecord, file: Path) -> None:
        for edit in record.edits:
            with suppress(FileNotFoundError, NotADirectoryError):
                draft_of(place_of(self._root, edit.path)).unlink()
        file.unlink(missing_ok=True)

    def _advance(self, file: Path, next_name: Path) -> None:
        file.replace(next_name)
        sync_folder(self._folder)
        faults.reach(f"journal:{next_name.name}")

    def _models(self, edits: Sequence[FileEdit]) -> list[Path]:
        """For each edit, the file whose permissions it gets: the file itself, or for a moved note, the removed file.

        If several removed files could be meant, the most private is taken.
        """
        going = [path for edit in edits if edit.after is None and (path := place_of(self._root, edit.path)).exists()]
        going.sort(key=lambda path: -(path.stat().st_mode & 0o077))
        by_name = {path.name: path for path in going}
        own = [place_of(self._root, edit.path) for edit in edits]
        return [
            by_name.get(path.name, going[-1]) if going and edit.before is None else path
            for edit, path in zip(edits, own, strict=True)
        ]

    def _load(self, file: Path) -> JournalRecord | None:
        try:
            return _decode(file.read_bytes())
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError, zlib.error):
            # A damaged record is set aside, so that it does not block every later command.
            os.replace(file, self._folder.with_name(f"damaged-record-{time.time_ns()}"))
            return None


def _encode(record: JournalRecord) -> bytes:
    edits = [
        [path, *(None if data is None else base64.b64encode(data).decode() for data in sides)]
        for path, *sides in record.edits
    ]
    # Compression brings a checksum with it.
    return zlib.compress(json.dumps({**record._asdict(), "format": _FORMAT, "edits": edits}).encode(), 1)


def _decode(data: bytes) -> JournalRecord:
    stored = json.loads(zlib.decompress(data))
    if stored["format"] > _FORMAT:
        raise VaultError("a newer release left a change on this device; upgrade vault-indexer")
    edits = [
        FileEdit(path, *(None if side is None else base64.b64decode(side) for side in sides))
        for path, *sides in stored["edits"]
    ]
    stored["edits"] = edits
    stored["records"] = [
        RecordEdit(kind, key, *(side and Stored(*side) for side in sides))
        for kind, key, *sides in stored.get("records", ())
    ]
    return JournalRecord(**{name: stored[name] for name in JournalRecord._fields if name in stored})
