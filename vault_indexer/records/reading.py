"""Reads records. An invalid record is still read, and its `problems` say what is wrong."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from vault_indexer.errors import NotFound, UsageError
from vault_indexer.notes.fact import PLAIN_LINK, folded
from vault_indexer.notes.header import Header
from vault_indexer.notes.links import target_in_field
from vault_indexer.records import values
from vault_indexer.records.body import items_in, read_body
from vault_indexer.records.kinds import Field, Kind, Kinds, matching
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.notes import MIN_ID_PREFIX
from vault_indexer.view.view import View


@dataclass(frozen=True)
class Completion:
    done: int
    total: int


@dataclass(frozen=True)
class Record:
    """One task, contact or other record.

    `fields` has the fields that are set. A link field gives the linked note's path, or the link as written if it leads
    nowhere.

    `line_scopes` are the scopes that single lines have of their own. `author` is set if another user wrote the record.
    """

    kind: str
    id: str
    path: str
    title: str
    status: str | None
    closed: bool
    fields: dict[str, Any]
    notes: str
    tags: list[str]
    scope: str
    created: str | None
    updated: str | None
    problems: list[str]
    line_scopes: list[str]
    progress: Completion | None = None
    project: str | None = None
    author: str | None = None

    def items(self, field: str) -> list[Any]:
        value = self.fields.get(field, [])
        return value if isinstance(value, list) else [value]

    @property
    def names(self) -> list[str]:
        """The record's title, aliases and label, folded."""
        return [folded(str(name)) for name in (self.title, *self.items("aliases"), *self.items("label"))]


class RecordReader:
    """Reads records through one View, and keeps what it has read for the rest of the request."""

    def __init__(self, view: View, kinds: Kinds) -> None:
        self.view, self.kinds, self.graph = view, kinds, view.links
        self._unlinked, self._by_name = cache(self._read_unlinked), cache(self._read_by_name)
        self._resolve = cache(self.graph.resolve)
        self.headers: dict[str, Header] = {}

    def all(self, kind: Kind) -> list[Record]:
        """The records of a kind, the newest first."""
        return self.completed(kind, self._unlinked(kind.name))

    def open_ones(self, kind: Kind) -> list[Record]:
        """The open records, with their links as they are written. Years of closed records are passed over unread."""
        rows = self._signed(FactFilter(categories=[kind.name], other_statuses_than=kind.closed))
        return [record for row in rows if not (record := record_of(kind, *row)).closed]

    def completed(self, kind: Kind, records: list[Record]) -> list[Record]:
        """The same records with their links followed, and with their progress."""
        records = [self._linked(kind, record) for record in records]
        if not (parts := self.kinds.by_name.get(kind.progress_from or "")):
            return records
        # A failed or dropped part, such as a goal's task, is neither done nor left to do.
        counted = [self._linked(parts, each) for each in self._unlinked(parts.name)]
        by_whole = linking_to(parts, [each for each in counted if each.status not in parts.closed[1:]])
        return [replace(each, progress=_completion_of(by_whole[each.path])) for each in records]

    def find(self, kind: Kind, target: str) -> Record:
        """The record with that id, id prefix, path, title, alias or label. An open record wins over a closed one."""
        records, wanted = self._unlinked(kind.name), folded(target_in_field(target.strip()))
        found = (
            [each for each in records if wanted in (each.id, folded(each.path), folded(each.path)[:-3])]
            or [each for each in records if wanted in each.names]
            or [each for each in records if len(wanted) >= MIN_ID_PREFIX and each.id.startswith(wanted)]
        )
        found = [each for each in found if not each.closed] or found
        if len(found) > 1:
            raise NotFound(f"{target[:60]} fits {', '.join(each.id[:8] for each in found[:10])}; give one id")
        if not found:
            raise NotFound(f"there is no {kind.name} {mask_secrets(target)[:60]}; give its id or its whole title")
        return self.completed(kind, found)[0]

    def target_of(self, field: Field, written: str, source: str) -> str | None:
        """The path that a link field leads to, from a wikilink, an id, a path, or the name of a record of its kind."""
        name = target_in_field(written)
        folder = source[: source.rfind("/") + 1]
        path = self._resolve(PLAIN_LINK if written.startswith("[[") else "related_to", name, folder)
        if not field.kind or path in self._paths_by_kind[field.kind]:
            return path
        named = self._by_name(field.kind).get(folded(name), [])
        named = [each for each in named if not each.closed] or named
        return named[0].path if len(named) == 1 else None

    @cached_property
    def _paths_by_kind(self) -> dict[str | None, set[str]]:
        paths = defaultdict(set)
        for note in self.view.notes.with_ids():
            paths[note.category].add(note.path)
        return paths

    def _read_by_name(self, kind: str) -> dict[str, list[Record]]:
        named = defaultdict(list)
        for record in self._unlinked(kind) if kind in self.kinds.by_name else ():
            for name in set(record.names):
                named[name].append(record)
        return named

    def _read_unlinked(self, kind: str) -> list[Record]:
        found = self._signed(FactFilter(categories=[kind]))
        self.headers |= {fact.path: header for fact, header in found}
        return [record_of(self.kinds.by_name[kind], fact, header) for fact, header in found]

    def _signed(self, which: FactFilter) -> list[tuple[Fact, Header]]:
        rows = self.view.facts.with_headers(which)
        facts = self.view.with_authors([fact for fact, _ in rows])
        return [(fact, header) for fact, (_, header) in zip(facts, rows, strict=True)]

    def _linked(self, kind: Kind, record: Record) -> Record:
        fields, problems = dict(record.fields), list(record.problems)
        for field in (each for each in kind.fields.values() if each.type == "link" and each.name in fields):
            targets = {item: self.target_of(field, item, record.path) for item in record.items(field.name)}
            problems += [
                f"{field.name} names {item}, which is no {field.kind or 'note'} here"
                for item, path in targets.items()
                if not path
            ]
            paths = list(dict.fromkeys(path or item for item, path in targets.items()))
            fields[field.name] = paths if field.many else paths[0]
        return replace(record, fields=fields, problems=problems)


def _completion_of(parts: list[Record]) -> Completion:
    return Completion(sum(part.closed for part in parts), len(parts))


def linking_to(kind: Kind, records: list[Record]) -> dict[str, list[Record]]:
    """For each path, the records with a link field that leads there."""
    found = defaultdict(list)
    links = [field.name for field in kind.fields.values() if field.type == "link"]
    for record in records:
        for path in {path for name in links for path in record.items(name)}:
            found[path].append(record)
    return found


def record_of(kind: Kind, fact: Fact, header: Header) -> Record:
    """A note as a record, with its links as they are written."""
    body, problems = read_body(kind, fact.text), []
    implied = kind.closed if body.is_ticked and kind.closed else kind.states
    status = header.text("status") or next(iter(implied), None)
    try:
        status = kind.state(status or "") if kind.states else status
    except UsageError as error:
        problems.append(str(error))
    fields = {}
    for field in kind.fields.values():
        section, items = body.sections.get(field.name), header.items(key_in(header, field))
        items = (items_in(section) if field.many else [section]) if section else items
        if items or field.type == "tally":
            fields[field.name] = _value(field, items, problems)
        elif field.required:
            problems.append(f"{field.name} is missing")
    return Record(
        kind=kind.name,
        id=fact.id,
        path=fact.path,
        title=header.text(title_key(header)) or body.title or fact.path.rpartition("/")[2][:-3],
        status=status,
        closed=status in kind.closed,
        fields=fields,
        notes=body.notes,
        tags=fact.tags,
        scope=fact.scope,
        created=fact.created,
        updated=header.text("updated") or fact.created,
        problems=problems,
        line_scopes=[scope for scope in fact.line_scopes if scope != fact.scope],
        project=fact.project,
        author=fact.author,
    )


def key_in(header: Header, field: Field) -> str:
    """A field's key, as this note spells it."""
    return matching(field.name, header.values) or field.name


def title_key(header: Header) -> str:
    return "name" if "name" in header.values and "title" not in header.values else "title"


def _value(field: Field, items: list[str], problems: list[str]) -> Any:
    read: list[object] = []
    if field.type == "email":
        items = [address.strip() for item in items for address in item.split(",")]
    for item in items:
        try:
            value = values.typed(field, item)
            read.append(str(value) if field.type == "date" else value)
        except UsageError as error:
            problems.append(str(error))
            read.append(item)
    if field.type == "tally":
        return values.total(items)
    if len(read) > 1 and not field.many:
        problems.append(f"{field.name} has {len(read)} values, and takes one")
    return read if field.many else read[0]
