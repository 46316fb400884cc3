import pytest

from support.reviewing import MOVED, NEW, OLD
from support.samples import FILLER
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool


@pytest.fixture
def logs(repo, no_model):
    repo.write(OLD, f"- The staging server is in Frankfurt.\n{FILLER}")
    repo.write(NEW, f"## Servers\n\n- {MOVED}\n\n## Lunch\n\n- Otto made soup.\n")
    repo.commit_all()
    return repo


@pytest.fixture
def review(logs, vault):
    """Calls the tool, by default as the owner's agent outside any project."""

    def call(policy=None, on=vault, for_model=False, **arguments):
        return call_tool(on, policy or Policy(), "memory_review", arguments, for_model)

    return call
