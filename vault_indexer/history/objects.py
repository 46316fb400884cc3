"""Reads and stores git's objects, through the filters that the work tree has, such as git-crypt."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

from vault_indexer.history.git import Repository

_CONVERTING = ("filter", "text", "eol", "working-tree-encoding")
# Up to here, a process for each blob costs a hook or a single write less than importing GitPython would.
_FEW_BLOBS = 20


def files_at(repository: Repository, commit: str | None, paths: Sequence[str]) -> dict[str, bytes]:
    """The content then of those that were plain files."""
    wanted, objects = set(paths), {}
    alike = {repository.name_key(path): path for path in paths}
    for row in filter(None, repository.run("ls-tree", "-r", "-z", commit).split("\0")) if commit and paths else ():
        about, _, path = row.partition("\t")
        if about.startswith("100") and path in wanted:
            objects[path] = about.split()[2]
        elif about.startswith("100") and (on_disk := alike.get(repository.name_key(path))):
            objects.setdefault(on_disk, about.split()[2])
    return as_checked_out(repository, objects)


def as_checked_out(repository: Repository, objects: Mapping[str, str]) -> dict[str, bytes]:
    """The blob of each path as the work tree would have it."""
    return dict(zip(objects, contents(repository, list(objects.items())), strict=True))


def contents(repository: Repository, blobs: Sequence[tuple[str, str]]) -> list[bytes]:
    """For each path and blob id, the bytes after git-crypt, LFS or new line endings."""
    if not blobs:
        return []
    paths = {path for path, _ in blobs}
    converted = paths if repository.converts_line_endings else repository.with_attribute(paths, *_CONVERTING).keys()
    plain = iter(list(each_blob(repository, [blob for path, blob in blobs if path not in converted])))
    return [
        repository.run_bytes("cat-file", "--filters", f"--path={repository.prefix}{path}", blob)
        if path in converted
        else next(plain)
        for path, blob in blobs
    ]


def store(repository: Repository, path: str, data: bytes) -> str:
    """Gives the id of the blob that `git add` would make of this content at this path."""
    return repository.run("hash-object", "-w", f"--path={path}", "--stdin", stdin=data).strip()


def has_text(repository: Repository, commit: str, text: str) -> bool:
    """True if some file of that commit has each line of `text`. The text is never put on a command line."""
    options = ["-l", "--fixed-strings", "--all-match", "--text", "-f", "-"]
    return bool(repository.run_bytes("grep", *options, commit, stdin=text.encode(), accept=(0, 1)))


def each_blob(repository: Repository, ids: Sequence[str]) -> Iterator[bytes]:
    """As they are stored, one at a time."""
    if len(ids) <= _FEW_BLOBS:
        yield from (repository.run_bytes("cat-file", "blob", blob) for blob in ids)
    else:
        with closing(repository.git) as git:
            yield from map(git.read_object, ids)
