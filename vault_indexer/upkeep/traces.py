"""Finds what was forgotten in the device's own records, and adds their removal to the forget's Change.

A record is removed if it cites what was forgotten, or has its wording. A record that is only alike is reported, and
stays.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from itertools import chain
from math import inf

from vault_indexer.conversations.state import PROMPT, RECALLED, REQUEST, UNWRITTEN, Unwritten
from vault_indexer.conversations.storage import ConversationFiles, closing_name
from vault_indexer.edits.drafts import DRAFTS, Draft
from vault_indexer.errors import BadNote, NotFound
from vault_indexer.forget.forgotten import RECEIPT, Left, Removed, Trace
from vault_indexer.index import terms
from vault_indexer.index.english import STOP_WORDS
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.projects import Project
from vault_indexer.notes.references import Target
from vault_indexer.notes.statements import SENTENCE_END
from vault_indexer.notes.text import digest, shortened
from vault_indexer.recall import ledger
from vault_indexer.recall.packing import key_of_words
from vault_indexer.search.wording import Wording
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.system.store import DeviceStore, Stored
from vault_indexer.upkeep.proposal_store import PROPOSALS, Pending, ProposalStore
from vault_indexer.view.audience import Audience
from vault_indexer.write.change import Change
from vault_indexer.write.files import Files

REF_PREFIX = "device:"
_REQUEST, _HAND_OVER = "captured line", "hand-over"
_PROPOSAL, _DRAFT, _DRAFTED_LINE = "proposal", "draft", "drafted line"
_MOST_LISTED, _QUOTED_CHARS = 10, 120
# A proposal's summary and evidence cut a long entry short.
_CUT_QUOTE = re.compile(r"(?:: |“)([^“”]+?)…")


@dataclass(frozen=True)
class _Record:
    """A record of any kind. It `is_open` if this reader may see it, and may have it removed for its words."""

    kind: str
    key: str
    what: str
    texts: Sequence[str]
    at: float
    is_open: bool
    remove: Callable[[], None]
    is_citing: bool = False

    @property
    def ref(self) -> str:
        return f"{REF_PREFIX}{self.kind.split()[-1]}-{digest(self.key.encode(errors='replace'))[:8]}"

    def trace(self) -> Trace:
        return Trace(self.ref, self.kind, self.what, _quoted(" ".join(self.texts)))


class Traces:
    """The traces of one forget. `said` has the statements in what is `removed`.

    A record is removed for its words only if it is from `before` that epoch time.
    """

    def __init__(
        self,
        change: Change,
        audience: Audience,
        wording: Wording,
        removed: Sequence[Removed] = (),
        said: Sequence[str] = (),
        before: float = inf,
    ) -> None:
        self._change, self._audience, self._before = change, audience, before
        self._store, self._disk, self._said = DeviceStore(change.root), Files(change.root), said
        self._ids = {each.id for each in removed if each.id and each.kind != "entry"}
        self._paths = {each.path for each in removed if each.kind != "entry"}
        self._keys = set(map(key_of_words, said))
        self._lines = {(each.path, Target.parse(each.ref).hash) for each in removed}
        self._lost_lines = {path: _lines(before) - _lines(after) for path, before, after in change.edits}
        self._is_in = cache(wording.is_in)
        self._staying: list[_Record] = []

    def take(self, named: Collection[str] = ()) -> list[Trace]:
        """Removes the traces, and returns those that this reader may know of. The `named` records always go."""
        gone: list[Trace] = []
        for record in (*self._receipts(), *self._requests(), *self._hand_overs(), *self._proposals(), *self._drafts()):
            if (record.is_open and record.ref in named) or record.is_citing or self._has_the_words(record):
                record.remove()
                gone += [record.trace()] if record.is_open else []
            elif record.is_open:
                self._staying.append(record)
        if missing := set(named) - {each.ref for each in gone}:
            raise NotFound(
                f"{min(missing)[:60]} is no record of this device's; give a reference that `forget` has listed"
            )
        for fact_id in self._ids:
            self._change.set_record(ledger.USES, fact_id, None)
        return list(dict.fromkeys([*gone, *self._take_drafted_lines(named)]))

    def alike(self, said: Sequence[str]) -> list[Left]:
        """The records that stay and share words with `said`. Those whose one sentence shares the most come first."""
        forgotten, found = _content_words("\n".join(said)), []
        for record in self._staying if forgotten else ():
            texts = (text for text in record.texts if record.kind != _DRAFT or not self._is_in(text))
            sentences = (each for text in texts for each in SENTENCE_END.split(text))
            shared, sentence = max(
                ((len(_content_words(each) & forgotten), each) for each in sentences), default=(0, "")
            )
            if shared:
                why = f"{record.what} says “{_quoted(sentence)}”; to remove it, run `vault forget {record.ref}`"
                found.append((shared, Left(record.ref, why)))
        return [left for _, left in sorted(found, key=lambda each: -each[0])[:_MOST_LISTED]]

    def _has_the_words(self, record: _Record) -> bool:
        """True if the record is to be removed for its words.

        A draft never is, since it only loses lines. A receipt may hold any reader's prompt, so any reader's forget
        reaches it.
        """
        may_go = record.kind == RECEIPT or (record.is_open and record.kind != _DRAFT)
        return may_go and record.at < self._before and any(map(self._is_in, record.texts))

    def _owners_record(
        self, kind: str, stored_as: str, key: str, what: str, texts: Sequence[str], at: float
    ) -> _Record:
        remove = partial(self._change.set_record, stored_as, key, None)
        return _Record(kind, key, what, texts, at, self._audience.is_owner, remove)

    def _receipts(self) -> Iterator[_Record]:
        for key, (receipt, at) in self._store.records(ledger.RECEIPTS).items():
            seen = [*receipt["chosen"], *receipt["dropped"]]
            cites = any(
                each["id"] in self._ids
                or each["path"] in self._paths
                or each["key"] in self._keys
                or (at < self._before and self._is_in(each["path"]))
                for each in seen
            )
            what, texts = f"the recall receipt of {_moment(at)}", [" ".join(receipt["questions"])]
            yield replace(self._owners_record(RECEIPT, ledger.RECEIPTS, key, what, texts, at), is_citing=cites)

    def _requests(self) -> Iterator[_Record]:
        """The unwritten words of conversations. A prompt is emptied and flagged, so that its turn is dropped."""
        for key, value in self._store.values(UNWRITTEN).items():
            said = Unwritten(*value)
            rest = Stored(said._replace(words="", asks_to_forget=True), said.at) if said.kind == PROMPT else None
            what, remove = (
                f"the waiting {said.kind} of {_moment(said.at)}",
                partial(self._change.set_record, UNWRITTEN, key, rest),
            )
            if said.kind != RECALLED:
                kind = _REQUEST if said.kind == REQUEST else said.kind
                yield _Record(kind, key, what, [said.words], said.at, self._audience.owns(said.scope), remove)

    def _hand_overs(self) -> Iterator[_Record]:
        storage = ConversationFiles(self._change.root)
        for file, about, turns in storage.closings():
            path, at = storage.stored_path(file), turns[-1].at.timestamp() if turns else 0
            what = f"the hand-over in {Project.of_mark(about.project).name} of {_moment(at)}"
            texts = [
                "\n".join(
                    [
                        about.branch,
                        *(line for turn in turns for line in (*chain(*(item for _, item in turn.items)), *turn.files)),
                    ]
                )
            ]
            is_open, remove = self._audience.owns(about.agent_scope), partial(self._change.write, path, None)
            yield _Record(_HAND_OVER, closing_name(about), what, texts, at, is_open, remove)

    def _proposals(self) -> Iterator[_Record]:
        for pending, at in ProposalStore(self._change.root).with_times():
            proposal, key = pending.proposal, pending.proposal.id
            texts = [
                proposal.summary,
                *proposal.evidence,
                *proposal.hides,
                *([pending.verdict.text] if pending.verdict else []),
            ]
            record = self._owners_record(_PROPOSAL, PROPOSALS, key, f"the proposal {key[:8]}", texts, at)
            yield replace(record, is_citing=self._is_cited_by(pending))

    def _is_cited_by(self, pending: Pending) -> bool:
        proposal, sources = pending.proposal, list(map(Target.parse, pending.sources))
        edited = (each for each in sources if each.name in self._lost_lines)
        cut = (quote for text in (proposal.summary, *proposal.evidence) for quote in _CUT_QUOTE.findall(text))
        return (
            not self._ids.isdisjoint([*pending.facts, *pending.sources])
            or not self._paths.isdisjoint([*proposal.paths, *(each.name for each in sources)])
            or any(_still_stands(each, self._disk) and not _still_stands(each, self._change) for each in edited)
            or any((each.name, each.hash) in self._lines for each in sources)
            or any(each.startswith(quote) for quote in cut for each in self._said)
        )

    def _drafts(self) -> Iterator[_Record]:
        for key, (value, at) in self._store.records(DRAFTS).items():
            draft = Draft(*value)
            base = set(draft.base.split("\n"))
            typed = [line for line in draft.text.split("\n") if line not in base]
            yield self._owners_record(_DRAFT, DRAFTS, key, f"the draft of {draft.target}", typed, at)

    def _take_drafted_lines(self, named: Collection[str]) -> Iterator[Trace]:
        for record in self._drafts():
            draft = Draft(*self._store.get(DRAFTS, record.key))
            left = draft.without_lines(partial(self._is_forgotten_in, draft, record))
            if left == draft or record.ref in named:
                continue
            record.remove()
            if left.text != left.base:
                self._change.set_record(DRAFTS, left.id, Stored(left, record.at))
            staying = {*left.base.split("\n"), *left.text.split("\n")}
            for line in f"{draft.base}\n{draft.text}".split("\n") if record.is_open else ():
                if line not in staying:
                    yield Trace(record.ref, _DRAFTED_LINE, f"a line in {record.what}", _quoted(line))

    def _is_forgotten_in(self, draft: Draft, record: _Record, line: str) -> bool:
        """True for a line that must leave a draft. The draft's copy of its note loses what the note loses."""
        path = re.sub(r"#L\d+(?:-L\d+)?(?:@\w+)?\Z", "", draft.target)
        is_a_copy = line.strip() in self._lost_lines.get(path, ()) and any(map(str.isalnum, line))
        return is_a_copy or (record.is_open and record.at < self._before and self._is_in(line))


def _still_stands(source: Target, files: Files) -> bool:
    try:
        return bool(source.find_again(parse_note(source.name, files.read(source.name) or b"").entries))
    except BadNote:
        return False


def _lines(data: bytes | None) -> set[str]:
    return {line.strip() for line in (data or b"").decode("utf-8-sig", "replace").splitlines()} - {""}


def _content_words(text: str) -> frozenset[str]:
    return terms.distinct_words(text) - STOP_WORDS


def _quoted(text: str) -> str:
    return shortened(" ".join(mask_secrets(text).split()), _QUOTED_CHARS)


def _moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M}"
