"""Writes facts out as JSONL, JSON or a plain markdown tree."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import quote, unquote

from vault_indexer import places
from vault_indexer.errors import Refused, UsageError
from vault_indexer.exchange.rows import Row, row_of_note, to_json
from vault_indexer.memory import inputs
from vault_indexer.memory.access import Access
from vault_indexer.notes.fact import GLOBAL, folded
from vault_indexer.notes.header import Header, read_header
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.layout import ARCHIVE, folder_category
from vault_indexer.notes.promoted import MEMORY_FILE
from vault_indexer.notes.safe_write import write_file
from vault_indexer.notes.secrets import MASK, mask_secrets
from vault_indexer.notes.splice import Document, new_note
from vault_indexer.notes.text import digest
from vault_indexer.view.audience import Audience
from vault_indexer.view.facts import Fact, FactFilter

FORMATS = ("jsonl", "json", "markdown")
_MANIFEST = ".vault-export"
_PREVIEW_CHARS = 100


@dataclass(frozen=True)
class Exported:
    """`redacted` counts the facts in which a secret was masked. The notes in `flattened` lose nested frontmatter.

    Those in `unreadable` lie among the facts and are left out, as they could not be indexed. The files in
    `left_over` are of an earlier markdown export to that folder, and not of this one: forgotten facts, for instance.
    """

    exported: int
    redacted: int
    out: str
    format: str
    flattened: list[str]
    unreadable: list[str]
    left_over: list[str]


def export(
    access: Access, out: str, format: str | None, redact: bool, scopes: Sequence[str], which: FactFilter
) -> Exported:
    """Past facts too, so that timelines survive."""
    if out == "-":
        raise UsageError("an export is written to a file, and not to stdout; give --out a name")
    target = Path(places.real_path(out))
    format = inputs.choice("format", format, FORMATS) or ("json" if target.suffix.lower() == ".json" else "jsonl")
    if target.is_relative_to(access.library.root) and (format == "markdown" or target.suffix.lower() == ".md"):
        raise Refused(f"{out} is inside the vault, where it would be taken for notes; export to another place")
    if target.is_dir() != (format == "markdown") and target.exists():
        raise UsageError(f"{out} is in the way; give a file for jsonl or json, and a folder for --format markdown")
    if target.is_file() and not _is_an_export(target):
        raise Refused(f"{out} exists, and is not an earlier export; give a new name, or remove that file")

    tree = access.library.tree
    wanted = frozenset(filter(access.audience.sees, map(folded, scopes)))
    # A narrower reader also keeps out the lines that have other scopes.
    reader = access.view.with_ended.seen_by(Audience(wanted) if scopes else access.audience)
    found = [(fact, header) for fact, header in reader.facts.with_headers(which) if not tree.is_extra(fact.path)]
    rows = [(_row(access, fact, header, redact, reader.audience), fact.state) for fact, header in found]
    rows.sort(key=lambda each: (each[0].created_at is not None, each[0].created_at, each[0].id, each[0].path))
    left_over = []
    if format == "markdown":
        left_over = _write_tree(target, dict(_tree(rows)), access)
    else:
        lines = [json.dumps(to_json(row), ensure_ascii=False) for row, _ in rows]
        text = "\n".join(lines) if format == "jsonl" else "[\n" + ",\n".join(lines) + "\n]"
        # To some readers these three end a line.
        text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
        write_file(target, (text + "\n" * bool(text)).encode(), 0o600)
    nested = [fact.path for fact, header in found if [] in header.values.values() and _is_nested(access, fact.path)]
    redacted = sum(MASK in f"{row.text}{row.fields}" for row, _ in rows) if redact else 0
    return Exported(len(rows), redacted, str(target), format, nested, _unreadable(access), left_over)


def _is_an_export(file: Path) -> bool:
    """Or empty, so that nothing else is lost by writing over it."""
    with file.open("rb") as opened:
        first = next((line for line in opened if line.strip(b"[] \r\n")), b"")
    with suppress(ValueError, RecursionError):
        row = json.loads(first.rstrip(b",\r\n"))
        return isinstance(row, dict) and row.keys() >= {"id", "text", "format"}
    return not first


def _unreadable(access: Access) -> list[str]:
    return [each.path for each in access.view.notes.problems() if each.skipped and folder_category(each.path)]


def _is_nested(access: Access, path: str) -> bool:
    page = access.view.page(path)
    header = read_header(page.lines)
    values = (
        "\n".join(page.lines[field.start : field.stop])[field.value_column :]
        for field in header.fields
        if not header.items(field.key)
    )
    return any(":" in value for value in values)


def _row(access: Access, fact: Fact, header: Header, redact: bool, audience: Audience) -> Row:
    text = fact.text
    if not redact and MASK in f"{text}{header.values}":
        page = access.as_owner().view.page(fact.path)
        document = Document.load(page.data)
        header, scopes = document.header, page.note.line_scopes(len(document.lines))
        lines = list(zip(document.lines, scopes, strict=True))[header.stop :]
        text = "\n".join(line.rstrip("\r\n") for line, scope in lines if audience.sees(scope))
    elif redact:  # A false alarm's mark is a comment in the frontmatter, which a row cannot hold.
        masked = {
            k: mask_secrets(v) if isinstance(v, str) else list(map(mask_secrets, v)) for k, v in header.values.items()
        }
        header = Header(masked)
    return row_of_note(fact.path, fact.id, fact.category, fact.scope, header, text)


def _tree(rows: list[tuple[Row, str]]) -> Iterator[tuple[str, bytes]]:
    """What no longer holds goes to `archive/`, where another tool will not take it for true."""
    listed: list[tuple[str, str]] = []
    taken: set[str] = set()
    for row, state in rows:
        folder = ARCHIVE * (state in ("superseded", "expired"))
        paths = (folder + each.removeprefix(folder) for each in (row.path or "", row.new_home(row.id or "")))
        path = next((each for each in paths if each not in taken), f"{folder}memory/fact/{len(taken)}.md")
        taken.add(path)
        own = {"id": row.id, "category": row.category, "scope": None if row.scope == GLOBAL else row.scope}
        yield path, new_note(own | row.frontmatter(), row.text)
        if state == "current" and row.scope == GLOBAL and "<!--" not in row.text:
            listed.append((row.category or "", f"- [[{path[:-3]}]]: {meaning_of(row.text)[:_PREVIEW_CHARS]}\n"))
    index = ["# Memory\n"]
    for category, lines in groupby(sorted(listed, key=lambda each: each[0]), lambda each: each[0]):
        index += [f"\n## {' '.join(category.split())}\n\n", *(line for _, line in lines)]
    yield MEMORY_FILE, "".join(index).encode()


def _write_tree(folder: Path, files: dict[str, bytes], access: Access) -> list[str]:
    """It replaces only what is as an earlier export wrote it, and looks at every file before it writes one.

    Gives what is left of earlier exports. Only the owner is told, since a file's name has its fact's words.
    """
    manifest = folder / _MANIFEST
    # Each line has a file's digest and its quoted path. A file that is gone leaves no name behind.
    rows = (line.partition(" ") for line in (manifest.read_text().splitlines() if manifest.exists() else ()))
    earlier = {(name, unquote(path)) for name, _, path in rows if (folder / unquote(path)).exists()}
    written = {name for name, _ in earlier}
    for file in (folder / path for path in files):
        if os.path.lexists(file) and not (file.is_file() and digest(file.read_bytes()) in written):
            raise Refused(f"{file} exists, and is not from an export, or was edited since; choose another folder")
    listed = earlier | {(digest(data), path) for path, data in files.items()}
    write_file(manifest, "".join(f"{name} {quote(path)}\n" for name, path in sorted(listed)).encode(), 0o600)
    for done, (path, data) in enumerate(files.items(), 1):
        write_file(folder / path, data, 0o600)
        access.library.progress("Writing files", done, len(files))
    # A fact that has ended since the last export moves to archive/, and must not also stay where it reads as true.
    for path in {path.removeprefix(ARCHIVE) for path in files} - files.keys():
        if (file := folder / path).is_file() and digest(file.read_bytes()) in written:
            file.unlink()
    left_over = {path for _, path in earlier if path not in files and (folder / path).is_file()}
    return sorted(left_over) if access.audience.is_owner else []
