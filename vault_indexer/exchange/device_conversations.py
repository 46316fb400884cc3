"""The conversations that a device keeps, on their way into an encrypted backup and out of it.

They are one commit under a ref of their own: the notes in a folder, and their records in a JSON file beside it.
"""

import json
import os
from pathlib import Path

from vault_indexer import places
from vault_indexer.conversations.state import States, key_of
from vault_indexer.conversations.storage import name_in, names_of
from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.history.objects import each_blob
from vault_indexer.system.safe_write import write_file
from vault_indexer.system.store import DeviceStore, RecordEdit, Stored
from vault_indexer.system.working_copy import state_folder

_FOLDER, _RECORDS = "conversations", "records.json"
_KINDS = ("conversations", "forgettings")


def notes_of(root: str) -> dict[str, Path]:
    """Each file, by its path in a backup."""
    return _notes_under(Path(state_folder(root)))


def records_of(root: str) -> dict[str, bytes]:
    """The file that a backup gets for them, if there are any."""
    store = DeviceStore(root)
    rows = [(kind, key, *stored) for kind in _KINDS for key, stored in store.records(kind).items()]
    return {_RECORDS: json.dumps(rows).encode()} if rows else {}


def unpack(clone: Repository, commit: str, staging: Path) -> None:
    """Writes the commit's files into `staging`, one at a time."""
    rows = [row.split("\t", 1) for row in clone.run("ls-tree", "-r", "-z", commit).split("\0")[:-1]]
    if any({"", ".", ".."} & set(path.split("/")) for _, path in rows):
        raise GitError("a conversation's path leads out of its folder")
    for (_, path), data in zip(rows, each_blob(clone, [about.split()[2] for about, _ in rows]), strict=True):
        (staging / path).parent.mkdir(parents=True, exist_ok=True)
        (staging / path).write_bytes(data)


def take_in(root: str, staging: Path) -> int:
    """Gives the number of notes added. A vault restored in its old place keeps what it has, which is newer."""
    state, store = Path(places.make_private(state_folder(root))), DeviceStore(root)
    notes = _without_forgotten(root, _notes_under(staging))
    if (staging / _RECORDS).exists():
        rows = json.loads((staging / _RECORDS).read_bytes())
        known = {kind: store.records(kind) for kind in _KINDS}
        new = (row for row in rows if row[0] in known and row[1] not in known[row[0]])
        store.apply(RecordEdit(kind, key, None, Stored(value, at)) for kind, key, value, at in new)
    lacking = {path: file for path, file in notes.items() if not os.path.lexists(state / path)}
    for path, file in lacking.items():
        for folder in reversed(Path(path).parents):
            (state / folder).mkdir(mode=0o700, exist_ok=True)
        write_file(state / path, file.read_bytes(), 0o600)
    return len(lacking)


def _without_forgotten(root: str, notes: dict[str, Path]) -> dict[str, Path]:
    """A conversation that was forgotten since the backup is private on the device, which has all that may be kept."""
    private = {key: each for key, each in States(root).all().items() if each.is_private}
    names = {name for each in private.values() if each.id for name in names_of(each.id)}

    def is_private(file: Path) -> bool:
        name = name_in(file.name)
        return name in names or key_of(name) in private or file.stem in private  # The last is its hand-over.

    return {path: file for path, file in notes.items() if not is_private(file)}


def _notes_under(folder: Path) -> dict[str, Path]:
    files = (file for file in (folder / _FOLDER).rglob("*.md") if file.is_file() and not file.is_symlink())
    return {file.relative_to(folder).as_posix(): file for file in sorted(files)}
