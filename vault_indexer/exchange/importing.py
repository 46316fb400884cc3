"""Adds the rows of an import to the vault as one change. No file that is there is touched."""

import uuid
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

from vault_indexer.errors import Refused, UsageError, VaultError
from vault_indexer.exchange.readers import read_source
from vault_indexer.exchange.rows import DATES, LISTS, Row, is_uuid
from vault_indexer.notes.fact import GLOBAL, folded, has_expired, life_of, wording_hash
from vault_indexer.notes.header import MAX_CHARS
from vault_indexer.notes.inline import as_markdown
from vault_indexer.notes.layout import folder_category
from vault_indexer.notes.text import count, is_unicode
from vault_indexer.records.kinds import load_kinds
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.view.facts import FactFilter
from vault_indexer.view.validity import Validity
from vault_indexer.view.view import View
from vault_indexer.write import inputs, leaks
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved

DEDUPE = ("none", "id", "id_text")
_LISTED_FAILURES = 1000
_REFERRING = (*(key for key in LISTS if key != "tags"), "superseded_by", "organisation")
_FOREIGN_IDS = uuid.UUID("0b6f0f0e-52c1-5f6e-8a55-3d1f4c7a9e21")


@dataclass(frozen=True)
class Failure:
    """A row that could not be imported. `row` is the line in JSONL, and else the position, from 1."""

    row: int
    name: str | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class Imported(Saved):
    """The outcome of an import.

    `expired` counts imported facts whose time is already up. `failures` has the first thousand.

    `ignored` names the keys of rows that a fact has no place for. `superseded` has the ids of facts that held here
    and that a row ends; a dry run leaves it empty. `differing` counts rows skipped by id that have another text.
    `unread_tables` counts the rows in each table of a database that has no counterpart here.
    """

    source: str
    format: str
    dedupe: str
    rows: int
    imported: int
    skipped: int
    failed: int
    expired: int
    failures: list[Failure]
    ignored: list[str]
    superseded: list[str]
    differing: int
    unread_tables: dict[str, int]


@dataclass
class _Arrival:
    number: int
    name: str | None
    row: Row


def import_facts(access: Access, given: str, dedupe: str, scope: str | None, dry_run: bool) -> Imported:
    dedupe = inputs.choice("way to dedupe", dedupe, DEDUPE) or ""
    scope = scope and access.scope_to_write(scope)
    source, arrivals, unread = read_source(given, scope or access.audience.home or ""), [], []
    texts: dict[str, str] = {}
    for done, (number, name, read) in enumerate(source.rows, 1):
        try:
            row = _admitted(access, read(), scope)
            if row.id and dedupe != "none" and texts.setdefault(row.id, row.text) != row.text:
                raise UsageError("an earlier row has its id and another text; change the id, or pass --dedupe none")
            arrivals.append(_Arrival(number, name, row))
        except VaultError as error:
            unread.append(_failure(number, name, error))
        access.library.progress("Reading rows", done, len(source.rows))
    _keep_side_by_side([each.row for each in arrivals if not each.row.is_ours and source.format == "markdown"])

    def plan(change: Change) -> _Importing:
        importing = _Importing(access, change, dedupe)
        importing.add(arrivals)
        change.describe("import", f"Import {count(importing.imported, 'fact')}")
        return importing

    outcome, saved = access.change(plan, dry_run)
    failures = sorted(unread + outcome.failures, key=lambda failure: failure.row)
    return Imported(
        **vars(saved),
        source=given,
        format=source.format,
        dedupe=dedupe,
        rows=len(source.rows),
        imported=outcome.imported,
        skipped=outcome.skipped,
        failed=len(failures),
        expired=outcome.expired,
        failures=failures[:_LISTED_FAILURES],
        ignored=sorted({mask_secrets(key)[:40] for each in arrivals for key in each.row.ignored})[:50],
        superseded=_superseded(access, outcome.holding) if saved.changed and not dry_run else [],
        differing=outcome.differing,
        unread_tables=dict(source.unread_tables),
    )


def _superseded(access: Access, ids: list[str]) -> list[str]:
    facts = access.open_view().with_ended.facts.select(FactFilter(ids=ids)) if ids else []
    return sorted(fact.id for fact in facts if fact.state == "superseded")


def _admitted(access: Access, row: Row, scope: str | None) -> Row:
    """Only the owner's import of our own export may bring scopes on lines, or an id of any shape."""
    if not (row.is_ours and access.audience.is_owner):
        row.text = as_markdown(inputs.checked_text(row.text))
        wanted = scope or (None if row.scope == GLOBAL else row.scope)
        row.scope = access.scope_to_write(wanted) if wanted or access.audience.home else None
    elif not is_unicode(row.text):
        raise UsageError("its text is not UTF-8")
    row.scope = scope or row.scope
    return row


def _keep_side_by_side(rows: list[Row]) -> None:
    """For a source that has only facts that hold, and no dates to order them by."""
    slots = [(folded(row.header.text("entity") or ""), folded(row.header.text("key") or "")) for row in rows]
    counts = Counter(slots)
    for row, slot in zip(rows, slots, strict=True):
        if all(slot) and counts[slot] > 1:
            row.fields["multi"] = "true"


@dataclass
class _Importing:
    access: Access
    change: Change
    dedupe: str
    imported: int = 0
    skipped: int = 0
    expired: int = 0
    differing: int = 0
    failures: list[Failure] = field(default_factory=list)
    holding: list[str] = field(default_factory=list)
    _texts: dict[str, str] = field(default_factory=dict)
    _taken: set[str] = field(default_factory=set)
    _known: set[str] = field(default_factory=set)
    _by_content: dict[object, str] = field(default_factory=dict)
    _renamed: dict[str, str] = field(default_factory=dict)

    def add(self, arrivals: list[_Arrival]) -> None:
        self._learn(self.change.view.with_ended)
        # Ids first, since a row may link to a later one.
        wanted = [(each, fact_id) for each in arrivals if (fact_id := self._id_for(each.row))]
        self.skipped = len(arrivals) - len(wanted)
        if not any(each.row.fields.keys() & {"key", "supersedes"} for each, _ in wanted):
            self.holding = []  # No row can end one, so the import need not wait for the index to find out.
        for done, (each, fact_id) in enumerate(wanted, 1):
            try:
                self._write(each.row, fact_id)
                self.imported += 1
            except (VaultError, UnicodeError) as error:
                self.failures.append(_failure(each.number, each.name, error))
            self.access.library.progress("Checking rows", done, len(wanted))

    @cached_property
    def _record_kinds(self) -> set[str]:
        return set(load_kinds(self.access.library.config).by_name)

    def _learn(self, view: View) -> None:
        self._taken = view.notes.taken_ids()
        for fact, header in view.facts.with_headers(FactFilter()):
            self._known.add(fact.id)
            self._texts[fact.id] = fact.text
            self.holding += [fact.id] if fact.state == "current" else []
            self._by_content[_content(Row(fact.text, scope=fact.scope, fields=header.values))] = fact.id

    def _id_for(self, row: Row) -> str | None:
        """None for a duplicate. An id of another shape always becomes the same UUID, so a second import knows it."""
        given = row.id and row.id.casefold()
        is_kept = given and (is_uuid(given) or (row.is_ours and self.access.audience.is_owner))
        fact_id = given if is_kept else given and str(uuid.uuid5(_FOREIGN_IDS, given))
        content = _content(row)
        twin = fact_id if self.dedupe != "none" and fact_id in self._known else None
        self.differing += bool(twin and wording_hash(self._texts.get(twin, row.text)) != wording_hash(row.text))
        is_record = row.id and row.category in self._record_kinds  # This month's "Pay the rent" is not last month's.
        twin = twin or (self._by_content.get(content) if self.dedupe == "id_text" and not is_record else None)
        if not twin:
            fact_id = fact_id if fact_id and fact_id not in self._taken else str(uuid.uuid4())
            self._taken.add(fact_id)
            self._known.add(fact_id)
            if not row.is_ours:  # Our own export is a vault as it was, repeats and all.
                self._by_content[content] = fact_id
        if given:
            self._renamed.setdefault(given, twin or fact_id or "")
        return None if twin else fact_id

    def _write(self, row: Row, fact_id: str) -> None:
        access, change = self.access, self.change
        row = replace(row, fields=row.fields | self._links(row, fact_id))
        paths = (change.new_path(path) for path in (row.home(fact_id), row.new_home(fact_id)))
        path = next((each for each in paths if change.read(each) is None), None)
        path = path or change.new_path(row.new_home(str(uuid.uuid4())))
        own = {
            "id": fact_id,
            "category": None if row.category == folder_category(path) else row.category,
            "scope": row.scope and change.scope_field(path, row.scope),
        }
        if "scope" in row.nested.lower():  # A note with no scope of its own would be hidden by the nested one.
            own["scope"] = row.scope or access.library.tree.scope_of(path) or GLOBAL
        data = row.as_note(own)
        if found := leaks.secrets_in(data):
            raise Refused(f"it holds a secret ({found[0][0].kind}); take that out, and import it again")
        if len(data) > access.library.settings.notes.max_bytes or len(data) - len(row.text.encode()) > MAX_CHARS:
            raise UsageError("it is over the limit for a note or its frontmatter; shorten it")
        change.write(path, data)
        self.expired += _has_expired(row)

    def _links(self, row: Row, fact_id: str) -> dict[str, str | list[str]]:
        """To the ids that their targets have here. An agent's import can end only facts that the agent sees."""
        links: dict[str, str | list[str]] = {}
        for key in row.fields.keys() & _REFERRING:
            targets = [self._renamed.get(each.casefold(), each) for each in row.header.items(key)]
            is_open = self.access.audience.is_owner
            kept = [each for each in targets if each != fact_id and (is_open or each in self._known)]
            is_single = key.startswith("supersede") or (isinstance(row.fields[key], str) and key not in LISTS)
            links[key] = kept[0] if len(kept) == 1 and is_single else kept
        return links


def _content(row: Row) -> object:
    """Equal for duplicates. In a timeline the same words may come again, and are then another fact."""
    header = row.header
    is_in_timeline = any(map(header.text, ("key", "supersedes", "superseded_by", "valid_until")))
    when = (row.time("valid_from") or row.time("created")) if is_in_timeline and row.id else None
    claim = [folded(header.text(key) or "") for key in ("entity", "key", "value")]
    return wording_hash(row.text), row.scope or GLOBAL, header.text("project"), *claim, when and when.seconds


def _has_expired(row: Row) -> bool:
    header, now = row.header, Validity.parse().now
    if not (header.text("decay") or header.text("valid_until")) or header.text("superseded_by"):
        return False
    life = life_of({"decay": header.text("decay") or ""}, {key: at for key in DATES if (at := row.time(key))})
    return has_expired(life.until, life.until_day, life.expires, now)


def _failure(number: int, name: str | None, error: Exception) -> Failure:
    is_the_locales = isinstance(error, UnicodeEncodeError) and error.encoding != "utf-8"
    reason = "this locale cannot spell its file's name; set LC_ALL to a UTF-8 locale" if is_the_locales else str(error)
    return Failure(number, name and mask_secrets(name), mask_secrets(reason))
