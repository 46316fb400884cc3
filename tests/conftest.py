import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from vault_indexer import Vault, faults, places

REPOSITORY = Path(__file__).parent.parent
EXAMPLE = REPOSITORY / "examples/vault"
SECRET = "x7Kq2Vb9LmT4wRz8NcY1" + "pHs6DfJ3gUe5AoW0"
TOKEN = "ghp_" + SECRET
FILLER = "".join(
    f"- Watered the {plant} and swept the yard.\n" for plant in ("roses", "beans", "tulips", "ivy", "mint", "sage")
)

# The user's own model cache, found before the tests move everything else, so that models are fetched once.
MODELS = places.models_folder()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Folder:
    """A vault's folder, and the means to act on it as a person or a program would."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def files(self):
        paths = (p for p in self.root.rglob("*") if p.is_file() and ".git" not in p.relative_to(self.root).parts)
        return {p.relative_to(self.root).as_posix(): p.read_bytes() for p in paths}

    def open(self):
        return Vault.open(self.root)

    def search(self, query, mode="keyword", **options):
        with self.open() as vault:
            return vault.search(query, mode=mode, **options)

    def texts(self, query, **options):
        return [result.text for result in self.search(query, **options).results]

    def paths(self, query, **options):
        return list(dict.fromkeys(result.path for result in self.search(query, **options).results))

    def index(self, **options):
        with self.open() as vault:
            return vault.index(**options)

    def argv(self, *args):
        return [sys.executable, "-m", "vault_indexer", "--vault", str(self.root), *map(str, args)]

    def run(self, *args, code=0, stdin=""):
        done = subprocess.run(self.argv(*args), input=stdin, text=True, capture_output=True, timeout=300)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *args, code=0, stdin=""):
        return json.loads(self.run(*args, "--json", code=code, stdin=stdin).stdout)

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.root, text=True, capture_output=True, check=True).stdout

    def commit_all(self, message="by hand"):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-qm", message)

    @property
    def is_clean(self):
        return not self.git("status", "--porcelain")

    @property
    def index_folder(self):
        return Path(places.index_folder(str(self.root)))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A private home for every test."""
    for kind in ("CACHE", "CONFIG", "STATE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "home" / kind.lower()))
    for name in [name for name in os.environ if name.startswith(("GIT_", "VAULT_"))]:
        monkeypatch.delenv(name)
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


@pytest.fixture
def repo(notes):
    """A vault after `vault init`."""
    Vault.init(notes.root)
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


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
    return value


# Runs a command line that is killed on reaching its nth fault point, and prints the points as it passes them.
KILL_AT = """
import os, signal, sys
from vault_indexer import faults
from vault_indexer.cli import run
left = [int(sys.argv[1])]
def listener(point):
    print("POINT", point, file=sys.stderr, flush=True)
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
faults.listeners.append(listener)
sys.exit(run(sys.argv[2:]))
"""


def run_killed_at(notes, number, *args):
    """The point at which it died, or None if it finished first."""
    argv = [sys.executable, "-c", KILL_AT, str(number), "--vault", str(notes.root), *args]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode in (0, -9), done.stderr
    return done.stderr.rpartition("POINT ")[2].strip() if done.returncode else None
