"""Works out which memory belongs to a checkout, of the memory that release 0.2.0 filed by first commit."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vault_indexer import places
from vault_indexer.notes.projects import EARLIER_ID_CHARS, Project, id_for
from vault_indexer.projects.checkouts import Checkout
from vault_indexer.system.birth import birth_of

_HALF = EARLIER_ID_CHARS // 2


def earlier_name(name: str) -> str:
    """Format 2 named a project by only the last two parts of its remote."""
    return "/".join(name.split("/")[-2:])


def id_after_split(id: str, name: str) -> str:
    """The id that `projects split` gives the lines which carry this name. A second split leaves it as it is."""
    return id[:_HALF] + id_for(earlier_name(name))[:_HALF]


def earlier_ids(checkout: Checkout, commits: list[str], names: list[str]) -> list[str]:
    """The ids under which 0.2.0 may have filed a checkout's memory. Its first commit may have changed since."""
    ids = [each[:EARLIER_ID_CHARS] for each in (*commits, _key_of(checkout), *_as_last_seen(checkout).ids)]
    return list(dict.fromkeys([*ids, *(id_after_split(id, name) for id in ids for name in names)]))


def is_named(filed: Project, name: str) -> bool:
    """True if lines filed as `filed` carry this name. Before a project had a remote, they had only its last part."""
    return Project(name).is_called(filed.name)


def without_ids_of_others(checkout: Checkout, name: str, ids: list[str], filed: Iterable[Project]) -> list[str]:
    """The ids without those whose lines all name another checkout that 0.2.0 saw. Other names may be former names."""
    own_name, own_file = _as_last_seen(checkout).name, _folder() / _key_of(checkout)
    others = (_read(file)[1] for file in _folder().glob("*") if file != own_file)
    theirs = {f"{each.name}@{id}" for each in others for id in each.ids if id in ids and each.name != own_name}
    used, ours = set(), set()
    for each in filed if theirs else ():
        used.add(each.key)
        # With no remote on either side, the first commit still decides.
        if each.mark not in theirs or is_named(each, name) or "/" not in name + each.name:
            ours.add(each.key)
    return [each for each in ids if each in ours or each not in used]


def _as_last_seen(checkout: Checkout) -> Project:
    """The checkout's project as 0.2.0 recorded it. The project is empty if another repository was in that place."""
    stamp, project = _read(file := _folder() / _key_of(checkout))
    with suppress(OSError):
        if stamp == checkout.stamp() or 0 < birth_of(str(checkout.git_folder)) <= file.stat().st_mtime_ns:
            return project
    return Project("")


def _read(file: Path) -> tuple[object, Project]:
    with suppress(OSError, ValueError, TypeError):
        stamp, name, ids = json.loads(file.read_bytes())
        return stamp, Project(str(name), tuple(map(str, ids)))
    return None, Project("")


def _folder() -> Path:
    """Release 0.2.0 kept a file here for each checkout that it had seen."""
    return Path(places.user_state_folder(), "checkouts")


def _key_of(checkout: Checkout) -> str:
    return places.vault_key(str(checkout.git_folder))
