import compileall
import os
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.agents import Agent
from support.folder import Folder
from support.git import sync
from support.models import open_shared
from support.samples import MEMORY_DISK, MODELS
from vault_indexer import Vault, faults, places
from vault_indexer.models.model import Model
from vault_indexer.system import labels, working_copy

SLOW_FILES = ("test_browser.py", "test_references.py")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    # A disk's flushes take a quarter of the quick tier's time. The slow tier, with its crashes, stays on the disk.
    if config.option.markexpr == "not slow" and can_hold_tests(MEMORY_DISK):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY_DISK)
    # Where Python is told to write no bytecode, each process that a test starts would compile the package.
    compileall.compile_dir(Path(places.__file__).parent, quiet=2)
    # In this time zone it is now about noon, so the day does not change during a run.
    os.environ["TZ"] = f"NOON{datetime.now(UTC).hour - 12:+d}"
    time.tzset()
    os.environ.setdefault(places.BLAS_THREADS, "1")


def can_hold_tests(folder):
    """A container's memory disk is small, and often runs no programs."""
    return (
        os.access(folder, os.W_OK)
        and shutil.disk_usage(folder).free > 2**31
        and not os.statvfs(folder).f_flag & os.ST_NOEXEC
    )


def pytest_xdist_auto_num_workers():
    """Tests often wait for a sidecar, so one more worker than cores keeps the cores busy."""
    return (os.cpu_count() or 1) + 1


def pytest_ignore_collect(collection_path, config):
    """The slow tier's own files import libraries that the quick install leaves out."""
    return (config.option.markexpr == "not slow" and collection_path.name in SLOW_FILES) or None


@pytest.fixture(autouse=True)
def shared_model(monkeypatch):
    monkeypatch.setattr(Model, "_open_local", open_shared)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A private home for every test."""
    for kind in ("CACHE", "CONFIG", "STATE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "home" / kind.lower()))
    for name in [name for name in os.environ if name.startswith(("GIT_", "VAULT_", "CLAUDE_", "OPENCLAW_"))]:
        monkeypatch.delenv(name)
    for name in places.HOST_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    # The checkout is a repository, and tools would file what they write under it. A desktop is no project.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DESKTOP_DIR", str(tmp_path))
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("VAULT_MODELS_DIR", MODELS)
    monkeypatch.setenv("VAULT_SIDECAR", "off")
    yield tmp_path / "home"
    faults.listeners.clear()


@pytest.fixture
def notes(tmp_path):
    """An empty folder: no init, no git."""
    return Folder(tmp_path.resolve() / "notes")


@pytest.fixture(scope="session")
def first_repo(tmp_path_factory):
    """Where the first `repo` of a run is kept. Copying it is several times quicker than making another."""
    return tmp_path_factory.mktemp("first") / "repo"


@pytest.fixture
def repo(notes, first_repo):
    """A vault after `vault init`."""
    assert not notes.files(), "ask for `repo` before any fixture that writes notes"
    state = places.make_private(working_copy.state_folder(str(notes.root)))
    if first_repo.exists():
        shutil.copytree(first_repo / "notes", notes.root, dirs_exist_ok=True)
        shutil.copytree(first_repo / "state", state, dirs_exist_ok=True)
    else:
        Vault.init(notes.root)
        shutil.copytree(notes.root, first_repo / "notes")
        shutil.copytree(state, first_repo / "state", ignore=shutil.ignore_patterns(labels.FILE))
    return notes


@pytest.fixture
def vault(repo):
    with repo.open() as opened:
        yield opened


@pytest.fixture
def user_config():
    def write(text):
        path = Path(places.user_config_file())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def remote(tmp_path):
    bare = Folder(tmp_path / "remote.git")
    bare.git("init", "--bare", "-q")
    return bare


@pytest.fixture
def devices(repo, remote, tmp_path):
    assert "private" in repo.run("remote", remote.root).stdout
    repo.write("a.md", "- one two three\n- four five six\n")
    assert sync(repo).pushed
    other = Folder(tmp_path / "laptop")
    other.git("clone", "-q", str(remote.root), ".")
    return repo, other


@pytest.fixture
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return Folder(tmp_path / "user")


@pytest.fixture
def hosts(repo, user):
    repo.run("config", "set", "transcripts.hosts", "Claude-Code, codex", "openclaw")
    return user


@pytest.fixture
def agent(repo, hosts, checkout):
    """Claude Code in the project `shop`. Its conversations are kept, and so are Codex's."""
    return Agent(repo, checkout("shop"))


@pytest.fixture
def no_model(user_config):
    """For tests that search by keyword alone."""
    user_config('[model]\nname = "none"\n')


@pytest.fixture
def checkout(tmp_path):
    """Makes a repository that an agent works in."""

    def make(name, remote=None, commits=1):
        folder = Folder(tmp_path / "work" / name)
        folder.git("init", "-q")
        for number in range(commits):
            folder.commit_all(f"{name} {number}")
        if remote:
            folder.git("remote", "add", "origin", remote)
        return folder

    return make
