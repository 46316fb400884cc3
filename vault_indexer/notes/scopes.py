"""Scopes as they are written in a note, and how two combine. Whatever is unclear hides the text."""

import re
from collections.abc import Iterable, Sequence

from vault_indexer.notes.fact import GLOBAL, SHARED
from vault_indexer.notes.inline import SCOPE_ATTEMPT, blank_code

# No reader can ask for this name, so only the owner sees text whose scope is mistyped.
MISTYPED = "(mistyped)"
_JOINER = " & "
_COMMENT = re.compile(r"<!--([^<>]*)-->")
_SPACED_COMMENT = re.compile(r"(?<![ \t])[ \t]*+<!--([^<>]*)-->")
_SCOPE_PART = re.compile(r"\s*+scope *+:\s*+(\S.*)", re.IGNORECASE | re.DOTALL)
_DASHES = re.compile(r"\s*+[-–—]{1,8}\s*+")
_HEADER_LINE = re.compile(r"\s*+$|[\w -]{1,60}:|\s|- |# ?[a-z]")
_SCOPE_KEY = re.compile(r"(?i) *+scope *+::? *+[\"']?([^\"']++)[\"']?\s*+")
_HEADER_LINES = 50


def scopes_in(text: str) -> frozenset[str]:
    """The scopes that the comments in `text` name."""
    if "<" not in text and "%%" not in text:
        return frozenset()
    found: set[str] = set()

    def take(comment: re.Match[str]) -> str:
        named = [part[1].strip().casefold() for part in map(_SCOPE_PART.match, comment[1].split("|")) if part]
        found.update(named)
        return "" if named else comment[0]

    if SCOPE_ATTEMPT.search(_COMMENT.sub(take, blank_code(text))):
        found.add(MISTYPED)
    return frozenset(found)


def without_scopes(text: str) -> str:
    """`text` as it was before it was given a scope."""

    def rest(comment: re.Match[str]) -> str:
        parts = comment[1].split("|")
        kept = [part for part in parts if not _SCOPE_PART.match(part)]
        if len(kept) == len(parts):
            return comment[0]
        return f" <!-- {'|'.join(kept).strip()} -->" if kept else ""

    return _SPACED_COMMENT.sub(rest, text) if "<!--" in text else text


def is_only_a_scope(text: str) -> bool:
    """True for a line that holds a scope comment, mistyped or not, and no words."""
    line = text.strip(" \t\n>")
    attempt = SCOPE_ATTEMPT.match(line)
    return not without_scopes(line).strip() or bool(attempt and len(line[attempt.end() :].split()) <= 2)


def scope_in_broken_header(lines: Sequence[str]) -> tuple[int, str] | None:
    """The line and value of a `scope` key in what was meant as frontmatter, but has lost a fence or a space."""
    found, has_fence = None, False
    for number, line in enumerate(lines[:_HEADER_LINES], 1):
        if _DASHES.fullmatch(line):
            if found or has_fence:
                return found
            has_fence = True
        elif not found and (key := _SCOPE_KEY.fullmatch(line)):
            found = number, key[1].strip().casefold()
        elif not _HEADER_LINE.match(line):
            break
    # With no fence at all, "Scope: the whole shop" is prose.
    return found if found and (has_fence or (lines[found[0] - 1].startswith("scope") and " " not in found[1])) else None


def one_scope(scopes: Iterable[str]) -> str | None:
    """Joins scopes into one name. No reader can ask for a joined name, so only the owner sees text with two scopes."""
    return _JOINER.join(sorted({part for scope in scopes for part in scope.split(_JOINER)})) or None


def narrowest(scopes: Iterable[str]) -> str:
    """A scope that is open only to readers of all of these. Every reader but a shared one sees what is global."""
    names = set(scopes)
    return one_scope(names if SHARED in names else names - {GLOBAL}) or GLOBAL


def only_hide(scopes: frozenset[str]) -> bool:
    """True if none of these scopes widens an audience, so that covering too much text with them is safe."""
    return scopes.isdisjoint((GLOBAL, SHARED))
