"""Checks of the index itself."""

from collections.abc import Mapping

from vault_indexer.errors import IndexDamaged
from vault_indexer.index.index import Snapshot
from vault_indexer.notes.text import digest
from vault_indexer.view.view import View

_BATCH = 5000


def damage_in(view: View) -> str | None:
    """Reads every entry against its checksum, and says what is wrong, if anything is."""

    def check(snapshot: Snapshot) -> str | None:
        try:
            snapshot.catalog.check()
            ids = [entry_id for (entry_id,) in view.rows("SELECT id FROM entries")]
            for start in range(0, len(ids), _BATCH):
                view.entries().quotes(ids[start : start + _BATCH])
        except IndexDamaged as error:
            return str(error)
        return None

    return view.with_snapshot(check)


def differing_from_index(view: View, files: Mapping[str, bytes]) -> list[str]:
    known = view.with_snapshot(lambda snapshot: snapshot.catalog.known([""]))
    return [
        path for path, each in known.items() if path in files and each.trusted and each.digest != digest(files[path])
    ]
