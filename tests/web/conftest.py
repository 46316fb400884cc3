import shutil
from contextlib import closing

import pytest
import requests

from support.dashboard import DISPUTE, Site, serving
from support.samples import EXAMPLE, REPOSITORY
from vault_indexer.web.live import LiveVault
from vault_indexer.web.server import create_app


@pytest.fixture
def url(repo):
    for source in (EXAMPLE, REPOSITORY / "examples/records"):
        shutil.copytree(source, repo.root, dirs_exist_ok=True)
    repo.write("kiln.md", DISPUTE)
    repo.commit_all("My notes")
    with repo.open() as vault:
        vault.index()
        vault.maintenance.step("crystallize")
        vault.recall("what does Noor drink in the morning?")
        vault.log("Swept the yard")
    with serving(repo) as address:
        yield address


@pytest.fixture
def http():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def site(repo, no_model):
    """The dashboard in this process, without its guard."""
    with closing(LiveVault(str(repo.root))) as live:
        yield Site(create_app(live).test_client())
