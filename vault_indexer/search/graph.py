"""Links between notes, followed in both directions, among the notes that an audience may see."""

from collections import deque
from dataclasses import dataclass
from functools import cache

from vault_indexer.index.catalog import IN_LIST, Catalog, as_list
from vault_indexer.index.schema import ID_PREFIX_CHARS
from vault_indexer.notes.fact import PLAIN_LINK
from vault_indexer.notes.links import name_of, resolve
from vault_indexer.search.audience import Audience

MAX_NODES = 2000


@dataclass(frozen=True)
class Link:
    """From `line` of the note `source` to the note `target`, which is None if `written` names no note."""

    type: str
    source: str
    line: int
    target: str | None
    written: str


@dataclass(frozen=True)
class Node:
    path: str
    id: str | None
    distance: int


@dataclass(frozen=True)
class Subgraph:
    """`truncated` if it would have held more than MAX_NODES."""

    nodes: list[Node]
    links: list[Link]
    truncated: bool = False


class Graph:
    def __init__(self, catalog: Catalog, audience: Audience) -> None:
        self._db, self._audience = catalog.db, audience
        self.named = cache(self._named)

    def _named(self, name: str) -> list[str]:
        seen = self._audience.condition("scope")
        rows = self._db.execute(
            f"SELECT path FROM notes WHERE name = ? AND {seen.sql} ORDER BY 1", (name, *seen.values)
        )
        return [path for (path,) in rows]

    def id_of(self, path: str) -> str | None:
        seen = self._audience.condition("scope")
        row = self._db.execute(
            f"SELECT fact_id FROM notes WHERE path = ? AND {seen.sql}", (path, *seen.values)
        ).fetchone()
        return row[0] if row else None

    def resolve(self, kind: str, written: str, source: str) -> str | None:
        """A typed link names a fact by its id, or any note as a wikilink does."""
        if kind != PLAIN_LINK:
            start, seen = written.casefold(), self._audience.condition("scope")
            end = start + "\U0010ffff" * (len(start) >= ID_PREFIX_CHARS)
            query = f"SELECT path FROM notes WHERE fact_id BETWEEN ? AND ? AND {seen.sql} ORDER BY fact_id, path"
            if row := self._db.execute(query, (start, end, *seen.values)).fetchone():
                return str(row[0])
        return resolve(written, source, self.named)

    def outgoing(self, path: str) -> list[Link]:
        return self._links("n.path = ?", path)

    def every_link(self) -> list[Link]:
        return self._links("l.name != ?", "")

    def mentioning(self, *names: str) -> list[Link]:
        """The links whose target has one of these file names or ids, whichever note they turn out to mean."""
        return self._links(f"l.name {IN_LIST}", as_list(names))

    def incoming(self, path: str) -> list[Link]:
        fact_id = self.id_of(path) or ""
        prefixes = [fact_id[:length] for length in range(ID_PREFIX_CHARS, len(fact_id))]
        return [link for link in self.mentioning(name_of(path), fact_id, *prefixes) if link.target == path]

    def around(self, start: str, depth: int, kinds: frozenset[str], goal: str | None = None) -> Subgraph:
        """Breadth first. With a `goal`, only a shortest way there, which is empty if there is none."""
        reached: dict[str, tuple[int, Link | None]] = {start: (0, None)}
        links: dict[Link, None] = {}
        queue, truncated = deque([start]), False
        while queue and goal not in reached:
            path = queue.popleft()
            distance = reached[path][0] + 1
            for link in self.outgoing(path) + self.incoming(path) if distance <= depth else ():
                if not link.target or (kinds and link.type not in kinds):
                    continue
                other = link.target if link.source == path else link.source
                if other not in reached and not goal and len(reached) >= MAX_NODES:
                    truncated = True
                    continue
                links[link] = None
                if other not in reached:
                    reached[other] = distance, link
                    queue.append(other)
        paths, found = (list(reached), list(links)) if goal is None else _way_back(reached, goal)
        return Subgraph([Node(path, self.id_of(path), reached[path][0]) for path in paths], found, truncated)

    def _links(self, where: str, value: str) -> list[Link]:
        seen = self._audience.condition("l.scope")
        rows = self._db.execute(
            "SELECT l.type, n.path, l.line, l.target FROM links l JOIN notes n ON n.id = l.note "
            f"WHERE {where} AND {seen.sql} ORDER BY n.path, l.line, l.rowid",
            (value, *seen.values),
        ).fetchall()
        return [
            Link(kind, path, line, self.resolve(kind, written, path), written) for kind, path, line, written in rows
        ]


def _way_back(reached: dict[str, tuple[int, Link | None]], goal: str) -> tuple[list[str], list[Link]]:
    if goal not in reached:
        return [], []
    paths, links = [goal], []
    while link := reached[paths[-1]][1]:
        links.append(link)
        paths.append(link.source if link.target == paths[-1] else link.target or "")
    return paths[::-1], links[::-1]
