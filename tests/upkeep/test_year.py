"""Two devices live through a year. Each writes logs, has a scripted judge review them, and syncs on most days."""

import random
import re
from contextlib import suppress
from datetime import date, timedelta

import pytest

from support.git import converge
from vault_indexer.benchmark.corpus import Corpus
from vault_indexer.errors import Refused
from vault_indexer.notes.fields import new_note
from vault_indexer.notes.promoted import END, START
from vault_indexer.recall.judged import LOGS

BUDGET = 1200
LAST_DAY = date(2026, 12, 1)
PEOPLE = ("Mira", "Otto", "Noor", "Jonas", "Amara")
TOWNS = ("Oslo", "Rome", "Turin", "Ghent")
THINGS = ("kiln", "boiler", "bicycle", "router", "printer", "freezer", "canoe", "telescope")


def judge(vault):
    """It keeps each decision, and lets each move replace the one before, as far as the batch shows them.

    The user approves whatever still can be.
    """
    while (batch := vault.review.next(LOGS)).id:
        verdicts = []
        for ref, text in (line for section in batch.sections for line in section.lines.items()):
            if found := re.search(r"Decision: (.*)", text):
                verdicts.append({"kind": "decision", "text": found[1], "sources": [ref], "important": True})
            elif found := re.search(r"(\w+) lives in \w+\.", text):
                hits = vault.search(f'"{found[1]} lives in"', 100, "keyword").results
                older = [
                    hit.ref
                    for hit in hits
                    if not hit.id and (hit.path, hit.text) < (ref.partition("#")[0], f"- {text}")
                ]
                verdicts.append({"kind": "fact", "text": found[0], "sources": [ref], "replaces": older})
        for proposal in reversed(vault.review.apply(verdicts, batch.id).proposed):
            with suppress(Refused):
                vault.proposals.approve(proposal.id)


@pytest.mark.slow
@pytest.mark.parametrize("every", [1, 28], ids=["every day", "every four weeks"])
def test_a_year_on_two_devices(devices, every):
    chance, writer, by_hand, towns = random.Random(1), Corpus(1), set(), {}
    devices[0].run("config", "set", "maintenance.memory_chars", BUDGET)
    converge(*devices)

    def add_line(device, path, text):
        file = device.root / path
        device.write(path, (file.read_text() if file.exists() else "") + f"- {text}\n")
        by_hand.add((path, f"- {text}"))

    def live(device, day, hour):
        person, thing, roll = chance.choice(PEOPLE), chance.choice(THINGS), chance.random()
        add_line(device, f"memory/{day}.md", f"{hour}:00 {writer.sentence()}")
        if roll < 0.04:
            towns[person] = max(towns.get(person, (date.min,)), (day, hour, town := chance.choice(TOWNS)))
            add_line(device, f"memory/{day}.md", f"{hour}:10 {person} lives in {town}.")
        elif roll < 0.1:
            add_line(device, f"memory/{day}.md", f"{hour}:20 Decision: {person} looks after the {thing}.")
        elif roll < 0.13:
            note = new_note({"created": day, "decay": "normal"}, f"The {thing} is on loan since {day}.")
            device.write(f"memory/fact/loan-{day}-{hour}.md", note)
        elif roll < 0.15:
            add_line(device, "MEMORY.md", f"Note {len(by_hand)} on the {thing}.")

    with devices[0].open() as desktop, devices[1].open() as laptop:
        for day in (LAST_DAY - timedelta(n) for n in range(365, 0, -every)):
            for hour, (device, vault) in enumerate(zip(devices, (desktop, laptop), strict=True), 10):
                for lived in (day - timedelta(n) for n in reversed(range(every))):
                    live(device, lived, hour)
                judge(vault)
                steps = vault.maintenance.run(today=day).steps
                assert [each.error or each.uncommitted for each in steps] == [None] * len(steps)
                section = device.read("MEMORY.md").partition(START)[2].partition(END)[0]
                assert len(section) <= BUDGET
                if chance.random() < 0.6:
                    synced = vault.sync.run()
                    assert not synced.error and not synced.conflicts, day

        for _ in range(2):
            assert converge(*devices) == []
            for vault in (desktop, laptop):
                judge(vault)
                changed = [path for each in vault.maintenance.run(today=LAST_DAY).steps for path in each.changed]
        assert changed == [] and converge(*devices) == []

        files = {path: data.decode().splitlines() for path, data in devices[0].files().items()}
        assert [(path, line) for path, line in by_hand if line not in files[path]] == []
        for person, (_, _, town) in towns.items():
            assert f"{person} lives in {town}." in [each.text for each in laptop.facts.list() if person in each.text]
        assert desktop.review.days_waiting() == 0
        holding = [each.text for each in laptop.facts.list()]
        assert len(holding) == len(set(holding)) and len(section) > BUDGET / 5
        assert any(path.startswith("archive/") for path in files)
