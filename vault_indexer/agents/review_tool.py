"""`memory_review`: takes the verdicts on one batch and gives the next. At the end it shows what waits for the user."""

from collections.abc import Sequence

from vault_indexer.agents.policy import Policy
from vault_indexer.agents.toolset import FOR_MODEL, Answer
from vault_indexer.errors import UsageError
from vault_indexer.notes.text import count
from vault_indexer.recall.blocks import inert
from vault_indexer.upkeep.batch_text import INSTRUCTIONS, as_text
from vault_indexer.upkeep.consent import APPROVE, REJECT
from vault_indexer.upkeep.handed import Batch
from vault_indexer.upkeep.review import Judged
from vault_indexer.upkeep.verdicts import Verdict
from vault_indexer.vault import Vault

_STOP = "stop"
_ORDERS = (_STOP, APPROVE, REJECT)
_ANSWERING = (
    'Call memory_review with the `batch` and your `verdicts`, such as [{"kind": "fact", "text": "…", "sources": [12]}]'
    ", or with none. The answer brings the next batch. You can still cite the lines of earlier batches, and send a "
    'rejected verdict again, mended. To end early, add the verdict {"kind": "stop"}.'
)
_ALL_JUDGED = "Everything here has been judged. Another project's conversations are tidied in that project."
_SETTLING = (
    'Show the user each proposal with what it hides, ask them to answer with the word "approve" or "reject", and end '
    'your turn. Then call memory_review with the verdicts [{"kind": "approve", "sources": [IDS], "text": "THEIR WHOLE '
    'MESSAGE"}], and likewise "reject". "all" stands for those shown that you do not name.'
)


def review(
    vault: Vault, policy: Policy, for_model: bool, batch: str | None = None, verdicts: Sequence[object] = ()
) -> Answer:
    orders = [Verdict.parse(each, _ORDERS) for each in verdicts if _is_an_order(each)]
    judgements = [{"kind": "nothing"} if _is_an_order(each) else each for each in verdicts]
    answer: Answer = {}
    lines: list[str] = []
    done = None
    if any(each.kind != _STOP for each in orders):
        answer = _settle(vault, orders)
        lines += [f"Approved {len(answer['approved'])}, and rejected {len(answer['declined'])}."]
        lines += [f"{id}: {reason}" for id, reason in answer["failed"].items()]
    # An order alone may come with a batch that the agent has not read.
    if len(verdicts) > len(orders) or (batch and not orders):
        done = vault.review.apply(judgements, batch)
        answer, lines = answer | _outcome(done), lines + _outcome_lines(done)
        if not (done.is_judged or orders):
            answer |= {"batch": batch} if batch else {}
            return answer | ({FOR_MODEL: inert("\n".join(lines))} if for_model else {})
    handed = Batch(None, [], 0) if orders else vault.review.next(after=batch, answered=done)
    if handed.id:
        answer |= _batch(handed, is_first=not batch)
        lines += [*filter(None, [answer.get("instructions")]), f"Batch {handed.id}; {handed.left} more sections wait."]
        text = "\n".join([inert("\n".join(lines)), as_text(handed)])
    else:
        answer |= _ending(vault, policy, is_early=bool(orders))
        if done and done.rejected:
            answer["instructions"] = (
                f"First mend and resend what was rejected, with the same batch. {answer['instructions']}"
            )
        lines += [answer["instructions"], *_waiting_lines(answer)]
        text = inert("\n".join(lines))
    return answer | ({FOR_MODEL: text} if for_model else {})


def _is_an_order(verdict: object) -> bool:
    return isinstance(verdict, dict) and verdict.get("kind") in _ORDERS


def _outcome(done: Judged) -> Answer:
    return {
        "sectionsJudged": done.sections,
        "commit": done.commit,
        "uncommitted": done.uncommitted,
        "applied": done.applied,
        "proposed": [each.summary for each in done.proposed],
        "rejected": done.rejected,
        "needless": done.needless,
    }


def _outcome_lines(done: Judged) -> list[str]:
    """The agent has its verdicts before it, so they are not repeated."""
    return [
        f"Applied {len(done.applied)}, proposed {len(done.proposed)}, known already {len(done.needless)}.",
        *(f"Rejected verdict {each.verdict} (from 0): {each.reason}" for each in done.rejected),
        *([f"Saved, but not committed: {done.uncommitted}"] if done.uncommitted else []),
    ]


def _batch(handed: Batch, is_first: bool) -> Answer:
    def numbered(texts: dict[str, str]) -> dict[str, str]:
        return {handed.numbers[reference]: text for reference, text in texts.items()}

    sections = (
        vars(each) | {"keys": None, "lines": numbered(each.lines), "related": numbered(each.related)}
        for each in handed.sections
    )
    return {
        "batch": handed.id,
        **({"instructions": f"{INSTRUCTIONS}\n{_ANSWERING}"} if is_first else {}),
        "sections": [{key: value for key, value in each.items() if value} for each in sections],
        "left": handed.left,
    }


def _settle(vault: Vault, orders: Sequence[Verdict]) -> Answer:
    if len(said := {each.text for each in orders if each.text}) != 1:
        raise UsageError("give the user's whole message as the text of approve and reject")
    approve, reject = ([id for each in orders if each.kind == kind for id in each.sources] for kind in _ORDERS[1:])
    settled = vault.review.consent.settle(approve, reject, said.pop())
    return {"approved": settled.approved, "declined": settled.rejected, "failed": settled.failed}


def _ending(vault: Vault, policy: Policy, is_early: bool) -> Answer:
    """A limited agent's proposals are for the owner to see."""
    waiting, more = vault.review.consent.show() if policy.scope is None and not policy.shared else ([], 0)
    ended = "The review has ended." if is_early else _ALL_JUDGED
    instructions = f"{ended} {_SETTLING}" if waiting else ended
    return {"batch": None, "sections": [], "left": 0, "instructions": instructions, "waiting": waiting, "more": more}


def _waiting_lines(answer: Answer) -> list[str]:
    lines = [
        line
        for each in answer["waiting"]
        for line in (f"{each.id} {each.summary}", *(f"  hides {text}" for text in each.hides))
    ]
    return lines + (
        [f"{count(answer['more'], 'more proposal')} will follow once these are settled."] if answer["more"] else []
    )
