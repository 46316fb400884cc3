"""Reads whole numbers from many rows of the catalog into arrays."""

from collections.abc import Sequence

import numpy as np

from vault_indexer.index.catalog import Catalog
from vault_indexer.index.key_rows import Integers


def columns_of(catalog: Catalog, source: str, *columns: str, values: Sequence[object] = ()) -> list[Integers]:
    """One text for each column is many times as quick to fetch as a row for each entry, and makes no objects."""
    joined = ", ".join(f"group_concat({each})" for each in columns)
    found = catalog.db.execute(f"SELECT {joined} FROM {source}", values).fetchone()
    return [np.fromstring(text or "", np.int64, sep=",") for text in found]
