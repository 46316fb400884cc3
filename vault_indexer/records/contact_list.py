"""CONTACTS.md, as openclaw-hybrid-memory reads it: organisations as headings, and their people as bullets."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from vault_indexer.errors import UsageError, VaultError
from vault_indexer.notes.fact import folded
from vault_indexer.records import values
from vault_indexer.records.kinds import Kind, matching
from vault_indexer.records.list_files import ListCounts, ListFile
from vault_indexer.records.reading import Record
from vault_indexer.records.writing import Editor, RecordValues, WrittenLink, link_to
from vault_indexer.secrets.finding import mask_secrets

FILE = "CONTACTS.md"


@dataclass(eq=False)
class _Contact:
    """A contact as the vault knows it, with what the file adds to it."""

    title: str
    record: Record | None
    line: int = 0
    emails: list[str] = field(default_factory=list)
    organisations: list["_Contact"] = field(default_factory=list)
    new: dict[str, str] = field(default_factory=dict)
    path: str = ""


class _KnownContacts:
    def __init__(self, records: list[Record]) -> None:
        self.all = [_Contact(each.title, each, emails=list(each.items("email")), path=each.path) for each in records]
        self._by_key: dict[str, list[_Contact]] = defaultdict(list)
        by_path = {each.path: each for each in self.all}
        for contact, record in zip(self.all, records, strict=True):
            contact.organisations = [by_path[path] for path in record.items("organisation") if path in by_path]
            for name in record.names:
                self._by_key[name].append(contact)

    def organisation(self, line: int, name: str) -> _Contact:
        known = (each for each in self._by_key[folded(name)] if _type_of(each) != "person")
        return self._note(next(known, None) or self._add(line, name), {"type": "organisation"})

    def person(self, line: int, employer: _Contact, name: str, email: str, role: str, standing: str | None) -> None:
        """Adds or completes a person. One name in two organisations is two people, unless the address is the same."""
        longer = f"{name} ({employer.title})"
        namesakes = [each for each in self._by_key[folded(name)] if _type_of(each) != "organisation"]
        known = (
            each
            for each in (*self._by_key[folded(longer)], *namesakes)
            if employer in each.organisations
            or folded(email) in map(folded, each.emails)
            or not (each.organisations or (email and each.emails))
        )
        contact = next(known, None) or self._add(line, longer if self._by_key[folded(name)] else name)
        contact.emails += [email] if email and not contact.emails else []
        contact.organisations += [employer] if employer not in contact.organisations else []
        self._note(contact, {"type": "person", "role": role, "standing": standing or ""})

    def _add(self, line: int, title: str) -> _Contact:
        self.all.append(contact := _Contact(title, None, line))
        self._by_key[folded(title)].append(contact)
        return contact

    def _note(self, contact: _Contact, fields: dict[str, str]) -> _Contact:
        known = contact.record.fields if contact.record else {}
        contact.new = {key: value for key, value in fields.items() if value and key not in known} | contact.new
        return contact


def take_in(editor: Editor, kind: Kind, scope: str, file: str | os.PathLike[str] | None) -> ListCounts:
    """Imports the list. No value is replaced, so a correction to a record outlasts the next import."""
    source, left, employer = ListFile(editor.change, file, FILE), [], None
    contacts = _KnownContacts([each for each in editor.read(lambda reader: reader.all(kind)) if each.scope == scope])
    rows = list(_rows(source.lines))
    if not rows:
        raise UsageError(
            f"{source.name} has no contacts; write `## Organisation`, and below it `- Name | email | role`"
        )
    for line, is_heading, cells in rows:
        name, email, role, standing = [*cells, "", "", ""][:4]
        employer = None if is_heading else employer
        try:
            source.check([line - 1])
            name, email = values.one_line("name", name.strip("*_")), re.sub(r"^<|>$", "", email)
            if is_heading:
                employer = contacts.organisation(line, name)
            elif employer:
                email = email and str(values.typed(kind.fields["email"], email))
                role = role and values.one_line("role", role)
                contacts.person(line, employer, name, email, role, matching(standing, kind.fields["standing"].choices))
        except VaultError as error:
            left.append(f"line {line}: {mask_secrets(str(error))}")
    added = updated = 0
    for contact in sorted(contacts.all, key=lambda each: _type_of(each) != "organisation"):
        record, fields = contact.record, dict[str, object](contact.new)
        if contact.emails != (record.items("email") if record else []):
            fields["email"] = contact.emails
        known = record.items("organisation") if record else []
        if paths := [each.path for each in contact.organisations if each.path not in known]:
            fields["organisation"] = [
                link_to(each) if each.endswith(".md") else WrittenLink(each) for each in known + paths
            ]
        if not record:
            contact.path = editor.add(kind, RecordValues(contact.title, fields=fields))[1]
            added += 1
        elif fields:
            editor.update(record, RecordValues(fields=fields))
            updated += 1
    editor.change.describe("import", f"Import contacts: {added} new, {updated} changed")
    return ListCounts(added, updated, left)


def _type_of(contact: _Contact) -> object:
    return contact.new.get("type") or (contact.record and contact.record.fields.get("type"))


def _rows(lines: list[str]) -> Iterator[tuple[int, bool, list[str]]]:
    has_begun = False
    for number, line in enumerate(lines, 1):
        if heading := re.fullmatch(r"\s*##\s+(.+)", line):
            has_begun = True
            yield number, True, [heading[1].strip()]
        # An item inside another, without cells, is a remark on it.
        elif has_begun and (bullet := re.fullmatch(r"(?: ?|(?=.*\|)\s*)[-*+]\s+(.+)", line)):
            yield number, False, [cell.strip() for cell in bullet[1].split("|")]
