"""Merges two versions of a file against their common ancestor. The result is the same whichever is called ours."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Container
from contextlib import suppress
from itertools import takewhile
from typing import Any

from vault_indexer import places
from vault_indexer.config_edits import flat_values, with_value
from vault_indexer.errors import BadNote, ConfigError
from vault_indexer.notes.disputes import write_dispute
from vault_indexer.notes.document import Document
from vault_indexer.notes.fact import LINK_TYPES, RECALLED, TIERS, When
from vault_indexer.notes.header import Header, read_header
from vault_indexer.notes.markdown import missing_fence
from vault_indexer.notes.projects import project_in_field
from vault_indexer.notes.promoted import copies_in
from vault_indexer.notes.text import decode, split_lines
from vault_indexer.notes.tree import Tree
from vault_indexer.sync.audiences import given_scopes, scopes_by_line, with_scopes
from vault_indexer.sync.body import IsForgotten, merge_trees
from vault_indexer.sync.filing import projects_by_line, with_projects
from vault_indexer.sync.pairing import Pairing
from vault_indexer.sync.sequences import merge_lines, pick, without_doubled_lines
from vault_indexer.sync.units import read_units
from vault_indexer.sync.writing import has_its_owners, write_tree

_LISTS_OF_LINES = (".gitignore", ".gitattributes")
_SETS = ("tags", "aliases", "supersedes", *LINK_TYPES)
# Keys that have an answer without asking anyone.
_LATEST_OR_EARLIEST: dict[str, Callable[..., Any]] = {
    "confirmed": max,
    RECALLED: max,
    "modified": max,
    "updated": max,
    "created": min,
}


def is_mergeable(path: str) -> bool:
    return path.lower().endswith(".md") or path == places.VAULT_CONFIG or path.rpartition("/")[2] in _LISTS_OF_LINES


def merge_file(
    path: str,
    base: bytes,
    one: bytes,
    other: bytes,
    *,
    is_forgotten: IsForgotten = lambda text: False,
    departed: Container[str] = (),
) -> bytes | None:
    """The merged file, or None if the two versions cannot be put into one file and must both be kept.

    `is_forgotten` knows the new tombstones, and `departed` has the names of the notes that were moved meanwhile.
    """
    if one == base or other in (base, one):
        return pick(base, one, other)
    files = [base, *sorted((one, other))]
    try:
        texts = [decode(data) for data in files]
        old, first, second = (split_lines(text) for text in texts)
        if any("\0" in text for text in texts):
            return None
        if path.lower().endswith(".md"):
            # Two notes that only share a name would come to be filed under one project.
            if not base and len({project_in_field(read_header(each).text("project")) for each in (first, second)}) > 1:
                return None
            lines = _merge_note(old, first, second, is_forgotten, departed)
        elif path == places.VAULT_CONFIG:
            lines = _merge_config(*("\n".join(each) + "\n" for each in (old, first, second)))
        elif path.rpartition("/")[2] in _LISTS_OF_LINES:
            lines = without_doubled_lines(merge_lines(old, first, second, True) or first + second, first, second)
        else:
            return None
    except (BadNote, ConfigError):
        return None
    if lines is None:
        return None
    return _with_endings(lines, [Document.load(data) for data in files])


def _with_endings(lines: list[str], versions: list[Document]) -> bytes:
    """The lines as bytes, each with the line ending that it had, unless one side changed the file's line endings."""
    newline = pick(*(version.newline for version in versions))
    endings: dict[str, list[str]] = {}
    for version in (version for version in reversed(versions) if version.newline == newline):
        own = defaultdict(list)
        for line in reversed(version.lines):
            text = line.rstrip("\r\n")
            own[text].append(line[len(text) :] or newline)
        endings |= own
    ended = [line + (endings[line].pop() if endings.get(line) else newline) for line in lines]
    if not any(line.endswith(("\r", "\n")) for side in versions[1:] for line in side.lines[-1:]):
        ended[-1:] = lines[-1:]
    return pick(*(version.mark for version in versions)) + "".join(ended).encode()


def _merge_note(
    base: list[str], one: list[str], other: list[str], is_forgotten: IsForgotten, departed: Container[str]
) -> list[str] | None:
    """The merged lines, or None if a line would get another owner, another project or more readers."""
    notes = [base, one, _without_rival_copies(base, one, other)]
    headers = [read_header(lines) for lines in notes]
    bodies = [lines[header.stop :] for lines, header in zip(notes, headers, strict=True)]
    old, *sides = (
        read_units(lines[header.stop :], scopes_by_line(lines)[header.stop :], projects_by_line(lines)[header.stop :])
        for lines, header in zip(notes, headers, strict=True)
    )
    pairings = [Pairing(old, side) for side in sides]
    if not (root := merge_trees(pairings, is_forgotten, departed)):
        return None
    written = write_tree(root)
    body = [line.text for line in written]
    if not has_its_owners(written, Tree(body)):
        return None
    header, disputes = _merge_header(notes, headers)
    body += filter(None, [missing_fence(body)] if disputes else [])
    body += disputes or pick(*(list(takewhile(lambda line: not line.strip(), each[::-1]))[::-1] for each in bodies))
    given = given_scopes({line.unit for line in written if line.unit}, pairings)
    filed = with_projects(header + body, [*[None] * len(header), *(line.unit for line in written)])
    return filed and with_scopes(filed, len(header), [given[unit] if unit else None for _, unit in written])


def _merge_header(notes: list[list[str]], headers: list[Header]) -> tuple[list[str], list[str]]:
    """The lines of the frontmatter, and those of its disputes, which go below the note's text."""
    old, first, second = map(_fields, notes, headers)
    fields: list[str] = []
    disputes: list[str] = []
    for key in sorted(first | second, key=lambda key: key == ""):
        text, dispute = _merge_field(key, (old.get(key), first.get(key), second.get(key)), headers)
        fields += text or []
        disputes += ["", *dispute.split("\n")] if dispute else []
    had_header = pick(*(bool(header.stop) for header in headers))
    return ["---", *fields, "---"] if fields or had_header else [], disputes


def _without_rival_copies(base: list[str], one: list[str], other: list[str]) -> list[str]:
    """`other` without its new copies of facts, if `one` has new copies too: both sets might overfill MEMORY.md."""
    ours, theirs = (set(copies_in(side).values()) - set(copies_in(base).values()) for side in (one, other))
    rivals = {n for n, copy in copies_in(other).items() if copy in theirs - ours} if ours else set()
    return [line for number, line in enumerate(other) if number not in rivals]


def _fields(lines: list[str], header: Header) -> dict[str, list[str]]:
    """Each key's lines, with the comments above it. What follows the last is under the empty key."""
    fields: dict[str, list[str]] = {}
    position = header.start + 1
    for field in header.fields:
        fields.setdefault(field.key, []).extend(lines[position : field.stop])
        position = field.stop
    return fields | {"": lines[position : header.stop - 1]} if position < header.stop - 1 else fields


def _merge_field(
    key: str, texts: tuple[list[str] | None, ...], headers: list[Header]
) -> tuple[list[str] | None, str | None]:
    """The key's lines, and a dispute for the body if the two values cannot both stand."""
    old, one, other = texts
    if one == old or other in (old, one):
        return pick(old, one, other), None
    if not one or not other:  # An edit beats a delete.
        return one or other, None
    if not key:
        return merge_lines(old or [], one, other, keep_both_additions=True) or one + other, None
    was, ours, theirs = (header.tags if key == "tags" else header.items(key) for header in headers)
    is_flat = all(header.items(key) or not header.values.get(key, True) for header in headers[1:]) and ours + theirs
    if is_flat and (ours == was or theirs in (was, ours) or key == "superseded_by"):
        return other if ours == was else one, None
    with suppress(ValueError, IndexError, BadNote):
        if key in _LATEST_OR_EARLIEST:
            times = [
                (When.parse(header.text(key) or "").seconds, text)
                for header, text in zip(headers[1:], (one, other), strict=True)
            ]
            return _LATEST_OR_EARLIEST[key](times)[1], None
        if key == "auto_tier":
            return (one if TIERS.index(ours[0]) < TIERS.index(theirs[0]) else other), None
        is_list = key in _SETS or all(isinstance(header.values.get(key), list) for header in headers[1:])
        if (
            is_flat
            and is_list
            and not any(": " in line for line in (one + other)[1:] if line.lstrip().startswith("- "))
        ):
            kept = [
                item for item in dict.fromkeys(ours + theirs) if item not in was or (item in ours and item in theirs)
            ]
            return _with_items(one, key, _cited_once(kept)), None
        if key == "scope":  # Only the owner reads a note with two scopes, until the dispute is settled.
            return _with_items(one, key, ours + theirs), write_dispute("\n".join(one), "\n".join(other), is_field=True)
    if not is_flat and (merged := merge_lines(old or [], one, other, keep_both_additions=False)):
        names = [[line.partition(":")[0] for line in lines] for lines in (merged, one, other)]
        if without_doubled_lines(*names) == names[0]:
            return merged, None
    return one, write_dispute("\n".join(one), "\n".join(other), is_field=True)


def _cited_once(items: list[str]) -> list[str]:
    """The items with one citation for each entry, since two devices may have found the entry at different lines."""
    return list({re.sub(r"#L[\dL-]+(?=@)", "", item): item for item in items}.values())


def _with_items(lines: list[str], key: str, items: list[str]) -> list[str]:
    document = Document([line + "\n" for line in ("---", *lines, "---")])
    document.set_fields({key: items or None})
    return [line.rstrip("\n") for line in document.lines[1:-1]]


def _merge_config(base: str, one: str, other: str) -> list[str] | None:
    try:
        old, first, second = (flat_values(tomllib.loads(text)) for text in (base, one, other))
    except tomllib.TOMLDecodeError:
        return None
    for key in first | second:
        was, ours, theirs = old.get(key), first.get(key), second.get(key)
        if isinstance(ours, list) and isinstance(theirs, list) and isinstance(was, list | None) and ours != theirs:
            both = [*ours, *(item for item in theirs if item not in ours)]
            one = with_value(one, key, [i for i in both if i not in (was or []) or (i in ours and i in theirs)])
        elif key == ("notes", "layout") and was is None and "flat" in (ours, theirs):
            one = with_value(one, key, "flat")  # Two vaults are joined, and all notes of both stay memory.
        elif ours == was or (ours is None and theirs != was):
            one = with_value(one, key, theirs)
        elif theirs not in (was, ours, None):
            return None
    return split_lines(one)
