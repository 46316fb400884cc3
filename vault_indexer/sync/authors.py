"""Who wrote each side of a dispute. History is asked, so the note holds nothing that could differ between devices."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import permutations

from vault_indexer.errors import GitError
from vault_indexer.history import log
from vault_indexer.history.git import Repository, literal
from vault_indexer.history.objects import contents
from vault_indexer.notes.text import split_lines
from vault_indexer.secrets.finding import mask_secrets


@dataclass(frozen=True)
class Author:
    """Who made a commit, and when. Plain git names no device, so for its commits `device` is the author's name."""

    device: str
    by: str
    time: datetime

    def __str__(self) -> str:
        return f"{self.device}, {self.time.astimezone():%Y-%m-%d %H:%M}"


def authors_of_texts(repository: Repository, path: str, line: int, texts: tuple[str, ...]) -> tuple[Author | None, ...]:
    """The authors of the dispute that opens at `line`. Each parent of the merge that wrote the line has one side."""
    found: dict[str, Author] = {}
    with suppress(GitError):
        merge = log.last_commits(repository, path, line, line)[line]
        parents = repository.git.rev_parse(f"{merge.commit}^@").split() if merge else []
        for own, other in permutations(parents, 2):
            if not (versions := log.versions_of(repository, path, f"{other}..{own}")):
                continue
            by_version = [
                _text_in(data, texts) for data in contents(repository, [(path, blob) for _, blob in versions])
            ]
            if text := by_version[-1]:
                found[text] = _author(repository, versions[by_version.index(text)][0])
    return tuple(map(found.get, texts))


def authors_of_files(repository: Repository, paths: tuple[str, ...]) -> tuple[Author | None, ...]:
    """The authors of the two versions of a clashing file. Both versions were first written under `paths[0]`."""
    found: dict[str, Author] = {}
    for path in paths:
        with suppress(GitError, IndexError):
            blob = repository.run("hash-object", "--", path).strip()
            options = ["--full-history", "--no-merges", "--format=%H", f"--find-object={blob}"]
            first = repository.git.log(options, "--", literal(paths[0])).split()[-1]
            found[path] = _author(repository, first)
    return tuple(map(found.get, paths))


def author_of_line(repository: Repository, path: str, line: int) -> Author | None:
    with suppress(GitError):
        if last := log.last_commits(repository, path, line, line)[line]:
            return _author(repository, last.commit)
    return None


def _text_in(data: bytes, texts: tuple[str, ...]) -> str | None:
    """The longest of the texts that this version of the note has, since one may be the start of the other."""
    written = "\n".join(["", *split_lines(mask_secrets(data.decode("utf-8-sig", "replace"))), ""])
    return max((text for text in texts if f"\n{text}\n" in written), key=len, default=None)


def _author(repository: Repository, commit_id: str) -> Author:
    [commit] = log.read_log(repository, "-1", start=commit_id)
    return Author(commit.device or commit.author, commit.by, commit.time)
