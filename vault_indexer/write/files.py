"""Reads a vault's files by their paths inside it, without the index."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from vault_indexer.errors import Refused
from vault_indexer.notes.document import Document
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.text import naming, same_name
from vault_indexer.system import working_copy
from vault_indexer.system.dataless import OFFLOADED, is_offloaded


@dataclass
class Files:
    """A vault's files as they are on disk. The subclass Change shows them as a change would leave them."""

    root: str
    _listings: dict[str, dict[str, list[str]]] = field(default_factory=dict, init=False)

    def read(self, path: str) -> bytes | None:
        return read_or_none(inside(self.root, path))

    def exists(self, path: str) -> bool:
        return self.read(path) is not None

    def document(self, path: str) -> Document:
        with naming(path):
            return Document.load(self.read(path) or b"", path, keep_stray_bytes=True)

    def spelled(self, path: str) -> str:
        """`path` in the letter case of the folders and files that exist, which macOS and Windows take for the same."""
        folder = ""
        for name in path.split("/"):
            if folder not in self._listings:
                place = os.path.join(self.root, folder)
                self._listings[folder] = {}
                for each in os.listdir(place) if os.path.isdir(place) else ():
                    self._listings[folder].setdefault(same_name(each), []).append(each)
            spellings = self._listings[folder].setdefault(same_name(name), [name])
            name = name if name in spellings else min(spellings)
            folder = f"{folder}/{name}" if folder else name
        return folder


def is_on_device(path: str) -> bool:
    """True for a conversation's note, which a Change can edit although it lies in the device's state, outside git."""
    return path.startswith(f"{TRANSCRIPTS}/")


def place_of(root: str, path: str) -> Path:
    if is_on_device(path):
        return Path(working_copy.conversations_folder(root), path.partition("/")[2])
    return Path(root, path)


def inside(root: str, path: str) -> Path:
    if is_on_device(path):
        root, path = working_copy.conversations_folder(root), path.partition("/")[2]
    place = os.path.join(root, path)
    if os.path.realpath(place) != place or not place.startswith(root.rstrip("/") + "/"):
        raise Refused(f"{path} is behind a symlink or outside the vault, where nothing is written; use a real folder")
    return Path(place)


def read_or_none(path: Path) -> bytes | None:
    if is_offloaded(path):
        raise Refused(f"{path} {OFFLOADED}")
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except (IsADirectoryError, NotADirectoryError):
        raise Refused(f"{path} cannot be a note: a file or folder is in the way; move that") from None
