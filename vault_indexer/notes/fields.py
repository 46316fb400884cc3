"""Writes frontmatter. A key is set by cutting and pasting its text, so that every other byte stays."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date

import yaml

from vault_indexer.errors import BadNote
from vault_indexer.notes.header import Header, HeaderField, read_header
from vault_indexer.notes.text import ending_of, with_endings

Scalar = str | float | bool | date
NewValue = Scalar | Sequence[str]

_PLAIN = re.compile(r"\w(?:[\w ./'@+-]|:(?=\w))*(?<! )")


def with_field(lines: list[str], key: str, value: NewValue | None, newline: str) -> list[str]:
    """A note's lines with this key set, or removed for None. Raises BadNote if other keys would be affected."""
    before = _header_of(lines)
    wanted = None if value is None else list(value) if _is_list(value) else _as_read(value)  # type: ignore[arg-type]
    if before.values.get(key) == wanted:
        return lines
    lines, fields = list(lines), [field for field in before.fields if field.key == key]
    if value is None:
        for field in reversed(fields):
            del lines[field.start : field.stop]
    elif fields:
        own = slice(fields[-1].start, fields[-1].stop)
        lines[own] = _rewritten(lines[own], fields[-1], value)
    elif before.stop:
        lines.insert(before.stop - 1, f"{key}: {render(value)}{newline}")
    else:
        lines[:0] = [line + newline for line in ("---", f"{key}: {render(value)}", "---")]
    after = _header_of(lines)
    expected = {name: each for name, each in (before.values | {key: wanted}).items() if each is not None}
    if after.values != expected or (after.problem and not before.problem):
        raise BadNote(f"{key} cannot be changed without touching other keys; edit the frontmatter by hand")
    return lines


def _header_of(lines: Sequence[str]) -> Header:
    return read_header([line.rstrip("\r\n") for line in lines])


def _rewritten(lines: list[str], field: HeaderField, value: NewValue) -> list[str]:
    text, ending = "".join(lines), ending_of(lines[-1])
    name = lines[0][: field.value_column].rstrip()
    try:
        node = yaml.compose(text, Loader=yaml.BaseLoader).value[0][1]  # type: ignore[union-attr]
    except (yaml.YAMLError, TypeError, IndexError, AttributeError):
        return [f"{name} {render(value)}{ending}"]
    start, stop = node.start_mark.index, node.end_mark.index
    style = getattr(node, "style", None) or ""
    is_block = style in ("|", ">") or (isinstance(node, yaml.CollectionNode) and not node.flow_style)
    if is_block and isinstance(node, yaml.SequenceNode) and _is_list(value) and value:
        return _block_list(lines, node, value)  # type: ignore[arg-type]
    if is_block:
        return [f"{name} {render(value)}{ending}"]
    if start == stop:
        return with_endings(f"{name} {render(value)}{text[len(name) :]}")
    if isinstance(node, yaml.SequenceNode) and _is_list(value):
        written = {item.value: text[item.start_mark.index : item.end_mark.index] for item in _scalars(node)}
        new = "[" + ", ".join(written.get(item) or render(item) for item in value) + "]"  # type: ignore[union-attr]
    else:
        new = render(value, style)
    return with_endings(text[:start] + new + text[stop:])


def render(value: NewValue, style: str = "") -> str:
    """YAML on one line. A string is quoted whenever any reader could take it for something else."""
    if _is_list(value):
        return "[" + ", ".join(map(render, value)) + "]"  # type: ignore[arg-type]
    text = _as_read(value)  # type: ignore[arg-type]
    if style == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    if not style and (not isinstance(value, str) or _reads_as_itself(text)):
        return text
    return yaml.dump(text, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")


def _reads_as_itself(text: str) -> bool:
    tag_of: Callable[..., str] = yaml.resolver.Resolver().resolve
    return bool(_PLAIN.fullmatch(text)) and tag_of(yaml.ScalarNode, text, (True, False)).endswith(":str")


def _as_read(value: Scalar) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _scalars(node: yaml.SequenceNode) -> list[yaml.ScalarNode]:
    return [item for item in node.value if isinstance(item, yaml.ScalarNode)]


def _block_list(lines: list[str], node: yaml.SequenceNode, wanted: Sequence[str]) -> list[str]:
    """Drops the lines of items that go, and adds new ones at the end, in the list's own indentation."""
    kept = {item.start_mark.line: item.value for item in _scalars(node) if item.value in wanted}
    dropped = {item.start_mark.line for item in node.value} - kept.keys()
    indent = " " * node.start_mark.column
    added = [f"{indent}- {render(item)}{ending_of(lines[0])}" for item in wanted if item not in kept.values()]
    return [line for number, line in enumerate(lines) if number not in dropped] + added


def new_note(values: Mapping[str, NewValue | None], text: str, more_yaml: str = "") -> bytes:
    """A whole file, without the checks that editing one needs. Keys whose value is None are left out."""
    fields = (f"{render(key)}: {render(value)}\n" for key, value in values.items() if value is not None)
    return "".join(["---\n", *fields, more_yaml, "---\n", *([text + "\n"] if text else [])]).encode()
