"""Which uncommitted files may be committed. A file that may not is held back, and stops no other file."""

import re
from pathlib import Path
from typing import NamedTuple

from vault_indexer.history.git import Repository
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.system.dataless import is_offloaded
from vault_indexer.write import leaks

# GitHub and GitLab refuse a push that holds a larger file.
MAX_FILE_BYTES = 100_000_000
TOO_LARGE = f"is over the {MAX_FILE_BYTES // 10**6} MB that git hosts take"
# Our .gitignore covers these two kinds, but an adopted folder keeps its own.
_KEY_FILE = re.compile(r"(?:^|/)(?:\.env(?:\.[^/]*)?|id_(?:rsa|ecdsa|ed25519)[^/]*)(?<!\.md)$|\.(?:key|pem|p12|pfx)$")
WINDOW_STATE = re.compile(r"(?:^|/)(?:\.obsidian/workspace(?:-mobile)?(?:\.json)?|\.idea/workspace\.xml|\.DS_Store)$")


class HandEdits(NamedTuple):
    """The uncommitted edits that can be committed as the user's.

    `held_back` has a message for each file that is not among `paths` and needs the user's attention.
    """

    paths: list[str]
    held_back: dict[str, str]

    @property
    def complaint(self) -> str | None:
        return "\n".join(self.held_back.values()) or None


def hand_edits(repository: Repository) -> HandEdits:
    """Raises GitError if no commit can be made now."""
    repository.check_ready()
    paths = repository.uncommitted()
    # An ignored file is listed if it was just untracked.
    paths = sorted(set(paths) - repository.ignored(paths)) if paths else []
    # The user's own `git add` overrules what a file's name suggests.
    suspects = {path for path in paths if _KEY_FILE.search(path) or WINDOW_STATE.search(path)}
    untracked = suspects - repository.tracked() if suspects else set()
    edits, clashes = HandEdits([], {}), repository.clashes(paths)
    for path in paths:
        file = Path(repository.root, path)
        if is_offloaded(file) or (path in untracked and WINDOW_STATE.search(path)):
            continue
        if path in untracked:
            edits.held_back[path] = f"{path} is named like a file of keys; add it to .gitignore, or `git add` it"
        elif why := clashes.get(path) or _why_not(repository, path, file):
            edits.held_back[path] = why
        else:
            edits.paths.append(path)
    return edits


def _why_not(repository: Repository, path: str, file: Path) -> str | None:
    if not file.is_file() or file.is_symlink():
        return None
    if file.stat().st_size > MAX_FILE_BYTES and path not in repository.in_lfs([path]):
        return f"{mask_secrets(path)} {TOO_LARGE}; add it to .gitignore, or use Git LFS"
    with file.open("rb") as opened:
        found = list(leaks.secrets_in_stream(opened))
    is_small = file.stat().st_size <= leaks.CHUNK_BYTES
    return leaks.leak_in(path, leaks.uncommitted_secrets(repository, path, found) if is_small else found)
