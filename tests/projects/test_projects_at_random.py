"""Clones, worktrees, amends and changes of remote never mix two projects, and never lose one."""

import os
import random
from dataclasses import dataclass, field
from itertools import count

import pytest

from support.folder import Folder

RUNS = int(os.environ.get("VAULT_TEST_RUNS", "4"))


@dataclass
class Repo:
    """`origins` are all that it has been known by, and `seen` is all that it has been given."""

    folders: list
    origins: list
    seen: set = field(default_factory=set)


@pytest.mark.slow
@pytest.mark.usefixtures("no_model")
@pytest.mark.parametrize("seed", range(RUNS))
def test_no_project_is_mixed_or_lost(vault, checkout, seed):
    chance, numbers, repos = random.Random(seed), count(), []
    # For each word, the origins that may have it: its writer's, and those to which a reader of it has gone on.
    reaches = {}

    def url(remote):
        return chance.choice(["git@example.org:{}/api.git", "https://example.org/{}/api"]).format(remote)

    def go_to(repo, origin):
        repo.origins.append(origin)
        for word in repo.seen:
            reaches[word].add(origin)

    for _ in range(25):
        step = chance.choice(["new", "clone", "clone", "tree", "amend", "remote", "remote", "say", "say", "say"])
        repo, name = chance.choice(repos) if repos else None, f"r{next(numbers)}"
        folder = repo and chance.choice(repo.folders)
        if step == "new" or not repo:
            repos.append(Repo([checkout(name)], [name]))
        elif step == "clone":
            repo.folders[0].git("clone", "-q", ".", f"../{name}")
            remote = chance.choice([name, *(each for each in repo.origins[-1:] if each.startswith("remote-"))])
            remote = remote if remote.startswith("remote-") else f"remote-{remote}"
            (new := Folder(folder.root.with_name(name))).git("remote", "set-url", "origin", url(remote))
            repos.append(Repo([new], [remote]))
        elif step == "tree":
            folder.git("worktree", "add", "-q", f"../{name}")
            repo.folders.append(Folder(folder.root.with_name(name)))
        elif step == "amend":
            folder.git("commit", "-q", "--amend", "--allow-empty", "-m", name)
            folder.git("config", "user.note", name)
        elif step == "remote":
            folder.git("config", "remote.origin.url", url(f"remote-{name}"))
            go_to(repo, f"remote-{name}")
        else:
            vault.working_in(folder.root).log(f"Deploy {name}")
            reaches[name] = {repo.origins[-1]}
            repo.seen.add(name)
        for each in repos:
            hits = vault.working_in(chance.choice(each.folders).root).search("deploy", 50).results
            words = {hit.text.partition(" <!--")[0].split()[-1] for hit in hits}
            assert words >= each.seen, f"lost after {step}"
            assert all(each.origins[-1] in reaches[word] for word in words), f"mixed after {step}"
            each.seen = words
