"""Adds and edits records as part of a Change."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from vault_indexer.edits.daily import add_line
from vault_indexer.edits.following import follow_words
from vault_indexer.edits.moving import move_notes
from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.disputes import find_disputes
from vault_indexer.notes.document import Document
from vault_indexer.notes.fact import GLOBAL, folded
from vault_indexer.notes.fields import NewValue, new_note
from vault_indexer.notes.header import read_header
from vault_indexer.notes.links import name_of
from vault_indexer.notes.projects import GENERAL, project_in_field
from vault_indexer.records import body, values
from vault_indexer.records.kinds import Field, Kind, Kinds
from vault_indexer.records.reading import Record, RecordReader, key_in, title_key
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.write import inputs
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change

T = TypeVar("T")

_NAMESPACE = uuid.UUID("52e0b7a4-19cd-5f63-8d0a-6b3c9e41f7d2")


@dataclass(frozen=True)
class WrittenLink:
    """A link field's item that is written as it is, unchecked, since the same change may be adding the linked note."""

    text: str


@dataclass(frozen=True)
class RecordValues:
    """What to set. A field of None is removed, `count` names a tally, and `extra` is further frontmatter."""

    title: str | None = None
    status: str | None = None
    fields: Mapping[str, object] = field(default_factory=dict)
    note: str | None = None
    tags: Sequence[str] = ()
    remove_tags: Sequence[str] = ()
    count: str | None = None
    extra: Mapping[str, NewValue | None] = field(default_factory=dict)


def id_for(*names: str) -> str:
    """An id that is the same on every device, so that two devices which add one record add one file."""
    return str(uuid.uuid5(_NAMESPACE, "\n".join(map(folded, names))))


def link_to(path: str) -> WrittenLink:
    return WrittenLink(f"[[{path[:-3]}]]")


class Editor:
    """Adds and updates records within one Change. It reads the vault as it was when the change began."""

    def __init__(self, access: Access, kinds: Kinds, change: Change) -> None:
        self._access, self._kinds, self.change = access, kinds, change
        self._ids = change.view.notes.taken_ids()

    def read(self, reader: Callable[[RecordReader], T]) -> T:
        view = self.change.view
        return view.at_once(lambda: reader(RecordReader(view, self._kinds)))

    def add(self, kind: Kind, edit: RecordValues, scope: str | None = None, id: str | None = None) -> tuple[str, str]:
        """Adds a record, and gives its id and path."""
        access, change, title = self._access, self.change, values.one_line("title", edit.title or "")
        given = {kind.field_named(name).name for name, value in edit.fields.items() if value not in (None, "", [], ())}
        if missing := [name for name, each in kind.fields.items() if each.required and name not in given]:
            raise UsageError(f"a {kind.name} needs {' and '.join(missing)}")
        by_rule = access.library.tree.scope_of(f"memory/{kind.name}/{inputs.slug(title)}.md")
        scope = access.scope_to_write(scope, by_rule)
        id = id or (id_for(kind.name, scope, title) if kind.named else None)
        id = id if id and id not in self._ids else str(uuid.uuid4())
        self._ids.add(id)
        path, now = self._free_path(kind, title, id), inputs.now()
        # People, organisations and keys are the same in every project.
        is_general = kind.named or "project" in kind.fields
        header: dict[str, NewValue | None] = {
            "id": id,
            "status": kind.state(edit.status) if edit.status else next(iter(kind.states), None),
            "scope": None if scope == GLOBAL and not access.library.tree.scope_of(path) else scope,
            "project": None if is_general else project_in_field(access.audience.project_mark) or None,
            "created": now,
            "origin": access.writer.by.partition(":")[0],
        }
        document = Document.load(new_note(header | dict(edit.extra), ""))
        body.set_title(kind, document, title)
        if kind.template.strip():
            document.append("\n" + kind.template.strip())
        self._apply(kind, document, edit, path, scope)
        change.write(path, document.dump())
        return id, path

    def update(self, record: Record, edit: RecordValues) -> str:
        """Edits a record, and gives its path, which follows a named record's title."""
        access, change, kind = self._access, self.change, self._kinds.by_name[record.kind]
        page = change.view.page(record.path)
        document = change.document(change.take(page))
        before, path = document.dump(), record.path
        is_scoped_inside = any(entry.scope for entry in page.note.entries)
        if is_scoped_inside and any(kind.field_named(name).type == "section" for name in edit.fields):
            raise Refused(f"{path} has lines with their own scope, which new text would lose; use `vault edit`")
        status = kind.state(edit.status) if edit.status else record.status
        keys = [key_in(document.header, kind.field_named(name)) for name in edit.fields]
        _settle_disputes(document, [*keys, *(["status"] if edit.status else [])])
        if status and status != record.status:
            kind.check_move(record.status, status)
            document.set_fields({"status": status})
        title = values.one_line("title", edit.title) if edit.title is not None else record.title
        if title != record.title and title_key(document.header) in document.header.values:
            document.set_fields({title_key(document.header): title})
        elif title != record.title:
            body.set_title(kind, document, title)
        self._apply(kind, document, edit, path, record.scope)
        if document.dump() != before or edit == RecordValues():
            document.set_fields({"id": document.header.text("id") or record.id, "updated": inputs.now()})
        document.set_fields(edit.extra)
        change.write(path, document.dump())
        if status != record.status and status in kind.logged:
            link = f"[[{path[:-3]}|{title.translate(str.maketrans('[]|', '()/'))}]]"
            # The title may be one of the lines with a narrower scope.
            named = record.id[:8] if record.line_scopes else link
            add_line(access, change, f"{kind.name.title()} {status}: {named}", record.scope, record.project or GENERAL)
        if kind.named and folded(title) != folded(record.title) and name_of(path) == folded(record.title):
            path = self._free_path(kind, title, record.id, path.rpartition("/")[0])
            move_notes(change, {record.path: path})
            return path
        return follow_words(change, page.note) if title != record.title else path

    def _apply(self, kind: Kind, document: Document, edit: RecordValues, path: str, scope: str) -> None:
        for name, given in edit.fields.items():
            each = kind.field_named(name)
            value = self._written(each, given, path, scope)
            if value is None and each.required:
                raise UsageError(f"a {kind.name} needs {each.name}; give it another value")
            if each.type == "section":
                body.set_section(kind, document, each, value)  # type: ignore[arg-type]
            document.set_fields({key_in(document.header, each): None if each.type == "section" else value})
        if edit.count:
            if (tally := kind.field_named(edit.count)).type != "tally":
                raise UsageError(f"{tally.name} is not counted; give it a value instead")
            key = key_in(document.header, tally)
            document.set_fields({key: values.counted_once_more(document.header.items(key), self.change.root)})
        if edit.tags or edit.remove_tags:
            gone = {tag.casefold() for tag in inputs.checked_tags(edit.remove_tags)}
            tags = {tag.casefold(): tag for tag in (*document.header.tags, *inputs.checked_tags(edit.tags))}
            document.set_fields({"tags": [tag for name, tag in tags.items() if name not in gone] or None})
        if edit.note:
            body.add_note(kind, document, inputs.checked_text(edit.note))

    def _written(self, field: Field, given: object, source: str, scope: str) -> NewValue | None:
        listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
        items: list[values.Item] = [each.text for each in listed if isinstance(each, WrittenLink)]
        texts = values.items_given(
            field, given if isinstance(given, dict) else [e for e in listed if not isinstance(e, WrittenLink)]
        )
        if field.type == "link" and texts:
            items += self.read(lambda reader: [_link(reader, field, text, source, scope) for text in texts])
        elif field.type == "section" and field.many and len(texts) == 1:
            items += body.items_in(texts[0])
        elif field.type == "date":
            items += [values.typed_now(field, text) for text in texts]
        else:
            items += [values.typed(field, text) for text in texts]
        if not items:
            return None
        if field.type == "tally":
            return int(items[0]) if str(items[0]).isdigit() else items[0]  # type: ignore[arg-type]
        if field.many:
            return list(map(str, items if field.type == "section" else dict.fromkeys(items)))
        return items[0]

    def _free_path(self, kind: Kind, title: str, id: str, folder: str = "") -> str:
        plain = inputs.fact_path(kind.name, title, id)
        named = f"{folder or plain.rpartition('/')[0]}/{title}.md"
        # The file's name must not make the record a hidden file or a daily log.
        is_usable = inputs.is_portable(f"{title}.md") and title == mask_secrets(title) and title[0].isalpha()
        spare = inputs.fact_path(kind.name, title, uuid.uuid4().hex)
        # A stranger could make AGENTS.md, or learn from its path that another scope has a record with this title.
        takes_its_name = kind.named and is_usable and not self._access.audience.may_be_a_stranger
        choices = [named, plain, spare] if takes_its_name else [plain, spare]
        paths = (self.change.new_path(each) for each in choices)
        return next(path for path in paths if not self.change.exists(path))


def _settle_disputes(document: Document, keys: Collection[str]) -> None:
    """A value that is set now is newer than both sides of a dispute, whose settling would overwrite it."""
    for dispute in reversed(find_disputes(document.bare_lines)):
        fields = read_header(["---", *dispute.options[0].split("\n"), "---"]).fields if dispute.is_field else ()
        if any(each.key in keys for each in fields):
            del document.lines[dispute.start - (not document.lines[dispute.start - 1].strip()) : dispute.stop]


def _link(reader: RecordReader, field: Field, given: str, source: str, scope: str) -> str:
    """The text of a link field. A note with another scope is named by its id, as its file name shows its words."""
    path = reader.target_of(field, given, source)
    if not path and field.kind:
        path = reader.find(reader.kinds.named(field.kind), given).path
    if not path or not (note := reader.view.notes.at(path)):
        raise UsageError(f"{field.name}: there is no note {mask_secrets(given)[:60]}; give an id or a path")
    if note.scope not in (scope, GLOBAL) and note.id:
        return note.id
    is_unique = reader.graph.named(name_of(path)) == [path]
    return link_to(path.rpartition("/")[2] if is_unique else path).text
