"""Two devices, used at random. After each step, no read shows text that is hidden, forgotten or superseded.

VAULT_READER_RUNS sets the number of runs, of 30 steps each. Every statement is about a person of its own, so the
name tells which statement a reader was shown.
"""

import os
import random
import re
from dataclasses import dataclass
from datetime import date, timedelta

import pytest

from support.folder import Folder
from support.reads import answers, everything

RUNS = int(os.environ.get("VAULT_READER_RUNS", 3))
STEPS = 30
NAME = re.compile(r"zed[a-z]{3}", re.IGNORECASE)
QUERY = "Who is allergic to peanuts?"
PRIVATE = " <!-- scope: private -->"


@dataclass
class Statement:
    """`kind` is line, fact or task. `fate` is holds, superseded, deleted (by hand) or forgotten (by command)."""

    name: str
    kind: str
    id: str | None = None
    is_private: bool = False
    fate: str = "holds"
    ends: "Statement | None" = None

    def remove(self, fate):
        self.fate = fate
        if self.ends:
            self.ends.fate = "holds"


class Household:
    """The user works on one device, and syncs before changing over. The other runs maintenance on what it has."""

    def __init__(self, here, there, rng):
        self.folders, self.vaults, self.rng = [here, there], [here.open(), there.open()], rng
        self.statements = []

    @property
    def folder(self):
        return self.folders[0]

    @property
    def vault(self):
        return self.vaults[0]

    def new(self, kind, is_private=False):
        number = len(self.statements)
        name = "Zed" + "".join("bcfghjkmpq"[int(digit)] for digit in f"{number:03}")
        self.statements.append(Statement(name, kind, is_private=is_private))
        return self.statements[-1], f"{name} is allergic to peanuts."

    def holding(self, *kinds):
        found = [each for each in self.statements if each.fate == "holds" and each.kind in kinds]
        return self.rng.choice(found) if found else None

    def hit(self, statement):
        """The statement's own entry, and not that of a fact derived from it."""
        hits = self.vault.search(statement.name, mode="keyword").results
        own = (hit for hit in hits if statement.name in hit.text and (statement.kind != "line" or not hit.id))
        return next(own)

    def edit(self, statement, change):
        path = self.hit(statement).path
        lines = self.folder.read(path).splitlines()
        lines = [change(line) if statement.name in line else line for line in lines]
        self.folder.write(path, "".join(f"{line}\n" for line in lines if line is not None))

    def write_a_line(self):
        statement, text = self.new("line", self.rng.random() < 0.2)
        path = f"memory/{date.today() - timedelta(self.rng.randrange(3))}.md"
        lines = self.folder.files().get(path, b"# A day\n\n").decode().splitlines(keepends=True)
        line = f"- 09:00 User asked to remember: {text}{PRIVATE * statement.is_private}\n"
        lines.insert(self.rng.randint(2, max(len(lines), 2)), line)
        self.folder.write(path, "".join(lines))

    def store_a_fact(self):
        statement, text = self.new("fact")
        statement.id = self.vault.facts.store(text, importance=1).id

    def add_a_task(self):
        statement, text = self.new("task")
        statement.id = self.vault.tasks.add(text).id
        self.vault.tasks.render()

    def make_private(self):
        # A private fact cannot end what is global.
        if not (statement := self.holding("line", "fact", "task")) or statement.is_private or statement.ends:
            return
        statement.is_private = True
        if statement.kind == "line":
            self.edit(statement, lambda line: line + PRIVATE)
        elif self.rng.random() < 0.5:
            self.vault.facts.update(statement.id, scope="private")
        else:
            path = self.vault.facts.show(statement.id).path
            self.folder.write(path, self.folder.read(path).replace("---\n", "---\nscope: private\n", 1))

    def delete_by_hand(self):
        if statement := self.holding("line", "fact", "task"):
            if statement.kind == "line":
                self.edit(statement, lambda line: None)
            else:
                (self.folder.root / self.vault.facts.show(statement.id).path).unlink()
            statement.remove("deleted")

    def correct(self):
        if old := self.holding("line", "fact"):
            new, text = self.new(old.kind, old.is_private)
            if old.kind == "line" and self.rng.random() < 0.5:
                self.edit(old, lambda line: line.replace(old.name, new.name))
            else:
                new.id = self.vault.facts.update(self.hit(old).ref, text).id
            old.fate, new.ends = "deleted", old.ends
            if old.kind == "fact":  # A fact's file is named for its first words.
                self.vault.notes.move(new.id, f"memory/fact/{new.name}.md")

    def supersede(self):
        if old := self.holding("line", "fact"):
            new, text = self.new("fact", old.is_private)
            new.id = self.vault.facts.store(text, supersedes=self.hit(old).ref).id
            old.fate, new.ends = "superseded", old

    def forget(self):
        if statement := self.holding("line", "fact"):
            hits = self.vault.search(statement.name, mode="keyword").results
            if self.rng.random() < 0.3:
                self.vault.forget(about=statement.name)
            else:
                self.vault.forget(self.rng.choice([hit for hit in hits if statement.name in hit.text]).ref)
            statement.remove("forgotten")

    def move(self):
        if statement := self.holding("line"):
            path = self.hit(statement).path
            target = f"memory/logs{self.rng.randrange(1000)}/{path.rpartition('/')[2]}"
            if self.rng.random() < 0.5:
                self.vault.notes.move(path, target)
            else:
                (self.folder.root / target).parent.mkdir()
                (self.folder.root / path).rename(self.folder.root / target)

    def maintain(self):
        for name in ("extract", "compact", "promote"):
            assert self.vault.maintenance.step(name).error is None

    def maintain_elsewhere(self):
        for name in ("extract", "promote"):
            assert self.vaults[1].maintenance.step(name).error is None
        assert self.vaults[1].sync.run().error is None

    def sync(self):
        assert self.vault.sync.run().error is None

    def change_over(self):
        for vault in (*reversed(self.vaults), self.vaults[1]):
            assert vault.sync.run().error is None
        self.folders.reverse()
        self.vaults.reverse()

    def names(self, is_wanted):
        return {each.name.lower() for each in self.statements if is_wanted(each)}

    def check(self):
        def shown(text):
            return set(NAME.findall(text.lower()))

        paths = [path for path in self.folder.files() if path.endswith(".md")]
        agent = self.vault.seen_by("work")
        assert shown(answers(self.vault, QUERY)) == self.names(lambda each: each.fate == "holds")
        assert shown(answers(agent, QUERY)) == self.names(lambda each: each.fate == "holds" and not each.is_private)
        unseen = self.names(lambda each: each.is_private or each.fate in ("deleted", "forgotten"))
        assert not shown(everything(agent, QUERY, paths)) & unseen
        assert not shown(everything(self.vault, QUERY, paths)) & self.names(lambda each: each.fate == "forgotten")


WEIGHTS = {
    Household.write_a_line: 6,
    Household.store_a_fact: 2,
    Household.add_a_task: 1,
    Household.make_private: 3,
    Household.delete_by_hand: 1,
    Household.correct: 2,
    Household.supersede: 2,
    Household.forget: 2,
    Household.move: 2,
    Household.maintain: 4,
    Household.maintain_elsewhere: 2,
    Household.sync: 2,
    Household.change_over: 2,
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(RUNS))
def test_no_read_shows_what_is_hidden_forgotten_or_superseded(repo, remote, no_model, tmp_path, seed):
    repo.write("MEMORY.md", "# Memory\n")
    repo.run("remote", remote.root)
    repo.run("sync")
    laptop = Folder(tmp_path / "laptop")
    laptop.git("clone", "-q", str(remote.root), ".")
    rng = random.Random(seed)
    household = Household(repo, laptop, rng)
    with household.vaults[0], household.vaults[1]:
        for step in rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            print(step.__name__)
            step(household)
            household.check()
