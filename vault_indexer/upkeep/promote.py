"""`promote`: keeps a marked section of MEMORY.md filled with the most important facts that somebody meant to keep."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from vault_indexer.errors import GitError, Refused
from vault_indexer.history.git import Repository
from vault_indexer.notes import declined
from vault_indexer.notes.document import Document, Splice, removing
from vault_indexer.notes.fact import GLOBAL, ID_PREFIX_CHARS, LIFETIMES, SHARED, wording_hash
from vault_indexer.notes.inline import words_of
from vault_indexer.notes.links import links_from_root
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.promoted import (
    END,
    MEMORY_FILE,
    MEMORY_LINES,
    START,
    FactCopy,
    can_be_copied,
    copies_in,
    copy_of,
    is_private,
    placed_marker,
)
from vault_indexer.notes.text import count
from vault_indexer.upkeep.ageing import worth
from vault_indexer.upkeep.kept import last_said
from vault_indexer.upkeep.meant import Meant, importance_of
from vault_indexer.upkeep.mending import mendings
from vault_indexer.upkeep.suggestion import StepContext, Suggestion, cited
from vault_indexer.view.facts import Fact
from vault_indexer.view.view import View
from vault_indexer.write import leaks
from vault_indexer.write.change import Change
from vault_indexer.write.files import Files

_SECTION = f"## Promoted facts {START}\n\n{END}"
_LEAST_IMPORTANCE = 0.3
_LISTED = 20
_Copier = Callable[[Fact], FactCopy]


def promote(context: StepContext) -> Iterator[Suggestion]:
    view, meant = context.view, Meant(context.view)
    eligible = [
        (fact, header) for fact, header in context.current if _is_eligible(fact) and meant.includes(fact, header)
    ]
    eligible.sort(key=lambda each: (worth(view.today, *each), last_said(each[1])))
    ranked = _without_ignored(context, [fact for fact, _ in reversed(eligible)])
    _fill(context, ranked, trial := Change.on(view))
    if trial.edits:
        summary = f"Bring the promoted facts in {MEMORY_FILE} up to date"
        yield Suggestion("promote", summary, partial(_fill, context, ranked))
    yield from mendings(view)


def _is_eligible(fact: Fact) -> bool:
    lifetime = LIFETIMES[fact.decay]
    is_lasting = not lifetime or lifetime >= LIFETIMES["durable"]  # type: ignore[operator]
    is_plain = not is_private(fact.text)
    is_wanted = fact.tier != "cold" and importance_of(fact) >= _LEAST_IMPORTANCE
    return fact.filing == GLOBAL and is_lasting and is_plain and is_wanted and bool(re.fullmatch(r"[\w-]+", fact.id))


def _without_ignored(context: StepContext, facts: list[Fact]) -> list[Fact]:
    """A copy in a file that is committed would carry the words of a fact that git ignores to the remote."""
    root, ignored = context.access.library.root, set[str]()
    memory_file = Files(root).spelled(MEMORY_FILE)
    with suppress(GitError):
        ignored = Repository(root).ignored([memory_file, *(fact.path for fact in facts)]) if facts else ignored
    if not ignored or memory_file in ignored:
        return facts
    context.notes.append(f"Not promoted, since git ignores them and not {memory_file}: {count(len(ignored), 'fact')}")
    return [fact for fact in facts if fact.path not in ignored]


def _fill(context: StepContext, ranked: list[Fact], change: Change) -> None:
    """Fills the promoted section. Copies that stay keep their place, so that two devices' edits seldom clash."""
    path = change.spelled(MEMORY_FILE)
    document = change.document(path)
    copy_for = _copier(change.view, document.lines)
    present = _ours_to_place(document.lines, ranked, copy_for)
    own = [line for number, line in enumerate(document.lines) if number not in present]
    if not any(START in line or END in line for line in own):
        frame = ("\n" if own and own[-1].strip() else "") + _SECTION
        own += frame.splitlines(keepends=True)
    else:
        frame = ""
    placed, listed = declined.markers_in(change.root), {copy.id for copy in present.values()}
    ranked = [fact for fact in ranked if _short_id(fact) in listed or placed_marker(_short_id(fact)) not in placed]
    wanted = _fitting(context, ranked, own, copy_for)
    if not wanted and not present:
        return
    leaks.require_no_secret(path, change.read(path))
    if frame:
        document.append(frame)
    if wanted and _is_shared(context, path, document):
        context.notes.append(f"Nothing is promoted, since that part of {path} is shared and the facts are not.")
        wanted = []
    staying = {copy: number for number, copy in reversed(present.items()) if copy in set(wanted)}
    document.splice(removing(present.keys() - staying.values()))
    marks = [n + (END not in line) for n, line in enumerate(document.lines) if START in line or END in line]
    document.splice([Splice(marks[-1], marks[-1], [copy.line for copy in wanted if copy not in staying])])
    change.write(path, document.dump())
    for short_id in listed | (ids := {copy.id for copy in wanted}):
        change.write(placed_marker(short_id), b"" if short_id in ids else None)


def _ours_to_place(lines: list[str], ranked: list[Fact], copy_for: _Copier) -> dict[int, FactCopy]:
    """The copies that promotion manages. An eligible fact's copy that the user moved out of the section stays."""
    copies = copies_in(lines)
    starts, ends = ([n for n, line in enumerate(lines) if mark in line] for mark in (START, END))
    outside = {copy for n, copy in copies.items() if starts and ends and not starts[0] < n < ends[-1]}
    ids = {copy.id for copy in outside}
    kept = outside.intersection(copy_for(fact) for fact in ranked if _short_id(fact) in ids)
    return {n: copy for n, copy in copies.items() if copy not in kept or starts[0] < n < ends[-1]}


def _short_id(fact: Fact) -> str:
    return fact.id[:ID_PREFIX_CHARS]


def _copier(view: View, lines: list[str]) -> _Copier:
    """A function that makes a fact's copy. In a shared vault every user's host loads it, so it names its author."""
    signed = {copy.id: copy.author for copy in copies_in(lines).values()}

    def copy_for(fact: Fact) -> FactCopy:
        id, author = _short_id(fact), ""
        if view.others.have_written:
            # A user's own copy keeps the author's name that it has, so that two devices do not take turns to change it.
            author = view.with_authors([fact])[0].author or signed.get(id) or view.others.own_name
        return copy_of(id, fact.entity, links_from_root(fact.text, fact.path, view.library.root), author)

    return copy_for


def _fitting(context: StepContext, ranked: list[Fact], own: list[str], copy_for: _Copier) -> list[FactCopy]:
    """The copies that fit beside the user's `own` lines. The budget is for the whole file, as far as hosts read it."""
    chars = context.settings.maintenance.memory_chars - sum(map(len, own)) - 2
    said = {wording_hash(line) for line in own}
    edited = set(re.findall(r"<!-- vault:fact (\S+)", "".join(own)))
    wanted: list[FactCopy] = []
    left_out = []
    for fact in ranked:
        text = " ".join(words_of(fact.text).split())
        copy = copy_for(fact)
        if not text or copy.id in edited or wording_hash(text) in said:
            continue
        if can_be_copied(fact.text) and len(copy.line) + 2 <= chars and len(own) + len(wanted) < MEMORY_LINES:
            wanted.append(copy)
            said.add(wording_hash(text))
            chars -= len(copy.line) + 2
        else:
            left_out.append(fact)
    context.notes += [f"Did not fit: {cited(fact)}" for fact in left_out[:_LISTED]]
    context.notes += [f"Did not fit: {len(left_out) - _LISTED:,} more"] if len(left_out) > _LISTED else []
    return wanted


def _is_shared(context: StepContext, path: str, document: Document) -> bool:
    note = parse_note(path, document.dump(), context.access.library.tree.scope_of(path))
    marked = [entry for entry in note.entries if START in entry.text or END in entry.text]
    if any(entry.kind == "code" for entry in marked):
        raise Refused(f"the promoted section of {path} would be inside a code block; close that block")
    return SHARED in (note.scope, *(entry.scope for entry in marked))
