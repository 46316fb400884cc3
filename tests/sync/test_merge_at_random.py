"""Generated merges of notes with sections, nested items, lead-ins, scopes and projects.

VAULT_MERGE_CASES sets their number.
"""

import copy
import os
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pytest

from vault_indexer.notes.disputes import find_disputes
from vault_indexer.notes.document import Document
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.tree import Tree
from vault_indexer.sync.merge import merge_file
from vault_indexer.sync.settling import settle

CASES = int(os.environ.get("VAULT_MERGE_CASES", 500))
WORD = re.compile(r"\bw\d+x\b")
VERBS = ["add", "add", "add", "scope", "edit", "reword", "delete", "hide", "file", "carry", "sort", "move"]
SCOPES = [None, None, "private", "shared"]
PROJECTS = [None, None, "shop", "kiln"]
# These lines stand under many owners.
ALIKE = {"paid": "- paid", "status": "Status: fixed"}
OWNS = {
    "note": ["section"],
    "section": ["item", "item", "paragraph", "lead-in", "table", "code"],
    "item": ["item", "item", "paid"],
    "lead-in": ["item", "item", "paid"],
    "paragraph": ["label", "status"],
    "table": ["row"],
}
FORMS = {
    "section": "## {words}{comment}",
    "item": "- {words}{comment}",
    "lead-in": "{words}:{comment}",
    "paragraph": "{comment}\n{words}.",
    "label": "Key{key}: {words}{comment}",
    "table": "| {words} | b{comment} |\n|---|---|",
    "row": "| {words} | c{comment} |",
    "code": "{comment}\n```\n{words}\n```",
    **ALIKE,
}


@dataclass(eq=False)
class Node:
    shape: str
    key: int
    words: list[str]
    scope: str | None
    project: str | None = None
    children: list["Node"] = field(default_factory=list)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def text(self):
        comment = f" <!-- scope: {self.scope} -->" if self.scope else ""
        comment += f" <!-- project: {self.project} -->" if self.project else ""
        own = FORMS.get(self.shape, "").format(words=" ".join(self.words), comment=comment, key=self.key).strip()
        owned = [child.text() for child in self.children]
        if self.shape == "item":
            owned = [re.sub("(?m)^", "  ", text) for text in owned]
        return ("\n\n" if self.shape in ("note", "section") else "\n").join([own, *owned]).strip()


class Author:
    """Every word is used once. A line that is reworded keeps none of its words, and `kin` tells what it was."""

    def __init__(self, rng):
        self.rng, self.kin = rng, {}

    def word(self, key):
        self.kin[word := f"w{len(self.kin)}x"] = key
        return word

    def add(self, owner, depth=0):
        rng, shape, key = self.rng, self.rng.choice(OWNS[owner.shape]), len(self.kin)
        if shape in ALIKE and any(child.shape == shape for child in owner.children):
            return
        scope = rng.choice(SCOPES if shape == "section" else [None] * 7 + ["private"])
        node = Node(shape, key, [self.word(key)], scope, rng.choice(PROJECTS) if shape == "section" else None)
        owner.children.insert(rng.randint(0, len(owner.children)), node)
        for _ in range(rng.randrange(4 - depth) if shape in OWNS else 0):
            self.add(node, depth + 1)

    def edited(self, base):
        rng, note = self.rng, copy.deepcopy(base)
        for _ in range(rng.randint(1, 3)):
            owners = [node for node in note.walk() if node.shape in OWNS]
            owner, verb = rng.choice(owners), rng.choice(VERBS)
            if verb == "add" or not owner.children:
                self.add(owner)
                continue
            node = rng.choice(owner.children)
            if verb == "scope":
                rng.choice(note.children).scope = rng.choice(SCOPES)
            elif verb == "file":
                rng.choice(note.children).project = rng.choice(PROJECTS)
            elif verb in ("edit", "reword"):
                node.words = [*node.words * (verb == "edit"), self.word(node.key)]
            elif verb == "hide":
                node.scope = "private"
            elif verb == "sort":
                rng.shuffle(owner.children)
            elif verb == "delete":
                owner.children.remove(node)
            elif node.shape not in ALIKE:
                homes = [each for each in owners if node.shape in OWNS[each.shape] and each not in node.walk()]
                home = rng.choice(homes) if verb == "carry" else owner
                owner.children.remove(node)
                home.children.insert(rng.randint(0, len(home.children)), node)
        return note


def places(data, kin):
    """For each word, and each line that is alike under many owners: the owner and the scope of each of its places."""
    lines, found = data.decode().split("\n"), defaultdict(list)
    tree, scopes = Tree(lines), parse_note("a.md", data).line_scopes(len(lines))
    for part in tree.parts:
        text = tree.text_of(part)
        owner = next((kin[word] for each in part.owners() for word in WORD.findall(tree.text_of(each))), None)
        for name in WORD.findall(text) + [(line, owner) for line in ALIKE.values() if line in text]:
            found[name].append((owner, scopes[part.start] or "global"))
    return dict(found)


def projects(data):
    """The project of the word that each entry starts with. The entry's other lines go with that one."""
    entries = parse_note("a.md", data).entries
    return {(word, entry.project) for entry in entries for word in WORD.findall(entry.text)[:1]}


def settled(data, keep):
    document = Document.load(data)
    while disputes := find_disputes([line.rstrip("\n") for line in document.lines]):
        settle(document, disputes[0], keep)
    return document.dump()


def generated(seed):
    author, base = Author(random.Random(seed)), Node("note", -1, [], None)
    for _ in range(3):
        author.add(base)
    return [f"{note.text()}\n".encode() for note in (base, author.edited(base), author.edited(base))], author.kin


def faults_in(seed):
    versions, kin = generated(seed)
    if (merged := merge_file("a.md", *versions)) is None:
        return ["it was not merged"]
    (was, *sides), now = (places(version, kin) for version in versions), places(merged, kin)
    choices = [places(settled(merged, keep), kin) for keep in ("first", "second")]
    faults = Counter()
    filed = projects(versions[1]) | projects(versions[2])
    for word, _ in projects(merged) - filed:
        # Added words follow their line, and a line that only starts an entry now went with another before.
        is_new_entry = word not in was and f"w{kin[word]}x" == word and word in dict(filed)
        faults[f"{word} is in another project"] = is_new_entry
    for name in {*sides[0], *sides[1]}:
        given = [place for side in sides for place in side.get(name, ())]
        is_wanted = all(name in side for side in sides) or (name not in was and name in kin)
        faults[f"{name} is lost"] = is_wanted and all(name not in choice for choice in choices)
        if name not in kin:
            continue
        may_repeat = name in was or f"{name}:".encode() in merged  # As the owner of two texts that are both kept.
        faults[f"{name} is doubled"] = not may_repeat and any(len(each.get(name, ())) > 1 for each in choices)
        # A word that was added to a line goes wherever the other side took that line.
        owners = {owner for side in sides for word in side if kin.get(word) == kin[name] for owner, _ in side[word]}
        found = {owner for choice in choices for owner, _ in choice.get(name, ())}
        faults[f"{name} has another owner"] = not found <= owners
        scopes, old = {scope for _, scope in now.get(name, ())}, f"w{kin[name]}x"
        faults[f"{name} has more readers"] = bool(scopes & {"global", "shared"} - {scope for _, scope in given})
        is_hidden = old in was and any("private" == s[old][0][1] != was[old][0][1] for s in sides if old in s)
        faults[f"{name} was hidden, and is not"] = is_hidden and bool(scopes & {"global", "shared"})
    return sorted(+faults)


@pytest.mark.slow
def test_every_line_keeps_its_owner_and_gains_no_reader():
    assert {seed: faults for seed in range(CASES) if (faults := faults_in(seed))} == {}
