"""The vault as a step sees it before it plans, with no lock held."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

from vault_indexer.errors import Busy, Conflict, ModelUnavailable
from vault_indexer.index.catalog import Condition, Quote
from vault_indexer.index.schema import key_of
from vault_indexer.memory import leaks
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.notes.fact import When
from vault_indexer.notes.header import Header
from vault_indexer.notes.inline import meaning_of, scopes_in
from vault_indexer.notes.layout import ARCHIVE, TRANSCRIPTS, date_of, folder_category
from vault_indexer.notes.splice import NewValue
from vault_indexer.notes.text import digest, shortened
from vault_indexer.records.kinds import load_kinds
from vault_indexer.search.fact_table import LISTED, Fact, FactTable
from vault_indexer.search.filters import in_source
from vault_indexer.search.validity import Validity
from vault_indexer.settings import Settings
from vault_indexer.upkeep.lead_ins import with_lead_ins

if TYPE_CHECKING:
    from vault_indexer.models.embedder import Vectors

# OpenClaw's own summaries of the logs.
_GENERATED = "memory/dreaming/"


@dataclass(frozen=True, eq=False)
class Held:
    """A fact as it was surveyed. `start` is None if it has no date, and `digest` is that of its file."""

    fact: Fact
    header: Header
    digest: str

    @cached_property
    def start(self) -> When | None:
        return when(self.fact.valid_from or self.header.text("date") or self.fact.created)

    @cached_property
    def order(self) -> tuple[float, str]:
        """The oldest first, alike on every device."""
        return self.start.seconds if self.start else float("-inf"), self.fact.id

    @cached_property
    def confirmed_day(self) -> str:
        confirmed = when(self.fact.confirmed)
        return confirmed.day if confirmed else ""

    @cached_property
    def last_day(self) -> str:
        """When it was last written, confirmed or used. Empty if it has no date."""
        created = when(self.fact.created) or self.start
        return max(created.day if created else "", self.confirmed_day)

    @property
    def importance(self) -> float:
        """OpenClaw's scale of 1 to 10 is read too."""
        written = self.fact.importance
        return 0.5 if written is None else min(written / 10 if written > 1 else written, 1)

    @property
    def quoted(self) -> str:
        return f"{self.fact.path}: {brief(self.fact.text)}"

    def take(self, change: Change) -> str:
        """Raises Refused if its file is not as it was surveyed, or could not be committed."""
        path = self.fact.path
        data = change.original(path)
        if data is None or digest(data) != self.digest or change.read(path) is None:
            raise Conflict(f"{path} was edited meanwhile, and waits for the next run")
        leaks.require_no_secret(path, data)
        return path

    def stamp(self, change: Change, values: dict[str, NewValue | None]) -> None:
        document = change.document(self.take(change))
        document.set_fields(({} if document.header.text("id") else {"id": self.fact.id}) | values)
        change.write(self.fact.path, document.dump())

    def add_to(self, change: Change, key: str, items: Sequence[str]) -> None:
        header = change.document(self.take(change)).header
        before = header.tags if key == "tags" else header.items(key)
        if new := [item for item in dict.fromkeys(items) if item.casefold() not in map(str.casefold, before)]:
            self.stamp(change, {key: new[0] if key == "supersedes" and len(before + new) == 1 else before + new})


@dataclass
class Survey:
    """`notes` are for the user: what a step could not do, and why."""

    access: Access
    today: date
    notes: list[str] = field(default_factory=list)

    @property
    def settings(self) -> Settings:
        return self.access.library.settings

    @cached_property
    def every_fact(self) -> list[Held]:
        """In whatever state, the oldest first. Only those in the memory's own folders are maintenance's to touch."""

        def read(table: FactTable) -> list[Held]:
            digests = dict(table.catalog.db.execute("SELECT path, digest FROM notes WHERE fact_id NOT NULL"))
            found = table.with_headers(LISTED & Condition("NOT n.disputed AND n.warnings IS NULL"))
            return [Held(fact, header, digests[fact.path]) for fact, header in found if _is_in_memory(fact.path)]

        return sorted(self.access.facts(read, Validity.parse(everything=True, today=self.today)), key=lambda h: h.order)

    @cached_property
    def current(self) -> list[Held]:
        """Without records, and without any whose lines have scopes of their own, which cannot be judged as one."""
        plain = (held for held in self.every_fact if held.fact.category not in self.record_kinds)
        return [held for held in plain if held.fact.state == "current" and not scopes_in(held.fact.text)]

    @cached_property
    def record_kinds(self) -> set[str]:
        kinds = load_kinds(self.access.library.config)
        return {*kinds.by_name, *kinds.problems}

    def log_entries(self, since: date | None = None) -> list[Quote]:
        """Of the daily logs that have no dispute, the oldest first."""
        library = self.access.library
        is_dated = Condition("n.fact_id IS NULL AND NOT n.disputed AND n.date >= ?", ((since or date.min).isoformat(),))
        entries = self._entries(is_dated & in_source("memory", library.layout()))
        logs = set(filter(_is_log, {entry.path for entry in entries}))
        return sorted(with_lead_ins(e for e in entries if e.path in logs), key=lambda entry: entry.date or "")

    @cached_property
    def logs(self) -> dict[str, list[Quote]]:
        """The entries of each daily log that could be read and has no dispute, by its path."""
        library = self.access.library
        which = Condition("n.fact_id IS NULL AND n.skipped IS NULL") & in_source("memory", library.layout())
        query = f"SELECT n.path, n.disputed FROM notes n WHERE {which.sql}"
        paths = library.read(lambda snapshot: snapshot.catalog.db.execute(query, which.values).fetchall())
        logs: dict[str, list[Quote]] = {path: [] for path, disputed in paths if _is_log(path) and not disputed}
        waiting = (path for path, disputed in paths if disputed and _is_log(path))
        self.notes += [f"{path} waits until its dispute is settled; see `vault conflicts`" for path in waiting]
        for entry in self.log_entries():
            logs.setdefault(entry.path, []).append(entry)
        return logs

    def transcript_entries(self) -> list[Quote]:
        library = self.access.library
        if not (copied := library.copy_transcripts()):
            return []
        self.notes += copied.problems
        return self._entries(Condition("n.path GLOB ?", (f"{TRANSCRIPTS}/*",)))

    def vectors(self, texts: Sequence[str]) -> "dict[str, Vectors]":
        """For those of the texts that are one entry of some note. Without a model there are none."""
        library = self.access.library
        if not texts or not library.embedding.model.enabled:
            return {}
        keys = {text: key_of(meaning_of(text)) for text in texts}
        try:
            _, vectors = library.embedding.ready(library.progress)
            if not all(key in vectors.rows for key in keys.values()):
                library.embedding.embed_backlog(library.progress)
        except (ModelUnavailable, Busy) as error:
            self.notes.append(f"Compared by words only: {error}")
            return {}
        with library.guard:
            held = {text: key for text, key in keys.items() if key in vectors.rows}
            return dict(zip(held, vectors.lookup(list(held.values())), strict=True)) if held else {}

    def _entries(self, which: Condition) -> list[Quote]:
        prose = Condition("e.kind IN ('item', 'paragraph')")
        return self.access.library.read(lambda snapshot: snapshot.catalog.quotes_where(which & prose))


def when(written: str | None) -> When | None:
    with suppress(ValueError):
        return When.parse(written) if written else None
    return None


def brief(text: str, chars: int = 160) -> str:
    line = meaning_of(text[: 4 * chars])
    return shortened(line, chars)


def contrasted(one: str, other: str, chars: int = 80) -> tuple[str, str]:
    """Both in brief, and from near where they part if that would else be cut off."""
    first, second = meaning_of(one), meaning_of(other)
    shared = next((n for n, (a, b) in enumerate(zip(first + "\n", second + "\r", strict=False)) if a != b), 0)
    start = first.rfind(" ", 0, shared - chars // 4) + 1 if shared > chars * 3 // 4 and first != second else 0
    return shortened("…" * bool(start) + first[start:], chars), shortened("…" * bool(start) + second[start:], chars)


def _is_log(path: str) -> bool:
    return bool(date_of(path)) and not path.startswith((ARCHIVE, _GENERATED))


def _is_in_memory(path: str) -> bool:
    return bool(folder_category(path)) or (path.lower().startswith("memory/") and not date_of(path))
