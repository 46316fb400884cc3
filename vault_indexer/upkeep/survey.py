"""The vault as a step sees it before it plans, with no lock held."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

from vault_indexer.errors import Busy, Conflict, ModelUnavailable
from vault_indexer.index.terms import key_of
from vault_indexer.memory import leaks
from vault_indexer.memory.access import Access
from vault_indexer.memory.change import Change
from vault_indexer.notes.fact import When
from vault_indexer.notes.header import Header
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.layout import ARCHIVE, date_of, folder_category
from vault_indexer.notes.scopes import scopes_in
from vault_indexer.notes.splice import NewValue
from vault_indexer.notes.text import digest, shortened
from vault_indexer.records.kinds import load_kinds
from vault_indexer.settings import Settings
from vault_indexer.upkeep.lead_ins import with_lead_ins
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact, FactFilter
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

if TYPE_CHECKING:
    from vault_indexer.models.embedder import Vectors

# OpenClaw's own summaries of the logs.
_PROSE = ("item", "paragraph")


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
    def view(self) -> View:
        return View.open(self.access.library, self.access.audience, self.today)

    @cached_property
    def every_fact(self) -> list[Held]:
        """In whatever state, the oldest first. Only those in the memory's own folders are maintenance's to touch."""
        view = self.view.with_ended

        def read() -> list[Held]:
            notes = {note.path: note for note in view.notes.with_ids() if _is_in_memory(note.path)}
            return [
                Held(fact, header, note.digest)
                for fact, header in view.facts.with_headers(FactFilter(is_filed=True, is_sound=True))
                if (note := notes.get(fact.path)) and (note.is_fact or note.category in self.record_kinds)
            ]

        return sorted(view.at_once(read), key=lambda held: held.order)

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
        first_day, paths = (since or date.min).isoformat(), []
        for note in self.view.notes.all():
            is_in_memory = self.view.layout.source_of(note.area) == "memory"
            if is_in_memory and not note.id and _is_log(note.path) and (note.date or "") >= first_day:
                paths += [] if note.disputed else [note.path]
                self.notes += [f"{note.path} waits until its dispute is settled; see `vault conflicts`"] * note.disputed
        entries = self.view.entries(Filter(notes=paths, kinds=_PROSE)).all()
        return sorted(with_lead_ins(entries), key=lambda entry: entry.date or "")

    def transcript_entries(self) -> list[Quote]:
        if not (copied := self.access.library.copy_transcripts()):
            return []
        self.notes += copied.problems
        # The survey's own view may have been refreshed before these copies were made.
        return self.access.view.entries(Filter(sources=("transcripts",), kinds=_PROSE)).all()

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
    return bool(date_of(path)) and not path.startswith(ARCHIVE)


def _is_in_memory(path: str) -> bool:
    return bool(folder_category(path)) or (path.lower().startswith("memory/") and not date_of(path))
