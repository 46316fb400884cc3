import shutil

import pytest

from support.dashboard import serving
from support.samples import EXAMPLE, REPOSITORY

DISPUTE = (
    "<!-- vault:conflict 5c1e9a07 -->\nCone 8.\n\n<!-- vault:or 5c1e9a07 -->\nCone 7.\n\n<!-- vault:end 5c1e9a07 -->\n"
)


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
