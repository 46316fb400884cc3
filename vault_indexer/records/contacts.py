"""`vault.contacts`: the directory, and merging two records of one contact."""

import builtins
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations

from vault_indexer.errors import Refused, UsageError
from vault_indexer.index.catalog import IN_LIST, Condition, as_list
from vault_indexer.index.terms import fold
from vault_indexer.memory.leaks import secrets_in
from vault_indexer.memory.moving import repoint_links
from vault_indexer.notes.fact import LINK_TYPES, folded
from vault_indexer.notes.links import target_in_field
from vault_indexer.notes.parse import BOOKKEEPING_KEYS
from vault_indexer.records import roster
from vault_indexer.records.reading import Reader, Record, key_in, linking_to
from vault_indexer.records.register import Recorded, Register, Shown
from vault_indexer.records.task_list import Listed
from vault_indexer.records.writing import Edit, Editor, link_to
from vault_indexer.search.fact_table import LISTED, Fact

MOST_FACTS = 100

_LEGAL_FORMS = frozenset("ab ag as bv co corp gmbh inc llc ltd nv oy plc sa the dr mr mrs ms prof".split())  # noqa: SIM905
_ALIKE_FROM = 0.88
# More contacts than this with one word or address, such as "bank" or info@, say nothing about any two.
_COMMON = 30


@dataclass(frozen=True)
class Directory(Shown):
    """An organisation's `people`, and the newest `facts` that are about it or them, or link to them."""

    people: tuple[Record, ...] = ()
    facts: tuple[Fact, ...] = ()


@dataclass(frozen=True)
class Likeness:
    """The first of `contacts` has more in it, and is the one to keep."""

    contacts: list[Record]
    reason: str


class Contacts(Register):
    def show(self, target: str) -> Directory:
        shown = super().show(target)
        people = [each for each in shown.linked if each.kind == shown.kind and shown.path in each.items("organisation")]
        facts = self._read(lambda reader: _facts_about(reader, [shown, *people]))
        return Directory(**vars(shown), people=tuple(people), facts=tuple(facts))

    def suggest_merges(self) -> builtins.list[Likeness]:
        contacts, holders = self.list(), defaultdict(list)
        for n, contact in enumerate(contacts):
            words = {word[:4] for name in contact.names for word in _words(name)}
            for key in words | set(contact.names) | _emails(contact):
                holders[key, contact.scope].append(n)
        pairs = sorted({pair for same in holders.values() if len(same) <= _COMMON for pair in combinations(same, 2)})
        alike = (sorted((contacts[b], contacts[a]), key=lambda c: (-len(c.fields), -len(c.title))) for a, b in pairs)
        return [Likeness(pair, reason) for pair in alike if (reason := _likeness(*pair))]

    def merge(self, keep: str, other: str, *, dry_run: bool = False) -> Recorded:
        """`keep` takes the other's names, fields and notes, and the links to it. The other is then removed."""
        access, kind = self._access.as_owner(), self.kind

        def plan(editor: Editor) -> tuple[str, str]:
            change = editor.change
            keeper, gone = (editor.read(lambda reader, name=name: reader.find(kind, name)) for name in (keep, other))  # type: ignore[misc]
            if keeper.path == gone.path:
                raise UsageError("those are one contact; name two different ones")
            page = access.page(gone.path)
            if keeper.scope != gone.scope or any(entry.scope for entry in page.note.entries) or secrets_in(page.data):
                raise Refused(f"{gone.path} is for other readers, or holds a secret; correct that first")
            access.take(change, page)
            editor.update(keeper, self._taken_over(editor, keeper, gone))
            repoint_links(access, change, {gone.path: keeper.path})
            self._repoint_ids(editor, gone, keeper)
            change.write(gone.path, None)
            change.describe("merge", f"Merge contact {gone.id[:8]} into {keeper.id[:8]}", keeper.id, gone.id)
            return keeper.id, keeper.path

        return self._save(plan, dry_run)

    def import_list(self, file: str | os.PathLike[str] | None = None, *, dry_run: bool = False) -> Listed:
        """Adds the people and organisations of a CONTACTS.md, and fills in what known ones lack."""
        outcome, saved = self._change(lambda editor: roster.take_in(editor, self.kind, file), dry_run)
        return Listed(**vars(saved), **outcome._asdict())

    def _taken_over(self, editor: Editor, keeper: Record, gone: Record) -> Edit:
        """A value that finds no room becomes a line of the notes."""
        ours, theirs = (editor.change.document(each.path).header for each in (keeper, gone))
        fields: dict[str, object] = {}
        notes = [gone.notes]
        for name, field in self.kind.fields.items():
            given = [each for each in gone.items(name) if each not in (*keeper.items(name), keeper.path, gone.path)]
            if name == "aliases":
                given = [each for each in (gone.title, *given) if folded(each) not in keeper.names]
            if given and (field.many or name not in keeper.fields) and not (gone.problems or keeper.problems):
                both = keeper.items(name) + given
                fields[name] = [link_to(path) for path in both if path != gone.path] if field.type == "link" else both
            elif given and name == "aliases":
                fields[name] = keeper.items(name) + given
            elif given:
                notes.append(f"{name.capitalize()} of {gone.title}: {', '.join(map(str, given))}")
        own = {key_in(theirs, field) for field in self.kind.fields.values()} | {"title", "name", "tags"}
        extra = {
            key: list(dict.fromkeys(ours.items(key) + theirs.items(key))) for key in LINK_TYPES if theirs.items(key)
        }
        notes += [f"{key}: {theirs.text(key)}" for key in theirs.values if key not in BOOKKEEPING_KEYS | own]
        return Edit(fields=fields, note="\n\n".join(filter(None, notes)) or None, tags=theirs.tags, extra=extra)

    def _repoint_ids(self, editor: Editor, gone: Record, keeper: Record) -> None:
        """Frontmatter may name a record by its id, which moving a note would not change."""

        def sources(reader: Reader) -> set[str]:
            records = (
                each for kind in self._kinds.by_name.values() for each in linking_to(kind, reader.all(kind))[gone.path]
            )
            return {each.path for each in records} | {link.source for link in reader.graph.incoming(gone.path)}

        def repointed(item: str) -> str:
            return (
                keeper.id if len(name := target_in_field(item)) >= 8 and gone.id.startswith(name.casefold()) else item
            )

        for path in sorted(editor.read(sources)):
            if not self._access.library.tree.is_extra(path) and path != gone.path:
                document = editor.change.document(path)
                for key, value in document.header.values.items():
                    items = list(map(repointed, document.header.items(key)))
                    if items != document.header.items(key):
                        document.set_fields({key: items[0] if isinstance(value, str) else list(dict.fromkeys(items))})
                editor.change.write(path, document.dump())


def _facts_about(reader: Reader, contacts: list[Record]) -> list[Fact]:
    names = sorted({name for contact in contacts for name in contact.names})
    linking = {link.source for contact in contacts for link in reader.graph.incoming(contact.path)}
    named = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    plain = LISTED & ~Condition(f"coalesce(n.category, '') {IN_LIST}", (as_list(reader.kinds.by_name),))
    return [
        fact
        for fact in reader.table.select(plain)
        if fact.path in linking or folded(fact.entity or "") in names or named.search(folded(fact.text))
    ][:MOST_FACTS]


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"\w+", fold(name)) if word not in _LEGAL_FORMS]


def _emails(contact: Record) -> set[str]:
    return set(map(folded, contact.items("email")))


def _likeness(one: Record, other: Record) -> str | None:
    if len({each.fields["type"] for each in (one, other) if "type" in each.fields}) > 1:
        return None
    if _emails(one) & _emails(other):
        return "the same email"
    names = [(_words(first), _words(second)) for first in one.names for second in other.names]
    if any(first and sorted(first) == sorted(second) for first, second in names):
        return "the same name"
    are_colleagues = set(one.items("organisation")) & set(other.items("organisation"))
    if _emails(one) and _emails(other) and not are_colleagues:
        return None
    for first, second in (sorted(pair, key=lambda words: len("".join(words))) for pair in names if all(pair)):
        if len(first) > 1 and first[-1] == second[-1] and second[0].startswith(first[0]):
            return "one name is short for the other"
        if len(first) == 1 and first[0] == second[0] and are_colleagues:
            return "the same first name, in one organisation"
        if SequenceMatcher(None, " ".join(first), " ".join(second)).ratio() >= _ALIKE_FROM:
            return "nearly the same name"
    return None
