"""Reads an import's source, of whichever kind, into numbered rows."""

import codecs
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer.errors import BadNote, NotFound, UsageError
from vault_indexer.exchange import hybrid_memory, mem0
from vault_indexer.exchange.memory_graph import graph_rows, is_part_of_a_graph
from vault_indexer.exchange.rows import Row, from_json, may_be_nested, row_of_note
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.header import read_header
from vault_indexer.notes.layout import folder_category, id_from_path
from vault_indexer.notes.text import decode, read_bytes, split_lines
from vault_indexer.notes.walk import Tree
from vault_indexer.plain import is_json_object

MAX_FILE_BYTES = 256_000_000
_MAX_NOTE_BYTES = 4_000_000


class Source(NamedTuple):
    """Each row has its line in JSONL or else its position, perhaps a name, and a reader that may raise VaultError."""

    format: str
    rows: list[tuple[int, str | None, Callable[[], Row]]]
    unread_tables: Mapping[str, int] = {}


def read_source(given: str, scope: str = "") -> Source:
    """`scope` is the one that every row is to get, if there is one."""
    path = Path(os.path.expanduser(given))
    if path.is_dir():
        return Source("markdown", list(_notes(path)))
    if not path.is_file():
        raise NotFound(f"there is no file or folder {given}; give an export, or hybrid-memory's facts.db")
    with path.open("rb") as file:
        if file.read(16) == b"SQLite format 3\0":
            rows, unread_tables = hybrid_memory.database_rows(path)
            return Source("facts.db", [(n, *row) for n, row in enumerate(rows, 1)], unread_tables)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{given} is over the limit of {MAX_FILE_BYTES // 10**6} MB; split it")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if data.startswith((b"PK\3\4", b"\x1f\x8b")):
        raise UsageError(f"{given} is an archive; unpack it, and give the export in it, such as memories.json")
    if b"\0" in data[:100]:
        raise UsageError(f"{given} is not UTF-8; save it as UTF-8")
    return _json_source(given, data, scope)


def _json_source(name: str, data: bytes, scope: str) -> Source:
    unread: Counter[str] = Counter()
    if (whole := _whole_json(name, data)) is None:
        lines = [(n, _parsed(line)) for n, line in enumerate(data.splitlines(), 1) if line.strip()]
        kind, items = "jsonl", [(n, item) for n, line in lines for item in _items_in(line, unread)]
    else:
        kind, items = "json", list(enumerate((item for each in whole for item in _items_in(each, unread)), 1))
    rows: list[tuple[int, str | None, Callable[[], Row]]] = []
    owners = set()
    for number, item in items:
        fields = _with_lower_keys(item)
        if "text" not in fields and "memory" in fields:
            kind = "mem0"
            owners.add(str(mem0.owner_of(fields)))
            rows.append((number, None, partial(mem0.memory_row, fields, names_its_owner=not scope)))
        elif "text" not in fields and is_part_of_a_graph(fields):
            kind = "memory graph"
            rows += [(number, None, read) for read in graph_rows(fields, scope)]
        else:
            rows.append((number, None, partial(_plain_row, item)))
    if scope and len(owners) > 1:
        raise UsageError(
            f"{name} has the memories of {len(owners):,} users or agents, and one scope would show them to each other; "
            "leave the scope out, or export one at a time"
        )
    return Source(kind, rows, +unread)


def _whole_json(name: str, data: bytes) -> list[object] | None:
    """None if it is to be read line by line."""
    try:
        whole = json.loads(decode(data))
    except (ValueError, RecursionError, BadNote) as error:
        lines = data.split(b"\n", 20)
        starts_as_whole = data.lstrip()[:1] == b"[" or data.split(None, 1)[:1] == [b"{"] or b'"items"' in data[:20]
        if starts_as_whole and not any(map(is_json_object, lines[:2])):
            raise UsageError(f"{name} is not valid JSON ({error}); correct it, or give one row a line") from None
        return None
    if isinstance(whole, dict):
        is_one_row = b"\n" not in data.strip() and _items_in(whole, Counter()) == [whole]
        return None if is_one_row else [whole]
    return whole if isinstance(whole, list) else None


def _items_in(value: object, unread: Counter[str]) -> list[object]:
    """The rows of an object that only holds rows, or else the value itself."""
    fields = _with_lower_keys(value)
    if fields.keys() & {"text", "memory"} and "items" not in fields:
        return [value]
    if (memories := mem0.memories_in(fields, unread)) is not None:
        return memories
    lists = [fields[key] for key in ("items", "entities", "relations") if isinstance(fields.get(key), list)]
    return [item for each in lists for item in each] if lists and not is_part_of_a_graph(fields) else [value]


def _with_lower_keys(value: object) -> dict[str, Any]:
    return {key.lower(): each for key, each in value.items()} if isinstance(value, dict) else {}


def _parsed(line: bytes) -> object:
    """A line that cannot be read gives its error, which then fails that row alone."""
    try:
        return json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return UsageError("it is not UTF-8; save the file as UTF-8")
    except (ValueError, RecursionError) as error:
        return UsageError(f"it is not valid JSON: {getattr(error, 'msg', error)}")


def _plain_row(item: object) -> Row:
    if isinstance(item, UsageError):
        raise item
    return from_json(item)


def _notes(folder: Path) -> Iterator[tuple[int, str, Callable[[], Row]]]:
    paths = sorted(filter(folder_category, Tree(os.path.realpath(folder)).scan().notes))
    if not paths:
        raise NotFound(
            f"{folder} has no facts in memory/CATEGORY/; any other folder of markdown needs no import: "
            "copy it into the vault, or search it with --vault"
        )
    exported_at = hybrid_memory.exported_at(folder)
    for number, path in enumerate(paths, 1):
        yield number, path, partial(_note, folder, path, exported_at)


def _note(folder: Path, path: str, exported_at: str | None) -> Row:
    try:
        lines = split_lines(decode(read_bytes(folder / path, _MAX_NOTE_BYTES)))
    except OSError as error:
        raise BadNote(f"it cannot be read: {error.strerror}") from None
    header = read_header(lines)
    text = "\n".join(lines[header.stop :])
    if header.problem:
        raise BadNote(header.problem)
    if not header.stop:
        return hybrid_memory.note_row(path, text, exported_at)
    fact_id, category = header.text("id") or id_from_path(path), header.text("category") or folder_category(path)
    scope = " & ".join(sorted(header.items("scope"))) or GLOBAL
    row = row_of_note(path, fact_id.casefold(), category, scope.casefold(), header, text)
    if may_be_nested(header):
        row.keep_nested(lines)
    return row
