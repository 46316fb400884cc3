"""Checks every object that a push would send, whoever committed it."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NoReturn

from vault_indexer.errors import Refused
from vault_indexer.history.git import Repository
from vault_indexer.history.objects import has_text
from vault_indexer.secrets.finding import Secret, mask_secrets
from vault_indexer.write.hand_edits import MAX_FILE_BYTES, TOO_LARGE
from vault_indexer.write.leaks import CHUNK_BYTES, secrets_at, secrets_in, secrets_in_stream

if TYPE_CHECKING:
    from vault_indexer.history.gitpython import Git

_TREE = re.compile(rb"(?:40000|1[0-7]{5}) [^\0]+\0")


def refuse_what_must_stay(repository: Repository, head: str, remote_head: str | None, tracking: str) -> None:
    """Raises Refused for a secret that the remote does not have yet, and for a file that it would not take."""

    def refuse(what: str, cure: str) -> NoReturn:
        back = f"git reset --soft $(git merge-base HEAD {tracking})" if remote_head else "git update-ref -d HEAD"
        raise Refused(
            f"nothing was pushed: {mask_secrets(what)} in a commit that is not pushed yet. "
            f"Take those commits apart with `{back}`, which keeps your files; {cure}"
        )

    with closing(repository.git) as git:
        listed = git.rev_list("--objects", head, ["--not", remote_head] if remote_head else [])
        paths = dict(row.partition(" ")[::2] for row in listed.split("\n") if row)
        sizes = {object_id: git.size_of(object_id) for object_id in paths}
        for object_id in (object_id for object_id, size in sizes.items() if size > MAX_FILE_BYTES):
            refuse(f"{paths[object_id]} {TOO_LARGE}, and is", "then sync again, which leaves that file out")
        found = list(_secrets(git, paths, sizes))
    known: dict[str, set[str]] = {}
    for object_id, secret, value in found:
        # A secret that the remote has already is no reason to stop every sync.
        if (path := paths[object_id]) not in known:
            known[path] = secrets_at(repository, remote_head, path)
        if value not in known[path] and not (remote_head and has_text(repository, remote_head, value)):
            place = f"{path}:{secret.line}" if path else f"a file name or commit message ({object_id[:7]})"
            refuse(f"{place} holds a secret ({secret.kind})", "then sync again, which holds back only that file")
        known[path].add(value)


def _secrets(git: "Git", paths: dict[str, str], sizes: dict[str, int]) -> Iterator[tuple[str, Secret, str]]:
    """The secrets in these objects. Git lists the newest version first, so a prefix of that version is skipped."""
    small = sorted((each for each in paths if sizes[each] <= CHUNK_BYTES), key=paths.__getitem__)
    newer = b""
    for object_id, data in zip(small, map(git.read_object, small), strict=True):
        if not (data.endswith(b"\n") and newer.startswith(data)):
            newer = data
            yield from ((object_id, *found) for found in secrets_in(_without_ids(data, object_id)))
    for object_id in (each for each in paths if sizes[each] > CHUNK_BYTES):
        with git.open_object(object_id) as opened:
            yield from ((object_id, *found) for found in secrets_in_stream(opened))


def _without_ids(data: bytes, object_id: str) -> bytes:
    """A tree object without its raw file ids, whose bytes may read as a password. Other objects stay whole."""
    return re.sub(rb"(?s)\0.{%d}" % (len(object_id) // 2), b"\n", data) if _TREE.match(data) else data
