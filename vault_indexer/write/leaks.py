"""Keeps secrets out of what is written and committed. Messages name the file and line, never the value."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from typing import IO

from vault_indexer.errors import Refused
from vault_indexer.history.git import Repository
from vault_indexer.history.objects import files_at
from vault_indexer.secrets.finding import ALLOW_MARK, Secret, find_secrets, mask_secrets
from vault_indexer.write.change import Change

CHUNK_BYTES = 4_000_000
# A private key that one chunk cuts through is whole in the next.
_OVERLAP_BYTES = 16_000
# Now and then a line of a credential's ciphertext happens to read like a password with its label.
_CIPHERTEXT = re.compile(rb"-----BEGIN AGE ENCRYPTED FILE-----\s[A-Za-z0-9+/=\s]*-----END AGE ENCRYPTED FILE-----\s*")


def secrets_in(data: bytes | None) -> list[tuple[Secret, str]]:
    if _CIPHERTEXT.fullmatch(data or b""):
        return []
    # Without its zero bytes, a token saved as UTF-16 reads like any other.
    text = (data or b"").replace(b"\0", b"").decode(errors="replace")
    return [(secret, text[secret.start : secret.stop]) for secret in find_secrets(text)]


def require_no_secret(path: str, data: bytes | None) -> None:
    """Refuses to edit a file that holds a secret, since the edit could not be committed."""
    if secrets_in(data):
        raise Refused(f"{path} holds a secret, and is left alone; see `vault doctor`")


def secrets_in_stream(stream: IO[bytes]) -> Iterator[tuple[Secret, str]]:
    """The secrets in a stream, read a chunk at a time. Of a binary file, such as a video, only one chunk is read."""
    lines_before, overlap = 0, b""
    while chunk := stream.read(CHUNK_BYTES):
        data = overlap + chunk
        yield from ((each._replace(line=each.line + lines_before), value) for each, value in secrets_in(data))
        if not overlap and b"\0" in chunk and not chunk.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            return
        overlap = data[-_OVERLAP_BYTES:]
        lines_before += data.count(b"\n") - overlap.count(b"\n")


def leak_in(path: str, found: Iterable[tuple[Secret, str]]) -> str | None:
    """A message that names every line of the file with a secret, or None if the file and its name are clean."""
    if find_secrets(path):
        return f"the name {mask_secrets(path)} holds a secret; rename it"
    if not (kinds := {secret.line: secret.kind for secret, _ in found}):
        return None
    fix = f"remove it, run `vault credential migrate`, or add <!-- {ALLOW_MARK} --> there"
    return f"{path}:{','.join(map(str, kinds))} holds a secret ({', '.join(dict.fromkeys(kinds.values()))}); {fix}"


def secrets_at(repository: Repository, commit: str | None, path: str) -> set[str]:
    return {value for _, value in secrets_in(files_at(repository, commit, [path]).get(path))}


def uncommitted_secrets(repository: Repository, path: str, found: list[tuple[Secret, str]]) -> list[tuple[Secret, str]]:
    """The found secrets that the last commit lacks. Holding the file back would not protect a committed secret."""
    known = secrets_at(repository, repository.head(), path) if found else set()
    return [(secret, value) for secret, value in found if value not in known]


def first_leak(repository: Repository, files: Iterable[tuple[str, bytes | None]]) -> str | None:
    """A message about the first of these files that may not be committed."""
    present = ((path, secrets_in(data)) for path, data in files if data is not None)
    return next(
        filter(None, (leak_in(path, uncommitted_secrets(repository, path, found)) for path, found in present)), None
    )


def vet(change: Change, allow: bool) -> None:
    """Refuses secrets that the change brings in, or with `allow` marks their lines as false alarms."""
    known = {value for edit in change.edits for _, value in secrets_in(edit.before)}
    for path, before, after in change.edits:
        if before is None and find_secrets(path):
            raise Refused(f"the name {mask_secrets(path)} holds a secret; choose another")
        new = [secret for secret, value in secrets_in(after) if value not in known]
        if new and not allow:
            raise Refused(
                f"{path}:{new[0].line} would hold a secret ({new[0].kind}), so nothing was saved; "
                "leave it out, or pass --allow-secret if this is a false alarm"
            )
        if new:
            _mark(change, path, {secret.line for secret in new})


def _mark(change: Change, path: str, numbers: set[int]) -> None:
    document = change.document(path)
    header_lines = document.header.stop
    for number in numbers:
        line = document.lines[number - 1]
        text = line.rstrip("\r\n")
        mark = f" # {ALLOW_MARK}" if number <= header_lines else f" <!-- {ALLOW_MARK} -->"
        document.lines[number - 1] = text + mark + line[len(text) :]
    change.write(path, document.dump())
