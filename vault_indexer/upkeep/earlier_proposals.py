"""Reads the proposals of releases 0.1.0 and 0.2.0, which held the bytes of their edits, as the verdicts behind them."""

from contextlib import suppress
from typing import Any

from vault_indexer.errors import BadNote
from vault_indexer.notes.fact import DERIVED_FROM, SUPERSEDES, wording_hash
from vault_indexer.notes.layout import folder_category
from vault_indexer.notes.model import Note
from vault_indexer.notes.parse import parse_note
from vault_indexer.notes.references import Target
from vault_indexer.upkeep.state import UpkeepState
from vault_indexer.upkeep.steps import READS
from vault_indexer.upkeep.suggestion import in_full
from vault_indexer.upkeep.verdicts import CATEGORIES

_Edit = tuple[Note | None, Note | None]


def as_format_2(root: str, stored: dict[str, Any]) -> dict[str, Any]:
    """A stored proposal of format 1 in the present format. The result is empty if the record is damaged."""
    with suppress(BadNote, ValueError, LookupError, TypeError, AttributeError):
        proposal, state = stored["proposal"], UpkeepState(root)
        edits = [
            (_note(path, before), _note(path, after))
            for path, before, after in stored["edits"]
            if path.lower().endswith(".md") and before != after
        ]
        is_a_verdict = proposal["step"] in READS and not stored.get("is_renewed")
        by_a_judge = state.read("proposed") | state.read("proposed by an agent")
        if proposal["summary"].startswith("Delete:") and (note := edits[0][0]):
            # A deletion now takes all that its entry owns, which the earlier release did not propose.
            entries = Target.parse(stored["sources"][0]).find_again(note.entries)
            proposal["hides"] = [in_full(note.path, each.text) for each in entries]
        return {key: stored[key] for key in ("proposal", "facts", "markers", "unless", "sources") if key in stored} | {
            "wordings": {old.id: wording_hash(old.body) for old, _ in edits if old and old.id},
            "verdict": _verdict(stored, edits) if is_a_verdict else None,
            "is_guessed": is_a_verdict and proposal["id"] not in by_a_judge,
        }
    return {}


def _note(path: str, text: str | None) -> Note | None:
    return None if text is None else parse_note(path, text.encode(errors="surrogateescape"))


def _verdict(stored: dict[str, Any], edits: list[_Edit]) -> dict[str, Any] | None:
    """The verdict that would make these edits, or None for a proposal that its step finds again by itself."""
    what, facts, sources = stored["proposal"]["summary"].split()[0], stored["facts"], stored.get("sources", [])
    old, new = edits[0]
    if what in ("Reword", "Delete:") and sources:
        text = _new_words(Target.parse(sources[0]), edits) if what == "Reword" else ""
        return {"kind": "correct", "text": text, "replaces": sources[:1], "sources": sources[1:]}
    if what == "Close":
        return {"kind": "done", "replaces": facts[:1]}
    if what == "Merge":
        return {"kind": "same", "sources": facts}
    if not new or (old and what not in ("Amend:", "Amend,")):
        return None
    if (category := new.category or folder_category(new.path)) == "procedure":
        steps = (line for line in new.body.split("\n") if not line.startswith("## "))
        return {"kind": "procedure", "text": "\n".join(steps), "sources": new.items(DERIVED_FROM)}
    return {
        "kind": category if category in CATEGORIES else "fact",
        "text": "" if old else new.body.strip(),
        "sources": facts[:1] if old else new.items(DERIVED_FROM),
        "replaces": [each for each in new.items(SUPERSEDES) if not old or each not in old.items(SUPERSEDES)],
        "important": new.items("importance") != (old.items("importance") if old else []),
    }


def _new_words(wrong: Target, edits: list[_Edit]) -> str:
    """The words that the edits gave a corrected entry. A reworded fact may have been renamed for its new words."""
    after = [new for _, new in edits if new]
    note = next((each for each in after if each.path == wrong.name), None)
    if not note:
        return next(new for old, new in edits if new and not old).body.strip()
    entries = (each for entry in note.entries for each in (entry, *entry.split()) if each.start_line == wrong.first)
    return min(entries, key=lambda each: abs(each.end_line - (wrong.last or 0))).written
