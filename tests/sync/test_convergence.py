"""Three real clones, edited at random. VAULT_CONVERGENCE_RUNS sets the number of runs, of up to 25 steps each."""

import os
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from support.folder import Folder
from vault_indexer import Vault, faults
from vault_indexer.notes.parse import parse_note

RUNS = int(os.environ.get("VAULT_CONVERGENCE_RUNS", 8))
POINTS = ["sync:committed", "sync:fetched", "sync:merge-made", "sync:merged", "sync:before-push", "sync:pushed"]
device = st.integers(0, 2)
choice = st.integers(0, 99)
WORD = re.compile(r"\bw\d+x\b")
PLAN = "plan.md"
BLOCK = re.compile(r"(?s:<!-- vault:conflict (\w+).*?<!-- vault:end \1 -->)|(?:.+\n)*.+")
SCOPES = st.sampled_from(["", " <!-- scope: private -->", " <!-- scope: shared -->"])
VERBS = st.sampled_from(["item", "paragraph", "section", "move", "scope", "hide", "carry", "sort", "restyle"])


def places(folder):
    """The headings and the scope of each word in the plan."""
    entries = parse_note(PLAN, folder.files().get(PLAN, b"")).entries
    return {word: (entry.headings, entry.scope or "global") for entry in entries for word in WORD.findall(entry.text)}


class Interruption(BaseException):
    pass


class ThreeDevices(RuleBasedStateMachine):
    operations = 0

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp()).resolve()
        remote = Folder(self.home / "remote.git")
        remote.git("init", "--bare", "-q")
        self.folders = [Folder(self.home / name) for name in "abc"]
        self.vaults = []
        for folder in self.folders:
            folder.git("clone", "-q", str(remote.root), ".")
            Vault.init(folder.root)
            if not self.vaults:
                folder.write(PLAN, "## A\n\n## B <!-- scope: private -->\n\n## C <!-- scope: shared -->\n")
            self.vaults.append(folder.open())
            assert self.vaults[-1].sync.run().pushed
        self.written, self.deleted = set(), set()
        self.given = defaultdict(set)

    def save(self, device, name, text):
        """Records where the author has put each word that is new, or in another place or scope."""
        before = places(folder := self.folders[device])
        folder.write(name, text)
        for word, place in places(folder).items() - before.items():
            self.given[word].add(place)

    def word(self):
        ThreeDevices.operations += 1
        self.written.add(word := f"w{len(self.written)}x")
        return word

    def note(self, device, choice, under=""):
        names = sorted(
            name
            for name, data in self.folders[device].files().items()
            if name.startswith(under) and WORD.search(data.decode())
        )
        return names[choice % len(names)] if names else None

    @rule(device=device)
    def log(self, device):
        self.vaults[device].log(self.word())

    @rule(device=device, name=st.sampled_from(["MEMORY.md", "notes/list.md"]))
    def append_by_hand(self, device, name):
        folder = self.folders[device]
        folder.write(name, folder.files().get(name, b"") + f"- {self.word()}\n".encode())

    @rule(device=device, choice=choice, is_delete=st.booleans())
    def edit_by_hand(self, device, choice, is_delete):
        if not (name := self.note(device, choice)):
            return
        lines = self.folders[device].read(name).splitlines(keepends=True)
        numbers = [n for n, line in enumerate(lines) if WORD.search(line)]
        number, word = numbers[choice % len(numbers)], self.word()
        if is_delete:
            self.deleted |= {word, *WORD.findall(lines.pop(number))}
        else:
            lines[number] = WORD.sub(rf"\g<0> {word}", lines[number], count=1)
        self.save(device, name, "".join(lines))

    @rule(device=device, edits=st.lists(st.tuples(VERBS, choice, choice, SCOPES), min_size=1, max_size=3))
    def rearrange_by_hand(self, device, edits):
        for verb, choice, other_choice, scope in edits:
            sections = [[]]
            for block in BLOCK.finditer(self.folders[device].read(PLAN)):
                sections += [[]] * block[0].startswith("## ")
                sections[-1].append(block[0])
            top, *sections = sections
            if not sections:
                return
            section, target = (sections[n % len(sections)] for n in (choice, other_choice))
            word, at = self.word(), 1 + other_choice % max(len(section) - 1, 1)
            if verb in ("item", "paragraph") or len(section) == 1:
                section.insert(at, f"{scope}\n{word}".strip() if verb == "paragraph" else f"- {word}{scope}")
            elif verb == "section":
                sections.insert(other_choice % len(sections), [f"## T{word[1:-1]}{scope}", f"- {word}"])
            else:
                self.deleted.add(word)
                if verb == "move":
                    sections.insert(other_choice % len(sections), sections.pop(choice % len(sections)))
                elif verb == "scope":
                    section[0] = section[0].partition(" <!--")[0] + scope
                elif verb == "hide" and "<!--" not in section[at]:
                    section[at] += " <!-- scope: private -->"
                elif verb == "carry":
                    target.append(section.pop(at))
                elif verb == "sort":
                    section[1:] = sorted(section[1:], reverse=bool(choice % 2))
                elif verb == "restyle":
                    section[1:] = [re.sub("^- ", "* ", block) for block in section[1:]]
            self.save(device, PLAN, "\n\n".join(block for each in (top, *sections) for block in each) + "\n")

    @rule(device=device)
    def store(self, device):
        self.vaults[device].facts.store(f"Fact {self.word()}.")

    @rule(device=device, choice=choice)
    def forget(self, device, choice):
        if name := self.note(device, choice, "memory/fact/"):
            self.deleted |= {self.word(), *WORD.findall(self.folders[device].read(name))}
            self.vaults[device].forget(name)

    @rule(device=device, choice=choice, under=st.sampled_from(["memory/fact/", "notes/"]))
    def rename(self, device, choice, under):
        if name := self.note(device, choice, under):
            self.deleted.add(word := self.word())
            self.vaults[device].notes.move(name, f"{under}moved-{word[1:-1]}.md")

    @rule(device=device)
    def sync(self, device):
        ThreeDevices.operations += 1
        assert self.vaults[device].sync.run().error is None

    @rule(device=device, point=st.sampled_from(POINTS))
    def interrupted_sync(self, device, point):
        def interrupt(reached):
            if reached == point:
                raise Interruption

        faults.listeners.append(interrupt)
        with suppress(Interruption):
            self.sync(device)
        faults.listeners.clear()

    def teardown(self):
        try:
            for number in (0, 1, 2, 0, 1):
                assert self.vaults[number].sync.run().error is None
            files = self.folders[0].files()
            assert all(folder.files() == files and folder.is_clean for folder in self.folders)
            text = "\n".join(data.decode() for data in files.values())
            assert self.written - self.deleted <= set(WORD.findall(text)) and "<<<<<<<" not in text
            # A dispute shows one line in two versions, so only there may a word stand twice.
            settled = re.sub(r"(?s)<!-- vault:conflict (\w+).*?<!-- vault:end \1 -->", "", text)
            assert max(Counter(WORD.findall(settled)).values(), default=1) == 1, text
            self.check_places()
        finally:
            for vault in self.vaults:
                vault.close()
            shutil.rmtree(self.home)

    def check_places(self):
        """A word that was added to an entry goes wherever another device took that entry. A scope may only narrow."""
        plan = self.folders[0].read(PLAN)
        for word, (headings, scope) in places(self.folders[0]).items():
            kin = {each for block in BLOCK.finditer(plan) if word in block[0] for each in WORD.findall(block[0])}
            assert headings in {place[0] for each in kin for place in self.given[each]}, (word, plan)
            assert scope not in ("global", "shared") or scope in {each for _, each in self.given[word]}, (word, plan)


@pytest.mark.slow
def test_three_devices_converge_and_lose_nothing():
    phases = [Phase.generate]  # Shrinking would take many minutes of git.
    ThreeDevices.TestCase.settings = settings(max_examples=RUNS, stateful_step_count=25, phases=phases)
    try:
        ThreeDevices.TestCase().runTest()
    finally:
        print(f"{ThreeDevices.operations} operations")
    assert ThreeDevices.operations > RUNS
