"""`vault.records(KIND)`: what every kind of record can do. Tasks, Contacts and the like extend the Register."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.fact import folded
from vault_indexer.records import values
from vault_indexer.records.kinds import load_kinds
from vault_indexer.records.reading import Record, RecordReader, linking_to
from vault_indexer.records.writing import Editor, RecordValues
from vault_indexer.view.filter import Names, as_names
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Recorded(Saved):
    kind: str
    id: str
    path: str


@dataclass(frozen=True)
class Shown(Record):
    """A record with its surroundings.

    `linked` are the records whose fields link to this record. `moves` are the states that the record can go to next.
    """

    linked: tuple[Record, ...] = ()
    moves: tuple[str, ...] = ()


class Register:
    """The records of one kind. A `target` is an id or a unique prefix of it, a path, a title or an alias."""

    def __init__(self, access: Access, kind: str) -> None:
        self._access, self._kinds = access, load_kinds(access.library.config)
        self.kind = self._kinds.named(kind)

    def add(
        self,
        title: str,
        *,
        status: str | None = None,
        note: str | None = None,
        tags: Names = None,
        scope: str | None = None,
        dry_run: bool = False,
        allow_secret: bool = False,
        **fields: Any,
    ) -> Recorded:
        """Adds a record, which may start in any state."""
        kind, title = self.kind, values.one_line("title", title)

        def plan(editor: Editor) -> tuple[str, str]:
            self._require_new_name(editor, title, self._access.scope_to_write(scope))
            added = editor.add(kind, RecordValues(title, status, _given(fields), note, as_names(tags)), scope)
            editor.change.describe("record", f"Add {kind.name} {added[0][:8]}", added[0])
            return added

        return self._save(plan, dry_run, allow_secret)

    def update(
        self,
        target: str,
        *,
        title: str | None = None,
        status: str | None = None,
        note: str | None = None,
        tags: Names = None,
        remove_tags: Names = None,
        unset: Names = None,
        count: str | None = None,
        dry_run: bool = False,
        allow_secret: bool = False,
        **fields: Any,
    ) -> Recorded:
        """Sets fields, adds a `note`, and raises the tally named in `count`. With no edit, only `updated` is set."""
        fields = dict.fromkeys(as_names(unset)) | _given(fields)
        edit = RecordValues(title, status, fields, note, tuple(as_names(tags)), tuple(as_names(remove_tags)), count)

        def plan(editor: Editor) -> tuple[str, str]:
            record = editor.read(lambda reader: reader.find(self.kind, target))
            if title:
                self._require_new_name(editor, title, record.scope, record.path)
            path, to = editor.update(record, edit), f": {self.kind.state(status)}" if status else ""
            editor.change.describe("record", f"Update {record.kind} {record.id[:8]}{to}", record.id)
            return record.id, path

        return self._save(plan, dry_run, allow_secret)

    def find(self, target: str) -> Record:
        return self._read(lambda reader: reader.find(self.kind, target))

    def show(self, target: str) -> Shown:
        def read(reader: RecordReader) -> Shown:
            kind, record = self.kind, reader.find(self.kind, target)
            others = (
                each for each in self._kinds.by_name.values() if any(f.type == "link" for f in each.fields.values())
            )
            linked = [each for other in others for each in linking_to(other, reader.all(other))[record.path]]
            moves = [state for state in kind.moves.get(record.status or "", kind.states) if state != record.status]
            return Shown(**vars(record), linked=tuple(linked), moves=tuple(moves))

        return self._read(read)

    def _require_new_name(self, editor: Editor, title: str, scope: str, own_path: str = "") -> None:
        for each in editor.read(lambda reader: reader.all(self.kind)) if self.kind.named else ():
            if folded(title) in each.names and each.scope == scope and each.path != own_path:
                raise Refused(f"{each.path} has that name already; update it, or give a name that tells them apart")

    def _read(self, reader: Callable[[RecordReader], T]) -> T:
        view = self._access.open_view()
        return view.at_once(lambda: reader(RecordReader(view, self._kinds)))

    def _change(self, plan: Callable[[Editor], T], dry_run: bool, allow_secret: bool = False) -> tuple[T, Saved]:
        def with_editor(change: Change) -> T:
            return plan(Editor(self._access, self._kinds, change))

        return self._access.change(with_editor, dry_run, allow_secret)

    def _save(self, plan: Callable[[Editor], tuple[str, str]], dry_run: bool, allow_secret: bool = False) -> Recorded:
        (id, path), saved = self._change(plan, dry_run, allow_secret)
        return Recorded(**vars(saved), kind=self.kind.name, id=id, path=path)

    def list(
        self,
        *,
        status: Names = None,
        tag: Names = None,
        include_closed: bool = False,
        limit: int | None = None,
        **fields: Any,
    ) -> builtins.list[Record]:
        """The open records, or those with a `status`, the newest first. `fields` names values that they must have."""
        kind, states = self.kind, [self.kind.state(each) for each in as_names(status)]
        tags = {name.lstrip("#").casefold() for name in as_names(tag)}
        if limit is not None and limit < 1:
            raise UsageError(f"the number of records must be 1 or more, not {limit}")

        def read(reader: RecordReader) -> builtins.list[Record]:
            records = reader.all(kind) if states or include_closed else reader.completed(kind, reader.open_ones(kind))
            records = [each for each in records if (not states or each.status in states) and _has_tags(each, tags)]
            for name, given in _given(fields).items():
                field = kind.field_named(name)
                for text in values.items_given(field, given):
                    is_link = field.type == "link"
                    wanted = reader.target_of(field, text, "") if is_link else values.typed_now(field, text)
                    records = [
                        r for r in records if folded(str(wanted)) in (folded(str(v)) for v in r.items(field.name))
                    ]
            return records[:limit]

        return self._read(read)


def _has_tags(record: Record, tags: set[str]) -> bool:
    """True if the record has each tag, or a tag nested in it, as in search."""
    return all(any(f"{own}/".startswith(f"{tag}/") for own in record.tags) for tag in tags)


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
