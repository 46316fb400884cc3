"""Where the notes of conversations are stored, on the device and in the vault, and how a note grows."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from glob import glob
from itertools import count
from pathlib import Path

from vault_indexer import places
from vault_indexer.conversations.note import About, Turn, read_note
from vault_indexer.conversations.state import name_of
from vault_indexer.errors import BadNote
from vault_indexer.notes.layout import COMMITTED_FOLDER, TRANSCRIPTS
from vault_indexer.system import working_copy
from vault_indexer.system.safe_write import append_once, write_file

# Of a conversation that is not kept whole, only the last replies are stored, here, for the hand-over. No search reads
# this folder.
CLOSINGS = ".hand-overs"
COMMITTED_CLOSINGS = ".vault/hand-overs"
UNREADABLE = (OSError, ValueError, OverflowError, BadNote)
# The index reads a note again whenever it grows, so a long day goes on in NAME.2.md.
_PART_BYTES = 48_000
_KEPT_CLOSINGS = 5


class ConversationFiles:
    def __init__(self, root: str, max_bytes: int = _PART_BYTES) -> None:
        self.root, self._part_bytes = Path(root), min(max_bytes // 2, _PART_BYTES)
        self.folder = Path(working_copy.conversations_folder(root))

    def append(self, id: str, about: About, turn: Turn, open_note: str = "") -> str:
        """Appends a turn, and names its note. The turn joins `open_note` if that has room and the same header."""
        start, header, text = f"{about.host}/{turn.at.date()}-{name_of(id)}", about.header(), turn.text().encode()
        with suppress(FileNotFoundError):
            data = (self.folder / open_note).read_bytes() if open_note.startswith(f"{start}.") else b""
            if data.startswith(header) and len(data) < self._part_bytes:
                append_once(self.folder / open_note, len(data), text)
                return open_note
        names = (f"{start}.md" if number == 1 else f"{start}.{number}.md" for number in count(1))
        name = next(each for each in names if not any((home / each).exists() for home in self._homes))
        self._write(self.folder / name, header + text)
        return name

    def notes_of(self, host: str, id: str) -> list[Path]:
        own = re.compile(rf"....-..-..-(?:{'|'.join(names_of(id))})(?:\..*)?\.md")
        folders = [home / host for home in self._homes if (home / host).is_dir()]
        return [folder / name for folder in folders for name in sorted(filter(own.fullmatch, os.listdir(folder)))]

    def on_device(self) -> list[Path]:
        return [self.folder / name for name in sorted(self._names())]

    def count(self) -> int:
        """How many conversations are on the device. A conversation may have several notes."""
        parts = (name.partition("/") for name in self._names())
        return len({(host, name_in(name)) for host, _, name in parts})

    def stored_path(self, file: Path) -> str:
        """The path by which a Change names this file."""
        if file.is_relative_to(self.folder):
            return f"{TRANSCRIPTS}/{file.relative_to(self.folder)}"
        return str(file.relative_to(self.root))

    def expire(self, before: date) -> None:
        first_kept = before.isoformat()
        for name in self._names():
            if name.partition("/")[2] < first_kept:
                (self.folder / name).unlink(missing_ok=True)

    def closings(
        self, conversation: str = "*", in_project: Callable[[str], bool] = bool
    ) -> Iterator[tuple[Path, About, list[Turn]]]:
        """The closings on the device, and then those in the vault. A damaged closing is passed over.

        `in_project` is asked about the project mark that names each folder, so that other projects' files are not read.
        """
        for home in (self.folder / CLOSINGS, self.root / COMMITTED_CLOSINGS):
            for folder in sorted(each for each in home.glob("*") if in_project(each.name.replace("+", "/"))):
                for file in sorted(folder.glob(f"{conversation}.md")):
                    with suppress(*UNREADABLE):
                        yield file, *read_note(file)

    def closings_beside(self, file: Path) -> list[tuple[Path, About, list[Turn]]]:
        """The closings in the same folder as this file, including the file itself."""
        mark = file.parent.name.replace("+", "/")
        return [each for each in self.closings(in_project=mark.__eq__) if each[0].parent == file.parent]

    def keep_closing(self, about: About, turns: Sequence[Turn]) -> None:
        file = self.folder / CLOSINGS / closing_name(about)
        self._write(file, closing_text(about, turns))
        for old in surplus(self.closings_beside(file), about):
            old.unlink(missing_ok=True)

    def _names(self) -> list[str]:
        """Each note on the device, as HOST/NAME. These are strings, since making a Path of a year's notes is slow."""
        return glob("[!.]*/*.md", root_dir=self.folder, include_hidden=True)

    def _write(self, file: Path, data: bytes) -> None:
        places.make_private(str(self.folder))
        write_file(file, data, 0o600)

    @property
    def _homes(self) -> tuple[Path, Path]:
        return self.folder, self.root / COMMITTED_FOLDER


def names_of(id: str) -> set[str]:
    return {name_of(id), name_in_format_2(id)}


def name_in(file_name: str) -> str:
    """The NAME in `DATE-NAME.md` or `DATE-NAME.2.md`, which stands for the conversation."""
    return file_name[len("2026-03-02-") :].partition(".")[0]


def name_in_format_2(id: str) -> str:
    """A conversation's NAME in format 2, which used the whole id."""
    return re.sub(r"[^\w-]", "-", id, flags=re.ASCII)[-100:]


def closing_name(about: About) -> str:
    return f"{about.project.replace('/', '+')}/{about.conversation}.md"


def closing_text(about: About, turns: Sequence[Turn]) -> bytes:
    return about.header() + "".join(turn.text() for turn in turns).encode()


def surplus(closings: Sequence[tuple[Path, About, list[Turn]]], newest: About) -> list[Path]:
    """The closings to delete: all but the last few of one agent scope. Work that changed files outlasts questions."""

    def worth(closing: tuple[Path, About, list[Turn]]) -> tuple[bool, bool, datetime]:
        _, about, turns = closing
        return about.conversation == newest.conversation, any(turn.files for turn in turns), turns[-1].at

    ours = (each for each in closings if each[1].agent_scope == newest.agent_scope and each[2])
    return [file for file, _, _ in sorted(ours, key=worth)[:-_KEPT_CLOSINGS]]
