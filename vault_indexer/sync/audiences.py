"""Sees that no line of a merged note has more readers than its authors gave it."""

from collections import defaultdict

from vault_indexer.notes.disputes import Dispute, find_disputes
from vault_indexer.notes.fact import GLOBAL, SHARED
from vault_indexer.notes.markdown import PROSE, MarkdownNode
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.scopes import MISTYPED, narrowest, scopes_in
from vault_indexer.notes.tree import Part, Tree
from vault_indexer.sync.body import Merged
from vault_indexer.sync.pairing import Pairing
from vault_indexer.sync.units import Unit

_FOR_THE_OWNER = f"{GLOBAL} & {SHARED}"


def scopes_by_line(lines: list[str]) -> list[str]:
    text = "\n".join(lines)
    if "scope" not in text.lower() and not scopes_in(text.replace("`", "")):
        return [GLOBAL] * len(lines)
    return [scope or GLOBAL for scope in parse_note("merged.md", text.encode()).line_scopes(len(lines))]


def given_scopes(units: set[Merged], pairings: list[Pairing]) -> dict[Merged, str]:
    """The widest scope that each unit may have: the narrowest among the sides that changed its words or its scope."""
    hidden = _hidden_meanwhile(*pairings) | _hidden_meanwhile(*pairings[::-1])
    given = {}
    for each in units:
        base, versions = each.base, [unit for unit in each.sides if unit]
        authors = [unit for unit in versions if not base or (unit.scope, unit.name) != (base.scope, base.name)]
        scopes = {unit.scope for unit in authors or versions}
        given[each] = narrowest(scopes.union(*(hidden.get(unit, ()) for unit in versions)))
    return given


def _hidden_meanwhile(hider: Pairing, editor: Pairing) -> dict[Unit, set[str]]:
    """The units of `editor` that may repeat what `hider` gave a narrower scope, each with those scopes.

    Such a unit is the one in the hidden unit's place. If no unit took that place, any new text but a heading or a log's
    line may be a rewording of the hidden unit.
    """
    hidden: dict[Unit, set[str]] = defaultdict(set)
    by_name: dict[str, set[str]] = defaultdict(set)
    vanished: set[str] = set()
    for old, unit in hider.became.items():
        if old.name and not _is_within(old.scope, unit.scope):
            by_name[old.name].add(unit.scope)
            (hidden[editor.became[old]] if old in editor.became else vanished).add(unit.scope)
    for unit in editor.root.walk() if by_name else ():
        if unit not in editor.origin or unit in editor.guessed:
            hidden[unit] |= by_name[unit.name] | (set() if unit.stamp or unit.level else vanished)
    return hidden


def with_scopes(lines: list[str], first: int, given: list[str | None]) -> list[str] | None:
    """Adds a scope comment to each part that has too many readers where it now stands. None if that is not enough.

    The body starts at line `first`, and `given` has the scope that each line of the body may have.
    """
    given = [None] * first + given
    if not (too_open := _too_open(lines, first, given)):
        return lines
    comments, lines = _comments(Tree(lines, first), given, too_open), list(lines)
    for part, scope in reversed(comments.items()):
        comment = f"<!-- scope: {scope} -->"
        line = lines[part.start].rstrip()
        if part.kind == "code":
            margin = line[: len(line) - len(line.lstrip(" \t>"))] if line.lstrip(" \t>")[:1] in "`~" else ""
            lines[part.start : part.start] = [margin.rstrip(), margin + comment]
            given[part.start : part.start] = [None, None]
        elif part.kind in ("header", "row") and line.endswith("|"):
            lines[part.start] = f"{line[:-1]}{comment} |"
        else:
            lines[part.start] = f"{line} {comment}{lines[part.start][len(line) :]}"
    return None if _too_open(lines, first, given) else lines


def _comments(tree: Tree, given: list[str | None], too_open: set[int]) -> dict[Part, str]:
    """The scope to write on each part. A comment also covers its whole paragraph or dispute, and what its part owns."""
    nodes = [tree.root]
    for node in nodes:
        nodes += node.children
    wholes: list[MarkdownNode | Dispute] = [*(node for node in nodes if node.type in PROSE), *find_disputes(tree.lines)]
    covered = {number: slice(each.start, each.stop) for each in wholes for number in range(each.start, each.stop)}
    comments: dict[Part, str] = {}
    for part in tree.parts:
        if not (part.has_words and (own := set(filter(None, given[part.start : part.stop])))):
            continue
        inherited = next((comments[owner] for owner in part.owners() if owner in comments), None)
        if not too_open.isdisjoint(part.lines) or (inherited and not _is_within(inherited, narrowest(own))):
            scope = narrowest(own.union(filter(None, given[covered.get(part.start, slice(0))])))
            # Path rules are not known here, so `global` is never written out: that could override a rule and open the
            # line to more readers.
            comments[part] = _FOR_THE_OWNER if scope == GLOBAL else scope
    return comments


def _too_open(lines: list[str], first: int, given: list[str | None]) -> set[int]:
    """The lines with words that have more readers than they were given."""
    scopes = enumerate(zip(scopes_by_line(lines), given, strict=False))
    wide = {n for n, (has, may) in scopes if may and not _is_within(has, may) and lines[n].strip("|:- \t")}
    return wide and wide.intersection(n for part in Tree(lines, first).parts if part.has_words for n in part.lines)


def _is_within(scope: str, given: str) -> bool:
    is_for_the_owner = scope == MISTYPED or " & " in scope
    return scope == given or is_for_the_owner or (given == GLOBAL and scope != SHARED)
