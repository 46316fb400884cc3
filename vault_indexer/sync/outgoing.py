"""Checks every object that a push would send, whoever committed it."""

from vault_indexer.errors import Refused
from vault_indexer.history.git import Repository
from vault_indexer.memory.leaks import secrets_in
from vault_indexer.notes.secrets import mask_secrets

_OBJECTS_AT_ONCE = 500


def refuse_secrets(repository: Repository, head: str, remote_head: str | None, tracking: str) -> None:
    listed = repository.run("rev-list", "--objects", head, *(["--not", remote_head] if remote_head else []))
    objects = [row.partition(" ")[::2] for row in listed.split("\n") if row]
    for start in range(0, len(objects), _OBJECTS_AT_ONCE):
        batch = objects[start : start + _OBJECTS_AT_ONCE]
        for (object_id, path), data in zip(batch, repository.objects([each for each, _ in batch]), strict=True):
            if not (found := secrets_in(data)):
                continue
            # One that the remote has already is no reason to stop every sync.
            there = repository.files_at(remote_head, [path]).get(path) if remote_head and path else None
            known = {value for _, value in secrets_in(there)}
            for secret in (secret for secret, value in found if value not in known):
                place = (
                    mask_secrets(f"{path}:{secret.line}")
                    if path
                    else f"a file name or commit message ({object_id[:7]})"
                )
                back = (
                    f"git reset --soft $(git merge-base HEAD {tracking})" if remote_head else "git update-ref -d HEAD"
                )
                raise Refused(
                    f"nothing was pushed: {place} holds a secret ({secret.kind}) in a commit that is not pushed yet. "
                    f"Take those commits apart with `{back}`, which keeps your files; remove the secret; and sync again"
                )
