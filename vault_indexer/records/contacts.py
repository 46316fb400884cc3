"""`vault.contacts`: the directory, and merging two records of one contact."""

import builtins
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations

from vault_indexer.index.terms import fold
from vault_indexer.notes.fact import folded
from vault_indexer.records import contact_list, contact_merging
from vault_indexer.records.list_files import Listed
from vault_indexer.records.reading import Record, RecordReader
from vault_indexer.records.register import Recorded, Register, Shown
from vault_indexer.records.writing import Editor
from vault_indexer.view.facts import LISTED, Fact

MOST_FACTS = 100

_LEGAL_FORMS = frozenset("ab ag as bv co corp gmbh inc llc ltd nv oy plc sa the dr mr mrs ms prof".split())  # noqa: SIM905
_ALIKE_FROM = 0.88
# A word or address that more contacts than this share, such as "bank" or info@, says nothing about any two of them.
_COMMON = 30


@dataclass(frozen=True)
class Directory(Shown):
    """A contact with its `people`, if an organisation, and the newest `facts` that name or link to any of them."""

    people: tuple[Record, ...] = ()
    facts: tuple[Fact, ...] = ()


@dataclass(frozen=True)
class Likeness:
    """Two contacts that may be the same. The first has more fields, and is the one to keep."""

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
        """Gives `keep` the names, fields, notes and incoming links of `other`, and then removes `other`."""
        access, kind = self._access.as_owner(), self.kind

        def plan(editor: Editor) -> tuple[str, str]:
            keeper, gone = editor.read(lambda reader: (reader.find(kind, keep), reader.find(kind, other)))
            contact_merging.merge(access, editor, kind, keeper, gone)
            return keeper.id, keeper.path

        return self._save(plan, dry_run)

    def import_list(self, file: str | os.PathLike[str] | None = None, *, dry_run: bool = False) -> Listed:
        """Adds the people and organisations of a CONTACTS.md, and fills in what known contacts lack."""
        outcome, saved = self._change(
            lambda editor: contact_list.take_in(editor, self.kind, self._access.scope_to_write(None), file), dry_run
        )
        return Listed(**vars(saved), **outcome._asdict())


def _facts_about(reader: RecordReader, contacts: list[Record]) -> list[Fact]:
    names = sorted({name for contact in contacts for name in contact.names})
    linking = {link.source for contact in contacts for link in reader.graph.incoming(contact.path)}
    named = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    return [
        fact
        for fact in reader.view.facts.select(LISTED)
        if fact.category not in reader.kinds.by_name
        and (fact.path in linking or folded(fact.entity or "") in names or named.search(folded(fact.text)))
    ][:MOST_FACTS]


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"\w+", fold(name.partition(" (")[0])) if word not in _LEGAL_FORMS]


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
