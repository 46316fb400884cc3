"""Lays the notes around one note out in rings, each below the note through which it was reached."""

import math
from collections import defaultdict
from typing import NamedTuple

from vault_indexer.view.links import Subgraph

MOST_DRAWN = 40
WIDTH, HEIGHT = 900, 560
_MARGIN_X, _MARGIN_Y = 150, 40


class Point(NamedTuple):
    x: int
    y: int


def lay_out(graph: Subgraph) -> dict[str, Point]:
    """The nearest notes, since more than a few dozen cannot be read."""
    distances = {node.path: node.distance for node in graph.nodes[:MOST_DRAWN]}
    children, placed = defaultdict(list), set()
    for link in graph.links:
        for parent, child in ((link.source, link.target or ""), (link.target or "", link.source)):
            if child not in placed and distances.get(child) == distances.get(parent, -2) + 1:
                placed.add(child)
                children[parent].append(child)
    points, rings = {}, max(distances.values()) or 1

    def leaves(path: str) -> int:
        return sum(map(leaves, children[path])) or 1

    def place(path: str, start: float, turn: float) -> None:
        angle, radius = start + turn / 2, distances[path] / rings
        x, y = (WIDTH / 2 - _MARGIN_X) * math.cos(angle), (HEIGHT / 2 - _MARGIN_Y) * math.sin(angle)
        points[path] = Point(round(WIDTH / 2 + radius * x), round(HEIGHT / 2 + radius * y))
        for child in children[path]:
            place(child, start, share := turn * leaves(child) / leaves(path))
            start += share

    place(graph.nodes[0].path, 0.3, math.tau)
    return points
