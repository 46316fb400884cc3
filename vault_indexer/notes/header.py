"""Frontmatter, parsed for reading only. Scalars stay the strings they are written as."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from vault_indexer.errors import BadNote

MAX_DEPTH = 20
MAX_CHARS = 100_000

_MAX_ITEMS = 1000
_KEY = re.compile(r"""(?P<key>"[^"]*"|'[^']*'|[^\s#:\-\[{"'][^:]*):(?:[ \t]+|$)""")
_PLAIN_KEY = re.compile(r"[a-z][\w-]*:(?:\s|$)")
_DASHES = re.compile(r"\s*(?:-{2,}|[–—]-*)\s*")
_FACT_FIELD = re.compile(r"(?i)(?:id|origin|entity|supersedes|derived_from|created|decay|category|tags|status):")

Value = str | list[str]


@dataclass(frozen=True)
class HeaderField:
    """Where one top-level key stands: lines `start` up to but not including `stop`, counted from 0."""

    key: str
    start: int
    stop: int
    value_column: int


@dataclass(frozen=True)
class Header:
    """Keys are in lower case. `start` is the opening fence's line and `stop` the body's first, counted from 0."""

    values: dict[str, Value] = field(default_factory=dict)
    fields: tuple[HeaderField, ...] = ()
    start: int = 0
    stop: int = 0
    problem: str | None = None

    def text(self, key: str) -> str | None:
        return ", ".join(self.items(key)).strip() or None

    def items(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        return [item for item in ([value] if isinstance(value, str) else value) if item]

    @property
    def tags(self) -> list[str]:
        """As written, whether in a list or between commas or spaces."""
        return re.findall(r"[^\s,#\[\]]+", " ".join(self.items("tags") + self.items("tag")))

    def line_of(self, key: str) -> int:
        return next((f.start for f in reversed(self.fields) if f.key == key), self.start) + 1


def read_header(lines: Sequence[str]) -> Header:
    """The frontmatter that opens `lines`, or an empty header. Of broken frontmatter, the readable keys are kept."""
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if not lines or lines[start].rstrip() != "---":
        return Header()
    close = next((n for n in range(start + 1, len(lines)) if lines[n].rstrip() in ("---", "...")), None)
    if close is None:
        return Header()
    block = "\n".join(lines[start + 1 : close]) + "\n"
    fields = _find_fields(lines, start + 1, close)
    if not fields and block.lstrip()[:1] not in ("", "{"):
        return Header()  # Prose between two rules.
    if len(block) > MAX_CHARS:
        raise BadNote(f"frontmatter is over the limit of {MAX_CHARS:,} characters; move some into the body")
    import yaml  # Imported late, since the import would cost a twentieth of a search that parses no note.

    try:
        return Header(_load(block), fields, start, close + 1)
    except yaml.YAMLError as error:
        # The parser often notices a fault only on the line after it.
        marks = (getattr(error, name, None) for name in ("problem_mark", "context_mark"))
        number = min(start + 1 + next((mark.line for mark in marks if mark), 0), close - 1)
        faults = ((n, fix) for n in range(start + 1, number + 1) if (fix := _typo_in(lines, n, fields)))
        cause = getattr(error, "problem", None) or "not keys and values"
        number, fix = next(faults, (number, f"{cause}; put quotes around the value"))
        # The keys may have run on into the text, up to a rule that was never meant to close them.
        end = start + 1 + len(_run_of_keys(lines, start + 1))
        if start + 1 < end <= number and not _is_a_key_in(lines[number + 1 : close]) and _is_text(lines, end, close):
            number, fix = end, "it lacks its closing line; write --- there"
        problem = f"line {number + 1}: broken frontmatter: {fix}"
        return Header(_salvage(lines, fields), fields, start, close + 1, problem)


def fence_problem(lines: Sequence[str]) -> str | None:
    """A warning for a note that starts with fields but has no frontmatter, since a `---` line is missing."""
    start = next((number for number, line in enumerate(lines) if line.strip()), len(lines))
    first = start + any(map(_DASHES.fullmatch, lines[start : start + 1]))
    run = _run_of_keys(lines, first)
    stop = first + len(run)
    is_closed = any(map(_DASHES.fullmatch, lines[stop : stop + 1]))
    is_opened = first > start and _is_a_key_in(run[:1])
    if not (is_opened or any(map(_FACT_FIELD.match, run))) or not (first > start or is_closed):
        return None
    number, which = (stop, "closing") if lines[start].rstrip() == "---" else (start, "opening")
    return f"line {number + 1}: the frontmatter is read as text, since it lacks its {which} line; write --- there"


def _run_of_keys(lines: Sequence[str], first: int) -> list[str]:
    return list(
        takewhile(lambda line: _KEY.match(line) or line.startswith((" ", "\t", "- ")), lines[first : first + 100])
    )


def _is_a_key_in(lines: Sequence[str]) -> bool:
    """Prose may start with "Note:", but hardly with a label in lower case."""
    return any(map(_PLAIN_KEY.match, lines))


def _is_text(lines: Sequence[str], start: int, stop: int) -> bool:
    """A body has a blank line, whereas a key that lacks its colon stands amid the others."""
    return not all(map(str.strip, lines[start:stop]))


def _typo_in(lines: Sequence[str], number: int, fields: Sequence[HeaderField]) -> str | None:
    line, own = lines[number], next((each for each in fields if each.start == number), None)
    if re.match(r" *\t\s*\S", line):
        return "a tab indents this line; indent it with spaces"
    above = next((each for each in fields if each.start == number - 1), None)
    value_above = lines[number - 1][above.value_column :].strip() if above else ""
    if (
        line.startswith(" ")
        and _KEY.match(line.lstrip())
        and value_above[:1] not in ("", "|", ">", "[", "{", "#", "'", '"')
    ):
        return "this key is indented; start it at the beginning of the line"
    if not own:
        return "this line has no key; write `key: value`, with a colon and a space" if re.match(r"\w", line) else None
    value = "\n".join(lines[number : own.stop])[own.value_column :]
    closer = {"[": "]", "{": "}", '"': '"', "'": "'"}.get(value[:1])
    return f"{value[0]} is not closed; end the value with {closer}" if closer and closer not in value[1:] else None


def _find_fields(lines: Sequence[str], start: int, stop: int) -> tuple[HeaderField, ...]:
    fields: list[HeaderField] = []
    for number in range(start, stop):
        line = lines[number]
        if match := _KEY.match(line):
            fields.append(HeaderField(match["key"].strip().strip("\"'").lower(), number, number + 1, match.end()))
        elif fields and line.strip() and not line.startswith("#"):
            last = fields[-1]
            fields[-1] = HeaderField(last.key, last.start, number + 1, last.value_column)
    return tuple(fields)


def _load(block: str) -> dict[str, Value]:
    import yaml
    from frontmatter.default_handlers import YAMLHandler

    loader, depth = getattr(yaml, "CBaseLoader", yaml.BaseLoader), 0
    # Events come without recursion; building very deep values would overflow the C parser's stack.
    for event in yaml.parse(block, Loader=loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise BadNote(f"frontmatter is nested deeper than the limit of {MAX_DEPTH} levels; flatten it")
    loaded = YAMLHandler().load(block, Loader=loader) or {}
    if not isinstance(loaded, dict):
        raise yaml.YAMLError
    return {key.lower(): _flatten(value) for key, value in loaded.items()}


def _flatten(value: object) -> Value:
    """A value as a string or a list of strings. Only three levels are read, so YAML aliases cannot multiply work."""
    if isinstance(value, str):
        return value
    items = value if isinstance(value, list) else []
    return [text for item in items[:_MAX_ITEMS] if (text := _item_text(item)) is not None]


def _item_text(item: object) -> str | None:
    """An unquoted [[wikilink]] reads as a list in a list."""
    inner = item
    for _ in range(2):
        inner = inner[0] if isinstance(inner, list) and inner else inner
    return None if not isinstance(inner, str) else inner if inner is item else f"[[{inner}]]"


def _salvage(lines: Sequence[str], fields: Sequence[HeaderField]) -> dict[str, Value]:
    """Reads broken frontmatter key by key, so that one typo does not cost a note its id or its scope."""
    import yaml

    values: dict[str, Value] = {}
    for each in fields:
        try:
            values |= _load("\n".join(lines[each.start : each.stop]) + "\n")
        except yaml.YAMLError:
            values[each.key] = lines[each.start][each.value_column :].strip()
    return values
