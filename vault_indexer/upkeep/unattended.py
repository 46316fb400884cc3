"""Runs the review through the judge that the user has configured, within a number of calls."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import date
from typing import Any

from vault_indexer.errors import ModelUnavailable
from vault_indexer.settings import ChatSettings, MaintenanceSettings
from vault_indexer.system.store import DeviceStore
from vault_indexer.upkeep.batch_text import INSTRUCTIONS, as_text
from vault_indexer.upkeep.batches import BATCH_CHARS
from vault_indexer.upkeep.review import JUDGED_HERE, MOST_VERDICTS, Judged, Review
from vault_indexer.upkeep.verdicts import KINDS
from vault_indexer.write.access import Access

NO_JUDGE = (
    'The rest needs a judge: ask your agent to "tidy my memory", '
    "or set one for unattended runs with `vault config set chat.agent claude-code`."
)
# A local model has a small context, and would go on listing verdicts until that is full.
_LOCAL_CHARS, _LOCAL_VERDICTS, _MOST_MALFORMED = 3000, 4, 3


def has_a_judge(settings: ChatSettings) -> bool:
    return bool(settings.agent or settings.name)


def judge_unattended(
    access: Access, step: str, what: Sequence[str], since: date | None, dry_run: bool, notes: list[str]
) -> Iterator[Judged]:
    """Has the configured judge review batch after batch, each in a call of its own. Raises ModelUnavailable."""
    from vault_indexer.models.chat import Chat

    library, settings = access.library, access.library.settings.chat
    is_local = not (settings.agent or settings.endpoint)
    chars, schema = (_LOCAL_CHARS, _schema(_LOCAL_VERDICTS)) if is_local else (BATCH_CHARS, _schema(MOST_VERDICTS))
    review, passed, malformed, calls = Review(access, step), list[str](), 0, 0
    if not (batch := review.next(what, chars, since)).id:
        return
    with closing(Chat(settings, library.settings.model, library.progress)) as chat:
        while batch.id and malformed < _MOST_MALFORMED and calls < (1 if dry_run else settings.max_calls):
            library.progress("Asking the judge", calls, 0)
            calls, keys = calls + 1, [key for section in batch.sections for key in section.keys]
            task = _task(library.settings.maintenance)
            answer = chat.ask(
                [{"role": "system", "content": task}, {"role": "user", "content": as_text(batch)}], schema
            )
            if answer is None:
                malformed += 1
            else:
                outcome = review.apply(
                    [{"kind": "nothing"}, *answer["verdicts"][: MOST_VERDICTS - 1]], batch.id, dry_run=dry_run
                )
                # The device records the sections as judged too, so that an undo does not bring the same verdicts again.
                DeviceStore(library.root).put(JUDGED_HERE, {} if dry_run else dict.fromkeys(keys, 1))
                notes += [f"A verdict was refused: {each.reason}" for each in outcome.rejected]
                yield outcome
            passed += keys
            batch = review.next(what, chars, since, passed)
    if malformed:
        raise ModelUnavailable("the judge's answer was not the JSON that it was asked for; it is asked again next time")
    if batch.id and not dry_run:
        notes.append("The judge has more to read than chat.max_calls allows, and goes on next time.")


def _task(settings: MaintenanceSettings) -> str:
    signs = [("praises an answer", settings.praise), ("corrects the assistant", settings.corrections)]
    hints = [f"The user {does} with: {', '.join(phrases)}" for does, phrases in signs if phrases]
    return "\n".join([INSTRUCTIONS, *hints, "Answer in JSON, and give every field of each verdict."])


def _schema(most_verdicts: int) -> dict[str, Any]:
    def strict(**properties: object) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}

    numbers = {"type": "array", "items": {"type": "integer"}, "maxItems": 10}
    kind, text = {"type": "string", "enum": list(KINDS)}, {"type": "string"}
    verdict = strict(kind=kind, sources=numbers, text=text, replaces=numbers, important={"type": "boolean"})
    return strict(verdicts={"type": "array", "items": verdict, "maxItems": most_verdicts})
