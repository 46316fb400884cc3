"""Which facts somebody meant to keep. Only those open a conversation or reach MEMORY.md."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from vault_indexer.errors import GitError
from vault_indexer.history.git import Repository
from vault_indexer.history.log import read_log
from vault_indexer.notes.fact import DERIVED_FROM
from vault_indexer.notes.header import Header
from vault_indexer.notes.layout import date_of
from vault_indexer.view.entries import Quote
from vault_indexer.view.facts import Fact
from vault_indexer.view.filter import Filter
from vault_indexer.view.view import View

IMPORTANT = 0.8
GUESSING_STEPS = ("extract", "distill")
# The origin of a fact from a request to remember.
EXTRACT = "extract"
# The origins of a fact from a verdict: REVIEW if the user said or approved it, and JUDGE if only a judge did.
REVIEW, JUDGE = "review", "judge"
# The origin of a fact from a verdict, if the fact replaces a fact that somebody meant to keep.
ON_PURPOSE = "agent"


@dataclass
class Meant:
    view: View

    def includes(self, fact: Fact, header: Header) -> bool:
        """True if somebody stored the fact, asked for it, approved it, or marked it as important."""
        if importance_of(fact) >= IMPORTANT or (header.text("tier") and fact.tier == "hot"):
            return True
        if fact.origin in GUESSING_STEPS:
            return "corrected" in header.values or fact.id in self._asked_for or fact.id in self._approved
        return fact.category == "rule" if fact.origin == REVIEW else fact.origin not in (None, JUDGE)

    @cached_property
    def _asked_for(self) -> set[str]:
        return set().union(*requests_with_facts(self.view).values())

    @cached_property
    def _approved(self) -> set[str]:
        with suppress(GitError):
            commits = read_log(Repository(self.view.library.root), "--grep=^Vault-Action: approve$")
            return {fact for commit in commits for fact in commit.facts}
        return set()


def importance_of(fact: Fact) -> float:
    """A fact's importance from 0 to 1. OpenClaw's scale of 1 to 10 is read too."""
    written = fact.importance
    return 0.5 if written is None else min(written / 10 if written > 1 else written, 1)


def requests_with_facts(view: View) -> dict[Quote, set[str]]:
    """The log lines that say what the user asked to have remembered, each with the ids of the facts derived from it.

    A log with an open dispute is left out until the dispute is settled.
    """
    disputed = {note.path for note in view.notes.disputed()}
    asked = view.entries(Filter(sources=("memory",), is_request=True)).all()
    lines = [line for line in asked if line.date and date_of(line.path) and line.path not in disputed]
    facts = defaultdict(set)
    for each in view.lineage.citing({line.path for line in lines}) if lines else ():
        if each.source and each.kind == DERIVED_FROM:
            facts[each.source.path, each.source.start_line].add(each.fact_id)
    return {line: facts[line.path, line.start_line] for line in lines}
