"""Folds one contact into another. All that the removed contact said is kept, in a field or in the notes."""

from vault_indexer.edits.relinking import repoint_links
from vault_indexer.errors import Refused, UsageError
from vault_indexer.notes.document import Document
from vault_indexer.notes.fact import LINK_TYPES, folded
from vault_indexer.notes.links import target_in_field
from vault_indexer.notes.parse import BOOKKEEPING_KEYS
from vault_indexer.records import body
from vault_indexer.records.kinds import Kind
from vault_indexer.records.reading import Record, RecordReader, key_in, linking_to
from vault_indexer.records.writing import Editor, RecordValues, link_to
from vault_indexer.write import leaks
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change

# These keys describe a file, and not the contact in it.
_OF_THE_FILE = ("id", "created", "updated", "modified", "origin", "scope", "category", "title", "name", "tags", "tag")


def merge(access: Access, editor: Editor, kind: Kind, keeper: Record, gone: Record) -> None:
    change = editor.change
    if keeper.path == gone.path:
        raise UsageError(f"those are one {kind.name}; name two different ones")
    if len({each.fields["type"] for each in (keeper, gone) if "type" in each.fields}) > 1:
        raise Refused("one is a person and the other an organisation; correct the --type of one first")
    if keeper.scope != gone.scope or keeper.line_scopes or gone.line_scopes:
        raise Refused("they are for different readers, in whole or in part; give them one scope first")
    leaks.require_no_secret(change.take(change.view.page(gone.path)), change.read(gone.path))
    repoint_links(change, {gone.path: keeper.path})
    _repoint_ids(access, editor, gone, keeper)
    theirs = change.document(gone.path)
    editor.update(keeper, _taken_over(change, kind, keeper, gone))
    document = change.document(keeper.path)
    spare = _copy_other_keys(kind, theirs, document)
    notes = body.read_body(kind, "\n".join(theirs.bare_lines[theirs.header.stop :])).notes
    for text in filter(None, [notes, spare and f"From {gone.title}:\n\n```yaml\n{spare}\n```"]):
        document.append("\n" + text)
    change.write(keeper.path, document.dump())
    change.write(gone.path, None)
    change.describe("merge", f"Merge {kind.name} {gone.id[:8]} into {keeper.id[:8]}", keeper.id, gone.id)


def _taken_over(change: Change, kind: Kind, keeper: Record, gone: Record) -> RecordValues:
    ours, theirs = (change.document(each.path).header for each in (keeper, gone))
    fields: dict[str, object] = {}
    notes = []
    for name, field in kind.fields.items():
        given = [each for each in gone.items(name) if each not in (*keeper.items(name), keeper.path, gone.path)]
        if name == "aliases":
            given = [each for each in (gone.title, *given) if folded(each) not in keeper.names]
        is_valid = not any(problem.startswith(name) for problem in gone.problems + keeper.problems)
        if given and is_valid and (field.many or name not in keeper.fields):
            both = keeper.items(name) + given
            fields[name] = [link_to(path) for path in both if path != gone.path] if field.type == "link" else both
        elif given:
            notes.append(f"{name.capitalize()} of {gone.title}: {', '.join(map(str, given))}")
    links = {key: list(dict.fromkeys(ours.items(key) + theirs.items(key))) for key in LINK_TYPES if theirs.items(key)}
    return RecordValues(fields=fields, note="\n\n".join(notes) or None, tags=theirs.tags, extra=links)


def _copy_other_keys(kind: Kind, source: Document, target: Document) -> str:
    """Copies undeclared keys as they are written, since they may be nested. Returns the lines that were not copied."""
    header, spare = source.header, []
    taken = {key_in(header, field) for field in kind.fields.values()}.union(_OF_THE_FILE, LINK_TYPES)
    lines = source.bare_lines
    for field in header.fields:
        own, present = lines[field.start : field.stop], target.header
        if field.key not in taken and field.key not in present.values:
            target.lines[present.stop - 1 : present.stop - 1] = [line + target.newline for line in own]
        elif field.key not in taken | BOOKKEEPING_KEYS or any(" #" in line for line in own):
            spare += own
    return "\n".join(spare + [line for line in lines[: header.stop] if line.startswith("#")])


def _repoint_ids(access: Access, editor: Editor, gone: Record, keeper: Record) -> None:
    """Replaces the removed contact's id in other notes' frontmatter, which rewriting links by path does not reach."""

    def sources(reader: RecordReader) -> set[str]:
        records = (each for k in reader.kinds.by_name.values() for each in linking_to(k, reader.all(k))[gone.path])
        return {each.path for each in records} | {link.source for link in reader.graph.incoming(gone.path)}

    def repointed(item: str) -> str:
        return keeper.id if len(name := target_in_field(item)) >= 8 and gone.id.startswith(name.casefold()) else item

    for path in sorted(editor.read(sources)):
        if not access.library.tree.is_extra(path) and path != gone.path:
            document = editor.change.document(path)
            for key, value in document.header.values.items():
                items = list(map(repointed, document.header.items(key)))
                if items != document.header.items(key):
                    document.set_fields({key: items[0] if isinstance(value, str) else list(dict.fromkeys(items))})
            editor.change.write(path, document.dump())
