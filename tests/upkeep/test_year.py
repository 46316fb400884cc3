"""Two devices live through a year. Each writes logs, maintains every night, and syncs on most days."""

import random
from datetime import date, timedelta

import pytest

from support.git import converge
from vault_indexer.benchmark.corpus import Corpus
from vault_indexer.notes.promoted import END, START
from vault_indexer.notes.splice import new_note

BUDGET = 1200
LAST_DAY = date(2026, 12, 1)
PEOPLE = ("Mira", "Otto", "Noor", "Jonas", "Amara")
TOWNS = ("Oslo", "Rome", "Turin", "Ghent")
THINGS = ("kiln", "boiler", "bicycle", "router", "printer", "freezer", "canoe", "telescope")


@pytest.mark.parametrize("every", [pytest.param(1, marks=pytest.mark.slow), 28], ids=["every day", "every four weeks"])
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
                changed = [path for each in vault.maintenance.run(today=LAST_DAY).steps for path in each.changed]
        assert changed == [] and converge(*devices) == []

        files = {path: data.decode().splitlines() for path, data in devices[0].files().items()}
        assert [(path, line) for path, line in by_hand if line not in files[path]] == []
        assert {person: [each.value for each in laptop.facts.lookup(person) if each.key] for person in towns} == {
            person: [town] for person, (_, _, town) in towns.items()
        }
        holding = [each.text for each in laptop.facts.list()]
        assert len(holding) == len(set(holding)) and len(section) > BUDGET / 2
        assert any(path.startswith("archive/") for path in files)
