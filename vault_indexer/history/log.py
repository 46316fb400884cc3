"""Commits as an audit log: how ours are worded, and how any are read back."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from vault_indexer.history.git import Repository, literal
from vault_indexer.notes import declined
from vault_indexer.notes.text import count
from vault_indexer.secrets.finding import mask_secrets

BY_HAND = "hand"
_MAX_FACT_TRAILERS = 20
_FORMAT = "%x00%x00%H%x00%aI%x00 %an%x00 %ae%x00 %s%x00 %(trailers:only,unfold)"


@dataclass(frozen=True)
class Commit:
    """One commit of the vault's history.

    `by` is the front end or agent that made the change, or `hand`. `paths` are added, changed or removed.
    """

    commit: str
    time: datetime
    author: str
    email: str
    by: str
    device: str | None
    action: str | None
    subject: str
    facts: tuple[str, ...]
    scope: str | None
    checkpoint: str | None
    paths: dict[str, str]


def message(subject: str, action: str, by: str, facts: Sequence[str] = (), **more: str | None) -> str:
    """Subjects name ids and counts. They never quote a note, nor a fact's path, which is made of its words."""
    trailers = [
        ("Action", action),
        ("By", by),
        ("Device", _device()),
        *(("Fact", fact) for fact in facts[:_MAX_FACT_TRAILERS]),
    ]
    trailers += [(name.title(), value) for name, value in more.items() if value]
    return f"{_one_line(subject)}\n\n" + "".join(f"Vault-{name}: {_one_line(value)}\n" for name, value in trailers)


def by_hand(files: int) -> str:
    return f"Edit {count(files, 'file')} by hand\n\nVault-Device: {_device()}\n"


def _device() -> str:
    return _one_line(os.uname().nodename.partition(".")[0])


def facts_in(commit_message: str) -> list[str]:
    return re.findall(r"(?m)^Vault-Fact: (.*)$", commit_message)


def action_in(commit_message: str) -> str:
    return "".join(re.findall(r"(?m)^Vault-Action: (.*)$", commit_message))


def read_log(
    repository: Repository,
    *options: str,
    paths: Sequence[str] = (),
    start: str = "HEAD",
    is_by_commit_time: bool = False,
) -> list[Commit]:
    """Newest first, and limited to the vault. A commit has its author's time, unless that of its making is wanted."""
    if not repository.head():
        return []
    fixed = ["-z", "--name-status", "--no-renames", "--relative", "--no-show-signature", "--no-follow"]
    format = _FORMAT.replace("%aI", "%cI") if is_by_commit_time else _FORMAT
    specs = map(literal, repository.names_in_git(paths).values())
    output = repository.git.log(fixed, options, start, "--", *specs, format=format, stdout_as_string=False)
    records = re.split(r"\0{2,}(?=[0-9a-f]{40,64}\0)", output.decode(errors="replace"))
    return [_commit(record.split("\0")) for record in records[1:]]


def life_of_note(repository: Repository, path: str) -> Iterator[Commit]:
    """Newest first, across renames. `git log --follow` would wander off into other facts, which look so alike."""
    start, path = "HEAD", repository.name_in_git(path)
    while commits := read_log(repository, paths=[path], start=start):
        for commit in commits:
            yield commit
            if commit.paths.get(path) == "added" and (earlier := _renamed_from(repository, commit, path)):
                path, start = earlier, commit.commit + "^"
                break
        else:
            return


def last_commits(repository: Repository, path: str, first: int, last: int) -> dict[int, Commit | None]:
    """For each line, the commit that last wrote it, or None if it is not committed."""
    lines: dict[int, str] = {}
    path = repository.name_in_git(path)
    if repository.head() and repository.run("ls-files", "--", literal(path)):
        blame = repository.git.blame("--", path, porcelain=True, M=True, L=f"{first},{last}")
        lines = {int(line): commit for commit, line in re.findall(r"(?m)^([0-9a-f]{40,64}) \d+ (\d+)", blame)}
    commits = {each: read_log(repository, "-1", start=each)[0] for each in set(lines.values()) if each.strip("0")}
    return {line: commits.get(lines.get(line, "")) for line in range(first, last + 1)}


def lines_added(repository: Repository, paths: Mapping[str, str]) -> dict[str, set[str]]:
    """The lines with words that each commit in `paths` added to those files."""
    if not paths:
        return {}
    options = ["--format=%x00%H", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"]
    names = repository.names_in_git(paths.values()).values()
    shown = repository.git.show(options, *paths, "--", *map(literal, names), stdout_as_string=False)
    patches = re.findall(r"(?m)^\0([0-9a-f]+)$([^\0]*)", shown.decode(errors="replace"))
    return {commit: set(re.findall(r"(?m)^\+([ \t]*\S[^\r\n]*)", patch)) for commit, patch in patches}


class Forget(NamedTuple):
    """A commit of `forget`: its time, the tombstones that it names, and each note's text before and after it."""

    at: int
    tombstones: list[str]
    notes: list[tuple[str, str]]


def forgets_in(repository: Repository) -> Iterator[Forget]:
    """Read by one plain process, since a hook may be the first to ask."""
    options = ["--format=%x00%at", "--patch", "--unified=9999999", "--no-renames", "--relative", "--full-history"]
    plain = ["--no-color", "--no-ext-diff", "--no-show-signature", "--no-follow"]
    specs = ["*.md", declined.FOLDER, ":(exclude).vault/*.md"]
    shown = repository.run_bytes("log", *options, *plain, "--grep=^Vault-Action: forget$", "--", *specs)
    for at, patch in re.findall(r"(?m)^\0(\d+)$([^\0]*)", shown.decode(errors="replace")):
        # With all of a note as context, its one hunk has both texts.
        hunks = [each.split("\n") for each in re.findall(r"(?m)^@@.*\n((?:[-+ \\].*\n|\n)*)", patch)]
        notes = [(_side_of(hunk, "-"), _side_of(hunk, "+")) for hunk in hunks]
        yield Forget(int(at), re.findall(rf"(?m)^diff .*({re.escape(declined.FOLDER)}/[\w-]+)$", patch), notes)


def _side_of(hunk: list[str], sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk if line[:1] in ("", " ", sign))


def versions_of(repository: Repository, path: str, commits: str) -> list[tuple[str, str]]:
    """Each commit in that range that wrote the file, with the blob that it wrote, the oldest first."""
    options = ["--reverse", "--format=%H", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=d", "--full-history"]
    spec = literal(repository.name_in_git(path))
    listed = repository.git.log(options, "--no-show-signature", "--no-follow", commits, "--", spec)
    return re.findall(r"(?m)^([0-9a-f]+)\n+:\d+ \d+ \w+ (\w+)", listed)


def _renamed_from(repository: Repository, commit: Commit, path: str) -> str | None:
    if commit.action:  # Ours say what they are, and a moved fact may have gained more frontmatter than it has text.
        whole = read_log(repository, "-1", start=commit.commit)[0]
        removed = [each for each, how in whole.paths.items() if how == "removed"]
        if commit.action in ("mv", "undo") and len(removed) == 1:
            return removed[0]
    renames = ["-z", "--format=", "--name-status", "--relative", "-M", "--diff-filter=R", "--no-show-signature"]
    words: list[str] = repository.git.show(renames, commit.commit).split("\0")
    return next((old for old, new in zip(words[1::3], words[2::3], strict=False) if new == path), None)


def _commit(fields: list[str]) -> Commit:
    commit, time, author, email, subject, trailer_text, *changes = (field.removeprefix(" ") for field in fields)
    trailers = re.findall(r"(?m)^Vault-(\w+): (.*)$", trailer_text)
    last = dict(trailers)
    kinds = {"A": "added", "D": "removed"}
    return Commit(
        commit=commit,
        time=datetime.fromisoformat(time),
        author=author,
        email=email,
        by=last.get("By", BY_HAND),
        device=last.get("Device"),
        action=last.get("Action"),
        subject=mask_secrets(subject),
        facts=tuple(value for name, value in trailers if name == "Fact"),
        scope=last.get("Scope"),
        checkpoint=last.get("Checkpoint"),
        paths={
            path: kinds.get(kind.strip(), "changed") for kind, path in zip(changes[::2], changes[1::2], strict=False)
        },
    )


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def renamed_to(repository: Repository, path: str, commits: int = 200) -> str | None:
    """The last path of a file that the latest commits have renamed."""
    options = f"-{commits}", "--reverse", "--format=", "--name-status", "--find-renames", "--diff-filter=R", "-z"
    words, now = repository.git.log(options).split("\0"), path
    for old, new in zip(words[1::3], words[2::3], strict=False):
        now = new if old == now else now
    return now if now != path else None
