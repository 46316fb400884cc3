"""The context that a conversation opens with."""

import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice

from vault_indexer.conversations.state import REQUEST, States
from vault_indexer.errors import UsageError
from vault_indexer.notes.dates import day_label
from vault_indexer.notes.text import shortened, tokens_in
from vault_indexer.recall import blocks, hand_overs
from vault_indexer.recall.hand_overs import HAND_OVER
from vault_indexer.recall.later import Later
from vault_indexer.recall.opening_parts import Line, OpeningParts
from vault_indexer.recall.packing import key_of, key_of_words
from vault_indexer.recall.pieces import Fitted, Piece, each_once, fitted, lines_of, lines_with_sources, size_of
from vault_indexer.recall.reader import Reader, places_of
from vault_indexer.recall.record_lines import TASKS, active_tasks, key_of_block
from vault_indexer.records.kinds import Kinds, load_kinds
from vault_indexer.view.entries import Quote
from vault_indexer.view.view import View

ASKED = "asked for"
_OTHERS = "other people's wishes"
# An agent acts on these parts, so what somebody else asked for or prefers is moved out of them.
_ORDERS = (ASKED, "standing rules")
# In the order given. A part that needs less than its share leaves the rest to the others.
SHARES = {
    ASKED: 6,
    "MEMORY.md": 8,
    "USER.md": 3,
    "hot facts": 4,
    "standing rules": 3,
    "this project": 5,
    _OTHERS: 1,
    "to do": 2,
    "earlier days": 2,
    "yesterday": 2,
    "today": 3,
}
# A subagent has been told what to do, and needs only the rules that it must do it by.
NOT_FOR_SUBAGENTS = (HAND_OVER, TASKS, "USER.md", "to do", "earlier days", "yesterday", "today")
_CITED = ("hot facts", "standing rules", "this project", _OTHERS)
_BRIEF = ("to do", "earlier days", "yesterday", "today")
_MIN_CHARS, _BRIEF_CHARS, _FACTS_LOOKED_UP = 300, 400, 30


@dataclass(frozen=True)
class Part:
    """The size of one part of the opening context.

    `left_out` counts the entries that the budget had no room for. Tokens are estimated from length.
    """

    name: str
    entries: int
    left_out: int
    chars: int
    tokens: int


@dataclass(frozen=True)
class Opening:
    """The context that a conversation opens with. `keys` stand for the entries in it."""

    context: str
    tokens: int
    max_chars: int
    parts: list[Part]
    keys: list[str]


def opening_context(view: View, max_chars: int | None, reader: Reader, without: Collection[str] = ()) -> Opening:
    """`without` names parts to leave out."""
    from vault_indexer.projects.drift_survey import survey

    given, size = reader.given, reader.size
    view, settings, kinds = view.focused, view.library.settings.recall, load_kinds(view.library.config)
    max_chars = settings.context_chars if max_chars is None else max_chars
    if max_chars < _MIN_CHARS:
        raise UsageError(f"a budget of {max_chars} characters holds no entry; give {_MIN_CHARS} or more")
    survey(view.library.root, view.audience.project, view.audience.checkout)
    seen, wanted = set(given), dict[str, list[Piece]]()
    for name, pieces in view.at_once(lambda: _pieces(view, kinds, reader, "MEMORY.md" in without)).items():
        wanted[name] = [] if name in without else each_once(piece for piece in pieces if piece.key not in seen)
        seen.update(piece.key for piece in wanted[name])

    task_chars = 0 if TASKS in without else min(settings.task_chars, max_chars // 3)
    tasks, shown, left_out = active_tasks(view, kinds, task_chars, reader)
    room = blocks.room_in(max_chars)
    if tasks:
        room -= size(tasks) + 1
    if wanted[ASKED]:
        room -= len(blocks.OWN_PREAMBLE) + 1
    last = [] if HAND_OVER in without else hand_overs.hand_overs_for(view, reader.conversation)
    stops = hand_overs.hand_over_lines(last, room // 3, reader)
    stops = [hand_overs.TITLE, *stops] if stops and key_of_block("".join(stops)) not in given else []
    shares = _shared_out(wanted, room - size_of(stops, size), size)
    kept = {name: share.kept for name, share in shares.items()}
    lines = {name: shares[name].lines for name in SHARES} | {HAND_OVER: stops}
    _trace(reader, kept, lines)
    counts = {name: (len(kept[name]), len(wanted[name]) - len(kept[name])) for name in SHARES}
    counts |= {HAND_OVER: (len(stops[1:]), 0), TASKS: (shown, left_out)}
    chars = {name: size_of(text, blocks.IN_CHARS) for name, text in lines.items()} | {TASKS: len(tasks)}
    parts = [Part(name, *counts[name], chars[name], tokens_in(chars[name])) for name in counts]
    quoted = [line for name, text in lines.items() if name != ASKED for line in text]
    context = "\n".join(filter(None, [blocks.context_block(quoted, asked=lines[ASKED]), tasks]))
    keys = [piece.key for pieces in kept.values() for piece in pieces]
    keys += [key_of_block(text) for text in (tasks, "".join(stops[1:])) if text]
    return Opening(context, tokens_in(len(context)), max_chars, parts, keys)


def _trace(reader: Reader, kept: dict[str, list[Piece]], lines: dict[str, list[str]]) -> None:
    """A part may end with a line on what it leaves out, which has no source."""
    for name in SHARES:
        traced = list(lines_with_sources(kept[name]))
        for line, sources in (*traced, *((each, ()) for each in lines[name][len(traced) :])):
            reader.trace(name, line, *sources)
    reader.trace(HAND_OVER, hand_overs.TITLE)


def _pieces(view: View, kinds: Kinds, reader: Reader, host_has_copies: bool) -> dict[str, list[Piece]]:
    found = OpeningParts(view, kinds)
    parts = {
        ASKED: found.asked(),
        "MEMORY.md": found.root_file("MEMORY.md"),
        "USER.md": found.root_file("USER.md"),
        "hot facts": found.hot_facts() + ([] if host_has_copies else found.promoted_facts()),
        "standing rules": found.rules(),
        "this project": found.of_the_project(),
        "to do": found.to_dos(),
        "today": found.day(0),
        "yesterday": found.day(1),
        "earlier days": found.earlier_days(),
    }
    parts = {
        name: [_signed(view, each) for each in lines if each.quote.path not in reader.has_notes]
        for name, lines in parts.items()
    }
    parts[_OTHERS] = [line for name in _ORDERS for line in parts[name] if line.quote.author]
    parts |= {name: [line for line in parts[name] if not line.quote.author] for name in _ORDERS}
    own = view.own_marks()
    facts = {line.quote.id: line.quote for name in _CITED for line in parts[name] if line.quote.is_whole_fact}
    later = Later(view, reader.has_notes)
    since = {id: line for id in islice(facts, _FACTS_LOOKED_UP) if (line := later.on(facts[id]))}
    pieces = {
        name: list(_cited_pieces(name, lines, since))
        if name in (ASKED, *_CITED)
        else [_note_piece(name, line, own) for line in lines]
        for name, lines in parts.items()
    }
    return pieces | {ASKED: _not_yet_logged(view) + pieces[ASKED]}


def _signed(view: View, line: Line) -> Line:
    return Line(view.signed(line.quote), tuple(map(view.signed, line.lead_ins)), line.after and view.signed(line.after))


def _not_yet_logged(view: View) -> list[Piece]:
    """A request holds at once, although it is logged only when its conversation can no longer take it back."""
    project, pieces = view.audience.project, []
    for number, each in enumerate(reversed(States(view.library.root, hurried=True).unwritten(REQUEST))):
        if view.audience.sees(each.scope) and (not each.project or (project and project.reads(each.project))):
            line = blocks.as_asked(date.fromtimestamp(each.at).isoformat(), each.project, each.words)
            pieces.append(Piece(key_of_words(each.words), ("", "", -1 - number), (), line))
    return pieces


def _cited_pieces(part: str, lines: list[Line], since: dict[int, Quote]) -> Iterator[Piece]:
    """The label of a list is on its lead-in. A note's lines stay together, where the first of them would stand."""
    title = () if part == ASKED else (f"## {part.capitalize()}",)
    ranks: dict[str, int] = {}
    for number, line in enumerate(lines):
        quote = line.quote
        first, *rest = *line.lead_ins, quote
        texts = [blocks.with_later(first, since[first.id]) if first.id in since else blocks.cited(first)]
        texts += [_indented(_bare(each), depth) for depth, each in enumerate(rest, 1)]
        rank = number if part == ASKED else ranks.setdefault(quote.path, number)
        place = "", f"{rank:09}", quote.id
        sources = (*(() for _ in title), places_of(first, since.get(first.id)), *map(places_of, rest))
        yield Piece(key_of(quote), place, (*title, *texts[:-1]), texts[-1], *_needs(line), sources=sources)


def _note_piece(part: str, line: Line, own_marks: list[str]) -> Piece:
    """An entry under its note's name. Its own date is given unless one of the lines above it has that."""
    quote, lead_ins, _ = line
    name = quote.path if blocks.may_be_named(quote) else "A note"
    note_day = day_label(None, quote.changed) or quote.date or ""
    heading = " > ".join(blocks.headings_over(quote.headings, note_day))
    titles = [f"## {name}" if note_day in name else f"## {name} ({note_day})", *([f"### {heading}"] if heading else [])]
    texts = [blocks.inert(" ".join(each.split())) for each in titles]
    for depth, each in enumerate((*lead_ins, quote)):
        day = each.date if each.date and each.date not in "".join(texts) else ""
        project = blocks.project_label(each.project) if each.project not in own_marks else ""
        text = _bare(each, ", ".join(filter(None, [day, project])))
        texts.append(_indented(shortened(text, _BRIEF_CHARS) if part in _BRIEF else text, depth))
    place = (quote.date or "") if part == "earlier days" else "", quote.path, quote.id
    listed = () if part in _BRIEF else tuple(blocks.inert(" ".join(each.split())) for each in quote.headings)
    sources = (*((quote.path,) for _ in titles), *map(places_of, (*lead_ins, quote)))
    return Piece(key_of(quote), place, tuple(texts[:-1]), texts[-1], *_needs(line), listed, sources)


def _needs(line: Line) -> tuple[str, str]:
    """The keys of its nearest lead-in, and of the step before it."""
    return key_of(line.lead_ins[-1]) if line.lead_ins else "", key_of(line.after) if line.after else ""


def _bare(quote: Quote, label: str = "") -> str:
    return blocks.inert(f"- {label and f'({label}) '}{blocks.caveat_of(quote)}{blocks.wording(quote)}")


def _indented(text: str, depth: int) -> str:
    return textwrap.indent(text, "  " * depth)


def _shared_out(wanted: dict[str, list[Piece]], room: int, size: blocks.Ruler) -> dict[str, Fitted]:
    """What each part keeps. The parts that need least go first, and leave their spare room to the rest."""
    shares, kept = sum(SHARES.values()), {}
    for name in sorted(SHARES, key=lambda name: size_of(lines_of(wanted[name]), size) / SHARES[name]):
        kept[name] = fitted(wanted[name], room * SHARES[name] // shares, size)
        room, shares = room - size_of(kept[name].lines, size), shares - SHARES[name]
    return kept
