"""Ties each fact to the lines that it cites, and works out what follows for its scope and its standing.

This is the only place where a citation is matched to a line. It runs within the refresh, and uses nothing but the
files as they are now, so a hand edit counts at once and a rebuilt index comes to the same result. Equal text under
other owners is another line. A superseded line is followed to another note or heading only along with a line that
stood beside it, since a wrong guess would hide somebody else's.

| A citation is | When its line                                           | The fact                        |
|---------------|---------------------------------------------------------|---------------------------------|
| intact        | is in the note that was cited                           | follows the line's scope        |
| moved         | is in another note, or its note has moved               | the same                        |
| retouched     | was edited, and still says what was cited               | the same                        |
| gone          | was corrected or deleted                                | is withdrawn                    |
| unreadable    | is in a note that cannot be read                        | holds, for the owner alone      |
| unreachable   | is in a note that was cleared out                       | stays as its file has it        |
"""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

from vault_indexer.index.catalog import NOTE_TO_ENTRIES, as_list
from vault_indexer.index.cited_lines import Line, NoteLines, says
from vault_indexer.index.rings import basis_of_claims, mark_rings
from vault_indexer.index.schema import POSITION_BITS, first_entry, note_of
from vault_indexer.index.terms import key_of
from vault_indexer.notes import declined
from vault_indexer.notes.fact import (
    BESIDE,
    DERIVED_FROM,
    DERIVED_ORIGINS,
    GLOBAL,
    GONE,
    ID_PREFIX_CHARS,
    INTACT,
    MOVED,
    RETOUCHED,
    SHARED,
    SOURCE_SCOPE,
    WITHDRAWN,
    is_true,
)
from vault_indexer.notes.header import Header
from vault_indexer.notes.inline import meaning_of
from vault_indexer.notes.layout import TRANSCRIPTS, date_of
from vault_indexer.notes.links import name_of, resolve
from vault_indexer.notes.scopes import narrowest, without_scopes
from vault_indexer.notes.statements import ASKED
from vault_indexer.notes.text import entry_hash

UNREADABLE, UNREACHABLE = "unreadable", "unreachable"
# A fact's standing is WITHDRAWN or UNREADABLE by its sources, unless the user has said that it stands by itself.
KEPT = "kept"

_LANDMARK = re.compile(r"([0-9a-f]{8})([0-9a-f]{4})")
_COLUMNS = (
    "e.id, e.start_line, e.text, e.scope, e.date, n.area, e.kind, e.headings, e.owners, e.source, e.veiled, FALSE"
)
_TO_NOTE = f"CROSS JOIN notes n ON n.id = e.id >> {POSITION_BITS}"
_ENTRY = f"SELECT {_COLUMNS} FROM entries e {_TO_NOTE}"
_PART = (
    f"SELECT p.start_line, p.end_line, p.owners, {_COLUMNS} "
    f"FROM parts p CROSS JOIN entries e ON e.id = p.entry {_TO_NOTE}"
)
_THE_CHANGE = f"""
names(name) AS (SELECT name FROM notes WHERE generation = :now
    UNION SELECT substr(fact_id, 1, {ID_PREFIX_CHARS}) FROM notes WHERE generation = :now),
days(day) AS (SELECT date FROM notes WHERE generation = :now AND fact_id IS NULL AND area != 'transcripts'),
hashes(hash) AS (SELECT e.hash FROM {NOTE_TO_ENTRIES} WHERE n.generation = :now
    UNION SELECT e.unscoped_hash FROM {NOTE_TO_ENTRIES} WHERE n.generation = :now
    UNION SELECT p.hash FROM notes n CROSS JOIN parts p ON p.note = n.id WHERE n.generation = :now)"""
_CITING_THE_CHANGE = f"""SELECT note FROM citations c WHERE status IS NULL OR name IN names
    OR (source NOT NULL AND NOT EXISTS (SELECT 1 FROM notes WHERE id = c.source))
    OR (status != '{INTACT}' AND (day IN days OR hash IN hashes))"""
# A fact that does not simply hold by the lines that it cites.
_UNSETTLED = f"""SELECT note FROM citations WHERE status = '{GONE}' OR is_repeat
    UNION SELECT id FROM notes WHERE standing NOT NULL UNION SELECT id FROM notes WHERE is_behind"""


class _Source(NamedTuple):
    """What one citation leads to. It `says` the fact if the line has the fact's very words."""

    status: str
    note: int | None = None
    line: Line | None = None
    scope: str | None = None
    says: bool = False


class _Cited(NamedTuple):
    """One citation as its fact has it. Without a `hash`, it names a whole note, a fact or a line's number."""

    kind: str
    path: str
    line: int | None
    hash: int | None
    owners: str | None

    def may_mean(self, line: Line) -> bool:
        return self.owners in (None, line.owners)


class _Fact(NamedTuple):
    note: int
    id: str
    path: str
    scope: str
    header: Header
    body: str


def update_lineage(
    db: sqlite3.Connection, generation: int, has_marker: Callable[[str], bool], has_kept_all: bool = False
) -> None:
    """Brings up to date the facts that the changes of this generation may bear on, and the rings that facts form.

    With `has_kept_all`, no note has gone and no fact was replaced. Unless one is new, only the facts that have to do
    with the changed notes are then looked at.
    """
    new_facts = "SELECT 1 FROM notes n CROSS JOIN facts f ON f.note = n.id WHERE n.generation = ?"
    have_facts_changed = not has_kept_all or bool(db.execute(new_facts, (generation,)).fetchone())
    if db.execute("SELECT 1 FROM citations").fetchone():
        have_facts_changed = _Lineage(db, generation, has_marker).update(have_facts_changed)
    if have_facts_changed:
        mark_rings(db)


def markers_have_changed(db: sqlite3.Connection, has_marker: Callable[[str], bool]) -> bool:
    """True if the user has kept a withdrawn fact since the last update, or has taken that back."""
    query = "SELECT fact_id, standing FROM notes WHERE standing NOT NULL"
    return any(has_marker(_keeping_marker(fact_id)) != (standing == KEPT) for fact_id, standing in db.execute(query))


class _Lineage:
    def __init__(self, db: sqlite3.Connection, generation: int, has_marker: Callable[[str], bool]) -> None:
        self._db, self._generation, self._has_marker = db, generation, has_marker
        self._waiting: set[int] = set()
        self._notes: dict[int, NoteLines] = {}

    def update(self, have_facts_changed: bool) -> bool:
        """True if facts have changed, or now contest each other in other ways."""
        affected = self._affected(have_facts_changed)
        before = None if have_facts_changed else basis_of_claims(self._db, affected)
        for note in affected:  # Facts that cite each other must not keep each other's earlier outcome alive.
            self._set_scope(note, self._fact(note).scope)
            self._db.execute("UPDATE notes SET standing = NULL WHERE id = ?", (note,))
            self._db.execute("DELETE FROM citations WHERE note = ? AND is_repeat", (note,))
        self._waiting = set(affected)
        while self._waiting:
            self._settle(min(self._waiting))
        return have_facts_changed or basis_of_claims(self._db, affected) != before

    def _affected(self, have_facts_changed: bool) -> set[int]:
        """The facts to work out again, and all that are derived from them."""
        others = [note for (note,) in self._db.execute(_UNSETTLED)] if have_facts_changed else self._repeated()
        rows = self._db.execute(
            f"""WITH RECURSIVE {_THE_CHANGE},
            affected(note) AS ({_CITING_THE_CHANGE} UNION SELECT value FROM json_each(:others)
                UNION SELECT c.note FROM citations c JOIN affected a ON c.source = a.note)
            SELECT note FROM affected""",
            {"now": self._generation, "others": as_list(others)},
        )
        return {note for (note,) in rows}

    def _repeated(self) -> list[int]:
        """The unsettled facts whose words a line of this generation has."""
        query = f"SELECT e.text_key FROM {NOTE_TO_ENTRIES} WHERE n.generation = ? AND n.area IN ('memory', 'other')"
        if not (keys := {key for (key,) in self._db.execute(query, (self._generation,))}):
            return []
        facts = self._db.execute(f"SELECT note, body FROM facts WHERE note IN ({_UNSETTLED})")
        return [note for note, body in facts if not keys.isdisjoint(_keys_of_a_repeat(body))]

    def _settle(self, first: int) -> None:
        """Works out one fact, after any facts that it is derived from."""
        self._waiting.remove(first)
        stack = [first]
        while stack:
            fact = self._fact(stack[-1])
            found = list(self._sources(fact))
            earlier = {source.note for _, _, source in found if source.note} & self._waiting
            self._waiting -= earlier
            stack += earlier
            if not earlier:
                self._record(fact, found)
                stack.pop()

    def _record(self, fact: _Fact, found: list[tuple[int, str, _Source]]) -> None:
        db = self._db
        for row, _, source in found:
            line = source.line
            place = (line.id, line.start_line if line.is_part else None) if line else (None, None)
            db.execute(
                "UPDATE citations SET status = ?, source = ?, entry = ?, part = ?, says = ? WHERE rowid = ?",
                (source.status, source.note, *place, source.says, row),
            )
        # Transcripts are on one device only and for a time, so a fact never depends on one.
        sources = [
            source
            for _, kind, source in found
            if kind == DERIVED_FROM and not (source.line and source.line.area == "transcripts")
        ]
        scope, is_lost = _scope(fact, sources), _is_lost(fact, sources)
        repeat = self._repeat(fact) if is_lost or scope != fact.scope else None
        if repeat:
            sources.append(_Source(INTACT, note_of(repeat.id), repeat, repeat.scope, says=True))
            scope, is_lost = _scope(fact, sources), False
            db.execute(
                "INSERT INTO citations (note, kind, written, status, source, entry, says, is_repeat) "
                "VALUES (?, ?, '', ?, ?, ?, TRUE, TRUE)",
                (fact.note, DERIVED_FROM, INTACT, note_of(repeat.id), repeat.id),
            )
        standing = None
        if is_lost and not self._has_another_author(fact):
            standing = WITHDRAWN
        elif any(source.status == UNREADABLE for source in sources):
            standing = UNREADABLE
        if standing and self._has_marker(_keeping_marker(fact.id)):
            standing = KEPT
        has_moved = any(source.status == MOVED and source.line for _, _, source in found)
        is_unstamped = (standing == WITHDRAWN) != is_true(fact.header.text(WITHDRAWN))
        is_behind = has_moved or is_unstamped or scope != fact.scope
        db.execute("UPDATE notes SET standing = ?, is_behind = ? WHERE id = ?", (standing, is_behind, fact.note))
        self._set_scope(fact.note, scope)

    def _set_scope(self, note: int, scope: str) -> None:
        db, written = self._db, self._fact(note).scope
        if not db.execute("UPDATE notes SET scope = ?1 WHERE id = ?2 AND scope != ?1", (scope, note)).rowcount:
            return
        db.execute("UPDATE facts SET scope = ? WHERE note = ?", (scope, note))
        span = first_entry(note), first_entry(note + 1)
        for entry, own in db.execute("SELECT id, own_scope FROM entries WHERE id >= ? AND id < ?", span).fetchall():
            db.execute("UPDATE entries SET scope = ? WHERE id = ?", (scope_within(own, written, scope), entry))
        # The keyword index holds the scope too, so it reads the note again.
        db.execute("UPDATE notes SET generation = ? WHERE id = ?", (self._generation, note))
        db.execute("INSERT OR REPLACE INTO retired VALUES (?, ?)", (note, self._generation))
        self._notes.pop(note, None)

    def _fact(self, note: int) -> _Fact:
        query = "SELECT f.id, n.path, n.own_scope, f.fields, f.body FROM facts f JOIN notes n ON n.id = f.note"
        fact_id, path, scope, fields, body = self._db.execute(f"{query} WHERE f.note = ?", (note,)).fetchone()
        return _Fact(note, fact_id, path, scope, Header(json.loads(fields)), body)

    def _sources(self, fact: _Fact) -> Iterator[tuple[int, str, _Source]]:
        query = "SELECT rowid, kind, target, line, hash, owners FROM citations WHERE note = ? ORDER BY rowid"
        for row, *columns in self._db.execute(query, (fact.note,)).fetchall():
            cited = _Cited(*columns)
            is_whole = cited.hash is None
            source = self._whole_source(fact, cited.path, cited.line) if is_whole else self._line_source(fact, cited)
            yield row, cited.kind, source

    def _whole_source(self, fact: _Fact, target: str, number: int | None) -> _Source:
        """For a citation by id, by wikilink or by a line number alone, which cannot tell a correction."""
        start = target.casefold()
        end = start + ("\U0010ffff" if len(start) >= ID_PREFIX_CHARS else "")
        query = "SELECT id, scope, standing FROM notes WHERE skipped IS NULL AND"
        row = self._db.execute(f"{query} fact_id BETWEEN ? AND ? ORDER BY fact_id, path", (start, end)).fetchone()
        row = row or self._db.execute(f"{query} path = ?", (resolve(target, fact.path, self._named),)).fetchone()
        if not row:
            return _Source(UNREACHABLE)
        note, scope, standing = row
        above = [line for line in self._lines_of(note).lines if line.start_line <= number] if number else []
        return _Source(GONE if standing == WITHDRAWN else INTACT, note, scope=above[-1].scope if above else scope)

    def _line_source(self, fact: _Fact, cited: _Cited) -> _Source:
        query = "SELECT id, path, skipped FROM notes WHERE name = ? AND id != ? ORDER BY path"
        rows = self._db.execute(query, (name_of(cited.path), fact.note)).fetchall()
        namesakes = [note for note, _, skipped in rows if not skipped]
        home = next((note for note, its_path, _ in rows if its_path == cited.path), None)

        def distance(line: Line) -> tuple[bool, int, str]:
            return line.scope != fact.scope, abs(line.start_line - (cited.line or 0)), line.text

        for status, lines in self._candidates(fact, cited, home, namesakes):
            if lines := [line for line in lines if note_of(line.id) == home or self._may_follow(fact, cited, line)]:
                line = min(lines, key=distance)
                # Only a fact of 0.1.0 cites a line with its scope comment. A scope of its own was then set on purpose.
                was_scoped = entry_hash(without_scopes(line.written)) != f"{cited.hash:08x}" == entry_hash(line.written)
                scope = fact.scope if was_scoped and "scope" in fact.header.values else line.scope
                line = self._part_saying(line, fact) if cited.kind == DERIVED_FROM else line
                status = status if note_of(line.id) == home else MOVED
                return _Source(status, note_of(line.id), line, scope, says(line.text, fact.body))
        if not rows or cited.path.startswith(f"{TRANSCRIPTS}/"):
            return _Source(UNREACHABLE)
        note = home or rows[0][0]
        return _Source(GONE if note in namesakes else UNREADABLE, note)

    def _candidates(
        self, fact: _Fact, cited: _Cited, home: int | None, namesakes: list[int]
    ) -> Iterator[tuple[str, list[Line]]]:
        """The lines that may be the cited one, the surest first."""
        equal = self._equal(cited.hash)
        same, cited_hash = list(filter(cited.may_mean, equal)), f"{cited.hash:08x}"
        yield INTACT, [line for line in same if note_of(line.id) == home]
        yield MOVED, [line for line in same if note_of(line.id) in namesakes]
        day = date_of(cited.path)
        near_ids = namesakes or self._logs_of(day)
        near = list(map(self._lines_of, near_ids))
        twins = [] if cited.owners else [line for note in near for line in note.cited_as_twin(cited_hash)]
        yield INTACT, [line for line in twins if note_of(line.id) == home]
        yield MOVED, twins
        retouched = [line for note in near for line in note.retouched_from(cited_hash)]
        yield RETOUCHED, list(filter(cited.may_mean, retouched))
        is_heading_gone = not any(cited.may_mean(line) for note in near for line in note.lines)
        if cited.kind != DERIVED_FROM:
            # The same words on another day are another statement, which a superseding fact has not ended.
            days = (None, day and day.isoformat())
            yield MOVED, [line for line in same if not home and note_of(line.id) != fact.note and line.date in days]
            siblings = self._landmarks(fact, cited.owners) if cited.owners and is_heading_gone else []
            places = {(note_of(line.id), line.owners) for line in siblings if line not in equal}
            yield RETOUCHED, [line for line in equal if note_of(line.id) == home and (home, line.owners) in places]
            return
        yield RETOUCHED, [line for note in near for line in note.saying(fact.body, fact.id)]
        # Where nothing has the cited owners any more, a heading was reworded. That hides nothing, so the fact holds.
        if is_heading_gone:
            yield RETOUCHED, [*(line for line in equal if note_of(line.id) in near_ids), *retouched]
        elsewhere = (line for line in equal if note_of(line.id) != fact.note)
        yield MOVED, [line for line in elsewhere if cited.may_mean(line) or says(line.text, fact.body)]

    def _may_follow(self, fact: _Fact, cited: _Cited, line: Line) -> bool:
        """To another note. A day's log is known by its day, and a fact of 0.2.0 has only the line's text to go by."""
        if cited.kind == DERIVED_FROM or BESIDE not in fact.header.values or date_of(cited.path):
            return True
        return any(note_of(each.id) == note_of(line.id) for each in self._landmarks(fact))

    def _landmarks(self, fact: _Fact, owners: str = "") -> list[Line]:
        """Where the lines are now that stood beside the superseded ones, perhaps under these owners."""
        hashes = (found for each in fact.header.items(BESIDE) if (found := _LANDMARK.fullmatch(each)))
        return [line for each in hashes if owners in ("", each[2]) for line in self._equal(int(each[1], 16))]

    def _equal(self, text_hash: int | None) -> list[Line]:
        query = f"{_ENTRY} WHERE e.hash = ?1 UNION {_ENTRY} WHERE e.unscoped_hash = ?1"
        return [*map(Line._make, self._db.execute(query, (text_hash,))), *self._parts("p.hash = ?", text_hash)]

    def _parts(self, condition: str, *values: object) -> list[Line]:
        return [Line(*row[3:]).part(*row[:3]) for row in self._db.execute(f"{_PART} WHERE {condition}", values)]

    def _part_saying(self, line: Line, fact: _Fact) -> Line:
        """The one part of an entry that has the fact's very words, or else the entry."""
        parts = self._parts("p.note = ? AND p.entry = ?", note_of(line.id), line.id) if "\n" in line.written else []
        saying = [part for part in parts if says(part.text, fact.body)]
        return saying[0] if len(saying) == 1 and not line.is_part else line

    def _repeat(self, fact: _Fact) -> Line | None:
        """A line of the vault's own that has just the fact's words, and is open to the fact's readers."""
        query = f"{_ENTRY} WHERE e.text_key IN (?, ?) AND n.fact_id IS NULL AND n.area IN ('memory', 'other')"
        lines = map(Line._make, self._db.execute(f"{query} ORDER BY n.path", _keys_of_a_repeat(fact.body)))
        return next(
            (each for each in lines if _is_open_to(each.scope, fact.scope) and says(each.text, fact.body)), None
        )

    def _has_another_author(self, fact: _Fact) -> bool:
        """True if someone has vouched for the fact's words since: by correcting it, or by storing its duplicate."""
        merged = self._db.execute(
            "SELECT f.fields FROM supersessions s JOIN notes n ON n.fact_id = s.target JOIN facts f ON f.note = n.id "
            "WHERE s.note = ?",
            (fact.note,),
        )
        headers = [Header(json.loads(fields)) for (fields,) in merged]
        duplicates = [header for header in headers if is_true(header.text("duplicate"))]
        origins = {header.text("origin") for header in (fact.header, *duplicates)}
        return "corrected" in fact.header.values or bool(duplicates and origins.difference(DERIVED_ORIGINS))

    def _lines_of(self, note: int) -> NoteLines:
        if note not in self._notes:
            span = first_entry(note), first_entry(note + 1)
            rows = self._db.execute(f"{_ENTRY} WHERE e.id >= ? AND e.id < ? ORDER BY e.id", span)
            self._notes[note] = NoteLines(list(map(Line._make, rows)))
        return self._notes[note]

    def _logs_of(self, day: date | None) -> list[int]:
        query = "SELECT id FROM notes WHERE date = ? AND fact_id IS NULL AND area != 'transcripts' ORDER BY path"
        return [note for (note,) in self._db.execute(query, (day and day.isoformat(),))]

    def _named(self, name: str) -> list[str]:
        return [path for (path,) in self._db.execute("SELECT path FROM notes WHERE name = ? ORDER BY 1", (name,))]


def scope_within(own: str | None, written: str, scope: str) -> str:
    """The scope of a line that may have its `own`, in a fact that is `written` for one scope and now has another."""
    if not own:
        return scope
    return own if scope == written else narrowest([own, scope])


def _scope(fact: _Fact, sources: list[_Source]) -> str:
    """A fact keeps its written scope until a source gets a new one."""
    known = {scope.strip().casefold() for scope in fact.header.items(SOURCE_SCOPE)} or {GLOBAL}
    new = {source.scope for source in sources if source.scope} - known - {fact.scope}
    word_for_word = sorted(source.scope for source in sources if source.says and source.scope)
    if not new or not new.issuperset(word_for_word):
        return fact.scope
    # A line that has all the fact's words hides nothing that the fact shows, so the fact may even widen with it.
    if word_for_word and fact.scope in known:
        return GLOBAL if GLOBAL in word_for_word else word_for_word[0]
    return narrowest([fact.scope, *new])


def _is_lost(fact: _Fact, sources: list[_Source]) -> bool:
    """The stamp keeps a withdrawn fact from holding again when the rest of its log is cleared out."""
    lost = (GONE, UNREADABLE, UNREACHABLE) if is_true(fact.header.text(WITHDRAWN)) else (GONE,)
    return any(source.status in lost for source in sources) and not any(source.says for source in sources)


def _keys_of_a_repeat(body: str) -> list[int]:
    meaning = meaning_of(body)
    return [key_of(meaning), key_of(f"{ASKED}: {meaning}")]


def _is_open_to(scope: str, readers: str) -> bool:
    return scope == readers or (scope == GLOBAL and readers != SHARED)


def _keeping_marker(fact_id: str) -> str:
    return declined.marker_for_id(declined.withdrawal_key(fact_id))
