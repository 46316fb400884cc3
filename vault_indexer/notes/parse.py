"""Reads one note's bytes into entries, with their heading trail, date, tags, links and scope."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import groupby

from vault_indexer.notes import fact, inline, layout, task_blocks
from vault_indexer.notes.blocks import Block, read_blocks, split_range, with_veils
from vault_indexer.notes.dates import leading_date, parse_moment
from vault_indexer.notes.disputes import find_disputes
from vault_indexer.notes.fact import LINK_TYPES
from vault_indexer.notes.header import Header, fence_problem, read_header
from vault_indexer.notes.hiding import without_tag_characters
from vault_indexer.notes.links import target_in_field
from vault_indexer.notes.model import Entry, EntryPart, Note
from vault_indexer.notes.noise import noise_in, without_picture_data
from vault_indexer.notes.projects import project_in_field
from vault_indexer.notes.promoted import copied_fact
from vault_indexer.notes.references import is_reference
from vault_indexer.notes.saved_chats import by_speaker
from vault_indexer.notes.scopes import MISTYPED, one_scope, only_hide, scope_in_broken_header, scopes_in
from vault_indexer.notes.speakers import USER, speaker_of
from vault_indexer.notes.text import STRAY_BYTE, readable, split_lines
from vault_indexer.notes.tree import Part, Tree
from vault_indexer.notes.unseen import seen_lines, veiled_lines
from vault_indexer.secrets.finding import MASK, mask_secrets

# Keys whose values describe the whole note, so that each of its entries answers to them.
_NAMING_KEYS = ("title", "name", "aliases", "alias", "tags", "tag", "entity", "key", "value")
BOOKKEEPING_KEYS = frozenset(
    "id category scope importance confidence decay confirmed tier created modified updated date valid_from "  # noqa: SIM905
    "valid_until supersedes superseded_by multi origin cssclasses permalink "
    "source_scope auto_tier pruned duplicate corrected withdrawn imported_from trust_tier".split()
).union(LINK_TYPES, [fact.BESIDE, fact.RECALLED])
# Any of these makes a note a fact, wherever it lies.
_FACT_KEYS = frozenset(("entity", "supersedes", "decay", "valid_from", "valid_until"))
# Names and headings are repeated for every entry below them, so their size is bounded.
_MAX_NAMES_CHARS = 600
_MAX_HEADING_CHARS = 200
_MAX_TAGS = 100
_PLAIN_MASK = "\ue000masked\ue000"


def parse_note(path: str, data: bytes, path_scope: str | None = None) -> Note:
    """Raises BadNote if the note is not text, or is past a limit. Secrets are masked before anything is kept."""
    return parse_with_tree(path, data, path_scope)[0]


def parse_with_tree(path: str, data: bytes, path_scope: str | None = None) -> tuple[Note, Tree]:
    written = without_picture_data(readable(data))
    lines = split_lines(masked := mask_secrets(written))
    if b"<!-- vault:task " in data and path.lower() == task_blocks.FILE.lower():
        lines = task_blocks.without_copied_text(lines)  # Search finds the tasks' own records instead.
    header = read_header(lines) if masked == written else _masked_header(written)
    header = _with_each_text(header, without_tag_characters)
    values = {key: text for key in header.values if (text := header.text(key))}
    problem = header.problem if header.stop else fence_problem(lines)
    warnings = [problem] if problem else []
    warnings += _stray_byte_warnings(data) if "\ufffd" in written else []
    times = _times(header, warnings)
    day, is_of_a_day, updated = _note_dates(path, header, times, warnings)
    tree = Tree(lines, header.stop)
    written_blocks = list(read_blocks(tree))
    veiled = veiled_lines(lines, tree.root)
    spoken = by_speaker(_without_noise(written_blocks, lines, noise_in(tree, header.stop)), lines, header.stop)
    body = _with_words(with_veils(spoken, lines, veiled))
    if is_disputed := b"<!-- vault:conflict " in data:
        body = _with_disputes(body, lines)
    if is_a_conversation := path.startswith(f"{layout.TRANSCRIPTS}/"):
        body = [replace(block, speaker=speaker_of(block.text)) for block in body]
    properties = () if is_a_conversation else _property_blocks(header, lines, alone=not body)
    blocks = [*with_veils(properties, lines, veiled), *body]
    if not written.strip() and not day:  # An empty note is found by its file name.
        blocks = [Block("heading", 0, 1, path[:-3].rpartition("/")[2])]
    project = project_in_field(values.get("project"))
    entries = tuple(_entries(blocks, tree, day, project, dated_by_name=bool(layout.date_of(path))))
    category = values.get("category") or layout.folder_category(path)
    is_filed = layout.folder_category(path) or not _FACT_KEYS.isdisjoint(values)
    note_id = values.get("id", "").casefold() or (layout.id_from_path(path) if is_filed else None)
    warnings += _vocabulary_warnings(header, values) if is_filed else []
    warnings += _scope_warnings(written_blocks, lines)
    page = inline.logseq_properties(body[0].seen) if body and body[0].kind == "paragraph" else {}
    names = [
        *(() if is_a_conversation else _names_in(path)),
        *(values.get(key) or page.get(key, "") for key in _NAMING_KEYS),
    ]
    note = Note(
        path=path,
        entries=entries,
        id=note_id,
        date=day,
        is_of_a_day=is_of_a_day,
        written=updated,
        category=category.casefold() if category else None,
        tags=_note_tags(header, lines, body),
        names=" ".join(filter(None, names))[:_MAX_NAMES_CHARS],
        scope=_note_scope(header, lines, warnings) or path_scope,
        values=header.values,
        warnings=tuple(warnings),
        field_links=tuple(_field_links(header)),
        supersedes=tuple(item.strip().casefold() for item in header.items("supersedes") if not is_reference(item)),
        life=fact.life_of(values, times) if note_id else None,
        body="\n".join(seen_lines(lines, veiled)[header.stop :]) if note_id else "",
        written_body="\n".join(lines[header.stop :]) if note_id else "",
        veiled=veiled,
        body_line=header.stop + 1,
        disputed=is_disputed,
        is_fact=bool(note_id) and _is_fact(values, entries, category),
        scoped_lines=_scoped_lines(written_blocks, entries, lines),
        project=project,
        titles=_titles(header, page, body),
    )
    return note, tree


def _titles(header: Header, page: dict[str, str], body: Sequence[Block]) -> tuple[str, ...]:
    titles = [title for key in ("title", "name", "aliases", "alias") for title in header.items(key)]
    titles += [title.strip(" []") for key in ("title", "alias") for title in page.get(key, "").split(",")]
    titles += [inline.words_of(block.seen) for block in body[:1] if block.kind == "heading" and block.level == 1]
    return tuple(dict.fromkeys(title[:_MAX_HEADING_CHARS] for title in titles if title.strip()))[:_MAX_TAGS]


def _stray_byte_warnings(data: bytes) -> list[str]:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        return [f"line {line}: {STRAY_BYTE}"]
    return []


def _names_in(path: str) -> list[str]:
    """The names in a note's path, without the folders that all logs or facts share, which tell no notes apart."""
    *folders, name = path.removeprefix(layout.ARCHIVE).removeprefix("memory/").split("/")
    return [name[:-3], *([name] if not name[0].isalpha() else []), *([] if folders == ["fact"] else folders)]


def _without_noise(blocks: Iterable[Block], lines: Sequence[str], noise: set[int]) -> Iterator[Block]:
    """The blocks with their noise lines cut out. What is left keeps its scopes, and a scoped heading always stays."""
    for block in blocks:
        numbers = range(block.start, block.stop)
        # An item stays whole around noise that is nested in it, so that it is edited and forgotten as one entry.
        is_inside = block.kind == "item" and all(lines[n][:1].isspace() for n in noise.intersection(numbers))
        if (
            noise.isdisjoint(numbers)
            or (is_inside and block.start not in noise)
            or (block.kind == "heading" and block.scopes)
        ):
            yield block
            continue
        for run in (list(group) for is_noise, group in groupby(numbers, noise.__contains__) if not is_noise):
            for start, stop, text in split_range(lines, run[0], run[-1] + 1):
                yield replace(block, start=start, stop=stop, text=text)


def _masked_header(text: str) -> Header:
    """The frontmatter with its secrets masked. A stand-in mask is parsed, since YAML would read MASK as a list."""
    header = read_header(split_lines(mask_secrets(text, _PLAIN_MASK)))
    return _with_each_text(header, lambda each: each.replace(_PLAIN_MASK, MASK))


def _with_each_text(header: Header, change: Callable[[str], str]) -> Header:
    values = {
        change(key): change(value) if isinstance(value, str) else list(map(change, value))
        for key, value in header.values.items()
    }
    return replace(header, values=values)


def _is_fact(values: dict[str, str], entries: Sequence[Entry], category: str | None) -> bool:
    """True for a fact. An `id` alone does not tell, since earlier releases wrote an id into other notes too."""
    if not _FACT_KEYS.isdisjoint(values) or "origin" in values or "derived_from" in values:
        return True
    return bool(category) and ("tier" in values or sum(e.kind not in ("section", "property") for e in entries) < 2)


def _with_words(blocks: Iterable[Block]) -> list[Block]:
    """The blocks that become entries."""
    kept: list[Block] = []
    has_ended = False
    for block in blocks:
        if copied_fact(block.text):  # Search finds the fact itself, and not its copy in MEMORY.md.
            continue
        hands_on_a_scope = block.kind == "heading" and block.scopes and block.veiled
        if block.kind != "frame" and (inline.words_of(block.seen) or hands_on_a_scope):
            kept.append(replace(block, superseded=True) if has_ended else block)
            has_ended = False
        elif inline.marks_superseded(block.text):
            has_ended = True
    return kept


def _with_disputes(blocks: list[Block], lines: Sequence[str]) -> list[Block]:
    """Both texts of a dispute get the scopes of either, or an edit on one device would undo a scope from another."""
    starts, scoped = [block.start for block in blocks], list(blocks)
    for dispute in find_disputes(lines):
        inside = slice(bisect_left(starts, dispute.start), bisect_left(starts, dispute.stop))
        scopes = frozenset(scope for block in blocks[inside] for scope in block.scopes)
        scoped[inside] = [replace(block, scopes=scopes, disputed=True) for block in blocks[inside]]
    return scoped


def _note_scope(header: Header, lines: Sequence[str], warnings: list[str]) -> str | None:
    if scopes := header.items("scope"):
        return one_scope(scope.strip().casefold() for scope in scopes)
    if "scope" in header.values or not (broken := scope_in_broken_header(lines[: header.stop or None])):
        return None
    warnings.append(f"line {broken[0]}: broken frontmatter; write `scope: NAME`, between two lines of ---")
    # The line may be some other key's, nested in it, so it can hide the note and cannot share it.
    return broken[1] if only_hide(frozenset([broken[1]])) else None


def _scope_warnings(blocks: Sequence[Block], lines: Sequence[str]) -> list[str]:
    hidden = (number for block in blocks if MISTYPED in block.scopes for number in range(block.start, block.stop))
    return [
        f"line {number + 1}: this scope comment is mistyped, so only you see its text; write <!-- scope: NAME -->"
        for number in sorted(set(hidden))
        if MISTYPED in scopes_in(lines[number])
    ]


def _scoped_lines(blocks: Sequence[Block], entries: Sequence[Entry], lines: Sequence[str]) -> dict[int, str]:
    """A line that is in no entry has the scope of its block, or else of its section."""
    if not any(block.scopes for block in blocks):
        return {}
    headings = {entry.start_line: entry.scope for entry in entries if entry.kind in ("section", "heading")}
    own = {
        n: one_scope(block.scopes) for block in blocks if block.scopes for n in range(block.start + 1, block.stop + 1)
    }
    scoped, section = {}, None
    for number, line in enumerate(lines, 1):
        section = headings.get(number, section)
        if line.strip() and (scope := own.get(number) or section):
            scoped[number] = scope
    return scoped


def _times(header: Header, warnings: list[str]) -> dict[str, fact.When]:
    times = {}
    for key in ("valid_from", "date", "created", "valid_until", "confirmed", fact.RECALLED):
        try:
            if written := header.text(key):
                times[key] = fact.When.parse(written)
        except ValueError as error:
            warnings.append(f"line {header.line_of(key)}: {key}: {error}")
    return times


def _note_dates(
    path: str, header: Header, times: dict[str, fact.When], warnings: list[str]
) -> tuple[date | None, bool, date | None]:
    """The note's date, whether that date means one day, and the day of the note's last update."""
    days = {key: date.fromisoformat(when.day) for key, when in times.items()}
    name = path.rpartition("/")[2][:-3]
    if re.fullmatch(r"\d\d?-\d\d?-\d{4}", name) and not days and not leading_date(name):
        warnings.append("its name could be day or month first, so it has no date; name it YYYY-MM-DD.md")
    updated = None
    with suppress(ValueError):
        updated = parse_moment(header.text("updated") or header.text("modified") or "").date()
    # A fact's file is named for its first words, which may well be about another day.
    named, is_a_day = (None if "id" in header.values else layout.date_within(path)) or (None, False)
    day = (
        days.get("valid_from")
        or days.get("date")
        or layout.date_of(path)
        or (is_a_day and named)
        or days.get("created")
    )
    return day or named or updated, bool(day), updated


def _vocabulary_warnings(header: Header, values: dict[str, str]) -> list[str]:
    return [
        f"line {header.line_of(key)}: {key} is ignored; it must be one of {', '.join(choices)}"
        for key, choices in (("decay", fact.LIFETIMES), ("tier", fact.TIERS))
        if key in values and values[key].lower() not in choices
    ]


def _field_links(header: Header) -> Iterator[tuple[int, str, str]]:
    lines = {field.key: field.start + 1 for field in header.fields}
    for key in header.values:
        for item in header.items(key):
            if key in fact.LINK_TYPES:
                yield lines.get(key, 1), key, target_in_field(item)
            else:
                yield from ((lines.get(key, 1), fact.PLAIN_LINK, target) for target in inline.links_in(item))


def _note_tags(header: Header, lines: Sequence[str], body: Sequence[Block]) -> tuple[str, ...]:
    tags = list(map(inline.tag_name, header.tags))
    # To YAML, `tags: #a` is a comment. A line of nothing but tags labels the whole note too.
    loose = [lines[field.start] for field in header.fields if field.key == "tags" and not tags]
    loose += [block.seen for block in body if block.kind == "paragraph" and inline.is_only_tags(block.seen)]
    loose += [block.seen for block in body[:1] if block.kind == "paragraph" and "tags::" in block.seen]
    return tuple(dict.fromkeys(tags + inline.tags_in("\n".join(loose))))[:_MAX_TAGS]


def _property_blocks(header: Header, lines: Sequence[str], alone: bool) -> Iterator[Block]:
    """Blocks for the frontmatter keys that are not bookkeeping. A broken header may be prose, so all of it is kept."""
    if header.problem or (header.values and not header.fields):
        ranges = [(header.start + 1, header.stop - 1)]
    else:
        skipped = BOOKKEEPING_KEYS if alone else BOOKKEEPING_KEYS.union(_NAMING_KEYS)
        skipped |= {"project"} if project_in_field(header.text("project")) else set()
        ranges = [
            (field.start, field.stop)
            for field in header.fields
            if (field.key not in skipped or len(header.text(field.key) or "") > _MAX_HEADING_CHARS)
            and (field.stop > field.start + 1 or header.text(field.key))
        ]
    for first, last in ranges:
        yield from (Block("property", *piece) for piece in split_range(lines, first, last))


def _entries(
    blocks: Sequence[Block], tree: Tree, note_date: date | None, project: str, dated_by_name: bool
) -> Iterator[Entry]:
    scopes: dict[Part, str] = {}
    trail: list[tuple[int, int, Entry]] = []  # Each open heading's level, position and entry.
    request, turn, turn_start = None, 0, 0  # These are only set in a saved chat.
    for position, block in enumerate(blocks):
        if block.turn != turn:
            request, turn, turn_start = position if block.speaker == USER else request, block.turn, position
        is_heading = block.kind == "heading"
        while is_heading and trail and trail[-1][0] >= block.level:
            trail.pop()
        above = trail[-1][2] if trail else Entry("section", 0, 0, "", date=note_date, project=project)
        prose, written = ("", "") if block.kind == "code" else (block.seen, block.text)
        tags = ([fact.SUPERSEDED_TAG] if block.superseded else []) + inline.tags_in(prose)
        parts = tree.within(block.start, block.stop)
        scopes.update(dict.fromkeys(parts, scope) if (scope := one_scope(block.scopes) or above.scope) else {})
        context = [
            above.scope,
            one_scope(block.header_scopes),
            *map(scopes.get, parts[0].owners() if scopes and parts else ()),
        ]
        section = trail[-1][1] if trail else None
        is_a_reply = request is not None and block.speaker != USER and (section or 0) < turn_start
        entry = Entry(
            kind=block.kind,
            start_line=block.start + 1,
            end_line=block.stop,
            text=block.seen,
            source=block.text if block.veiled else "",
            veiled=block.veiled,
            headings=above.headings,
            section=request if is_a_reply else section,
            table_header=block.table_header,
            date=leading_date(inline.stamp_in(written) or "") or above.date,
            tags=tuple(dict.fromkeys([*tags, *above.tags]))[:_MAX_TAGS],
            links=() if block.kind == "property" else tuple(dict.fromkeys(inline.links_in(written))),
            scope=scope,
            context_scopes=above.context_scopes.union(filter(None, context)),
            disputed=block.disputed,
            project=above.project if block.project is None else block.project,
            owners=tree.owners_hash(parts[0] if parts else None),
            parts=_spans(tree, block, parts) if len(parts) > 1 else (),
            speaker=block.speaker,
        )
        if is_heading:
            title = inline.words_of(block.seen).rstrip("# ")[:_MAX_HEADING_CHARS]
            if not dated_by_name:  # A journal kept in one file, with a heading for each day.
                entry = replace(entry, date=leading_date(title.lstrip("[*")) or entry.date)
            trail.append((block.level, position, replace(entry, headings=(*entry.headings, title))))
            following = blocks[position + 1] if position + 1 < len(blocks) else None
            if following and (following.kind != "heading" or following.level > block.level):
                entry = replace(entry, kind="section")
        yield entry


def _spans(tree: Tree, block: Block, parts: Sequence[Part]) -> tuple[EntryPart, ...]:
    """A long paragraph is several entries, so one of its parts may reach beyond the block."""
    return tuple(
        EntryPart(max(part.start, block.start) + 1, min(part.stop, block.stop), tree.owners_hash(part))
        for part in parts
    )
