"""Generated merges of notes with sections and scopes. VAULT_MERGE_CASES sets their number."""

import copy
import os
import random
import re

from vault_indexer.notes.parse import parse_note
from vault_indexer.sync.merge import merge_file

CASES = int(os.environ.get("VAULT_MERGE_CASES", 500))
WORD = re.compile(r"\bw\d+x\b")
VERBS = ["add", "add", "section", "move", "scope", "edit", "delete", "hide", "carry", "sort"]
SCOPES = [None, None, "private", "shared"]


class Author:
    """A note is a list of sections, and each section and entry is a dictionary. Every word is used once."""

    def __init__(self, rng):
        self.rng, self.words = rng, 0

    def word(self):
        self.words += 1
        return f"w{self.words}x"

    def entry(self):
        shape = self.rng.choice(["item", "item", "paragraph"])
        return {"words": [self.word()], "shape": shape, "scope": self.rng.choice([None, None, None, "private"])}

    def section(self):
        entries = [self.entry() for _ in range(self.rng.randrange(4))]
        return {"title": f"T{self.word()[1:-1]}", "scope": self.rng.choice(SCOPES), "entries": entries}

    def edited(self, base):
        rng, note = self.rng, copy.deepcopy(base)
        for _ in range(rng.randint(1, 3)):
            section = rng.choice(note)
            entries, verb = section["entries"], rng.choice(VERBS)
            if verb == "add" or not entries:
                entries.insert(rng.randint(0, len(entries)), self.entry())
            elif verb == "section":
                note.insert(rng.randint(0, len(note)), self.section())
            elif verb == "move":
                note.remove(section)
                note.insert(rng.randint(0, len(note)), section)
            elif verb == "scope":
                section["scope"] = rng.choice(SCOPES)
            elif verb == "edit":
                rng.choice(entries)["words"].append(self.word())
            elif verb == "delete":
                entries.remove(rng.choice(entries))
            elif verb == "hide":
                rng.choice(entries)["scope"] = "private"
            elif verb == "carry":
                rng.choice(note)["entries"].append(entries.pop(rng.randrange(len(entries))))
            else:
                rng.shuffle(entries)
        return note


def written(note):
    blocks = []
    for section in note:
        blocks.append(f"## {section['title']}" + (f" <!-- scope: {section['scope']} -->" if section["scope"] else ""))
        for entry in section["entries"]:
            words, comment = " ".join(entry["words"]), f"<!-- scope: {entry['scope']} -->" if entry["scope"] else ""
            blocks.append(f"- {words} {comment}".strip() if entry["shape"] == "item" else f"{comment}\n{words}".strip())
    return ("\n\n".join(blocks) + "\n").encode()


def places(data):
    """Each word's headings and scope."""
    entries = parse_note("a.md", data).entries
    return {word: (entry.headings, entry.scope or "global") for entry in entries for word in WORD.findall(entry.text)}


def faults_in(seed):
    author = Author(random.Random(seed))
    base = [author.section() for _ in range(3)]
    versions = [written(note) for note in (base, author.edited(base), author.edited(base))]
    merged = merge_file("a.md", *versions)
    if merged is None:
        return ["it was not merged"]
    (was, *sides), now, faults = map(places, versions), places(merged), []
    for word in sides[0].keys() | sides[1].keys():
        given = [side[word] for side in sides if word in side]
        if word not in now:
            faults += [f"{word} is lost"] * (word not in was or len(given) == 2)
            continue
        # A word that was added to an entry goes wherever the other side took that entry.
        kin = [other for line in merged.decode().split("\n") if word in line.split() for other in WORD.findall(line)]
        if now[word][0] not in [side[other][0] for side in sides for other in kin if other in side]:
            faults.append(f"{word} is under another heading")
        scope, scopes = now[word][1], {scope for _, scope in given}
        is_hidden = "private" in scopes and was.get(word, (0, 0))[1] != "private" and len(given) == 2
        if (scope == "shared" and "shared" not in scopes) or (scope == "global" and "global" not in scopes):
            faults.append(f"{word} has more readers")
        elif is_hidden and scope in ("global", "shared"):
            faults.append(f"{word} was made private, and is not")
    return faults


def test_every_entry_keeps_its_heading_and_gains_no_reader():
    seeds = [*range(CASES), 13270, 21497, 21551, 25102, 40194, 56042]  # A long run found faults with these.
    assert {seed: faults for seed in seeds if (faults := faults_in(seed))} == {}
