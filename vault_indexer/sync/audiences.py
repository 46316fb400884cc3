"""Reads a merged note back, and sees that no line has more readers than its authors gave it."""

from collections import defaultdict

from vault_indexer.index.english import STOP_WORDS
from vault_indexer.index.terms import fold, words
from vault_indexer.notes.fact import GLOBAL, SHARED
from vault_indexer.notes.inline import words_of
from vault_indexer.notes.model import Entry
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.scopes import MISTYPED, narrowest, without_scopes
from vault_indexer.sync.units import plain_text

# A new line with this share of the words of a line that it may have replaced is taken for that line, reworded.
_REWORDED_FROM = 0.3
_FOR_THE_OWNER = f"{GLOBAL} & {SHARED}"

_Scopes = dict[str, set[str]]


def with_audiences_kept(merged: list[str], base: list[str], one: list[str], other: list[str]) -> list[str] | None:
    """Adds a scope comment wherever one is needed. None if that does not help."""
    if not any("scope" in line.lower() for version in (base, one, other) for line in version):
        return merged
    wanted = _wanted(*map(_scopes_by_line, (base, one, other)))
    lines = list(merged)
    # One comment may reach further than its line, as in a dispute or a heading. What it opened goes to the owner alone.
    for is_first in (True, False):
        if not (widened := _widened(lines, wanted)):
            return lines
        for entry, scopes in reversed(widened.items()):
            # A path rule is not known here, so `global` is never written out. It could open the line to more readers.
            scope = narrowest(scopes)
            _add_scope(lines, entry, scope if is_first and scope != GLOBAL else _FOR_THE_OWNER)
    return None if _widened(lines, wanted) else lines


def _add_scope(lines: list[str], entry: Entry, scope: str) -> None:
    comment = f"<!-- scope: {scope} -->"
    if entry.kind == "code":
        lines[entry.start_line - 1 : entry.start_line - 1] = ["", comment]
    else:
        number = next(n for n in range(entry.start_line - 1, entry.end_line) if _name(lines[n]))
        lines[number] = f"{lines[number].rstrip()} {comment}"


def _wanted(base: _Scopes, one: _Scopes, other: _Scopes) -> _Scopes:
    """The scopes that each line may have. Equal lines are not told apart, and may have any of theirs."""
    wanted = {}
    for line in one.keys() | other.keys():
        given = [side[line] for side in (one, other) if line in side]
        changed = [scopes for scopes in given if scopes != base.get(line)] or given
        is_contested = line in base and changed[0] != changed[-1]
        wanted[line] = {narrowest(changed[0] | changed[-1])} if is_contested else changed[0] | changed[-1]
    for hider, editor in ((one, other), (other, one)):
        replaced = base.keys() - editor.keys()
        own, new = (
            {line: _words(line) for line in side.keys() - base.keys()} if replaced else {} for side in (hider, editor)
        )
        scoped = {line: words for line, words in own.items() if hider[line] != {GLOBAL}}
        for old in replaced:
            versions = [old] if old in hider else _reworded(old, scoped)
            hiding = {scope for line in versions if hider[line] != base[old] for scope in hider[line]}
            for line in _reworded(old, new) if hiding and SHARED not in hiding else ():
                wanted[line] = {narrowest(wanted[line] | hiding)}
    return wanted


def _reworded(old: str, lines: dict[str, set[str]]) -> list[str]:
    """Those of the lines, which come with their words, that may be this one in other words."""
    old_words = _words(old) if lines else set()
    return [line for line, words in lines.items() if len(old_words & words) >= _REWORDED_FROM * len(old_words)]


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
