"""What a model reads of a search: many short, dated hits under their notes' paths, where JSON would hold a few."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vault_indexer.notes.dates import day_label
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.speakers import from_another, without_speaker
from vault_indexer.notes.text import count, shortened
from vault_indexer.recall.blocks import caveat_of, headings_over, project_label, request_over
from vault_indexer.search.citing import WHOLE_HITS
from vault_indexer.search.results import Found, Result
from vault_indexer.search.said import newest_talk_first
from vault_indexer.search.snippets import flat, matched_words, snippet

HITS, CHARS = 20, 4000
_WHOLE_CHARS, _THIN_CHARS, _HEADING_CHARS, _LEAD_IN_CHARS = 450, 150, 50, 60
# Below this length, a text says what it does only with its heading.
_SHORT_CHARS = 60
_HOW_TO_ACT = "A hit's id is its fact's, or its note's path followed by its #mark."


@dataclass
class _Hit:
    result: Result
    chars: int
    copies: list[Result] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.chars >= _WHOLE_CHARS


def search_lines(found: Found, results: Sequence[Result], most: int | None, cites: bool) -> str:
    """As many of the `results` as fit. The budget grows only where the agent asks for more than the usual number."""
    hits = _without_copies(results)[:most]
    budget = CHARS * max(most or HITS, HITS) // HITS
    whole = 0 if found.total and found.total > HITS else WHOLE_HITS

    def text_of(shown: list[_Hit]) -> str:
        notes = _by_note(shown, keeps_order=found.total is not None)
        lines = (" ".join(line.split()) for each in notes for line in _note_lines(each))
        return "\n".join([_summary(found, shown, cites), *lines])

    for hit in hits[:whole]:
        hit.chars = _WHOLE_CHARS
    shown = hits[:1]
    while len(shown) < len(hits) and len(text_of(hits[: len(shown) + 1])) <= budget:
        shown = hits[: len(shown) + 1]
    for hit in shown[whole:]:  # Room that is left goes to the best of the others.
        hit.chars = _WHOLE_CHARS
        if len(text_of(shown)) > budget:
            hit.chars = _THIN_CHARS
    return text_of(shown)


def numbered(text: str, first: int, authors: Mapping[str, list[int]]) -> str:
    """An empty line is left out, since the numbers show it. `authors` has other people's lines."""
    whose = {number: f" [{from_another(name)}]" for name, lines in authors.items() for number in lines}
    lines = enumerate(text.split("\n"), first)
    return "\n".join(f"{number}{whose.get(number, '')}: {line}" for number, line in lines if line.strip())


def _summary(found: Found, shown: list[_Hit], cites: bool) -> str:
    if not shown:
        summary = "No entry has all these words." if found.mode == "exact" else "Nothing found."
    elif found.total is None:
        summary = f"The best notes first, and of conversations the newest. {_HOW_TO_ACT}"
    else:
        left = found.total - sum(1 + len(hit.copies) for hit in shown)
        more = f" {left:,} older are not shown: narrow the words, or give `until`." if left > 0 else ""
        summary = (
            f"{count(found.total, 'entry has', 'entries have')} these words, the newest first.{more} {_HOW_TO_ACT}"
        )
    advice = [found.degraded and f"Warning: {found.degraded}.", shown and not cites and "Do not cite the paths."]
    return " ".join([summary, *(each for each in advice if isinstance(each, str))])


def _without_copies(results: Sequence[Result]) -> list[_Hit]:
    hits: dict[object, _Hit] = {}
    for each in results:
        text = meaning_of(each.text, each.table_header or "")
        under = (each.headings[-1:], each.context) if len(text) < _SHORT_CHARS else ()
        key = flat(each.text), under, each.caveat, each.project, each.author
        if key in hits:
            hits[key].copies.append(each)
        else:
            hits[key] = _Hit(each, _THIN_CHARS)
    return list(hits.values())


def _by_note(hits: list[_Hit], keeps_order: bool) -> list[list[_Hit]]:
    """Notes come in the order of their best hits, and within a note so do its headings."""
    hits = hits if keeps_order else newest_talk_first(hits, lambda hit: hit.result)
    notes: dict[str, dict[object, list[_Hit]]] = {}
    for number, hit in enumerate(hits):
        section = number if keeps_order else hit.result.headings
        notes.setdefault(hit.result.path, {}).setdefault(section, []).append(hit)
    return [[hit for section in note.values() for hit in section] for note in notes.values()]


def _note_lines(hits: list[_Hit]) -> Iterator[str]:
    first, above = hits[0].result, ""
    day, project = _day_of(first), project_label(first.project or "")
    if first.is_whole_fact:  # Its path would only repeat its words.
        yield " ".join([f"## Fact {(first.id or '')[:8]}", _label(day, project), _warnings(hits[0]), _words(hits[0])])
        return
    yield f"## {first.path} {_label('' if day in first.path else day, project)}"
    for hit in hits:
        result, under = hit.result, _under(hit.result)
        own_day, own_project = _day_of(result), project_label(result.project or "")
        label = _label(
            "" if own_day == day else own_day,
            "" if own_project == project else own_project or "for any project",
            "" if under == above else under,
        )
        mark, above = result.ref.removeprefix(result.path).replace(f"-L{result.end_line}@", "@"), under
        yield " ".join([mark, label, _warnings(hit), _words(hit)])


def _label(*parts: str) -> str:
    return f"({', '.join(filter(None, parts))})" if any(parts) else ""


def _day_of(result: Result) -> str:
    return day_label(result.date, result.changed)


def _under(result: Result) -> str:
    """The heading, the table's header or the request that a hit needs to be understood."""
    if result.speaker:
        return request_over(result) if result.source == "transcripts" else ""
    above = [*headings_over(result.headings, _day_of(result)), (result.table_header or "").strip("| ")]
    return " > ".join(shortened(flat(each), _HEADING_CHARS) for each in above if each)


def _warnings(hit: _Hit) -> str:
    result = hit.result
    latest = max((each.date for each in hit.copies if each.date), default=None)
    later = f", last on {latest}" if latest and (not result.date or latest > result.date) else ""
    return caveat_of(result) + (f"[{len(hit.copies) + 1} times{later}]" if hit.copies else "")


def _words(hit: _Hit) -> str:
    result = hit.result
    text = without_speaker(result.text) if result.speaker else result.text
    words = snippet(text, matched_words(result.text, result.matches), hit.chars)
    words = f"{result.speaker}: {words}" if result.speaker else words
    if hit.is_whole and result.following:
        return f"{words} {shortened(result.following, _WHOLE_CHARS)}".replace("\n", " - ")
    if not result.context:
        return words
    context = shortened(result.context, _LEAD_IN_CHARS)
    return f"{words} {context}" if words.endswith((":", "：")) else f"{context} > {words}"
