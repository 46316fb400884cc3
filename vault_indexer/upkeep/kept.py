"""The facts that maintenance may touch, the dates that it reads from their frontmatter, and how it edits that."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from vault_indexer.errors import Conflict
from vault_indexer.notes.fact import RECALLED, When
from vault_indexer.notes.fields import NewValue
from vault_indexer.notes.header import Header
from vault_indexer.notes.layout import ARCHIVE, date_of, folder_category
from vault_indexer.notes.text import digest
from vault_indexer.records.kinds import load_kinds
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.view import View
from vault_indexer.write import leaks
from vault_indexer.write.change import Change

_ANY = FactFilter()


def kept_facts(view: View, which: FactFilter = _ANY) -> list[tuple[Fact, Header]]:
    """The facts and records in the memory's own folders, in whatever state. The oldest comes first on every device."""
    view, kinds = view.with_ended, record_kinds(view)

    def read() -> list[tuple[Fact, Header]]:
        sound = replace(which, is_filed=True, is_sound=True)
        facts = view.facts.with_headers(replace(sound, is_fact=True))
        records = view.facts.with_headers(replace(sound, is_fact=False, categories=kinds))
        return [(fact, header) for fact, header in reversed(facts + records) if _is_in_memory(fact.path)]

    return view.at_once(read)


def current_facts(view: View, which: FactFilter = _ANY) -> list[tuple[Fact, Header]]:
    return only_current(view, kept_facts(view, which))


def only_current(view: View, facts: Sequence[tuple[Fact, Header]]) -> list[tuple[Fact, Header]]:
    """The current facts, without records, and without facts that have lines of differing scopes."""
    kinds = record_kinds(view)
    return [
        (fact, header)
        for fact, header in facts
        if fact.state == "current" and fact.category not in kinds and not fact.line_scopes
    ]


def record_kinds(view: View) -> set[str]:
    kinds = load_kinds(view.library.config)
    return {*kinds.by_name, *kinds.problems}


def day_in(header: Header, key: str) -> str:
    """The day in a key of the frontmatter, or an empty string if the key has no date."""
    with suppress(ValueError):
        return When.parse(header.text(key) or "").day
    return ""


def last_said(header: Header) -> str:
    """The day on which a fact was last written or confirmed. Empty if it has no date."""
    written = day_in(header, "created") or day_in(header, "valid_from") or day_in(header, "date")
    return max(written, day_in(header, "confirmed"))


def last_touched(header: Header) -> str:
    return max(last_said(header), day_in(header, RECALLED))


def take(change: Change, fact: Fact) -> str:
    """Returns the path of a fact that may be edited. Raises VaultError if the file has changed or holds a secret."""
    data, listed = change.original(fact.path), change.view.notes.at(fact.path)
    if data is None or not listed or digest(data) != listed.digest or change.read(fact.path) is None:
        raise Conflict(f"{fact.path} was edited meanwhile, and waits for the next run")
    leaks.require_no_secret(fact.path, data)
    return fact.path


def stamp(change: Change, fact: Fact, values: dict[str, NewValue | None]) -> None:
    take(change, fact)
    change.set_fields(fact, values)


def add_to(change: Change, fact: Fact, key: str, items: Sequence[str]) -> None:
    header = change.document(take(change, fact)).header
    before = header.tags if key == "tags" else header.items(key)
    if new := [item for item in dict.fromkeys(items) if item.casefold() not in map(str.casefold, before)]:
        stamp(change, fact, {key: new[0] if key == "supersedes" and len(before + new) == 1 else before + new})


def archive_path(change: Change, fact: Fact) -> str:
    """A free path in the archive, or back out of it."""
    path = change.new_path(fact.path.removeprefix(ARCHIVE) if fact.path.startswith(ARCHIVE) else ARCHIVE + fact.path)
    return path if change.read(path) is None else f"{path[:-3]}-{digest(change.original(fact.path) or b'')[:8]}.md"


def _is_in_memory(path: str) -> bool:
    return bool(folder_category(path)) or (path.lower().startswith("memory/") and not date_of(path))
