"""The filters that tantivy and FAISS apply themselves: scope, area, day and project."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from vault_indexer.index.catalog import ENTRY_TO_NOTE, IN_LIST, NOTE_TO_ENTRIES, Catalog, as_list

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from vault_indexer.index.vectors import VectorIndex

_KEPT_MASKS = 24


class Facets(NamedTuple):
    """An entry must have one of the scopes, areas and projects, and be dated within the days. None allows all."""

    scopes: frozenset[str] | None = None
    areas: frozenset[str] | None = None
    days: tuple[date, date] | None = None
    projects: frozenset[str] | None = None

    def conditions(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """SQL over `e` (entries) and `n` (notes) with its parameters, for each facet that is set."""
        if self.scopes is not None:
            yield f"e.scope {IN_LIST}", (as_list(sorted(self.scopes)),)
        if self.areas is not None:
            yield f"n.area {IN_LIST}", (as_list(sorted(self.areas)),)
        if self.projects is not None:
            yield f"e.project {IN_LIST}", (as_list(sorted(self.projects)),)
        if self.days:
            yield "e.date BETWEEN ? AND ?", (self.days[0].isoformat(), self.days[1].isoformat())


@dataclass
class _Mask:
    """The rows among the vectors that one facet allows, as of a generation of the catalog."""

    rows: "NDArray[np.bool_]"
    generation: int = 0


class FacetMasks:
    """A bitmap of vector rows for each recent facet. Rows are only ever added, so a match must still be checked."""

    def __init__(self) -> None:
        self._masks: dict[object, _Mask] = {}
        self._basis: object = None

    def rows(self, facets: Facets, catalog: Catalog, epoch: str, vectors: "VectorIndex") -> "NDArray[np.bool_] | None":
        if (basis := (epoch, vectors, vectors.restarts)) != self._basis:
            self._masks, self._basis = {}, basis
        allowed = None
        for condition in facets.conditions():
            rows = self._current(condition, catalog, vectors)
            allowed = rows if allowed is None else allowed & rows
        return allowed

    def _current(
        self, condition: tuple[str, tuple[str, ...]], catalog: Catalog, vectors: "VectorIndex"
    ) -> "NDArray[np.bool_]":
        import numpy as np

        from vault_indexer.index.columns import columns_of

        (sql, values), known = condition, self._masks.pop(condition, None)
        mask, sources = known or _Mask(np.zeros(vectors.size, bool)), []
        if new_keys := vectors.keys_from(len(mask.rows)):
            mask.rows = np.append(mask.rows, np.zeros(len(new_keys), bool))
            with_new_vectors = f"json_each(?) w CROSS JOIN {ENTRY_TO_NOTE} WHERE e.text_key = w.value AND {sql}"
            sources.append((with_new_vectors, (as_list(new_keys), *values)))
        if not known and "n." not in sql:  # A facet of the entries alone is read from its own index.
            sources.append((f"entries e WHERE {sql}", values))
        elif mask.generation != catalog.generation:
            sources.append((f"{NOTE_TO_ENTRIES} WHERE n.generation > {mask.generation} AND {sql}", values))
        for source, its_values in sources:
            [keys] = columns_of(catalog, source, "e.text_key", values=its_values)
            mask.rows[vectors.rows_for(keys)] = True
        mask.generation = catalog.generation
        self._masks[condition] = mask
        if len(self._masks) > _KEPT_MASKS:
            del self._masks[next(iter(self._masks))]
        return mask.rows
