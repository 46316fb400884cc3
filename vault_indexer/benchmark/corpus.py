"""Seeded vaults of made-up notes, with the lengths, word frequencies and mix of files that real ones have."""

import itertools
import json
import random
import uuid
from datetime import date, timedelta
from pathlib import Path

_PEOPLE = "Mira Otto Noor Jonas Amara Tomasz Ingrid Leila Kenji Priya Sofia Mateo Aisha Lars Chen Fatima"
_VERBS = """fixed moved reviewed ordered cancelled measured planned shipped booked repaired discussed replaced tested
    renewed cleaned painted migrated compared returned approved postponed archived rewrote installed sold borrowed"""
_THINGS = """invoice kiln bicycle database budget garden passport contract boiler release backup lesson recipe ticket
    printer roof server guitar insurance timetable camera mortgage dashboard greenhouse prescription keyboard
    newsletter sofa certificate workshop migration freezer subscription telescope playlist fence laptop thesis
    vaccination router canoe spreadsheet dishwasher proposal bookshelf firewall tent payroll aquarium interview"""
_QUALITIES = """old new broken shared monthly urgent spare second blue overdue noisy rented quarterly small private
    weekly damaged final heavy cheap slow annual missing upstairs temporary"""
_REASONS = """
    because the first attempt failed|after a long call with the supplier|so that it is ready before the holiday
    |although the price went up again|and wrote down what to check next time|which took most of the afternoon
    |since nobody else had time|before the deadline on Friday|but one part is still missing|as we agreed last month
    |to keep the monthly cost down|while the rest of the team was away|and it has worked well since"""
_CATEGORIES = ("fact", "preference", "decision", "entity")
_RECORDS = (
    ("task", "done", "Notes"),
    ("task", "todo", "Notes"),
    ("issue", "resolved", "Symptoms"),
    ("procedure", "active", "Steps"),
)
_SYLLABLES = "ka lo mi ran tor vel su den bri pa nor eth is wa gol fen"
_LAST_DAY = date(2026, 3, 31)
# Each of these lets about one entry in a hundred of a large vault through, or fewer.
NARROW_FILTERS = {"scope": ("--shared",), "date": ("--since", str(_LAST_DAY - timedelta(20)))}


class Corpus:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._people, self._verbs, self._things, self._qualities = map(
            str.split, (_PEOPLE, _VERBS, _THINGS, _QUALITIES)
        )
        self._reasons = [reason.strip() for reason in _REASONS.split("|")]
        # A long tail of rare names, drawn by Zipf's law.
        self._names = ["".join(parts).title() for parts in itertools.product(_SYLLABLES.split(), repeat=3)]
        self._name_weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self._names) + 1)))

    def _name(self) -> str:
        return self._random.choices(self._names, cum_weights=self._name_weights)[0]

    def sentence(self) -> str:
        pick = self._random.choice
        detail = pick([f"at {self._name()}", f"with {pick(self._people)}", f"for OPS-{self._random.randrange(9999)}"])
        subject = f"{pick(self._people)} {pick(self._verbs)} the {pick(self._qualities)} {pick(self._things)}"
        return f"{subject} {detail} {pick(self._reasons)}."

    def question(self) -> str:
        pick = self._random.choice
        return pick(
            [
                f"when was the {pick(self._qualities)} {pick(self._things)} {pick(self._verbs)}",
                f"what did {pick(self._people)} say about the {pick(self._things)}",
                f"{pick(self._things)} {self._name()}",
                f"who {pick(self._verbs)} the {pick(self._things)} at {self._name()} and why",
            ]
        )

    def mention(self) -> str:
        """A thing and a name, which about one entry in two thousand has."""
        return f"{self._random.choice(self._things)} {self._name()}"

    def exported_row(self, number: int) -> str:
        """One line of an export, as openclaw-mem-engine writes it."""
        row = {"id": str(uuid.UUID(int=self._random.getrandbits(128), version=4)), "text": self.sentence()}
        about = {"category": self._random.choice(_CATEGORIES), "importance": 0.5, "scope": "global"}
        return json.dumps(row | about | {"createdAt": 1_700_000_000_000 + 60_000 * number}) + "\n"

    def write_vault(self, root: Path, files: int) -> None:
        """Half daily logs, three tenths facts and records, and the rest docs: about ten entries a file."""
        for number in range(files):
            make = self._log if number % 10 < 5 else self._fact if number % 10 < 8 else self._doc
            path, text = make(number)
            if number % 20 == 7:  # The fact is still drawn first, so that a seed gives the vault that it always gave.
                path, text = self._record(number)
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text, encoding="utf-8")

    def _log(self, number: int) -> tuple[str, str]:
        day = _LAST_DAY - timedelta(number // 5)
        clocks = sorted(f"{self._random.randrange(7, 23):02}:{self._random.randrange(60):02}" for _ in range(15))
        lines = [f"- {clock} {self.sentence()} <!-- at: {day}T{clock}:00+01:00 -->\n" for clock in clocks]
        if number % 10 == 0:
            lines[0] = f"{lines[0].rstrip()} <!-- scope: shared -->\n"
        return f"memory/{day}-{number % 5}.md", f"# {day}\n\n{''.join(lines)}"

    def _fact(self, number: int) -> tuple[str, str]:
        pick = self._random.choice
        fact_id, key = uuid.UUID(int=self._random.getrandbits(128), version=4), pick(self._things)
        header = (
            f"id: {fact_id}\nentity: {self._name()}\nkey: {key}\nvalue: {pick(self._qualities)}\n"
            f"tags: [{pick(self._things)}]\ncreated: {_LAST_DAY - timedelta(number // 5)}T09:00:00+01:00\n"
        )
        return f"memory/{pick(_CATEGORIES)}/{key}-{fact_id.hex[:8]}.md", f"---\n{header}---\n{self.sentence()}\n"

    def _record(self, number: int) -> tuple[str, str]:
        kind, status, section = _RECORDS[number // 20 % len(_RECORDS)]
        header = f"status: {status}\ncreated: {_LAST_DAY - timedelta(number // 5)}\n"
        items = "".join(f"- {self.sentence()}\n" for _ in range(2))
        return f"memory/{kind}/record-{number}.md", f"---\n{header}---\n{self.sentence()}\n\n## {section}\n\n{items}"

    def _doc(self, number: int) -> tuple[str, str]:
        parts = [f"# {self._name()} {self._random.choice(self._things)}"]
        for _ in range(3):
            parts.append(f"## The {self._random.choice(self._things)}")
            parts.append(" ".join(self.sentence() for _ in range(self._random.randint(1, 3))))
            parts.append("\n".join(f"- {self.sentence()}" for _ in range(3)))
        return f"projects/{number // 200}/note-{number}.md", "\n\n".join(parts) + "\n"
