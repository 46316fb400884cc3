"""Whatever is edited in a generated note, no other line changes its bytes, its owners or its readers."""

import os
import random
from collections import Counter

import pytest

from support.random_edits import edit_at_random

NOTES = int(os.environ.get("VAULT_TEST_NOTES", "12"))
BLOCKS = (
    "# {0}",
    "## {0}{mark}",
    "### 1. {0}",
    "{0}\n---",
    "**{0}**",
    "{0} has:{mark}",
    "{0} came, and\n{1} left.{mark}",
    "**Name:** {0}  \n**City:** {1}{mark}  \nPhone: {2}",
    "- {0}{mark}\n- {1}",
    "- {0}\n  - {1}{mark}\n    - paid\n  - City: {2}",
    "1. {0}\n\n   {1}\n2. paid",
    "- paid",
    "- {0}:\n  ```\n  {1}\n  ```",
    "- 09:00 {0} <!-- at: 2026-03-02T09:00:00+01:00 -->",
    "| {0} | b |\n|---|---|\n| {1}   | paid{mark} |\n| {2} | c |",
    "```sh\n# {0}\n- {1}\n```",
    "> [!note] {0}\n> {1}\n>\n> - {2}",
    "<!-- scope: me -->",
    "%% {0} %%",
    "---",
)
MARKS = ("", "", "", " <!-- scope: me -->", " <!-- scope: shared -->", " <!-- project: shop@1a2b3c4d -->", " ^name")


def generated_note(chance):
    def block():
        words = [f"{chance.choice(['Ann', 'Bob', 'Cy'])}{chance.randrange(40)}" for _ in range(3)]
        return chance.choice(BLOCKS).format(*words, mark=chance.choice(MARKS)) + chance.choice(["\n", "\n\n", "\n\n"])

    text = "Start.\n\n" + "".join(block() for _ in range(chance.randint(3, 12)))
    text = text.replace("\n", chance.choice(["\n", "\n", "\r\n"]))
    return chance.choice(["", "\ufeff"]) + chance.choice([text, text.rstrip()])


@pytest.mark.slow
@pytest.mark.usefixtures("no_model")
def test_nothing_else_changes(notes):
    outcomes = Counter()
    with notes.open() as vault:
        for seed in range(NOTES):
            chance = random.Random(seed)
            notes.write("n.md", generated_note(chance))
            outcomes.update(edit_at_random(vault, notes.root, "n.md", chance) for _ in range(12))
    print(outcomes)
    assert outcomes.keys() == {"forget", "update", "old", "write", "refused"}
    assert outcomes["refused"] < outcomes.total() / 2
