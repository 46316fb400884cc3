"""A vault under measurement, and the ways to time work on it."""

import json
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vault_indexer import client, places
from vault_indexer.benchmark.corpus import Corpus
from vault_indexer.benchmark.report import Report
from vault_indexer.errors import VaultError
from vault_indexer.index.library import Library
from vault_indexer.index.vectors import encode
from vault_indexer.models.embedder import unit_length
from vault_indexer.reports import sidecar_status
from vault_indexer.sidecar import control
from vault_indexer.system import working_copy
from vault_indexer.system.processes import megabytes_of_peak

# A child starts with its parent's peak memory, so a small process in between reports the command's own.
_PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def medians(rounds: int, *works: Callable[[], object], pause: float = 0) -> list[float]:
    """The median seconds of each work. The works take turns, so that a busy moment slows both sides of a ratio."""

    def timed(work: Callable[[], object]) -> float:
        time.sleep(pause)
        return seconds(work)

    times = [[timed(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def run(argv: list[str], stdin: str = "") -> str:
    done = subprocess.run(argv, capture_output=True, text=True, input=stdin)
    if done.returncode:
        raise VaultError(f"a measured command failed: {done.stderr.strip()[-500:]}")
    return done.stdout


class Subject:
    def __init__(self, root: Path, files: int, seed: int) -> None:
        self.root, self.corpus = root, Corpus(seed)
        self.corpus.write_vault(root, files)
        self._appended = 0

    def argv(self, *arguments: str) -> list[str]:
        return [*places.program(), "--vault", str(self.root), *arguments]

    def command(self, *arguments: str) -> Any:
        """Runs a command as a whole process."""
        return json.loads(run(self.argv(*arguments, "--json")))

    def drop_index(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(working_copy.index_folder(str(self.root)))

    def index_from_nothing(self) -> None:
        self.drop_index()
        self.command("index")

    def peak_megabytes(self, *arguments: str) -> float:
        peak = int(run([sys.executable, "-c", _PEAK_MEMORY, *self.argv(*arguments)]))
        return megabytes_of_peak(peak)

    def ask(self, *arguments: str) -> Any:
        """Has the sidecar run a command, with no process to start."""
        root = str(self.root)
        return json.loads(client.ask(root, client.command_request(root, [*arguments, "--json"]))["stdout"])

    def query(self, search: Callable[..., Any], *options: str, question: str = "") -> Any:
        found = search("search", *options, question or self.corpus.question())
        if found["mode"] != "hybrid":
            raise VaultError(f"the benchmark needs the model: {found['degraded']}")
        return found

    def prompt_hook(self) -> bool:
        """True if the hook recalled anything. Each call is a new conversation, so nothing is held back as given."""
        event = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": uuid.uuid4().hex,
            "prompt": self.corpus.question(),
        }
        return bool(run(self.argv("hook", "claude-code"), json.dumps(event)))

    def hook_in(self, folder: Path, name: str, **fields: str) -> None:
        """An event of one long conversation. Its host is one whose own transcripts, the user's, are never read."""
        event = {"hook_event_name": name, "session_id": "benchmark", "cwd": str(folder), **fields}
        run(self.argv("hook", "opencode"), json.dumps(event))

    def append_and_find(self) -> None:
        self._appended += 1
        word = f"marker{self._appended}x"
        with (self.root / "memory/2026-03-31-0.md").open("a", encoding="utf-8") as file:
            file.write(f"- {self.corpus.sentence()} {word}\n")
        if not self.ask("search", "--mode", "keyword", word)["results"]:
            raise VaultError("a line that was just saved was not found")

    def pending_texts(self) -> dict[int, str]:
        with closing(Library(str(self.root))) as library:
            return library.embedding.pending_texts()

    def add_stand_in_vectors(self) -> None:
        """Adds random vectors of the model's width, which cost the same to search as real vectors."""
        keys = list(self.pending_texts())
        with closing(Library(str(self.root))) as library:
            embedder, vectors = library.embedding.ready(patient=True)
            width, generator = len(embedder.embed_query("width").vector), np.random.default_rng(0)
            for start in range(0, len(keys), 10_000):
                block = keys[start : start + 10_000]
                vectors.store.append(
                    block, encode(unit_length(generator.standard_normal((len(block), width), np.float32)))
                )
            vectors.store.compact(vectors.size + len(keys), ())
            vectors.catch_up(searchable=True)
            vectors.save_sketches()
        if self.pending_texts():  # The next command to be timed would embed them.
            raise VaultError("the benchmark's vault still has entries without a vector")

    @contextmanager
    def sidecar(self) -> Iterator[int]:
        """Gives the sidecar's pid once the sidecar is warm."""
        root = str(self.root)
        control.start(root)
        try:
            self.query(self.ask)
            yield sidecar_status(root).pid or 0
        finally:
            control.stop(root)

    def wait_for_vectors(self) -> None:
        while (status := self.ask("status"))["pending_vectors"]:
            if status["sidecar"]["problem"]:
                raise VaultError(status["sidecar"]["problem"])
            time.sleep(0.1)


@dataclass(frozen=True)
class Plan:
    files: int = 1000
    rounds: int = 20
    edits: int = 1000
    seed: int = 1
    # The notes of a year, which is measured in place of the two vaults if this is set.
    year_notes: int = 0


@dataclass
class Bench:
    """What every measurement works with. Each one finds the two vaults as the one before it left them."""

    plan: Plan
    report: Report
    small: Subject
    large: Subject
    engine: str


def resident_megabytes(pid: int) -> float:
    return int(run(["ps", "-o", "rss=", "-p", str(pid)])) / 2**10
