"""Pieces of SQL for the ways in which a fact ends something, whatever the time. `view/validity.py` adds the time."""

from collections.abc import Sequence

from vault_indexer.notes.fact import GLOBAL, ID_PREFIX_CHARS, SHARED, SUPERSEDES, WITHDRAWN


def names(newer: str, older: str) -> str:
    """The fact `newer` lists the fact `older` under `supersedes`."""
    return f"EXISTS (SELECT 1 FROM supersessions s WHERE s.note = {newer}.note AND {points_at(older)})"


def points_at(fact: str) -> str:
    """The supersession `s` names this fact."""
    return f"s.prefix = substr({fact}.id, 1, {ID_PREFIX_CHARS}) AND s.target = substr({fact}.id, 1, length(s.target))"


def may_end(scope: str) -> str:
    """The fact `g` may end what has this scope. One audience's note cannot take anything away from another."""
    is_withdrawn = f"SELECT 1 FROM notes WHERE id = g.note AND standing = '{WITHDRAWN}'"
    return f"g.scope IN ({scope}, '{GLOBAL}', '{SHARED}') AND NOT EXISTS ({is_withdrawn})"


def follows_in_timeline(successions: Sequence[tuple[str, str]] = ()) -> str:
    """The fact `g` is a later value for the key of `f`, and `f` does not supersede it."""
    pairs = ", ".join(f"'{new} {old}', '{old} {new}'" for new, old in successions)
    return (
        "g.entity = f.entity AND g.key = f.key AND g.scope = f.scope AND NOT (g.multi OR f.multi) "
        f"AND (g.project_key = f.project_key OR g.project_key || ' ' || f.project_key IN ({pairs})) "
        "AND g.starts >= f.starts AND (g.starts, g.created, g.id) > (f.starts, f.created, f.id) "
        f"AND NOT {names('f', 'g')} "
        # A fact that was corrected by one from before its start never held, and so ends nothing.
        f"AND NOT EXISTS (SELECT 1 FROM supersessions s CROSS JOIN facts h ON h.note = s.note WHERE {points_at('g')} "
        "AND h.starts < g.starts AND (h.entity, h.key, h.scope) = (g.entity, g.key, g.scope))"
    )


def overlap(one: str, other: str) -> str:
    """Two columns name the same entry or part. NULL stands for all of them."""
    return f"coalesce({one} = {other}, TRUE)"


# The fact `f` itself supersedes the line that it cites as its source `d`, and so does not end with that line.
REPLACES_ITS_SOURCE = (
    "EXISTS (SELECT 1 FROM citations o WHERE o.note = f.note AND o.entry = d.entry "
    f"AND o.kind = '{SUPERSEDES}' AND {overlap('o.part', 'd.part')})"
)
