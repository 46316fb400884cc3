"""Picks the next sections for a *judge*, the agent or model that reviews the notes, the newest first."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from vault_indexer.notes.layout import folder_category, is_a_report
from vault_indexer.notes.promoted import MEMORY_FILE
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.statements import CONFIDENTIAL
from vault_indexer.notes.text import digest
from vault_indexer.recall import judged
from vault_indexer.upkeep.kept import record_kinds
from vault_indexer.upkeep.lines import heading_of, lines_of, project_of
from vault_indexer.upkeep.meant import JUDGE, REVIEW
from vault_indexer.upkeep.related import ClashFinder, vectors_for
from vault_indexer.upkeep.suggestion import REFUSALS, brief
from vault_indexer.upkeep.verdicts import Named, Verdict
from vault_indexer.view.entries import Outline, Quote
from vault_indexer.view.facts import FactFilter
from vault_indexer.view.view import View

BATCH_CHARS = 20_000
_SECTION_SHARE, _HANDLE_CHARS = 0.2, 8
# How much related lines may add to a section, as a share of its size. Facts and curated lines get more, because they
# have no day, and only related lines tell whether they still hold.
_RELATED_TO_LOGS, _RELATED_TO_KEPT, _LEAST_RELATED_SHARE = 0.15, 0.7, 0.05
_ECHO_SHARE = 0.2
# A judge reads the logs of this many days first, and can then tell what in MEMORY.md is out of date.
_DAYS_BEFORE_CURATED = 3


@dataclass
class Section:
    """A part of a note that is handed to a judge.

    `keys` are recorded once the section is judged. `lines` and `related` are texts by their references.
    """

    note: str
    date: str | None
    heading: str
    keys: list[str]
    lines: dict[str, str]
    related: dict[str, str] = field(default_factory=dict)
    project: str = ""


@dataclass(frozen=True)
class Waiting:
    """The entries of these `kinds`, from the day `since` on, that nobody has judged yet."""

    view: View
    kinds: Sequence[str]
    max_chars: int
    also_judged: Collection[str] = ()
    since: str = ""

    def next_sections(self, already_read: Collection[str], endings: Sequence[Verdict]) -> tuple[list[Section], int]:
        """The sections that fit into one batch, and how many more wait.

        `already_read` has the references that the judge has seen, and `endings` are its verdicts that replace lines.
        """
        vectors, view = vectors_for(self.view), self.view.in_every_project

        def gather() -> tuple[list[Section], int]:
            parts = self._parts()
            taken = list(self._fitting(parts))
            echoes = list(_echoes(ClashFinder(view, vectors, (), already_read), endings, self.max_chars * _ECHO_SHARE))
            is_curated_judged = not any(judged.is_curated(part[0].path) for part in parts)
            if (is_curated_judged or not taken) and (outline := self._outline()):
                return echoes + outline, len(parts)
            sections = [_section(view, part, quotes) for part, quotes in taken]
            # Two lines of the logs are shown together only once: when the older line's section has its turn.
            later = {each.id for part in parts if not _is_fact_or_curated(part[0]) for each in part}
            related = ClashFinder(view, vectors, later, already_read)
            room = max(
                sum(_size(part) * _related_share(part) for part, _ in taken), self.max_chars * _LEAST_RELATED_SHARE
            )
            for section, found in zip(sections, related.to([quotes for _, quotes in taken], room), strict=True):
                section.related = found
            return echoes + sections, len(parts) - len(taken)

        return view.at_once(gather)

    def _parts(self) -> list[list[Outline]]:
        """The sections that have an unjudged entry, the most useful first. Facts that a review made are not judged."""
        view, records = self.view.in_every_project, record_kinds(self.view)
        own = {fact.path for fact in view.facts.select(FactFilter(origins=(JUDGE, REVIEW)))}
        found = (each for kind in self.kinds for each in judged.reviewable(self.view, kind, self.since))
        entries = [each for each in found if each.path not in own and folder_category(each.path) not in records]
        waiting = judged.unjudged(view, entries, self.also_judged)
        days = sorted({each.date for each in entries if each.date and not _is_fact_or_curated(each)}, reverse=True)
        curated_day = min(days[:_DAYS_BEFORE_CURATED], default="")

        def usefulness(first: Outline) -> tuple[bool, str, bool, bool, str]:
            is_curated = judged.is_curated(first.path)
            day = curated_day if is_curated else first.date or ""
            return not first.is_fact, day, not is_curated, not is_a_report(first.path), first.path

        parts = _cut(entries, int(self.max_chars * _SECTION_SHARE))
        unjudged = (part for part in parts if any(each.id in waiting for each in part))
        return sorted(unjudged, key=lambda part: usefulness(part[0]), reverse=True)

    def _fitting(self, parts: list[list[Outline]]) -> Iterator[tuple[list[Outline], list[Quote]]]:
        """The sections that fit. All have one scope, so that a judge cannot carry private words into a wider fact."""
        room, scope = float(self.max_chars), ""
        for part in parts:
            if scope and part[0].scope != scope:
                continue
            if (room := room - _size(part) * (1 + _related_share(part))) < 0 and scope:
                return
            quotes = self.view.in_every_project.entries().quotes([each.id for each in part])
            if not any(quote.caveat == "disputed" for quote in quotes):
                scope = part[0].scope
                yield part, quotes

    def _outline(self) -> list[Section]:
        """The headings of a MEMORY.md that is over its budget, from which a judge picks what moves out."""
        view, budget = self.view, self.view.library.settings.maintenance.memory_chars
        paths = view.notes.at_root(MEMORY_FILE) if judged.LOGS in self.kinds and view.audience.is_owner else []
        if not paths or self.since or (size := len("\n".join((page := view.page(paths[0])).seen_lines))) <= budget:
            return []
        headings = [each for each in page.entries if each.kind in ("section", "heading") and not each.scope]
        if sum(each.text.startswith("# ") for each in headings) == 1:  # A title owns the whole file.
            headings = [each for each in headings if not each.text.startswith("# ")]
        ends = [each.start_line - 1 for each in headings[1:]] + [len(page.lines)]
        lines = {
            reference_to(paths[0], each): f"{each.text} ({sum(map(len, page.seen_lines[each.start_line : end])):,})"
            for each, end in zip(headings, ends, strict=False)
        }
        key = digest("\n".join(["outline", *(each.text for each in headings)]).encode())[:12]
        if not lines or key in self.also_judged or key in judged.recorded(view):
            return []
        heading = (
            f"Outline, with each section's characters. The file has {size:,}, which is over its budget of {budget:,}"
        )
        return [Section(paths[0], None, heading, [key], lines)]


def _echoes(related: ClashFinder, endings: Sequence[Verdict], room: float) -> Iterator[Section]:
    """Sections of further lines like those that the verdicts replaced, since outdated words are often repeated."""
    named = Named(related.view)
    for verdict in endings:
        with suppress(*REFUSALS):  # A line may have been edited since.
            if lines := related.echoes(*named.lines_of(verdict), room / len(endings)):
                yield Section("", None, f"Also out of date, given “{brief(verdict.text, 80)}”?", [], {}, lines)


def _is_fact_or_curated(entry: Outline) -> bool:
    return entry.is_fact or judged.is_curated(entry.path)


def _related_share(part: list[Outline]) -> float:
    return _RELATED_TO_KEPT if _is_fact_or_curated(part[0]) else _RELATED_TO_LOGS


def _cut(entries: list[Outline], chars: int) -> Iterator[list[Outline]]:
    """The entries by section. A long section is cut into pieces, whose borders stay the same as the section grows."""
    for _, section in groupby(sorted(entries, key=attrgetter("scope")), attrgetter("note", "section", "scope")):
        part: list[Outline] = []
        for entry in section:
            if part and _size([*part, entry]) > chars:
                yield part
                part = []
            part.append(entry)
        yield part


def _size(entries: list[Outline]) -> int:
    return sum(each.size + _HANDLE_CHARS for each in entries)


def _section(view: View, part: list[Outline], quotes: list[Quote]) -> Section:
    first, keys = quotes[0], [judged.key_of_entry(each.date, each.text_key, view.audience.home) for each in part]
    project = first.project if len({each.project for each in quotes}) == 1 else ""
    lines = lines_of(view, [each for each in quotes if not CONFIDENTIAL.search(each.text)], project)
    # A turn's heading only repeats its request.
    heading = "" if first.area == "transcripts" else heading_of(first)
    return Section(view.notes.shown_name(first.path), first.date, heading, keys, lines, project=project_of(project))
