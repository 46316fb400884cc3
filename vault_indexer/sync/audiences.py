"""Reads a merged note back, and sees that no line has more readers than its authors gave it."""

from collections import defaultdict

from vault_indexer.index.terms import fold, words
from vault_indexer.notes.fact import GLOBAL, SHARED
from vault_indexer.notes.inline import words_of
from vault_indexer.notes.model import Entry
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.scopes import MISTYPED, narrowest, one_scope, without_scopes
from vault_indexer.search.english import STOP_WORDS
from vault_indexer.sync.units import plain_text

# A new line with this share of the words of a line that it may have replaced is taken for that line, reworded.
_REWORDED_FROM = 0.3

_Scopes = dict[str, set[str]]


def with_audiences_kept(merged: list[str], base: list[str], one: list[str], other: list[str]) -> list[str] | None:
    """Adds a scope comment wherever one is needed. None if that does not help."""
    if not any("scope" in line.lower() for version in (base, one, other) for line in version):
        return merged
    wanted = _wanted(*map(_scopes_by_line, (base, one, other)))
    if not (widened := _widened(merged, wanted)):
        return merged
    lines = list(merged)
    for entry, scopes in reversed(widened.items()):
        # A path rule is not known here, so `global` is never written out. It could open the line to more readers.
        scope = narrowest(scopes)
        comment = f"<!-- scope: {one_scope([GLOBAL, SHARED]) if scope == GLOBAL else scope} -->"
        if entry.kind == "code":
            lines[entry.start_line - 1 : entry.start_line - 1] = ["", comment]
        else:
            number = next(n for n in range(entry.start_line - 1, entry.end_line) if _name(lines[n]))
            lines[number] = f"{lines[number].rstrip()} {comment}"
    return None if _widened(lines, wanted) else lines


def _wanted(base: _Scopes, one: _Scopes, other: _Scopes) -> _Scopes:
    """The scopes that each line may have. Equal lines are not told apart, and may have any of theirs."""
    wanted = {}
    for line in one.keys() | other.keys():
        given = [side[line] for side in (one, other) if line in side]
        changed = [scopes for scopes in given if scopes != base.get(line)] or given
        is_contested = line in base and changed[0] != changed[-1]
        wanted[line] = {narrowest(changed[0] | changed[-1])} if is_contested else changed[0] | changed[-1]
    for hider, editor in ((one, other), (other, one)):
        hidden = [line for line in base.keys() & hider.keys() - editor.keys() if hider[line] != base[line]]
        new = {line: _words(line) for line in editor.keys() - base.keys()} if hidden else {}
        for old, old_words in zip(hidden, map(_words, hidden), strict=True):
            for line in (line for line in new if len(old_words & new[line]) >= _REWORDED_FROM * len(old_words)):
                if SHARED not in hider[old]:
                    wanted[line] = {narrowest(wanted[line] | hider[old])}
    return wanted


def _widened(lines: list[str], wanted: _Scopes) -> dict[Entry, set[str]]:
    """Each entry that has too many readers, with the scopes that its lines were given."""
    found: dict[Entry, set[str]] = defaultdict(set)
    for entry, scope, line in _lines(lines):
        if line in wanted and not any(_is_within(scope, each) for each in wanted[line]):
            found[entry] |= wanted[line]
    return found


def _is_within(scope: str, given: str) -> bool:
    is_for_the_owner = scope == MISTYPED or " & " in scope
    return scope == given or is_for_the_owner or (given == GLOBAL and scope != SHARED)


def _scopes_by_line(lines: list[str]) -> _Scopes:
    found: _Scopes = defaultdict(set)
    for _, scope, line in _lines(lines):
        found[line].add(scope)
    return dict(found)


def _lines(lines: list[str]) -> list[tuple[Entry, str, str]]:
    """Each line of the body that has words: its entry, its scope and its name."""
    note = parse_note("merged.md", "\n".join(lines).encode())
    names = list(map(_name, lines))  # An overlong line is many entries, and is named only once.
    return [
        (entry, entry.scope or note.scope or GLOBAL, name)
        for entry in note.entries
        if entry.kind != "property"
        for name in names[entry.start_line - 1 : entry.end_line]
        if name
    ]


def _name(line: str) -> str:
    return plain_text(without_scopes(line)) if any(map(str.isalnum, words_of(line))) else ""


def _words(line: str) -> set[str]:
    every = set(words(fold(words_of(line))))
    return every - STOP_WORDS or every
