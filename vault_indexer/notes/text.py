"""A note's bytes, text and lines."""

import codecs
import errno
import hashlib
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from vault_indexer.errors import BadNote
from vault_indexer.system.dataless import OFFLOADED, is_offloaded
from vault_indexer.system.names import same_name as same_name

# A rough rule for English; other scripts cost more.
_CHARS_A_TOKEN = 4
STRAY_BYTE = "a character is not UTF-8, so its word cannot be found; save the note as UTF-8"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")


def read_bytes(path: str | os.PathLike[str], max_bytes: int) -> bytes:
    if is_offloaded(path):
        raise OSError(errno.ENODATA, f"it {OFFLOADED}", os.fspath(path))
    # The flags guard against a symlink or a pipe that took the note's place since the walk.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > max_bytes:
            raise BadNote(f"{size:,} bytes is over the limit of {max_bytes:,}; split it, or raise notes.max_bytes")
        return file.read()


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadNote(f"not UTF-8 (line {line}); save it as UTF-8") from None


def readable(data: bytes) -> str:
    """Decodes a note for reading, never for writing back. A byte that is not UTF-8 costs only one character."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or data.count(b"\0", 0, 200) > len(data[:200]) / 4:
        raise BadNote("not UTF-8 (line 1); save it as UTF-8")
    return data.decode("utf-8-sig", "replace")


def split_lines(text: str) -> list[str]:
    """Lines as editors and markdown count them: `str.splitlines` would also break at form feeds and U+2028."""
    lines = _LINE_END.split(text)
    return lines[:-1] if lines[-1] == "" else lines


def with_endings(text: str) -> list[str]:
    """The lines of `split_lines`, each with its own line ending."""
    return _LINE.findall(text)


def ending_of(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def is_unicode(text: str) -> bool:
    """False for a file name or argument whose bytes were not UTF-8."""
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def entry_hash(text: str) -> str:
    """Names an entry wherever its lines move to."""
    return digest(text.strip().encode())[:8]


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 1] + "…"


def abridged(text: str, chars: int) -> str:
    """The text without its middle. A report starts with what was done, and ends with what is left to do."""
    if len(text) <= chars:
        return text
    start, end = text[: chars // 2 - 2], text[1 - chars // 2 :]
    start, end = re.sub(r"\s\S{0,20}\Z", "", start), re.sub(r"\A\S{0,20}\s", "", end)
    return f"{start.rstrip()} … {end.lstrip()}"


def tokens_in(characters: float) -> int:
    return math.ceil(characters / _CHARS_A_TOKEN)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Says which note a BadNote is about."""
    try:
        yield
    except BadNote as error:
        raise BadNote(f"{path}: {error}") from None
